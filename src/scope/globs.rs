//! The files that a glob in the scope file matches.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use subnetctl_core::Invalid;
use walkdir::WalkDir;

/// The part of a glob before its first wildcard, and the rest.
pub fn split(pattern: &str) -> (PathBuf, PathBuf) {
    let parts = Path::new(pattern).components();
    let has_wildcard = |part: &str| part.contains(['*', '?', '[']);
    let literal = parts.clone().take_while(|it| !has_wildcard(&it.as_os_str().to_string_lossy()));
    (literal.clone().collect(), parts.skip(literal.count()).collect())
}

/// Links are followed, but never round in a loop.
pub fn matching(directory: &Path, pattern: &str) -> Result<Vec<PathBuf>, Invalid> {
    let (literal, wild) = split(pattern);
    let (root, depth) = (directory.join(literal), wild.components().count());
    let wild = wild.to_string_lossy();
    let matcher = Pattern::new(&wild).map_err(|error| {
        Invalid::hinted(
            format!("`{pattern}` is not a glob: {}", error.msg),
            "write it like teams/*.toml",
        )
    })?;
    if depth == 0 {
        let is_there = root.symlink_metadata().is_ok() && !root.is_dir();
        return Ok(if is_there { vec![root] } else { Vec::new() });
    }
    let start = root.join(".");
    if start.try_exists().is_ok_and(|exists| !exists) {
        return Ok(Vec::new());
    }
    let options = MatchOptions {
        require_literal_leading_dot: true,
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let names_hidden = wild.starts_with('.') || wild.contains("/.");
    let walk = WalkDir::new(&start).follow_links(true).min_depth(1).sort_by_file_name();
    let walk = walk.max_depth(if wild.contains("**") { usize::MAX } else { depth }).into_iter();
    let matched = |path: &Path| {
        let relative = path.strip_prefix(&start).ok()?;
        matcher.matches_path_with(relative, options).then(|| root.join(relative))
    };
    let mut found = Vec::new();
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.file_name().to_string_lossy().starts_with('.');
    for entry in walk.filter_entry(|entry| names_hidden || !is_hidden(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => found.extend(matched(entry.path())),
            Err(error) if error.loop_ancestor().is_some() => {}
            // A link that leads nowhere fails when it is read, if it matches.
            Err(error) if error.path().is_some_and(|path| path.is_symlink() && !path.exists()) => {
                found.extend(error.path().and_then(matched));
            }
            // A directory that cannot be listed must not read as an empty one.
            Err(error) => return Err(Invalid::hinted(error.to_string(), "check its permissions")),
        }
    }
    Ok(found)
}
