//! A run's line in a live list, for the inspector and the terminal view.
//!
//! A live run has a [`Follower`], which reads only what is new. Of a resting one there is just the summary,
//! and a [`PrefetchedRun`] tells whether that still holds.

use hyperchart::Str;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::run::{Follower, Meta, RunState, Summary};
use hyperchart_runner::{Result, Run};
use std::sync::Arc;

pub(crate) struct Tracked {
    pub run: Run,
    /// Is replaced only when something has changed.
    pub summary: Arc<Summary>,
    pub follower: Option<Follower>,
    /// The log's length at the last glimpse, with any torn or damaged end.
    glimpsed_bytes: u64,
}

impl Tracked {
    /// Reads each run for the first time. A live one keeps its follower, so that it is not read twice.
    pub fn of_all<'a>(glimpses: impl IntoIterator<Item = &'a PrefetchedRun>) -> Result<Vec<Self>> {
        let (mut tracked, mut resting) = (Vec::new(), Vec::new());
        for seen in glimpses {
            match seen.is_locked().then(|| Self::followed(seen)) {
                Some(Ok(live)) => tracked.push(live),
                _ => resting.push(seen),
            }
        }
        let runs: Vec<_> = resting.iter().map(|seen| seen.run().clone()).collect();
        tracked.extend(resting.into_iter().zip(Summary::of_all(&runs)?).map(|(seen, it)| Self::new(seen, it)));
        Ok(tracked)
    }

    fn new(seen: &PrefetchedRun, summary: Summary) -> Self {
        Self { run: seen.run().clone(), summary: summary.into(), follower: None, glimpsed_bytes: seen.log_bytes() }
    }

    fn followed(seen: &PrefetchedRun) -> Result<Self> {
        let (run, Meta { work_dir, owner, .. }) = (seen.run(), seen.meta()?);
        let known =
            Summary { run_id: run.id().into(), run_dir: run.dir().into(), work_dir, owner, ..Summary::default() };
        let mut tracked = Self::new(seen, known);
        tracked.catch_up(None).map(|_| tracked)
    }

    /// Whether the summary may no longer hold.
    pub fn has_stirred(&mut self, seen: &PrefetchedRun) -> bool {
        let (bytes, summary) = (seen.log_bytes(), &self.summary);
        let has_grown = std::mem::replace(&mut self.glimpsed_bytes, bytes) != bytes && bytes != summary.log_bytes;
        has_grown
            || summary.state.is_live()
            || seen.is_locked()
            || summary.state != RunState::Damaged && !seen.waits_as(summary)
    }

    /// Reads what is new on `branch`, by default the one that was driven last. Says whether it read it all afresh.
    pub fn catch_up(&mut self, branch: Option<Str>) -> Result<bool> {
        let branch = branch.unwrap_or_else(|| self.run.latest_branch());
        let kept = self.follower.take().filter(|follower| *follower.branch() == branch);
        let is_new = kept.is_none();
        let follower = self.follower.insert(kept.map_or_else(|| self.run.follow(&branch, None), Ok)?);
        // Asked first, since a runner that lets go has written all that it will.
        let state = follower.state()?;
        let is_afresh = follower.refresh(|_, _| {})? || is_new;
        if is_afresh || state != self.summary.state || follower.log().index().end().bytes != self.summary.log_bytes {
            let mut summary = Summary { branch, ..Summary::clone(&self.summary) };
            summary.catch_up(follower)?;
            self.summary = summary.into();
        }
        Ok(is_afresh)
    }

    /// Lets go of the follower, unless the run is live. Says whether it did.
    pub fn rest(&mut self) -> bool {
        self.follower.take_if(|_| !self.summary.state.is_live());
        !self.summary.state.is_live()
    }
}

/// Puts runs that wait for a person first, and live ones next.
pub(crate) fn urgency(run: &Summary) -> impl Ord + use<> {
    (!run.needs_answer, !run.state.is_live())
}
