//! Merges the work of a branch that has a checkout of its own into the user's directory.

use super::landing::{Landing, Outcome};
use crate::error::source::{NoSnapshots, Result, SourceError};
use crate::workspace::source::branch::{BranchSource, Directory, Host};
use crate::workspace::source::disk;
use crate::workspace::source::git::{Edit, FileChange, Oid, Tree};
use crate::workspace::source::path::TreePath;
use crate::workspace::source::run::{Project, RunSource};
use hyperchart::Str;
use hyperchart::log::{CheckoutId, SnapshotId};
use hyperchart::machine::MergeCommit;
use serde::Serialize;
use std::path::PathBuf;
use std::time::Instant;

/// What an `apply` has brought into the user's directory.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Applied {
    /// The directory.
    pub work_dir: PathBuf,
    /// The files that have changed there; none if it had all of the work already.
    pub files: Vec<FileChange>,
    /// How many commits its branch has gained.
    pub commits: usize,
    /// What a person should know, such as changes that could not be committed.
    pub notes: Vec<Str>,
}

impl RunSource {
    fn applied_file(&self) -> PathBuf {
        self.store.dir().join(Self::APPLIED)
    }

    /// The snapshots whose work has been applied, oldest first.
    pub fn applied(&self) -> Result<Vec<SnapshotId>> {
        Ok(disk::read_json(&self.applied_file())?.unwrap_or_default())
    }
}

impl BranchSource {
    /// Merges the branch's files and commits into `project`. `first` is what the run began with, and `shared` the last
    /// snapshot of the branch that the project is known to have had.
    pub fn apply(
        &self,
        project: &Project,
        first: &SnapshotId,
        shared: &SnapshotId,
        host: &dyn Host,
    ) -> Result<Applied> {
        let store = &self.run.store;
        let root = CheckoutId::default();
        if let Some(lease) = self.directory_of(&root) {
            let mut directory = lease.lock();
            if directory.is_intact(&self.run) {
                self.repair_git_dir(&mut directory)?;
                self.observe_all(&mut directory, Instant::now(), host)?;
            }
        }
        let child = self.latest(&root)?.ok_or(NoSnapshots::NoneTaken)?;
        let (first, shared) = (store.tree(first)?, store.tree(shared)?);
        let mut worktree = self.run.worktree_of(project, Some(shared.clone()))?;
        worktree.change_coverage(|coverage| coverage.kept_in = vec![first.files, shared.files]);
        let mut target = Directory::of_person(worktree);
        let work_dir = project.work_dir_in(&project.repository.root);
        let conflict =
            |paths: &[TreePath]| SourceError::Conflict { dir: work_dir.clone(), files: self.run.as_steps_see(paths) };
        loop {
            let parent = target.worktree.snapshot_all()?;
            let base = self.base_for_apply(&first, &shared, &parent)?;
            let merged =
                store.merge([base, parent.files, child.files], &self.run.labels(), Some(&project.repository.root))?;
            if !merged.conflicts.is_empty() {
                return Err(conflict(&merged.conflicts));
            }
            let landing = Landing {
                parent: &parent,
                merged: merged.files,
                child: &child,
                commit_base: if base == shared.files { &shared } else { &first },
                commit: &MergeCommit::Each,
                may_land: &|| Ok(()),
            };
            match self.land(&mut target, &landing, None, host)? {
                Outcome::ParentChanged => {}
                Outcome::Blocked(paths) => return Err(conflict(&paths)),
                Outcome::Landed(landed, notes) => {
                    let applied = [self.run.applied()?, vec![child.snapshot_id()]].concat();
                    disk::write_json(&self.run.applied_file(), &applied)?;
                    self.run.archive(&[], &[RunSource::APPLIED])?;
                    let commits = match landed.head.commit {
                        Some(tip) => store.commits_since(tip, parent.head.commit)?.len(),
                        None => 0,
                    };
                    return Ok(Applied {
                        work_dir,
                        files: store.counted_changes(parent.files, landed.files)?,
                        commits,
                        notes,
                    });
                }
            }
        }
    }

    /// The tree `shared`, except where the project's file is as the run first found it. There a person has taken
    /// the earlier work back, and is now asking for all of it.
    fn base_for_apply(&self, first: &Tree, shared: &Tree, project: &Tree) -> Result<Oid> {
        let store = &self.run.store;
        let earlier_work = store.changes(first.files, shared.files)?;
        let now = store.entries(project.files, &earlier_work.iter().map(|change| change.path.clone()).collect())?;
        let taken_back = earlier_work.iter().filter(|change| now.get(&change.path) == change.old.as_ref());
        store.write_tree(shared.files, Edit::setting(taken_back.map(|change| (&change.path, change.old))))
    }
}
