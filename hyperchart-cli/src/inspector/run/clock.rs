//! Tells the time that a branch has worked from the time that has passed.
//!
//! A branch works while an action other than a question or a `wait` is under way, and a runner is driving it. The log
//! says the first. The run's pauses, forks and rewinds say when the second did not hold.

use super::index::{HistoryIndex, Mark};
use crate::inspector::error::Result;
use hyperchart::Str;
use hyperchart::log::{Millis, Seq};
use hyperchart_runner::run::{Follower, RunState};
use std::ops::Range;

/// A runner that is killed may have written records for this long after its last heartbeat.
const HEARTBEAT_LAG: Millis = 2000;
/// On the timeline, all the waits together are drawn this many times shorter than the work.
const WAITS_SHRINK: Millis = 8;

pub(super) struct WorkClock {
    /// The periods of work, in order, each with the time that was worked before it.
    periods: Vec<(Range<Millis>, Millis)>,
    /// The records with which work went on after a wait.
    restarts: Vec<Seq>,
}

impl WorkClock {
    pub fn of(follower: &Follower<HistoryIndex>, state: RunState, now: Millis) -> Result<Self> {
        let busy = &follower.observer().busy;
        let mut idle = idle_periods(follower, state)?;
        idle.sort_by_key(|period| period.start);
        let periods = busy.iter().map(|period| period.from..period.to.unwrap_or(now));
        Ok(Self { periods: subtract(periods, &idle), restarts: busy.iter().skip(1).map(|period| period.seq).collect() })
    }

    /// How long the branch had worked by `time`.
    pub fn worked_until(&self, time: Millis) -> Millis {
        let begun = self.periods.partition_point(|(period, _)| period.start <= time);
        self.periods[..begun]
            .last()
            .map_or(0, |(period, before)| before + time.min(period.end).saturating_sub(period.start))
    }

    pub fn worked_between(&self, from: Millis, to: Millis) -> Millis {
        self.worked_until(to).saturating_sub(self.worked_until(from))
    }

    /// The place on the timeline of record `seq`, which was written at `time`. A night at a gate would squeeze all
    /// the work into a sliver, so each wait gets the same short stretch.
    pub fn place(&self, seq: Seq, time: Millis) -> Millis {
        let wait = self.worked_until(Millis::MAX) / WAITS_SHRINK / self.restarts.len().max(1) as Millis;
        self.worked_until(time) + wait * self.restarts.partition_point(|&restart| restart <= seq) as Millis
    }
}

/// The times when no runner was driving the branch, in no order. They may overlap.
fn idle_periods(follower: &Follower<HistoryIndex>, state: RunState) -> Result<Vec<Range<Millis>>> {
    let marks = &follower.observer().marks;
    let log = follower.log().index();
    let created = log.branch(follower.branch())?.created;
    let drove_others = |driven: &[Str]| !driven.is_empty() && !driven.contains(follower.branch());

    let mut idle = Vec::new();
    let mut runner_began = created;
    for pause in follower.run().pauses()? {
        let from = if drove_others(&pause.branches) { runner_began } else { last_sign_of_life(marks, pause.from) };
        idle.push(from.min(pause.from + HEARTBEAT_LAG)..pause.to);
        runner_began = pause.to.max(created);
    }
    if !state.is_live() {
        let from = match follower.run().runner_status() {
            Some(last) if drove_others(&last.driven_branch_ids) => runner_began,
            Some(last) => last_sign_of_life(marks, last.heartbeat_at),
            None => marks.last().map_or(created, |mark| mark.time),
        };
        idle.push(from..Millis::MAX);
    }

    // What was done between a record and a fork or a rewind to it is no part of the history that goes on from there.
    for jump in log.jumps() {
        let Some(position) = jump.to.and_then(|head| follower.observer().position(head).ok()) else { continue };
        let goes_on_from_it = match marks.get(position + 1) {
            Some(next) => next.seq >= jump.next_seq,
            None => jump.branch == *follower.branch(),
        };
        if goes_on_from_it {
            idle.push(marks[position].time..jump.time);
        }
    }
    Ok(idle)
}

fn last_sign_of_life(marks: &[Mark], heartbeat: Millis) -> Millis {
    let written = marks.partition_point(|mark| mark.time <= heartbeat + HEARTBEAT_LAG);
    marks[..written].last().map_or(heartbeat, |mark| mark.time.max(heartbeat))
}

/// The parts of `busy` that are not `idle`, each with the length of those before it. Both are sorted by their starts.
fn subtract(busy: impl Iterator<Item = Range<Millis>>, mut idle: &[Range<Millis>]) -> Vec<(Range<Millis>, Millis)> {
    let mut parts = Vec::new();
    let mut worked = 0;
    let mut reached = 0;
    for period in busy {
        reached = reached.max(period.start);
        while reached < period.end {
            let end = idle.first().map_or(period.end, |next| next.start.min(period.end));
            if end > reached {
                parts.push((reached..end, worked));
                worked += end - reached;
                reached = end;
            } else if let [next, rest @ ..] = idle {
                reached = reached.max(next.end);
                idle = rest;
            }
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_time_is_left_out_even_where_it_overlaps_or_spans_several_periods() {
        let periods = subtract([0..10, 20..30, 40..50].into_iter(), &[2..4, 3..6, 8..25, 45..Millis::MAX]);
        assert_eq!(periods, [(0..2, 0), (6..8, 2), (25..30, 4), (40..45, 9)]);
        let clock = WorkClock { periods, restarts: Vec::new() };
        assert_eq!([1, 5, 27, 1000].map(|time| clock.worked_until(time)), [1, 2, 6, 14]);
    }
}
