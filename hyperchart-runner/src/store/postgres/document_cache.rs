//! Caches the documents that only a run's writer changes, so that the writer fetches them once.

use super::database::lock;
use crate::store::StoreResult;
use crate::store::layout::{CHART, CONFIG, META, MOVING};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio_postgres::Row;

const NAMES: [&str; 4] = [META, CHART, CONFIG, MOVING];

const FETCH: &str = "
    select name, string_agg(bytes, '' order by part) from documents where run = $1 and name = any($2) group by name";

type Documents = HashMap<String, Arc<[u8]>>;

/// Holds nothing until they are fetched, and then those that exist.
#[derive(Default)]
pub(super) struct DocumentCache(Mutex<Option<Documents>>);

impl DocumentCache {
    pub fn covers(name: &str) -> bool {
        NAMES.contains(&name)
    }

    /// Fills the cache from all the documents of a new run.
    pub fn fill(&self, documents: &[(&str, &[u8])]) {
        let covered = documents.iter().filter(|(name, _)| Self::covers(name));
        *lock(&self.0) = Some(covered.map(|&(name, bytes)| (name.into(), bytes.into())).collect());
    }

    /// A document that it [covers](Self::covers). `fetch` runs a statement with the run's key and the names.
    pub fn get(
        &self,
        name: &str,
        fetch: impl FnOnce(&'static str, &[&str]) -> StoreResult<Vec<Row>>,
    ) -> StoreResult<Option<Arc<[u8]>>> {
        let mut cached = lock(&self.0);
        if cached.is_none() {
            *cached =
                Some(fetch(FETCH, &NAMES)?.iter().map(|row| (row.get(0), row.get::<_, &[u8]>(1).into())).collect());
        }
        Ok(cached.as_ref().and_then(|cached| cached.get(name)).cloned())
    }

    /// Called after any attempt to change the document `name`.
    pub fn invalidate(&self, name: &str) {
        if Self::covers(name) {
            *lock(&self.0) = None;
        }
    }
}
