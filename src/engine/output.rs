//! What may be handed to Terraform.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Engine;
use super::selection::{Names, matching};
use crate::ledger::{Entry, Layout, Ledger};
use crate::plan::holdings;
use crate::scope::{Claim, Scope, Subject};
use crate::space::Space;
use crate::support::error::{Error, FailureKind, Result};
use crate::support::text;

pub struct Output {
    pub entries: Vec<Entry>,
    /// What the last read of the clouds showed on these ranges, though it is not theirs.
    pub warnings: Vec<String>,
}

impl Engine {
    /// The entries of the claims that these globs match and of all that is carved from those, or of
    /// all claims. It calls no cloud.
    pub async fn output(&self, patterns: &[String]) -> Result<Output> {
        let (ledger, name) = (self.ledger.load().await?, self.scope.ledger_name());
        if !self.scope.has_file
            && ledger.of_scope(name).all(|entry| entry.lease().is_some() && patterns.is_empty())
        {
            return Err(unknown_scope(&ledger, name));
        }
        let snapshot = self.last_snapshot(ledger)?;
        let (space, ledger) = (Space::new(&snapshot), &snapshot.ledger);
        let names = self.asked_for(patterns, ledger)?;
        require_allocated(&space, &names)?;
        let entries = ledger.of_scope(self.scope.ledger_name());
        let entries = Vec::from_iter(entries.filter(|entry| names.contains(&*entry.key.claim)));
        let warnings = entries.iter().filter_map(|entry| {
            let (taken, holder) = *space.intruders(entry).first()?;
            let (subject, range) = (entry.subject(), entry.ranges.cidr);
            Some(format!("{subject}: {range} overlaps {taken} of {holder}, by the last read; run `subnetctl plan`"))
        });
        Ok(Output { warnings: warnings.collect(), entries: entries.into_iter().cloned().collect() })
    }

    fn asked_for<'a>(&'a self, patterns: &[String], ledger: &'a Ledger) -> Result<Names<'a>> {
        // A lease is its holder's to build, and so is given only to who asks for it as NAME/HOLDER.
        let known = self.claim_names(ledger, patterns.iter().any(|wanted| wanted.contains('/')));
        if patterns.is_empty() {
            return Ok(known);
        }
        let mut names = Names::new();
        for wanted in patterns.iter().map(|wanted| Subject::claim_name_in(wanted)) {
            let matched = matching(&known, wanted)?;
            if matched.is_empty() {
                let hint = text::did_you_mean(wanted, known.iter().copied());
                let hint = hint.unwrap_or("`subnetctl output` lists them".into());
                return Err(
                    FailureKind::NotFound.error(format!("there is no claim {wanted}"), hint)
                );
            }
            names.extend(matched);
        }
        // A claim of its own that has yet to get a range does not hold up the network that it is in.
        let mut all = self.with_descendants(ledger, names.clone());
        let is_recorded = |name: &str| !ledger.of_claim(self.scope.ledger_name(), name).is_empty();
        all.retain(|name| {
            let whole = self.scope.claims.get(*name).map_or(*name, Claim::whole);
            names.contains(name) || names.contains(whole) || is_recorded(whole)
        });
        Ok(all)
    }

    /// The networks among these entries, and warnings. It fails where a list could be in another
    /// order than the one that is meant.
    pub fn layouts<'a>(&self, entries: &'a [Entry]) -> Result<(Vec<Layout<'a>>, Vec<String>)> {
        let layouts = Vec::from_iter(Layout::all(entries).into_values());
        let listed =
            BTreeSet::from_iter(layouts.iter().flat_map(Layout::entries).map(|it| &it.key));
        let others = entries.iter().filter(|entry| !listed.contains(&entry.key));
        let others = text::some_of(BTreeSet::from_iter(others.map(Entry::subject)));
        let mut warnings = Vec::new();
        if layouts.is_empty() && !others.is_empty() {
            return Err(Error::hinted(
                format!("no network's range is reserved by {others}"),
                "name the claim that it is carved from, or use --format tfvars",
            ));
        } else if !others.is_empty() {
            warnings.push(format!("left out, as in no reserved network: {others}"));
        }
        self.require_lists(entries)?;
        for layout in &layouts {
            self.require_order(layout)?;
            for (name, _) in layout.tiers.iter().filter(|(_, list)| list.contains(&None)) {
                let network = layout.first.subject();
                warnings.push(format!(
                    "{network}: the list `{name}` has null for a zone that it skips"
                ));
            }
        }
        Ok((layouts, warnings))
    }

    /// A module takes a list that is missing for an empty one. Another team's claims are not its lists.
    fn require_lists(&self, entries: &[Entry]) -> Result<()> {
        let (claims, now) = (&self.scope.claims, self.clock.now());
        let given = BTreeSet::from_iter(entries.iter().map(|entry| entry.key.claim.as_str()));
        let file = |claim: &Claim| claim.limits.as_ref().map(Arc::as_ptr);
        let is_missing = |claim: &&Claim| {
            let parent = claim.parent().filter(|name| given.contains(name));
            parent.and_then(|name| claims.get(name)).is_some_and(|it| file(it) == file(claim))
                && !given.contains(&*claim.name)
                && !claim.has_expired(now)
        };
        refuse_for(claims.values().filter(is_missing))
    }

    fn require_order(&self, layout: &Layout<'_>) -> Result<()> {
        let claim = layout.zones.iter().find_map(|it| self.scope.claims.get(&it.key.claim));
        let claim = claim.filter(|claim| claim.origin.lease().is_none());
        let wanted = claim.and_then(Claim::subnets).into_iter().flat_map(|it| &it.network_zones);
        let mut seen = BTreeSet::new();
        let places = wanted.filter_map(|zone| layout.zones.iter().position(|it| it.is_in(zone)));
        let mut places = places.filter(|at| seen.insert(*at)).enumerate();
        let advice = match (layout.is_unsettled, places.all(|(wanted, at)| wanted == at)) {
            (false, true) => return Ok(()),
            (false, false) => "run `subnetctl apply` first",
            (true, _) => "apply all of it first, with --allow-release if it has dropped a zone",
        };
        Err(FailureKind::Refused.error(
            format!("the ledger has not had the last edit of the zones of {}", layout.first.subject()),
            format!("{advice}; nothing is printed, because a wrong order makes Terraform replace subnets"),
        ))
    }
}

/// For a scope that is known by its name alone, and so perhaps by a mistyped one.
fn unknown_scope(ledger: &Ledger, name: &str) -> Error {
    let hint = match text::some_of(BTreeSet::from_iter(ledger.entries().map(|it| &it.key.scope))) {
        none if none.is_empty() => "run `subnetctl apply` first".into(),
        scopes => format!("it has {scopes}"),
    };
    FailureKind::NotFound.error(format!("the ledger has nothing of the scope {name}"), hint)
}

/// Fails unless the ledger has all that each of these claims asks for, beyond doubt.
fn require_allocated(space: &Space<'_>, names: &BTreeSet<&str>) -> Result<()> {
    let Space { scope, ledger, snapshot, .. } = *space;
    let claims = || names.iter().filter_map(|name| scope.claims.get(*name));
    refuse_for(
        claims().filter(|it| !it.has_expired(snapshot.now) && !is_allocated(it, scope, ledger)),
    )?;
    let holdings = holdings(space, false);
    for claim in claims() {
        if let Some(doubt) = holdings.get(&*claim.name).and_then(|holding| holding.doubt()) {
            return Err(FailureKind::Refused
                .error(format!("{}: {}", claim.subject(), doubt.message), why("wrong range")));
        }
    }
    Ok(())
}

fn refuse_for<'a>(unallocated: impl Iterator<Item = &'a Claim>) -> Result<()> {
    let waiting = text::some_of(unallocated.map(Claim::subject));
    if waiting.is_empty() {
        return Ok(());
    }
    let hint = format!("run `subnetctl apply` first; {}", why("missing key"));
    Err(FailureKind::Refused.error(format!("there is no allocation yet for {waiting}"), hint))
}

fn why(fault: &str) -> String {
    format!("nothing is printed, because a {fault} makes Terraform destroy a subnet")
}

fn is_allocated(claim: &Claim, scope: &Scope, ledger: &Ledger) -> bool {
    let entries = ledger.of_claim(scope.ledger_name(), &claim.name);
    let Some(subnets) = claim.subnets() else { return !entries.is_empty() };
    let has_zone = |zone: &String| entries.iter().any(|entry| entry.is_in(zone));
    let has_ranges = |entry: &&Entry| {
        subnets.secondary_ranges.keys().all(|name| entry.ranges.secondary_ranges.contains_key(name))
    };
    !entries.is_empty() && subnets.zones.iter().all(has_zone) && entries.iter().all(has_ranges)
}
