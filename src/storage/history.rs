//! How many addresses each subnet had free, day by day.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use subnetctl_core::Subnet;

use super::versioned::{FormatVersion, Versioned};

const DAY_SECONDS: i64 = 24 * 60 * 60;
const KEPT_SECONDS: i64 = 30 * DAY_SECONDS;

/// Seconds since 1970, and the addresses that were free then.
pub type Sample = (i64, u64);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct UsageHistory {
    format_version: FormatVersion,
    /// Oldest first.
    pub subnets: BTreeMap<String, Vec<Sample>>,
}

impl Versioned for UsageHistory {
    const CURRENT: FormatVersion = FormatVersion(1);

    fn format_version(&self) -> FormatVersion {
        self.format_version
    }
}

impl UsageHistory {
    /// Adds each subnet's first sample of the day, and says whether there was one.
    pub fn record<'a>(
        &mut self,
        subnets: impl Iterator<Item = &'a Subnet>,
        now: Timestamp,
    ) -> bool {
        let now = now.as_second();
        let mut added = false;
        for subnet in subnets {
            let Some(available) = subnet.available_ips else { continue };
            let last = self.subnets.get(&subnet.id).and_then(|samples| samples.last());
            if last.is_none_or(|(at, _)| at / DAY_SECONDS < now / DAY_SECONDS) {
                self.subnets.entry(subnet.id.clone()).or_default().push((now, available));
                added = true;
            }
        }
        self.subnets.retain(|_, samples| {
            samples.retain(|(at, _)| now.saturating_sub(*at) <= KEPT_SECONDS);
            !samples.is_empty()
        });
        added
    }
}
