//! Imports point one way, so that each module can be read without those above it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// What each top-level module of `src` imports of the others, leaving out its tests.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let path = Regex::new(r"crate::(\w+|\{[^}]*)").unwrap();
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for file in glob::glob(root.join("**/*.rs").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        if relative.iter().any(|part| part == "tests" || part == "testing") {
            continue;
        }
        let module = relative.iter().next().unwrap().to_str().unwrap();
        let source = fs::read_to_string(&file).unwrap();
        let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for found in path.captures_iter(code) {
            let names = found[1].split(['{', ',']).map(str::trim);
            let others = names.filter(|name| *name != module).map(String::from);
            imports.entry(module.into()).or_default().extend(others);
        }
    }
    imports
}

#[test]
fn top_level_modules_form_no_cycle() {
    let mut left = imports();
    assert!(left["plan"].contains("taken"));
    while let Some(lowest) =
        left.keys().find(|it| left[*it].iter().all(|it| !left.contains_key(it))).cloned()
    {
        left.remove(&lowest);
    }
    assert!(left.is_empty(), "these are in a cycle, or import one: {left:#?}");
}
