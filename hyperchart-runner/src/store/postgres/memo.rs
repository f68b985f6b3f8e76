//! The documents that only a run's writer changes, so that it need ask for them only once.

use super::database::held;
use crate::run::names::{CHART, CONFIG, META, MOVING};
use crate::store::Stored;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio_postgres::Row;

const NAMES: [&str; 4] = [META, CHART, CONFIG, MOVING];

const FETCH: &str = "
    select name, string_agg(bytes, '' order by part) from documents where run = $1 and name = any($2) group by name";

type Documents = HashMap<String, Arc<[u8]>>;

/// Those that exist, once they are known.
#[derive(Default)]
pub(super) struct Memo(Mutex<Option<Documents>>);

impl Memo {
    pub fn covers(name: &str) -> bool {
        NAMES.contains(&name)
    }

    /// Notes all the documents that a new run has.
    pub fn begin_with(&self, documents: &[(&str, &[u8])]) {
        let covered = documents.iter().filter(|(name, _)| Self::covers(name));
        *held(&self.0) = Some(covered.map(|&(name, bytes)| (name.into(), bytes.into())).collect());
    }

    /// A document that it [covers](Self::covers). `ask` runs a statement with the run's key and the names.
    pub fn get(
        &self,
        name: &str,
        ask: impl FnOnce(&'static str, &[&str]) -> Stored<Vec<Row>>,
    ) -> Stored<Option<Arc<[u8]>>> {
        let mut known = held(&self.0);
        if known.is_none() {
            *known = Some(ask(FETCH, &NAMES)?.iter().map(|row| (row.get(0), row.get::<_, &[u8]>(1).into())).collect());
        }
        Ok(known.as_ref().and_then(|known| known.get(name)).cloned())
    }

    /// Called after any attempt to change the document `name`.
    pub fn outdate(&self, name: &str) {
        if Self::covers(name) {
            *held(&self.0) = None;
        }
    }
}
