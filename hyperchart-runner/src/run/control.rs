//! Starting and stopping a run's process from outside.

use super::{Executor, Run, RunState, RunnerStatus, names};
use crate::agents::HOST_VARIABLES;
use crate::error::Error;
use crate::history::{HistoryError, Writer};
use crate::platform::{host_name, is_gone, spawn_detached};
use crate::process::Supervisor;
use crate::store::{Durability, StoreError};
use crate::{Result, text};
use hyperchart::log::Seq;
use hyperchart::machine::Outcome;
use hyperchart::{Str, Value};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Actions get five seconds between SIGTERM and SIGKILL, and their runner a little more.
const STOP_PATIENCE: Duration = Duration::from_secs(20);

/// How long a command waits for another that holds the lock, such as `respond`.
pub(super) const COMMAND_PATIENCE: Duration = Duration::from_secs(1);

/// How often another process's progress is looked at.
pub(super) const GLANCE: Duration = Duration::from_millis(5);

/// How to go on with a run in the background.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// The branches to drive; `main` if there are none.
    pub branches: Vec<Str>,
    /// Whether to clear their failure first.
    pub retry: bool,
}

impl Run {
    /// Has the runner look now for steering, a request to stop, and the answer to `gate`.
    pub(crate) fn ring(&self, gate: Option<Seq>) -> Result<()> {
        let line = gate.map(|gate| gate.to_string()).unwrap_or_default() + "\n";
        self.store.append(names::DOORBELL, line.as_bytes())?;
        self.call()
    }

    /// Takes the run's lock.
    pub(crate) fn writer(&self) -> Result<Writer> {
        let began = Instant::now();
        loop {
            let was_free = self.await_release()? && began.elapsed() < STOP_PATIENCE;
            match Writer::open(self.store.clone()) {
                // Another command that waited got there first.
                Err(HistoryError::Store(StoreError::Locked(_))) if was_free => std::thread::sleep(GLANCE),
                writer => {
                    return writer.map_err(Error::from).and_then(|writer| self.require_settled().map(|()| writer));
                }
            }
        }
    }

    /// A run shows as over a moment before its runner lets go. Whoever acts on that must not be refused.
    /// Says whether the lock came free.
    pub(super) fn await_release(&self) -> Result<bool> {
        self.outwait_killed_runner(STOP_PATIENCE)?;
        let (began, mut patience) = (Instant::now(), None);
        while self.store.is_locked()? {
            if began.elapsed() >= patience.unwrap_or(COMMAND_PATIENCE) {
                return Ok(false);
            }
            if let (None, Some(status)) = (patience, self.runner_status().filter(|status| status.state.is_live())) {
                let is_over =
                    |branch: &Str| self.follow(branch, None).is_ok_and(|seen| seen.machine().outcome().is_some());
                let is_leaving = status.state == RunState::Stopping || status.branch_ids.iter().all(is_over);
                patience = Some(if is_leaving { STOP_PATIENCE } else { Duration::ZERO });
            }
            std::thread::sleep(GLANCE);
        }
        Ok(true)
    }

    /// A child that a killed runner had just forked holds the lock until it starts its own program.
    pub(super) fn outwait_killed_runner(&self, patience: Duration) -> Result<()> {
        let began = Instant::now();
        let is_killed = |last: RunnerStatus| last.state.is_live() && last.host == host_name() && is_gone(last.pid);
        while !self.has_workers()
            && self.store.is_locked()?
            && self.runner_status().is_some_and(is_killed)
            && began.elapsed() < patience
        {
            std::thread::sleep(GLANCE);
        }
        Ok(())
    }

    /// Brings `status.json` up to date after a branch has moved with no runner. The caller holds the lock.
    pub(crate) fn restate(&self, branch: &str, outcome: Option<Outcome>) {
        let Some(last) = self.runner_status().filter(|last| last.driven_branch_ids == [branch]) else { return };
        let status = RunnerStatus { state: RunState::at_rest(outcome), branch_ids: Vec::new(), reason: None, ..last };
        // The log is the truth, and already holds the change.
        _ = self.write(names::STATUS, &status, Durability::Cached);
    }

    /// Ends the run's actions and its runner, and waits for that. Says whether it was running, or left to workers.
    pub fn stop(&self) -> Result<bool> {
        let (asked, mut was_live) = (Instant::now(), self.withdraw()?);
        // A run that waits for a worker, or whose runner died, is from now on stopped on purpose too.
        if was_live || self.runner_status().is_some_and(|status| status.state.is_live()) {
            self.store.put(names::STOP, b"", Durability::Cached)?;
            self.ring(None)?;
        }
        while self.store.is_locked()? {
            was_live = true;
            if asked.elapsed() > STOP_PATIENCE {
                let pid = self.runner_status().filter(|status| status.host == host_name()).map(|status| status.pid);
                return Err(Error::Unresponsive { run: self.id().into(), pid });
            }
            // A runner that is just starting clears the request of an earlier time.
            if self.store.get(names::STOP, 0)?.is_none() {
                self.store.put(names::STOP, b"", Durability::Cached)?;
                self.ring(None)?;
            }
            self.store.wait(GLANCE);
        }
        Ok(was_live)
    }

    /// Whether [`stop`](Self::stop) was called since a runner last took the run.
    pub fn was_asked_to_stop(&self) -> Result<bool> {
        Ok(self.store.get(names::STOP, 0)?.is_some())
    }

    /// Removes a run that is not running. The working directory of `main` is left alone.
    pub fn delete(self) -> Result<()> {
        if self.await_release()? {
            self.outwait_processes()?;
        }
        Ok(self.store.delete()?)
    }

    /// The processes of a runner that was killed take a moment to end, and may write files until they have.
    pub(super) fn outwait_processes(&self) -> Result<()> {
        Supervisor::new(self.dir())
            .outwait_predecessors()
            .map_err(Error::system("wait for the last runner's processes"))
    }

    /// Goes on with the run in a process of its own, and returns once that has taken it. Where there
    /// [are workers](Self::has_workers), it is left to them instead.
    pub fn resume_in_background(&self, resume: &Resume) -> Result<()> {
        if self.has_workers() {
            return self.leave_to_workers(resume);
        }
        let mut args = vec![if resume.retry { "retry" } else { "resume" }.into(), "--detach".into()];
        args.extend(resume.branches.iter().map(|branch| format!("--branch={branch}")));
        let program = match self.executor()? {
            Executor::Program(program) => program,
            Executor::Here(_) => self.command_line()?.to_owned(),
        };
        self.delegate(&program, &args).map(drop)
    }

    fn command_line(&self) -> Result<&Path> {
        self.runner.command_line.as_deref().ok_or_else(|| Error::NoProgram { run: self.id().into(), program: None })
    }

    /// What another process should be given as RUN.
    pub fn address(&self) -> OsString {
        if self.runner.files.is_some() { self.dir().into() } else { self.id().into() }
    }

    /// `program COMMAND RUN ARGS…`.
    fn command(&self, program: &Path, args: &[String]) -> Command {
        let mut command = Command::new(program);
        self.runner.share_store(&mut command);
        HOST_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.args(args.first()).arg(self.address()).args(args.iter().skip(1));
        command
    }

    /// Has the program that holds the chart's types carry out a command, and gives its JSON answer.
    pub(super) fn delegate(&self, program: &Path, args: &[String]) -> Result<Value> {
        let ran = self.command(program, args).arg("--json").stdin(Stdio::null()).output();
        let ran = ran.map_err(Error::system(format!("start {}", program.display())))?;
        let answer = text::decode_json(&ran.stdout).unwrap_or_default();
        if ran.status.success() {
            return Ok(answer);
        }
        let said = |key| answer.get(key).and_then(Value::as_str).map(str::to_owned);
        let crashed = || {
            format!("{} failed ({}): {}", program.display(), ran.status, String::from_utf8_lossy(&ran.stderr).trim())
        };
        Err(Error::Delegated { message: said("error").unwrap_or_else(crashed), next: said("next") })
    }

    /// Starts our own command line on the run, detached. The caller has checked that it can go on.
    pub(crate) fn launch(&self, args: &[String]) -> Result<()> {
        let program = self.command_line()?;
        let (stdout, stderr) = (self.dir().join(names::RUNNER_STDOUT), self.dir().join(names::RUNNER_STDERR));
        let logged_before = stderr.metadata().map_or(0, |file| file.len() as usize);
        let runner = spawn_detached(self.command(program, args), &stdout, &stderr);
        let runner = runner.map_err(Error::system(format!("start {}", program.display())))?;
        loop {
            let ended = runner.status();
            if self
                .runner_status()
                .is_some_and(|status| status.pid == runner.pid() && status.state != RunState::Starting)
            {
                return Ok(());
            }
            match ended {
                // Another process came between, and drives the run instead.
                Some(_) if self.store.is_locked()? => return Ok(()),
                Some(status) => {
                    let logged = std::fs::read(&stderr).unwrap_or_default();
                    let said = String::from_utf8_lossy(logged.get(logged_before..).unwrap_or_default());
                    return Err(Error::Delegated {
                        message: format!("the runner did not start ({status}): {}", said.trim()),
                        next: None,
                    });
                }
                None => std::thread::sleep(GLANCE),
            }
        }
    }
}
