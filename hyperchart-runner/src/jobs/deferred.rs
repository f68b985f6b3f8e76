//! Writes to a run's documents from an async task, without blocking its runtime.

use crate::blocking::blocking_briefly;
use crate::store::{Documents, Durability, StoreResult};
use std::sync::Arc;

/// Collects writes in memory, and carries them out in order on another thread. None of them is synced.
pub(crate) struct DeferredWrites {
    store: Arc<dyn Documents>,
    waiting: Vec<(String, Write)>,
}

enum Write {
    Append(Vec<u8>),
    AppendIfPresent(Vec<u8>),
    Put(Vec<u8>),
}

impl DeferredWrites {
    pub fn new(store: Arc<dyn Documents>) -> Self {
        Self { store, waiting: Vec::new() }
    }

    pub fn append(&mut self, name: String, bytes: Vec<u8>) {
        self.waiting.push((name, Write::Append(bytes)));
    }

    /// Appends only to a document that is already there.
    pub fn append_if_present(&mut self, name: String, bytes: Vec<u8>) {
        self.waiting.push((name, Write::AppendIfPresent(bytes)));
    }

    pub fn put(&mut self, name: String, bytes: Vec<u8>) {
        self.waiting.push((name, Write::Put(bytes)));
    }

    /// Returns once all that was collected has been written.
    pub async fn flush(&mut self) -> StoreResult<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }

        let (store, writes) = (self.store.clone(), std::mem::take(&mut self.waiting));
        blocking_briefly(move || {
            writes.iter().try_for_each(|(name, write)| match write {
                Write::Append(bytes) => store.append(name, bytes),
                Write::AppendIfPresent(bytes) if store.size(name)?.is_some() => store.append(name, bytes),
                Write::AppendIfPresent(_) => Ok(()),
                Write::Put(bytes) => store.put(name, bytes, Durability::Cached),
            })
        })
        .await
    }
}
