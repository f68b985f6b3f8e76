//! The one status that the inspector and the terminal view show for a state, a visit or an item.

use super::Moment;
use super::index::{Ending, Visit};
use hyperchart::machine::{Machine, StateStatus};
use hyperchart::model::chart::ActionKind;
use hyperchart_runner::run::{Condition, RunState, StopCause};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) enum Status {
    Done,
    Running,
    /// A person's answer would be taken now.
    Asking,
    Waiting,
    /// It was under way when the run stopped or failed.
    Stopped,
    Failed,
    Cancelled,
    Timeout,
    /// A visit that comes after the record that is being looked at.
    NotBegun,
}

impl Status {
    /// What the machine's status comes to, given that nothing runs or asks in a branch that has been stopped.
    /// The past has no `condition`: all that was under way then was really going on.
    fn of(status: StateStatus, condition: Option<&Condition>, machine: &Machine) -> Self {
        let without_runner = condition.filter(|condition| !condition.state.is_live());
        let goes_on_by_itself = |condition: &Condition| {
            condition.state == RunState::Waiting || condition.stop_cause == Some(StopCause::LeftToWait)
        };
        match (status, without_runner) {
            (StateStatus::Done, _) => Self::Done,
            (StateStatus::Cancelled, _) => Self::Cancelled,
            (StateStatus::Failed, _) => Self::Failed,
            _ if machine.failure().is_some() => Self::Stopped,
            (StateStatus::Idle, _) => Self::Waiting,
            (StateStatus::Running, None) => Self::Running,
            (StateStatus::Asking, None) => Self::Asking,
            (StateStatus::Asking, Some(condition)) if condition.needs_answer => Self::Asking,
            (StateStatus::Running, Some(condition)) if goes_on_by_itself(condition) => Self::Waiting,
            (StateStatus::Running | StateStatus::Asking, Some(_)) => Self::Stopped,
        }
    }

    /// The status of an action that has begun and has not ended.
    pub fn of_open_action(kind: ActionKind, condition: &Condition, machine: &Machine) -> Self {
        Self::of(while_open(kind), Some(condition), machine)
    }

    /// What a row says of it, for a person to read or to search for.
    pub fn words(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Running => "running",
            Self::Asking => "asking",
            Self::Waiting => "waiting",
            Self::Stopped => "stopped",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Timeout => "timed out",
            Self::NotBegun => "not begun",
        }
    }
}

fn while_open(kind: ActionKind) -> StateStatus {
    match kind {
        ActionKind::Wait => StateStatus::Idle,
        ActionKind::User => StateStatus::Asking,
        _ => StateStatus::Running,
    }
}

impl Ending {
    pub(super) fn status(&self) -> Status {
        match self {
            Self::Answered(_) => Status::Done,
            Self::TimedOut => Status::Timeout,
            Self::Failed => Status::Failed,
            Self::Cancelled => Status::Cancelled,
        }
    }
}

impl Moment<'_> {
    pub(super) fn status(&self, status: StateStatus) -> Status {
        Status::of(status, (!self.is_past).then_some(&self.condition), self.machine)
    }

    pub(super) fn status_of_visit(&self, visit: &Visit) -> Status {
        if visit.invoke > self.at {
            return Status::NotBegun;
        }
        if let Some(end) = visit.end_by(self.at) {
            return end.how.status();
        }
        self.status(match visit.kind {
            _ if self.machine.failure().is_some_and(|failure| failure.origin == visit.state) => StateStatus::Failed,
            _ if self.queued_merges.binary_search(&visit.invoke).is_ok() => StateStatus::Idle,
            // Its guard has the answer.
            ActionKind::User if !visit.records.iter().any(|seq| self.gates.binary_search(seq).is_ok()) => {
                StateStatus::Running
            }
            kind => while_open(kind),
        })
    }
}
