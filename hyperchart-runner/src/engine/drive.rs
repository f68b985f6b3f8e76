//! The engine's loop: take what has arrived, sync what that records, act on it.

use super::branch::Branch;
use super::ledger::{Ledger, Opened};
use super::pulse::Pulse;
use super::{Ending, Input, RunEvent, Shared, Stand};
use crate::run::{Fork, Moved, RunState};
use crate::{Error, Patience, Result, clock};
use hyperchart::Str;
use hyperchart::log::{Record, Seq};
use hyperchart::machine::{JobId, Machine, Report, Turn};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// The wall clock can jump, and a machine can sleep, so no wait is trusted for longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Once this much is staged it is synced, however fast reports keep arriving.
const COMMIT_BYTES: usize = 4 << 20;

/// Looking for an answer is a read of the store, so a run with many open gates takes them in turn.
const GATES_PER_SWEEP: usize = 100;

pub(crate) struct Engine {
    /// First, so that it falls silent before the ledger lets go of the lock.
    pulse: Pulse,
    ledger: Ledger,
    shared: Arc<Shared>,
    runtime: Handle,
    patience: Patience,
    branches: Vec<Branch>,
    /// How many of them `status.json` lists as live.
    live: usize,
    /// How many open gates the present round of sweeps has passed.
    swept: usize,
    /// Staged records and waiting jobs, for after the sync.
    unannounced: Vec<(usize, Record)>,
    unacknowledged: Vec<oneshot::Sender<()>>,
    /// Set once the runner is stopping, with the reason if there is one.
    stopping: Option<Option<String>>,
    broken: Option<Error>,
}

impl Engine {
    pub(super) fn new(
        ledger: Ledger,
        opened: Vec<Opened>,
        patience: Patience,
        shared: Arc<Shared>,
        runtime: Handle,
    ) -> Result<Self> {
        let mut engine = Self {
            pulse: Pulse::start(&shared, opened.iter().map(|branch| branch.name.clone()).collect())?,
            ledger,
            shared,
            runtime,
            patience,
            branches: Vec::new(),
            live: 0,
            swept: 0,
            unannounced: Vec::new(),
            unacknowledged: Vec::new(),
            stopping: None,
            broken: None,
        };
        opened.into_iter().try_for_each(|branch| engine.add(branch))?;
        Ok(engine)
    }

    fn add(&mut self, opened: Opened) -> Result<()> {
        let index = self.branches.len();
        self.branches.push(Branch::new(opened, index, self.shared.clone()));
        self.step(index, Machine::resume)
    }

    pub(super) fn run(mut self, inbox: &Receiver<Input>) -> Result<Vec<Ending>> {
        // Whoever sees the run as running finds its first gates in the log.
        self.attempt(|engine| Ok(engine.ledger.writer.commit()?));
        self.publish_branches();
        // The processes of a runner that was killed may still be dying.
        let supervisor = self.shared.supervisor.clone();
        if let Err(error) = self.runtime.block_on(supervisor.wait_for_predecessors()) {
            self.abort(Error::system("wait for the last runner's processes")(std::io::Error::other(error)));
        }
        loop {
            self.attempt(Self::flush);
            if let Some(stands) = self.stands() {
                return self.finish(stands);
            }
            let wake = self
                .branches
                .iter()
                .filter_map(|branch| branch.machine.next_wake())
                .min()
                .filter(|_| self.stopping.is_none());
            let patience = wake.map_or(LONGEST_WAIT, |wake| {
                Duration::from_millis(wake.saturating_sub(clock::now())).min(LONGEST_WAIT)
            });
            let mut next = inbox.recv_timeout(patience).ok();
            while let Some(input) = next {
                self.attempt(|engine| engine.take(input));
                next = (self.ledger.writer.staged_bytes() < COMMIT_BYTES).then(|| inbox.try_recv().ok()).flatten();
            }
            if wake.is_some() && self.stopping.is_none() {
                self.attempt(|engine| {
                    (0..engine.branches.len()).try_for_each(|index| engine.step(index, Machine::advance))
                });
            }
        }
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = work(self) {
            self.abort(error);
        }
    }

    fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Report { job: (index, job), report, synced } => {
                self.unacknowledged.push(synced);
                self.report(index, job, report)?;
            }
            Input::Finished { job: (index, job), finish, took } => {
                if let Some(report) = self.branches[index].finished(job, finish, took)? {
                    self.report(index, job, report)?;
                }
            }
            Input::Answered(gates) => {
                let all = (0..self.branches.len()).flat_map(|index| gates.iter().map(move |&gate| (index, gate)));
                self.take_answers(all)?;
            }
            Input::Sweep => {
                let open = self
                    .branches
                    .iter()
                    .flat_map(|branch| branch.gates.numbers().map(|gate| (branch.place.index, gate)));
                let next: Vec<_> = open.skip(self.swept).take(GATES_PER_SWEEP).collect();
                self.swept = if next.len() < GATES_PER_SWEEP { 0 } else { self.swept + GATES_PER_SWEEP };
                self.take_answers(next)?;
            }
            Input::Stop(reason) => self.stop(reason),
            Input::Abort(error) => return Err(error),
            Input::Call(work) => {
                // Nothing may be shown before it is synced.
                self.flush()?;
                work(self);
            }
        }
        Ok(())
    }

    fn take_answers(&mut self, gates: impl IntoIterator<Item = (usize, Seq)>) -> Result<()> {
        if self.stopping.is_some() {
            return Ok(());
        }
        for (index, gate) in gates {
            let branch = &mut self.branches[index];
            if let Some((job, report)) = branch.gates.take_answer(gate, &branch.place)? {
                self.report(index, job, report)?;
            }
        }
        Ok(())
    }

    fn report(&mut self, index: usize, job: JobId, report: Report) -> Result<()> {
        self.step(index, |machine, turn| machine.report(job, report, turn))
    }

    fn step(&mut self, index: usize, work: impl FnOnce(&mut Machine, &mut Turn)) -> Result<()> {
        let (branch, writer) = (&mut self.branches[index], &mut self.ledger.writer);
        branch.step(writer.next_seq()?, work);
        writer.stage(&branch.place.branch, &branch.turn.records, branch.turn.now)?;
        self.unannounced.extend(branch.turn.records.drain(..).map(|record| (index, record)));
        Ok(())
    }

    /// Syncs what is staged, and only then tells of it and acts on it.
    fn flush(&mut self) -> Result<()> {
        let mut is_staged = true;
        while std::mem::take(&mut is_staged) {
            self.ledger.writer.commit()?;
            for (index, record) in self.unannounced.drain(..) {
                self.shared.announce(RunEvent::Fact { branch: self.branches[index].place.branch.clone(), record });
            }
            self.unacknowledged.drain(..).for_each(|job| _ = job.send(()));
            let is_only_branch = self.branches.len() == 1;
            for index in 0..self.branches.len() {
                for (job, report) in self.branches[index].act(&self.runtime, self.stopping.is_some(), is_only_branch)? {
                    self.report(index, job, report)?;
                    is_staged = true;
                }
            }
        }
        if self.live != self.live_branches().count() {
            self.publish_branches();
        }
        Ok(())
    }

    fn live_branches(&self) -> impl Iterator<Item = &Branch> {
        // The last branch to end is still listed until the runner's last word.
        self.branches.iter().filter(|branch| self.branches.len() == 1 || branch.machine.outcome().is_none())
    }

    fn publish_branches(&mut self) {
        self.live = self.live_branches().count();
        self.pulse.update(|status| {
            status.state = if self.stopping.is_some() { RunState::Stopping } else { RunState::Running };
            status.branch_ids = self.live_branches().map(|branch| branch.place.branch.clone()).collect();
            status.driven_branch_ids = self.machines().map(|(name, _)| name.clone()).collect();
        });
    }

    fn stop(&mut self, reason: Option<String>) {
        if self.stopping.is_none() {
            self.stopping = Some(reason);
            self.shared.announce(RunEvent::Stopping);
            self.pulse.update(|status| status.state = RunState::Stopping);
            self.branches.iter_mut().for_each(|branch| branch.roster.cancel_all());
        }
    }

    fn abort(&mut self, error: Error) {
        self.unacknowledged.clear();
        self.stop(Some(error.to_string()));
        self.broken.get_or_insert(error);
    }

    /// Where each branch stands, once there is nothing more to do for any.
    fn stands(&self) -> Option<Vec<Stand>> {
        let stand = |branch: &Branch| match &self.stopping {
            Some(reason) if branch.machine.outcome().is_none() => {
                branch.roster.is_quiet().then(|| Stand::Stopped(reason.clone()))
            }
            _ => branch.stand(self.patience),
        };
        self.branches.iter().map(stand).collect()
    }

    fn finish(self, stands: Vec<Stand>) -> Result<Vec<Ending>> {
        let reason =
            stands.iter().find_map(|stand| if let Stand::Stopped(reason) = stand { reason.clone() } else { None });
        let state = match &stands {
            _ if self.broken.is_some() => RunState::Stopped,
            all if all.iter().all(|stand| *stand == Stand::Complete) => RunState::Complete,
            all if all.iter().all(|stand| matches!(stand, Stand::Complete | Stand::Failed)) => RunState::Failed,
            _ => RunState::Stopped,
        };
        self.shared.agents.close(&self.shared);
        self.pulse.update(|status| (status.state, status.reason, status.branch_ids) = (state, reason, Vec::new()));
        drop((self.pulse, self.ledger));
        match self.broken {
            Some(error) => Err(error),
            None => Ok(self.branches.into_iter().zip(stands).map(|(branch, stand)| branch.end(stand)).collect()),
        }
    }

    pub(super) fn machines(&self) -> impl Iterator<Item = (&Str, &Machine)> {
        self.branches.iter().map(|branch| (&branch.place.branch, &branch.machine))
    }

    pub(super) fn fork(&mut self, fork: &Fork) -> Result<Moved> {
        self.ledger.run.fork_with(&mut self.ledger.writer, fork)
    }

    pub(super) fn admit(&mut self, name: &Str) -> Result<()> {
        if self.stopping.is_some() {
            return Err(Error::Over);
        }
        if self.machines().all(|(driven, _)| driven != name) {
            let opened = self.ledger.replay(std::slice::from_ref(name), &mut Vec::new())?;
            opened.into_iter().try_for_each(|branch| self.add(branch))?;
            self.publish_branches();
        }
        Ok(())
    }
}
