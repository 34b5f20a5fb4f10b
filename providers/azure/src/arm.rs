//! The one way by which a request reaches Resource Manager.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, IF_NONE_MATCH, RETRY_AFTER};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use subnetctl_core::{
    Account, Calls, CloudError, CloudResult, ErrorKind, Identity, PageGuard, Provider, Site,
    Target, required, variable,
};
use url::Url;

use crate::models::API_VERSION;
use crate::{Azure, error, hosts};

const OPERATION_TIME: Duration = Duration::from_mins(10);

/// The subscription's id, or the ids of the resource groups that narrow it.
pub fn scopes(account: &Account) -> BTreeSet<String> {
    let subscription = format!("/subscriptions/{}", account.id);
    if account.resource_groups.is_empty() {
        return BTreeSet::from([subscription]);
    }
    let groups = account.resource_groups.iter();
    groups.map(|group| format!("{subscription}/resourceGroups/{group}")).collect()
}

/// An identity, and the target that its calls count against.
#[derive(Clone, Debug)]
pub struct Caller {
    pub azure: Azure,
    pub identity: Identity,
    pub target: Target,
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    value: Vec<T>,
    next_link: Option<String>,
}

pub fn json_body(body: &impl Serialize) -> CloudResult<Bytes> {
    serde_json::to_vec(body).map(Bytes::from).map_err(|error| {
        ErrorKind::Refused.error(format!("the request cannot be written: {error}"))
    })
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> CloudResult<T> {
        serde_json::from_slice(&self.body).map_err(|error| error::malformed(&error))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn retry_after(&self) -> Option<Duration> {
        self.header(RETRY_AFTER.as_str())?.parse().ok().map(Duration::from_secs)
    }
}

impl Azure {
    pub(crate) fn audience(&self) -> &'static str {
        hosts::resource_manager(self.0.environment)
    }

    fn endpoint(&self) -> CloudResult<Url> {
        let endpoint = variable("SUBNETCTL_AZURE_ENDPOINT").unwrap_or(self.audience().into());
        let url = Url::parse(&endpoint).ok().filter(Url::has_host);
        url.ok_or_else(|| ErrorKind::Refused.error("SUBNETCTL_AZURE_ENDPOINT is not a URL"))
    }

    pub(crate) fn reading(&self, site: &Site) -> Caller {
        Caller {
            azure: self.clone(),
            identity: site.account.read.clone(),
            target: site.target.clone(),
        }
    }

    /// For calls that belong to no subscription.
    pub(crate) fn calling_as(&self, identity: Identity) -> Caller {
        Caller { azure: self.clone(), identity, target: Target::caller(Provider::Azure) }
    }
}

impl Caller {
    /// A write is made once, since its caller reads before each retry. A PUT only creates, and
    /// a POST only lists.
    pub async fn send(
        &self,
        operation: &'static str,
        method: Method,
        url: &Url,
        body: Bytes,
    ) -> CloudResult<Reply> {
        let Self { azure, identity, target } = self;
        // Links to next pages and to operations come from replies, and would be sent the token.
        if url.origin() != azure.endpoint()?.origin() {
            let host = url.host_str().unwrap_or_default();
            return Err(ErrorKind::Malformed.error(format!(
                "Azure's reply points to another host, {host}, which is not followed"
            )));
        }
        let token = azure.token(identity, azure.audience()).await?;
        let http = azure.http()?;
        let attempt = || async {
            let mut request = http.request(method.clone(), url.clone()).bearer_auth(&token);
            if method != Method::GET {
                request = request
                    .header(CONTENT_TYPE, "application/json")
                    .header(CONTENT_LENGTH, body.len())
                    .body(body.clone());
            }
            if method == Method::PUT {
                request = request.header(IF_NONE_MATCH, "*");
            }
            let response = request.send().await.map_err(|error| error::unreachable(&error))?;
            let (status, headers) = (response.status(), response.headers().clone());
            let reply = Reply {
                status,
                headers,
                body: response.bytes().await.map_err(|error| error::unreachable(&error))?,
            };
            match status.is_success() {
                true => Ok(reply),
                false => Err(CloudError {
                    retry_after: reply.retry_after(),
                    ..error::classify(
                        status.as_u16(),
                        &reply.json::<Value>().unwrap_or_default()["error"],
                    )
                }),
            }
        };
        match method {
            Method::GET | Method::POST => azure.0.calls.run(target, operation, attempt).await,
            _ => azure.0.calls.once(target, operation, Box::pin(attempt())).await,
        }
    }

    fn link(&self, link: &str) -> CloudResult<Url> {
        self.azure.endpoint()?.join(link).map_err(|error| error::malformed(&error))
    }

    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> CloudResult<Url> {
        let mut url = self.azure.endpoint()?;
        url.set_path(path);
        url.query_pairs_mut().extend_pairs(query);
        // A space as `+` is not understood inside a filter.
        url.set_query(url.query().map(|query| query.replace('+', "%20")).as_deref());
        Ok(url)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        operation: &'static str,
        path: &str,
        query: &[(&str, &str)],
    ) -> CloudResult<T> {
        let url = self.url(path, query)?;
        self.send(operation, Method::GET, &url, Bytes::new()).await?.json()
    }

    /// Every page of a listing.
    pub async fn list<T: DeserializeOwned>(
        &self,
        operation: &'static str,
        path: &str,
        query: &[(&str, &str)],
    ) -> CloudResult<Vec<T>> {
        let mut url = self.url(path, query)?;
        let (mut items, mut guard) = (Vec::new(), PageGuard::default());
        loop {
            let page: Page<T> =
                self.send(operation, Method::GET, &url, Bytes::new()).await?.json()?;
            items.extend(page.value);
            match guard.next(operation, page.next_link)? {
                Some(next) => url = self.link(&next)?,
                None => return Ok(items),
            }
        }
    }

    /// A listing that Azure serves as a long-running action.
    pub async fn list_by_action<T: DeserializeOwned>(
        &self,
        operation: &'static str,
        path: &str,
        body: Bytes,
    ) -> CloudResult<Vec<T>> {
        Ok(self.list_raw(operation, path, body).await?.json::<Page<T>>()?.value)
    }

    /// The same as a reply, for one that is not shaped like a page.
    pub async fn list_raw(
        &self,
        operation: &'static str,
        path: &str,
        body: Bytes,
    ) -> CloudResult<Reply> {
        let url = self.url(path, &[API_VERSION])?;
        let mut reply = self.send(operation, Method::POST, &url, body).await?;
        if reply.status == StatusCode::ACCEPTED {
            // The status link says how the action ended, and the other one has its result.
            let result = reply.header("azure-asyncoperation").and(reply.header("location"));
            let result = result.map(|link| self.link(link)).transpose()?;
            reply = self.poll(reply, |error| error).await?;
            if let Some(url) = result {
                reply = self.send("operationResults.get", Method::GET, &url, Bytes::new()).await?;
            }
        }
        Ok(reply)
    }

    /// Follows a write to its end. Losing sight of it is not its failure.
    pub async fn follow(&self, reply: Reply) -> CloudResult<()> {
        let lost = |error: CloudError| {
            ErrorKind::TimedOut.error(format!("the operation could not be followed: {error}"))
        };
        self.poll(reply, lost).await.map(drop)
    }

    /// Gives an operation's last reply. `lost` makes the error for a poll that failed.
    async fn poll(
        &self,
        mut last: Reply,
        lost: fn(CloudError) -> CloudError,
    ) -> CloudResult<Reply> {
        let is_status_link = last.header("azure-asyncoperation").is_some();
        let mut link = last.header("azure-asyncoperation");
        if !is_status_link && last.status == StatusCode::ACCEPTED {
            link = last.header("location");
        }
        let Some(url) = link.map(|link| self.link(link)).transpose()? else { return Ok(last) };
        let deadline = tokio::time::Instant::now() + OPERATION_TIME;
        for polls in (1..).take_while(|_| tokio::time::Instant::now() < deadline) {
            tokio::time::sleep(
                last.retry_after()
                    .unwrap_or_else(|| Calls::backoff(polls))
                    .min(Duration::from_secs(10)),
            )
            .await;
            let polled = self.send("operations.get", Method::GET, &url, Bytes::new()).await;
            last = polled.map_err(lost)?;
            if !is_status_link {
                if last.status == StatusCode::ACCEPTED {
                    continue;
                }
                return Ok(last);
            }
            let operation: Value = last.json()?;
            match required(operation["status"].as_str(), "the operation's status")? {
                "Succeeded" => return Ok(last),
                status @ ("Failed" | "Canceled") => {
                    let error = error::classify(400, &operation["error"]);
                    let cause = if operation["error"].is_null() {
                        "no cause was given"
                    } else {
                        &error.message
                    };
                    let message = format!("the operation ended as {status}: {cause}");
                    return Err(error.kind.error(message));
                }
                _ => {}
            }
        }
        Err(ErrorKind::TimedOut.error(format!("the operation did not end in {OPERATION_TIME:?}")))
    }
}
