//! Keeps a working directory in step with a run that goes from machine to machine.

use super::Workspace;
use crate::clock;
use crate::error::{Result, WorkspaceError};
use crate::events::Gate;
use crate::platform::host_name;
use crate::store::{Durability, layout};
use crate::stored::{JsonDocuments, LockedRun};
use hyperchart::Str;
use hyperchart::log::{Millis, Pins};
use hyperchart::machine::{Machine, PendingView};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The note of when a branch was last rewound.
const REWOUND: &str = "rewound";

/// Tells a directory from every other, even from one at the same path on a machine of the same name.
pub(crate) fn directory_identity(dir: &Path) -> Vec<u8> {
    let found = dir.metadata().ok();
    let (inode, born) = (found.as_ref().map(MetadataExt::ino), found.and_then(|found| found.created().ok()));
    let born = born.and_then(|born| born.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    format!("{} {} {} {}\n", host_name(), dir.display(), inode.unwrap_or(0), born.as_nanos()).into_bytes()
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|found| found.modified()).ok()
}

/// Keeps workers off a branch that is being rewound, and outdates its files on other machines.
pub(crate) fn note_rewind(LockedRun { run, .. }: &LockedRun, branch: &str) -> Result<()> {
    if run.has_workers() {
        run.withdraw()?;
        run.store.write(&layout::branch_note(branch, REWOUND), &clock::now(), Durability::Cached)?;
    }
    Ok(())
}

impl Workspace {
    /// Notes that this directory has the branch's latest files.
    pub fn mark_current(&self, LockedRun { run, .. }: &LockedRun) -> Result<()> {
        if run.has_workers() {
            run.store.put(&layout::last_place(&self.branch), &directory_identity(self.dir()), Durability::Cached)?;
        }
        Ok(())
    }

    /// Whether the branch last worked somewhere else.
    fn is_stale(&self) -> Result<bool> {
        let last = || self.run.store.get(&layout::last_place(&self.branch), 0);
        // A checkout that the run makes gets its files from the snapshots.
        Ok(self.run.has_workers() && !self.is_made_by_run && last()? != Some(directory_identity(self.dir())))
    }

    /// Puts the pinned files back if the branch last worked somewhere else, saving what they displace.
    pub fn catch_up(&self, locked: &LockedRun, machine: &Machine) -> Result<()> {
        if !self.is_stale()? {
            return Ok(());
        }
        let mut pins = machine.pins();
        // What a worker finds was left by an earlier action, which may have ended long after it lost the run.
        if !self.run.runs.is_worker {
            let edited = self.edits_for_gates(machine, |_| true)?;
            pins.retain(|(path, _)| !edited.contains(path));
        }
        self.put_back(pins)?;
        self.mark_current(locked)
    }

    /// Pins what a person has edited here for `gate`, if its branch works somewhere else.
    pub fn pin_edits(&self, machine: &Machine, gate: &Gate) -> Result<Pins> {
        if gate.artifacts.is_empty() || !gate.checkout.is_root() || !self.is_stale()? {
            return Ok(Pins::new());
        }
        let edited = self.edits_for_gates(machine, |pending| pending.gate == Some(gate.seq_id))?;
        edited.into_iter().map(|path| Ok((path.clone(), self.files.pin(&path)?))).collect()
    }

    /// Takes over what a person edited on another machine.
    pub fn apply_edits(&self, edits: &Pins) -> Result<(), WorkspaceError> {
        edits.iter().try_for_each(|(path, pin)| self.files.restore(path, pin).map(drop))
    }

    /// The files of open gates that were changed after the question was put, or put again by a rewind.
    fn edits_for_gates(&self, machine: &Machine, is_meant: impl Fn(&PendingView) -> bool) -> Result<Vec<Str>> {
        let rewound: Millis = self.run.store.read(&layout::branch_note(&self.branch, REWOUND))?.unwrap_or(0);
        let mut edited = Vec::new();
        for pending in machine.pending_views(usize::MAX).iter().filter(|view| view.gate.is_some() && is_meant(view)) {
            let asked = UNIX_EPOCH + Duration::from_millis(pending.started_at.max(rewound).saturating_add(1));
            for path in machine.job_of(&pending.state).into_iter().flat_map(|job| job.spec.artifacts) {
                if modified(&self.dir().join(path.as_str())).is_some_and(|at| at > asked)
                    && self.claims().is_edit(&path)?
                {
                    edited.push(path);
                }
            }
        }
        Ok(edited)
    }
}
