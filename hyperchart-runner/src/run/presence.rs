//! Whether anyone is working on a run, which its log cannot say.

use super::control::COMMAND_PATIENCE;
use super::{Run, RunState};
use crate::Result;
use crate::store::Order;
use hyperchart::Str;
use hyperchart::machine::Outcome;
use std::collections::HashSet;

/// Who has a run at one moment, and what workers have been asked to do with it.
pub(super) struct Presence {
    holder: Holder,
    order: Option<Order>,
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

impl Run {
    /// How a branch with this outcome stands. A run is live only while its lock is held.
    pub fn state(&self, branch: &str, outcome: Option<Outcome>) -> Result<RunState> {
        Ok(if outcome == Some(Outcome::Complete) {
            RunState::Complete
        } else {
            self.presence()?.state(branch, outcome)
        })
    }

    pub(super) fn presence(&self) -> Result<Presence> {
        self.outwait_killed_runner(COMMAND_PATIENCE)?;
        let holder = match self.store.is_locked()?.then(|| self.runner_status().filter(|last| last.state.is_live())) {
            None => Holder::Nobody,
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
