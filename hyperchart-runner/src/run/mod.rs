//! The operations on runs: start, resume, answer, signal, steer, stop, fork, rewind, apply, move, and look.
//!
//! The command line, the MCP server, the inspector and the terminal view are all clients of this.

mod agents;
mod branches;
mod checkouts;
mod config;
mod control;
mod conversation;
mod create;
pub(crate) mod custody;
mod diffs;
mod dropped;
mod execution;
mod executor;
mod follower;
mod items;
mod keys;
#[cfg(feature = "server")]
pub(crate) mod launch;
mod listing;
mod moving;
mod notices;
mod open;
mod overview;
pub(crate) mod prefetch;
mod program;
mod prune;
mod respond;
mod rewind;
mod runner;
mod session;
mod signal;
mod summary;
mod targets;
mod waiting;

pub use crate::error::{
    EnvironmentError, GateError, KeyError, MAX_KEY_BYTES, MoveError, RewindError, SharedFileError, SignalError,
};
pub use crate::events::{Choice, Gate};
pub use crate::history::Observer;
pub use crate::stored::{Meta, NestedNotice, Pause, RunState, RunnerStatus};
pub use crate::workspace::Displaced;
pub use crate::workspace::source::{Applied, ChangeKind, Diff, FileChange, HeadMove, PastRewind, RewoundFile};
pub use branches::{BranchInfo, Fork, Moved};
pub use checkouts::{LiveCheckout, UnappliedWork};
pub use control::{Resume, ResumeChanges};
pub use conversation::AgentVisit;
pub use diffs::{ChangesOf, DiffOptions};
pub use dropped::DroppedSignal;
pub use execution::{Execution, Remote};
pub use executor::Executor;
pub use follower::{Follower, Status};
pub use listing::RunFilter;
pub use overview::{Condition, FailureSummary, Overview, Question, SilentAgent, StopCause};
pub use prune::{KeptRun, Prune, Pruned, RemovedRun};
pub use respond::{Answer, Answered};
pub use rewind::{RewindOptions, RewindTo};
pub use runner::Runner;
pub use session::Session;
pub use signal::{Signal, Signalled};
pub use summary::Summary;
pub use waiting::{Awaited, Waiting};

use crate::chart::Runnable;
use crate::error::Result;
use crate::history::Log;
use crate::store::{RunStore, layout};
use crate::stored::{Environment, Receipts, StoredRun};
use crate::workspace::DisplacedFiles;
use hyperchart::log::{Branch, Seq, StatePath};
use hyperchart::machine::Outcome;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

/// A run, live or not. It holds no lock and caches nothing, and every method blocks.
#[derive(Clone)]
pub struct Run {
    pub(crate) runner: Runner,
    pub(crate) stored: StoredRun,
}

impl Run {
    pub(crate) fn new(runner: Runner, store: Arc<dyn RunStore>) -> Self {
        Self { stored: runner.runs.run(store), runner }
    }

    /// Its id.
    pub fn id(&self) -> &str {
        self.stored.id()
    }

    /// The directory that holds its files on this machine.
    pub fn dir(&self) -> &Path {
        self.stored.dir()
    }

    /// A reader of its log.
    pub fn log(&self) -> Log {
        self.stored.log()
    }

    /// Where it came from.
    pub fn meta(&self) -> Result<Meta> {
        self.stored.meta()
    }

    /// The chart that it last ran with.
    pub fn chart(&self) -> Result<Runnable> {
        self.stored.chart()
    }

    /// What its last runner said of itself.
    pub fn runner_status(&self) -> Option<RunnerStatus> {
        self.stored.runner_status()
    }

    /// How a branch with this outcome stands. A run is live only while its lock is held.
    pub fn state(&self, branch: &str, outcome: Option<Outcome>) -> Result<RunState> {
        self.stored.state(branch, outcome)
    }

    /// The times between its runners, oldest first.
    pub fn pauses(&self) -> Result<Vec<Pause>> {
        self.stored.pauses()
    }

    /// Where a branch works.
    pub fn work_dir(&self, branch: &Branch) -> Result<PathBuf> {
        self.stored.work_dir(branch)
    }

    /// Whether it is kept in a store that workers share, so that going on in the background means leaving it to them.
    pub fn has_workers(&self) -> bool {
        self.stored.has_workers()
    }

    /// The documents that one visit to an action left: the output or transcript of each attempt.
    pub fn visit_files(&self, branch: &str, state: &StatePath, invoke: Seq) -> Result<Vec<String>> {
        let folder = layout::visit(branch, state, invoke);
        Ok(self.stored.store.list(&folder)?.into_iter().map(|file| format!("{folder}/{file}")).collect())
    }

    /// Where a displaced file's content can be read on this machine.
    pub fn saved_copy(&self, file: &Displaced) -> PathBuf {
        DisplacedFiles::of(&self.stored).saved_copy(file)
    }

    /// The files that were displaced on `branch` during `period`.
    pub fn displaced_during(&self, branch: &str, period: std::ops::Range<u64>) -> Result<Vec<Displaced>> {
        DisplacedFiles::of(&self.stored).during(branch, period)
    }

    /// The displaced files whose content no step of the run made, and that are not back in their places.
    pub fn only_copies(&self) -> Result<Vec<Displaced>> {
        DisplacedFiles::of(&self.stored).only_copies()
    }

    /// The notices of nested `final` states that were reached while the run had no runner. Each is given once.
    pub fn take_notices(&self, branch: &str) -> Result<Vec<NestedNotice>> {
        self.receipts(branch).take_notices()
    }

    /// Gives a `command` that will resume the run the variables that the run has, in place of this process's.
    /// Call it before setting any other. Returns notes on those that it cannot have.
    pub fn restore_environment(&self, command: &mut Command) -> Result<Vec<String>> {
        if self.has_workers() { Ok(Vec::new()) } else { Environment::of(&self.stored).restore(command) }
    }

    /// Who has been told of a branch's gates and its ending.
    #[doc(hidden)]
    pub fn receipts<'a>(&'a self, branch: &'a str) -> Receipts<'a> {
        Receipts::of(&self.stored, branch)
    }

    /// Its log, documents and pinned files, as bytes.
    #[doc(hidden)]
    pub fn store(&self) -> &Arc<dyn RunStore> {
        &self.stored.store
    }
}
