//! Leaving a run to workers, and taking it back.

use super::{Resume, Run, names};
use crate::store::{Order, Pinning, Queue, Queued, StoreError};
use crate::{Error, Result, Runnable};
use hyperchart::Str;
use hyperchart::log::MAIN;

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
        if !self.await_release()? {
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
}
