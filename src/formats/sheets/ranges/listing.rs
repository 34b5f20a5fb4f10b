//! What was read of a range file, and the proof that it is all that the file names.

use std::collections::HashSet;

use ipnet::IpNet;
use subnetctl_core::Invalid;

use crate::formats::scan;

const MAX_RANGES: usize = 1_000_000;
/// Each range of a row has its own copy, so a longer one is cut.
const MAX_DESCRIPTION: usize = 500;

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
    count: usize,
}

impl RangeListing {
    pub fn add_row(
        &mut self,
        cidrs: &[IpNet],
        is_container: bool,
        description: &str,
    ) -> Result<(), Invalid> {
        self.count += cidrs.len();
        if self.count > MAX_RANGES {
            let cause = format!("it has more than the limit of {MAX_RANGES} ranges");
            return Err(Invalid::hinted(cause, "list the larger ranges that they lie in"));
        }
        if is_container {
            // The scan finds only the address if the mask stands some columns away.
            self.containers.extend(cidrs.iter().flat_map(|cidr| [*cidr, cidr.network().into()]));
        } else {
            let words = Vec::from_iter(description.split_whitespace()).join(" ");
            let description =
                (!words.is_empty()).then(|| words.chars().take(MAX_DESCRIPTION).collect());
            let range = |&cidr| OutsideRange { cidr, description: description.clone() };
            self.taken.extend(cidrs.iter().map(range));
        }
        Ok(())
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
