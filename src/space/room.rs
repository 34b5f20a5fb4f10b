//! The search for a free range.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use subnetctl_core::AddressSet;

use super::Holder;
use super::layer::{Layer, SharedLayer};

/// Where the last search for a length in a bound ended, by the addresses of the layers that it went
/// through. Layers only fill up, so the next such search need not look any lower, or at all if that
/// one found nothing.
pub type Cursors = Rc<RefCell<HashMap<(Vec<usize>, u8, IpNet), Option<IpAddr>>>>;

/// Everything that a new range in one place must keep clear of.
pub struct Room<'a> {
    pub(super) layers: Vec<SharedLayer<'a>>,
    /// Ranges that claims are going to ask for. Nobody has them yet, but a search avoids them.
    pub(super) pins: Vec<SharedLayer<'a>>,
    /// Destinations of routes, which a range may lie inside of and may not cover.
    pub(super) routes: &'a [IpNet],
    pub(super) cursors: Cursors,
}

impl<'a> Room<'a> {
    /// The lowest free range of this length that lies in `bound` and in `open`.
    pub fn first_fit(&self, length: u8, bound: IpNet, open: &AddressSet) -> Option<IpNet> {
        let routes = self.routes.iter().copied().filter(|route| route.prefix_len() >= length);
        let beside_routes = AddressSet::everything().without(routes);
        // Without the empty layers, most claims on one pool or network search the same ones.
        let mut filled: Vec<&SharedLayer<'a>> = self.layers.iter().chain(&self.pins).collect();
        filled.retain(|layer| !layer.borrow().is_empty());
        let addresses: Vec<usize> = filled.iter().map(|&it| Rc::as_ptr(it).addr()).collect();
        let layers: Vec<Ref<'_, Layer<'a>>> = filled.iter().map(|layer| layer.borrow()).collect();
        let free = layers.iter().map(|layer| layer.free());

        let mut cursors = self.cursors.borrow_mut();
        let cursor = cursors.entry((addresses, length, bound)).or_insert(Some(bound.network()));
        *cursor = AddressSet::first_fit_in_all(free.clone(), length, bound, (*cursor)?)
            .map(|it| it.network());
        AddressSet::first_fit_in_all(free.chain([open, &beside_routes]), length, bound, (*cursor)?)
    }

    /// The largest free block in one of the bounds; the lowest, where several are equal.
    pub fn largest_in(&self, bounds: &[IpNet]) -> Option<IpNet> {
        let anywhere = AddressSet::everything();
        let in_bound = |bound: &IpNet| {
            let mut lengths = bound.prefix_len()..=bound.max_prefix_len();
            lengths.find_map(|length| self.first_fit(length, *bound, &anywhere))
        };
        bounds.iter().filter_map(in_bound).min_by_key(|block| (block.prefix_len(), block.network()))
    }

    /// All that holds some of this range, with the range that each holds.
    pub fn holders(&self, range: IpNet) -> Vec<(IpNet, Holder<'a>)> {
        overlapping(&self.layers, range)
    }

    /// The same for the claims that are going to ask for some of it.
    pub fn pinned(&self, range: IpNet) -> Vec<(IpNet, Holder<'a>)> {
        overlapping(&self.pins, range)
    }
}

fn overlapping<'a>(layers: &[SharedLayer<'a>], range: IpNet) -> Vec<(IpNet, Holder<'a>)> {
    let mut holders = Vec::new();
    for layer in layers {
        holders.extend(layer.borrow().overlapping(range));
    }
    holders
}
