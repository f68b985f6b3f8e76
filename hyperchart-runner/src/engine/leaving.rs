//! When a runner that nobody watches lets go of a run that can only wait, and what it leaves word of.

use super::Shared;
use super::branch::Branch;
use crate::clock;
use crate::error::Result;
use crate::events::Stand;
use crate::options::Patience;
use crate::stored::{StoredRun, Unfinished};
use hyperchart::log::Millis;
use std::iter::zip;

/// Leaving for less than this would cost more than staying.
const SHORTEST_ABSENCE: Millis = 5_000;

/// What [`Patience::LeaveToServer`] comes to now.
pub(super) fn patience_with_server(run: &StoredRun, branches: &[Branch]) -> Patience {
    if !branches.iter().all(|branch| branch.jobs.is_quiet()) {
        return Patience::Wait;
    }
    match branches.iter().filter_map(|branch| branch.machine.next_wake()).min() {
        Some(wake) if wake < clock::now() + SHORTEST_ABSENCE || !run.has_server() => Patience::Wait,
        _ => Patience::LeaveWhenIdle,
    }
}

/// The branches that are left to wait, if any are.
pub(super) fn left_to_wait(branches: &[Branch], stands: &[Stand]) -> Option<Unfinished> {
    let waiting: Vec<_> = zip(branches, stands).filter(|(_, stand)| **stand == Stand::Waiting).collect();
    (!waiting.is_empty()).then(|| Unfinished {
        branches: waiting.iter().map(|(branch, _)| branch.name().clone()).collect(),
        wake_at: waiting.iter().filter_map(|(branch, _)| branch.machine.next_wake()).min(),
    })
}

/// Posts a notice for each branch that is over, or has stopped by itself.
pub(super) fn post_notices(shared: &Shared, branches: &[Branch], stands: &[Stand]) -> Result<()> {
    zip(branches, stands).try_for_each(|(branch, stand)| match stand {
        Stand::Stopped(Some(reason)) => shared.outbox.stopped(branch.name(), branch.machine.head(), reason),
        _ => shared.outbox.ended(branch.name(), &branch.machine),
    })
}
