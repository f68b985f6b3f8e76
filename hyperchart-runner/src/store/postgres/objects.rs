//! A run's pinned files, in the database or in a bucket. The database says which, file by file.

use super::documents::writing;
use super::pages::Pages;
use super::run::PostgresRun;
use super::signed;
use crate::store::{Durability, Pinning, StoreError, Stored, names};
use hyperchart::log::Pin;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const PART_BYTES: u64 = 1 << 20;

const HAS: &str = "select from objects where run = $1 and hash = $2 and part = 0";

const GET: &str = "select bytes, size, location from objects where run = $1 and hash = $2 and part = $3";

const PUT: &str = writing!(
    ", kept as (
        insert into objects select key, $5, $6, $7, $8, $9 from writable on conflict do nothing
    )
    select * from writable"
);

impl PostgresRun {
    pub(super) fn keep_object(&self, content: &mut dyn Read) -> Stored<Pin> {
        // Its name is known only at its end, and the file may change meanwhile.
        let (mut content, dir) = (Pinning::new(content), &self.site.dir);
        let copy = tempfile::tempfile_in(dir).and_then(|mut copy| io::copy(&mut content, &mut copy).map(|_| copy));
        let (copy, pin) = (copy.map_err(StoreError::io("write", dir))?, content.pin());
        let read = |range: Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            copy.read_exact_at(&mut bytes, range.start).map(|()| bytes).map_err(StoreError::io("read", dir))
        };
        if !self.query(HAS, &[&pin.hash.as_str()])?.is_empty() {
            return Ok(pin);
        }
        #[cfg(feature = "s3")]
        if let Some(prefix) = self.site.database.settings.artifacts.as_ref().filter(|_| pin.size > 0) {
            let (store, id) = (self.site.name(), crate::workspace::safe_dir_name(&self.id));
            let location = format!("{}/{store}/{id}.{}/{}", prefix.trim_end_matches('/'), self.key, pin.hash);
            self.block_on(self.site.database.buckets.object(&location)?.put(pin.size, read))?;
            return self.keep_part(&pin, 0, b"", Some(&location)).map(|()| pin);
        }
        for part in (0..pin.size.div_ceil(PART_BYTES).max(1)).rev() {
            self.keep_part(&pin, part, &read(part * PART_BYTES..pin.size.min((part + 1) * PART_BYTES))?, None)?;
        }
        Ok(pin)
    }

    fn keep_part(&self, pin: &Pin, part: u64, bytes: &[u8], location: Option<&str>) -> Stored<()> {
        let (hash, size) = (pin.hash.as_str(), signed(pin.size));
        self.write(PUT, Durability::Synced, &[&hash, &signed(part), &size, &bytes, &location]).map(drop)
    }

    pub(super) fn read_object(&self, pin: &Pin) -> Stored<Box<dyn Read + Send>> {
        names::object(&pin.hash)?;
        let (run, hash, mut done) = (self.clone(), pin.hash.to_string(), 0);
        let (mut size, mut location) = (0, None::<String>);
        let mut fetch = move || {
            let (missing, mut bytes) = (|| StoreError::NoSuchObject(hash.clone()), Vec::new());
            if location.is_none() {
                let row = run.query(GET, &[&hash, &signed(done / PART_BYTES)])?.pop().ok_or_else(missing)?;
                (bytes, size, location) = (row.get(0), row.get::<_, i64>(1).cast_unsigned(), row.get(2));
            }
            if let Some(location) = &location {
                bytes = run.read_bucket(location, done..size)?.ok_or_else(missing)?;
            }
            done += bytes.len() as u64;
            let has_more = done < size && !bytes.is_empty();
            Ok((bytes, has_more))
        };
        Ok(Box::new(Pinning::expecting(Pages::new(fetch()?, fetch), pin)))
    }
}

#[cfg(feature = "s3")]
impl PostgresRun {
    /// The start of `range`.
    fn read_bucket(&self, location: &str, range: Range<u64>) -> Stored<Option<Vec<u8>>> {
        let part = range.start..range.end.min(range.start + super::bucket::PART_BYTES);
        self.block_on(self.site.database.buckets.object(location)?.get(part))
    }

    pub(super) fn delete_from_bucket(&self, location: &str) -> Stored<()> {
        self.block_on(self.site.database.buckets.object(location)?.delete())
    }
}

#[cfg(not(feature = "s3"))]
impl PostgresRun {
    fn read_bucket(&self, _location: &str, _range: Range<u64>) -> Stored<Option<Vec<u8>>> {
        Err(StoreError::NeedsFeature("s3"))
    }

    pub(super) fn delete_from_bucket(&self, _location: &str) -> Stored<()> {
        Err(StoreError::NeedsFeature("s3"))
    }
}
