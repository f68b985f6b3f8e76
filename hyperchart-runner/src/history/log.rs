//! Reads a run's log.

use super::scan::{ScanError, scan};
use super::{HistoryError, Result};
use crate::store::{RunStore, StoreError};
use hyperchart::Str;
use hyperchart::log::{Index, Line, LogFault, Logged, Record, Seq};
use serde::{Serialize, Serializer};
use std::io::Read;
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::Arc;

/// A reader of one run's log. It holds the log's [`Index`], and none of its records.
#[derive(Clone)]
pub struct Log {
    pub(super) run: Arc<dyn RunStore>,
    pub(super) index: Index,
    /// Whether the last reading found bytes after the last newline.
    pub(super) torn: bool,
}

/// A record, and the branch that it was written on. It serializes as it stands in the log.
#[derive(Clone, Debug, PartialEq)]
pub struct BranchRecord {
    /// The branch.
    pub branch: Str,
    /// The record.
    pub record: Record,
}

impl Serialize for BranchRecord {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Logged { branch: &self.branch, record: &self.record }.serialize(out)
    }
}

impl Log {
    /// A reader that has read nothing yet.
    pub fn new(run: Arc<dyn RunStore>) -> Self {
        Self { run, index: Index::default(), torn: false }
    }

    /// The run.
    pub fn run(&self) -> &Arc<dyn RunStore> {
        &self.run
    }

    /// The shape of what has been read so far.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Reads and verifies the lines that are new since the last reading, and passes each on once.
    pub fn refresh(&mut self, mut on_line: impl FnMut(&Line)) -> Result<()> {
        let mut suspect = None;
        loop {
            let source = self.run.read_log(self.index.end().bytes)?;
            match scan(source, |chunk| self.index.feed(chunk, &mut on_line)) {
                // A writer may have replaced a torn tail between two reads. Real damage is there again.
                Err(ScanError::Damage(damage)) if suspect.replace(damage.line) != Some(damage.line) => {}
                Err(error) => return Err(self.explain(error)),
                Ok(torn) => {
                    self.torn = torn;
                    return Ok(());
                }
            }
        }
    }

    /// Refreshes, and folds the history of `branch`'s head, or of record `at`, oldest record first.
    ///
    /// A first reading folds as it verifies, and starts again from `new` if that turns out to have
    /// been another history. So `step` should change nothing but its state.
    pub fn fold<S>(
        &mut self,
        branch: &str,
        at: Option<Seq>,
        new: impl Fn() -> S,
        mut step: impl FnMut(&mut S, &Record),
    ) -> Result<S> {
        let (mut state, mut reached) = (new(), None);
        self.refresh(|line| {
            for record in line.records().iter().filter(|_| line.branch() == branch) {
                if record.parent == reached && at.is_none_or(|at| record.seq <= at) {
                    step(&mut state, record);
                    reached = Some(record.seq);
                }
            }
        })?;
        let head = self.index.branch(branch)?.head;
        let head = at.map(|at| self.index.require(at)).transpose()?.or(head);
        if reached.take_if(|reached| !self.index.in_history(head, *reached)).is_some() {
            drop(state);
            state = new();
        }
        let next = reached.map_or(1, |reached| reached + 1);
        let rest = self.index.history(head).into_iter().map(|seqs| next.max(*seqs.start())..=*seqs.end());
        self.visit(rest.filter(|seqs| !seqs.is_empty()).collect(), |_, record| step(&mut state, record))?;
        Ok(state)
    }

    /// One of the records that have been read, fetched from its place in the log.
    pub fn record(&self, seq: Seq) -> Result<BranchRecord> {
        Ok(self.records(seq..=seq)?.pop().ok_or(LogFault::NoSuchRecord(seq))?)
    }

    /// Those of the records that have been read whose numbers are in `seqs`, on any branch.
    pub fn records(&self, seqs: impl RangeBounds<Seq>) -> Result<Vec<BranchRecord>> {
        let first = match seqs.start_bound() {
            Bound::Included(first) => *first,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 1,
        };
        let last = match seqs.end_bound() {
            Bound::Included(last) => *last,
            Bound::Excluded(after) => after.saturating_sub(1),
            Bound::Unbounded => Seq::MAX,
        };
        let known = first.max(1)..=last.min(self.index.next_seq() - 1);
        let mut found = Vec::new();
        if !known.is_empty() {
            self.visit(vec![known], |branch, record| {
                found.push(BranchRecord { branch: branch.clone(), record: record.clone() });
            })?;
        }
        Ok(found)
    }

    /// Reads records again. The ranges are known to the index, ascending and not empty.
    pub(super) fn visit(
        &self,
        ranges: Vec<RangeInclusive<Seq>>,
        mut on_record: impl FnMut(&Str, &Record),
    ) -> Result<()> {
        // Other branches' records between two ranges are passed over unread.
        let touch = |a: &RangeInclusive<Seq>, b: &RangeInclusive<Seq>| {
            self.index.span(a.clone()).end.bytes >= self.index.span(b.clone()).start.bytes
        };
        ranges.chunk_by(touch).try_for_each(|stretch| self.visit_stretch(stretch, &mut on_record))
    }

    fn visit_stretch(&self, ranges: &[RangeInclusive<Seq>], on_record: &mut impl FnMut(&Str, &Record)) -> Result<()> {
        let (Some(first), Some(last)) = (ranges.first(), ranges.last()) else { return Ok(()) };
        let span = self.index.span(*first.start()..=*last.end());
        let source = self.run.read_log(span.start.bytes)?.take(span.end.bytes - span.start.bytes);
        let (mut wanted, mut position) = (ranges.iter().cloned().flatten().peekable(), span.start);
        let scanned = scan(source, |chunk| {
            for line in chunk.lines() {
                for record in line.records().iter().filter(|record| wanted.next_if_eq(&record.seq).is_some()) {
                    on_record(line.branch(), record);
                }
            }
            chunk.end(position).map(|end| position = end)
        });
        scanned.map_err(|error| self.explain(error))?;
        wanted.next().map_or(Ok(()), |_| Err(HistoryError::Rewritten(self.run.id().into())))
    }

    fn explain(&self, error: ScanError) -> HistoryError {
        match error {
            ScanError::Read(error) => StoreError::io("read the log of run", self.run.id().as_ref())(error).into(),
            ScanError::Damage(damage) => HistoryError::Damaged { run: self.run.id().into(), damage },
        }
    }
}
