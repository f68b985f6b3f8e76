//! The snapshots around steps, and which changes are the run's and which a person's.

use super::branch::{BranchSource, Directory, Host, Lease, Location, Scan};
use super::git::{Mode, Tree};
use super::path::{TreePath, listed};
use super::scan::MOST_FILE_BYTES;
use super::worktree::Worktree;
use crate::error::source::{Result, SourceError};
use hyperchart::Str;
use hyperchart::log::{ChangeCounts, CheckoutId, Occasion, Seq, Snapshot, SnapshotId, StatePath};
use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

/// A step that follows another this closely starts from the snapshot after that one. A scan takes about as long, so
/// an edit in between is no different from one that is made just after the scan has passed the file.
pub(super) const FOLLOWS_CLOSELY: Duration = Duration::from_millis(25);

/// One attempt at an action, or at its guard.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub state: StatePath,
    /// The record that began the visit.
    pub invoke: Seq,
}

impl Step {
    pub(super) fn record(&self, when: Occasion, observed: Snapshot) -> Snapshot {
        Snapshot { when, state: Some(self.state.clone()), invoke: Some(self.invoke), ..observed }
    }
}

impl Directory {
    /// What the snapshots around its steps cover. In a person's repository that is only the working directory.
    pub(super) fn step_scope(&self) -> TreePath {
        if self.slot.is_some() { TreePath::default() } else { self.worktree.work_dir.clone() }
    }

    /// Takes a snapshot of `scope`, unless one has been begun since it was `asked` for.
    fn scan(&mut self, scope: &TreePath, asked: Instant) -> Result<Arc<Tree>> {
        if let Some(shared) = self.last_scan.as_ref().filter(|scan| scan.began > asked && *scope == self.step_scope()) {
            return Ok(shared.tree.clone());
        }
        let began = Instant::now();
        self.last_scan = None;
        let tree = self.worktree.snapshot(scope)?;
        self.last_scan = Some(Scan { tree: tree.clone(), began, ended: Instant::now() });
        Ok(tree)
    }
}

impl BranchSource {
    /// Names the files that `tree` does not cover, unless `earlier` has done so.
    pub(super) fn uncovered_notes(&self, tree: &Tree, earlier: Option<&Tree>) -> Vec<Str> {
        let new = tree.uncovered.iter().filter(|path| earlier.is_none_or(|earlier| !earlier.is_uncovered(path)));
        let new = self.run.as_steps_see(new);
        let limit = crate::text::size::display(MOST_FILE_BYTES);
        let note = || {
            format!("not covered by snapshots, and never restored or merged, for being over {limit}: {}", listed(&new))
        };
        if new.is_empty() { Vec::new() } else { vec![note().into()] }
    }

    /// The record that says that `directory` holds `tree`. What has changed is the run's work if `is_ours`.
    pub(super) fn describe(&self, directory: &Directory, tree: &Tree, is_ours: bool) -> Result<Snapshot> {
        let checkout = directory.checkout.clone();
        let mut snapshot = Snapshot { id: tree.snapshot_id(), checkout, ..Snapshot::default() };
        let Some(state) = self.state(&snapshot.checkout).filter(|state| state.latest != snapshot.id) else {
            return Ok(snapshot);
        };
        let latest = self.run.store.tree(&state.latest)?;
        snapshot.notes = self.uncovered_notes(tree, Some(&latest));
        if is_ours || directory.open_steps > 0 {
            snapshot.changed_since = Some(state.latest);
        } else if directory.slot.is_none() && tree.files != latest.files {
            // In a person's own directory, their edits are no part of what the run has changed.
            snapshot.origin = Some(self.carry_over(&state.origin, &latest, tree)?);
        }
        Ok(snapshot)
    }

    /// The snapshot `origin`, with what has changed from `old` to `new`.
    pub(super) fn carry_over(&self, origin: &SnapshotId, old: &Tree, new: &Tree) -> Result<SnapshotId> {
        let store = &self.run.store;
        let files = store.carry_over(store.tree(origin)?.files, old.files, new.files)?;
        if files == new.files {
            return Ok(new.snapshot_id());
        }
        Ok(store.write_snapshot(files, Vec::new(), &new.head, &new.uncovered)?.snapshot_id())
    }

    /// Takes a snapshot of the whole repository, and records it if anything has changed.
    pub(super) fn observe_all(&self, directory: &mut Directory, asked: Instant, host: &dyn Host) -> Result<Arc<Tree>> {
        let tree = directory.scan(&TreePath::default(), asked)?;
        if self.state(&directory.checkout).is_none_or(|state| state.latest != tree.snapshot_id()) {
            self.record(host, self.describe(directory, &tree, false)?)?;
        }
        Ok(tree)
    }

    pub(super) fn count_changes(&self, from: &Tree, to: &Tree) -> Result<Option<ChangeCounts>> {
        let files = self.run.store.counted_changes(from.files, to.files)?;
        let added = files.iter().map(|file| file.added).sum();
        let removed = files.iter().map(|file| file.removed).sum();
        Ok((!files.is_empty()).then_some(ChangeCounts { files: files.len() as u64, added, removed }))
    }

    /// Records the files as a step finds them, and returns once that is durable. In an own checkout where nothing
    /// else is at work, it first puts back the files `start_over_from`.
    pub fn begin_step(
        &self,
        lease: &Lease,
        step: &Step,
        start_over_from: Option<&SnapshotId>,
        host: &dyn Host,
    ) -> Result<(Location, SnapshotId)> {
        let asked = Instant::now();
        let mut directory = lease.lock();
        self.fill(&mut directory, lease, host)?;
        let before = match start_over_from.filter(|_| directory.slot.is_some() && directory.open_steps == 0) {
            Some(start) => self.start_over(&mut directory, step, start, host)?,
            None => self.open_step(&mut directory, step, asked, host)?,
        };
        let location = directory.location(&self.run);
        drop(directory);
        host.sync()?;
        Ok((location, before.snapshot_id()))
    }

    /// The snapshot of `scan`, if that has only just ended and nothing has been at work since.
    pub(super) fn if_fresh(&self, scan: Option<&Scan>, directory: &Directory) -> Option<Arc<Tree>> {
        let other_work_at = *self.other_work_at.lock().unwrap_or_else(PoisonError::into_inner);
        let is_fresh = |scan: &&Scan| {
            directory.open_steps == 0 && scan.ended.elapsed() < FOLLOWS_CLOSELY && other_work_at < Some(scan.began)
        };
        scan.filter(is_fresh).map(|scan| scan.tree.clone())
    }

    pub(super) fn open_step(
        &self,
        directory: &mut Directory,
        step: &Step,
        asked: Instant,
        host: &dyn Host,
    ) -> Result<Arc<Tree>> {
        let tree = match self.if_fresh(directory.last_scan.as_ref(), directory) {
            Some(tree) => tree,
            None => directory.scan(&directory.step_scope(), asked)?,
        };
        self.record(host, step.record(Occasion::Before, self.describe(directory, &tree, false)?))?;
        directory.open_steps += 1;
        Ok(tree)
    }

    fn start_over(
        &self,
        directory: &mut Directory,
        step: &Step,
        start: &SnapshotId,
        host: &dyn Host,
    ) -> Result<Arc<Tree>> {
        let found = self.observe_all(directory, Instant::now(), host)?;
        let record = |snapshot| step.record(Occasion::Before, snapshot);
        let tree = self.switch(directory, found, &*self.run.store.tree(start)?, record, host)?;
        directory.open_steps += 1;
        Ok(tree)
    }

    /// Gives an own checkout, whose latest snapshot is `current`, the files and the `HEAD` of `target`, and records
    /// that. After a kill the directory is put back to whichever of the two the log ends with.
    pub(super) fn switch(
        &self,
        directory: &mut Directory,
        current: Arc<Tree>,
        target: &Tree,
        complete_record: impl FnOnce(Snapshot) -> Snapshot,
        host: &dyn Host,
    ) -> Result<Arc<Tree>> {
        let mut tree = current;
        let is_change = tree.files != target.files || tree.head != target.head;
        if let (true, Some(mut own)) = (is_change, directory.own(&self.run)) {
            host.sync()?;
            own.set_settled(false)?;
            let began = Instant::now();
            tree = own.switch_to(tree, target)?;
            directory.last_scan = Some(Scan { tree: tree.clone(), began, ended: Instant::now() });
        }
        self.record(host, complete_record(self.describe(directory, &tree, true)?))?;
        if let Some(mut own) = directory.own(&self.run).filter(|own| !own.slot.is_settled) {
            host.sync()?;
            own.set_settled(true)?;
        }
        Ok(tree)
    }

    /// Records the files as a step has left them, however it ended.
    pub fn end_step(&self, lease: &Lease, step: &Step, before: &SnapshotId, host: &dyn Host) -> Result<()> {
        let asked = Instant::now();
        self.close_step(&mut lease.lock(), step, before, asked, host).map(drop)
    }

    pub(super) fn close_step(
        &self,
        directory: &mut Directory,
        step: &Step,
        before: &SnapshotId,
        asked: Instant,
        host: &dyn Host,
    ) -> Result<Arc<Tree>> {
        directory.open_steps = directory.open_steps.saturating_sub(1);
        if !directory.is_intact(&self.run) {
            return Err(SourceError::CheckoutLost(directory.worktree.repository.root.clone()));
        }
        self.repair_git_dir(directory)?;
        let tree = directory.scan(&directory.step_scope(), asked)?;
        let changes = self.count_changes(&*self.run.store.tree(before)?, &tree)?;
        let snapshot = Snapshot { before: Some(before.clone()), changes, ..self.describe(directory, &tree, true)? };
        self.record(host, step.record(Occasion::After, snapshot))?;
        Ok(tree)
    }

    /// Notes that something that takes no snapshots is at work, or has been, so that no earlier one will do for a step.
    pub fn note_other_work(&self) {
        *self.other_work_at.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    /// Notes the paths of a step's artifacts, which the directory's next checkout is not to find there.
    pub fn note_artifacts<'a>(&self, lease: &Lease, paths: impl Iterator<Item = &'a str>) -> Result<()> {
        let mut directory = lease.lock();
        let Some(slot) = directory.slot.as_mut().filter(|slot| slot.path.is_none()) else { return Ok(()) };
        let count = slot.artifacts.0.len();
        slot.artifacts.0.extend(paths.filter_map(|path| self.run.tree_path(path)));
        if slot.artifacts.0.len() == count { Ok(()) } else { slot.save(&self.run) }
    }

    /// The protected files that differ now: those that a checkout around the step protects, from the parent's, and
    /// those that match `own_patterns`, from `first_visit` too.
    pub fn protected_changes(
        &self,
        lease: &Lease,
        own_patterns: &[Str],
        first_visit: &SnapshotId,
    ) -> Result<Vec<String>> {
        let store = &self.run.store;
        let mut directory = lease.lock();
        let scope = directory.step_scope();
        let now = directory.scan(&scope, Instant::now())?.files;
        let Some(state) = self.state(&directory.checkout) else { return Ok(Vec::new()) };
        let base = store.tree(&state.base)?.files;
        let differing = |from, patterns: &[Str]| store.changes_matching(from, now, patterns, &self.run.work_dir);
        let mut paths = differing(store.tree(first_visit)?.files, own_patterns)?;
        if !paths.is_empty() && !lease.specs.is_empty() {
            // What a merge has brought in from the parent since then is not the agent's doing.
            let not_parents = differing(base, own_patterns)?;
            paths.retain(|path| not_parents.contains(path));
        }
        for spec in &lease.specs {
            paths.extend(differing(base, &spec.protect)?);
        }
        paths.sort();
        paths.dedup();
        Ok(self.run.as_steps_see(&paths))
    }

    /// Those of `paths`, which are counted from the working directory, that the branch's own snapshots leave out.
    pub fn left_out<'a>(&self, paths: impl IntoIterator<Item = &'a Str>) -> Result<HashSet<Str>> {
        let root = CheckoutId::default();
        let paths: Vec<_> = paths.into_iter().collect();
        let (Some(lease), Some(latest), false) = (self.directory_of(&root), self.latest(&root)?, paths.is_empty())
        else {
            return Ok(paths.into_iter().cloned().collect());
        };
        self.left_out_of(&lease.lock().worktree, &latest, paths)
    }

    /// The same for any directory, whose latest snapshot is `latest`.
    pub(super) fn left_out_of<'a>(
        &self,
        worktree: &Worktree,
        latest: &Tree,
        paths: impl IntoIterator<Item = &'a Str>,
    ) -> Result<HashSet<Str>> {
        let paths: Vec<_> = paths.into_iter().map(|path| (path, self.run.tree_path(path))).collect();
        if paths.is_empty() {
            return Ok(HashSet::new());
        }
        let plain: BTreeSet<_> = paths.iter().filter_map(|(_, path)| path.clone()).collect();
        let held = self.run.store.entries(latest.files, &plain)?;
        // Git refuses to judge a path that is behind a link, and no snapshot has such a file either.
        let ignored = worktree.repository.ignored(&Vec::from_iter(plain)).ok();
        let is_left_out = |path: &TreePath| {
            let is_ignored = ignored.as_ref().is_none_or(|it| it.contains(path)) || worktree.coverage().keeps_out(path);
            latest.is_uncovered(path) || is_ignored && held.get(path).is_none_or(|entry| entry.mode == Mode::Link)
        };
        Ok(paths
            .into_iter()
            .filter(|(_, it)| it.as_ref().is_none_or(is_left_out))
            .map(|(path, _)| path.clone())
            .collect())
    }

    /// Records what a person has edited in an own checkout, unless its directory is busy and so about to be looked at.
    pub fn observe_edits(&self, checkout: &CheckoutId, host: &dyn Host) -> Result<()> {
        let lease = self.directory_of(checkout);
        let Some(mut directory) = lease.as_ref().and_then(Lease::try_lock) else { return Ok(()) };
        if directory.slot.is_some() && self.state(checkout).is_some() && directory.is_intact(&self.run) {
            self.repair_git_dir(&mut directory)?;
            self.observe_all(&mut directory, Instant::now(), host)?;
        }
        Ok(())
    }

    /// What a checkout's directory holds at this moment, if it has one. Nothing is recorded.
    pub fn peek(&self, checkout: &CheckoutId) -> Result<Option<SnapshotId>> {
        let Some(lease) = self.directory_of(checkout) else { return Ok(None) };
        let mut directory = lease.lock();
        if !directory.is_intact(&self.run) || directory.own(&self.run).is_some_and(|own| !own.has_git_dir()) {
            return Ok(None);
        }
        let scope = directory.step_scope();
        Ok(Some(directory.worktree.snapshot(&scope)?.snapshot_id()))
    }
}
