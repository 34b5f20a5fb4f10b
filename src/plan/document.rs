//! A plan as JSON. A saved plan is the same document, and fields are only ever added to it.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use subnetctl_core::Provider;

use super::model::Counts;
use super::{
    Action, ActionKind, Adjustment, Booking, CloudChange, Creation, Decision, Notice, Operation,
    Plan, Release, Setting, TagChanges, TagValue, Tagging,
};
use crate::inventory::TargetState;
use crate::ledger::{Change, Entry, EntryRecord, Key, LEDGER_FORMAT, NetworkRef, Revision, Update};
use crate::scope::Subject;
use crate::storage::versioned::{FormatVersion, Versioned};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanDocument {
    format_version: FormatVersion,
    scope: Option<String>,
    complete: bool,
    sandbox: bool,
    /// The format of the ledger entries in it.
    #[serde(default)]
    ledger_format_version: FormatVersion,
    targets: Vec<TargetState>,
    counts: Counts,
    discoveries: Vec<CloudChange>,
    pub actions: Vec<ActionRecord>,
    blocked: Vec<Notice>,
    warnings: Vec<Notice>,
    decisions: Vec<Decision>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overdue: Vec<Key>,
}

impl Versioned for PlanDocument {
    const CURRENT: FormatVersion = FormatVersion(1);

    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

/// Every kind of action has every field, so that a program can read them all alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ActionRecord {
    pub kind: ActionKind,
    pub subject: String,
    pub provider: Option<Provider>,
    pub account: Option<String>,
    pub region: Option<String>,
    pub network_id: Option<String>,
    pub network_name: Option<String>,
    pub pool: Option<String>,
    pub parent: Option<String>,
    pub extends: Option<String>,
    pub resource_id: Option<String>,
    pub name: Option<String>,
    pub zone: Option<String>,
    pub zone_id: Option<String>,
    pub cidr: Option<IpNet>,
    pub dual_stack: bool,
    pub ipv6_cidr: Option<IpNet>,
    pub secondary_ranges: BTreeMap<String, IpNet>,
    pub route_table: Option<String>,
    pub network_security_group: Option<String>,
    pub delegation: Option<String>,
    pub default_outbound_access: bool,
    /// The claim itself says that `default_outbound_access` is false.
    #[serde(default)]
    pub denies_outbound_access: bool,
    #[serde(default)]
    pub private_google_access: bool,
    pub tags: TagChanges,
    pub owner_before: Option<String>,
    pub requested_by: Option<String>,
    pub rule: Option<String>,
    pub expired: bool,
    #[serde(default)]
    pub built: Option<bool>,
    basis: String,
    #[serde(default)]
    known_entries: Vec<String>,
    pub ledger: Option<ChangeRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeRecord {
    ledger_id: Option<String>,
    /// The entry that is replaced, which for a rename is not the new one's key.
    key: Key,
    /// `None` expects no entry.
    revision: Option<String>,
    /// `None` releases it.
    entry: Option<EntryRecord>,
}

impl From<&Plan> for PlanDocument {
    fn from(plan: &Plan) -> Self {
        let record = |action| ActionRecord::new(action, plan.ledger_id.as_deref());
        Self {
            format_version: Self::CURRENT,
            scope: plan.scope.clone(),
            complete: plan.complete,
            sandbox: plan.sandbox,
            ledger_format_version: LEDGER_FORMAT,
            targets: plan.targets.clone(),
            counts: plan.counts.clone(),
            discoveries: plan.cloud_changes.clone(),
            actions: plan.actions.iter().map(record).collect(),
            blocked: plan.blocked.clone(),
            warnings: plan.warnings.clone(),
            decisions: plan.decisions.clone(),
            overdue: plan.overdue.clone(),
        }
    }
}

impl PlanDocument {
    /// Whether this release wrote it. Another's can be shown, and is not applied.
    pub fn is_current(&self) -> bool {
        self.ledger_format_version == LEDGER_FORMAT
    }
}

/// A saved plan is a file that anyone can edit: each action must do just what it shows.
impl TryFrom<PlanDocument> for Plan {
    type Error = String;

    fn try_from(document: PlanDocument) -> Result<Self, String> {
        let mut changes = document.actions.iter().flat_map(|action| &action.ledger);
        let ledger_id = changes.find_map(|change| change.ledger_id.clone());
        let read = |record: &ActionRecord| {
            let action = record.action().map_err(|cause| format!("{}: {cause}", record.subject))?;
            let rebuilt = ActionRecord::new(&action, ledger_id.as_deref());
            if document.is_current() && *record != rebuilt {
                let subject = &record.subject;
                return Err(format!("{subject}: the action disagrees with its ledger entry"));
            }
            Ok(action)
        };
        Ok(Self {
            actions: document.actions.iter().map(read).collect::<Result<_, _>>()?,
            scope: document.scope,
            ledger_id,
            complete: document.complete,
            sandbox: document.sandbox,
            targets: document.targets,
            counts: document.counts,
            cloud_changes: document.discoveries,
            blocked: document.blocked,
            warnings: document.warnings,
            decisions: document.decisions,
            overdue: document.overdue,
        })
    }
}

impl ActionRecord {
    pub fn new(action: &Action, ledger_id: Option<&str>) -> Self {
        let mut record = Self {
            kind: action.kind(),
            subject: action.subject.to_string(),
            network_name: action.network_name.clone(),
            resource_id: action.resource_id().map(Into::into),
            cidr: action.cidr(),
            tags: action.tags(),
            requested_by: action.requested_by.clone(),
            basis: action.fingerprint.clone(),
            known_entries: action.known_entries.clone(),
            ledger: action.change().map(|change| ChangeRecord::new(change, ledger_id)),
            ..Self::default()
        };
        if let Some(allocation) = action.allocation() {
            record.show(allocation.into());
        }
        match action.operation.clone() {
            Operation::CreateSubnet(creation) => {
                record.dual_stack = creation.dual_stack;
                record.route_table = creation.route_table;
                record.network_security_group = creation.network_security_group;
                record.delegation = creation.delegation;
                record.private_google_access = creation.private_google_access;
                record.default_outbound_access = creation.default_outbound_access == Some(true);
                record.denies_outbound_access = creation.default_outbound_access == Some(false);
            }
            Operation::Adjust(adjustment) => {
                if let Setting::RouteTable(id) = adjustment.setting {
                    record.route_table = Some(id);
                }
            }
            Operation::CreateTagValue(tag) => record.place_in(tag.network),
            Operation::Tag(Tagging {
                network, name, zone, zone_id, owner_before, rule, ..
            }) => {
                record.place_in(network);
                record = Self { name, zone, zone_id, owner_before, rule, ..record };
            }
            Operation::Reserve(booking) | Operation::Record(booking) => {
                record.dual_stack = booking.dual_stack;
            }
            Operation::Release(Release { expired, built, .. }) => {
                record = Self { expired, built, ..record };
            }
        }
        record
    }

    fn place_in(&mut self, network: NetworkRef) {
        self.provider = Some(network.provider);
        self.account = Some(network.account);
        self.region = Some(network.region);
        self.network_id = Some(network.id);
    }

    fn show(&mut self, allocation: EntryRecord) {
        self.provider = allocation.provider;
        self.account = allocation.account;
        self.region = allocation.region;
        self.network_id = allocation.network_id;
        self.pool = allocation.pool;
        self.parent = allocation.parent;
        self.extends = allocation.extends;
        self.name = Some(allocation.name);
        self.zone = allocation.zone;
        self.zone_id = allocation.zone_id;
        self.ipv6_cidr = allocation.ipv6_cidr;
        self.secondary_ranges = allocation.secondary_ranges;
    }

    /// The reverse of [`Self::show`], for the actions that carry no entry.
    fn shown(&self, scope: &str, claim: &str) -> Result<Entry, String> {
        let shown = self.clone();
        Entry::try_from(EntryRecord {
            scope: scope.into(),
            claim: claim.into(),
            zone_id: shown.zone_id,
            zone: shown.zone,
            name: shown.name.ok_or(INCOMPLETE)?,
            cidr: shown.cidr.ok_or(INCOMPLETE)?,
            ipv6_cidr: shown.ipv6_cidr,
            secondary_ranges: shown.secondary_ranges,
            provider: shown.provider,
            account: shown.account,
            region: shown.region,
            network_id: shown.network_id,
            subnet_id: shown.resource_id,
            pool: shown.pool,
            parent: shown.parent,
            extends: shown.extends,
            ..EntryRecord::default()
        })
    }

    fn action(&self) -> Result<Action, String> {
        let subject = Subject::from(self.subject.clone());
        Ok(Action {
            operation: self.operation(&subject)?,
            subject,
            requested_by: self.requested_by.clone(),
            network_name: self.network_name.clone(),
            fingerprint: self.basis.clone(),
            known_entries: self.known_entries.clone(),
        })
    }

    fn operation(&self, subject: &Subject) -> Result<Operation, String> {
        let record = self.clone();
        let update = record.ledger.as_ref().map(ChangeRecord::update).transpose()?.flatten();
        let network = || {
            let Self { provider, account, region, network_id, .. } = self.clone();
            Some(NetworkRef {
                provider: provider?,
                account: account?,
                region: region?,
                id: network_id?,
            })
        };
        let booking = |update: Option<Update>| {
            let (dual_stack, resource_id) = (self.dual_stack, self.resource_id.clone());
            update.map(|update| Booking { update, dual_stack, resource_id }).ok_or(INCOMPLETE)
        };
        Ok(match record.kind {
            ActionKind::CreateSubnet => Operation::CreateSubnet(Creation {
                network: network().ok_or(INCOMPLETE)?,
                update: update.filter(|update| update.entry.is_subnet()).ok_or(INCOMPLETE)?,
                dual_stack: record.dual_stack,
                route_table: record.route_table,
                network_security_group: record.network_security_group,
                delegation: record.delegation,
                private_google_access: record.private_google_access,
                default_outbound_access: match record.default_outbound_access {
                    false if !record.denies_outbound_access => None,
                    allowed => Some(allowed),
                },
            }),
            ActionKind::AttachRouteTable | ActionKind::MapPublicIpOnLaunch => {
                Operation::Adjust(Adjustment {
                    network: network().ok_or(INCOMPLETE)?,
                    subnet: self.shown("", subject.claim().unwrap_or_default())?.allocation,
                    setting: match record.kind {
                        ActionKind::AttachRouteTable => {
                            Setting::RouteTable(record.route_table.ok_or(INCOMPLETE)?)
                        }
                        _ => Setting::PublicIpOnLaunch,
                    },
                    refresh: update,
                })
            }
            ActionKind::CreateTagValue => {
                let (key, change) = record.tags.into_iter().next().ok_or(INCOMPLETE)?;
                let (network, value) = network().zip(change.after).ok_or(INCOMPLETE)?;
                Operation::CreateTagValue(TagValue { network, key, value })
            }
            ActionKind::Tag => Operation::Tag(Tagging {
                network: network().ok_or(INCOMPLETE)?,
                resource_id: record.resource_id.ok_or(INCOMPLETE)?,
                name: record.name,
                zone: record.zone,
                zone_id: record.zone_id,
                cidr: record.cidr,
                changes: record.tags,
                owner_before: record.owner_before,
                rule: record.rule,
                refresh: update,
            }),
            ActionKind::Reserve => Operation::Reserve(booking(update)?),
            ActionKind::Record => Operation::Record(booking(update)?),
            ActionKind::Release => {
                let revision = record.ledger.and_then(|it| it.expected()).ok_or(INCOMPLETE)?;
                let allocation = self.shown(&revision.key.scope, &revision.key.claim)?.allocation;
                let Self { expired, built, .. } = record;
                Operation::Release(Release { allocation, revision, expired, built })
            }
        })
    }

    pub fn ranges(&self) -> impl Iterator<Item = IpNet> + '_ {
        self.cidr.into_iter().chain(self.ipv6_cidr).chain(self.secondary_ranges.values().copied())
    }
}

const INCOMPLETE: &str = "the action is incomplete";

impl ChangeRecord {
    fn new(change: Change<'_>, ledger_id: Option<&str>) -> Self {
        let (key, entry) = match change {
            Change::Put(Update { replaces, entry }) => {
                (replaces.as_ref().map_or(&entry.key, |old| &old.key), Some(entry.into()))
            }
            Change::Release { revision, .. } => (&revision.key, None),
        };
        let revision = change.expects().map(|revision| revision.hash.clone());
        Self { ledger_id: ledger_id.map(Into::into), key: key.clone(), revision, entry }
    }

    fn expected(&self) -> Option<Revision> {
        Some(Revision { key: self.key.clone(), hash: self.revision.clone()? })
    }

    fn update(&self) -> Result<Option<Update>, String> {
        let entry = self.entry.clone().map(Entry::try_from).transpose()?;
        Ok(entry.map(|entry| Update { replaces: self.expected(), entry }))
    }
}
