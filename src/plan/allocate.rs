//! Picks ranges: first fit, lowest address first.

use ipnet::IpNet;
use subnetctl_core::{AddressSet, cidr};

use super::{Attempt, Reason, invalid};
use crate::scope::Pool;
use crate::space::{Holder, Space};
use crate::support::text;

#[derive(Clone, Copy, Debug)]
pub enum Want {
    Length(u8),
    Exact(IpNet),
}

impl Want {
    pub fn length(self) -> u8 {
        match self {
            Self::Length(length) => length,
            Self::Exact(range) => range.prefix_len(),
        }
    }

    pub fn is_met_by(self, range: IpNet) -> bool {
        match self {
            Self::Length(length) => range.prefix_len() == length,
            Self::Exact(exact) => range == exact,
        }
    }
}

impl std::fmt::Display for Want {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Length(length) => write!(f, "a /{length}"),
            Self::Exact(range) => range.fmt(f),
        }
    }
}

/// The blocks that a range must lie in one of. Neighbours are not merged, because a subnet cannot
/// span two blocks of its network.
#[derive(Clone, Debug)]
pub struct Bounds(Vec<IpNet>);

impl Bounds {
    pub fn new(blocks: impl IntoIterator<Item = IpNet>) -> Self {
        let mut blocks: Vec<_> = blocks.into_iter().collect();
        blocks.sort();
        Self(blocks)
    }

    /// What of the bounds lies in `limits`. No limits leave them as they are.
    #[must_use]
    pub fn confined_to(self, limits: &[IpNet]) -> Self {
        if limits.is_empty() {
            return self;
        }
        let limits = AddressSet::from_iter(limits.iter().copied());
        Self::new(self.0.iter().flat_map(|bound| limits.blocks_in(*bound)))
    }

    #[must_use]
    pub fn family(&self, ipv4: bool) -> Self {
        Self(self.0.iter().copied().filter(|bound| cidr::is_ipv4(bound) == ipv4).collect())
    }

    #[must_use]
    pub fn without(&self, holes: &[IpNet]) -> Self {
        let rest = |bound: &IpNet| AddressSet::from_iter([*bound]).without(holes.iter().copied());
        Self::new(self.0.iter().flat_map(|bound| rest(bound).blocks()))
    }

    pub fn first(&self) -> Option<IpNet> {
        self.0.first().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn hold(&self, range: IpNet) -> bool {
        self.0.iter().any(|bound| bound.contains(&range))
    }

    pub fn overlap(&self, range: IpNet) -> bool {
        self.0.iter().any(|bound| cidr::overlap(*bound, range))
    }

    pub fn lie_in(&self, range: IpNet) -> bool {
        self.0.iter().all(|bound| range.contains(bound))
    }
}

impl std::fmt::Display for Bounds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&if self.0.is_empty() {
            "no range at all".into()
        } else {
            text::some_of(&self.0)
        })
    }
}

pub fn check_pool_allows(name: &str, pool: &Pool, length: u8) -> Attempt<()> {
    let (min, max) = (pool.min_prefix_length.unwrap_or(0), pool.max_prefix_length.unwrap_or(128));
    if (min..=max).contains(&length) {
        return Ok(());
    }
    let (word, limit) = if length < min { ("larger", min) } else { ("smaller", max) };
    Err(invalid(format!(
        "the pool {name} gives nothing {word} than a /{limit}; ask for another size than /{length}"
    )))
}

/// The search for one range. It takes nothing, so neither does a claim that is blocked halfway.
pub struct Search<'s, 'a> {
    pub space: &'s Space<'a>,
    pub bounds: &'s Bounds,
    /// The network, the reservation or the pool, for messages.
    pub place: &'s str,
    /// What this claim has picked already.
    pub picked: &'s [IpNet],
    /// Destinations of routes that a range may not cover.
    pub routes: &'s [IpNet],
}

impl<'a> Search<'_, 'a> {
    /// An exact range may lie on what `is_own`, such as the claim's own quarantine.
    pub fn pick(&self, want: Want, is_own: impl Fn(Holder<'a>) -> bool) -> Attempt<IpNet> {
        match want {
            Want::Length(length) => self.first_fit(length),
            Want::Exact(range) => self.exactly(range, is_own),
        }
    }

    fn obstacles(&self, length: u8) -> impl Iterator<Item = IpNet> {
        let routes = self.routes.iter().filter(move |route| route.prefix_len() >= length);
        self.picked.iter().chain(routes).copied()
    }

    fn first_fit(&self, length: u8) -> Attempt<IpNet> {
        let (Self { space, bounds, place, .. }, anywhere) = (self, AddressSet::everything());
        let open = anywhere.clone().without(self.obstacles(length));
        if let Some(range) = bounds.0.iter().find_map(|it| space.first_fit(length, *it, &open)) {
            return Ok(range);
        }
        Err(Reason::NoSpace.because(match space.largest_in(&bounds.0, &anywhere) {
            Some(largest) if largest.prefix_len() <= length => format!(
                "not every /{length} that it needs is free in {place}; the largest free block is \
                 {largest}"
            ),
            Some(largest) => {
                format!("no free /{length} in {place}; the largest free block is {largest}")
            }
            None => match self.sole_holder() {
                Some(holder) => format!("no free /{length} in {place}; {bounds} lies in {holder}"),
                None => format!("no free /{length} in {place}; nothing is free in {bounds}"),
            },
        }))
    }

    fn sole_holder(&self) -> Option<String> {
        let first = *self.bounds.0.first()?;
        let (taken, holder) = self.space.obstacle(first, |taken, _| self.bounds.lie_in(taken))?;
        Some(format!("{taken} of {holder}"))
    }

    fn exactly(&self, range: IpNet, is_own: impl Fn(Holder<'a>) -> bool) -> Attempt<IpNet> {
        let Self { space, bounds, place, .. } = self;
        if !bounds.hold(range) {
            return Err(invalid(format!(
                "{range} is outside what {place} offers this claim, which is {bounds}"
            )));
        }
        if let Some((taken, holder)) = space.obstacle(range, |_, holder| !is_own(holder)) {
            let reason =
                if let Holder::Barred(_) = holder { Reason::Invalid } else { Reason::RangeTaken };
            return Err(reason
                .because(format!("{range} overlaps {taken} of {holder}; choose another range")));
        }
        match self.obstacles(range.prefix_len()).find(|other| cidr::overlap(*other, range)) {
            Some(other) => Err(Reason::RangeTaken.because(format!(
                "{range} overlaps {other}, which is in use; choose another range"
            ))),
            None => Ok(range),
        }
    }
}
