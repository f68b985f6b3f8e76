//! One process's right to write runs, which lapses unless it is renewed.
//!
//! A process gives its lease up well before the database does, so its actions have ended by the time
//! that another may start them. A lease that has lapsed is never renewed; the process takes a new one.

use super::appender::{self, Append, InlineAppender};
use super::connection::Params;
use super::database::{Database, lock};
use super::failure::{Failure, within};
use super::heartbeat_file::HeartbeatFile;
use super::renewal;
use crate::platform::host_name;
use crate::store::file::disk;
use crate::store::{Heartbeat, StoreResult};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, mpsc, watch};

/// The share of a lease after which it is given up. By default that leaves the five seconds that actions have to end.
const TRUSTED_SHARE: f64 = 9.0 / 14.0;

/// Adds a lease. Also deletes the expired ones that hold no run, since nothing else would.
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

/// Frees the runs of every process whose lease has expired.
pub(super) const END_EXPIRED: &str =
    ending!("id in (select id from leases where expires <= now() for update skip locked)");

/// Which runs a process takes as a worker. The default is none.
#[derive(Clone, Default)]
pub(super) struct Capabilities {
    /// The worker's id, which stays the same from one of its leases to the next.
    pub worker: Option<i64>,
    pub revisions: Vec<String>,
    pub takes_json: bool,
}

/// Dropping the last reference stops the renewals.
pub(super) struct ProcessLease {
    pub id: i64,
    pub database: Arc<Database>,
    appends: mpsc::UnboundedSender<Append>,
    inline_appender: Mutex<Option<InlineAppender>>,
    pub state: Arc<LeaseState>,
}

/// What a lease shares with the task that renews it.
pub(super) struct LeaseState {
    trusted_until: Mutex<Instant>,
    lapsed: watch::Sender<bool>,
    pub writers: Mutex<Writers>,
    /// Is notified when there may be a run to claim.
    pub worker_wakeup: Arc<Notify>,
    pub heartbeat_file: HeartbeatFile,
}

/// The locks on runs that this process holds or is asking for.
#[derive(Default)]
pub(super) struct Writers {
    pub last_token: i64,
    pub by_token: BTreeMap<i64, Writer>,
    /// Those who wait for news of items, by a number that is no run's key.
    listeners: BTreeMap<i64, Weak<Notify>>,
}

pub(super) struct Writer {
    /// The run's key, once the lock is granted.
    pub run: Option<i64>,
    pub wakeup: Arc<Notify>,
}

impl LeaseState {
    pub fn time_left(&self) -> Option<Duration> {
        let left = lock(&self.trusted_until).checked_duration_since(Instant::now());
        if *self.lapsed.borrow() { None } else { left }
    }

    pub fn has_lapsed(&self) -> bool {
        self.time_left().is_none()
    }

    /// Takes account of a renewal for `length` that was sent at `sent_at`.
    pub fn extend(&self, sent_at: Instant, length: Duration) {
        *lock(&self.trusted_until) = sent_at + length.mul_f64(TRUSTED_SHARE);
    }

    /// Does `work`, unless the lease lapses first.
    pub async fn while_valid<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut lapsed = self.lapsed.subscribe();
        tokio::select! {
            biased;
            _ = lapsed.wait_for(|lapsed| *lapsed || Instant::now() >= *lock(&self.trusted_until)) => None,
            done = work => Some(done),
        }
    }

    /// Wakes the writer of the run with this key, or whoever listens for it.
    pub fn wake_writer(&self, key: i64) {
        let writers = lock(&self.writers);
        for writer in writers.by_token.values().filter(|writer| writer.run == Some(key)) {
            writer.wakeup.notify_one();
        }
        if let Some(listener) = writers.listeners.get(&key).and_then(Weak::upgrade) {
            listener.notify_one();
        }
    }

    /// Gives what is notified of `key` from now on, for as long as it is kept.
    pub fn listen(&self, key: i64) -> Arc<Notify> {
        let listeners = &mut lock(&self.writers).listeners;
        listeners.retain(|_, listener| listener.strong_count() > 0);
        let listener = listeners.get(&key).and_then(Weak::upgrade).unwrap_or_default();
        listeners.insert(key, Arc::downgrade(&listener));
        listener
    }

    pub fn wake_listeners(&self) {
        lock(&self.writers).listeners.values().filter_map(Weak::upgrade).for_each(|listener| listener.notify_one());
    }

    pub fn wake_all(&self) {
        self.wake_listeners();
        for writer in lock(&self.writers).by_token.values() {
            writer.wakeup.notify_one();
        }
        self.worker_wakeup.notify_one();
    }
}

impl ProcessLease {
    pub fn take(
        database: &Arc<Database>,
        heartbeat_dir: &Path,
        capabilities: &Capabilities,
        worker_wakeup: Arc<Notify>,
    ) -> StoreResult<Arc<Self>> {
        let id = super::random_id();
        let length = database.settings.lease;
        let sent_at = Instant::now();
        let heartbeat_file = HeartbeatFile::create(heartbeat_dir, id)?;
        let Capabilities { worker, revisions, takes_json } = capabilities;
        let pid = i64::from(std::process::id());
        let params: Params = &[&id, &host_name(), &pid, &length.as_secs_f64(), worker, revisions, takes_json];
        let request = database.query_with_retries(length / 2, TAKE, params);
        let answer = database.block_on(async { tokio::time::timeout(length, request).await });
        if let Err(error) = answer.unwrap_or_else(|_| Err(database.explain(&Failure::Timeout))) {
            _ = disk::remove(&heartbeat_file.path);
            return Err(error);
        }

        let state = Arc::new(LeaseState {
            trusted_until: Mutex::new(sent_at + length.mul_f64(TRUSTED_SHARE)),
            lapsed: watch::Sender::new(false),
            writers: Mutex::default(),
            worker_wakeup,
            heartbeat_file,
        });
        let (appends, inbox) = mpsc::unbounded_channel();
        database.runtime.spawn(maintain(database.clone(), id, state.clone(), inbox));
        Ok(Arc::new(Self { id, database: database.clone(), appends, inline_appender: Mutex::default(), state }))
    }

    /// Has `append` committed: on this thread if it is this process's only run, and else together with the others'.
    pub fn submit(&self, append: Append) {
        let is_only_run = lock(&self.state.writers).by_token.len() == 1;
        let uncommitted = if is_only_run {
            lock(&self.inline_appender).get_or_insert_with(InlineAppender::new).try_commit(self, append)
        } else {
            Some(append)
        };
        if let Some(append) = uncommitted {
            _ = self.appends.send(append);
        }
    }

    /// Gives up every run at once.
    pub fn end(&self) {
        self.state.lapsed.send_replace(true);
        _ = self
            .database
            .block_on(within(self.database.settings.lease / 4, self.database.query_once(END, &[&self.id])));
    }

    /// Ends the leases of processes that died on this machine, so that their runs need not wait.
    pub fn end_dead(database: &Database, heartbeat_dir: &Path) -> StoreResult<()> {
        HeartbeatFile::clean_up_dead(heartbeat_dir, |id| database.query(END, &[&id]).map(drop))
    }

    pub fn heartbeat(&self) -> Heartbeat {
        let patience = self.database.settings.lease.mul_f64(TRUSTED_SHARE);
        Heartbeat { file: self.state.heartbeat_file.path.clone(), patience }
    }
}

/// Renews and appends, until the lease lapses or is dropped.
async fn maintain(database: Arc<Database>, id: i64, state: Arc<LeaseState>, appends: mpsc::UnboundedReceiver<Append>) {
    let expiry = async {
        while !state.has_lapsed() {
            let until = *lock(&state.trusted_until);
            tokio::time::sleep_until(until.into()).await;
        }
    };
    tokio::select! {
        biased;
        () = expiry => {}
        () = renewal::renew_until_refused(&database, id, &state) => {}
        () = appender::serve(&database, id, appends) => {}
    }
    state.lapsed.send_replace(true);
    state.worker_wakeup.notify_one();
    state.wake_listeners();
}
