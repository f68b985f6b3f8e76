//! What a fork and a rewind have in common: finding the record to go to, and changing arguments from there on.

use crate::chart::Runnable;
use crate::error::{Error, Result, RewindError};
use crate::history::{FoldedHistory, Log, Observer};
use crate::stored::StoredRun;
use hyperchart::Object;
use hyperchart::log::{Fact, MAIN, Occasion, Seq, Snapshot};
use hyperchart::machine::{Program, Turn};
use hyperchart::model::chart::ActionKind;
use std::sync::Arc;

/// The first record in the history of `branch` of the state at `path`, or of anything in it.
pub(super) fn first_record_of(log: &mut Log, branch: &str, path: &str) -> Result<Seq> {
    let first = log.fold(
        branch,
        None,
        || None,
        |first: &mut Option<Seq>, record| {
            if first.is_none() && record.fact.state().is_some_and(|state| state.is_under(path)) {
                *first = Some(record.seq);
            }
        },
    )?;
    Ok(first.ok_or_else(|| RewindError::NeverThere(path.into()))?)
}

/// The head that comes before record `seq`. If that ends a step, the snapshots of what the step did are not before it.
pub(super) fn head_before(log: &Log, seq: Seq) -> Result<Option<Seq>> {
    let record = log.record(seq)?.record;
    if matches!(record.fact, Fact::Invoked { .. } | Fact::Snapshot(_)) || record.fact.state().is_none() {
        return Ok(record.parent);
    }
    // A merge's guard begins in the middle of its work.
    let is_merge = record.fact.action().is_some_and(|action| action.kind == ActionKind::Merge);
    let is_its_work = |snapshot: &Snapshot| {
        snapshot.state.as_ref() == record.fact.state() && (is_merge || snapshot.when != Occasion::Before)
    };
    let mut head = record.parent;
    while let Some(earlier) = head.map(|seq| log.record(seq)).transpose()?
        && matches!(&earlier.record.fact, Fact::Snapshot(snapshot) if is_its_work(snapshot))
    {
        head = earlier.record.parent;
    }
    Ok(head)
}

/// The history that ends with `head`.
pub(super) fn history_at<W: Observer>(
    run: &StoredRun,
    log: &mut Log,
    program: &Arc<Program>,
    head: Option<Seq>,
) -> Result<FoldedHistory<W>> {
    match head {
        Some(_) => run.fold(log, program, MAIN, head),
        None => Ok(FoldedHistory::observed(program)),
    }
}

/// The fact that gives the arguments `changed` their values after `head`, if there are any. `chart` checks them.
pub(super) fn changing_args(
    run: &StoredRun,
    log: &mut Log,
    chart: &Runnable,
    head: Option<Seq>,
    changed: &Object,
) -> Result<Option<Fact>> {
    if changed.is_empty() {
        return Ok(None);
    }
    let program = run.program(chart);
    let mut machine = history_at::<()>(run, log, &program, head.or(Some(1)))?.machine;
    let mut turn = Turn { next_seq: log.index().next_seq(), ..Turn::default() };
    machine.change_args(changed, &mut turn).map_err(Error::from)?;
    Ok(match head {
        Some(_) => turn.records.pop().map(|record| record.fact),
        // With no history left, the branch begins again.
        None => Some(Fact::Args { args: machine.args() }),
    })
}
