//! What holds addresses in a subnet, in words that fit every cloud.

use std::fmt;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consumer {
    pub kind: ConsumerKind,
    /// As much of its name or id as the cloud gives away.
    #[serde(default)]
    pub name: Option<String>,
    /// Single addresses, and whole prefixes.
    #[serde(default)]
    pub addresses: Vec<IpNet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConsumerKind {
    Instance,
    Pod,
    LoadBalancer,
    Function,
    Database,
    Cache,
    ContainerTask,
    Endpoint,
    Gateway,
    OtherService,
    AnotherAccount,
    /// An interface that nothing uses and no service manages.
    Detached,
    /// Set aside, and not in use.
    Reserved,
    Unknown,
}

impl ConsumerKind {
    /// Whether the consumer is known to run something, and not just to carry traffic for what does.
    pub fn is_workload(self) -> bool {
        match self {
            Self::Instance
            | Self::Pod
            | Self::Function
            | Self::Database
            | Self::Cache
            | Self::ContainerTask
            | Self::OtherService
            | Self::AnotherAccount => true,
            Self::LoadBalancer
            | Self::Endpoint
            | Self::Gateway
            | Self::Detached
            | Self::Reserved
            | Self::Unknown => false,
        }
    }
}

impl fmt::Display for ConsumerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Instance => "instance",
            Self::Pod => "pod",
            Self::LoadBalancer => "load balancer",
            Self::Function => "function",
            Self::Database => "database",
            Self::Cache => "cache",
            Self::ContainerTask => "container task",
            Self::Endpoint => "endpoint",
            Self::Gateway => "gateway",
            Self::OtherService => "other service",
            Self::AnotherAccount => "another account",
            Self::Detached => "detached",
            Self::Reserved => "reserved",
            Self::Unknown => "unknown",
        })
    }
}

impl fmt::Display for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{}: {name}", self.kind),
            None => write!(f, "{}", self.kind),
        }
    }
}
