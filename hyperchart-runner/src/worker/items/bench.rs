//! What a worker has set up for the jobs of one branch's items: its chart, its agents and its checkouts.

use super::WorkerContext;
use super::directory::ItemDirectory;
use crate::agents::Agents;
use crate::blocking::blocking;
use crate::engine::protocol::{Order, decode};
use crate::error::{NoSnapshots, Result, SourceError};
use crate::jobs::RunResources;
use crate::run::Run;
use crate::store::layout;
use crate::store::postgres::{ItemClaim, ItemClaims};
use crate::workspace::source::{BranchSource, Lease};
use crate::workspace::{Workspace, stored_snapshots};
use hyperchart::log::{CheckoutId, Seq, SnapshotId};
use hyperchart::machine::Program;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::OnceCell;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Bench {
    pub run: Run,
    pub program: Arc<Program>,
    pub agents: Agents,
    pub resources: Arc<RunResources>,
    pub workspace: Arc<Workspace>,
    pub source: Arc<BranchSource>,
    /// For each checkout whose last job here ended in order: the snapshot of what its directory holds, and that job's
    /// [`Order::pinned_by_writer`].
    left_with: Mutex<HashMap<CheckoutId, (SnapshotId, Seq)>>,
    directory: ItemDirectory,
}

/// A run's chart and choices can change only when it gets another writer, so a bench serves the jobs of one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct BenchKey {
    run_id: String,
    branch: String,
    locks: [i64; 3],
}

/// A bench, which is set up by the first job that needs it. It is idle while nobody else has this.
pub(super) type SharedBench = Arc<OnceCell<Bench>>;

/// All the benches of one worker.
pub(super) struct Benches {
    pub context: Arc<WorkerContext>,
    claims: ItemClaims,
    open: Mutex<HashMap<BenchKey, SharedBench>>,
}

impl Benches {
    pub fn new(context: Arc<WorkerContext>, claims: ItemClaims) -> Self {
        Self { context, claims, open: Mutex::default() }
    }

    /// The bench for `claim`, which has been set up.
    pub async fn for_claim(self: &Arc<Self>, claim: &Arc<ItemClaim>) -> Result<SharedBench> {
        let key = BenchKey { run_id: claim.run_id.clone(), branch: claim.branch.clone(), locks: claim.locks };
        let shared = lock(&self.open).entry(key).or_default().clone();
        let (benches, claim) = (self.clone(), claim.clone());
        shared.get_or_try_init(|| blocking(move || benches.set_up(&claim))).await?;
        Ok(shared)
    }

    /// Closes the idle benches that are `unwanted`, which frees their directories.
    fn close_idle(&self, unwanted: impl Fn(&BenchKey) -> bool) {
        lock(&self.open).retain(|key, bench| Arc::strong_count(bench) > 1 || !unwanted(key));
    }

    pub fn tidy(&self) {
        self.close_idle(|_| true);
        if let Err(error) = ItemDirectory::remove_old(&self.claims) {
            self.context.say(&format!("cannot remove the old checkouts of items: {error}"));
        }
    }

    fn set_up(&self, claim: &ItemClaim) -> Result<Bench> {
        let Order { project, project_dir, .. } = decode(&claim.job, Path::new(""))?;
        let runs: HashSet<_> = lock(&self.open).keys().map(|key| key.run_id.clone()).collect();
        let is_busy = |run_id: &String| *run_id != claim.run_id && self.claims.has_items(run_id).unwrap_or(true);
        let busy: HashSet<_> = runs.into_iter().filter(is_busy).collect();
        self.close_idle(|key| !busy.contains(&key.run_id) && (key.run_id != claim.run_id || key.locks != claim.locks));

        let directory = ItemDirectory::take(&self.claims, &format!("{}-{project}", claim.chart), &claim.run_id)?;
        let run = Run::new(self.context.runner.clone(), claim.run_in(directory.path.clone()));
        run.stored.outwait_processes()?;
        let (chart, _) = self.context.chart_for(&run, &claim.chart, claim.revision.as_ref())?;
        let (program, branch) = (run.stored.program(&chart), claim.branch.as_str().into());
        let snapshots = stored_snapshots(&run.stored)?.ok_or(SourceError::Needed(NoSnapshots::NoGit))?;
        let options = &self.context.worker.options;
        let (agents, resources) = run.prepare_for_items(&chart, &program, &claim.branch, project_dir, options)?;
        Ok(Bench {
            source: Arc::new(BranchSource::for_items(snapshots, &branch)?),
            workspace: Arc::new(Workspace::in_checkout(&run.stored, &branch, run.stored.inner_work_dir(&branch))),
            run,
            program,
            agents,
            resources,
            left_with: Mutex::default(),
            directory,
        })
    }
}

impl Bench {
    /// Gives the checkout of `order` a directory: the one that it had, or else that of an item which has ended.
    pub fn take_checkout(&self, order: &Order) -> Result<Lease> {
        let (branch, checkout) = (self.workspace.branch(), order.spec.checkout());
        let left_with = lock(&self.left_with).remove(&checkout);
        let live = match (&left_with, self.run.store().items()) {
            (None, Some(items)) => Some(items.places(branch)?),
            _ => None,
        };
        // An item that waits for its merge or for a person keeps its directory, since it may come back.
        let live = live.map(|all| all.into_iter().map(|place| place.name).collect::<HashSet<_>>());
        let is_live = |other: &CheckoutId| live.as_ref().is_none_or(|live| live.contains(&layout::item(branch, other)));
        lock(&self.left_with).retain(|other, _| is_live(other));
        let left_with = left_with.filter(|(_, pinned)| *pinned == order.pinned_by_writer).map(|(latest, _)| latest);
        Ok(self.source.receive(&order.spec.checkouts, order.checkout.clone(), left_with.as_ref(), is_live)?)
    }

    /// Ends the job of `order`. Its directory is trusted for the next only if it `is_in_order`.
    pub fn leave_checkout(&self, lease: Lease, order: &Order, is_in_order: bool) -> Result<()> {
        let Some((latest, has_large_files)) = self.source.hand_back(lease)? else { return Ok(()) };
        if is_in_order {
            lock(&self.left_with).insert(order.spec.checkout(), (latest, order.pinned_by_writer));
        }
        if has_large_files { self.directory.keep() } else { Ok(()) }
    }
}
