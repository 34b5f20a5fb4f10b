//! What a cloud lists in a network's subnets, for `usage` and `lookup --deep`.

use std::collections::BTreeSet;

use crate::{CloudResult, Consumer, ConsumerKind, ErrorKind};

/// An interface, or whatever else a cloud gives addresses to.
#[derive(Clone, Debug)]
pub struct Occupant {
    pub id: String,
    pub subnet_id: String,
    pub consumer: Consumer,
    /// The name under which the occupant is counted with others of its kind.
    pub group: Option<String>,
    /// How many further addresses the occupant has, where the cloud does not say which.
    pub unlisted_addresses: u64,
}

impl Occupant {
    pub fn new(id: impl Into<String>, subnet_id: impl Into<String>, consumer: Consumer) -> Self {
        let group = match consumer.kind {
            // These kinds come by the hundred, each with a name of its own.
            ConsumerKind::Instance | ConsumerKind::ContainerTask | ConsumerKind::Detached => None,
            _ => consumer.name.clone(),
        };
        Self { id: id.into(), subnet_id: subnet_id.into(), consumer, group, unlisted_addresses: 0 }
    }
}

#[derive(Debug, Default)]
pub struct Occupants {
    /// An address that several of them have belongs to the first.
    pub found: Vec<Occupant>,
    /// A sentence for each listing that failed.
    pub failures: BTreeSet<String>,
    /// What other accounts have in a shared network must be asked of each of them.
    pub omits_other_accounts: bool,
}

impl Occupants {
    /// A listing's items. One that failed has none, and is recorded.
    pub fn listed<T>(&mut self, what: &str, listing: CloudResult<Vec<T>>) -> Vec<T> {
        listing.unwrap_or_else(|error| {
            // Where the API is off, there is nothing of its kind.
            if error.kind != ErrorKind::Disabled {
                self.failures.insert(format!("{what} could not be listed: {error}"));
            }
            Vec::new()
        })
    }

    /// Where nothing could be asked.
    pub fn unknown(cause: impl std::fmt::Display) -> Self {
        let failure = format!("what holds the addresses could not be listed: {cause}");
        Self { failures: BTreeSet::from([failure]), ..Self::default() }
    }
}
