//! What the reader of a sheet may ask about the clouds, to tell one column from another.

use ipnet::IpNet;

use super::cells;
use super::titles::SheetField;

/// What a row's resource is found by.
#[derive(Clone, Copy)]
pub enum RowKey<'a> {
    Id(&'a str),
    Range(IpNet),
}

/// The networks and subnets that a sheet may be about. By default none is known.
pub trait KnownResources {
    fn has_id(&self, _id: &str) -> bool {
        false
    }

    fn has_network_on(&self, _range: IpNet) -> bool {
        false
    }

    fn has_subnet_on(&self, _range: IpNet) -> bool {
        false
    }

    fn is_subnet_name(&self, _name: &str) -> bool {
        false
    }

    /// Whether the cell holds this field of a resource with this key. `None` if none has the field.
    fn confirms(&self, _key: RowKey<'_>, _field: SheetField, _cell: &str) -> Option<bool> {
        None
    }

    fn is_id(&self, reference: &str) -> bool {
        cells::is_id(reference) || self.has_id(reference)
    }
}

/// For a sheet about other networks than the scope's.
pub struct NothingKnown;

impl KnownResources for NothingKnown {}
