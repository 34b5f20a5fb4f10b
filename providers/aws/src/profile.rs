//! The caller's own credentials: the SDK's chain, and what it passes over in `~/.aws`.

use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use subnetctl_core::{CloudError, CloudResult, ErrorKind, required, shell, variable};
use tokio::time::timeout;

use crate::error;
use crate::partition::Partition;
use crate::transport::Transport;

const CHAIN_TIME: Duration = Duration::from_secs(30);
/// A `credential_process` can wait for a browser or a hardware key.
const PROCESS_TIME: Duration = Duration::from_mins(5);
const SILENT_WAIT: Duration = Duration::from_secs(2);

pub struct Profile {
    name: String,
    /// The scope file names it, so that no other source of credentials may stand in.
    is_required: bool,
    runs_process: bool,
    asks_for_mfa: bool,
    pub ca_bundle_path: Option<String>,
}

impl Profile {
    /// With no name, the one that the environment selects. It need not exist.
    pub async fn read(name: Option<&str>) -> Self {
        let (files, environment, paths) = Default::default();
        let selected = name.map(|name| name.to_owned().into());
        // The chain reports a file that cannot be parsed, if it comes to need it.
        let profiles = aws_config::profile::load(&files, &environment, &paths, selected).await;
        let profiles = profiles.unwrap_or_default();
        let it_or_a_source_has = |key: &str| {
            let first = profiles.get_profile(profiles.selected_profile());
            std::iter::successors(first, |it| profiles.get_profile(it.get("source_profile")?))
                // Sources can form a circle.
                .take(profiles.profiles().count())
                .any(|profile| profile.get(key).is_some())
        };
        Self {
            name: name.unwrap_or(profiles.selected_profile()).to_owned(),
            is_required: name.is_some(),
            runs_process: it_or_a_source_has("credential_process"),
            asks_for_mfa: it_or_a_source_has("mfa_serial"),
            ca_bundle_path: variable("AWS_CA_BUNDLE").or(profiles.get("ca_bundle").map(Into::into)),
        }
    }

    /// The SDK's configuration. It always has a region, since the chain itself may call STS.
    pub async fn config(
        &self,
        transport: &Transport,
        partition: &Partition,
        connect_timeout: Duration,
    ) -> SdkConfig {
        let loader = || {
            aws_config::defaults(BehaviorVersion::latest())
                .profile_name(&self.name)
                .http_client(transport.http.clone())
                .timeout_config(TimeoutConfig::builder().connect_timeout(connect_timeout).build())
        };
        let config = loader().load().await;
        if config.region().is_some() {
            return config;
        }
        loader().region(partition.first_region).load().await
    }

    pub async fn credentials(&self, config: &SdkConfig) -> CloudResult<Credentials> {
        let provider = self.provider(config)?;
        let mut loading = provider.provide_credentials();
        let mut loaded = timeout(SILENT_WAIT, &mut loading).await;
        if loaded.is_err() {
            let mut patience = CHAIN_TIME;
            if self.runs_process {
                patience = PROCESS_TIME;
                tracing::info!(
                    target: "subnetctl::notice",
                    "waiting up to {} minutes for the credential_process of the AWS profile {}, \
                     which may need a browser or a key",
                    PROCESS_TIME.as_secs() / 60,
                    self.name
                );
            }
            loaded = timeout(patience, loading).await;
        }
        loaded.map_err(|_| self.timed_out())?.map_err(|error| self.without_credentials(&error))
    }

    fn provider(&self, config: &SdkConfig) -> CloudResult<SharedCredentialsProvider> {
        if !self.is_required {
            return required(config.credentials_provider(), "a credentials provider");
        }
        // The default chain would prefer keys in the environment to the profile that is named.
        let settings = ProviderConfig::without_region()
            .with_http_client(required(config.http_client(), "an HTTP client")?)
            .with_timeout_config(required(config.timeout_config(), "time-outs")?.clone())
            .with_region(config.region().cloned())
            .with_use_fips(config.use_fips())
            .with_use_dual_stack(config.use_dual_stack());
        let provider = ProfileFileCredentialsProvider::builder().configure(&settings);
        Ok(SharedCredentialsProvider::new(provider.profile_name(&self.name).build()))
    }

    fn timed_out(&self) -> CloudError {
        ErrorKind::Credentials.error(if self.runs_process {
            format!(
                "the credential_process of the AWS profile {} did not finish; run it yourself to \
                 see what it waits for",
                self.name
            )
        } else {
            "no AWS credentials were found in time; sign in, or set AWS_PROFILE".into()
        })
    }

    fn without_credentials(&self, failure: &CredentialsError) -> CloudError {
        let (name, cause) = (self.name.as_str(), error::cause(failure));
        ErrorKind::Credentials.error(if self.asks_for_mfa {
            let export = ["aws", "configure", "export-credentials", "--format", "env", "--profile"];
            format!(
                "the AWS profile {name} has `mfa_serial`, and subnetctl cannot ask for a code: \
                 {cause}; use the keys that `{}` prints in place of the profile",
                shell::command(export.into_iter().chain([name]))
            )
        } else if self.is_required {
            format!(
                "the AWS profile {name} gives no credentials: {cause}; check it, or sign in again"
            )
        } else if matches!(failure, CredentialsError::CredentialsNotLoaded(_)) {
            "no AWS credentials were found; sign in, or set AWS_PROFILE".into()
        } else {
            format!("the AWS credentials cannot be loaded: {cause}; sign in again")
        })
    }
}
