//! Findings and the plan, with the clouds that each line concerns.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use subnetctl_core::Provider;

use super::DashboardInputs;
use crate::analysis::findings::{Finding, Report};
use crate::inventory::Index;
use crate::plan::{ActionRecord, Notice, Plan};
use crate::scope::Subject;

type Providers = BTreeSet<Provider>;

#[derive(Serialize)]
pub struct Placed<T> {
    #[serde(flatten)]
    item: T,
    /// Empty where it could concern any cloud, as a pool does.
    providers: Providers,
}

#[derive(Default, Serialize)]
pub struct PlanItem<'a> {
    actions: Vec<Placed<ActionRecord>>,
    blocked: Vec<Placed<&'a Notice>>,
    warnings: Vec<Placed<&'a Notice>>,
}

pub struct Placer<'a, 'i> {
    inputs: DashboardInputs<'a>,
    index: &'i Index<'a>,
    /// By the id of an account, or the name of a source that was read in one.
    places: HashMap<&'a str, Provider>,
}

impl<'a, 'i> Placer<'a, 'i> {
    pub fn new(inputs: DashboardInputs<'a>, index: &'i Index<'a>) -> Self {
        let mut places = HashMap::new();
        for state in inputs.inventory.targets.iter().filter(|state| !state.is_directory()) {
            places.insert(state.target.account.as_str(), state.target.provider);
        }
        for source in &inputs.inventory.sources {
            places.extend(source.target.as_ref().map(|it| (source.name.as_str(), it.provider)));
        }
        Self { inputs, index, places }
    }

    pub fn findings(&self, report: &'a Report) -> Vec<Placed<&'a Finding>> {
        let place = |item: &'a Finding| {
            let subjects = item.resource_ids.iter().cloned().map(Subject::from);
            Placed { item, providers: subjects.flat_map(|it| self.of_subject(&it)).collect() }
        };
        report.findings.iter().map(place).collect()
    }

    pub fn plan(&self, plan: &'a Plan) -> PlanItem<'a> {
        let notice = |item: &'a Notice| Placed { item, providers: self.of_subject(&item.subject) };
        let actions = plan.actions.iter().map(|action| {
            let item = ActionRecord::new(action, None);
            let providers = match item.provider {
                Some(provider) => Providers::from([provider]),
                None => self.of_subject(&action.subject),
            };
            Placed { item, providers }
        });
        PlanItem {
            actions: actions.collect(),
            blocked: plan.blocked.iter().map(notice).collect(),
            warnings: plan.warnings.iter().map(notice).collect(),
        }
    }

    fn of_subject(&self, subject: &Subject) -> Providers {
        match subject {
            Subject::Claim(name) | Subject::Lease(name) => self.of_claim(name),
            Subject::Import(resource) | Subject::AutoImport(resource) => self.of_resource(resource),
            Subject::Other(text) => self.of_place(text),
            Subject::Leases | Subject::Policy => Providers::new(),
        }
    }

    /// By the ledger if it has the claim, and otherwise by what the claim and its parents name.
    fn of_claim(&self, name: &str) -> Providers {
        let DashboardInputs { engine, inventory, space, .. } = self.inputs;
        let scope = &engine.scope;
        let entries = space.ledger.of_claim(scope.ledger_name(), name);
        if let Some(provider) = entries.iter().find_map(|entry| entry.provider()) {
            return Providers::from([provider]);
        }
        let lineage = std::iter::successors(scope.claims.get(name), |claim| {
            claim.parent().and_then(|parent| scope.claims.get(parent))
        });
        // No claim is more than two steps from its network.
        for claim in lineage.take(3) {
            if let Some(provider) = inventory.account_of(claim).and_then(|id| self.places.get(id)) {
                return Providers::from([*provider]);
            }
            let mut providers =
                claim.existing_network().map(|it| self.of_resource(it)).unwrap_or_default();
            if providers.is_empty() {
                let options =
                    Vec::from_iter(claim.subnets().into_iter().flat_map(|it| it.options()));
                let takes = |provider: &Provider| {
                    options.iter().any(|option| provider.rules().claim_options.contains(option))
                };
                providers.extend(Provider::ALL.into_iter().filter(takes));
            }
            if !providers.is_empty() {
                return providers;
            }
        }
        Providers::new()
    }

    /// An id that is a path names its account, even where nothing has that id.
    fn of_resource(&self, reference: &str) -> Providers {
        let found = self.index.named(reference);
        if found.is_empty() {
            return reference.split('/').filter_map(|it| self.places.get(it)).copied().collect();
        }
        found.into_iter().map(|resource| resource.provider()).collect()
    }

    /// The id of a resource, an account or a source, or a target in words.
    fn of_place(&self, text: &str) -> Providers {
        let inventory = self.inputs.inventory;
        let by_id = inventory.resource(text).map(|resource| resource.provider());
        if let Some(provider) = by_id.or_else(|| self.places.get(text).copied()) {
            return Providers::from([provider]);
        }
        let targets = inventory.unreadable().map(|state| &state.target);
        let named = targets.filter(|target| target.account == text || target.to_string() == text);
        named.map(|target| target.provider).collect()
    }
}
