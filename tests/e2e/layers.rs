//! Imports point one way, so that each file can be read without those that use it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The folders of `src`. Each imports only from those before it.
const LAYERS: &str =
    "support scope storage formats inventory ledger space plan analysis engine view frontends";

static COMMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new("//.*").unwrap());
static USE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(pub\S* )?\buse ([^;\x22]+);").unwrap());
static BRACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([\w:]*)\{([^{}]*)\}").unwrap());
static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b([a-z_]\w*(?:::\w+)+)(?: as (\w+))?").unwrap());

/// The code of each module, by its path: `crate::ledger::store`.
type Modules = BTreeMap<String, String>;

/// A crate's modules, without their tests.
fn modules(src: &Path) -> Modules {
    let mut modules = Modules::new();
    for file in glob::glob(src.join("**/*.rs").to_str().unwrap()).unwrap().map(Result::unwrap) {
        let stem = file.strip_prefix(src).unwrap().with_extension("");
        let mut names = vec!["crate"];
        names.extend(stem.iter().map(|name| name.to_str().unwrap()));
        names.pop_if(|name| ["mod", "lib"].contains(name));
        let is_left_out = |name: &&str| ["tests", "testing", "fuzz", "main"].contains(name);
        if !names.iter().any(is_left_out) {
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            modules.insert(names.join("::"), COMMENT.replace_all(code, "").into());
        }
    }
    modules
}

/// Turns `a::{b, c::{d, e}}` into `a::b,a::c::d,a::c::e`.
fn flatten(tree: &str) -> String {
    let Some(innermost) = BRACES.captures(tree) else { return tree.into() };
    let (whole, [prefix, names]) = innermost.extract();
    let paths: Vec<_> = names.split(',').map(|name| format!("{prefix}{}", name.trim())).collect();
    flatten(&tree.replacen(whole, &paths.join(","), 1))
}

/// A path as it is written in `module`, from the root. One into another crate leads to `module`.
fn absolute(module: &str, path: &str) -> String {
    let mut names: Vec<_> = module.split("::").collect();
    for name in path.split("::") {
        match name {
            "crate" => names.truncate(1),
            "super" => _ = names.pop(),
            "self" => {}
            _ => names.push(name),
        }
    }
    names.join("::")
}

/// The module that defines an item, behind any re-exports.
fn home<'a>(path: &str, modules: &'a Modules, re_exports: &BTreeMap<String, String>) -> &'a str {
    match (modules.get_key_value(path), re_exports.get(path)) {
        (Some((module, _)), _) => module,
        (None, Some(original)) if original != path => home(original, modules, re_exports),
        _ => home(path.rsplit_once("::").unwrap().0, modules, re_exports),
    }
}

/// Pairs of a module and another that it uses. To re-export an item is not to use it.
fn imports(modules: &Modules) -> BTreeSet<(&str, &str)> {
    let (mut used, mut re_exports) = (Vec::new(), BTreeMap::new());
    for (module, code) in modules {
        let code = USE.replace_all(code, |statement: &Captures| {
            let paths = flatten(&statement[2]);
            if statement.get(1).is_none() {
                return paths;
            }
            for path in PATH.captures_iter(&paths) {
                let name = path[0].rsplit([':', ' ']).next().unwrap();
                re_exports.insert(format!("{module}::{name}"), absolute(module, &path[1]));
            }
            String::new()
        });
        used.extend(PATH.captures_iter(&code).map(|path| (module, absolute(module, &path[1]))));
    }
    let pairs = used.iter().map(|(user, path)| (user.as_str(), home(path, modules, &re_exports)));
    pairs.filter(|(user, used)| user != used).collect()
}

fn circles(modules: &Modules) -> Vec<String> {
    let imports = imports(modules);
    let mutual = imports.iter().filter(|&&(a, b)| a < b && imports.contains(&(b, a)));
    mutual.map(|(a, b)| format!("{a} and {b}")).collect()
}

fn imports_against_the_order(modules: &Modules) -> Vec<String> {
    let layer = |module: &str| {
        let folder = module.split("::").nth(1)?;
        Some(LAYERS.split(' ').position(|layer| layer == folder).expect("a folder of LAYERS"))
    };
    let imports = imports(modules).into_iter();
    let upward =
        imports.filter(|(user, used)| layer(user).is_some_and(|own| Some(own) < layer(used)));
    upward.map(|(user, used)| format!("{user} imports {used}")).collect()
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    let found = imports_against_the_order(&modules(Path::new("src")));
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_two_files_import_each_other() {
    let providers = fs::read_dir("providers").unwrap().map(|it| it.unwrap().path().join("src"));
    for src in providers.chain(["src".into()]) {
        let modules = modules(&src);
        assert!(!imports(&modules).is_empty(), "nothing was read in {}", src.display());
        let found = circles(&modules);
        assert!(found.is_empty(), "in {}: {found:#?}", src.display());
    }
}

#[test]
fn both_faults_are_found_behind_braces_and_re_exports() {
    let modules = [
        ("crate", ""),
        ("crate::plan", "pub use self::model::Model as Plan;"),
        ("crate::plan::model", "fn new() { super::checker::check() }"),
        ("crate::plan::checker", "use crate::{plan::{self, Plan}, scope::Scope};"),
        ("crate::scope", "fn plan() -> crate::plan::Plan { std::process::abort() }"),
    ];
    let modules = modules.map(|(path, code)| (path.into(), code.into())).into();
    assert_eq!(circles(&modules), ["crate::plan::checker and crate::plan::model"]);
    assert_eq!(imports_against_the_order(&modules), ["crate::scope imports crate::plan::model"]);
}
