//! What the snapshots of one history say: who changed what, and whether that has gone anywhere.

use super::git::{FileChange, Mode, Oid};
use super::run::RunSource;
use crate::error::source::Result;
use crate::history::Observer;
use hyperchart::log::{CheckoutId, Fact, Occasion, Record, Seq, Snapshot, SnapshotId, SourceState, StatePath};
use hyperchart::machine::{Machine, Program};
use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::sync::Arc;

/// The snapshot records of one history.
#[derive(Clone, Debug, Default)]
pub(crate) struct SourceHistory {
    pub snapshots: Vec<(Seq, Snapshot)>,
}

/// The changes from one state of the source to another. It reads the run's store, and nothing else.
#[derive(Clone)]
pub struct Diff {
    run: Arc<RunSource>,
    from: Oid,
    to: Oid,
}

impl Diff {
    /// Each file that differs, with its counts of lines, sorted by path.
    pub fn files(&self) -> Result<Vec<FileChange>> {
        self.run.store.counted_changes(self.from, self.to)
    }

    /// Names it. Two diffs have the same id if they lead from the same files to the same files.
    pub fn id(&self) -> String {
        format!("{}-{}", self.from, self.to)
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.from == self.to
    }

    /// Writes all of it as a patch that `git apply` takes.
    pub fn write_patch(&self, out: &mut dyn Write) -> Result<()> {
        self.run.store.write_patch(self.from, self.to, None, "--binary", out)
    }

    /// The patch of one of its [`files`](Self::files), for a person to read: with `context` lines around each change,
    /// and without the content of a binary file.
    pub fn patch_of(&self, file: &FileChange, context: u32) -> Result<Vec<u8>> {
        let mut patch = Vec::new();
        let options = format!("--unified={}", context.min(i32::MAX as u32 / 4));
        self.run.store.write_patch(self.from, self.to, Some(&file.exact_path), &options, &mut patch)?;
        Ok(patch)
    }

    /// The bytes of one of its files before the changes; `None` if it has been added. A link's are its target.
    pub fn old_content(&self, file: &FileChange) -> Result<Option<Vec<u8>>> {
        self.content(self.from, file)
    }

    /// The same after the changes; `None` if it has been deleted.
    pub fn new_content(&self, file: &FileChange) -> Result<Option<Vec<u8>>> {
        self.content(self.to, file)
    }

    fn content(&self, tree: Oid, file: &FileChange) -> Result<Option<Vec<u8>>> {
        let entry = self.run.store.entries(tree, &[file.exact_path.clone()].into())?.into_values().next();
        entry.filter(|entry| entry.mode != Mode::Submodule).map(|entry| self.run.store.read(entry.oid)).transpose()
    }

    /// The paths that differ, as a step in the working directory would write them.
    pub(crate) fn paths(&self) -> Result<Vec<String>> {
        Ok(self.run.as_steps_see(self.run.store.changes(self.from, self.to)?.iter().map(|change| &change.path)))
    }
}

impl std::fmt::Debug for Diff {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Diff({}..{})", self.from, self.to)
    }
}

impl RunSource {
    /// What some stretches of work in one directory did together, without what others did between them.
    /// Each is the snapshot before it and the one after.
    pub fn diff(self: &Arc<Self>, stretches: &[(SnapshotId, SnapshotId)]) -> Result<Diff> {
        let files = |id: &SnapshotId| self.store.tree(id).map(|tree| tree.files);
        let (mut from, mut to) = (self.store.empty_tree(), self.store.empty_tree());
        for (before, after) in stretches {
            from = self.store.carry_over(from, to, files(before)?)?;
            to = files(after)?;
        }
        Ok(Diff { run: self.clone(), from, to })
    }
}

impl Observer for SourceHistory {
    fn new(_: &Arc<Program>) -> Self {
        Self::default()
    }

    fn see(&mut self, record: &Record, _: Option<&Machine>) {
        if let Fact::Snapshot(snapshot) = &record.fact {
            self.snapshots.push((record.seq, (**snapshot).clone()));
        }
    }
}

impl SourceHistory {
    /// The latest snapshot of the branch's own directory.
    pub fn latest(&self) -> Option<&SnapshotId> {
        self.snapshots.iter().rfind(|(_, snapshot)| snapshot.checkout.is_root()).map(|(_, snapshot)| &snapshot.id)
    }

    pub fn of<'a>(&'a self, checkout: &'a CheckoutId) -> impl DoubleEndedIterator<Item = &'a (Seq, Snapshot)> {
        self.snapshots.iter().filter(move |(_, snapshot)| snapshot.checkout == *checkout)
    }

    pub fn states(&self) -> HashMap<CheckoutId, SourceState> {
        let mut states = HashMap::new();
        for (_, snapshot) in &self.snapshots {
            states.entry(snapshot.checkout.clone()).or_insert_with(|| SourceState::new(&snapshot.id)).update(snapshot);
        }
        states
    }

    /// How many snapshots it has in common with `other`, which come first in both.
    pub fn shared_with(&self, other: &Self) -> usize {
        self.snapshots.iter().zip(&other.snapshots).take_while(|((ours, _), (theirs, _))| ours == theirs).count()
    }

    /// The work of the visit to `state`, or to an item, that began at the record `entered`.
    pub fn work_of(&self, state: &StatePath, entered: Seq) -> Vec<(SnapshotId, SnapshotId)> {
        let recent = || self.snapshots.iter().filter(|(seq, _)| *seq > entered).map(|(_, snapshot)| snapshot);
        if let Some(own) = recent().rfind(|snapshot| snapshot.checkout.owner == *state) {
            return self.states().remove(&own.checkout).map(|state| (state.origin, state.latest)).into_iter().collect();
        }
        let is_inside = |snapshot: &&Snapshot| {
            snapshot.invoke.is_some_and(|invoke| invoke >= entered)
                && snapshot.state.as_ref().is_some_and(|inner| inner.is_under(state.as_str()))
                && !snapshot.checkout.owner.is_under(state.as_str())
        };
        // A merge's own work is what it lands, and not what its guard does in the checkout.
        let Some(checkout) = recent().filter(is_inside).map(|it| &it.checkout).min_by_key(|it| it.owner.as_str().len())
        else {
            return Vec::new();
        };
        let mut stretches: Vec<(SnapshotId, SnapshotId)> = Vec::new();
        let mut open_steps = 0usize;
        for snapshot in recent().filter(is_inside).filter(|snapshot| snapshot.checkout == *checkout) {
            let start = snapshot.before.as_ref().unwrap_or(&snapshot.id);
            match stretches.last_mut() {
                // Steps that overlap make one stretch.
                Some(last) if open_steps > 0 || last.1 == *start => last.1 = snapshot.id.clone(),
                _ if snapshot.when == Occasion::Updated => continue,
                _ => stretches.push((start.clone(), snapshot.id.clone())),
            }
            match snapshot.when {
                Occasion::Before => open_steps += 1,
                Occasion::After => open_steps = open_steps.saturating_sub(1),
                _ => {}
            }
        }
        stretches
    }

    /// The own checkouts that hold changes which no merge has landed. The other items of a map from which one was
    /// chosen have been passed over on purpose, and are not among them.
    pub fn unmerged(&self) -> Vec<CheckoutId> {
        let mut unmerged: Vec<CheckoutId> = Vec::new();
        let mut chosen_from = HashSet::new();
        for (_, snapshot) in &self.snapshots {
            if let (Some(from), Some(merge)) = (&snapshot.from, &snapshot.state) {
                unmerged.retain(|checkout| checkout != from);
                if !merge.is_under(from.owner.as_str()) {
                    chosen_from.insert((from.owner.template(), from.entered));
                }
            }
            // A change that no step or merge accounts for is a person's.
            let is_persons =
                snapshot.when == Occasion::Updated && snapshot.state.is_none() && snapshot.notes.is_empty();
            let is_work = snapshot.changes.is_some() || is_persons;
            if is_work && !snapshot.checkout.is_root() && !unmerged.contains(&snapshot.checkout) {
                unmerged.push(snapshot.checkout.clone());
            }
        }
        unmerged.retain(|checkout| !chosen_from.contains(&(checkout.owner.template(), checkout.entered)));
        unmerged
    }
}
