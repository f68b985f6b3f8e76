//! A run whose lock is held, and which has been found fit to go on.

use super::program::ProgramCall;
use super::{Execution, Run};
use crate::engine::EngineSetup;
use crate::error::Result;
use crate::stored::Environment;
use hyperchart::Str;
use hyperchart::log::MAIN;
use std::process::Command;

/// A run that this process has locked and checked, and that has not been set going.
pub struct Session {
    pub(super) run: Run,
    pub(super) setup: EngineSetup,
    pub(super) notices: Vec<String>,
}

impl Session {
    /// The run.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The branch that a command reports on.
    pub(crate) fn first_branch(&self) -> Str {
        self.setup.branches.first().map_or(MAIN.into(), |branch| branch.name().clone())
    }

    /// What the person should know before it goes on: lints, and work that has been reworded.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Sets the run going on a thread of its own, with its jobs on `runtime`.
    ///
    /// A run that was left to workers no longer is.
    pub fn drive(self, runtime: &tokio::runtime::Handle) -> Result<Execution> {
        if !self.run.runner.runs.is_worker {
            self.run.stored.withdraw()?;
        }
        if self.run.has_workers() && !self.run.is_from_here() {
            Environment::of(&self.run.stored).keep(&self.setup.variables)?;
        }
        // Agents' clients print very long lines. A program that embeds the runner tunes its own allocator.
        if self.setup.agents.are_needed() && self.run.runner.command_line.is_some() {
            crate::platform::release_large_blocks();
        }
        let outbox = self.run.outbox(&self.setup.variables);
        Ok(Execution::new(self.run, self.setup.start(runtime, outbox)?))
    }

    /// Hands the run to a process of its own, and returns once that has taken it. Where there
    /// [are workers](Run::has_workers), it is left to them instead.
    pub fn detach(self) -> Result<Run> {
        let Self { run, setup: EngineSetup { mut loaded, mut branches, patience, variables, .. }, .. } = self;
        if run.has_workers() {
            branches.iter_mut().try_for_each(|branch| loaded.hand_over_source(branch))?;
        }
        loaded.locked.writer.commit()?;
        let names: Vec<_> = branches.iter().map(|branch| branch.name().clone()).collect();
        for branch in branches {
            run.receipts(branch.workspace.branch()).keep_notices(branch.notices)?;
        }
        if run.has_workers() {
            // They use their own.
            Environment::of(&run.stored).forget();
            // A worker on this machine may need these as soon as it has the run.
            drop(loaded.edit_locks);
            loaded.locked.hand_over(names)?;
        } else {
            let _launching = run.try_launch_lock()?;
            drop(loaded);
            let mut command = Command::new(run.command_line()?);
            command.envs(&variables);
            run.launch(command, ProgramCall::Resume { branches: &names, patience })?;
        }
        Ok(run)
    }
}
