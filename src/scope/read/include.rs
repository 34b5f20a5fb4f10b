//! `[[include]]`: the limits, and which files are held to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subnetctl_core::Invalid;

use super::pools::known_pool;
use super::table::TomlTable;
use crate::scope::keys::include;
use crate::scope::{Include, Limits, Pool, globs};

/// Reads the entry alone, and looks for none of its files.
pub fn entry(table: &TomlTable<'_>, pools: &BTreeMap<String, Pool>) -> Include {
    Include { files: table.or_default(include::files), limits: limits(table, pools) }
}

pub fn entry_and_paths(
    table: &TomlTable<'_>,
    pools: &BTreeMap<String, Pool>,
) -> (Include, Vec<PathBuf>) {
    let (limits, optional) = (limits(table, pools), table.or_default(include::optional));
    let matched = table.parse_each(include::files, |glob| {
        Ok((glob.to_owned(), matching_files(table.file.directory(), glob, optional)?))
    });
    let (files, paths): (_, Vec<_>) = matched.into_iter().flatten().unzip();
    let mut paths = paths.concat();
    paths.sort();
    paths.dedup();
    // `*.toml` beside the scope file matches the scope file too.
    let own_path = table.file.path.canonicalize().ok();
    paths.retain(|path| path.canonicalize().ok() != own_path);
    (Include { files, limits }, paths)
}

fn limits(table: &TomlTable<'_>, pools: &BTreeMap<String, Pool>) -> Arc<Limits> {
    Arc::new(Limits {
        accounts: table.get(include::accounts),
        networks: table.get(include::networks),
        pools: table.parse_each(include::pools, |name| known_pool(name, Some(pools))),
        owners: table.get(include::owners),
    })
}

fn matching_files(
    directory: &Path,
    pattern: &str,
    optional: bool,
) -> Result<Vec<PathBuf>, Invalid> {
    let paths = globs::matching(directory, pattern)?;
    // An error quotes the line that it is about, so a link could put any file into a CI log.
    let named = globs::split(&Path::new(pattern).with_file_name("*").to_string_lossy()).0;
    let homes =
        [directory.join("."), directory.join(named).join(".")].map(|home| home.canonicalize());
    let leads_out = |path: &&PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| !homes.iter().flatten().any(|home| real.starts_with(home)))
    };
    if let Some(link) = paths.iter().find(leads_out) {
        return Err(Invalid::hinted(
            format!("{} is a link that leads out of the scope's directory", link.display()),
            "put the file itself there",
        ));
    }
    if paths.is_empty() && !optional {
        let cause = format!("`{pattern}` matches no file");
        return Err(Invalid::hinted(cause, "correct it, or add `optional = true`"));
    }
    Ok(paths)
}
