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
use crate::stored::{MachineFiles, StoredRun};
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

/// The notifier that this machine's settings give `run`.
///
/// It is not confined, and agents work in the project. So the project's setting counts as this machine first saw it,
/// which is before any step has run here.
pub(crate) fn notifier_of(run: &StoredRun) -> Result<Option<Notifier>> {
    let meta = run.meta()?;
    let find = |dir: &std::path::Path| NotifySetting::find(dir, meta.chart_dir.as_deref()).map(|found| found.notifier);
    // A worker may lack the run's directory.
    let Some(dir) = meta.work_dir.as_deref().filter(|dir| dir.is_dir()) else { return Ok(find(".".as_ref())?) };
    if !meta.project_notifies {
        return Ok(NotifySetting::users_own()?);
    }
    let folder = delivery::local_dir(run);
    let file = folder.join("notifier.json");
    if let Some(kept) = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
        return Ok(kept);
    }
    let notifier = find(dir)?;
    run.make_local_folder(&folder)?;
    MachineFiles::new(folder).write(&file, &notifier)?;
    Ok(notifier)
}
