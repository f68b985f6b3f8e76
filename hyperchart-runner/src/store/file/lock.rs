//! The OS lock that makes a process a run's one writer.
//!
//! A writer holds it exclusively. Asking whether there is a writer holds it shared for an instant.

use super::disk;
use crate::store::{StoreError, StoreResult};
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

pub(super) const LOCK: &str = ".hyperchart-lock";

/// How long to wait for a process that was suspended in the instant of asking.
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Lock(File);

impl Lock {
    /// Takes the lock of the run in `dir`, or gives `None` if a writer has it.
    pub fn take(dir: &Path) -> StoreResult<Option<Self>> {
        let (path, began) = (disk::inside(dir, LOCK)?, Instant::now());
        while began.elapsed() < PATIENCE {
            let file = disk::options().read(true).write(true).create(true).open(&path);
            let lock = Self(file.map_err(StoreError::io("lock", &path))?);
            if granted(lock.0.try_lock(), &path)? {
                // Deleting a run removes its lock file, and a lock on that file guards nothing.
                if lock.is_at(&path)? {
                    return Ok(Some(lock));
                }
            } else if lock.has_writer(&path)? {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Err(StoreError::io("lock", &path)(std::io::ErrorKind::TimedOut.into()))
    }

    pub fn is_held(dir: &Path) -> StoreResult<bool> {
        let path = disk::inside(dir, LOCK)?;
        disk::open_from(&path, 0)?.map_or(Ok(false), |file| Self(file).has_writer(&path))
    }

    fn has_writer(self, path: &Path) -> StoreResult<bool> {
        Ok(!granted(self.0.try_lock_shared(), path)?)
    }

    pub fn is_at(&self, path: &Path) -> StoreResult<bool> {
        let held = self.0.metadata().map_err(StoreError::io("lock", path))?;
        Ok(disk::if_found(fs::metadata(path), "lock", path)?.is_some_and(|named| named.ino() == held.ino()))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec has the file open too.
        _ = self.0.unlock();
    }
}

fn granted(attempt: Result<(), TryLockError>, path: &Path) -> StoreResult<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(StoreError::io("lock", path)(error)),
    }
}
