//! Where runs are kept.
//!
//! A store holds bytes and a lock, and knows nothing of branches or charts. Every call blocks.

mod file;
mod memory;
mod names;
mod pins;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod queue;
mod secrets;

pub use file::FileStore;
pub use memory::{DiskFault, MemoryStore};
pub(crate) use names::{OBJECTS, object as object_name};
pub(crate) use pins::Pinning;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use queue::{Order, Queue, Queued};
pub use secrets::without_password;

use hyperchart::log::Pin;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// A store's answer.
pub type Stored<T> = Result<T, StoreError>;

/// A run that has just been made, and the right to write its log.
pub type Created = (Arc<dyn RunStore>, Box<dyn Journal>);

/// A collection of runs.
pub trait Store: Send + Sync {
    /// Makes a run that holds `documents` and a log that starts with `log`, all durable on return.
    fn create(&self, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> Stored<Created>;

    /// The run with exactly this id.
    fn open(&self, id: &str) -> Stored<Arc<dyn RunStore>>;

    /// The id of every run, oldest first.
    fn ids(&self) -> Stored<Vec<String>>;

    /// Every run, newest first.
    fn newest_first(&self) -> Stored<Box<dyn Iterator<Item = Arc<dyn RunStore>> + '_>> {
        Ok(Box::new(self.ids()?.into_iter().rev().filter_map(|id| self.open(&id).ok())))
    }

    /// The same runs, for reading only. A store that is far away fetches what `wanted` names for all of them at
    /// once, and its handles then give that as it was at this moment.
    fn read_ahead(&self, runs: Vec<Arc<dyn RunStore>>, _wanted: Wanted) -> Stored<Vec<Arc<dyn RunStore>>> {
        Ok(runs)
    }

    /// Tells this store from every other, however it was reached.
    fn name(&self) -> String {
        format!("{self:p}")
    }
}

/// What is about to be read of many runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// The lock, the place in the queue, the log's length, `meta.json` and `status.json`.
    Standing,
    /// Those, `chart.json` and the log.
    History,
}

/// One run's log, documents and pinned files.
///
/// A document's name is a relative path with `/`, such as `sessions/progress.json`.
pub trait RunStore: Send + Sync {
    /// The run's id.
    fn id(&self) -> &str;

    /// A private directory on this machine for what programs need as real files.
    fn local_dir(&self) -> &Path;

    /// The log from byte `offset` to its present end, which may be torn.
    fn read_log(&self, offset: u64) -> Stored<Box<dyn BufRead + Send>>;

    /// How many bytes the log has.
    fn log_length(&self) -> Stored<u64> {
        io::copy(&mut self.read_log(0)?, &mut io::sink()).map_err(StoreError::io("read", self.local_dir()))
    }

    /// Becomes the run's one writer, or fails with [`StoreError::Locked`].
    ///
    /// Whatever an earlier writer left in the log is durable on return.
    fn lock(&self) -> Stored<Box<dyn Journal>>;

    /// Whether the run has a writer. Asking never gets in a writer's way.
    fn is_locked(&self) -> Stored<bool>;

    /// A document's bytes from `offset` on, or `None` if there is no such document.
    fn get(&self, name: &str, offset: u64) -> Stored<Option<Vec<u8>>>;

    /// Replaces a document atomically.
    fn put(&self, name: &str, bytes: &[u8], durability: Durability) -> Stored<()>;

    /// Replaces each of many documents, whose names all differ. Not synced.
    fn put_all(&self, documents: &[(String, Vec<u8>)]) -> Stored<()> {
        documents.iter().try_for_each(|(name, bytes)| self.put(name, bytes, Durability::Cached))
    }

    /// Whether there is a document of each of these names.
    fn holds(&self, names: &[String]) -> Stored<Vec<bool>> {
        names.iter().map(|name| Ok(self.size(name)?.is_some())).collect()
    }

    /// Makes a document atomically and durably, unless it exists. Says whether it did.
    fn put_new(&self, name: &str, bytes: &[u8]) -> Stored<bool>;

    /// Adds to the end of a document, making it if needed. Not synced.
    fn append(&self, name: &str, bytes: &[u8]) -> Stored<()>;

    /// Removes a document, or a folder of them, if it is there.
    fn remove(&self, name: &str) -> Stored<()>;

    /// The names directly inside `folder`, sorted; none if there is no such folder.
    fn list(&self, folder: &str) -> Stored<Vec<String>>;

    /// Keeps `content` durably under its hash.
    fn put_object(&self, content: &mut dyn Read) -> Stored<Pin>;

    /// Pinned content. Reading it to the end fails if it does not match the pin.
    fn get_object(&self, pin: &Pin) -> Stored<Box<dyn Read + Send>>;

    /// The pin of all the content that is kept.
    fn objects(&self) -> Stored<Vec<Pin>> {
        let mut pins = Vec::new();
        for folder in self.list(names::OBJECTS)? {
            for file in self.list(&format!("{}/{folder}", names::OBJECTS))? {
                let hash = format!("{folder}{file}");
                let size = self.size(&names::object(&hash)?)?;
                pins.extend(size.map(|size| Pin::new(hash, size)));
            }
        }
        Ok(pins)
    }

    /// A document's length, or `None` if there is no such document.
    fn size(&self, name: &str) -> Stored<Option<u64>> {
        Ok(self.get(name, 0)?.map(|bytes| bytes.len() as u64))
    }

    /// The way to hand the run to workers, if the store has any.
    fn queue(&self) -> Option<&dyn Queue> {
        None
    }

    /// For the run's writer, before it starts anything: how long its lock is sure to hold. Does no I/O.
    fn confirm_lock(&self) -> Stored<Duration> {
        Ok(Duration::MAX)
    }

    /// For the run's writer: how another process can tell that its lock has lapsed, if it can lapse.
    fn heartbeat(&self) -> Option<Heartbeat> {
        None
    }

    /// The variables of this process that hold the store's credentials. No step inherits them.
    fn credential_variables(&self) -> &[String] {
        &[]
    }

    /// For the run's writer: returns when it should look for what others have left, or fails if it has lost its lock.
    fn await_call(&self) -> Stored<()> {
        self.wait(Duration::from_secs(1));
        Ok(())
    }

    /// Returns when the run may have changed, and at the latest after `timeout`.
    fn wait(&self, timeout: Duration);

    /// Removes the whole run, or fails with [`StoreError::Locked`].
    fn delete(&self) -> Stored<()>;
}

/// A file whose content changes whenever a writer renews its lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    /// The file.
    pub file: PathBuf,
    /// Once it has stayed the same for this long, the writer records nothing more.
    pub patience: Duration,
}

impl Heartbeat {
    /// Beside a heartbeat's `file`, the one on which each of the writer's actions holds a shared lock.
    pub(crate) fn actions_lock(file: &Path) -> PathBuf {
        file.with_extension("actions")
    }
}

/// The right to write one run's log. Dropping it releases the lock.
pub trait Journal: Send {
    /// Drops a torn tail, leaving the first `length` bytes.
    fn truncate(&mut self, length: u64) -> Stored<()>;

    /// Appends whole lines and syncs them. After one failure, every later call fails.
    fn append(&mut self, lines: &[u8]) -> Stored<()>;
}

/// Whether a document must survive a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Synced before the call returns.
    Synced,
    /// Can be made again, so it is not synced.
    Cached,
}

/// Why a store could not do something.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// Another process writes the run.
    #[error("run {0} is being run by another process")]
    Locked(String),
    /// There is no such run.
    #[error("there is no run {0}")]
    NoSuchRun(String),
    /// A run is already there.
    #[error("{0} already holds a run")]
    Exists(String),
    /// A new run would take over a file that is not its own.
    #[error("a run would overwrite {}; move that away, or choose another run directory", .0.display())]
    Occupied(PathBuf),
    /// An id, a document's name or a hash is not one that a store can hold.
    #[error("{0:?} cannot name a run or anything in one")]
    BadName(String),
    /// A link or a special file is where a run keeps a file or folder of its own.
    #[error("{} is a link or a special file; a run holds only plain files and folders", .0.display())]
    NotPlain(PathBuf),
    /// The run lacks the content of a pin.
    #[error("the run has no pinned file with the hash {0}")]
    NoSuchObject(String),
    /// A write or a sync has failed, so what the log holds is unknown.
    #[error("an earlier write to the log of run {0} failed; fix the cause, then resume the run")]
    Stopped(String),
    /// The writer could not show in time that it was alive, so the run may have another.
    #[error("the lease on run {0} has lapsed, because the database was out of reach or this process was frozen")]
    Lapsed(String),
    /// A store's URL, or a setting in it, is wrong.
    #[error("the store's URL is not valid: {0}")]
    BadUrl(String),
    /// This program was built without a feature that the store needs.
    #[error("this program was built without `{0}`; in its Cargo.toml, add `features = [\"{0}\"]` to hyperchart-runner")]
    NeedsFeature(&'static str),
    /// A server cannot be reached, or refused.
    #[error("cannot use {server}: {reason}")]
    Server {
        /// Its address, with no password.
        server: String,
        /// What went wrong.
        reason: String,
    },
    /// There is no default place for runs.
    #[error("cannot find your home directory; set HYPERCHART_HOME to where runs should be kept")]
    NoHome,
    /// The file system refused.
    #[error("cannot {doing} {}: {source}", path.display())]
    Io {
        /// A verb: "write", "sync".
        doing: &'static str,
        /// The file.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
}

impl StoreError {
    /// For `map_err`: says what was being done, and to which file.
    pub(crate) fn io(doing: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { doing, path: path.into(), source }
    }
}
