//! The list of runs, kept between requests so that each reads only what has changed.

use super::error::Result;
use super::json::{encoded, merged, object};
use crate::tracked::{Tracked, urgency};
use hyperchart::Value;
use hyperchart_runner::Runner;
use hyperchart_runner::internal::PrefetchedRun;
use hyperchart_runner::run::Summary;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

/// Each run by its id, with its row once that has been made.
#[derive(Default)]
pub(super) struct Listing(HashMap<String, (Tracked, Option<Value>)>);

impl Listing {
    /// Every run: those that wait for a person, then the live ones, then the rest, each newest first.
    pub fn rows(&mut self, runner: &Runner, project: Option<&Path>) -> Result<Value> {
        self.refresh(runner)?;
        let row = |run: &Summary| {
            let is_ours = project.is_none_or(|ours| run.work_dir.as_ref().is_some_and(|dir| dir.starts_with(ours)));
            merged(&encoded(run), &object! { "inProject": is_ours })
        };
        let rows = self
            .0
            .values_mut()
            .map(|(Tracked { summary, .. }, kept)| (&**summary, kept.get_or_insert_with(|| row(summary)).clone()));
        let mut rows: Vec<_> = rows.collect();
        rows.sort_by_key(|&(run, _)| (urgency(run), Reverse((run.updated_at, &run.run_id))));
        Ok(rows.into_iter().map(|(_, row)| row).collect())
    }

    fn refresh(&mut self, runner: &Runner) -> Result<()> {
        let glimpses = PrefetchedRun::of_all(runner.runs_newest_first()?)?;
        let present: HashSet<_> = glimpses.iter().map(|seen| seen.run().id()).collect();
        self.0.retain(|id, _| present.contains(id.as_str()));
        // One that can no longer be followed is read afresh, and so gets a summary that says why.
        let unread: Vec<_> = glimpses.iter().filter(|seen| !self.keep_up(seen)).collect();
        self.0.extend(Tracked::of_all(unread)?.into_iter().map(|it| (it.run.id().to_owned(), (it, None))));
        Ok(())
    }

    /// Says whether the run is known, and now up to date.
    fn keep_up(&mut self, seen: &PrefetchedRun) -> bool {
        let Some((tracked, row)) = self.0.get_mut(seen.run().id()) else { return false };
        let before = tracked.summary.clone();
        let is_current = !tracked.has_stirred(seen) || tracked.catch_up(None).is_ok();
        tracked.rest();
        row.take_if(|_| !Arc::ptr_eq(&before, &tracked.summary));
        is_current
    }
}
