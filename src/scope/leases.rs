//! `[leases.NAME]`: the terms on which jobs draw ranges without editing a file.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::ids::valid_name;
use super::{Claim, ClaimKind, Lease, NetworkName, Origin, carving};
use crate::support::error::{Error, Result};
use crate::support::{hash, text};

/// Leaves room for a zone in a subnet's name, which has at most 63 characters on Google Cloud.
const MAX_NAME_LENGTH: usize = 60;

#[derive(Clone, Debug)]
pub struct Terms {
    /// What each holder's claim is a copy of.
    pub template: Claim,
    /// The same for the template's `subnets` and `ipv6_pool`.
    pub parts: Vec<Claim>,
    pub ttl: Duration,
    pub quarantine: Option<Duration>,
}

impl Terms {
    /// The claims of one holder by name, for `ttl` or else for as long as the terms allow.
    pub fn claims_of(
        &self,
        holder: &str,
        ttl: Option<Duration>,
        now: Timestamp,
    ) -> Result<BTreeMap<String, Claim>> {
        let name = &self.template.name;
        check_holder(name, holder)?;
        let ttl = ttl.unwrap_or(self.ttl);
        if ttl > self.ttl {
            let (asked, most) = (text::duration(ttl), text::duration(self.ttl));
            let cause = format!("a lease of {name} lasts at most {most}, and not {asked}");
            return Err(Error::hinted(cause, "ask for less, and take it again to renew it"));
        }
        // Rounded up, so that the lease lasts no less than was asked.
        let start = Timestamp::from_second(now.as_second() + 1);
        let expires_at = start.and_then(|start| start.checked_add(ttl)).map_err(Error::new)?;
        let terms_digest = Some(hash::fingerprint(&(&self.template, &self.parts)));
        let origin = Origin::Lease(Lease {
            name: name.clone(),
            holder: holder.into(),
            expires_at,
            terms_digest,
        });
        let (whole, mut claims) = (Lease::claim_name(name, holder), BTreeMap::new());
        for template in self.parts.iter().chain([&self.template]) {
            let mut claim = Claim {
                name: whole.clone(),
                name_prefix: Some(format!("{}-{holder}", template.own_name())),
                origin: origin.clone(),
                ..template.clone()
            };
            if let Some(part) = template.part_name() {
                (claim.name, claim.part_of) = (format!("{whole}/{part}"), Some(whole.clone()));
                let own = NetworkName::OfClaim(whole.clone());
                match &mut claim.kind {
                    ClaimKind::Subnets(subnets) => subnets.network = own,
                    ClaimKind::Extension { network, .. } => *network = own,
                    ClaimKind::Network { .. } => {}
                }
            }
            claims.insert(claim.name.clone(), claim);
        }
        carving::order_zones(&mut claims);
        Ok(claims)
    }
}

pub fn check_holder(name: &str, holder: &str) -> Result<()> {
    let room = MAX_NAME_LENGTH.saturating_sub(name.len() + 1).max(1);
    if holder.len() <= room && valid_name(holder).is_ok() {
        return Ok(());
    }
    Err(Error::hinted(
        format!(
            "`{holder}` is not a holder's name, which is up to {room} letters, digits, `-`, `_` and `.`"
        ),
        "write it like pr-12",
    ))
}
