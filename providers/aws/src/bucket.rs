use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AwsCredential, Checksum};
use object_store::client::{HttpConnector, HttpRequestBody, ReqwestConnector};
use object_store::{Certificate, ClientOptions, CredentialProvider, ObjectStore};
use subnetctl_core::{CloudResult, ErrorKind, bucket, variable};

use crate::Aws;
use crate::partition::bucket_url;
use crate::transport::Transport;

impl Aws {
    /// An S3 bucket, reached with the caller's own credentials. What is written to it is encrypted
    /// with `kms_key`, or else as the bucket's default says.
    pub async fn bucket(
        &self,
        name: &str,
        kms_key: Option<&str>,
    ) -> CloudResult<Arc<dyn ObjectStore>> {
        let session = self.sessions.own(None, "").await?;
        let (config, home) = (session.at_home(), session.home_region());
        let endpoint = variable("AWS_ENDPOINT_URL_S3").or(config.endpoint_url().map(Into::into));
        let options = bucket::client_options(&self.calls, endpoint.as_deref());
        let options = trusting(options, &session.transport)?;

        let (region, url) = match endpoint {
            Some(endpoint) => {
                (home.to_owned(), format!("{}/{name}", endpoint.trim_end_matches('/')))
            }
            None => {
                let fips = config.use_fips().unwrap_or_default();
                let region = region_of(&bucket_url(name, home, fips), &options).await;
                let region = region.unwrap_or_else(|| home.to_owned());
                let url = bucket_url(name, &region, fips);
                (region, url)
            }
        };
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(name)
            .with_region(region)
            .with_endpoint(url)
            // This says only that the endpoint names the bucket already.
            .with_virtual_hosted_style_request(true)
            // A bucket with Object Lock refuses a write that has no checksum.
            .with_checksum_algorithm(Checksum::SHA256)
            .with_credentials(Arc::new(OwnCredentials(self.clone())))
            .with_client_options(options)
            .with_retry(bucket::retries());
        if let Some(key) = kms_key {
            builder = builder.with_sse_kms_encryption(key);
        }
        bucket::built(builder.build())
    }
}

fn trusting(options: ClientOptions, transport: &Transport) -> CloudResult<ClientOptions> {
    let Some(pem) = &transport.ca_bundle else { return Ok(options) };
    let certificates = Certificate::from_pem_bundle(pem)
        .map_err(|error| ErrorKind::Refused.error(error.to_string()))?;
    let options = options.with_no_system_certificates(true);
    Ok(certificates.into_iter().fold(options, ClientOptions::with_root_certificate))
}

/// Any region of a partition tells anyone where a bucket is, even as it refuses the request.
async fn region_of(url: &str, options: &ClientOptions) -> Option<String> {
    let client = ReqwestConnector::default().connect(options).ok()?;
    let request = http::Request::head(url).body(HttpRequestBody::empty()).ok()?;
    let reply = client.execute(request).await.ok()?;
    Some(reply.headers().get("x-amz-bucket-region")?.to_str().ok()?.to_owned())
}

struct OwnCredentials(Aws);

impl fmt::Debug for OwnCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnCredentials")
    }
}

#[async_trait]
impl CredentialProvider for OwnCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let session = self.0.sessions.own(None, "").await.map_err(bucket::without_credentials)?;
        let keys = &session.credentials;
        let (key_id, secret_key) = (keys.access_key_id().into(), keys.secret_access_key().into());
        Ok(Arc::new(AwsCredential {
            key_id,
            secret_key,
            token: keys.session_token().map(Into::into),
        }))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn the_region_is_read_from_a_redirect() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let s3 = async {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut lines = BufReader::new(&mut stream).lines();
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            let reply = "HTTP/1.1 301 Moved Permanently\r\nx-amz-bucket-region: eu-west-1\r\n\r\n";
            stream.write_all(reply.as_bytes()).await.unwrap();
        };
        // As its own proxy, the listener keeps the request from any that the environment names.
        let options = ClientOptions::new().with_allow_http(true).with_proxy_url(&url);

        let (region, ()) = tokio::join!(region_of(&url, &options), s3);

        assert_eq!(region.as_deref(), Some("eu-west-1"));
    }
}
