//! Credentials. azure_identity has no default chain, and its CLI credential no cache.

use std::sync::Arc;
use std::time::Duration;

use azure_core::cloud::{CloudConfiguration, CustomConfiguration};
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::http::ClientOptions;
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertionCredentialOptions,
    ClientSecretCredential, ClientSecretCredentialOptions, ManagedIdentityCredential,
    ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::Value;
use subnetctl_core::{CloudResult, ErrorKind, Identity, root_cause, variable};

use crate::{Azure, hosts};

const SIGN_IN_TIME: Duration = Duration::from_secs(20);
/// Outside Azure, the metadata address never answers.
const METADATA_TIME: Duration = Duration::from_secs(4);

type CredentialSource = (&'static str, azure_core::Result<Arc<dyn TokenCredential>>, Duration);

impl Azure {
    pub(crate) async fn token(
        &self,
        identity: &Identity,
        audience: &'static str,
    ) -> CloudResult<String> {
        match variable("SUBNETCTL_AZURE_TOKEN") {
            Some(token) => Ok(token),
            None => {
                self.0
                    .tokens
                    .get((identity.clone(), audience), || self.sign_in(identity, audience))
                    .await
            }
        }
    }

    async fn sign_in(
        &self,
        identity: &Identity,
        audience: &str,
    ) -> CloudResult<(String, Duration)> {
        let (scope, mut failures) = (format!("{audience}/.default"), Vec::new());
        let (sources, way_out) = self.sources(identity)?;
        for (name, credential, time) in sources {
            let cause = match tokio::time::timeout(time, async {
                credential?.get_token(&[&scope], None).await
            })
            .await
            {
                Ok(Ok(token)) => {
                    let lasts = token.expires_on - azure_core::time::OffsetDateTime::now_utc();
                    return Ok((
                        token.token.secret().to_owned(),
                        lasts.try_into().unwrap_or_default(),
                    ));
                }
                Ok(Err(error)) => root_cause(&error),
                Err(_) => "no answer".into(),
            };
            failures.push(format!("{name}: {cause}"));
        }
        Err(ErrorKind::Credentials.error(format!(
            "no usable Azure credentials were found ({}); {way_out}",
            failures.join("; ")
        )))
    }

    /// What the environment sets up is the only source, so that a failure never falls through to
    /// somebody else's identity. Also gives what to do if none of the sources works.
    fn sources(&self, identity: &Identity) -> CloudResult<(Vec<CredentialSource>, String)> {
        let mut cloud = CustomConfiguration::default();
        cloud.authority_host =
            hosts::login(self.0.environment, variable("AZURE_AUTHORITY_HOST").as_deref()).into();
        let cloud = Some(Arc::new(CloudConfiguration::Custom(cloud)));
        let client_options = ClientOptions { cloud, ..self.sdk_options()? };
        let tenant_id = identity.tenant.clone().or(variable("AZURE_TENANT_ID"));
        let own_client = variable("AZURE_CLIENT_ID").map(|id| id.to_lowercase());
        let client_id = identity.principal.clone().or(own_client.clone());
        let secret_variable =
            |id: &String| format!("SUBNETCTL_AZURE_SECRET_{}", id.to_uppercase().replace('-', "_"));
        let mut secret = client_id.as_ref().and_then(|id| variable(&secret_variable(id)));
        if secret.is_none() && client_id == own_client {
            secret = variable("AZURE_CLIENT_SECRET");
        }

        if let Some(secret) = secret {
            let lacks = |name| {
                ErrorKind::Credentials
                    .error(format!("a client secret is set without {name}; set that too"))
            };
            let client = client_id.ok_or_else(|| lacks("AZURE_CLIENT_ID"))?;
            let tenant = tenant_id.ok_or_else(|| lacks("AZURE_TENANT_ID"))?;
            let way_out = format!("check the secret and the tenant of {client}");
            let options = Some(ClientSecretCredentialOptions { client_options });
            let credential =
                ClientSecretCredential::new(&tenant, client, Secret::new(secret), options);
            let source = ("the service principal", credential.map(|it| it as _), SIGN_IN_TIME);
            return Ok((vec![source], way_out));
        }
        if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
            let credential_options = ClientAssertionCredentialOptions { client_options };
            let options = WorkloadIdentityCredentialOptions {
                credential_options,
                client_id,
                tenant_id,
                token_file_path: None,
            };
            let credential = WorkloadIdentityCredential::new(Some(options));
            let source = ("workload identity", credential.map(|it| it as _), SIGN_IN_TIME);
            return Ok((vec![source], "check the application's federated credential".into()));
        }
        let way_out = match &identity.principal {
            Some(client) => format!("put its client secret in {}", secret_variable(client)),
            None => "run `az login`".into(),
        };
        // The CLI cannot be asked for a certain client.
        let cli = identity.principal.is_none().then(|| {
            let options =
                AzureCliCredentialOptions { tenant_id, ..AzureCliCredentialOptions::default() };
            (
                "the Azure CLI",
                AzureCliCredential::new(Some(options)).map(|it| it as _),
                SIGN_IN_TIME,
            )
        });
        let options = ManagedIdentityCredentialOptions {
            user_assigned_id: client_id.map(UserAssignedId::ClientId),
            client_options,
        };
        let managed = ManagedIdentityCredential::new(Some(options));
        let managed = ("managed identity", managed.map(|it| it as _), METADATA_TIME);
        Ok((cli.into_iter().chain([managed]).collect(), way_out))
    }

    /// Whom the token was issued to.
    pub(crate) async fn who_is(&self, identity: &Identity) -> CloudResult<String> {
        let token = self.token(identity, self.audience()).await?;
        let claims = token
            .split('.')
            .nth(1)
            .and_then(|part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).ok()?).ok());
        let claims: Value = claims.unwrap_or_default();
        let name =
            ["upn", "unique_name", "appid", "oid"].iter().find_map(|claim| claims[claim].as_str());
        Ok(name.or(identity.principal.as_deref()).unwrap_or("unnamed Azure credentials").into())
    }
}
