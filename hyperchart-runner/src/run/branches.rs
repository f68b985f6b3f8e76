//! Listing a run's branches, and forking one. A fork only appends to the log.

use super::targets::{changing_args, first_record_of, head_before, history_at};
use super::{Displaced, DroppedSignal, Follower, HeadMove, Observer, RewoundFile, Run, RunState};
use crate::chart::Runnable;
use crate::clock;
use crate::error::{Error, Result};
use crate::history::Log;
use crate::stored::LockedRun;
use crate::workspace::source::{RunSource, SourceHistory};
use crate::workspace::{self, HeadChange, SnapshotConfig, Workspace, made_dir, recording, stored_snapshots};
use hyperchart::log::{Branch, BranchOp, Fact, Line, MAIN, Millis, Occasion, Seq, Snapshot, StatePath, Usage};
use hyperchart::machine::Outcome;
use hyperchart::model::chart::ActionKind;
use hyperchart::{Object, Str, Value};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How far past a fork's record the snapshot is looked for that shows the files as they were then.
const RECORDS_AHEAD: Seq = 1_000;

/// A new branch to make.
#[derive(Clone, Debug, Default)]
pub struct Fork {
    /// Its name.
    pub name: Str,
    /// The last record that it shares with its source.
    pub at: Seq,
    /// In place of `at`: a state, before whose first record it begins.
    pub state: Option<String>,
    /// Arguments that have other values on the new branch.
    pub args: Object,
    /// Where it works; by default, a directory in the run. One that is not empty gets only the artifacts.
    pub work_dir: Option<PathBuf>,
    /// The branch that it is taken from; by default, `main` is searched for `state`.
    pub source: Option<Str>,
    /// Why, for the record.
    pub reason: Option<String>,
}

/// Where a fork or a rewind left a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Moved {
    /// The run.
    pub run_id: String,
    /// The branch.
    pub branch_id: Str,
    /// The record that it was moved to.
    pub head_seq_id: Option<Seq>,
    /// Its head before a rewind. Rewinding to just after that record undoes it.
    pub previous_head_seq_id: Option<Seq>,
    /// Where it works.
    pub work_dir: PathBuf,
    /// The artifacts and the edits of a person that were replaced, each with a copy.
    pub displaced: Vec<Displaced>,
    /// The source files that a rewind has changed. A preview lists the artifacts here too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<RewoundFile>,
    /// Set if a rewind has moved `HEAD` over commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head: Option<HeadMove>,
    /// The finished items of maps that a rewind has dropped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<StatePath>,
    /// The signals that a rewind has dropped. They come again only if they are sent again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<DroppedSignal>,
    /// What agents had spent in the history that a rewind has dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spent: Option<Usage>,
    /// What a person should know, such as why `HEAD` has stayed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Str>,
    /// Whether this is a preview, so that none of it has been done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
}

impl Moved {
    pub(super) fn new(run_id: &str, branch: &Str, head: Option<Seq>, work_dir: &Path) -> Self {
        Self {
            run_id: run_id.into(),
            branch_id: branch.clone(),
            head_seq_id: head,
            previous_head_seq_id: None,
            work_dir: work_dir.into(),
            displaced: Vec::new(),
            files: Vec::new(),
            head: None,
            items: Vec::new(),
            signals: Vec::new(),
            spent: None,
            notes: Vec::new(),
            dry_run: false,
        }
    }
}

/// One branch of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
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

impl<W: Observer> Follower<W> {
    /// Every branch of its run, oldest first, as far as the log has been read. Its own is not folded again.
    pub fn branches(&self) -> Result<Vec<BranchInfo>> {
        let (run, log) = (self.run(), self.log());
        let is_own = |branch: &Branch| branch.name == *self.branch() && branch.head == self.machine().head();
        let own = log.index().branches().iter().position(is_own);
        let mut others = branch_names(log);
        if let Some(own) = own {
            others.remove(own);
        }
        let mut outcomes = run.stored.look_at_each(log, &others, |_, machine| machine.outcome())?;
        if let Some(own) = own {
            outcomes.insert(own, self.machine().outcome());
        }
        run.describe_branches(log, outcomes)
    }
}

impl Run {
    /// Every branch, oldest first.
    pub fn branches(&self) -> Result<Vec<BranchInfo>> {
        let mut log = self.log();
        log.refresh(|_| {})?;
        self.describe_branches(
            &log,
            self.stored.look_at_each(&log, &branch_names(&log), |_, machine| machine.outcome())?,
        )
    }

    fn describe_branches(&self, log: &Log, outcomes: Vec<Option<Outcome>>) -> Result<Vec<BranchInfo>> {
        let presence = self.stored.presence()?;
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

    /// Fails if a fork at a record would be refused for its name, its record or its arguments. It changes nothing,
    /// and works on a live run, so that nobody has to stop one to find that out.
    pub fn check_fork(&self, fork: &Fork) -> Result<()> {
        let mut log = self.log();
        log.refresh(|_| {})?;
        let head = Some(fork.at);
        let line = Line::Branch { op: BranchOp::Create, branch: fork.name.clone(), head, metadata: None, time: 0 };
        log.index().clone().append(&line, &mut Vec::new())?;
        let chart = self.runner.own.clone().map_or_else(|| self.chart(), Ok)?;
        changing_args(&self.stored, &mut log, &chart, head, &fork.args).map(drop)
    }

    /// Makes a branch of a stopped run, with a checkout as of that point or, if the run has taken no snapshots, with
    /// the files that were pinned there. It starts nothing.
    pub fn fork(&self, fork: &Fork) -> Result<Moved> {
        fork.make(&mut workspace::lock(&self.stored, None)?, self.runner.own.as_ref())
    }
}

/// The snapshot that follows record `at` and shows a person's edits up to then, if nothing has happened in between.
fn edits_up_to(log: &Log, at: Seq) -> Result<Option<Snapshot>> {
    let mut reached = at;
    for record in log.records(at + 1..=at.saturating_add(RECORDS_AHEAD))?.into_iter().map(|found| found.record) {
        if record.parent != Some(reached) {
            continue;
        }
        reached = record.seq;
        match record.fact {
            Fact::Snapshot(found) if found.checkout.is_root() && found.changed_since.is_none() => {
                let when = if found.when == Occasion::Opened { found.when } else { Occasion::Updated };
                return Ok(Some(Snapshot { when, id: found.id, origin: found.origin, ..Snapshot::default() }));
            }
            Fact::Invoked { action, .. } if action.kind != ActionKind::User => {}
            Fact::Spawned { .. } | Fact::ArgsChanged { .. } | Fact::Computed(_) | Fact::Actor(_) => {}
            _ => break,
        }
    }
    Ok(None)
}

impl Fork {
    /// `own_chart` has the types of the arguments, if this program was built with it.
    pub(super) fn make(&self, locked: &mut LockedRun, own_chart: Option<&Runnable>) -> Result<Moved> {
        let run = locked.run.clone();
        let mut log = locked.writer.log()?.clone();
        let at = match &self.state {
            Some(path) => {
                let first = first_record_of(&mut log, self.source.as_deref().unwrap_or(MAIN), path)?;
                head_before(&log, first)?.unwrap_or(first)
            }
            None => self.at,
        };
        let (time, head) = (clock::now(), Some(at));
        let index = log.index();
        // Tried on a copy of the index first, so that a refused fork touches no file.
        let line = |metadata| Line::Branch { op: BranchOp::Create, branch: self.name.clone(), head, metadata, time };
        index.clone().append(&line(None), &mut Vec::new())?;
        if let Some(source) = &self.source {
            index.branch(source)?;
        }
        let chart = run.chart()?;
        let args = changing_args(&run, &mut log, own_chart.unwrap_or(&chart), head, &self.args)?;
        let folded = history_at::<SourceHistory>(&run, &mut log, &run.program(&chart), head)?;
        let mut history = folded.observer;
        let stored = if SnapshotConfig::of(&run).off { None } else { stored_snapshots(&run)? };
        let mut edits = if stored.is_some() { edits_up_to(&log, at)? } else { None };
        edits.take_if(|edits| history.latest() == Some(&edits.id));
        history.snapshots.extend(edits.clone().map(|edits| (Seq::MAX, edits)));
        let stored = stored.filter(|stored| history.latest().is_some_and(|latest| stored.holds(latest)));

        let root = made_dir(&self.work_dir.clone().unwrap_or_else(|| run.inner_work_dir(&self.name)))?;
        let mut notes = Vec::new();
        let workspace = self.workspace(locked, &root, stored.as_ref(), &mut notes)?;
        let planned = workspace.plan(
            &mut log,
            HeadChange { head, machine: &folded.machine, dropped: None, source: None, keeps_files: false },
        )?;
        let edits = edits.filter(|_| workspace.is_made_by_run()).map(|edits| Fact::Snapshot(Box::new(edits)));
        let written = (line(Some(self.metadata(at, &workspace, run.dir())?)), edits.into_iter().chain(args).collect());
        let displaced = workspace.move_head(locked, planned, written, |_| Ok(()))?;
        if workspace.is_made_by_run()
            && let Some(source) = workspace.open_source(&[&history])?
        {
            recording(locked, &self.name, &mut Vec::new(), |host| {
                workspace.make_own_checkout(&source, &folded.machine, host)
            })?;
        }
        Ok(Moved { displaced, notes, ..Moved::new(run.id(), &self.name, head, workspace.dir()) })
    }

    /// Where the branch is to work. With `snapshots` that is a checkout at `root`, unless something is there already.
    fn workspace(
        &self,
        locked: &mut LockedRun,
        root: &Path,
        snapshots: Option<&Arc<RunSource>>,
        notes: &mut Vec<Str>,
    ) -> Result<Workspace> {
        let Some(snapshots) = snapshots else { return Ok(Workspace::new(&locked.run, &self.name, root)) };
        snapshots.hold(&self.name)?;
        snapshots.note_move(&self.name, locked.writer.next_seq()? - 1)?;
        if self.work_dir.is_some() && root.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            snapshots.forget_checkouts(&self.name)?;
            notes.push(
                format!("{} is not empty, so it gets only the artifacts, and no checkout", root.display()).into(),
            );
            return Ok(Workspace::new(&locked.run, &self.name, root));
        }
        snapshots.assign_checkout(&self.name, root)?;
        Ok(Workspace::in_checkout(&locked.run, &self.name, snapshots.work_dir_in(root)))
    }

    fn metadata(&self, at: Seq, workspace: &Workspace, run_dir: &Path) -> Result<Object> {
        let encoded = |dir: &Path| Value::encode(&dir).map_err(Error::invalid("the path"));
        let dir = workspace.dir();
        let real_run_dir = run_dir.canonicalize().unwrap_or_else(|_| run_dir.into());
        let checkout_dir = workspace.is_made_by_run().then(|| encoded(dir.strip_prefix(real_run_dir).unwrap_or(dir)));
        let metadata = [
            ("name", Some(self.name.clone().into())),
            ("reason", self.reason.clone().map(Value::from)),
            ("sourceBranchId", self.source.clone().map(Value::from)),
            ("sourceSeqId", Some(at.into())),
            ("workDir", self.work_dir.is_some().then(|| encoded(dir)).transpose()?),
            ("checkoutDir", checkout_dir.transpose()?),
        ];
        Ok(metadata.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

pub(super) fn branch_names(log: &Log) -> Vec<Str> {
    log.index().branches().iter().map(|branch| branch.name.clone()).collect()
}
