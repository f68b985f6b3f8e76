//! How long each state's function takes, to tell when a hand-off to another thread would cost more than the calls.

use foldhash::HashMap;
use hyperchart::machine::{Job, WorkSpec};
use std::time::Duration;

/// A function that answers within this time is not worth a hand-off.
const QUICK: Duration = Duration::from_millis(1);

/// Several functions are worth one if they take longer than this in all, since other threads can call them at once.
pub(super) const QUICK_TOGETHER: Duration = Duration::from_micros(500);

/// About how many calls a mean is taken over. It is many, so that a function that is slow now and then counts as slow.
const CALLS_IN_MEAN: u32 = 256;

/// The function of one state or guard, by the address of its task.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FunctionId(usize);

impl FunctionId {
    pub fn of(job: &Job) -> Option<Self> {
        matches!(job.work, WorkSpec::Function { .. }).then(|| Self(std::ptr::from_ref(job.contract.task()).addr()))
    }
}

#[derive(Default)]
pub(super) struct Timings(HashMap<FunctionId, Timing>);

#[derive(Default)]
struct Timing {
    /// Whether its last call answered within [`QUICK`].
    was_quick: bool,
    mean: Duration,
}

impl Timings {
    /// Notes that a call has ended, having taken `answered_in` if it gave an answer.
    pub fn note(&mut self, function: FunctionId, answered_in: Option<Duration>) {
        let timing = self.0.entry(function).or_default();
        timing.was_quick = answered_in.is_some_and(|took| took < QUICK);
        if let Some(took) = answered_in {
            timing.mean = timing.mean - timing.mean / CALLS_IN_MEAN + took / CALLS_IN_MEAN;
        }
    }

    /// Whether `jobs` are all functions, and are likely to end sooner in place than after a hand-off.
    pub fn are_quick(&self, jobs: &[Job]) -> bool {
        let mean = |job| self.0.get(&FunctionId::of(job)?).filter(|timing| timing.was_quick).map(|timing| timing.mean);
        let total: Option<Duration> = jobs.iter().map(mean).sum();
        total.is_some_and(|total| jobs.len() == 1 || total < QUICK_TOGETHER)
    }
}
