//! Takes what an included file with errors has out of the scope, with all that depends on it.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use toml::de::DeTable;

use crate::scope::value::TomlFile;
use crate::scope::{Claim, Import};

pub struct IncludedFile {
    pub file: Rc<TomlFile>,
    pub claims: Vec<String>,
    pub imports: Vec<Import>,
}

/// As far as they can be made out in a file whose syntax is wrong.
pub fn claim_names_in(text: &str) -> Vec<String> {
    let (root, _) = DeTable::parse_recoverable(text);
    let claims = root.get_ref().get("claims").and_then(|it| it.get_ref().as_table());
    claims.into_iter().flat_map(|it| it.keys()).map(|name| name.get_ref().to_string()).collect()
}

/// Moves the claims of the files that have faults to `left_out`, each with why. Another team's claim
/// of the same name goes too, or it would take over the entries.
pub fn set_aside(
    files: &[IncludedFile],
    claims: &mut BTreeMap<String, Claim>,
    left_out: &mut BTreeMap<String, String>,
) {
    let mut waiting = Vec::new();
    for IncludedFile { file, claims: names, .. } in
        files.iter().filter(|it| it.file.first_fault().is_some())
    {
        let why = format!("{} has errors", file.path.display());
        let is_included = |name: &&String| claims.get(*name).is_none_or(|it| it.limits.is_some());
        waiting.extend(names.iter().filter(is_included).map(|name| (name.clone(), why.clone())));
    }
    if waiting.is_empty() {
        return;
    }
    let mut dependents = HashMap::<String, Vec<String>>::new();
    for claim in claims.values() {
        let formers =
            claim.previously.iter().map(String::as_str).filter(|_| claim.limits.is_some());
        for needed in claim.parent().into_iter().chain(formers) {
            dependents.entry(needed.into()).or_default().push(claim.name.clone());
        }
        dependents.entry(claim.name.clone()).or_default().extend(claim.part_of.clone());
    }
    while let Some((name, why)) = waiting.pop() {
        claims.remove(&name);
        waiting.extend(dependents.remove(&name).into_iter().flatten().map(|it| (it, why.clone())));
        left_out.entry(name).or_insert(why);
    }
}
