//! Questions for a person, and the way of an answer to the log.
//!
//! An answer is left in `resolution.json`. Whoever holds the run's lock checks it, and either
//! journals it or moves it to `refusal.json` with the reason.

use super::{Follower, Run, Witness, document, names};
use crate::Result;
use crate::jobs::pin_artifacts;
use crate::store::Durability;
use crate::text::quoted;
use crate::workspace::Workspace;
use hyperchart::log::{Event, MAIN, Pins, Seq, StatePath, present};
use hyperchart::machine::{Checked, Job, Machine, Order};
use hyperchart::model::chart::Work;
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

const REQUEST: &str = "request.json";
pub(super) const RESOLUTION: &str = "resolution.json";
pub(super) const REFUSAL: &str = "refusal.json";

/// A question that waits for a person. This is also its `request.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gate {
    /// The run.
    pub run_id: String,
    /// The branch.
    pub branch_id: Str,
    /// The gate's number.
    pub seq_id: Seq,
    /// The state that asks.
    pub state: StatePath,
    /// The question.
    pub prompt: String,
    /// The answers that it takes, the suggested ones first.
    pub choices: Vec<Choice>,
    /// Files that are pinned with the answer, for the person to edit first.
    pub artifacts: Vec<Str>,
    /// Why a guard turned the last answer down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Str>,
}

/// One way to answer a gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    /// The event.
    pub event: Str,
    /// The JSON Schema of the output that must go with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
}

/// Why an answer was not taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum GateError {
    /// Nothing waits for a person.
    #[error("run {0} is not waiting for an answer")]
    NoneOpen(String),
    /// The number is not a gate's, or that gate closed unanswered.
    #[error("gate {gate} is not open; {}", if open.is_empty() { "none is".into() } else { format!("the open ones are {}", listed(open)) })]
    NotOpen {
        /// The number that was given.
        gate: Seq,
        /// The gates that are.
        open: Vec<Gate>,
    },
    /// The answer could be meant for more than one.
    #[error("several gates are open, so choose one: {}", listed(.0))]
    Several(Vec<Gate>),
    /// The gate has another answer.
    #[error("gate {gate} has already been answered with {}; to change that, rewind the run", event.to_value())]
    AlreadyAnswered {
        /// The gate.
        gate: Seq,
        /// Its answer.
        event: Event,
    },
    /// The answer does not fit, and the gate stays open.
    #[error("the answer was not taken: {0}")]
    Refused(String),
    /// The time for an answer ran out while the run was stopped.
    #[error("the deadline of gate {0} has passed; resume the run to go on without an answer")]
    Expired(Seq),
    /// The run's runner is driving other branches.
    #[error("the branch `{0}` is not among those being run; stop the run, then answer")]
    NotDriven(Str),
}

fn listed(gates: &[Gate]) -> String {
    const MOST: usize = 10;
    // Beside a fork's gate, which may have the same number, one on `main` needs its branch named too.
    let has_forks = gates.iter().any(|gate| gate.branch_id != MAIN);
    let one = |gate: &Gate| {
        let branch = if has_forks { format!(" --branch {}", quoted(&gate.branch_id)) } else { String::new() };
        format!("--gate {}{branch} (`{}`)", gate.seq_id, gate.state)
    };
    let more = (gates.len() > MOST).then(|| format!("and {} more", gates.len() - MOST));
    gates.iter().take(MOST).map(one).chain(more).collect::<Vec<_>>().join(", ")
}

#[derive(Serialize, Deserialize)]
pub(super) struct Resolution {
    pub event: Str,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// What the person edited on another machine than the run's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Pins,
}

impl Resolution {
    pub fn event(self) -> Event {
        Event::new(self.event, self.output)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub reason: String,
}

fn prompt_of(job: &Job) -> &str {
    if let Order::User { prompt } = &job.order { prompt } else { "" }
}

impl Gate {
    pub(crate) fn new(run: &Run, branch: &Str, job: &Job) -> Self {
        let suggested = if let Work::User(user) = &job.contract.task().work { &user.options[..] } else { &[] };
        let mut events = job.contract.events();
        events.sort_by_key(|event| suggested.iter().position(|option| option == event).unwrap_or(usize::MAX));
        Self {
            run_id: run.id().into(),
            branch_id: branch.clone(),
            seq_id: job.attempt,
            state: job.state.clone(),
            prompt: prompt_of(job).into(),
            choices: events
                .into_iter()
                .map(|event| Choice { schema: job.contract.output_schema(&event), event })
                .collect(),
            artifacts: job.artifacts.clone(),
            rejection: job
                .rejection
                .as_ref()
                .map(|last| last.reason.clone().unwrap_or("the guard gave no reason".into())),
        }
    }

    pub(super) fn file(&self, name: &str) -> String {
        names::interaction(&self.branch_id, self.seq_id, name)
    }
}

impl<W: Witness> Follower<W> {
    /// The branch's open gates, oldest first.
    pub fn gates(&self) -> Vec<Gate> {
        self.oldest_gates(usize::MAX)
    }

    /// The gate that is open at `state`.
    pub fn gate_at(&self, state: &StatePath) -> Option<Gate> {
        let job = self.machine().job_of(state).filter(|job| self.machine().gate_numbers().contains(&job.attempt))?;
        Some(Gate::new(self.run(), self.branch(), &job))
    }

    /// The first `most` of them.
    pub fn oldest_gates(&self, most: usize) -> Vec<Gate> {
        self.machine().oldest_gates(most).iter().map(|job| Gate::new(self.run(), self.branch(), job)).collect()
    }
}

impl Run {
    /// Writes each gate's `request.json`.
    pub(crate) fn post(&self, gates: &[Gate]) -> Result<()> {
        let requests = gates.iter().map(|gate| Ok((gate.file(REQUEST), document(gate)?)));
        Ok(self.store.put_all(&requests.collect::<Result<Vec<_>>>()?)?)
    }

    /// Whether an answer has been left for each of these gates.
    pub(crate) fn has_answers(&self, branch: &str, gates: &[Job]) -> Result<Vec<bool>> {
        let names: Vec<_> = gates.iter().map(|job| names::interaction(branch, job.attempt, RESOLUTION)).collect();
        Ok(self.store.holds(&names)?)
    }

    /// The answer that has been left for a gate, if it fits. The caller holds the lock, and journals it.
    pub(crate) fn take_answer(
        &self,
        branch: &str,
        job: &Job,
        workspace: &Workspace,
    ) -> Result<Option<(Checked, Pins)>> {
        let name = names::interaction(branch, job.attempt, RESOLUTION);
        let Some(bytes) = self.store.get(&name, 0)?.filter(|bytes| !bytes.is_empty()) else { return Ok(None) };
        let take = |mut given: Resolution| {
            let edits = std::mem::take(&mut given.edits);
            let event = job.contract.check(given.event()).map_err(|refusal| refusal.to_string())?;
            let mut edits = edits.iter().filter(|(path, _)| job.artifacts.contains(path));
            let placed = edits.try_for_each(|(path, pin)| workspace.restore(path, pin).map(drop));
            placed.map(|()| event).map_err(|error| error.to_string())
        };
        let checked = self.parse(RESOLUTION, &bytes).map_err(|error| error.to_string()).and_then(take);
        let reason = match checked {
            Ok(event) => match pin_artifacts(job, workspace)? {
                Ok(pins) => return Ok(Some((event, pins))),
                Err(reason) => reason,
            },
            Err(reason) => reason,
        };
        self.refuse_answer(branch, job.attempt, reason).map(|()| None)
    }

    /// Posts the questions that `edited` words differently from the run's chart, and refuses the answers to
    /// their old wording. The caller holds the lock.
    pub(crate) fn ask_reworded_gates_again(&self, branch: &Str, edited: &Machine) -> Result<()> {
        let mut jobs = edited.gates();
        if jobs.is_empty() {
            return Ok(());
        }
        let asked: HashMap<_, _> =
            self.follow(branch, None)?.gates().into_iter().map(|gate| (gate.seq_id, gate.prompt)).collect();
        jobs.retain(|job| asked.get(&job.attempt).is_some_and(|was| *was != prompt_of(job)));
        let gates: Vec<_> = jobs.iter().map(|job| Gate::new(self, branch, job)).collect();
        for (gate, _) in gates.iter().zip(self.has_answers(branch, &jobs)?).filter(|(_, has)| *has) {
            let reason = format!("the chart was edited, so answer again; the question now reads: {}", gate.prompt);
            self.refuse_answer(branch, gate.seq_id, reason)?;
        }
        self.post(&gates)
    }

    fn refuse_answer(&self, branch: &str, gate: Seq, reason: String) -> Result<()> {
        self.write(&names::interaction(branch, gate, REFUSAL), &Refusal { reason }, Durability::Cached)?;
        self.forget_answer(branch, gate)
    }

    /// Drops an answer that the run must not take again.
    pub(crate) fn forget_answer(&self, branch: &str, gate: Seq) -> Result<()> {
        Ok(self.store.remove(&names::interaction(branch, gate, RESOLUTION))?)
    }
}
