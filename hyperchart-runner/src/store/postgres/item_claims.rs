//! How a worker takes the jobs of items, talks to their runs' writers, and lets go of them.

use super::connection::Params;
use super::lease::ProcessLease;
use super::run::PostgresRun;
use super::run_lease::FencingToken;
use super::{Claims, StoreContext};
use crate::store::{RunStore, StoreError, StoreResult, Ticket, names};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;
use tokio::sync::Notify;
use tokio_postgres::Row;

/// The jobs that the worker `offer` may take: of a chart that it has, and from a writer that still has the run.
macro_rules! takeable {
    () => {
        "from items, offer where job is not null and not is_taken and offer.worker <> all(items.refused_by)
            and exists (
                select from runs
                where key = items.run and runs.lease = items.writer and runs.tenure = items.tenure
                    and case when revision is null then offer.takes_json else revision = any(offer.revisions) end
            )"
    };
}

/// Takes up to `$3` jobs: first those of the worker's own items, and new items only for the slots that it does not keep
/// for those. Gives a row for each, or else one row of nulls.
///
/// `$2` are the jobs that the worker knows it has. Any other that an earlier request than this one, number `$4`, took
/// is freed, since that request's answer was lost. A request can arrive after its successors, whose jobs it must leave.
const CLAIM: &str = concat!(
    "with offer as (
        select * from leases where id = $1 and expires > now()
    ), freed as (
        update items set lease = null where lease = $1 and taken_by_request < $4 and ticket <> all($2)
        returning pg_notify(current_schema(), (-run)::text)::text
    ), reserved as (
        select count(*) from items, offer where items.worker = offer.worker and reserved_until > now()
    ), own as (
        select ticket ",
    takeable!(),
    " and items.worker = offer.worker
        order by posted limit $3 for no key update of items skip locked
    ), fresh as (
        select ticket ",
    takeable!(),
    " and items.worker is null
        order by posted limit greatest($3 - (select count(*) from own) - (table reserved), 0)
        for no key update of items skip locked
    ), taken as (
        update items set lease = $1, is_taken = true, taken_by_request = $4, refusal = null, worker = offer.worker,
            place = offer.host || ':' || offer.pid
        from offer, (table own union all table fresh) as chosen where items.ticket = chosen.ticket
        returning run, branch, items.ticket, job, writer, tenure
    )
    select taken.*, runs.id, runs.chart, runs.revision, (table reserved) > 0 as has_reserved
    from offer left join taken on true left join runs on runs.key = taken.run"
);

/// Starts a statement with `held`, which has a row if the job `$1` is still under the lease `$2`, and that holds.
macro_rules! held {
    ($rest:literal) => {
        concat!(
            "with held as (
                select run, job is not null as is_posted, writer, tenure from items
                where ticket = $1 and lease = $2 and exists (select from leases where id = $2 and expires > now())
            )",
            $rest
        )
    };
}

const SEND: &str = held!(
    ", sent as (
        insert into item_messages select run, $1, true, $3, $4 from held on conflict do nothing
    )
    select pg_notify(current_schema(), (-run)::text)::text from held"
);

/// The last message, and the end of the job, at once. For a second, the worker keeps a slot for the item's next job.
const FINISH: &str = held!(
    ", sent as (
        insert into item_messages select run, $1, true, $3, $4 from held on conflict do nothing
    ), released as (
        update items set lease = null, job = null, reserved_until = now() + interval '1 second'
        from held where ticket = $1 and lease = $2
    )
    select pg_notify(current_schema(), (-run)::text)::text from held"
);

/// Puts the job back for others, and refuses the run's other jobs too.
const REFUSE: &str = held!(
    ", refused as (
        update items set is_taken = false, lease = null, worker = nullif(items.worker, leases.worker),
            refused_by = refused_by || leases.worker, refusal = $3
        from held, leases
        where items.run = held.run and leases.id = $2 and (ticket = $1 or job is not null and not is_taken)
    )
    select pg_notify(current_schema(), '0')::text, pg_notify(current_schema(), (-run)::text)::text from held"
);

/// Whether the job is still wanted, and the messages after number `$3`.
const RECEIVE: &str = held!(
    "select is_posted and exists (
            select from runs join leases on leases.id = runs.lease
            where key = held.run and runs.lease = held.writer and runs.tenure = held.tenure and expires > now()
        ),
        array(select bytes from item_messages where ticket = $1 and not to_writer and number > $3 order by number)
    from held"
);

const HAS_ITEMS: &str = "select from items join runs on key = run where runs.id = $1 limit 1";

/// One worker's way to take the jobs of items, under the lease with which it takes runs.
#[derive(Clone)]
pub(crate) struct ItemClaims(Arc<StoreContext>);

/// What a look for jobs has found.
pub(crate) struct TakenItems {
    pub claims: Vec<ItemClaim>,
    /// Whether slots were kept free for a moment, so that there may be more to take soon.
    pub has_reserved: bool,
    /// Is notified when there may be more to take.
    pub wakeup: Arc<Notify>,
}

impl ItemClaims {
    /// `None` if the store has no tables for items.
    pub fn beside(claims: &Claims) -> Option<Self> {
        (claims.context.database.has_items.get() == Some(&true)).then(|| Self(claims.context.clone()))
    }

    /// Takes up to `most` jobs. `held` are all those that this worker has.
    pub fn take(&self, held: &[Ticket], most: usize) -> StoreResult<TakenItems> {
        static REQUESTS: AtomicI64 = AtomicI64::new(0);
        let lease = self.0.lease()?;
        let wakeup = lease.state.listen(0);
        let request = REQUESTS.fetch_add(1, Ordering::Relaxed);
        let rows = query(&lease, CLAIM, &[&lease.id, &held, &super::to_bigint(most as u64), &request])?;
        let claim = |row: &Row| {
            let ticket: Ticket = row.get::<_, Option<_>>("ticket")?;
            Some(ItemClaim {
                ticket,
                run_id: row.get("id"),
                branch: row.get("branch"),
                chart: row.get::<_, Option<String>>("chart").unwrap_or_default(),
                revision: row.get("revision"),
                job: row.get("job"),
                locks: [row.get("writer"), row.get("tenure"), lease.id],
                wakeup: lease.state.listen(-ticket),
                run: PostgresRun::new(&self.0, row.get("run"), row.get("id")),
                lease: lease.clone(),
            })
        };
        let has_reserved = rows.first().is_some_and(|row| row.get("has_reserved"));
        Ok(TakenItems { claims: rows.iter().filter_map(claim).collect(), has_reserved, wakeup })
    }

    /// The folder on this machine for the checkouts of items.
    pub fn dir(&self) -> PathBuf {
        self.0.dir.join(format!("{}items", names::PRIVATE))
    }

    /// Whether the run with this id has items that have not ended.
    pub fn has_items(&self, run_id: &str) -> StoreResult<bool> {
        Ok(!self.0.database.query(HAS_ITEMS, &[&run_id])?.is_empty())
    }
}

/// Runs a statement, and repeats it for as long as `lease` lasts.
fn query(lease: &ProcessLease, sql: &'static str, params: Params<'_>) -> StoreResult<Vec<Row>> {
    let database = &lease.database;
    let answer = database.block_on(lease.state.while_valid(database.query_with_retries(Duration::MAX, sql, params)));
    answer.unwrap_or_else(|| Err(database.refusal("it was out of reach for longer than a lease lasts")))
}

/// A job that a worker has taken. No other worker gets a job of its item until this one lets go, or its lease lapses.
pub(crate) struct ItemClaim {
    pub ticket: Ticket,
    pub run_id: String,
    pub branch: String,
    /// The id of the run's chart, and its revision if it was compiled.
    pub chart: String,
    pub revision: Option<String>,
    pub job: Vec<u8>,
    /// The same for two jobs only if neither the run's writer nor this worker has lost its lease in between.
    pub locks: [i64; 3],
    /// Is notified when there may be a message.
    pub wakeup: Arc<Notify>,
    run: PostgresRun,
    lease: Arc<ProcessLease>,
}

impl ItemClaim {
    /// The run, with `dir` for its files. What is written or started through it is fenced by this worker's lease.
    pub fn run_in(&self, dir: PathBuf) -> Arc<dyn RunStore> {
        let run = PostgresRun::new(&self.run.context, self.run.key, &self.run_id);
        Arc::new(run.for_items(FencingToken::new(&self.lease), dir))
    }

    fn held(&self, sql: &'static str, more_params: Params<'_>) -> StoreResult<Row> {
        let fence: Params = &[&self.ticket, &self.lease.id];
        let row = query(&self.lease, sql, &[fence, more_params].concat())?.pop();
        row.ok_or_else(|| StoreError::Lapsed(self.run_id.clone()))
    }

    /// Sends the run's writer the message with this number. The first is 1.
    pub fn send(&self, number: i64, message: &[u8]) -> StoreResult<()> {
        self.held(SEND, &[&number, &message]).map(drop)
    }

    /// Sends the last message, and lets go. Nothing of the job may still be running.
    pub fn finish(&self, number: i64, message: &[u8]) -> StoreResult<()> {
        self.held(FINISH, &[&number, &message]).map(drop)
    }

    /// Leaves the job, of which nothing has been done or sent, to other workers.
    pub fn refuse(&self, reason: &str) -> StoreResult<()> {
        self.held(REFUSE, &[&reason.replace('\0', "")]).map(drop)
    }

    /// The messages after the first `count`; `None` if the job's writer has gone.
    pub fn receive(&self, count: i64) -> StoreResult<Option<Vec<Vec<u8>>>> {
        let row = self.held(RECEIVE, &[&count])?;
        Ok(row.get::<_, bool>(0).then(|| row.get(1)))
    }
}
