//! A locked run whose branches have been replayed under a chart, which may have been edited.

use super::answers;
use crate::chart::Runnable;
use crate::clock;
use crate::error::{Error, Result};
use crate::history::FoldedHistory;
use crate::inbox::Inbox;
use crate::options::Options;
use crate::store::{Durability, layout};
use crate::stored::{Environment, JsonDocuments, LockedRun, Meta, NestedNotice, StoredRun};
use crate::workspace::source::{BranchSource, EditLock, Host, SourceSetup};
use crate::workspace::{self, ClaimFiles, SnapshotConfig, Snapshots, Workspace, made_dir};
use hyperchart::log::{Fact, MAIN, Millis, Record};
use hyperchart::machine::{Machine, Program, Replay, Turn};
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str};
use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The lock, and the chart that gives the log its meaning.
pub(crate) struct LoadedRun {
    pub locked: LockedRun,
    pub program: Arc<Program>,
    /// The stored chart, if `program` differs from it and has not been adopted.
    stored_program: Option<Arc<Program>>,
    /// Where `main` is to work from now on, until that has been adopted.
    new_work_dir: Option<PathBuf>,
    /// What the person should know, as of an edited chart.
    pub notes: Vec<String>,
    pub snapshots: SnapshotConfig,
    /// Keep other runs' agents out of the directories that this one's edit.
    pub edit_locks: Vec<EditLock>,
}

/// A branch that has been replayed.
pub(crate) struct LoadedBranch {
    pub machine: Machine,
    pub workspace: Workspace,
    /// What it has reached since then, and nobody has been told.
    pub notices: Vec<NestedNotice>,
    /// Set if it is to take snapshots, until its `source` has been opened.
    pub snapshots: Option<SourceSetup>,
    pub source: Option<Arc<BranchSource>>,
}

impl LoadedBranch {
    pub fn new(machine: Machine, workspace: Workspace) -> Self {
        Self { machine, workspace, notices: Vec::new(), snapshots: None, source: None }
    }

    pub fn name(&self) -> &Str {
        self.workspace.branch()
    }
}

impl LoadedRun {
    /// A run that has just been made, of `chart`.
    pub fn new(locked: LockedRun, chart: &Runnable, snapshots: SnapshotConfig) -> Self {
        Self {
            program: locked.run.program(chart),
            locked,
            stored_program: None,
            new_work_dir: None,
            notes: Vec::new(),
            snapshots,
            edit_locks: Vec::new(),
        }
    }

    /// Locks and replays a run. It keeps its chart and its working directory until [`adopt`](Self::adopt).
    pub fn open(
        run: &StoredRun,
        chart: &Runnable,
        own_program: Option<&Path>,
        options: &Options,
    ) -> Result<(Self, Vec<LoadedBranch>)> {
        run.require_own(chart)?;
        chart.require_code()?;
        let new_dir = options.work_dir.as_ref().and_then(|dir| dir.canonicalize().ok());
        let locked = workspace::lock(run, new_dir.as_deref())?;
        let mut names = if options.branches.is_empty() { vec![MAIN.into()] } else { options.branches.clone() };
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        if options.work_dir.is_some() && !seen.contains(MAIN) {
            let problem = "it moves only `main`; a fork's directory is chosen by `fork --work-dir`";
            return Err(Error::invalid("--work-dir")(ValueError::new(problem)));
        }
        let mut loaded = Self {
            stored_program: run.program_before(chart)?,
            new_work_dir: options.work_dir.as_deref().map(made_dir).transpose()?,
            ..Self::new(locked, chart, SnapshotConfig::of(run).with(options.no_snapshots, options.snapshot_limit))
        };
        let branches = loaded.replay(&names);
        if let Err(Error::Incompatible { .. }) = &branches {
            // `rewind --compatible` needs to know which chart did not fit.
            let stored = run.meta()?;
            let chart_source = stored.clone().with_origin(chart, own_program).chart_source;
            if chart_source != stored.chart_source {
                run.store.write(layout::META, &Meta { chart_source, ..stored }, Durability::Synced)?;
            }
        }
        Ok((loaded, branches?))
    }

    /// Makes `chart` and the new working directory the run's own, once nothing is left to refuse.
    pub fn adopt(&mut self, chart: &Runnable, own_program: Option<&Path>, branches: &[LoadedBranch]) -> Result<()> {
        if let Some(dir) = self.new_work_dir.take() {
            self.locked.set_work_dir(dir)?;
        }
        let is_edited = self.stored_program.take().is_some();
        if is_edited {
            for branch in branches {
                answers::ask_reworded_again(&self.locked, branch.name(), &branch.machine)?;
            }
        }
        self.locked.adopt(chart, own_program, is_edited)
    }

    /// Where `main` works or, if that is a checkout of its own, the directory that this was made from.
    pub fn project_dir(&mut self) -> Result<PathBuf> {
        let run = &self.locked.run;
        match (&self.new_work_dir, run.meta()?) {
            (Some(dir), _) => Ok(dir.clone()),
            (None, Meta { checkout_dir: Some(_), work_dir: Some(dir), .. }) => Ok(dir),
            (None, _) => run.work_dir(self.locked.writer.index()?.branch(MAIN)?),
        }
    }

    /// Replays some branches, refusing all if the history of one does not fit the chart.
    pub(super) fn replay(&mut self, names: &[Str]) -> Result<Vec<LoadedBranch>> {
        let LockedRun { run, writer } = &mut self.locked;
        // A log that was torn in its first line has no branch yet.
        if !run.store.read_log(0)?.bytes().map_while(Result::ok).any(|byte| byte == b'\n') {
            writer.begin(clock::now())?;
        }
        // Under the only chart that the run has had, a plain fold will do.
        let mut machines = None;
        if self.stored_program.is_none() && run.revisions()?.is_empty() {
            let folded = match (&run.runs.replays, names) {
                (Some(replays), [only]) => vec![replays.fold(writer, only, &self.program)?],
                _ => writer.fold_each(names, || FoldedHistory::new(&self.program), FoldedHistory::push)?,
            };
            if !folded.iter().any(|history| history.has_real_misfit) {
                machines = Some(folded.into_iter().map(|history| history.machine).collect());
            }
        }
        let machines = machines.map_or_else(|| self.replay_with_verdicts(names), Ok)?;
        names.iter().zip(machines).map(|(name, machine)| self.load_branch(name, machine)).collect()
    }

    /// Gives a replayed branch its working directory, and its arguments if it has lost them.
    fn load_branch(&mut self, name: &Str, machine: Machine) -> Result<LoadedBranch> {
        let mut workspace = Workspace::of(&self.locked.run, self.locked.writer.index()?.branch(name)?)?;
        if !workspace.is_made_by_run() {
            let mut dir = if name == MAIN { self.project_dir()? } else { workspace.dir().into() };
            let was_there = dir.is_dir();
            if dir.starts_with(self.locked.run.dir()) {
                dir = made_dir(&dir)?;
            } else if !was_there && machine.outcome().is_none() {
                return Err(Error::WorkDir { dir, source: rustix::io::Errno::NOENT.into() });
            }
            workspace = Workspace::new(&self.locked.run, name, dir);
            if !was_there && workspace.dir().is_dir() {
                workspace.populate(&machine)?;
            }
        }
        let mut branch = LoadedBranch::new(machine, workspace);
        if branch.machine.head().is_none() {
            let given = self.first_args()?;
            let args = self.program.prepare_args(&given)?;
            self.record(&mut branch, |machine, turn| machine.record_args(args, turn).map_err(ValueError::new))?;
        }
        Ok(branch)
    }

    /// Decides whether a branch takes snapshots. Fails if it cannot go on without them, and can take none.
    pub fn check_snapshots(&mut self, branch: &mut LoadedBranch) -> Result<()> {
        let started_in =
            if branch.workspace.is_made_by_run() { self.project_dir()? } else { branch.workspace.dir().into() };
        match self.snapshots.for_branch(&branch.workspace, &branch.machine, &started_in)? {
            Snapshots::Ready(setup) => branch.snapshots = Some(setup),
            // A run that never had any was told so when it began.
            Snapshots::Unavailable(why) if branch.machine.source(&Default::default()).is_some() => {
                self.notes.push(why.warning())
            }
            Snapshots::Unavailable(_) | Snapshots::NotWanted => {}
        }
        Ok(())
    }

    /// Gives a branch that last worked on another machine its files here. One that is over touches none.
    pub fn bring_files(&self, branch: &LoadedBranch) -> Result<()> {
        if branch.machine.outcome().is_some() {
            return Ok(());
        }
        branch.workspace.catch_up(&self.locked, &branch.machine)
    }

    /// The arguments for a branch that was rewound to before them, or whose log was cut that short.
    fn first_args(&mut self) -> Result<Object> {
        let first = self.locked.writer.log()?.records(1..=1)?.pop().map(|first| first.record.fact);
        match (first, self.locked.run.meta()?) {
            (Some(Fact::Args { args }), _) | (_, Meta { args: Some(args), .. }) => Ok(args),
            (_, Meta { run_id: None, .. }) => Ok(Object::default()),
            _ => Err(Error::invalid("log.jsonl")(ValueError::new("it has lost the run's arguments; start a new run"))),
        }
    }

    fn replay_with_verdicts(&mut self, names: &[Str]) -> Result<Vec<Machine>> {
        let new = || Replay::new(self.program.clone(), self.stored_program.clone());
        let (mut machines, mut reworded) = (Vec::new(), BTreeSet::new());
        for (name, replay) in names.iter().zip(self.locked.writer.fold_each(names, new, Replay::push)?) {
            let (machine, verdict) = replay.finish();
            if let Some(conflict) = verdict.conflict {
                let (run, branch) = (self.locked.run.id().into(), name.clone());
                return Err(Error::Incompatible { run, branch, conflict: Box::new(conflict) });
            }
            reworded.extend(verdict.stale.iter().filter_map(|stale| Some(stale.state.as_ref()?.template())));
            machines.push(machine);
        }
        if self.stored_program.is_some() {
            self.notes.push(match reworded.iter().map(|state| format!("`{state}`")).collect::<Vec<_>>().join(", ") {
                states if states.is_empty() => "the chart has changed, and the run's history still fits it".into(),
                states => format!("the chart has changed at {states}; work that is already finished there is kept"),
            });
        }
        Ok(machines)
    }

    /// Stages what `write` has the machine of a branch record, while that is not being driven.
    pub fn record(
        &mut self,
        branch: &mut LoadedBranch,
        write: impl FnOnce(&mut Machine, &mut Turn) -> Result<(), ValueError>,
    ) -> Result<Vec<Record>> {
        let mut turn = Turn { now: clock::now(), next_seq: self.locked.writer.next_seq()?, ..Turn::default() };
        write(&mut branch.machine, &mut turn).map_err(Error::invalid("the answer"))?;
        self.locked.writer.stage(branch.name(), &turn.records, turn.now)?;
        branch.notices.append(&mut turn.notices);
        Ok(turn.records)
    }

    /// Stages the answers that have been left for a branch that is not being driven. With a `deadline`, an answer that
    /// came later waits for that to fire, unless its own gate could time out too.
    pub fn record_answers(&mut self, branch: &mut LoadedBranch, deadline: Option<Millis>) -> Result<Vec<Record>> {
        let gates = branch.machine.gates();
        let has_answers = Inbox::of(&self.locked.run).has_answers(branch.name(), &gates)?;
        let mut records = Vec::new();
        for (gate, _) in gates.iter().zip(has_answers).filter(|(_, has_answer)| *has_answer) {
            let files = Inbox::of(&self.locked.run).gate(branch.name(), gate.attempt);
            let must_wait = deadline.is_some() && gate.deadline.is_none() && files.answered_at()? >= deadline;
            // An earlier answer may have closed this gate.
            let is_open = branch.machine.job_of(&gate.state).is_some_and(|job| job.attempt == gate.attempt);
            if is_open
                && !must_wait
                && let Some((event, artifacts)) = answers::take(&self.locked, &branch.workspace, gate)?
            {
                if let Some(source) = branch.source.clone() {
                    let observe = |_: &Machine, host: &dyn Host| Ok(source.observe_edits(&gate.checkout(), host)?);
                    self.recording(&branch.workspace, &mut branch.machine, &mut records, observe)?;
                }
                let write = |machine: &mut Machine, turn: &mut Turn| {
                    machine.record_answer(gate, event, artifacts, turn).map_err(ValueError::new)
                };
                records.extend(self.record(branch, write)?);
            }
        }
        Ok(records)
    }

    /// Tidies up before the lock is let go.
    pub fn leave(&self, is_complete: bool) {
        if !is_complete {
            Environment::of(&self.locked.run).sync();
        }
        ClaimFiles::of(&self.locked.run).release_files();
    }
}
