//! Fills, switches and removes the directory of an own checkout.

use super::slot::{LargeFile, Prepared};
use super::{Slot, Template, setup};
use crate::error::source::Result;
use crate::workspace::source::disk;
use crate::workspace::source::files::Folders;
use crate::workspace::source::git::{Head, Repository, Tree};
use crate::workspace::source::path::TreePath;
use crate::workspace::source::run::RunSource;
use crate::workspace::source::scan::{MOST_FILE_BYTES, Stamp};
use crate::workspace::source::worktree::Worktree;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A slot together with its directory.
pub(in crate::workspace::source) struct OwnDirectory<'a> {
    pub run: &'a RunSource,
    pub slot: &'a mut Slot,
    pub worktree: &'a mut Worktree,
}

impl OwnDirectory<'_> {
    fn template(&self) -> Template<'_> {
        Template::of(&self.run.store)
    }

    fn repository(&self) -> &Repository {
        &self.worktree.repository
    }

    /// Whether there is anything in it besides a `.git`, or a `.git` that is whole.
    pub fn exists(&self) -> bool {
        let has_files = |mut entries: std::fs::ReadDir| entries.any(|it| it.is_ok_and(|it| it.file_name() != ".git"));
        self.has_git_dir() || self.repository().root.read_dir().is_ok_and(has_files)
    }

    /// Whether its `.git` is whole. `HEAD` is written last and removed first, so a kill leaves it absent or empty.
    pub fn has_git_dir(&self) -> bool {
        let git_dir = &self.repository().git_dir;
        let has_head = git_dir.join("HEAD").metadata().is_ok_and(|head| head.is_file() && head.len() > 0);
        !git_dir.is_symlink() && has_head && ["objects", "refs"].iter().all(|folder| git_dir.join(folder).is_dir())
    }

    fn remove_git_dir(&self) -> Result<()> {
        let git_dir = &self.repository().git_dir;
        if self.has_git_dir() {
            disk::remove(&git_dir.join("HEAD"))?;
        }
        disk::remove(git_dir)
    }

    pub fn install_git_dir(&mut self, head: &Head) -> Result<()> {
        let coverage = self.worktree.coverage();
        let is_in_run = self.repository().root.starts_with(&self.run.dir);
        self.template().install(self.repository(), head, is_in_run, [&coverage.kept_out, &coverage.ignored_at_start])
    }

    /// Removes the locks of a git that was killed with its step. Each would fail every later commit here.
    pub fn remove_stale_locks(&self) -> Result<()> {
        let git_dir = &self.repository().git_dir;
        let mut folders = if self.has_git_dir() { vec![git_dir.clone()] } else { Vec::new() };
        while let Some(folder) = folders.pop() {
            for path in disk::list(&folder)? {
                if path.extension().is_some_and(|extension| extension == "lock") {
                    disk::remove(&path)?;
                } else if path.starts_with(git_dir.join("refs")) && !path.is_symlink() && path.is_dir() {
                    folders.push(path);
                }
            }
        }
        Ok(())
    }

    /// Says on disk whether the directory holds its checkout's files.
    pub fn set_settled(&mut self, is_settled: bool) -> Result<()> {
        self.slot.is_settled = is_settled;
        self.slot.save(self.run)
    }

    /// The files in `tree`, a snapshot of this directory, that exist nowhere else.
    pub fn only_copies(&self, tree: &Tree) -> Vec<TreePath> {
        let stamp = |path: &TreePath| Stamp::at(&self.repository().root.join(path.as_path()));
        let is_copy =
            |path: &&TreePath| self.slot.large_files.iter().any(|it| it.path == **path && Some(it.copy) == stamp(path));
        tree.uncovered.iter().filter(|path| !is_copy(path)).cloned().collect()
    }

    /// Makes the directory anew, with no file in it yet. Gives the snapshot of that.
    pub fn create(&mut self) -> Result<Arc<Tree>> {
        *self.slot = Slot {
            number: self.slot.number,
            branch: self.slot.branch.clone(),
            path: self.slot.path.clone(),
            checkout: self.slot.checkout.clone(),
            ..Slot::default()
        };
        self.apply_kept_out();
        disk::make_dirs(&self.repository().root)?;
        self.remove_git_dir()?;
        self.worktree.expect_empty()
    }

    /// Removes what the last checkout has left that is no source file and must not stay. Says whether there was any.
    pub fn clear_leftovers(&mut self) -> Result<bool> {
        let root = self.repository().root.clone();
        let mut folders = Folders::open(&root)?;
        let Some(scanner) = self.worktree.scanner() else { return Ok(false) };
        let nested: Vec<_> = scanner.nested_repositories().map(|top| root.join(top.as_path()).join(".git")).collect();
        nested.iter().try_for_each(|git_dir| disk::remove(git_dir))?;
        let artifacts = std::mem::take(&mut self.slot.artifacts).0;
        let empty = scanner.empty_folders().filter(|folder| !self.worktree.work_dir.starts_with(folder));
        // Where there is a `setup`, an empty folder may be its work.
        let empty = empty.filter(|_| self.slot.setup.is_none());
        for path in artifacts.iter().chain(empty) {
            folders.remove(path, &self.worktree.work_dir)?;
        }
        Ok(!nested.is_empty() || !artifacts.is_empty())
    }

    /// Copies from `parent` what no snapshot has: the ignored files that `.worktreeinclude` names, and those files of
    /// `target` that are too large. Says whether it removed a large file that `target` does not have.
    pub fn copy_uncovered(&mut self, parent: Option<&Repository>, target: &Tree) -> Result<bool> {
        let root = self.repository().root.clone();
        let mut here = Folders::open(&root)?;
        let stamp_in = |root: &std::path::Path, path: &TreePath| Stamp::at(&root.join(path.as_path()));
        let is_current = |file: &LargeFile| {
            target.is_uncovered(&file.path)
                && parent.is_none_or(|it| stamp_in(&it.root, &file.path) == Some(file.original))
        };
        let (current, outdated): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.slot.large_files).into_iter().partition(is_current);
        self.slot.large_files = current;
        for file in outdated.iter().filter(|file| stamp_in(&root, &file.path) == Some(file.copy)) {
            here.remove(&file.path, &self.worktree.work_dir)?;
        }
        let Some(parent) = parent else { return Ok(!outdated.is_empty()) };
        let mut there = Folders::open(&parent.root)?;
        for path in
            target.uncovered.iter().filter(|path| stamp_in(&root, path).is_none_or(|it| it.size <= MOST_FILE_BYTES))
        {
            if let (Some(original), true) = (stamp_in(&parent.root, path), here.copy_from(&mut there, path)?) {
                self.slot.large_files.extend(stamp_in(&root, path).map(|copy| LargeFile {
                    path: path.clone(),
                    original,
                    copy,
                }));
            }
        }
        if !std::mem::replace(&mut self.slot.has_includes, true) {
            let mut included: BTreeSet<_> = setup::included(parent)?.into_iter().collect();
            let covered = self.run.store.entries(target.files, &included)?;
            let is_ours = |path: &TreePath| {
                parent.root.join(path.as_path()).starts_with(&self.run.dir) && !parent.root.starts_with(&self.run.dir)
            };
            included.retain(|path| !covered.contains_key(path) && !target.is_uncovered(path) && !is_ours(path));
            // Noted before they are there, so that no snapshot after a kill can take them.
            self.slot.kept_out.0.extend(included.iter().cloned());
            Slot { has_includes: false, ..self.slot.clone() }.save(self.run)?;
            self.apply_kept_out();
            for path in &included {
                here.copy_from(&mut there, path)?;
            }
        }
        Ok(!outdated.is_empty())
    }

    fn apply_kept_out(&mut self) {
        self.worktree.change_coverage(|coverage| coverage.kept_out = self.slot.kept_out.clone());
    }

    /// Gives it the files of `target`, and a new `.git` at its `HEAD`. `current` is what it holds now.
    pub fn reset_to(&mut self, current: Arc<Tree>, target: &Tree) -> Result<Arc<Tree>> {
        self.cover(target)?;
        self.install_git_dir(&target.head)?;
        self.worktree.note_head(&target.head);
        self.worktree.switch_to(current, target)
    }

    /// Gives it the files and the `HEAD` of `target`, and leaves the rest of its `.git`.
    pub fn switch_to(&mut self, current: Arc<Tree>, target: &Tree) -> Result<Arc<Tree>> {
        self.cover(target)?;
        if current.head != target.head {
            self.move_head(&target.head)?;
        }
        self.worktree.switch_to(current, target)
    }

    pub fn move_head(&self, head: &Head) -> Result<()> {
        self.template().move_head(self.repository(), head)
    }

    /// Stops keeping out any file that has become source.
    fn cover(&mut self, target: &Tree) -> Result<()> {
        let now_source = self.run.store.entries(target.files, &self.slot.kept_out.0)?;
        self.slot.kept_out.0.retain(|path| !now_source.contains_key(path));
        self.apply_kept_out();
        Ok(())
    }

    pub fn is_setup_due(&self, command: &[String], parent: &Tree) -> Result<bool> {
        setup::is_due(&self.run.store, self.slot, command, parent.files)
    }

    /// Has `run_setup` prepare the directory, which holds `current`: the parent's files and nobody's edits.
    /// Gives what it holds afterwards.
    pub fn prepare(
        &mut self,
        current: &Tree,
        command: &[String],
        run_setup: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Tree>> {
        self.slot.setup = None;
        self.slot.save(self.run)?;
        self.template().remove_programs(self.repository())?;
        run_setup()?;
        // What it has added belongs to the directory, like the files that git ignores, and is no item's work.
        let prepared = self.worktree.snapshot_all()?;
        let added =
            self.run.store.changes(current.files, prepared.files)?.into_iter().filter(|change| change.old.is_none());
        let large = prepared.uncovered.iter().filter(|path| !current.is_uncovered(path)).cloned();
        let made: Vec<_> = added.map(|change| change.path).chain(large).collect();
        self.slot.setup = Some(Prepared { command: command.to_vec(), files: current.files });
        if made.is_empty() {
            return Ok(prepared);
        }
        self.slot.kept_out.0.extend(made);
        self.apply_kept_out();
        self.template()
            .write_excludes(self.repository(), [&self.slot.kept_out, &self.worktree.coverage().ignored_at_start])?;
        self.worktree.snapshot_all()
    }

    pub fn remove(&mut self) -> Result<()> {
        self.set_settled(false)?;
        self.remove_git_dir()?;
        disk::remove(&self.repository().root)?;
        disk::remove(&self.slot.build_dir(self.run))?;
        // A whole branch's slot says where its checkout is to be made again.
        if self.slot.path.is_none() { self.slot.forget(self.run) } else { Ok(()) }
    }
}
