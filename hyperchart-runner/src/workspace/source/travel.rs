//! How a run's source goes from one machine to another, and when it must not.
//!
//! One machine *holds* a branch: its directories have the branch's files. Those on any other are out of date, and are
//! filled again from the snapshots before they are used.

use super::archive::{self, Archive};
use super::branch::{BranchSource, Host};
use super::checkout::{Slot, Template};
use super::disk;
use super::files::{Owner, write_changes};
use super::git::{Change, Mode, Oid};
use super::path::{TreePath, listed};
use super::run::{Project, RunSource};
use crate::error::source::{Result, SourceError};
use crate::store::RunStore;
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Snapshot, SourceState};
use hyperchart::machine::Machine;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The files of the store that another machine needs. `project.json` is last, since it marks a store as whole.
const TRAVELLING_FILES: [&str; 10] = [
    "shallow",
    "template/config",
    "template/packed-refs",
    "template/exclude",
    "template/attributes",
    "template/sparse",
    RunSource::MOVES,
    RunSource::REWINDS,
    RunSource::APPLIED,
    RunSource::BEGINNING,
];

/// Whether a file is in a hidden folder, as clients' settings are, or may be an agent's definition.
fn sets_agents_up(path: &Path) -> bool {
    let is_hidden = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b".") && name != ".yarn";
    path.iter().any(is_hidden) || path.extension() == Some("md".as_ref()) && path.iter().any(|name| name == "agents")
}

/// Every snapshot that a record names.
fn named_by(snapshot: &Snapshot) -> impl Iterator<Item = Oid> {
    let Snapshot { id, before, changed_since, origin, base, commit_base, .. } = snapshot;
    let others = [before, changed_since, origin, base, commit_base].into_iter().flatten();
    others.chain([id]).filter_map(|id| Oid::parse(id).ok())
}

impl RunSource {
    /// Whether any machine has taken snapshots of `run`.
    pub fn exists(run: &Arc<dyn RunStore>) -> bool {
        let is_archived = || Archive::of(run).is_some_and(|archive| archive.exists().unwrap_or(false));
        run.local_dir().join(Self::STORE).is_dir() || is_archived()
    }

    /// Lets other machines have `snapshots` and these files of the store, if the run is in a store that they share.
    pub(super) fn archive(&self, snapshots: &[Oid], files: &[&str]) -> Result<()> {
        self.archive.as_ref().map_or(Ok(()), |archive| archive.add(&self.store, snapshots, files))
    }

    /// The same for what `snapshot` names, which must be done before the log has it.
    pub(super) fn archive_record(&self, snapshot: &Snapshot) -> Result<()> {
        if self.archive.is_some() { self.archive(&Vec::from_iter(named_by(snapshot)), &[]) } else { Ok(()) }
    }

    /// The same for the project's history and settings, and what `records` and earlier rewinds name.
    pub fn archive_all(&self, records: &[Snapshot]) -> Result<()> {
        let Some(archive) = &self.archive else { return Ok(()) };
        archive.add_history(&self.store, &Template::of(&self.store).refs()?)?;
        let snapshots: Vec<_> = records.iter().flat_map(named_by).chain(self.saved_by_rewinds()?).collect();
        archive.add(&self.store, &snapshots, &TRAVELLING_FILES)
    }

    /// Takes what other machines have archived since the store was opened.
    pub fn fetch(&self) -> Result<()> {
        self.archive.as_ref().map_or(Ok(()), Archive::fetch)
    }

    /// Writes the files of the snapshot `id` that set agents up, or else `all` of them, for a machine that lacks the
    /// project. Gives the folder that stands for the top of the repository.
    pub fn write_agent_files(&self, id: &str, all: bool) -> Result<PathBuf> {
        let dir = self.dir.join(if all { "project/all" } else { "project/settings" }).join(Oid::parse(id)?.as_str());
        if dir.is_dir() {
            return Ok(dir);
        }
        let mut files = self.store.changes(self.store.empty_tree(), self.store.tree(id)?.files)?;
        let is_wanted = |file: &Change| sets_agents_up(file.path.as_path());
        // A link may lead to any other file.
        if !all && !files.iter().any(|file| is_wanted(file) && file.new.is_some_and(|new| new.mode == Mode::Link)) {
            files.retain(is_wanted);
        }
        let draft = dir.with_extension("draft");
        disk::remove(&draft)?;
        disk::make_dirs(&self.work_dir_in(&draft))?;
        write_changes(&self.store, &draft, &files, (Owner::Run, &self.work_dir), &|_, _| true)?;
        std::fs::rename(&draft, &dir).map_err(SourceError::io("write", &dir))?;
        Ok(dir)
    }

    /// The hashes of those of the run's objects that are packs of its snapshots.
    pub fn archived_packs(&self) -> Result<HashSet<Str>> {
        self.archive.as_ref().map_or(Ok(HashSet::new()), Archive::packs)
    }

    /// Makes the git store in `run_dir`, which is a copy from a run in another store, a stranger to every archive.
    pub fn forget_archive(run_dir: &Path) -> Result<()> {
        disk::remove(&run_dir.join(Self::STORE).join(archive::NOTES))
    }

    /// The machine that holds `branch`, if that is another.
    pub fn other_holder(&self, branch: &str) -> Result<Option<String>> {
        self.archive.as_ref().map_or(Ok(None), |archive| archive.other_holder(branch))
    }

    /// Has this machine hold `branch`. Only the run's writer may. Says whether it has worked elsewhere.
    pub fn hold(&self, branch: &str) -> Result<bool> {
        let Some(archive) = &self.archive else { return Ok(false) };
        let was_elsewhere = !archive.is_current(branch)?;
        if was_elsewhere {
            self.save_slots(branch)?;
        }
        archive.hold(branch).map(|()| was_elsewhere)
    }

    /// Has the holder of `branch` fill its checkouts again before it uses them.
    pub fn outdate(&self, branch: &str) -> Result<()> {
        self.archive.as_ref().map_or(Ok(()), |archive| archive.outdate(branch))
    }

    /// Says on disk which directories of `branch` are out of date, for when the archive no longer does.
    pub fn save_slots(&self, branch: &str) -> Result<()> {
        self.slots_of(branch)?.iter().try_for_each(|slot| slot.save(self))
    }

    /// The directories of `branch` on this machine. None is settled while another machine holds it.
    pub(super) fn slots_of(&self, branch: &str) -> Result<Vec<Slot>> {
        let mut slots = Slot::all(self)?;
        slots.retain(|slot| slot.branch == branch && !slot.is_retired);
        if let (Some(archive), false) = (&self.archive, slots.is_empty())
            && !archive.is_current(branch)?
        {
            slots.iter_mut().for_each(|slot| slot.is_settled = false);
        }
        Ok(slots)
    }

    /// Gives a branch that works in a checkout at `work_dir` a place for it, if that is in the run and this machine
    /// has none. Says whether there is one now.
    pub fn place_checkout(&self, branch: &Str, work_dir: &Path, root_in_run: &Path) -> Result<bool> {
        let _only_one = disk::FolderLock::take(self.store.dir());
        if Slot::all(self)?.iter().any(|slot| slot.branch == *branch && slot.checkout.is_root() && !slot.is_retired) {
            return Ok(true);
        }
        // A directory that a person chose may hold anything on another machine.
        let is_in_run = work_dir.starts_with(root_in_run);
        if is_in_run {
            self.assign_checkout(branch, root_in_run)?;
        }
        Ok(is_in_run)
    }

    /// Fails unless `project` has the commit that the snapshot `first` was taken at, as a clone of the run's has.
    pub fn require_same_history(&self, project: &Project, first: &str) -> Result<()> {
        match self.store.tree(first)?.head.commit {
            Some(commit) if !project.repository.has(commit)? => {
                Err(SourceError::OtherProject { dir: project.repository.root.clone(), commit: commit.to_string() })
            }
            _ => Ok(()),
        }
    }

    /// Fails if another machine holds `branch`, and a live checkout there has files that no snapshot covers.
    pub fn require_covered(&self, branch: &str, machine: &Machine, has_own_root: bool) -> Result<()> {
        let Some(host) = self.other_holder(branch)? else { return Ok(()) };
        let root = machine.source(&CheckoutId::default()).filter(|_| has_own_root).cloned();
        for state in machine.checkouts().filter(|it| it.is_live).map(|it| it.source).chain(root) {
            let uncovered = self.as_steps_see(&self.store.tree(&state.latest)?.uncovered);
            if !uncovered.is_empty() {
                let what = format!("files that are too large for a snapshot ({})", listed(&uncovered));
                return Err(SourceError::WouldLose { host, what });
            }
        }
        Ok(())
    }

    /// Fails if another machine holds `branch`, which works in a person's directory, and `project` lacks what the run
    /// has changed there. Pinned files do not count, since they follow the run.
    pub fn require_edits_in(&self, project: Option<&Project>, branch: &str, machine: &Machine) -> Result<()> {
        let (Some(host), Some(SourceState { origin, latest, .. })) =
            (self.other_holder(branch)?, machine.source(&CheckoutId::default()))
        else {
            return Ok(());
        };
        let latest = self.store.tree(latest)?;
        let pinned: BTreeSet<_> = machine.pins().iter().filter_map(|(path, _)| self.tree_path(path)).collect();
        let mut edits = self.store.changes(self.store.tree(origin)?.files, latest.files)?;
        edits.retain(|edit| !pinned.contains(&edit.path));
        if let (Some(project), false) = (project, edits.is_empty()) {
            let found = self.worktree_of(project, Some(latest))?.snapshot(&TreePath::default())?;
            let found = self.store.entries(found.files, &edits.iter().map(|edit| edit.path.clone()).collect())?;
            edits.retain(|edit| found.get(&edit.path) != edit.new.as_ref());
        }
        if edits.is_empty() {
            return Ok(());
        }
        let files = listed(&self.as_steps_see(edits.iter().map(|edit| &edit.path)));
        Err(SourceError::WouldLose { host, what: format!("its edits of {files}") })
    }
}

impl BranchSource {
    /// Records what a person has edited in any own checkout, so that it follows the run to another machine.
    pub fn observe_all_edits(&self, host: &dyn Host) -> Result<()> {
        let checkouts: Vec<_> = self.directories().iter().map(|lease| lease.lock().checkout.clone()).collect();
        checkouts.iter().try_for_each(|checkout| self.observe_edits(checkout, host))
    }
}
