//! Renews a process's lease. Between renewals, the same connection waits for news from other processes.

use super::connection::Connection;
use super::database::{Database, RETRY_DELAY, lock};
use super::failure::{Failure, within};
use super::lease::LeaseState;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;

const RENEWALS_PER_LEASE: u32 = 7;

/// How often a process asks what has changed, where a pooler keeps notifications from it.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// The runs under a lease, each with the transaction that last changed its row. A call to the run changes it.
const ROW_VERSIONS: &str = "select key, xmin::text from runs where lease = $1";

/// Also frees the runs that this process holds without knowing, after a request whose answer was lost.
const RENEW: &str = "
    with freed as (
        update runs set lease = null where key in (
            select key from runs where lease = $1 and tenure <= $3 and tenure <> all($4) for no key update skip locked
        )
    )
    update leases set expires = now() + make_interval(secs => $2) where id = $1 and expires > now() returning id";

/// Returns once the lease is over.
pub(super) async fn renew_until_refused(database: &Database, lease: i64, state: &Arc<LeaseState>) {
    let length = database.settings.lease;
    let disconnected = Arc::new(Notify::new());
    let mut idle = None;
    let mut row_versions = HashSet::new();
    loop {
        let sent_at = Instant::now();
        let attempt = async {
            let mut connection = match idle.take() {
                Some(connection) => connection,
                None => connect_and_listen(database, state, &disconnected).await?,
            };
            let is_renewed = renew(&mut connection, lease, length, state).await?;
            Ok((connection, is_renewed))
        };
        let Ok((mut connection, is_renewed)) = within(length / 3, attempt).await else {
            tokio::time::sleep(RETRY_DELAY).await;
            continue;
        };
        // The keepers of actions watch the file. In this order, a lease is never trusted once they have given it up.
        if !is_renewed || state.heartbeat_file.beat().is_err() || state.has_lapsed() {
            return;
        }
        state.extend(sent_at, length);

        let until_disconnected = async {
            if connection.is_pooled() {
                poll(&mut connection, lease, state, &mut row_versions).await;
            } else {
                disconnected.notified().await;
            }
        };
        let next_renewal = sent_at + length / RENEWALS_PER_LEASE;
        _ = tokio::time::timeout_at(next_renewal.into(), until_disconnected).await;
        idle = Some(connection);
    }
}

/// Says whether the lease was still there to renew.
async fn renew(connection: &mut Connection, lease: i64, length: Duration, state: &LeaseState) -> Result<bool, Failure> {
    let (last_token, tokens_in_use): (i64, Vec<i64>) = {
        let writers = lock(&state.writers);
        (writers.last_token, writers.by_token.keys().copied().collect())
    };
    let rows = connection.query(RENEW, &[&lease, &length.as_secs_f64(), &last_token, &tokens_in_use]).await?;
    Ok(!rows.is_empty())
}

/// A notification holds the key of a run whose writer is to wake, or a number that stands for news of items. An empty
/// one is for workers.
async fn connect_and_listen(
    database: &Database,
    state: &Arc<LeaseState>,
    disconnected: &Arc<Notify>,
) -> Result<Connection, Failure> {
    let listener = {
        let state = state.clone();
        let disconnected = disconnected.clone();
        move |payload: Option<&str>| match payload.map(str::parse) {
            Some(Ok(key)) => state.wake_writer(key),
            Some(Err(_)) => state.worker_wakeup.notify_one(),
            None => disconnected.notify_one(),
        }
    };
    let connection = database.connect(listener).await?;
    if !connection.is_pooled() {
        connection.query_unprepared(&format!("listen \"{}\"", database.settings.schema), &[]).await?;
    }
    // Notifications that were sent while nobody listened are lost.
    state.wake_all();
    Ok(connection)
}

/// Stands in for notifications: wakes the worker each time, and the writer of each run whose row has changed since
/// `seen`. Returns if a request fails.
async fn poll(connection: &mut Connection, lease: i64, state: &LeaseState, seen: &mut HashSet<(i64, String)>) {
    while let Ok(rows) = connection.query(ROW_VERSIONS, &[&lease]).await {
        let versions: HashSet<(i64, String)> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
        for (key, _) in versions.difference(seen) {
            state.wake_writer(*key);
        }
        *seen = versions;
        state.wake_listeners();
        state.worker_wakeup.notify_one();
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    tokio::time::sleep(RETRY_DELAY).await;
}
