//! Writes a merged tree and its commits into the parent, all or nothing.
//!
//! A plan is made durable first. Then the files are written, the branch is moved, the index follows and the log is
//! told. Whoever finds a plan after a kill finishes it if the branch had been moved or, with no commit, every file had
//! been written. Otherwise it puts back the files that were written, and the merge is done again.

use super::commits;
use crate::error::source::{Result, SourceError};
use crate::workspace::source::branch::{BranchSource, Directory, Host, Scan};
use crate::workspace::source::checkout::Template;
use crate::workspace::source::disk;
use crate::workspace::source::files::{Folders, Owner, write_changes};
use crate::workspace::source::git::{Change, Edit, Head, Oid, Repository, Tree};
use crate::workspace::source::path::{TreePath, listed};
use crate::workspace::source::run::Project;
use crate::workspace::source::scan::{Stamp, mode_of};
use crate::workspace::source::worktree::Worktree;
use hyperchart::Str;
use hyperchart::log::Snapshot;
use hyperchart::machine::MergeCommit;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

/// A merged tree that has been checked.
pub(super) struct Landing<'a> {
    /// The parent as it was merged with.
    pub parent: &'a Tree,
    pub merged: Oid,
    /// The checkout as it was merged.
    pub child: &'a Tree,
    pub commit_base: &'a Tree,
    pub commit: &'a MergeCommit,
    pub may_land: &'a dyn Fn() -> Result<()>,
}

pub(super) enum Outcome {
    /// With what the parent holds now, and what a person should know.
    Landed(Arc<Tree>, Vec<Str>),
    /// These paths hold something that no snapshot has, such as an ignored file.
    Blocked(Vec<TreePath>),
    ParentChanged,
}

/// A file in the store's `landings`, for as long as a landing is under way.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Plan {
    branch: Str,
    work_dir: PathBuf,
    /// The parent's snapshots before and after.
    from: Oid,
    to: Oid,
    index: Vec<Change>,
    /// What to tell the log. `apply` tells it nothing.
    record: Option<Snapshot>,
}

/// Keeps another run's merge out of the repository, until it is dropped. Where folders cannot be locked, the check
/// of each file before it is replaced remains.
fn lock(repository: &Repository) -> Option<disk::FolderLock> {
    disk::FolderLock::take(&repository.git_dir)
}

impl BranchSource {
    fn landings_dir(&self) -> PathBuf {
        self.run.store.dir().join("landings")
    }

    pub(super) fn land(
        &self,
        directory: &mut Directory,
        landing: &Landing,
        record: Option<Snapshot>,
        host: &dyn Host,
    ) -> Result<Outcome> {
        let store = &self.run.store;
        let repository = directory.worktree.repository.clone();
        let _lock = lock(&repository);
        let mut folders = Folders::open(&repository.root)?;
        let mut changes = store.changes(landing.parent.files, landing.merged)?;
        // Taken before the last snapshot, so that a file which still has its stamp is as that snapshot has it.
        let stamps = folders.stamps(changes.iter().map(|change| &change.path))?;
        let began = Instant::now();
        let found = match &record {
            Some(_) => self.observe_all(directory, began, host)?,
            None => directory.worktree.snapshot_all()?,
        };
        if found.files != landing.parent.files {
            return Ok(Outcome::ParentChanged);
        }
        let large: Vec<_> = changes.extract_if(.., |change| found.is_uncovered(&change.path)).collect();
        let mut blocked = self.blocked(&mut folders, &changes)?;
        blocked.extend(large.iter().filter(|change| change.new.is_some()).map(|change| change.path.clone()));
        if !blocked.is_empty() {
            return Ok(Outcome::Blocked(blocked));
        }
        if directory.slot.is_some() && *landing.commit != MergeCommit::Uncommitted {
            Template::of(store).restore_settings(&repository)?;
            if directory.open_steps == 0 {
                disk::remove(&repository.git_dir.join("index.lock"))?;
            }
        }
        let mut commits = commits::make(&self.run, &directory.worktree, &found, landing, &changes)?;
        let left_behind = landing.child.uncovered.iter().filter(|path| !found.is_uncovered(path));
        let left_behind = self.run.as_steps_see(left_behind.chain(large.iter().map(|change| &change.path)));
        if !left_behind.is_empty() {
            commits
                .notes
                .push(format!("not merged, for being too large for a snapshot: {}", listed(&left_behind)).into());
        }
        let head = Head { commit: commits.tip.or(found.head.commit), branch: found.head.branch.clone() };
        let kept = Edit::setting(large.iter().map(|change| (&change.path, change.old)));
        let landed = store.write_snapshot(landing.merged, kept, &head, &found.uncovered)?;
        let counts = self.count_changes(&found, &landed)?;
        let record = record.map(|record| Snapshot {
            id: landed.snapshot_id(),
            before: Some(found.snapshot_id()),
            changed_since: (landed.id != found.id).then(|| found.snapshot_id()),
            changes: counts,
            notes: commits.notes.clone(),
            ..record
        });
        if let Some(tip) = commits.tip {
            repository.await_index()?;
            self.hand_over_objects(&repository, (tip, found.head.commit), &commits.index, landing)?;
        }
        host.sync()?;
        (landing.may_land)()?;

        let work_dir = directory.location(&self.run).work_dir;
        let plan =
            Plan { branch: self.branch.clone(), work_dir, from: found.id, to: landed.id, index: commits.index, record };
        disk::make_dirs(&self.landings_dir())?;
        let plan_file = self.landings_dir().join(format!("{:016x}.json", fastrand::u64(..)));
        disk::write_json(&plan_file, &plan)?;
        directory.last_scan = None;
        let is_untouched = |change: &Change, stamp: Option<Stamp>| {
            stamps.get(&change.path) == Some(&stamp) || stamp.is_none() && change.old.is_none()
        };
        let written = write_changes(
            store,
            &repository.root,
            &changes,
            (Owner::Person, &directory.worktree.work_dir),
            &is_untouched,
        );
        let is_landed = written.and_then(|written| match written {
            Some(_) => self.move_branch(&repository, &found.head, &head),
            None => Ok(false),
        });
        if !matches!(is_landed, Ok(true)) {
            self.put_back(&mut directory.worktree, &changes)?;
            disk::remove(&plan_file)?;
            return is_landed.map(|_| Outcome::ParentChanged);
        }
        directory.worktree.note_written(&changes, landed.files)?;
        self.finish(&repository, &plan, host)?;
        disk::remove(&plan_file)?;
        // A person may have been editing their own directory meanwhile, and new rules may bring files to light.
        if directory.slot.is_some() && changes.iter().all(|change| change.path.split().1 != b".gitignore") {
            directory.last_merge = Some(Scan { tree: landed.clone(), began, ended: Instant::now() });
        }
        Ok(Outcome::Landed(landed, commits.notes))
    }

    /// The paths at which a new file would take the place of something else that no snapshot holds.
    fn blocked(&self, folders: &mut Folders, changes: &[Change]) -> Result<Vec<TreePath>> {
        let mut blocked = Vec::new();
        for path in folders.blocked(changes)? {
            let new = changes.iter().find(|change| change.path == path).and_then(|change| change.new);
            let is_same = match (new, folders.stat(&path)?.as_ref().and_then(mode_of)) {
                (Some(new), Some(mode)) if mode == new.mode => {
                    folders.read(&path, mode)? == Some(self.run.store.read(new.oid)?)
                }
                _ => false,
            };
            if !is_same {
                blocked.push(path);
            }
        }
        Ok(blocked)
    }

    /// Gives the parent what its branch and its index are about to name.
    fn hand_over_objects(
        &self,
        parent: &Repository,
        (tip, head): (Oid, Option<Oid>),
        index: &[Change],
        landing: &Landing,
    ) -> Result<()> {
        let store = &self.run.store;
        store.export(parent, tip, head)?;
        // A staged file that has been merged with the commit's change is in no commit.
        let committed = store.entries(tip, &index.iter().map(|change| change.path.clone()).collect())?;
        let merged =
            index.iter().filter_map(|change| change.new.filter(|new| committed.get(&change.path) != Some(new)));
        store.export_blobs(parent, &merged.map(|entry| entry.oid).collect::<Vec<_>>())?;
        // A commit that was made in a checkout names LFS objects that the parent has never seen.
        match landing.commit {
            MergeCommit::Each => {
                disk::mirror(&store.lfs_dir(), &parent.common_dir.join("lfs/objects"), disk::link_or_copy)
            }
            _ => Ok(()),
        }
    }

    /// Says whether the branch is now at `new`, which it is not if a person has just moved it or left it.
    fn move_branch(&self, repository: &Repository, old: &Head, new: &Head) -> Result<bool> {
        if old == new {
            return Ok(true);
        }
        if repository.head()? != *old {
            return Ok(false);
        }
        match repository.move_ref(old.branch.as_ref(), old.commit, new.commit, "hyperchart: merge") {
            Err(_) if repository.head()? != *old => Ok(repository.head()? == *new),
            moved => moved.map(|()| true),
        }
    }

    fn finish(&self, repository: &Repository, plan: &Plan, host: &dyn Host) -> Result<()> {
        if !plan.index.is_empty() {
            repository.update_index(&plan.index)?;
        }
        let Some(record) = &plan.record else { return Ok(()) };
        // A kill may have come between this record and the removal of the plan.
        if plan.from == plan.to || self.state(&record.checkout).is_none_or(|state| state.latest != record.id) {
            self.record(host, record.clone())?;
        }
        host.sync()
    }

    /// Undoes those of `changes` that have been made, and leaves any file that a person has written since.
    fn put_back(&self, worktree: &mut Worktree, changes: &[Change]) -> Result<()> {
        let root = worktree.repository.root.clone();
        let mut folders = Folders::open(&root)?;
        for change in changes {
            folders.remove_draft(&change.path);
        }
        let stamps = folders.stamps(changes.iter().map(|change| &change.path))?;
        let now = self.run.store.entries(worktree.snapshot_all()?.files, &stamps.keys().cloned().collect())?;
        let made = changes.iter().filter(|change| now.get(&change.path) == change.new.as_ref());
        let undone: Vec<_> = made.map(Change::reversed).collect();
        let is_untouched = |change: &Change, stamp| stamps.get(&change.path) == Some(&stamp);
        write_changes(&self.run.store, &root, &undone, (Owner::Person, &worktree.work_dir), &is_untouched).map(drop)
    }

    /// Finishes or undoes each landing of this branch that a kill has cut short.
    pub(in crate::workspace::source) fn recover_landings(&self, host: &dyn Host) -> Result<()> {
        for plan_file in
            disk::list(&self.landings_dir())?.into_iter().filter(|it| it.extension() == Some("json".as_ref()))
        {
            let Some(plan) = disk::read_json::<Plan>(&plan_file)?.filter(|plan| plan.branch == self.branch) else {
                continue;
            };
            match &plan.record {
                Some(record) => {
                    let lease = self.directory_of(&record.checkout);
                    let mut directory = lease.as_ref().map(|lease| lease.lock());
                    // A directory that is gone is made again from the log, which says whether the merge landed.
                    if let Some(directory) = &mut directory
                        && directory.is_intact(&self.run)
                    {
                        self.recover_landing(&mut directory.worktree, &plan, host)?;
                    }
                }
                None if plan.work_dir.is_dir() => {
                    let project = Project::find(&plan.work_dir).map_err(SourceError::from)?;
                    self.recover_landing(&mut self.run.worktree_of(&project, None)?, &plan, host)?;
                }
                None => {}
            }
            disk::remove(&plan_file)?;
        }
        Ok(())
    }

    fn recover_landing(&self, worktree: &mut Worktree, plan: &Plan, host: &dyn Host) -> Result<()> {
        let store = &self.run.store;
        let repository = worktree.repository.clone();
        let _lock = lock(&repository);
        drop(repository.lock_refs());
        let (from, to) = (store.tree(plan.from.as_str())?, store.tree(plan.to.as_str())?);
        let changes = store.changes(from.files, to.files)?;
        let is_recorded = plan
            .record
            .as_ref()
            .and_then(|it| self.state(&it.checkout))
            .is_some_and(|it| it.latest == to.snapshot_id());
        let has_landed = match to.head.commit.filter(|_| to.head != from.head) {
            _ if is_recorded => true,
            Some(tip) => {
                let branch = to.head.branch.as_ref().map_or("HEAD".as_ref(), TreePath::as_path);
                repository.git("merge-base").arg("--is-ancestor").arg(tip).arg(branch).succeeds()?
            }
            None => {
                let paths = changes.iter().map(|change| change.path.clone()).collect();
                let now = store.entries(worktree.snapshot_all()?.files, &paths)?;
                changes.iter().all(|change| now.get(&change.path) != change.old.as_ref())
            }
        };
        if has_landed { self.finish(&repository, plan, host) } else { self.put_back(worktree, &changes) }
    }
}
