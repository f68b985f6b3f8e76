//! The state at earlier records, for the scrubber and for what a visit was given.

use super::index::HistoryIndex;
use crate::inspector::error::Result;
use hyperchart::log::Seq;
use hyperchart::machine::Machine;
use hyperchart_runner::history::BranchRecord;
use hyperchart_runner::run::Follower;

/// Records are folded this many at a time, and copies of the machine are kept at least as far apart.
const SPACING: usize = 2000;

/// About the most copies that are kept.
const COPIES: usize = 12;

/// A copy is as large as the run is wide, so together they hold no more than about this many states.
const COPIED_STATES: usize = 200_000;

/// Machines that were folded for earlier questions. It stays empty until someone looks back.
#[derive(Default)]
pub(super) struct Past {
    /// In the order of history.
    kept: Vec<Folded>,
    /// A little before the last one, for stepping back.
    near: Option<Folded>,
    last: Option<Folded>,
}

#[derive(Clone)]
struct Folded {
    machine: Machine,
    records: usize,
    /// Whether a record was refused, after which none counts.
    is_broken: bool,
}

impl Past {
    /// The state after the record at `position` in the history.
    pub fn machine_after(&mut self, follower: &Follower<HistoryIndex>, position: usize) -> Result<&Machine> {
        let marks = &follower.observer().marks;
        let width = follower.observer().width();
        let spacing = SPACING.max(marks.len() / (COPIED_STATES / width.max(1)).clamp(1, COPIES));
        let is_before = |folded: &Folded| folded.records <= position + 1;
        let kept = self.kept.iter().chain(&self.near).filter(|kept| is_before(kept)).max_by_key(|kept| kept.records);
        let nearer = |last: &Folded| is_before(last) && kept.is_none_or(|kept| kept.records <= last.records);
        let fresh =
            || Folded { machine: Machine::new(follower.machine().program().clone()), records: 0, is_broken: false };
        let mut folded = self.last.take().filter(nearer).or_else(|| kept.cloned()).unwrap_or_else(fresh);
        let ahead = &marks[folded.records..=position];
        for (left, batch) in ahead.rchunks(SPACING).enumerate().rev() {
            if left == 0 && ahead.len() > SPACING {
                self.near = Some(folded.clone());
            }
            for BranchRecord { record, .. } in read(follower, batch.iter().map(|mark| mark.seq))? {
                folded.is_broken = folded.is_broken || folded.machine.apply(&record).is_err();
            }
            folded.records += batch.len();
            if folded.records >= self.kept.last().map_or(0, |kept| kept.records) + spacing {
                self.kept.push(folded.clone());
            }
        }
        Ok(&self.last.insert(folded).machine)
    }
}

/// The records of these numbers, which rise, from their places in the log.
pub(super) fn read(follower: &Follower<HistoryIndex>, seqs: impl Iterator<Item = Seq>) -> Result<Vec<BranchRecord>> {
    /// Records this close together cost less to read in one go.
    const NEAR: u64 = 64;
    let seqs = seqs.collect::<Vec<_>>();
    let mut found = Vec::new();
    for near in seqs.chunk_by(|earlier, later| later - earlier <= NEAR) {
        let records = follower.log().records(near[0]..=near[near.len() - 1])?;
        found.extend(records.into_iter().filter(|found| near.binary_search(&found.record.seq).is_ok()));
    }
    Ok(found)
}
