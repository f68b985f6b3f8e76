//! A run as it lies in its store: its documents, its charts, who has it, and its lock.
//!
//! Everything here blocks, and nothing here starts any work.

mod charts;
mod documents;
mod environment;
mod file_lock;
mod lock;
mod machine_files;
mod meta;
mod outline;
mod pauses;
mod presence;
mod queue;
mod receipts;
mod registry;
mod server_link;
mod status;

pub(crate) use documents::{JsonDocuments, document};
pub(crate) use environment::{Environment, storable_variables};
pub(crate) use file_lock::FileLock;
pub(crate) use lock::{COMMAND_PATIENCE, LockedRun, MoveMark, POLL_INTERVAL, STOP_PATIENCE};
pub(crate) use machine_files::MachineFiles;
pub use meta::Meta;
pub(crate) use outline::Outline;
pub use pauses::Pause;
pub use receipts::NestedNotice;
pub use receipts::Receipts;
#[cfg(feature = "server")]
pub(crate) use registry::parse_entry;
#[cfg(feature = "server")]
pub(crate) use server_link::ServerLink;
pub(crate) use status::Unfinished;
pub use status::{RunState, RunnerStatus};

use crate::error::{Error, Result};
use crate::history::Log;
use crate::store::{RunStore, Store, StoreResult};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The runs of one store, as this process reaches them.
#[derive(Clone)]
pub(crate) struct StoredRuns {
    pub store: Arc<dyn Store>,
    /// Where this machine keeps what it knows of runs besides the runs themselves.
    pub machine_dir: Option<Arc<Path>>,
    /// Whether this process is a worker, and does not act for a person.
    pub is_worker: bool,
    /// Set in a process that takes the same runs again and again.
    pub replays: Option<Arc<crate::history::Replays>>,
}

impl StoredRuns {
    /// The run with exactly this id.
    pub fn open(&self, id: &str) -> StoreResult<StoredRun> {
        Ok(self.run(self.store.open(id)?))
    }

    /// The run that `store` holds.
    pub fn run(&self, store: Arc<dyn RunStore>) -> StoredRun {
        StoredRun { store, runs: self.clone() }
    }
}

/// One run. It holds no lock and caches nothing.
#[derive(Clone)]
pub(crate) struct StoredRun {
    pub store: Arc<dyn RunStore>,
    /// All the runs of its store.
    pub runs: StoredRuns,
}

impl StoredRun {
    pub fn id(&self) -> &str {
        self.store.id()
    }

    /// The directory that holds its files on this machine.
    pub fn dir(&self) -> &Path {
        self.store.local_dir()
    }

    /// A reader of its log, which has read nothing yet.
    pub fn log(&self) -> Log {
        Log::new(self.store.clone())
    }

    /// Makes `folder`, which is its directory or directly in that. A run that has been deleted is not brought back.
    pub fn make_local_folder(&self, folder: &Path) -> Result<()> {
        // Where runs are on a server, this machine may have had no directory for it yet.
        let made = DirBuilder::new().mode(0o700).recursive(self.has_workers()).create(folder);
        match made {
            Err(error) if !folder.is_dir() => Err(Error::system(format!("create {}", folder.display()))(error)),
            _ => Ok(()),
        }
    }

    /// What this machine keeps about runs, outside them.
    pub fn machine_files(&self) -> MachineFiles {
        let in_run = || self.dir().join(".hyperchart-machine");
        MachineFiles::new(self.runs.machine_dir.as_deref().map_or_else(in_run, PathBuf::from))
    }
}
