use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use object_store::{CredentialProvider, ObjectStore};
use subnetctl_core::{CloudResult, Identity, bucket};

use crate::Gcp;
use crate::auth::token_of;
use crate::hosts::Api;

impl Gcp {
    /// A Cloud Storage bucket, reached with the caller's own credentials.
    pub fn bucket(&self, name: &str) -> CloudResult<Arc<dyn ObjectStore>> {
        let base = Api::Storage.base_url();
        let builder = GoogleCloudStorageBuilder::new().with_bucket_name(name).with_base_url(&base);
        let builder = builder
            .with_client_options(bucket::client_options(&self.0.calls, Some(&base)))
            .with_retry(bucket::retries());
        bucket::built(builder.with_credentials(Arc::new(OwnCredentials(self.clone()))).build())
    }
}

struct OwnCredentials(Gcp);

impl fmt::Debug for OwnCredentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OwnCredentials")
    }
}

#[async_trait]
impl CredentialProvider for OwnCredentials {
    type Credential = GcpCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<GcpCredential>> {
        let headers =
            self.0.headers(&Identity::default()).await.map_err(bucket::without_credentials)?;
        Ok(Arc::new(GcpCredential { bearer: token_of(&headers).into() }))
    }
}
