//! What a listing needs of many runs, fetched in one statement.

use super::StoreContext;
use super::log::{FIRST_PAGE_BYTES, log_length};
use super::queue::{queued_columns, queued_from_row};
use super::run::PostgresRun;
use crate::store::layout::{CHART, META, STATUS};
use crate::store::{Prefetch, Queued, RunStore, StoreResult};
use std::collections::HashMap;
use std::sync::Arc;

/// The runs with the ids `$1`. If `$2`, also the logs of up to `$3` bytes, and each different chart once.
const FETCH: &str = concat!(
    "with chosen as materialized (
        select key as run, ",
    log_length!(),
    " as log_length,
            digest, row_number() over (partition by digest) = 1 as is_first
        from runs, lateral (
            select sha256(string_agg(bytes, '' order by part)) as digest
            from documents where $2 and run = key and name = 'chart.json'
        ) as chart
        where id = any($1)
    )
    select ",
    queued_columns!(),
    ", key, id, log_length, digest,
        exists (select from leases where leases.id = lease and expires > now()) as is_locked,
        (select string_agg(bytes, '' order by start) from log where $2 and log_length <= $3 and run = key) as log,
        (select string_agg(bytes, '' order by part) from documents where run = key and name = 'meta.json') as meta,
        (select string_agg(bytes, '' order by part) from documents where run = key and name = 'status.json') as status,
        (select string_agg(bytes, '' order by part) from documents
            where $2 and is_first and run = key and name = 'chart.json') as chart
    from chosen join runs on key = chosen.run"
);

/// A run as it was at one moment.
pub(super) struct Snapshot {
    pub is_locked: bool,
    pub queued: Option<Queued>,
    pub log_length: u64,
    log: Option<Vec<u8>>,
    documents: Vec<(&'static str, Option<Arc<[u8]>>)>,
}

impl Snapshot {
    /// The rest of the log, if that was fetched.
    pub fn log_from(&self, offset: u64) -> Option<&[u8]> {
        if offset >= self.log_length { Some(&[]) } else { self.log.as_ref()?.get(offset as usize..) }
    }

    /// A document or its absence, if that was fetched.
    pub fn document(&self, name: &str) -> Option<Option<Arc<[u8]>>> {
        self.documents.iter().find(|(fetched, _)| *fetched == name).map(|(_, bytes)| bytes.clone())
    }
}

/// A run that is gone, or is another store's, is given back as it is.
pub(super) fn take(
    context: &Arc<StoreContext>,
    runs: Vec<Arc<dyn RunStore>>,
    wanted: Prefetch,
) -> StoreResult<Vec<Arc<dyn RunStore>>> {
    if runs.is_empty() {
        return Ok(runs);
    }
    let ids = runs.iter().map(|run| run.id()).collect::<Vec<_>>();
    let with_history = wanted == Prefetch::History;
    let rows = context.database.query(FETCH, &[&ids, &with_history, &FIRST_PAGE_BYTES])?;
    let by_id: HashMap<&str, _> = rows.iter().map(|row| (row.get("id"), row)).collect();
    let bytes = |row: &tokio_postgres::Row, column: &str| row.get::<_, Option<&[u8]>>(column).map(Arc::<[u8]>::from);
    let charts: HashMap<_, _> = rows.iter().filter_map(|row| bytes(row, "digest").zip(bytes(row, "chart"))).collect();
    let replace = |run: Arc<dyn RunStore>| -> Arc<dyn RunStore> {
        if !run.local_dir().starts_with(&context.dir) {
            return run;
        }
        let Some(row) = by_id.get(run.id()) else { return run };
        let mut documents = vec![(META, bytes(row, "meta")), (STATUS, bytes(row, "status"))];
        let chart = bytes(row, "digest").and_then(|digest| charts.get(&digest).cloned());
        if with_history {
            documents.push((CHART, chart));
        }
        let mut seen = PostgresRun::new(context, row.get("key"), run.id());
        seen.snapshot = Some(Arc::new(Snapshot {
            is_locked: row.get("is_locked"),
            queued: queued_from_row(row),
            log_length: row.get::<_, i64>("log_length").cast_unsigned(),
            log: row.get("log"),
            documents,
        }));
        Arc::new(seen)
    };
    Ok(runs.into_iter().map(replace).collect())
}
