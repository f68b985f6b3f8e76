//! Commits the appends of all of a process's runs together: whatever arrives during one commit shares the next.

use super::connection::Connection;
use super::database::{Database, RETRY_DELAY};
use super::failure::Failure;
use super::lease::ProcessLease;
use super::log::log_length;
use crate::store::StoreResult;
use foldhash::HashSet;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{mpsc, oneshot};
use tokio_postgres::Row;

/// A commit takes no more appends once it holds this much.
const BATCH_BYTES: usize = 8 << 20;

/// The fence: the rows of a batch that are under their run's present lock, which cannot change hands until the commit,
/// and whose log has one of these lengths.
macro_rules! fenced {
    ($lengths:literal) => {
        concat!(
            "select new.run, new.start, new.bytes
            from runs, unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[]) as new (run, tenure, start, bytes)
            where key = new.run and lease + 0 = $1 and runs.tenure = new.tenure
                and exists (select from leases where id = $1 and expires > now()) and ",
            log_length!(),
            " in (",
            $lengths,
            ") for share of runs"
        )
    };
}

/// Adds each row at its log's present end.
const APPEND: &str = concat!("insert into log ", fenced!("new.start"), " returning run");

/// The same after a broken connection. A log that already ends after its row has it from the try whose answer was lost.
const APPEND_AGAIN: &str = concat!(
    "with fenced as (",
    fenced!("new.start, new.start + length(new.bytes)"),
    "), added as (insert into log select * from fenced on conflict do nothing) select run from fenced"
);

/// [`APPEND`] for one row, which spares the arrays.
const APPEND_ONE: &str = concat!(
    "insert into log select key, $4::bigint, $5::bytea from runs
    where key = $2 and lease + 0 = $1 and tenure = $3 and exists (select from leases where id = $1 and expires > now())
        and $4 = ",
    log_length!(),
    " for share returning run"
);

pub(super) struct Append {
    pub run: i64,
    pub token: i64,
    pub start: i64,
    pub bytes: Vec<u8>,
    /// Is told whether the append passed the fence.
    pub done: oneshot::Sender<StoreResult<bool>>,
}

pub(super) async fn serve(database: &Database, lease: i64, mut inbox: mpsc::UnboundedReceiver<Append>) {
    let mut connection = None;
    while let Some(first) = inbox.recv().await {
        let mut size = first.bytes.len();
        let mut batch = vec![first];
        while size < BATCH_BYTES
            && let Ok(next) = inbox.try_recv()
        {
            size += next.bytes.len();
            batch.push(next);
        }
        commit(database, lease, &mut connection, batch).await;
    }
}

/// A connection that the appending thread drives itself. For a process with one run, the hand-offs
/// to the database's thread and back cost half as much as the commit.
pub(super) struct InlineAppender {
    runtime: Option<Runtime>,
    connection: Option<Connection>,
}

impl InlineAppender {
    pub fn new() -> Self {
        Self { runtime: Builder::new_current_thread().enable_all().build().ok(), connection: None }
    }

    /// Commits `append` unless the lease lapses first. Gives it back if this thread belongs to a runtime.
    pub fn try_commit(&mut self, lease: &ProcessLease, append: Append) -> Option<Append> {
        let Some(runtime) = &self.runtime else { return Some(append) };
        if Handle::try_current().is_ok() {
            return Some(append);
        }
        let committed = commit(&lease.database, lease.id, &mut self.connection, vec![append]);
        runtime.block_on(lease.state.while_valid(committed));
        None
    }
}

impl Drop for InlineAppender {
    fn drop(&mut self) {
        // A plain drop would panic inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// Tries for as long as it takes, since the lapse of the lease ends it.
async fn commit(database: &Database, lease: i64, connection: &mut Option<Connection>, batch: Vec<Append>) {
    let mut outcome = match &batch[..] {
        [append] => {
            database
                .query_on(connection, APPEND_ONE, &[&lease, &append.run, &append.token, &append.start, &append.bytes])
                .await
        }
        _ => append_batch(database, APPEND, lease, connection, &batch).await,
    };
    while outcome.as_ref().is_err_and(Failure::is_transient) {
        tokio::time::sleep(RETRY_DELAY).await;
        outcome = append_batch(database, APPEND_AGAIN, lease, connection, &batch).await;
    }
    let outcome = outcome.map(|rows| rows.iter().map(|row| row.get(0)).collect::<HashSet<i64>>());
    for Append { run, done, .. } in batch {
        _ = done.send(outcome.as_ref().map(|passed| passed.contains(&run)).map_err(|why| database.explain(why)));
    }
}

async fn append_batch(
    database: &Database,
    sql: &'static str,
    lease: i64,
    connection: &mut Option<Connection>,
    batch: &[Append],
) -> Result<Vec<Row>, Failure> {
    let runs: Vec<_> = batch.iter().map(|append| append.run).collect();
    let tokens: Vec<_> = batch.iter().map(|append| append.token).collect();
    let starts: Vec<_> = batch.iter().map(|append| append.start).collect();
    let bytes: Vec<_> = batch.iter().map(|append| &append.bytes[..]).collect();
    database.query_on(connection, sql, &[&lease, &runs, &tokens, &starts, &bytes]).await
}
