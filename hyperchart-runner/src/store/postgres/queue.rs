//! Leaving a run to the workers.

use super::run::PostgresRun;
use super::run_lease::RunLease;
use crate::store::{Queue, Queued, StoreResult, WorkOrder};
use hyperchart::Str;
use tokio_postgres::Row;

/// Also releases the run if it is locked under lease `$6` with number `$7`. Workers hear of it once it is not locked.
const SUBMIT: &str = "
    with seen as (
        insert into revisions (hash, chart) select $3, $2 where $3::text is not null on conflict do nothing
    )
    update runs set chart = $2, revision = $3, due = least(due, now()), called = true,
        lease = case when lease = $6 and tenure = $7 then null else lease end,
        crashes = 0, refused_by = '{}', refusal = null,
        branches = branches || array(select unnest($4::text[]) except select unnest(branches)),
        retry = array(select unnest($5::text[]) union select unnest(retry))
    where key = $1 returning case when lease is null then pg_notify(current_schema(), '')::text end";

const WITHDRAW: &str =
    "update runs set branches = null, retry = '{}', due = null where key = $1 and branches is not null returning key";

/// What [`queued_from_row`] reads from a row of `runs`.
macro_rules! queued_columns {
    () => {
        "chart as chart_id, revision, branches, retry, due <= now() as is_due,
        (extract(epoch from due) * 1000)::bigint as due_at, refusal,
        branches is not null and exists (select from leases where expires > now() and may_take(runs, leases)) as has_worker"
    };
}
pub(super) use queued_columns;

const QUEUED: &str = concat!("select ", queued_columns!(), " from runs where key = $1 and branches is not null");

const CALL: &str = "
    update runs set called = true, due = case when branches is not null then least(due, now()) end where key = $1
    returning pg_notify(current_schema(), case when lease is null then '' else key::text end)::text";

pub(super) fn as_strs(names: &[Str]) -> Vec<&str> {
    names.iter().map(Str::as_str).collect()
}

pub(super) fn order_from_row(row: &Row) -> WorkOrder {
    let names = |column| row.get::<_, Vec<&str>>(column).into_iter().map(Str::from).collect();
    let chart = row.get::<_, &str>("chart_id").into();
    WorkOrder { chart, revision: row.get("revision"), branches: names("branches"), retry: names("retry") }
}

pub(super) fn queued_from_row(row: &Row) -> Option<Queued> {
    row.get::<_, Option<Vec<&str>>>("branches").map(|_| Queued {
        order: order_from_row(row),
        is_due: row.get::<_, Option<bool>>("is_due").unwrap_or(false),
        due_at: row.get::<_, Option<i64>>("due_at").map(i64::cast_unsigned),
        has_worker: row.get("has_worker"),
        refusal: row.get("refusal"),
    })
}

impl PostgresRun {
    fn submit_releasing(&self, order: &WorkOrder, lock: Option<&RunLease>) -> StoreResult<()> {
        let (branches, retry) = (as_strs(&order.branches), as_strs(&order.retry));
        let (lease, token) = lock.map(|lock| (lock.token.lease.id, lock.token.number)).unzip();
        let rows = self.query(SUBMIT, &[&order.chart.as_str(), &order.revision, &branches, &retry, &lease, &token])?;
        lock.inspect(|lock| lock.note_release());
        rows.first().map(drop).ok_or_else(|| self.missing())
    }
}

impl Queue for PostgresRun {
    fn submit(&self, order: &WorkOrder) -> StoreResult<()> {
        self.submit_releasing(order, None)
    }

    fn hand_over(&self, order: &WorkOrder) -> StoreResult<()> {
        self.submit_releasing(order, self.lease().as_deref())
    }

    fn withdraw(&self) -> StoreResult<bool> {
        Ok(!self.query(WITHDRAW, &[])?.is_empty())
    }

    fn queued(&self) -> StoreResult<Option<Queued>> {
        match &self.snapshot {
            Some(snapshot) => Ok(snapshot.queued.clone()),
            None => Ok(self.query(QUEUED, &[])?.first().and_then(queued_from_row)),
        }
    }

    fn call(&self) -> StoreResult<()> {
        self.query(CALL, &[]).map(drop)
    }
}
