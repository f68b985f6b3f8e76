//! What a run's writer knows without asking, so that opening a run takes one request and not a dozen.

use super::connection::Params;
use super::database::lock;
use super::log::{FIRST_PAGE_BYTES, log_length};
use crate::store::StoreResult;
use crate::store::layout::{self, CHART, CONFIG, DOORBELL, META, MOVING, RESTORING, REVISIONS, STATUS, STOP};
use hyperchart::log::MAIN;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex};
use tokio_postgres::Row;

/// Only the writer changes these, and their content is kept.
static KEPT: LazyLock<[String; 5]> =
    LazyLock::new(|| [META, CHART, CONFIG, MOVING, &layout::last_place(MAIN)].map(String::from));

/// Documents and folders that a new run lacks, of which only their absence is kept. Only the writer makes them, but for
/// those in [`FROM_OTHERS`].
static RARE: LazyLock<[String; 6]> =
    LazyLock::new(|| [STATUS, RESTORING, REVISIONS, &layout::kept_notices(MAIN), STOP, DOORBELL].map(String::from));

/// These can arrive at any time. A writer removes them only to drop what was meant for an earlier one.
const FROM_OTHERS: [&str; 2] = [STOP, DOORBELL];

/// The content of each of the documents `$2`, whether there is anything at or under each of `$3`, and the log if it has
/// at most `$4` bytes.
const FETCH: &str = concat!(
    "select array(
        select (select string_agg(bytes, '' order by part) from documents where run = key and name = wanted)
        from unnest($2::text[]) with ordinality as asked (wanted, place) order by place
    ), array(
        select exists (
            select from documents where run = key and name >= wanted and name < wanted || '0'
                and (name = wanted or starts_with(name, wanted || '/'))
        )
        from unnest($3::text[]) with ordinality as asked (wanted, place) order by place
    ), case when ",
    log_length!(),
    " <= $4 then (select string_agg(bytes, '' order by start) from log where run = key) end
    from (select $1::bigint as key) as chosen"
);

/// Runs a statement, with the run's key before the other parameters.
pub(super) trait Query: FnOnce(&'static str, Params<'_>) -> StoreResult<Vec<Row>> {}
impl<F: FnOnce(&'static str, Params<'_>) -> StoreResult<Vec<Row>>> Query for F {}

#[derive(Default)]
struct Known {
    /// Those of [`KEPT`] that exist. Absent until they have been fetched, and after one has changed.
    kept: Option<HashMap<&'static str, Arc<[u8]>>>,
    /// Those of [`RARE`] that do not exist.
    absent: HashSet<&'static str>,
    log: Option<Arc<[u8]>>,
    /// Whether the next fetch may fill `absent` and `log`, which only the first under a lock does.
    is_newly_locked: bool,
}

/// Holds nothing until it is first asked.
pub(super) struct DocumentCache(Mutex<Known>);

/// Whether one of two documents or folders is the other, or inside it.
fn overlap(one: &str, other: &str) -> bool {
    let is_inside = |inner: &str, outer| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
    one == other || is_inside(one, other) || is_inside(other, one)
}

impl Known {
    fn fetch(&mut self, query: impl Query) -> StoreResult<()> {
        let (rare, log_bytes) = if self.is_newly_locked { (&RARE[..], FIRST_PAGE_BYTES) } else { (&[][..], -1) };
        for row in query(FETCH, &[&&KEPT[..], &rare, &log_bytes])? {
            let contents = KEPT.iter().zip(row.get::<_, Vec<Option<&[u8]>>>(0));
            self.kept = Some(contents.filter_map(|(name, bytes)| Some((&name[..], bytes?.into()))).collect());
            let found = RARE.iter().zip(row.get::<_, Vec<bool>>(1));
            self.absent.extend(found.filter(|(_, exists)| !exists).map(|(name, _)| &name[..]));
            self.log = row.get::<_, Option<&[u8]>>(2).map(Arc::from);
        }
        self.is_newly_locked = false;
        Ok(())
    }
}

impl DocumentCache {
    /// Without the run's lock, as for the job of an item, it knows only [`KEPT`], as that was when first asked.
    pub fn new(has_lock: bool) -> Self {
        Self(Mutex::new(Known { is_newly_locked: has_lock, ..Known::default() }))
    }

    /// Fills the cache from all the documents of a new run.
    pub fn fill(&self, documents: &[(&str, &[u8])]) {
        let content = |name: &str| documents.iter().find(|(made, _)| *made == name).map(|(_, bytes)| Arc::from(*bytes));
        let is_absent = |name: &&str| documents.iter().all(|(made, _)| !overlap(made, name));
        *lock(&self.0) = Known {
            kept: Some(KEPT.iter().filter_map(|name| Some((&name[..], content(name)?))).collect()),
            absent: RARE.iter().map(String::as_str).filter(is_absent).collect(),
            ..Known::default()
        };
    }

    /// The document `name` or its absence, if that is known.
    pub fn get(&self, name: &str, query: impl Query) -> StoreResult<Option<Option<Arc<[u8]>>>> {
        if !KEPT.iter().any(|kept| kept == name) {
            return Ok(self.is_absent(name).then_some(None));
        }
        let mut known = lock(&self.0);
        if known.kept.is_none() {
            known.fetch(query)?;
        }
        Ok(known.kept.as_ref().map(|kept| kept.get(name).cloned()))
    }

    /// Whether it is known that there is no such document or folder.
    pub fn is_absent(&self, name: &str) -> bool {
        !FROM_OTHERS.contains(&name) && self.needs_no_removal(name)
    }

    /// Whether there was no such document or folder once the lock was held, and the writer has made none since.
    pub fn needs_no_removal(&self, name: &str) -> bool {
        lock(&self.0).absent.contains(name)
    }

    /// The whole log, if it is short and has not been written under this lock.
    pub fn log(&self) -> Option<Arc<[u8]>> {
        lock(&self.0).log.clone()
    }

    /// Called before any attempt to change the log.
    pub fn forget_log(&self) {
        let mut known = lock(&self.0);
        (known.log, known.is_newly_locked) = (None, false);
    }

    /// Called after any attempt to change the document or the folder `name`.
    pub fn invalidate(&self, name: &str) {
        let mut known = lock(&self.0);
        known.absent.retain(|absent| !overlap(absent, name));
        known.kept.take_if(|_| KEPT.iter().any(|kept| overlap(kept, name)));
    }
}
