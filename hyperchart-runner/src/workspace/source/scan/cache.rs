//! The scanner's picture of a directory: the last snapshot's files, each with the stamp at which it was read.

use super::folder::{File, Folder, Trust};
use super::stamp::Stamp;
use crate::error::source::{Result, SourceError};
use crate::workspace::source::git::{Change, Listed, Mode, Repository, Store};
use crate::workspace::source::path::{SortedPaths, TreePath};
use std::collections::{BTreeMap, HashSet};
use std::ffi::CString;
use std::ops::Bound;

/// Every covered folder, by its path. Each is among its parent's `subfolders`.
pub(super) struct Cache(pub BTreeMap<TreePath, Folder>);

/// What a repository's index says of its files.
pub(super) struct IndexReading {
    dump: Vec<u8>,
    filtered: HashSet<TreePath>,
    /// When the index was written, in nanoseconds.
    written_at: i64,
}

impl IndexReading {
    pub fn of(repository: &Repository) -> Result<Self> {
        let written_at = Stamp::at(&repository.git_dir.join("index")).map_or(0, |stamp| stamp.mtime);
        std::thread::scope(|scope| {
            let filtered = scope.spawn(|| repository.filtered());
            let dump = repository.dump_index()?;
            Ok(Self { dump, filtered: crate::workspace::source::parallel::join(filtered)?, written_at })
        })
    }
}

fn file_name(name: &[u8]) -> Result<CString> {
    CString::new(name).map_err(|_| SourceError::unexpected("ls-tree"))
}

fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

impl Cache {
    pub fn new() -> Self {
        Self(BTreeMap::from([(TreePath::default(), Folder::default())]))
    }

    /// The folder at `path` and all in it, parents first.
    pub fn under<'a>(&'a self, path: &'a TreePath) -> impl Iterator<Item = (&'a TreePath, &'a Folder)> {
        let from = self.0.range::<TreePath, _>((Bound::Included(path), Bound::Unbounded));
        from.take_while(move |(inner, _)| inner.starts_with(path))
    }

    /// The folder at `path`, which is added if it is not known.
    pub fn folder(&mut self, path: &TreePath) -> &mut Folder {
        if !self.0.contains_key(path) {
            let (parent, name) = path.split();
            let parent = self.folder(&parent.into());
            parent.stamp = None;
            if let Err(at) = parent.subfolders.binary_search_by(|known| known[..].cmp(name)) {
                parent.subfolders.insert(at, name.to_vec());
            }
        }
        self.0.entry(path.clone()).or_default()
    }

    /// Forgets a folder and all in it.
    pub fn remove(&mut self, path: &TreePath) {
        for inner in self.under(path).map(|(inner, _)| inner.clone()).collect::<Vec<_>>() {
            self.0.remove(&inner);
        }
        let (parent, name) = path.split();
        if let Some(parent) = self.0.get_mut(parent) {
            parent.subfolders.retain(|known| known != name);
        }
    }

    pub fn file(&mut self, path: &TreePath) -> Option<&mut File> {
        let (folder, name) = path.split();
        let folder = self.0.get_mut(folder)?;
        folder.position(name).ok().map(|at| &mut folder.files[at])
    }

    /// Has the ignore rules applied afresh to the folder at `path` and all in it.
    pub fn forget_verdicts(&mut self, path: &TreePath) {
        let from = self.0.range_mut::<TreePath, _>((Bound::Included(path), Bound::Unbounded));
        for (_, folder) in from.take_while(|(inner, _)| inner.starts_with(path)) {
            folder.is_judged = false;
        }
    }

    /// Adds the files of a tree, as [`Store::dump_tree`] gives them, in the folder `top`. None is trusted yet.
    pub fn add_tree(&mut self, top: &TreePath, dump: &[u8]) -> Result<()> {
        let mut run: (&[u8], Vec<File>) = (b"", Vec::new());
        for listed in Store::listed(dump) {
            let Listed { path, entry, size } = listed?;
            let (folder, name) = split(path);
            if folder != run.0 {
                let (earlier, mut files) = std::mem::replace(&mut run, (folder, Vec::new()));
                self.folder(&top.join(earlier)).files.append(&mut files);
            }
            let name = file_name(name)?;
            run.1.push(File { name, entry: Some(entry), size, trust: Trust::None, is_too_large: false });
        }
        self.folder(&top.join(run.0)).files.append(&mut run.1);
        Ok(())
    }

    /// Trusts each file under `top` that git has read and stored byte for byte. Gives the tracked paths.
    pub fn trust_index(&mut self, top: &TreePath, index: &IndexReading) -> SortedPaths {
        let mut tracked = SortedPaths::default();
        let mut last: (&[u8], Option<&mut Folder>) = (b"/", None);
        for staged in Repository::index_entries(&index.dump) {
            tracked.0.push(staged.path.into());
            let (folder, name) = split(staged.path);
            if folder != last.0 {
                last = (folder, self.0.get_mut(&top.join(folder)));
            }
            let Some(folder) = &mut last.1 else { continue };
            let Ok(at) = folder.position(name) else { continue };
            let file = &mut folder.files[at];
            // A file that is as new as the index may have been written again after git read it.
            if staged.ctime.max(staged.mtime) >= index.written_at {
                continue;
            }
            let stamp =
                Stamp { ctime: staged.ctime, mtime: staged.mtime, size: staged.size.into(), inode: staged.inode };
            // Converting line ends changes the size, and every other conversion takes an attribute.
            let is_exact = file.entry.is_some_and(|it| it.oid.as_bytes() == staged.oid && it.mode != Mode::Submodule)
                && file.size == Some(stamp.size)
                && (index.filtered.is_empty() || !index.filtered.contains(staged.path));
            file.trust = if is_exact { Trust::Same(stamp) } else { Trust::Tracked(stamp) };
        }
        tracked
    }

    /// Takes in changes that we have made, with the stamp of each file that is to be trusted without being read.
    pub fn apply(&mut self, changes: &[Change], stamps: &[Option<Stamp>]) -> Result<()> {
        for change in changes.iter().filter(|change| change.new.is_none()) {
            let (folder, name) = change.path.split();
            if let Some(folder) = self.0.get_mut(folder)
                && let Ok(at) = folder.position(name)
            {
                folder.files.remove(at);
                folder.stamp = None;
            }
        }
        for (change, stamp) in changes.iter().zip(stamps).filter(|(change, _)| change.new.is_some()) {
            // The snapshot has a file here now, so it no longer has the folder that was here.
            if change.old.is_none() && self.0.contains_key(&change.path.to_folder()) {
                self.remove(&change.path.to_folder());
            }
            let (folder, name) = change.path.split();
            let folder = self.folder(&folder.into());
            let (size, trust) = (stamp.map(|stamp| stamp.size), stamp.map_or(Trust::None, Trust::Same));
            let file = File { name: file_name(name)?, entry: change.new, size, trust, is_too_large: false };
            match folder.position(name) {
                Ok(at) => folder.files[at] = file,
                Err(at) => folder.files.insert(at, file),
            }
            folder.stamp = None;
        }
        Ok(())
    }
}
