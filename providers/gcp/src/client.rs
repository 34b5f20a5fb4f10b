//! One set of clients for every project and identity, and the calls through them.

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
use http::{Extensions, HeaderMap};
use reqwest::RequestBuilder;
use serde_json::Value;
use subnetctl_core::{CloudResult, ErrorKind, Identity, Pacer, PageGuard, Provider, Site, Target};
use tokio::sync::{Mutex, OnceCell};

use crate::hosts::Api;
use crate::{Gcp, error};

tokio::task_local! {
    /// The SDK binds credentials to a client, and a client to a pool of connections. With the
    /// credentials here instead, a hundred service accounts share one pool.
    static HEADERS: HeaderMap;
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
        pub struct Clients {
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
    addresses: compute::GlobalAddresses = Compute,
    routes: compute::Routes = Compute,
    operations: compute::RegionOperations = Compute,
    projects: manager::Projects = ResourceManager,
    folders: manager::Folders = ResourceManager,
    tag_keys: manager::TagKeys = ResourceManager,
    tag_values: manager::TagValues = ResourceManager,
}

impl Gcp {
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
        // It becomes a part of a host's name.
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

    pub(crate) fn reading<'a>(&'a self, site: &'a Site) -> Caller<'a> {
        Caller { gcp: self, identity: &site.account.read, target: &site.target }
    }
}

/// An identity, and the target that its calls count against.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub gcp: &'a Gcp,
    pub identity: &'a Identity,
    pub target: &'a Target,
}

type SdkResult<T> = google_cloud_gax::Result<T>;

impl Caller<'_> {
    pub fn project(&self) -> &str {
        &self.target.account
    }

    pub async fn call<T, F: Future<Output = SdkResult<T>>>(
        self,
        operation: &'static str,
        send: impl Fn() -> F,
    ) -> CloudResult<T> {
        let headers = self.gcp.headers(self.identity).await?;
        self.gcp
            .0
            .calls
            .run(self.target, operation, || {
                HEADERS.scope(headers.clone(), send().map_err(error::from_sdk))
            })
            .await
    }

    /// `page` takes a token, which is empty at first, and gives the items and the next token.
    pub async fn pages<T, F>(
        self,
        operation: &'static str,
        page: impl Fn(String) -> F,
    ) -> CloudResult<Vec<T>>
    where
        F: Future<Output = SdkResult<(Vec<T>, Option<String>)>>,
    {
        let headers = self.gcp.headers(self.identity).await?;
        let page = |token: Option<String>| {
            HEADERS.scope(headers.clone(), page(token.unwrap_or_default()).map_err(error::from_sdk))
        };
        self.gcp.0.calls.pages(self.target, operation, page).await
    }

    pub async fn rest(
        self,
        operation: &'static str,
        request: impl Fn(&reqwest::Client) -> RequestBuilder,
    ) -> CloudResult<Value> {
        let (headers, http) = (self.gcp.headers(self.identity).await?, self.gcp.http().await?);
        self.gcp
            .0
            .calls
            .run(self.target, operation, || send(request(http).headers(headers.clone())))
            .await
    }

    /// The items of a listing, which each page has in `field`.
    pub async fn rest_pages(
        self,
        operation: &'static str,
        field: &str,
        pacer: Option<&Pacer>,
        request: impl Fn(&reqwest::Client, &str) -> RequestBuilder,
    ) -> CloudResult<Vec<Value>> {
        let mut items = Vec::new();
        for mut page in self.rest_replies(operation, pacer, request).await? {
            items.extend(take_list(&mut page, field)?);
        }
        Ok(items)
    }

    /// Every page of a listing. Each page counts against a quota.
    pub async fn rest_replies(
        self,
        operation: &'static str,
        pacer: Option<&Pacer>,
        request: impl Fn(&reqwest::Client, &str) -> RequestBuilder,
    ) -> CloudResult<Vec<Value>> {
        let (mut pages, mut guard, mut token) = (Vec::new(), PageGuard::default(), String::new());
        loop {
            if let Some(pacer) = pacer {
                pacer.wait().await;
            }
            let page = self.rest(operation, |http| request(http, &token)).await?;
            let next = guard.next(operation, page["nextPageToken"].as_str().map(Into::into))?;
            pages.push(page);
            match next {
                Some(next) => token = next,
                None => return Ok(pages),
            }
        }
    }
}

/// Google leaves out a list that is empty.
pub fn take_list(object: &mut Value, field: &str) -> CloudResult<Vec<Value>> {
    match object.as_object_mut().map(|object| object.remove(field)) {
        Some(Some(Value::Array(items))) => Ok(items),
        Some(None | Some(Value::Null)) => Ok(Vec::new()),
        _ => Err(ErrorKind::Malformed.error(format!("the reply's `{field}` is not a list"))),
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
