//! Has the workers of a store do the jobs of a run's items, so that one run can use many machines.
//!
//! The engine stays the log's one writer. It still has a task for each job, which posts the job, stands in for it
//! towards the engine, and ends only once nothing of the job runs anywhere. So cancelling, deadlines and the order of
//! attempts work as they do for any job.

mod posted_job;
pub(crate) mod protocol;

use crate::blocking::blocking;
use crate::error::Result;
use crate::store::{ItemNews, ItemQueue, RunStore, StoreError, StoreResult, Ticket, layout};
use hyperchart::Str;
use hyperchart::log::{CheckoutId, Seq};
use hyperchart::machine::Machine;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::{Notify, OwnedMutexGuard, mpsc};

pub(super) use posted_job::perform;

/// How often news is asked for without a notification. The end of a worker's lease brings none.
const POLL: Duration = Duration::from_millis(500);

/// The items of one run that are left to workers.
pub(super) struct Spread {
    store: Arc<dyn RunStore>,
    wakeup: Arc<Notify>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    items: HashMap<(Str, CheckoutId), Arc<tokio::sync::Mutex<Item>>>,
    /// For each job that is out: how many of its messages have been read, and who takes its news.
    posted: HashMap<Ticket, (i64, mpsc::UnboundedSender<ItemNews>)>,
    /// The names of items for the next [`ItemQueue::release`].
    paused: Vec<String>,
    ended: Vec<String>,
    /// The numbers for checkouts that no item has now. Absent until those of earlier runners have been found.
    free_slots: Option<Vec<u32>>,
    /// Set once news can no longer be had.
    failure: Option<StoreError>,
    is_broken: bool,
}

/// A live item. Whoever has its lock does its one job.
#[derive(Default)]
pub(super) struct Item {
    /// Its `HYPERCHART_CHECKOUT_SLOT`, once it has gone to a worker.
    slot: Option<u32>,
    /// Whether it has files that cannot follow it, and so stays with the run.
    stays: bool,
    /// See [`protocol::Order::pinned_by_writer`].
    pinned_by_writer: Seq,
}

impl Spread {
    /// `None` if the store has no workers for items.
    pub fn start(store: &Arc<dyn RunStore>, runtime: &Handle) -> Result<Option<Arc<Self>>> {
        let Some(queue) = store.items() else { return Ok(None) };
        let spread = Arc::new(Self { store: store.clone(), wakeup: queue.wakeup()?, table: Mutex::default() });
        runtime.spawn(Self::pass_on_news(Arc::downgrade(&spread), spread.wakeup.clone()));
        Ok(Some(spread))
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a request of the store.
    async fn ask<T: Send + 'static>(
        &self,
        request: impl FnOnce(&dyn ItemQueue) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let store = self.store.clone();
        blocking(move || request(store.items().expect("a store keeps the queue that it had at the start"))).await
    }

    /// Waits until no other job of the item is at work. The engine stops waiting for a function that was cancelled.
    pub async fn turn(&self, branch: &Str, checkout: CheckoutId) -> OwnedMutexGuard<Item> {
        let item = self.table().items.entry((branch.clone(), checkout)).or_default().clone();
        item.lock_owned().await
    }

    /// Notes that the item's next job is done by the run's own worker, so that its slot elsewhere is free.
    pub fn pause(&self, branch: &str, checkout: &CheckoutId) {
        self.table().paused.push(layout::item(branch, checkout));
        self.wakeup.notify_one();
    }

    /// Forgets the items of `branch` that have ended, and have no job left. Does no I/O.
    pub fn sort_items(&self, branch: &Str, machine: &Machine) {
        let table = &mut *self.table();
        let has_ended = |(of, checkout): &(Str, CheckoutId), item: &mut Arc<_>| {
            of == branch && Arc::strong_count(item) == 1 && !machine.is_checkout_live(checkout)
        };
        for ((_, checkout), item) in table.items.extract_if(has_ended) {
            if let Some(slot) = item.try_lock().ok().and_then(|item| item.slot) {
                table.free_slots.get_or_insert_default().push(slot);
                table.ended.push(layout::item(branch, &checkout));
                self.wakeup.notify_one();
            }
        }
    }

    /// What made the news stop.
    fn failure(&self) -> StoreError {
        self.table().failure.take().unwrap_or_else(|| StoreError::Lapsed(self.store.id().into()))
    }

    async fn pass_on_news(spread: Weak<Self>, wakeup: Arc<Notify>) {
        loop {
            _ = tokio::time::timeout(POLL, wakeup.notified()).await;
            let Some(spread) = spread.upgrade() else { return };
            if let Err(error) = spread.exchange().await {
                let mut table = spread.table();
                (table.failure, table.is_broken) = (Some(error), true);
                return table.posted.clear();
            }
        }
    }

    async fn exchange(&self) -> StoreResult<()> {
        let (paused, ended, jobs) = {
            let table = &mut *self.table();
            table.posted.retain(|_, (_, taker)| !taker.is_closed());
            let jobs: Vec<_> = table.posted.iter().map(|(ticket, (count, _))| (*ticket, *count)).collect();
            (std::mem::take(&mut table.paused), std::mem::take(&mut table.ended), jobs)
        };
        if !paused.is_empty() || !ended.is_empty() {
            self.ask(move |queue| queue.release(&paused, &ended)).await?;
        }
        if jobs.is_empty() {
            return Ok(());
        }
        for news in self.ask(move |queue| queue.news(&jobs)).await? {
            if let Some((count, taker)) = self.table().posted.get_mut(&news.ticket) {
                *count += news.messages.len() as i64;
                _ = taker.send(news);
            }
        }
        Ok(())
    }
}

/// Has `store` forget the items of `branch` that are not live in `machine`.
pub(super) fn forget_ended_items(store: &dyn RunStore, branch: &str, machine: &Machine) -> Result<()> {
    let Some(queue) = store.items().filter(|_| machine.program().has_checkouts()) else { return Ok(()) };
    let live = machine.checkouts().filter(|checkout| checkout.is_live);
    Ok(queue.keep_only(branch, &live.map(|checkout| layout::item(branch, &checkout.id)).collect::<Vec<_>>())?)
}
