//! The right to write one run, and the journal that writes under it.
//!
//! A run's row names the lease of the process that writes it and, in the column `tenure`, a fencing token that tells
//! that process's locks apart. Every write states both, and the database refuses it if either has changed.

use super::appender::Append;
use super::connection::Params;
use super::database::lock;
use super::document_cache::DocumentCache;
use super::lease::{ProcessLease, Writer};
use crate::store::{Journal, StoreError, StoreResult};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::{Notify, oneshot};
use tokio_postgres::Row;

/// How often a writer looks for what others have left, in case a notification was lost.
const SLOW_POLL: Duration = Duration::from_secs(10);

/// Not synced, since a renewal makes up for a release that was lost.
const RELEASE: &str = "
    update runs set lease = null, crashes = 0 where key = $1 and lease = $2 and tenure = $3
    returning set_config('synchronous_commit', 'off', true),
        case when due is not null then pg_notify(current_schema(), '')::text end";

const TRUNCATE: &str = "
    with fenced as (
        select key from runs where key = $1 and lease = $2 and tenure = $3 for share
    ), dropped as (
        delete from log using fenced where run = key and start >= $4
    ), cut as (
        update log set bytes = substring(bytes for ($4 - start)::int) from fenced
        where run = key and start < $4 and start + length(bytes) > $4
    )
    select from fenced";

/// A number for a lock that is about to be asked for. Once it is dropped, a renewal frees any run that has it.
pub(super) struct FencingToken {
    pub lease: Arc<ProcessLease>,
    pub number: i64,
    /// Is notified when another process has left something for the run.
    wakeup: Arc<Notify>,
}

impl FencingToken {
    pub fn new(lease: &Arc<ProcessLease>) -> Self {
        let wakeup = Arc::new(Notify::new());
        let mut writers = lock(&lease.state.writers);
        writers.last_token += 1;
        let number = writers.last_token;
        writers.by_token.insert(number, Writer { run: None, wakeup: wakeup.clone() });
        Self { lease: lease.clone(), number, wakeup }
    }

    /// Call this once the database has put the token on the run with this key and id.
    pub fn granted(self, key: i64, id: &str) -> RunLeaseGuard {
        let writer = Writer { run: Some(key), wakeup: self.wakeup.clone() };
        lock(&self.lease.state.writers).by_token.insert(self.number, writer);
        RunLeaseGuard(Arc::new(self.on_run(key, id, DocumentCache::new(true))))
    }

    /// For work on a run that another process writes.
    pub fn without_lock(self, key: i64, id: &str) -> RunLease {
        self.retire();
        self.on_run(key, id, DocumentCache::new(false))
    }

    fn on_run(self, key: i64, id: &str, cache: DocumentCache) -> RunLease {
        RunLease { token: self, key, id: id.into(), cache, is_released: AtomicBool::new(false) }
    }

    fn retire(&self) {
        lock(&self.lease.state.writers).by_token.remove(&self.number);
    }
}

impl Drop for FencingToken {
    fn drop(&mut self) {
        self.retire();
    }
}

/// One lock on one run. It lasts until it is released, as when its guard is dropped, or the process's lease lapses.
pub(super) struct RunLease {
    pub token: FencingToken,
    pub key: i64,
    id: String,
    pub cache: DocumentCache,
    is_released: AtomicBool,
}

impl RunLease {
    pub fn lapsed(&self) -> StoreError {
        StoreError::Lapsed(self.id.clone())
    }

    pub fn is_released(&self) -> bool {
        self.is_released.load(Ordering::Acquire)
    }

    /// Call this once the database has released the run.
    pub fn note_release(&self) {
        self.token.retire();
        self.is_released.store(true, Ordering::Release);
        self.token.wakeup.notify_one();
    }

    /// Blocks on `work`, but gives up when the process's lease lapses.
    pub fn block_on<T>(&self, work: impl Future<Output = StoreResult<T>>) -> StoreResult<T> {
        let lease = &self.token.lease;
        lease.database.block_on(lease.state.while_valid(work)).unwrap_or_else(|| Err(self.lapsed()))
    }

    pub fn query(&self, sql: &'static str, params: Params<'_>) -> StoreResult<Vec<Row>> {
        self.block_on(self.token.lease.database.query_with_retries(Duration::MAX, sql, params))
    }

    /// Runs a statement whose first parameters are the run, the process's lease and the token, and which gives a row
    /// only if the run still has those.
    pub fn fenced(&self, sql: &'static str, more_params: Params<'_>) -> StoreResult<Row> {
        let fence: Params = &[&self.key, &self.token.lease.id, &self.token.number];
        self.query(sql, &[fence, more_params].concat())?.pop().ok_or_else(|| self.lapsed())
    }

    /// Waits until another process may have left something for the run.
    pub fn await_call(&self) -> StoreResult<()> {
        self.block_on(async {
            _ = tokio::time::timeout(SLOW_POLL, self.token.wakeup.notified()).await;
            Ok(())
        })
    }
}

/// Dropping this releases the run, whoever else still has the [`RunLease`].
pub(super) struct RunLeaseGuard(Arc<RunLease>);

impl std::ops::Deref for RunLeaseGuard {
    type Target = Arc<RunLease>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl RunLeaseGuard {
    /// Runs a [fenced](RunLease::fenced) statement that releases the run, among other things.
    pub fn release_with(&self, sql: &'static str, more_params: Params<'_>) -> StoreResult<()> {
        self.fenced(sql, more_params)?;
        self.note_release();
        Ok(())
    }
}

impl Drop for RunLeaseGuard {
    fn drop(&mut self) {
        if !self.is_released() && self.release_with(RELEASE, &[]).is_err() {
            self.note_release();
        }
    }
}

pub(super) struct PostgresJournal {
    guard: Arc<RunLeaseGuard>,
    /// The log's length. It is unknown after a failure, and then nothing more is written.
    length: Option<i64>,
}

impl PostgresJournal {
    pub fn boxed(guard: Arc<RunLeaseGuard>, length: i64) -> Box<dyn Journal> {
        Box::new(Self { guard, length: Some(length) })
    }

    /// Called before each change to the log.
    fn take_length(&mut self) -> StoreResult<i64> {
        self.guard.cache.forget_log();
        self.length.take().ok_or_else(|| StoreError::Stopped(self.guard.id.clone()))
    }
}

impl Journal for PostgresJournal {
    fn truncate(&mut self, length: u64) -> StoreResult<()> {
        let length = self.take_length()?.min(super::to_bigint(length));
        self.guard.fenced(TRUNCATE, &[&length])?;
        self.length = Some(length);
        Ok(())
    }

    fn append(&mut self, lines: &[u8]) -> StoreResult<()> {
        let start = self.take_length()?;
        if !lines.is_empty() {
            let token = &self.guard.token;
            let (done, outcome) = oneshot::channel();
            token.lease.submit(Append { run: self.guard.key, token: token.number, start, bytes: lines.into(), done });
            let passed_fence = self.guard.block_on(async { outcome.await.unwrap_or(Ok(false)) })?;
            if !passed_fence {
                return Err(self.guard.lapsed());
            }
        }
        self.length = Some(start + lines.len() as i64);
        Ok(())
    }
}
