//! Putting pinned files back, and saving what they displace.
//!
//! A fork or a rewind changes the log and many files, and must change all or none. So it notes its plan in the run,
//! writes each file's new content beside it, appends its line to the log, and only then renames the files. Whoever
//! locks the run next and finds a plan finishes it if the log has that line, and otherwise clears it away.

use super::fingerprint::Fingerprint;
use super::source::{BranchSource, ChangeKind, RewindPlan, RewoundFile, SourceHistory};
use super::{ClaimFiles, Displaced, DisplacedFiles, Workspace, pin_at, recording};
use crate::error::{Error, Result, WorkspaceError};
use crate::history::{Log, Observer};
use crate::store::{Durability, StoreError, layout};
use crate::stored::{JsonDocuments, LockedRun, StoredRun};
use crate::text;
use hyperchart::Str;
use hyperchart::log::{Fact, Line, MAIN, Pin, Pins, Record, Seq};
use hyperchart::machine::{Job, Machine, WorkSpec};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// `restoring.json`: a fork or a rewind that has begun.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    branch: Str,
    /// The head that the branch has once the log has been written.
    head: Option<Seq>,
    /// The length of the log before the line that moves the branch.
    log_bytes: u64,
    dir: PathBuf,
    restore: Pins,
    remove: Vec<Str>,
    /// What a rewind does to the files that snapshots cover, and to commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<RewindPlan>,
}

/// A fork or a rewind that is to be planned.
pub(crate) struct HeadChange<'a> {
    pub head: Option<Seq>,
    /// The state at that head.
    pub machine: &'a Machine,
    /// The head that a rewind leaves behind, and what was pinned there.
    pub dropped: Option<(Seq, Pins)>,
    /// For a rewind in a branch with snapshots: its source, and what is to be done to that.
    pub source: Option<(&'a BranchSource, RewindPlan)>,
    pub keeps_files: bool,
}

/// A fork or a rewind that has been planned, and has changed nothing yet.
pub(crate) struct PlannedChange<'a> {
    plan: Plan,
    source: Option<&'a BranchSource>,
    /// The artifacts of the steps that are under way at the new head.
    unfinished: Vec<Str>,
}

impl PlannedChange<'_> {
    /// The artifacts that are to be put back or removed, apart from those that the snapshots take care of.
    pub fn artifacts(&self) -> impl Iterator<Item = RewoundFile> {
        let restored = self.plan.restore.iter().map(|(path, _)| match self.plan.dir.join(path.as_str()).exists() {
            true => RewoundFile::new(path.to_string(), ChangeKind::Modified),
            false => RewoundFile::new(path.to_string(), ChangeKind::Added),
        });
        let removed = self.plan.remove.iter().filter(|path| self.plan.dir.join(path.as_str()).exists());
        restored.chain(removed.map(|path| RewoundFile::new(path.to_string(), ChangeKind::Deleted)))
    }
}

/// A line of `originals.jsonl`: what was at an artifact's path before a history first wrote there.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Original {
    invoke: Seq,
    path: Str,
    /// Whether a person was to write it.
    is_gate: bool,
    existed: bool,
    /// Absent if it was too large to keep.
    pin: Option<Pin>,
}

pub(super) fn pinned_by(record: &Record) -> &[(Str, Pin)] {
    match &record.fact {
        Fact::Completed { artifacts, .. } | Fact::Validated { artifacts, .. } => artifacts,
        _ => &[],
    }
}

/// Takes a run's lock, and leaves its files as its log says. `main` works in `new_dir` from now on, if that is given.
pub(crate) fn lock(run: &StoredRun, new_dir: Option<&Path>) -> Result<LockedRun> {
    let mut locked = LockedRun::acquire(run)?;
    run.refuse_unfinished_move()?;
    finish_interrupted(&mut locked, new_dir)?;
    Ok(locked)
}

/// Finishes or clears away a fork or a rewind that was cut short.
pub(crate) fn finish_interrupted(locked: &mut LockedRun, new_dir: Option<&Path>) -> Result<()> {
    let Some(mut plan) = locked.run.store.read::<Plan>(layout::RESTORING)? else { return Ok(()) };
    let branch = locked.writer.index()?.branch(&plan.branch).ok().cloned();
    let checkout_dir = branch.map(|branch| locked.run.checkout_dir(&branch)).transpose()?.flatten();
    let workspace = match (checkout_dir, new_dir) {
        (Some(dir), _) => Workspace::in_checkout(&locked.run, &plan.branch, dir),
        (None, Some(dir)) if plan.branch == MAIN => Workspace::new(&locked.run, &plan.branch, dir),
        (None, _) => Workspace::new(&locked.run, &plan.branch, &plan.dir),
    };
    workspace.discard(&plan.restore);
    let index = locked.writer.index()?;
    if index.end().bytes == plan.log_bytes || !index.branch(&plan.branch).is_ok_and(|branch| branch.head == plan.head) {
        return Ok(locked.run.store.remove(layout::RESTORING)?);
    }
    // The files may be on another machine, or their directory may have been moved.
    if !workspace.dir().is_dir() {
        (plan.restore, plan.remove) = Default::default();
    }
    plan.restore = workspace.outdated(plan.restore)?;
    workspace.stage(&plan.restore)?;
    let source = match &plan.source {
        Some(_) => workspace.reopen_source(&source_history(locked, &plan.branch)?)?,
        None => None,
    };
    workspace.finish(locked, &plan, source.as_ref()).map(drop)
}

fn source_history(locked: &mut LockedRun, branch: &str) -> Result<SourceHistory> {
    Ok(locked.writer.fold(branch, None, SourceHistory::default, |history, record| history.see(record, None))?)
}

/// What undoes the artifacts that only the history of `dropped_head` has: the earlier content of those that were
/// there before it, and the paths of those that it made.
fn undo_dropped(
    run: &StoredRun,
    log: &mut Log,
    head: Option<Seq>,
    dropped_head: Option<Seq>,
) -> Result<(Pins, Vec<Str>)> {
    let mut paths_of = |head: Option<Seq>| match head {
        None => Ok(BTreeSet::new()),
        Some(_) => log.fold(MAIN, head, BTreeSet::new, |paths, record| {
            paths.extend(pinned_by(record).iter().map(|(path, _)| path.clone()));
        }),
    };
    if dropped_head.is_none() {
        return Ok(Default::default());
    }
    let (pinned_before, mut settled) = (paths_of(dropped_head)?, paths_of(head)?);
    let (mut earlier, mut made) = (Pins::new(), Vec::new());
    // A file with no original, as in the run of an earlier release, may have been there before, so it stays.
    let mut originals = run.store.read_lines::<Original>(layout::ORIGINALS)?;
    let index = log.index();
    originals.retain(|original| index.in_history(dropped_head, original.invoke));
    originals.sort_by_key(|original| index.in_history(head, original.invoke));
    for original in originals {
        let is_dropped_step = !original.is_gate && !index.in_history(head, original.invoke);
        if (is_dropped_step || pinned_before.contains(&original.path)) && settled.insert(original.path.clone()) {
            match original.pin {
                Some(pin) => earlier.push((original.path, pin)),
                None if original.existed => {}
                None => made.push(original.path),
            }
        }
    }
    Ok((earlier, made))
}

impl Workspace {
    /// Notes what is at a path before the history first writes there, for a rewind to put back.
    pub(super) fn keep_original(&self, job: &Job, path: &Str, found: Option<&Fingerprint>) -> Result<()> {
        if self.is_nested {
            return Ok(());
        }
        let pin = found.filter(|found| found.size <= text::SIZE_LIMIT).and_then(|_| self.files.pin(path).ok());
        let is_gate = matches!(job.work, WorkSpec::User { .. });
        let original = Original { invoke: job.invoke, path: path.clone(), is_gate, existed: found.is_some(), pin };
        let line = format!("\n{}", serde_json::json!(original));
        Ok(self.run.store.append(layout::ORIGINALS, line.as_bytes())?)
    }

    /// Gives a directory that has just been made the files that `machine` has pinned.
    pub fn populate(&self, machine: &Machine) -> Result<()> {
        self.restore_missing(&machine.pins())
    }

    pub(super) fn restore_missing(&self, pins: &Pins) -> Result<()> {
        for (path, pin) in pins {
            match self.files.restore_if_missing(path, pin) {
                // A log can come without its files. Only a state that needs one has to fail.
                Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) => {}
                restored => restored?,
            }
        }
        Ok(())
    }

    /// Gives files their pinned content. If one cannot have it, none is touched.
    pub(super) fn put_back(&self, pins: Pins) -> Result<Vec<Displaced>> {
        let restore = self.outdated(pins)?;
        self.stage(&restore)?;
        self.replace(&restore, &[])
    }

    /// Works out which files `change` is to put back or remove. Fails if one of them could not be.
    pub fn plan<'a>(&self, log: &mut Log, change: HeadChange<'a>) -> Result<PlannedChange<'a>> {
        let HeadChange { head, machine, dropped, source, keeps_files } = change;
        let (mut pins, mut remove) = Default::default();
        // A checkout that is not there gets all of its files when it is made.
        let is_to_be_made =
            self.is_made_by_run && !source.as_ref().is_some_and(|(source, _)| source.has_own_directory());
        if !keeps_files && !is_to_be_made {
            (pins, remove) = undo_dropped(&self.run, log, head, dropped.as_ref().map(|(head, _)| *head))?;
            pins.extend(machine.pins());
        }
        let has_files = !pins.is_empty() || !remove.is_empty() || source.is_some() && !keeps_files && !is_to_be_made;
        if has_files && !self.dir().is_dir() {
            return Err(Error::WorkDir { dir: self.dir().into(), source: rustix::io::Errno::NOENT.into() });
        }
        if let (Some((source, planned)), Some((_, dropped_pins))) = (&source, &dropped) {
            // Where snapshots know a file, its pin counts only if it was changed by no step, as at a gate.
            let left_out = source.left_out(pins.iter().map(|(path, _)| path))?;
            pins.retain(|(path, pin)| {
                !source.is_planned(planned, path)
                    && (left_out.contains(path) || pin_at(dropped_pins, path) != Some(pin))
            });
            remove.retain(|path| !source.is_planned(planned, path));
        }
        let claims = self.claims();
        remove.iter().try_for_each(|path| claims.require_idle(path))?;
        let pending =
            machine.pending_views(usize::MAX).into_iter().filter_map(|pending| machine.job_of(&pending.state));
        let (source, planned) = source.unzip();
        let plan = Plan {
            branch: self.branch.clone(),
            head,
            log_bytes: log.index().end().bytes,
            dir: self.dir().into(),
            restore: self.outdated(pins)?,
            remove,
            source: planned,
        };
        Ok(PlannedChange { plan, source, unfinished: pending.flat_map(|job| job.spec.artifacts).collect() })
    }

    /// Writes `line`, which moves the branch, with `facts` after it, and gives the directory the files of that moment.
    /// `prepare` is called when nothing but the log can fail any more.
    pub fn move_head(
        &self,
        locked: &mut LockedRun,
        planned: PlannedChange,
        (line, facts): (Line, Vec<Fact>),
        prepare: impl FnOnce(&mut LockedRun) -> Result<()>,
    ) -> Result<Vec<Displaced>> {
        let PlannedChange { mut plan, source, unfinished } = planned;
        if !facts.is_empty() {
            plan.head = Some(locked.writer.next_seq()? + facts.len() as Seq - 1);
        }
        self.run.store.write(layout::RESTORING, &plan, Durability::Synced)?;
        if let Err(refused) = self.stage(&plan.restore) {
            self.run.store.remove(layout::RESTORING)?;
            return Err(refused);
        }
        // What a dropped attempt wrote must not pass for the work of the one that now starts again.
        let forgotten = unfinished.iter().try_for_each(|path| self.claims().forget_baseline(path));
        let prepared = forgotten.and_then(|()| prepare(locked));
        if let Err(failure) = prepared.and_then(|()| Ok(locked.writer.write_with(&line, facts)?)) {
            // The line may be in the log all the same, so the plan stays.
            self.discard(&plan.restore);
            return Err(failure);
        }
        self.finish(locked, &plan, source)
    }

    fn finish(&self, locked: &mut LockedRun, plan: &Plan, source: Option<&BranchSource>) -> Result<Vec<Displaced>> {
        // A gate that opens again must be asked again, and announced again.
        self.run.store.remove(&layout::interactions(&self.branch))?;
        let mut displaced = self.replace(&plan.restore, &plan.remove)?;
        ClaimFiles::of(&self.run).forget_lost_files();
        if let (Some(source), Some(planned)) = (source, &plan.source) {
            // The snapshots keep these too. A person's own edit is also saved where they can simply open it.
            for file in planned.files.iter().filter(|file| file.edited && file.checkout.is_none()) {
                if let Ok(Some(saved)) = self.files.save(&file.path) {
                    let file = Displaced {
                        path: self.dir().join(&file.path),
                        saved,
                        removed: file.change == ChangeKind::Deleted,
                    };
                    DisplacedFiles::of(&self.run).note(&self.branch, &file)?;
                    displaced.push(file);
                }
            }
            let history = source_history(locked, &self.branch)?;
            recording(
                locked,
                &self.branch,
                &mut Vec::new(),
                |host| Ok(source.finish_rewind(planned, &history, host)?),
            )?;
        }
        self.mark_current(locked)?;
        self.run.store.remove(layout::RESTORING)?;
        Ok(displaced)
    }

    /// Those of `pins` whose files have other content. Fails if one of them could not be put back.
    fn outdated(&self, pins: Pins) -> Result<Pins> {
        let mut outdated = Pins::new();
        for (path, pin) in pins {
            match self.files.needs_restoring(&path, &pin) {
                Ok(false) => {}
                Ok(true) => {
                    self.claims().require_idle(&path)?;
                    outdated.push((path, pin));
                }
                // A log that came from elsewhere may never have had its files.
                Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) if self.run.meta()?.run_id.is_none() => {}
                Err(source) => return Err(self.cannot_restore(&path)(source)),
            }
        }
        Ok(outdated)
    }

    /// Writes each file's pinned content beside it, or else none's.
    fn stage(&self, pins: &Pins) -> Result<()> {
        let staged =
            pins.iter().try_for_each(|(path, pin)| self.files.stage(path, pin).map_err(self.cannot_restore(path)));
        staged.inspect_err(|_| self.discard(pins))
    }

    fn discard(&self, staged: &Pins) {
        for (path, pin) in staged {
            self.files.discard_staged(path, pin);
        }
    }

    /// Puts staged files in their places and removes others, saving what was there.
    fn replace(&self, staged: &Pins, remove: &[Str]) -> Result<Vec<Displaced>> {
        let changes = staged.iter().map(|(path, pin)| (path, Some(pin))).chain(remove.iter().map(|path| (path, None)));
        let displaced: Result<_> = changes.filter_map(|(path, pin)| self.replace_one(path, pin).transpose()).collect();
        displaced.inspect_err(|_| self.discard(staged))
    }

    fn replace_one(&self, path: &str, staged: Option<&Pin>) -> Result<Option<Displaced>> {
        let saved = match self.files.save(path) {
            // What stands there now is not the file that was made, so it stays.
            Err(WorkspaceError::NotAFile(_) | WorkspaceError::LinkOutside(_)) if staged.is_none() => return Ok(None),
            saved => saved.map_err(self.cannot_restore(path))?,
        };
        let displaced = saved.map(|saved| Displaced { path: self.dir().join(path), saved, removed: staged.is_none() });
        if let Some(file) = &displaced {
            DisplacedFiles::of(&self.run).note(&self.branch, file)?;
        }
        match staged {
            Some(pin) => {
                self.files.commit_staged(path, pin).map_err(self.cannot_restore(path))?;
                self.claims().restored(path, pin)?;
            }
            None => self.files.remove(path).map_err(self.cannot_restore(path))?,
        }
        Ok(displaced)
    }

    fn cannot_restore(&self, path: &str) -> impl FnOnce(WorkspaceError) -> Error {
        move |source| Error::Restore { path: self.dir().join(path), source }
    }
}
