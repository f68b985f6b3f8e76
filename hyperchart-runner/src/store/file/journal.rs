//! Appends to `log.jsonl`.

use super::disk;
use super::lock::Lock;
use crate::store::{Journal, StoreError, Stored};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

pub(super) struct FileJournal {
    id: String,
    path: PathBuf,
    file: File,
    stopped: bool,
    _lock: Lock,
}

impl FileJournal {
    /// `file` is the log at `path`, synced and open for appending.
    pub fn new(id: &str, path: PathBuf, file: File, lock: Lock) -> Self {
        Self { id: id.into(), path, file, stopped: false, _lock: lock }
    }

    fn attempt(&mut self, doing: &'static str, action: impl FnOnce(&Self) -> io::Result<()>) -> Stored<()> {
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
    fn truncate(&mut self, length: u64) -> Stored<()> {
        // Synced at once, or a power cut could leave new bytes mixed with the old ones.
        self.attempt("truncate", |log| log.file.set_len(length).and_then(|()| log.file.sync_data()))
    }

    fn append(&mut self, lines: &[u8]) -> Stored<()> {
        self.attempt("write", |log| (&log.file).write_all(lines))?;
        self.attempt("sync", |log| log.file.sync_data().inspect_err(|_| _ = log.dirty_again(lines)))
    }
}
