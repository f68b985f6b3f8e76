//! Where a machine keeps its [claims](super::claims). None of it is synced, so what cannot be read counts as absent.

use super::fingerprint::Fingerprint;
use crate::error::{Error, Result};
use crate::store::safe_dir_name;
use crate::stored::{MachineFiles, RunState, StoredRun};
use hyperchart::Str;
use hyperchart::log::{Pin, Seq};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// Says which run last had a file.
#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    pub path: PathBuf,
    pub run: String,
    /// What the run left there; absent until a step's file has been pinned.
    pub hash: Option<Str>,
    /// The run's own content for the file, if it has pinned any.
    pub own: Option<Pin>,
    /// Whether the content went with an answer, so that a further edit is not meant for that gate.
    pub is_answered: bool,
    pub baseline: Option<Baseline>,
}

/// How a file was when a visit began, or went on after a failure.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Baseline {
    pub branch: Str,
    pub since: Seq,
    /// Absent if any content that is found there later will do.
    pub fingerprint: Option<Fingerprint>,
}

/// Tells a run that another has claimed one of its files.
#[derive(Serialize, Deserialize)]
pub(super) struct Taken {
    pub path: PathBuf,
    pub pin: Pin,
}

/// The machine's claims, as one run reads and writes them.
pub(crate) struct ClaimFiles<'a> {
    run: &'a StoredRun,
    machine: MachineFiles,
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn files_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl<'a> ClaimFiles<'a> {
    pub fn of(run: &'a StoredRun) -> Self {
        Self { run, machine: run.machine_files() }
    }

    /// Holds a claim for each file.
    fn claims_dir(&self) -> PathBuf {
        self.machine.folder("files")
    }

    /// Holds a list of files for each job that run `id` has under way.
    fn in_use_dir(&self, id: &str) -> PathBuf {
        self.machine.folder("files-in-use").join(id)
    }

    /// Holds a note for each of run `id`'s files that another run has claimed.
    fn taken_dir(&self, id: &str) -> PathBuf {
        self.machine.folder("files-taken").join(id)
    }

    /// Keeps other runs from looking at claims until it is dropped.
    pub(super) fn lock(&self) -> Result<impl Drop + use<>> {
        struct Locked(File);
        impl Drop for Locked {
            fn drop(&mut self) {
                // Closing is not enough: a child between fork and exec has the file open too.
                _ = self.0.unlock();
            }
        }
        let dir = self.claims_dir();
        let opened = self.machine.make(&dir).and_then(|()| File::open(&dir));
        opened
            .and_then(|file| file.lock().map(|()| Locked(file)))
            .map_err(Error::system(format!("lock {}", dir.display())))
    }

    /// The claim on the file at a real path.
    pub(super) fn read(&self, path: &Path) -> Option<Claim> {
        read(&self.claims_dir().join(safe_dir_name(&path.to_string_lossy())))
    }

    /// Writes a claim. If another run had the file and may go on, it is told to take its own content back.
    pub(super) fn write(&self, claim: &Claim) -> Result<()> {
        let name = safe_dir_name(&claim.path.to_string_lossy());
        let file = self.claims_dir().join(&name);
        if let Some(before) = read::<Claim>(&file).filter(|before| before.run != claim.run) {
            let is_complete =
                |other: StoredRun| other.runner_status().is_some_and(|last| last.state == RunState::Complete);
            if let Some(pin) = before.own
                && self.run.runs.open(&before.run).is_ok_and(|other| !is_complete(other))
            {
                self.machine.write(&self.taken_dir(&before.run).join(&name), &Taken { path: before.path, pin })?;
            }
            _ = fs::remove_file(self.taken_dir(&claim.run).join(&name));
        }
        self.machine.write(&file, claim)
    }

    /// Notes that a job is using `paths`, and gives the note, for the job to remove.
    pub(super) fn list_in_use(&self, job_name: &str, paths: &[PathBuf]) -> Result<PathBuf> {
        let listing = self.in_use_dir(self.run.id()).join(job_name);
        self.machine.write(&listing, &paths).map(|()| listing)
    }

    /// Whether a job of the run that has `claim` has listed its file. The lists of a runner that was killed stay behind.
    pub(super) fn is_listed_in_use(&self, claim: &Claim) -> bool {
        files_in(&self.in_use_dir(&claim.run))
            .any(|listing| read::<Vec<PathBuf>>(&listing).is_some_and(|paths| paths.contains(&claim.path)))
    }

    /// Forgets which files the run's jobs were using. No job may be under way.
    pub fn release_files(&self) {
        _ = fs::remove_dir_all(self.in_use_dir(self.run.id()));
    }

    /// The run's files that other runs have claimed.
    pub(super) fn lost_files(&self) -> impl Iterator<Item = Taken> {
        files_in(&self.taken_dir(self.run.id())).filter_map(|note| read(&note))
    }

    /// Whether there may be any, at the cost of one system call.
    pub(super) fn may_have_lost_files(&self) -> bool {
        self.taken_dir(self.run.id()).exists()
    }

    /// Lets [`may_have_lost_files`](Self::may_have_lost_files) say no again, if all have been taken back.
    pub(super) fn tidy_lost_files(&self) {
        _ = fs::remove_dir(self.taken_dir(self.run.id()));
    }

    /// Forgets which of its files other runs have claimed, once its pins no longer say what it should have.
    pub(super) fn forget_lost_files(&self) {
        _ = fs::remove_dir_all(self.taken_dir(self.run.id()));
    }

    /// Forgets a run that has been deleted, and the claims on files that no longer exist.
    pub fn forget_run(&self) {
        self.release_files();
        self.forget_lost_files();
        // A step may not have written its file yet.
        let is_obsolete = |claim: Claim| !claim.path.exists() && (claim.hash.is_some() || claim.run == self.run.id());
        for file in files_in(&self.claims_dir()).filter(|file| read(file).is_some_and(is_obsolete)) {
            _ = fs::remove_file(file);
        }
    }
}
