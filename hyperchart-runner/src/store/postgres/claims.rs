//! A worker's side of the queue.

use super::database::{Failure, Params, held};
use super::lease::{Offer, REAP};
use super::queue::{order_in, texts};
use super::run::PostgresRun;
use super::tenure::{Hold, PostgresJournal, Ticket};
use super::{PostgresStore, Site, token};
use crate::store::{Order, RunStore, Stored};
use hyperchart::Str;
use std::sync::Arc;
use std::time::Duration;

const REGISTER: &str =
    "insert into revisions (hash, chart) select * from unnest($1::text[], $2::text[]) on conflict do nothing";

/// Gives a row for each run that was taken, or else one row of nulls. Each ends with the seconds until
/// a timer is due or another process may have fallen silent.
const CLAIM: &str = "
    with chosen as (
        select key from runs
        where due <= now() and lease is null and case when revision is null then $4 else chart = any($3) end
            and may_take(runs, (select leases from leases where id = $1 and expires > now()))
        order by due limit cardinality($2::bigint[]) for no key update skip locked
    ), taken as (
        update runs set lease = $1, tenure = $2[place], called = false
        from (select key as picked, row_number() over () as place from chosen) as numbered where key = picked
        returning chart, revision, branches, retry, key, id, tenure, log_length
    )
    select taken.*, pause from (
        select extract(epoch from least(
            (select min(due) from runs where due > now()), (select min(expires) from leases where id <> $1)
        ) - now())::float8 as pause
    ) as next left join taken on true";

const NOTE: &str = "
    update runs set revision = $4, retry = array(select unnest(retry) except select unnest($5::text[])), refusal = null
    where key = $1 and lease = $2 and tenure = $3 returning key";

/// A run that was withdrawn meanwhile stays so, and one that was called is due at once. Not synced: if
/// this is lost, the run is taken once more.
const SETTLE: &str = "
    update runs set
        branches = case when called or branches is null then branches else $4 end,
        due = case when branches is null then null when called then now() else now() + make_interval(secs => $5) end
    where key = $1 and lease = $2 and tenure = $3 returning set_config('synchronous_commit', 'off', true)";

const REFUSE: &str = "
    update runs set refused_by = refused_by || (select worker from leases where id = $2), refusal = $4
    where key = $1 and lease = $2 and tenure = $3 returning key";

/// One worker's way to take runs. It has a lease of its own.
#[derive(Clone)]
pub(crate) struct Claims {
    site: Arc<Site>,
    charts: Vec<String>,
}

impl Claims {
    /// `compiled` holds the id and the revision of each chart that the worker was built with.
    pub fn open(store: &PostgresStore, compiled: Vec<(String, String)>, takes_json: bool) -> Stored<Self> {
        let (charts, revisions): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();
        store.0.database.query(REGISTER, &[&revisions, &charts])?;
        let offer = Offer { worker: Some(token()), revisions, takes_json };
        let site = Site::new(store.0.database.clone(), store.0.dir.clone(), offer);
        site.lease()?;
        Ok(Self { site, charts })
    }

    /// Locks up to `most` runs that are due, longest waiting first, and says when more may be.
    pub fn take(&self, most: usize) -> Stored<(Vec<Claim>, Option<Duration>)> {
        let (lease, database) = (self.site.lease()?, &self.site.database);
        let mut tickets: Vec<_> = (0..most).map(|_| Ticket::new(&lease)).collect();
        let numbers: Vec<_> = tickets.iter().map(|ticket| ticket.number).collect();
        // Not repeated, since that could put one number on two runs.
        let params: Params = &[&lease.id, &numbers, &self.charts, &self.site.offer.takes_json];
        let asked = lease.state.while_valid(async {
            database.ask(Duration::ZERO, REAP, &[]).await?;
            database.ask(Duration::ZERO, CLAIM, params).await
        });
        let rows = database.block_on(asked).unwrap_or_else(|| Err(database.explain(&Failure::Silence)))?;
        let mut claims = Vec::new();
        for row in &rows {
            let Some(ticket) = tickets.extract_if(.., |ticket| Some(ticket.number) == row.get(6)).next() else {
                continue;
            };
            let run = PostgresRun::new(&self.site, row.get(4), row.get(5));
            let hold = run.begin(ticket)?;
            *held(&run.claimed) = Some(PostgresJournal::boxed(hold.clone(), row.get(7)));
            claims.push(Claim { order: order_in(row), run, hold });
        }
        let pause = rows.first().and_then(|row| row.get::<_, Option<f64>>(8));
        Ok((claims, pause.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok())))
    }

    /// Returns when there may be a run to take.
    pub async fn news(&self) {
        self.site.work.notified().await;
    }

    /// Hands back every run that is still held.
    pub fn close(&self) {
        self.site.lease.try_lock().ok().and_then(|mut lease| lease.take()).inspect(|lease| lease.end());
    }
}

/// A run that a worker has locked. Dropping this releases it, and it is due as before unless it was settled.
pub(crate) struct Claim {
    pub order: Order,
    run: PostgresRun,
    hold: Arc<Hold>,
}

impl Claim {
    /// The run. The first call of its `lock` gives this claim's lock.
    pub fn run(&self) -> Arc<dyn RunStore> {
        Arc::new(self.run.clone())
    }

    /// Notes the revision that the run now has, and that the log holds the retries of these branches.
    pub fn note(&self, revision: Option<&str>, retried: &[Str]) -> Stored<()> {
        if let Some(revision) = revision {
            self.hold.0.query(REGISTER, &[&vec![revision], &vec![self.order.chart.as_str()]])?;
        }
        self.hold.0.fenced(NOTE, &[&revision, &texts(retried)]).map(drop)
    }

    /// Leaves these branches to wait for a person, or at most for `pause`. With none, workers are done with the run.
    pub fn settle(&self, waiting: &[Str], pause: Option<Duration>) -> Stored<()> {
        // The database's calendar ends sooner than a deadline can.
        const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
        let branches = Some(texts(waiting)).filter(|branches| !branches.is_empty());
        let seconds = pause.filter(|_| branches.is_some()).map(|pause| pause.min(LONGEST).as_secs_f64());
        self.hold.0.fenced(SETTLE, &[&branches, &seconds]).map(drop)
    }

    /// Leaves the run to other workers.
    pub fn refuse(&self, reason: &str) -> Stored<()> {
        self.hold.0.fenced(REFUSE, &[&reason.replace('\0', "")]).map(drop)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        held(&self.run.claimed).take();
    }
}
