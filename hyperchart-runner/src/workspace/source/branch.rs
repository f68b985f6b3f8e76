//! The directories in which one branch works, and which checkout has which.
//!
//! Each directory has a lock. Whoever needs two takes the child's first, and the table's lock is taken last.

use super::checkout::{OwnDirectory, Slot};
use super::git::{Repository, Tree};
use super::path::{TreePath, listed};
use super::run::{Project, RunSource};
use super::steps::FOLLOWS_CLOSELY;
use super::worktree::Worktree;
use crate::error::source::{Result, SourceError};
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Occasion, Pin, Snapshot, SourceState};
use hyperchart::machine::CheckoutSpec;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// Whoever keeps the log and can start processes.
pub(crate) trait Host {
    /// Adds a record to the log. Records keep the order of these calls.
    fn record(&self, snapshot: Snapshot);

    /// Returns once all that has been recorded is durable.
    fn sync(&self) -> Result<()>;

    /// Runs a checkout's `setup`.
    fn run_setup(&self, location: &Location, command: &[String]) -> Result<()>;

    /// The artifacts that have been accepted in an own checkout, if a job is about to work there.
    fn artifacts(&self, _: &CheckoutId) -> &[(Str, Pin)] {
        &[]
    }

    /// Writes one of those, unless its file is there.
    fn restore_artifact(&self, _: &Location, _path: &str, _: &Pin) -> Result<()> {
        Ok(())
    }
}

/// Where a checkout's steps work.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Location {
    pub work_dir: PathBuf,
    /// The top of the checkout.
    pub root: PathBuf,
    /// For an own checkout: its small number, and a folder for builds that no other has.
    pub slot: Option<(u32, PathBuf)>,
}

/// One directory, with the checkout that it is for.
pub(super) struct Directory {
    pub checkout: CheckoutId,
    /// Absent for a person's directory.
    pub slot: Option<Slot>,
    pub worktree: Worktree,
    /// The steps that have had the snapshot before them, and not the one after.
    pub open_steps: usize,
    pub last_scan: Option<Scan>,
    /// In an own checkout: what the last merge left there. A checkout that is opened as that merge ends starts from it,
    /// and meets any edit that was made meanwhile when it merges. A step cannot, since the edit would count as its own.
    pub last_merge: Option<Scan>,
}

/// A snapshot that another step may be able to share.
pub(super) struct Scan {
    pub tree: Arc<Tree>,
    pub began: Instant,
    pub ended: Instant,
}

/// Keeps a checkout's directory from being given to another.
#[derive(Clone)]
pub(crate) struct Lease {
    directory: Arc<Mutex<Directory>>,
    /// The checkout, after those around it; empty for the branch's own directory.
    pub(super) specs: Vec<CheckoutSpec>,
}

impl Lease {
    pub(super) fn lock(&self) -> MutexGuard<'_, Directory> {
        self.directory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` while a snapshot, a merge or a `setup` has the directory.
    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, Directory>> {
        self.directory.try_lock().ok()
    }

    pub(super) fn checkout(&self) -> CheckoutId {
        self.specs.last().map(|spec| spec.id.clone()).unwrap_or_default()
    }

    pub(super) fn setup(&self) -> &[String] {
        self.specs.last().map_or(&[], |spec| &spec.setup)
    }
}

#[derive(Default)]
struct Table {
    states: HashMap<CheckoutId, SourceState>,
    in_use: HashMap<CheckoutId, Arc<Mutex<Directory>>>,
    /// The directories whose checkouts have ended, each under the last that had it.
    idle: Vec<(CheckoutId, Arc<Mutex<Directory>>)>,
}

/// One branch's directories and snapshots.
pub(crate) struct BranchSource {
    pub(super) run: Arc<RunSource>,
    pub(super) branch: Str,
    /// Where the run was started, if that can be found. A checkout of the whole branch copies ignored files from there.
    project: Option<Repository>,
    table: Mutex<Table>,
    /// When something that takes no snapshots last began or ended, which may have changed files.
    pub(super) other_work_at: Mutex<Option<Instant>>,
    /// False on a worker that has only the checkouts of items.
    has_parents: bool,
    /// The steps of the last runner whose directories were not found, each by its checkout and its invoke.
    pub(super) lost_steps: Mutex<Vec<(CheckoutId, hyperchart::log::Seq)>>,
}

impl Directory {
    fn new(checkout: CheckoutId, slot: Option<Slot>, worktree: Worktree) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { checkout, slot, ..Self::of_person(worktree) }))
    }

    /// A person's directory in which the branch does not work.
    pub fn of_person(worktree: Worktree) -> Self {
        Self { checkout: CheckoutId::default(), slot: None, worktree, open_steps: 0, last_scan: None, last_merge: None }
    }

    /// `None` for a person's directory.
    pub fn own<'a>(&'a mut self, run: &'a RunSource) -> Option<OwnDirectory<'a>> {
        Some(OwnDirectory { run, slot: self.slot.as_mut()?, worktree: &mut self.worktree })
    }

    /// Whether it holds its checkout's files, as a person's directory always does.
    pub fn is_intact(&mut self, run: &RunSource) -> bool {
        let checkout = self.checkout.clone();
        self.own(run).is_none_or(|own| own.slot.is_settled && own.slot.checkout == checkout && own.exists())
    }

    pub fn location(&self, run: &RunSource) -> Location {
        let root = &self.worktree.repository.root;
        match &self.slot {
            Some(slot) => run.location_of(slot),
            None => Location {
                work_dir: root.join(self.worktree.work_dir.as_path()).components().collect(),
                root: root.clone(),
                slot: None,
            },
        }
    }
}

fn worktree_for(run: &RunSource, slot: &Slot, state: Option<&SourceState>) -> Result<Worktree> {
    let mut coverage = run.coverage();
    coverage.kept_out = slot.kept_out.clone();
    let mut expected = None;
    if let Some(state) = state {
        let latest = run.store.tree(&state.latest)?;
        coverage.kept_in = vec![run.store.tree(&state.base)?.files, latest.files];
        expected = Some(latest);
    }
    Ok(Worktree::new(run.store.clone(), Repository::made_at(&slot.root(run)), run.work_dir.clone(), coverage, expected))
}

impl RunSource {
    /// Has the whole of `branch` work in a checkout at `root`, which is made when it is first needed.
    pub fn assign_checkout(&self, branch: &Str, root: &Path) -> Result<()> {
        // A fork that was killed before it was recorded may have left one.
        self.forget_checkouts(branch)?;
        let path = root.strip_prefix(&self.dir).unwrap_or(root);
        Slot::create(self, branch, &CheckoutId::default(), Some(path.into())).map(drop)
    }

    pub fn forget_checkouts(&self, branch: &str) -> Result<()> {
        Slot::all(self)?.iter().filter(|slot| slot.branch == branch).try_for_each(|slot| slot.forget(self))
    }

    /// Where each own checkout of `branch` is, if it has a directory now.
    pub fn locations(&self, branch: &str) -> Result<HashMap<CheckoutId, Location>> {
        let mut slots = self.slots_of(branch)?;
        slots.retain(|slot| slot.is_settled && slot.root(self).is_dir());
        Ok(slots.iter().map(|slot| (slot.checkout.clone(), self.location_of(slot))).collect())
    }

    /// The directories that have stayed because they hold a file which no snapshot has, each with its branch.
    pub fn retired_directories(&self) -> Result<Vec<(Str, PathBuf)>> {
        let retired = Slot::all(self)?.into_iter().filter(|slot| slot.is_retired && slot.root(self).is_dir());
        Ok(retired.map(|slot| (slot.branch.clone(), slot.root(self))).collect())
    }

    fn location_of(&self, slot: &Slot) -> Location {
        let root = slot.root(self);
        Location { work_dir: self.work_dir_in(&root), root, slot: Some((slot.number, slot.build_dir(self))) }
    }
}

impl BranchSource {
    /// Finds the directories of a branch whose history has led to `states`, and changes nothing.
    /// `project` is where the branch works or, if that is a checkout of the run's, where the run was started.
    pub fn open(
        run: Arc<RunSource>,
        branch: &Str,
        project: Option<&Project>,
        states: HashMap<CheckoutId, SourceState>,
    ) -> Result<Self> {
        Self::open_with(run, branch, project, states, None)
    }

    /// `scanned` is the directory of `project`, if that has had a snapshot already.
    pub(super) fn open_with(
        run: Arc<RunSource>,
        branch: &Str,
        project: Option<&Project>,
        states: HashMap<CheckoutId, SourceState>,
        scanned: Option<Worktree>,
    ) -> Result<Self> {
        let root = CheckoutId::default();
        let mut table = Table { states, ..Table::default() };
        for slot in run.slots_of(branch)? {
            let checkout = slot.checkout.clone();
            let worktree = worktree_for(&run, &slot, table.states.get(&checkout))?;
            let directory = Directory::new(checkout.clone(), Some(slot), worktree);
            match checkout.is_root() {
                true => _ = table.in_use.insert(checkout, directory),
                false => table.idle.push((checkout, directory)),
            }
        }
        if let (false, Some(project)) = (table.in_use.contains_key(&root), project) {
            let worktree = match (scanned, table.states.get(&root)) {
                (Some(scanned), _) => scanned,
                (None, None) => run.worktree_of(project, None)?,
                (None, Some(state)) => {
                    let mut worktree = run.worktree_of(project, Some(run.store.tree(&state.latest)?))?;
                    let first = run.store.tree(&state.base)?.files;
                    worktree.change_coverage(|coverage| coverage.kept_in = vec![first]);
                    worktree
                }
            };
            table.in_use.insert(root.clone(), Directory::new(root, None, worktree));
        }
        let project = project.map(|project| project.repository.clone());
        Ok(Self {
            run,
            branch: branch.clone(),
            project,
            table: Mutex::new(table),
            other_work_at: Mutex::default(),
            has_parents: true,
            lost_steps: Mutex::default(),
        })
    }

    /// The same, for a worker that has only the checkouts of items.
    #[cfg(feature = "postgres")]
    pub(super) fn without_parents(self) -> Self {
        Self { has_parents: false, ..self }
    }

    pub fn run(&self) -> &Arc<RunSource> {
        &self.run
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn state(&self, checkout: &CheckoutId) -> Option<SourceState> {
        self.table().states.get(checkout).cloned()
    }

    /// Replaces what is known of one checkout, whose log another process keeps.
    #[cfg(feature = "postgres")]
    pub(super) fn set_state(&self, checkout: CheckoutId, state: Option<SourceState>) {
        match state {
            Some(state) => self.table().states.insert(checkout, state),
            None => self.table().states.remove(&checkout),
        };
    }

    /// Lets another checkout of the same state have the directory of `checkout`, though that is live.
    pub(super) fn give_up_directory(&self, checkout: &CheckoutId) {
        let table = &mut *self.table();
        table.idle.extend(table.in_use.remove_entry(checkout));
        for (last, _) in table.idle.iter_mut().filter(|(last, _)| last == checkout) {
            last.entered = 0;
        }
    }

    /// Replaces what is known of the history, after a rewind.
    pub(super) fn set_states(&self, states: HashMap<CheckoutId, SourceState>) {
        self.table().states = states;
    }

    /// The latest snapshot of a checkout; absent if it has had none.
    pub(super) fn latest(&self, checkout: &CheckoutId) -> Result<Option<Arc<Tree>>> {
        self.state(checkout).map(|state| self.run.store.tree(&state.latest)).transpose()
    }

    pub(super) fn record(&self, host: &dyn Host, snapshot: Snapshot) -> Result<()> {
        self.run.archive_record(&snapshot)?;
        let mut table = self.table();
        table
            .states
            .entry(snapshot.checkout.clone())
            .or_insert_with(|| SourceState::new(&snapshot.id))
            .update(&snapshot);
        host.record(snapshot);
        Ok(())
    }

    /// Claims a directory for the last of `specs`, or the branch's own for none. It may still have to be filled.
    pub fn lease(&self, specs: &[CheckoutSpec]) -> Result<Lease> {
        let checkout = specs.last().map(|spec| spec.id.clone()).unwrap_or_default();
        let mut table = self.table();
        if let Some(directory) = table.in_use.get(&checkout) {
            return Ok(Lease { directory: directory.clone(), specs: specs.to_vec() });
        }
        if checkout.is_root() {
            return Err(SourceError::io("find", "the branch's repository")(std::io::ErrorKind::NotFound));
        }
        // Another checkout of the same state has had the same `setup`, and has built the same things.
        let pool = checkout.owner.template();
        let same = table.idle.iter().position(|(last, _)| *last == checkout);
        let directory = match same.or_else(|| table.idle.iter().position(|(last, _)| last.owner.template() == pool)) {
            Some(at) => table.idle.remove(at).1,
            None => {
                let slot = Slot::create(&self.run, &self.branch, &checkout, None)?;
                let worktree = worktree_for(&self.run, &slot, None)?;
                Directory::new(checkout.clone(), Some(slot), worktree)
            }
        };
        directory.lock().unwrap_or_else(PoisonError::into_inner).checkout = checkout.clone();
        table.in_use.insert(checkout, directory.clone());
        Ok(Lease { directory, specs: specs.to_vec() })
    }

    /// Frees the directory of each checkout that has ended and that no step holds, and keeps those of all that are
    /// live from being given away. It must be called before steps start, and does no I/O.
    pub fn sort_directories(&self, is_live: impl Fn(&CheckoutId) -> bool) {
        let table = &mut *self.table();
        let has_ended = |id: &CheckoutId, it: &mut Arc<_>| !id.is_root() && Arc::strong_count(it) == 1 && !is_live(id);
        table.idle.extend(table.in_use.extract_if(has_ended));
        for (checkout, directory) in std::mem::take(&mut table.idle) {
            match is_live(&checkout) && !table.in_use.contains_key(&checkout) {
                true => _ = table.in_use.insert(checkout, directory),
                false => table.idle.push((checkout, directory)),
            }
        }
    }

    /// Every directory, for when no step is at work.
    pub(super) fn directories(&self) -> Vec<Lease> {
        let table = self.table();
        let all = table.in_use.values().chain(table.idle.iter().map(|(_, directory)| directory));
        all.map(|directory| Lease { directory: directory.clone(), specs: Vec::new() }).collect()
    }

    /// The directory that has, or last had, `checkout`.
    pub(super) fn directory_of(&self, checkout: &CheckoutId) -> Option<Lease> {
        let table = self.table();
        let idle = || table.idle.iter().find(|(last, _)| last == checkout).map(|(_, directory)| directory);
        table
            .in_use
            .get(checkout)
            .or_else(idle)
            .map(|directory| Lease { directory: directory.clone(), specs: Vec::new() })
    }

    /// Whether this machine has a place for the branch's own directory.
    pub fn has_place(&self) -> bool {
        self.directory_of(&CheckoutId::default()).is_some()
    }

    /// Whether the branch's own directory is there, and holds its files.
    pub fn has_own_directory(&self) -> bool {
        self.directory_of(&CheckoutId::default()).is_some_and(|lease| lease.lock().is_intact(&self.run))
    }

    /// Makes sure that the leased directory holds its checkout, and says where that is.
    pub fn make_ready(&self, lease: &Lease, host: &dyn Host) -> Result<Location> {
        let mut directory = lease.lock();
        self.fill(&mut directory, lease, host)?;
        Ok(directory.location(&self.run))
    }

    /// Gives `directory` its checkout, unless it has it: from the parent the first time, and later from its snapshot.
    pub(super) fn fill(&self, directory: &mut Directory, lease: &Lease, host: &dyn Host) -> Result<()> {
        let checkout = lease.checkout();
        if self.state(&checkout).is_some() && directory.is_intact(&self.run) {
            return self.repair_git_dir(directory);
        }
        if directory.slot.is_none() {
            return Ok(());
        }
        let (found, found_at) = (self.vacate(directory, host)?, Instant::now());
        let parent = match lease.specs.split_last().filter(|_| self.has_parents) {
            Some((_, outer)) => Some(self.open_from_parent(&checkout, &self.lease(outer)?, host)?),
            None => self.project.clone().filter(|project| project.root.is_dir()),
        };
        let Some(state) = self.state(&checkout) else { return Err(crate::error::NoSnapshots::NoneTaken.into()) };
        let (base, latest) = (self.run.store.tree(&state.base)?, self.run.store.tree(&state.latest)?);
        let location = directory.location(&self.run);
        directory.last_scan = None;
        let Some(mut own) = directory.own(&self.run) else { return Ok(()) };
        own.slot.checkout = checkout;
        own.set_settled(false)?;
        own.worktree.change_coverage(|coverage| coverage.kept_in = vec![base.files]);
        let mut current = match found {
            // The parent may have kept us waiting, and a switch looks again only at what it writes.
            Some(_) if own.clear_leftovers()? || found_at.elapsed() > FOLLOWS_CLOSELY => own.worktree.snapshot_all()?,
            Some(found) => found,
            None => own.create()?,
        };
        if own.copy_uncovered(parent.as_ref(), &latest)? && own.has_git_dir() {
            current = own.worktree.snapshot_all()?;
        }
        let began = Instant::now();
        if own.is_setup_due(lease.setup(), &base)? {
            // It runs unconfined, so it gets the parent's files, and the checkout's own edits come afterwards.
            current = own.reset_to(current, &base)?;
            current = own.prepare(&current, lease.setup(), || host.run_setup(&location, lease.setup()))?;
            current = own.switch_to(current, &latest)?;
        } else {
            current = own.reset_to(current, &latest)?;
        }
        let scan = Scan { tree: current, began, ended: Instant::now() };
        let has_restored = self.restore_artifacts(&mut own, &latest, &location, host)?;
        own.set_settled(true)?;
        directory.last_scan = (!has_restored).then_some(scan);
        Ok(())
    }

    /// Gives a directory that has just been filled with `latest` the artifacts which that leaves out. Says whether
    /// there were any.
    fn restore_artifacts(&self, own: &mut OwnDirectory, latest: &Tree, at: &Location, host: &dyn Host) -> Result<bool> {
        let artifacts = host.artifacts(&own.slot.checkout);
        let left_out = self.left_out_of(own.worktree, latest, artifacts.iter().map(|(path, _)| path))?;
        if left_out.is_empty() {
            return Ok(false);
        }
        // Noted first, so that the directory's next checkout never finds them.
        own.slot.artifacts.0.extend(left_out.iter().filter_map(|path| self.run.tree_path(path)));
        own.slot.save(&self.run)?;
        let mut wanted = artifacts.iter().filter(|(path, _)| left_out.contains(path));
        wanted.try_for_each(|(path, pin)| host.restore_artifact(at, path, pin)).map(|()| true)
    }

    /// Makes a new `.git` if a step has removed the checkout's, and leaves its files.
    pub(super) fn repair_git_dir(&self, directory: &mut Directory) -> Result<()> {
        let latest = self.latest(&directory.checkout)?;
        match (directory.own(&self.run), latest) {
            (Some(mut own), Some(latest)) if !own.has_git_dir() => own.install_git_dir(&latest.head),
            _ => Ok(()),
        }
    }

    /// Gives a checkout its first snapshot, unless it has one. Gives the parent's repository.
    pub(super) fn open_from_parent(
        &self,
        checkout: &CheckoutId,
        parent: &Lease,
        host: &dyn Host,
    ) -> Result<Repository> {
        let asked = Instant::now();
        let mut directory = parent.lock();
        self.fill(&mut directory, parent, host)?;
        if self.state(checkout).is_none() {
            let latest = self.latest(&directory.checkout)?;
            // In a person's repository, the snapshot after a step covers only the working directory.
            let whole_scan = directory.last_scan.as_ref().filter(|_| directory.step_scope().is_empty());
            let tree = match self.if_fresh(whole_scan.or(directory.last_merge.as_ref()), &directory) {
                Some(tree) if latest.is_some_and(|latest| latest.id == tree.id) => tree,
                _ => self.observe_all(&mut directory, asked, host)?,
            };
            let checkout = checkout.clone();
            self.record(
                host,
                Snapshot { when: Occasion::Opened, id: tree.snapshot_id(), checkout, ..Snapshot::default() },
            )?;
            host.sync()?;
        }
        Ok(directory.worktree.repository.clone())
    }

    /// Saves what a directory holds before it is given other files, and gives that; `None` if it must be made anew.
    /// One that holds a file which no snapshot can have is left as it is, and another takes its place.
    fn vacate(&self, directory: &mut Directory, host: &dyn Host) -> Result<Option<Arc<Tree>>> {
        let checkout = directory.checkout.clone();
        let Some(mut own) = directory.own(&self.run).filter(OwnDirectory::exists) else { return Ok(None) };
        let is_handed_over = own.slot.checkout != checkout;
        let found = self.save(&mut own, is_handed_over, host)?;
        if own.slot.is_retired {
            let slot = Slot::create(&self.run, &self.branch, &checkout, None)?;
            directory.worktree = worktree_for(&self.run, &slot, None)?;
            directory.slot = Some(slot);
            return Ok(None);
        }
        Ok(Some(found))
    }

    /// Takes a snapshot of a directory whose files are about to go, and records any edit that a person has made there.
    /// If it `is_ending` and holds a file that exists nowhere else, it is retired.
    fn save(&self, own: &mut OwnDirectory, is_ending: bool, host: &dyn Host) -> Result<Arc<Tree>> {
        let checkout = own.slot.checkout.clone();
        let latest = self.latest(&checkout)?;
        if !own.has_git_dir() {
            let unborn = super::git::Head { commit: None, branch: Some(TreePath::from("refs/heads/main")) };
            own.install_git_dir(latest.as_ref().map_or(&unborn, |latest| &latest.head))?;
        }
        let found = own.worktree.snapshot_all()?;
        let mut notes = Vec::new();
        let only_copies = own.only_copies(&found);
        if is_ending && !only_copies.is_empty() {
            own.slot.is_retired = true;
            own.slot.save(&self.run)?;
            let root = own.worktree.repository.root.display();
            notes.push(format!("{root} stays, since no snapshot has {}", listed(&only_copies)).into());
        }
        let Some(latest) = latest else { return Ok(found) };
        let id = if own.slot.is_settled { found.snapshot_id() } else { latest.snapshot_id() };
        if id != latest.snapshot_id() || !notes.is_empty() {
            self.record(host, Snapshot { id, checkout, notes, ..Snapshot::default() })?;
            host.sync()?;
        }
        Ok(found)
    }

    /// Removes the directories of a branch that has completed, once what they hold is saved.
    /// That of the branch itself goes only `with_root`.
    pub fn remove_directories(&self, with_root: bool, host: &dyn Host) -> Result<()> {
        for lease in self.directories() {
            let mut directory = lease.lock();
            let Some(mut own) = directory.own(&self.run).filter(|own| with_root || own.slot.path.is_none()) else {
                continue;
            };
            if own.exists() {
                self.save(&mut own, true, host)?;
            }
            match (own.slot.is_retired, &own.slot.path) {
                (false, _) => own.remove()?,
                // The branch goes on there if it is rewound.
                (true, Some(_)) => Slot { is_retired: false, ..own.slot.clone() }.save(&self.run)?,
                (true, None) => {}
            }
        }
        Ok(())
    }
}
