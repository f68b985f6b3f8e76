//! Why a store could not do something.

use std::io;
use std::path::{Path, PathBuf};

/// A store's answer.
pub type StoreResult<T> = Result<T, StoreError>;

/// Why a store could not do something.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
    /// Another program has put a file in the place of the log or of its lock, or has changed the log.
    #[error("{} was replaced, moved or changed by another program while the run was using it", .0.display())]
    Replaced(PathBuf),
    /// The writer could not show in time that it was alive, so the run may have another.
    #[error("the lease on run {0} has lapsed, because the database was out of reach or this process was frozen")]
    Lapsed(String),
    /// A store's URL, or a setting in it, is wrong.
    #[error("the store's URL is not valid: {0}")]
    BadUrl(String),
    /// This program was built without a feature that the store needs.
    #[error("this program was built without `{0}`; in its Cargo.toml, add `features = [\"{0}\"]` to hyperchart-runner")]
    NeedsFeature(&'static str),
    /// The store has no [`Registry`](super::Registry).
    #[error("this store cannot keep keys or schedules")]
    NoRegistry,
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
