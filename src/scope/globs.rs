//! The files that a glob in the scope file matches.

use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use globwalk::GlobWalkerBuilder;
use subnetctl_core::Invalid;

/// A wildcard matches neither a `/` nor the dot of a hidden file.
pub const OF_PATHS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

pub fn pattern(text: &str, example: &str) -> Result<Pattern, Invalid> {
    Pattern::new(text).map_err(|error| {
        let cause = format!("this is not a glob: {}", error.msg);
        Invalid::hinted(cause, format!("write it like {example}"))
    })
}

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
    // globwalk panics on a base that starts with `./`, and misreads paths under other relative ones.
    let start = std::env::current_dir().unwrap_or_default().join(&root).join(".");
    if start.try_exists().is_ok_and(|exists| !exists) {
        return Ok(Vec::new());
    }
    // globwalk has gitignore's syntax and does not match broken links, so `matcher` decides.
    let names_hidden = wild.starts_with('.') || wild.contains("/.");
    let visited: &[_] = if names_hidden { &["**"] } else { &["**", "!.*"] };
    let walk = GlobWalkerBuilder::from_patterns(&start, visited)
        .follow_links(true)
        .max_depth(if wild.contains("**") { usize::MAX } else { depth })
        .sort_by(|a, b| a.file_name().cmp(b.file_name()));
    let matched = |path: &Path| {
        let relative = path.strip_prefix(&start).ok()?;
        matcher.matches_path_with(relative, OF_PATHS).then(|| root.join(relative))
    };
    let mut found = Vec::new();
    for entry in walk.build().map_err(|error| Invalid::new(error.to_string()))? {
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
