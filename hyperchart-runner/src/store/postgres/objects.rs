//! A run's pinned files, in the database or in a bucket. The database says which, file by file.

use super::documents::writing;
use super::pages::PagedReader;
use super::run::PostgresRun;
use super::to_bigint;
use crate::store::{Durability, Pinning, StoreError, StoreResult, names};
use hyperchart::log::Pin;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const PART_BYTES: u64 = 1 << 20;

/// The row that says where content is about to be put in a bucket, so that `delete` finds it even after a crash.
#[cfg(feature = "s3")]
const INTENT_PART: i64 = -1;

const HAS: &str = "select from objects where run = $1 and hash = $2 and part = 0";

const GET: &str = "select bytes, size, location from objects where run = $1 and hash = $2 and part = $3";

const PUT: &str = writing!(
    ", kept as (
        insert into objects select key, $5, $6, $7, $8, $9 from writable on conflict do nothing
    )
    select * from writable"
);

impl PostgresRun {
    pub(super) fn write_object(&self, content: &mut dyn Read) -> StoreResult<Pin> {
        // The hash is known only once all is read, and the file may change meanwhile, so a copy is what is stored.
        let mut content = Pinning::new(content);
        let dir = &self.context.dir;
        let copy = tempfile::tempfile_in(dir).and_then(|mut copy| io::copy(&mut content, &mut copy).map(|_| copy));
        let copy = copy.map_err(StoreError::io("write", dir))?;
        let pin = content.pin();
        let read = |range: Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            copy.read_exact_at(&mut bytes, range.start).map(|()| bytes).map_err(StoreError::io("read", dir))
        };
        if !self.query(HAS, &[&pin.hash.as_str()])?.is_empty() {
            return Ok(pin);
        }
        #[cfg(feature = "s3")]
        if let Some(prefix) = &self.context.database.settings.artifacts
            && pin.size > 0
        {
            let store = self.context.name();
            let id = crate::store::safe_dir_name(&self.id);
            let location = format!("{}/{store}/{id}.{}/{}", prefix.trim_end_matches('/'), self.key, pin.hash);
            self.write_part(&pin, INTENT_PART, b"", Some(&location))?;
            self.block_on(self.context.database.buckets.object(&location)?.put(pin.size, read))?;
            return self.write_part(&pin, 0, b"", Some(&location)).map(|()| pin);
        }
        for part in (0..pin.size.div_ceil(PART_BYTES).max(1)).rev() {
            self.write_part(
                &pin,
                to_bigint(part),
                &read(part * PART_BYTES..pin.size.min((part + 1) * PART_BYTES))?,
                None,
            )?;
        }
        Ok(pin)
    }

    fn write_part(&self, pin: &Pin, part: i64, bytes: &[u8], location: Option<&str>) -> StoreResult<()> {
        let hash = pin.hash.as_str();
        let size = to_bigint(pin.size);
        self.write(PUT, Durability::Synced, &[&hash, &part, &size, &bytes, &location]).map(drop)
    }

    pub(super) fn read_object(&self, pin: &Pin) -> StoreResult<Box<dyn Read + Send>> {
        names::object(&pin.hash)?;
        let run = self.clone();
        let hash = pin.hash.to_string();
        let mut offset = 0;
        let mut size = 0;
        let mut location = None::<String>;
        let mut fetch = move || {
            let missing = || StoreError::NoSuchObject(hash.clone());
            let mut bytes = Vec::new();
            if location.is_none() {
                let row = run.query(GET, &[&hash, &to_bigint(offset / PART_BYTES)])?.pop().ok_or_else(missing)?;
                (bytes, size, location) = (row.get(0), row.get::<_, i64>(1).cast_unsigned(), row.get(2));
            }
            if let Some(location) = &location {
                bytes = run.read_bucket(location, offset..size)?.ok_or_else(missing)?;
            }
            offset += bytes.len() as u64;
            let has_more = offset < size && !bytes.is_empty();
            Ok((bytes, has_more))
        };
        Ok(Box::new(Pinning::expecting(PagedReader::new(fetch()?, fetch), pin)))
    }
}

#[cfg(feature = "s3")]
impl PostgresRun {
    /// The start of `range`.
    fn read_bucket(&self, location: &str, range: Range<u64>) -> StoreResult<Option<Vec<u8>>> {
        let part = range.start..range.end.min(range.start + super::bucket::PART_BYTES);
        self.block_on(self.context.database.buckets.object(location)?.get(part))
    }

    pub(super) fn delete_from_bucket(&self, location: &str) -> StoreResult<()> {
        self.block_on(self.context.database.buckets.object(location)?.delete())
    }
}

#[cfg(not(feature = "s3"))]
impl PostgresRun {
    fn read_bucket(&self, _location: &str, _range: Range<u64>) -> StoreResult<Option<Vec<u8>>> {
        Err(StoreError::NeedsFeature("s3"))
    }

    pub(super) fn delete_from_bucket(&self, _location: &str) -> StoreResult<()> {
        Err(StoreError::NeedsFeature("s3"))
    }
}
