//! What a plan does to one resource that takes address space or connects networks.

use std::collections::BTreeSet;

use ipnet::IpNet;
use serde_json::Value;

use super::configuration::{Code, Origin};
use super::place::Placement;
use super::resources::{Attributes, Described, at, text};
use super::types::{Kind, ResourceType, takes_no_space};
use crate::support::ranges::is_private;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Keep,
    Create,
    Update,
    Destroy,
    /// The old one is destroyed first.
    Replace,
    CreateBeforeDestroy,
}

impl Action {
    pub fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Replace | Self::CreateBeforeDestroy)
    }

    pub fn destroys(self) -> bool {
        matches!(self, Self::Destroy | Self::Replace | Self::CreateBeforeDestroy)
    }
}

/// Which resource of which plan.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub address: String,
    /// The address, with the plan's file where there are several.
    pub label: String,
    /// The position of the plan among those that are read together.
    pub plan: usize,
    pub module: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ResourceChange {
    pub who: Identity,
    pub action: Action,
    pub before: Option<Described>,
    pub after: Option<Described>,
    /// It gets a range that `after` lacks, because that is not known until the apply.
    pub has_unknown_range: bool,
    /// It gets such a range if its network has IPv6.
    pub has_unknown_ipv6: bool,
    /// It is a network that asks for an IPv6 range.
    pub asks_for_ipv6: bool,
    /// The cloud's own IPAM gives it its IPv4 range.
    pub is_from_ipam: bool,
    /// It is written inside its network, and changes in one request with that.
    pub is_inline: bool,
    pub network: Origin,
    pub peer: Origin,
    /// The blocks and modules that it is made after, if the plan has its code.
    pub needs: Option<Vec<String>>,
    /// The blocks that it is destroyed before, if the plan has its state.
    pub needed: Option<Vec<String>>,
    pub place: Placement,
}

/// A resource's values on both sides of a plan.
pub(super) struct Sides {
    pub before: Option<Attributes>,
    pub after: Option<Attributes>,
    /// Has `true` where `after` has a value that is not known until the apply.
    pub unknown: Value,
    /// What it depends on by the state.
    pub needed: Option<Vec<String>>,
}

impl Sides {
    /// The resource's own change, then those of the subnets that come with it.
    pub fn changes(&self, who: &Identity, action: Action, code: &Code<'_>) -> Vec<ResourceChange> {
        let [before, after] = [&self.before, &self.after].map(|it| it.as_ref()?.describe());
        let Some(attributes) = self.after.as_ref().or(self.before.as_ref()) else {
            return Vec::new();
        };
        let Some(row) = attributes.row.filter(|_| before.is_some() || after.is_some()) else {
            return Vec::new();
        };
        let (address, values) = (&*who.address, &attributes.values);
        let origin = |paths: &[String]| {
            let mut origins = paths.iter().map(|path| code.origin(address, path));
            origins.find(|it| !it.is_empty())
        };
        let is_set = |key: &str| text(&values[key]).is_some() || self.unknown[key] == true;
        let mut change = ResourceChange {
            who: who.clone(),
            network: origin(&row.network).unwrap_or_default(),
            peer: origin(&row.peer).unwrap_or_default(),
            needs: code
                .needs(address, row.network.iter().map(String::as_str).chain(row.range_paths())),
            needed: self.needed.clone(),
            place: Placement::new(address, values, code),
            asks_for_ipv6: values["assign_generated_ipv6_cidr_block"] == true
                || is_set("ipv6_ipam_pool_id"),
            is_from_ipam: is_set("ipv4_ipam_pool_id"),
            action,
            before,
            after,
            ..ResourceChange::default()
        };
        // A spoke can be a tunnel or an appliance too.
        let is_unknown = |path: &String| self.unknown_at(path).is_some();
        let has_network = change.resource().parent.is_some() || row.network.iter().any(is_unknown);
        if row.kind == Kind::Attachment && row.network[0].contains('.') && !has_network {
            return Vec::new();
        }
        let paths = ["reserved_internal_range", "secondary_ip_range.reserved_internal_range"];
        let is_drawn = paths.into_iter().any(|path| self.unknown_at(path) == Some(path));
        if let Some(after) = change.after.as_mut().filter(|_| is_drawn) {
            after.drawn.clone_from(&after.ranges);
        }
        self.note_unknown_ranges(&mut change, row, code);
        let inline = self.of_inline_subnets(&change, row);
        [change].into_iter().chain(inline).collect()
    }

    /// The same for a resource that only sets some attributes of another.
    pub fn changes_by_patch(&self, who: &Identity, code: &Code<'_>) -> Vec<ResourceChange> {
        let mut changes = self.changes(who, Action::Update, code);
        if let Some(patch) = changes.first_mut() {
            let id = patch.resource().id.clone();
            let sets_ranges = patch.after.as_ref().is_some_and(|it| !it.ranges.is_empty());
            patch
                .before
                .take_if(|before| patch.after.is_some() && (!sets_ranges || before.id != id));
            if patch.resource().kind.stands_alone() {
                patch.network = code.origin(&who.address, "resource_id");
            }
        }
        changes
    }

    /// Whether Terraform only lets go of the resource when it destroys it.
    pub fn outlives(&self, resource_type: &str) -> bool {
        resource_type.starts_with("aws_default_")
            && self.before.as_ref().is_some_and(|it| it.values["force_destroy"] != true)
    }

    /// The path itself, or the start of it, if that is not known until the apply.
    fn unknown_at<'p>(&self, path: &'p str) -> Option<&'p str> {
        let mut starts = path.match_indices('.').map(|(end, _)| &path[..end]).chain([path]);
        starts.find(|start| at(&self.unknown, start).contains(&&Value::Bool(true)))
    }

    fn note_unknown_ranges(
        &self,
        change: &mut ResourceChange,
        row: &ResourceType,
        code: &Code<'_>,
    ) {
        let (Some(after), Some(attributes)) = (&change.after, &self.after) else { return };
        let lacks_all = after.ranges.is_empty() && !row.ranges.is_empty();
        change.has_unknown_range = lacks_all && change.action.creates();
        for path in row.range_paths() {
            let mut given = at(&attributes.values, path).into_iter().filter_map(text);
            change.has_unknown_range |= change.action.creates() && given.any(is_no_whole_range);
            let Some(start) = self.unknown_at(path) else { continue };
            let is_needed = row.ranges.iter().any(|it| it == path);
            // An element of a list, or a block, is there because the code has it.
            let is_part = start == path && self.unknown[path] != true;
            if is_needed && (lacks_all || is_part) {
                change.has_unknown_range = true;
            } else if code.may_be_unknown(&change.who.address, start) {
                let is_ipv6 = path.ends_with("6_cidr_block") && row.kind != Kind::FurtherRange;
                change.has_unknown_ipv6 |= is_ipv6;
                change.has_unknown_range |= !is_ipv6;
            }
        }
        let list = row.subnets.as_ref().map(|subnets| &*subnets.at);
        let unknown_list = list.filter(|list| self.unknown[list] == true);
        change.has_unknown_range |=
            unknown_list.is_some_and(|it| code.sets(&change.who.address, it));
    }

    fn of_inline_subnets(
        &self,
        network: &ResourceChange,
        row: &ResourceType,
    ) -> Vec<ResourceChange> {
        let subnets = |attributes: &Option<Attributes>, network: &Option<Described>| {
            attributes
                .as_ref()
                .zip(network.as_ref())
                .map(|(it, network)| it.inline_subnets(network))
        };
        let after = subnets(&self.after, &network.after).unwrap_or_default();
        // A network that goes takes its subnets along, and a list that is not given keeps them.
        let list = row.subnets.as_ref().map_or("", |subnets| &subnets.at);
        let is_given = self.unknown_at(list).is_none()
            && self.after.as_ref().is_some_and(|it| {
                list.split('.').fold(&it.values, |value, key| &value[key]).is_array()
            });
        let before = subnets(&self.before, &network.before);
        let mut before =
            before.filter(|_| is_given && !network.action.destroys()).unwrap_or_default();

        let change = |name: String, before: Option<Described>, after: Option<Described>| {
            let Identity { address, label, .. } = &network.who;
            let who = Identity {
                label: label.replacen(address, &format!("{address}{name}"), 1),
                address: format!("{address}{name}"),
                ..network.who.clone()
            };
            let action = match (&before, &after) {
                (None, _) if network.action.creates() => Action::Create,
                (_, None) => Action::Destroy,
                _ => Action::Update,
            };
            let mut origin = Origin::default();
            origin.resources.insert(address.clone());
            ResourceChange {
                has_unknown_range: after.as_ref().is_some_and(|it| it.ranges.is_empty()),
                is_inline: true,
                network: origin,
                place: network.place.clone(),
                who,
                action,
                before,
                after,
                ..ResourceChange::default()
            }
        };
        let key = |it: &Described| format!(".subnet[{:?}]", it.name.as_deref().unwrap_or_default());
        let mut changes = Vec::new();
        for subnet in after {
            let same = before.iter().position(|it| it.id == subnet.id);
            changes.push(change(key(&subnet), same.map(|at| before.remove(at)), Some(subnet)));
        }
        changes.extend(before.into_iter().map(|gone| change(key(&gone), Some(gone), None)));

        let block = self.after.as_ref().and_then(Attributes::automatic_block);
        if let Some(block) = block.filter(|_| network.action.creates()) {
            let (provider, ranges) = (network.resource().provider, vec![block]);
            let after =
                Described { provider, kind: Kind::ReservedRange, ranges, ..Default::default() };
            let had_it = self.before.as_ref().and_then(Attributes::automatic_block).is_some();
            let before = had_it.then(|| after.clone());
            changes.push(change(".auto_create_subnetworks".into(), before, Some(after)));
        }
        changes
    }

    /// The new private ranges in attributes that the table says nothing of.
    pub fn unlisted_ranges(&self, resource_type: &str) -> BTreeSet<IpNet> {
        let Some(after) = &self.after else { return BTreeSet::new() };
        let mut found = private_ranges(&after.values);
        if found.is_empty() {
            return BTreeSet::new();
        }
        let before = self.before.iter().flat_map(|it| private_ranges(&it.values));
        let before = BTreeSet::from_iter(before.map(|(_, range)| range));
        found.retain(|(path, range)| {
            !before.contains(range)
                && !after.row.is_some_and(|row| row.reads(path))
                && !takes_no_space(resource_type, path)
        });
        found.into_iter().map(|(_, range)| range).collect()
    }
}

impl ResourceChange {
    /// As the plan leaves it, or else as it was.
    pub fn resource(&self) -> &Described {
        self.after.as_ref().or(self.before.as_ref()).expect("a change has one side")
    }
}

/// A length alone leaves the range to the cloud. Text with letters is the name of a range.
fn is_no_whole_range(text: &str) -> bool {
    text.contains('/') && !text.contains(char::is_alphabetic) && text.parse::<IpNet>().is_err()
}

/// Each with the path of its attribute.
fn private_ranges(value: &Value) -> Vec<(String, IpNet)> {
    match value {
        Value::String(text) => {
            let range = text.parse::<IpNet>().ok().filter(|it| is_private(*it));
            Vec::from_iter(range.map(|range| (String::new(), range.trunc())))
        }
        Value::Array(items) => items.iter().flat_map(private_ranges).collect(),
        Value::Object(fields) => {
            let inner = fields.iter().flat_map(|(key, value)| {
                let path = move |rest: String| {
                    if rest.is_empty() { key.clone() } else { format!("{key}.{rest}") }
                };
                private_ranges(value).into_iter().map(move |(rest, range)| (path(rest), range))
            });
            inner.collect()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}
