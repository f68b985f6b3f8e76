//! A file that shows other processes on this machine whether a lease is alive.
//!
//! It is locked for as long as the lease's process lives, and its content changes with each renewal. A second
//! file is locked for as long as any of that process's actions lives.

use crate::store::file::disk;
use crate::store::{Heartbeat, StoreError, StoreResult};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(super) struct HeartbeatFile {
    pub path: PathBuf,
    file: File,
}

impl HeartbeatFile {
    pub fn create(dir: &Path, lease: i64) -> StoreResult<Self> {
        disk::make_dirs(dir)?;
        let path = dir.join(lease.to_string());
        let file = disk::options().write(true).create(true).open(&path);
        let file = file.and_then(|file| file.lock().map(|()| file)).map_err(StoreError::io("lock", &path))?;
        let actions = Heartbeat::actions_lock(&path);
        disk::options().write(true).create(true).open(&actions).map_err(StoreError::io("create", &actions))?;
        let heartbeat_file = Self { path, file };
        heartbeat_file.beat()?;
        Ok(heartbeat_file)
    }

    /// Changes the content, to show that the lease was renewed.
    pub fn beat(&self) -> StoreResult<()> {
        self.file.write_all_at(&super::random_id().to_ne_bytes(), 0).map_err(StoreError::io("write", &self.path))
    }

    /// Has `end` end the lease of each process that died on this machine, so that its runs need not wait.
    pub fn clean_up_dead(dir: &Path, end: impl Fn(i64) -> StoreResult<()>) -> StoreResult<()> {
        for name in disk::entries(dir)? {
            let path = dir.join(&name);
            let actions = Heartbeat::actions_lock(&dir.join(&name));
            if let (Ok(lease), Ok(file)) = (name.parse(), File::open(&path))
                && file.try_lock().is_ok()
            {
                // Its actions get a few seconds to end, and no other machine may start them again before.
                _ = File::open(&actions).and_then(|actions| actions.lock());
                if end(lease).is_ok() {
                    disk::remove(&actions)?;
                    disk::remove(&path)?;
                }
            }
        }
        Ok(())
    }
}
