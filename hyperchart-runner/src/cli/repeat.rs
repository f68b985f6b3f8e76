//! `run --key`, when that key's run has been started before.

use super::context::{CliContext, tell};
use super::start::{FAILED, STOPPED, WAITING, print_output};
use crate::run::custody::Custody;
use crate::run::{Status, StopCause};
use crate::{Result, Run};
use hyperchart::log::MAIN;
use hyperchart::machine::Outcome;
use std::process::ExitCode;
use std::time::Duration;

/// What a repeat prints under `--json`.
#[derive(serde::Serialize)]
struct Repeat<'a> {
    repeated: bool,
    #[serde(flatten)]
    status: &'a Status,
}

impl CliContext {
    /// Answers as the command that started the run did, so that a script cannot take a failed run for a good one.
    /// Unless it `is_detached`, it waits for as long as the run moves by itself.
    pub(super) fn repeat(&self, run: &Run, is_detached: bool) -> Result<ExitCode> {
        tell(&format!("run {}\nnote: this run already has that key, so nothing is started", run.id()));
        let mut follower = run.follow(MAIN, None)?;
        if is_detached {
            let repeat = Repeat { repeated: true, status: &Status::new(follower.overview()?, follower.machine()) };
            return self.answer(&repeat, || run.id().into()).map(|()| ExitCode::SUCCESS);
        }
        let exit = loop {
            // Asked first, since a runner that has let go has written all that it will.
            let custody = run.custody()?;
            follower.refresh(|_, _| {})?;
            let machine = follower.machine();
            let pending = machine.pending_views(usize::MAX);
            let listening =
                machine.waits().iter().filter(|wait| !wait.is_container && !wait.signals.is_empty()).count();
            let asking = pending.iter().filter(|pending| pending.gate.is_some()).count();
            let only_waits = !pending.is_empty() && asking + listening == pending.len();
            match (machine.outcome(), custody) {
                (Some(Outcome::Complete), _) => break 0,
                (Some(Outcome::Failed), _) => break FAILED,
                (None, Custody::Nobody) => break STOPPED,
                (None, _) if only_waits => break WAITING,
                (None, Custody::Resumable(left)) if left.cause == StopCause::LeftToWait => break WAITING,
                (None, Custody::Resumable(_)) => break STOPPED,
                (None, Custody::Process | Custody::Workers) => run.store().wait(Duration::from_secs(1)),
            }
        };
        let status = Status::new(follower.overview()?, follower.machine());
        if self.wants_json() {
            self.answer(&Repeat { repeated: true, status: &status }, String::new)?;
        } else {
            tell(&self.status_text(&follower, &follower.overview()?, &status.view));
            follower.machine().output().map_or(Ok(()), print_output)?;
        }
        Ok(exit.into())
    }
}
