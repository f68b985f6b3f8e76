//! `pauses.jsonl`: when a run had no runner. Its log cannot say, and views need it to tell work from idle time.

use super::{JsonDocuments, LockedRun, StoredRun};
use crate::clock;
use crate::error::Result;
use crate::store::layout;
use hyperchart::Str;
use hyperchart::log::Millis;
use serde::{Deserialize, Serialize};

/// The time between one runner and the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// When the earlier one last showed that it was alive.
    pub from: Millis,
    /// When the later one started.
    pub to: Millis,
    /// The branches that the earlier one drove.
    #[serde(default)]
    pub branches: Vec<Str>,
}

impl StoredRun {
    /// The pauses that have ended, oldest first.
    pub(crate) fn pauses(&self) -> Result<Vec<Pause>> {
        self.store.read_lines(layout::PAUSES)
    }
}

impl LockedRun {
    /// Notes that a runner starts now. Call it while `status.json` is still the last runner's.
    pub(crate) fn end_pause(&self) {
        let Some(last) = self.run.runner_status() else { return };
        let pause = Pause { from: last.heartbeat_at, to: clock::now(), branches: last.driven_branch_ids };
        if let Ok(line) = serde_json::to_string(&pause) {
            // Only what views show depends on it, so the run goes on if this fails.
            _ = self.run.store.append(layout::PAUSES, format!("{line}\n").as_bytes());
        }
    }
}
