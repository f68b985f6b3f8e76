//! What a listing shows of a branch that is over, kept in `status.json` so that its log need not be replayed.

use super::{JsonDocuments, LockedRun, RunnerStatus, StoredRun};
use crate::store::{Durability, layout};
use hyperchart::Str;
use hyperchart::log::{Index, MAIN, Millis, Seq, StatePath};
use hyperchart::machine::Machine;
use serde::{Deserialize, Serialize};

/// A log of this size is replayed in well under a millisecond.
const SHORT_LOG_BYTES: u64 = 64 << 10;

/// It holds only while the log has `log_bytes`, since a retry, a fork or a rewind makes that longer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outline {
    pub log_bytes: u64,
    pub branch: Str,
    pub at: Seq,
    pub place: Option<StatePath>,
    /// Set exactly if the branch has failed.
    pub error: Option<String>,
    pub cost_usd: f64,
    pub branch_cost_usd: f64,
    pub started_at: Millis,
    pub updated_at: Millis,
}

impl Outline {
    /// `None` unless `branch`, whose state is `machine`, is over.
    pub fn of(branch: &str, machine: &Machine, index: &Index) -> Option<Self> {
        machine.outcome().filter(|_| machine.gate_numbers().is_empty())?;
        let failure = machine.failure();
        Some(Self {
            log_bytes: index.end().bytes,
            branch: branch.into(),
            at: machine.head()?,
            place: failure.map(|failure| failure.origin.clone()).or_else(|| machine.active().into_iter().next()),
            error: failure.map(|failure| failure.message()),
            cost_usd: index.usage().cost_usd,
            branch_cost_usd: machine.usage().cost_usd,
            started_at: index.branch(MAIN).ok()?.created,
            updated_at: index.branch(branch).ok()?.updated,
        })
    }
}

impl StoredRun {
    /// Whether a listing goes by the outline if the log has `log_bytes`. A short file is replayed, which shows any damage.
    pub fn is_outlined_at(&self, log_bytes: u64) -> bool {
        self.has_workers() || log_bytes > SHORT_LOG_BYTES
    }
}

impl LockedRun {
    /// The outline of `branch`, if it is over and its log is not cheap to read.
    pub fn outline(&mut self, branch: &str, machine: &Machine) -> Option<Outline> {
        Outline::of(branch, machine, self.writer.index().ok()?)
            .filter(|outline| self.run.is_outlined_at(outline.log_bytes))
    }

    /// Keeps that outline, after the branch has ended with no runner. Without it the log is replayed.
    pub fn keep_outline(&mut self, branch: &str, machine: &Machine) {
        if let Some(outline) = self.outline(branch, machine)
            && let Some(last) = self.run.runner_status()
        {
            _ = self.run.store.write(
                layout::STATUS,
                &RunnerStatus { outline: Some(outline), ..last },
                Durability::Cached,
            );
        }
    }
}
