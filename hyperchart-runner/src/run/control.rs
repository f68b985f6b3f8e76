//! Stopping a run from outside, going on with it in the background, and deleting it.

use super::keys::RunKey;
use super::program::ProgramCall;
use super::{Run, RunnerStatus};
use crate::error::{Error, Result};
use crate::inbox::Inbox;
use crate::platform::{self, host_name};
use crate::store::StoreError;
use crate::stored::{Environment, POLL_INTERVAL, STOP_PATIENCE};
use crate::workspace::ClaimFiles;
use hyperchart::Str;
use hyperchart::log::MAIN;
use std::time::Instant;

/// How to go on with a run in the background.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// The branches to drive; `main` if there are none.
    pub branches: Vec<Str>,
    /// Whether to clear their failure first.
    pub retry: bool,
}

/// What to change about a run as it is resumed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ResumeChanges {
    /// The most that its agents may spend from its start, in dollars.
    pub budget_usd: Option<f64>,
    /// The `chart.json` to go on with.
    pub chart: Option<std::path::PathBuf>,
}

impl Run {
    /// Ends the run's actions and its runner, and waits for that. Says whether it was running, or left to workers.
    pub fn stop(&self) -> Result<bool> {
        let run = &self.stored;
        if let Some(foreign) = run.foreign_runner() {
            return self.stop_foreign_runner(&foreign).map(|()| true);
        }
        let (inbox, asked) = (Inbox::of(run), Instant::now());
        let mut was_live = run.withdraw()?;
        // A run that waits with no runner, or whose runner died, is from now on stopped on purpose too.
        if was_live || self.resumable()?.is_some() || run.runner_status().is_some_and(|status| status.state.is_live()) {
            inbox.request_stop()?;
        }
        while run.store.is_locked()? {
            was_live = true;
            if asked.elapsed() > STOP_PATIENCE {
                let pid = run.runner_status().filter(|status| status.host == host_name()).map(|status| status.pid);
                return Err(Error::Unresponsive { run: self.id().into(), pid });
            }
            // A runner that is just starting clears the request of an earlier time.
            if !inbox.has_stop_request()? {
                inbox.request_stop()?;
            }
            run.store.wait(POLL_INTERVAL);
        }
        Ok(was_live)
    }

    fn stop_foreign_runner(&self, foreign: &RunnerStatus) -> Result<()> {
        // With an old heartbeat, its number may have gone to another process.
        if foreign.has_fresh_heartbeat() {
            platform::terminate(foreign.pid);
        }
        let asked = Instant::now();
        while self.stored.foreign_runner().is_some() {
            if asked.elapsed() > STOP_PATIENCE {
                return Err(Error::Unresponsive { run: self.id().into(), pid: Some(foreign.pid) });
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// Whether [`stop`](Self::stop) was called since a runner last took the run.
    pub fn was_asked_to_stop(&self) -> Result<bool> {
        Inbox::of(&self.stored).has_stop_request()
    }

    /// Removes a run that is not running. The working directory of `main` is left alone.
    ///
    /// It is refused if the run holds the [only copy](Self::only_copies) of a file that it replaced, or
    /// [work that was never applied](Self::unapplied_work).
    pub fn delete(self) -> Result<()> {
        self.refuse_loss_of_work()?;
        self.delete_with_saved_files()
    }

    /// Fails if deleting the run would lose the only copy of someone's work.
    pub(crate) fn refuse_loss_of_work(&self) -> Result<()> {
        let files: Vec<_> = self.only_copies()?.iter().map(|file| (file.path.clone(), self.saved_copy(file))).collect();
        if !files.is_empty() {
            return Err(Error::HoldsSavedFiles { run: self.id().into(), files });
        }
        // A run that is too damaged to say can hold nothing that `apply` would find.
        let work = match self.unapplied_work() {
            Err(error @ Error::Source(_)) => vec![format!("whatever is in its checkouts ({error})")],
            work => work.unwrap_or_default().iter().map(ToString::to_string).collect(),
        };
        if !work.is_empty() && self.stored.await_release()? {
            return Err(Error::HoldsUnappliedWork { run: self.id().into(), work });
        }
        Ok(())
    }

    /// Removes a run that is not running, whatever it holds.
    pub fn delete_with_saved_files(self) -> Result<()> {
        self.remove_from_store()?;
        Environment::of(&self.stored).forget();
        ClaimFiles::of(&self.stored).forget_run();
        Ok(())
    }

    pub(super) fn remove_from_store(&self) -> Result<()> {
        self.stored.refuse_foreign_runner()?;
        if self.stored.await_release()? {
            self.stored.outwait_processes()?;
        }
        let key = self.meta().ok().and_then(|meta| RunKey::of(&self.stored.runs, meta));
        let reservation = key.as_ref().map(RunKey::reservation).transpose()?.flatten();
        self.stored.store.delete()?;
        match key.zip(reservation) {
            Some((key, reservation)) => key.release(self.id(), &reservation),
            None => Ok(()),
        }
    }

    /// Goes on with the run in a process of its own, and returns once that has taken it. Where there
    /// [are workers](Self::has_workers), it is left to them instead.
    ///
    /// That process gets the variables that the run began with. The notes name any that it cannot get.
    pub fn resume_in_background(&self, resume: &Resume) -> Result<Vec<String>> {
        self.resume_in_background_with(resume, &ResumeChanges::default())
    }

    /// The same, with another budget or another chart.
    pub fn resume_in_background_with(&self, resume: &Resume, changes: &ResumeChanges) -> Result<Vec<String>> {
        if self.has_workers() && *changes == ResumeChanges::default() {
            return self.leave_to_workers(resume).map(|()| Vec::new());
        }
        let mut command = self.resuming_command()?;
        let notes = self.restore_environment(&mut command)?;
        self.call_with(command, ProgramCall::ResumeDetached { resume, changes })?;
        Ok(notes)
    }

    /// Checks what can be checked without the chart's types, and queues the run.
    fn leave_to_workers(&self, resume: &Resume) -> Result<()> {
        let run = &self.stored;
        run.refuse_unfinished_move()?;
        if !run.await_release()? {
            return Err(StoreError::Locked(self.id().into()).into());
        }
        let branches = if resume.branches.is_empty() { vec![MAIN.into()] } else { resume.branches.clone() };
        for branch in &branches {
            let machine = run.machine(branch)?;
            if resume.retry {
                machine.can_retry().map_err(|reason| Error::Retry { run: self.id().into(), reason })?;
            }
        }
        run.submit(branches.clone(), if resume.retry { branches } else { Vec::new() })
    }
}
