//! Taking a branch back. A rewind only appends to the log, and saves every file that it displaces.

use super::dropped::Droppable;
use super::program::ProgramCall;
use super::targets::{changing_args, first_record_of, head_before, history_at};
use super::{Executor, Moved, Run};
use crate::chart::Runnable;
use crate::clock;
use crate::error::{Error, NoSnapshots, Result, RewindError};
use crate::history::{FoldedHistory, Log};
use crate::inbox::Inbox;
use crate::stored::LockedRun;
use crate::workspace::source::{BranchSource, PastRewind, Rewind, RewindPlan, RunSource, SourceHistory};
use crate::workspace::{self, HeadChange, Workspace, made_dir, recording, stored_snapshots};
use hyperchart::Object;
use hyperchart::log::{Branch, BranchOp, Fact, Line, MAIN, Seq};
use hyperchart::machine::Outcome;
use std::path::{Path, PathBuf};

/// Where to rewind to.
#[derive(Clone)]
#[non_exhaustive]
pub enum RewindTo {
    /// The first record of a state, or of anything in it, by its instance or template path.
    State {
        /// The state.
        path: String,
        /// Whether that record is kept.
        after: bool,
    },
    /// A record.
    Record {
        /// Its number.
        seq: Seq,
        /// Whether it is kept.
        after: bool,
    },
    /// The latest point from which an edited chart can go on, which then becomes the run's chart.
    /// If none is given: the run's program as it is now, or the `chart.json` that it was last offered.
    Compatible(Option<Runnable>),
}

/// How to rewind.
#[derive(Clone, Debug, Default)]
pub struct RewindOptions {
    /// Whether to leave every file and commit as it is.
    pub keep_files: bool,
    /// Whether only to say what the rewind would do. That takes no lock, so it works on a live run too.
    pub dry_run: bool,
    /// Arguments that get other values from there on.
    pub args: Object,
    /// Where `main` works from now on, as when its project has been moved there.
    pub work_dir: Option<PathBuf>,
}

/// A rewind whose target has been found.
struct Move<'a> {
    branch: Branch,
    head: Option<Seq>,
    /// The fact that changes arguments there.
    args: Option<Fact>,
    options: &'a RewindOptions,
}

/// What `source` must do to get from the history `old` to `new`, whose head is `new_head`.
fn plan_source(
    source: &BranchSource,
    branch: &Branch,
    old: &FoldedHistory<Droppable>,
    (new, new_head): (&FoldedHistory<SourceHistory>, Option<Seq>),
    keeps_files: bool,
) -> Result<RewindPlan> {
    let open_steps = old.machine.open_steps();
    let at_work = source.run().at_work(&branch.name, &open_steps)?;
    Ok(source.plan_rewind(&Rewind {
        old: &old.observer.source,
        new: &new.observer,
        old_head: branch.head,
        new_head,
        at_work: &at_work.iter().map(|step| step.checkout.clone()).collect::<Vec<_>>(),
        is_live: &|checkout| (old.machine.is_checkout_live(checkout), new.machine.is_checkout_live(checkout)),
        keeps_files,
    })?)
}

impl Run {
    /// Moves the head of a stopped run's branch, and undoes what the dropped steps did to files and commits.
    pub fn rewind(&self, branch: &str, to: RewindTo) -> Result<Moved> {
        self.rewind_with(branch, to, &RewindOptions::default())
    }

    /// Rewinds as `options` say, or gives a preview of that.
    pub fn rewind_with(&self, branch: &str, to: RewindTo, options: &RewindOptions) -> Result<Moved> {
        let work_dir = match &options.work_dir {
            Some(dir) if branch == MAIN => {
                Some(dir.canonicalize().map_err(|source| Error::WorkDir { dir: dir.into(), source })?)
            }
            _ => None,
        };
        let options = &RewindOptions { work_dir, ..options.clone() };
        let edited = match &to {
            RewindTo::Compatible(Some(edited)) => Some(edited.clone()),
            RewindTo::Compatible(None) => match self.last_offered()? {
                Executor::Program(program) => {
                    let moved = self.call(&program, ProgramCall::RewindToFit { branch, options })?;
                    return moved.decode().map_err(Error::invalid("the program's answer"));
                }
                Executor::Here(chart) => Some(chart),
            },
            _ => None,
        };
        let run = &self.stored;
        if let Some(edited) = &edited {
            run.require_own(edited)?;
        }
        let mut locked = if options.dry_run { None } else { Some(workspace::lock(run, options.work_dir.as_deref())?) };
        let mut log = run.log();
        match &mut locked {
            Some(locked) => {
                run.outwait_processes()?;
                log = locked.writer.log()?.clone();
            }
            None => log.refresh(|_| {})?,
        }
        let before = log.index().branch(branch)?.clone();
        let head = self.rewind_target(&mut log, branch, to, edited.as_ref())?;
        if head == before.head && options.args.is_empty() {
            return Err(RewindError::AlreadyThere.into());
        }
        let typed_chart = edited.clone().or_else(|| self.runner.own.clone()).map_or_else(|| run.chart(), Ok)?;
        let args = changing_args(run, &mut log, &typed_chart, head, &options.args)?;
        let moved = self.move_branch(locked.as_mut(), &mut log, Move { branch: before, head, args, options })?;
        let Some(locked) = locked else { return Ok(moved) };
        if let Some(edited) = edited {
            locked.adopt(&edited, self.runner.own_program(), run.program_before(&edited)?.is_some())?;
        }
        locked.update_status(branch, run.machine(branch)?.outcome());
        Ok(moved)
    }

    /// The source files that each rewind so far has replaced, oldest first.
    pub fn past_rewinds(&self) -> Result<Vec<PastRewind>> {
        Ok(stored_snapshots(&self.stored)?.map(|stored| stored.past_rewinds()).transpose()?.unwrap_or_default())
    }

    fn workspace_for_rewind(&self, branch: &Branch, new_dir: Option<&Path>) -> Result<Workspace> {
        let workspace = Workspace::of(&self.stored, branch)?;
        if workspace.is_made_by_run() {
            return Ok(workspace);
        }
        let dir = new_dir.unwrap_or(workspace.dir());
        // A project that has been moved must not come back as an empty folder.
        let dir = if dir.starts_with(self.dir()) { made_dir(dir)? } else { dir.into() };
        Ok(Workspace::new(&self.stored, &branch.name, dir))
    }

    /// Without the lock, it only says what it would do.
    fn move_branch(&self, mut locked: Option<&mut LockedRun>, log: &mut Log, to: Move) -> Result<Moved> {
        let Move { mut branch, head, args, options } = to;
        let name = &branch.name.clone();
        let workspace = self.workspace_for_rewind(&branch, options.work_dir.as_deref())?;
        let program = self.stored.program(&self.chart()?);
        let mut old = history_at::<Droppable>(&self.stored, log, &program, branch.head)?;
        let new = history_at::<SourceHistory>(&self.stored, log, &program, head)?;
        let source = workspace.open_source(&[&old.observer.source, &new.observer])?;
        if let (Some(source), Some(locked)) = (&source, &mut locked) {
            // What the steps of a killed runner did must be in the history, to be undone and to be brought back.
            let mut written = Vec::new();
            recording(locked, name, &mut written, |host| Ok(source.recover(&old.machine.open_steps(), host)?))?;
            for record in &written {
                old.push(record);
                branch.head = Some(record.seq);
            }
            log.refresh(|_| {})?;
        }
        let mut moved = Moved {
            previous_head_seq_id: branch.head,
            items: old.observer.finished_items(&old.machine, log.index(), head),
            signals: old.observer.signals(log.index(), head),
            spent: old.observer.spent(log.index(), head),
            dry_run: options.dry_run,
            ..Moved::new(self.id(), name, head, workspace.dir())
        };
        let keeps_files = options.keep_files;
        let dropped = branch.head.map(|old_head| (old_head, old.machine.pins()));
        let mut change = HeadChange { head, machine: &new.machine, dropped, source: None, keeps_files };
        if let Some(source) = &source {
            let plan = plan_source(source, &branch, &old, (&new, head), keeps_files)?;
            (moved.files, moved.head, moved.notes) = (plan.files.clone(), plan.head.clone(), plan.notes.clone());
            change.source = Some((source, plan));
            if let Some(host) = source.run().other_holder(name)?.filter(|_| !source.has_place() && !keeps_files) {
                moved
                    .notes
                    .push(format!("the branch's directory is on {host}, where its files stay as they are").into());
            }
        } else if old.observer.source.latest().is_some() && !keeps_files {
            let why = NoSnapshots::Elsewhere(self.dir().join(RunSource::STORE));
            moved.notes.push(format!("only artifacts are put back, since {why}").into());
        }
        let planned = workspace.plan(log, change)?;
        let Some(locked) = locked else {
            moved.files.extend(planned.artifacts());
            return Ok(moved);
        };
        let prepare = |locked: &mut LockedRun| {
            workspace::note_rewind(locked, name)?;
            locked.hold_back(name)?;
            // A runner that was killed may have left behind a signal that it had recorded, which must stay dropped.
            let inbox = Inbox::of(&self.stored);
            inbox.signal_files()?.iter().try_for_each(|file| inbox.withdraw_signal(file))?;
            if let Some(dir) = &options.work_dir {
                locked.set_work_dir(dir.clone())?;
            }
            let last = locked.writer.next_seq()? - 1;
            let Some(source) = &source else { return Ok(()) };
            // The directories on any other machine are out of date from now on.
            match source.has_place() {
                true => _ = source.run().hold(name)?,
                false => source.run().outdate(name)?,
            }
            Ok(source.run().note_move(name, last)?)
        };
        let line = Line::Branch { op: BranchOp::Move, branch: name.clone(), head, metadata: None, time: clock::now() };
        moved.displaced = workspace.move_head(locked, planned, (line, Vec::from_iter(args)), prepare)?;
        let goes_on = new.observer.latest().is_some() && new.machine.outcome() != Some(Outcome::Complete);
        if let (Some(source), true) = (&source, goes_on) {
            recording(locked, name, &mut Vec::new(), |host| workspace.make_own_checkout(source, &new.machine, host))?;
        }
        Ok(moved)
    }

    /// The chart that the run was last asked to go on with, as it is now.
    fn last_offered(&self) -> Result<Executor> {
        let meta = self.meta()?;
        // The run's own program may be stale, and is left to `executor`, which can have it built again.
        let other = meta.chart_source.filter(|source| Some(source) != meta.program.as_ref());
        let other = other.filter(|source| self.runner.own.is_none() && source.is_file());
        other.map_or_else(|| self.executor(), |source| Executor::at(&source))
    }

    fn rewind_target(
        &self,
        log: &mut Log,
        branch: &str,
        to: RewindTo,
        edited: Option<&Runnable>,
    ) -> Result<Option<Seq>> {
        let (seq, after) = match to {
            RewindTo::Record { seq, after } => (log.index().require(seq)?, after),
            RewindTo::State { path, after } => (first_record_of(log, branch, &path)?, after),
            RewindTo::Compatible(_) => {
                let conflict =
                    edited.map(|edited| self.check(edited, branch)).transpose()?.and_then(|verdict| verdict.conflict);
                return Ok(conflict.ok_or(RewindError::AlreadyCompatible)?.compatible_head);
            }
        };
        if after { Ok(Some(seq)) } else { head_before(log, seq) }
    }
}
