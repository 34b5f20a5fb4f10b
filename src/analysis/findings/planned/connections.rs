//! The connections that a plan makes, each judged as `--connect` would judge it.

use std::collections::{BTreeSet, HashMap};

use super::estate::Connection;
use super::networks::Standing;
use super::{Gate, MOST_HOLDERS, OVERLAP, UNCHECKED, error, waived};
use crate::analysis::findings::connect::{Collision, Doubt, Joiner, Joining};
use crate::analysis::findings::{Finding, Severity};
use crate::support::text;

impl<'a> Gate<'a> {
    fn ids(&self, connection: Connection<'_>) -> [&'a str; 2] {
        connection.ends.map(|end| self.estate.networks[end].id.as_str())
    }

    /// Two resources can make the two halves of one peering.
    pub(super) fn make_connections(&mut self) {
        for &connection in &self.estate.parted {
            let ends = self.ids(connection);
            self.space.topology_mut().disconnect(ends);
        }
        for &connection in &self.estate.joined {
            let ends = self.ids(connection);
            if self.space.topology_mut().connect(ends) || ends[0] == ends[1] {
                self.added.push(connection);
            }
        }
    }

    /// The ids of all that the ends of the new connections reach.
    pub fn reached(&self) -> BTreeSet<&'a str> {
        let topology = self.space.topology();
        let ends = BTreeSet::from_iter(self.added.iter().flat_map(|it| self.ids(*it)));
        let relays = BTreeSet::from_iter(ends.into_iter().flat_map(|end| topology.relays(end)));
        relays.into_iter().flat_map(|id| topology.links(id).chain([id])).collect()
    }

    /// Undoes them, and judges each as it is made again after those before it.
    pub(super) fn judge_connections(&mut self, doubts: Vec<Doubt<'a>>) {
        let added = Vec::from_iter(self.added.iter().map(|it| (*it, self.ids(*it))));
        if added.is_empty() {
            return;
        }
        added.iter().for_each(|(_, ids)| self.space.topology_mut().disconnect(*ids));
        // Either of two spokes can hold back the range that they share.
        let joined = self.estate.joined.iter().rev();
        let waivers: HashMap<_, _> =
            joined.filter_map(|it| Some((it.ends[1], it.change.resource().waiver?))).collect();
        let joiner = Joiner::new(&self.space, doubts);
        for (connection, ids) in added {
            let waiver = waivers.get(&connection.ends[1]).copied();
            self.judge_connection(connection, joiner.join(&self.space, ids, MOST_HOLDERS), waiver);
            self.space.topology_mut().connect(ids);
        }
    }

    fn judge_connection(
        &mut self,
        new: Connection<'a>,
        joining: Joining<'a>,
        waiver: Option<&str>,
    ) {
        let Connection { change, ends } = new;
        let doubt = |severity, cause: &str, remedy: &str| Finding {
            rule: UNCHECKED,
            severity,
            resource_ids: vec![change.who.address.clone()],
            ranges: Vec::new(),
            message: format!("what {} connects is unchecked: {cause}", change.who.label),
            remedy: remedy.into(),
        };
        let unknown_end = ends.iter().find_map(|&end| match self.estate.networks[end].standing {
            _ if ends[0] == ends[1] => Some(None),
            Standing::Unknown(value) => Some(value),
            _ => None,
        });
        let has_unknown_range = ends.iter().any(|&end| self.estate.networks[end].has_unknown_range);
        let afterwards = "run `subnetctl check` after the apply";
        let collides = !joining.collisions.is_empty() && ends[0] != ends[1];
        self.set_aside.reused_ranges += joining.set_aside.reused_ranges;
        let finding = if let Some(waiver) = waiver.filter(|_| collides) {
            let (cause, remedy) = waived(waiver);
            doubt(Severity::Info, &cause, remedy)
        } else if collides {
            let pair = |it: &Collision<'_>| {
                format!(
                    "{}, which overlap in {}",
                    it.parties().join(" and "),
                    text::some_of(&it.ranges)
                )
            };
            let pairs = text::some_of(joining.collisions.iter().map(pair));
            let ranges = BTreeSet::from_iter(joining.collisions.iter().flat_map(|it| &it.ranges));
            let ranges = ranges.into_iter().copied().collect();
            let at_least = if joining.collisions.len() >= MOST_HOLDERS { ", at least" } else { "" };
            let remedy = "give one side other ranges, or leave the two unconnected";
            error(OVERLAP, &change.who, ranges, &format!("connect {pairs}{at_least}"), remedy)
        } else if let Some(Some(value)) = unknown_end {
            let cause = format!("nothing that was read shows {value}");
            doubt(Severity::Info, &cause, "add its account and region to the scope file")
        } else if unknown_end.is_some() {
            doubt(Severity::Info, "one end is not known until the apply", afterwards)
        } else if !joining.unknown.is_empty() {
            doubt(
                Severity::Warning,
                &joining.unknown.join("; "),
                "see what is there before the apply",
            )
        } else if has_unknown_range {
            doubt(Severity::Info, "a range of one end is not known until the apply", afterwards)
        } else {
            return self.coverage.connections_checked += 1;
        };
        self.coverage.connections_checked += usize::from(finding.rule != UNCHECKED);
        self.coverage.connections_unchecked += usize::from(finding.rule == UNCHECKED);
        self.findings.push(finding);
    }
}
