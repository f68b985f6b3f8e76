//! The engine's loop: take what has arrived, sync what that records, act on it.

mod in_place;

pub(super) use in_place::Unattended;

use super::branch::Branch;
use super::status_writer::StatusWriter;
use super::{Input, LoadedBranch, LoadedRun, Shared, leaving, spread, stage_signals};
use crate::clock;
use crate::error::{Error, Result};
use crate::events::{Ending, RunEvent, Stand};
use crate::inbox::{Inbox, LeftSignal, SignalFate};
use crate::options::Patience;
use crate::secrets::Secrets;
use crate::stored::{LockedRun, Receipts, RunState};
use hyperchart::Str;
use hyperchart::log::{Fact, Millis, Record, Seq, Verdict};
use hyperchart::machine::{JobId, Machine, Report, Turn};
use hyperchart::model::value::ValueError;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

/// The wall clock can jump, and a machine can sleep, so no wait is trusted for longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Once this much is staged it is synced, however fast reports keep arriving.
const COMMIT_BYTES: usize = 4 << 20;

/// So many facts are worth waking a watcher for, since each takes memory until it has been seen.
const BACKLOG_FACTS: usize = 512;

/// Looking for an answer is a read of the store, so a run with many open gates takes them in turn.
const GATES_PER_SWEEP: usize = 100;

/// The most time that jobs get to report, once their deadline turns out to have passed unnoticed.
const LONGEST_CATCH_UP: Millis = 1_000;
/// How soon a timer that is being held back is looked at again.
const HELD_TIMER_POLL: Millis = 5;

/// Signals come in bursts, and each new runner replays the log, so one that may leave stays this long after the last.
const STAY_AFTER_SIGNAL: Duration = Duration::from_millis(500);

/// The one place where secrets are taken out of errors, before those reach the log or a terminal.
pub(crate) fn without_secrets(report: Report, secrets: &Secrets) -> Report {
    match report {
        Report::Failed(error) => Report::Failed(secrets.hide_in(&error)),
        Report::Parked { error, until } => Report::Parked { error: secrets.hide_in(&error), until },
        Report::Judged { verdict: Verdict::Rejected { reason }, artifacts } => {
            let reason = reason.map(|reason| secrets.hide(reason.as_str()).into());
            Report::Judged { verdict: Verdict::Rejected { reason }, artifacts }
        }
        other => other,
    }
}

fn events_of(branch: &Str, records: impl IntoIterator<Item = Record>) -> impl Iterator<Item = RunEvent> {
    records.into_iter().map(|record| RunEvent::Fact { branch: branch.clone(), record })
}

pub(crate) struct Engine {
    /// First, so that it stops writing before the lock is let go.
    status: StatusWriter,
    loaded: LoadedRun,
    shared: Arc<Shared>,
    runtime: Handle,
    patience: Patience,
    branches: Vec<Branch>,
    /// How many of them `status.json` lists as live.
    live: usize,
    /// How many open gates the present round of sweeps has passed.
    swept: usize,
    /// Staged records and waiting jobs, for after the sync.
    unannounced: Vec<RunEvent>,
    unacknowledged: Vec<oneshot::Sender<()>>,
    /// How many facts have been announced since a watcher was last told of a backlog.
    facts_in_backlog: usize,
    /// By their files, the signals whose senders wait for that too.
    unacknowledged_signals: BTreeMap<String, SignalFate>,
    last_signal: Option<Instant>,
    /// Set once the runner is stopping, with the reason if there is one.
    stopping: Option<Option<String>>,
    broken: Option<Error>,
    /// Until when jobs may still report what they did before a deadline that has passed.
    catching_up_until: Option<Millis>,
    inputs: Receiver<Input>,
    ended: oneshot::Sender<Result<Vec<Ending>>>,
}

impl Engine {
    pub(super) fn new(
        loaded: LoadedRun,
        opened: Vec<LoadedBranch>,
        patience: Patience,
        shared: Arc<Shared>,
        runtime: Handle,
        inputs: Receiver<Input>,
        ended: oneshot::Sender<Result<Vec<Ending>>>,
    ) -> Result<Self> {
        let mut engine = Self {
            status: StatusWriter::start(&loaded, &shared, opened.iter().map(|branch| branch.name().clone()).collect())?,
            loaded,
            shared,
            runtime,
            patience,
            branches: Vec::new(),
            live: 0,
            swept: 0,
            unannounced: Vec::new(),
            unacknowledged: Vec::new(),
            facts_in_backlog: 0,
            unacknowledged_signals: BTreeMap::new(),
            last_signal: None,
            stopping: None,
            broken: None,
            catching_up_until: None,
            inputs,
            ended,
        };
        opened.into_iter().try_for_each(|branch| engine.add(branch))?;
        Ok(engine)
    }

    fn add(&mut self, mut opened: LoadedBranch) -> Result<()> {
        let index = self.branches.len();
        let kept = Receipts::of(&self.shared.run, opened.name()).take_notices()?;
        opened.notices.splice(..0, kept);
        let mut records = Vec::new();
        let has_source = self.loaded.open_source(&mut opened, &mut records);
        self.unannounced.extend(events_of(opened.name(), records));
        if let Err(Error::Source(reason)) = has_source {
            self.branches.push(Branch::new(opened, index, self.shared.clone()));
            self.stop(Some(reason.to_string()));
            return Ok(());
        }
        has_source?;
        // Resuming fires the deadlines that have passed, so the answers that came before them go first.
        if let Some(deadline) =
            opened.machine.first_deadline().filter(|deadline| *deadline <= clock::now() + LONGEST_CATCH_UP)
        {
            let records = self.loaded.record_answers(&mut opened, Some(deadline))?;
            self.unannounced.extend(events_of(opened.name(), records));
        }
        let name = opened.name().clone();
        self.branches.push(Branch::new(opened, index, self.shared.clone()));
        for left in self.left_signals(None)?.into_iter().filter(|left| left.branch == name) {
            self.record_signal(left)?;
        }
        self.step(index, Machine::resume)
    }

    /// Has a thread of its own do `work` with the engine.
    pub(super) fn spawn(self: Box<Self>, work: fn(Box<Self>)) -> std::io::Result<()> {
        std::thread::Builder::new()
            .name("hyperchart run".into())
            .stack_size(8 << 20)
            .spawn(move || work(self))
            .map(drop)
    }

    pub(super) fn begin(mut self: Box<Self>) {
        // Whoever sees the run as running finds its first gates in the log.
        self.attempt(|engine| Ok(engine.loaded.locked.writer.commit()?));
        self.publish_branches();
        self.attempt(|engine| Inbox::of(&engine.shared.run).clear_resume_request());
        self.shared.run.tell_server();
        // The processes of a runner that was killed may still be dying.
        let supervisor = self.shared.resources.supervisor.clone();
        if let Err(error) = self.runtime.block_on(supervisor.wait_for_predecessors()) {
            self.abort(Error::system("wait for the last runner's processes")(std::io::Error::other(error)));
        }
        // So may the jobs that it had left to other workers.
        if self.loaded.program.has_checkouts() {
            self.attempt(|engine| Ok(engine.shared.run.store.items().map_or(Ok(()), |items| items.recall())?));
        }
        self.run();
    }

    fn run(mut self: Box<Self>) {
        loop {
            self.attempt(Self::flush);
            if !self.branches[0].in_place.is_empty() {
                let Some(engine) = self.call_in_place() else { return };
                self = engine;
            }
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
                let least = if wake > 0 && self.catching_up_until.is_some() { HELD_TIMER_POLL } else { 0 };
                Duration::from_millis(wake.saturating_sub(clock::now()).max(least)).min(LONGEST_WAIT)
            });
            let patience = patience.min(self.stay_after_signal().unwrap_or(LONGEST_WAIT));
            let mut next = self.inputs.recv_timeout(patience).ok();
            while let Some(input) = next {
                self.attempt(|engine| engine.take(input));
                next = (self.loaded.locked.writer.staged_bytes() < COMMIT_BYTES)
                    .then(|| self.inputs.try_recv().ok())
                    .flatten();
            }
            if wake.is_some() && self.stopping.is_none() {
                self.attempt(Self::fire_timers);
            }
        }
    }

    /// Writes what is due. What happened before a deadline wins over it, even if this process was not looking then.
    fn fire_timers(&mut self) -> Result<()> {
        let now = clock::now();
        let gates =
            self.branches.iter().flat_map(|branch| branch.gates.overdue(now).map(|gate| (branch.index(), gate)));
        self.take_answers(gates.collect::<Vec<_>>())?;
        if self.branches.iter().any(|branch| branch.machine.next_timer().is_some_and(|timer| timer <= now)) {
            self.take_signals(None)?;
        }
        let hold = self.first_undecided_deadline(now);
        for index in 0..self.branches.len() {
            self.step(index, |machine, turn| {
                turn.hold_timers_from = Some(hold.unwrap_or(now + 1));
                machine.advance(turn);
                turn.hold_timers_from = Some(0);
            })?;
        }
        Ok(())
    }

    /// The first deadline that has passed, and that a job which has yet to report may have met.
    fn first_undecided_deadline(&mut self, now: Millis) -> Option<Millis> {
        let overdue: Vec<_> = self.branches.iter().flat_map(|branch| branch.jobs.overdue(now)).collect();
        // The longer this process was suspended, the longer its jobs may need to find out what happened meanwhile.
        let lateness = overdue.iter().map(|(deadline, _)| now - deadline).max().unwrap_or(0);
        let until = self.catching_up_until.unwrap_or(now + lateness.saturating_mul(4).min(LONGEST_CATCH_UP));
        let undecided = overdue.iter().filter(|(deadline, ended_at)| ended_at.map_or(now < until, |at| at < *deadline));
        let first = undecided.map(|(deadline, _)| *deadline).min();
        self.catching_up_until = first.map(|_| until);
        first
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        match work(self) {
            Ok(()) => {}
            // A person can mend that, and then resume the run.
            Err(Error::Source(reason)) => self.stop(Some(reason.to_string())),
            Err(error) => self.abort(error),
        }
    }

    fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Report { job: (index, job), report, synced } => {
                self.unacknowledged.push(synced);
                if matches!(report, Report::Session(_) | Report::Usage(_)) || !self.branches[index].jobs.is_late(job) {
                    self.report(index, job, report)?;
                }
            }
            Input::Snapshots { branch, synced } => {
                self.unacknowledged.extend(synced);
                self.record_snapshots(branch)?;
            }
            Input::Waiting { job: (index, job) } => self.branches[index].machine.note_waiting(job),
            Input::Finished { job: (index, job), end, took } => {
                if let Some(report) = self.branches[index].finished(&self.loaded.locked, job, end, took)? {
                    self.report(index, job, report)?;
                }
            }
            Input::Answered(gates) => {
                let all = (0..self.branches.len()).flat_map(|index| gates.iter().map(move |&gate| (index, gate)));
                self.take_answers(all)?;
            }
            Input::Signals(files) => self.take_signals(Some(files))?,
            Input::Sweep => {
                if self.broken.is_none() {
                    self.loaded.locked.writer.verify()?;
                }
                let open =
                    self.branches.iter().flat_map(|branch| branch.gates.numbers().map(|gate| (branch.index(), gate)));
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
            if let Some((job, report)) = self.branches[index].gates.take_answer(gate, &self.loaded.locked)? {
                self.report(index, job, report)?;
            }
        }
        Ok(())
    }

    /// The signals in `files`, or else all that have been left, less those that have been staged.
    fn left_signals(&self, files: Option<Vec<String>>) -> Result<Vec<LeftSignal>> {
        // After a failed write, a machine may be ahead of the log.
        if !self.loaded.program.has_signals() || self.broken.is_some() {
            return Ok(Vec::new());
        }
        let inbox = Inbox::of(&self.shared.run);
        let mut files = files.map_or_else(|| inbox.signal_files(), Ok)?;
        files.retain(|file| !self.unacknowledged_signals.contains_key(file));
        inbox.signals_in(&files)
    }

    /// Records signals, and has states take them in the same sync.
    fn take_signals(&mut self, files: Option<Vec<String>>) -> Result<()> {
        for left in self.left_signals(files)? {
            if let Some(index) = self.record_signal(left)?.filter(|_| self.stopping.is_none()) {
                self.step(index, Machine::advance)?;
            }
        }
        Ok(())
    }

    /// Gives the index of the signal's branch, if that is being driven.
    fn record_signal(&mut self, left: LeftSignal) -> Result<Option<usize>> {
        let index = self.branches.iter().position(|branch| *branch.name() == left.branch);
        if let Some(source) = index.and_then(|index| self.branches[index].source.as_ref()) {
            // Its sender may have just edited files.
            source.note_other_work();
        }
        let mut fates = Vec::new();
        match index {
            Some(index) => self.step(index, |machine, turn| fates.push(left.give_to(machine, turn)))?,
            None => {
                let LoadedRun { locked, program, .. } = &mut self.loaded;
                fates = stage_signals(locked, program, &left.branch, std::slice::from_ref(&left))?.fates;
            }
        }
        self.unacknowledged_signals.extend(fates.pop().map(|fate| (left.file, fate)));
        Ok(index)
    }

    /// How much longer more signals are waited for.
    fn stay_after_signal(&self) -> Option<Duration> {
        STAY_AFTER_SIGNAL.checked_sub(self.last_signal?.elapsed())
    }

    fn record_snapshots(&mut self, index: usize) -> Result<()> {
        for snapshot in self.branches[index].host.take_snapshots() {
            let mut recorded = Ok(());
            self.step(index, |machine, turn| recorded = machine.record_snapshot(snapshot, turn))?;
            recorded.map_err(|error| Error::invalid("a snapshot")(ValueError::new(error)))?;
        }
        Ok(())
    }

    fn report(&mut self, index: usize, job: JobId, report: Report) -> Result<()> {
        if self.branches[index].source.is_some() {
            self.record_snapshots(index)?;
        }
        let report = without_secrets(report, &self.shared.resources.secrets);
        self.step(index, |machine, turn| machine.report(job, report, turn))
    }

    fn step(&mut self, index: usize, work: impl FnOnce(&mut Machine, &mut Turn)) -> Result<()> {
        let (branch, writer) = (&mut self.branches[index], &mut self.loaded.locked.writer);
        branch.step(writer.next_seq()?, work);
        writer.stage(branch.name(), &branch.turn.records, branch.turn.now)?;
        self.unannounced.extend(events_of(branch.workspace.branch(), branch.turn.records.drain(..)));
        Ok(())
    }

    /// Syncs what is staged, and only then tells of it and acts on it.
    fn flush(&mut self) -> Result<()> {
        let mut is_staged = true;
        while std::mem::take(&mut is_staged) {
            // Woken now, a watcher works while this thread waits for the disk.
            if self.facts_in_backlog >= BACKLOG_FACTS {
                self.facts_in_backlog = 0;
                self.shared.events.report_backlog();
            }
            self.loaded.locked.writer.commit()?;
            self.announce_facts()?;
            self.unacknowledged.drain(..).for_each(|job| _ = job.send(()));
            let is_only_branch = self.branches.len() == 1;
            for index in 0..self.branches.len() {
                for (job, report) in self.branches[index].act(
                    &self.loaded.locked,
                    &self.runtime,
                    self.stopping.is_some(),
                    is_only_branch,
                )? {
                    self.report(index, job, report)?;
                    is_staged = true;
                }
            }
        }
        while let Some((file, fate)) = self.unacknowledged_signals.pop_first() {
            Inbox::of(&self.shared.run).acknowledge_signal(&file, &fate)?;
        }
        if self.live != self.live_branches().count() {
            // The other branches may go on for hours.
            self.machines().try_for_each(|(branch, machine)| self.shared.outbox.ended(branch, machine))?;
            self.publish_branches();
        }
        Ok(())
    }

    /// Tells of the records that have just been synced.
    fn announce_facts(&mut self) -> Result<()> {
        // The next sync is likely to be of the same size.
        let room = Vec::with_capacity(self.unannounced.len());
        let events = std::mem::replace(&mut self.unannounced, room);
        let noted = events.iter().try_for_each(|event| self.note_fact(event));
        self.facts_in_backlog += events.len();
        self.shared.events.send(events);
        noted
    }

    fn note_fact(&mut self, event: &RunEvent) -> Result<()> {
        let RunEvent::Fact { branch, record } = event else { return Ok(()) };
        match &record.fact {
            Fact::RetryScheduled { failure, at, parked: true } => {
                self.shared.outbox.parked(branch, record.seq, failure, *at)?;
            }
            Fact::SignalReceived { .. } | Fact::SignalTaken { .. } => self.last_signal = Some(Instant::now()),
            _ => {}
        }
        Ok(())
    }

    fn live_branches(&self) -> impl Iterator<Item = &Branch> {
        // The last branch to end is still listed until the runner's last word.
        self.branches.iter().filter(|branch| self.branches.len() == 1 || branch.machine.outcome().is_none())
    }

    fn publish_branches(&mut self) {
        self.live = self.live_branches().count();
        self.status.update(|status| {
            status.state = if self.stopping.is_some() { RunState::Stopping } else { RunState::Running };
            status.branch_ids = self.live_branches().map(|branch| branch.name().clone()).collect();
            status.driven_branch_ids = self.machines().map(|(name, _)| name.clone()).collect();
        });
    }

    fn stop(&mut self, reason: Option<String>) {
        if self.stopping.is_none() {
            self.stopping = Some(reason.map(|reason| self.shared.resources.secrets.hide(reason)));
            self.shared.announce(RunEvent::Stopping);
            self.status.update(|status| status.state = RunState::Stopping);
            self.branches.iter_mut().for_each(|branch| branch.jobs.cancel_all());
        }
    }

    fn abort(&mut self, error: Error) {
        self.unacknowledged.clear();
        self.stop(Some(error.to_string()));
        self.broken.get_or_insert(error);
    }

    /// Where each branch stands, once there is nothing more to do for any.
    fn stands(&self) -> Option<Vec<Stand>> {
        let patience = match self.patience {
            Patience::LeaveToServer | Patience::LeaveWhenIdle if self.stay_after_signal().is_some() => Patience::Wait,
            Patience::LeaveToServer => leaving::patience_with_server(&self.shared.run, &self.branches),
            patience => patience,
        };
        let stand = |branch: &Branch| match &self.stopping {
            Some(reason) if branch.machine.outcome().is_none() => {
                branch.jobs.is_quiet().then(|| Stand::Stopped(reason.clone()))
            }
            _ => branch.stand(patience),
        };
        self.branches.iter().map(stand).collect()
    }

    fn finish(mut self: Box<Self>, stands: Vec<Stand>) {
        let reason =
            stands.iter().find_map(|stand| if let Stand::Stopped(reason) = stand { reason.clone() } else { None });
        let state = match &stands {
            _ if self.broken.is_some() => RunState::Stopped,
            all if all.iter().all(|stand| *stand == Stand::Complete) => RunState::Complete,
            all if all.iter().all(|stand| matches!(stand, Stand::Complete | Stand::Failed)) => RunState::Failed,
            _ => RunState::Stopped,
        };
        self.shared.agents.close();
        if self.broken.is_none() {
            self.leave_sources();
            for (branch, machine) in self.machines() {
                // They only say where checkouts are, and go with the run at the latest.
                _ = spread::forget_ended_items(&*self.shared.run.store, branch, machine);
            }
        }
        self.loaded.leave(state == RunState::Complete);
        let spent = self.loaded.locked.writer.index().map(|index| index.usage()).unwrap_or_default();
        // After a failed write, a machine may be ahead of the log.
        let posted = match (&self.broken, self.branches.first()) {
            (Some(_), Some(first)) => {
                self.shared.outbox.stopped(first.name(), first.machine.head(), reason.as_deref().unwrap_or_default())
            }
            _ => leaving::post_notices(&self.shared, &self.branches, &stands),
        };
        if let Err(error) = posted {
            tracing::warn!("a notice of run {} cannot be kept: {error}", self.shared.run.id());
        }
        if let (None, Some(first)) = (&self.broken, self.branches.first()) {
            self.status.keep_outline(self.loaded.locked.outline(first.name(), &first.machine));
        }
        self.status.finish(state, reason, leaving::left_to_wait(&self.branches, &stands));
        let Self { status, loaded, branches, broken, ended, inputs, shared, .. } = *self;
        drop((status, loaded, inputs));
        shared.run.tell_server();
        drop(shared);
        let endings = branches.into_iter().zip(stands).map(|(branch, stand)| branch.end(stand, spent));
        _ = ended.send(broken.map_or_else(|| Ok(endings.collect()), Err));
    }

    /// A run that is over does not fail for this, and `resume` tries it again.
    fn leave_sources(&mut self) {
        for Branch { source, workspace, machine, .. } in &mut self.branches {
            let Some(source) = source else { continue };
            let (branch, mut records) = (workspace.branch(), Vec::new());
            let left = self.loaded.leave_source(source, workspace, machine, &mut records);
            self.shared.events.send(events_of(branch, records).collect());
            if let Err(error) = left {
                let state = machine.active().pop().unwrap_or_default();
                self.shared.announce(RunEvent::Warning { branch: branch.clone(), state, text: error.to_string() });
            }
        }
    }

    /// The state of each branch that is being driven.
    pub fn machines(&self) -> impl Iterator<Item = (&Str, &Machine)> {
        self.branches.iter().map(|branch| (branch.name(), &branch.machine))
    }

    pub fn locked_run(&mut self) -> &mut LockedRun {
        &mut self.loaded.locked
    }

    /// Drives another of the run's branches too.
    pub fn admit(&mut self, name: &Str) -> Result<()> {
        if self.stopping.is_some() {
            return Err(Error::Over);
        }
        if self.machines().all(|(driven, _)| driven != name) {
            let opened = self.loaded.replay(std::slice::from_ref(name))?;
            for mut branch in opened {
                self.loaded.check_snapshots(&mut branch)?;
                self.loaded.lock_for_editing(&branch)?;
                self.loaded.bring_files(&branch)?;
                self.add(branch)?;
            }
            self.publish_branches();
        }
        Ok(())
    }
}
