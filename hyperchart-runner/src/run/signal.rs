//! Sending a signal to a run, whether or not it has a runner.

use super::custody::LAUNCH_PATIENCE;
use super::program::ProgramCall;
use super::{Run, StopCause};
use crate::clock;
use crate::engine::stage_signals;
use crate::error::{Error, Result, SignalError};
use crate::inbox::{Inbox, LeftSignal, SignalFate};
use crate::store::StoreError;
use crate::stored::{POLL_INTERVAL, STOP_PATIENCE};
use crate::workspace;
use hyperchart::log::{MAIN, Seq};
use hyperchart::{Str, Value};
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A live runner records a signal within moments, unless it is frozen.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(30);

/// How long a worker is waited for, if only its program has the type of a payload.
const WORKER_PATIENCE: Duration = Duration::from_secs(5);

/// A receipt usually comes within one sync, so it is looked for often at first.
const SHORTEST_PAUSE: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// How often a sender that has no receipt sees to it that someone is at work on its signal.
const REMINDER_INTERVAL: Duration = Duration::from_millis(25);

/// A signal to send.
#[derive(Clone, Debug)]
pub struct Signal {
    /// The name that the chart declares it under.
    pub name: Str,
    /// Its payload, if it carries one.
    pub data: Option<Value>,
    /// What it is about, for a `wait` with `for:`.
    pub subject: Option<Str>,
    /// A signal whose id the branch's history already has changes nothing. By default it gets a new one.
    pub id: Option<Str>,
    /// The branch that gets it.
    pub branch: Str,
    /// Whether to resume, in the background, a run that only left to wait.
    pub resume: bool,
}

impl Signal {
    /// A signal to `main`, which resumes a run that only left to wait.
    pub fn new(name: impl Into<Str>, data: Option<Value>) -> Self {
        Self { name: name.into(), data, subject: None, id: None, branch: MAIN.into(), resume: true }
    }
}

/// A signal that is in the log.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Signalled {
    /// The run.
    pub run_id: String,
    /// The branch.
    pub branch_id: Str,
    /// The signal's name.
    pub name: Str,
    /// What it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Str>,
    /// The id that it was given.
    pub id: Str,
    /// Its record, unless an earlier attempt wrote that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq_id: Option<Seq>,
    /// Whether the run already had a signal with this id, so that nothing changed.
    pub repeated: bool,
    /// Whether a runner is going on with the run, or it is left to workers.
    pub running: bool,
    /// What the sender should know of how the run goes on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Run {
    /// Sends a signal to a live or a stopped run, and returns once the log holds it.
    pub fn signal(&self, signal: &Signal) -> Result<Signalled> {
        if signal.id.as_ref().is_some_and(|id| id.trim().is_empty()) {
            return Err(SignalError::Invalid("a signal's id must not be blank; leave it out to get one".into()).into());
        }
        if let Some(data) = &signal.data {
            hyperchart::limits::check_value(data).map_err(|error| {
                SignalError::Invalid(format!("the payload of `{}` does not fit: {error}", signal.name))
            })?;
        }
        let arrived_at = clock::now();
        let file = format!("{arrived_at}-{:016x}", fastrand::u64(..));
        let left = LeftSignal {
            id: signal.id.clone().unwrap_or_else(|| file.as_str().into()),
            file,
            branch: signal.branch.clone(),
            name: signal.name.clone(),
            data: signal.data.clone(),
            subject: signal.subject.clone(),
            arrived_at,
            resume: signal.resume,
        };
        let (inbox, mut notes) = (Inbox::of(&self.stored), Vec::new());
        inbox.leave_signal(&left)?;
        // A signal whose sender has been told of a failure must not be recorded much later.
        let fate = self.await_fate(&left, &mut notes).inspect_err(|_| _ = inbox.withdraw_signal(&left.file))?;
        let seq_id = match fate {
            SignalFate::Recorded(seq) => Some(seq),
            SignalFate::Repeated => None,
            SignalFate::Refused(error) => return Err(error.into()),
        };
        if signal.resume {
            match self.resume_as_requested() {
                // An embedding program resumes its own runs.
                Err(Error::NoProgram { program: None, .. }) => {}
                Err(error) => notes.push(format!("the signal is recorded, but the run could not be resumed: {error}")),
                Ok(more) => notes.extend(more),
            }
        }
        Ok(Signalled {
            run_id: self.id().into(),
            branch_id: left.branch,
            name: left.name,
            subject: left.subject,
            id: left.id,
            seq_id,
            repeated: seq_id.is_none() && signal.id.is_some(),
            running: self.store().is_locked()? || self.stored.queued()?.is_some(),
            notes,
        })
    }

    /// Waits for whoever has the run to record a signal that has been left, or has it recorded.
    fn await_fate(&self, left: &LeftSignal, notes: &mut Vec<String>) -> Result<SignalFate> {
        let (inbox, began) = (Inbox::of(&self.stored), Instant::now());
        let (mut reminded, mut is_checked) = (None::<Instant>, false);
        loop {
            if reminded.is_none_or(|at| at.elapsed() >= REMINDER_INTERVAL) {
                // A rewind clears the inbox. A receipt is written before its signal is removed.
                if reminded.is_some() && !inbox.has_signal(&left.file)? {
                    match inbox.take_signal_fate(&left.file)? {
                        Some(fate) => return Ok(fate),
                        None => inbox.leave_signal(left)?,
                    }
                }
                // A runner that is being started needs the lock, and records the signal first thing.
                let is_expected = began.elapsed() < LAUNCH_PATIENCE && self.is_being_launched();
                if !is_expected && !self.store().is_locked()? {
                    self.have_recorded(left, began, notes)?;
                } else if reminded.is_some() && !std::mem::replace(&mut is_checked, true) {
                    // A runner whose chart has no signals does not look for any.
                    self.chart()?.program().check_signal(left.signal()).map_err(SignalError::from)?;
                } else {
                    self.stored.wake()?;
                }
                reminded = Some(Instant::now());
            }
            if let Some(fate) = inbox.take_signal_fate(&left.file)? {
                return Ok(fate);
            }
            if began.elapsed() > DELIVERY_PATIENCE {
                return Err(SignalError::Unconfirmed(left.id.clone()).into());
            }
            std::thread::sleep((began.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }

    /// Has a signal recorded on a run that has no runner, by a program that has the type of its payload if there is one.
    fn have_recorded(&self, left: &LeftSignal, began: Instant, notes: &mut Vec<String>) -> Result<()> {
        let meta = self.meta()?;
        if left.data.is_some() && meta.compiled && self.runner.own.is_none() {
            if meta.program.is_some_and(|program| self.call(&program, ProgramCall::RecordSignals).is_ok()) {
                return Ok(());
            }
            let has_worker = self.stored.queued()?.is_some_and(|queued| queued.has_worker);
            if has_worker && left.resume && began.elapsed() < WORKER_PATIENCE {
                return self.stored.wake();
            }
            *notes = vec!["the chart's program is not at hand, so only its schema has checked the payload".into()];
        }
        self.record_signals(Some(&left.file))
    }

    /// Records the signals that have been left for a run with no runner, and starts nothing. Those whose payloads need
    /// types that this program lacks are left to their senders, but for the one in `own_file`.
    pub(crate) fn record_signals(&self, own_file: Option<&str>) -> Result<()> {
        // On a server, a lock fences all that is written through its handle, which other threads may be using.
        let run = &if self.has_workers() { self.stored.runs.open(self.id())? } else { self.stored.clone() };
        let mut locked = match workspace::lock(run, None) {
            // Whoever came between records them, or their senders try again.
            Err(Error::Store(StoreError::Locked(_))) => return Ok(()),
            locked => locked?,
        };
        let chart = match &self.runner.own {
            Some(own) if run.program_before(own)?.is_none() => own.clone(),
            _ => run.chart()?,
        };
        let (program, inbox) = (run.program(&chart), Inbox::of(run));
        let has_types = self.runner.own.is_some() || !run.meta()?.compiled;
        let mut by_branch = BTreeMap::<Str, Vec<LeftSignal>>::new();
        for left in inbox.signals_in(&inbox.signal_files()?)? {
            if has_types || left.data.is_none() || own_file == Some(&left.file) {
                by_branch.entry(left.branch.clone()).or_default().push(left);
            }
        }
        for (branch, signals) in by_branch {
            let staged = stage_signals(&mut locked, &program, &branch, &signals)?;
            // Before the sync, so that no crash leaves a signal in the log of a run that nobody will resume.
            if staged.has_work && signals.iter().any(|left| left.resume) {
                self.request_resume(&branch)?;
            }
            locked.writer.commit()?;
            for (left, fate) in signals.iter().zip(&staged.fates) {
                inbox.acknowledge_signal(&left.file, fate)?;
            }
        }
        Ok(())
    }

    /// Notes that `branch` has work to do, if it only left to wait. The caller holds the lock.
    fn request_resume(&self, branch: &Str) -> Result<()> {
        if self.stored.queued()?.is_some() {
            return self.stored.wake();
        }
        match self.resumable()?.filter(|left| left.cause == StopCause::LeftToWait && left.branches.contains(branch)) {
            Some(left) if self.has_workers() && !self.is_from_here() => self.stored.submit(left.branches, Vec::new()),
            Some(_) => Inbox::of(&self.stored).request_resume(),
            None => Ok(()),
        }
    }

    /// Starts a runner on this machine if one has been asked for, and returns once one has the run.
    fn resume_as_requested(&self) -> Result<Vec<String>> {
        let began = Instant::now();
        // Whoever is in the way may be only a command, or be waiting for a runner that has already left again.
        while Inbox::of(&self.stored).has_resume_request()? && began.elapsed() < STOP_PATIENCE {
            let is_ours = !self.has_workers() || self.is_from_here() && self.stored.queued()?.is_none();
            if !is_ours || self.resumable()?.is_none_or(|left| left.cause != StopCause::LeftToWait) {
                break;
            }
            if let Some(notes) = self.resume_unattended()? {
                return Ok(notes);
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(Vec::new())
    }
}
