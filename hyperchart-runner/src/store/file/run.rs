//! One run's directory.

use super::calls::{self, Calls};
use super::journal::FileJournal;
use super::lock::{LOCK, Lock};
use super::{disk, holds_run};
use crate::store::names::{self, LOG, PRIVATE};
use crate::store::pins::Pinning;
use crate::store::{Documents, Durability, Journal, LogStore, Objects, RunLocation, RunStore, StoreError, StoreResult};
use hyperchart::log::Pin;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;
use tempfile::NamedTempFile;

/// The log of a run that is being made. It also shows that the files beside it are that run's.
pub(super) const NEW_LOG: &str = ".hyperchart-new-log";

/// What a run owns, besides its log and the store's own files, in a directory that the user chose.
pub(super) const OWNED: [&str; 14] = [
    "artifact_store",
    "chart-revisions",
    "chart.json",
    "meta.json",
    "moving.json",
    "pauses.jsonl",
    "processes.lock",
    "runner.config.json",
    "runner.stderr.log",
    "runner.stdout.log",
    "sessions",
    "status.json",
    "user-interactions",
    "workspaces",
];

pub(super) const GITIGNORE: &str = ".gitignore";
const POLL: Duration = Duration::from_millis(50);

/// A pinned file is copied in pieces of this size.
const COPY_BYTES: usize = 64 << 10;

pub(super) struct FileRun {
    id: String,
    dir: PathBuf,
    /// The run's place among the runs: its directory, a link to it, or nothing.
    entry: PathBuf,
    /// Alive for as long as the last lock that was taken through this handle.
    calls: Mutex<Weak<Calls>>,
}

impl FileRun {
    /// `dir` is absolute and passes through no link.
    pub fn new(id: &str, dir: PathBuf, entry: PathBuf) -> Self {
        Self { id: id.into(), dir, entry, calls: Mutex::default() }
    }

    fn journal(&self, path: PathBuf, file: File, lock: Lock) -> StoreResult<FileJournal> {
        let calls = Arc::new(Calls::of(&self.dir));
        *self.calls.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&calls);
        FileJournal::new(&self.id, path, file, lock, calls)
    }

    pub fn create(&self, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<FileJournal> {
        self.require_vacant()?;
        let lock = Lock::take(&self.dir)?.ok_or_else(|| self.exists())?;
        self.require_vacant()?;
        // What an interrupted creation or deletion left must not become part of this run.
        self.remove_owned()?;

        self.hide_from_git()?;
        // Everything is written before anything is synced, so that the file system commits it together.
        let write = |name, bytes| {
            let path = self.prepare(name)?;
            disk::remove(&path)?;
            let file = disk::options().append(true).create_new(true).open(&path);
            let file = file.and_then(|mut file| file.write_all(bytes).map(|()| file));
            file.map_err(StoreError::io("write", &path)).map(|file| (file, path))
        };
        let new_log = write(NEW_LOG, log)?;
        let written: Vec<_> = documents.iter().map(|(name, bytes)| write(name, bytes)).collect::<StoreResult<_>>()?;
        for (file, path) in written.iter().chain([&new_log]) {
            file.sync_data().map_err(StoreError::io("sync", path))?;
            self.folders_above(path).filter(|folder| *folder != self.dir).try_for_each(disk::sync_dir)?;
        }
        let path = self.dir.join(LOG);
        fs::rename(&new_log.1, &path).map_err(StoreError::io("create", &path))?;
        disk::sync_dir(&self.dir)?;
        self.journal(path, new_log.0, lock)
    }

    /// Keeps `git add -A` from publishing the run, and `git stash -u` and `git clean` from taking it away.
    fn hide_from_git(&self) -> StoreResult<()> {
        let (path, rules) = (disk::inside(&self.dir, GITIGNORE)?, ignore_rules());
        match disk::read(&path, 0)? {
            Some(theirs) if String::from_utf8_lossy(&theirs).contains(&rules) => Ok(()),
            // The rules name the run's own files, since the directory may hold others.
            theirs => {
                let added = if theirs.is_some() { format!("\n{rules}") } else { format!("/{GITIGNORE}\n{rules}") };
                let file = disk::options().append(true).create(true).open(&path);
                file.and_then(|mut file| file.write_all(added.as_bytes())).map_err(StoreError::io("write", &path))
            }
        }
    }

    fn exists(&self) -> StoreError {
        StoreError::Exists(self.dir.display().to_string())
    }

    fn missing(&self) -> StoreError {
        StoreError::NoSuchRun(self.id.clone())
    }

    fn missing_log(&self) -> StoreError {
        match holds_run(&self.dir) {
            Ok(true) => StoreError::io("read", &self.dir.join(LOG))(ErrorKind::NotFound.into()),
            _ => self.missing(),
        }
    }

    fn require_vacant(&self) -> StoreResult<()> {
        let entries = disk::entries(&self.dir)?;
        let holds = |name: &str| entries.iter().any(|entry| entry == name);
        match OWNED.into_iter().find(|name| holds(name)) {
            _ if holds(LOG) => Err(self.exists()),
            Some(name) if !holds(NEW_LOG) => Err(StoreError::Occupied(self.dir.join(name))),
            _ => Ok(()),
        }
    }

    fn remove_owned(&self) -> StoreResult<()> {
        OWNED.into_iter().try_for_each(|name| disk::remove(&self.dir.join(name)))
    }

    fn take_lock(&self) -> StoreResult<Lock> {
        if !holds_run(&self.dir)? {
            return Err(self.missing());
        }
        Lock::take(&self.dir)?.ok_or_else(|| StoreError::Locked(self.id.clone()))
    }

    /// The path of `name`, with the folders above it made. A deleted run is not brought back.
    fn prepare(&self, name: &str) -> StoreResult<PathBuf> {
        let path = disk::inside(&self.dir, name)?;
        if let Some(folder) = path.parent().filter(|folder| !folder.is_dir()) {
            disk::kind(&self.dir)?.ok_or_else(|| self.missing())?;
            disk::make_dirs(folder)?;
        }
        Ok(path)
    }

    fn folders_above<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.dir))
    }

    fn sync_folders_above(&self, path: &Path) -> StoreResult<()> {
        self.folders_above(path).try_for_each(disk::sync_dir)
    }

    /// A temporary file in the run that holds `content`, which is meant for `path`.
    fn draft(&self, path: &Path, mut content: impl Read) -> StoreResult<NamedTempFile> {
        let draft = tempfile::Builder::new().prefix(PRIVATE).tempfile_in(&self.dir);
        let draft = draft.and_then(|draft| io::copy(&mut content, &mut draft.as_file()).map(|_| draft));
        draft.map_err(StoreError::io("write", path))
    }

    fn publish(&self, draft: NamedTempFile, path: &Path, durability: Durability) -> StoreResult<()> {
        let synced = durability == Durability::Synced;
        if synced {
            draft.as_file().sync_data().map_err(StoreError::io("sync", path))?;
        }
        draft.persist(path).map_err(|refusal| StoreError::io("write", path)(refusal.error))?;
        if synced { self.sync_folders_above(path) } else { Ok(()) }
    }

    fn open_object(&self, pin: &Pin) -> StoreResult<Pinning<File>> {
        let file = disk::open_from(&disk::inside(&self.dir, &names::object(&pin.hash)?)?, 0)?;
        Ok(Pinning::expecting(file.ok_or_else(|| StoreError::NoSuchObject(pin.hash.to_string()))?, pin))
    }
}

fn ignore_rules() -> String {
    let names = OWNED.into_iter().chain([LOG]).map(|name| format!("/{name}\n"));
    format!("# The files of a Hyperchart run\n{}/{PRIVATE}*\n", names.collect::<String>())
}

impl RunLocation for FileRun {
    fn id(&self) -> &str {
        &self.id
    }

    fn local_dir(&self) -> &Path {
        &self.dir
    }
}

impl LogStore for FileRun {
    fn read_log(&self, offset: u64) -> StoreResult<Box<dyn BufRead + Send>> {
        let file = disk::open_from(&disk::inside(&self.dir, LOG)?, offset)?;
        Ok(Box::new(BufReader::new(file.ok_or_else(|| self.missing_log())?)))
    }

    fn log_length(&self) -> StoreResult<u64> {
        let path = disk::inside(&self.dir, LOG)?;
        Ok(disk::if_found(path.metadata(), "read", &path)?.ok_or_else(|| self.missing_log())?.len())
    }

    fn lock(&self) -> StoreResult<Box<dyn Journal>> {
        let lock = self.take_lock()?;
        let path = disk::inside(&self.dir, LOG)?;
        let file = disk::if_found(disk::options().append(true).open(&path), "write", &path)?;
        let file = file.ok_or_else(|| self.missing_log())?;
        // The last writer may have died before it synced its last lines, or even the log's name.
        file.sync_data().map_err(StoreError::io("sync", &path))?;
        disk::sync_dir(&self.dir)?;
        Ok(Box::new(self.journal(path, file, lock)?))
    }

    fn is_locked(&self) -> StoreResult<bool> {
        Lock::is_held(&self.dir)
    }

    fn call(&self) -> StoreResult<()> {
        calls::call(&self.dir);
        Ok(())
    }

    fn await_call(&self) -> StoreResult<()> {
        let calls = self.calls.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        match calls {
            Some(calls) => calls.wait(POLL),
            None => self.wait(POLL),
        }
        Ok(())
    }

    fn wait(&self, timeout: Duration) {
        std::thread::sleep(timeout.min(POLL));
    }
}

impl Documents for FileRun {
    fn get(&self, name: &str, offset: u64) -> StoreResult<Option<Vec<u8>>> {
        self.get_piece(name, offset, usize::MAX)
    }

    fn get_piece(&self, name: &str, offset: u64, most: usize) -> StoreResult<Option<Vec<u8>>> {
        disk::read_piece(&disk::inside(&self.dir, names::document(name)?)?, offset, most)
    }

    fn size(&self, name: &str) -> StoreResult<Option<u64>> {
        let path = disk::inside(&self.dir, names::document(name)?)?;
        Ok(disk::if_found(path.metadata(), "read", &path)?.filter(|found| found.is_file()).map(|file| file.len()))
    }

    fn written_at(&self, name: &str) -> StoreResult<Option<hyperchart::log::Millis>> {
        let path = disk::inside(&self.dir, names::document(name)?)?;
        let modified = disk::if_found(path.metadata().and_then(|found| found.modified()), "read", &path)?;
        Ok(modified.and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok()).map(|since| since.as_millis() as u64))
    }

    fn put(&self, name: &str, bytes: &[u8], durability: Durability) -> StoreResult<()> {
        let path = self.prepare(names::document(name)?)?;
        self.publish(self.draft(&path, bytes)?, &path, durability)
    }

    fn put_new(&self, name: &str, bytes: &[u8]) -> StoreResult<bool> {
        let path = self.prepare(names::document(name)?)?;
        let draft = self.draft(&path, bytes)?;
        draft.as_file().sync_data().map_err(StoreError::io("sync", &path))?;
        match draft.persist_noclobber(&path) {
            Ok(_) => self.sync_folders_above(&path).map(|()| true),
            Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            Err(refusal) => Err(StoreError::io("write", &path)(refusal.error)),
        }
    }

    fn append(&self, name: &str, bytes: &[u8]) -> StoreResult<()> {
        let path = self.prepare(names::document(name)?)?;
        let file = disk::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(bytes)).map_err(StoreError::io("write", &path))
    }

    fn remove(&self, name: &str) -> StoreResult<()> {
        let (folder, last) = names::document(name)?.rsplit_once('/').unwrap_or(("", name));
        disk::remove(&disk::inside(&self.dir, folder)?.join(last))
    }

    fn list(&self, folder: &str) -> StoreResult<Vec<String>> {
        disk::list(&disk::inside(&self.dir, names::folder(folder)?)?)
    }
}

impl Objects for FileRun {
    fn put_object(&self, content: &mut dyn Read) -> StoreResult<Pin> {
        let mut content = Pinning::new(content);
        let draft = self.draft(&self.dir, BufReader::with_capacity(COPY_BYTES, &mut content))?;
        let pin = content.pin();
        let path = self.prepare(&names::object(&pin.hash)?)?;
        if self.open_object(&pin).is_ok_and(|mut kept| io::copy(&mut kept, &mut io::sink()).is_ok()) {
            // Whoever kept it may have died before syncing its name.
            self.sync_folders_above(&path)?;
        } else {
            self.publish(draft, &path, Durability::Synced)?;
        }
        Ok(pin)
    }

    fn get_object(&self, pin: &Pin) -> StoreResult<Box<dyn Read + Send>> {
        Ok(Box::new(self.open_object(pin)?))
    }

    fn objects(&self) -> StoreResult<Vec<Pin>> {
        names::objects_among(self)
    }
}

impl RunStore for FileRun {
    fn delete(&self) -> StoreResult<()> {
        let is_entry = fs::canonicalize(&self.entry).is_ok_and(|dir| dir == self.dir);
        // Other programs have a `log.jsonl` too, and folders with the names of ours.
        if !is_entry && ![LOCK, "chart.json", "runner.config.json"].iter().any(|name| self.dir.join(name).exists()) {
            return Err(self.missing());
        }
        // Beside a copied chart and log that nothing has run, folders with our names are someone else's.
        let has_run_here = [LOCK, "meta.json", "status.json"].iter().any(|name| self.dir.join(name).exists());
        let _lock = self.take_lock()?;
        let is_linked = is_entry && self.entry.is_symlink();
        // Under this name, what an interrupted deletion leaves is still known to be a run's.
        let (log, old_log) = (self.dir.join(LOG), self.dir.join(NEW_LOG));
        disk::if_found(fs::rename(&log, &old_log), "remove", &log)?;
        disk::sync_dir(&self.dir)?;
        if is_entry && !is_linked {
            return disk::remove(&self.dir);
        }
        if has_run_here { self.remove_owned() } else { disk::remove(&self.dir.join("chart.json")) }?;
        let drafts = disk::entries(&self.dir)?;
        let drafts = drafts.iter().map(String::as_str).filter(|name| name.starts_with(PRIVATE) && *name != LOCK);
        drafts.chain([LOCK]).try_for_each(|name| disk::remove(&self.dir.join(name)))?;
        let gitignore = self.dir.join(GITIGNORE);
        if fs::read_to_string(&gitignore).is_ok_and(|found| found == format!("/{GITIGNORE}\n{}", ignore_rules())) {
            disk::remove(&gitignore)?;
        }
        if is_linked {
            disk::remove(&self.entry)?;
        }
        if !std::env::current_dir().is_ok_and(|here| here == self.dir) {
            // This fails, as it should, if anything of the user's is left.
            _ = fs::remove_dir(&self.dir);
        }
        Ok(())
    }
}
