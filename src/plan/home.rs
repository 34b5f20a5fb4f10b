//! The network that a claim is in or extends, whether it is built or only reserved.

use subnetctl_core::{Provider, Target};

use super::context::{Context, Given};
use super::draft::{Attempt, Blocked, immutable, invalid};
use super::limits::{self, not_allowed};
use super::{Reason, locate};
use crate::inventory::{NetworkRow, Resource};
use crate::ledger::{Entry, Location, NetworkRef, Purpose};
use crate::scope::{Claim, Mode, NetworkName};
use crate::support::text;

pub struct Home<'a> {
    pub provider: Provider,
    pub account: String,
    /// The subnet's, where networks span all regions. A network that is not built may have none.
    pub region: Option<String>,
    /// `None` until it is built.
    pub network: Option<&'a NetworkRow>,
    /// The reservation that the claim names, as this plan leaves it.
    pub parent: Option<Entry>,
}

impl Home<'_> {
    pub fn location(&self) -> Location {
        let (provider, account) = (Some(self.provider), Some(self.account.clone()));
        Location { provider, account, region: self.region.clone() }
    }

    /// No entry is tied to a network that is only published, since the scope would not see it go.
    pub fn network_ref(&self) -> Option<NetworkRef> {
        let network = self.network.filter(|network| network.published.is_none())?;
        let region = self.region.clone().unwrap_or_else(|| network.region.clone());
        let (provider, account) = (self.provider, self.account.clone());
        Some(NetworkRef { provider, account, region, id: network.id.clone() })
    }

    pub fn target(&self) -> Option<Target> {
        Some(Target::holding(self.provider, &self.account, self.region.as_ref()?))
    }

    /// What to call it in a message.
    pub fn label(&self) -> String {
        match (&self.parent, self.network) {
            (Some(parent), _) => parent.subject().to_string(),
            (None, network) => network.map(|network| network.id.clone()).unwrap_or_default(),
        }
    }
}

pub fn home_of<'a>(
    cx: &Context<'a>,
    given: &Given<'a>,
    claim: &'a Claim,
    name: &NetworkName,
) -> Attempt<Home<'a>> {
    let scope = cx.scope;
    let home = match name {
        NetworkName::Existing(reference) => {
            let network = locate::network(&cx.index, claim, reference, cx.entries_of(claim));
            built_home(claim, network.map_err(|it| point_to_claim(cx, it, reference))?, None)
        }
        NetworkName::OfClaim(parent) => reserved_home(cx, given, claim, parent)?,
    };
    if let Some(limits) = &claim.limits {
        limits.allow_account(&home.account).map_err(not_allowed)?;
    }
    let parent = claim.parent().and_then(|name| scope.claims.get(name));
    limits::check_network(scope, claim, home.network, parent)?;
    let account = cx.accounts.get(&home.account);
    match &home.region {
        Some(region) if account.is_some_and(|account| !account.lists_region(region)) => {
            Err(invalid(format!("{region} is not among the scope's `regions`; add it there")))
        }
        _ => Ok(home),
    }
}

/// Whether an entry is in this network, or is carved from this reservation.
pub fn is_at_home(cx: &Context<'_>, entry: &Entry, home: &Home<'_>) -> bool {
    let built = &cx.built;
    if let Some((carved_from, parent)) = entry.parent().zip(home.parent.as_ref())
        && built.identities.names_of(parent.key.claim_id()).contains(&carved_from)
        && (entry.network().is_none() || cx.network_is_gone(entry) || !cx.scope.has_accounts())
    {
        return true;
    }
    let Some(network) = home.network else { return false };
    match entry.network_id() {
        Some(id) => id == network.id,
        None => built.networks_of(entry).iter().any(|it| it.id == network.id),
    }
}

/// A network that is not found may be one that a claim of that name only reserves.
fn point_to_claim(cx: &Context<'_>, blocked: Blocked, reference: &str) -> Blocked {
    match cx.scope.claims.get(reference) {
        Some(claim) if blocked.reason == Reason::NotFound && claim.subnets().is_none() => {
            Reason::NotFound.because(format!(
                "there is no network {reference} in the scope; to use the range that the \
                 claim of that name reserves, write \"{}\"",
                claim.subject()
            ))
        }
        _ => blocked,
    }
}

/// The one network that is built on a reservation.
pub fn network_on<'a>(
    cx: &Context<'a>,
    given: &Given<'a>,
    reservation: &Entry,
) -> Attempt<Option<&'a NetworkRow>> {
    // The reservation that a further range extends may be as new as this plan.
    let claim = cx.scope.claims.get(&reservation.key.claim);
    let root = claim.and_then(Claim::parent).map(|root| given.reservation_of(cx, root));
    let root = root.transpose()?.unwrap_or(reservation);
    let networks = cx.built.likeliest_networks(root);
    match networks[..] {
        [] => Ok(None),
        [only] => Ok(Some(only)),
        _ => Err(Reason::Ambiguous.because(format!(
            "{} could each be the network of {}; leave its marker on just one",
            text::some_of(networks.iter().map(|network| &network.id)),
            root.key
        ))),
    }
}

fn reserved_home<'a>(
    cx: &Context<'a>,
    given: &Given<'a>,
    claim: &'a Claim,
    name: &str,
) -> Attempt<Home<'a>> {
    let parent = given.reservation_of(cx, name)?;
    let Location { account, region, .. } = parent.location();
    let mut home = match network_on(cx, given, parent)? {
        Some(network) if network.published.is_some() && needs_account(cx, claim) => {
            return Err(not_in_scope(parent, &network.account));
        }
        Some(network) => {
            if network.published.is_none() {
                locate::require_fresh(cx.inventory, Resource::Network(network))?;
            }
            built_home(claim, network, Some(parent.clone()))
        }
        None => unbuilt_home(cx, claim, parent, account)?,
    };
    if !home.provider.rules().regional_networks {
        home.region = claim.region.clone().or(region.filter(|region| region != "global"));
    }
    let differs = |own: &Option<String>, actual| own.is_some() && own.as_ref() != actual;
    let account = cx.inventory.account_of(claim).map(str::to_owned);
    if differs(&account, Some(&home.account)) || differs(&claim.region, home.region.as_ref()) {
        return Err(invalid(format!(
            "its `account` or `region` is not that of {}; remove it",
            home.label()
        )));
    }
    Ok(home)
}

fn unbuilt_home<'a>(
    cx: &Context<'a>,
    claim: &Claim,
    parent: &Entry,
    account: Option<String>,
) -> Attempt<Home<'a>> {
    let (accounts, subject) = (cx.accounts, parent.subject());
    let region = parent.location().region.or(claim.region.clone());
    let mut unread = cx.inventory.unreadable();
    if let Some(state) = unread.find(|it| it.could_hold(account.as_deref(), region.as_deref())) {
        return Err(Reason::TargetUnreadable.because(format!(
            "{} could not be read, and could hold the network of {subject}; restore access",
            state.target
        )));
    }
    if let (Some(id), Some(provider)) = (&account, parent.provider())
        && accounts.get(id).is_none()
        && !needs_account(cx, claim)
    {
        let (account, parent) = (id.clone(), Some(parent.clone()));
        return Ok(Home { provider, account, region, network: None, parent });
    }
    let account = match &account {
        Some(id) => accounts.get(id).ok_or_else(|| not_in_scope(parent, id))?,
        None => accounts.only().ok_or_else(|| {
            invalid(format!(
                "it is not known where the network will be; give {subject} an `account`"
            ))
            .at("account")
        })?,
    };
    let only_region = account.regions.as_ref().filter(|regions| regions.len() == 1);
    let region = region.or_else(|| only_region?.first().cloned());
    let (provider, account) = (account.provider, account.id.clone());
    Ok(Home { provider, account, region, network: None, parent: Some(parent.clone()) })
}

/// Whether the claim needs more of its network than a publication has.
fn needs_account(cx: &Context<'_>, claim: &Claim) -> bool {
    claim.subnets().is_some_and(|it| it.mode == Mode::Create || cx.scope.has_accounts())
}

fn not_in_scope(parent: &Entry, account: &str) -> Blocked {
    let subject = parent.subject();
    invalid(format!("{subject} is for {account}, which is not in the scope; add it there"))
}

fn built_home<'a>(claim: &Claim, network: &'a NetworkRow, parent: Option<Entry>) -> Home<'a> {
    let is_regional = network.provider.rules().regional_networks;
    Home {
        provider: network.provider,
        account: network.account.clone(),
        region: if is_regional { Some(network.region.clone()) } else { claim.region.clone() },
        network: Some(network),
        parent,
    }
}

/// For a claim that now names another place than the one that its entry is in.
pub fn elsewhere(entry: &Entry) -> Blocked {
    let fault = match &entry.purpose {
        Purpose::Subnet { network, .. } => format!("is in {} {}", network.id, network.region),
        Purpose::FutureSubnet { parent, .. } => format!("is carved from claims.{parent}"),
        Purpose::Network { .. } => "is a range for a new network".into(),
        Purpose::Extension { network } => format!("extends {}", network.id),
        Purpose::FutureExtension { parent, .. } => format!("extends claims.{parent}"),
    };
    immutable(&entry.name, &fault)
}
