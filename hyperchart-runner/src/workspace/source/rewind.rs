//! Undoes what dropped steps did to files and commits, and leaves what a person did.
//!
//! A rewind is planned first, which changes nothing. The plan can be carried out any number of times, so one that a
//! kill has cut short is simply carried out again.

use super::branch::{BranchSource, Directory, Host};
use super::checkout::Template;
use super::disk;
use super::files::{Folders, Owner, write_changes};
use super::git::{Change, ChangeKind, Edit, Entry, Head, Mode, Oid, Repository, Tree};
use super::history::SourceHistory;
use super::path::{TreePath, listed};
use super::run::RunSource;
use super::scan::{MOST_FILE_BYTES, Stamp, mode_of};
use crate::error::source::Result;
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Seq, Snapshot, SnapshotId, StatePath};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

/// A move of a branch's head from one history to another.
pub(crate) struct Rewind<'a> {
    pub old: &'a SourceHistory,
    pub new: &'a SourceHistory,
    pub old_head: Option<Seq>,
    pub new_head: Option<Seq>,
    /// The checkouts in which steps have had no snapshot after them yet.
    pub at_work: &'a [CheckoutId],
    /// Whether a checkout is live in the old history, and whether it is in the new one.
    pub is_live: &'a dyn Fn(&CheckoutId) -> (bool, bool),
    pub keeps_files: bool,
}

/// A file that a rewind changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RewoundFile {
    /// Its path from the working directory.
    pub path: String,
    /// What the rewind does to it.
    pub change: ChangeKind,
    /// The owner of the checkout that it is in, unless it is in the branch's own directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<StatePath>,
    /// Whether somebody has edited it since a dropped step did. Undoing the rewind brings that edit back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
}

impl RewoundFile {
    /// A file in the branch's own directory that is as the run left it.
    pub(crate) fn new(path: String, change: ChangeKind) -> Self {
        Self { path, change, checkout: None, edited: false }
    }
}

/// What a rewind does to `HEAD` in the branch's own directory. A commit is absent before the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HeadMove {
    /// The commit that it is at.
    pub from: Option<String>,
    /// The commit that it is moved to.
    pub to: Option<String>,
}

/// All that a rewind is to do to the source.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RewindPlan {
    /// Tells this rewind's entry in `rewinds.json` from the others.
    id: u64,
    left_head: Option<Seq>,
    directories: Vec<DirectoryPlan>,
    /// Checkouts that have no directory, each with the files that an undone rewind had saved of it.
    revived: Vec<(CheckoutId, Oid)>,
    /// The files in the branch's own directory that are this plan's to put back, even if they are right already.
    #[serde(skip)]
    touched: BTreeSet<TreePath>,
    pub files: Vec<RewoundFile>,
    pub head: Option<HeadMove>,
    pub notes: Vec<Str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DirectoryPlan {
    checkout: CheckoutId,
    /// The snapshot of what it holds before the rewind.
    saved: Oid,
    /// Absent if the checkout is not carried over, and the directory is to be filled afresh when it is needed.
    changes: Option<Vec<Change>>,
    head: Option<HeadPlan>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadPlan {
    from: Head,
    to: Head,
    /// Where the branch of `to` is now.
    branch_at: Option<Oid>,
}

/// An entry of the store's `rewinds.json`: what a rewind replaced, for the rewind that undoes it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Saved {
    id: u64,
    branch: Str,
    left_head: Option<Seq>,
    checkout: CheckoutId,
    snapshot: Oid,
    /// The paths that were replaced; absent if all of the checkout was.
    paths: Option<BTreeSet<TreePath>>,
}

/// A stretch in which the run was at work in one directory: the snapshots at its start and at its end.
type Stretch = (Arc<Tree>, Arc<Tree>);

/// What one rewind replaced in one directory.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PastRewind {
    /// The branch.
    pub branch: Str,
    /// Its head before the rewind. Rewinding to just after that record brings the files back.
    pub previous_head: Option<Seq>,
    /// The directory's checkout.
    pub checkout: CheckoutId,
    /// What the directory held.
    pub saved: SnapshotId,
    /// The files that were replaced, counted from the working directory.
    pub files: Vec<String>,
}

impl RunSource {
    fn saved_file(&self) -> PathBuf {
        self.store.dir().join(Self::REWINDS)
    }

    /// The snapshots of what rewinds have replaced.
    pub(super) fn saved_by_rewinds(&self) -> Result<Vec<Oid>> {
        let all: Vec<Saved> = disk::read_json(&self.saved_file())?.unwrap_or_default();
        Ok(all.iter().map(|saved| saved.snapshot).collect())
    }

    pub fn past_rewinds(&self) -> Result<Vec<PastRewind>> {
        let all: Vec<Saved> = disk::read_json(&self.saved_file())?.unwrap_or_default();
        let past = |Saved { branch, left_head, checkout, snapshot, paths, .. }| {
            let files = self.as_steps_see(&paths?);
            Some(PastRewind { branch, previous_head: left_head, checkout, saved: snapshot.as_str().into(), files })
        };
        Ok(all.into_iter().filter_map(past).collect())
    }
}

impl BranchSource {
    /// The run's work in `checkout` among `snapshots`, with adjoining stretches joined.
    fn stretches(&self, snapshots: &[(Seq, Snapshot)], checkout: &CheckoutId) -> Result<Vec<Stretch>> {
        let mut ids: Vec<(&SnapshotId, &SnapshotId)> = Vec::new();
        for (_, snapshot) in snapshots.iter().filter(|(_, snapshot)| snapshot.checkout == *checkout) {
            match (&snapshot.changed_since, ids.last_mut()) {
                (Some(since), Some(last)) if last.1 == since => last.1 = &snapshot.id,
                (Some(since), _) => ids.push((since, &snapshot.id)),
                (None, _) => {}
            }
        }
        ids.into_iter().map(|(start, end)| Ok((self.run.store.tree(start)?, self.run.store.tree(end)?))).collect()
    }

    /// Works out what `rewind` is to do. It saves what each directory holds, and changes none.
    pub fn plan_rewind(&self, rewind: &Rewind) -> Result<RewindPlan> {
        let mut plan = RewindPlan { id: fastrand::u64(..1 << 53), left_head: rewind.old_head, ..RewindPlan::default() };
        let mut undone: Vec<Saved> = disk::read_json(&self.run.saved_file())?.unwrap_or_default();
        undone.retain(|saved| saved.branch == self.branch && saved.left_head == rewind.new_head && !rewind.keeps_files);
        let last = undone.last().map(|saved| saved.id);
        undone.retain(|saved| Some(saved.id) == last);
        let mut leases = self.directories();
        leases.sort_by_cached_key(|lease| lease.lock().checkout.clone());
        for lease in leases {
            let mut directory = lease.lock();
            let checkout = directory.checkout.clone();
            if !directory.is_intact(&self.run) {
                if checkout.is_root() {
                    plan.files.extend(self.files_between(rewind)?);
                }
                continue;
            }
            self.repair_git_dir(&mut directory)?;
            if !checkout.is_root() && (rewind.is_live)(&checkout) != (true, true) {
                let saved = directory.worktree.snapshot_all()?.id;
                plan.directories.push(DirectoryPlan { checkout, saved, changes: None, head: None });
            } else if !rewind.keeps_files {
                let saved = undone.extract_if(.., |saved| saved.checkout == checkout).next();
                self.plan_directory(&mut directory, rewind, saved.as_ref(), &mut plan)?;
            }
        }
        let revived =
            undone.into_iter().filter(|saved| !saved.checkout.is_root() && (rewind.is_live)(&saved.checkout).1);
        plan.revived = revived.map(|saved| (saved.checkout, saved.snapshot)).collect();
        Ok(plan)
    }

    /// How the branch's own checkout, which is to be made again, will differ from what it last held.
    fn files_between(&self, rewind: &Rewind) -> Result<Vec<RewoundFile>> {
        let root = CheckoutId::default();
        let (Some((_, old)), Some((_, new))) = (rewind.old.of(&root).next_back(), rewind.new.of(&root).next_back())
        else {
            return Ok(Vec::new());
        };
        let store = &self.run.store;
        let changes = store.changes(store.tree(&old.id)?.files, store.tree(&new.id)?.files)?;
        Ok(changes
            .iter()
            .map(|change| RewoundFile::new(change.path.seen_from(&self.run.work_dir), change.kind()))
            .collect())
    }

    /// Whether `plan` decides what the file at `path`, counted from the working directory, is to hold.
    pub fn is_planned(&self, plan: &RewindPlan, path: &str) -> bool {
        self.run.tree_path(path).is_some_and(|path| plan.touched.contains(&path))
    }

    fn plan_directory(
        &self,
        directory: &mut Directory,
        rewind: &Rewind,
        undone: Option<&Saved>,
        plan: &mut RewindPlan,
    ) -> Result<()> {
        let store = &self.run.store;
        let checkout = directory.checkout.clone();
        let shared = rewind.old.shared_with(rewind.new);
        let mut dropped = self.stretches(&rewind.old.snapshots[shared..], &checkout)?;
        let gained = self.stretches(&rewind.new.snapshots[shared..], &checkout)?;
        if let (true, Some(latest)) = (rewind.at_work.contains(&checkout), self.latest(&checkout)?) {
            let scope = directory.step_scope();
            dropped.push((latest, directory.worktree.snapshot(&scope)?));
        }
        if dropped.is_empty() && gained.is_empty() && undone.is_none() {
            return Ok(());
        }

        // Each path goes back to what the first dropped step found there, and on to what the last regained one left.
        let mut wanted: BTreeMap<TreePath, Option<Entry>> = BTreeMap::new();
        let mut last_written: BTreeMap<TreePath, Option<Entry>> = BTreeMap::new();
        let mut too_large = BTreeSet::new();
        let mut edited_between_steps = BTreeSet::new();
        for (is_gained, (start, end)) in dropped.iter().map(|it| (false, it)).chain(gained.iter().map(|it| (true, it)))
        {
            for change in store.changes(start.files, end.files)? {
                if if is_gained { end } else { start }.is_uncovered(&change.path) {
                    too_large.insert(change.path);
                } else if is_gained {
                    last_written.entry(change.path.clone()).or_insert(change.old);
                    wanted.insert(change.path, change.new);
                } else {
                    if last_written.insert(change.path.clone(), change.new).is_some_and(|left| left != change.old) {
                        edited_between_steps.insert(change.path.clone());
                    }
                    wanted.entry(change.path).or_insert(change.old);
                }
            }
            too_large.extend(end.uncovered.iter().filter(|path| !start.is_uncovered(path)).cloned());
        }
        if let Some(Saved { snapshot, paths: Some(paths), .. }) = undone {
            let entries = store.entries(*snapshot, paths)?;
            wanted.extend(paths.iter().map(|path| (path.clone(), entries.get(path).copied())));
        }

        if checkout.is_root() {
            plan.touched = wanted.keys().cloned().collect();
        }
        let found = self.snapshot_with(directory, &wanted.keys().cloned().collect())?;
        too_large.extend(wanted.keys().filter(|path| found.is_uncovered(path)).cloned());
        wanted.retain(|path, _| !too_large.contains(path));
        let now = store.entries(found.files, &wanted.keys().cloned().collect())?;
        let change = |(path, new): (TreePath, _)| Change { old: now.get(&path).copied(), new, path };
        let mut changes: Vec<_> = wanted.into_iter().map(change).filter(|change| change.old != change.new).collect();
        let blocked = Folders::open(&directory.worktree.repository.root)?.blocked(&changes)?;
        changes.retain(|change| !blocked.contains(&change.path));
        for (paths, why) in [
            (Vec::from_iter(too_large), "for being too large for a snapshot"),
            (blocked, "since other files are in the way"),
        ] {
            if !paths.is_empty() {
                plan.notes.push(format!("left as they are, {why}: {}", listed(&self.run.as_steps_see(&paths))).into());
            }
        }
        plan.files.extend(changes.iter().map(|change| RewoundFile {
            path: change.path.seen_from(&self.run.work_dir),
            change: change.kind(),
            checkout: (!checkout.is_root()).then(|| checkout.owner.clone()),
            edited: edited_between_steps.contains(&change.path)
                || change.old.is_some() && last_written.get(&change.path) != Some(&change.old),
        }));
        let head = match self.plan_head(&directory.worktree.repository, &found.head, &dropped, &gained)? {
            Ok(head) => head,
            Err(why) => {
                plan.notes.push(format!("HEAD stays where it is, since {why}").into());
                None
            }
        };
        if let (true, Some(HeadPlan { from, to, .. })) = (checkout.is_root(), &head) {
            let text = |head: &Head| head.commit.map(|commit| commit.to_string());
            plan.head = Some(HeadMove { from: text(from), to: text(to) });
        }
        plan.directories.push(DirectoryPlan { checkout, saved: found.id, changes: Some(changes), head });
        Ok(())
    }

    /// A snapshot that has the files at `paths` even if git ignores them by now, since they may be replaced.
    fn snapshot_with(&self, directory: &mut Directory, paths: &BTreeSet<TreePath>) -> Result<Arc<Tree>> {
        let store = &self.run.store;
        let is_inside = paths.iter().all(|path| path.starts_with(&directory.worktree.work_dir));
        let scope = if is_inside { directory.step_scope() } else { TreePath::default() };
        let found = directory.worktree.snapshot(&scope)?;
        let covered = store.entries(found.files, paths)?;
        let mut folders = Folders::open(&directory.worktree.repository.root)?;
        let mut ignored = Vec::new();
        for path in paths.iter().filter(|path| !covered.contains_key(*path) && !found.is_uncovered(path)) {
            let Some(stat) = folders.stat(path)? else { continue };
            let is_small = Stamp::of(&stat).size <= MOST_FILE_BYTES && !directory.worktree.coverage().keeps_out(path);
            ignored.extend(mode_of(&stat).filter(|&mode| mode != Mode::Folder && is_small).map(|mode| (path, mode)));
        }
        if ignored.is_empty() {
            return Ok(found);
        }
        let written = store.write_snapshot_with(found.files, &found.head, |writer| {
            let mut edits = Vec::new();
            for (path, mode) in ignored {
                if let Some(content) = folders.read(path, mode)? {
                    edits.push(Edit::PutNew(path.clone(), mode, writer.blob(&content)?));
                }
            }
            Ok((edits, found.uncovered.clone()))
        })?;
        Ok(written.0)
    }

    /// How `HEAD` is to move, if at all. The inner error is why it must not.
    fn plan_head(
        &self,
        repository: &Repository,
        now: &Head,
        dropped: &[Stretch],
        gained: &[Stretch],
    ) -> Result<Result<Option<HeadPlan>, String>> {
        let moves_head = |(start, end): &&Stretch| start.head != end.head;
        let backwards = dropped.iter().rev().filter(moves_head).map(|(start, end)| (&end.head, &start.head));
        let forwards = gained.iter().filter(moves_head).map(|(start, end)| (&start.head, &end.head));
        let moves: Vec<_> = backwards.chain(forwards).collect();
        let Some(&(_, to)) = moves.last().filter(|(_, to)| *to != now) else { return Ok(Ok(None)) };
        let arrivals = std::iter::once(now).chain(moves.iter().map(|&(_, to)| to));
        if let Some((at, (expected, _))) = arrivals.zip(&moves).find(|(at, (from, _))| at != from) {
            let what = if at.branch == expected.branch { "has committed" } else { "has switched branch" };
            return Ok(Err(format!("somebody {what} since the run's commits")));
        }
        if let Some(operation) = repository.unfinished_operation() {
            return Ok(Err(format!("{operation} is under way")));
        }
        let branch_at = match &to.branch {
            Some(branch) => repository.commit_at(branch)?,
            None => None,
        };
        if to.branch.is_some() && to.branch != now.branch && branch_at != to.commit {
            // The steps committed on that branch and then left it. It goes back too, unless it has moved on since.
            let is_steps_own = match branch_at {
                Some(at) => now.commit.is_some_and(|tip| is_ancestor(repository, at, tip)),
                None => true,
            };
            if !is_steps_own {
                return Ok(Err("the branch that the steps left has moved since".into()));
            }
        }
        let moved_tip = if to.branch.is_some() { branch_at } else { now.commit.filter(|_| now.branch.is_none()) };
        if let Some(tip) = moved_tip.filter(|&tip| self.run.store.has(tip).unwrap_or(false))
            && let Some(&oldest) = self.run.store.commits_since(tip, to.commit)?.first()
        {
            let remotes = repository.git("for-each-ref").args(["--count=1", "--format=%(refname:short)", "--contains"]);
            let pushed_to = remotes.arg(oldest).arg("refs/remotes").text()?;
            if !pushed_to.is_empty() {
                return Ok(Err(format!("the run's commits have been pushed to {pushed_to}")));
            }
        }
        repository.await_index()?;
        Ok(Ok(Some(HeadPlan { from: now.clone(), to: to.clone(), branch_at })))
    }

    /// Carries out `plan`, once the log has been moved to the history `new`.
    pub fn finish_rewind(&self, plan: &RewindPlan, new: &SourceHistory, host: &dyn Host) -> Result<()> {
        self.set_states(new.states());
        for wanted in &plan.directories {
            let Some(lease) = self.directory_of(&wanted.checkout) else { continue };
            let mut directory = lease.lock();
            if !directory.is_intact(&self.run) {
                continue;
            }
            directory.last_scan = None;
            match &wanted.changes {
                Some(changes) => {
                    self.restore_files(&mut directory, plan, wanted, changes)?;
                    if let Some(head) = &wanted.head {
                        self.restore_head(&directory, head)?;
                    }
                }
                None => {
                    self.note_saved(plan, &wanted.checkout, wanted.saved, None)?;
                    directory.own(&self.run).map_or(Ok(()), |mut own| own.set_settled(false))?;
                }
            }
        }
        for (checkout, files) in &plan.revived {
            let id = SnapshotId::from(files.as_str());
            if self.state(checkout).is_some_and(|state| state.latest != id) {
                self.record(host, Snapshot { id, checkout: checkout.clone(), ..Snapshot::default() })?;
            }
        }
        host.sync()
    }

    fn note_saved(
        &self,
        plan: &RewindPlan,
        checkout: &CheckoutId,
        snapshot: Oid,
        paths: Option<BTreeSet<TreePath>>,
    ) -> Result<()> {
        let mut all: Vec<Saved> = disk::read_json(&self.run.saved_file())?.unwrap_or_default();
        all.retain(|saved| saved.id != plan.id || saved.checkout != *checkout);
        let (branch, checkout) = (self.branch.clone(), checkout.clone());
        all.push(Saved { id: plan.id, branch, left_head: plan.left_head, checkout, snapshot, paths });
        disk::write_json(&self.run.saved_file(), &all)?;
        self.run.archive(&[snapshot], &[RunSource::REWINDS])
    }

    fn restore_files(
        &self,
        directory: &mut Directory,
        plan: &RewindPlan,
        wanted: &DirectoryPlan,
        changes: &[Change],
    ) -> Result<()> {
        let store = &self.run.store;
        let root = directory.worktree.repository.root.clone();
        let paths: BTreeSet<_> = changes.iter().map(|change| change.path.clone()).collect();
        let noted: Vec<Saved> = disk::read_json(&self.run.saved_file())?.unwrap_or_default();
        let noted = noted.into_iter().find(|saved| saved.id == plan.id && saved.checkout == wanted.checkout);
        let mut saved = store.tree(noted.map_or(wanted.saved, |saved| saved.snapshot).as_str())?;
        // A file that is edited while this goes on is saved again, and the rest starts over.
        loop {
            let mut folders = Folders::open(&root)?;
            paths.iter().for_each(|path| folders.remove_draft(path));
            let stamps = folders.stamps(&paths)?;
            let found = self.snapshot_with(directory, &paths)?;
            let now = store.entries(found.files, &paths)?;
            let due = changes.iter().filter(|it| now.get(&it.path) != it.new.as_ref() && !found.is_uncovered(&it.path));
            let mut due: Vec<_> =
                due.map(|change| Change { old: now.get(&change.path).copied(), ..change.clone() }).collect();
            let blocked = folders.blocked(&due)?;
            due.retain(|change| !blocked.contains(&change.path));
            let files =
                store.write_tree(saved.files, Edit::setting(due.iter().map(|change| (&change.path, change.old))))?;
            if files != saved.files {
                saved = store.write_snapshot(files, Vec::new(), &saved.head, &saved.uncovered)?;
            }
            self.note_saved(plan, &wanted.checkout, saved.id, Some(paths.clone()))?;
            let is_untouched = |change: &Change, stamp| stamps.get(&change.path) == Some(&stamp);
            if write_changes(store, &root, &due, (Owner::Person, &directory.worktree.work_dir), &is_untouched)?
                .is_some()
            {
                return Ok(());
            }
        }
    }

    fn restore_head(&self, directory: &Directory, HeadPlan { from, to, branch_at }: &HeadPlan) -> Result<()> {
        const WHY: &str = "hyperchart: rewind";
        let store = &self.run.store;
        let repository = &directory.worktree.repository;
        if directory.slot.is_some() {
            Template::of(store).restore_settings(repository)?;
        }
        let now = repository.head()?;
        if now != *from && now != *to {
            return Ok(());
        }
        if let Some(commit) = to.commit {
            store.export(repository, commit, from.commit)?;
        }
        if let Some(branch) = &to.branch
            && *branch_at != to.commit
            && repository.commit_at(branch)? == *branch_at
        {
            repository.move_ref(Some(branch), *branch_at, to.commit, WHY)?;
        }
        if repository.head()? != *to {
            repository.attach_head(to, WHY)?;
        }
        repository.update_index(&store.changes(store.files_of(from.commit)?, store.files_of(to.commit)?)?)
    }
}

fn is_ancestor(repository: &Repository, older: Oid, newer: Oid) -> bool {
    repository.git("merge-base").arg("--is-ancestor").arg(older).arg(newer).succeeds().unwrap_or(false)
}
