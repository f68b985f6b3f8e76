//! Leaving a run to workers, and telling what it then waits for.

use super::{Resume, Run, names};
use crate::store::{Order, Pinning, Queue, Queued, StoreError};
use crate::{Error, Result, Runnable, clock};
use hyperchart::Str;
use hyperchart::log::{MAIN, Millis};
use hyperchart::machine::Machine;
use serde::Serialize;
use std::fmt;

/// Why a run that is left to workers has none now.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
#[serde(rename_all = "lowercase")]
pub enum Awaited {
    /// It has work to do.
    Worker,
    /// It has an open gate.
    Person,
    /// It has only a deadline or a retry to wait for.
    Timer,
}

impl fmt::Display for Awaited {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Worker => "waiting for a worker",
            Self::Person => "waiting for a person",
            Self::Timer => "waiting for a timer",
        })
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.awaited.fmt(out)?;
        self.until.iter().try_for_each(|until| write!(out, " until {}", clock::timestamp(*until)))
    }
}

fn revision_of(chart_json: &[u8]) -> String {
    let mut content = Pinning::new(chart_json);
    // Reading from memory cannot fail.
    _ = std::io::copy(&mut content, &mut std::io::sink());
    content.pin().hash.to_string()
}

impl Runnable {
    /// The hash of its `chart.json`.
    #[cfg(feature = "postgres")]
    pub(crate) fn revision(&self) -> Result<String> {
        Ok(revision_of(&super::document(&self.describe())?))
    }
}

impl Run {
    /// Whether it is kept in a store that workers share, so that going on in the background means leaving it to them.
    pub fn has_workers(&self) -> bool {
        self.store.queue().is_some()
    }

    /// How it stands with the workers, if it is left to them.
    pub(crate) fn queued(&self) -> Result<Option<Queued>> {
        Ok(self.store.queue().map_or(Ok(None), Queue::queued)?)
    }

    /// Keeps workers off it. Says whether it was left to them.
    pub(crate) fn withdraw(&self) -> Result<bool> {
        Ok(self.store.queue().map_or(Ok(false), Queue::withdraw)?)
    }

    /// Wakes its writer, or has a worker look at it if it is left to them.
    pub(crate) fn call(&self) -> Result<()> {
        Ok(self.store.queue().map_or(Ok(()), Queue::call)?)
    }

    /// The hash of its `chart.json`, if that was compiled.
    pub(crate) fn revision(&self) -> Result<Option<String>> {
        let chart = if self.meta()?.compiled { self.store.get(names::CHART, 0)? } else { None };
        Ok(chart.as_deref().map(revision_of))
    }

    /// Has a worker go on with `branches`, first clearing the failures of `retry`.
    pub(crate) fn submit(&self, branches: Vec<Str>, retry: Vec<Str>) -> Result<()> {
        let Some(queue) = self.store.queue() else { return Ok(()) };
        let chart = self.meta()?.chart_id.map_or_else(|| self.chart().map(|chart| chart.chart().id.clone()), Ok)?;
        Ok(queue.submit(&Order { chart, revision: self.revision()?, branches, retry })?)
    }

    /// Checks what can be checked without the chart's types, and [submits](Self::submit) the run.
    pub(super) fn leave_to_workers(&self, resume: &Resume) -> Result<()> {
        self.require_settled()?;
        self.await_release()?;
        if self.store.is_locked()? {
            return Err(StoreError::Locked(self.id().into()).into());
        }
        let branches = if resume.branches.is_empty() { vec![MAIN.into()] } else { resume.branches.clone() };
        for branch in &branches {
            let refusal = self.follow(branch, None)?.machine().can_retry().err().filter(|_| resume.retry);
            refusal.map_or(Ok(()), |reason| Err(Error::Retry { run: self.id().into(), reason }))?;
        }
        self.submit(branches.clone(), if resume.retry { branches } else { Vec::new() })
    }

    /// Fails if the run is left to workers and `chart` is not its own, which only they or `resume` may change.
    pub(crate) fn require_same_revision(&self, chart: &Runnable) -> Result<()> {
        let is_other = self.queued()?.is_some() && self.program_before(chart)?.is_some();
        if is_other { Err(Error::NoProgram { run: self.id().into(), program: None }) } else { Ok(()) }
    }

    /// What a branch in the state [`Waiting`](super::RunState::Waiting) waits for.
    pub(super) fn waiting(&self, state: super::RunState, machine: &Machine) -> Result<Option<Waiting>> {
        let queued = if state == super::RunState::Waiting { self.queued()? } else { None };
        Ok(queued.map(|queued| Waiting::of(queued, !machine.gates().is_empty())))
    }
}

impl Waiting {
    fn of(queued: Queued, has_gates: bool) -> Self {
        Self {
            awaited: match queued {
                Queued { is_due: true, .. } => Awaited::Worker,
                Queued { due_at: Some(_), .. } if !has_gates => Awaited::Timer,
                _ => Awaited::Person,
            },
            until: queued.due_at.filter(|_| !queued.is_due),
            problem: (!queued.has_worker).then(|| {
                queued.refusal.unwrap_or_else(|| match queued.order.revision {
                    Some(_) => format!("no worker has this revision of `{}`, or a newer one", queued.order.chart),
                    None => "no worker is running".into(),
                })
            }),
        }
    }
}

impl super::Summary {
    /// Whether `run` still waits as this says, which can change with no new record.
    pub(super) fn waits_as_before(&self, run: &Run) -> bool {
        let now = || run.queued().map(|queued| queued.map(|queued| Waiting::of(queued, !self.gates.is_empty())));
        self.state == super::RunState::Complete || now().is_ok_and(|now| now == self.waiting)
    }
}
