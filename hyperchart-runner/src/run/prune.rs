//! Deleting finished runs in bulk, without losing anyone's work.

use super::{Run, RunFilter, RunState, Runner};
use crate::clock;
use crate::error::Result;
use crate::workspace::{Directory, Workspace};
use hyperchart::log::Millis;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Which finished runs to delete.
#[derive(Clone, Debug, Default)]
pub struct Prune {
    /// Only those in which nothing has happened for this long.
    pub older_than: Duration,
    /// Whether other projects' runs count too.
    pub all_projects: bool,
    /// Whether only to say what would be done.
    pub dry_run: bool,
}

/// What pruning did, or would do.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Pruned {
    /// Whether nothing was really deleted.
    pub dry_run: bool,
    /// The runs that were deleted, oldest first.
    pub removed: Vec<RemovedRun>,
    /// What they took up together.
    pub freed_bytes: u64,
    /// The runs that were old enough and finished, but are still there.
    pub kept: Vec<KeptRun>,
}

/// A run that was pruned.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemovedRun {
    /// Its id.
    pub run_id: String,
    /// The size of its log, documents and files.
    pub bytes: u64,
}

/// A run that pruning spared.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct KeptRun {
    /// Its id.
    pub run_id: String,
    /// Why.
    pub reason: String,
}

impl Runner {
    /// Deletes the runs whose every branch is complete or has failed, unless one holds the only copy of some work.
    pub fn prune(&self, prune: &Prune) -> Result<Pruned> {
        let age = Millis::try_from(prune.older_than.as_millis()).unwrap_or(Millis::MAX);
        let cutoff = clock::now().saturating_sub(age);
        let runs = self.runs_in_scope(&RunFilter { all_projects: prune.all_projects, ..RunFilter::default() })?;
        let mut pruned = Pruned { dry_run: prune.dry_run, ..Pruned::default() };
        for run in runs.into_iter().rev() {
            let run_id = run.id().to_owned();
            match run.prune(cutoff, prune) {
                Ok(Verdict::NotDue) => {}
                Ok(Verdict::Removed(bytes)) => {
                    pruned.freed_bytes += bytes;
                    pruned.removed.push(RemovedRun { run_id, bytes });
                }
                Ok(Verdict::Kept(reason)) => pruned.kept.push(KeptRun { run_id, reason }),
                Err(error) => pruned.kept.push(KeptRun { run_id, reason: error.to_string() }),
            }
        }
        Ok(pruned)
    }
}

enum Verdict {
    NotDue,
    Removed(u64),
    Kept(String),
}

impl Run {
    fn prune(self, cutoff: Millis, prune: &Prune) -> Result<Verdict> {
        let meta = self.meta()?;
        let is_of_no_project = meta.work_dir.is_none() && meta.started_in.is_none() && self.runner.is_shared;
        if meta.started.is_some_and(|started| started > cutoff) || is_of_no_project && !prune.all_projects {
            return Ok(Verdict::NotDue);
        }
        let follower = self.follow(hyperchart::log::MAIN, None)?;
        let branches = follower.branches()?;
        if follower.log().index().branches().iter().any(|branch| branch.updated > cutoff)
            || branches.iter().any(|branch| !matches!(branch.state, RunState::Complete | RunState::Failed))
        {
            return Ok(Verdict::NotDue);
        }
        self.refuse_loss_of_work()?;
        for branch in branches.iter().filter(|branch| branch.work_dir.starts_with(self.dir())) {
            // A checkout has been looked at already, and holds much that nobody wrote.
            if Workspace::of(&self.stored, follower.log().index().branch(&branch.branch_id)?)?.is_made_by_run() {
                continue;
            }
            let pins = self.stored.machine(&branch.branch_id)?.pins();
            let dir = Directory::new(&branch.work_dir, self.store().clone());
            let is_as_pinned =
                |file: &Path| pins.iter().any(|(path, pin)| branch.work_dir.join(path) == file && dir.holds(path, pin));
            if let Some((file, _)) = files_in(&branch.work_dir).into_iter().find(|(file, _)| !is_as_pinned(file)) {
                return Ok(Verdict::Kept(format!("{} is in it, and is no artifact as a step left it", file.display())));
            }
        }
        let bytes = self.bytes()?;
        if !prune.dry_run {
            self.delete()?;
        }
        Ok(Verdict::Removed(bytes))
    }

    /// How much deleting it would free.
    fn bytes(&self) -> Result<u64> {
        let is_own = |file: &Path| {
            let top = file.strip_prefix(self.dir()).ok().and_then(|inner| inner.iter().next()?.to_str());
            let (Some(files), Some(top)) = (&self.runner.files, top) else { return true };
            top == "log.jsonl" || files.deletes(&**self.store(), top)
        };
        let local: u64 = files_in(self.dir()).iter().filter(|(file, _)| is_own(file)).map(|(_, bytes)| bytes).sum();
        Ok(local + self.store().remote_bytes()?)
    }
}

/// Each file and link at any depth in `dir`, with its size. No link is followed.
fn files_in(dir: &Path) -> Vec<(PathBuf, u64)> {
    let (mut files, mut folders) = (Vec::new(), vec![dir.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(found) if found.is_dir() => folders.push(entry.path()),
                found => files.push((entry.path(), found.map_or(0, |found| found.len()))),
            }
        }
    }
    files
}
