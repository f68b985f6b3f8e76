//! Reads and writes the files of a checkout.
//!
//! No link is ever followed on the way to a file. An agent can make links, and we are not confined as it is.

use super::git::{Change, Entry, Mode, Store};
use super::path::TreePath;
use super::scan::{DRAFT_PREFIX, Stamp, mode_of};
use super::{disk, parallel};
use crate::error::source::{Result, SourceError};
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{AtFlags, OFlags, Stat};
use rustix::io::Errno;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const FOLDER_FLAGS: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Whose files are being replaced.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// A person's. Each is synced, keeps its permissions, and nothing that is in its way is removed.
    Person,
    /// An own checkout's, which can be made again. Ignored files that are in the way are removed.
    Run,
}

/// A checkout's root, and the folder in it that was last used.
pub(super) struct Folders {
    path: PathBuf,
    root: OwnedFd,
    last: Option<(TreePath, OwnedFd)>,
}

fn permissions(bits: u32) -> rustix::fs::Mode {
    rustix::fs::Mode::from_raw_mode(bits as rustix::fs::RawMode)
}

#[allow(clippy::useless_conversion, reason = "the type of a mode differs between systems")]
fn access_bits(stat: &Stat) -> u32 {
    u32::from(stat.st_mode) & 0o777
}

fn is_absent(error: Errno) -> bool {
    matches!(error, Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
}

impl Folders {
    pub fn open(path: &Path) -> Result<Self> {
        let root = rustix::fs::open(path, FOLDER_FLAGS - OFlags::NOFOLLOW, permissions(0));
        Ok(Self { path: path.into(), root: root.map_err(SourceError::io("open", path))?, last: None })
    }

    pub fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    fn full_path(&self, path: &TreePath) -> PathBuf {
        self.path.join(path.as_path())
    }

    /// The folder at `path`. With an `owner`, it is made if it is missing.
    fn folder(&mut self, path: &[u8], making_for: Option<Owner>) -> rustix::io::Result<BorrowedFd<'_>> {
        if self.last.as_ref().is_none_or(|(last, _)| last[..] != *path) {
            let mut folder = rustix::io::fcntl_dupfd_cloexec(&self.root, 0)?;
            for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
                if name == b".." || name.eq_ignore_ascii_case(b".git") {
                    return Err(Errno::PERM);
                }
                let open = || rustix::fs::openat(&folder, name, FOLDER_FLAGS, permissions(0));
                folder = match (open(), making_for) {
                    (Err(error), Some(owner)) if is_absent(error) => {
                        if owner == Owner::Run && error != Errno::NOENT {
                            _ = rustix::fs::unlinkat(&folder, name, AtFlags::empty());
                        }
                        // Another thread may make it first, and the open then tells.
                        match rustix::fs::mkdirat(&folder, name, permissions(0o777)) {
                            Ok(()) | Err(Errno::EXIST) => open()?,
                            Err(error) => return Err(error),
                        }
                    }
                    (opened, _) => opened?,
                };
            }
            self.last = Some((path.into(), folder));
        }
        Ok(self.last.as_ref().map_or(self.root.as_fd(), |(_, folder)| folder.as_fd()))
    }

    /// What is at `path` itself, if anything is.
    pub fn stat(&mut self, path: &TreePath) -> Result<Option<Stat>> {
        let (folder, name) = path.split();
        match self.folder(folder, None).and_then(|folder| rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)) {
            Err(error) if is_absent(error) => Ok(None),
            found => found.map(Some).map_err(SourceError::io("read", self.full_path(path))),
        }
    }

    /// The stamp of the file or the link at `path`, if there is one.
    fn stamp(&mut self, path: &TreePath) -> Result<Option<Stamp>> {
        Ok(self.stat(path)?.filter(|found| mode_of(found) != Some(Mode::Folder)).as_ref().map(Stamp::of))
    }

    pub fn stamps<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a TreePath>,
    ) -> Result<HashMap<TreePath, Option<Stamp>>> {
        paths.into_iter().map(|path| Ok((path.clone(), self.stamp(path)?))).collect()
    }

    /// A file's content or a link's target. `None` if there is no longer such a thing at `path`.
    pub fn read(&mut self, path: &TreePath, mode: Mode) -> Result<Option<Vec<u8>>> {
        let mut read = || -> io::Result<Option<Vec<u8>>> {
            if mode == Mode::Link {
                let (folder, name) = path.split();
                return Ok(Some(rustix::fs::readlinkat(self.folder(folder, None)?, name, Vec::new())?.into_bytes()));
            }
            let mut content = Vec::new();
            let Some(mut file) = self.open_file(path)? else { return Ok(None) };
            file.read_to_end(&mut content).map(|_| Some(content))
        };
        match read() {
            Err(error) if Errno::from_io_error(&error).is_some_and(|it| is_absent(it) || it == Errno::INVAL) => {
                Ok(None)
            }
            outcome => outcome.map_err(|source| SourceError::Unreadable { path: self.full_path(path), source }),
        }
    }

    /// `None` if what is there is no regular file.
    fn open_file(&mut self, path: &TreePath) -> io::Result<Option<File>> {
        let (folder, name) = path.split();
        // It may have become a pipe, whose opening would wait for a writer.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let file = File::from(rustix::fs::openat(self.folder(folder, None)?, name, flags, permissions(0))?);
        Ok(file.metadata()?.is_file().then_some(file))
    }

    /// Copies a file or a link that snapshots do not hold from another checkout, with its permissions.
    /// Says whether it was there.
    pub fn copy_from(&mut self, source: &mut Self, path: &TreePath) -> Result<bool> {
        let Some(stat) = source.stat(path)? else { return Ok(false) };
        let failure = SourceError::io("copy", source.full_path(path));
        match mode_of(&stat) {
            Some(Mode::Link) => {
                let target = source.read(path, Mode::Link)?.unwrap_or_default();
                self.put(path, Mode::Link, &mut &target[..], Owner::Run, None).map_err(failure)?
            }
            Some(mode @ (Mode::File | Mode::Executable)) => {
                let bits = Some(access_bits(&stat));
                let copied = source.open_file(path).and_then(|file| match file {
                    Some(mut file) => self.put(path, mode, &mut file, Owner::Run, bits).map(Some),
                    None => Ok(None),
                });
                copied.map_err(failure)?.flatten()
            }
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Removes a file or a link, and then each folder that this leaves empty, short of `keep`.
    pub fn remove(&mut self, path: &TreePath, keep: &TreePath) -> Result<()> {
        let (folder, name) = path.split();
        let flags = if path.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        match self.folder(folder, None).and_then(|folder| rustix::fs::unlinkat(folder, name, flags)) {
            // A folder with files in it has taken its place, or is not empty after all.
            Err(error) if is_absent(error) || matches!(error, Errno::ISDIR | Errno::NOTEMPTY) => {}
            removed => removed.map_err(SourceError::io("remove", self.full_path(path)))?,
        }
        for emptied in path.folders().rev().take_while(|folder| !keep.starts_with(folder)).map(TreePath::from) {
            let (parent, name) = emptied.split();
            if self.folder(parent, None).and_then(|it| rustix::fs::unlinkat(it, name, AtFlags::REMOVEDIR)).is_err() {
                break;
            }
        }
        self.last = None;
        Ok(())
    }

    pub fn make_folder(&mut self, path: &TreePath) -> Result<()> {
        self.folder(path, Some(Owner::Run)).map(drop).map_err(SourceError::io("create", self.path.join(path.as_path())))
    }

    /// Writes a file or a link under another name and then renames it, so that it is never seen half written.
    /// Gives its stamp.
    fn put(
        &mut self,
        path: &TreePath,
        mode: Mode,
        content: &mut dyn Read,
        owner: Owner,
        bits: Option<u32>,
    ) -> io::Result<Option<Stamp>> {
        let (folder_path, name) = path.split();
        if name == b".." || name.eq_ignore_ascii_case(b".git") {
            return Err(Errno::PERM.into());
        }
        let full_path = self.full_path(path);
        let folder = self.folder(folder_path, Some(owner))?;
        let stat = || rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok();
        let replaced = stat();
        if replaced.as_ref().and_then(mode_of) == Some(Mode::Folder) {
            match owner {
                Owner::Run => disk::remove(&full_path).map_err(io::Error::other)?,
                Owner::Person => remove_empty_folders(&full_path)?,
            }
        }
        // A new file of an own checkout needs no draft, which halves the cost of making one.
        let draft = draft_name(name);
        let is_direct = owner == Owner::Run && replaced.is_none();
        let written = if is_direct { name } else { draft.as_bytes() };
        if !is_direct {
            _ = rustix::fs::unlinkat(folder, written, AtFlags::empty());
        }
        if mode == Mode::Link {
            let mut target = Vec::new();
            content.read_to_end(&mut target)?;
            rustix::fs::symlinkat(target, folder, written)?;
        } else {
            let replaced = replaced.filter(|it| owner == Owner::Person && mode_of(it).is_some_and(Mode::is_regular));
            let bits = bits.or(replaced.map(|replaced| with_mode(access_bits(&replaced), mode)));
            let usual = if mode == Mode::Executable { 0o777 } else { 0o666 };
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(rustix::fs::openat(folder, written, flags, permissions(bits.unwrap_or(usual)))?);
            let filled = io::copy(content, &mut file).and_then(|_| {
                bits.map_or(Ok(()), |bits| rustix::fs::fchmod(&file, permissions(bits)))?;
                if owner == Owner::Person { file.sync_all() } else { Ok(()) }
            });
            filled.inspect_err(|_| _ = rustix::fs::unlinkat(folder, written, AtFlags::empty()))?;
        }
        if !is_direct {
            rustix::fs::renameat(folder, written, folder, name)?;
        }
        Ok(stat().as_ref().map(Stamp::of))
    }

    /// Removes what a killed write of `path` may have left.
    pub fn remove_draft(&mut self, path: &TreePath) {
        let (folder, name) = path.split();
        if let Ok(folder) = self.folder(folder, None) {
            _ = rustix::fs::unlinkat(folder, draft_name(name), AtFlags::empty());
        }
    }

    /// The paths among `changes` that cannot be written without losing something that no snapshot holds.
    pub fn blocked(&mut self, changes: &[Change]) -> Result<Vec<TreePath>> {
        let removed: HashSet<&[u8]> = changes.iter().filter(|it| it.new.is_none()).map(|it| &it.path[..]).collect();
        let mut blocked = Vec::new();
        for change in changes.iter().filter(|change| change.old.is_none()) {
            let mut is_blocked = match self.stat(&change.path)? {
                Some(found) if mode_of(&found) == Some(Mode::Folder) => {
                    self.holds_others(&change.path.to_folder(), &removed)?
                }
                Some(_) => !removed.iter().any(|it| it.eq_ignore_ascii_case(&change.path)),
                None => false,
            };
            for folder in change.path.folders().map(TreePath::from) {
                let is_file = self.stat(&folder)?.is_some_and(|found| mode_of(&found) != Some(Mode::Folder));
                is_blocked |= is_file && !removed.contains(folder.bare());
            }
            if is_blocked {
                blocked.push(change.path.clone());
            }
        }
        Ok(blocked)
    }

    /// Whether there is any file under `folder` besides those that are to be `removed`.
    fn holds_others(&mut self, folder: &TreePath, removed: &HashSet<&[u8]>) -> Result<bool> {
        use std::os::unix::ffi::OsStrExt;
        for entry in disk::list(&self.full_path(folder))? {
            let path = folder.join(entry.file_name().unwrap_or_default().as_bytes());
            let is_folder = entry.symlink_metadata().is_ok_and(|found| found.is_dir());
            let is_git_dir = path.split().1.eq_ignore_ascii_case(b".git");
            if is_git_dir
                || if is_folder { self.holds_others(&path.to_folder(), removed)? } else { !removed.contains(&path[..]) }
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The same for every write of one file, so that a draft which a kill has left can be found again.
fn draft_name(name: &[u8]) -> String {
    use sha2::Digest;
    let hash = sha2::Sha256::digest(name);
    format!("{DRAFT_PREFIX}{:016x}", u64::from_be_bytes(std::array::from_fn(|at| hash[at])))
}

/// Permission bits that let whoever may read the file execute it, or let nobody.
fn with_mode(bits: u32, mode: Mode) -> u32 {
    match (mode == Mode::Executable, bits & 0o100 != 0) {
        (true, false) => bits | 0o100 | (bits & 0o044) >> 2,
        (false, true) => bits & !0o111,
        _ => bits,
    }
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    std::fs::remove_dir(folder)
}

/// Gives each path of `changes` under `root` its new entry, and gives the stamp of each file that was written.
/// The folder `keep` stays even if it is left empty. `may_replace` is asked just before each path is touched, and the
/// writing stops with `None` at the first for which it says no.
pub(super) fn write_changes(
    store: &Store,
    root: &Path,
    changes: &[Change],
    (owner, keep): (Owner, &TreePath),
    may_replace: &(dyn Fn(&Change, Option<Stamp>) -> bool + Sync),
) -> Result<Option<Vec<Option<Stamp>>>> {
    let is_allowed = |folders: &mut Folders, change: &Change| -> Result<bool> {
        Ok(owner == Owner::Run || may_replace(change, folders.stamp(&change.path)?))
    };
    let mut folders = Folders::open(root)?;
    for change in changes.iter().filter(|change| change.new.is_none()) {
        if !is_allowed(&mut folders, change)? {
            return Ok(None);
        }
        folders.remove(&change.path, keep)?;
    }
    let has_content =
        |(at, change): (usize, &Change)| Some((at, change.new.filter(|new| new.mode != Mode::Submodule)?));
    let puts: Vec<(usize, Entry)> = changes.iter().enumerate().filter_map(has_content).collect();
    let threads = parallel::threads_for(puts.len());
    let shares: Vec<_> = puts.chunks(puts.len().div_ceil(threads).max(1)).collect();
    let write_share = |number: usize| {
        let share = shares.get(number).copied().unwrap_or_default();
        let mut folders = Folders::open(root)?;
        let mut stamps = Vec::new();
        let mut is_stopped = false;
        store.read_each(&share.iter().map(|(_, entry)| entry.oid).collect::<Vec<_>>(), |position, content| {
            let (at, entry) = share[position];
            let path = &changes[at].path;
            is_stopped = is_stopped || !is_allowed(&mut folders, &changes[at])?;
            if !is_stopped {
                let stamp = folders.put(path, entry.mode, content, owner, None);
                stamps.push((at, stamp.map_err(SourceError::io("write", root.join(path.as_path())))?));
            }
            Ok(())
        })?;
        Ok((!is_stopped).then_some(stamps))
    };
    let mut stamps = vec![None; changes.len()];
    for share in parallel::on_threads(threads, write_share).into_iter().collect::<Result<Vec<_>>>()? {
        let Some(share) = share else { return Ok(None) };
        for (at, stamp) in share {
            stamps[at] = stamp;
        }
    }
    if owner == Owner::Person {
        let touched: BTreeSet<&[u8]> =
            changes.iter().flat_map(|change| change.path.folders()).chain([&b""[..]]).collect();
        for folder in touched {
            if let Ok(folder) = folders.folder(folder, None) {
                rustix::fs::fsync(folder).map_err(SourceError::io("sync", root))?;
            }
        }
    }
    Ok(Some(stamps))
}
