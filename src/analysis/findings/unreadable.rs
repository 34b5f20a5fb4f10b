//! What could not be read: one finding for each cause, however much it struck.

use std::collections::{BTreeMap, BTreeSet};

use super::model::is_ignored;
use super::{Finding, Inputs, Report, Severity};
use crate::inventory::{Gap, RouteFailure};
use crate::support::text;

pub const RULE: &str = "target_unreadable";
pub const DOCTOR: &str = "run `subnetctl doctor`";
const REFRESH: &str =
    "run `subnetctl ledger refresh` in that scope, or `subnetctl ledger forget` if it is gone";

/// A read that was denied is no finding, since many identities are meant to do without some.
pub fn add_to(report: &mut Report, Inputs { inventory, space, scope, .. }: Inputs<'_, '_>) {
    let (mut causes, mut ignored) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for gap in space.all_gaps() {
        let (id, label, cause, remedy) = match *gap {
            Gap::Target(state) if state.published_by.is_some() => {
                (state.target.account.clone(), state.label(), state.cause(), REFRESH)
            }
            Gap::Unpublished(scope, cause) => {
                (scope.into(), format!("what the scope {scope} sees"), cause, REFRESH)
            }
            Gap::Target(state) => {
                (state.target.account.clone(), state.label(), state.cause(), DOCTOR)
            }
            Gap::Source(source, cause) => {
                let mend = "mend the file, or the `file` of its [[external]] entry";
                let remedy = if source.ipam.is_some() { DOCTOR } else { mend };
                (source.name.clone(), source.name.clone(), cause, remedy)
            }
            Gap::Routes(target, RouteFailure::Failed(cause)) => {
                let label = format!("the routes of {target}");
                let gateway =
                    inventory.sources.iter().find(|it| it.target.as_ref() == Some(target));
                let id = gateway.map_or(label.clone(), |gateway| gateway.name.clone());
                (id, label, cause.as_str(), "try again, or run `subnetctl doctor`")
            }
            Gap::Ledger(cause) => {
                ("ledger".into(), "the reservations and leases".into(), cause, DOCTOR)
            }
            _ => continue,
        };
        // An ignore takes out one account or source, and leaves the others with the same cause.
        if is_ignored(space, RULE, &id, &[]) {
            ignored.insert(id);
        } else {
            causes.entry((cause, remedy)).or_default().push((id, label));
        }
    }
    for (file, fault) in &scope.broken.files {
        let struck = causes.entry((fault.as_str(), "run `subnetctl validate`")).or_default();
        struck.push((file.clone(), file.clone()));
    }
    for ((cause, remedy), struck) in causes {
        let labels = text::some_of(struck.iter().map(|(_, label)| label));
        let ids = BTreeSet::from_iter(struck.into_iter().map(|(id, _)| id));
        report.findings.push(Finding {
            rule: RULE,
            severity: Severity::Error,
            resource_ids: Vec::from_iter(ids),
            ranges: Vec::new(),
            message: format!("{labels} could not be read: {cause}"),
            remedy: remedy.into(),
        });
    }
    report.ignored += ignored.len();
}
