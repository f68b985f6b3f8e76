//! What a run that is left to workers waits for.

use super::{Run, RunState, Summary};
use crate::clock;
use crate::error::Result;
use crate::store::Queued;
use hyperchart::log::Millis;
use hyperchart::machine::{Machine, WaitView};
use serde::Serialize;
use std::fmt;

/// Why a run that is left to workers has none now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Waiting {
    /// What must come first.
    #[serde(rename = "for")]
    pub awaited: Awaited,
    /// When its next timer is due.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Millis>,
    /// Set if no worker that is alive would take it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// What a run waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Awaited {
    /// It has work to do.
    Worker,
    /// It has an open gate.
    Person,
    /// It has no open gate, and a state waits for a signal.
    Signal,
    /// It has only a deadline or a retry to wait for.
    Timer,
}

impl fmt::Display for Awaited {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Worker => "waiting for a worker",
            Self::Person => "waiting for a person",
            Self::Signal => "waiting for a signal",
            Self::Timer => "waiting for a timer",
        })
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.awaited.fmt(out)?;
        match self.until {
            Some(until) => write!(out, " until {}", clock::timestamp(until)),
            None => Ok(()),
        }
    }
}

/// The first `wait` that takes signals.
pub(super) fn first_signal_wait(machine: &Machine) -> Option<WaitView> {
    machine.waits().into_iter().find(|wait| !wait.is_container && !wait.signals.is_empty())
}

impl Run {
    /// What a branch in the state [`Waiting`](RunState::Waiting) waits for.
    pub(super) fn waiting(&self, state: RunState, machine: &Machine) -> Result<Option<Waiting>> {
        let queued = if state == RunState::Waiting { self.stored.queued()? } else { None };
        Ok(queued.map(|queued| Waiting::of(queued, !machine.gates().is_empty(), first_signal_wait(machine).is_some())))
    }
}

impl Waiting {
    /// Whether the run has work to do, and no worker that is alive would take it.
    pub fn lacks_worker(&self) -> bool {
        self.awaited == Awaited::Worker && self.problem.is_some()
    }

    fn of(queued: Queued, has_gates: bool, awaits_signal: bool) -> Self {
        Self {
            awaited: match queued {
                Queued { is_due: true, .. } => Awaited::Worker,
                _ if awaits_signal && !has_gates => Awaited::Signal,
                Queued { due_at: Some(_), .. } if !has_gates => Awaited::Timer,
                _ => Awaited::Person,
            },
            until: if queued.is_due { None } else { queued.due_at },
            problem: (!queued.has_worker).then(|| {
                queued.refusal.unwrap_or_else(|| match queued.order.revision {
                    Some(_) => format!("no worker has this revision of `{}`, or a newer one", queued.order.chart),
                    None => "no worker is running".into(),
                })
            }),
        }
    }
}

impl Summary {
    /// Whether `run` still waits as this says, which can change with no new record.
    pub(super) fn waits_as_before(&self, run: &Run) -> bool {
        let now = || {
            run.stored
                .queued()
                .map(|queued| queued.map(|queued| Waiting::of(queued, !self.gates.is_empty(), self.awaits_signal)))
        };
        let has_expired = self.needs_answer && self.deadline.is_some_and(|deadline| deadline <= clock::now());
        self.state == RunState::Complete || !has_expired && now().is_ok_and(|now| now == self.waiting)
    }
}
