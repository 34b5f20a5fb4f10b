//! The claims that describe networks as they are. Pure: a function of the inventory, the scope and
//! the ledger.
//!
//! Whatever is proposed plans as `record` actions only. What would not is left out, with the reason.

mod labels;
mod names;
mod nesting;
mod proposal;
mod ranges;
mod subnets;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use ipnet::IpNet;
use jiff::Timestamp;
use subnetctl_core::NameSlot;

pub use self::labels::Labels;
pub use self::proposal::{Proposal, ProposedKind};
use crate::formats::terraform::Tool;
use crate::formats::terraform::address::without_keys;
use crate::inventory::{Inventory, NetworkRow, Resource};
use crate::ledger::{ClaimId, Entry, Ledger};
use crate::scope::{Claim, Mode, NetworkName, Scope};
use crate::space::{Snapshot, Space};

#[derive(Debug, Default)]
pub struct Proposals<'a> {
    /// A new pool, for the ranges that lie in none of the scope's.
    pub pool: Option<(String, Vec<IpNet>)>,
    pub networks: Vec<(&'a NetworkRow, Adoption)>,
}

/// What is proposed for one network.
#[derive(Debug, Default)]
pub struct Adoption {
    pub claims: Vec<Proposal>,
    /// One sentence for each range or subnet that gets no claim.
    pub left_out: Vec<String>,
    /// How many of those are left out only because a claim of the scope has them.
    adopted_before: usize,
    pub moves: Vec<Move>,
    /// Terraform builds its subnets by `count`, as a module does, and so needs none of the moves.
    pub is_counted: bool,
}

/// Where Terraform has a resource, and where code that reads `subnetctl output` has it.
#[derive(Debug)]
pub struct Move {
    pub from: String,
    pub to: String,
    pub state: Option<String>,
}

/// `is_estate` if the networks were not asked for by name. Each is then told apart from all others.
pub fn adopt<'a>(
    snapshot: &'a Snapshot,
    networks: &[&'a NetworkRow],
    is_estate: bool,
) -> Proposals<'a> {
    let space = Space::new(snapshot);
    let (scope, inventory, ledger, now) =
        (space.scope, space.inventory, space.ledger, snapshot.now);
    let Some(&network) = networks.first() else { return Proposals::default() };
    let entries = ledger.promised(now);
    let recorded = entries.filter(|entry| entry.key.scope == scope.ledger_name());
    let mut claim_names: HashSet<_> = recorded.map(|entry| entry.key.claim.clone()).collect();
    claim_names.extend(scope.claims.keys().cloned());
    claim_names.extend(scope.claims.values().flat_map(|claim| claim.previously.clone()));
    let mut pins = HashMap::<_, Vec<_>>::new();
    for claim in scope.claims.values().filter(|claim| claim.mode() == Mode::Allocate) {
        claim.pins().for_each(|range| pins.entry(range).or_default().push(claim));
    }
    // Not the network's own name, which `free` could then not tell from it.
    let pool =
        if is_estate { "adopted".into() } else { format!("{}-ranges", names::of_network(network)) };
    let mut adopter = Adopter {
        scope,
        inventory,
        ledger,
        now,
        space,
        pins,
        claim_names,
        namesakes: HashMap::new(),
        subnet_names: ledger.entries().filter_map(|entry| entry.name_slot()).collect(),
        pool: (names::unique(&pool, |name| scope.pools.contains_key(name)), Vec::new()),
        network,
        label: String::new(),
        reservations: HashMap::new(),
        adoption: Adoption::default(),
    };
    let labels = names::told_apart(if is_estate { &inventory.networks } else { &[] });
    let mut adopted = Vec::new();
    for &network in networks {
        let label = labels.get(&*network.id).cloned().unwrap_or_else(|| names::of_network(network));
        (adopter.network, adopter.label, adopter.reservations) = (network, label, HashMap::new());
        adopter.adopt_ranges();
        let zones = adopter.adopt_subnets();
        let mut adoption = std::mem::take(&mut adopter.adoption);
        nesting::nest(&mut adoption.claims, zones, scope.cloud(network.provider));
        adopted.push((network, adoption));
    }
    Proposals {
        pool: Some(adopter.pool).filter(|(_, ranges)| !ranges.is_empty()),
        networks: adopted,
    }
}

struct Adopter<'a> {
    scope: &'a Scope,
    inventory: &'a Inventory,
    ledger: &'a Ledger,
    now: Timestamp,
    space: Space<'a>,
    /// By range, the scope's `allocate` claims that give it exactly, applied or not.
    pins: HashMap<IpNet, Vec<&'a Claim>>,

    // These include the proposals so far.
    claim_names: HashSet<String>,
    /// By the name that a claim wanted, how many of its numbered forms are taken.
    namesakes: HashMap<String, usize>,
    subnet_names: HashSet<NameSlot>,
    pool: (String, Vec<IpNet>),

    // The rest is about the network whose turn it is.
    network: &'a NetworkRow,
    /// What its claims' names start with: its own claim's, or else its name.
    label: String,
    /// The claim of this scope that has each of its own ranges.
    reservations: HashMap<IpNet, String>,
    adoption: Adoption,
}

impl Adoption {
    /// Whether the scope has claims for all of the network.
    pub fn is_done(&self) -> bool {
        self.claims.is_empty() && self.left_out.len() == self.adopted_before
    }
}

impl<'a> Adopter<'a> {
    fn new_claim_name(&mut self, wanted: &str) -> String {
        let taken = self.namesakes.entry(wanted.into()).or_default();
        let name = names::unique_from(taken, wanted, |name| {
            let former = ClaimId::new(self.scope.ledger_name(), name);
            self.claim_names.contains(name) || self.ledger.renamed_to(&former).is_some()
        });
        self.claim_names.insert(name.clone());
        name
    }

    fn leave_out(&mut self, what: impl Display, why: &str) {
        self.adoption.left_out.push(format!("{what} is left out: {why}."));
    }

    fn leave_to(&mut self, what: impl Display, claim: &Claim) {
        self.leave_out(what, &format!("{} has it already", claim.subject()));
        self.adoption.adopted_before += 1;
    }

    /// What a claim for something in this range calls its network.
    fn network_around(&self, range: IpNet) -> NetworkName {
        match self.reservations.iter().find(|(reserved, _)| reserved.contains(&range)) {
            Some((_, claim)) => NetworkName::OfClaim(claim.clone()),
            None => NetworkName::Existing(self.network.id.clone()),
        }
    }

    fn is_entry_here(&self, entry: &Entry) -> bool {
        self.space.built().networks_of(entry).iter().any(|it| it.id == self.network.id)
    }

    /// The claim that an entry is of, if this scope still has it.
    fn claim_of(&self, entry: &Entry) -> Option<&'a Claim> {
        if entry.key.scope != self.scope.ledger_name() {
            return None;
        }
        self.scope.claims.get(&entry.key.claim)
    }

    /// The claim that gives this range exactly, for a subnet here or else for the network.
    fn pinned_by(&self, range: IpNet, is_subnet: bool) -> Option<&'a Claim> {
        let mut claims = self.pins.get(&range)?.iter().copied();
        claims.find(|claim| claim.subnets().is_some() == is_subnet && self.is_claim_here(claim))
    }

    fn is_claim_here(&self, claim: &Claim) -> bool {
        let network = self.network;
        let in_account = claim.account.as_ref().is_none_or(|it| *it == network.account);
        let in_region = !network.provider.rules().regional_networks
            || claim.region.as_ref().is_none_or(|it| *it == network.region);
        if !in_account || !in_region {
            return false;
        }
        match claim.network() {
            Some(NetworkName::Existing(reference)) => Resource::Network(network).goes_by(reference),
            Some(NetworkName::OfClaim(parent)) => {
                self.scope.claims.get(parent).is_some_and(|parent| self.is_claim_here(parent))
            }
            None => {
                let entries = self.ledger.of_claim(self.scope.ledger_name(), &claim.name);
                claim.pins().any(|range| network.cidrs.contains(&range))
                    || entries.iter().any(|entry| self.is_entry_here(entry))
            }
        }
    }

    /// For code that reads `--format tfvars`, a network is `TYPE.LABEL` and a subnet `TYPE.LABEL["KEY"]`.
    fn note_move(&mut self, resource: Resource<'_>, key: Option<String>) {
        let Some(manager) = resource.managed_by().filter(|it| it.tool == Tool::Terraform) else {
            return;
        };
        let Some(from) = &manager.address else { return };
        // A subnet that comes with its network's resource has no address of its own to move.
        let network = self.inventory.network(resource.network_id()).map(Resource::Network);
        if resource.subnet().is_some() && network.and_then(Resource::managed_by) == Some(manager) {
            return;
        }
        let bare = without_keys(from);
        let Some(resource_type) = bare.rsplit('.').nth(1) else { return };
        let key = key.map(|key| format!("[{key:?}]")).unwrap_or_default();
        let to = format!("{resource_type}.{}{key}", names::terraform_label(&self.label));
        if *from != to {
            let state = manager.source.clone();
            self.adoption.moves.push(Move { from: from.clone(), to, state });
        }
    }
}
