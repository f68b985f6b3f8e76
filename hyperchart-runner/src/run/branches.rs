//! Forking and rewinding. Both only append to the log, and save every file that they displace.

use super::{Displaced, Executor, Follower, Run, RunState, Witness, names};
use crate::history::{Log, Writer};
use crate::workspace::{Workspace, safe_dir_name};
use crate::{Error, Result, Runnable, clock};
use hyperchart::log::{Branch, BranchOp, Line, MAIN, Millis, Seq};
use hyperchart::machine::Outcome;
use hyperchart::{Object, Str, Value};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// A new branch to make.
#[derive(Clone, Debug, Default)]
pub struct Fork {
    /// Its name.
    pub name: Str,
    /// The last record that it shares with its source.
    pub at: Seq,
    /// Where it works; by default, a directory in the run.
    pub work_dir: Option<PathBuf>,
    /// The branch that it is taken from, for the record.
    pub source: Option<Str>,
    /// Why, for the record.
    pub reason: Option<String>,
}

/// Where to rewind to.
#[derive(Clone)]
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

/// Why a rewind has nowhere to go.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RewindError {
    /// The history has no record of the state.
    #[error("the branch has no record of `{0}`; `log` shows the states that it has been in")]
    NeverThere(String),
    /// The target is the head.
    #[error("the branch is already there")]
    AlreadyThere,
    /// There is nothing to undo.
    #[error("the whole branch fits the chart, so it can be resumed as it is")]
    AlreadyCompatible,
}

/// Where a fork or a rewind left a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Moved {
    /// The run.
    pub run_id: String,
    /// The branch.
    pub branch_id: Str,
    /// Its head now.
    pub head_seq_id: Option<Seq>,
    /// Its head before a rewind. Rewinding to just after that record undoes it.
    pub previous_head_seq_id: Option<Seq>,
    /// Where it works.
    pub work_dir: PathBuf,
    /// The files that pinned content replaced.
    pub displaced: Vec<Displaced>,
}

/// One branch of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct BranchInfo {
    /// Its name.
    pub branch_id: Str,
    /// Its latest record.
    pub head_seq_id: Option<Seq>,
    /// How it stands.
    pub state: RunState,
    /// Where it came from, and why.
    pub metadata: Option<Object>,
    /// When it was made.
    pub created_at: Millis,
    /// Where it works.
    pub work_dir: PathBuf,
}

impl<W: Witness> Follower<W> {
    /// Every branch of its run, oldest first, as far as the log has been read. Its own is not folded again.
    pub fn branches(&self) -> Result<Vec<BranchInfo>> {
        let (run, log, mut others) = (self.run(), self.log(), branch_names(self.log()));
        let own = others
            .iter()
            .position(|name| name == self.branch())
            .filter(|&own| log.index().branches()[own].head == self.machine().head());
        own.inspect(|&own| _ = others.remove(own));
        let mut outcomes = run.look_at_each(log, &others, |_, machine| machine.outcome())?;
        own.inspect(|&own| outcomes.insert(own, self.machine().outcome()));
        run.describe_branches(log, outcomes)
    }
}

impl Run {
    /// Every branch, oldest first.
    pub fn branches(&self) -> Result<Vec<BranchInfo>> {
        let mut log = self.log();
        log.refresh(|_| {})?;
        self.describe_branches(&log, self.look_at_each(&log, &branch_names(&log), |_, machine| machine.outcome())?)
    }

    fn describe_branches(&self, log: &Log, outcomes: Vec<Option<Outcome>>) -> Result<Vec<BranchInfo>> {
        let presence = self.presence()?;
        let describe = |(branch, outcome): (&Branch, _)| {
            Ok(BranchInfo {
                state: presence.state(&branch.name, outcome),
                work_dir: self.work_dir(branch)?,
                branch_id: branch.name.clone(),
                head_seq_id: branch.head,
                metadata: branch.metadata.clone(),
                created_at: branch.created,
            })
        };
        log.index().branches().iter().zip(outcomes).map(describe).collect()
    }

    /// Where a branch works.
    pub fn work_dir(&self, branch: &Branch) -> Result<PathBuf> {
        let chosen = branch.metadata.as_ref().and_then(|metadata| metadata.get("workDir")?.as_str()).map(PathBuf::from);
        // TypeScript Hyperchart's `workDir` is the project, and its `main` works inside the run too.
        let started_in =
            if branch.name == MAIN { Some(self.meta()?).filter(|meta| meta.started.is_some()) } else { None };
        // A run that workers share may come to a machine that lacks the directory.
        let usable =
            chosen.or(started_in.and_then(|meta| meta.work_dir)).filter(|dir| !self.has_workers() || dir.is_dir());
        Ok(usable.unwrap_or_else(|| self.own_work_dir(&branch.name)))
    }

    pub(crate) fn own_work_dir(&self, branch: &str) -> PathBuf {
        self.dir().join("workspaces").join(safe_dir_name(branch))
    }

    /// Makes a branch of a stopped run, with the files that were pinned at that point. It starts nothing.
    pub fn fork(&self, fork: &Fork) -> Result<Moved> {
        self.fork_with(&mut self.writer()?, fork)
    }

    pub(crate) fn fork_with(&self, writer: &mut Writer, fork: &Fork) -> Result<Moved> {
        let time = clock::now();
        // Tried on a copy of the index first, so that a refused fork touches no file.
        let line =
            Line::Branch { op: BranchOp::Create, branch: fork.name.clone(), head: Some(fork.at), metadata: None, time };
        writer.index()?.clone().append(&line, &mut Vec::new())?;
        fork.source.iter().try_for_each(|source| writer.index()?.branch(source).map(drop).map_err(Error::from))?;
        let work_dir = made_dir(&fork.work_dir.clone().unwrap_or_else(|| self.own_work_dir(&fork.name)))?;
        let displaced = self.put_pins_back(writer, &fork.name, Some(fork.at), &work_dir)?;
        let metadata = [
            ("name", Some(fork.name.clone().into())),
            ("reason", fork.reason.clone().map(Value::from)),
            ("sourceBranchId", fork.source.clone().map(Value::from)),
            ("sourceSeqId", Some(fork.at.into())),
            (
                "workDir",
                fork.work_dir
                    .as_ref()
                    .map(|_| Value::encode(&work_dir))
                    .transpose()
                    .map_err(Error::invalid("the path"))?,
            ),
        ];
        writer.fork(
            &fork.name,
            fork.at,
            Some(metadata.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()),
            time,
        )?;
        let (run_id, branch_id) = (self.id().into(), fork.name.clone());
        Ok(Moved { run_id, branch_id, head_seq_id: Some(fork.at), previous_head_seq_id: None, work_dir, displaced })
    }

    /// Moves the head of a stopped run's branch, and puts back the files that were pinned there.
    pub fn rewind(&self, branch: &str, to: RewindTo) -> Result<Moved> {
        let edited = match &to {
            RewindTo::Compatible(Some(edited)) => Some(edited.clone()),
            RewindTo::Compatible(None) => match self.last_offered()? {
                Executor::Program(program) => {
                    let moved = self
                        .delegate(&program, &["rewind".into(), "--compatible".into(), format!("--branch={branch}")])?;
                    return moved.decode().map_err(Error::invalid("the program's answer"));
                }
                Executor::Here(chart) => Some(chart),
            },
            _ => None,
        };
        edited.iter().try_for_each(|edited| self.require_own(edited))?;
        let mut writer = self.writer()?;
        self.outwait_processes()?;
        let before = writer.index()?.branch(branch)?.clone();
        let head = self.rewind_target(&mut writer, branch, to, edited.as_ref())?;
        if head == before.head {
            return Err(RewindError::AlreadyThere.into());
        }
        let work_dir = made_dir(&self.work_dir(&before)?)?;
        let displaced = self.put_pins_back(&mut writer, branch, head, &work_dir)?;
        self.note_rewind(branch)?;
        // A gate that opens again must be asked again, and announced again.
        self.store.remove(&names::interactions(branch))?;
        writer.move_head(branch, head, clock::now())?;
        if let Some(edited) = edited {
            self.adopt(&edited, self.program_before(&edited)?.is_some())?;
        }
        self.restate(branch, self.follow(branch, None)?.machine().outcome());
        Ok(Moved {
            run_id: self.id().into(),
            branch_id: before.name,
            head_seq_id: head,
            previous_head_seq_id: before.head,
            work_dir,
            displaced,
        })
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
        writer: &mut Writer,
        branch: &str,
        to: RewindTo,
        edited: Option<&Runnable>,
    ) -> Result<Option<Seq>> {
        let (seq, after) = match to {
            RewindTo::Record { seq, after } => (writer.index()?.require(seq)?, after),
            RewindTo::State { path, after } => {
                let first = writer.fold(
                    branch,
                    None,
                    || None,
                    |first: &mut Option<Seq>, record| {
                        *first = first
                            .or_else(|| record.fact.state().filter(|state| state.is_under(&path)).map(|_| record.seq));
                    },
                )?;
                (first.ok_or(RewindError::NeverThere(path))?, after)
            }
            RewindTo::Compatible(_) => {
                let conflict =
                    edited.map(|edited| self.check(edited, branch)).transpose()?.and_then(|verdict| verdict.conflict);
                return Ok(conflict.ok_or(RewindError::AlreadyCompatible)?.compatible_head);
            }
        };
        Ok(if after { Some(seq) } else { writer.index()?.parent(seq) })
    }

    fn put_pins_back(
        &self,
        writer: &mut Writer,
        branch: &str,
        head: Option<Seq>,
        dir: &Path,
    ) -> Result<Vec<Displaced>> {
        let Some(head) = head else { return Ok(Vec::new()) };
        let machine = self
            .fold_fitting::<()>(&mut writer.log()?.clone(), &self.program(&self.chart()?), MAIN, Some(head))?
            .machine;
        self.restore_pins(branch, &Workspace::new(dir, self.store.clone()), machine.pins())
    }
}

pub(super) fn branch_names(log: &Log) -> Vec<Str> {
    log.index().branches().iter().map(|branch| branch.name.clone()).collect()
}

/// Makes a working directory if needed, and gives its real path.
pub(crate) fn made_dir(dir: &Path) -> Result<PathBuf> {
    std::fs::create_dir_all(dir)
        .and_then(|()| dir.canonicalize())
        .map_err(|source| Error::WorkDir { dir: dir.into(), source })
}
