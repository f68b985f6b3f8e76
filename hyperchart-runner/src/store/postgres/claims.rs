//! How a worker claims runs from the queue, and hands them back.

use super::connection::Params;
use super::database::lock;
use super::failure::Failure;
use super::lease::{Capabilities, END_EXPIRED};
use super::queue::{as_strs, order_from_row};
use super::run::PostgresRun;
use super::run_lease::{FencingToken, PostgresJournal, RunLeaseGuard};
use super::{PostgresStore, StoreContext, random_id};
use crate::store::{RunStore, StoreResult, WorkOrder};
use hyperchart::Str;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

/// A run is set aside after this many crashes in a row. It was the only one under suspicion for the last two.
pub(crate) const MOST_CRASHES: i32 = 5;

const REGISTER: &str =
    "insert into revisions (hash, chart) select * from unnest($1::text[], $2::text[]) on conflict do nothing";

/// Takes the runs that have waited longest in the queues `$3`. Gives a row for each, or else one row of nulls. All
/// have the seconds until a timer is due, and until another process's lease may expire.
///
/// A crash counts against every run that the worker had, so the one at fault is found by narrowing down: of the runs
/// with two crashes a worker holds 16 at a time, and of those with more, one. With `$4` a run is only to be set aside.
const CLAIM: &str = "
    with offer as (
        select leases from leases where id = $1 and expires > now()
    ), suspect as (
        select key, '-infinity'::timestamptz as due from runs
        where crashes >= 2 and due <= now() and lease is null and may_take(runs, (select leases from offer))
            and (crashes >= $4 or case crashes when 2 then 16 else 1 end > (
                select count(*) from runs held where held.lease = $1 and held.crashes >= least(runs.crashes, 3)
            ))
        order by crashes desc, runs.due limit 1 for no key update skip locked
    ), usual as (
        select key, due from unnest($3::text[]) as line, lateral (
            select key, due from runs
            where case when revision is null then '' else chart end = line and due <= now() and lease is null
                and crashes < 2 and may_take(runs, (select leases from offer))
            order by due limit cardinality($2::bigint[]) for no key update skip locked
        ) as first
    ), chosen as (
        select key as picked, row_number() over (order by due) as place
        from (table suspect union all table usual) as candidates order by place limit cardinality($2)
    ), taken as (
        update runs set lease = $1, tenure = $2[place], called = false from chosen where key = picked
        returning chart as chart_id, revision, branches, retry, key, id, tenure, crashes,
            present_log_length(key) as log_length
    )
    select taken.*, next.* from (
        select extract(epoch from min((
            select min(due) from runs
            where case when revision is null then '' else chart end = line and due > now() and lease is null
        )) - now())::float8 as timer,
        extract(epoch from (select min(expires) from leases where id <> $1) - now())::float8 as expiry
        from unnest($3) as line
    ) as next left join taken on true";

const RESET_CRASHES: &str = "update runs set crashes = 0 where key = $1 and lease = $2 and tenure = $3 returning key";

const RECORD_REVISION: &str = "
    update runs set revision = $4, retry = array(select unnest(retry) except select unnest($5::text[])), refusal = null
    where key = $1 and lease = $2 and tenure = $3 returning key";

/// Releases the run. One that was withdrawn meanwhile stays so, and one that was called is due at once. Not synced: if
/// this is lost, the run is taken once more.
const SETTLE: &str = "
    update runs set lease = null, crashes = 0,
        branches = case when called or branches is null then branches else $4 end,
        due = case when branches is null then null when called then now() else now() + make_interval(secs => $5) end
    where key = $1 and lease = $2 and tenure = $3
    returning set_config('synchronous_commit', 'off', true),
        case when due is not null then pg_notify(current_schema(), '')::text end";

const REFUSE: &str = "
    update runs set refused_by = refused_by || (select worker from leases where id = $2), refusal = $4
    where key = $1 and lease = $2 and tenure = $3 returning key";

/// One worker's way to take runs. It has a lease of its own.
#[derive(Clone)]
pub(crate) struct Claims {
    pub(super) context: Arc<StoreContext>,
    /// The queues that it takes from: the ids of its compiled charts, and `""` if it takes runs of a `chart.json`.
    queues: Vec<String>,
}

impl Claims {
    /// `compiled` holds the id and the revision of each chart that the worker was built with.
    pub fn open(store: &PostgresStore, compiled: Vec<(String, String)>, takes_json: bool) -> StoreResult<Self> {
        let (charts, revisions): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
        store.0.database.query(REGISTER, &[&revisions, &charts])?;
        let capabilities = Capabilities { worker: Some(random_id()), revisions, takes_json };
        let context = StoreContext::new(store.0.database.clone(), store.0.dir.clone(), capabilities);
        context.lease()?;
        let queues: BTreeSet<_> = charts.into_iter().chain(takes_json.then(String::new)).collect();
        Ok(Self { context, queues: queues.into_iter().collect() })
    }

    /// Locks up to `most` runs that are due, longest waiting first, and says how soon to look again.
    pub fn take(&self, most: usize) -> StoreResult<(Vec<Claim>, Option<Duration>)> {
        let lease = self.context.lease()?;
        let database = &self.context.database;
        let mut tokens: Vec<_> = (0..most).map(|_| FencingToken::new(&lease)).collect();
        let numbers: Vec<_> = tokens.iter().map(|token| token.number).collect();
        // Not repeated, since that could put one number on two runs.
        let query = |sql, params| {
            let asked =
                database.block_on(lease.state.while_valid(database.query_with_retries(Duration::ZERO, sql, params)));
            asked.unwrap_or_else(|| Err(database.explain(&Failure::Timeout)))
        };
        let params: Params = &[&lease.id, &numbers, &self.queues, &MOST_CRASHES];
        let rows = query(CLAIM, params)?;
        let mut claims = Vec::new();
        let seconds_to = |column| rows.first().and_then(|row| row.get::<_, Option<f64>>(column));
        if seconds_to("expiry").is_some_and(|seconds| seconds <= 0.0) {
            query(END_EXPIRED, &[])?;
        }
        for row in &rows {
            let Some(token) = tokens.extract_if(.., |token| Some(token.number) == row.get("tenure")).next() else {
                continue;
            };
            let run = PostgresRun::new(&self.context, row.get("key"), row.get("id"));
            let guard = run.begin(token)?;
            *lock(&run.claimed) = Some(PostgresJournal::boxed(guard.clone(), row.get("log_length")));
            claims.push(Claim { order: order_from_row(row), crashes: row.get("crashes"), run, guard });
        }
        let may_have_more = claims.len() == most || claims.iter().any(|claim| claim.crashes > 0);
        let seconds = if may_have_more {
            Some(0.0)
        } else {
            [seconds_to("timer"), seconds_to("expiry")].into_iter().flatten().reduce(f64::min)
        };
        let pause = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        Ok((claims, pause))
    }

    /// Returns when there may be a run to take.
    pub async fn wait_for_work(&self) {
        self.context.worker_wakeup.notified().await;
    }

    /// Hands back every run that is still held.
    pub fn close(&self) {
        let lease = self.context.lease.try_lock().ok().and_then(|mut lease| lease.take());
        if let Some(lease) = lease {
            lease.end();
        }
    }
}

/// A run that a worker has locked. Dropping this releases it, and it is due as before unless it was settled.
pub(crate) struct Claim {
    pub order: WorkOrder,
    /// How many workers in a row lost their leases while they had it.
    pub crashes: i32,
    run: PostgresRun,
    guard: Arc<RunLeaseGuard>,
}

impl Claim {
    /// The run. The first call of its `lock` gives this claim's lock.
    pub fn run(&self) -> Arc<dyn RunStore> {
        Arc::new(self.run.clone())
    }

    /// Notes the revision that the run now has, and that the log holds the retries of these branches.
    pub fn record_revision(&self, revision: Option<&str>, retried: &[Str]) -> StoreResult<()> {
        if let Some(revision) = revision {
            self.guard.query(REGISTER, &[&vec![revision], &vec![self.order.chart.as_str()]])?;
        }
        self.guard.fenced(RECORD_REVISION, &[&revision, &as_strs(retried)]).map(drop)
    }

    /// Notes that the run has made progress, so that its crashes no longer count.
    pub fn reset_crashes(&self) -> StoreResult<()> {
        self.guard.fenced(RESET_CRASHES, &[])?;
        self.run.context.worker_wakeup.notify_one();
        Ok(())
    }

    /// Releases the run, and leaves these branches to wait for a person, or at most for `pause`. With none, workers
    /// are done with the run.
    pub fn settle(&self, waiting: &[Str], pause: Option<Duration>) -> StoreResult<()> {
        // The database's calendar ends sooner than a deadline can.
        const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let (branches, seconds) = match waiting {
            [] => (None, None),
            _ => (Some(as_strs(waiting)), pause.map(|pause| pause.min(LONGEST).as_secs_f64())),
        };
        self.guard.release_with(SETTLE, &[&branches, &seconds])
    }

    /// Leaves the run to other workers.
    pub fn refuse(&self, reason: &str) -> StoreResult<()> {
        self.guard.fenced(REFUSE, &[&reason.replace('\0', "")]).map(drop)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.run.claimed).take();
    }
}
