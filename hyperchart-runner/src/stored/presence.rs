//! Whether anyone is working on a run, which its log cannot say.

use super::{COMMAND_PATIENCE, RunState, RunnerStatus, StoredRun};
use crate::error::{Error, Result};
use crate::store::WorkOrder;
use crate::{clock, platform};
use hyperchart::Str;
use hyperchart::machine::Outcome;
use std::collections::HashSet;

/// Who has a run at one moment, and what workers have been asked to do with it.
pub(crate) struct Presence {
    holder: Holder,
    order: Option<WorkOrder>,
}

enum Holder {
    Nobody,
    /// The lock is held, and `status.json` does not yet say by whom.
    Starting,
    Runner {
        state: RunState,
        branches: HashSet<Str>,
    },
}

impl RunnerStatus {
    /// TypeScript Hyperchart takes a runner for alive for this long after its last heartbeat.
    pub(crate) fn has_fresh_heartbeat(&self) -> bool {
        clock::now().saturating_sub(self.heartbeat_at) < 15_000
    }
}

impl StoredRun {
    /// The status of a live runner of TypeScript Hyperchart, which takes no lock and names no host.
    pub(crate) fn foreign_runner(&self) -> Option<RunnerStatus> {
        if self.has_workers() {
            return None;
        }
        let status = self.runner_status().filter(|status| status.host.is_empty() && status.state.is_live())?;
        (status.has_fresh_heartbeat() || status.pid > 0 && !platform::is_gone(status.pid)).then_some(status)
    }

    pub(crate) fn refuse_foreign_runner(&self) -> Result<()> {
        match self.foreign_runner() {
            Some(foreign) => Err(Error::ForeignRunner { run: self.id().into(), pid: foreign.pid }),
            None => Ok(()),
        }
    }
    /// How a branch with this outcome stands. A run is live only while its lock is held.
    pub fn state(&self, branch: &str, outcome: Option<Outcome>) -> Result<RunState> {
        Ok(if outcome == Some(Outcome::Complete) {
            RunState::Complete
        } else {
            self.presence()?.state(branch, outcome)
        })
    }

    pub(crate) fn presence(&self) -> Result<Presence> {
        self.outwait_killed_runner(COMMAND_PATIENCE)?;
        let holder = match self.store.is_locked()?.then(|| self.runner_status().filter(|last| last.state.is_live())) {
            None => match self.foreign_runner() {
                Some(foreign) if foreign.branch_ids.is_empty() => Holder::Starting,
                Some(foreign) => {
                    Holder::Runner { state: foreign.state, branches: foreign.branch_ids.into_iter().collect() }
                }
                None => Holder::Nobody,
            },
            Some(None) => Holder::Starting,
            Some(Some(live)) => Holder::Runner { state: live.state, branches: live.branch_ids.into_iter().collect() },
        };
        Ok(Presence { holder, order: self.queued()?.map(|queued| queued.order) })
    }
}

impl Presence {
    pub fn state(&self, branch: &str, outcome: Option<Outcome>) -> RunState {
        let is_among = |asked: &[Str]| asked.iter().any(|asked| asked == branch);
        match (outcome, &self.holder, &self.order) {
            (None, Holder::Starting, _) => RunState::Starting,
            (None, Holder::Runner { state, branches }, _) if branches.contains(branch) => *state,
            (None, Holder::Nobody, Some(order)) if is_among(&order.branches) => RunState::Waiting,
            (Some(Outcome::Failed), _, Some(order)) if is_among(&order.retry) => RunState::Waiting,
            _ => RunState::at_rest(outcome),
        }
    }
}
