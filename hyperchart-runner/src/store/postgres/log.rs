//! Reading a run's log.

use super::pages::{Page, PagedReader};
use super::run::PostgresRun;
use super::to_bigint;
use crate::store::StoreResult;
use std::io::{BufRead, Cursor};

/// Many readers want only a line or two, so pages start small and grow.
pub(super) const FIRST_PAGE_BYTES: i64 = 64 << 10;
const LARGEST_PAGE_BYTES: i64 = 4 << 20;

/// The length of the log of a row of `runs`. Kept in that row, it would leave a dead version behind with each append,
/// which every later one must pass for as long as a backup or a long query is running.
macro_rules! log_length {
    () => {
        "coalesce((select log.start + length(log.bytes) from log where log.run = key order by log.start desc limit 1), 0)"
    };
}
pub(super) use log_length;

pub(super) const LENGTH: &str = concat!("select ", log_length!(), " from runs where key = $1");

/// The log's length, and up to `$3` bytes of it from byte `$2`, in pieces.
const READ: &str = concat!(
    "select ",
    log_length!(),
    ", array(
        select substring(bytes from greatest($2 - start, 0)::int + 1 for ($2 + $3 - greatest(start, $2))::int) from log
        where run = $1 and $2 < start + length(bytes) and start < $2 + $3
            and start >= (select max(start) from log where run = $1 and start <= $2)
        order by start
    ) from runs where key = $1"
);

impl PostgresRun {
    pub(super) fn log_from(&self, offset: u64) -> StoreResult<Box<dyn BufRead + Send>> {
        if let Some(known) = self.snapshot.as_ref().and_then(|snapshot| snapshot.log_from(offset)) {
            return Ok(Box::new(Cursor::new(known.to_vec())));
        }
        if let Some(log) = self.lease().and_then(|lease| lease.cache.log()) {
            let mut reader = Cursor::new(log);
            reader.set_position(offset);
            return Ok(Box::new(reader));
        }
        let run = self.clone();
        let mut offset = to_bigint(offset);
        let mut size = FIRST_PAGE_BYTES;
        let mut fetch = move || -> StoreResult<Page> {
            let row = run.query(READ, &[&offset, &size])?.pop().ok_or_else(|| run.missing())?;
            let bytes = row.get::<_, Vec<&[u8]>>(1).concat();
            offset += bytes.len() as i64;
            size = LARGEST_PAGE_BYTES.min(size * 8);
            let has_more = !bytes.is_empty() && offset < row.get(0);
            Ok((bytes, has_more))
        };
        Ok(Box::new(PagedReader::new(fetch()?, fetch)))
    }
}
