//! What was read of a range file, and the proof that it is all that the file names.

use std::collections::HashSet;

use ipnet::IpNet;
use subnetctl_core::Invalid;

use crate::formats::scan;

#[derive(Clone, Debug, PartialEq)]
pub struct OutsideRange {
    pub cidr: IpNet,
    pub description: Option<String>,
}

pub fn in_row(number: usize, hint: impl Into<String>) -> Invalid {
    Invalid::hinted(format!("row {number} cannot be read"), hint)
}

#[derive(Default)]
pub struct RangeListing {
    pub taken: Vec<OutsideRange>,
    /// A container only groups other prefixes.
    containers: HashSet<IpNet>,
}

impl RangeListing {
    pub fn add(&mut self, cidr: IpNet, is_container: bool, description: &str) {
        if is_container {
            // The scan finds only the address if the mask stands some columns away.
            self.containers.extend([cidr, cidr.network().into()]);
        } else {
            let words = Vec::from_iter(description.split_whitespace());
            let description = (!words.is_empty()).then(|| words.join(" "));
            self.taken.push(OutsideRange { cidr, description });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.taken.is_empty() && self.containers.is_empty()
    }

    /// The first of these lines to name a range that would look free, and what to do about it.
    pub fn first_lost<L>(
        &self,
        mut lines: impl Iterator<Item = (L, impl AsRef<str>)>,
    ) -> Option<(L, String)> {
        let taken = IpNet::aggregate(&self.taken.iter().map(|range| range.cidr).collect());
        let is_read = |range: IpNet| {
            let before = &taken[..taken.partition_point(|it| it.network() <= range.network())];
            before.last().is_some_and(|it| it.contains(&range)) || self.containers.contains(&range)
        };
        lines.find_map(|(location, line)| {
            let advice = scan::ranges(line.as_ref()).find_map(|found| match found {
                Ok(range) if is_read(range) => None,
                Ok(range) if range.prefix_len() == range.max_prefix_len() => {
                    Some(format!("{} is in no row's range, so give it a row", range.addr()))
                }
                Ok(range) => Some(format!("no row has all of {range}, so give it a row")),
                Err(address) => Some(format!("`{address}` is not an address, so correct")),
            })?;
            Some((location, advice + " or remove it"))
        })
    }
}
