//! Everything that one new range must keep clear of.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use ipnet::IpNet;
use subnetctl_core::AddressSet;

use super::Holder;
use super::layer::Layer;

pub type Shared<'a> = Rc<RefCell<Layer<'a>>>;

pub struct Space<'a> {
    pub(super) layers: Vec<Shared<'a>>,
    /// Ranges that claims give exactly. A search keeps clear of them, though nobody has them yet.
    pub(super) pins: Vec<Shared<'a>>,
}

impl<'a> Space<'a> {
    /// The lowest free range of this length that lies in `bound` and in `open`.
    pub fn first_fit(&self, length: u8, bound: IpNet, open: &AddressSet) -> Option<IpNet> {
        let layers: Vec<Ref<'_, _>> =
            self.layers.iter().chain(&self.pins).map(|layer| layer.borrow()).collect();
        AddressSet::first_fit_in_all(
            layers.iter().map(|layer| layer.free()).chain([open]),
            length,
            bound,
        )
    }

    /// The largest free block in one of the bounds; the lowest, where several are equal.
    pub fn largest_in(&self, bounds: &[IpNet], open: &AddressSet) -> Option<IpNet> {
        let in_bound = |bound: &IpNet| {
            let mut lengths = bound.prefix_len()..=bound.max_prefix_len();
            lengths.find_map(|length| self.first_fit(length, *bound, open))
        };
        bounds.iter().filter_map(in_bound).min_by_key(|block| (block.prefix_len(), block.network()))
    }

    /// The first holder of some of this range that `matters`, with the range that it holds.
    pub fn obstacle(
        &self,
        range: IpNet,
        mut matters: impl FnMut(IpNet, Holder<'a>) -> bool,
    ) -> Option<(IpNet, Holder<'a>)> {
        self.layers.iter().find_map(|layer| {
            let layer = layer.borrow();
            let mut holders = layer.holders.overlapping(range).map(|(taken, it)| (taken, *it));
            holders.find(|(taken, holder)| matters(*taken, *holder))
        })
    }

    pub fn holders(&self, range: IpNet) -> Vec<(IpNet, Holder<'a>)> {
        let mut holders = Vec::new();
        for layer in &self.layers {
            holders.extend(layer.borrow().holders.overlapping(range).map(|(at, it)| (at, *it)));
        }
        holders
    }
}
