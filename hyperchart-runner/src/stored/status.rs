//! `status.json`: what a run's last runner said of itself.

use super::{JsonDocuments, LockedRun, StoredRun};
use crate::error::Result;
use crate::store::{Durability, layout};
use hyperchart::Str;
use hyperchart::log::Millis;
use hyperchart::machine::Outcome;
use serde::{Deserialize, Serialize};

/// How a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum RunState {
    /// A runner has it, and has not begun.
    Starting,
    /// A runner is driving it, or waiting with it.
    Running,
    /// It reached a `final` state.
    Complete,
    /// It failed.
    Failed,
    /// Its runner is ending its actions.
    Stopping,
    /// It is left to workers, and has none now.
    Waiting,
    /// It is unfinished, and has no runner.
    #[default]
    Stopped,
    /// Its files cannot be read. Only listings say this.
    Damaged,
}

impl RunState {
    /// Every state.
    pub const ALL: &[Self] = &[
        Self::Starting,
        Self::Running,
        Self::Waiting,
        Self::Stopping,
        Self::Stopped,
        Self::Complete,
        Self::Failed,
        Self::Damaged,
    ];

    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Complete => "complete",
            Self::Failed => "failed",
            Self::Stopping => "stopping",
            Self::Waiting => "waiting",
            Self::Stopped => "stopped",
            Self::Damaged => "damaged",
        }
    }

    /// How a branch stands that has no runner.
    pub(crate) fn at_rest(outcome: Option<Outcome>) -> Self {
        match outcome {
            Some(Outcome::Complete) => Self::Complete,
            Some(Outcome::Failed) => Self::Failed,
            None => Self::Stopped,
        }
    }

    /// Whether it goes on unless it is stopped: a runner has it, or it is left to workers.
    pub fn is_under_way(self) -> bool {
        self.is_live() || self == Self::Waiting
    }

    /// Whether a runner has it.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Stopping)
    }
}

/// `status.json`: what the last runner said of itself. Only the lock says whether it is still alive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct RunnerStatus {
    /// Always 2.
    pub version: u32,
    /// The run's id.
    pub run_id: String,
    /// How the run stood.
    pub state: RunState,
    /// The runner's process.
    pub pid: u32,
    /// The runner's machine.
    pub host: String,
    /// When the runner last showed that it was alive.
    pub heartbeat_at: Millis,
    /// The branches that it is driving.
    pub branch_ids: Vec<Str>,
    /// Every branch that it has driven.
    pub driven_branch_ids: Vec<Str>,
    /// Why it stopped, unless a person asked it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether it left because the run could only wait, and nobody stopped it. Absent until it has left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_to_wait: Option<bool>,
    /// The branches that it left to wait.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_branch_ids: Vec<Str>,
    /// When their first timer is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake_at: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) outline: Option<super::Outline>,
}

/// The branches of a run that have no runner, though they are not over and nothing has stopped them.
#[derive(Clone, Default)]
pub(crate) struct Unfinished {
    pub branches: Vec<Str>,
    /// From when on they have work to do, unless only an answer or a signal can give them any.
    pub wake_at: Option<Millis>,
}

impl RunnerStatus {
    /// What would go on with no word from a person, if the runner that wrote this is gone.
    pub(crate) fn unfinished(&self) -> Option<Unfinished> {
        let (branches, wake_at) = match self.state {
            RunState::Starting | RunState::Running => (&self.branch_ids, Some(self.heartbeat_at)),
            RunState::Stopped if self.left_to_wait == Some(true) => (&self.waiting_branch_ids, self.wake_at),
            _ => return None,
        };
        Some(Unfinished { branches: branches.clone(), wake_at })
    }

    /// The same, once the runner has left the run in `state`.
    pub(crate) fn left(self, state: RunState, reason: Option<String>, waiting: Option<Unfinished>) -> Self {
        let left_to_wait = Some(waiting.is_some());
        let Unfinished { branches, wake_at } = waiting.unwrap_or_default();
        Self { state, branch_ids: Vec::new(), reason, left_to_wait, waiting_branch_ids: branches, wake_at, ..self }
    }
}

impl StoredRun {
    /// What its last runner said of itself. That file is not synced, so one that cannot be read counts as none.
    pub fn runner_status(&self) -> Option<RunnerStatus> {
        self.store.read(layout::STATUS).ok().flatten()
    }
}

impl LockedRun {
    /// Brings `status.json` up to date after a branch has moved with no runner.
    pub fn update_status(&self, branch: &str, outcome: Option<Outcome>) {
        let Some(last) = self.run.runner_status().filter(|last| last.driven_branch_ids == [branch]) else { return };
        let waiting = if outcome.is_none() { last.unfinished() } else { None };
        // The log is the truth, and already holds the change.
        _ = self.run.store.write(
            layout::STATUS,
            &last.left(RunState::at_rest(outcome), None, waiting),
            Durability::Cached,
        );
    }

    /// Keeps signals and servers from resuming `branch`, until a person has.
    pub fn hold_back(&self, branch: &str) -> Result<()> {
        let Some(mut others) = self.run.runner_status().map_or(Some(Unfinished::default()), |last| last.unfinished())
        else {
            return Ok(());
        };
        others.branches.retain(|other| other != branch);
        // The new status has a new heartbeat, which would hide how long the run has had no runner.
        self.end_pause();
        self.run.note_rest(&[branch.into()], None, (!others.branches.is_empty()).then_some(others))
    }
}

impl StoredRun {
    /// Writes durably that `branches` have no runner. Only the holder of the lock, or of a claim on the run, may.
    pub fn note_rest(&self, branches: &[Str], reason: Option<String>, waiting: Option<Unfinished>) -> Result<()> {
        let mut status = RunnerStatus {
            version: 2,
            run_id: self.id().into(),
            heartbeat_at: crate::clock::now(),
            ..self.runner_status().unwrap_or_default()
        };
        for branch in branches {
            if !status.driven_branch_ids.contains(branch) {
                status.driven_branch_ids.push(branch.clone());
            }
        }
        self.store.write(layout::STATUS, &status.left(RunState::Stopped, reason, waiting), Durability::Synced)
    }
}
