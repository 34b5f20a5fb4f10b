//! One set of clients for every project and identity, and what they have fetched.

use std::collections::HashMap;
use std::sync::Arc;

use futures::TryFutureExt;
use google_cloud_auth::credentials::{
    CacheableResource, Credentials, CredentialsProvider, EntityTag,
};
use google_cloud_auth::errors::CredentialsError;
use google_cloud_compute_v1::client as compute;
use google_cloud_gax::retry_policy::NeverRetry;
use google_cloud_resourcemanager_v3::client as manager;
use google_cloud_resourcemanager_v3::model::TagKey;
use http::{Extensions, HeaderMap};
use reqwest::RequestBuilder;
use serde_json::Value;
use subnetctl_core::{Calls, CloudResult, ErrorKind, Provider, Renewing, Target};
use tokio::sync::{Mutex, OnceCell};

use crate::error;
use crate::hosts::{Api, Audience};

#[derive(Clone)]
pub struct Gcp(pub(crate) Arc<Shared>);

pub struct Shared {
    pub calls: Arc<Calls>,
    pub own_tokens: Renewing<Audience, HeaderMap>,
    /// By service account.
    pub impersonated_tokens: Renewing<(String, Audience), HeaderMap>,
    /// By project and short name: the key, if there is one, and where a new one would go.
    pub tag_keys: Renewing<(String, String), (Option<TagKey>, String)>,
    clients: Clients,
}

tokio::task_local! {
    /// The SDK binds credentials to a client, and a client to a pool of connections. With the
    /// credentials here instead, a hundred service accounts share one pool.
    pub static HEADERS: HeaderMap;
}

#[derive(Debug)]
struct OfCurrentCall;

impl CredentialsProvider for OfCurrentCall {
    async fn headers(
        &self,
        _: Extensions,
    ) -> Result<CacheableResource<HeaderMap>, CredentialsError> {
        let data = HEADERS
            .try_with(HeaderMap::clone)
            .map_err(|error| CredentialsError::from_source(false, error))?;
        Ok(CacheableResource::New { entity_tag: EntityTag::new(), data })
    }

    async fn universe_domain(&self) -> Option<String> {
        None
    }
}

pub fn caller_target() -> Target {
    Target::caller(Provider::Gcp)
}

/// Defines [`Clients`], each of which is built at first use.
macro_rules! clients {
    ($($name:ident: $client:ty = $api:ident,)*) => {
        #[derive(Default)]
        struct Clients {
            http: OnceCell<reqwest::Client>,
            tag_bindings: Mutex<HashMap<String, Arc<manager::TagBindings>>>,
            $($name: OnceCell<$client>,)*
        }

        impl Gcp {
            $(pub(crate) async fn $name(&self) -> CloudResult<&$client> {
                self.0.clients.$name.get_or_try_init(|| build!($client, Api::$api)).await
            })*
        }
    };
}

macro_rules! build {
    ($client:ty, $api:expr) => {
        <$client>::builder()
            .with_endpoint($api.base_url())
            .with_credentials(Credentials::from(OfCurrentCall))
            .with_retry_policy(NeverRetry)
            .build()
            .map_err(|error| error::unreachable(&error))
    };
}

clients! {
    networks: compute::Networks = Compute,
    subnetworks: compute::Subnetworks = Compute,
    routes: compute::Routes = Compute,
    operations: compute::RegionOperations = Compute,
    projects: manager::Projects = ResourceManager,
    folders: manager::Folders = ResourceManager,
    tag_keys: manager::TagKeys = ResourceManager,
    tag_values: manager::TagValues = ResourceManager,
}

impl Gcp {
    pub fn new(calls: Arc<Calls>) -> Self {
        let (own_tokens, impersonated_tokens, tag_keys, clients) = Default::default();
        Self(Arc::new(Shared { calls, own_tokens, impersonated_tokens, tag_keys, clients }))
    }

    pub(crate) async fn http(&self) -> CloudResult<&reqwest::Client> {
        let build = || async {
            reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()
        };
        self.0.clients.http.get_or_try_init(build).await.map_err(|error| error::unreachable(&error))
    }

    pub(crate) async fn tag_bindings(
        &self,
        region: &str,
    ) -> CloudResult<Arc<manager::TagBindings>> {
        // The region becomes a part of a host's name.
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(ErrorKind::Malformed.error(format!("`{region}` is not a region")));
        }
        let api = Api::TagBindings { region };
        let mut known = self.0.clients.tag_bindings.lock().await;
        if let Some(client) = known.get(&api.base_url()) {
            return Ok(Arc::clone(client));
        }
        let client = Arc::new(build!(manager::TagBindings, api).await?);
        known.insert(api.base_url(), Arc::clone(&client));
        Ok(client)
    }
}

/// Gives the JSON object of a successful reply.
pub async fn send(request: RequestBuilder) -> CloudResult<Value> {
    let reply = request.send().await.map_err(|error| error::unreachable(&error))?;
    let (status, body) =
        (reply.status(), reply.bytes().await.map_err(|error| error::unreachable(&error))?);
    if !status.is_success() {
        return Err(error::from_reply(status.as_u16(), &body));
    }
    let object = serde_json::from_slice(&body).map(Value::Object);
    object.map_err(|error| {
        ErrorKind::Malformed.error(format!("Google Cloud's reply cannot be read: {error}"))
    })
}
