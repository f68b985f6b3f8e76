//! Leaving a run to workers, and taking it back. In a store with no queue, all of this does nothing.

use super::{LockedRun, StoredRun};
use crate::error::Result;
use crate::store::{Pinning, Queue, Queued, WorkOrder, layout};
use hyperchart::Str;

fn revision_of(chart_json: &[u8]) -> String {
    let mut content = Pinning::new(chart_json);
    // Reading from memory cannot fail.
    _ = std::io::copy(&mut content, &mut std::io::sink());
    content.pin().hash.to_string()
}

#[cfg(feature = "postgres")]
impl crate::chart::Runnable {
    /// The hash of its `chart.json`.
    pub(crate) fn revision(&self) -> String {
        revision_of(self.document())
    }
}

impl StoredRun {
    /// Whether it is kept in a store that workers share, so that going on in the background means leaving it to them.
    pub fn has_workers(&self) -> bool {
        self.store.queue().is_some()
    }

    /// How it stands with the workers, if it is left to them.
    pub fn queued(&self) -> Result<Option<Queued>> {
        Ok(self.store.queue().map_or(Ok(None), Queue::queued)?)
    }

    /// Keeps workers off it. Says whether it was left to them.
    pub fn withdraw(&self) -> Result<bool> {
        Ok(self.store.queue().map_or(Ok(false), Queue::withdraw)?)
    }

    /// Wakes its writer, or has a worker look at it if it is left to them.
    pub fn wake(&self) -> Result<()> {
        Ok(self.store.queue().map_or_else(|| self.store.call(), Queue::call)?)
    }

    /// The hash of its `chart.json`, if that was compiled.
    pub fn revision(&self) -> Result<Option<String>> {
        let chart = if self.meta()?.compiled { self.store.get(layout::CHART, 0)? } else { None };
        Ok(chart.as_deref().map(revision_of))
    }

    /// Has a worker go on with `branches`, first clearing the failures of `retry`.
    pub fn submit(&self, branches: Vec<Str>, retry: Vec<Str>) -> Result<()> {
        let Some(queue) = self.store.queue() else { return Ok(()) };
        Ok(queue.submit(&self.order(branches, retry)?)?)
    }

    fn order(&self, branches: Vec<Str>, retry: Vec<Str>) -> Result<WorkOrder> {
        let chart = self.meta()?.chart_id.map_or_else(|| self.chart().map(|chart| chart.chart().id.clone()), Ok)?;
        Ok(WorkOrder { chart, revision: self.revision()?, branches, retry })
    }
}

impl LockedRun {
    /// Lets go of the run, and has a worker go on with `branches`.
    pub fn hand_over(self, branches: Vec<Str>) -> Result<()> {
        let Some(queue) = self.run.store.queue() else { return Ok(()) };
        Ok(queue.hand_over(&self.run.order(branches, Vec::new())?)?)
    }
}
