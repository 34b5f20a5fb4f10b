//! Blobs for a ledger and a queue for events, with the caller's own credentials.

use std::sync::Arc;

use async_trait::async_trait;
use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::http::{ClientOptions, RetryOptions};
use azure_core::time::{Duration, OffsetDateTime};
use azure_storage_queue::models::QueueClientReceiveMessagesOptions;
use azure_storage_queue::{QueueClient, QueueClientOptions};
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use object_store::{CredentialProvider, ObjectStore};
use subnetctl_core::events::{EventSource, Message};
use subnetctl_core::{
    CloudError, CloudResult, ErrorKind, Identity, Target, bucket, root_cause, variable,
};
use url::Url;

use crate::{Azure, hosts};

const AUDIENCE: &str = "https://storage.azure.com";

impl Azure {
    /// A container of the account that AZURE_STORAGE_ACCOUNT_NAME names.
    pub fn container(&self, name: &str) -> CloudResult<Arc<dyn ObjectStore>> {
        let mut builder = MicrosoftAzureBuilder::from_env().with_container_name(name);
        let setting = |key| builder.get_config_value(&key);
        let is_emulated = setting(AzureConfigKey::UseEmulator).is_some_and(|value| value == "true");
        let has_secret =
            setting(AzureConfigKey::AccessKey).or(setting(AzureConfigKey::SasKey)).is_some();
        let endpoint = setting(AzureConfigKey::Endpoint).or(variable("SUBNETCTL_AZURE_ENDPOINT"));
        if !is_emulated {
            let unnamed = || {
                ErrorKind::Refused
                    .error("AZURE_STORAGE_ACCOUNT_NAME is not set, and names the storage account")
            };
            let account = setting(AzureConfigKey::AccountName)
                .or(variable("AZURE_STORAGE_ACCOUNT"))
                .ok_or_else(unnamed)?;
            let endpoint = endpoint.unwrap_or_else(|| hosts::blob(self.0.environment, &account));
            builder = builder
                .with_client_options(bucket::client_options(&self.0.calls, Some(&endpoint)))
                .with_account(account)
                .with_endpoint(endpoint);
            if !has_secret {
                builder = builder.with_credentials(Arc::new(self.clone()));
            }
        }
        bucket::built(builder.with_retry(bucket::retries()).build())
    }

    pub fn queue(&self, url: &str) -> CloudResult<Arc<dyn EventSource>> {
        let mut url = Url::parse(url).map_err(|error| {
            ErrorKind::Refused.error(format!("the queue's URL is not one: {error}"))
        })?;
        if let Some(signature) = variable("SUBNETCTL_AZURE_QUEUE_SAS") {
            url.set_query(Some(signature.trim_start_matches('?')));
        }
        let needs_token = url.query().is_none();
        let host = url.host_str().unwrap_or_default();
        if needs_token && hosts::is_foreign_queue(self.0.environment, host) {
            return Err(ErrorKind::Refused.error(format!(
                "{host} is in another of Azure's clouds than the sign-in; set `cloud` under [azure]"
            )));
        }
        let credential = needs_token.then(|| Arc::new(self.clone()) as _);
        let client_options = ClientOptions { retry: RetryOptions::none(), ..self.sdk_options()? };
        let client = QueueClient::new(
            url,
            credential,
            Some(QueueClientOptions { client_options, ..Default::default() }),
        )
        .map_err(failed)?;
        Ok(Arc::new(Queue {
            client,
            target: self.calling_as(Identity::default()).target,
            azure: self.clone(),
        }))
    }
}

#[async_trait]
impl CredentialProvider for Azure {
    type Credential = AzureCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AzureCredential>> {
        let token = self
            .token(&Identity::default(), AUDIENCE)
            .await
            .map_err(bucket::without_credentials)?;
        Ok(Arc::new(AzureCredential::BearerToken(token)))
    }
}

#[async_trait]
impl TokenCredential for Azure {
    async fn get_token(
        &self,
        _: &[&str],
        _: Option<TokenRequestOptions<'_>>,
    ) -> azure_core::Result<AccessToken> {
        let token = self.token(&Identity::default(), AUDIENCE).await;
        let token = token.map_err(|error| {
            azure_core::Error::new(azure_core::error::ErrorKind::Credential, error)
        })?;
        // Short, so that the queue's client keeps coming back to the one cache.
        Ok(AccessToken::new(token, OffsetDateTime::now_utc() + Duration::minutes(4)))
    }
}

/// An error can quote the URL, and with it a signature.
fn failed(error: azure_core::Error) -> CloudError {
    let cause = root_cause(&error);
    ErrorKind::Refused.error(cause.split('?').next().unwrap_or_default())
}

struct Queue {
    azure: Azure,
    target: Target,
    client: QueueClient,
}

#[async_trait]
impl EventSource for Queue {
    async fn receive(&self) -> CloudResult<Vec<Message>> {
        let options = QueueClientReceiveMessagesOptions {
            number_of_messages: Some(32),
            ..Default::default()
        };
        let receive = async {
            self.client
                .receive_messages(Some(options))
                .await
                .and_then(|reply| reply.into_model())
                .map_err(failed)
        };
        let received = self
            .azure
            .0
            .calls
            .once(&self.target, "queue.receiveMessages", Box::pin(receive))
            .await?
            .items
            .into_iter()
            .flatten();
        let messages = received.filter_map(|it| {
            Some(Message {
                id: it.message_id?,
                receipt: it.pop_receipt?,
                body: it.message_text.unwrap_or_default().into(),
            })
        });
        Ok(messages.collect())
    }

    async fn acknowledge(&self, messages: &[Message]) -> CloudResult<()> {
        for Message { id, receipt, .. } in messages {
            let acknowledge =
                async { self.client.delete_message(id, receipt, None).await.map_err(failed) };
            self.azure
                .0
                .calls
                .once(&self.target, "queue.deleteMessage", Box::pin(acknowledge))
                .await?;
        }
        Ok(())
    }
}
