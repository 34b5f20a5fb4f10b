//! Counters, which outlive every read. Each starts at 0, so that a rate sees its first step.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};

use prometheus::{IntCounterVec, Opts, Registry, TextEncoder};
use subnetctl_core::{Calls, Provider, Tags, Target};

use crate::inventory::{Inventory, ReadStatus, Reading, Resource};
use crate::plan::{Plan, PolicyResult};

pub const TARGET: [&str; 4] = ["provider", "scope", "account", "region"];

/// The values of [`TARGET`], and further ones.
pub fn labels<'a>(scope: &'a str, target: &'a Target, further: &[&'a str]) -> Vec<&'a str> {
    let region = target.region.as_deref().unwrap_or("all");
    [&[target.provider.as_str(), scope, &target.account, region], further].concat()
}

/// The names of [`TARGET`], and further ones.
pub fn target_and<'a>(further: &[&'a str]) -> Vec<&'a str> {
    [&TARGET, further].concat()
}

pub struct Counters {
    registry: Registry,
    sync_errors: IntCounterVec,
    throttled: IntCounterVec,
    unmanaged: IntCounterVec,
    auto_imports: IntCounterVec,
    events: IntCounterVec,
    event_errors: IntCounterVec,
    seen: Mutex<Seen>,
}

/// What has been counted, so that it is counted once.
#[derive(Default)]
struct Seen {
    unmanaged: HashSet<String>,
    decisions: HashSet<(String, PolicyResult)>,
    /// The tags that the policy wants, until they are seen in place.
    awaited: HashMap<String, Tags>,
}

impl Counters {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        let counter = |name, help, labels: &[&str]| {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            registry.register(Box::new(counter.clone())).map(|()| counter)
        };
        Ok(Self {
            sync_errors: counter(
                "hs_target_sync_errors_total",
                "Failed reads, not counting throttled ones.",
                &TARGET,
            )?,
            throttled: counter(
                "hs_api_throttled_total",
                "Throttled attempts, retried ones too.",
                &target_and(&["operation"]),
            )?,
            unmanaged: counter(
                "hs_unmanaged_resources_total",
                "Unmanaged resources seen for the first time.",
                &target_and(&["kind"]),
            )?,
            auto_imports: counter(
                "hs_auto_imports_total",
                "Decisions of the auto-import policy.",
                &target_and(&["result"]),
            )?,
            events: counter(
                "hs_change_events_total",
                "Change events read.",
                &["provider", "result"],
            )?,
            event_errors: counter(
                "hs_change_event_errors_total",
                "Failed reads of the event source.",
                &["provider"],
            )?,
            registry,
            seen: Mutex::default(),
        })
    }

    pub fn listen_to(&self, provider: Provider) {
        self.event_errors.with_label_values(&[provider.as_str()]);
        for result in ["resync", "ignored", "malformed"] {
            self.events.with_label_values(&[provider.as_str(), result]);
        }
    }

    pub fn event(&self, provider: Provider, result: &str) {
        self.events.with_label_values(&[provider.as_str(), result]).inc();
    }

    pub fn event_error(&self, provider: Provider) {
        self.event_errors.with_label_values(&[provider.as_str()]).inc();
    }

    pub fn note_reads(&self, scope: &str, readings: &[Reading]) {
        for Reading { state, .. } in readings {
            if state.status == ReadStatus::Unreachable {
                self.sync_errors.with_label_values(&labels(scope, &state.target, &[])).inc();
            }
        }
    }

    pub fn note_inventory(&self, scope: &str, inventory: &Inventory, plan: Option<&Plan>) {
        for target in inventory.targets.iter().map(|state| &state.target) {
            self.listen_to(target.provider);
            self.sync_errors.with_label_values(&labels(scope, target, &[]));
            let listing = target.provider.rules().listing_operation;
            self.throttled.with_label_values(&labels(scope, target, &[listing]));
            for kind in ["network", "subnet"] {
                self.unmanaged.with_label_values(&labels(scope, target, &[kind]));
            }
            for result in ["applied", "dryrun", "skipped", "no_owner"] {
                self.auto_imports.with_label_values(&labels(scope, target, &[result]));
            }
        }
        let count = |counter: &IntCounterVec, resource: Resource<'_>, label| {
            counter.with_label_values(&labels(scope, &resource.target(), &[label])).inc();
        };
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        seen.unmanaged.retain(|id| inventory.resource(id).is_some());
        seen.decisions.retain(|(id, _)| inventory.resource(id).is_some());
        for resource in inventory.resources() {
            let is_unmanaged = resource.ownership().managed == Some(false);
            if is_unmanaged && seen.unmanaged.insert(resource.id().into()) {
                count(&self.unmanaged, resource, resource.kind());
            }
        }
        seen.awaited.retain(|id, wanted| {
            let Some(resource) = inventory.resource(id) else { return false };
            let is_set = |(key, value): (&String, &String)| {
                resource.tags().and_then(|held| resource.provider().rules().tag(held, key))
                    == Some(value)
            };
            let is_in_place = wanted.iter().all(is_set);
            if is_in_place {
                count(&self.auto_imports, resource, "applied");
            }
            !is_in_place
        });
        for decision in plan.iter().flat_map(|plan| &plan.decisions) {
            let result = match decision.result {
                PolicyResult::DryRun => "dryrun",
                PolicyResult::Skipped => "skipped",
                PolicyResult::NoOwner => "no_owner",
                PolicyResult::Deferred => continue,
                PolicyResult::Apply => {
                    seen.awaited.insert(decision.resource_id.clone(), decision.tags.clone());
                    continue;
                }
            };
            let is_new = seen.decisions.insert((decision.resource_id.clone(), decision.result));
            if is_new && let Some(resource) = inventory.resource(&decision.resource_id) {
                count(&self.auto_imports, resource, result);
            }
        }
    }

    pub fn render(&self, scope: Option<&str>, calls: &Calls) -> String {
        // Held so that two scrapes at once do not both catch the counter up.
        let _seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(scope) = scope {
            for ((target, operation), total) in calls.throttled() {
                let counter =
                    self.throttled.with_label_values(&labels(scope, &target, &[operation]));
                counter.inc_by(total.saturating_sub(counter.get()));
            }
        }
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}
