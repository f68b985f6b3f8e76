//! Has a run's notices delivered, in a way that outlasts its runner where that can be done.

use super::Run;
use super::program::ProgramCall;
use crate::error::Result;
use crate::notices::{self, Outbox};
use crate::stored::POLL_INTERVAL;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

impl Run {
    /// The way to post its notices. `variables` are the run's own.
    pub(crate) fn outbox(&self, variables: &BTreeMap<String, String>) -> Outbox {
        let run = self.clone();
        let start_delivery: Box<dyn Fn() + Send + Sync> = Box::new(move || run.start_delivery());
        // A store of a program's own, such as a test's, must not ring its user's phone.
        Outbox::new(self.stored.clone(), variables.clone(), self.runner.is_shared.then_some(start_delivery))
    }

    /// Delivers in a process of its own or, in a program that has no command line, on a thread.
    pub(crate) fn start_delivery(&self) {
        if notices::is_being_delivered(&self.stored) {
            return;
        }
        let spawn = |program| {
            self.stored.make_local_folder(self.dir())?;
            self.spawn(Command::new(program), ProgramCall::DeliverNotices)
        };
        if self.command_line().and_then(spawn).is_ok() {
            return;
        }
        // A handle of its own, since the runner's can no longer write once a lock that it held has lapsed.
        let (runner, id) = (self.runner.clone(), self.id().to_owned());
        let deliver = move || match runner.open_if_there(&id)? {
            Some(run) => run.deliver_notices(&|problem| tracing::warn!("run {id}: {problem}")),
            None => Ok(()),
        };
        // Whatever is not delivered stays in the outbox.
        _ = std::thread::Builder::new().name("hyperchart notices".into()).spawn(deliver);
    }

    /// Runs the notifier until it has taken every notice, or has failed for some minutes.
    pub(crate) fn deliver_notices(&self, report: &dyn Fn(&str)) -> Result<()> {
        notices::deliver(&self.stored, report)
    }

    /// Why the program in the setting `notify` has not taken some of the run's notices.
    pub fn notifier_problem(&self) -> Option<String> {
        notices::notifier_problem(&self.stored)
    }

    /// Waits up to `patience` for its notices to be delivered, as a program should before it exits. Says whether they
    /// have been. A notifier that fails is not waited for.
    pub fn await_notices(&self, patience: Duration) -> Result<bool> {
        let began = Instant::now();
        while notices::has_notices(&self.stored)? {
            if began.elapsed() >= patience || self.notifier_problem().is_some() {
                return Ok(false);
            }
            self.store().wait(POLL_INTERVAL);
        }
        Ok(true)
    }

    /// Stops the run until a person resumes it, and tells them. The caller holds its lock, or a claim on it.
    #[cfg(feature = "server")]
    pub(crate) fn give_up(&self, branches: &[hyperchart::Str], reason: &str) -> Result<()> {
        let mut log = self.log();
        // A damaged log may be the very reason.
        _ = log.refresh(|_| {});
        let outbox = self.outbox(&BTreeMap::new());
        for branch in branches {
            outbox.stopped(branch, log.index().branch(branch).ok().and_then(|branch| branch.head), reason)?;
        }
        self.stored.note_rest(branches, Some(reason.into()), None)
    }
}
