//! Leaving a run to another process, and `resume` on a machine without the chart's program.

use super::commands::{Driving, ResumeArgs};
use super::front::{Front, tell};
use super::start::{FAILED, STOPPED, WAITING};
use crate::run::{Awaited, Resume, RunState};
use crate::{Result, Run};
use hyperchart::log::MAIN;
use std::process::ExitCode;
use std::time::Duration;

impl Driving {
    /// Whether the run is to go on just as it was set up.
    pub(super) fn changes_nothing(&self) -> bool {
        let Self { work_dir, replies, agent, model, budget_usd, max_agents, detach: _, no_wait: _ } = self;
        work_dir.is_none()
            && replies.is_none()
            && matches!((agent, model, budget_usd, max_agents), (None, None, None, None))
    }
}

impl Front {
    /// Has a worker resume the run and, unless `--detach` was given, waits as `resume` would.
    pub(super) fn resume_on_a_worker(&self, run: &Run, args: ResumeArgs, retry: bool) -> Result<ExitCode> {
        let branch = args.branches.first().cloned().unwrap_or(MAIN.into());
        run.resume_in_background(&Resume { branches: args.branches, retry })?;
        self.tell_detached(run, &branch)?;
        let mut follower = run.follow(&branch, None)?;
        let (status, exit) = loop {
            let before = follower.state()?;
            follower.refresh(|_, _| {})?;
            let status = follower.status()?;
            let needs_person = status.waiting.as_ref().is_some_and(|waiting| waiting.awaited == Awaited::Person);
            match status.state {
                _ if args.driving.detach => break (status, 0),
                _ if before != status.state => {}
                RunState::Complete => break (status, 0),
                RunState::Failed => break (status, FAILED),
                RunState::Stopped => break (status, STOPPED),
                _ if needs_person && args.driving.no_wait => break (status, WAITING),
                _ => std::thread::sleep(Duration::from_millis(250)),
            }
        };
        let text = || if args.driving.detach { run.id().into() } else { self.standing(&follower, &status) };
        self.answer(&status, text).map(|()| exit.into())
    }

    /// Says that the run goes on without this process.
    pub(super) fn tell_detached(&self, run: &Run, branch: &str) -> Result<()> {
        let headline = match run.queued()? {
            Some(queued) if !queued.has_worker => "left to the workers, though none that can run it is alive",
            _ if run.has_workers() => "left to the workers",
            _ => "running in the background",
        };
        let next = self.suggest(&format!("status {}{}", run.id(), crate::error::branch_flag(branch)));
        tell(&format!("{headline}\n  next: {next}"));
        Ok(())
    }
}
