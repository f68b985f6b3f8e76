//! One stored run, and everything that can be done to it from outside its runner.
//!
//! The command line, the MCP server, the inspector and the terminal view are all clients of this.

mod branches;
mod charts;
mod control;
mod documents;
mod follower;
mod gates;
mod glimpse;
mod moving;
mod places;
mod presence;
mod receipts;
mod respond;
mod restoring;
mod summary;
mod waiting;
mod workers;

pub use branches::{BranchInfo, Fork, Moved, RewindError, RewindTo};
pub use charts::Executor;
pub use control::Resume;
pub use documents::{Meta, RunState, RunnerStatus};
pub use follower::{Follower, Status, Witness};
pub use gates::{Choice, Gate, GateError};
#[doc(hidden)]
pub use glimpse::Glimpse;
pub use moving::MoveError;
pub use respond::{Answer, Answered};
pub use restoring::Displaced;
pub use summary::Summary;
pub use waiting::{Awaited, Waiting};

pub(crate) use branches::made_dir;
pub(crate) use charts::Rebuilder;
pub(crate) use documents::{Config, document, names};
pub(crate) use follower::Folding;

use crate::Runner;
use crate::history::Log;
use crate::store::RunStore;
use std::path::Path;
use std::sync::Arc;

/// A run, live or not. It holds no lock and caches nothing, and every method blocks.
#[derive(Clone)]
pub struct Run {
    runner: Runner,
    store: Arc<dyn RunStore>,
}

impl Run {
    pub(crate) fn new(runner: Runner, store: Arc<dyn RunStore>) -> Self {
        Self { runner, store }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        self.store.id()
    }

    /// The directory that holds its files on this machine.
    pub fn dir(&self) -> &Path {
        self.store.local_dir()
    }

    /// Its log, documents and pinned files, as bytes.
    pub fn store(&self) -> &Arc<dyn RunStore> {
        &self.store
    }

    /// A reader of its log.
    pub fn log(&self) -> Log {
        Log::new(self.store.clone())
    }

    pub(crate) fn runner(&self) -> &Runner {
        &self.runner
    }
}
