//! The checkout of an item whose jobs another worker does, as the run's writer and as that worker see it.
//!
//! The writer gives the checkout its first snapshot and takes its merges. In between it has only the snapshots, which the
//! worker archives. A worker has the checkouts of items alone, without their parents.

use super::branch::{BranchSource, Host};
use super::checkout::{Slot, has_includes};
use super::run::RunSource;
use crate::error::source::Result;
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Seq, Snapshot};
use hyperchart::machine::CheckoutSpec;
use std::sync::PoisonError;

impl RunSource {
    /// Takes a number that no directory on this machine will have.
    pub fn reserve_slot(&self) -> Result<u32> {
        Ok(Slot::create(self, &Str::default(), &CheckoutId::default(), None)?.number)
    }

    /// The numbers that have been taken so, highest first.
    pub fn reserved_slots(&self) -> Result<Vec<u32>> {
        Ok(Slot::all(self)?.iter().rev().filter(|slot| slot.branch.is_empty()).map(|slot| slot.number).collect())
    }
}

impl BranchSource {
    /// Gets the last of `specs` ready to be worked in on another machine, unless it has files that no snapshot could
    /// take there. Says whether it did.
    pub fn send_away(&self, specs: &[CheckoutSpec], host: &dyn Host) -> Result<bool> {
        let Some((own, outer)) = specs.split_last() else { return Ok(false) };
        let parent = self.lease(outer)?;
        if self.state(&own.id).is_none() {
            self.open_from_parent(&own.id, &parent, host)?;
        }
        let Some(state) = self.state(&own.id) else { return Ok(false) };
        let repository = parent.lock().worktree.repository.clone();
        if has_includes(&repository)? || !self.run.store.tree(&state.base)?.uncovered.is_empty() {
            return Ok(false);
        }
        if let Some(lease) = self.directory_of(&own.id) {
            self.observe_edits(&own.id, host)?;
            if let Some(mut own) = lease.lock().own(&self.run) {
                own.set_settled(false)?;
            }
            drop(lease);
            self.give_up_directory(&own.id);
        }
        Ok(true)
    }

    /// Records a snapshot that another worker has taken and archived.
    pub fn adopt(&self, snapshot: Snapshot, host: &dyn Host) -> Result<()> {
        if self.state(&snapshot.checkout).is_none_or(|state| state.latest != snapshot.id) {
            self.run.fetch()?;
        }
        self.record(host, snapshot)
    }

    /// Whether the visit that began at `invoke` was at work in `checkout` when the last runner ended, and its edits
    /// since its last snapshot are gone.
    pub fn has_lost_step(&self, checkout: &CheckoutId, invoke: Seq) -> bool {
        self.lost_steps.lock().unwrap_or_else(PoisonError::into_inner).contains(&(checkout.clone(), invoke))
    }
}

#[cfg(feature = "postgres")]
mod on_worker {
    use super::super::archive;
    use super::super::branch::Lease;
    use super::super::disk;
    use super::*;
    use hyperchart::log::{SnapshotId, SourceState};
    use std::path::Path;
    use std::sync::Arc;

    impl RunSource {
        /// Empties the directory of a worker's items of all but their checkouts and the content that those refer to,
        /// so that the items of another run can have them.
        pub fn keep_only_checkouts(dir: &Path) -> Result<()> {
            let store = dir.join(Self::STORE);
            let kept = [store.clone(), dir.join(Self::CHECKOUTS), dir.join("processes.lock")];
            for folder in [dir, store.parent().unwrap_or(dir)] {
                let others = disk::list(folder)?.into_iter().filter(|path| !kept.iter().any(|it| it.starts_with(path)));
                others.into_iter().try_for_each(|path| disk::remove(&path))?;
            }
            let of_one_run = [Self::BEGINNING, archive::NOTES, "template", "shallow"];
            of_one_run.iter().try_for_each(|name| disk::remove(&store.join(name)))
        }

        /// Removes the directory of a worker's items, whatever builds have left in it.
        pub fn remove_checkouts(dir: &Path) -> Result<()> {
            disk::remove(dir)
        }
    }

    impl BranchSource {
        /// The directories in which a worker does the jobs of the items of `branch`.
        pub fn for_items(run: Arc<RunSource>, branch: &Str) -> Result<Self> {
            let source = Self::open(run, branch, None, Default::default())?;
            for lease in source.directories() {
                // Whatever it holds, the log has gone on since.
                if let Some(slot) = &mut lease.lock().slot {
                    slot.is_settled = false;
                }
            }
            Ok(source.without_parents())
        }

        /// Gives the last of `specs`, whose snapshots are `state`, a directory. The one that it had is trusted only if
        /// it was `left_with` the same files. `is_live` says which other checkouts keep theirs.
        pub fn receive(
            &self,
            specs: &[CheckoutSpec],
            state: SourceState,
            left_with: Option<&SnapshotId>,
            is_live: impl Fn(&CheckoutId) -> bool,
        ) -> Result<Lease> {
            let is_current = left_with == Some(&state.latest);
            self.run.fetch()?;
            self.sort_directories(is_live);
            let lease = self.lease(specs)?;
            self.set_state(lease.checkout(), Some(state));
            if let (Some(slot), false) = (&mut lease.lock().slot, is_current) {
                slot.is_settled = false;
            }
            Ok(lease)
        }

        /// Ends a job in the checkout that `lease` has. Gives its latest snapshot, and whether that leaves files out.
        pub fn hand_back(&self, lease: Lease) -> Result<Option<(SnapshotId, bool)>> {
            let latest = self.latest(&lease.checkout());
            // With no snapshots to compare it to, nothing is recorded of the directory when another checkout gets it.
            self.set_state(lease.checkout(), None);
            Ok(latest?.map(|latest| (latest.snapshot_id(), !latest.uncovered.is_empty())))
        }
    }
}
