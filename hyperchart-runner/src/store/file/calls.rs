//! Tells a run's writer at once that something has been left for it. The writer also polls, so a call may be lost.

use crate::platform::wakeup::{self, Listener};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

/// The writer's side. It listens from its first wait until it is dropped.
pub(super) struct Calls {
    name: String,
    listener: OnceLock<Listener>,
}

/// The same by whichever path the run's directory is reached.
fn name_of(dir: &Path) -> String {
    dir.metadata().map(|found| format!("{}-{}", found.dev(), found.ino())).unwrap_or_default()
}

/// Calls the writer of the run in `dir`.
pub(super) fn call(dir: &Path) {
    wakeup::wake(&name_of(dir));
}

impl Calls {
    pub fn of(dir: &Path) -> Self {
        Self { name: name_of(dir), listener: OnceLock::new() }
    }

    /// Returns when there may have been a call, and at the latest after `timeout`.
    pub fn wait(&self, timeout: Duration) {
        if let Some(listener) = self.listener.get() {
            return listener.wait();
        }
        match Listener::bind(&self.name, timeout) {
            // An earlier call went unheard, so this does not wait.
            Ok(listener) => _ = self.listener.set(listener),
            // The last writer may still be letting go of the name.
            Err(_) => std::thread::sleep(timeout / 5),
        }
    }

    /// Ends a wait that is under way, so that the name comes free for the next writer.
    pub fn interrupt(&self) {
        if self.listener.get().is_some() {
            wakeup::wake(&self.name);
        }
    }
}
