//! Looking at many runs at once, without reading their logs.

use super::{Meta, Run, RunnerStatus, Summary};
use crate::error::Result;
use crate::store::Prefetch;

/// How many runs are asked about in one request.
const PAGE: usize = 10_000;

/// How a run stood a moment ago. Where runs are on a server, one request serves many of these.
pub struct PrefetchedRun {
    run: Run,
    seen: Run,
}

impl PrefetchedRun {
    /// One for each of `runs`, which are in one store.
    pub fn of_all(runs: impl IntoIterator<Item = Run>) -> Result<Vec<Self>> {
        let runs: Vec<_> = runs.into_iter().collect();
        let seen = runs.chunks(PAGE).map(|page| read_ahead(page, Prefetch::Status)).collect::<Result<Vec<_>>>()?;
        Ok(runs.into_iter().zip(seen.into_iter().flatten()).map(|(run, seen)| Self { run, seen }).collect())
    }

    /// The run itself, which gives everything as it is now.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Where the run came from.
    pub fn meta(&self) -> Result<Meta> {
        self.seen.meta()
    }

    /// What its last runner said of itself.
    pub fn runner_status(&self) -> Option<RunnerStatus> {
        self.seen.runner_status()
    }

    /// Whether it had a writer. A lock that cannot be asked counts as free.
    pub fn is_locked(&self) -> bool {
        self.seen.store().is_locked().unwrap_or(false)
    }

    /// Whether it had a writer, or was left to workers.
    pub fn is_under_way(&self) -> Result<bool> {
        Ok(self.seen.store().is_locked()? || self.seen.stored.queued()?.is_some())
    }

    /// The length of its log, or 0 if that cannot be read.
    pub fn log_bytes(&self) -> u64 {
        self.seen.store().log_length().unwrap_or(0)
    }

    /// Whether it still waited as `summary` says, which can change with no new record.
    pub fn waits_as(&self, summary: &Summary) -> bool {
        summary.waits_as_before(&self.seen)
    }
}

/// Handles on `runs` that are only for reading.
pub(super) fn read_ahead(runs: &[Run], wanted: Prefetch) -> Result<Vec<Run>> {
    let Some(first) = runs.first() else { return Ok(Vec::new()) };
    let stores = first.runner.runs.store.read_ahead(runs.iter().map(|run| run.store().clone()).collect(), wanted)?;
    Ok(runs.iter().zip(stores).map(|(run, store)| Run::new(run.runner.clone(), store)).collect())
}
