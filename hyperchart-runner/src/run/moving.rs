//! Moving a run from one store to another.
//!
//! A copy that has a mark cannot be run. The new copy is made with one; once it is whole the old copy
//! gets one, and only then does the new lose its own. So wherever this is cut short, at most one copy
//! can run, and the same command finishes the move.

use super::keys::RunKey;
use super::{Meta, Run, Runner};
use crate::error::{Error, MoveError, Result};
use crate::history::Writer;
use crate::store::{Durability, OBJECTS, Pinning, RunStore, layout};
use crate::stored::{JsonDocuments, LockedRun, MoveMark, document};
use crate::workspace::source::{Project, RunSource};
use crate::workspace::{self, Workspace, local_snapshots, made_dir, stored_snapshots};
use hyperchart::log::Fact;
use hyperchart::machine::Outcome;

use std::fs;
use std::io::{self, BufRead, Read};
use std::path::Path;

/// The log and the documents travel in pieces of about this size.
const PIECE_BYTES: usize = 4 << 20;

/// What programs need as real files: forks' directories and checkouts, snapshots, and agent clients' own records.
const LOCAL: [&str; 4] = ["workspaces", RunSource::STORE, layout::EXPORTS, "sessions/.conversations"];

/// What is kept in another way, or made again.
const NOT_DOCUMENTS: [&str; 5] =
    [OBJECTS, RunSource::ARCHIVE, "artifact_store/assets", "processes.lock", layout::MOVING];

impl Run {
    /// Moves a run that is not running into the store of `target`, where it arrives stopped.
    pub fn move_to(self, target: &Runner) -> Result<Run> {
        let destination = target.runs.store.name();
        if destination == self.runner.runs.store.name() {
            return Err(MoveError::AlreadyThere(self.id().into()).into());
        }
        let mut locked = LockedRun::acquire(&self.stored)?;
        let left = MoveMark::LeftFor(destination);
        let moved = if self.stored.move_mark()?.as_ref() == Some(&left) {
            Run::new(target.clone(), target.runs.store.open(self.id())?)
        } else {
            self.stored.refuse_unfinished_move()?;
            workspace::finish_interrupted(&mut locked, None)?;
            let moved = self.copy_to(target, &mut locked)?;
            self.stored.withdraw()?;
            self.store().write(layout::MOVING, &left, Durability::Synced)?;
            moved
        };
        if moved.stored.move_mark()? == Some(MoveMark::Arriving) {
            moved.store().put(layout::MOVING, b"", Durability::Synced)?;
            moved.store().remove(layout::MOVING)?;
        }
        drop(locked);
        self.remove_from_store()?;
        Ok(moved)
    }

    fn copy_to(&self, target: &Runner, locked: &mut LockedRun) -> Result<Run> {
        let (branches, log_bytes) =
            locked.writer.index().map(|index| (index.branches().to_vec(), index.end().bytes))?;
        if let Ok(earlier) = target.runs.store.open(self.id()).map(|store| Run::new(target.clone(), store))
            && earlier.stored.move_mark()? == Some(MoveMark::Arriving)
        {
            earlier.remove_from_store()?;
        }
        if target.runs.store.has_workers()
            && let Some(snapshots) = local_snapshots(&self.stored)?
        {
            snapshots.require_shareable()?;
        }
        let snapshots = if self.has_workers() { stored_snapshots(&self.stored)? } else { None };
        if let Some(snapshots) = &snapshots {
            for branch in &branches {
                let (workspace, machine) = (Workspace::of(&self.stored, branch)?, self.stored.machine(&branch.name)?);
                if machine.outcome() != Some(Outcome::Complete) {
                    workspace.require_movable(snapshots, Project::find(workspace.dir()).ok().as_ref(), &machine)?;
                }
                snapshots.save_slots(&branch.name)?;
            }
        }
        if self.has_workers() {
            for branch in &branches {
                if self.stored.checkout_dir(branch)?.is_some() {
                    continue;
                }
                let dir = made_dir(&self.work_dir(branch)?)?;
                let machine = self.stored.machine(&branch.name)?;
                // A branch that is complete has no use for files in a person's directory.
                if dir.starts_with(self.dir()) || machine.outcome() != Some(Outcome::Complete) {
                    Workspace::new(&self.stored, &branch.name, dir).catch_up(locked, &machine)?;
                }
            }
        }
        if let Some(key) = RunKey::of(&target.runs, self.meta()?) {
            key.adopt(self.id())?;
        }
        let (store, mut journal) =
            target.runs.store.create(self.id(), &[(layout::MOVING, &document(&MoveMark::Arriving)?)], b"")?;
        let (copy, unreadable) = (Run::new(target.clone(), store), || Error::system("read the log"));
        let mut log = self.store().read_log(0)?.take(log_bytes);
        while !log.fill_buf().map_err(unreadable())?.is_empty() {
            let mut lines = Vec::new();
            log.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut lines).map_err(unreadable())?;
            log.read_until(b'\n', &mut lines).map_err(unreadable())?;
            journal.append(&lines)?;
        }
        if digest(self.store().read_log(0)?.take(log_bytes))? != digest(copy.store().read_log(0)?)? {
            return Err(MoveError::Differs(self.id().into()).into());
        }
        // Their content arrives with the snapshots.
        let packs = snapshots.map(|snapshots| snapshots.archived_packs()).transpose()?.unwrap_or_default();
        for pin in self.store().objects()?.into_iter().filter(|pin| !packs.contains(&pin.hash)) {
            copy.store().put_object(&mut self.store().get_object(&pin)?)?;
        }
        self.own_names()?.iter().try_for_each(|name| copy_documents(&**self.store(), &**copy.store(), name))?;
        // Pieces are not synced as they are added. In PostgreSQL this sync covers them, and for files the next one.
        copy.store().write(layout::MOVING, &MoveMark::Arriving, Durability::Synced)?;
        let (from, to) = (self.dir(), copy.dir());
        let carried = LOCAL.iter().try_for_each(|name| link_tree(&from.join(name), &to.join(name)));
        let carried = carried.and_then(|()| crate::platform::sync_file_system(to));
        carried.map_err(Error::system(format!("copy the files in {} to {}", from.display(), to.display())))?;
        RunSource::forget_archive(to)?;
        copy.archive_snapshots()?;
        let meta = self.meta()?;
        // Away from that directory `main` has been working inside the run, and goes on doing so.
        if self.has_workers() && meta.work_dir.as_ref().is_some_and(|dir| !dir.is_dir()) {
            copy.store().write(layout::META, &Meta { work_dir: None, ..meta }, Durability::Synced)?;
        }
        let locked_copy =
            LockedRun { run: copy.stored.clone(), writer: Writer::holding(copy.store().clone(), journal) };
        for branch in &branches {
            Workspace::new(&copy.stored, &branch.name, copy.work_dir(branch)?).mark_current(&locked_copy)?;
        }
        Ok(copy)
    }

    /// Gives the store of a run that has just arrived the snapshots that came with it, if machines share that store.
    fn archive_snapshots(&self) -> Result<()> {
        let snapshots = if self.has_workers() { local_snapshots(&self.stored)? } else { None };
        let Some(snapshots) = snapshots else { return Ok(()) };
        let (mut log, mut records) = (self.log(), Vec::new());
        log.refresh(|line| {
            for record in line.records() {
                if let Fact::Snapshot(snapshot) = &record.fact {
                    records.push((**snapshot).clone());
                }
            }
        })?;
        snapshots.archive_all(&records)?;
        Ok(log.index().branches().iter().try_for_each(|branch| snapshots.hold(&branch.name).map(drop))?)
    }

    /// What is at the top of the run and would be deleted with it. A directory that a person chose may hold more.
    fn own_names(&self) -> Result<Vec<String>> {
        let mut found = self.store().list("")?;
        let files = self.runner.files.as_ref();
        found.retain(|name| files.is_none_or(|files| files.deletes(&**self.store(), name)));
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
    let Some(mut piece) = from.get_piece(name, 0, PIECE_BYTES)? else {
        return from.list(name)?.iter().try_for_each(|inner| copy_documents(from, to, &format!("{name}/{inner}")));
    };
    to.put(name, &piece, Durability::Synced)?;
    let mut copied = 0;
    while piece.len() == PIECE_BYTES {
        copied += PIECE_BYTES as u64;
        piece = from.get_piece(name, copied, PIECE_BYTES)?.unwrap_or_default();
        to.append(name, &piece)?;
    }
    Ok(())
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
