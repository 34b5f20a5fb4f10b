//! The one file that names the adapters. What can change a cloud or the ledger goes from here only
//! to the applier.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::ObjectStore;
use subnetctl_core::events::EventSource;
use subnetctl_core::sheet::Spreadsheets;
use subnetctl_core::{Calls, Cloud, Doctor, Provider, Writers};
use subnetctl_sandbox::Sandbox;
use url::Url;

use super::doctor::Doctors;
use crate::inventory::discovery::{Clouds, not_built_in};
use crate::ledger::LedgerStore;
use crate::scope::Scope;
use crate::storage::buckets::{Buckets, NoBuckets};
use crate::support::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Usual,
    /// Short-lived credentials that can only read, where a cloud can make such.
    Narrowed,
}

pub struct Adapters {
    pub clouds: Clouds,
    pub doctors: Doctors,
    pub writers: BTreeMap<Provider, Arc<dyn Writers>>,
    pub buckets: Arc<dyn Buckets>,
    pub ledger: LedgerStore,
}

/// The clouds of this build. Making one costs nothing until it is called.
#[derive(Clone)]
pub struct RealClouds {
    #[cfg(feature = "aws")]
    aws: subnetctl_aws::Aws,
    #[cfg(feature = "gcp")]
    gcp: subnetctl_gcp::Gcp,
    #[cfg(feature = "azure")]
    azure: subnetctl_azure::Azure,
}

// What a build without some cloud leaves unused.
#[cfg_attr(not(all(feature = "aws", feature = "gcp", feature = "azure")), allow(unused))]
impl RealClouds {
    pub fn new(scope: &Scope, calls: &Arc<Calls>, reach: Reach) -> Self {
        Self {
            #[cfg(feature = "aws")]
            aws: subnetctl_aws::Aws::new(
                Arc::clone(calls),
                crate::storage::audit::actor(),
                reach == Reach::Narrowed,
            ),
            #[cfg(feature = "gcp")]
            gcp: subnetctl_gcp::Gcp::new(Arc::clone(calls)),
            #[cfg(feature = "azure")]
            azure: subnetctl_azure::Azure::new(
                Arc::clone(calls),
                scope.cloud(Provider::Azure).azure_environment,
            ),
        }
    }

    fn add_to(&self, adapters: &mut Adapters) {
        fn add<C: Cloud + Writers + Doctor + Clone + 'static>(
            adapters: &mut Adapters,
            provider: Provider,
            cloud: &C,
        ) {
            adapters.add(provider, cloud);
            adapters.doctors.insert(provider, Arc::new(cloud.clone()));
        }
        #[cfg(feature = "aws")]
        add(adapters, Provider::Aws, &self.aws);
        #[cfg(feature = "gcp")]
        add(adapters, Provider::Gcp, &self.gcp);
        #[cfg(feature = "azure")]
        add(adapters, Provider::Azure, &self.azure);
    }

    #[allow(unreachable_patterns)]
    pub fn event_source(&self, provider: Provider, queue: &str) -> Result<Arc<dyn EventSource>> {
        Ok(match provider {
            #[cfg(feature = "aws")]
            Provider::Aws => Ok(self.aws.queue(queue)),
            #[cfg(feature = "gcp")]
            Provider::Gcp => self.gcp.subscription(queue),
            #[cfg(feature = "azure")]
            Provider::Azure => self.azure.queue(queue),
            _ => Err(not_built_in(provider)),
        }?)
    }

    pub fn spreadsheets(&self, scope: &Scope) -> Result<Arc<dyn Spreadsheets>> {
        #[cfg(feature = "gcp")]
        return Ok(self
            .gcp
            .spreadsheets(scope.sheet.as_ref().and_then(|it| it.service_account.as_deref())));
        #[cfg(not(feature = "gcp"))]
        Err(not_built_in(Provider::Gcp).into())
    }
}

struct RealBuckets {
    #[allow(dead_code, reason = "a build without clouds has no buckets")]
    real: RealClouds,
    #[allow(dead_code, reason = "only S3 takes one")]
    kms_key: Option<String>,
}

#[async_trait]
impl Buckets for RealBuckets {
    async fn open(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        let opened =
            match url.scheme() {
                #[cfg(feature = "aws")]
                "s3" => self.real.aws.bucket(url.authority(), self.kms_key.as_deref()).await,
                #[cfg(feature = "gcp")]
                "gs" => self.real.gcp.bucket(url.authority()),
                #[cfg(feature = "azure")]
                "az" => self.real.azure.container(url.authority()),
                _ => Err(subnetctl_core::ErrorKind::Refused
                    .error("this build lacks that cloud's feature")),
            };
        opened.map_err(|error| Error::new(format!("cannot open {url}: {error}")))
    }
}

impl Adapters {
    pub fn real(scope: &Scope, calls: &Arc<Calls>, reach: Reach) -> Self {
        let real = RealClouds::new(scope, calls, reach);
        let kms_key = scope.ledger_kms_key.clone();
        let buckets: Arc<dyn Buckets> = Arc::new(RealBuckets { real: real.clone(), kms_key });
        let mut adapters = Self::with(LedgerStore::open(&scope.ledger, &buckets), buckets);
        real.add_to(&mut adapters);
        adapters
    }

    /// `ledger_copy` is where the sandbox keeps its ledger.
    pub fn sandbox(sandbox: &Sandbox, scope: &Scope, ledger_copy: PathBuf) -> Self {
        let ledger = LedgerStore::sandboxed(&scope.ledger, ledger_copy);
        let mut adapters = Self::with(ledger, Arc::new(NoBuckets));
        Provider::ALL.into_iter().for_each(|provider| adapters.add(provider, sandbox));
        adapters
    }

    fn with(ledger: LedgerStore, buckets: Arc<dyn Buckets>) -> Self {
        let (clouds, doctors, writers) = Default::default();
        Self { clouds, doctors, writers, buckets, ledger }
    }

    fn add<C: Cloud + Writers + Clone + 'static>(&mut self, provider: Provider, cloud: &C) {
        self.clouds.0.insert(provider, Arc::new(cloud.clone()));
        self.writers.insert(provider, Arc::new(cloud.clone()));
    }
}
