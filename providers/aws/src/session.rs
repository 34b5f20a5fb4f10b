//! Credentials: one default chain for each profile, and one AssumeRole for each role.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_sts::error::ProvideErrorMetadata;
use futures::TryFutureExt;
use subnetctl_core::{
    Calls, CloudError, CloudResult, ErrorKind, Identity, Pacer, Provider, Renewing, Site, Target,
    required,
};

use crate::error::plain;
use crate::partition::Partition;
use crate::profile::Profile;
use crate::transport::Transport;

/// Within STS's 600 a second, even in the first second.
static ASSUME_ROLE: Pacer = Pacer::new(400 * 60, 150);

/// A session policy can only narrow what the role allows.
const READ_ONLY_POLICY: &str = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Resource":"*","Action":[
"ec2:Describe*","ec2:GetSubnetCidrReservations","elasticloadbalancing:Describe*","cloudtrail:LookupEvents",
"ec2:SearchTransitGatewayRoutes","ec2:GetManagedPrefixListEntries","ec2:GetIpamPoolCidrs",
"networkmanager:GetCoreNetwork","networkmanager:GetNetworkRoutes",
"route53:List*","iam:List*","iam:GetInstanceProfile","organizations:List*"]}]}"#;

pub struct Sessions {
    calls: Arc<Calls>,
    name: String,
    narrowed: bool,
    /// By the path of the CA bundle.
    transports: Renewing<Option<String>, Transport>,
    own: Renewing<Option<String>, Arc<Session>>,
    callers: Renewing<Option<String>, String>,
    assumed: Renewing<Identity, (Arc<Session>, String)>,
}

/// The SDK's configuration, with credentials that have been fetched already.
pub struct Session {
    config: SdkConfig,
    pub credentials: Credentials,
    pub transport: Transport,
}

impl Session {
    fn new(
        config: &SdkConfig,
        credentials: Credentials,
        transport: Transport,
    ) -> (Arc<Self>, Duration) {
        let left =
            |expiry: SystemTime| expiry.duration_since(SystemTime::now()).unwrap_or_default();
        let lasts = credentials.expiry().map_or(Duration::MAX, left);
        let config = config
            .to_builder()
            .credentials_provider(SharedCredentialsProvider::new(credentials.clone()))
            .identity_cache(IdentityCache::no_cache())
            // `Calls` repeats our own calls. The credential chain has kept the SDK's retries.
            .retry_config(RetryConfig::disabled())
            // `Calls` has the time-outs too. The SDK would mistake a wait for a connection for a stall.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build();
        (Arc::new(Self { config, credentials, transport }), lasts)
    }

    pub fn in_region(&self, region: &str) -> SdkConfig {
        self.config.to_builder().region(Region::new(region.to_owned())).build()
    }

    /// For calls that belong to no region: one that the session's account has enabled.
    pub fn at_home(&self) -> &SdkConfig {
        &self.config
    }

    pub fn home_region(&self) -> &str {
        self.config.region().map_or("", Region::as_ref)
    }
}

pub fn account_of(arn: &str) -> &str {
    arn.split(':').nth(4).unwrap_or_default()
}

pub fn caller_target() -> Target {
    Target::caller(Provider::Aws)
}

impl Sessions {
    pub fn new(calls: Arc<Calls>, actor: Option<String>, narrowed: bool) -> Self {
        let name = actor.map_or("subnetctl".into(), |actor| format!("subnetctl-{actor}"));
        let name = name
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || "_+=,.@-".contains(*c))
            .take(64)
            .collect();
        Self {
            calls,
            name,
            narrowed,
            transports: Renewing::default(),
            own: Renewing::default(),
            callers: Renewing::default(),
            assumed: Renewing::default(),
        }
    }

    /// A session in the site's account and its ARN. Credentials of any other account are an error.
    pub async fn of(
        &self,
        site: &Site,
        identity: &Identity,
    ) -> CloudResult<(Arc<Session>, String)> {
        let hint = site.account.regions.iter().flatten().next().map_or("", String::as_str);
        let (session, arn) = self.any(identity, hint).await?;
        match account_of(&arn) {
            actual if actual == site.account.id => Ok((session, arn)),
            actual => Err(ErrorKind::Credentials.error(format!(
                "the credentials belong to the account {actual}, not {}; give that account a \
                 `role_arn` or a `profile` under [[aws.accounts]]",
                site.account.id
            ))),
        }
    }

    pub async fn any(
        &self,
        identity: &Identity,
        hint: &str,
    ) -> CloudResult<(Arc<Session>, String)> {
        if let Some(role) = &identity.principal {
            return self.assumed.get(identity.clone(), || self.assume(identity, role)).await;
        }
        let own = self.own(identity.profile.as_deref(), hint).await?;
        let ask = || async {
            let sts = aws_sdk_sts::Client::new(own.at_home());
            let caller = self
                .calls
                .run(&caller_target(), "GetCallerIdentity", || {
                    sts.get_caller_identity().send().map_err(plain)
                })
                .await?;
            Ok((required(caller.arn, "the caller's ARN")?, Duration::MAX))
        };
        let arn = self.callers.get(identity.profile.clone(), ask).await?;
        Ok((own, arn))
    }

    /// `hint` is a region or an ARN. It names the partition where the caller has set no region.
    pub async fn own(&self, profile: Option<&str>, hint: &str) -> CloudResult<Arc<Session>> {
        let load = || async {
            let profile = Profile::read(profile).await;
            let path = &profile.ca_bundle_path;
            let limit = self.calls.connection_limit();
            let connect = || async { Ok((Transport::new(path.as_deref(), limit)?, Duration::MAX)) };
            let transport = self.transports.get(path.clone(), connect).await?;
            // A connection that is not made is tried three times, within about one time-out.
            let connect_timeout = self.calls.timeout() / 3;
            let config = profile.config(&transport, Partition::of(hint), connect_timeout).await;
            let credentials = profile.credentials(&config).await?;
            Ok(Session::new(&config, credentials, transport))
        };
        self.own.get(profile.map(str::to_owned), load).await
    }

    async fn assume(
        &self,
        identity: &Identity,
        role: &str,
    ) -> CloudResult<((Arc<Session>, String), Duration)> {
        let external_id = identity.external_id.as_ref().map(|secret| secret.reveal()).transpose();
        let external_id = external_id.map_err(|message| ErrorKind::Credentials.error(message))?;
        let own = self.own(identity.profile.as_deref(), role).await?;
        let request = |config: &SdkConfig| {
            aws_sdk_sts::Client::new(config)
                .assume_role()
                .role_arn(role)
                .role_session_name(&self.name)
                .set_external_id(external_id.clone())
                .set_duration_seconds(self.narrowed.then_some(900))
                .set_policy(self.narrowed.then(|| READ_ONLY_POLICY.replace('\n', "")))
        };
        let attempt = || async {
            let mut config = own.at_home().clone();
            let mut assumed = request(&config).send().await;
            // The caller is in an opt-in region that the role's account lacks.
            if assumed.as_ref().is_err_and(|it| it.code() == Some("RegionDisabledException")) {
                config = own.in_region(Partition::of(role).first_region);
                assumed = request(&config).send().await;
            }
            Ok((assumed.map_err(plain)?, config))
        };
        let target = Target { account: account_of(role).into(), ..caller_target() };
        ASSUME_ROLE.wait().await;
        let assumed = self.calls.run(&target, "AssumeRole", attempt).await;
        let (assumed, config) =
            assumed.map_err(|error| not_assumed(error, role, external_id.as_deref()))?;
        let keys = required(assumed.credentials, "the role's credentials")?;
        let expiry = SystemTime::try_from(keys.expiration).ok();
        let credentials = Credentials::new(
            keys.access_key_id,
            keys.secret_access_key,
            Some(keys.session_token),
            expiry,
            "AssumeRole",
        );
        let (session, lasts) = Session::new(&config, credentials, own.transport.clone());
        Ok(((session, assumed.assumed_role_user.map_or(role.into(), |user| user.arn)), lasts))
    }
}

fn not_assumed(error: CloudError, role: &str, external_id: Option<&str>) -> CloudError {
    let mut words = error.message.replace(&format!(" on resource: {role}"), "");
    // A validation error quotes what was sent.
    if let Some(id) = external_id {
        words = words.replace(id, "…");
    }
    let message = match error.kind {
        ErrorKind::Credentials | ErrorKind::DeniedByPolicy => return error,
        ErrorKind::Denied => format!(
            "access to the role {role} is denied: {words}; check its trust policy and the \
             external id"
        ),
        _ => format!("the role {role} cannot be assumed: {words}"),
    };
    CloudError { message, ..error }
}
