//! Tells a person, through the program in the setting `notify`, that a run needs them or is over.
//!
//! A runner only posts a notice to the run's [`Outbox`], before it writes the status that says that it has left. So
//! after a crash either the notice is there, or the run is resumed and posts it again. Delivery happens elsewhere, and
//! a notifier that is slow or broken never holds the run up.

mod delivery;
mod outbox;

pub(crate) use delivery::{deliver, is_being_delivered, notifier_problem};
pub(crate) use outbox::{Outbox, has_notices};
#[cfg(feature = "server")]
pub(crate) use outbox::{PENDING_RUNS, PendingRun};

use crate::error::Result;
use crate::settings::{Notifier, NotifySetting};
use crate::store::safe_dir_name;
use crate::stored::StoredRun;
use hyperchart::Str;
use serde::{Deserialize, Serialize};

/// Holds a document for each batch of notices that is yet to be delivered.
const OUTBOX: &str = "user-interactions/.notices/outbox";

/// The line that a notifier reads.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notice {
    id: String,
    kind: Kind,
    run_id: String,
    chart_id: Str,
    branch: Str,
    text: String,
    /// The command that the person would type now.
    next: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Gate,
    Complete,
    Failed,
    Parked,
    Stopped,
}

impl Notice {
    /// The document that is there once a notifier has taken it.
    fn receipt(&self) -> String {
        format!("user-interactions/.notices/delivered/{}", safe_dir_name(&self.id))
    }
}

/// The notifier that this machine's settings give `run` now.
pub(crate) fn notifier_of(run: &StoredRun) -> Result<Option<Notifier>> {
    let meta = run.meta()?;
    // A worker may lack the run's directory.
    let dir = meta.work_dir.filter(|dir| dir.is_dir()).unwrap_or_else(|| ".".into());
    Ok(NotifySetting::find(&dir, meta.chart_dir.as_deref())?.notifier)
}
