//! Keeps a working directory in step with a run that goes from machine to machine.

use super::{Follower, Gate, Run, names};
use crate::platform::host_name;
use crate::store::Durability;
use crate::workspace::{Workspace, safe_dir_name};
use crate::{Error, Result, clock};
use hyperchart::Str;
use hyperchart::log::{Millis, Pins};
use hyperchart::machine::{Machine, PendingView};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The directory that a branch last worked in, and when it was last rewound.
const LAST: &str = "last";
const REWOUND: &str = "rewound";

/// A folder beside this machine's runs, which says of a file when it was last known to be some run's.
const ACCOUNTED: &str = ".hyperchart-accounted";

/// Tells a directory from every other, even from one at the same path on a machine of the same name.
fn identity(dir: &Path) -> Vec<u8> {
    let found = dir.metadata().ok();
    let (inode, born) = (found.as_ref().map(MetadataExt::ino), found.and_then(|found| found.created().ok()));
    let born = born.and_then(|born| born.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    format!("{} {} {} {}\n", host_name(), dir.display(), inode.unwrap_or(0), born.as_nanos()).into_bytes()
}

fn modified(file: &Path) -> Option<SystemTime> {
    file.metadata().and_then(|found| found.modified()).ok()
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
        if !self.is_away_from(branch, dir)? {
            return Ok(());
        }
        let (mut pins, mut edited) = (machine.pins(), Vec::new());
        // What a worker finds was left by an earlier action, which may have ended long after it lost the run.
        if !self.runner.is_worker {
            edited = self.edits_for_gates(branch, machine, dir, |_| true)?;
            pins.retain(|(path, _)| !edited.contains(path));
        }
        let paths: Vec<_> = pins.iter().map(|(path, _)| path.clone()).chain(edited).collect();
        self.restore_pins(branch, workspace, pins)?;
        self.account_for(dir, &paths)
    }

    /// Pins what a person has edited here for `gate`, if its branch works somewhere else. Gives the directory too.
    pub(super) fn pin_edits(&self, follower: &Follower, gate: &Gate) -> Result<(PathBuf, Pins)> {
        let dir = self.work_dir(follower.log().index().branch(&gate.branch_id)?)?;
        if gate.artifacts.is_empty() || !self.is_away_from(&gate.branch_id, &dir)? {
            return Ok((dir, Pins::new()));
        }
        let is_meant = |pending: &PendingView| pending.gate == Some(gate.seq_id);
        let edited = self.edits_for_gates(&gate.branch_id, follower.machine(), &dir, is_meant)?;
        let workspace = Workspace::new(&dir, self.store.clone());
        let pins = edited.into_iter().map(|path| Ok((path.clone(), workspace.pin(&path)?)));
        Ok((dir, pins.collect::<Result<_>>()?))
    }

    /// Notes that these files are this run's as they are now, so that no other run takes them for a person's edits.
    pub(super) fn account_for(&self, dir: &Path, paths: &[Str]) -> Result<()> {
        for file in paths.iter().map(|path| dir.join(path.as_str())).filter(|file| !file.starts_with(self.dir())) {
            let (Some(at), note) = (modified(&file), self.account_of(&file)) else { continue };
            let made = note.parent().map_or(Ok(()), std::fs::create_dir_all);
            let noted = made.and_then(|()| std::fs::File::create(&note)?.set_modified(at));
            noted.map_err(Error::system(format!("write {}", note.display())))?;
        }
        Ok(())
    }

    fn account_of(&self, file: &Path) -> PathBuf {
        self.dir().with_file_name(ACCOUNTED).join(safe_dir_name(&file.to_string_lossy()))
    }

    fn is_away_from(&self, branch: &str, dir: &Path) -> Result<bool> {
        Ok(self.has_workers() && self.store.get(&names::place(branch, LAST), 0)? != Some(identity(dir)))
    }

    /// The files of open gates that were changed after the question was put, or put again by a rewind.
    fn edits_for_gates(
        &self,
        branch: &str,
        machine: &Machine,
        dir: &Path,
        is_meant: impl Fn(&PendingView) -> bool,
    ) -> Result<Vec<Str>> {
        let rewound: Millis = self.read(&names::place(branch, REWOUND))?.unwrap_or(0);
        let mut edited = Vec::new();
        for pending in machine.pending_views(usize::MAX).iter().filter(|view| view.gate.is_some() && is_meant(view)) {
            let asked = UNIX_EPOCH + Duration::from_millis(pending.started_at.max(rewound).saturating_add(1));
            let is_edited = |path: &Str| {
                let file = dir.join(path.as_str());
                modified(&file).is_some_and(|at| at > asked && Some(at) != modified(&self.account_of(&file)))
            };
            edited.extend(machine.job_of(&pending.state).into_iter().flat_map(|job| job.artifacts).filter(is_edited));
        }
        Ok(edited)
    }
}
