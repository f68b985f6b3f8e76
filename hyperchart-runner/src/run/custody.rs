//! Who goes on with a run when no person is there, and setting going one that has nobody.

use super::program::ProgramCall;
use super::{Run, StopCause};
use crate::clock;
use crate::error::Result;
use crate::inbox::Inbox;
use crate::options::Patience;
use crate::platform::{host_name, is_gone};
use crate::stored::{Environment, FileLock, LockedRun, POLL_INTERVAL, Unfinished};
use hyperchart::Str;
use hyperchart::log::{MAIN, Millis};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// How long a process that is starting a runner and a command that holds the run's lock wait for each other.
pub(super) const LAUNCH_PATIENCE: Duration = Duration::from_secs(5);

/// Who will go on with a run. Finding this out does not read its log.
pub(crate) enum Custody {
    /// A process holds its lock, or is starting a runner for it.
    Process,
    /// It is left to workers.
    Workers,
    /// Nobody will unless it is resumed, which needs no person's word.
    Resumable(Resumable),
    /// It is over or has been stopped, so only a person may.
    Nobody,
}

/// A run that has no runner, though it is not over and nothing has stopped it.
pub(crate) struct Resumable {
    /// [`NotDriven`](StopCause::NotDriven) if whoever made the run was killed before a runner had begun.
    pub cause: StopCause,
    pub branches: Vec<Str>,
    /// From when on it has work to do, unless only an answer or a signal can give it any.
    pub due_at: Option<Millis>,
}

/// Whether `fact` shows that a run has got further. A step that is started again after a crash writes the others again.
#[cfg(feature = "server")]
pub(crate) fn is_progress(fact: &hyperchart::log::Fact) -> bool {
    use hyperchart::log::Fact;
    !matches!(fact, Fact::Session { .. } | Fact::SessionRef { .. } | Fact::Usage { .. } | Fact::Snapshot(_))
}

impl Run {
    fn launch_lock_path(&self) -> PathBuf {
        self.dir().join(".hyperchart-launch")
    }

    /// Held while a runner is being started, so that the run does not look abandoned, and gets only one.
    pub(super) fn try_launch_lock(&self) -> Result<Option<FileLock>> {
        FileLock::try_take(&self.launch_lock_path())
    }

    /// Whether some process on this machine is starting a runner.
    pub(super) fn is_being_launched(&self) -> bool {
        FileLock::is_held(&self.launch_lock_path())
    }

    /// Whether its last runner seems to be alive. If not, whoever holds the lock is only a command, or just starting.
    pub(crate) fn has_live_runner(&self) -> bool {
        self.runner_status().is_some_and(|last| {
            last.state.is_live() && last.has_fresh_heartbeat() && !(last.host == host_name() && is_gone(last.pid))
        })
    }

    pub(crate) fn custody(&self) -> Result<Custody> {
        // Each takes over from the one before it, and so must be asked after that.
        if self.store().is_locked()? || self.is_being_launched() || self.store().is_locked()? {
            return Ok(Custody::Process);
        }
        if self.stored.queued()?.is_some() {
            return Ok(Custody::Workers);
        }
        Ok(self.resumable()?.map_or(Custody::Nobody, Custody::Resumable))
    }

    /// What there is to resume, given that the run has no runner.
    pub(crate) fn resumable(&self) -> Result<Option<Resumable>> {
        let inbox = Inbox::of(&self.stored);
        let (cause, Unfinished { branches, wake_at }) = match self.runner_status() {
            None => (StopCause::NotDriven, Unfinished { branches: vec![MAIN.into()], wake_at: Some(0) }),
            // A runner of TypeScript Hyperchart names no host.
            Some(last) if last.state.is_live() && last.host.is_empty() => return Ok(None),
            Some(last) => match last.unfinished() {
                Some(unfinished) => {
                    (if last.state.is_live() { StopCause::Died } else { StopCause::LeftToWait }, unfinished)
                }
                None => return Ok(None),
            },
        };
        if inbox.has_stop_request()? {
            return Ok(None);
        }
        let is_due = cause != StopCause::LeftToWait || inbox.has_resume_request()?;
        Ok(Some(Resumable { cause, branches, due_at: if is_due { Some(0) } else { wake_at } }))
    }

    /// Whether the run was started or resumed on this machine, so that its variables are here.
    pub(crate) fn is_from_here(&self) -> bool {
        Environment::of(&self.stored).exists()
    }

    /// Starts a runner on this machine, with the run's own variables, which lets go again when it can only wait.
    /// Gives notes on any variable that it cannot get, or `None` if another process has the run or it needs no resuming.
    pub(crate) fn resume_unattended(&self) -> Result<Option<Vec<String>>> {
        self.stored.make_local_folder(self.dir())?;
        let Some(_launching) = self.try_launch_lock()? else { return Ok(None) };
        // A stream of signals can keep the run locked without a break. Their senders make way from now on.
        let began = Instant::now();
        while self.store().is_locked()? {
            if self.has_live_runner() || began.elapsed() > LAUNCH_PATIENCE {
                return Ok(None);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        let is_ours = self.stored.queued()?.is_none();
        let Some(resumable) = self.resumable()?.filter(|left| is_ours && left.due_at.is_some()) else {
            return Ok(None);
        };
        let mut command = self.resuming_command()?;
        let notes = Environment::of(&self.stored).restore(&mut command)?;
        let meta = self.meta()?;
        if let Some(dir) = meta.started_in.or(meta.work_dir).filter(|dir| dir.is_dir()) {
            command.current_dir(dir);
        }
        self.launch(command, ProgramCall::Resume { branches: &resumable.branches, patience: Patience::LeaveToServer })?;
        Ok(Some(notes))
    }

    /// Has a server resume `branches`, which this process has just stopped only because the machine is going down.
    pub(crate) fn resume_after_restart(&self, branches: Vec<Str>) -> Result<()> {
        let locked = LockedRun::acquire(&self.stored)?;
        locked.run.note_rest(&[], None, Some(Unfinished { branches, wake_at: Some(clock::now()) }))
    }
}
