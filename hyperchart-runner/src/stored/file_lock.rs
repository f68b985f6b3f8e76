//! Locks that keep two processes on one machine from doing the same chore. Each ends with its process.

use crate::error::{Error, Result};
use std::fs::{File, TryLockError};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Held until it is dropped.
pub(crate) struct FileLock(File);

impl FileLock {
    /// Takes the lock at `path`, or gives `None` if it is held or another process is just asking whether it is.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let failed = || Error::system(format!("lock {}", path.display()));
        let file = File::options().append(true).create(true).mode(0o600).open(path).map_err(failed())?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed()(error)),
        }
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| matches!(Self(file).0.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec has the file open too.
        _ = self.0.unlock();
    }
}
