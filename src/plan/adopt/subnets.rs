//! Claims for a network's subnets: one for each tier, with at most one subnet in a zone.

use std::collections::{BTreeMap, HashMap, HashSet};

use ipnet::IpNet;
use subnetctl_core::{NameSlot, cidr};

use super::{Adopter, Labels, Proposal, ProposedKind, names};
use crate::formats::terraform::address;
use crate::inventory::{Resource, SubnetRow};
use crate::ledger::Entry;
use crate::scope::{Mode, NetworkName};
use crate::space::{Claimant, Place, SubnetPlace};
use crate::support::text;

/// All that the subnets of one claim must agree on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Tier {
    stem: String,
    /// The block of Terraform's that builds them by `count`.
    block: Option<String>,
    network: NetworkName,
    ipv6: bool,
    /// `None` for such a block, whose subnets stay together whatever their tags.
    labels: Option<Labels>,
}

struct Member<'a> {
    subnet: &'a SubnetRow,
    range: IpNet,
    /// Its name and its id.
    zone: Option<(&'a str, &'a str)>,
    /// Its name, if `names` can hold it.
    name: Option<&'a str>,
    labels: Labels,
    /// Its index in that block.
    index: usize,
}

/// How many subnets of the network have each name.
type SubnetNames = HashMap<NameSlot, usize>;

impl<'a> Adopter<'a> {
    /// Gives the network's zones, in the order of its lists.
    pub(super) fn adopt_subnets(&mut self) -> Vec<String> {
        let (subnets, mut used) = (self.inventory.subnets_of(self.network), SubnetNames::new());
        for slot in subnets.iter().filter_map(|subnet| NameSlot::of(subnet)) {
            *used.entry(slot).or_default() += 1;
        }
        let mut described = Vec::new();
        for subnet in subnets {
            let member = match subnet.cidr() {
                None => Err("it has no IPv4 range, which a claim needs".to_owned()),
                Some(range) if self.is_adopted(subnet, range) => continue,
                Some(range) => match self.other_holder(subnet) {
                    Some(holder) => Err(holder),
                    None => self.describe(subnet, range, &used),
                },
            };
            match member {
                Ok(member) => described.push(member),
                Err(why) => self.leave_out(Resource::Subnet(subnet).label(), &why),
            }
        }
        self.adoption.is_counted = described.iter().any(|(tier, _)| tier.block.is_some());
        described.sort_by_key(|(tier, member)| (tier.block.is_none(), member.index));
        let mut zones = Vec::new();
        for (name, _) in described.iter().filter_map(|(_, member)| member.zone) {
            if !zones.contains(&name) {
                zones.push(name);
            }
        }
        let place = |it: &Member<'_>| zones.iter().position(|zone| it.zone.unzip().0 == Some(zone));
        for (tier, mut members) in into_claims(described) {
            members.sort_by_key(place);
            let is_in_order = members.iter().all(|member| place(member) == Some(member.index));
            let misfit = tier.block.clone().filter(|_| !is_in_order);
            let mut proposal = self.propose_tier(tier, &members, &used);
            proposal.remarks.extend(misfit.map(|block| {
                format!(
                    "{block} counts otherwise than `zones`, so it cannot take this list as it is."
                )
            }));
            self.adoption.claims.push(proposal);
        }
        zones.into_iter().map(str::to_owned).collect()
    }

    /// Whether a claim of the scope has the subnet. Its move is noted all the same, so that the
    /// `moved` blocks can be asked for after the claims were added.
    fn is_adopted(&mut self, subnet: &'a SubnetRow, range: IpNet) -> bool {
        let exact = self.subnet_entry_on(range).filter(|entry| entry.ranges.cidr == range);
        let claim = exact.and_then(|entry| self.claim_of(entry)).or(self.pinned_by(range, true));
        let Some(claim) = claim else { return false };
        if let Some(subnets) = claim.subnets().filter(|it| it.mode == Mode::Allocate) {
            let zone = if subnets.zones.is_empty() { None } else { subnet.zone_id.as_deref() };
            self.note_move(Resource::Subnet(subnet), Some(instance_key(&claim.name, zone)));
        }
        self.leave_to(Resource::Subnet(subnet).label(), claim);
        true
    }

    fn other_holder(&self, subnet: &SubnetRow) -> Option<String> {
        let entry = subnet.cidrs.iter().find_map(|range| self.subnet_entry_on(*range));
        match (entry, &subnet.claim) {
            (Some(entry), _) => Some(format!("the claim {} has its range already", entry.key)),
            (None, Some(marker)) => Some(format!("it carries the marker of {marker}")),
            (None, None) => None,
        }
    }

    fn subnet_entry_on(&self, range: IpNet) -> Option<&'a Entry> {
        let place = Place::Subnet(SubnetPlace::of(self.network));
        let holders = self.space.check(&place, range, &Claimant::default()).into_holders();
        let mut entries = holders.into_iter().filter_map(|(_, holder)| holder.entry());
        entries.find(|entry| entry.is_subnet() && self.is_entry_here(entry))
    }

    /// Fails with the reason why no claim could stand for the subnet.
    fn describe(
        &self,
        subnet: &'a SubnetRow,
        range: IpNet,
        used: &SubnetNames,
    ) -> Result<(Tier, Member<'a>), String> {
        let (network, rules) = (self.network, subnet.provider.rules());
        let around = self.network_around(range);
        if matches!(around, NetworkName::Existing(_)) && network.ownership.managed != Some(true) {
            return Err("its network is not known to have the tags of `select`; add an \
                        [[imports]] entry for the network, and apply that first"
                .into());
        }
        if rules.networks_have_ranges && !network.cidrs.iter().any(|block| block.contains(&range)) {
            return Err(format!("{range} is outside its network's ranges"));
        }
        rules.check_prefix_length(
            range.prefix_len(),
            subnet.name.as_deref().unwrap_or(&subnet.id),
        )?;
        for secondary in &subnet.secondary_ranges {
            subnet.provider.check_subnet_name(&secondary.name)?;
            rules.check_prefix_length(secondary.cidr.prefix_len(), &secondary.name)?;
        }
        let ipv6 = self.is_dual_stack(subnet, range)?;

        let is_its_own = NameSlot::of(subnet)
            .is_some_and(|slot| used.get(&slot) == Some(&1) && !self.subnet_names.contains(&slot));
        let name = subnet.name.as_deref().filter(|name| is_its_own && names::is_word(name));
        if name.is_none() && rules.id_holds_name() {
            return Err("another claim holds its name".into());
        }
        let cloud = self.scope.cloud(subnet.provider);
        let labels = Labels::of(Resource::Subnet(subnet), cloud, name.is_some());
        let zone = subnet.zone.as_deref().zip(subnet.zone_id.as_deref());
        let manager = Resource::Subnet(subnet).managed_by().filter(|_| zone.is_some());
        let (block, index) = manager.and_then(|it| address::counted(it.address.as_ref()?)).unzip();
        let block = block.map(str::to_owned);
        let stem = block.as_deref().map_or_else(|| stem_of(subnet), stem_of_block);
        let shared = block.is_none().then(|| labels.clone());
        let tier = Tier { stem, block, network: around, ipv6, labels: shared };
        Ok((tier, Member { subnet, range, zone, name, labels, index: index.unwrap_or_default() }))
    }

    /// Fails if the subnet has ranges that `output` could not hand on, which Terraform would remove.
    fn is_dual_stack(&self, subnet: &SubnetRow, primary: IpNet) -> Result<bool, String> {
        let network = self.network;
        let ipv6 = subnet.cidrs.iter().copied().find(|range| !cidr::is_ipv4(range));
        // There the cloud assigns the range, and `ipv6` asks for an internal one.
        if network.provider.rules().assigns_ipv6 {
            return Ok(ipv6.is_some() && network.assigns_ipv6 != Some(false));
        }
        let ipv6 = ipv6.filter(|range| network.cidrs.iter().any(|block| block.contains(range)));
        let further = subnet.cidrs.iter().filter(|it| **it != primary && Some(**it) != ipv6);
        match text::some_of(further) {
            none if none.is_empty() => Ok(ipv6.is_some()),
            further => Err(format!("it also has {further}, and a claim gives one range a family")),
        }
    }

    fn propose_tier(&mut self, tier: Tier, members: &[Member<'a>], used: &SubnetNames) -> Proposal {
        let name = self.new_claim_name(&names::of_tier(&self.label, self.network, &tier.stem));
        let mut labels = members[0].labels.clone();
        members.iter().for_each(|member| labels.keep_shared_with(&member.labels));
        let place = ProposedKind::Subnets { network: tier.network };
        let mut proposal = Proposal::new(name, place, labels);
        if members.iter().any(|member| member.labels != proposal.labels) {
            let remark =
                format!("{} has only the tags that all of its subnets share.", proposal.name);
            proposal.remarks.push(remark);
        }
        proposal.ipv6 = tier.ipv6;
        for member in members {
            let Member { subnet, range, zone, .. } = *member;
            let name = match member.name {
                Some(name) => name.to_owned(),
                None => stand_in_name(&mut proposal, member, used, &mut self.subnet_names),
            };
            proposal.names.push(name);
            proposal.cidrs.push(range);
            proposal.zones.extend(zone.map(|(name, _)| name.to_owned()));
            let secondary = subnet.secondary_ranges.iter().map(|it| (it.name.clone(), it.cidr));
            proposal.secondary_ranges = BTreeMap::from_iter(secondary);
            if !subnet.provider.rules().regional_networks {
                proposal.region = Some(subnet.region.clone());
            }
            if subnet.tags.is_none() {
                proposal.remarks.push(format!("The tags of {} could not be read.", subnet.id));
            }
            let key = instance_key(&proposal.name, zone.map(|(_, id)| id));
            self.note_move(Resource::Subnet(subnet), Some(key));
        }
        proposal
    }
}

/// `private` of `module.vpc.aws_subnet.private`, and of `module.private.aws_subnet.this`.
fn stem_of_block(block: &str) -> String {
    let steps = address::steps(block);
    let words = match steps[..] {
        [.., (module, key), _, ("this", _)] => format!("{module} {key}"),
        [.., (name, _)] => name.into(),
        [] => String::new(),
    };
    Some(names::slug(&words)).filter(|it| !it.is_empty()).unwrap_or_else(|| "subnets".into())
}

/// Puts each subnet in the first claim of its tier that has none in its zone yet.
fn into_claims(subnets: Vec<(Tier, Member<'_>)>) -> Vec<(Tier, Vec<Member<'_>>)> {
    let mut claims = Vec::<(_, Vec<_>)>::new();
    // For each tier: its claims, and how many of them have each zone.
    let mut tiers = HashMap::<_, (Vec<usize>, HashMap<_, usize>)>::new();
    for (tier, member) in subnets {
        if let Some(zone) = member.zone {
            let (own, filled) = tiers.entry(tier.clone()).or_default();
            let filled = filled.entry(zone).or_default();
            *filled += 1;
            if let Some(&at) = own.get(*filled - 1) {
                claims[at].1.push(member);
                continue;
            }
            own.push(claims.len());
        }
        claims.push((tier, vec![member]));
    }
    claims
}

/// A subnet's key in the `for_each` over all of its network's.
fn instance_key(claim: &str, zone_id: Option<&str>) -> String {
    match zone_id {
        Some(zone_id) => format!("{claim}/{zone_id}"),
        None => claim.into(),
    }
}

fn stem_of(subnet: &SubnetRow) -> String {
    let exposure = match subnet.public {
        Some(true) => "public",
        Some(false) => "private",
        None => "subnets",
    };
    let tier = names::slug(subnet.ownership.tier.as_deref().unwrap_or_default());
    let mut stems = [names::stem(subnet), tier].into_iter();
    stems.find(|stem| !stem.is_empty()).unwrap_or_else(|| exposure.into())
}

/// The ledger needs a name of its own for each subnet. A real one stays in the claim's `tags`.
fn stand_in_name(
    proposal: &mut Proposal,
    member: &Member<'_>,
    in_cloud: &SubnetNames,
    in_ledger: &mut HashSet<NameSlot>,
) -> String {
    let subnet = member.subnet;
    let slot = |name: &str| {
        NameSlot::new(subnet.provider, &subnet.account, &subnet.region, &subnet.network_id, name)
    };
    let ending = member.zone.and_then(|(name, _)| name.rsplit('-').next()).unwrap_or_default();
    let name = names::unique(&names::slug(&format!("{} {ending}", proposal.name)), |name| {
        in_cloud.contains_key(&slot(name)) || in_ledger.contains(&slot(name))
    });
    in_ledger.insert(slot(&name));
    proposal.remarks.push(match subnet.name {
        None => format!("{} has no name, and gets {name}.", subnet.id),
        Some(_) => {
            format!("{} keeps its name through `tags`; the ledger calls it {name}.", subnet.id)
        }
    });
    name
}
