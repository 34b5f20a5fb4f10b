//! Collisions among what two sides reach, where thousands of networks can have one range.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use super::collision::{Collision, Reached};
use crate::scope::Scope;

/// Several on one side that meet several on the other are one group, and the rest are pairs.
pub fn among<'a>(
    scope: &Scope,
    sides: [&[&Reached<'a>]; 2],
    reused: &mut BTreeSet<IpNet>,
) -> Vec<Collision<'a>> {
    let by_range = sides.map(|members| {
        let mut by_range = BTreeMap::<IpNet, BTreeSet<usize>>::new();
        for (at, member) in members.iter().enumerate() {
            member.ranges.iter().for_each(|it| _ = by_range.entry(*it).or_default().insert(at));
        }
        by_range
    });
    let mut groups = BTreeMap::<[Vec<usize>; 2], BTreeSet<IpNet>>::new();
    for side in [0, 1] {
        let mut add = |outer, inner, ranges: &[IpNet]| {
            let members = if side == 0 { [outer, inner] } else { [inner, outer] };
            groups.entry(members).or_default().extend(ranges);
        };
        for (outer, holders) in &by_range[side] {
            let mut inside = BTreeMap::<usize, Vec<IpNet>>::new();
            for (&range, members) in by_range[1 - side].range(*outer..=outer.broadcast().into()) {
                if scope.checks.is_reused(range) {
                    reused.insert(range);
                } else if side == 0 || range != *outer {
                    members.iter().for_each(|at| inside.entry(*at).or_default().push(range));
                }
            }
            if holders.len() > 1 && inside.len() > 1 {
                let (members, ranges): (Vec<_>, Vec<_>) = inside.into_iter().unzip();
                add(holders.iter().copied().collect(), members, &ranges.concat());
                continue;
            }
            for (member, ranges) in inside {
                holders.iter().for_each(|holder| add(vec![*holder], vec![member], &ranges));
            }
        }
    }
    let collision = |(members, ranges): ([Vec<usize>; 2], _)| {
        let [(a, more_a), (b, more_b)] = [0, 1].map(|side| {
            let place = |at: &usize| sides[side][*at].place;
            (place(&members[side][0]), members[side][1..].iter().map(place).collect())
        });
        Collision { a, b, ranges, more_a, more_b }
    };
    groups.into_iter().map(collision).collect()
}
