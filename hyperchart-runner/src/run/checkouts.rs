//! A run's own checkouts: where they are, bringing a branch's work to the user, and work that has gone nowhere.

use super::branches::branch_names;
use super::{Applied, Run};
use crate::error::{NoSnapshots, Result, SourceError};
use crate::store::layout;
use crate::workspace::source::{Project, RunSource, SourceHistory};
use crate::workspace::{self, Workspace, local_snapshots, recording};
use hyperchart::Str;
use hyperchart::log::{CheckoutId, MAIN, SnapshotId, StatePath};
use hyperchart::machine::{CheckoutView, Machine};
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// An own checkout whose owner is still at work.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct LiveCheckout {
    /// Which it is, and its snapshots.
    #[serde(flatten)]
    pub view: CheckoutView,
    /// Where its steps work; absent while it has no directory on this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work_dir: Option<PathBuf>,
    /// Its steps' `HYPERCHART_CHECKOUT_SLOT`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<u32>,
    /// For an item that is left to workers: the one that has it, as `HOST:PID`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
    /// Whether such an item has a job that no worker has taken yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_worker: bool,
    /// Why the last worker that tried could not take it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl LiveCheckout {
    /// Where it is, in words that follow its owner's name.
    pub fn whereabouts(&self) -> String {
        match (&self.work_dir, &self.worker, &self.problem) {
            (.., Some(problem)) if self.awaits_worker => format!("waits for a worker; {problem}"),
            (_, Some(worker), _) if self.awaits_worker => format!("waits for the worker {worker}"),
            _ if self.awaits_worker => "waits for a worker".into(),
            (Some(dir), ..) => format!("works in {}", dir.display()),
            (None, Some(worker), _) => format!("works on {worker}"),
            (None, None, _) => "has a checkout, which is made again when it is needed".into(),
        }
    }
}

/// Work that only the run has, and that deleting it would lose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "in", rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum UnappliedWork {
    /// The checkout of a whole `branch` has changes that have not been applied.
    Branch { branch: Str },
    /// The checkout of the state or item `owner` has changes that no merge has landed.
    Checkout { branch: Str, owner: StatePath },
    /// A checkout's `dir` holds a file that is too large for a snapshot.
    Directory { branch: Str, dir: PathBuf },
}

impl std::fmt::Display for UnappliedWork {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Branch { branch } => write!(out, "the changes of the branch `{branch}`"),
            Self::Checkout { branch, owner } if branch == MAIN => {
                write!(out, "the changes in the checkout of `{owner}`")
            }
            Self::Checkout { branch, owner } => {
                write!(out, "the changes in the checkout of `{owner}` on the branch `{branch}`")
            }
            Self::Directory { dir, .. } => write!(out, "the large files in {}", dir.display()),
        }
    }
}

impl Run {
    /// The own checkouts that are live in `machine`, which is a state of `branch`, oldest first.
    /// Its queue of merges is [`Machine::merge_queue`].
    pub fn checkouts(&self, branch: &str, machine: &Machine) -> Vec<LiveCheckout> {
        let live: Vec<_> = machine.checkouts().filter(|checkout| checkout.is_live).collect();
        // Where git is missing, the run can still be looked at.
        let stored = if live.is_empty() { None } else { local_snapshots(&self.stored).ok().flatten() };
        let mut locations = stored.and_then(|stored| stored.locations(branch).ok()).unwrap_or_default();
        let places = self.store().items().filter(|_| !live.is_empty()).and_then(|items| items.places(branch).ok());
        let mut places: HashMap<_, _> = places.into_iter().flatten().map(|place| (place.name.clone(), place)).collect();
        let locate = |view: CheckoutView| {
            let found = locations.remove(&view.id);
            let place = if places.is_empty() { None } else { places.remove(&layout::item(branch, &view.id)) };
            let awaits_worker = place.as_ref().is_some_and(|place| place.is_waiting);
            let (worker, problem) = place.map(|place| (place.worker, place.refusal)).unwrap_or_default();
            let slot = found.as_ref().and_then(|found| Some(found.slot.as_ref()?.0));
            let problem = problem.filter(|_| awaits_worker);
            LiveCheckout { view, work_dir: found.map(|found| found.work_dir), slot, worker, awaits_worker, problem }
        };
        live.into_iter().map(locate).collect()
    }

    /// Where the files of one of the checkouts of `branch` are now, as for a gate's; `None` if it has no directory.
    pub fn checkout_dir(&self, branch: &str, checkout: &CheckoutId) -> Result<Option<PathBuf>> {
        let locations = local_snapshots(&self.stored)?.map(|stored| stored.locations(branch)).transpose()?;
        Ok(locations.and_then(|mut all| all.remove(checkout)).map(|location| location.work_dir))
    }

    /// Merges the files and the commits of a stopped branch that has a checkout of its own into the directory that the
    /// run was started in or, on a machine that lacks it, into the current one. On a conflict it changes nothing, and
    /// fails with [`SourceError::Conflict`].
    pub fn apply(&self, branch: &str) -> Result<Applied> {
        let mut locked = workspace::lock(&self.stored, None)?;
        self.stored.outwait_processes()?;
        let workspace = Workspace::of(&self.stored, locked.writer.index()?.branch(branch)?)?;
        let mut target = self.meta()?.work_dir.unwrap_or_default();
        let is_away = self.has_workers() && !target.is_dir();
        if is_away {
            target = self.runner.current_dir().unwrap_or(target);
        }
        if workspace.dir() == target {
            return Err(SourceError::NothingToApply(branch.into()).into());
        }
        let follower = self.follow_with::<SourceHistory>(branch, None)?;
        let history = follower.observer();
        let Some((_, first)) = history.snapshots.first() else {
            return Err(SourceError::from(NoSnapshots::NoneTaken).into());
        };
        let elsewhere = || SourceError::from(NoSnapshots::Elsewhere(self.dir().join(RunSource::STORE)));
        let source = workspace.open_source(&[history])?.ok_or_else(elsewhere)?;
        let project =
            Project::find(&target).and_then(|project| source.run().require_same_folder(&project).map(|()| project));
        let project = project.map_err(SourceError::from)?;
        if is_away {
            source.run().require_same_history(&project, &first.id)?;
        }
        let shared = self.last_shared(source.run(), history, &first.id)?;
        recording(&mut locked, branch, &mut Vec::new(), |host| {
            source.recover(&follower.machine().open_steps(), host)?;
            Ok(source.apply(&project, &first.id, &shared, host)?)
        })
    }

    /// The last snapshot in `history` that the user's directory is known to have had.
    fn last_shared(&self, stored: &RunSource, history: &SourceHistory, first: &SnapshotId) -> Result<SnapshotId> {
        let applied: HashSet<_> = stored.applied()?.into_iter().collect();
        let with_main = match self.meta()?.checkout_dir {
            Some(_) => 0,
            None => history.shared_with(self.follow_with::<SourceHistory>(MAIN, None)?.observer()),
        };
        let mut own = history.snapshots.iter().enumerate().filter(|(_, (_, snapshot))| snapshot.checkout.is_root());
        let last = own.rfind(|(position, (_, snapshot))| *position < with_main || applied.contains(&snapshot.id));
        Ok(last.map_or(first, |(_, (_, snapshot))| &snapshot.id).clone())
    }

    /// The work in the run's checkouts that was never merged or applied, on any branch.
    pub fn unapplied_work(&self) -> Result<Vec<UnappliedWork>> {
        let mut work = Vec::new();
        let has_checkouts = self.meta()?.checkout_dir.is_some() || self.dir().join(RunSource::CHECKOUTS).exists();
        let is_elsewhere = self.has_workers() && self.has_snapshots();
        if !has_checkouts && !is_elsewhere {
            return Ok(work);
        }
        let mut log = self.log();
        log.refresh(|_| {})?;
        let mut seen = HashSet::new();
        for branch in branch_names(&log) {
            let follower = self.follow_with::<SourceHistory>(&branch, None)?;
            let workspace = Workspace::of(&self.stored, log.index().branch(&branch)?)?;
            if workspace.is_made_by_run() && self.has_unapplied_changes(&workspace, follower.observer())? {
                work.push(UnappliedWork::Branch { branch: branch.clone() });
            }
            // A step that was cut short may have done anything.
            let at_work = follower.machine().open_steps().into_iter().map(|step| step.checkout);
            let unmerged = follower.observer().unmerged().into_iter().chain(at_work);
            let unmerged = unmerged.filter(|checkout| !checkout.is_root() && seen.insert(checkout.clone()));
            work.extend(
                unmerged.map(|checkout| UnappliedWork::Checkout { branch: branch.clone(), owner: checkout.owner }),
            );
        }
        for (branch, dir) in
            local_snapshots(&self.stored)?.map(|stored| stored.retired_directories()).transpose()?.into_iter().flatten()
        {
            work.push(UnappliedWork::Directory { branch, dir });
        }
        Ok(work)
    }

    fn has_unapplied_changes(&self, workspace: &Workspace, history: &SourceHistory) -> Result<bool> {
        let root = CheckoutId::default();
        let (Some((_, first)), Some(latest)) = (history.snapshots.first(), history.latest()) else { return Ok(false) };
        let Some(source) = workspace.open_source(&[history])? else { return Ok(first.id != *latest) };
        let now = source.peek(&root)?.unwrap_or(latest.clone());
        let shared = self.last_shared(source.run(), history, &first.id)?;
        // A fork begins with the edits that a person had made in their own directory.
        let is_persons =
            |(_, snapshot): &&(_, hyperchart::log::Snapshot)| snapshot.origin.is_some() && snapshot.id == now;
        Ok(now != shared && !history.of(&root).any(|found| is_persons(&found)))
    }
}
