//! One run's rows.

use super::connection::Params;
use super::database::{RETRY_DELAY, lock};
use super::lease::END_EXPIRED;
use super::run_lease::{FencingToken, PostgresJournal, RunLease, RunLeaseGuard};
use super::snapshots::Snapshot;
use super::{StoreContext, documents, log, random_id, to_bigint};
use crate::store::file::disk;
use crate::store::{
    Documents, Durability, Heartbeat, Journal, LogStore, Objects, Queue, RunLocation, RunStore, StoreError,
    StoreResult, names,
};
use hyperchart::log::Pin;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio_postgres::Row;

/// Appends notify nobody, since that would make all of a database's commits wait for each other.
const READER_POLL: Duration = Duration::from_millis(100);

/// The log's length if the lock was taken, and whether its holder's lease has expired.
const LOCK: &str = "
    with taken as (
        update runs set lease = $2, tenure = $3 where key = $1 and (lease is null or lease = $2 and tenure = $3)
        returning present_log_length(key) as log_length
    )
    select (select log_length from taken), exists (select from leases where leases.id = lease and expires <= now())
    from runs where key = $1";

const IS_LOCKED: &str = "select from runs join leases on leases.id = lease where key = $1 and expires > now()";

const BYTES: &str = "
    select (present_log_length($1)
        + (select coalesce(sum(length(bytes)), 0) from documents where run = $1)
        + (select coalesce(sum(size), 0) from objects where run = $1 and part = 0))::bigint";

#[derive(Clone)]
pub(super) struct PostgresRun {
    pub context: Arc<StoreContext>,
    pub key: i64,
    pub id: String,
    dir: PathBuf,
    /// The last lock that was taken through this handle. It fences the handle's other writes too.
    lease: Arc<Mutex<Option<Arc<RunLease>>>>,
    /// Whether `lease` is that of a worker which does jobs of the run's items, and is no lock on the run.
    is_for_items: bool,
    /// A lock that a worker has claimed and not yet used.
    pub claimed: Arc<Mutex<Option<Box<dyn Journal>>>>,
    /// What was read ahead, in a handle that is only for reading.
    pub snapshot: Option<Arc<Snapshot>>,
}

impl PostgresRun {
    pub fn new(context: &Arc<StoreContext>, key: i64, id: &str) -> Self {
        Self {
            context: context.clone(),
            key,
            id: id.into(),
            dir: context.dir.join(id),
            lease: Arc::default(),
            is_for_items: false,
            claimed: Arc::default(),
            snapshot: None,
        }
    }

    /// A handle with `dir` for its files, whose writes and processes last only as long as the lease of `token`.
    pub fn for_items(self, token: FencingToken, dir: PathBuf) -> Self {
        let lease = Arc::new(Mutex::new(Some(Arc::new(token.without_lock(self.key, &self.id)))));
        Self { dir, lease, is_for_items: true, ..self }
    }

    /// Starts to use a lock that the database has granted.
    pub fn begin(&self, token: FencingToken) -> StoreResult<Arc<RunLeaseGuard>> {
        let guard = Arc::new(token.granted(self.key, &self.id));
        *lock(&self.lease) = Some(Arc::<RunLease>::clone(&guard));
        disk::make_dirs(&self.dir)?;
        Ok(guard)
    }

    pub fn missing(&self) -> StoreError {
        StoreError::NoSuchRun(self.id.clone())
    }

    pub fn lease(&self) -> Option<Arc<RunLease>> {
        lock(&self.lease).clone().filter(|lease| !lease.is_released())
    }

    /// A writer waits for as long as its lease lasts, and no longer, so that it can end its actions in time.
    pub fn query(&self, sql: &'static str, more_params: Params<'_>) -> StoreResult<Vec<Row>> {
        let params = [&[&self.key as _], more_params].concat();
        match self.lease() {
            Some(lease) => lease.query(sql, &params),
            None => self.context.database.query(sql, &params),
        }
    }

    /// The same limit, for any other work.
    #[cfg(feature = "s3")]
    pub fn block_on<T>(&self, work: impl Future<Output = StoreResult<T>>) -> StoreResult<T> {
        match self.lease() {
            Some(lease) => lease.block_on(work),
            None => self.context.database.block_on(work),
        }
    }

    /// Runs a statement that starts with [`documents::writing`].
    pub fn write(&self, sql: &'static str, durability: Durability, more_params: Params<'_>) -> StoreResult<Row> {
        let lease = self.lease();
        let process_lease = lease.as_ref().map(|lease| lease.token.lease.id);
        let token = lease.as_ref().filter(|_| !self.is_for_items).map(|lease| lease.token.number);
        let fence: Params = &[&process_lease, &token, &(durability == Durability::Synced)];
        let row = self.query(sql, &[fence, more_params].concat())?.pop();
        row.ok_or_else(|| lease.map_or_else(|| self.missing(), |lease| lease.lapsed()))
    }

    /// Runs such a statement on the document `name`.
    fn write_document(
        &self,
        name: &str,
        sql: &'static str,
        durability: Durability,
        more_params: Params<'_>,
    ) -> StoreResult<Row> {
        let changed = self.write(sql, durability, &[&[&names::document(name)? as _], more_params].concat());
        self.invalidate_cached(&[name]);
        changed
    }

    fn invalidate_cached(&self, names: &[&str]) {
        if let Some(lease) = self.lease() {
            for name in names {
                lease.cache.invalidate(name);
            }
        }
    }

    /// A document or its absence, if a snapshot or the writer's cache has it.
    fn prefetched(&self, name: &str) -> StoreResult<Option<Option<Arc<[u8]>>>> {
        match self.lease() {
            Some(lease) => lease.cache.get(name, |sql, params: Params<'_>| self.query(sql, params)),
            None => Ok(self.snapshot.as_ref().and_then(|snapshot| snapshot.document(name))),
        }
    }
}

impl RunLocation for PostgresRun {
    fn id(&self) -> &str {
        &self.id
    }

    fn local_dir(&self) -> &Path {
        &self.dir
    }
}

impl LogStore for PostgresRun {
    fn read_log(&self, offset: u64) -> StoreResult<Box<dyn BufRead + Send>> {
        self.log_from(offset)
    }

    fn log_length(&self) -> StoreResult<u64> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.log_length);
        }
        let row = self.query(log::LENGTH, &[])?.pop();
        Ok(row.ok_or_else(|| self.missing())?.get::<_, i64>(0).cast_unsigned())
    }

    fn lock(&self) -> StoreResult<Box<dyn Journal>> {
        if let Some(journal) = lock(&self.claimed).take() {
            return Ok(journal);
        }
        let token = FencingToken::new(&self.context.lease()?);
        let database = &self.context.database;
        let length = loop {
            let row = database.query(LOCK, &[&self.key, &token.lease.id, &token.number])?.pop();
            let row = row.ok_or_else(|| self.missing())?;
            match row.get(0) {
                Some(length) => break length,
                None if !row.get::<_, bool>(1) => return Err(StoreError::Locked(self.id.clone())),
                // Another process is freeing it.
                None if database.query(END_EXPIRED, &[])?.is_empty() => std::thread::sleep(RETRY_DELAY),
                None => {}
            }
        };
        Ok(PostgresJournal::boxed(self.begin(token)?, length))
    }

    fn is_locked(&self) -> StoreResult<bool> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.is_locked);
        }
        // A claim keeps others out, and not the worker that has it.
        let is_ours = lock(&self.claimed).is_some();
        Ok(!is_ours && !self.query(IS_LOCKED, &[])?.is_empty())
    }

    fn confirm_lock(&self) -> StoreResult<Duration> {
        let left = |lease: Arc<RunLease>| lease.token.lease.state.time_left().ok_or_else(|| lease.lapsed());
        self.lease().map_or(Ok(Duration::MAX), left)
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        self.lease().map(|lease| lease.token.lease.heartbeat())
    }

    fn await_call(&self) -> StoreResult<()> {
        self.lease().map_or(Ok(()), |lease| lease.await_call())
    }

    fn wait(&self, timeout: Duration) {
        std::thread::sleep(timeout.min(READER_POLL));
    }
}

impl Documents for PostgresRun {
    fn get(&self, name: &str, offset: u64) -> StoreResult<Option<Vec<u8>>> {
        if let Some(prefetched) = self.prefetched(name)? {
            return Ok(prefetched.map(|bytes| bytes[offset.min(bytes.len() as u64) as usize..].into()));
        }
        let parts = self.query(documents::GET, &[&names::document(name)?, &to_bigint(offset)])?;
        Ok((!parts.is_empty()).then(|| parts.iter().map(|part| part.get(0)).collect::<Vec<&[u8]>>().concat()))
    }

    fn get_piece(&self, name: &str, offset: u64, most: usize) -> StoreResult<Option<Vec<u8>>> {
        let (start, end) = (to_bigint(offset), to_bigint(offset.saturating_add(most as u64)));
        let parts = self.query(documents::GET_PIECE, &[&names::document(name)?, &start, &end])?;
        Ok((!parts.is_empty()).then(|| parts.iter().map(|part| part.get(0)).collect::<Vec<&[u8]>>().concat()))
    }

    fn size(&self, name: &str) -> StoreResult<Option<u64>> {
        let size = self.query(documents::SIZE, &[&names::document(name)?])?.pop().and_then(|row| row.get(0));
        Ok(size.map(i64::cast_unsigned))
    }

    fn put(&self, name: &str, bytes: &[u8], durability: Durability) -> StoreResult<()> {
        self.write_document(name, documents::PUT, durability, &[&bytes]).map(drop)
    }

    fn put_all(&self, documents: &[(String, Vec<u8>)]) -> StoreResult<()> {
        let names = documents.iter().map(|(name, _)| names::document(name)).collect::<StoreResult<Vec<_>>>()?;
        let contents: Vec<_> = documents.iter().map(|(_, bytes)| &bytes[..]).collect();
        let changed = self.write(documents::PUT_ALL, Durability::Cached, &[&names, &contents]);
        self.invalidate_cached(&names);
        changed.map(drop)
    }

    fn holds(&self, names: &[String]) -> StoreResult<Vec<bool>> {
        let names = names.iter().map(|name| names::document(name)).collect::<StoreResult<Vec<_>>>()?;
        Ok(self.query(documents::HOLDS, &[&names])?.pop().map(|row| row.get(0)).unwrap_or_default())
    }

    fn put_new(&self, name: &str, bytes: &[u8]) -> StoreResult<bool> {
        Ok(self.write_document(name, documents::PUT_NEW, Durability::Synced, &[&bytes, &random_id()])?.get(0))
    }

    fn append(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let params: Params = &[&bytes, &random_id()];
        while !self.write_document(name, documents::APPEND, Durability::Cached, params)?.get::<_, bool>(0) {}
        Ok(())
    }

    fn remove(&self, name: &str) -> StoreResult<()> {
        if self.lease().is_some_and(|lease| lease.cache.needs_no_removal(name)) {
            return Ok(());
        }
        self.write_document(name, documents::REMOVE, Durability::Cached, &[]).map(drop)
    }

    fn list(&self, folder: &str) -> StoreResult<Vec<String>> {
        if self.lease().is_some_and(|lease| lease.cache.is_absent(folder)) {
            return Ok(Vec::new());
        }
        let (from, to) = match names::folder(folder)? {
            "" => (String::new(), char::MAX.to_string()),
            folder => (format!("{folder}/"), format!("{folder}0")),
        };
        Ok(self.query(documents::LIST, &[&from, &to])?.iter().map(|row| row.get(0)).collect())
    }
}

impl Objects for PostgresRun {
    fn put_object(&self, content: &mut dyn Read) -> StoreResult<Pin> {
        self.write_object(content)
    }

    fn get_object(&self, pin: &Pin) -> StoreResult<Box<dyn Read + Send>> {
        self.read_object(pin)
    }

    fn objects(&self) -> StoreResult<Vec<Pin>> {
        let rows = self.query("select hash, size from objects where run = $1 and part = 0 order by hash", &[])?;
        let pin = |row: &Row| Pin::new(row.get::<_, &str>(0), row.get::<_, i64>(1).cast_unsigned());
        Ok(rows.iter().map(pin).collect())
    }
}

impl RunStore for PostgresRun {
    fn queue(&self) -> Option<&dyn Queue> {
        Some(self)
    }

    fn items(&self) -> Option<&dyn crate::store::ItemQueue> {
        if self.context.database.has_items.get() == Some(&true) { Some(self) } else { None }
    }

    fn credential_variables(&self) -> &[String] {
        &self.context.database.credential_variables
    }

    fn remote_bytes(&self) -> StoreResult<u64> {
        let row = self.query(BYTES, &[])?.pop();
        Ok(row.map_or(0, |row| row.get::<_, i64>(0).cast_unsigned()))
    }

    fn delete(&self) -> StoreResult<()> {
        let _lock = self.lock()?;
        // These go first, since only the run's rows say where they are.
        let elsewhere =
            self.query("select distinct location from objects where run = $1 and location is not null", &[])?;
        elsewhere.iter().try_for_each(|row| self.delete_from_bucket(row.get(0)))?;
        self.query("delete from runs where key = $1", &[])?;
        disk::remove(&self.dir)
    }
}
