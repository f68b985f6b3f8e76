//! Runs in PostgreSQL, shared by many machines.
//!
//! The database does all the coordination. A process holds one lease, a run names the lease of its
//! writer, and every write says under which lease it is made.

mod appender;
#[cfg(feature = "s3")]
mod bucket;
mod claims;
mod connection;
mod credentials;
mod database;
mod document_cache;
mod documents;
mod environment;
mod failure;
mod heartbeat_file;
mod item_claims;
mod items;
mod lease;
mod log;
mod objects;
mod pages;
mod queue;
mod registry;
mod renewal;
mod run;
mod run_lease;
mod schema;
mod settings;
mod snapshots;
mod tls;

pub(crate) use claims::{Claim, Claims, MOST_CRASHES};
pub(crate) use item_claims::{ItemClaim, ItemClaims};

use super::file::disk;
use super::{Created, Prefetch, Registry, RunStore, Store, StoreError, StoreResult, names};
use connection::Params;
use database::{Database, lock};
use lease::{Capabilities, ProcessLease};
use run::PostgresRun;
use run_lease::{FencingToken, PostgresJournal};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use tokio::sync::Notify;

/// Gives the run's key, also if this is a repeat of the request that made it.
const CREATE: &str = "
    with made as (
        insert into runs (id, lease, tenure) values ($1, $2, $3) on conflict do nothing returning key
    ), logged as (
        insert into log select key, 0, $4 from made where length($4::bytea) > 0
    ), kept as (
        insert into documents select key, name, 0, 0, bytes from made, unnest($5::text[], $6::bytea[]) as new (name, bytes)
    )
    select key from made union all select key from runs where id = $1 and lease = $2 and tenure = $3";

/// The runs in a PostgreSQL database. Clones share their connections, of which there are at most seven.
#[derive(Clone)]
pub struct PostgresStore(Arc<StoreContext>);

/// What a store's handles in this process share: the connections, the local directory and the lease.
struct StoreContext {
    database: Arc<Database>,
    /// Holds a directory for each run that has been written here.
    dir: PathBuf,
    /// Taken when it is first needed, so that readers write nothing.
    lease: Mutex<Option<Arc<ProcessLease>>>,
    capabilities: Capabilities,
    /// Is notified when there may be a run to claim.
    worker_wakeup: Arc<Notify>,
}

impl PostgresStore {
    /// Connects to `postgres://USER:PASSWORD@HOST/DATABASE`, and makes the tables if they are not there.
    ///
    /// What programs need as real files is kept under `local_dir`.
    pub fn connect(url: &str, local_dir: &Path) -> StoreResult<Self> {
        let database = Database::new(url)?;
        let dir = local_dir.join(names::run_id(&database.block_on(schema::prepare(&database))?)?);
        disk::make_dirs(&dir)?;
        let context = StoreContext::new(Arc::new(database), disk::real_path(&dir)?, Capabilities::default());
        ProcessLease::end_dead(&context.database, &context.heartbeat_dir())?;
        Ok(Self(context))
    }

    /// The variables of this process that hold the store's credentials.
    pub(crate) fn credential_variables(&self) -> &[String] {
        &self.0.database.credential_variables
    }

    /// `postgres`, beside the [directory of runs](super::FileStore::default_dir).
    pub fn default_dir() -> StoreResult<PathBuf> {
        Ok(super::FileStore::default_dir()?.with_file_name("postgres"))
    }
}

impl StoreContext {
    fn new(database: Arc<Database>, dir: PathBuf, capabilities: Capabilities) -> Arc<Self> {
        Arc::new(Self { database, dir, lease: Mutex::default(), capabilities, worker_wakeup: Arc::default() })
    }

    fn name(&self) -> String {
        self.dir.file_name().unwrap_or_default().display().to_string()
    }

    /// Holds a locked file for each lease that was taken on this machine.
    fn heartbeat_dir(&self) -> PathBuf {
        self.dir.join(format!("{}leases", names::PRIVATE))
    }

    fn lease(&self) -> StoreResult<Arc<ProcessLease>> {
        let mut current = lock(&self.lease);
        loop {
            if let Some(lease) = current.as_ref().filter(|lease| !lease.state.has_lapsed()) {
                return Ok(lease.clone());
            }
            *current = Some(ProcessLease::take(
                &self.database,
                &self.heartbeat_dir(),
                &self.capabilities,
                self.worker_wakeup.clone(),
            )?);
        }
    }
}

impl Store for PostgresStore {
    fn create(&self, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<Created> {
        names::run_id(id)?;
        let names = documents.iter().map(|(name, _)| names::document(name)).collect::<StoreResult<Vec<_>>>()?;
        let contents: Vec<_> = documents.iter().map(|(_, bytes)| *bytes).collect();
        let token = FencingToken::new(&self.0.lease()?);
        let params: Params = &[&id, &token.lease.id, &token.number, &log, &names, &contents];
        let made = self.0.database.query(CREATE, params)?.pop().ok_or_else(|| StoreError::Exists(id.into()))?;
        let run = PostgresRun::new(&self.0, made.get(0), id);
        let guard = run.begin(token)?;
        guard.cache.fill(documents);
        Ok((Arc::new(run), PostgresJournal::boxed(guard, log.len() as i64)))
    }

    fn open(&self, id: &str) -> StoreResult<Arc<dyn RunStore>> {
        let missing = || StoreError::NoSuchRun(id.into());
        names::run_id(id).map_err(|_| missing())?;
        let found = self.0.database.query("select key from runs where id = $1", &[&id])?.pop().ok_or_else(missing)?;
        Ok(Arc::new(PostgresRun::new(&self.0, found.get(0), id)))
    }

    fn ids(&self) -> StoreResult<Vec<String>> {
        Ok(self.0.database.query("select id from runs order by id", &[])?.iter().map(|row| row.get(0)).collect())
    }

    fn newest_first(&self) -> StoreResult<Box<dyn Iterator<Item = Arc<dyn RunStore>> + '_>> {
        let rows = self.0.database.query("select key, id from runs order by id desc", &[])?;
        Ok(Box::new(rows.into_iter().map(|row| Arc::new(PostgresRun::new(&self.0, row.get(0), row.get(1))) as _)))
    }

    fn read_ahead(&self, runs: Vec<Arc<dyn RunStore>>, wanted: Prefetch) -> StoreResult<Vec<Arc<dyn RunStore>>> {
        snapshots::take(&self.0, runs, wanted)
    }

    fn registry(&self) -> Option<&dyn Registry> {
        Some(self)
    }

    fn has_workers(&self) -> bool {
        true
    }

    fn name(&self) -> String {
        self.0.name()
    }
}

/// A number that no other process will choose. The keys of a `RandomState` come from the system.
fn random_id() -> i64 {
    (RandomState::new().hash_one(()) >> 1).cast_signed()
}

/// Caps the number, so that adding a length to it cannot overflow in SQL.
fn to_bigint(number: u64) -> i64 {
    number.min(1 << 62).cast_signed()
}
