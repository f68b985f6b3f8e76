//! A run's items, as its writer sees them.
//!
//! A notification of `0` tells workers to look for jobs. Minus a run's key is for that run's writer, and minus a ticket
//! is for the worker that has the job.

use super::connection::Params;
use super::database::RETRY_DELAY;
use super::run::PostgresRun;
use super::run_lease::RunLease;
use crate::store::{ItemNews, ItemPlace, ItemQueue, StoreError, StoreResult, Ticket};
use std::sync::Arc;
use tokio::sync::Notify;
use tokio_postgres::Row;

/// Starts a statement with `fenced`, which has a row if run `$1` is still locked under lease `$2` with number `$3`.
macro_rules! fenced {
    ($rest:literal) => {
        concat!("with fenced as (select key from runs where key = $1 and lease = $2 and tenure = $3)", $rest)
    };
}

/// Says whether any worker still has a job. One that is taken just now is seen, since the update waits for its row.
const RECALL: &str = fenced!(
    ", recalled as (
        update items set job = null, reserved_until = null, refused_by = '{}', refusal = null
        from fenced where run = key and (job is not null or items.lease is not null or refusal is not null)
        returning items.lease, case when items.lease is not null then pg_notify(current_schema(), (-ticket)::text)::text end
    ), dropped as (
        delete from item_messages using fenced where run = key
    )
    select exists (select from recalled join leases on leases.id = recalled.lease where expires > now()) from fenced"
);

/// The item's last job has ended, or its worker's lease has. It leaves a worker that lacks the run's present chart.
const POST: &str = fenced!(
    ", dropped as (
        delete from item_messages using fenced, items
        where items.run = key and items.name = $5 and item_messages.ticket = items.ticket and items.ticket <> $6
    ), posted as (
        insert into items (run, name, branch, ticket, job, posted, writer, tenure)
        select key, $5, $4, $6, $7, now(), $2, $3 from fenced
        on conflict (run, name) do update
        set ticket = $6, job = $7, writer = $2, tenure = $3, is_taken = false, lease = null, reserved_until = null,
            refused_by = '{}',
            worker = (
                select worker from leases, runs where leases.worker = items.worker and expires > now() and runs.key = $1
                    and case when revision is null then takes_json else revision = any(revisions) end
                limit 1
            )
        where items.ticket <> $6
    )
    select pg_notify(current_schema(), '0')::text from fenced"
);

const UNPOST: &str = fenced!(
    ", withdrawn as (
        update items set job = null from fenced where run = key and ticket = $4 and not is_taken returning ticket
    )
    select exists (select from withdrawn) from fenced"
);

const SEND: &str = fenced!(
    ", sent as (
        insert into item_messages select key, $4::bigint, false, $5, $6 from fenced on conflict do nothing
    )
    select pg_notify(current_schema(), (-$4)::text)::text from fenced"
);

/// Also offers every worker the jobs that wait for one that is gone, and drops the messages that have been read.
const NEWS: &str = "
    with asked as (
        select * from unnest($2::bigint[], $3::bigint[]) as asked (ticket, last_read)
    ), orphaned as (
        update items set worker = null
        where run = $1 and job is not null and not is_taken and worker is not null
            and not exists (select from leases where leases.worker = items.worker and expires > now())
        returning pg_notify(current_schema(), '0')::text
    ), dropped as (
        delete from item_messages using asked
        where item_messages.ticket = asked.ticket and to_writer and number <= last_read
    )
    select ticket, refusal,
        is_taken and not exists (select from leases where leases.id = items.lease and expires > now()) as is_let_go,
        array(
            select bytes from item_messages
            where item_messages.ticket = items.ticket and to_writer and number > last_read order by number
        ) as messages
    from items join asked using (ticket) where run = $1 and (is_taken or refusal is not null)";

const RELEASE: &str = fenced!(
    ", paused as (
        update items set reserved_until = null from fenced
        where run = key and name = any($4) and name <> all($5) and reserved_until is not null
    ), ended as (
        delete from items using fenced where run = key and name = any($5) returning ticket
    ), dropped as (
        delete from item_messages using ended where item_messages.ticket = ended.ticket
    )
    select pg_notify(current_schema(), '0')::text, set_config('synchronous_commit', 'off', true) from fenced"
);

const KEEP_ONLY: &str = fenced!(
    ", ended as (
        delete from items using fenced where run = key and branch = $4 and name <> all($5) returning ticket
    ), dropped as (
        delete from item_messages using ended where item_messages.ticket = ended.ticket
    )
    select set_config('synchronous_commit', 'off', true) from fenced"
);

const PLACES: &str = "
    select name, case when worker is not null then place end as place, refusal,
        job is not null and not is_taken as is_waiting
    from items where run = $1 and branch = $2";

impl PostgresRun {
    fn writers_lease(&self) -> StoreResult<Arc<RunLease>> {
        self.lease().ok_or_else(|| StoreError::Lapsed(self.id.clone()))
    }

    fn fenced(&self, sql: &'static str, params: Params<'_>) -> StoreResult<Row> {
        self.writers_lease()?.fenced(sql, params)
    }
}

impl ItemQueue for PostgresRun {
    fn recall(&self) -> StoreResult<()> {
        while self.fenced(RECALL, &[])?.get(0) {
            std::thread::sleep(RETRY_DELAY);
        }
        Ok(())
    }

    fn post(&self, branch: &str, name: &str, ticket: Ticket, job: &[u8]) -> StoreResult<()> {
        self.fenced(POST, &[&branch, &name, &ticket, &job]).map(drop)
    }

    fn unpost(&self, ticket: Ticket) -> StoreResult<bool> {
        Ok(self.fenced(UNPOST, &[&ticket])?.get(0))
    }

    fn send(&self, ticket: Ticket, number: i64, message: &[u8]) -> StoreResult<()> {
        self.fenced(SEND, &[&ticket, &number, &message]).map(drop)
    }

    fn news(&self, jobs: &[(Ticket, i64)]) -> StoreResult<Vec<ItemNews>> {
        let (tickets, counts): (Vec<_>, Vec<_>) = jobs.iter().copied().unzip();
        let news = |row: &Row| ItemNews {
            ticket: row.get("ticket"),
            messages: row.get("messages"),
            is_let_go: row.get("is_let_go"),
            refusal: row.get("refusal"),
        };
        Ok(self.query(NEWS, &[&tickets, &counts])?.iter().map(news).collect())
    }

    fn wakeup(&self) -> StoreResult<Arc<Notify>> {
        Ok(self.writers_lease()?.token.lease.state.listen(-self.key))
    }

    fn release(&self, paused: &[String], ended: &[String]) -> StoreResult<()> {
        self.fenced(RELEASE, &[&paused, &ended]).map(drop)
    }

    fn keep_only(&self, branch: &str, names: &[String]) -> StoreResult<()> {
        self.fenced(KEEP_ONLY, &[&branch, &names]).map(drop)
    }

    fn places(&self, branch: &str) -> StoreResult<Vec<ItemPlace>> {
        let place = |row: &Row| ItemPlace {
            name: row.get("name"),
            worker: row.get("place"),
            is_waiting: row.get("is_waiting"),
            refusal: row.get("refusal"),
        };
        Ok(self.query(PLACES, &[&branch])?.iter().map(place).collect())
    }
}
