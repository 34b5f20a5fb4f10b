//! The ranges that Azure was told lie behind VPN sites and local network gateways. What a gateway
//! learns over BGP takes an action that a reader may not run.

use std::collections::BTreeSet;

use azure_core_mgmt::util::deserialize_null_as_default as or_default;
use serde::Deserialize;
use serde_json::Value;
use subnetctl_core::{Account, CloudError, CloudResult, Listing, Routes, Subnet, cidr, required};

use crate::arm::{Caller, scopes};
use crate::models::{API_VERSION, AddressSpace, WithProperties};
use crate::triage::gateways;

const SITES_DENIED: &str = "Microsoft.Network/vpnSites/read is denied, so new ranges cannot be \
                            checked against a VPN site; grant it to the read identity";
const GATEWAYS_DENIED: &str = "Microsoft.Network/localNetworkGateways/read or \
                               Microsoft.Resources/subscriptions/resources/read is denied, so new \
                               ranges cannot be checked against a local network gateway's; grant \
                               both to the read identity";

/// A VPN site, or a local network gateway.
type Premises = WithProperties<PremisesProperties>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PremisesProperties {
    #[serde(default, deserialize_with = "or_default", alias = "localNetworkAddressSpace")]
    address_space: AddressSpace,
}

/// The hubs, and the networks that have a subnet for gateways.
pub fn gateway_hints(listing: &Listing) -> BTreeSet<String> {
    let is_for_gateways = |subnet: &&Subnet| subnet.id.ends_with("/subnets/gatewaysubnet");
    let networks = listing.subnets.iter().filter(is_for_gateways).map(|it| &it.network_id);
    networks.chain(listing.hubs.iter().map(|hub| &hub.id)).cloned().collect()
}

fn is_hub(id: &str) -> bool {
    id.contains("/virtualhubs/")
}

/// The id of the resource group that a resource is in.
fn group_of(id: &str) -> Option<String> {
    id.to_lowercase().rsplit_once("/providers/").map(|(group, _)| group.to_owned())
}

fn add(routes: &mut Routes, listed: &[Premises], about: &str) -> CloudResult<()> {
    for premises in listed {
        let id = required(premises.resource.id.as_ref(), "a site's id")?.to_ascii_lowercase();
        let properties = required(premises.properties.as_ref(), "a site's properties")?;
        for prefix in properties.address_space.prefixes() {
            routes.add(&id, None, cidr::from_cloud(prefix)?, about);
        }
    }
    Ok(())
}

impl Caller {
    pub async fn routes(&self, account: &Account, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        let mut routes = Routes::default();
        if hints.iter().any(|id| is_hub(id)) {
            let path =
                format!("/subscriptions/{}/providers/Microsoft.Network/vpnSites", account.id);
            let sites: CloudResult<Vec<Premises>> =
                self.list("vpnSites.list", &path, &[API_VERSION]).await;
            let sites = CloudError::allow_denied(sites, &mut routes.notes, SITES_DENIED)?;
            add(&mut routes, &sites.unwrap_or_default(), "a VPN site")?;
        }
        // A local network gateway is mostly beside the network that connects to it.
        let mut groups: BTreeSet<String> =
            hints.iter().filter(|id| !is_hub(id)).filter_map(|id| group_of(id)).collect();
        if groups.is_empty() {
            return Ok(routes);
        }
        let others = self.groups_with_local_gateways(account).await;
        let others = CloudError::allow_denied(others, &mut routes.notes, GATEWAYS_DENIED)?;
        groups.extend(others.unwrap_or_default());
        for group in groups {
            let path = format!("{group}/providers/Microsoft.Network/localNetworkGateways");
            let listed: CloudResult<Vec<Premises>> =
                self.list("localNetworkGateways.list", &path, &[API_VERSION]).await;
            let listed = CloudError::allow_missing(listed);
            let listed = CloudError::allow_denied(listed, &mut routes.notes, GATEWAYS_DENIED)?;
            add(&mut routes, &listed.flatten().unwrap_or_default(), "a local network gateway")?;
        }
        Ok(routes)
    }

    /// A mesh lists no members here, and a gateway does not show a reader what it has learned.
    pub async fn unread_links(&self, network_id: &str) -> CloudResult<Vec<String>> {
        let (network, meshes) = futures::future::try_join(
            self.virtual_network(network_id),
            self.connectivity_configurations(network_id),
        )
        .await?;
        Ok(meshes.into_iter().chain(gateways(&network)).map(|item| item.id).collect())
    }

    /// The ranges of local network gateways can be listed only group by group.
    async fn groups_with_local_gateways(&self, account: &Account) -> CloudResult<Vec<String>> {
        if !account.resource_groups.is_empty() {
            return Ok(scopes(account).iter().map(|group| group.to_lowercase()).collect());
        }
        let path = format!("/subscriptions/{}/resources", account.id);
        let query = [
            ("api-version", "2021-04-01"),
            ("$filter", "resourceType eq 'Microsoft.Network/localNetworkGateways'"),
        ];
        let listed: Vec<Value> = self.list("resources.list", &path, &query).await?;
        let group = |resource: &Value| {
            required(resource["id"].as_str().and_then(group_of), "a resource's id")
        };
        listed.iter().map(group).collect()
    }
}
