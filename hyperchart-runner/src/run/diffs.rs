//! What a run has changed in its source. Looking takes no lock, and works while the run goes on.

use super::{Diff, Gate, Run};
use crate::error::{NoSnapshots, Result, RewindError, SourceError};
use crate::workspace::source::{RunSource, SourceHistory};
use crate::workspace::{SnapshotConfig, Workspace, stored_snapshots};
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Fact, Occasion, Seq, Snapshot, SnapshotId, StatePath};
use hyperchart::machine::{Export, Job, Machine};
use std::collections::HashMap;
use std::sync::Arc;

/// Whose changes a diff shows.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ChangesOf {
    /// All that the branch's steps and merges have changed in its own directory, without a person's edits there.
    #[default]
    Branch,
    /// The last visit to a state, a container or a map's item, by its instance or template path.
    State(String),
    /// One visit to an action, by the record that began it.
    Visit(Seq),
    /// All that has been done in an own checkout, merged or not.
    Checkout(CheckoutId),
}

/// Which diff to give.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiffOptions {
    /// Whose changes.
    pub of: ChangesOf,
    /// The record as of which; by default, this moment, with what steps that are at work have done so far.
    pub at: Option<Seq>,
    /// Another branch. The diff then leads from the files as they were left there to those on this one.
    pub against: Option<Str>,
}

type Stretches = Vec<(SnapshotId, SnapshotId)>;

impl Run {
    /// Whether it has snapshots of its source.
    pub fn has_snapshots(&self) -> bool {
        RunSource::exists(self.store())
    }

    /// The question that `job` puts, with the patches that it names on this machine.
    pub(super) fn gate(&self, branch: &Str, machine: &Machine, job: &Job) -> Gate {
        // Without them the question can still be read, and answered.
        _ = self.fetch_exports(branch, || machine.exports_for(job));
        Gate::new(self.id(), branch, job)
    }

    /// Writes the patches and files that a person is `shown`, if only another machine has written them.
    pub(super) fn fetch_exports(&self, branch: &str, shown: impl FnOnce() -> Vec<Export>) -> Result<()> {
        let mut missing = if self.has_workers() { shown() } else { Vec::new() };
        missing.retain(|export| !std::path::Path::new(export.path.as_str()).exists());
        match if missing.is_empty() { None } else { stored_snapshots(&self.stored)? } {
            Some(stored) => Workspace::new(&self.stored, branch, self.dir()).write_exports(&stored, &missing),
            None => Ok(()),
        }
    }

    /// What `branch`, or a part of it, has changed in the source.
    pub fn diff(&self, branch: &str, options: &DiffOptions) -> Result<Diff> {
        let own = self.work(branch, &options.of, options.at)?;
        let stretches = match &options.against {
            None => own,
            Some(other) => {
                let theirs = self.work(other, &options.of, None)?;
                match (theirs.last(), own.last()) {
                    (Some((_, theirs)), Some((_, own))) => vec![(theirs.clone(), own.clone())],
                    (Some((before, after)), None) => vec![(after.clone(), before.clone())],
                    (None, _) => own,
                }
            }
        };
        self.diff_of(&stretches)
    }

    /// The changes from one of its snapshots to another, as its records name them.
    pub fn diff_between(&self, from: &SnapshotId, to: &SnapshotId) -> Result<Diff> {
        self.diff_of(&[(from.clone(), to.clone())])
    }

    fn diff_of(&self, stretches: &[(SnapshotId, SnapshotId)]) -> Result<Diff> {
        let elsewhere = || SourceError::from(NoSnapshots::Elsewhere(self.dir().join(RunSource::STORE)));
        let stored = stored_snapshots(&self.stored)?.ok_or_else(elsewhere)?;
        if !stretches.iter().all(|(before, after)| stored.holds(before) && stored.holds(after)) {
            return Err(elsewhere().into());
        }
        Ok(stored.diff(stretches)?)
    }

    /// The stretches of work in which `changes` were made.
    fn work(&self, branch: &str, changes: &ChangesOf, at: Option<Seq>) -> Result<Stretches> {
        let follower = self.follow_with::<SourceHistory>(branch, at)?;
        let mut history = follower.observer().clone();
        if history.latest().is_none() {
            // The first snapshot comes just after the first record.
            return match at {
                Some(_) => self.work(branch, &ChangesOf::Branch, None).map(|_| Vec::new()),
                None => Err(SourceError::from(self.why_no_snapshots(follower.machine())?).into()),
            };
        }
        if at.is_none() {
            let workspace = Workspace::of(&self.stored, follower.log().index().branch(branch)?)?;
            add_unrecorded_work(&mut history, &workspace, follower.machine(), changes)?;
        }
        let whole = |checkout: &CheckoutId| history.states().remove(checkout).map(|state| (state.origin, state.latest));
        Ok(match changes {
            ChangesOf::Branch => Vec::from_iter(whole(&CheckoutId::default())),
            ChangesOf::Checkout(checkout) => Vec::from_iter(whole(checkout)),
            ChangesOf::Visit(invoke) => {
                history.snapshots.retain(|(_, snapshot)| snapshot.invoke == Some(*invoke));
                let state = history.snapshots.first().and_then(|(_, snapshot)| snapshot.state.as_ref());
                state.map(|state| history.work_of(state, *invoke)).unwrap_or_default()
            }
            ChangesOf::State(path) => {
                let visit = self.last_visit(branch, at, path, follower.machine())?;
                let (state, entered) = visit.ok_or_else(|| RewindError::NeverThere(path.clone()))?;
                history.work_of(&state, entered)
            }
        })
    }

    fn why_no_snapshots(&self, machine: &Machine) -> Result<NoSnapshots> {
        let dir = self.meta()?.work_dir.unwrap_or_default();
        Ok(SnapshotConfig::of(&self.stored).why_none(machine.program(), &dir, self.has_workers()))
    }

    /// The instance that `path` means, and the first record of an action in the last visit to it.
    fn last_visit(
        &self,
        branch: &str,
        at: Option<Seq>,
        path: &str,
        like: &Machine,
    ) -> Result<Option<(StatePath, Seq)>> {
        type Visits = HashMap<(StatePath, u64), Seq>;
        let new = || (Machine::new(Arc::clone(like.program())), Visits::new());
        let (_, visits) = self.log().fold(branch, at, new, |(machine, visits), record| {
            _ = machine.apply(record);
            if let Fact::Invoked { action, .. } = &record.fact
                && action.state.is_under(path)
                && let Some(entry) = machine.entry_around(&action.state, path)
            {
                visits.entry(entry).or_insert(record.seq);
            }
        })?;
        Ok(visits.into_iter().map(|((state, _), entered)| (state, entered)).max_by_key(|(_, entered)| *entered))
    }
}

/// Adds what the steps that are at work, or were when their runner was killed, have done so far. In a checkout that the
/// whole branch works in, a person's edits count too, since `apply` takes them.
fn add_unrecorded_work(
    history: &mut SourceHistory,
    workspace: &Workspace,
    machine: &Machine,
    changes: &ChangesOf,
) -> Result<()> {
    let mut open_steps = machine.open_steps();
    open_steps.retain(|step| match changes {
        ChangesOf::Branch => step.checkout.is_root(),
        ChangesOf::Checkout(checkout) => step.checkout == *checkout,
        ChangesOf::Visit(invoke) => step.invoke == *invoke,
        ChangesOf::State(path) => step.state.is_under(path),
    });
    let has_own_root = workspace.is_made_by_run() && *changes == ChangesOf::Branch;
    if open_steps.is_empty() && !has_own_root {
        return Ok(());
    }
    let Some(source) = workspace.open_source(&[history])? else { return Ok(()) };
    let mut found = Vec::new();
    for step in source.run().at_work(workspace.branch(), &open_steps)? {
        found.extend(source.peek(&step.checkout)?.map(|id| Snapshot {
            when: Occasion::After,
            id,
            checkout: step.checkout.clone(),
            state: Some(step.state.clone()),
            invoke: Some(step.invoke),
            before: Some(step.before.clone()),
            ..Snapshot::default()
        }));
    }
    if has_own_root && found.is_empty() {
        found.extend(source.peek(&CheckoutId::default())?.map(|id| Snapshot { id, ..Snapshot::default() }));
    }
    history.snapshots.extend(found.into_iter().map(|snapshot| (Seq::MAX, snapshot)));
    Ok(())
}
