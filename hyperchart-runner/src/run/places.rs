//! Keeps a working directory in step with a run that goes from machine to machine.

use super::{Run, names};
use crate::platform::host_name;
use crate::store::Durability;
use crate::workspace::Workspace;
use crate::{Result, clock};
use hyperchart::Str;
use hyperchart::log::Millis;
use hyperchart::machine::Machine;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// The directory that a branch last worked in, and when it was last rewound.
const LAST: &str = "last";
const REWOUND: &str = "rewound";

/// Tells a directory from every other, even from one at the same path on a machine of the same name.
fn identity(dir: &Path) -> Vec<u8> {
    let found = dir.metadata().ok();
    let (inode, born) = (found.as_ref().map(MetadataExt::ino), found.and_then(|found| found.created().ok()));
    let born = born.and_then(|born| born.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    format!("{} {} {} {}\n", host_name(), dir.display(), inode.unwrap_or(0), born.as_nanos()).into_bytes()
}

/// The files of open gates that were changed after the question was put, or put again at `rewound`.
fn edits_for_gates(machine: &Machine, dir: &Path, rewound: Millis) -> Vec<Str> {
    let mut edited = Vec::new();
    for pending in machine.pending_views(usize::MAX).into_iter().filter(|pending| pending.gate.is_some()) {
        let asked = UNIX_EPOCH + Duration::from_millis(pending.started_at.max(rewound).saturating_add(1));
        let is_newer =
            |path: &Str| dir.join(path.as_str()).metadata().and_then(|file| file.modified()).is_ok_and(|at| at > asked);
        edited.extend(machine.job_of(&pending.state).into_iter().flat_map(|job| job.artifacts).filter(is_newer));
    }
    edited
}

impl Run {
    /// Notes that `dir` has the branch's latest files. The caller holds the lock.
    pub(crate) fn note_place(&self, branch: &str, dir: &Path) -> Result<()> {
        if self.has_workers() {
            self.store.put(&names::place(branch, LAST), &identity(dir), Durability::Cached)?;
        }
        Ok(())
    }

    /// Keeps workers off a branch that is being rewound, and outdates its files on other machines.
    pub(super) fn note_rewind(&self, branch: &str) -> Result<()> {
        if self.has_workers() {
            self.withdraw()?;
            self.write(&names::place(branch, REWOUND), &clock::now(), Durability::Cached)?;
        }
        Ok(())
    }

    /// Puts the pinned files back if the branch last worked somewhere else, saving what they displace.
    pub(crate) fn arrive(&self, branch: &str, machine: &Machine, workspace: &Workspace) -> Result<()> {
        let dir = workspace.dir();
        if !self.has_workers() || self.store.get(&names::place(branch, LAST), 0)? == Some(identity(dir)) {
            return Ok(());
        }
        let mut pins = machine.pins();
        // What a worker finds was left by an earlier action, which may have ended long after it lost the run.
        if !self.runner.is_worker {
            let edited = edits_for_gates(machine, dir, self.read(&names::place(branch, REWOUND))?.unwrap_or(0));
            pins.retain(|(path, _)| !edited.contains(path));
        }
        self.restore_pins(branch, workspace, pins).map(drop)
    }
}
