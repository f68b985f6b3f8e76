//! Which run last had each artifact's file on this machine, and what that file was like when a step began.
//!
//! A file that differs from its pin is normally a person's edit, and is used as it is. That would be wrong if
//! another run in the same folder wrote it, so each run leaves a *claim* on the files that it writes. The claim also
//! holds the file's state before the step, which tells a file that the step wrote from one that was lying there.

use super::claim_files::{Baseline, Claim};
use super::{ClaimFiles, Directory, Workspace, real_path};
use crate::error::{Result, SharedFileError};
use crate::store::safe_dir_name;
use crate::stored::{RunState, StoredRun};
use hyperchart::Str;
use hyperchart::log::{Pin, Pins};
use hyperchart::machine::{Job, WorkSpec};
use std::fs;
use std::path::PathBuf;

/// Whose content a file has.
enum Author {
    /// This run's, or a person's edit for it.
    Own,
    Other(String),
}

/// The claims on the files of one workspace.
pub(crate) struct Claims<'a> {
    workspace: &'a Workspace,
    run: &'a StoredRun,
    files: &'a Directory,
    stored: ClaimFiles<'a>,
}

/// The files of one job, which no other run takes until this is dropped.
#[derive(Default)]
pub(crate) struct FilesInUse {
    listing: Option<PathBuf>,
    baselines: Vec<(Str, Baseline)>,
}

impl Drop for FilesInUse {
    fn drop(&mut self) {
        if let Some(listing) = &self.listing {
            _ = fs::remove_file(listing);
        }
    }
}

impl FilesInUse {
    /// Whether the file is just as it was before the step.
    pub fn is_untouched(&self, workspace: &Workspace, path: &str) -> bool {
        let before = self.baseline(path).and_then(|baseline| baseline.fingerprint.as_ref());
        before.is_some() && before == workspace.files.fingerprint(path).as_ref()
    }

    fn baseline(&self, path: &str) -> Option<&Baseline> {
        self.baselines.iter().find(|(known, _)| known == path).map(|(_, baseline)| baseline)
    }
}

pub(crate) fn pin_at<'a>(pins: &'a Pins, path: &str) -> Option<&'a Pin> {
    pins.iter().find(|(pinned, _)| pinned == path).map(|(_, pin)| pin)
}

impl<'a> Claims<'a> {
    pub(super) fn of(workspace: &'a Workspace) -> Self {
        Self { workspace, run: &workspace.run, files: &workspace.files, stored: ClaimFiles::of(&workspace.run) }
    }

    /// Whether another run may have claimed any of this one's files.
    pub fn may_have_lost_files(&self) -> bool {
        self.stored.may_have_lost_files()
    }

    /// Gives a job this run's own content of the files that it reads and writes, and keeps other runs off them.
    pub fn begin(&self, job: &Job) -> Result<FilesInUse> {
        // A step may also read an earlier artifact by its name.
        let lost = self.lost_files();
        let read: Vec<_> = job.needs.iter().chain(&lost).map(|(path, pin)| (path, Some(pin))).collect();
        let written: Vec<_> = job.artifacts.iter().map(|path| (path, pin_at(&job.last_pins, path))).collect();
        let mut in_use = FilesInUse::default();
        {
            let _lock = self.stored.lock()?;
            for &(path, own) in read.iter().chain(&written) {
                self.take_back(path, own, !job.artifacts.contains(path))?;
            }
            self.stored.tidy_lost_files();
            let paths: Vec<_> = read.iter().chain(&written).map(|(path, _)| self.absolute(path)).collect();
            let name = format!("{}-{}-{}", safe_dir_name(&self.workspace.branch), job.attempt, job.claim.is_some());
            in_use.listing = Some(self.stored.list_in_use(&name, &paths)?);
        }
        for (path, pin) in &job.needs {
            self.files.restore_if_missing(path, pin)?;
        }
        for (path, own) in written {
            let baseline = self.baseline(job, path, own)?;
            // A person may take days to answer, so what is there now must be told from their edit.
            let hash = match (&job.work, own) {
                (WorkSpec::User { .. }, Some(own)) => Some(own.hash.clone()),
                (WorkSpec::User { .. }, None) => Some(self.files.hash(path).unwrap_or_default()),
                _ => None,
            };
            self.stored.write(&Claim { hash, baseline: Some(baseline.clone()), ..self.claim(path, own) })?;
            in_use.baselines.push((path.clone(), baseline));
        }
        Ok(in_use)
    }

    /// The files in this directory that another run has claimed, each with this run's own content.
    fn lost_files(&self) -> Pins {
        let inside = |path: PathBuf| Some(path.strip_prefix(self.files.dir()).ok()?.to_str()?.into());
        self.stored.lost_files().filter_map(|taken| Some((inside(taken.path)?, taken.pin))).collect()
    }

    /// The file's state since the job's visit began or last failed. An earlier attempt may have noted it already.
    fn baseline(&self, job: &Job, path: &Str, own: Option<&Pin>) -> Result<Baseline> {
        let noted = self.read(path).filter(|claim| claim.run == self.run.id()).and_then(|claim| claim.baseline);
        if let Some(noted) =
            noted.filter(|noted| noted.branch == self.workspace.branch && noted.since == job.fresh_since)
        {
            return Ok(noted);
        }
        let mut fingerprint = self.files.fingerprint(path);
        if own.is_none() && job.fresh_since == job.invoke {
            self.workspace.keep_original(job, path, fingerprint.as_ref())?;
        }
        if let Some(found) = &fingerprint {
            // A write in the same tick of the file system's clock would not show.
            let rest_of_tick = found.rest_of_tick();
            if !rest_of_tick.is_zero() && own.is_some_and(|own| self.files.holds(path, own)) {
                fingerprint = None;
            } else {
                std::thread::sleep(rest_of_tick);
            }
        }
        Ok(Baseline { branch: self.workspace.branch.clone(), since: job.fresh_since, fingerprint })
    }

    /// Notes what a job has left in its files.
    pub fn settle(&self, in_use: &FilesInUse, pins: &Pins) -> Result<()> {
        pins.iter().try_for_each(|(path, pin)| {
            self.stored.write(&Claim { baseline: in_use.baseline(path).cloned(), ..self.claim(path, Some(pin)) })
        })
    }

    /// Makes sure that the files of a gate hold nothing of another run's, before they are pinned with its answer.
    pub fn take_for_answer(&self, gate: &Job, except: &Pins) -> Result<()> {
        for path in gate.artifacts.iter().filter(|path| pin_at(except, path).is_none()) {
            let _lock = self.stored.lock()?;
            let own = pin_at(&gate.last_pins, path);
            if let (Author::Other(other), None) = (self.author(path, own)?, own) {
                return Err(SharedFileError::Foreign { path: self.absolute(path), other }.into());
            }
            self.take_back(path, own, false)?;
        }
        Ok(())
    }

    /// Notes that these files have gone with an answer.
    pub fn answered(&self, pins: &Pins) -> Result<()> {
        pins.iter()
            .try_for_each(|(path, pin)| self.stored.write(&Claim { is_answered: true, ..self.claim(path, Some(pin)) }))
    }

    /// Notes that a file has been given this run's content.
    pub fn restored(&self, path: &str, pin: &Pin) -> Result<()> {
        self.stored.write(&self.claim(path, Some(pin)))
    }

    /// Has the next attempt look at the file afresh.
    pub fn forget_baseline(&self, path: &str) -> Result<()> {
        match self.read(path).filter(|claim| claim.run == self.run.id() && claim.baseline.is_some()) {
            Some(claim) => self.stored.write(&Claim { baseline: None, ..claim }),
            None => Ok(()),
        }
    }

    /// Whether a file that has changed was changed by a person, and not by another run.
    pub fn is_edit(&self, path: &str) -> Result<bool> {
        Ok(matches!(self.author(path, None)?, Author::Own))
    }

    /// Fails if a step of another run is using the file.
    pub fn require_idle(&self, path: &str) -> Result<()> {
        let Some(claim) = self.read(path).filter(|claim| claim.run != self.run.id()) else { return Ok(()) };
        // A step may have this very run do its work.
        let is_our_caller = std::env::var("HYPERCHART_IDEMPOTENCY_KEY").is_ok_and(|key| key.starts_with(&claim.run));
        let is_live = |other: StoredRun| other.store.is_locked().unwrap_or(true);
        if self.stored.is_listed_in_use(&claim) && !is_our_caller && self.holder(&claim).is_some_and(is_live) {
            return Err(SharedFileError::InUse { path: claim.path, other: claim.run }.into());
        }
        Ok(())
    }

    /// If another run has claimed the file, claims it for this one, and puts `own` back in place of that run's content.
    fn take_back(&self, path: &Str, own: Option<&Pin>, only_reads: bool) -> Result<()> {
        let claim = match self.read(path) {
            None => return self.stored.write(&self.claim(path, own)),
            Some(claim) if claim.run == self.run.id() => return Ok(()),
            Some(claim) => claim,
        };
        match self.require_idle(path) {
            // Both runs only read the same content.
            Err(_) if only_reads && claim.hash.is_some() && own.is_some_and(|own| self.files.holds(path, own)) => {
                return Ok(());
            }
            idle => idle?,
        }
        if let Some(own) = own
            && let Author::Other(_) = self.author(path, Some(own))?
        {
            self.workspace.put_back(vec![(path.clone(), own.clone())])?;
        }
        self.stored.write(&self.claim(path, own))
    }

    fn author(&self, path: &str, own: Option<&Pin>) -> Result<Author> {
        let Some(claim) = self.read(path).filter(|claim| claim.run != self.run.id()) else { return Ok(Author::Own) };
        let Some(found) = self.files.hash(path).filter(|found| own.is_none_or(|own| own.hash != *found)) else {
            return Ok(Author::Own);
        };
        if claim.hash.as_ref().is_none_or(|left| *left == found) {
            return Ok(Author::Other(claim.run));
        }
        let Some(other) = self.holder(&claim).filter(|_| !claim.is_answered) else { return Ok(Author::Own) };
        let Some(end) =
            other.runner_status().filter(|last| matches!(last.state, RunState::Complete | RunState::Failed))
        else {
            return Err(SharedFileError::Edited { path: claim.path, other: claim.run }.into());
        };
        // One of its later steps may have changed the file, or a person may have for its sake.
        let ended = std::time::UNIX_EPOCH + std::time::Duration::from_millis(end.heartbeat_at);
        let is_later = claim.path.metadata().and_then(|file| file.modified()).is_ok_and(|at| at > ended);
        Ok(if is_later { Author::Own } else { Author::Other(claim.run) })
    }

    /// The run that has a claim, unless it has been deleted or is in another store.
    fn holder(&self, claim: &Claim) -> Option<StoredRun> {
        self.run.runs.open(&claim.run).ok()
    }

    /// The real path of a file, in a form that JSON can hold.
    fn absolute(&self, path: &str) -> PathBuf {
        let path = self.files.dir().join(path);
        real_path(&path).unwrap_or(path).to_string_lossy().into_owned().into()
    }

    fn read(&self, path: &str) -> Option<Claim> {
        self.stored.read(&self.absolute(path))
    }

    /// A claim that says that the file has this run's `own` content.
    fn claim(&self, path: &str, own: Option<&Pin>) -> Claim {
        Claim {
            path: self.absolute(path),
            run: self.run.id().into(),
            hash: own.map(|own| own.hash.clone()),
            own: own.cloned(),
            is_answered: false,
            baseline: None,
        }
    }
}
