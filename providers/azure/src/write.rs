//! A subnet PUT overwrites, and a Merge overwrites equal names, so every write follows a read.
//! A virtual network is never PUT: that can delete its subnets.

use std::sync::Arc;

use async_trait::async_trait;
use azure_mgmt_network::models as sdk;
use azure_mgmt_resources::models::{
    Tags as SdkTags, TagsPatchResource, tags_patch_resource::Operation,
};
use reqwest::StatusCode;
use subnetctl_core::{
    Calls, CloudError, CloudResult, ErrorKind, Network, NewSubnet, Provider, Site, Subnet,
    TagWrite, Tags, WriteAccess, Writer, Writers, required, tags,
};

use crate::Azure;
use crate::arm::Caller;
use crate::convert::NetworkId;
use crate::sdk::{Exchange, plain};

struct AzureWriter {
    access: WriteAccess,
    reading: Caller,
    writing: Caller,
    principal: String,
}

#[async_trait]
impl Writers for Azure {
    async fn writer(&self, access: WriteAccess) -> CloudResult<Arc<dyn Writer>> {
        let reading = self.reading(&Site::new(access.account(), None));
        let writing = Caller { identity: access.identity().clone(), ..reading.clone() };
        Ok(Arc::new(AzureWriter {
            principal: self.who_is(access.identity()).await?,
            access,
            reading,
            writing,
        }))
    }
}

fn taken(name: &str) -> CloudError {
    ErrorKind::Conflict.error(format!("a subnet named {name} exists already, and is left as it is"))
}

/// Retries a write together with the read that it rests on.
async fn retried<F: Future<Output = CloudResult<()>>>(attempt: impl Fn() -> F) -> CloudResult<()> {
    let mut attempts = 1;
    while let Err(error) = attempt().await {
        Calls::wait_to_retry(error, attempts).await?;
        attempts += 1;
    }
    Ok(())
}

impl AzureWriter {
    async fn merge(&self, network: &Network, tags: Tags) -> CloudResult<()> {
        if tags.is_empty() {
            return Ok(());
        }
        let exchange = Exchange::new(&self.writing, "tags.updateAtScope");
        let body = TagsPatchResource {
            operation: Some(Operation::Merge),
            properties: Some(SdkTags { tags: Some(serde_json::json!(tags)) }),
        };
        exchange
            .resources()?
            .tags_client()
            .update_at_scope(network.id.trim_start_matches('/'), body)
            .send()
            .await
            .map_err(plain)?;
        self.writing.follow(required(exchange.take_seen().last_write, "an answer")?).await
    }

    async fn write_entry(
        &self,
        network: &Network,
        subnet_name: &str,
        wanted: &Tags,
    ) -> CloudResult<()> {
        let entry =
            tags::entry_for(network.tags.as_ref().unwrap_or(&Tags::new()), subnet_name, wanted);
        self.merge(
            network,
            Tags::from_iter(
                entry.map_err(|conflict| ErrorKind::Refused.error(conflict.to_string()))?,
            ),
        )
        .await
    }

    async fn put(&self, new: &NewSubnet) -> CloudResult<()> {
        // Not every provider is known to honour `If-None-Match`.
        if self.reading.subnet(&new.network_id, &new.name).await?.is_some() {
            return Err(taken(&new.name));
        }
        let NetworkId { subscription, group, name } = NetworkId::parse(&new.network_id)?;
        let exchange = Exchange::new(&self.writing, "subnets.createOrUpdate");
        exchange
            .network()?
            .subnets_client()
            .create_or_update(group, name, &new.name, body(new), subscription)
            .send()
            .await
            .map_err(plain)?;
        let reply = required(exchange.take_seen().last_write, "an answer")?;
        if reply.status == StatusCode::OK {
            return Err(ErrorKind::Refused.error(format!(
                "Azure says that it replaced a subnet {}, which was made a moment before; the \
                 Activity Log shows by whom",
                new.name
            )));
        }
        self.writing.follow(reply).await
    }

    /// The entry comes first, so that the subnet has its tags from its first moment.
    async fn write_first_entry(&self, new: &NewSubnet, id: &str) -> CloudResult<()> {
        let (network, subnets) = self.reading.network(&new.network_id).await?;
        if subnets.iter().any(|subnet| subnet.id == id) {
            return Err(taken(&new.name));
        }
        self.write_entry(&network, &new.name, &new.tags).await
    }

    async fn write_tags(&self, write: &TagWrite) -> CloudResult<()> {
        let (network, subnets) = self.reading.network(&write.network_id).await?;
        if write.resource_id != network.id {
            let name = subnets
                .iter()
                .find(|subnet| subnet.id == write.resource_id)
                .and_then(|subnet| subnet.name.as_ref());
            let name = name.ok_or_else(|| {
                ErrorKind::NotFound.error(format!("{} is gone", write.resource_id))
            })?;
            return self.write_entry(&network, name, &write.tags).await;
        }
        let held = network.tags.clone().unwrap_or_default();
        for (key, value) in &write.tags {
            if let Some(other) = Provider::Azure
                .rules()
                .tag(&held, key)
                .filter(|held| !held.is_empty() && held != value)
            {
                return Err(ErrorKind::Refused
                    .error(format!("the network now has {key}={other}, which is never replaced")));
            }
        }
        self.merge(&network, write.tags.clone()).await
    }
}

fn body(new: &NewSubnet) -> sdk::Subnet {
    let reference =
        |id: &String| sdk::Resource { id: Some(id.clone()), ..sdk::Resource::default() };
    let delegation = |service: &String| sdk::Delegation {
        name: Some(service.replace('/', ".")),
        properties: Some(sdk::ServiceDelegationPropertiesFormat {
            service_name: Some(service.clone()),
            ..Default::default()
        }),
        ..sdk::Delegation::default()
    };
    let properties = sdk::SubnetPropertiesFormat {
        // Given both fields, Azure would take the singular alone.
        address_prefix: new.ipv6_cidr.is_none().then(|| new.cidr.to_string()),
        address_prefixes: new
            .ranges()
            .filter(|_| new.ipv6_cidr.is_some())
            .map(|range| range.to_string())
            .collect(),
        route_table: new
            .route_table
            .as_ref()
            .map(|id| sdk::RouteTable { resource: reference(id), ..Default::default() }),
        network_security_group: new
            .network_security_group
            .as_ref()
            .map(|id| sdk::NetworkSecurityGroup { resource: reference(id), ..Default::default() }),
        delegations: new.delegation.iter().map(delegation).collect(),
        // Left out, it would depend on the API version and on the network's age.
        default_outbound_access: Some(new.default_outbound_access.unwrap_or_default()),
        ..Default::default()
    };
    sdk::Subnet { properties: Some(properties), ..sdk::Subnet::default() }
}

#[async_trait]
impl Writer for AzureWriter {
    fn principal(&self) -> &str {
        &self.principal
    }

    async fn create_subnet(&self, new: &NewSubnet) -> CloudResult<Subnet> {
        let id = format!("{}/subnets/{}", new.network_id, new.name.to_ascii_lowercase());
        retried(|| self.write_first_entry(new, &id)).await?;
        retried(|| self.put(new)).await?;
        Ok(new.created(self.access.account(), id))
    }

    async fn set_tags(&self, write: &TagWrite) -> CloudResult<()> {
        retried(|| self.write_tags(write)).await
    }
}
