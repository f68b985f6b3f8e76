//! One lock on one run, and the journal that writes under it.

use super::appender::Append;
use super::database::{Params, held};
use super::lease::Lease;
use super::memo::Memo;
use crate::store::{Journal, StoreError, Stored};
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
pub(super) struct Ticket {
    pub lease: Arc<Lease>,
    pub number: i64,
    bell: Arc<Notify>,
}

impl Ticket {
    pub fn new(lease: &Arc<Lease>) -> Self {
        let (mut tenures, bell) = (held(&lease.state.tenures), Arc::new(Notify::new()));
        tenures.last += 1;
        let number = tenures.last;
        tenures.open.insert(number, (None, bell.clone()));
        Self { lease: lease.clone(), number, bell }
    }

    /// Notes that the database has put this number on a run.
    pub fn granted(self, key: i64, id: &str) -> Hold {
        held(&self.lease.state.tenures).open.insert(self.number, (Some(key), self.bell.clone()));
        let (memo, is_released) = Default::default();
        Hold(Arc::new(Tenure { ticket: self, key, id: id.into(), memo, is_released }))
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        held(&self.lease.state.tenures).open.remove(&self.number);
    }
}

pub(super) struct Tenure {
    pub ticket: Ticket,
    pub key: i64,
    id: String,
    pub memo: Memo,
    is_released: AtomicBool,
}

impl Tenure {
    pub fn lapsed(&self) -> StoreError {
        StoreError::Lapsed(self.id.clone())
    }

    pub fn is_released(&self) -> bool {
        self.is_released.load(Ordering::Acquire)
    }

    /// Blocks on `work`, but not beyond the lease.
    pub fn block_on<T>(&self, work: impl Future<Output = Stored<T>>) -> Stored<T> {
        let lease = &self.ticket.lease;
        lease.database.block_on(lease.state.while_valid(work)).unwrap_or_else(|| Err(self.lapsed()))
    }

    pub fn query(&self, sql: &'static str, params: Params<'_>) -> Stored<Vec<Row>> {
        self.block_on(self.ticket.lease.database.ask(Duration::MAX, sql, params))
    }

    /// Runs a statement that starts with the run, the lease and the number, and gives a row if they still hold.
    pub fn fenced(&self, sql: &'static str, more: Params<'_>) -> Stored<Row> {
        let fence: Params = &[&self.key, &self.ticket.lease.id, &self.ticket.number];
        self.query(sql, &[fence, more].concat())?.pop().ok_or_else(|| self.lapsed())
    }

    pub fn await_call(&self) -> Stored<()> {
        self.block_on(async {
            _ = tokio::time::timeout(SLOW_POLL, self.ticket.bell.notified()).await;
            Ok(())
        })
    }
}

/// Dropping this releases the lock.
pub(super) struct Hold(pub Arc<Tenure>);

impl Drop for Hold {
    fn drop(&mut self) {
        let Tenure { ticket, is_released, .. } = &*self.0;
        _ = self.0.fenced(RELEASE, &[]);
        held(&ticket.lease.state.tenures).open.remove(&ticket.number);
        is_released.store(true, Ordering::Release);
        ticket.bell.notify_one();
    }
}

pub(super) struct PostgresJournal {
    hold: Arc<Hold>,
    /// Absent after a failure.
    length: Option<i64>,
}

impl PostgresJournal {
    pub fn boxed(hold: Arc<Hold>, length: i64) -> Box<dyn Journal> {
        Box::new(Self { hold, length: Some(length) })
    }

    fn take_length(&mut self) -> Stored<i64> {
        self.length.take().ok_or_else(|| StoreError::Stopped(self.hold.0.id.clone()))
    }
}

impl Journal for PostgresJournal {
    fn truncate(&mut self, length: u64) -> Stored<()> {
        let length = self.take_length()?.min(super::signed(length));
        self.hold.0.fenced(TRUNCATE, &[&length])?;
        self.length = Some(length);
        Ok(())
    }

    fn append(&mut self, lines: &[u8]) -> Stored<()> {
        let (start, tenure) = (self.take_length()?, &self.hold.0);
        if !lines.is_empty() {
            let (done, outcome) = oneshot::channel();
            let append = Append { run: tenure.key, tenure: tenure.ticket.number, start, bytes: lines.into(), done };
            tenure.ticket.lease.submit(append);
            tenure
                .block_on(async { outcome.await.unwrap_or(Ok(false))?.then_some(()).ok_or_else(|| tenure.lapsed()) })?;
        }
        self.length = Some(start + lines.len() as i64);
        Ok(())
    }
}
