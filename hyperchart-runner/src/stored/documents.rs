//! Reads and writes a run's documents as JSON.

use crate::error::{Error, Result};
use crate::store::{Documents, Durability};
use crate::text;
use hyperchart::Value;
use hyperchart::model::value::ValueError;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A document's bytes.
pub(crate) fn document(content: &impl Serialize) -> Result<Vec<u8>> {
    let value = Value::encode(content).map_err(Error::invalid("a path or a setting"))?;
    Ok(text::json_document(&value).into_bytes())
}

/// Typed access to [`Documents`].
pub(crate) trait JsonDocuments: Documents {
    /// The document called `name`, if there is one.
    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.get(name, 0)?.map(|bytes| self.parse(name, &bytes)).transpose()
    }

    /// Decodes `bytes`, which errors call `name`.
    fn parse<T: DeserializeOwned>(&self, name: &str, bytes: &[u8]) -> Result<T> {
        let decoded = text::decode_json(bytes).map_err(ValueError::new).and_then(|json| json.decode());
        decoded.map_err(|error| Error::Invalid { what: format!("{name} of run {}", self.id()), error })
    }

    /// Replaces the document called `name`.
    fn write(&self, name: &str, content: &impl Serialize, durability: Durability) -> Result<()> {
        Ok(self.put(name, &document(content)?, durability)?)
    }

    /// The lines of a document that is only appended to. A crash may have torn one.
    fn read_lines<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        let lines = self.get(name, 0)?.unwrap_or_default();
        Ok(lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }
}

impl<D: Documents + ?Sized> JsonDocuments for D {}
