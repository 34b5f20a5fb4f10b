//! Networks and subnets: who owns each, how full it is, and whether it can be imported.

use std::collections::{HashMap, HashSet};

use ipnet::IpNet;
use serde::Serialize;
use subnetctl_core::{Provider, TagStorage, Tags, tags};

use super::DashboardInputs;
use crate::analysis::findings::Fullness;
use crate::inventory::{Index, Resource, SubnetRow};
use crate::plan::{Decision, WantedTags, trial};
use crate::scope::Subject;
use crate::storage::Sample;

/// There can be a hundred thousand, so what most of them lack is left out.
#[derive(Serialize)]
pub struct ResourceItem<'a> {
    id: &'a str,
    name: Option<&'a str>,
    provider: Provider,
    account: &'a str,
    region: &'a str,
    cidrs: &'a [IpNet],
    tags: Option<&'a Tags>,
    stale: bool,
    managed: Option<bool>,
    owner: Option<&'a str>,
    owner_by_rule: bool,
    unowned: bool,
    env: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    managed_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    creator: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'a Decision>,
    /// The import or claim of the scope file that gives it its owner, applied or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner_set_by: Option<Subject>,
    /// What the plan makes of that, while the resource is unowned.
    #[serde(skip_serializing_if = "Option::is_none")]
    import_state: Option<ImportState>,
    /// Which of the document's `import_obstacles` says why a new import would be blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    import_obstacle: Option<usize>,
    /// Which of `owner` and `env` an import cannot change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fixed: Vec<&'static str>,
    /// The characters that are left for an owner and an env, where all its tags share one value.
    #[serde(skip_serializing_if = "Option::is_none")]
    entry_room: Option<usize>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum ImportState {
    Pending,
    Blocked,
    /// There is no plan, or it was made before the scope file changed.
    Unknown,
}

#[derive(Serialize)]
pub struct SubnetItem<'a> {
    #[serde(flatten)]
    resource: ResourceItem<'a>,
    network_id: &'a str,
    zone: Option<&'a str>,
    tier: Option<&'a str>,
    public: Option<bool>,
    route_table: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    missing_tags: &'a [String],
    /// The primary range, then each secondary one.
    usage: Vec<Usage<'a>>,
    /// The free addresses of the primary range over time.
    #[serde(skip_serializing_if = "Option::is_none")]
    trend: Option<&'a [Sample]>,
}

#[derive(Serialize)]
struct Usage<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    cidr: Option<IpNet>,
    total: Option<u64>,
    available: Option<u64>,
    utilization: Option<f64>,
    /// Set only where `check` reports it.
    #[serde(skip_serializing_if = "Option::is_none")]
    fullness: Option<Fullness>,
}

pub struct Describer<'a> {
    inputs: DashboardInputs<'a>,
    wanted: WantedTags<'a>,
    decisions: HashMap<&'a str, &'a Decision>,
    planned: HashMap<&'a Subject, ImportState>,
    creators: HashMap<&'a str, &'a str>,
    /// Each finding's rule, and the id that it is about.
    reported: HashSet<(&'a str, &'a str)>,
    /// The number of each obstacle to an import. Thousands of resources can share one.
    obstacles: HashMap<String, usize>,
    obstacle_by_id: HashMap<&'a str, usize>,
}

impl<'a> Describer<'a> {
    pub fn new(inputs: DashboardInputs<'a>, index: &Index<'a>) -> Self {
        let decisions = inputs.plan.into_iter().flat_map(|plan| &plan.decisions);
        let findings = inputs.findings.into_iter().flat_map(|report| &report.findings);
        let mut planned = HashMap::new();
        if let Ok(plan) = inputs.plan {
            planned.extend(plan.actions.iter().map(|it| (&it.subject, ImportState::Pending)));
            planned.extend(plan.blocked.iter().map(|it| (&it.subject, ImportState::Blocked)));
        }
        let (mut obstacles, mut obstacle_by_id) = (HashMap::new(), HashMap::new());
        trial::imports(inputs.space.snapshot, |resource, why| {
            let id = resource.id();
            let why = why.strip_prefix(id).map(|rest| format!("it{rest}")).unwrap_or(why);
            let (why, next) = (why.replace(&format!(" on {id},"), ","), obstacles.len());
            obstacle_by_id.insert(id, *obstacles.entry(why).or_insert(next));
        });
        Self {
            inputs,
            obstacles,
            obstacle_by_id,
            planned,
            wanted: WantedTags::new(inputs.space, index),
            decisions: decisions.map(|it| (it.resource_id.as_str(), it)).collect(),
            creators: inputs.creators.principals().collect(),
            reported: findings
                .filter_map(|it| Some((it.rule, it.resource_ids.first()?.as_str())))
                .collect(),
        }
    }

    pub fn into_obstacles(self) -> Vec<String> {
        let mut obstacles = Vec::from_iter(self.obstacles);
        obstacles.sort_by_key(|(_, number)| *number);
        obstacles.into_iter().map(|(why, _)| why).collect()
    }

    pub fn resource(&self, resource: Resource<'a>) -> ResourceItem<'a> {
        let (id, ownership) = (resource.id(), resource.ownership());
        let owner_set_by = self.owner_set_by(resource);
        let import_state = match &owner_set_by {
            Some(subject) if resource.is_unowned() => {
                Some(self.planned.get(subject).copied().unwrap_or(ImportState::Unknown))
            }
            _ => None,
        };
        ResourceItem {
            id,
            name: resource.name(),
            provider: resource.provider(),
            account: resource.account(),
            region: resource.region(),
            cidrs: resource.cidrs(),
            tags: resource.tags(),
            stale: resource.is_stale(),
            managed: ownership.managed,
            owner: ownership.owner.as_deref(),
            owner_by_rule: ownership.is_by_rule(),
            unowned: resource.is_unowned(),
            env: ownership.env.as_deref(),
            managed_by: resource.managed_by().map(ToString::to_string),
            creator: self.creators.get(id).copied(),
            decision: self.decisions.get(id).copied(),
            owner_set_by,
            import_state,
            import_obstacle: self.obstacle_by_id.get(id).copied(),
            fixed: self.fixed(resource),
            entry_room: self.entry_room(resource),
        }
    }

    pub fn subnet(&self, subnet: &'a SubnetRow) -> SubnetItem<'a> {
        let mut usage = vec![Usage {
            name: None,
            cidr: subnet.cidr(),
            total: subnet.total_ips,
            available: subnet.available_ips,
            utilization: subnet.utilization(),
            fullness: self.fullness(subnet, subnet.total_ips, subnet.available_ips),
        }];
        usage.extend(subnet.secondary_ranges.iter().map(|range| Usage {
            name: Some(&range.name),
            cidr: Some(range.cidr),
            total: range.total_ips,
            available: range.available_ips,
            utilization: range.utilization(),
            fullness: self.fullness(subnet, range.total_ips, range.available_ips),
        }));
        let samples = self.inputs.history.subnets.get(&subnet.id);
        SubnetItem {
            resource: self.resource(Resource::Subnet(subnet)),
            network_id: &subnet.network_id,
            zone: subnet.zone.as_deref(),
            tier: subnet.ownership.tier.as_deref(),
            public: subnet.public,
            route_table: subnet.route_table.as_deref(),
            missing_tags: subnet.ownership.missing_tags.as_deref().unwrap_or_default(),
            usage,
            trend: samples.map(Vec::as_slice).filter(|samples| samples.len() > 1),
        }
    }

    fn fullness(
        &self,
        subnet: &SubnetRow,
        total: Option<u64>,
        available: Option<u64>,
    ) -> Option<Fullness> {
        let fullness = Fullness::of(total?, available?, &self.inputs.engine.scope.checks)?;
        let is_ignored = self.inputs.findings.is_ok()
            && !self.reported.contains(&(fullness.rule(), subnet.id.as_str()));
        if is_ignored { None } else { Some(fullness) }
    }

    fn owner_set_by(&self, resource: Resource<'_>) -> Option<Subject> {
        let cloud = self.inputs.engine.scope.cloud(resource.provider());
        let mut wanted = self.wanted.on(resource.id()).iter();
        let setter = wanted.find(|it| cloud.first_value(&it.tags, &cloud.tag_keys.owner).is_some());
        setter.map(|it| it.subject.clone())
    }

    fn fixed(&self, resource: Resource<'_>) -> Vec<&'static str> {
        let keys = &self.inputs.engine.scope.cloud(resource.provider()).tag_keys;
        let mut fixed = Vec::new();
        for (label, keys) in [("owner", &keys.owner), ("env", &keys.env)] {
            if keys.first().is_some_and(|key| resource.irreplaceable_tag(key).is_some()) {
                fixed.push(label);
            }
        }
        fixed
    }

    fn entry_room(&self, resource: Resource<'_>) -> Option<usize> {
        let rules = resource.provider().rules();
        if rules.tag_storage != TagStorage::NetworkEntry || resource.subnet().is_none() {
            return None;
        }
        let cloud = self.inputs.engine.scope.cloud(resource.provider());
        let mut entry = resource.tags()?.clone();
        entry.retain(|key, _| !resource.inherited_tags().contains(key));
        entry.extend(cloud.select.clone());
        for key in cloud.tag_keys.owner.first().into_iter().chain(cloud.tag_keys.env.first()) {
            entry.entry(key.clone()).or_default();
        }
        Some(rules.max_value_length.saturating_sub(tags::encode_pairs(&entry).chars().count()))
    }
}
