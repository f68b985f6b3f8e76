//! Looking at a run, once or as it goes.

use super::{Gate, LiveCheckout, Observer, Overview, Run, RunState, StopCause, Waiting};
use crate::error::{NextStep, Result};
use crate::history::{FoldedHistory, Log};
use crate::store::layout;
use hyperchart::Str;
use hyperchart::log::{Line, Record, Seq, Usage};
use hyperchart::machine::{Machine, View};
use serde::Serialize;
use std::path::PathBuf;

/// One branch of a run, kept up to date without reading the log again.
pub struct Follower<W = ()> {
    run: Run,
    log: Log,
    branch: Str,
    at: Option<Seq>,
    /// The bytes of `chart.json` when the history was folded.
    chart: Option<Vec<u8>>,
    folded: FoldedHistory<W>,
}

/// What `status --json` prints: an [`Overview`], with all of the machine's view.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The run.
    pub run_id: String,
    /// Its chart.
    pub chart_id: Str,
    /// The key that the run was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// How the branch stands now.
    pub state: RunState,
    /// Whether an answer is all that it needs to go on.
    pub needs_answer: bool,
    /// Why it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_cause: Option<StopCause>,
    /// When a server would resume it for a timer, if it was left to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake_at: Option<hyperchart::log::Millis>,
    /// What it waits for, if it is left to workers and has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
    /// The branch at one record.
    #[serde(flatten)]
    pub view: View,
    /// Where the run's own files are.
    pub run_dir: PathBuf,
    /// Where the branch works.
    pub work_dir: PathBuf,
    /// Its own checkouts whose owners are at work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkouts: Vec<LiveCheckout>,
    /// Why its runner stopped, unless a person asked it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// Why the notifier has not taken some of the run's notices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notifier_problem: Option<String>,
    /// Set if no chart that the run has had explains the whole history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Set if the chart has been edited so that the branch cannot go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misfit: Option<String>,
    /// How many of its agents' tool calls a rule, a hook or the sandbox has denied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denials: Option<u64>,
    /// Its agents that are silent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub silent_agents: Vec<super::SilentAgent>,
    /// What would get it going, if it needs a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<NextStep>,
}

impl Status {
    /// `overview` must be of `machine`.
    pub(crate) fn new(overview: Overview, machine: &Machine) -> Self {
        Self {
            view: machine.view(&overview.branch).with_run_usage(overview.run_usage),
            run_id: overview.run_id,
            chart_id: overview.chart_id,
            key: overview.key,
            state: overview.condition.state,
            needs_answer: overview.condition.needs_answer,
            stop_cause: overview.condition.stop_cause,
            stop_reason: overview.condition.stop_reason,
            waiting: overview.condition.waiting,
            run_dir: overview.run_dir,
            work_dir: overview.work_dir,
            checkouts: overview.checkouts,
            wake_at: overview.condition.wake_at,
            notifier_problem: overview.notifier_problem,
            warning: overview.warning,
            misfit: overview.misfit,
            denials: overview.denials,
            silent_agents: overview.silent_agents,
            next_step: overview.next_step,
        }
    }
}

impl Run {
    /// Folds a branch's history, or that of record `at`.
    pub fn follow(&self, branch: &str, at: Option<Seq>) -> Result<Follower> {
        self.follow_with(branch, at)
    }

    /// Like [`follow`](Self::follow), with an observer of every record.
    pub fn follow_with<W: Observer>(&self, branch: &str, at: Option<Seq>) -> Result<Follower<W>> {
        let mut log = self.log();
        let chart = self.store().get(layout::CHART, 0)?;
        let folded = self.stored.fold(&mut log, &self.stored.program(&self.chart()?), branch, at)?;
        Ok(Follower { run: self.clone(), log, branch: branch.into(), at, chart, folded })
    }

    /// How a branch stands, or stood at record `at`.
    pub fn status(&self, branch: &str, at: Option<Seq>) -> Result<Status> {
        let mut follower = self.follow(branch, at)?;
        Ok(Status::new(follower.checked_overview()?, follower.machine()))
    }
}

impl<W: Observer> Follower<W> {
    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The branch.
    pub fn branch(&self) -> &Str {
        &self.branch
    }

    /// The log, as far as it has been read.
    pub fn log(&self) -> &Log {
        &self.log
    }

    /// The branch's state.
    pub fn machine(&self) -> &Machine {
        &self.folded.machine
    }

    /// What the observer has made of the history.
    pub fn observer(&self) -> &W {
        &self.folded.observer
    }

    /// The first record that no chart of the run explains, in words.
    pub(super) fn warning(&self) -> Option<&str> {
        if self.folded.has_real_misfit { self.folded.misfit.as_deref() } else { None }
    }

    /// How the branch stands.
    pub fn state(&self) -> Result<RunState> {
        self.run.state(&self.branch, self.machine().outcome())
    }

    /// What the whole run has spent or, if an earlier record is being looked at, what its history had.
    pub fn spent(&self) -> Usage {
        if self.at.is_some() { self.machine().usage() } else { self.log.index().usage() }
    }

    /// Reads what is new, and gives the [overview](Self::overview) with its [fit checked](Overview::check_fit).
    pub fn checked_overview(&mut self) -> Result<Overview> {
        // A runner that has just let go may have finished the run since the last reading.
        if self.state()? == RunState::Stopped {
            self.refresh(|_, _| {})?;
        }
        let mut overview = self.overview()?;
        if self.at.is_none() {
            overview.check_fit(&self.run);
        }
        Ok(overview)
    }

    /// Reads what is new, showing each of the branch's records with the state after it.
    ///
    /// Returns true if the branch was rewound or the chart edited. The history has then been folded
    /// afresh, and what was shown before may no longer hold.
    pub fn refresh(&mut self, mut on_record: impl FnMut(&Machine, &Record)) -> Result<bool> {
        let mut grew = false;
        let mut moved = false;
        self.log.refresh(|line| match line {
            _ if *line.branch() != self.branch || self.at.is_some() || moved => {}
            Line::Branch { .. } => moved = true,
            Line::Batch { records, .. } => {
                grew = true;
                for record in records {
                    self.folded.push(record);
                    on_record(&self.folded.machine, record);
                }
            }
        })?;
        let chart = if grew || moved { self.run.store().get(layout::CHART, 0)? } else { return Ok(false) };
        if !moved && chart == self.chart {
            return Ok(false);
        }
        self.folded =
            self.run.stored.fold(&mut self.log, &self.run.stored.program(&self.run.chart()?), &self.branch, None)?;
        self.chart = chart;
        Ok(true)
    }

    /// The branch's open gates, oldest first.
    pub fn gates(&self) -> Vec<Gate> {
        self.oldest_gates(usize::MAX)
    }

    /// The first `most` of them.
    pub fn oldest_gates(&self, most: usize) -> Vec<Gate> {
        self.machine().oldest_gates(most).iter().map(|job| self.run.gate(self.branch(), self.machine(), job)).collect()
    }
}
