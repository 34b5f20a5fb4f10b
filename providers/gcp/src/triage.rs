use async_trait::async_trait;
use subnetctl_core::evidence::{Evidence, EvidenceReader, Inquiry};
use subnetctl_core::{ErrorKind, Network, Reader, Site, shell};

use crate::Gcp;
use crate::convert::{AUTO_MODE_RANGE, last_part};
use crate::tags::Taggable;

#[async_trait]
impl EvidenceReader for Gcp {
    async fn evidence(&self, site: &Site, inquiry: &Inquiry<'_>) -> Evidence {
        let Some(network) = inquiry.network else { return Evidence::from_inventory(inquiry) };
        // The scope's regions hide subnetworks that would go with the network all the same.
        let whole = match site.account.regions {
            None => None,
            Some(_) => match self.read_network(site, &network.id).await {
                Ok(snapshot) => Some(snapshot.subnets),
                Err(error) => return Evidence::unknown(&error),
            },
        };
        let subnets = whole.as_ref().map_or(inquiry.subnets.clone(), Vec::from_iter);
        let inquiry = Inquiry { subnets, ..inquiry.clone() };
        let made = self.reading(site).network(&network.id).await;
        let current_tags = match made.as_ref().ok().filter(|_| network.tags_may_lag) {
            Some(it) => Some(
                self.reading(site)
                    .effective_tags(&Taggable::new(&network.id, &network.region, it.id))
                    .await
                    .map(|bound| bound.tags),
            ),
            None => None,
        };
        let mut evidence = Evidence::from_inventory(&inquiry);
        if !network.cidrs.is_empty() {
            evidence.workloads =
                Err(ErrorKind::Refused.error("a legacy network does not report its usage"));
        }
        Evidence {
            current_tags,
            oldest: made
                .map(|it| Some(("the network".into(), it.creation_timestamp?.parse().ok()?))),
            teardown: teardown(network, &inquiry),
            ..evidence
        }
    }
}

/// Only ever printed. What else the network holds is listed by the script itself.
fn teardown(network: &Network, inquiry: &Inquiry<'_>) -> Vec<String> {
    let gcloud = |words: &[&str]| {
        shell::command(
            [&["gcloud", "compute"], words, &["--project", &network.account, "--quiet"]].concat(),
        )
    };
    let in_network = format!("network~/networks/{}$", last_part(&network.id));
    let each = |kind: &str, filter: &str| {
        let list = gcloud(&[kind, "list", "--filter", filter, "--uri"]);
        format!("for it in $({list}); do {} \"$it\"; done", gcloud(&[kind, "delete"]))
    };
    let mut lines = vec![
        each("firewall-rules", &in_network),
        each("routers", &in_network),
        each("routes", &format!("{in_network} AND -nextHopNetwork:*")),
        each("addresses", &in_network),
    ];
    // The subnets of an auto-mode network cannot be deleted, and go with it.
    let is_auto =
        network.reserved_ranges.iter().flatten().any(|range| range.to_string() == AUTO_MODE_RANGE);
    for subnet in inquiry.subnets.iter().filter(|_| !is_auto) {
        lines.push(gcloud(&[
            "networks",
            "subnets",
            "delete",
            last_part(&subnet.id),
            "--region",
            &subnet.region,
        ]));
    }
    lines.push(gcloud(&["networks", "delete", last_part(&network.id)]));
    lines
}
