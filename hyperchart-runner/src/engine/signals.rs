//! Records the signals that have been left for a branch which is not being driven.

use crate::clock;
use crate::error::{Result, SignalError};
use crate::history::{FoldedHistory, HistoryError};
use crate::inbox::{LeftSignal, SignalFate};
use crate::stored::LockedRun;
use hyperchart::machine::{Program, Turn};
use std::sync::Arc;

/// What [`stage_signals`] has done.
pub(crate) struct StagedSignals {
    /// One for each signal, to be told once the log has been synced.
    pub fates: Vec<SignalFate>,
    /// Whether the branch would now move if it were resumed.
    pub has_work: bool,
}

/// Replays `branch`, and stages a record for each of `signals` that it accepts. No state takes one yet.
pub(crate) fn stage_signals(
    locked: &mut LockedRun,
    program: &Arc<Program>,
    branch: &str,
    signals: &[LeftSignal],
) -> Result<StagedSignals> {
    let refuse_all = |reason: String| {
        let fates = vec![SignalFate::Refused(SignalError::Invalid(reason)); signals.len()];
        Ok(StagedSignals { fates, has_work: false })
    };
    let mut machine = match locked.writer.fold(branch, None, || FoldedHistory::new(program), FoldedHistory::push) {
        Err(HistoryError::Refused(no_such_branch)) => return refuse_all(no_such_branch.to_string()),
        Ok(folded) if folded.has_real_misfit => return refuse_all(folded.misfit.unwrap_or_default()),
        folded => folded?.machine,
    };
    let mut turn = Turn { now: clock::now(), next_seq: locked.writer.next_seq()?, ..Turn::default() };
    let fates = signals.iter().map(|left| left.give_to(&mut machine, &mut turn)).collect();
    locked.writer.stage(branch, &turn.records, turn.now)?;

    let mut has_work = false;
    if !turn.records.is_empty() {
        // Only a trial: nothing of this turn is kept or carried out.
        turn.records.clear();
        machine.resume(&mut turn);
        has_work = !turn.records.is_empty();
    }
    Ok(StagedSignals { fates, has_work })
}
