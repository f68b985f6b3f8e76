//! Runs in memory, on a disk that can be told to fail.

use super::pins::Pinning;
use super::{
    Created, Documents, Durability, Journal, LogStore, Objects, Registry, RunLocation, RunStore, Store, StoreError,
    StoreResult, names,
};
use hyperchart::log::Pin;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tempfile::TempDir;

/// A store that lasts as long as the process, for tests and embedding. Clones share their runs.
///
/// It keeps what is written apart from what is synced, so a test can cut its power.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<(Mutex<Disk>, Condvar)>);

/// A way for [`Journal::append`] to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskFault {
    /// Nothing is written.
    Write,
    /// The first half of the bytes is written.
    HalfWrite,
    /// Everything is written, and nothing is synced.
    Sync,
}

#[derive(Default)]
struct Disk {
    runs: BTreeMap<String, Contents>,
    registry: BTreeMap<String, Vec<u8>>,
    appends: u64,
    /// The append that will fail, and how.
    fault: Option<(u64, DiskFault)>,
    journals: u64,
}

struct Contents {
    log: Vec<u8>,
    synced_length: usize,
    documents: BTreeMap<String, Vec<u8>>,
    synced_documents: BTreeMap<String, Vec<u8>>,
    /// The number of the journal that holds the lock.
    writer: Option<u64>,
    local_dir: Arc<TempDir>,
}

impl Contents {
    fn put(&mut self, name: &str, bytes: &[u8], durability: Durability) {
        self.documents.insert(name.into(), bytes.into());
        if durability == Durability::Synced {
            self.synced_documents.insert(name.into(), bytes.into());
        }
    }
}

impl MemoryStore {
    /// A store with no runs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cuts the power: what was not synced is lost, locks are freed, and their journals stop working.
    pub fn crash(&self) {
        for run in self.disk().runs.values_mut() {
            run.log.truncate(run.synced_length);
            run.documents = run.synced_documents.clone();
            run.writer = None;
        }
    }

    /// Makes the `nth` append to a log from now on fail, counting from 1.
    pub fn fail_append(&self, nth: u64, fault: DiskFault) {
        let mut disk = self.disk();
        disk.fault = Some((disk.appends.saturating_add(nth), fault));
    }

    /// How many appends to a log have been tried.
    pub fn appends(&self) -> u64 {
        self.disk().appends
    }

    /// The bytes of a run's log.
    pub fn log(&self, id: &str) -> StoreResult<Vec<u8>> {
        self.read(id, |run| run.log.clone())
    }

    /// Replaces the bytes of a run's log.
    pub fn set_log(&self, id: &str, bytes: &[u8]) -> StoreResult<()> {
        self.change(id, |run| (run.log, run.synced_length) = (bytes.into(), bytes.len()))
    }

    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T>(&self, id: &str, look: impl FnOnce(&mut Contents) -> T) -> StoreResult<T> {
        self.disk().runs.get_mut(id).map(look).ok_or_else(|| StoreError::NoSuchRun(id.into()))
    }

    fn change<T>(&self, id: &str, change: impl FnOnce(&mut Contents) -> T) -> StoreResult<T> {
        self.read(id, change).inspect(|_| self.0.1.notify_all())
    }

    fn journal(&self, id: &str) -> MemoryJournal {
        let mut disk = self.disk();
        disk.journals += 1;
        MemoryJournal { store: self.clone(), id: id.into(), number: disk.journals, stopped: false }
    }
}

impl Store for MemoryStore {
    fn create(&self, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<Created> {
        let journal = self.journal(names::run_id(id)?);
        let local_dir =
            tempfile::Builder::new().permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700)).tempdir();
        let mut run = Contents {
            log: log.into(),
            synced_length: log.len(),
            documents: BTreeMap::new(),
            synced_documents: BTreeMap::new(),
            writer: Some(journal.number),
            local_dir: Arc::new(local_dir.map_err(StoreError::io("write in", &std::env::temp_dir()))?),
        };
        for (name, bytes) in documents {
            run.put(names::document(name)?, bytes, Durability::Synced);
        }
        let is_new = self.disk().runs.entry(id.into()).or_insert(run).writer == Some(journal.number);
        if is_new { Ok((self.open(id)?, Box::new(journal))) } else { Err(StoreError::Exists(id.into())) }
    }

    fn open(&self, id: &str) -> StoreResult<Arc<dyn RunStore>> {
        let local_dir = self.read(id, |run| run.local_dir.clone())?;
        Ok(Arc::new(MemoryRun { store: self.clone(), id: id.into(), local_dir }))
    }

    fn ids(&self) -> StoreResult<Vec<String>> {
        Ok(self.disk().runs.keys().cloned().collect())
    }

    fn registry(&self) -> Option<&dyn Registry> {
        Some(self)
    }
}

impl Registry for MemoryStore {
    fn entry(&self, name: &str) -> StoreResult<Option<Vec<u8>>> {
        names::entry(name)?;
        Ok(self.disk().registry.get(name).cloned())
    }

    fn entries(&self, folder: &str) -> StoreResult<Vec<(String, Vec<u8>)>> {
        Ok(self.disk().registry.clone().into_iter().filter(|(name, _)| below(folder, name).is_some()).collect())
    }

    fn swap(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> StoreResult<bool> {
        names::entry(name)?;
        let registry = &mut self.disk().registry;
        if registry.get(name).map(Vec::as_slice) == expected {
            match new {
                Some(content) => registry.insert(name.into(), content.into()),
                None => registry.remove(name),
            };
        }
        Ok(registry.get(name).map(Vec::as_slice) == new)
    }
}

struct MemoryRun {
    store: MemoryStore,
    id: String,
    local_dir: Arc<TempDir>,
}

fn bytes_from(bytes: &[u8], offset: u64) -> Vec<u8> {
    usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..)).unwrap_or_default().into()
}

/// The rest of `name`, if it is inside `folder`.
fn below<'a>(folder: &str, name: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(name) } else { name.strip_prefix(folder)?.strip_prefix('/') }
}

impl RunLocation for MemoryRun {
    fn id(&self) -> &str {
        &self.id
    }

    fn local_dir(&self) -> &Path {
        self.local_dir.path()
    }
}

impl LogStore for MemoryRun {
    fn read_log(&self, offset: u64) -> StoreResult<Box<dyn BufRead + Send>> {
        Ok(Box::new(Cursor::new(self.store.read(&self.id, |run| bytes_from(&run.log, offset))?)))
    }

    fn lock(&self) -> StoreResult<Box<dyn Journal>> {
        let journal = self.store.journal(&self.id);
        self.store.change(&self.id, |run| {
            if *run.writer.get_or_insert(journal.number) != journal.number {
                return Err(StoreError::Locked(self.id.clone()));
            }
            run.synced_length = run.log.len();
            Ok(())
        })??;
        Ok(Box::new(journal))
    }

    fn is_locked(&self) -> StoreResult<bool> {
        Ok(self.store.read(&self.id, |run| run.writer.is_some()).unwrap_or(false))
    }

    fn wait(&self, timeout: Duration) {
        // A change just before this call woke nobody, so the wait is kept short.
        drop(self.store.0.1.wait_timeout(self.store.disk(), timeout.min(Duration::from_millis(50))));
    }
}

impl Documents for MemoryRun {
    fn get(&self, name: &str, offset: u64) -> StoreResult<Option<Vec<u8>>> {
        let name = names::document(name)?;
        self.store.read(&self.id, |run| run.documents.get(name).map(|bytes| bytes_from(bytes, offset)))
    }

    fn put(&self, name: &str, bytes: &[u8], durability: Durability) -> StoreResult<()> {
        let name = names::document(name)?;
        self.store.change(&self.id, |run| run.put(name, bytes, durability))
    }

    fn put_new(&self, name: &str, bytes: &[u8]) -> StoreResult<bool> {
        let name = names::document(name)?;
        self.store.change(&self.id, |run| {
            (!run.documents.contains_key(name)).then(|| run.put(name, bytes, Durability::Synced)).is_some()
        })
    }

    fn append(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let name = names::document(name)?;
        self.store.change(&self.id, |run| run.documents.entry(name.into()).or_default().extend_from_slice(bytes))
    }

    fn remove(&self, name: &str) -> StoreResult<()> {
        let name = names::document(name)?;
        self.store.change(&self.id, |run| {
            for documents in [&mut run.documents, &mut run.synced_documents] {
                documents.retain(|other, _| other != name && below(name, other).is_none());
            }
        })
    }

    fn list(&self, folder: &str) -> StoreResult<Vec<String>> {
        let folder = names::folder(folder)?;
        self.store.read(&self.id, |run| {
            let inside = run.documents.keys().filter_map(|name| below(folder, name)?.split('/').next());
            inside.collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
        })
    }
}

impl Objects for MemoryRun {
    fn put_object(&self, content: &mut dyn Read) -> StoreResult<Pin> {
        let (mut content, mut bytes) = (Pinning::new(content), Vec::new());
        content.read_to_end(&mut bytes).map_err(StoreError::io("keep a file in run", self.id.as_ref()))?;
        let pin = content.pin();
        self.put(&names::object(&pin.hash)?, &bytes, Durability::Synced).map(|()| pin)
    }

    fn get_object(&self, pin: &Pin) -> StoreResult<Box<dyn Read + Send>> {
        let bytes = self.get(&names::object(&pin.hash)?, 0)?;
        let bytes = bytes.ok_or_else(|| StoreError::NoSuchObject(pin.hash.to_string()))?;
        Ok(Box::new(Pinning::expecting(Cursor::new(bytes), pin)))
    }

    fn objects(&self) -> StoreResult<Vec<Pin>> {
        names::objects_among(self)
    }
}

impl RunStore for MemoryRun {
    fn delete(&self) -> StoreResult<()> {
        let _journal = self.lock()?;
        self.store.disk().runs.remove(&self.id);
        Ok(())
    }
}

struct MemoryJournal {
    store: MemoryStore,
    id: String,
    number: u64,
    stopped: bool,
}

impl MemoryJournal {
    /// Changes the log and syncs it, unless `fault` prevents that.
    fn write(&mut self, fault: Option<DiskFault>, change: impl FnOnce(&mut Vec<u8>)) -> StoreResult<()> {
        let outcome = self.store.change(&self.id, |run| {
            if self.stopped || run.writer != Some(self.number) {
                return Err(StoreError::Stopped(self.id.clone()));
            }
            change(&mut run.log);
            match fault {
                None => run.synced_length = run.log.len(),
                Some(fault) => {
                    let doing = if fault == DiskFault::Sync { "sync" } else { "write" };
                    return Err(StoreError::io(doing, names::LOG.as_ref())(io::ErrorKind::StorageFull.into()));
                }
            }
            Ok(())
        });
        outcome.flatten().inspect_err(|_| self.stopped = true)
    }
}

impl Journal for MemoryJournal {
    fn truncate(&mut self, length: u64) -> StoreResult<()> {
        self.write(None, |log| log.truncate(length.try_into().unwrap_or(usize::MAX)))
    }

    fn append(&mut self, lines: &[u8]) -> StoreResult<()> {
        let fault = {
            let disk = &mut *self.store.disk();
            disk.appends += 1;
            disk.fault.take_if(|(nth, _)| *nth == disk.appends).map(|(_, fault)| fault)
        };
        let written = match fault {
            Some(DiskFault::Write) => 0,
            Some(DiskFault::HalfWrite) => lines.len() / 2,
            Some(DiskFault::Sync) | None => lines.len(),
        };
        self.write(fault, |log| log.extend_from_slice(&lines[..written]))
    }
}

impl Drop for MemoryJournal {
    fn drop(&mut self) {
        _ = self.store.change(&self.id, |run| run.writer.take_if(|writer| *writer == self.number));
    }
}
