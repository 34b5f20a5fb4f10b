//! Connections to AWS: through the environment's proxy, and under the CAs that the AWS CLI trusts.

use std::sync::Arc;

use aws_smithy_http_client::pool::{Client, ConnectionPool, DriverSpawner, Partition, PartitionId};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{self, TlsContext, TrustStore};
use aws_smithy_runtime_api::box_error::BoxError;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use subnetctl_core::{CloudResult, ErrorKind};

#[derive(Clone)]
pub struct Transport {
    /// One pool of connections for every service, account and region.
    pub http: SharedHttpClient,
    /// PEM certificates that are trusted in place of the system's.
    pub ca_bundle: Option<Arc<[u8]>>,
}

impl Transport {
    pub fn new(
        ca_bundle_path: Option<&str>,
        connections_a_host: Option<usize>,
    ) -> CloudResult<Self> {
        let ca_bundle = ca_bundle_path.map(read_ca_bundle).transpose()?;
        let trusted = match &ca_bundle {
            Some(pem) => TrustStore::empty().with_pem_certificate(pem.to_vec()),
            None => TrustStore::default(),
        };
        let http = pooled_client(trusted, connections_a_host);
        let http = http.map_err(|error| ErrorKind::Refused.error(error.to_string()))?;
        Ok(Self { http, ca_bundle })
    }
}

/// The SDK's default client would parse the trusted certificates again for every account and
/// region. It also has no limit, so that it keeps starting handshakes while others are under way.
fn pooled_client(
    trusted: TrustStore,
    connections_a_host: Option<usize>,
) -> Result<SharedHttpClient, BoxError> {
    let id = PartitionId::from_index(0);
    let spawner = DriverSpawner::from_fn(|task| drop(tokio::spawn(task)));
    let mut pool = ConnectionPool::builder()
        .partitions([Partition::new(id, spawner)])
        .proxy_config(ProxyConfig::from_env());
    pool.set_max_connections_per_host(connections_a_host);
    let pool = pool
        .tls_provider(tls::Provider::Rustls(CryptoMode::AwsLc))
        .tls_context(TlsContext::builder().with_trust_store(trusted).build()?)
        .build_https()?;
    Ok(SharedHttpClient::new(Client::from_partition(&pool, id)?))
}

fn read_ca_bundle(path: &str) -> CloudResult<Arc<[u8]>> {
    read_certificates(path).map(Arc::from).map_err(|cause| {
        ErrorKind::Credentials.error(format!(
            "the CA bundle {path} cannot be used: {cause}; check AWS_CA_BUNDLE, or the profile's \
             `ca_bundle`"
        ))
    })
}

/// Parses them too, since the SDK panics on a certificate that it cannot read.
fn read_certificates(path: &str) -> Result<Vec<u8>, BoxError> {
    let pem = std::fs::read(path)?;
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate.map_err(|_| "it is not valid PEM")?)?;
    }
    if roots.is_empty() {
        return Err("it holds no PEM certificate".into());
    }
    Ok(pem)
}
