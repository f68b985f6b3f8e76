//! What runs, documents and pinned files may be called. No name that passes leads out of its run.

use super::{StoreError, Stored};

pub(super) const LOG: &str = "log.jsonl";

/// The folder of pinned content, in a store that keeps it among the documents.
pub(crate) const OBJECTS: &str = "artifact_store/objects";

/// Starts the name of each file that a store keeps for itself, which no document can have.
pub(super) const PRIVATE: &str = ".hyperchart-";

fn is_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && !name.starts_with(PRIVATE)
}

fn checked(name: &str, valid: bool) -> Stored<&str> {
    if valid { Ok(name) } else { Err(StoreError::BadName(name.into())) }
}

pub(super) fn run_id(id: &str) -> Stored<&str> {
    checked(id, is_segment(id) && !id.contains(char::is_control))
}

pub(super) fn document(name: &str) -> Stored<&str> {
    checked(name, name.split('/').all(is_segment) && !name.eq_ignore_ascii_case(LOG))
}

/// A folder to list, where `""` is the top of the run.
pub(super) fn folder(name: &str) -> Stored<&str> {
    if name.is_empty() { Ok(name) } else { document(name.strip_suffix('/').unwrap_or(name)) }
}

/// Where the content with this SHA-256 is kept.
pub(crate) fn object(hash: &str) -> Stored<String> {
    checked(hash, hash.len() == 64 && hash.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')))?;
    Ok(format!("{OBJECTS}/{}/{}", &hash[..2], &hash[2..]))
}
