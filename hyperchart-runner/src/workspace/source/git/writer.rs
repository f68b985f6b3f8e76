//! Adds content, trees and snapshots to the store, with one `git fast-import` and one synced pack for each write.

use super::packs::INDEX_HEADER;
use super::{Entry, Head, Mode, Oid, Store, Tree, fields};
use crate::error::source::{Result, SourceError};
use crate::workspace::source::disk;
use crate::workspace::source::path::TreePath;
use std::io::{self, Write};
use std::sync::Arc;

/// Every git command opens every pack, so small ones are joined once there are this many.
const MOST_SMALL_PACKS: usize = 48;
const SMALL_PACK_BYTES: u64 = 2 << 20;

/// The ref that fast-import needs for a commit. It is dropped again before it would be written.
const SCRATCH_REF: &str = "refs/scratch";

/// The position of an object among those of one write.
pub(in crate::workspace::source) type Mark = usize;

/// One change to a tree.
#[derive(Clone, Debug)]
pub(crate) enum Edit {
    /// Removes a file, or a folder with all that is in it.
    Remove(TreePath),
    /// Puts stored content at a path.
    Put(TreePath, Entry),
    /// Puts content of this same write at a path.
    PutNew(TreePath, Mode, Mark),
}

impl Edit {
    /// The edits that give each path its entry. Removals come first, so that a file can take a folder's place.
    pub fn setting<'a>(entries: impl IntoIterator<Item = (&'a TreePath, Option<Entry>)>) -> Vec<Self> {
        let edit = |(path, entry): (&TreePath, _)| match entry {
            Some(entry) => Self::Put(path.clone(), entry),
            None => Self::Remove(path.clone()),
        };
        let mut edits: Vec<_> = entries.into_iter().map(edit).collect();
        edits.sort_by_key(|edit| matches!(edit, Self::Put(..)));
        edits
    }
}

/// One write that is under way.
pub(in crate::workspace::source) struct Writer<'a> {
    stream: &'a mut dyn Write,
    /// For each mark: whether it is a commit.
    marks: Vec<bool>,
}

/// An object that has been written, and for a commit its tree.
pub(in crate::workspace::source) struct Written {
    pub oid: Oid,
    pub files: Option<Oid>,
}

fn quoted(path: &TreePath) -> Vec<u8> {
    let mut quoted = vec![b'"'];
    for &byte in path.bare() {
        match byte {
            b'"' | b'\\' => quoted.extend([b'\\', byte]),
            b'\n' => quoted.extend(b"\\n"),
            _ => quoted.push(byte),
        }
    }
    quoted.extend(b"\"\n");
    quoted
}

fn sent(outcome: io::Result<()>) -> Result<()> {
    outcome.map_err(SourceError::io("write to", "git"))
}

impl Writer<'_> {
    fn next_mark(&mut self, is_commit: bool) -> Mark {
        self.marks.push(is_commit);
        self.marks.len() - 1
    }

    pub fn blob(&mut self, content: &[u8]) -> Result<Mark> {
        let mark = self.next_mark(false);
        sent(write!(self.stream, "blob\nmark :{}\ndata {}\n", mark + 1, content.len()))?;
        sent(self.stream.write_all(content)).map(|()| mark)
    }

    /// A commit whose tree is `base` with `edits`. It has no author and no time, so equal commits have equal names.
    pub fn commit(&mut self, parent: Option<&str>, message: &str, base: Option<Oid>, edits: &[Edit]) -> Result<Mark> {
        let mark = self.next_mark(true);
        let stream = &mut *self.stream;
        let mut write = || {
            write!(stream, "reset {SCRATCH_REF}\ncommit {SCRATCH_REF}\nmark :{}\n", mark + 1)?;
            write!(stream, "committer <> 0 +0000\ndata {}\n{message}\n", message.len())?;
            if let Some(parent) = parent {
                writeln!(stream, "from {parent}")?;
            }
            match base {
                Some(base) => writeln!(stream, "M 040000 {base} \"\"")?,
                None => writeln!(stream, "deleteall")?,
            }
            for edit in edits {
                let (Edit::Remove(path) | Edit::Put(path, _) | Edit::PutNew(path, ..)) = edit;
                match edit {
                    Edit::Remove(_) => write!(stream, "D ")?,
                    Edit::Put(_, entry) => write!(stream, "M {} {} ", entry.mode.octal(), entry.oid)?,
                    Edit::PutNew(_, mode, mark) => write!(stream, "M {} :{} ", mode.octal(), mark + 1)?,
                }
                stream.write_all(&quoted(path))?;
            }
            writeln!(stream)
        };
        sent(write()).map(|()| mark)
    }

    /// How a later commit of this write names an earlier one as its parent.
    pub fn name_of(mark: Mark) -> String {
        format!(":{}", mark + 1)
    }

    fn finish(self) -> Result<()> {
        // Git locks a pack by a name made from its content, so two equal writes at once, or one after a kill, would clash.
        sent(write!(self.stream, "blob\ndata 32\n{:032x}\n", fastrand::u128(..)))?;
        for (mark, is_commit) in (1..).zip(self.marks) {
            sent(writeln!(self.stream, "get-mark :{mark}"))?;
            if is_commit {
                sent(writeln!(self.stream, "ls :{mark} \"\""))?;
            }
        }
        sent(write!(self.stream, "reset {SCRATCH_REF}\ndone\n"))
    }
}

impl Store {
    /// Writes what `fill` adds, and gives each object by its mark once all of them are durable.
    pub(in crate::workspace::source) fn write(
        &self,
        fill: impl FnOnce(&mut Writer) -> Result<()> + Send,
    ) -> Result<Vec<Written>> {
        // Deltas between unrelated files are not worth their time.
        let output = self.git("fast-import").args(["--quiet", "--done", "--depth=0"]).fed(|stream| {
            let mut writer = Writer { stream, marks: Vec::new() };
            fill(&mut writer)?;
            writer.finish()
        })?;
        let mut written: Vec<Written> = Vec::new();
        for line in fields(&output, b'\n') {
            match (line.strip_prefix(b"040000 tree "), written.last_mut()) {
                (Some(rest), Some(commit)) => {
                    commit.files = Some(Oid::from_git(&rest[..memchr::memchr(b'\t', rest).unwrap_or(rest.len())])?);
                }
                _ => written.push(Written { oid: Oid::from_git(line)?, files: None }),
            }
        }
        disk::sync(&self.dir.join("objects/pack"))?;
        self.join_small_packs()?;
        Ok(written)
    }

    /// Writes a snapshot whose files are `base` with the edits that `edit` gives. That may add blobs for them, and
    /// their names come back with the snapshot.
    pub(in crate::workspace::source) fn write_snapshot_with(
        &self,
        base: Oid,
        head: &Head,
        edit: impl FnOnce(&mut Writer) -> Result<(Vec<Edit>, Vec<TreePath>)> + Send,
    ) -> Result<(Arc<Tree>, Vec<Oid>)> {
        let mut uncovered = Vec::new();
        let mut written = self.write(|writer| {
            let edits;
            (edits, uncovered) = edit(writer)?;
            let parent = head.commit.as_ref().map(Oid::as_str);
            writer.commit(parent, &Tree::message(head, &uncovered), self.unless_empty(base), &edits).map(drop)
        })?;
        let Some(Written { oid: id, files: Some(files) }) = written.pop() else {
            return Err(SourceError::unexpected("fast-import"));
        };
        let tree = self.remember(Tree { id, files, head: head.clone(), uncovered });
        Ok((tree, written.into_iter().map(|blob| blob.oid).collect()))
    }

    /// Writes a snapshot whose files are `base` with `edits`.
    pub fn write_snapshot(
        &self,
        base: Oid,
        edits: Vec<Edit>,
        head: &Head,
        uncovered: &[TreePath],
    ) -> Result<Arc<Tree>> {
        Ok(self.write_snapshot_with(base, head, |_| Ok((edits, uncovered.to_vec())))?.0)
    }

    /// The tree that is `base` with `edits`.
    pub fn write_tree(&self, base: Oid, edits: Vec<Edit>) -> Result<Oid> {
        if edits.is_empty() { Ok(base) } else { Ok(self.write_snapshot(base, edits, &Head::default(), &[])?.files) }
    }

    pub(super) fn unless_empty(&self, tree: Oid) -> Option<Oid> {
        (tree != self.empty_tree()).then_some(tree)
    }

    pub(super) fn join_small_packs(&self) -> Result<()> {
        let dir = self.dir.join("objects/pack");
        // A pack has two files.
        if dir.read_dir().map_or(0, Iterator::count) < 2 * MOST_SMALL_PACKS {
            return Ok(());
        }
        let Some(_joining) = disk::FolderLock::try_take(&dir) else { return Ok(()) };
        let is_small = |index: &std::path::PathBuf| {
            index.extension().is_some_and(|extension| extension == "idx")
                && index.with_extension("pack").metadata().is_ok_and(|pack| pack.len() < SMALL_PACK_BYTES)
        };
        let mut small: Vec<_> = disk::list(&dir)?.into_iter().filter(is_small).collect();
        if small.len() < MOST_SMALL_PACKS / 2 {
            return Ok(());
        }
        // Naming each object, and not its pack, keeps git from walking history that a shallow clone lacks.
        let mut objects = Vec::new();
        for path in std::mem::take(&mut small) {
            let index = disk::read(&path)?.unwrap_or_default();
            // A pack that was linked from the project may have an older kind of index, and then stays as it is.
            if index.starts_with(INDEX_HEADER) {
                objects.extend(self.names_in(&index)?.flat_map(|name| (hex::encode(name) + "\n").into_bytes()));
                small.push(path);
            }
        }
        let joined = self.git("pack-objects").arg("--quiet").arg(dir.join("pack")).given(&objects)?;
        let joined = dir.join(format!("pack-{}.idx", String::from_utf8_lossy(&joined).trim()));
        disk::sync(&dir)?;
        for index in small.iter().filter(|&index| *index != joined) {
            disk::remove(index)?;
            disk::remove(&index.with_extension("pack"))?;
        }
        Ok(())
    }
}
