//! Ends a loop of calls, signals or caught failures that starts no action, before it fills the disk with records.

use super::Machine;
use super::schedule::Turn;
use super::tree::Inst;
use crate::Value;
use crate::limits::MAX_IDLE_ROUNDS;
use crate::log::{Fact, Failure};

/// A state's rounds since the run last made progress.
#[derive(Clone, Copy, Default)]
pub(super) struct Spin {
    progress: u64,
    rounds: u32,
}

impl Machine {
    /// Counts a round of `inst`, and says whether it is one too many.
    /// A job's start is progress, and so is all that `Cascade::progress` counts.
    pub(super) fn is_spinning(&mut self, inst: Inst) -> bool {
        let progress = self.live.as_ref().map_or(0, |live| live.jobs_started) + self.cascade.progress;
        // Each message gives an actor's states a fresh start.
        let progress = progress + u64::from(self.slot(self.body(inst.frame)).entries);
        let spin = &mut self.slot_mut(inst).extra_mut().spin;
        let rounds = if spin.progress == progress { spin.rounds + 1 } else { 1 };
        *spin = Spin { progress, rounds: rounds % MAX_IDLE_ROUNDS };
        rounds == MAX_IDLE_ROUNDS
    }

    /// Fails the run past any `catch`, which would only lead round again.
    pub(super) fn stop_spin(&mut self, origin: Inst, last_error: Option<Value>, turn: &mut Turn) {
        let origin = self.path(origin);
        let cause = last_error.map(|error| format!(" (it fails with: {})", error.to_text())).unwrap_or_default();
        let error = format!(
            "it has come round {MAX_IDLE_ROUNDS} times with no action in between{cause}; \
             put an action or a `limit` in the loop"
        );
        self.write(Fact::Failed(Failure { origin, error: error.into() }), turn).expect("any state can fail");
    }
}
