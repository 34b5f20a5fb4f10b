//! What subnetctl's engine and its cloud adapters share: the model, address sets, each cloud's
//! rules and the provider traits. It holds no SDK.
//!
//! This crate is a part of the `subnetctl` program and not an interface of its own: its items
//! change in any release.
#![doc(hidden)]

mod addresses;
#[cfg(feature = "buckets")]
pub mod bucket;
mod calls;
pub mod cidr;
mod commands;
mod consumer;
mod environment;
mod error;
pub mod events;
pub mod evidence;
pub mod file;
mod model;
mod occupants;
mod provider;
mod range_index;
mod records;
mod renewing;
mod routes;
mod rules;
mod settings;
pub mod sheet;
pub mod shell;
mod site;
pub mod tags;

pub use addresses::AddressSet;
pub use calls::{Callee, Calls, Pacer, PageGuard};
pub use consumer::{Consumer, ConsumerKind};
pub use environment::variable;
pub use error::{CloudError, CloudResult, ErrorKind, Invalid, required, root_cause};
pub use model::{
    Hub, Listing, NameSlot, Network, Provider, RouteTable, SecondaryRange, Subnet, Tags, Target,
    Zone, ZoneState,
};
pub use occupants::{Occupant, Occupants};
pub use provider::{
    Cloud, Creator, Creators, Doctor, IpamPool, MissingTag, Needs, NewSubnet, Occupancy, Probe,
    ReadProgress, Reader, TagWrite, Writer, Writers,
};
pub use range_index::RangeIndex;
pub use renewing::Renewing;
pub use routes::{Attachments, Gateway, Routes};
pub use rules::{Rules, TagStorage};
pub use settings::{
    Account, AzureEnvironment, CloudSettings, Directory, Identity, Secret, TagKeys, WriteAccess,
};
pub use site::Site;
