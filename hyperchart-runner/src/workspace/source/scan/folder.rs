//! What the scanner remembers of one folder, and how it finds out whether that still holds.

use super::stamp::{Stamp, mode_of};
use crate::workspace::source::git::{Entry, Mode};
use crate::workspace::source::path::TreePath;
use rustix::fd::{AsFd, BorrowedFd, OwnedFd};
use rustix::fs::{AtFlags, Dir, OFlags};
use rustix::io::Errno;
use std::ffi::{CStr, CString};
use std::io;

/// Starts the name under which a file is written before it takes its place.
pub(in crate::workspace::source) const DRAFT_PREFIX: &str = ".hyperchart-draft-";

#[derive(Default)]
pub(super) struct Folder {
    /// Set if its list of names is as it was at this stamp.
    pub stamp: Option<Stamp>,
    /// Whether the ignore rules as they are now have been applied to each name in it.
    pub is_judged: bool,
    /// The covered files, sorted by name.
    pub files: Vec<File>,
    /// The covered folders, sorted.
    pub subfolders: Vec<Vec<u8>>,
    /// The other names, sorted. A folder's ends with `/`.
    pub ignored: Vec<Vec<u8>>,
    pub gitignore: Gitignore,
}

pub(super) struct File {
    pub name: CString,
    /// What the snapshot holds. A file that has always been too large has nothing.
    pub entry: Option<Entry>,
    /// The size of that content, if it is known.
    pub size: Option<u64>,
    pub trust: Trust,
    pub is_too_large: bool,
}

/// What is known of a file's content without reading it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trust {
    None,
    /// For as long as it has this stamp, it holds its entry.
    Same(Stamp),
    /// For as long as it has this stamp, git takes it for unchanged. Its bytes must be read all the same, since a
    /// filter or line ends may stand between the two.
    Tracked(Stamp),
    /// It was read too soon after a write for its stamp to count. It holds its entry if its bytes still have this hash.
    Hashed([u8; 32]),
}

/// A folder's `.gitignore`, which is watched even if it ignores itself.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Gitignore {
    #[default]
    Absent,
    Settled(Stamp),
    /// Written so lately that it may have been written again.
    Unsettled,
}

/// How a folder stands on disk.
pub(super) enum Look {
    Unchanged,
    /// It is no folder any more.
    Gone,
    Listed(Listing),
    Unreadable(io::Error),
}

pub(super) struct Listing {
    pub stamp: Stamp,
    /// Sorted by name.
    pub found: Vec<Found>,
    pub has_git_dir: bool,
}

pub(super) struct Found {
    pub name: CString,
    pub mode: Mode,
    pub stamp: Stamp,
}

impl Found {
    /// Its name, with a `/` after it if it is a folder.
    pub fn marked_name(&self) -> Vec<u8> {
        [self.name.to_bytes(), if self.mode == Mode::Folder { b"/" } else { b"" }].concat()
    }
}

impl Listing {
    pub fn find(&self, name: &[u8]) -> Option<&Found> {
        self.found.binary_search_by(|found| found.name.to_bytes().cmp(name)).ok().map(|at| &self.found[at])
    }

    pub fn gitignore(&self, read_at: i64) -> Gitignore {
        match self.find(b".gitignore") {
            Some(found) if found.stamp.is_settled(read_at) => Gitignore::Settled(found.stamp),
            Some(_) => Gitignore::Unsettled,
            None => Gitignore::Absent,
        }
    }
}

impl Folder {
    pub fn position(&self, name: &[u8]) -> Result<usize, usize> {
        self.files.binary_search_by(|file| file.name.to_bytes().cmp(name))
    }

    pub fn has_subfolder(&self, name: &[u8]) -> bool {
        self.subfolders.binary_search_by(|known| known[..].cmp(name)).is_ok()
    }

    /// Whether `found` was covered the last time, as the same kind of thing.
    pub fn covers(&self, found: &Found) -> bool {
        let name = found.name.to_bytes();
        if found.mode == Mode::Folder { self.has_subfolder(name) } else { self.position(name).is_ok() }
    }

    /// Compares the folder at `path` under `root` with what is remembered of it.
    pub fn look(&self, root: BorrowedFd, path: &TreePath) -> Look {
        let name = if path.is_empty() { b"." } else { path.bare() };
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let looked = rustix::fs::openat(root, name, flags, rustix::fs::Mode::empty()).and_then(|dir| {
            let stamp = Stamp::of(&rustix::fs::fstat(&dir)?);
            if self.stamp == Some(stamp) && self.is_judged && self.has_same_files(dir.as_fd()) {
                return Ok(Look::Unchanged);
            }
            list(dir, stamp).map(Look::Listed)
        });
        match looked {
            Ok(look) => look,
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Look::Gone,
            Err(error) => Look::Unreadable(error.into()),
        }
    }

    fn has_same_files(&self, dir: BorrowedFd) -> bool {
        let has_stamp = |name: &CStr, stamp: &Stamp| matches!(rustix::fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW), Ok(stat) if Stamp::of(&stat) == *stamp);
        for file in &self.files {
            if !matches!(&file.trust, Trust::Same(stamp) if has_stamp(&file.name, stamp)) {
                return false;
            }
        }
        match &self.gitignore {
            Gitignore::Absent => true,
            Gitignore::Settled(stamp) => has_stamp(c".gitignore", stamp),
            Gitignore::Unsettled => false,
        }
    }
}

fn list(dir: OwnedFd, stamp: Stamp) -> rustix::io::Result<Listing> {
    let mut listing = Listing { stamp, found: Vec::new(), has_git_dir: false };
    let mut entries = Dir::new(dir)?;
    while let Some(entry) = entries.read() {
        let entry = entry?;
        let name = entry.file_name();
        let bytes = name.to_bytes();
        if bytes[0] == b'.' {
            listing.has_git_dir |= bytes == b".git";
            let is_ours = bytes.starts_with(DRAFT_PREFIX.as_bytes());
            if is_ours || bytes == b"." || bytes == b".." || bytes.eq_ignore_ascii_case(b".git") {
                continue;
            }
        }
        match rustix::fs::statat(entries.fd()?, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => {
                if let Some(mode) = mode_of(&stat) {
                    listing.found.push(Found { name: name.into(), mode, stamp: Stamp::of(&stat) });
                }
            }
            // A step that is still at work has just removed it.
            Err(Errno::NOENT) => {}
            Err(error) => return Err(error),
        }
    }
    listing.found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(listing)
}
