//! The small files that snapshots and checkouts keep about themselves.

use crate::error::source::{Result, SourceError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Turns "there is no such file" into `None`.
pub(super) fn if_found<T>(outcome: io::Result<T>, doing: &'static str, path: &Path) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some).map_err(SourceError::io(doing, path)),
    }
}

pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_found(fs::read(path), "read", path)
}

/// The paths in a folder, sorted; none if there is no such folder.
pub(super) fn list(dir: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(dir).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = if_found(listed, "list", dir)?.unwrap_or_default();
    paths.sort();
    Ok(paths)
}

pub(super) fn make_dirs(dir: &Path) -> Result<()> {
    fs::create_dir_all(dir).map_err(SourceError::io("create", dir))
}

/// Makes a folder of the run that only its owner can enter.
pub(super) fn make_private_dir(dir: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(SourceError::io("create", dir))
}

/// Writes a file and the folders above it.
pub(super) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_dirs(path.parent().unwrap_or(path))?;
    fs::write(path, bytes).map_err(SourceError::io("write", path))
}

/// Replaces a file in one step, and returns once that would survive a power cut.
pub(super) fn write_durably(path: &Path, mut bytes: &[u8]) -> Result<()> {
    copy_durably(&mut bytes, path)
}

/// The same for content of any size.
pub(super) fn copy_durably(content: &mut dyn Read, path: &Path) -> Result<()> {
    let dir = path.parent().unwrap_or(path);
    let mut write = || {
        let mut draft = tempfile::NamedTempFile::new_in(dir)?;
        io::copy(content, &mut draft)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map_err(|failure| failure.error)
    };
    write().map_err(SourceError::io("write", path))?;
    sync(dir)
}

pub(super) fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(SourceError::io("sync", path))
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    read(path)?.map(|bytes| serde_json::from_slice(&bytes).map_err(SourceError::io("read", path))).transpose()
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_durably(path, &serde_json::to_vec(value).map_err(SourceError::io("write", path))?)
}

/// Removes a file, a link or a whole folder, if it is there. It never follows a link.
pub(super) fn remove(path: &Path) -> Result<()> {
    let Some(found) = if_found(fs::symlink_metadata(path), "remove", path)? else { return Ok(()) };
    let removed = match found.is_dir() {
        // Some tools, such as Go's module cache, leave folders that cannot be written.
        true => fs::remove_dir_all(path).or_else(|_| make_writable(path).and_then(|()| fs::remove_dir_all(path))),
        false => fs::remove_file(path),
    };
    if_found(removed, "remove", path).map(drop)
}

fn make_writable(dir: &Path) -> io::Result<()> {
    fs::set_permissions(dir, fs::Permissions::from_mode(0o700))?;
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// Gives `to` the content of `from`, which never changes, with no copy where a hard link works.
/// Says whether `from` was still there.
pub(super) fn link_or_copy(from: &Path, to: &Path) -> Result<bool> {
    match fs::hard_link(from, to) {
        Ok(()) => return Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists || to.exists() => return Ok(true),
        Err(_) => {}
    }
    let copy = || {
        let draft = tempfile::NamedTempFile::new_in(to.parent().unwrap_or(to))?;
        fs::copy(from, draft.path())?;
        draft.as_file().sync_all()?;
        draft.persist(to).map_err(|failure| failure.error)
    };
    Ok(if_found(copy(), "copy", from)?.is_some())
}

/// Gives the folder `to` each file under `from` that it lacks, by `transfer`.
pub(super) fn mirror(from: &Path, to: &Path, transfer: fn(&Path, &Path) -> Result<bool>) -> Result<()> {
    for path in list(from)? {
        let target = to.join(path.file_name().unwrap_or_default());
        match if_found(fs::symlink_metadata(&path), "read", &path)? {
            Some(found) if found.is_dir() => mirror(&path, &target, transfer)?,
            Some(found) if found.is_file() && !target.exists() => {
                make_dirs(to)?;
                transfer(&path, &target)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Says whether `from` was still there.
pub(super) fn copy(from: &Path, to: &Path) -> Result<bool> {
    Ok(if_found(fs::copy(from, to), "copy", from)?.is_some())
}

/// Keeps other threads and processes from taking the same folder's lock, until it is dropped.
pub(super) struct FolderLock(File);

impl FolderLock {
    /// Waits for the lock. `None` on a file system that cannot lock a folder.
    pub fn take(dir: &Path) -> Option<Self> {
        File::open(dir).ok().filter(|dir| dir.lock().is_ok()).map(Self)
    }

    /// A handle for a child process, with which that keeps the lock if this one is killed.
    pub fn share(&self) -> Option<File> {
        self.0.try_clone().ok()
    }

    /// `None` also if somebody else has it.
    pub fn try_take(dir: &Path) -> Option<Self> {
        File::open(dir).ok().filter(|dir| dir.try_lock().is_ok()).map(Self)
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec has the file open too.
        _ = self.0.unlock();
    }
}
