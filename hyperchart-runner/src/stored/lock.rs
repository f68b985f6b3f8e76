//! Taking a run's lock, and waiting for whoever is about to let go of it.

use super::{JsonDocuments, RunState, RunnerStatus, StoredRun};
use crate::error::{Error, MoveError, Result};
use crate::history::{HistoryError, Writer};
use crate::platform::{host_name, is_gone};
use crate::process::Supervisor;
use crate::store::{StoreError, layout};
use hyperchart::Str;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// Actions get five seconds between SIGTERM and SIGKILL, and their runner a little more.
pub(crate) const STOP_PATIENCE: Duration = Duration::from_secs(20);

/// How long a command waits for another that holds the lock, such as `respond`.
pub(crate) const COMMAND_PATIENCE: Duration = Duration::from_secs(1);

/// How often another process's progress is looked at.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A run whose lock this process holds until this is dropped. Whatever only the holder may do asks for one.
pub(crate) struct LockedRun {
    pub run: StoredRun,
    pub writer: Writer,
}

/// `moving.json`: marks a copy that must not run, because a move between stores is unfinished.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum MoveMark {
    Arriving,
    /// With the name of the store that has the whole run.
    LeftFor(String),
}

impl LockedRun {
    /// Takes the lock, waiting for a holder that is about to let go. A fork or a rewind may have been cut short, so
    /// all but a move go through [`workspace::lock`](crate::workspace::lock).
    pub fn acquire(run: &StoredRun) -> Result<Self> {
        run.refuse_foreign_runner()?;
        let began = Instant::now();
        loop {
            let was_free = run.await_release()? && began.elapsed() < STOP_PATIENCE;
            match Writer::open(run.store.clone()) {
                // Another command that waited got there first.
                Err(HistoryError::Store(StoreError::Locked(_))) if was_free => std::thread::sleep(POLL_INTERVAL),
                writer => return Ok(Self { run: run.clone(), writer: writer? }),
            }
        }
    }
}

impl StoredRun {
    /// A run shows as over a moment before its runner lets go. Whoever acts on that must not be refused.
    /// Says whether the lock came free.
    pub fn await_release(&self) -> Result<bool> {
        self.outwait_killed_runner(STOP_PATIENCE)?;
        let (began, mut patience) = (Instant::now(), None);
        while self.store.is_locked()? {
            if began.elapsed() >= patience.unwrap_or(COMMAND_PATIENCE) {
                return Ok(false);
            }
            if let (None, Some(status)) = (patience, self.runner_status().filter(|status| status.state.is_live())) {
                let is_over = |branch: &Str| self.machine(branch).is_ok_and(|machine| machine.outcome().is_some());
                let is_leaving = status.state == RunState::Stopping || status.branch_ids.iter().all(is_over);
                patience = Some(if is_leaving { STOP_PATIENCE } else { Duration::ZERO });
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(true)
    }

    /// A child that a killed runner had just forked holds the lock until it starts its own program.
    pub fn outwait_killed_runner(&self, patience: Duration) -> Result<()> {
        let began = Instant::now();
        let is_killed = |last: RunnerStatus| last.state.is_live() && last.host == host_name() && is_gone(last.pid);
        while !self.has_workers()
            && self.store.is_locked()?
            && self.runner_status().is_some_and(is_killed)
            && began.elapsed() < patience
        {
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// The processes of a runner that was killed take a moment to end, and may write files until they have.
    pub fn outwait_processes(&self) -> Result<()> {
        Supervisor::new(self.dir())
            .outwait_predecessors()
            .map_err(Error::system("wait for the last runner's processes"))
    }

    /// An empty mark is none: unlike a removal, emptying it can be synced.
    pub fn move_mark(&self) -> Result<Option<MoveMark>> {
        let bytes = self.store.get(layout::MOVING, 0)?.filter(|bytes| !bytes.is_empty());
        bytes.map(|bytes| self.store.parse(layout::MOVING, &bytes)).transpose()
    }

    /// Fails if this is one of the two copies of a move that was cut short.
    pub fn refuse_unfinished_move(&self) -> Result<()> {
        match self.move_mark()? {
            None => Ok(()),
            Some(MoveMark::Arriving) => Err(MoveError::Arriving(self.id().into()).into()),
            Some(MoveMark::LeftFor(_)) => Err(MoveError::Left(self.id().into()).into()),
        }
    }
}
