//! Opening a run's log for writing, and replaying its branches under a chart that may have been edited.

use crate::history::Writer;
use crate::run::{Folding, Meta, Run, made_dir, names};
use crate::store::{Durability, StoreError};
use crate::workspace::{Workspace, WorkspaceError};
use crate::{Error, Options, Result, Runnable, clock};
use hyperchart::log::{Fact, MAIN, Record};
use hyperchart::machine::{Machine, Program, Replay};
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str};
use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

/// The log's writer, and the chart that gives it its meaning.
pub(super) struct Ledger {
    pub run: Run,
    pub writer: Writer,
    pub program: Arc<Program>,
    /// The stored chart, until an edited one has been found to fit.
    pub before: Option<Arc<Program>>,
    /// Where `main` is to work from now on, until that has been adopted.
    pub new_work_dir: Option<PathBuf>,
}

/// A branch that has been replayed.
pub(super) struct Opened {
    pub name: Str,
    pub machine: Machine,
    pub workspace: Workspace,
}

impl Ledger {
    /// Locks and replays a run. It keeps its chart and its working directory until [`adopt`](Self::adopt).
    pub fn open(run: &Run, chart: &Runnable, options: &Options) -> Result<(Self, Vec<Opened>, Vec<String>)> {
        run.require_own(chart)?;
        chart.require_code()?;
        let writer = run.writer()?;
        if options.work_dir.is_some() && !options.branches.is_empty() && !options.branches.contains(&MAIN.into()) {
            let problem = "it moves only `main`; a fork's directory is chosen by `fork --work-dir`";
            return Err(Error::invalid("--work-dir")(ValueError::new(problem)));
        }
        let (before, new_work_dir) =
            (run.program_before(chart)?, options.work_dir.as_deref().map(made_dir).transpose()?);
        let mut ledger = Self { run: run.clone(), writer, program: run.program(chart), before, new_work_dir };
        let (mut names, mut seen, mut notices) = (options.branches.clone(), HashSet::new(), Vec::new());
        names.retain(|name| seen.insert(name.clone()));
        names.extend(seen.is_empty().then(|| MAIN.into()));
        let branches = ledger.replay(&names, &mut notices);
        if let Err(Error::Incompatible { .. }) = &branches {
            // `rewind --compatible` needs to know which chart did not fit.
            let stored = run.meta()?;
            let chart_source = stored.clone().with_origin(run.runner(), chart).chart_source;
            if chart_source != stored.chart_source {
                run.write(names::META, &Meta { chart_source, ..stored }, Durability::Synced)?;
            }
        }
        Ok((ledger, branches?, notices))
    }

    /// Makes `chart` and the new working directory the run's own, once nothing is left to refuse.
    pub fn adopt(&mut self, chart: &Runnable, branches: &[Opened]) -> Result<()> {
        if let Some(dir) = self.new_work_dir.take() {
            let stored = self.run.meta()?;
            let meta = Meta { work_dir: Some(dir), started: stored.started.or(Some(clock::now())), ..stored };
            self.run.write(names::META, &meta, Durability::Synced)?;
        }
        let is_edited = self.before.take().is_some();
        for branch in branches.iter().filter(|_| is_edited) {
            self.run.ask_reworded_gates_again(&branch.name, &branch.machine)?;
        }
        self.run.adopt(chart, is_edited)
    }

    /// Where a branch works.
    pub fn work_dir(&mut self, branch: &str) -> Result<PathBuf> {
        match &self.new_work_dir {
            Some(dir) if branch == MAIN => Ok(dir.clone()),
            _ => self.run.work_dir(self.writer.index()?.branch(branch)?),
        }
    }

    /// Replays some branches, refusing all if the history of one does not fit the chart.
    pub fn replay(&mut self, names: &[Str], notices: &mut Vec<String>) -> Result<Vec<Opened>> {
        // A log that was torn in its first line has no branch yet.
        if !self.run.store().read_log(0)?.bytes().map_while(Result::ok).any(|byte| byte == b'\n') {
            self.writer.begin(clock::now())?;
        }
        let is_unedited = self.before.is_none() && self.run.revisions()?.is_empty();
        let plain = is_unedited
            .then(|| self.writer.fold_each(names, || Folding::new(&self.program), Folding::push))
            .transpose()?;
        let machines = match plain.filter(|all| !all.iter().any(|folded| folded.has_strayed)) {
            Some(all) => all.into_iter().map(|folded| folded.machine).collect(),
            None => self.replay_with_verdicts(names, notices)?,
        };
        names.iter().zip(machines).map(|(name, machine)| self.settle_in(name, machine)).collect()
    }

    /// Gives a replayed branch its working directory, and its arguments if it has lost them.
    fn settle_in(&mut self, name: &Str, machine: Machine) -> Result<Opened> {
        let dir = self.work_dir(name)?;
        let is_new = !dir.is_dir();
        if is_new && machine.outcome().is_none() && !dir.starts_with(self.run.dir()) {
            return Err(Error::WorkDir { dir, source: rustix::io::Errno::NOENT.into() });
        }
        let workspace = Workspace::new(
            if dir.starts_with(self.run.dir()) { made_dir(&dir)? } else { dir },
            self.run.store().clone(),
        );
        self.run.arrive(name, &machine, &workspace)?;
        if is_new && workspace.dir().is_dir() {
            for (path, pin) in machine.pins() {
                match workspace.restore_if_missing(&path, &pin) {
                    // A log can come without its files. Only a state that needs one has to fail.
                    Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) => {}
                    restored => restored?,
                }
            }
        }
        let mut opened = Opened { name: name.clone(), machine, workspace };
        if opened.machine.head().is_none() {
            let given = self.first_args()?;
            let args = self.program.prepare_args(&given)?;
            self.record(&mut opened, Fact::Args { args })?;
        }
        Ok(opened)
    }

    /// The arguments for a branch that was rewound to before them, or whose log was cut that short.
    fn first_args(&mut self) -> Result<Object> {
        let first = self.writer.log()?.records(1..=1)?.pop().map(|first| first.record.fact);
        match (first, self.run.meta()?) {
            (Some(Fact::Args { args }), _) | (_, Meta { args: Some(args), .. }) => Ok(args),
            (_, Meta { run_id: None, .. }) => Ok(Object::default()),
            _ => Err(Error::invalid("log.jsonl")(ValueError::new("it has lost the run's arguments; start a new run"))),
        }
    }

    fn replay_with_verdicts(&mut self, names: &[Str], notices: &mut Vec<String>) -> Result<Vec<Machine>> {
        let new = || Replay::new(self.program.clone(), self.before.clone());
        let (mut machines, mut reworded) = (Vec::new(), BTreeSet::new());
        for (name, replay) in names.iter().zip(self.writer.fold_each(names, new, Replay::push)?) {
            let (machine, verdict) = replay.finish();
            if let Some(conflict) = verdict.conflict {
                let (run, branch) = (self.run.id().into(), name.clone());
                return Err(Error::Incompatible { run, branch, conflict: Box::new(conflict) });
            }
            reworded.extend(verdict.stale.iter().filter_map(|stale| Some(stale.state.as_ref()?.template())));
            machines.push(machine);
        }
        if self.before.is_some() {
            notices.push(match reworded.iter().map(|state| format!("`{state}`")).collect::<Vec<_>>().join(", ") {
                states if states.is_empty() => "the chart has changed, and the run's history still fits it".into(),
                states => format!("the chart has changed at {states}; work that is already finished there is kept"),
            });
        }
        Ok(machines)
    }

    /// Stages a fact for a machine that is not live.
    pub fn record(&mut self, branch: &mut Opened, fact: Fact) -> Result<()> {
        let record = Record { seq: self.writer.next_seq()?, parent: branch.machine.head(), time: clock::now(), fact };
        branch.machine.apply(&record).map_err(|error| Error::invalid("the answer")(ValueError::new(error)))?;
        Ok(self.writer.stage(&branch.name, std::slice::from_ref(&record), record.time)?)
    }
}
