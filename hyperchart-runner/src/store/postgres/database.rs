//! The connections that a process shares, and retries when one breaks.
//!
//! Every request is one statement that commits by itself, so a frozen process holds no lock in the
//! database. And every statement can be repeated, since a broken connection hides whether it committed.

use super::connection::{Connection, Connector, Listener, Params};
use super::credentials;
use super::environment::Environment;
use super::failure::{Failure, within};
use super::settings::Settings;
use crate::store::{StoreError, StoreResult, without_password};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;
use tokio_postgres::Row;

/// The connections for everything but leases and appends, which have their own.
const SHARED_CONNECTIONS: usize = 4;

/// How long a request is retried while the database restarts, if no lease sets the limit.
pub(super) const RETRY_TIMEOUT: Duration = Duration::from_secs(15);

/// How long to wait for the answer to one request.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) const RETRY_DELAY: Duration = Duration::from_millis(100);

/// Ignores poisoning, since no panic leaves the values in this module half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The thread that moves bytes for every connection. Callers block, and may be on a runtime of their own.
pub(super) fn start_runtime() -> StoreResult<Handle> {
    static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
    let mut shared = lock(&RUNTIME);
    let runtime = match shared.take() {
        Some(runtime) => runtime,
        None => Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("hyperchart db")
            .enable_all()
            .build()
            .map_err(StoreError::io("start a thread for", "PostgreSQL".as_ref()))?,
    };
    Ok(shared.insert(runtime).handle().clone())
}

pub(super) struct Database {
    pub settings: Settings,
    /// The variables that no step inherits.
    pub credential_variables: Vec<String>,
    pub runtime: Handle,
    /// Whether the store has the tables for items, which a role that may not make tables can find it without.
    pub has_items: std::sync::OnceLock<bool>,
    #[cfg(feature = "s3")]
    pub buckets: super::bucket::Buckets,
    /// The URL, with no password.
    masked_url: String,
    connector: Connector,
    idle: Mutex<Vec<Connection>>,
    permits: Semaphore,
}

impl Database {
    pub fn new(url: &str) -> StoreResult<Self> {
        let environment = Environment::of_process();
        let settings = Settings::new(url, &environment)?;
        let database = Self {
            credential_variables: credentials::variables_of(&settings, &environment),
            connector: Connector::new(&settings)?,
            settings,
            runtime: start_runtime()?,
            has_items: Default::default(),
            masked_url: without_password(url),
            idle: Mutex::default(),
            permits: Semaphore::new(SHARED_CONNECTIONS),
            #[cfg(feature = "s3")]
            buckets: super::bucket::Buckets::new(&environment),
        };
        match &database.settings.artifacts {
            #[cfg(feature = "s3")]
            Some(location) => database.buckets.object(location).map(drop).map(|()| database),
            #[cfg(not(feature = "s3"))]
            Some(_) => Err(StoreError::NeedsFeature("s3")),
            None => Ok(database),
        }
    }

    /// Does `work` on this thread, whether or not that belongs to another runtime.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let _runtime = self.runtime.enter();
        pollster::block_on(tokio::task::coop::unconstrained(work))
    }

    pub fn refusal(&self, reason: impl Into<String>) -> StoreError {
        StoreError::Server { server: self.masked_url.clone(), reason: reason.into() }
    }

    pub fn explain(&self, failure: &Failure) -> StoreError {
        self.refusal(failure.reason())
    }

    pub async fn connect(&self, listener: impl Listener) -> Result<Connection, Failure> {
        self.connector.connect(&self.settings, listener).await
    }

    pub fn add_idle(&self, connection: Connection) {
        lock(&self.idle).push(connection);
    }

    /// Runs a statement once on `own`, connecting it if need be. A failure leaves it unconnected.
    pub async fn query_on(
        &self,
        own: &mut Option<Connection>,
        sql: &'static str,
        params: Params<'_>,
    ) -> Result<Vec<Row>, Failure> {
        let mut connection = match own.take().filter(|open| !open.is_closed()) {
            Some(open) => open,
            None => self.connect(|_: Option<&str>| {}).await?,
        };
        let rows = within(ANSWER_TIMEOUT, connection.query(sql, params)).await?;
        *own = Some(connection);
        Ok(rows)
    }

    /// Runs a statement once, on a shared connection.
    pub async fn query_once(&self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>, Failure> {
        let _permit = self.permits.acquire().await;
        let mut connection = lock(&self.idle).pop();
        let rows = self.query_on(&mut connection, sql, params).await;
        lock(&self.idle).extend(connection);
        rows
    }

    /// Runs a statement, and repeats it after a transient failure until `retry_timeout` has passed.
    pub async fn query_with_retries(
        &self,
        retry_timeout: Duration,
        sql: &'static str,
        params: Params<'_>,
    ) -> StoreResult<Vec<Row>> {
        let began = Instant::now();
        loop {
            match self.query_once(sql, params).await {
                Err(failure) if failure.is_transient() && began.elapsed() < retry_timeout => {
                    tokio::time::sleep(RETRY_DELAY).await
                }
                outcome => return outcome.map_err(|failure| self.explain(&failure)),
            }
        }
    }

    /// [`query_with_retries`](Self::query_with_retries), blocking.
    pub fn query(&self, sql: &'static str, params: Params<'_>) -> StoreResult<Vec<Row>> {
        self.block_on(self.query_with_retries(RETRY_TIMEOUT, sql, params))
    }
}
