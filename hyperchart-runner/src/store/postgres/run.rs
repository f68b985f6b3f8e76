//! One run's rows.

use super::database::{PAUSE, Params, held};
use super::lease::REAP;
use super::memo::Memo;
use super::snapshots::Snapshot;
use super::tenure::{Hold, PostgresJournal, Tenure, Ticket};
use super::{Site, documents, log, signed, token};
use crate::store::file::disk;
use crate::store::{Durability, Heartbeat, Journal, Queue, RunStore, StoreError, Stored, names};
use hyperchart::log::Pin;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio_postgres::Row;

/// Appends notify nobody, since that would make all of a database's commits wait for each other.
const READER_POLL: Duration = Duration::from_millis(100);

/// The log's length if the lock was taken, and whether its holder has fallen silent.
const LOCK: &str = "
    with taken as (
        update runs set lease = $2, tenure = $3 where key = $1 and (lease is null or lease = $2 and tenure = $3)
        returning present_log_length(key) as log_length
    )
    select (select log_length from taken), exists (select from leases where leases.id = lease and expires <= now())
    from runs where key = $1";

const IS_LOCKED: &str = "select from runs join leases on leases.id = lease where key = $1 and expires > now()";

#[derive(Clone)]
pub(super) struct PostgresRun {
    pub site: Arc<Site>,
    pub key: i64,
    pub id: String,
    dir: PathBuf,
    /// The last lock that was taken through this handle. It fences the handle's other writes too.
    tenure: Arc<Mutex<Option<Arc<Tenure>>>>,
    /// A lock that a worker has claimed and not yet used.
    pub claimed: Arc<Mutex<Option<Box<dyn Journal>>>>,
    /// What was read ahead, in a handle that is only for reading.
    pub snapshot: Option<Arc<Snapshot>>,
}

impl PostgresRun {
    pub fn new(site: &Arc<Site>, key: i64, id: &str) -> Self {
        let (tenure, claimed) = Default::default();
        Self { site: site.clone(), key, id: id.into(), dir: site.dir.join(id), tenure, claimed, snapshot: None }
    }

    /// Starts to use a lock that the database has granted.
    pub fn begin(&self, ticket: Ticket) -> Stored<Arc<Hold>> {
        let hold = Arc::new(ticket.granted(self.key, &self.id));
        *held(&self.tenure) = Some(hold.0.clone());
        disk::make_dirs(&self.dir)?;
        Ok(hold)
    }

    pub fn missing(&self) -> StoreError {
        StoreError::NoSuchRun(self.id.clone())
    }

    fn tenure(&self) -> Option<Arc<Tenure>> {
        held(&self.tenure).clone().filter(|tenure| !tenure.is_released())
    }

    /// A writer waits for as long as its lease lasts, and no longer, so that it can end its actions in time.
    pub fn query(&self, sql: &'static str, more: Params<'_>) -> Stored<Vec<Row>> {
        let params = [&[&self.key as _], more].concat();
        self.tenure().map_or_else(|| self.site.database.query(sql, &params), |tenure| tenure.query(sql, &params))
    }

    /// The same limit, for any other work.
    #[cfg(feature = "s3")]
    pub fn block_on<T>(&self, work: impl Future<Output = Stored<T>>) -> Stored<T> {
        match self.tenure() {
            Some(tenure) => tenure.block_on(work),
            None => self.site.database.block_on(work),
        }
    }

    /// Runs a statement that starts with [`documents::writing`].
    pub fn write(&self, sql: &'static str, durability: Durability, more: Params<'_>) -> Stored<Row> {
        let tenure = self.tenure();
        let (lease, number) = tenure.as_ref().map(|tenure| (tenure.ticket.lease.id, tenure.ticket.number)).unzip();
        let fence: Params = &[&lease, &number, &(durability == Durability::Synced)];
        let row = self.query(sql, &[fence, more].concat())?.pop();
        row.ok_or_else(|| tenure.map_or_else(|| self.missing(), |tenure| tenure.lapsed()))
    }

    /// Runs such a statement on the document `name`.
    fn change(&self, name: &str, sql: &'static str, durability: Durability, more: Params<'_>) -> Stored<Row> {
        let changed = self.write(sql, durability, &[&[&names::document(name)? as _], more].concat());
        self.tenure().inspect(|tenure| tenure.memo.outdate(name));
        changed
    }

    /// A document or its absence, if a snapshot or the writer's memo has it.
    fn known(&self, name: &str) -> Stored<Option<Option<Arc<[u8]>>>> {
        match self.tenure().filter(|_| Memo::covers(name)) {
            Some(tenure) => tenure.memo.get(name, |sql, names| self.query(sql, &[&names])).map(Some),
            None => Ok(self.snapshot.as_ref().and_then(|snapshot| snapshot.document(name))),
        }
    }
}

impl RunStore for PostgresRun {
    fn id(&self) -> &str {
        &self.id
    }

    fn local_dir(&self) -> &Path {
        &self.dir
    }

    fn read_log(&self, offset: u64) -> Stored<Box<dyn BufRead + Send>> {
        self.log_from(offset)
    }

    fn log_length(&self) -> Stored<u64> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.log_length);
        }
        let row = self.query(log::LENGTH, &[])?.pop();
        Ok(row.ok_or_else(|| self.missing())?.get::<_, i64>(0).cast_unsigned())
    }

    fn lock(&self) -> Stored<Box<dyn Journal>> {
        if let Some(journal) = held(&self.claimed).take() {
            return Ok(journal);
        }
        let (ticket, database) = (Ticket::new(&self.site.lease()?), &self.site.database);
        let length = loop {
            let row = database.query(LOCK, &[&self.key, &ticket.lease.id, &ticket.number])?.pop();
            let row = row.ok_or_else(|| self.missing())?;
            match row.get(0) {
                Some(length) => break length,
                None if !row.get::<_, bool>(1) => return Err(StoreError::Locked(self.id.clone())),
                // Another process is freeing it.
                None if database.query(REAP, &[])?.is_empty() => std::thread::sleep(PAUSE),
                None => {}
            }
        };
        Ok(PostgresJournal::boxed(self.begin(ticket)?, length))
    }

    fn is_locked(&self) -> Stored<bool> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.is_locked);
        }
        // A claim keeps others out, and not the worker that has it.
        let is_ours = held(&self.claimed).is_some();
        Ok(!is_ours && !self.query(IS_LOCKED, &[])?.is_empty())
    }

    fn get(&self, name: &str, offset: u64) -> Stored<Option<Vec<u8>>> {
        if let Some(known) = self.known(name)? {
            return Ok(known.map(|bytes| bytes[offset.min(bytes.len() as u64) as usize..].into()));
        }
        let parts = self.query(documents::GET, &[&names::document(name)?, &signed(offset)])?;
        Ok((!parts.is_empty()).then(|| parts.iter().map(|part| part.get(0)).collect::<Vec<&[u8]>>().concat()))
    }

    fn size(&self, name: &str) -> Stored<Option<u64>> {
        let size = self.query(documents::SIZE, &[&names::document(name)?])?.pop().and_then(|row| row.get(0));
        Ok(size.map(i64::cast_unsigned))
    }

    fn put(&self, name: &str, bytes: &[u8], durability: Durability) -> Stored<()> {
        self.change(name, documents::PUT, durability, &[&bytes]).map(drop)
    }

    fn put_all(&self, documents: &[(String, Vec<u8>)]) -> Stored<()> {
        let names = documents.iter().map(|(name, _)| names::document(name)).collect::<Stored<Vec<_>>>()?;
        let contents: Vec<_> = documents.iter().map(|(_, bytes)| &bytes[..]).collect();
        let changed = self.write(documents::PUT_ALL, Durability::Cached, &[&names, &contents]);
        self.tenure().inspect(|tenure| names.iter().for_each(|name| tenure.memo.outdate(name)));
        changed.map(drop)
    }

    fn holds(&self, names: &[String]) -> Stored<Vec<bool>> {
        let names = names.iter().map(|name| names::document(name)).collect::<Stored<Vec<_>>>()?;
        Ok(self.query(documents::HOLDS, &[&names])?.pop().map(|row| row.get(0)).unwrap_or_default())
    }

    fn put_new(&self, name: &str, bytes: &[u8]) -> Stored<bool> {
        Ok(self.change(name, documents::PUT_NEW, Durability::Synced, &[&bytes, &token()])?.get(0))
    }

    fn append(&self, name: &str, bytes: &[u8]) -> Stored<()> {
        let params: Params = &[&bytes, &token()];
        while !self.change(name, documents::APPEND, Durability::Cached, params)?.get::<_, bool>(0) {}
        Ok(())
    }

    fn remove(&self, name: &str) -> Stored<()> {
        self.change(name, documents::REMOVE, Durability::Cached, &[]).map(drop)
    }

    fn list(&self, folder: &str) -> Stored<Vec<String>> {
        let (from, to) = match names::folder(folder)? {
            "" => (String::new(), char::MAX.to_string()),
            folder => (format!("{folder}/"), format!("{folder}0")),
        };
        Ok(self.query(documents::LIST, &[&from, &to])?.iter().map(|row| row.get(0)).collect())
    }

    fn put_object(&self, content: &mut dyn Read) -> Stored<Pin> {
        self.keep_object(content)
    }

    fn get_object(&self, pin: &Pin) -> Stored<Box<dyn Read + Send>> {
        self.read_object(pin)
    }

    fn objects(&self) -> Stored<Vec<Pin>> {
        let rows = self.query("select hash, size from objects where run = $1 and part = 0 order by hash", &[])?;
        let pin = |row: &Row| Pin::new(row.get::<_, &str>(0), row.get::<_, i64>(1).cast_unsigned());
        Ok(rows.iter().map(pin).collect())
    }

    fn queue(&self) -> Option<&dyn Queue> {
        Some(self)
    }

    fn confirm_lock(&self) -> Stored<Duration> {
        let left = |tenure: Arc<Tenure>| tenure.ticket.lease.state.time_left().ok_or_else(|| tenure.lapsed());
        self.tenure().map_or(Ok(Duration::MAX), left)
    }

    fn heartbeat(&self) -> Option<Heartbeat> {
        self.tenure().map(|tenure| tenure.ticket.lease.heartbeat())
    }

    fn credential_variables(&self) -> &[String] {
        &self.site.database.settings.credential_variables
    }

    fn await_call(&self) -> Stored<()> {
        self.tenure().map_or(Ok(()), |tenure| tenure.await_call())
    }

    fn wait(&self, timeout: Duration) {
        std::thread::sleep(timeout.min(READER_POLL));
    }

    fn delete(&self) -> Stored<()> {
        let _lock = self.lock()?;
        // These go first, since only the run's rows say where they are.
        let elsewhere = self.query("select location from objects where run = $1 and location is not null", &[])?;
        elsewhere.iter().try_for_each(|row| self.delete_from_bucket(row.get(0)))?;
        self.query("delete from runs where key = $1", &[])?;
        disk::remove(&self.dir)
    }
}
