//! Appends to `log.jsonl`.

use super::calls::Calls;
use super::disk;
use super::lock::{LOCK, Lock};
use crate::store::{Journal, StoreError, StoreResult};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;

pub(super) struct FileJournal {
    id: String,
    path: PathBuf,
    file: File,
    /// The file's inode and length, as this writer left them.
    expected: (u64, u64),
    stopped: bool,
    calls: Arc<Calls>,
    lock: Lock,
}

impl FileJournal {
    /// `file` is the log at `path`, synced and open for appending.
    pub fn new(id: &str, path: PathBuf, file: File, lock: Lock, calls: Arc<Calls>) -> StoreResult<Self> {
        let found = file.metadata().map_err(StoreError::io("read", &path))?;
        Ok(Self { id: id.into(), expected: (found.ino(), found.len()), path, file, stopped: false, calls, lock })
    }

    /// `git stash`, an editor or a sync tool can put a copy in the log's place. What is then added to the old file is lost.
    fn require_same_file(&mut self) -> StoreResult<()> {
        if self.path.metadata().is_ok_and(|found| (found.ino(), found.len()) == self.expected) {
            return Ok(());
        }
        self.stopped = true;
        Err(StoreError::Replaced(self.path.clone()))
    }

    fn attempt(&mut self, doing: &'static str, action: impl FnOnce(&Self) -> io::Result<()>) -> StoreResult<()> {
        if self.stopped {
            return Err(StoreError::Stopped(self.id.clone()));
        }
        action(self).map_err(StoreError::io(doing, &self.path)).inspect_err(|_| self.stopped = true)
    }

    /// After a failed sync, Linux treats the pages as written, and the next writer's sync would skip them.
    fn dirty_again(&self, tail: &[u8]) -> io::Result<()> {
        let start = self.file.metadata()?.len().checked_sub(tail.len() as u64).ok_or(io::ErrorKind::UnexpectedEof)?;
        disk::options().write(true).open(&self.path)?.write_all_at(tail, start)
    }
}

impl Journal for FileJournal {
    fn truncate(&mut self, length: u64) -> StoreResult<()> {
        self.expected.1 = length;
        // Synced at once, or a power cut could leave new bytes mixed with the old ones.
        self.attempt("truncate", |log| log.file.set_len(length).and_then(|()| log.file.sync_data()))
    }

    fn append(&mut self, lines: &[u8]) -> StoreResult<()> {
        self.attempt("write", |log| (&log.file).write_all(lines))?;
        self.attempt("sync", |log| log.file.sync_data().inspect_err(|_| _ = log.dirty_again(lines)))?;
        self.expected.1 += lines.len() as u64;
        self.require_same_file()
    }

    fn verify(&mut self) -> StoreResult<()> {
        let lock_path = self.path.with_file_name(LOCK);
        if !self.stopped && !self.lock.is_at(&lock_path)? {
            self.stopped = true;
            return Err(StoreError::Replaced(lock_path));
        }
        self.require_same_file()
    }
}

impl Drop for FileJournal {
    fn drop(&mut self) {
        self.calls.interrupt();
    }
}
