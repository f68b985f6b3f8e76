//! Reads and changes the entries of a store's registry as JSON.

use super::{StoredRuns, document};
use crate::error::{Error, Result};
use crate::store::{Registry, StoreError};
use hyperchart::model::value::ValueError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Decodes the `content` of the entry called `name`.
pub(crate) fn parse_entry<T: DeserializeOwned>(name: &str, content: &[u8]) -> Result<T> {
    let decoded = crate::text::decode_json(content).map_err(ValueError::new).and_then(|json| json.decode());
    decoded.map_err(Error::invalid(format!("the store's entry {name}")))
}

impl StoredRuns {
    pub fn registry(&self) -> Result<&dyn Registry> {
        Ok(self.store.registry().ok_or(StoreError::NoRegistry)?)
    }

    pub fn entry<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.registry()?.entry(name)?.map(|content| parse_entry(name, &content)).transpose()
    }

    /// Lets `change` edit, add or remove an entry. It is called again whenever another process comes between.
    pub fn update_entry<T: Serialize + DeserializeOwned, R>(
        &self,
        name: &str,
        mut change: impl FnMut(&mut Option<T>) -> Result<R>,
    ) -> Result<R> {
        let registry = self.registry()?;
        loop {
            let before = registry.entry(name)?;
            let mut entry = before.as_deref().map(|content| parse_entry(name, content)).transpose()?;
            let outcome = change(&mut entry)?;
            let after = entry.as_ref().map(document).transpose()?;
            if after == before || registry.swap(name, before.as_deref(), after.as_deref())? {
                return Ok(outcome);
            }
        }
    }
}
