//! A claim that Terraform makes. Its arguments are written out as TOML, so that they mean just what
//! the same keys do in a scope file.

use std::collections::BTreeMap;
use std::path::Path;

use subnetctl_core::Invalid;

use super::claims;
use super::table::TomlTable;
use crate::scope::keys::{claim, resource};
use crate::scope::value::TomlFile;
use crate::scope::{Arguments, Claim, Managed, Origin, carving};

/// The claim and its parts, by name. Fails with each fault, and the argument that it is in.
pub fn claims_of_resource(
    arguments: &Arguments,
    nonce: &str,
) -> Result<BTreeMap<String, Claim>, Vec<(String, Invalid)>> {
    // The first line stands for the table as a whole.
    let (mut text, mut starts) = ("\n".to_owned(), Vec::new());
    for (key, value) in arguments {
        let value = toml::Value::try_from(value).map_err(|error| {
            vec![(key.clone(), Invalid::hinted(format!("`{key}`: {error}"), "correct it"))]
        })?;
        starts.push((text.len(), key));
        text += &format!("{key} = {value}\n");
    }
    // A module gives its `zones` whether or not there are any subnets.
    if !arguments.contains_key(claim::subnets.name) {
        text += "subnets = {}\n";
    }
    let (file, mut found) = (TomlFile::new(Path::new(""), text), BTreeMap::new());
    if let Some(entries) = file.parse() {
        let table = TomlTable::top(&file, &entries, resource::KEYS);
        let name = table.get(resource::name).unwrap_or_default();
        for (claim, span) in claims::claims(&name, &table, None) {
            let arguments =
                if claim.part_of.is_none() { arguments.clone() } else { Arguments::new() };
            let origin = Origin::Terraform(Managed { nonce: nonce.into(), arguments });
            if let Some(first) = found.insert(claim.name.clone(), Claim { origin, ..claim }) {
                let cause = format!("`{}` is the claim of the IPv6 block", first.name);
                file.fault(span, Invalid::hinted(cause, "give the subnets another name"));
            }
        }
        check_zones(&table, &found);
        carving::order_zones(&mut found);
    }
    let key_at = |at| starts.iter().rfind(|(start, _)| *start <= at).map(|(_, key)| (*key).clone());
    let faults = file.take_faults().into_iter();
    let faults = faults.map(|(span, invalid)| (key_at(span.start).unwrap_or_default(), invalid));
    let faults = Vec::from_iter(faults);
    if faults.is_empty() { Ok(found) } else { Err(faults) }
}

/// `zones` is also what the resource's lists go by, so it has just the zones that they have.
fn check_zones(table: &TomlTable<'_>, claims: &BTreeMap<String, Claim>) {
    let listed = table.or_default(claim::zones);
    let used = Vec::from_iter(claims.values().filter_map(Claim::subnets).flat_map(|it| &it.zones));
    if let Some(zone) = used.iter().find(|zone| !listed.contains(zone)) {
        let cause = format!("{zone} is not among the claim's `zones`");
        table.error_at(claim::subnets, cause, "add it there, at the end");
    } else if let Some(zone) = listed.iter().find(|zone| !used.contains(zone) && !used.is_empty()) {
        table.error_at(claim::zones, format!("no subnet is in {zone}"), "remove it");
    }
}
