//! Merges one checkout into another, and a whole branch's work into the user's directory.

mod apply;
mod clean;
mod commits;
mod landing;

pub use apply::Applied;

use super::branch::{BranchSource, Directory, Host, Lease, Location};
use super::git::{Head, Tree};
use super::path::{TreePath, listed};
use super::steps::Step;
use crate::error::source::Result;
use hyperchart::log::{Occasion, Snapshot, SnapshotId, SourceState};
use hyperchart::machine::{CheckoutSpec, MergeCommit};
use hyperchart::{Merge, Str};
use landing::{Landing, Outcome};
use std::sync::Arc;
use std::time::Instant;

/// Judges the merged tree in a directory, and gives the reason if it refuses it.
type Validate<'a> = &'a dyn Fn(&Location) -> Result<Option<String>>;

/// One visit to a `merge` state.
pub(crate) struct MergeRequest<'a> {
    pub step: Step,
    /// The checkout to take, last, after those around it.
    pub source: &'a [CheckoutSpec],
    /// The checkout to land in; empty for the branch's own directory.
    pub target: &'a [CheckoutSpec],
    /// Whether the source has ended, and so is not given the parent's changes.
    pub takes_item: bool,
    pub commit: &'a MergeCommit,
    pub validate: Option<Validate<'a>>,
    /// Asked just before the target is changed. An error stops the merge there.
    pub may_land: &'a dyn Fn() -> Result<()>,
}

/// The three trees of a merge, and what came of them.
struct Attempt {
    source: SourceState,
    child: Arc<Tree>,
    parent: Arc<Tree>,
    merged: super::git::Oid,
}

impl BranchSource {
    /// Lands a checkout in its parent, or says why not.
    pub fn merge(&self, request: &MergeRequest, host: &dyn Host) -> Result<Merge> {
        let Some(source) = request.source.last().map(|spec| &spec.id) else { return Ok(Merge::Merged) };
        let target = self.lease(request.target)?;
        // An item that has ended needs a directory only for the guard.
        let needs_directory = !request.takes_item || request.validate.is_some();
        let lease = needs_directory.then(|| self.lease(request.source)).transpose()?;
        let mut child = lease.as_ref().map(|lease| (lease, lease.lock()));
        if let Some((lease, directory)) = &mut child {
            self.fill(directory, lease, host)?;
        }
        loop {
            if let Some((_, directory)) = child.as_mut().filter(|_| !request.takes_item) {
                self.observe_all(directory, Instant::now(), host)?;
            }
            let Some(state) = self.state(source) else { return Ok(Merge::Merged) };
            let (attempt, conflicts) = self.attempt(state, &target, host)?;
            let Some(attempt) = attempt else { return Ok(self.conflict(&conflicts)) };
            if let Some((lease, directory)) = child.as_mut().filter(|_| !request.takes_item) {
                self.bring_in(directory, lease, &attempt, &request.step, host)?;
            }
            if !conflicts.is_empty() {
                return Ok(self.conflict(&conflicts));
            }
            if let Some(reason) = self.refusal_by_protect(request, &attempt)? {
                return Ok(Merge::Rejected { reason });
            }
            if let (Some(validate), Some((lease, directory))) = (request.validate, &mut child) {
                let refusal = match request.takes_item {
                    true => self.validate_aside(directory, lease, &attempt, validate, host)?,
                    false => self.validate_in_place(directory, &request.step, validate, host)?,
                };
                if let Some(reason) = refusal {
                    return Ok(Merge::Rejected { reason });
                }
            }
            match self.land_attempt(request, &attempt, &target, host)? {
                Outcome::Landed(parent, _) => {
                    if let Some((_, directory)) = child.as_mut().filter(|_| !request.takes_item) {
                        self.go_on_from(directory, &parent, &request.step, host)?;
                    }
                    // What follows the merge follows its landing, though the source has been seen to in between.
                    if let Some(mut directory) = target.try_lock()
                        && let Some(scan) = directory.last_merge.as_mut().filter(|scan| scan.tree.id == parent.id)
                    {
                        scan.ended = Instant::now();
                    }
                    return Ok(Merge::Merged);
                }
                Outcome::Blocked(paths) => return Ok(self.conflict(&paths)),
                // Somebody has edited the parent, so this tree is not the one that it would get.
                Outcome::ParentChanged => {}
            }
        }
    }

    /// Finishes a merge that had left its parent with `landed` when its runner was stopped or killed.
    pub fn finish_merge(
        &self,
        source: &[CheckoutSpec],
        step: &Step,
        landed: &SnapshotId,
        host: &dyn Host,
    ) -> Result<()> {
        let lease = self.lease(source)?;
        if self.state(&lease.checkout()).is_none_or(|state| state.base == *landed && state.commit_base == *landed) {
            return Ok(());
        }
        let mut directory = lease.lock();
        self.fill(&mut directory, &lease, host)?;
        self.go_on_from(&mut directory, &*self.run.store.tree(landed)?, step, host)
    }

    fn conflict(&self, paths: &[TreePath]) -> Merge {
        Merge::Conflict { files: self.run.as_steps_see(paths) }
    }

    /// Merges the source with the parent as it is now, and gives the files in conflict.
    /// There is no attempt if the markers of an earlier conflict remain.
    fn attempt(
        &self,
        source: SourceState,
        target: &Lease,
        host: &dyn Host,
    ) -> Result<(Option<Attempt>, Vec<TreePath>)> {
        let store = &self.run.store;
        let (base, child) = (store.tree(&source.base)?, store.tree(&source.latest)?);
        let labels = self.run.labels();
        let unresolved = store.changes_holding(base.files, child.files, &labels.markers())?;
        if !unresolved.is_empty() {
            return Ok((None, unresolved));
        }
        let mut directory = target.lock();
        self.fill(&mut directory, target, host)?;
        let parent = self.observe_all(&mut directory, Instant::now(), host)?;
        let root = &directory.worktree.repository.root;
        let merged = store.merge([base.files, parent.files, child.files], &labels, Some(root))?;
        Ok((Some(Attempt { source, child, parent, merged: merged.files }), merged.conflicts))
    }

    /// Gives the source's directory the merged tree, from which its next merge will count.
    fn bring_in(
        &self,
        directory: &mut Directory,
        lease: &Lease,
        attempt: &Attempt,
        step: &Step,
        host: &dyn Host,
    ) -> Result<()> {
        let Attempt { source, child, parent, merged } = attempt;
        let store = &self.run.store;
        if source.base == parent.snapshot_id() {
            return Ok(());
        }
        // Commits of its own stay where they are, and are replayed on the parent's as they land.
        let has_commits = child.head.commit != store.tree(&source.commit_base)?.head.commit;
        let head = if has_commits { child.head.clone() } else { following(&child.head, &parent.head) };
        let target = store.write_snapshot(*merged, Vec::new(), &head, &child.uncovered)?;
        let current = self.prepare_again(directory, lease, child.clone(), parent, host)?;
        let origin = self.carry_over(&source.origin, &*store.tree(&source.base)?, parent)?;
        let record = |snapshot| Snapshot {
            origin: Some(origin),
            base: Some(parent.snapshot_id()),
            commit_base: (!has_commits).then(|| parent.snapshot_id()),
            ..step.record(Occasion::Updated, snapshot)
        };
        directory.worktree.change_coverage(|coverage| coverage.kept_in = vec![parent.files]);
        self.switch(directory, current, &target, record, host).map(drop)
    }

    /// Runs `setup` on the parent's files if their lock files have changed. Gives what the directory holds then.
    fn prepare_again(
        &self,
        directory: &mut Directory,
        lease: &Lease,
        current: Arc<Tree>,
        parent: &Tree,
        host: &dyn Host,
    ) -> Result<Arc<Tree>> {
        let location = directory.location(&self.run);
        let Some(mut own) = directory.own(&self.run) else { return Ok(current) };
        if !own.is_setup_due(lease.setup(), parent)? {
            return Ok(current);
        }
        host.sync()?;
        own.set_settled(false)?;
        let parents_files = Tree { head: current.head.clone(), ..parent.clone() };
        let current = own.switch_to(current, &parents_files)?;
        let prepared = own.prepare(&current, lease.setup(), || host.run_setup(&location, lease.setup()));
        directory.last_scan = None;
        prepared
    }

    fn refusal_by_protect(&self, request: &MergeRequest, attempt: &Attempt) -> Result<Option<String>> {
        let mut paths = std::collections::BTreeSet::new();
        for spec in request.source.iter().chain(request.target) {
            let store = &self.run.store;
            paths.extend(store.changes_matching(
                attempt.parent.files,
                attempt.merged,
                &spec.protect,
                &self.run.work_dir,
            )?);
        }
        Ok((!paths.is_empty()).then(|| protect_refusal(&self.run.as_steps_see(&paths))))
    }

    fn validate_in_place(
        &self,
        directory: &mut Directory,
        step: &Step,
        validate: Validate,
        host: &dyn Host,
    ) -> Result<Option<String>> {
        let before = self.open_step(directory, step, Instant::now(), host)?;
        host.sync()?;
        let verdict = validate(&directory.location(&self.run));
        self.close_step(directory, step, &before.snapshot_id(), Instant::now(), host)?;
        verdict
    }

    /// Judges the merged tree in the directory of an item that has ended, whose own snapshots stay as they are.
    fn validate_aside(
        &self,
        directory: &mut Directory,
        lease: &Lease,
        attempt: &Attempt,
        validate: Validate,
        host: &dyn Host,
    ) -> Result<Option<String>> {
        let current = directory.worktree.snapshot_all()?;
        let current = self.prepare_again(directory, lease, current, &attempt.parent, host)?;
        directory.last_scan = None;
        if let Some(mut own) = directory.own(&self.run) {
            own.set_settled(false)?;
            own.switch_to(current, &Tree { files: attempt.merged, ..(*attempt.child).clone() })?;
        }
        validate(&directory.location(&self.run))
    }

    fn land_attempt(
        &self,
        request: &MergeRequest,
        attempt: &Attempt,
        target: &Lease,
        host: &dyn Host,
    ) -> Result<Outcome> {
        let mut directory = target.lock();
        self.fill(&mut directory, target, host)?;
        let from = request.source.last().map(|spec| spec.id.clone());
        let record = Snapshot { checkout: target.checkout(), from, ..Snapshot::default() };
        let landing = Landing {
            parent: &attempt.parent,
            merged: attempt.merged,
            child: &attempt.child,
            commit_base: &*self.run.store.tree(&attempt.source.commit_base)?,
            commit: request.commit,
            may_land: request.may_land,
        };
        self.land(&mut directory, &landing, Some(request.step.record(Occasion::Landed, record)), host)
    }

    /// Has a checkout that has landed go on from what its parent has now.
    fn go_on_from(&self, directory: &mut Directory, parent: &Tree, step: &Step, host: &dyn Host) -> Result<()> {
        let Some(current) = self.latest(&directory.checkout)? else { return Ok(()) };
        let head = following(&current.head, &parent.head);
        let id = parent.snapshot_id();
        let mut tree = current.clone();
        if let (true, Some(own)) = (head != current.head, directory.own(&self.run)) {
            // No file changes, so a kill here needs no repair.
            own.move_head(&head)?;
            tree = self.run.store.write_snapshot(current.files, Vec::new(), &head, &current.uncovered)?;
            directory.last_scan = None;
        }
        let snapshot =
            Snapshot { base: Some(id.clone()), commit_base: Some(id), ..self.describe(directory, &tree, true)? };
        self.record(host, step.record(Occasion::Updated, snapshot))?;
        Ok(())
    }
}

/// A checkout's `HEAD` once it is at its parent's commit. It stays on its own branch.
fn following(own: &Head, parent: &Head) -> Head {
    Head { commit: parent.commit, branch: own.branch.clone().or_else(|| parent.branch.clone()) }
}

/// What is said to whoever has changed protected files.
pub(crate) fn protect_refusal(paths: &[String]) -> String {
    format!("these files are protected and must be as they were, so undo what was done to them: {}", listed(paths))
}

/// The note that some changes were left out of a commit.
fn uncommitted_note(paths: &[String], why: &str) -> Option<Str> {
    (!paths.is_empty()).then(|| format!("left uncommitted, {why}: {}", listed(paths)).into())
}
