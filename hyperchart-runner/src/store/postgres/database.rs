//! Connections, and asking again when one breaks.
//!
//! Every request is one statement that commits by itself, so a frozen process holds no lock in the
//! database. And every statement can be repeated, since a broken connection hides whether it committed.

use super::credentials;
use super::settings::Settings;
use crate::store::{StoreError, Stored, without_password};
use std::collections::HashMap;
use std::error::Error as _;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::Semaphore;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

/// The connections for everything but leases and appends, which have their own.
const POOL: usize = 4;

/// How long a request outlasts a database that is restarting, if no lease sets the limit.
pub(super) const PATIENCE: Duration = Duration::from_secs(15);

/// How long a server that has taken a request may stay silent.
const SILENCE: Duration = Duration::from_secs(60);

pub(super) const PAUSE: Duration = Duration::from_millis(100);

/// Statements are planned once, perhaps while the tables are empty, and all of them go by an index.
const SESSION: &str = "
    set plan_cache_mode = force_generic_plan; set jit = off;
    set enable_seqscan = off; set enable_hashjoin = off; set enable_mergejoin = off;
    set default_transaction_isolation = 'read committed';
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off'";

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Nothing here is left half done by a panic.
pub(super) fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a request has no answer.
#[derive(Debug)]
pub(super) enum Failure {
    Postgres(tokio_postgres::Error),
    Silence,
}

impl Failure {
    /// Whether asking again may help: the connection broke, the server is restarting or full, or requests collided.
    pub fn may_pass(&self) -> bool {
        let Self::Postgres(error) = self else { return true };
        match error.code().map(|state| state.code()) {
            Some(code) => ["08", "40", "57P", "53300", "25006"].iter().any(|class| code.starts_with(class)),
            None => error.is_closed() || error.source().is_none_or(|cause| cause.is::<std::io::Error>()),
        }
    }

    fn reason(&self) -> String {
        let Self::Postgres(error) = self else { return "it does not answer".into() };
        let reason = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().into(),
            (_, Some(cause)) => format!("{error}: {cause}"),
            _ => error.to_string(),
        };
        let advice = match () {
            () if reason.contains("does not support TLS") => "; add `sslmode=disable` if the network is trusted",
            () if reason.contains("UnknownIssuer") => "; name its authority's certificate with `sslrootcert=FILE`",
            () if reason.contains("password missing") => "; put it in the URL, or set PGPASSWORD",
            () if reason.starts_with("permission denied for database") => {
                "; grant the role CREATE on it, or make the store's schema with the role as its owner"
            }
            () => "",
        };
        reason + advice
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Failure::Silence))
}

pub(super) struct Connection {
    pub client: Client,
    statements: HashMap<&'static str, Statement>,
}

impl Connection {
    pub async fn query(&mut self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>, Failure> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql, self.client.prepare(sql).await?);
        }
        Ok(self.client.query(&self.statements[sql], params).await?)
    }
}

/// The thread that moves bytes for every connection. Callers block, and may be on a runtime of their own.
pub(super) fn start_runtime() -> Stored<Handle> {
    static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
    let mut shared = held(&RUNTIME);
    let start = || Builder::new_multi_thread().worker_threads(1).thread_name("hyperchart db").enable_all().build();
    let runtime =
        shared.take().map_or_else(start, Ok).map_err(StoreError::io("start a thread for", "PostgreSQL".as_ref()))?;
    Ok(shared.insert(runtime).handle().clone())
}

pub(super) struct Database {
    pub settings: Settings,
    pub runtime: Handle,
    #[cfg(feature = "s3")]
    pub buckets: super::bucket::Buckets,
    /// The URL, with no password.
    shown: String,
    tls: MakeRustlsConnect,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
}

impl Database {
    pub fn new(url: &str) -> Stored<Self> {
        let settings = Settings::new(url, &credentials::environment())?;
        let (runtime, tls, shown) = (start_runtime()?, settings.tls.connector()?, without_password(url));
        let database = Self {
            settings,
            runtime,
            shown,
            tls,
            idle: Mutex::default(),
            turns: Semaphore::new(POOL),
            #[cfg(feature = "s3")]
            buckets: Default::default(),
        };
        match &database.settings.artifacts {
            #[cfg(feature = "s3")]
            Some(location) => database.buckets.object(location).map(|_| database),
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
        StoreError::Server { server: self.shown.clone(), reason: reason.into() }
    }

    pub fn explain(&self, failure: &Failure) -> StoreError {
        self.refusal(failure.reason())
    }

    /// `hear` gets the payload of each notification, and `None` when the connection has ended.
    pub async fn connect(&self, hear: impl Fn(Option<&str>) + Send + 'static) -> Result<Connection, Failure> {
        let limit = self.settings.config.get_connect_timeout().map_or(SILENCE, |one| one.saturating_mul(2));
        within(limit.saturating_mul(self.settings.config.get_hosts().len() as u32), async {
            let (client, mut socket) = self.settings.config.connect(self.tls.clone()).await?;
            tokio::spawn(async move {
                while let Some(Ok(message)) = std::future::poll_fn(|task| socket.poll_message(task)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        hear(Some(notification.payload()));
                    }
                }
                drop(socket);
                hear(None);
            });
            client.batch_execute(&format!("set search_path = \"{}\"; {SESSION}", self.settings.schema)).await?;
            Ok(Connection { client, statements: HashMap::new() })
        })
        .await
    }

    pub fn give_back(&self, connection: Connection) {
        held(&self.idle).push(connection);
    }

    /// Asks once on `own`, connecting it if need be. A failure leaves it unconnected.
    pub async fn ask_on(
        &self,
        own: &mut Option<Connection>,
        sql: &'static str,
        params: Params<'_>,
    ) -> Result<Vec<Row>, Failure> {
        let mut connection = match own.take().filter(|open| !open.client.is_closed()) {
            Some(open) => open,
            None => self.connect(|_| {}).await?,
        };
        within(SILENCE, connection.query(sql, params)).await.inspect(|_| *own = Some(connection))
    }

    /// Asks once, on a shared connection.
    pub async fn ask_once(&self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>, Failure> {
        let _turn = self.turns.acquire().await;
        let mut connection = held(&self.idle).pop();
        let rows = self.ask_on(&mut connection, sql, params).await;
        held(&self.idle).extend(connection);
        rows
    }

    /// Asks until there is an answer, a refusal, or no patience left.
    pub async fn ask(&self, patience: Duration, sql: &'static str, params: Params<'_>) -> Stored<Vec<Row>> {
        let began = Instant::now();
        loop {
            match self.ask_once(sql, params).await {
                Err(failure) if failure.may_pass() && began.elapsed() < patience => tokio::time::sleep(PAUSE).await,
                outcome => return outcome.map_err(|failure| self.explain(&failure)),
            }
        }
    }

    /// [`ask`](Self::ask), blocking.
    pub fn query(&self, sql: &'static str, params: Params<'_>) -> Stored<Vec<Row>> {
        self.block_on(self.ask(PATIENCE, sql, params))
    }
}
