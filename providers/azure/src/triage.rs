use async_trait::async_trait;
use jiff::Timestamp;
use subnetctl_core::evidence::{Evidence, EvidenceReader, Inquiry};
use subnetctl_core::{CloudResult, Site, shell};

use crate::Azure;
use crate::arm::Caller;
use crate::convert::NetworkId;

#[async_trait]
impl EvidenceReader for Azure {
    async fn evidence(&self, site: &Site, inquiry: &Inquiry<'_>) -> Evidence {
        let mut evidence = Evidence::from_inventory(inquiry);
        if let Some(network) = inquiry.network {
            evidence.oldest = self
                .reading(site)
                .created_at(&network.id)
                .await
                .map(|at| Some(("the network".into(), at?)));
            // Only ever printed. Each command waits for its own end.
            let subnets = inquiry.subnets.iter().map(|it| {
                shell::command(["az", "network", "vnet", "subnet", "delete", "--ids", &it.id])
            });
            evidence.teardown = subnets
                .chain([shell::command(["az", "network", "vnet", "delete", "--ids", &network.id])])
                .collect();
        }
        evidence
    }
}

impl Caller {
    /// Only the generic listing of resources has the date.
    async fn created_at(&self, network_id: &str) -> CloudResult<Option<Timestamp>> {
        let NetworkId { subscription, group, .. } = NetworkId::parse(network_id)?;
        let path = format!("/subscriptions/{subscription}/resourceGroups/{group}/resources");
        let query = [
            ("api-version", "2021-04-01"),
            ("$expand", "createdTime"),
            ("$filter", "resourceType eq 'Microsoft.Network/virtualNetworks'"),
        ];
        let listed = self.list("resources.listByResourceGroup", &path, &query).await?;
        let found = listed
            .iter()
            .find(|it| it["id"].as_str().is_some_and(|id| id.eq_ignore_ascii_case(network_id)));
        Ok(found.and_then(|it| it["createdTime"].as_str()?.parse().ok()))
    }
}
