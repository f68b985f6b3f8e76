//! File operations that keep what they make private, and name the file when they fail.

use crate::store::{StoreError, StoreResult, names};
use rustix::fs::OFlags;
use std::fs::{self, DirBuilder, File, FileType, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Turns "there is no such file" into `None`.
pub(super) fn if_found<T>(outcome: io::Result<T>, doing: &'static str, path: &Path) -> StoreResult<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some).map_err(StoreError::io(doing, path)),
    }
}

/// What is at `path` itself, if anything.
pub(super) fn kind(path: &Path) -> StoreResult<Option<FileType>> {
    Ok(if_found(fs::symlink_metadata(path), "read", path)?.map(|found| found.file_type()))
}

/// The path of a valid `name` in `dir`, if no link or special file lies on the way.
pub(super) fn inside(dir: &Path, name: &str) -> StoreResult<PathBuf> {
    let mut path = dir.to_owned();
    for segment in name.split_terminator('/') {
        path.push(segment);
        if kind(&path)?.is_some_and(|kind| !kind.is_file() && !kind.is_dir()) {
            return Err(StoreError::NotPlain(path));
        }
    }
    Ok(path)
}

pub(in crate::store) fn real_path(path: &Path) -> StoreResult<PathBuf> {
    fs::canonicalize(path).map_err(StoreError::io("find", path))
}

/// Options that follow no link and make a private file.
pub(in crate::store) fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
    options
}

pub(super) fn open_from(path: &Path, offset: u64) -> StoreResult<Option<File>> {
    let opened = options().read(true).open(path).and_then(|mut file| file.seek(SeekFrom::Start(offset)).map(|_| file));
    if_found(opened, "read", path)
}

pub(super) fn read(path: &Path, offset: u64) -> StoreResult<Option<Vec<u8>>> {
    read_piece(path, offset, usize::MAX)
}

pub(super) fn read_piece(path: &Path, offset: u64, most: usize) -> StoreResult<Option<Vec<u8>>> {
    let Some(file) = open_from(path, offset)? else { return Ok(None) };
    let mut bytes = Vec::new();
    match file.take(most as u64).read_to_end(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::IsADirectory => Ok(None),
        outcome => outcome.map(|_| Some(bytes)).map_err(StoreError::io("read", path)),
    }
}

/// Makes `dir` and what is missing above it, and says how many directories that was.
pub(in crate::store) fn make_dirs(dir: &Path) -> StoreResult<usize> {
    let missing = dir.ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(StoreError::io("create", dir))?;
    Ok(missing)
}

pub(super) fn sync_dir(dir: &Path) -> StoreResult<()> {
    File::open(dir).and_then(|dir| dir.sync_all()).map_err(StoreError::io("sync", dir))
}

/// Syncs a directory above a run. One that may be entered but not read, as in a shared home, cannot be.
pub(super) fn sync_parent(dir: &Path) -> StoreResult<()> {
    match sync_dir(dir) {
        Err(StoreError::Io { source, .. }) if source.kind() == ErrorKind::PermissionDenied => Ok(()),
        outcome => outcome,
    }
}

/// Every name in `dir` that is text, sorted.
pub(in crate::store) fn entries(dir: &Path) -> StoreResult<Vec<String>> {
    let listed = fs::read_dir(dir).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
    let entries = if_found(listed, "list", dir)?.unwrap_or_default();
    let mut names: Vec<_> = entries.iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    Ok(names)
}

/// The [`entries`] that are not the store's own.
pub(super) fn list(dir: &Path) -> StoreResult<Vec<String>> {
    let mut names = entries(dir)?;
    names.retain(|name| !name.starts_with(names::PRIVATE) && name != names::LOG && name != super::run::GITIGNORE);
    Ok(names)
}

/// Removes a file, a folder or a link, but never what a link leads to.
pub(in crate::store) fn remove(path: &Path) -> StoreResult<()> {
    let is_dir = kind(path)?.is_some_and(|kind| kind.is_dir());
    if_found(if is_dir { fs::remove_dir_all(path) } else { fs::remove_file(path) }, "remove", path).map(drop)
}
