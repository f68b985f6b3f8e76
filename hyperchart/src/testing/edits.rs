//! Changes to the source, as names of files alone.

use super::Sim;
use crate::log::{CheckoutId, Occasion, Snapshot, SnapshotId};
use crate::machine::{Changed, ExportContent, Job, WorkSpec};
use crate::{Object, Value};
use std::collections::BTreeMap;

/// The made-up snapshots of a run. Each has, for every file that has been edited, the number of its last edit.
#[derive(Clone, Default)]
pub(super) struct Trees(Vec<BTreeMap<String, usize>>);

impl Trees {
    fn get(&self, id: &SnapshotId) -> BTreeMap<String, usize> {
        id.parse().ok().and_then(|index: usize| self.0.get(index)).cloned().unwrap_or_default()
    }

    fn with_edits(&mut self, id: &SnapshotId, paths: Vec<String>) -> SnapshotId {
        let number = self.0.len();
        let mut tree = self.get(id);
        tree.extend(paths.into_iter().map(|path| (path, number)));
        self.0.push(tree);
        number.to_string().into()
    }

    fn changed(&self, from: &SnapshotId, to: &SnapshotId) -> Vec<String> {
        let before = self.get(from);
        self.get(to).into_iter().filter(|(path, edit)| before.get(path) != Some(edit)).map(|(path, _)| path).collect()
    }
}

impl<C> Sim<C> {
    /// Has a pending action change these files of its checkout, so that `changed(…)` gives them.
    /// A merge that is answered with `Merged` carries them to the parent.
    #[track_caller]
    pub fn edit<P: Into<String>>(&mut self, state: &str, paths: impl IntoIterator<Item = P>) -> &mut Self {
        let job = self.job(state).clone();
        self.record_edits(&job, job.checkout(), Occasion::After, paths.into_iter().map(Into::into).collect());
        self
    }

    /// The changed paths in the patch at `path`, which is a value of `diff(…)`.
    #[track_caller]
    pub fn files_in_diff(&self, path: &str) -> Vec<String> {
        match self.machine.exports_in(&path.into()).pop().map(|export| export.content) {
            Some(ExportContent::Patch(Some((from, to)))) => self.trees.changed(&from, &to),
            Some(ExportContent::Patch(None)) => Vec::new(),
            _ => self.stuck(format_args!("`{path}` is no value of `diff(…)`")),
        }
    }

    /// Gives some arguments other values from here on, as a fork or a rewind with `name=value` does.
    #[track_caller]
    pub fn change_arg(&mut self, name: &str, value: impl serde::Serialize) -> &mut Self {
        let changed = Object::from_iter([(name, super::encoded(&value))]);
        if let Err(error) = self.turn(|machine, turn| machine.change_args(&changed, turn)) {
            self.stuck(format_args!("the argument cannot be changed: {error}"));
        }
        self.crash()
    }

    #[track_caller]
    pub(super) fn changed_paths(&self, changed: &Changed) -> Value {
        match changed.select(&self.files_in_diff(&changed.patch)) {
            Ok(value) => value,
            Err(error) => self.stuck(format_args!("`changed(…)` cannot be read: {error}")),
        }
    }

    /// Gives the target of a merge that has landed the edits of its source.
    pub(super) fn land_edits(&mut self, job: &Job) {
        let WorkSpec::Merge(merge) = &job.work else { return };
        let Some(source) = merge.source.last().and_then(|source| self.machine.source(&source.id)) else { return };
        let paths = self.trees.changed(&source.base, &source.latest);
        let target = merge.target.last().map(|target| target.id.clone()).unwrap_or_default();
        self.record_edits(job, target, Occasion::Landed, paths);
    }

    fn record_edits(&mut self, job: &Job, checkout: CheckoutId, when: Occasion, paths: Vec<String>) {
        let latest = self.machine.source(&checkout).map(|source| source.latest.clone());
        let before = latest.unwrap_or_else(|| "untouched".into());
        let about =
            Snapshot { checkout, state: Some(job.state.clone()), invoke: Some(job.invoke), ..Snapshot::default() };
        let first = if when == Occasion::After { Occasion::Before } else { Occasion::Updated };
        let after = self.trees.with_edits(&before, paths);
        let snapshots = [
            Snapshot { when: first, id: before.clone(), ..about.clone() },
            Snapshot { when, id: after, before: Some(before), ..about },
        ];
        for snapshot in snapshots {
            self.turn(|machine, turn| machine.record_snapshot(snapshot, turn)).expect("a job's checkout exists");
        }
    }
}
