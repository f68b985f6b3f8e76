//! Decides whether a branch takes snapshots of its source, and writes them to the log while no engine has the run.

use super::Workspace;
use super::source::{
    BranchSource, DEFAULT_LIMIT, EditLock, Host, Location, Project, RunSource, SourceHistory, SourceSetup,
};
use crate::clock;
use crate::error::{Error, NoSnapshots, Result, SourceError};
use crate::store::layout;
use crate::stored::{JsonDocuments, LockedRun, StoredRun};
use hyperchart::Value;
use hyperchart::log::{CheckoutId, Fact, MAIN, Record, Snapshot};
use hyperchart::machine::{Machine, Outcome, Program};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

/// The snapshots' part of `runner.config.json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct SnapshotConfig {
    pub off: bool,
    /// The most bytes of untracked or changed files in one snapshot, if not the default.
    pub limit: Option<u64>,
}

/// Whether a branch takes snapshots.
pub(crate) enum Snapshots {
    /// Its chart has no use for them.
    NotWanted,
    /// It has agents, and goes without.
    Unavailable(NoSnapshots),
    Ready(SourceSetup),
}

impl SnapshotConfig {
    /// What `run` has kept.
    pub fn of(run: &StoredRun) -> Self {
        let config = run.store.read::<Value>(layout::CONFIG).ok().flatten();
        config.and_then(|config| config.get("snapshots")?.decode().ok()).unwrap_or_default()
    }

    /// The same, with what has been chosen since.
    pub fn with(self, off: bool, limit: Option<u64>) -> Self {
        Self { off: off || self.off, limit: limit.or(self.limit) }
    }

    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    fn limit(self) -> u64 {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    fn find_project(self, dir: &Path, is_store_shared: bool) -> Result<Project, NoSnapshots> {
        let project = if self.off { Err(NoSnapshots::TurnedOff) } else { Project::find(dir) }?;
        if is_store_shared {
            project.require_shareable()?;
        }
        Ok(project)
    }

    /// For a new run of `program` that is started in `dir`. Fails if it cannot go without snapshots, and can take none.
    pub fn for_new_run(
        self,
        program: &Program,
        dir: &Path,
        has_own_checkout: bool,
        is_store_shared: bool,
    ) -> Result<Snapshots> {
        let needs_history = has_own_checkout || program.needs_snapshots();
        if !needs_history && !program.has_agents() {
            return Ok(Snapshots::NotWanted);
        }
        match self.find_project(dir, is_store_shared) {
            Ok(project) => Ok(Snapshots::Ready(SourceSetup {
                project: Some(project),
                own_root: None,
                needs_history,
                limit: self.limit(),
            })),
            Err(why) if needs_history => Err(SourceError::Needed(why).into()),
            Err(why) => Ok(Snapshots::Unavailable(why)),
        }
    }

    /// Why a run of `program` in `dir` has taken none.
    pub fn why_none(self, program: &Program, dir: &Path, is_store_shared: bool) -> NoSnapshots {
        match self.for_new_run(program, dir, false, is_store_shared) {
            Ok(Snapshots::Unavailable(why)) | Err(Error::Source(SourceError::Needed(why))) => why,
            _ => NoSnapshots::NoneTaken,
        }
    }

    /// For a branch that is to go on in `workspace`. `started_in` is the directory of the run's project.
    pub fn for_branch(self, workspace: &Workspace, machine: &Machine, started_in: &Path) -> Result<Snapshots> {
        let (run, program) = (&workspace.run, machine.program());
        let has_taken = machine.source(&CheckoutId::default()).is_some();
        let needs_history = workspace.is_made_by_run || program.needs_snapshots();
        let is_over = machine.outcome() == Some(Outcome::Complete);
        if !needs_history && (is_over || !has_taken && !program.has_agents()) {
            return Ok(Snapshots::NotWanted);
        }
        let stored = match RunSource::open(&run.store, self.limit()) {
            Err(unreachable @ SourceError::Store(_)) => return Err(unreachable.into()),
            stored => stored,
        };
        let project_dir = if workspace.is_made_by_run { started_in } else { workspace.dir() };
        let project = self.find_project(project_dir, run.has_workers());
        let project = project.and_then(|project| match &stored {
            Ok(Some(stored)) => stored.require_same_folder(&project).map(|()| project),
            _ => Ok(project),
        });
        if let (Ok(Some(stored)), true) = (&stored, has_taken && !self.off) {
            if is_over && stored.other_holder(&workspace.branch)?.is_some() {
                return Ok(Snapshots::NotWanted);
            }
            workspace.require_movable(stored, project.as_ref().ok(), machine)?;
        }
        let project = match project {
            Ok(project) => Some(project),
            // The run's own checkouts outlive the project.
            Err(_) if workspace.is_made_by_run && has_taken && stored.is_ok() && !self.off => None,
            Err(_) if is_over => return Ok(Snapshots::NotWanted),
            Err(why) if needs_history => return Err(SourceError::Needed(why).into()),
            // Only a person may end the snapshots of the directory that has had them.
            Err(why) if has_taken && !self.off && workspace.branch == MAIN && !run.has_workers() => {
                return Err(SourceError::Lost(why).into());
            }
            Err(why) => return Ok(Snapshots::Unavailable(why)),
        };
        let is_here = || matches!(&stored, Ok(Some(stored)) if machine.source(&CheckoutId::default()).is_none_or(|it| stored.holds(&it.latest)));
        if needs_history && has_taken && !is_here() {
            // Refused before the run is taken, so that a worker leaves it to the one that has them.
            let elsewhere = SourceError::Needed(NoSnapshots::Elsewhere(run.dir().join(RunSource::STORE)));
            return if is_over { Ok(Snapshots::NotWanted) } else { Err(elsewhere.into()) };
        }
        let own_root = workspace.is_made_by_run.then(|| run.inner_work_dir(&workspace.branch));
        Ok(Snapshots::Ready(SourceSetup { project, own_root, needs_history, limit: self.limit() }))
    }
}

/// Claims `dir` for a run of `program`, if its agents edit there and it is in a repository. `project` is that
/// repository, if it has been found already.
pub(crate) fn lock_for_editing(program: &Program, dir: &Path, project: Option<&Project>) -> Result<Option<EditLock>> {
    // A step may have another run do its work, and then waits for that.
    let is_steps_own = std::env::var_os("HYPERCHART_BRANCH_WORKSPACE").is_some_and(|outer| dir.starts_with(outer));
    if !program.chart().footprint.edits || is_steps_own {
        return Ok(None);
    }
    let project = project.cloned().or_else(|| Project::find(dir).ok());
    Ok(project.map(|project| project.lock_for_editing()).transpose()?)
}

/// The snapshots of `run`, if it has any. Those that other machines have taken are fetched.
pub(crate) fn stored_snapshots(run: &StoredRun) -> Result<Option<Arc<RunSource>>> {
    Ok(RunSource::open(&run.store, SnapshotConfig::of(run).limit())?)
}

/// The same with nothing fetched, which is enough to find the directories on this machine.
pub(crate) fn local_snapshots(run: &StoredRun) -> Result<Option<Arc<RunSource>>> {
    Ok(RunSource::open_local(&run.store, SnapshotConfig::of(run).limit())?)
}

impl Workspace {
    /// Whether the branch has snapshots, and its directories are on this machine.
    pub fn is_held_here(&self) -> Result<bool> {
        let Some(local) = local_snapshots(&self.run)? else { return Ok(false) };
        Ok(local.other_holder(&self.branch)?.is_none())
    }

    /// Fails if the branch, whose state is `machine`, would lose work by going on here. `project` is the repository
    /// around its directory.
    pub fn require_movable(&self, stored: &RunSource, project: Option<&Project>, machine: &Machine) -> Result<()> {
        if !self.is_made_by_run {
            stored.require_edits_in(project, &self.branch, machine)?;
        } else if !self.place_checkout(stored)? {
            let host = stored.other_holder(&self.branch)?.unwrap_or_else(|| "another machine".into());
            return Err(
                SourceError::WouldLose { host, what: format!("its checkout at {}", self.dir().display()) }.into()
            );
        }
        Ok(stored.require_covered(&self.branch, machine, self.is_made_by_run)?)
    }

    /// For a branch that works in a checkout of the run's: says whether this machine has, or now gets, a place for it.
    fn place_checkout(&self, stored: &RunSource) -> Result<bool> {
        Ok(stored.place_checkout(&self.branch, self.dir(), &self.run.inner_work_dir(&self.branch))?)
    }
    /// The branch's source, for a command that does not drive it; `None` unless this machine has the latest snapshots
    /// of `histories`. The first is the one that the directories are at.
    pub fn open_source(&self, histories: &[&SourceHistory]) -> Result<Option<BranchSource>> {
        let latest: Vec<_> = histories.iter().filter_map(|history| history.latest()).collect();
        let stored = if latest.is_empty() { None } else { stored_snapshots(&self.run)? };
        let Some(stored) = stored.filter(|stored| latest.iter().all(|id| stored.holds(id))) else { return Ok(None) };
        self.source_in(stored, histories[0])
    }

    /// The same for a rewind that was cut short, which may have left `history` with no snapshot at all.
    pub(super) fn reopen_source(&self, history: &SourceHistory) -> Result<Option<BranchSource>> {
        match history.latest() {
            Some(_) => self.open_source(&[history]),
            None => stored_snapshots(&self.run)?.map_or(Ok(None), |stored| self.source_in(stored, history)),
        }
    }

    fn source_in(&self, stored: Arc<RunSource>, history: &SourceHistory) -> Result<Option<BranchSource>> {
        let project = if self.is_made_by_run {
            // With no place of its own, the branch would be taken to work in the project.
            let has_place = self.place_checkout(&stored)?;
            self.run.meta()?.work_dir.filter(|_| has_place).and_then(|dir| Project::find(&dir).ok())
        } else if !self.dir().is_dir() {
            None
        } else {
            match Project::find(self.dir()).and_then(|project| stored.require_same_folder(&project).map(|()| project)) {
                Ok(project) => Some(project),
                Err(_) if stored.other_holder(&self.branch)?.is_some() => None,
                // A fork that was given some other directory has never had snapshots there.
                Err(_) if self.branch != MAIN => return Ok(None),
                Err(_) => Some(stored.with_stand_in(self.dir())?),
            }
        };
        Ok(Some(BranchSource::open(stored, &self.branch, project.as_ref(), history.states())?))
    }

    /// Where the steps of one of the branch's checkouts work. If it has no directory now, that is one with no files.
    pub fn of_checkout(&self, checkout: &CheckoutId) -> Result<Self> {
        if checkout.is_root() {
            return Ok(self.clone());
        }
        let locations = local_snapshots(&self.run)?.map(|stored| stored.locations(&self.branch)).transpose()?;
        let nowhere = || {
            let root = self.run.dir().join(RunSource::CHECKOUTS).join("none");
            Location { work_dir: root.clone(), root, slot: None }
        };
        Ok(self.at(locations.and_then(|mut all| all.remove(checkout)).unwrap_or_else(nowhere), checkout))
    }

    /// Makes the checkout that the whole branch works in, if it has one and that is not there.
    pub fn make_own_checkout(&self, source: &BranchSource, machine: &Machine, host: &dyn Host) -> Result<()> {
        if !self.is_made_by_run || !source.has_place() {
            return Ok(());
        }
        let was_there = source.run().locations(&self.branch)?.contains_key(&CheckoutId::default());
        source.make_ready(&source.lease(&[])?, host)?;
        if was_there {
            return Ok(());
        }
        let mut pins = machine.pins();
        let left_out = source.left_out(pins.iter().map(|(path, _)| path))?;
        pins.retain(|(path, _)| left_out.contains(path));
        self.restore_missing(&pins)?;
        // A run that comes back to a machine finds the ignored files as it left them there.
        if self.run.has_workers() { self.put_back(pins).map(drop) } else { Ok(()) }
    }

    /// Removes the directories of a branch that has completed. A fork keeps its own. Of the one that `main` had, the
    /// artifacts and the files of its notice stay.
    pub fn remove_checkouts(&self, source: &BranchSource, machine: &Machine, host: &dyn Host) -> Result<()> {
        let with_root = self.is_made_by_run && self.branch == MAIN;
        let mut kept = Vec::new();
        if with_root {
            let named = machine.notice().into_iter().flat_map(|notice| notice.artifacts).map(Into::into);
            for path in named.chain(machine.pins().into_iter().map(|(path, _)| path)) {
                kept.extend(self.files.pin(&path).ok().map(|pin| (path, pin)));
            }
        }
        source.remove_directories(with_root, host)?;
        if !kept.is_empty() {
            super::made_dir(self.dir())?;
        }
        self.restore_missing(&kept)
    }
}

/// Writes snapshots straight to a locked run's log.
struct LogHost<'a> {
    locked: RefCell<&'a mut LockedRun>,
    branch: &'a str,
    waiting: RefCell<Vec<Fact>>,
    written: RefCell<&'a mut Vec<Record>>,
    failure: RefCell<Option<Error>>,
}

impl Host for LogHost<'_> {
    fn record(&self, snapshot: Snapshot) {
        self.waiting.borrow_mut().push(Fact::Snapshot(Box::new(snapshot)));
    }

    fn sync(&self) -> Result<(), SourceError> {
        let writer = &mut self.locked.borrow_mut().writer;
        let staged = writer.stage_facts(self.branch, self.waiting.take(), clock::now());
        match staged.and_then(|records| writer.commit().map(|()| records)) {
            Ok(records) => self.written.borrow_mut().extend(records),
            Err(error) => _ = self.failure.borrow_mut().get_or_insert(error.into()),
        }
        if self.failure.borrow().is_some() { Err(SourceError::Cancelled) } else { Ok(()) }
    }

    fn run_setup(&self, _: &Location, _: &[String]) -> Result<(), SourceError> {
        // Only a job opens a checkout that can have a `setup`.
        Err(SourceError::Cancelled)
    }
}

/// Does `work`, whose snapshots go to the log of `branch`. Their records are added to `written`, even if it fails.
pub(crate) fn recording<T>(
    locked: &mut LockedRun,
    branch: &str,
    written: &mut Vec<Record>,
    work: impl FnOnce(&dyn Host) -> Result<T>,
) -> Result<T> {
    let (waiting, failure) = Default::default();
    let host = LogHost { locked: RefCell::new(locked), branch, waiting, written: RefCell::new(written), failure };
    let outcome = work(&host);
    _ = host.sync();
    host.failure.into_inner().map_or(outcome, Err)
}
