//! Everything that one new range must keep clear of.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use subnetctl_core::AddressSet;

use super::Holder;
use super::layer::Layer;

pub type Shared<'a> = Rc<RefCell<Layer<'a>>>;

/// Where the last search for a length in a bound ended, by the addresses of the layers that it went
/// through. Layers only fill up, so the next such search need not look any lower.
pub type Cursors = Rc<RefCell<HashMap<(Vec<usize>, u8, IpNet), IpAddr>>>;

pub struct Space<'a> {
    pub(super) layers: Vec<Shared<'a>>,
    /// Ranges that claims give exactly. A search keeps clear of them, though nobody has them yet.
    pub(super) pins: Vec<Shared<'a>>,
    pub(super) cursors: Cursors,
}

impl<'a> Space<'a> {
    /// The lowest free range of this length that lies in `bound` and in `open`.
    pub fn first_fit(&self, length: u8, bound: IpNet, open: &AddressSet) -> Option<IpNet> {
        // Without the empty layers, most claims on one pool or network search the same ones.
        let mut filled: Vec<&Shared<'a>> = self.layers.iter().chain(&self.pins).collect();
        filled.retain(|layer| layer.borrow().holders.iter().next().is_some());
        let addresses: Vec<usize> = filled.iter().map(|&it| Rc::as_ptr(it).addr()).collect();
        let layers: Vec<Ref<'_, Layer<'a>>> = filled.iter().map(|layer| layer.borrow()).collect();
        let free = layers.iter().map(|layer| layer.free());

        let mut cursors = self.cursors.borrow_mut();
        let cursor = cursors.entry((addresses, length, bound)).or_insert(bound.network());
        *cursor = AddressSet::first_fit_in_all(free.clone(), length, bound, *cursor)?.network();
        AddressSet::first_fit_in_all(free.chain([open]), length, bound, *cursor)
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
