//! The registry as files, in a private folder among the runs.

use super::{FileStore, disk};
use crate::store::names::{self, PRIVATE};
use crate::store::{Registry, StoreError, StoreResult};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

impl FileStore {
    fn registry_folder(&self, folder: &str) -> PathBuf {
        self.runs_dir.join(format!("{PRIVATE}registry")).join(folder)
    }
}

impl Registry for FileStore {
    fn entry(&self, name: &str) -> StoreResult<Option<Vec<u8>>> {
        let (folder, file) = names::entry(name)?;
        disk::read(&self.registry_folder(folder).join(file), 0)
    }

    fn entries(&self, folder: &str) -> StoreResult<Vec<(String, Vec<u8>)>> {
        let dir = self.registry_folder(names::document(folder)?);
        let mut entries = Vec::new();
        for file in disk::list(&dir)? {
            if let Some(content) = disk::read(&dir.join(&file), 0)? {
                entries.push((format!("{folder}/{file}"), content));
            }
        }
        Ok(entries)
    }

    fn swap(&self, name: &str, expected: Option<&[u8]>, new: Option<&[u8]>) -> StoreResult<bool> {
        let (folder, file) = names::entry(name)?;
        let dir = self.registry_folder(folder);
        let made = disk::make_dirs(&dir)?;
        dir.ancestors().skip(1).take(made).try_for_each(disk::sync_parent)?;

        let lock = File::open(&dir).and_then(|dir| dir.lock().map(|()| dir)).map_err(StoreError::io("lock", &dir))?;
        let swapped = swap_file(&dir.join(file), expected, new);
        // Closing is not enough: a child between fork and exec has the folder open too.
        _ = lock.unlock();
        let swapped = swapped?;
        if swapped {
            disk::sync_dir(&dir)?;
        }
        Ok(swapped)
    }
}

fn swap_file(path: &Path, expected: Option<&[u8]>, new: Option<&[u8]>) -> StoreResult<bool> {
    let found = disk::read(path, 0)?;
    if found.as_deref() != expected {
        return Ok(found.as_deref() == new);
    }
    let Some(content) = new else { return disk::remove(path).map(|()| true) };
    // Only the holder of the lock writes a draft, so one name will do, and a crash leaves no more than one.
    let draft = path.with_file_name(format!("{PRIVATE}draft"));
    let write = || {
        let mut file = disk::options().write(true).create(true).truncate(true).open(&draft)?;
        file.write_all(content)?;
        file.sync_data()?;
        fs::rename(&draft, path)
    };
    write().map(|()| true).map_err(StoreError::io("write", path))
}
