//! What may be handed to Terraform.

use std::collections::BTreeSet;

use glob::Pattern;

use super::Engine;
use crate::ledger::{Entry, Ledger};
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
    /// The entries of the claims that these globs match, or of all claims. It calls no cloud.
    /// `by_name` if there is no scope file, and the scope has only a name and a ledger.
    pub async fn output(&self, patterns: &[String], by_name: bool) -> Result<Output> {
        let (ledger, name) = (self.ledger.load().await?, self.scope.ledger_name());
        if by_name
            && ledger.of_scope(name).all(|entry| entry.lease().is_some() && patterns.is_empty())
        {
            return Err(unknown_scope(&ledger, name));
        }
        let snapshot = self.last_snapshot(ledger)?;
        let (space, ledger) = (Space::new(&snapshot), &snapshot.ledger);
        let names = names(patterns, &self.scope, ledger)?;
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
}

/// For a scope that is known by its name alone, and so perhaps by a mistyped one.
fn unknown_scope(ledger: &Ledger, name: &str) -> Error {
    let hint = match text::some_of(BTreeSet::from_iter(ledger.entries().map(|it| &it.key.scope))) {
        none if none.is_empty() => "run `subnetctl apply` first".into(),
        scopes => format!("it has {scopes}"),
    };
    FailureKind::NotFound.error(format!("the ledger has nothing of the scope {name}"), hint)
}

/// The claims that are asked for. What has left the file but not the ledger is among them,
/// since Terraform may still build on it.
fn names<'a>(
    patterns: &[String],
    scope: &'a Scope,
    ledger: &'a Ledger,
) -> Result<BTreeSet<&'a str>> {
    // A lease is its holder's to build, and so is given only to who asks for it as NAME/HOLDER.
    let asks_for_leases = patterns.iter().any(|wanted| wanted.contains('/'));
    let recorded = ledger.of_scope(scope.ledger_name());
    let recorded = recorded
        .filter(|entry| entry.lease().is_none() || asks_for_leases)
        .map(|entry| &entry.key.claim);
    let known: BTreeSet<_> = recorded.chain(scope.claims.keys()).map(String::as_str).collect();
    if patterns.is_empty() {
        return Ok(known);
    }
    let mut names = BTreeSet::new();
    for wanted in patterns.iter().map(|wanted| Subject::claim_name_in(wanted)) {
        let pattern = Pattern::new(wanted).map_err(|error| {
            Error::hinted(
                format!("`{wanted}` is not a glob: {}", error.msg),
                "write it like 'shop-*'",
            )
        })?;
        let matching: Vec<_> = known.iter().filter(|name| pattern.matches(name)).collect();
        if matching.is_empty() {
            let hint = text::did_you_mean(wanted, known.iter().copied());
            let hint = hint.unwrap_or("`subnetctl output` lists them".into());
            return Err(FailureKind::NotFound.error(format!("there is no claim {wanted}"), hint));
        }
        names.extend(matching);
    }
    Ok(names)
}

/// Fails unless the ledger has all that each of these claims asks for, beyond doubt.
fn require_allocated(space: &Space<'_>, names: &BTreeSet<&str>) -> Result<()> {
    let Space { scope, ledger, snapshot, .. } = *space;
    let claims = || names.iter().filter_map(|name| scope.claims.get(*name));
    let why = |key| format!("nothing is printed, because a {key} makes Terraform destroy a subnet");
    let waiting = claims()
        .filter(|claim| !claim.has_expired(snapshot.now) && !is_allocated(claim, scope, ledger));
    let waiting = text::some_of(waiting.map(Claim::subject));
    if !waiting.is_empty() {
        let hint = format!("run `subnetctl apply` first; {}", why("missing key"));
        return Err(
            FailureKind::Refused.error(format!("there is no allocation yet for {waiting}"), hint)
        );
    }
    let holdings = holdings(space, false);
    for claim in claims() {
        if let Some(doubt) = holdings.get(&*claim.name).and_then(|holding| holding.doubt()) {
            return Err(FailureKind::Refused
                .error(format!("{}: {}", claim.subject(), doubt.message), why("wrong range")));
        }
    }
    Ok(())
}

fn is_allocated(claim: &Claim, scope: &Scope, ledger: &Ledger) -> bool {
    let entries = ledger.of_claim(scope.ledger_name(), &claim.name);
    let Some(subnets) = claim.subnets() else { return !entries.is_empty() };
    let has_zone = |zone: &String| {
        entries.iter().any(|it| it.zone() == Some(zone) || it.key.zone_id.as_ref() == Some(zone))
    };
    let has_ranges = |entry: &&Entry| {
        subnets.secondary_ranges.keys().all(|name| entry.ranges.secondary_ranges.contains_key(name))
    };
    !entries.is_empty() && subnets.zones.iter().all(has_zone) && entries.iter().all(has_ranges)
}
