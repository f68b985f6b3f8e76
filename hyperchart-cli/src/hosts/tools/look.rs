//! The tools that only look: `list`, `inspect`, `run_inspect` and `branches`.

use super::launch::chart_word;
use super::params::{Branches, Inspect, List, RunInspect};
use super::{Answer, Caller};
use crate::hosts::delivery::{Inbox, NewsKind, WatchedBranch, WatchedRun, wording};
use crate::hosts::digest::{self, Fields, LINE, LISTED, PASSAGE, clipped};
use crate::project::{self, KnownChart};
use crate::ready_made;
use hyperchart::Value;
use hyperchart_runner::run::{BranchInfo, RunState, StopCause, Summary};
use hyperchart_runner::{NextStep, Run, Runnable};

const RUNS_LISTED: usize = 20;
const CHARTS_LISTED: usize = 50;

impl Caller {
    pub(super) fn list(&self, _: List) -> Answer {
        let charts = project::charts(&self.cwd);
        let chart = |chart: &KnownChart| {
            (Fields::default().with("name", &chart.name).with("scope", chart.scope))
                .with("doc", clipped(&chart.doc, LINE))
                .with("path", digest::path(&chart.path))
                .done()
        };
        let (runs, omitted) = self.latest_runs()?;
        // A store whose tables this user may not bring up to date has none.
        let schedules = self.server.runner.clone().in_project(&self.cwd).schedules(false).unwrap_or_default();
        let next = "Call inspect with a chart's name for its arguments, or run_inspect with a runId. Those in readyMade \
            run at once in any git repository. The shell command `hyperchart new NAME [--from CHART]` makes another.";
        let ready =
            ready_made::ALL.iter().map(|it| Fields::default().with("name", it.name).with("doc", it.doc()).done());
        Ok((Fields::default().with_some("charts", &charts, CHARTS_LISTED, chart))
            .with("runs", runs.iter().map(digest::listed_run).collect::<Vec<_>>())
            .or("charts", Value::from_iter([]))
            .or("runs", Value::from_iter([]))
            .with_count("runsOmitted", omitted)
            .with_some("schedules", &schedules, RUNS_LISTED, digest::schedule)
            .with("readyMade", ready.collect::<Vec<_>>())
            .with("next", next))
    }

    /// The project's live runs and then its newest, and how many more it has.
    pub(crate) fn latest_runs(&self) -> Result<(Vec<Summary>, usize), super::Refusal> {
        let mut runs: Vec<_> = self.runs()?.collect();
        runs.sort_by_cached_key(|seen| !seen.is_locked());
        let (shown, omitted) = runs.split_at(runs.len().min(RUNS_LISTED));
        let shown: Vec<_> = shown.iter().map(|seen| seen.run().clone()).collect();
        Ok((Summary::of_all(&shown)?, omitted.len()))
    }

    /// The chart that CHART means, built if it is stale.
    pub(super) fn chart(&self, name: &str) -> Result<Runnable, super::Refusal> {
        let advice = "Fix what the message names, and call again.";
        let (described, _) = self.query(self.program(), &["describe".into(), chart_word(name)], advice)?;
        Ok(Runnable::from_json(&described, name)?)
    }

    pub(super) fn inspect(&self, params: Inspect) -> Answer {
        let chart = self.chart(&params.chart_path)?;
        let mut warnings: Vec<_> = chart.warnings().iter().map(ToString::to_string).collect();
        warnings.extend(chart.require_programs(&self.cwd).err().map(|missing| missing.to_string()));
        Ok((digest::chart(&chart).with_some("warnings", &warnings, LISTED, |warning| clipped(warning, PASSAGE)))
            .with("next", "The chart passes its checks. To start it, call run with this chartPath and its args."))
    }

    pub(super) fn run_inspect(&self, params: RunInspect) -> Answer {
        self.look_once(&self.find(&params.run_dir)?, &params.branch_id, true)
    }

    /// Tells how a branch stands now, so that no notice need.
    pub(super) fn look_once(&self, run: &Run, branch: &str, may_ask: bool) -> Answer {
        let hold = self.conversation.hold(run)?;
        let watch = WatchedRun::look_once(run, branch)?;
        if hold.is_some() && (may_ask || watch.branches[0].gate.is_none()) {
            self.inbox().report(&watch, branch)?;
        }
        self.describe_branch(&watch.branches[0], may_ask)
    }

    pub(super) fn inbox(&self) -> Inbox {
        Inbox::new(&self.server.runner, &self.conversation)
    }

    /// How a branch stands, and what to do about it.
    pub(super) fn describe_branch(&self, branch: &WatchedBranch, may_ask: bool) -> Answer {
        let run = branch.follower.run();
        let mut overview = branch.overview()?;
        overview.check_fit(run);
        let condition = &overview.condition;
        let next = match (&overview.next_step, condition.stop_cause) {
            (Some(NextStep::RewindToFit { .. }), _) => super::refusal::CHART_CHANGED,
            (Some(NextStep::Retry { .. } | NextStep::RewindToState { .. }), _) => wording::advice(NewsKind::Failed),
            (Some(NextStep::Respond { .. }), _) if may_ask => wording::advice(NewsKind::Gate),
            (Some(NextStep::Respond { .. }), None) => wording::QUEUED,
            (Some(NextStep::Signal { .. }), _) => wording::AWAITS_SIGNAL,
            (_, Some(StopCause::Died)) => wording::advice(NewsKind::Died),
            (_, Some(_)) => wording::advice(NewsKind::Stopped),
            _ if condition.state == RunState::Complete => wording::advice(NewsKind::Complete),
            _ if branch.lacks_worker() => wording::advice(NewsKind::Stalled),
            _ if !self.conversation.follows(run) => wording::WILL_NOT_WAKE,
            _ => self.waiting_advice(),
        };
        Ok(digest::run(&overview, &branch.follower).with("next", next))
    }

    pub(super) fn branches(&self, params: Branches) -> Answer {
        let run = self.find(&params.run_dir)?;
        let branch = |branch: &BranchInfo| {
            let said = |key| branch.metadata.as_ref()?.get(key);
            (Fields::default().with("branchId", &branch.branch_id).with("state", branch.state))
                .with("headSeqId", branch.head_seq_id)
                .with("fromSeqId", said("sourceSeqId"))
                .with("reason", said("reason").map(|reason| clipped(&reason.to_text(), LINE)))
                .done()
        };
        // `main`, and then the newest.
        let mut branches = run.branches()?;
        branches.get_mut(1..).unwrap_or_default().reverse();
        Ok(Fields::default().with("runId", run.id()).with_some("branches", &branches, RUNS_LISTED, branch))
    }
}
