//! A plan, and all in it that is only told and not done.

use std::collections::BTreeMap;
use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use subnetctl_core::{Provider, Tags};

use super::{Action, ActionKind, TagChange};
use crate::inventory::{Inventory, TargetState};
use crate::ledger::{Key, Ledger, Write};
use crate::scope::{Scope, Subject};
use crate::space::Snapshot;

/// How the message starts of a claim that is blocked only because another is.
pub(super) const WAITS: &str = "it waits for";

#[derive(Clone, Debug)]
pub struct Plan {
    pub scope: Option<String>,
    /// `None` if there was no ledger yet.
    pub ledger_id: Option<String>,
    pub complete: bool,
    pub sandbox: bool,
    pub targets: Vec<TargetState>,
    pub counts: Counts,
    pub cloud_changes: Vec<CloudChange>,
    pub actions: Vec<Action>,
    pub blocked: Vec<Notice>,
    pub warnings: Vec<Notice>,
    /// What the auto-import policy made of each resource that it looked at.
    pub decisions: Vec<Decision>,
    /// The leases that have run out and are still built on. Their quarantine cannot start yet.
    pub overdue: Vec<Key>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counts {
    pub networks: usize,
    pub subnets: usize,
    pub unmanaged_subnets: usize,
}

impl Plan {
    pub(super) fn new(scope: &Scope, inventory: &Inventory, ledger: &Ledger) -> Self {
        let unmanaged = inventory.subnets.iter().filter(|row| row.ownership.managed == Some(false));
        Self {
            ledger_id: ledger.id.clone(),
            scope: scope.name.clone(),
            complete: inventory.is_complete(),
            sandbox: false,
            targets: inventory.targets.clone(),
            counts: Counts {
                networks: inventory.networks.len(),
                subnets: inventory.subnets.len(),
                unmanaged_subnets: unmanaged.count(),
            },
            cloud_changes: Vec::new(),
            actions: Vec::new(),
            blocked: Vec::new(),
            warnings: Vec::new(),
            decisions: Vec::new(),
            overdue: Vec::new(),
        }
    }

    /// A copy of the snapshot's ledger, with the ranges that this plan takes.
    pub fn ledger_after(&self, snapshot: &Snapshot) -> Ledger {
        let takes =
            |it: &&Action| matches!(it.kind(), ActionKind::CreateSubnet | ActionKind::Reserve);
        let changes =
            Vec::from_iter(self.actions.iter().filter(takes).filter_map(|it| it.change()));
        let mut after = snapshot.ledger.clone();
        after.make(&changes, &Write::new(&snapshot.scope, snapshot.now));
        after
    }

    /// The first of these subjects that is blocked for a reason of its own.
    pub fn first_cause(&self, among: impl Fn(&Subject) -> bool) -> Option<&Notice> {
        self.blocked
            .iter()
            .filter(|it| among(&it.subject))
            .min_by_key(|notice| notice.message.starts_with(WAITS))
    }

    pub fn count(&self, kind: ActionKind) -> usize {
        self.actions.iter().filter(|action| action.kind() == kind).count()
    }
}

/// Something that is blocked, or a warning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub subject: Subject,
    pub reason: Reason,
    pub message: String,
    /// The key of the claim that is to blame, where the reason does not tell.
    #[serde(skip)]
    pub key: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    NoSpace,
    NotFound,
    Ambiguous,
    Unmanaged,
    ReadOnly,
    TargetUnreadable,
    Invalid,
    Immutable,
    RangeTaken,
    NameTaken,
    TagLimit,
    TagConflict,
    NotAllowed,
    // The rest are only ever warnings.
    ReplacesValue,
    Terraform,
    PublicByMainRouteTable,
    MarkerMissing,
    SubnetStays,
    SubnetGone,
    SubnetFailed,
    NotListedYet,
    DuplicateName,
    Renamed,
    ListShifts,
    Expired,
    IpamManaged,
    DryRun,
    NoOwner,
    OtherOwner,
    MissingTags,
    UnusableSize,
    RangeQuota,
    UnclaimedRange,
    OutsideRange,
    PeerOutOfScope,
    Weakened,
    ZoneConstrained,
    NotBuilt,
    KeyCase,
    UnknownAccount,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CloudChangeKind {
    Added,
    Removed,
    Changed,
}

/// What changed in the cloud since the last apply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CloudChange {
    pub change: CloudChangeKind,
    pub resource_id: String,
    pub provider: Provider,
    pub account: String,
    pub region: String,
    pub cidrs: Vec<IpNet>,
    /// Set where the ranges changed.
    pub cidrs_before: Option<Vec<IpNet>>,
    pub owner: Option<String>,
    pub tags: BTreeMap<String, TagChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub resource_id: String,
    pub kind: String,
    pub name: Option<String>,
    #[serde(default)]
    pub cidrs: Vec<IpNet>,
    /// It is a network that the cloud made by itself, or a subnet of one.
    #[serde(default)]
    pub in_default_network: bool,
    pub provider: Provider,
    pub account: String,
    pub region: String,
    pub result: PolicyResult,
    pub rule: String,
    pub creator: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PolicyResult {
    Apply,
    DryRun,
    Skipped,
    NoOwner,
    /// Something that it depends on could not be read or done, so it is untouched this time.
    Deferred,
}
