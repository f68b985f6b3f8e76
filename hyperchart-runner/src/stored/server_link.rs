//! How runners reach the server that looks after their store's runs on this machine.
//!
//! The server holds a lock, and reads every run's status once when it gets that. From then on it hears of a change
//! through an empty file that is named after the run, so it never has to look at the runs that only wait.

use super::{FileLock, MachineFiles, StoredRun, StoredRuns};
use crate::store::safe_dir_name;
use std::path::PathBuf;

/// The server's files.
pub(crate) struct ServerLink {
    pub lock: PathBuf,
    pub changed_runs: PathBuf,
}

impl StoredRuns {
    /// Absent where no server can look after the runs.
    pub fn server_link(&self) -> Option<ServerLink> {
        let machine_dir = self.machine_dir.as_deref().filter(|_| !self.is_worker)?;
        let dir = MachineFiles::new(machine_dir.into()).folder("servers").join(safe_dir_name(&self.store.name()));
        Some(ServerLink { lock: dir.join("lock"), changed_runs: dir.join("changed") })
    }

    /// Whether a server looks after them on this machine.
    pub fn has_server(&self) -> bool {
        self.server_link().is_some_and(|link| FileLock::is_held(&link.lock))
    }
}

impl StoredRun {
    /// Whether a server is there, and can find this run by its id.
    pub fn has_server(&self) -> bool {
        self.runs.has_server() && self.runs.open(self.id()).is_ok_and(|listed| listed.dir() == self.dir())
    }

    /// Has the server, if there is one, look at the run. Call it after the change that it should see.
    pub fn tell_server(&self) {
        if let Some(link) = self.runs.server_link().filter(|link| FileLock::is_held(&link.lock)) {
            // A server looks at every run from time to time in any case.
            _ = std::fs::File::create(link.changed_runs.join(self.id()));
        }
    }
}
