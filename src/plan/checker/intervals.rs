//! Ranges as plain integers in a sorted list.

use ipnet::IpNet;

/// The flag keeps the two families apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Interval {
    ipv6: bool,
    first: u128,
    last: u128,
}

impl From<IpNet> for Interval {
    fn from(range: IpNet) -> Self {
        match range {
            IpNet::V4(range) => Self {
                ipv6: false,
                first: range.network().to_bits().into(),
                last: range.broadcast().to_bits().into(),
            },
            IpNet::V6(range) => Self {
                ipv6: true,
                first: range.network().to_bits(),
                last: range.broadcast().to_bits(),
            },
        }
    }
}

pub fn holds(outer: IpNet, inner: IpNet) -> bool {
    let (outer, inner) = (Interval::from(outer), Interval::from(inner));
    outer.ipv6 == inner.ipv6 && outer.first <= inner.first && inner.last <= outer.last
}

pub struct Intervals<T>(Vec<(Interval, IpNet, T)>);

impl<T: Copy> Intervals<T> {
    pub fn new(items: Vec<(IpNet, T)>) -> Self {
        let mut sorted =
            Vec::from_iter(items.into_iter().map(|(range, it)| (range.into(), range, it)));
        sorted.sort_by_key(|(interval, ..)| *interval);
        Self(sorted)
    }

    pub fn iter(&self) -> impl Iterator<Item = (IpNet, T)> {
        self.0.iter().map(|(_, range, item)| (*range, *item))
    }

    pub fn meets(&self, range: IpNet) -> bool {
        match &self.0[..] {
            [(_, only, _)] => holds(*only, range) || holds(range, *only),
            _ => !self.overlapping(range).is_empty(),
        }
    }

    /// Ranges nest or are apart, so what overlaps one starts inside it, or is an aligned block
    /// around it that starts earlier.
    pub fn overlapping(&self, range: IpNet) -> Vec<(IpNet, T)> {
        let Interval { ipv6, first, last } = range.into();
        let mut found = Vec::from_iter(self.starting(ipv6, first, last));
        let mut start = first;
        while start != 0 {
            // Without its lowest bit, an address is the start of the next such block.
            start &= start - 1;
            let around = Interval { ipv6, first: start, last: first };
            let at = self.0.partition_point(|(interval, ..)| *interval < around);
            let same_start = |(it, ..): &&(Interval, _, _)| (it.ipv6, it.first) == (ipv6, start);
            found.extend(self.0[at..].iter().take_while(same_start));
        }
        found.into_iter().map(|(_, range, item)| (*range, *item)).collect()
    }

    fn starting(&self, ipv6: bool, from: u128, to: u128) -> &[(Interval, IpNet, T)] {
        let start = self.0.partition_point(|(it, ..)| (it.ipv6, it.first) < (ipv6, from));
        let end = self.0.partition_point(|(it, ..)| (it.ipv6, it.first) <= (ipv6, to));
        &self.0[start..end]
    }
}
