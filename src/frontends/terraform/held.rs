//! What a resource has, and keeps through an edit. An edit that would move any of it, or make
//! Terraform replace what is built on it, is an error in the plan.

use serde_json::{Value as Json, json};

use super::diagnostics::{Answer, error};
use super::schema::BY_NAME;
use super::state::{Claims, IMPORTED, State, ranges_in};
use crate::scope::{Arguments, Claim, Size};

/// The arguments that tags are made of.
const LABELS: [&str; 9] = [
    "name",
    "name_prefix",
    "names",
    "account",
    "owner",
    "env",
    "tier",
    "tags",
    "network_only_tags",
];

struct Edit<'a> {
    name: &'a str,
    /// The arguments, and the outputs of the state.
    before: Json,
    after: Json,
    outputs: Json,
    /// Its arguments were made up from the ledger, which knows an account by its id, a zone by its
    /// name, and not the pool that was named but the one that has served.
    is_imported: bool,
}

fn moves(attribute: &str, fault: &str) -> Answer<()> {
    Err(error(
        attribute,
        fault,
        "A range never moves. Undo the edit, or add a claim with a new name.",
    ))
}

/// The outputs of the state that stay, under the names that they now have.
pub fn kept(
    prior: &State,
    arguments: &Arguments,
    claims: &Claims,
    is_certain: bool,
) -> Answer<Json> {
    let edit = Edit {
        name: prior.text("name"),
        before: prior.arguments().into(),
        after: arguments.clone().into(),
        outputs: prior.to_json(),
        is_imported: prior.text("status") == IMPORTED,
    };
    edit.check_place(claims)?;
    edit.check_zones()?;
    let Edit { before, after, outputs, .. } = &edit;
    let is_same = |then: &Json, now: &Json| LABELS.iter().all(|key| then[key] == now[key]);
    let has_its_tags = is_certain && !edit.is_imported && is_same(before, after);
    let mut kept = json!({"cidr": outputs["cidr"], "ipv6_cidr": outputs["ipv6_cidr"]});
    if has_its_tags {
        kept["network_tags"] = outputs["network_tags"].clone();
    }
    let mut dropped = outputs["subnet_cidrs"].as_object().cloned().unwrap_or_default();
    for part in claims.values().filter(|claim| claim.subnets().is_some()) {
        let Some((key, was)) = part.part_name().zip(edit.former_key(part)) else { continue };
        edit.check_part(part, was)?;
        dropped.remove(was);
        let is_tagged_alike =
            has_its_tags && key == was && is_same(&before["subnets"][was], &after["subnets"][key]);
        for name in BY_NAME.into_iter().filter(|name| is_tagged_alike || *name != "subnet_tags") {
            kept[name][key] = outputs[name][was].clone();
        }
    }
    if let Some(key) = dropped.keys().next().filter(|_| edit.is_imported) {
        let advice = "Add it. Once the claim is imported, you can remove it again.";
        return Err(error(
            "subnets",
            &format!("{} also has the subnets `{key}`", edit.name),
            advice,
        ));
    }
    // Subnets without these show that the cloud has no use for them.
    for name in ["subnet_names", "subnet_regions"].into_iter().filter(|it| outputs[it] == json!({}))
    {
        kept[name] = if outputs["subnet_cidrs"] == json!({}) { Json::Null } else { json!({}) };
    }
    check_sizes(&kept, claims).map(|()| kept)
}

impl Edit<'_> {
    /// What the state calls this part of `subnets`, if it has it.
    fn former_key<'c>(&self, part: &'c Claim) -> Option<&'c str> {
        let names = [&part.name].into_iter().chain(&part.previously);
        let mut keys = names.filter_map(|name| name.strip_prefix(self.name)?.strip_prefix('-'));
        keys.find(|key| !self.outputs["subnet_cidrs"][key].is_null())
    }

    fn check_place(&self, claims: &Claims) -> Answer<()> {
        let Self { name, before, after, .. } = self;
        let mut wholes = claims.values().filter(|claim| claim.part_of.is_none());
        if !wholes.any(|it| it.name == *name || it.previously.iter().any(|former| former == name)) {
            let advice =
                format!("To rename it and keep its ranges, add `previously = [\"{name}\"]`.");
            return Err(error("name", &format!("the claim is called {name}"), &advice));
        }
        for key in ["pool", "ipv6_pool", "account", "region"] {
            let may_differ = self.is_imported && key != "region" && !after[key].is_null();
            if !before[key].is_null() && before[key] != after[key] && !may_differ {
                return moves(key, &format!("{name} has its ranges for `{key} = {}`", before[key]));
            }
        }
        Ok(())
    }

    fn check_zones(&self) -> Answer<()> {
        let zones = |of: &Json| of["zones"].as_array().cloned().unwrap_or_default();
        let (then, now) = (zones(&self.before), zones(&self.after));
        if self.outputs["subnet_cidrs"] == json!({}) {
            return Ok(());
        }
        if let Some(zone) = then.get(now.len()).filter(|_| self.is_imported) {
            let advice = "Add it. Once the claim is imported, you can remove it again.";
            return Err(error("zones", &format!("{} is also in {zone}", self.name), advice));
        }
        // The apply tells whether a zone that the import has not named is the same by its id.
        let differs =
            |(was, is): &(&Json, &Json)| was != is && (!self.is_imported || then.contains(is));
        let Some((was, is)) = then.iter().zip(&now).find(differs) else { return Ok(()) };
        let advice = "Each list goes by the order of `zones`, so its subnets would be replaced. Add \
                      a zone only at the end, and remove only the last.";
        Err(error("zones", &format!("{is} would take the place of {was}"), advice))
    }

    /// `was` is the part's key in the state.
    fn check_part(&self, part: &Claim, was: &str) -> Answer<()> {
        let had = |output: &str| &self.outputs[output][was];
        let wanted = part.subnets().map(|it| &it.secondary_ranges);
        let mut secondary = had("subnet_secondary_ranges").as_object().into_iter().flatten();
        if let Some((name, _)) =
            secondary.find(|(name, _)| wanted.is_none_or(|it| !it.contains_key(*name)))
        {
            return moves("subnets", &format!("`{was}` has the secondary range `{name}`"));
        }
        if !part.ipv6 && !had("subnet_ipv6_cidrs").is_null() {
            return moves("subnets", &format!("`{was}` has IPv6 ranges"));
        }
        let region = part.region.as_deref().or(self.after["region"].as_str());
        if let Some(own) =
            had("subnet_regions").as_str().filter(|own| region.is_some_and(|it| it != *own))
        {
            return moves("subnets", &format!("`{was}` is in {own}"));
        }
        match had("subnet_names").as_str() {
            Some(name) if name != part.own_name() => {
                let advice = format!(
                    "A subnet with another name is replaced. Give it `names = [\"{name}\"]`."
                );
                Err(error("subnets", &format!("the subnet of `{was}` is called {name}"), &advice))
            }
            _ => Ok(()),
        }
    }
}

fn check_sizes(kept: &Json, claims: &Claims) -> Answer<()> {
    for (name, held) in ranges_in(kept, claims) {
        let claim = &claims[&name];
        let attribute = match (&claim.part_of, &claim.size) {
            (None, size) => size.key(),
            _ if claim.subnets().is_some() => "subnets",
            (Some(_), Size::Cidrs(_)) => "ipv6_cidr",
            (Some(_), _) => "ipv6_prefix_length",
        };
        for range in held.iter().map(|it| it.ranges[0]) {
            let fault = format!("{name} has {range}, and now asks for another");
            if !claim.size.could_be(range) {
                return moves(attribute, &fault);
            }
            if claim.part_of.is_none()
                && !claim.within.is_empty()
                && !claim.within.iter().any(|it| it.contains(&range))
            {
                return moves("within", &fault);
            }
        }
    }
    Ok(())
}
