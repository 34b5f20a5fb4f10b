use std::collections::BTreeMap;

use ipnet::IpNet;

/// Finds what holds a range, or a part of it, without a scan.
#[derive(Debug)]
pub struct RangeIndex<T>(BTreeMap<IpNet, Vec<T>>);

impl<T> Default for RangeIndex<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> RangeIndex<T> {
    pub fn insert(&mut self, range: IpNet, holder: T) {
        self.0.entry(range.trunc()).or_default().push(holder);
    }

    /// What equals the range or lies in it, then what lies around it.
    pub fn overlapping(&self, range: IpNet) -> impl Iterator<Item = (IpNet, &T)> {
        let inside = self.0.range(range..=IpNet::from(range.broadcast()));
        let around = std::iter::successors(range.supernet(), IpNet::supernet);
        let found = inside.chain(around.filter_map(|range| self.0.get_key_value(&range)));
        found.flat_map(|(range, holders)| holders.iter().map(|holder| (*range, holder)))
    }

    /// What equals the range or lies around it, innermost first.
    pub fn containing(&self, range: IpNet) -> impl Iterator<Item = (IpNet, &T)> {
        let around = std::iter::successors(Some(range.trunc()), IpNet::supernet);
        let found = around.filter_map(|range| self.0.get_key_value(&range));
        found.flat_map(|(range, holders)| holders.iter().map(|holder| (*range, holder)))
    }

    /// Everything, lowest first and outermost first.
    pub fn iter(&self) -> impl Iterator<Item = (IpNet, &T)> {
        self.0.iter().flat_map(|(range, holders)| holders.iter().map(|holder| (*range, holder)))
    }
}
