//! A run's line in a live list, for the inspector and the terminal view.
//!
//! A live run has a [`Follower`], which reads only what is new. Of a resting one there is just the summary,
//! and a [`PrefetchedRun`] tells whether that still holds.

use hyperchart::Str;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::run::{Follower, Meta, RunState, StopCause, Summary};
use hyperchart_runner::{Result, Run};
use std::sync::Arc;

pub(crate) struct Tracked {
    pub run: Run,
    /// Is replaced only when something has changed.
    pub summary: Arc<Summary>,
    pub follower: Option<Follower>,
    /// The log's length when it was last seen, with any torn or damaged end.
    seen_bytes: u64,
    /// The last runner's heartbeat at that time.
    seen_heartbeat: Option<u64>,
    is_doubted: bool,
}

impl Tracked {
    /// Reads each run for the first time. A live one keeps its follower, so that it is not read twice.
    pub fn of_all<'a>(runs: impl IntoIterator<Item = &'a PrefetchedRun>) -> Result<Vec<Self>> {
        let mut tracked = Vec::new();
        let mut resting = Vec::new();
        for seen in runs {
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
        Self {
            run: seen.run().clone(),
            summary: summary.into(),
            follower: None,
            seen_bytes: seen.log_bytes(),
            seen_heartbeat: heartbeat(seen),
            is_doubted: false,
        }
    }

    fn followed(seen: &PrefetchedRun) -> Result<Self> {
        let run = seen.run();
        let Meta { work_dir, owner, key, .. } = seen.meta()?;
        let known =
            Summary { run_id: run.id().into(), run_dir: run.dir().into(), work_dir, owner, key, ..Summary::default() };
        let mut tracked = Self::new(seen, known);
        tracked.catch_up(None).map(|_| tracked)
    }

    /// Whether the summary may no longer hold.
    pub fn may_have_changed(&mut self, seen: &PrefetchedRun) -> bool {
        let bytes = seen.log_bytes();
        let has_grown = std::mem::replace(&mut self.seen_bytes, bytes) != bytes && bytes != self.summary.log_bytes;
        let had_runner = std::mem::replace(&mut self.seen_heartbeat, heartbeat(seen)) != self.seen_heartbeat;
        let is_doubted = std::mem::take(&mut self.is_doubted);
        let summary = &self.summary;
        // Stopping a run that has no runner changes neither its log nor its status.
        let was_stopped = || {
            matches!(summary.stop_cause, Some(StopCause::LeftToWait | StopCause::Died))
                && self.run.was_asked_to_stop().unwrap_or(false)
        };
        has_grown
            || had_runner
            || is_doubted
            || summary.state.is_live()
            || seen.is_locked()
            || summary.state != RunState::Damaged && !seen.waits_as(summary)
            || was_stopped()
    }

    /// Has it count as changed the next time that is asked.
    pub fn doubt(&mut self) {
        self.is_doubted = true;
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
        let has_grown = follower.log().index().end().bytes != self.summary.log_bytes;
        if is_afresh || has_grown || state != self.summary.state || !self.summary.agrees_with(&follower.condition()?) {
            let mut summary = Summary { branch, ..Summary::clone(&self.summary) };
            summary.catch_up(follower)?;
            self.summary = summary.into();
        }
        Ok(is_afresh)
    }

    /// Lets go of the follower, unless the run is live. Says whether it did.
    pub fn rest(&mut self) -> bool {
        let is_resting = !self.summary.state.is_live();
        if is_resting {
            self.follower = None;
        }
        is_resting
    }
}

fn heartbeat(seen: &PrefetchedRun) -> Option<u64> {
    seen.runner_status().map(|status| status.heartbeat_at)
}

/// Puts runs that wait for a person first, and live ones next.
pub(crate) fn urgency(run: &Summary) -> impl Ord + use<> {
    (!run.needs_answer, !run.state.is_live())
}
