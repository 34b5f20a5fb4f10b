//! Audit logs from a Pub/Sub subscription, over gRPC.

use std::sync::Arc;

use async_trait::async_trait;
use google_cloud_googleapis::pubsub::v1::subscriber_client::SubscriberClient;
use google_cloud_googleapis::pubsub::v1::{AcknowledgeRequest, PullRequest};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use subnetctl_core::events::{EventSource, Message};
use subnetctl_core::{CloudError, CloudResult, ErrorKind, Identity, variable};
use tonic::metadata::MetadataMap;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Code, Extensions, Request, Status};

use crate::client::caller_target;
use crate::hosts::Api;
use crate::{Gcp, error};

struct Subscription {
    gcp: Gcp,
    client: SubscriberClient<Channel>,
    name: String,
}

impl Gcp {
    /// A subscription, read with the caller's own credentials.
    pub fn subscription(&self, name: &str) -> CloudResult<Arc<dyn EventSource>> {
        let address = variable("PUBSUB_EMULATOR_HOST")
            .map_or_else(|| Api::PubSub.base_url(), |host| format!("http://{host}"));
        let mut endpoint =
            Channel::from_shared(address.clone()).map_err(|error| error::unreachable(&error))?;
        if address.starts_with("https://") {
            endpoint = endpoint
                .tls_config(ClientTlsConfig::new().with_native_roots())
                .map_err(|error| error::unreachable(&error))?;
        }
        let endpoint = endpoint.connect_timeout(self.0.calls.timeout() / 2);
        let client = SubscriberClient::new(connect(&endpoint));
        Ok(Arc::new(Subscription { gcp: self.clone(), client, name: name.into() }))
    }
}

/// Unlike the HTTP clients, tonic does not look for a proxy in the environment.
fn connect(endpoint: &Endpoint) -> Channel {
    let Some(proxy) = Matcher::from_env().intercept(endpoint.uri()) else {
        return endpoint.connect_lazy();
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    endpoint.connect_with_connector_lazy(tunnel)
}

impl Subscription {
    async fn request<T>(&self, message: T) -> CloudResult<Request<T>> {
        let headers = self.gcp.headers(&Identity::default()).await?;
        Ok(Request::from_parts(MetadataMap::from_headers(headers), Extensions::default(), message))
    }
}

fn failed(status: &Status) -> CloudError {
    ErrorKind::Refused.error(format!("Pub/Sub answered {:?}: {}", status.code(), status.message()))
}

#[async_trait]
impl EventSource for Subscription {
    async fn receive(&self) -> CloudResult<Vec<Message>> {
        let request = self
            .request(PullRequest {
                subscription: self.name.clone(),
                max_messages: 100,
                ..PullRequest::default()
            })
            .await?;
        // An idle pull is held open, so running out of time only means that nothing came.
        let received = match tokio::time::timeout(
            self.gcp.0.calls.timeout(),
            self.client.clone().pull(request),
        )
        .await
        {
            Ok(Ok(reply)) => reply.into_inner().received_messages,
            Ok(Err(status)) if status.code() != Code::DeadlineExceeded => {
                return Err(failed(&status));
            }
            _ => Vec::new(),
        };
        let messages = received.into_iter().map(|it| {
            let message = it.message.unwrap_or_default();
            Message { id: message.message_id, receipt: it.ack_id, body: message.data }
        });
        Ok(messages.collect())
    }

    async fn acknowledge(&self, messages: &[Message]) -> CloudResult<()> {
        let ack_ids = messages.iter().map(|message| message.receipt.clone()).collect();
        let request =
            self.request(AcknowledgeRequest { subscription: self.name.clone(), ack_ids }).await?;
        let acknowledge = async {
            self.client
                .clone()
                .acknowledge(request)
                .await
                .map(drop)
                .map_err(|status| failed(&status))
        };
        self.gcp
            .0
            .calls
            .once(&caller_target(), "subscriptions.acknowledge", Box::pin(acknowledge))
            .await
    }
}
