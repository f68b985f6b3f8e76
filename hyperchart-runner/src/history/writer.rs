//! Appends to a run's log.

use super::{Log, Result};
use crate::store::{Created, FileStore, Journal, RunStore, Store, StoreError, StoreResult};
use hyperchart::log::{BranchOp, Fact, Index, Line, MAIN, Millis, Record, Seq};
use hyperchart::{Object, Str};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

/// The most memory that is kept for staging after a large commit.
const KEPT_BYTES: usize = 1 << 20;

/// A run's one writer. Dropping it releases the lock, and forgets whatever is only staged.
///
/// It reads the log when that is first needed, so a [`fold`](Self::fold) straight after
/// [`open`](Self::open) reads it once. After a failed commit, every call fails.
pub struct Writer {
    log: Log,
    journal: Box<dyn Journal>,
    staged: Vec<u8>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unread,
    /// The index holds the whole log and all that is staged.
    Current,
    Stopped,
}

impl Writer {
    /// Takes the run's lock, or fails with [`StoreError::Locked`].
    pub fn open(run: Arc<dyn RunStore>) -> Result<Self> {
        let journal = run.lock()?;
        Ok(Self::holding(run, journal))
    }

    /// The writer of a run whose lock `journal` holds.
    pub(crate) fn holding(run: Arc<dyn RunStore>, journal: Box<dyn Journal>) -> Self {
        Self { journal, log: Log::new(run), staged: Vec::new(), state: State::Unread }
    }

    /// Makes a run with `documents`, whose `main` starts with `records` (if any), all durable on return.
    pub fn create(
        store: &dyn Store,
        id: &str,
        documents: &[(&str, &[u8])],
        records: &[Record],
        time: Millis,
    ) -> Result<Self> {
        Self::create_with(records, time, |log| store.create(id, documents, log))
    }

    /// Like [`create`](Self::create), in a directory of the user's choice. See [`FileStore::create_at`].
    pub fn create_at(
        store: &FileStore,
        dir: &Path,
        id: &str,
        documents: &[(&str, &[u8])],
        records: &[Record],
        time: Millis,
    ) -> Result<Self> {
        Self::create_with(records, time, |log| store.create_at(dir, id, documents, log))
    }

    fn create_with(
        records: &[Record],
        time: Millis,
        create: impl FnOnce(&[u8]) -> StoreResult<Created>,
    ) -> Result<Self> {
        let (mut index, mut lines) = (Index::default(), Vec::new());
        index.begin(time, &mut lines)?;
        if !records.is_empty() {
            index.append_batch(MAIN, records, time, &mut lines)?;
        }
        let (run, journal) = create(&lines)?;
        Ok(Self { log: Log { run, index, torn: false }, journal, staged: Vec::new(), state: State::Current })
    }

    /// The run.
    pub fn run(&self) -> &Arc<dyn RunStore> {
        &self.log.run
    }

    /// The shape of the log, with all that is staged.
    pub fn index(&mut self) -> Result<&Index> {
        self.catch_up()?;
        Ok(&self.log.index)
    }

    /// Whether it has neither read nor written anything yet.
    pub(super) fn is_unread(&self) -> bool {
        self.state == State::Unread
    }

    /// Takes `log`, which has been read to its end under this writer's lock, in place of reading it.
    pub(super) fn take_log(&mut self, log: Log) {
        (self.log, self.state) = (log, State::Current);
    }

    /// The number that the next record must have.
    pub fn next_seq(&mut self) -> Result<Seq> {
        Ok(self.index()?.next_seq())
    }

    /// Commits what is staged, and gives a reader of the whole log.
    pub fn log(&mut self) -> Result<&Log> {
        self.catch_up()?;
        self.commit()?;
        Ok(&self.log)
    }

    /// Commits what is staged, and folds a history as [`Log::fold`] does.
    pub fn fold<S>(
        &mut self,
        branch: &str,
        at: Option<Seq>,
        new: impl Fn() -> S,
        step: impl FnMut(&mut S, &Record),
    ) -> Result<S> {
        self.commit()?;
        self.log.fold(branch, at, new, step).inspect(|_| self.state = State::Current)
    }

    /// The same for the heads of several branches, whose shared records are read once.
    pub fn fold_each<S: Clone>(
        &mut self,
        branches: &[Str],
        new: impl Fn() -> S,
        step: impl FnMut(&mut S, &Record),
    ) -> Result<Vec<S>> {
        Ok(match branches {
            [only] => vec![self.fold(only, None, new, step)?],
            _ => self
                .log()?
                .fold_each(branches, new(), step, |_, end| end)?
                .into_iter()
                .map(Rc::unwrap_or_clone)
                .collect(),
        })
    }

    /// Adds records to `branch` in memory: all of them, or none if a reader would refuse one.
    pub fn stage(&mut self, branch: &str, records: &[Record], time: Millis) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.begin(time)?;
        Ok(self.log.index.append_batch(branch, records, time, &mut self.staged)?)
    }

    /// Stages `facts` after the head of `branch`, and gives their records. No machine has checked them.
    pub(crate) fn stage_facts(&mut self, branch: &str, facts: Vec<Fact>, time: Millis) -> Result<Vec<Record>> {
        let index = self.index()?;
        let mut parent = index.branch(branch)?.head;
        let record = |(seq, fact)| Record { seq, parent: parent.replace(seq), time, fact };
        let records: Vec<_> = (index.next_seq()..).zip(facts).map(record).collect();
        self.stage(branch, &records, time).map(|()| records)
    }

    /// How many bytes the next commit would write.
    pub fn staged_bytes(&self) -> usize {
        self.staged.len()
    }

    /// Makes all that is staged durable, with one write and one sync.
    pub fn commit(&mut self) -> Result<()> {
        self.require_working()?;
        if self.staged.is_empty() {
            return Ok(());
        }
        self.state = State::Stopped;
        if std::mem::take(&mut self.log.torn) {
            self.journal.truncate(self.log.index.end().bytes - self.staged.len() as u64)?;
        }
        self.journal.append(&self.staged)?;
        self.state = State::Current;
        self.staged.clear();
        self.staged.shrink_to(KEPT_BYTES);
        Ok(())
    }

    /// Fails if another program has replaced or changed the log.
    pub fn verify(&mut self) -> Result<()> {
        Ok(self.journal.verify().inspect_err(|_| self.state = State::Stopped)?)
    }

    /// Creates the branch `name` with record `at` as its head, and commits.
    pub fn fork(&mut self, name: &str, at: Seq, metadata: Option<Object>, time: Millis) -> Result<()> {
        self.write(&Line::Branch { op: BranchOp::Create, branch: name.into(), head: Some(at), metadata, time })
    }

    /// Makes `head` the head of `branch`, and commits. No record is removed.
    pub fn move_head(&mut self, branch: &str, head: Option<Seq>, time: Millis) -> Result<()> {
        self.write(&Line::Branch { op: BranchOp::Move, branch: branch.into(), head, metadata: None, time })
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        self.write_with(line, Vec::new())
    }

    /// Commits a line that makes or moves a branch, together with the `facts` that are to follow it there.
    pub(crate) fn write_with(&mut self, line: &Line, facts: Vec<Fact>) -> Result<()> {
        self.begin(line.time())?;
        self.log.index.append(line, &mut self.staged)?;
        self.stage_facts(line.branch(), facts, line.time())?;
        self.commit()
    }

    /// Gets ready to stage. A log that was torn in its first line gets that line again.
    pub(crate) fn begin(&mut self, time: Millis) -> Result<()> {
        self.catch_up()?;
        Ok(self.log.index.begin(time, &mut self.staged)?)
    }

    fn catch_up(&mut self) -> Result<()> {
        if self.state == State::Unread {
            self.log.refresh(|_| {})?;
            self.state = State::Current;
        }
        self.require_working()
    }

    fn require_working(&self) -> Result<()> {
        if self.state == State::Stopped { Err(StoreError::Stopped(self.run().id().into()).into()) } else { Ok(()) }
    }
}
