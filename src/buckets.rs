//! Objects in the clouds' buckets, reached with the caller's own credentials.

use std::sync::Arc;

use async_trait::async_trait;
use object_store::{GetOptions, ObjectStore};
use subnetctl_core::bucket;
use url::Url;

use crate::error::{Error, Result};

/// Opens buckets for reading and writing. Only the ledger's store is given one.
#[async_trait]
pub trait Buckets: Send + Sync {
    async fn open(&self, url: &Url) -> Result<Arc<dyn ObjectStore>>;
}

pub struct NoBuckets;

#[async_trait]
impl Buckets for NoBuckets {
    async fn open(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        Err(Error::new(format!("a sandbox does not reach {url}")))
    }
}

/// The buckets for those who must not change them.
#[derive(Clone)]
pub struct ReadOnlyBuckets(Arc<dyn Buckets>);

impl ReadOnlyBuckets {
    pub fn new(buckets: Arc<dyn Buckets>) -> Self {
        Self(buckets)
    }

    pub async fn exists(&self, url: &Url) -> Result<bool> {
        use object_store::Error::NotFound;
        let (store, path) = (self.0.open(url).await?, object_path(url)?);
        let head = GetOptions { head: true, ..GetOptions::default() };
        let mut reply = store.get_opts(&path, head).await;
        if matches!(reply, Err(NotFound { .. })) {
            // Only the body of a GET tells a missing object from a missing bucket.
            reply = store.get_opts(&path, GetOptions::default()).await;
        }
        let codes = ["<Code>NoSuchKey</Code>", "<Code>BlobNotFound</Code>"];
        match reply {
            Ok(_) => Ok(true),
            Err(NotFound { source, .. })
                if codes.iter().any(|it| source.to_string().contains(it)) =>
            {
                Ok(false)
            }
            Err(error) => Err(bucket_error("read", url, &error)),
        }
    }
}

pub fn object_path(url: &Url) -> Result<object_store::path::Path> {
    object_store::path::Path::from_url_path(url.path())
        .map_err(|error| Error::new(format!("{url} is not an object's path: {error}")))
}

pub fn bucket_error(verb: &str, url: &Url, error: &object_store::Error) -> Error {
    let cause = bucket::cause(error);
    let hint = "check the bucket's name, and that your own cloud credentials may read and write it";
    Error::hinted(format!("cannot {verb} {url}: {cause}"), hint)
}
