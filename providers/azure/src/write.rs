//! A subnet PUT overwrites, and a Merge overwrites equal names, so every write follows a read.
//! A virtual network is never PUT: that can delete its subnets.
//!
//! Resource Manager keeps the case that it was last sent, so a write names everything as that read
//! spelt it.

use std::sync::Arc;

use async_trait::async_trait;
use azure_mgmt_network::models as sdk;
use reqwest::{Method, StatusCode};
use serde_json::json;
use subnetctl_core::{
    Calls, CloudError, CloudResult, ErrorKind, Network, NewSubnet, Provider, Site, Subnet,
    TagWrite, Tags, WriteAccess, Writer, Writers, tags,
};

use crate::arm::{Caller, json_body};
use crate::models::{API_VERSION, VirtualNetwork};
use crate::{Azure, convert};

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
async fn retried<T, F: Future<Output = CloudResult<T>>>(attempt: impl Fn() -> F) -> CloudResult<T> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        match attempt().await {
            Ok(value) => return Ok(value),
            Err(error) => Calls::wait_to_retry(error, attempts).await?,
        }
    }
}

impl AzureWriter {
    async fn merge(&self, network: &Network, tags: Tags) -> CloudResult<()> {
        if tags.is_empty() {
            return Ok(());
        }
        let id = network.spelt_id.as_deref().unwrap_or(&network.id);
        let path = format!("{id}/providers/Microsoft.Resources/tags/default");
        let url = self.writing.url(&path, &[("api-version", "2021-04-01")])?;
        let body = json_body(&json!({"operation": "Merge", "properties": {"tags": tags}}))?;
        let reply = self.writing.send("tags.updateAtScope", Method::PATCH, &url, body).await?;
        self.writing.follow(reply).await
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
        let id = format!("{}/subnets/{}", new.network_id, new.name);
        // Not every provider is known to honour `If-None-Match`.
        if let Some(found) = self.reading.subnet(&id.to_ascii_lowercase()).await? {
            // A superseded PUT can leave this behind, and after a conflict it would be adopted.
            let state = found.properties.and_then(|properties| properties.provisioning_state);
            if state == Some(sdk::ProvisioningState::Failed) {
                return Err(ErrorKind::Refused.error(format!(
                    "a subnet named {} exists in the state Failed; delete it, and apply again",
                    new.name
                )));
            }
            return Err(taken(&new.name));
        }
        let url = self.writing.url(&id, &[API_VERSION])?;
        let body = json_body(&body(new))?;
        let reply = self.writing.send("subnets.createOrUpdate", Method::PUT, &url, body).await?;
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
    async fn write_first_entry(&self, new: &NewSubnet, id: &str) -> CloudResult<VirtualNetwork> {
        let given = self.reading.virtual_network(&new.network_id).await?;
        let (network, subnets) = convert::network(&given, &self.access.account().id)?;
        if subnets.iter().any(|subnet| subnet.id == id) {
            return Err(taken(&new.name));
        }
        self.write_entry(&network, &new.name, &new.tags).await?;
        Ok(given)
    }

    /// The same subnet, with its ids as Azure spells them.
    async fn respelt(&self, new: &NewSubnet, network: &VirtualNetwork) -> NewSubnet {
        let mut spelt = new.clone();
        if let Some(id) = &network.resource.id {
            spelt.network_id.clone_from(id);
        }
        if let Some(id) = &new.route_table {
            let read = self.reading.get("routeTables.get", id, &[API_VERSION]).await;
            spelt.route_table = Some(spelling(id, read, network));
        }
        if let Some(id) = &new.network_security_group {
            let read = self.reading.get("networkSecurityGroups.get", id, &[API_VERSION]).await;
            spelt.network_security_group = Some(spelling(id, read, network));
        }
        spelt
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

/// An id as the resource itself spells it, or else as a subnet of the network does. Azure finds it
/// in any case, so a read that failed stops nothing.
fn spelling(id: &str, read: CloudResult<sdk::SubResource>, network: &VirtualNetwork) -> String {
    let subnets = network.subnets().iter().filter_map(|subnet| subnet.properties.as_ref());
    let in_use = subnets.flat_map(|it| it.route_table.iter().chain(&it.network_security_group));
    let mut known = read.iter().chain(in_use).filter_map(|it| it.id.as_deref());
    known.find(|spelt| spelt.eq_ignore_ascii_case(id)).unwrap_or(id).to_owned()
}

fn default_outbound_access(new: &NewSubnet) -> Option<bool> {
    match new.default_outbound_access {
        Some(chosen) => Some(chosen),
        // The service decides how its subnet reaches out, and some refuse a private one.
        None if new.delegation.is_some() => None,
        // Left out, it would depend on the API version and on the network's age.
        None => Some(false),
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
        address_prefixes: match new.ipv6_cidr {
            Some(_) => new.ranges().map(|range| range.to_string()).collect(),
            None => Vec::new(),
        },
        route_table: new
            .route_table
            .as_ref()
            .map(|id| sdk::RouteTable { resource: reference(id), ..Default::default() }),
        network_security_group: new
            .network_security_group
            .as_ref()
            .map(|id| sdk::NetworkSecurityGroup { resource: reference(id), ..Default::default() }),
        delegations: new.delegation.iter().map(delegation).collect(),
        default_outbound_access: default_outbound_access(new),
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
        let network = retried(|| self.write_first_entry(new, &id)).await?;
        let spelt = self.respelt(new, &network).await;
        retried(|| self.put(&spelt)).await?;
        Ok(new.created(self.access.account(), id))
    }

    async fn set_tags(&self, write: &TagWrite) -> CloudResult<()> {
        retried(|| self.write_tags(write)).await
    }
}
