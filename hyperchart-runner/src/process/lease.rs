//! A lock on a run that can lapse. The run's processes start and last only while it holds.

use std::path::{Path, PathBuf};
use std::time::Duration;

/// The lock under which a supervisor starts processes.
pub(crate) trait Lease: Send + Sync {
    /// How long it is sure to hold, or `None` if it has lapsed. Does no I/O.
    fn time_left(&self) -> Option<Duration>;

    /// How another process can tell that it has lapsed, if it can lapse.
    fn heartbeat(&self) -> Option<Heartbeat>;
}

/// A file whose content changes whenever a writer renews its lock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heartbeat {
    /// The file.
    pub file: PathBuf,
    /// Once it has stayed the same for this long, the writer records nothing more.
    pub patience: Duration,
}

impl Heartbeat {
    /// Beside a heartbeat's `file`, the one on which each of the writer's actions holds a shared lock.
    pub(crate) fn actions_lock(file: &Path) -> PathBuf {
        file.with_extension("actions")
    }
}
