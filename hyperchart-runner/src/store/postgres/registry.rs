//! The registry as a table.

use super::PostgresStore;
use crate::store::{Registry, StoreResult, names};

const ADD: &str = "insert into registry values ($1, $2) on conflict do nothing returning name";
const REPLACE: &str = "update registry set bytes = $3 where name = $1 and bytes = $2 returning name";
const REMOVE: &str = "delete from registry where name = $1 and bytes = $2 returning name";

/// `0` is the character after `/`.
const LIST: &str = "select name, bytes from registry where name > $1 || '/' and name < $1 || '0' order by name";

impl Registry for PostgresStore {
    fn entry(&self, name: &str) -> StoreResult<Option<Vec<u8>>> {
        names::entry(name)?;
        Ok(self.0.database.query("select bytes from registry where name = $1", &[&name])?.pop().map(|row| row.get(0)))
    }

    fn entries(&self, folder: &str) -> StoreResult<Vec<(String, Vec<u8>)>> {
        let rows = self.0.database.query(LIST, &[&names::document(folder)?])?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    fn swap(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> StoreResult<bool> {
        names::entry(name)?;
        let database = &self.0.database;
        let changed = match (expected, new) {
            (None, Some(new)) => database.query(ADD, &[&name, &new])?,
            (Some(expected), Some(new)) => database.query(REPLACE, &[&name, &expected, &new])?,
            (Some(expected), None) => database.query(REMOVE, &[&name, &expected])?,
            (None, None) => Vec::new(),
        };
        Ok(!changed.is_empty() || self.entry(name)?.as_deref() == new)
    }
}
