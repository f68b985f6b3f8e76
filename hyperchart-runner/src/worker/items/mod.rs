//! Does the jobs of the items of runs that this or any other worker writes.

mod bench;
mod directory;
mod job;

use super::{RETRY_PAUSE, SLOW_POLL, WorkerContext};
use crate::blocking::blocking;
use crate::store::postgres::ItemClaims;
use bench::Benches;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

/// How soon a worker looks again while it keeps a slot for an item's next job, in case that never comes.
const RESERVED_POLL: Duration = Duration::from_millis(250);
/// How often directories that are no longer needed are let go and removed.
const TIDY_PERIOD: Duration = Duration::from_secs(600);

/// Takes jobs into `jobs` while there are slots for them. Never returns.
pub(super) async fn take_jobs(context: &Arc<WorkerContext>, claims: Option<ItemClaims>, jobs: &mut JoinSet<()>) {
    let Some(claims) = claims.filter(|_| context.worker.slots > 0) else { return std::future::pending().await };
    let benches = Arc::new(Benches::new(context.clone(), claims.clone()));
    let mut tickets = HashMap::new();
    let mut tidied_at = None::<Instant>;
    // Kept from one look to the next, so that no notification in between is lost.
    let mut _listening;
    loop {
        while let Some(ended) = jobs.try_join_next_with_id() {
            tickets.remove(&ended.map_or_else(|panic| panic.id(), |(task, ())| task));
        }
        if tidied_at.is_none_or(|at| at.elapsed() > TIDY_PERIOD) {
            tidied_at = Some(Instant::now());
            let benches = benches.clone();
            tokio::task::spawn_blocking(move || benches.tidy());
        }
        let (held, taker): (Vec<_>, _) = (tickets.values().copied().collect(), claims.clone());
        let free = context.worker.slots.saturating_sub(held.len());
        // Whoever takes runs says what is wrong with the database.
        let Ok(taken) = blocking(move || taker.take(&held, free)).await else {
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        let is_full = taken.claims.len() == free;
        for claim in taken.claims {
            let ticket = claim.ticket;
            tickets.insert(jobs.spawn_on(job::work(benches.clone(), claim), &context.jobs).id(), ticket);
        }
        _listening = taken.wakeup.clone();
        tokio::select! {
            Some(ended) = jobs.join_next_with_id() => {
                tickets.remove(&ended.map_or_else(|panic| panic.id(), |(task, ())| task));
            }
            () = taken.wakeup.notified(), if !is_full => {}
            () = tokio::time::sleep(if taken.has_reserved { RESERVED_POLL } else { SLOW_POLL }) => {}
        }
    }
}
