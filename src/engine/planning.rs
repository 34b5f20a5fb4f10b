//! Fetches what the planner asks for, until it asks for nothing more.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use subnetctl_core::{CloudResult, Creator, Site, Snapshot, Target, Zone};

use super::{Discovered, Engine, join_limited};
use crate::inventory::discovery::Part;
use crate::inventory::{Index, Inventory, Readings, Resource, TargetState};
use crate::ledger::{Ledger, Write};
use crate::plan::{
    self, ActionKind, Facts, Inputs, Options, Plan, Question, Reason, checker, cloud_changes,
};
use crate::scope::Subject;
use crate::space::map::Map;
use crate::storage::{self, KnownCreators};
use crate::support::error::{Error, Result};
use crate::support::text;

/// A network that was read again.
type Refreshed = (Site, String, Snapshot);

/// A plan, with all that it was made from.
pub struct Planning {
    pub plan: Plan,
    pub discovered: Discovered,
    pub ledger: Ledger,
    pub facts: Facts,
}

enum Answer {
    Zones(Target, CloudResult<Vec<Zone>>),
    Subnet(String, CloudResult<bool>),
    Tag((Target, String, String), CloudResult<Option<String>>),
    Creators(Target, CloudResult<BTreeMap<String, Creator>>),
    Network(String, CloudResult<(Site, Snapshot)>),
}

impl Engine {
    /// Reads what the plan depends on, and plans.
    pub async fn plan(&self, options: &Options) -> Result<Plan> {
        Ok(self.planning(options).await?.plan)
    }

    /// Plans again on the ledger as it is now. If that is as it was, it is the clouds that have
    /// changed, and only then are they read again.
    pub async fn replan(&self, earlier: Planning, options: &Options) -> Result<Planning> {
        let ledger = self.ledger.load().await?;
        if ledger == earlier.ledger {
            return self.planning(options).await;
        }
        let Planning { discovered, mut facts, .. } = earlier;
        let (plan, _) = self.plan_on(&discovered, &ledger, options, &mut facts).await?;
        Ok(Planning { plan, discovered, ledger, facts })
    }

    pub async fn planning(&self, options: &Options) -> Result<Planning> {
        // A scope without a name has no claims, so without accounts too it is a file that was cut
        // short.
        if self.scope.name.is_none() {
            self.require_accounts()?;
        }
        // The ledger first: whatever it knows to be built, the later read of the cloud has.
        let ledger = self.ledger.load().await?;
        let parts = self.parts_for(options, &ledger)?;
        let planning = self.plan_parts(&parts, &ledger, options).await?;
        let was_misled = |notice: &plan::Notice| notice.reason == Reason::NotFound;
        if parts != Part::everything() && planning.plan.blocked.iter().any(was_misled) {
            return self.plan_parts(&Part::everything(), &ledger, options).await;
        }
        Ok(planning)
    }

    async fn plan_parts(
        &self,
        parts: &[Part],
        ledger: &Ledger,
        options: &Options,
    ) -> Result<Planning> {
        let (mut accounts, mut readings) = self.readings(parts).await?;
        // Where peers share one address space, a network cannot be planned on its own.
        let networks = readings.iter().flat_map(|reading| &reading.snapshot.networks);
        let peered = networks.filter(|network| !network.shares_space_with().is_empty());
        let wider: HashSet<_> = peered.map(|network| Part::of_cloud(network.provider)).collect();
        if parts != Part::everything() && !wider.is_empty() {
            (accounts, readings) = self.readings(&[parts, &Vec::from_iter(wider)].concat()).await?;
        }
        let may_lag = readings
            .iter()
            .flat_map(|it| &it.snapshot.networks)
            .any(|network| network.tags_may_lag);
        let mut known = Readings::of(if may_lag { readings.clone() } else { Vec::new() });
        let (states, mut facts) = (self.states_for(options).await?, self.known_facts()?);
        let inventory = self.inventory_of(readings, &states, &facts.creators);
        let mut discovered = Discovered { inventory, accounts };
        if !self.scope.claims.is_empty() {
            discovered = self.with_routes(discovered).await;
        }
        loop {
            let (mut plan, refreshed) =
                self.plan_on(&discovered, ledger, options, &mut facts).await?;
            if refreshed.is_empty() {
                discovered.inventory.notes.iter().for_each(|note| tracing::warn!("{note}"));
                plan.cloud_changes = self.cloud_changes(&discovered.inventory)?;
                return Ok(Planning { plan, discovered, ledger: ledger.clone(), facts });
            }
            for (site, network_id, snapshot) in refreshed {
                known.replace_network(&site, &network_id, snapshot);
            }
            let mut inventory = self.inventory_of(known.readings.clone(), &states, &facts.creators);
            inventory.sources = std::mem::take(&mut discovered.inventory.sources);
            inventory.notes.append(&mut discovered.inventory.notes);
            discovered.inventory = inventory;
        }
    }

    pub fn known_facts(&self) -> Result<Facts> {
        let mut facts = Facts {
            creators: self.state.load(storage::CREATORS)?.unwrap_or_default(),
            ..Facts::default()
        };
        facts.creators.forget_expired(Timestamp::now());
        Ok(facts)
    }

    /// The known creators, after a look at the logs for those of these resources that are not
    /// known.
    pub async fn creators(
        &self,
        discovered: &Discovered,
        ids: impl Iterator<Item = &str>,
    ) -> Result<KnownCreators> {
        let mut facts = self.known_facts()?;
        let unknown = ids.filter(|id| facts.creators.of(id).is_none());
        let targets =
            unknown.filter_map(|id| discovered.inventory.resource(id)).map(Resource::target);
        self.answer(targets.map(Question::Creators).collect(), discovered, &mut facts).await?;
        for (target, lookup) in &facts.creator_lookups {
            if let Err(cause) = lookup {
                tracing::warn!(
                    "what Terraform made in {target} is known only by its tags: {cause}"
                );
            }
        }
        Ok(facts.creators)
    }

    fn cloud_changes(&self, inventory: &Inventory) -> Result<Vec<plan::CloudChange>> {
        let baseline: Option<Readings> = self.state.load(storage::BASELINE)?;
        let baseline = baseline.map(|baseline| Inventory::new(&self.scope, baseline.readings));
        Ok(baseline
            .map(|baseline| cloud_changes::between(&baseline, inventory))
            .unwrap_or_default())
    }

    /// A plan to look at, on an inventory that is at hand.
    pub async fn plan_everything_on(
        &self,
        discovered: &Discovered,
        ledger: &Ledger,
        facts: &mut Facts,
    ) -> Result<Plan> {
        let (mut plan, _) = self.plan_on(discovered, ledger, &Options::default(), facts).await?;
        plan.cloud_changes = self.cloud_changes(&discovered.inventory)?;
        Ok(plan)
    }

    /// `today` with what the claims would take marked as planned. There is none if the plan renames
    /// the reservation that it is of.
    pub async fn map_after_claims(
        &self,
        reference: &str,
        today: &Map,
        discovered: &Discovered,
        ledger: &Ledger,
    ) -> Result<Option<Map>> {
        let ledger = self.ledger_after_claims(discovered, ledger).await?;
        let mut after = self.map(reference, &discovered.inventory, &ledger).ok();
        after.iter_mut().for_each(|after| after.mark_planned(today));
        Ok(after)
    }

    /// A copy of the ledger, with the ranges that the claims would take if they were applied now.
    async fn ledger_after_claims(
        &self,
        discovered: &Discovered,
        ledger: &Ledger,
    ) -> Result<Ledger> {
        if self.scope.claims.is_empty() {
            return Ok(ledger.clone());
        }
        let subjects = self.scope.claims.values().map(|claim| claim.subject()).collect();
        let options = Options { subjects, ..Options::default() };
        let (plan, _) = self.plan_on(discovered, ledger, &options, &mut Facts::default()).await?;
        Ok(self.ledger_after(&plan, ledger))
    }

    /// A copy of the ledger, with the ranges that this plan takes.
    pub fn ledger_after(&self, plan: &Plan, ledger: &Ledger) -> Ledger {
        let mut after = ledger.clone();
        let taking = plan.actions.iter().filter(|action| {
            matches!(action.kind(), ActionKind::CreateSubnet | ActionKind::Reserve)
        });
        let changes: Vec<_> = taking.filter_map(|action| action.change()).collect();
        after.make(&changes, &Write::new(&self.scope, self.clock.now()));
        after
    }

    /// Also gives the networks that had to be read again.
    async fn plan_on(
        &self,
        discovered: &Discovered,
        ledger: &Ledger,
        options: &Options,
        facts: &mut Facts,
    ) -> Result<(Plan, Vec<Refreshed>)> {
        let (Discovered { inventory, accounts }, now) = (discovered, self.clock.now());
        let mut refreshed = Vec::new();
        loop {
            let (mut plan, questions) = plan::plan(Inputs {
                scope: &self.scope,
                inventory,
                accounts,
                ledger,
                facts,
                options,
                now,
            });
            if !questions.is_empty() {
                refreshed.extend(self.answer(questions, discovered, facts).await?);
                continue;
            }
            if let Err(faults) = checker::check(&plan.actions, &self.scope, inventory, ledger, now)
            {
                let cause = format!("the plan failed its own check: {}", text::some_of(faults));
                return Err(Error::hinted(
                    cause,
                    "this is a bug in subnetctl, and nothing was written; please report it",
                ));
            }
            plan.sandbox = self.sandbox;
            return Ok((plan, refreshed));
        }
    }

    /// Every question gets an answer or a failure, so that none is asked twice.
    async fn answer(
        &self,
        questions: BTreeSet<Question>,
        discovered: &Discovered,
        facts: &mut Facts,
    ) -> Result<Vec<Refreshed>> {
        fn worded<T>(result: CloudResult<T>) -> Result<T, String> {
            result.map_err(|error| error.message)
        }
        let asks = questions
            .into_iter()
            .map(|question| (question.target().clone(), self.ask(question, discovered)));
        let (mut refreshed, mut learned_creators) = (Vec::new(), false);
        for answer in join_limited(asks.collect(), self.parallelism).await {
            match answer {
                Answer::Zones(target, zones) => _ = facts.zones.insert(target, worded(zones)),
                Answer::Subnet(id, exists) => _ = facts.subnet_exists.insert(id, worded(exists)),
                Answer::Tag(tag, missing) => _ = facts.missing_tags.insert(tag, worded(missing)),
                Answer::Creators(target, found) => {
                    let noted = found
                        .map(|found| note_creators(facts, &discovered.inventory, &target, found));
                    learned_creators |= noted.is_ok();
                    facts.creator_lookups.insert(target, worded(noted));
                }
                // If this read failed, the one that `apply` makes before any write still stands
                // guard.
                Answer::Network(id, read) => {
                    facts.networks_read_again.insert(id.clone());
                    refreshed.extend(read.map(|(site, snapshot)| (site, id, snapshot)));
                }
            }
        }
        if learned_creators {
            self.state.save(storage::CREATORS, &facts.creators)?;
        }
        Ok(refreshed)
    }

    async fn ask(&self, question: Question, discovered: &Discovered) -> Answer {
        let place = self.reach(discovered, question.target());
        match question {
            Question::Zones(target) => Answer::Zones(
                target,
                async {
                    let (cloud, site) = place?;
                    cloud.zones(&site).await
                }
                .await,
            ),
            Question::Subnet(_, id) => {
                let exists = async {
                    let (cloud, site) = place?;
                    cloud.has_subnet(&site, &id).await
                }
                .await;
                Answer::Subnet(id, exists)
            }
            Question::Tag(target, key, value) => {
                let missing = async {
                    let (cloud, site) = place?;
                    cloud.missing_tag(&site, &key, &value).await
                }
                .await;
                Answer::Tag((target, key, value), missing)
            }
            Question::Creators(target) => Answer::Creators(
                target,
                async {
                    let (cloud, site) = place?;
                    cloud.creators(&site).await
                }
                .await,
            ),
            Question::Network(_, id) => {
                let read = async {
                    let (cloud, site) = place?;
                    cloud.read_network(&site, &id).await.map(|read| (site, read))
                }
                .await;
                Answer::Network(id, read)
            }
        }
    }

    /// The least that must be read for these subjects, by what the ledger and the cache remember.
    fn parts_for(&self, options: &Options, ledger: &Ledger) -> Result<Vec<Part>> {
        let scope = &self.scope;
        if options.subjects.is_empty() {
            return Ok(Part::everything().into());
        }
        let cached = Inventory::new(scope, self.cache()?.unwrap_or_default().readings);
        let index = Index::new(&cached);
        let last_seen = |reference: &str, within: Part| {
            let seen = index.named(reference).into_iter().map(Resource::target);
            let seen: Vec<_> =
                seen.filter(|target| within.covers(target)).map(Part::from).collect();
            // A target that was never read could have a network of the same name.
            let could_hide_one = |state: &TargetState| {
                state.synced_at.is_none()
                    && state.could_hold(within.account.as_deref(), within.region.as_deref())
            };
            let is_certain =
                cached.resource(reference).is_some() || !cached.unreadable().any(could_hide_one);
            if seen.is_empty() || !is_certain { vec![within] } else { seen }
        };
        let could_be_a_name = |account: &str| !cached.account_names.is_id(account);
        let mut parts = HashSet::new();
        for subject in &options.subjects {
            let name = subject.claim().unwrap_or_default();
            let claim = scope.claims.get(name);
            let names =
                claim.and_then(|claim| claim.previously.as_deref()).into_iter().chain([name]);
            let entries: Vec<_> =
                names.flat_map(|name| ledger.of_claim(scope.ledger_name(), name)).collect();
            let networks = entries.iter().map(|entry| entry.network());
            parts.extend(
                networks.map(|it| it.map(|it| Part::from(it.target())).unwrap_or_default()),
            );
            let import = scope.imports.iter().find(|import| import.subject() == *subject);
            match (claim, import) {
                // Only a read of everything tells which accounts have a name.
                (Some(claim), _) if claim.account.as_deref().is_some_and(could_be_a_name) => {
                    _ = parts.insert(Part::default())
                }
                (Some(claim), _) => match (claim.existing_network(), claim.pool()) {
                    (Some(_), None) if !entries.is_empty() => {}
                    (Some(network), None) => {
                        let (account, region) = (claim.account.clone(), claim.region.clone());
                        parts.extend(last_seen(network, Part { provider: None, account, region }));
                    }
                    _ => _ = parts.insert(Part::default()),
                },
                (_, Some(import)) => parts.extend(last_seen(&import.resource, Part::default())),
                _ if matches!(subject, Subject::Policy | Subject::Leases) => {
                    _ = parts.insert(Part::default())
                }
                _ if entries.is_empty() => return Err(self.unknown_subject(subject)),
                _ => {}
            }
        }
        Ok(if parts.contains(&Part::default()) {
            Part::everything().into()
        } else {
            parts.into_iter().collect()
        })
    }

    fn unknown_subject(&self, subject: &Subject) -> Error {
        let claims = self.scope.claims.values().map(|claim| claim.subject());
        let imports = self.scope.imports.iter().map(|import| import.subject());
        let known: Vec<_> = claims.chain(imports).map(String::from).collect();
        let hint = text::did_you_mean(&subject.to_string(), known.iter().map(String::as_str))
            .unwrap_or_else(|| "a target is claims.NAME, imports.ID, leases or auto_import".into());
        Error::hinted(format!("--target {subject} is in neither the scope nor the ledger"), hint)
    }
}

/// Keeps the answer for each resource that the policy could ask about, "nobody" included.
fn note_creators(
    facts: &mut Facts,
    inventory: &Inventory,
    target: &Target,
    mut found: BTreeMap<String, Creator>,
) {
    let now = Timestamp::now();
    for resource in
        inventory.resources().filter(|it| it.needs_owner() && it.account() == target.account)
    {
        if resource.target() == *target && facts.creators.of(resource.id()).is_none() {
            facts.creators.remember(
                target.provider,
                resource.id().into(),
                found.remove(resource.id()),
                now,
            );
        }
    }
}
