//! Pinned files in S3-compatible storage.

mod settings;

use super::database::lock;
use super::environment::Environment;
use super::settings::invalid;
use crate::store::{StoreError, StoreResult, without_password};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{ObjectStoreExt, RetryConfig};
use settings::BucketSettings;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

/// Above S3's least, and enough for 80 GiB in its 10,000 parts.
pub(super) const PART_BYTES: u64 = 8 << 20;

/// A client for each bucket that has been used.
pub(super) struct Buckets {
    settings: BucketSettings,
    clients: Mutex<HashMap<String, AmazonS3>>,
}

/// One object.
pub(super) struct Object<'a> {
    settings: &'a BucketSettings,
    client: AmazonS3,
    path: Path,
    location: String,
}

impl Buckets {
    pub fn new(environment: &Environment) -> Self {
        Self { settings: BucketSettings::new(environment), clients: Mutex::default() }
    }

    /// The object at `s3://BUCKET/PATH`. Does not use the network.
    pub fn object(&self, location: &str) -> StoreResult<Object<'_>> {
        let malformed = || invalid("`artifacts` is s3://BUCKET/PREFIX");
        let rest = location.strip_prefix("s3://").ok_or_else(malformed)?;
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || bucket.contains(['@', ':', '?']) {
            return Err(malformed());
        }
        let mut clients = lock(&self.clients);
        if !clients.contains_key(bucket) {
            let refusal = |reason| StoreError::Server { server: location.into(), reason };
            clients.insert(bucket.into(), self.new_client(bucket).map_err(refusal)?);
        }
        let client = clients[bucket].clone();
        Ok(Object { settings: &self.settings, client, path: path.into(), location: location.into() })
    }

    fn new_client(&self, bucket: &str) -> Result<AmazonS3, String> {
        crate::crypto::install();
        let retry = RetryConfig { retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
        self.settings.builder()?.with_bucket_name(bucket).with_retry(retry).build().map_err(|error| describe(&error))
    }
}

/// The error on one line, with no password in its URLs.
fn describe(error: &object_store::Error) -> String {
    error.to_string().split_whitespace().map(without_password).collect::<Vec<_>>().join(" ")
}

impl Object<'_> {
    fn refusal(&self, error: object_store::Error) -> StoreError {
        let reason = match self.settings.remark() {
            Some(remark) => format!("{} ({remark})", describe(&error)),
            None => describe(&error),
        };
        StoreError::Server { server: self.location.clone(), reason }
    }

    /// Writes `size` bytes, which `read` gives.
    pub async fn put(&self, size: u64, read: impl Fn(Range<u64>) -> StoreResult<Vec<u8>>) -> StoreResult<()> {
        let refused = |error| self.refusal(error);
        if size <= PART_BYTES {
            return self.client.put(&self.path, read(0..size)?.into()).await.map(drop).map_err(refused);
        }
        let mut upload = self.client.put_multipart(&self.path).await.map_err(refused)?;
        let sent = async {
            for start in (0..size).step_by(PART_BYTES as usize) {
                upload.put_part(read(start..size.min(start + PART_BYTES))?.into()).await.map_err(refused)?;
            }
            upload.complete().await.map(drop).map_err(refused)
        };
        let sent = sent.await;
        if sent.is_err() {
            _ = upload.abort().await;
        }
        sent
    }

    /// Gives `None` if the object is gone.
    pub async fn get(&self, range: Range<u64>) -> StoreResult<Option<Vec<u8>>> {
        match self.client.get_range(&self.path, range).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(|bytes| Some(bytes.into())).map_err(|error| self.refusal(error)),
        }
    }

    pub async fn delete(&self) -> StoreResult<()> {
        self.client.delete(&self.path).await.map_err(|error| self.refusal(error))
    }
}
