//! Looking at a run, once or as it goes.

use super::{Run, RunState, Waiting, names};
use crate::Result;
use crate::history::Log;
use hyperchart::Str;
use hyperchart::log::{Fact, Line, Record, Seq};
use hyperchart::machine::{Folded, Machine, Program, View};
use serde::Serialize;
use std::path::PathBuf;
use std::sync::Arc;

/// One branch of a run, kept up to date without reading the log again.
pub struct Follower<W = ()> {
    run: Run,
    log: Log,
    branch: Str,
    at: Option<Seq>,
    /// The bytes of `chart.json` when the history was folded.
    chart: Option<Vec<u8>>,
    folded: Folding<W>,
}

/// Keeps its own account of a history as a [`Follower`] folds it. A history that is folded afresh gets a new one.
pub trait Witness {
    /// One that has seen nothing of a history under `program`.
    fn new(program: &Arc<Program>) -> Self;

    /// Sees the next record, with the state after it unless the record does not fit the chart.
    fn see(&mut self, record: &Record, machine: Option<&Machine>);
}

impl Witness for () {
    fn new(_: &Arc<Program>) {}

    fn see(&mut self, _: &Record, _: Option<&Machine>) {}
}

/// A history under one chart, as far as it fits.
#[derive(Clone)]
pub(crate) struct Folding<W = ()> {
    pub machine: Machine,
    witness: W,
    /// The first record that was skipped or refused.
    pub misfit: Option<String>,
    /// Whether more is amiss than late answers, which TypeScript Hyperchart records for the losers of a race.
    pub has_strayed: bool,
    is_broken: bool,
}

impl Folding {
    pub fn new(program: &Arc<Program>) -> Self {
        Self::witnessed(program)
    }
}

impl<W: Witness> Folding<W> {
    fn witnessed(program: &Arc<Program>) -> Self {
        Self {
            machine: Machine::new(program.clone()),
            witness: W::new(program),
            misfit: None,
            has_strayed: false,
            is_broken: false,
        }
    }

    pub fn push(&mut self, record: &Record) {
        let fits = !self.is_broken && self.apply(record);
        self.witness.see(record, fits.then_some(&self.machine));
    }

    fn apply(&mut self, record: &Record) -> bool {
        let problem = match self.machine.apply(record) {
            Ok(Folded::Applied) => return true,
            Ok(Folded::Skipped) => "its state was not active".into(),
            Err(error) => {
                self.is_broken = true;
                error.to_string()
            }
        };
        self.has_strayed |= self.is_broken || !matches!(record.fact, Fact::Completed { .. } | Fact::TimerFired { .. });
        self.misfit.get_or_insert_with(|| format!("record {} does not fit the run's chart: {problem}", record.seq));
        false
    }
}

/// What `status --json` prints: a view, and whose it is.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The run.
    pub run_id: String,
    /// Its chart.
    pub chart_id: Str,
    /// How the branch stands now.
    pub state: RunState,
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
    /// Why its runner stopped, unless a person asked it to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// Set if no chart that the run has had explains the whole history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Run {
    /// Folds a branch's history, or that of record `at`.
    pub fn follow(&self, branch: &str, at: Option<Seq>) -> Result<Follower> {
        self.follow_with(branch, at)
    }

    /// Like [`follow`](Self::follow), with a witness of every record.
    pub fn follow_with<W: Witness>(&self, branch: &str, at: Option<Seq>) -> Result<Follower<W>> {
        let (mut log, chart) = (self.log(), self.store.get(names::CHART, 0)?);
        let folded = self.fold_fitting(&mut log, &self.program(&self.chart()?), branch, at)?;
        Ok(Follower { run: self.clone(), log, branch: branch.into(), at, chart, folded })
    }

    /// History that was left behind before an edit may fit only an earlier chart.
    pub(crate) fn fold_fitting<W: Witness>(
        &self,
        log: &mut Log,
        current: &Arc<Program>,
        branch: &str,
        at: Option<Seq>,
    ) -> Result<Folding<W>> {
        let mut fold = |program: &Arc<Program>| log.fold(branch, at, || Folding::witnessed(program), Folding::push);
        let latest = fold(current)?;
        for revision in if latest.misfit.is_some() { self.revisions()? } else { Vec::new() } {
            let Some(earlier) = self.stored_chart(&revision)? else { continue };
            let folded = fold(&self.program(&earlier))?;
            if folded.misfit.is_none() {
                return Ok(folded);
            }
        }
        Ok(latest)
    }

    /// What `look` makes of the state of each of `branches`, as far as `log` has been read.
    pub(super) fn look_at_each<T>(
        &self,
        log: &Log,
        branches: &[Str],
        look: impl Fn(&Str, &Machine) -> T,
    ) -> Result<Vec<T>> {
        let program = self.program(&self.chart()?);
        let is_edited = !self.revisions()?.is_empty();
        let seen = log.fold_each(branches, Folding::new(&program), Folding::push, |branch, folded| {
            if is_edited && folded.misfit.is_some() {
                return Ok(look(branch, &self.fold_fitting::<()>(&mut log.clone(), &program, branch, None)?.machine));
            }
            Ok(look(branch, &folded.machine))
        })?;
        seen.into_iter().collect()
    }

    /// How a branch stands, or stood at record `at`.
    pub fn status(&self, branch: &str, at: Option<Seq>) -> Result<Status> {
        self.follow(branch, at)?.status()
    }

    pub(crate) fn status_of(&self, branch: &str, machine: &Machine, work_dir: PathBuf) -> Result<Status> {
        let state = self.state(branch, machine.outcome())?;
        Ok(Status {
            run_id: self.id().into(),
            chart_id: machine.program().chart().id.clone(),
            state,
            waiting: self.waiting(state, machine)?,
            view: machine.view(branch),
            run_dir: self.dir().into(),
            work_dir,
            stop_reason: (state == RunState::Stopped).then(|| self.runner_status()?.reason).flatten(),
            warning: None,
        })
    }
}

impl<W: Witness> Follower<W> {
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

    /// What the witness has made of the history.
    pub fn witness(&self) -> &W {
        &self.folded.witness
    }

    /// The first record that no chart of the run explains, in words.
    pub fn misfit(&self) -> Option<&str> {
        self.folded.misfit.as_deref()
    }

    /// How the branch stands.
    pub fn state(&self) -> Result<RunState> {
        self.run.state(&self.branch, self.machine().outcome())
    }

    /// What it waits for, if it is left to workers and has none.
    pub fn waiting(&self) -> Result<Option<Waiting>> {
        self.run.waiting(self.state()?, self.machine())
    }

    /// The whole view.
    pub fn status(&mut self) -> Result<Status> {
        // A runner that has just let go may have finished the run since the last reading.
        if self.state()? == RunState::Stopped {
            self.refresh(|_, _| {})?;
        }
        let work_dir = self.run.work_dir(self.log.index().branch(&self.branch)?)?;
        Ok(Status {
            warning: self.folded.misfit.clone().filter(|_| self.folded.has_strayed),
            ..self.run.status_of(&self.branch, self.machine(), work_dir)?
        })
    }

    /// Reads what is new, showing each of the branch's records with the state after it.
    ///
    /// Returns true if the branch was rewound or the chart edited. The history has then been folded
    /// afresh, and what was shown before may no longer hold.
    pub fn refresh(&mut self, mut on_record: impl FnMut(&Machine, &Record)) -> Result<bool> {
        let (mut grew, mut moved) = (false, false);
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
        let chart = if grew || moved { self.run.store.get(names::CHART, 0)? } else { return Ok(false) };
        if !moved && chart == self.chart {
            return Ok(false);
        }
        self.folded =
            self.run.fold_fitting(&mut self.log, &self.run.program(&self.run.chart()?), &self.branch, None)?;
        self.chart = chart;
        Ok(true)
    }
}
