//! Pinned files in S3-compatible storage. Credentials, the region and the endpoint come from the environment.

use super::credentials;
use super::database::held;
use super::settings::invalid;
use crate::store::{StoreError, Stored, without_password};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStoreExt, RetryConfig};
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

/// Above S3's least, and enough for 80 GiB in its 10,000 parts.
pub(super) const PART_BYTES: u64 = 8 << 20;

/// A client for each bucket that has been used.
#[derive(Default)]
pub(super) struct Buckets(Mutex<HashMap<String, AmazonS3>>);

/// One object.
pub(super) struct Object {
    client: AmazonS3,
    path: Path,
    location: String,
}

impl Buckets {
    /// The object at `s3://BUCKET/PATH`. Does no I/O.
    pub fn object(&self, location: &str) -> Stored<Object> {
        let place = location.strip_prefix("s3://").map(|place| place.split_once('/').unwrap_or((place, "")));
        let is_name = |bucket: &str| !bucket.is_empty() && !bucket.contains(['@', ':', '?']);
        let (bucket, path) =
            place.filter(|place| is_name(place.0)).ok_or_else(|| invalid("`artifacts` is s3://BUCKET/PREFIX"))?;
        let mut clients = held(&self.0);
        let client = clients.get(bucket).cloned().map_or_else(|| client_for(bucket, location), Ok)?;
        clients.insert(bucket.into(), client.clone());
        Ok(Object { client, path: path.into(), location: location.into() })
    }
}

fn client_for(bucket: &str, location: &str) -> Stored<AmazonS3> {
    crate::crypto::install();
    let retry = RetryConfig { retry_timeout: Duration::from_secs(60), ..RetryConfig::default() };
    let (mut builder, environment) = (AmazonS3Builder::new(), credentials::environment());
    for (name, value) in credentials::bucket_settings(&environment) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    let is_plain = builder.get_config_value(&AmazonS3ConfigKey::Endpoint).is_some_and(|url| url.starts_with("http://"));
    let allows_plain = builder.get_config_value(&AmazonS3ConfigKey::Client(ClientConfigKey::AllowHttp));
    if is_plain && allows_plain.is_none_or(|allowed| allowed == "false") {
        let reason = "its endpoint is not encrypted; use https://, or set AWS_ALLOW_HTTP=true beside AWS_ENDPOINT";
        return Err(StoreError::Server { server: location.into(), reason: reason.into() });
    }
    builder.with_bucket_name(bucket).with_retry(retry).build().map_err(refusal(location))
}

fn refusal(location: &str) -> impl Fn(object_store::Error) -> StoreError {
    move |error| {
        let words: Vec<_> = error.to_string().split_whitespace().map(without_password).collect();
        StoreError::Server { server: location.into(), reason: words.join(" ") }
    }
}

impl Object {
    /// Writes `size` bytes, which `read` gives.
    pub async fn put(&self, size: u64, read: impl Fn(Range<u64>) -> Stored<Vec<u8>>) -> Stored<()> {
        let refused = refusal(&self.location);
        if size <= PART_BYTES {
            return self.client.put(&self.path, read(0..size)?.into()).await.map(drop).map_err(refused);
        }
        let mut upload = self.client.put_multipart(&self.path).await.map_err(&refused)?;
        let sent = async {
            for start in (0..size).step_by(PART_BYTES as usize) {
                upload.put_part(read(start..size.min(start + PART_BYTES))?.into()).await.map_err(&refused)?;
            }
            upload.complete().await.map(drop).map_err(&refused)
        };
        let sent = sent.await;
        if sent.is_err() {
            _ = upload.abort().await;
        }
        sent
    }

    /// Gives `None` if the object is gone.
    pub async fn get(&self, range: Range<u64>) -> Stored<Option<Vec<u8>>> {
        match self.client.get_range(&self.path, range).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(|bytes| Some(bytes.into())).map_err(refusal(&self.location)),
        }
    }

    pub async fn delete(&self) -> Stored<()> {
        self.client.delete(&self.path).await.map_err(refusal(&self.location))
    }
}
