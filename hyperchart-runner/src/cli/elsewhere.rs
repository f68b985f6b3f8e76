//! Leaving a run to another process, and `resume` on a machine without the chart's program.

use super::commands::{Driving, ResumeArgs};
use super::context::{CliContext, tell};
use super::start::{FAILED, STOPPED, WAITING};
use crate::run::{Awaited, Condition, Resume, RunState, Status};
use crate::{NextStep, Result, Run};
use hyperchart::log::MAIN;
use std::process::ExitCode;
use std::time::Duration;

impl Driving {
    /// Whether the run is to go on just as it was set up.
    pub(super) fn changes_nothing(&self) -> bool {
        let Self {
            work_dir,
            env,
            replies,
            agent,
            model,
            budget_usd,
            max_agents,
            idle_timeout,
            no_sandbox,
            no_snapshots,
            snapshot_limit,
            detach: _,
            no_wait: _,
        } = self;
        work_dir.is_none()
            && env.is_empty()
            && replies.is_none()
            && idle_timeout.is_none()
            && !no_sandbox
            && !no_snapshots
            && snapshot_limit.is_none()
            && matches!((agent, model, budget_usd, max_agents), (None, None, None, None))
    }
}

impl CliContext {
    /// Has a worker resume the run and, unless `--detach` was given, waits as `resume` would.
    pub(super) fn resume_on_a_worker(&self, run: &Run, args: ResumeArgs, retry: bool) -> Result<ExitCode> {
        let branch = args.branches.first().cloned().unwrap_or(MAIN.into());
        run.resume_in_background(&Resume { branches: args.branches, retry })?;
        self.tell_detached(run, &branch)?;
        let mut follower = run.follow(&branch, None)?;
        let (overview, exit) = loop {
            let before = follower.state()?;
            follower.refresh(|_, _| {})?;
            let overview = follower.overview()?;
            let Condition { state, waiting, .. } = &overview.condition;
            let awaits_outside =
                waiting.as_ref().is_some_and(|it| matches!(it.awaited, Awaited::Person | Awaited::Signal));
            match state {
                _ if args.driving.detach => break (overview, 0),
                _ if before != *state => {}
                RunState::Complete => break (overview, 0),
                RunState::Failed => break (overview, FAILED),
                RunState::Stopped => break (overview, STOPPED),
                _ if awaits_outside && args.driving.no_wait => break (overview, WAITING),
                _ => std::thread::sleep(Duration::from_millis(250)),
            }
        };
        let status = Status::new(overview.clone(), follower.machine());
        let text =
            || if args.driving.detach { run.id().into() } else { self.status_text(&follower, &overview, &status.view) };
        self.answer(&status, text).map(|()| exit.into())
    }

    /// Says that the run goes on without this process.
    pub(super) fn tell_detached(&self, run: &Run, branch: &str) -> Result<()> {
        let headline = match run.stored.queued()? {
            Some(queued) if !queued.has_worker => "left to the workers, though none that can run it is alive",
            _ if run.has_workers() => "left to the workers",
            _ => "running in the background",
        };
        let next = self.suggest(&NextStep::status(run.id(), branch));
        tell(&format!("{headline}\n  next: {next}"));
        Ok(())
    }
}
