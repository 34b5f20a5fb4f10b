//! Ranges that are in use outside the clouds, and where that is known from.

use ipnet::IpNet;

use crate::scope::{External, Scope};

#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub ranges: Vec<OutsideRange>,
    /// The account whose ranges these are, for while it cannot be read.
    pub stands_in_for: Option<String>,
}

#[derive(Clone, Debug)]
pub struct OutsideRange {
    pub cidr: IpNet,
}

impl Source {
    /// The sources that the scope file holds itself.
    pub(super) fn declared_in(scope: &Scope) -> Vec<Self> {
        let source = |external: &External| Self {
            name: external.name.clone(),
            ranges: external.cidrs.iter().map(|cidr| OutsideRange { cidr: *cidr }).collect(),
            stands_in_for: external.account.clone(),
        };
        scope.externals.iter().map(source).collect()
    }
}
