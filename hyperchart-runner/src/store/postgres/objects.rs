//! A run's pinned files.

use super::documents::writing;
use super::pages::Pages;
use super::run::PostgresRun;
use super::signed;
use crate::store::{Durability, Pinning, StoreError, Stored, names};
use hyperchart::log::Pin;
use std::fs::File;
use std::io::{self, Read};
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
        if !self.query(HAS, &[&pin.hash.as_str()])?.is_empty() {
            return Ok(pin);
        }
        for part in (0..pin.size.div_ceil(PART_BYTES).max(1)).rev() {
            self.keep_part(&pin, part, &self.part_of(&copy, &pin, part)?, None)?;
        }
        Ok(pin)
    }

    fn part_of(&self, copy: &File, pin: &Pin, part: u64) -> Stored<Vec<u8>> {
        let mut bytes = vec![0; PART_BYTES.min(pin.size - part * PART_BYTES) as usize];
        copy.read_exact_at(&mut bytes, part * PART_BYTES).map_err(StoreError::io("read", &self.site.dir))?;
        Ok(bytes)
    }

    fn keep_part(&self, pin: &Pin, part: u64, bytes: &[u8], location: Option<&str>) -> Stored<()> {
        let (hash, size) = (pin.hash.as_str(), signed(pin.size));
        self.write(PUT, Durability::Synced, &[&hash, &signed(part), &size, &bytes, &location]).map(drop)
    }

    pub(super) fn read_object(&self, pin: &Pin) -> Stored<Box<dyn Read + Send>> {
        names::object(&pin.hash)?;
        let (run, hash, mut part) = (self.clone(), pin.hash.to_string(), 0);
        let mut fetch = move || {
            let row = run.query(GET, &[&hash, &part])?.pop().ok_or_else(|| StoreError::NoSuchObject(hash.clone()))?;
            part += 1;
            Ok((row.get(0), part * signed(PART_BYTES) < row.get(1)))
        };
        Ok(Box::new(Pinning::expecting(Pages::new(fetch()?, fetch), pin)))
    }
}
