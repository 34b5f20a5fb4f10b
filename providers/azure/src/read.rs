use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use azure_core_mgmt::Continuable;
use azure_mgmt_network::models as sdk;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use subnetctl_core::{
    Account, CloudError, CloudResult, Directory, Identity, Network, PageGuard, Reader, Site,
    Snapshot, Subnet, required,
};

use crate::Azure;
use crate::arm::Caller;
use crate::convert::{self, NetworkId};
use crate::sdk::{Exchange, plain};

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
            .map(|id| directory.member(id))
            .collect())
    }

    async fn read(&self, site: &Site) -> CloudResult<Snapshot> {
        let (at, subscription) = (self.reading(site), &site.account.id);
        let exchange = Exchange::new(&at, "virtualNetworks.list");
        let client = exchange.network()?.virtual_networks_client();
        let mut listed = Vec::new();
        if site.account.resource_groups.is_empty() {
            listed = pages(client.list_all(subscription).into_stream()).await?;
        }
        for group in BTreeSet::from_iter(&site.account.resource_groups) {
            listed.extend(pages(client.list(group, subscription).into_stream()).await?);
        }
        let networks = listed
            .iter()
            .flat_map(|page| &page.value)
            .map(|network| convert::network(network, subscription));
        let reads: Vec<_> =
            networks.map(|converted| async { at.with_usage(converted?).await }).collect();
        let mut snapshot = Snapshot::default();
        for read in stream::iter(reads).buffered(USAGE_CALLS).try_collect::<Vec<_>>().await? {
            snapshot.networks.extend(read.networks);
            snapshot.subnets.extend(read.subnets);
            snapshot.notes.extend(read.notes);
        }
        let ipam_managed = exchange.take_seen().ipam_managed;
        snapshot
            .networks
            .iter_mut()
            .for_each(|network| network.ipam_managed = ipam_managed.contains(&network.id));
        Ok(snapshot)
    }

    async fn read_network(&self, site: &Site, network_id: &str) -> CloudResult<Snapshot> {
        let found = CloudError::allow_missing(self.reading(site).network(network_id).await)?;
        Ok(found
            .map(|(network, subnets)| Snapshot {
                networks: vec![network],
                subnets,
                ..Snapshot::default()
            })
            .unwrap_or_default())
    }

    async fn has_subnet(&self, site: &Site, subnet_id: &str) -> CloudResult<bool> {
        let name = subnet_id.rsplit('/').next().unwrap_or_default();
        Ok(self.reading(site).subnet(subnet_id, name).await?.is_some())
    }

    async fn principal(&self, site: &Site) -> CloudResult<String> {
        self.who_is(&site.account.read).await
    }
}

async fn pages<P: Continuable<Continuation = String>>(
    stream: impl Stream<Item = azure_core_mgmt::Result<P>>,
) -> CloudResult<Vec<P>> {
    let (mut stream, mut pages, mut guard) = (Box::pin(stream), Vec::new(), PageGuard::default());
    while let Some(page) = stream.try_next().await.map_err(plain)? {
        guard.next("an Azure listing", page.continuation())?;
        pages.push(page);
    }
    Ok(pages)
}

impl Azure {
    /// In plain REST: the SDK's model requires a `nextLink` that the last page lacks.
    pub(crate) async fn subscriptions(&self, identity: &Identity) -> CloudResult<Vec<String>> {
        let listed = self
            .calling_as(identity.clone())
            .list("subscriptions.list", "/subscriptions", &[("api-version", "2022-12-01")])
            .await?;
        let enabled = listed.iter().filter(|subscription| subscription["state"] == "Enabled");
        enabled
            .map(|subscription| {
                Ok(required(subscription["subscriptionId"].as_str(), "a subscription's id")?
                    .to_lowercase())
            })
            .collect()
    }
}

impl Caller {
    pub async fn network(&self, id: &str) -> CloudResult<(Network, Vec<Subnet>)> {
        let NetworkId { subscription, group, name } = NetworkId::parse(id)?;
        let exchange = Exchange::new(self, "virtualNetworks.get");
        let given = exchange
            .network()?
            .virtual_networks_client()
            .get(group, name, subscription)
            .await
            .map_err(plain)?;
        let (network, subnets) = convert::network(&given, subscription)?;
        Ok((
            Network { ipam_managed: !exchange.take_seen().ipam_managed.is_empty(), ..network },
            subnets,
        ))
    }

    pub async fn subnet(&self, network_id: &str, subnet: &str) -> CloudResult<Option<sdk::Subnet>> {
        let NetworkId { subscription, group, name } = NetworkId::parse(network_id)?;
        let client = Exchange::new(self, "subnets.get").network()?.subnets_client();
        CloudError::allow_missing(
            client.get(group, name, subnet, subscription).await.map_err(plain),
        )
    }

    async fn with_usage(
        &self,
        (network, mut subnets): (Network, Vec<Subnet>),
    ) -> CloudResult<Snapshot> {
        let mut notes = BTreeSet::new();
        if !subnets.is_empty() {
            let NetworkId { subscription, group, name } = NetworkId::parse(&network.id)?;
            let client = Exchange::new(self, "virtualNetworks.listUsage")
                .network()?
                .virtual_networks_client();
            // A network can go between the two calls.
            let listed = CloudError::allow_missing(
                pages(client.list_usage(group, name, subscription).into_stream()).await,
            );
            let listed = CloudError::allow_denied(listed, &mut notes, USAGE_DENIED)?
                .flatten()
                .unwrap_or_default();
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for usage in listed.iter().flat_map(|page| &page.value) {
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
        Ok(Snapshot { networks: vec![network], subnets, notes, ..Snapshot::default() })
    }
}
