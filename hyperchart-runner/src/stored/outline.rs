//! What a listing shows of a branch that is over, kept in `status.json` so that its log need not be replayed.

use super::{JsonDocuments, LockedRun, RunnerStatus};
use crate::store::{Durability, layout};
use hyperchart::Str;
use hyperchart::log::{Index, MAIN, Millis, Seq, StatePath};
use hyperchart::machine::Machine;
use serde::{Deserialize, Serialize};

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

impl LockedRun {
    /// The outline of `branch`, if it is over and the run is on a server. A file is cheap to read, and reading it shows
    /// any damage.
    pub fn outline(&mut self, branch: &str, machine: &Machine) -> Option<Outline> {
        Outline::of(branch, machine, self.writer.index().ok()?).filter(|_| self.run.has_workers())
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
