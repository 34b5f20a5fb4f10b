use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use azure_mgmt_network::models as sdk;
use futures::future::join;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use subnetctl_core::{
    Account, CloudError, CloudResult, Directory, Hub, Identity, Listing, Network, Reader, Routes,
    Site, Subnet, required,
};

use crate::Azure;
use crate::arm::{Caller, scopes};
use crate::convert::{self, NetworkId};
use crate::models::{self, API_VERSION, VirtualHub, VirtualNetwork};
use crate::routes::gateway_hints;

const HUBS_DENIED: &str = "Microsoft.Network/virtualHubs/read is denied, so new ranges cannot be \
                           checked against the hubs of a Virtual WAN; grant it to the read \
                           identity";
const USAGE_DENIED: &str =
    "Microsoft.Network/virtualNetworks/usages/read is denied, so free addresses are unknown there";
/// Usage costs a call for each network.
const USAGE_CALLS: usize = 6;

#[async_trait]
impl Reader for Azure {
    async fn members(&self, directory: &Directory) -> CloudResult<Vec<Account>> {
        Ok(self
            .subscriptions(&directory.list_as)
            .await?
            .iter()
            .map(|(id, name)| directory.named_member(id, name.as_deref()))
            .collect())
    }

    async fn read(&self, site: &Site) -> CloudResult<Listing> {
        let at = self.reading(site);
        let (networks, hubs) = join(at.networks(&site.account), at.hubs(&site.account.id)).await;
        let mut listing = networks?;
        match CloudError::allow_denied(hubs, &mut listing.notes, HUBS_DENIED)? {
            Some(hubs) => listing.hubs = hubs,
            None => listing.hubs_unknown = true,
        }
        listing.gateway_hints = gateway_hints(&listing);
        Ok(listing)
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Listing> {
        let found = CloudError::allow_missing(self.reading(site).network(network_id).await)?;
        let mut listing = found
            .map(|(network, subnets)| Listing {
                networks: vec![network],
                subnets,
                ..Listing::default()
            })
            .unwrap_or_default();
        listing.gateway_hints = gateway_hints(&listing);
        Ok(listing)
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        Ok(self.reading(site).subnet(subnet_id).await?.is_some())
    }

    async fn principal(&self, site: &Site) -> CloudResult<String> {
        self.who_is(&site.account.read).await
    }

    async fn routes(&self, site: &Site, hints: &BTreeSet<String>) -> CloudResult<Routes> {
        self.reading(site).routes(&site.account, hints).await
    }

    async fn unread_links(&self, site: &Site, network_id: &str) -> CloudResult<Vec<String>> {
        self.reading(site).unread_links(network_id).await
    }
}

impl Azure {
    pub(crate) async fn subscriptions(
        &self,
        identity: &Identity,
    ) -> CloudResult<Vec<(String, Option<String>)>> {
        let listed: Vec<Value> = self
            .calling_as(identity.clone())
            .list("subscriptions.list", "/subscriptions", &[("api-version", "2022-12-01")])
            .await?;
        // One that is `Warned` or `PastDue` still runs its networks.
        let has_ended = |it: &Value| it["state"] == "Disabled" || it["state"] == "Deleted";
        listed
            .iter()
            .filter(|subscription| !has_ended(subscription))
            .map(|subscription| {
                let id = required(subscription["subscriptionId"].as_str(), "a subscription's id")?;
                Ok((id.to_lowercase(), subscription["displayName"].as_str().map(str::to_owned)))
            })
            .collect()
    }
}

impl Caller {
    pub async fn virtual_network(&self, id: &str) -> CloudResult<VirtualNetwork> {
        NetworkId::parse(id)?;
        self.get("virtualNetworks.get", id, &[API_VERSION]).await
    }

    pub async fn network(&self, id: &str) -> CloudResult<(Network, Vec<Subnet>)> {
        convert::network(&self.virtual_network(id).await?, &self.target.account)
    }

    pub async fn subnet(&self, id: &str) -> CloudResult<Option<models::Subnet>> {
        NetworkId::parse(id)?;
        CloudError::allow_missing(self.get("subnets.get", id, &[API_VERSION]).await)
    }

    async fn networks(&self, account: &Account) -> CloudResult<Listing> {
        let mut listed: Vec<VirtualNetwork> = Vec::new();
        for scope in scopes(account) {
            let path = format!("{scope}/providers/Microsoft.Network/virtualNetworks");
            listed.append(&mut self.list("virtualNetworks.list", &path, &[API_VERSION]).await?);
        }
        let mut reads = Vec::new();
        for given in listed {
            reads.push(self.with_usage(convert::network(&given, &account.id)?));
        }
        let mut listing = Listing::default();
        for read in stream::iter(reads).buffered(USAGE_CALLS).try_collect::<Vec<_>>().await? {
            listing.networks.extend(read.networks);
            listing.subnets.extend(read.subnets);
            listing.notes.extend(read.notes);
        }
        Ok(listing)
    }

    async fn hubs(&self, subscription: &str) -> CloudResult<Vec<Hub>> {
        let path = format!("/subscriptions/{subscription}/providers/Microsoft.Network/virtualHubs");
        let listed: Vec<VirtualHub> = self.list("virtualHubs.list", &path, &[API_VERSION]).await?;
        listed.iter().filter_map(|hub| convert::hub(hub, subscription).transpose()).collect()
    }

    async fn with_usage(
        &self,
        (network, mut subnets): (Network, Vec<Subnet>),
    ) -> CloudResult<Listing> {
        let mut notes = BTreeSet::new();
        if !subnets.is_empty() {
            let path = format!("{}/usages", network.id);
            let listed: CloudResult<Vec<sdk::VirtualNetworkUsage>> =
                self.list("virtualNetworks.listUsage", &path, &[API_VERSION]).await;
            // A network can go between the two calls.
            let listed = CloudError::allow_missing(listed);
            let listed = CloudError::allow_denied(listed, &mut notes, USAGE_DENIED)?
                .flatten()
                .unwrap_or_default();
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for usage in &listed {
                by_name
                    .entry(
                        usage
                            .id
                            .as_deref()
                            .and_then(|id| id.rsplit('/').next())
                            .map(str::to_lowercase),
                    )
                    .or_default()
                    .push(usage);
            }
            for subnet in &mut subnets {
                let usages = by_name.remove(&subnet.name.as_deref().map(str::to_lowercase));
                convert::add_usage(subnet, &usages.unwrap_or_default());
            }
        }
        Ok(Listing { networks: vec![network], subnets, notes, ..Listing::default() })
    }
}
