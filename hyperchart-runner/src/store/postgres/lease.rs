//! One process's right to write runs, which lapses unless it is renewed.
//!
//! A process gives its lease up well before the database does, so its actions have ended by the time
//! that another may start them. A lease that has lapsed is never renewed; the process takes a new one.

use super::appender::{self, Append, Lane};
use super::database::{Connection, Database, Failure, PAUSE, Params, held, within};
use super::witness::Witness;
use crate::platform::host_name;
use crate::store::file::disk;
use crate::store::{Heartbeat, Stored};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, mpsc, watch};
use tokio_postgres::Row;

/// The share of a lease after which it is given up. By default that leaves the five seconds that actions have to end.
const TRUSTED_SHARE: f64 = 9.0 / 14.0;

const RENEWALS_PER_LEASE: u32 = 7;

/// Also forgets the processes that have gone and left no run behind, which nobody else may ever have cause to.
const TAKE: &str = "
    with forgotten as (
        delete from leases where id in (
            select id from leases
            where expires <= now() and id <> $1 and not exists (select from runs where lease = leases.id)
            for update skip locked
        )
    )
    insert into leases (id, host, pid, expires, worker, revisions, takes_json)
    values ($1, $2, $3, now() + make_interval(secs => $4), $5, $6, $7)
    on conflict (id) do update set expires = excluded.expires";

/// Also frees the runs that this process holds without knowing, after a request whose answer was lost.
const RENEW: &str = "
    with freed as (
        update runs set lease = null where key in (
            select key from runs where lease = $1 and tenure <= $3 and tenure <> all($4) for no key update skip locked
        )
    )
    update leases set expires = now() + make_interval(secs => $2) where id = $1 and expires > now() returning id";

/// Deletes the leases that a condition chooses, which frees their runs, and counts that against each run.
macro_rules! ending {
    ($chosen:literal) => {
        concat!(
            "with ended as (delete from leases where ",
            $chosen,
            " returning id), counted as (update runs set crashes = crashes + 1 from ended where lease = ended.id)
            select pg_notify(current_schema(), '')::text from ended"
        )
    };
}

const END: &str = ending!("id = $1");

/// Frees the runs of every process that has fallen silent.
pub(super) const REAP: &str = ending!("id in (select id from leases where expires <= now() for update skip locked)");

/// What a worker can run.
#[derive(Clone, Default)]
pub(super) struct Offer {
    /// Stays the same from one of its leases to the next.
    pub worker: Option<i64>,
    pub revisions: Vec<String>,
    pub takes_json: bool,
}

/// Dropping the last reference stops the renewals.
pub(super) struct Lease {
    pub id: i64,
    pub database: Arc<Database>,
    appends: mpsc::UnboundedSender<Append>,
    lane: Mutex<Option<Lane>>,
    pub state: Arc<State>,
}

pub(super) struct State {
    trusted_until: Mutex<Instant>,
    lapsed: watch::Sender<bool>,
    pub tenures: Mutex<Tenures>,
    /// Rung when there may be a run to claim.
    work: Arc<Notify>,
    witness: Witness,
}

/// The locks that are held or being asked for.
#[derive(Default)]
pub(super) struct Tenures {
    pub last: i64,
    /// By number: the key of the run once it is known, and its writer's bell.
    pub open: BTreeMap<i64, (Option<i64>, Arc<Notify>)>,
}

impl State {
    pub fn time_left(&self) -> Option<Duration> {
        let until = *held(&self.trusted_until);
        until.checked_duration_since(Instant::now()).filter(|_| !*self.lapsed.borrow())
    }

    pub fn has_lapsed(&self) -> bool {
        self.time_left().is_none()
    }

    /// Does `work`, unless the lease lapses first.
    pub async fn while_valid<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut lapsed = self.lapsed.subscribe();
        tokio::select! {
            biased;
            _ = lapsed.wait_for(|lapsed| *lapsed || Instant::now() >= *held(&self.trusted_until)) => None,
            done = work => Some(done),
        }
    }

    /// Rings the writer of the run with this key, or with none, the worker.
    fn hear(&self, key: &str) {
        let Ok(key) = key.parse() else { return self.work.notify_one() };
        held(&self.tenures).open.values().filter(|(run, _)| *run == Some(key)).for_each(|(_, bell)| bell.notify_one());
    }

    fn ring_all(&self) {
        held(&self.tenures).open.values().for_each(|(_, bell)| bell.notify_one());
        self.work.notify_one();
    }
}

impl Lease {
    pub fn take(database: &Arc<Database>, witnesses: &Path, offer: &Offer, work: Arc<Notify>) -> Stored<Arc<Self>> {
        let (id, length, asked) = (super::token(), database.settings.lease, Instant::now());
        let witness = Witness::make(witnesses, id)?;
        let (host, pid, seconds) = (host_name(), i64::from(std::process::id()), length.as_secs_f64());
        let params: Params = &[&id, &host, &pid, &seconds, &offer.worker, &offer.revisions, &offer.takes_json];
        let taken =
            database.block_on(async { tokio::time::timeout(length, database.ask(length / 2, TAKE, params)).await });
        let taken = taken.unwrap_or_else(|_| Err(database.explain(&Failure::Silence)));
        taken.inspect_err(|_| _ = disk::remove(&witness.path))?;
        let (trusted_until, lapsed) = (Mutex::new(asked + length.mul_f64(TRUSTED_SHARE)), watch::Sender::new(false));
        let state = Arc::new(State { trusted_until, lapsed, tenures: Mutex::default(), work, witness });
        let (appends, inbox) = mpsc::unbounded_channel();
        database.runtime.spawn(keep(database.clone(), id, state.clone(), inbox));
        Ok(Arc::new(Self { id, database: database.clone(), appends, lane: Mutex::default(), state }))
    }

    /// Has `append` committed: at once if it is this process's only run, and else with the others'.
    pub fn submit(&self, append: Append) {
        let is_alone = held(&self.state.tenures).open.len() == 1;
        let left =
            if is_alone { held(&self.lane).get_or_insert_with(Lane::new).take(self, append) } else { Some(append) };
        left.into_iter().for_each(|append| _ = self.appends.send(append));
    }

    /// Gives up every run at once.
    pub fn end(&self) {
        self.state.lapsed.send_replace(true);
        _ = self.database.block_on(within(self.database.settings.lease / 4, self.database.ask_once(END, &[&self.id])));
    }

    /// Ends the leases of processes that died on this machine, so that their runs need not wait.
    pub fn end_dead(database: &Database, witnesses: &Path) -> Stored<()> {
        Witness::bury_dead(witnesses, |id| database.query(END, &[&id]).map(drop))
    }

    pub fn heartbeat(&self) -> Heartbeat {
        let patience = self.database.settings.lease.mul_f64(TRUSTED_SHARE);
        Heartbeat { file: self.state.witness.path.clone(), patience }
    }
}

/// Renews and appends, until the lease lapses or is dropped.
async fn keep(database: Arc<Database>, id: i64, state: Arc<State>, appends: mpsc::UnboundedReceiver<Append>) {
    let expiry = async {
        while !state.has_lapsed() {
            let until = *held(&state.trusted_until);
            tokio::time::sleep_until(until.into()).await;
        }
    };
    tokio::select! {
        biased;
        () = expiry => {}
        () = renew(&database, id, &state) => {}
        () = appender::serve(&database, id, appends) => {}
    }
    state.lapsed.send_replace(true);
    state.work.notify_one();
}

/// Returns if the database says that the lease is over. Its connection also hears notifications.
async fn renew(database: &Database, id: i64, state: &Arc<State>) {
    let (length, broken) = (database.settings.lease, Arc::new(Notify::new()));
    let mut listener = None;
    loop {
        let asked = Instant::now();
        let attempt = async {
            let mut connection = match listener.take() {
                Some(connection) => connection,
                None => listen(database, state, &broken).await?,
            };
            let (last, open) = {
                let tenures = held(&state.tenures);
                (tenures.last, tenures.open.keys().copied().collect::<Vec<_>>())
            };
            let rows: Vec<Row> = connection.query(RENEW, &[&id, &length.as_secs_f64(), &last, &open]).await?;
            listener = Some(connection);
            Ok(!rows.is_empty())
        };
        match within(length / 3, attempt).await {
            // In this order, a lease is never trusted once keepers have given it up.
            Ok(true) if state.witness.note_renewal().is_ok() && !state.has_lapsed() => {
                *held(&state.trusted_until) = asked + length.mul_f64(TRUSTED_SHARE);
                _ = tokio::time::timeout_at((asked + length / RENEWALS_PER_LEASE).into(), broken.notified()).await;
            }
            Ok(_) => return,
            Err(_) => tokio::time::sleep(PAUSE).await,
        }
    }
}

async fn listen(database: &Database, state: &Arc<State>, broken: &Arc<Notify>) -> Result<Connection, Failure> {
    let (hearer, broken) = (state.clone(), broken.clone());
    let connection =
        database.connect(move |key| key.map_or_else(|| broken.notify_one(), |key| hearer.hear(key))).await?;
    connection.client.batch_execute(&format!("listen \"{}\"", database.settings.schema)).await?;
    // Whatever was said while nobody listened is lost.
    state.ring_all();
    Ok(connection)
}
