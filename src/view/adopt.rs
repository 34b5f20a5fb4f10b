//! An adoption as TOML to append to a scope file, and its `moved` blocks as HCL.

use std::fmt::Display;

use crate::inventory::{NetworkRow, Resource};
use crate::plan::adopt::{Adoption, Move, Proposal, Proposals, ProposedKind};
use crate::support::text::toml_string;
use crate::support::text::{self, printable};

/// It starts with an empty line, since the file's last line may have no end.
pub fn toml(proposals: &Proposals<'_>) -> String {
    let mut blocks = Vec::new();
    if let Some((name, cidrs)) = &proposals.pool {
        blocks.push(vec![format!("[pools.{name}]"), format!("cidrs = {}", list(cidrs))]);
    }
    let is_alone = proposals.networks.len() == 1;
    let shown = proposals.networks.iter().filter(|(_, adoption)| is_alone || !adoption.is_done());
    blocks.extend(shown.flat_map(|(row, adoption)| network(row, adoption)));
    if blocks.is_empty() {
        blocks.push(vec![comment("There is nothing to adopt.")]);
    }
    blocks.iter().map(|lines| format!("\n{}\n", lines.join("\n"))).collect()
}

fn network(network: &NetworkRow, adoption: &Adoption) -> Vec<Vec<String>> {
    let whole = Resource::Network(network);
    let title = format!("Adopted from {} in {}.", whole.label_with_account(), whole.place());
    let mut head = vec![comment(&title)];
    head.extend(adoption.left_out.iter().map(|line| comment(line)));
    if adoption.claims.is_empty() {
        head.push(comment("There is nothing to adopt."));
    }
    let mut blocks = vec![head];
    blocks.extend(adoption.claims.iter().map(claim));
    if !adoption.claims.is_empty() && !adoption.moves.is_empty() && !adoption.is_counted {
        let mut moves =
            vec![comment("For Terraform; `--format moved` prints these alone."), "#".into()];
        moves.extend(moved(&adoption.moves).lines().map(comment));
        blocks.push(moves);
    }
    blocks
}

pub fn moved<'a>(moves: impl IntoIterator<Item = &'a Move>) -> String {
    let mut moves = Vec::from_iter(moves);
    moves.sort_by(|a, b| a.state.cmp(&b.state));
    let mut blocks = Vec::new();
    for group in moves.chunk_by(|a, b| a.state == b.state) {
        if let Some(state) = &group[0].state {
            blocks.push(comment(&format!("In the state {state}.")) + "\n");
        }
        for Move { from, to, .. } in group.iter().copied() {
            let (from, to) = (printable(from), printable(to));
            blocks.push(format!("moved {{\n  from = {from}\n  to   = {to}\n}}\n"));
        }
    }
    blocks.join("\n")
}

fn claim(proposal: &Proposal) -> Vec<String> {
    let mut keys = match &proposal.place {
        ProposedKind::Network { pool, account } => {
            vec![("pool", toml_string(pool)), ("account", toml_string(account))]
        }
        ProposedKind::Extension { pool, network } => {
            vec![("pool", toml_string(pool)), ("extends", toml_string(network))]
        }
        ProposedKind::Subnets { network } => {
            vec![("mode", toml_string("allocate")), ("network", toml_string(network))]
        }
    };
    keys.extend(own_keys(proposal));
    let remarks = [proposal].into_iter().chain(&proposal.subnets).flat_map(|it| &it.remarks);
    let mut lines = Vec::from_iter(remarks.map(|remark| comment(remark)));
    lines.push(format!("[claims.{}]", proposal.name));
    lines.extend(keys.into_iter().map(assignment));
    for part in &proposal.subnets {
        let keys = text::join(own_keys(part).into_iter().map(assignment));
        lines.push(format!("subnets.{} = {{ {keys} }}", part.name));
    }
    lines
}

fn assignment((key, value): (&str, String)) -> String {
    format!("{key} = {value}")
}

/// All but those that say what kind of claim it is.
fn own_keys(proposal: &Proposal) -> Vec<(&'static str, String)> {
    let Proposal { region, zones, cidrs, names, secondary_ranges, labels, .. } = proposal;
    let mut keys = Vec::from_iter(region.iter().map(|region| ("region", toml_string(region))));
    if !zones.is_empty() {
        keys.push(("zones", list(zones)));
    }
    keys.push(("cidrs", list(cidrs)));
    if !names.is_empty() {
        keys.push(("names", list(names)));
    }
    if proposal.ipv6 {
        keys.push(("ipv6", "true".into()));
    }
    if !secondary_ranges.is_empty() {
        keys.push(("secondary_ranges", table(secondary_ranges)));
    }
    for (key, value) in [("owner", &labels.owner), ("env", &labels.env), ("tier", &labels.tier)] {
        keys.extend(value.iter().map(|value| (key, toml_string(value))));
    }
    if !labels.tags.is_empty() {
        keys.push(("tags", table(&labels.tags)));
    }
    if !proposal.network_only_tags.is_empty() {
        keys.push(("network_only_tags", table(&proposal.network_only_tags)));
    }
    keys
}

fn comment(line: &str) -> String {
    format!("# {}", printable(line)).trim_end().to_owned()
}

fn list<T: Display>(items: &[T]) -> String {
    format!("[{}]", text::join(items.iter().map(toml_string)))
}

fn table<K: Display, V: Display>(entries: impl IntoIterator<Item = (K, V)>) -> String {
    let pair = |(key, value): (K, V)| format!("{} = {}", toml_string(key), toml_string(value));
    format!("{{ {} }}", text::join(entries.into_iter().map(pair)))
}
