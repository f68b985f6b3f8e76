//! Moving a run from one store to another.
//!
//! A copy that has a mark cannot be run. The new copy is made with one; once it is whole the old copy
//! gets one, and only then does the new lose its own. So wherever this is cut short, at most one copy
//! can run, and the same command finishes the move.

use super::{Meta, Run, document, names};
use crate::history::Writer;
use crate::store::{Durability, OBJECTS, Pinning, RunStore};
use crate::workspace::Workspace;
use crate::{Error, Result, Runner};
use hyperchart::machine::Outcome;
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{self, BufRead, Read};
use std::path::Path;

/// The log travels in pieces of about this size.
const PIECE_BYTES: usize = 4 << 20;

/// What programs need as real files: forks' working directories, and agent clients' own records.
const LOCAL: [&str; 2] = ["workspaces", "sessions/.conversations"];

/// What is kept in another way, or made again.
const NOT_DOCUMENTS: [&str; 4] = [OBJECTS, "artifact_store/assets", "processes.lock", names::MOVING];

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Mark {
    Arriving,
    /// With the name of the store that has the whole run.
    LeftFor(String),
}

/// Why a run cannot be moved, or cannot be run until it has been.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoveError {
    /// There is nothing to do.
    #[error("run {0} is already in that store")]
    AlreadyThere(String),
    /// This copy may lack something.
    #[error("run {0} was being moved here when that was cut short; repeat the `move`, in the store that it came from")]
    Arriving(String),
    /// Another store has the run.
    #[error("run {0} was being moved away when that was cut short; repeat the same `move` to finish it")]
    Left(String),
    /// What was read back is not what was written.
    #[error("the copy of run {0} differs from it, so it stays where it was")]
    Differs(String),
}

impl Run {
    /// An empty mark is none: unlike a removal, emptying it can be synced.
    fn mark(&self) -> Result<Option<Mark>> {
        let bytes = self.store.get(names::MOVING, 0)?.filter(|bytes| !bytes.is_empty());
        bytes.map(|bytes| self.parse(names::MOVING, &bytes)).transpose()
    }

    /// Fails if this is one of the two copies of a move that was cut short.
    pub(super) fn require_settled(&self) -> Result<()> {
        match self.mark()? {
            None => Ok(()),
            Some(Mark::Arriving) => Err(MoveError::Arriving(self.id().into()).into()),
            Some(Mark::LeftFor(_)) => Err(MoveError::Left(self.id().into()).into()),
        }
    }

    /// Moves a run that is not running into the store of `target`, where it arrives stopped.
    pub fn move_to(self, target: &Runner) -> Result<Run> {
        let destination = target.store.name();
        if destination == self.runner.store.name() {
            return Err(MoveError::AlreadyThere(self.id().into()).into());
        }
        self.await_release()?;
        let mut writer = Writer::open(self.store.clone())?;
        let left = Mark::LeftFor(destination);
        let moved = if self.mark()?.as_ref() == Some(&left) {
            Run::new(target.clone(), target.store.open(self.id())?)
        } else {
            self.require_settled()?;
            let moved = self.copy_to(target, &mut writer)?;
            self.withdraw()?;
            self.write(names::MOVING, &left, Durability::Synced)?;
            moved
        };
        if moved.mark()? == Some(Mark::Arriving) {
            moved.store.put(names::MOVING, b"", Durability::Synced)?;
            moved.store.remove(names::MOVING)?;
        }
        drop(writer);
        self.delete()?;
        Ok(moved)
    }

    fn copy_to(&self, target: &Runner, writer: &mut Writer) -> Result<Run> {
        let (branches, log_bytes) = writer.index().map(|index| (index.branches().to_vec(), index.end().bytes))?;
        if let Ok(earlier) = target.store.open(self.id()).map(|store| Run::new(target.clone(), store))
            && earlier.mark()? == Some(Mark::Arriving)
        {
            earlier.delete()?;
        }
        for branch in branches.iter().filter(|_| self.has_workers()) {
            let (dir, follower) = (super::made_dir(&self.work_dir(branch)?)?, self.follow(&branch.name, None)?);
            // A branch that is complete has no use for files in a person's directory.
            if dir.starts_with(self.dir()) || follower.machine().outcome() != Some(Outcome::Complete) {
                self.arrive(&branch.name, follower.machine(), &Workspace::new(dir, self.store.clone()))?;
            }
        }
        let (store, mut journal) =
            target.store.create(self.id(), &[(names::MOVING, &document(&Mark::Arriving)?)], b"")?;
        let (copy, unreadable) = (Run::new(target.clone(), store), || Error::system("read the log"));
        let mut log = self.store.read_log(0)?.take(log_bytes);
        while !log.fill_buf().map_err(unreadable())?.is_empty() {
            let mut lines = Vec::new();
            log.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut lines).map_err(unreadable())?;
            log.read_until(b'\n', &mut lines).map_err(unreadable())?;
            journal.append(&lines)?;
        }
        if digest(self.store.read_log(0)?.take(log_bytes))? != digest(copy.store.read_log(0)?)? {
            return Err(MoveError::Differs(self.id().into()).into());
        }
        for pin in self.store.objects()? {
            copy.store.put_object(&mut self.store.get_object(&pin)?)?;
        }
        self.own_names()?.iter().try_for_each(|name| copy_documents(&*self.store, &*copy.store, name))?;
        let (from, to) = (self.dir(), copy.dir());
        let carried = LOCAL.iter().try_for_each(|name| link_tree(&from.join(name), &to.join(name)));
        let carried = carried.and_then(|()| crate::platform::sync_file_system(to));
        carried.map_err(Error::system(format!("copy the files in {} to {}", from.display(), to.display())))?;
        let meta = self.meta()?;
        // Away from that directory `main` has been working inside the run, and goes on doing so.
        if self.has_workers() && meta.work_dir.as_ref().is_some_and(|dir| !dir.is_dir()) {
            copy.write(names::META, &Meta { work_dir: None, ..meta }, Durability::Synced)?;
        }
        branches.iter().try_for_each(|branch| copy.note_place(&branch.name, &copy.work_dir(branch)?))?;
        Ok(copy)
    }

    /// What is at the top of the run and would be deleted with it. A directory that a person chose may hold more.
    fn own_names(&self) -> Result<Vec<String>> {
        let mut found = self.store.list("")?;
        let files = self.runner.files.as_ref();
        found.retain(|name| files.is_none_or(|files| files.deletes(&*self.store, name)));
        Ok(found)
    }
}

fn digest(content: impl Read) -> Result<hyperchart::log::Pin> {
    let mut content = Pinning::new(content);
    io::copy(&mut content, &mut io::sink()).map_err(Error::system("read the log"))?;
    Ok(content.pin())
}

/// Copies a document, or a folder of them.
fn copy_documents(from: &dyn RunStore, to: &dyn RunStore, name: &str) -> Result<()> {
    if NOT_DOCUMENTS.contains(&name) || LOCAL.contains(&name) {
        return Ok(());
    }
    match from.get(name, 0)? {
        Some(bytes) => Ok(to.put(name, &bytes, Durability::Synced)?),
        None => from.list(name)?.iter().try_for_each(|inner| copy_documents(from, to, &format!("{name}/{inner}"))),
    }
}

/// Gives `to` the files and links in `from`, if there is such a thing.
fn link_tree(from: &Path, to: &Path) -> io::Result<()> {
    let found = match from.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        found => found?,
    };
    if found.is_dir() {
        fs::create_dir_all(to)?;
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|it| link_tree(&it.path(), &to.join(it.file_name()))))?;
        return fs::set_permissions(to, found.permissions());
    }
    _ = fs::remove_file(to);
    if found.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if found.is_file() {
        fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))?;
    }
    Ok(())
}
