//! Answering a gate from outside the run's runner.

use super::branches::branch_names;
use super::program::ProgramCall;
use super::{Executor, Follower, Gate, GateError, Resume, Run, RunState, Session};
use crate::clock;
use crate::error::{Error, Result};
use crate::history::Log;
use crate::inbox::{Inbox, StoredAnswer};
use crate::options::Options;
use crate::store::StoreError;
use crate::stored::{COMMAND_PATIENCE, POLL_INTERVAL};
use crate::workspace::Workspace;
use hyperchart::log::{Event, Fact, MAIN, Seq, StatePath};
use hyperchart::machine::Machine;
use hyperchart::model::chart::ActionKind;
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// A live runner takes an answer within moments, unless it is frozen.
const DELIVERY_PATIENCE: Duration = Duration::from_secs(30);

/// A person's answer.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The event, with its output.
    pub event: Event,
    /// The gate's number; needed if several are open.
    pub gate: Option<Seq>,
    /// The gate's branch; needed if several have a gate of that number.
    pub branch: Option<Str>,
    /// Whether to resume a stopped run in the background.
    pub resume: bool,
}

impl Answer {
    /// An answer to the only open gate, which resumes a stopped run.
    pub fn new(event: impl Into<Str>, output: Option<Value>) -> Self {
        Self { event: Event::new(event, output), gate: None, branch: None, resume: true }
    }

    /// The same answer, to `gate`.
    pub fn to(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.seq_id), branch: Some(gate.branch_id.clone()), ..self }
    }
}

/// What became of an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Answered {
    /// The run.
    pub run_id: String,
    /// The gate's branch.
    pub branch_id: Str,
    /// The gate's number.
    pub gate: Seq,
    /// The state that asked.
    pub state: StatePath,
    /// Its question.
    #[serde(default)]
    pub prompt: String,
    /// Whether the gate already had this answer, so that nothing changed.
    pub repeated: bool,
    /// Whether the log holds it. If not, it is kept for the run's own program to take on its next start.
    pub recorded: bool,
    /// Whether a runner is going on with the run, or it is left to workers.
    pub running: bool,
    /// What the person should know of how the run goes on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Run {
    /// Answers a gate of a live or a stopped run, and returns once the log holds the answer.
    pub fn respond(&self, answer: &Answer) -> Result<Answered> {
        self.stored.refuse_foreign_runner()?;
        self.stored.outwait_killed_runner(COMMAND_PATIENCE)?;
        let follower = self.follow(answer.branch.as_deref().unwrap_or(MAIN), None)?;
        let branches = answer.branch.clone().map_or_else(|| branch_names(follower.log()), |branch| vec![branch]);
        let open = match branches.len() {
            1 => follower.gates(),
            _ => {
                let gates = |branch: &Str, machine: &Machine| {
                    machine.gates().iter().map(|job| Gate::new(self.id(), branch, job)).collect::<Vec<_>>()
                };
                self.stored.look_at_each(follower.log(), &branches, gates)?.concat()
            }
        };
        let mut meant: Vec<_> =
            open.iter().filter(|gate| answer.gate.is_none_or(|seq| seq == gate.seq_id)).cloned().collect();
        // A fork that was never run holds a copy of its source's gate.
        let driven = self.runner_status().map(|status| status.driven_branch_ids).unwrap_or_default();
        if meant.iter().any(|gate| driven.contains(&gate.branch_id)) {
            let copies =
                |gate: &Gate| open.iter().any(|other| other.seq_id == gate.seq_id && driven.contains(&other.branch_id));
            meant.retain(|gate| driven.contains(&gate.branch_id) || !copies(gate));
        }
        match <[Gate; 1]>::try_from(meant) {
            // After a guard's rejection, the same answer goes with files that the person has corrected.
            Ok([gate])
                if answer.gate.is_none()
                    && (gate.rejection.is_none() || gate.artifacts.is_empty())
                    && self.is_last_answer(answer, follower.log(), &branches)? =>
            {
                Err(GateError::Repeated { event: answer.event.clone(), gate: Box::new(gate) }.into())
            }
            Ok([gate]) if gate.branch_id == *follower.branch() => self.deliver(answer, &gate, follower),
            Ok([gate]) => self.deliver(answer, &gate, self.follow(&gate.branch_id, None)?),
            Err(meant) if meant.is_empty() => self.repeat(answer, follower.log(), &branches, open),
            Err(several) => Err(GateError::Several(several).into()),
        }
    }

    fn deliver(&self, answer: &Answer, gate: &Gate, mut follower: Follower) -> Result<Answered> {
        if let Some(job) = follower.machine().job_of(&gate.state) {
            job.contract.check(answer.event.clone()).map_err(|refusal| GateError::Refused(refusal.to_string()))?;
        }
        let workspace = Workspace::of(&self.stored, follower.log().index().branch(&gate.branch_id)?)?;
        let given = StoredAnswer {
            event: answer.event.name.clone(),
            output: answer.event.output.clone(),
            edits: workspace.pin_edits(follower.machine(), gate)?,
            answered_at: Some(clock::now()),
        };
        let inbox = Inbox::of(&self.stored);
        let files = inbox.gate(&gate.branch_id, gate.seq_id);
        if let Some(first) = files.leave_answer(&given)?.map(StoredAnswer::event)
            && first != answer.event
        {
            return Err(GateError::AlreadyAnswered { gate: gate.seq_id, event: first }.into());
        }
        // A worker is called only if the answer cannot be journalled here.
        if self.store().is_locked()? {
            inbox.ring(Some(gate.seq_id))?;
        }
        let awaited = self.await_delivery(gate, &mut follower, answer.resume);
        if matches!(&awaited, Err(error) if !matches!(error, Error::Gate(GateError::Refused(_)))) {
            files.forget_answer()?;
        }
        let recorded = awaited?;
        workspace.claims().answered(&given.edits)?;
        let mut notes = Vec::new();
        let has_ended = follower.machine().outcome().is_some();
        if recorded
            && answer.resume
            && !has_ended
            && follower.state()? == RunState::Stopped
            && !self.store().is_locked()?
        {
            match self.resume_in_background(&Resume { branches: vec![gate.branch_id.clone()], retry: false }) {
                // An embedding program resumes its own runs, and so does a runner that came between.
                Err(Error::NoProgram { .. }) => {}
                Err(_) if self.store().is_locked()? => {}
                resumed => notes = resumed?,
            }
        }
        let answered = self.answered(&gate.branch_id, gate.seq_id, gate.state.clone(), gate.prompt.clone())?;
        Ok(Answered { recorded, notes, ..answered })
    }

    /// Waits for a live runner to journal the answer, or has it journalled. False if nobody here can.
    fn await_delivery(&self, gate: &Gate, follower: &mut Follower, resume: bool) -> Result<bool> {
        let files = Inbox::of(&self.stored).gate(&gate.branch_id, gate.seq_id);
        let left = Instant::now();
        let mut taken = false;
        let mut has_called = false;
        let mut may_have_come = true;
        loop {
            let is_waiting = files.has_answer()?;
            follower.refresh(|_, record| {
                taken |= matches!(&record.fact, Fact::Completed { action, .. } if action.state == gate.state);
            })?;
            let is_open = follower.machine().gates().iter().any(|open| open.attempt == gate.seq_id);
            match (taken, is_open, is_waiting) {
                (true, ..) => return Ok(true),
                (_, false, _) => return Err(GateError::NotOpen { gate: gate.seq_id, open: follower.gates() }.into()),
                (_, _, false) => {
                    return Err(GateError::Refused(files.refusal()?.unwrap_or("it was withdrawn".into())).into());
                }
                _ => {}
            }
            if self.store().is_locked()? {
                if left.elapsed() > DELIVERY_PATIENCE {
                    return Ok(false);
                }
                if follower.state()? == RunState::Stopped
                    && self.store().is_locked()?
                    && left.elapsed() > DELIVERY_PATIENCE / 10
                {
                    return Err(GateError::NotDriven(gate.branch_id.clone()).into());
                }
                self.store().wait(POLL_INTERVAL);
                continue;
            }
            if let Some(deadline) = follower.machine().job_of(&gate.state).and_then(|job| job.deadline)
                && files.answered_at()? >= Some(deadline)
            {
                return Err(GateError::Expired(gate.seq_id).into());
            }
            if has_called {
                match self.stored.queued()? {
                    Some(queued) if queued.has_worker && left.elapsed() < DELIVERY_PATIENCE => {
                        self.store().wait(POLL_INTERVAL)
                    }
                    // A worker may have come and gone since the log was read.
                    None if std::mem::take(&mut may_have_come) => {}
                    _ => return Ok(false),
                }
                continue;
            }
            match self.record_answers(&gate.branch_id) {
                Err(_) if follower.state()? == RunState::Waiting => {
                    self.stored.wake()?;
                    has_called = true;
                }
                Err(Error::NoProgram { .. }) if resume && self.has_workers() => {
                    self.stored.submit(vec![gate.branch_id.clone()], Vec::new())?;
                    has_called = true;
                }
                Err(Error::NoProgram { .. }) => return Ok(false),
                Err(_) if self.store().is_locked()? => {}
                Err(Error::Store(StoreError::Locked(_))) => {}
                recorded => recorded?,
            }
        }
    }

    /// Journals the answers that wait on a stopped run, and starts nothing.
    fn record_answers(&self, branch: &Str) -> Result<()> {
        match self.executor()? {
            Executor::Here(chart) => {
                Session::record_answers(self, &chart, Options { branches: vec![branch.clone()], ..Options::default() })
            }
            Executor::Program(program) => self.call(&program, ProgramCall::RecordAnswers { branch }).map(drop),
        }
    }

    /// An answer for a gate that is not open changes nothing, and is refused unless the gate has that very answer.
    fn repeat(&self, answer: &Answer, log: &Log, branches: &[Str], open: Vec<Gate>) -> Result<Answered> {
        let Some((branch, given)) = last_answer(log, branches, answer.gate)? else {
            return Err(answer
                .gate
                .map_or(GateError::NoneOpen(self.id().into()), |gate| GateError::NotOpen { gate, open })
                .into());
        };
        if !self.was_answered_with(&branch, &given, answer) {
            return Err(GateError::AlreadyAnswered { gate: given.gate, event: given.event }.into());
        }
        let asked = Inbox::of(&self.stored).gate(&branch, given.gate).question().ok().flatten();
        let prompt = asked.map(|gate| gate.prompt).unwrap_or_default();
        Ok(Answered { repeated: true, ..self.answered(&branch, given.gate, given.state, prompt)? })
    }

    /// Whether `answer` is the one that was last given on any of `branches`.
    fn is_last_answer(&self, answer: &Answer, log: &Log, branches: &[Str]) -> Result<bool> {
        Ok(last_answer(log, branches, None)?
            .is_some_and(|(branch, last)| self.was_answered_with(&branch, &last, answer)))
    }

    fn was_answered_with(&self, branch: &str, given: &PastAnswer, answer: &Answer) -> bool {
        // The log holds the answer as its type wrote it, which may not be as it was typed.
        let typed = Inbox::of(&self.stored).gate(branch, given.gate).answer().ok().flatten();
        given.event == answer.event || typed.is_some_and(|typed| typed.event() == answer.event)
    }

    fn answered(&self, branch: &Str, gate: Seq, state: StatePath, prompt: String) -> Result<Answered> {
        let running = self.store().is_locked()? || self.stored.queued()?.is_some();
        let (run_id, branch_id) = (self.id().into(), branch.clone());
        Ok(Answered {
            run_id,
            branch_id,
            gate,
            state,
            prompt,
            repeated: false,
            recorded: true,
            running,
            notes: Vec::new(),
        })
    }
}

/// The latest answer on any of `branches`, to `gate` if that is given.
fn last_answer(log: &Log, branches: &[Str], gate: Option<Seq>) -> Result<Option<(Str, PastAnswer)>> {
    let latest = log.fold_each(branches, PastAnswers::default(), PastAnswers::push, |branch, past| {
        let given = past.given.iter().rfind(|given| gate.is_none_or(|gate| gate == given.gate))?;
        Some((branch.clone(), given.clone()))
    })?;
    Ok(latest.into_iter().flatten().max_by_key(|(branch, given)| (given.at, branch == MAIN)))
}

/// The answers in a history, each with the number of its gate.
#[derive(Clone, Default)]
struct PastAnswers {
    asked: std::collections::HashMap<StatePath, Seq>,
    given: Vec<PastAnswer>,
}

#[derive(Clone)]
struct PastAnswer {
    gate: Seq,
    at: Seq,
    state: StatePath,
    event: Event,
}

impl PastAnswers {
    fn push(&mut self, record: &hyperchart::log::Record) {
        let Some(action) = record.fact.action().filter(|action| action.kind == ActionKind::User) else { return };
        let state = action.state.clone();
        match (&record.fact, self.asked.get(&state)) {
            (Fact::Completed { event, .. }, Some(&gate)) => {
                self.given.push(PastAnswer { gate, at: record.seq, state, event: event.clone() })
            }
            _ => _ = self.asked.insert(state, record.seq),
        }
    }
}
