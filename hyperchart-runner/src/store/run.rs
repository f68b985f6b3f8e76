//! What a store keeps of one run: a log, documents and objects, and perhaps a place in a queue.

use super::{Heartbeat, Queue, StoreError, StoreResult};
use crate::process::Lease;
use hyperchart::log::Pin;
use std::io::{self, BufRead, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// One run in a store.
pub trait RunStore: LogStore + Documents + Objects {
    /// The way to hand the run to workers, if the store has any.
    fn queue(&self) -> Option<&dyn Queue> {
        None
    }

    /// The way to hand the run's items to workers, if the store has any.
    fn items(&self) -> Option<&dyn super::ItemQueue> {
        None
    }

    /// The variables of this process that hold the store's credentials. No step inherits them.
    fn credential_variables(&self) -> &[String] {
        &[]
    }

    /// How many bytes it takes up outside its [directory on this machine](RunLocation::local_dir).
    fn remote_bytes(&self) -> StoreResult<u64> {
        Ok(0)
    }

    /// Removes the whole run, or fails with [`StoreError::Locked`].
    fn delete(&self) -> StoreResult<()>;
}

/// Which run it is.
pub trait RunLocation: Send + Sync {
    /// The run's id.
    fn id(&self) -> &str;

    /// A private directory on this machine for what programs need as real files.
    fn local_dir(&self) -> &Path;
}

/// A run's log, and the lock that makes one process its writer.
pub trait LogStore: RunLocation {
    /// The log from byte `offset` to its present end, which may be torn.
    fn read_log(&self, offset: u64) -> StoreResult<Box<dyn BufRead + Send>>;

    /// How many bytes the log has.
    fn log_length(&self) -> StoreResult<u64> {
        io::copy(&mut self.read_log(0)?, &mut io::sink()).map_err(StoreError::io("read", self.local_dir()))
    }

    /// Becomes the run's one writer, or fails with [`StoreError::Locked`].
    ///
    /// Whatever an earlier writer left in the log is durable on return.
    fn lock(&self) -> StoreResult<Box<dyn Journal>>;

    /// Whether the run has a writer. Asking never gets in a writer's way.
    fn is_locked(&self) -> StoreResult<bool>;

    /// For the run's writer, before it starts anything: how long its lock is sure to hold. Does no I/O.
    fn confirm_lock(&self) -> StoreResult<Duration> {
        Ok(Duration::MAX)
    }

    /// For the run's writer: how another process can tell that its lock has lapsed, if it can lapse.
    fn heartbeat(&self) -> Option<Heartbeat> {
        None
    }

    /// Cuts short the writer's [`await_call`](Self::await_call). A store with a [`Queue`] does that there.
    fn call(&self) -> StoreResult<()> {
        Ok(())
    }

    /// For the run's writer: returns when it should look for what others have left, or fails if it has lost its lock.
    fn await_call(&self) -> StoreResult<()> {
        self.wait(Duration::from_secs(1));
        Ok(())
    }

    /// Returns when the run may have changed, and at the latest after `timeout`.
    fn wait(&self, timeout: Duration);
}

/// The small files beside a run's log. A name is a relative path with `/`, such as `sessions/progress.json`.
pub trait Documents: RunLocation {
    /// A document's bytes from `offset` on, or `None` if there is no such document.
    fn get(&self, name: &str, offset: u64) -> StoreResult<Option<Vec<u8>>>;

    /// The same, but at most `most` bytes.
    fn get_piece(&self, name: &str, offset: u64, most: usize) -> StoreResult<Option<Vec<u8>>> {
        let mut bytes = self.get(name, offset)?;
        bytes.iter_mut().for_each(|bytes| bytes.truncate(most));
        Ok(bytes)
    }

    /// A document's length, or `None` if there is no such document.
    fn size(&self, name: &str) -> StoreResult<Option<u64>> {
        Ok(self.get(name, 0)?.map(|bytes| bytes.len() as u64))
    }

    /// When a document was last written, if people can write one by hand in this store.
    fn written_at(&self, _name: &str) -> StoreResult<Option<hyperchart::log::Millis>> {
        Ok(None)
    }

    /// Replaces a document atomically.
    fn put(&self, name: &str, bytes: &[u8], durability: Durability) -> StoreResult<()>;

    /// Replaces each of many documents, whose names all differ. Not synced.
    fn put_all(&self, documents: &[(String, Vec<u8>)]) -> StoreResult<()> {
        documents.iter().try_for_each(|(name, bytes)| self.put(name, bytes, Durability::Cached))
    }

    /// Whether there is a document of each of these names.
    fn holds(&self, names: &[String]) -> StoreResult<Vec<bool>> {
        names.iter().map(|name| Ok(self.size(name)?.is_some())).collect()
    }

    /// Makes a document atomically and durably, unless it exists. Says whether it did.
    fn put_new(&self, name: &str, bytes: &[u8]) -> StoreResult<bool>;

    /// Adds to the end of a document, making it if needed. Not synced.
    fn append(&self, name: &str, bytes: &[u8]) -> StoreResult<()>;

    /// Removes a document, or a folder of them, if it is there.
    fn remove(&self, name: &str) -> StoreResult<()>;

    /// The names directly inside `folder`, sorted; none if there is no such folder.
    fn list(&self, folder: &str) -> StoreResult<Vec<String>>;
}

/// Content that is kept under its hash, such as a pinned artifact.
pub trait Objects: Send + Sync {
    /// Keeps `content` durably under its hash.
    fn put_object(&self, content: &mut dyn Read) -> StoreResult<Pin>;

    /// Pinned content. Reading it to the end fails if it does not match the pin.
    fn get_object(&self, pin: &Pin) -> StoreResult<Box<dyn Read + Send>>;

    /// The pin of all the content that is kept.
    fn objects(&self) -> StoreResult<Vec<Pin>>;
}

/// The right to write one run's log. Dropping it releases the lock.
pub trait Journal: Send {
    /// Drops a torn tail, leaving the first `length` bytes.
    fn truncate(&mut self, length: u64) -> StoreResult<()>;

    /// Appends whole lines and syncs them. After one failure, every later call fails.
    fn append(&mut self, lines: &[u8]) -> StoreResult<()>;

    /// Fails if another program has replaced or changed the log.
    fn verify(&mut self) -> StoreResult<()> {
        Ok(())
    }
}

/// Whether a document must survive a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Synced before the call returns.
    Synced,
    /// Can be made again, so it is not synced.
    Cached,
}

impl Lease for Arc<dyn RunStore> {
    fn time_left(&self) -> Option<Duration> {
        self.confirm_lock().ok()
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        LogStore::heartbeat(&**self)
    }
}
