//! What runs, documents and pinned files may be called. No name that passes leads out of its run.

use super::{Documents, StoreError, StoreResult};
use hyperchart::log::Pin;

pub(super) const LOG: &str = "log.jsonl";

/// The folder of pinned content, in a store that keeps it among the documents.
pub(crate) const OBJECTS: &str = "artifact_store/objects";

/// Starts the name of each file that a store keeps for itself, which no document can have.
pub(super) const PRIVATE: &str = ".hyperchart-";

fn is_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && !name.starts_with(PRIVATE)
}

fn checked(name: &str, valid: bool) -> StoreResult<&str> {
    if valid { Ok(name) } else { Err(StoreError::BadName(name.into())) }
}

pub(super) fn run_id(id: &str) -> StoreResult<&str> {
    checked(id, is_segment(id) && !id.contains(char::is_control))
}

pub(super) fn document(name: &str) -> StoreResult<&str> {
    checked(name, name.split('/').all(is_segment) && !name.eq_ignore_ascii_case(LOG))
}

/// The folder and the last part of the name of a registry's entry.
pub(super) fn entry(name: &str) -> StoreResult<(&str, &str)> {
    let parts = name.split_once('/').filter(|(folder, last)| is_segment(folder) && is_segment(last));
    parts.ok_or_else(|| StoreError::BadName(name.into()))
}

/// A folder to list, where `""` is the top of the run.
pub(super) fn folder(name: &str) -> StoreResult<&str> {
    if name.is_empty() { Ok(name) } else { document(name.strip_suffix('/').unwrap_or(name)) }
}

/// Where the content with this SHA-256 is kept.
pub(crate) fn object(hash: &str) -> StoreResult<String> {
    checked(hash, hash.len() == 64 && hash.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')))?;
    Ok(format!("{OBJECTS}/{}/{}", &hash[..2], &hash[2..]))
}

/// The pin of each object, in a store that keeps them among its `documents`.
pub(super) fn objects_among(documents: &dyn Documents) -> StoreResult<Vec<Pin>> {
    let mut pins = Vec::new();
    for folder in documents.list(OBJECTS)? {
        for file in documents.list(&format!("{OBJECTS}/{folder}"))? {
            let hash = format!("{folder}{file}");
            if let Some(size) = documents.size(&object(&hash)?)? {
                pins.push(Pin::new(hash, size));
            }
        }
    }
    Ok(pins)
}
