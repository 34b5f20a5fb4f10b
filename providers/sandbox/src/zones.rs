//! A document names only the zones that hold a subnet. The others are made up in AWS's style.

use subnetctl_core::{Subnet, Target, Zone};

pub fn complete(zones: &mut Vec<Zone>, target: &Target, subnets: &[Subnet]) {
    let Some(region) = &target.region else { return };
    for (name, id) in subnets.iter().filter_map(|it| it.zone.as_ref().zip(it.zone_id.as_ref())) {
        if zones.iter().all(|zone| zone.name != *name) {
            zones.push(Zone::new(name, id));
        }
    }
    let usual = ('a'..='f').map(|letter| format!("{region}{letter}"));
    for name in usual.chain(subnets.iter().filter_map(|subnet| subnet.zone.clone())) {
        if zones.iter().all(|zone| zone.name != name) {
            let mut ids = (1..).map(|number| format!("{}-az{number}", abbreviate(region)));
            let id = ids.find(|id| zones.iter().all(|zone| zone.id != *id));
            zones.extend(id.map(|id| Zone::new(name, id)));
        }
    }
    zones.sort();
}

/// Gives a subnet whichever of its zone's name and id it lacks.
pub fn fill_in(zones: &[Zone], subnets: &mut [Subnet]) {
    for subnet in subnets.iter_mut().filter(|s| s.zone.is_none() != s.zone_id.is_none()) {
        let is_its = |zone: &&Zone| {
            subnet.zone.as_ref() == Some(&zone.name) || subnet.zone_id.as_ref() == Some(&zone.id)
        };
        if let Some(zone) = zones.iter().find(is_its).cloned() {
            (subnet.zone, subnet.zone_id) = (Some(zone.name), Some(zone.id));
        }
    }
}

/// `ap-southeast-2` gives `apse2`.
fn abbreviate(region: &str) -> String {
    let initials = [("north", "n"), ("south", "s"), ("east", "e"), ("west", "w"), ("central", "c")];
    initials
        .iter()
        .fold(region.replace('-', ""), |text, (word, initial)| text.replace(word, initial))
}
