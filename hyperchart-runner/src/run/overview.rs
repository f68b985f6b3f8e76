//! The view model: how a branch stands, why, and what would help.
//!
//! The command line, `top`, MCP and the inspector each put an [`Overview`] into their own words. None of them works any
//! of this out again, so they cannot disagree.

use super::waiting::first_signal_wait;
use super::{Follower, Gate, LiveCheckout, Observer, Run, RunState, Waiting};
use crate::clock;
use crate::error::{NextStep, Result};
use crate::inbox::Inbox;
use hyperchart::log::{Millis, Seq, StatePath, Usage};
use hyperchart::machine::{Job, Machine, Notice, Outcome};
use hyperchart::{Str, Value};
use serde::Serialize;
use std::path::PathBuf;

/// Why an unfinished branch has no runner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum StopCause {
    /// A person stopped it or rewound it.
    Requested,
    /// Its runner stopped for a reason of its own, such as a budget that is used up.
    ByItself,
    /// Its runner was killed, or its machine went down.
    Died,
    /// It could only wait, and its runner had been told not to.
    LeftToWait,
    /// The run's last runner did not drive this branch, as with a fork that has not been resumed.
    NotDriven,
}

impl StopCause {
    /// The cause as a clause, such as `its runner died`.
    pub fn description(self) -> &'static str {
        match self {
            Self::Requested => "it was stopped or rewound",
            Self::ByItself => "it stopped by itself",
            Self::Died => "its runner died",
            Self::LeftToWait => "its runner left when it could only wait",
            Self::NotDriven => "it has not been resumed",
        }
    }
}

/// Whether anyone is working on a branch and, if not, why.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Condition {
    /// How the branch stands.
    pub state: RunState,
    /// Whether an answer is all that it needs to go on. A branch that was stopped with a gate open does not.
    pub needs_answer: bool,
    /// Whether a `wait` takes signals now.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_signal: bool,
    /// Why it is stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_cause: Option<StopCause>,
    /// What its runner said, if it stopped by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    /// When a server would resume it for a timer, if it was left to wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wake_at: Option<Millis>,
    /// What it waits for, if it is left to workers and has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<Waiting>,
}

impl Condition {
    /// Why it is stopped, as a clause.
    pub fn why_stopped(&self) -> Option<&str> {
        self.stop_reason.as_deref().or(self.stop_cause.map(StopCause::description))
    }
}

/// An open gate, and whether it can still be answered.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Question {
    /// The gate.
    #[serde(flatten)]
    pub gate: Gate,
    /// The record that began the visit. It stays the same when a guard rejects an answer and the gate opens again.
    pub visit: Seq,
    /// When the gate closes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Millis>,
    /// Whether that time has passed while the run was stopped, so that it times out when it is resumed.
    pub is_expired: bool,
    /// The event of an answer that has been given, and waits for the run's program to take it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_answer: Option<Str>,
}

impl Question {
    /// Why an answer would not be taken, as a clause.
    pub fn why_closed(&self) -> Option<String> {
        match &self.held_answer {
            Some(event) => Some(format!("it has the answer {event}, which is kept until the run is resumed")),
            None if self.is_expired => Some("its deadline has passed, so it times out when the run is resumed".into()),
            None => None,
        }
    }
}

/// Where and why a branch failed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FailureSummary {
    /// The state that failed, or the `failed` state that was reached.
    pub state: StatePath,
    /// The error. A `failed` state has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// An agent that is at work, and has given no sign of that for a while.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SilentAgent {
    /// Its state.
    pub state: StatePath,
    /// When it last did anything.
    pub silent_since: Millis,
}

/// An agent that has done nothing for this long counts as silent.
const SILENCE: Millis = 2_000;

/// What every front end says first about a branch. Its size does not grow with the run.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Overview {
    /// The run.
    pub run_id: String,
    /// Its chart.
    pub chart_id: Str,
    /// The key that the run was started with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The branch.
    pub branch: Str,
    /// The last record that is covered; 0 if there is none.
    pub at: Seq,
    /// How the branch stands now, even if an earlier record is being looked at.
    #[serde(flatten)]
    pub condition: Condition,
    /// How it had ended by that record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// How many gates are open. [`Follower::questions`] gives them.
    pub gate_count: usize,
    /// Where and why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<FailureSummary>,
    /// Whether `retry` would reopen it.
    pub can_retry: bool,
    /// The value of its final state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// What its final state tells the person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<Notice>,
    /// What agents have spent in the branch's history.
    pub usage: Usage,
    /// What they have spent in the whole run: on every branch, and in history that was rewound.
    pub run_usage: Usage,
    /// How many of its agents' tool calls a rule, a hook or the sandbox has denied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denials: Option<u64>,
    /// Its agents that are silent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub silent_agents: Vec<SilentAgent>,
    /// Where the run's own files are.
    pub run_dir: PathBuf,
    /// Where the branch works.
    pub work_dir: PathBuf,
    /// Its own checkouts whose owners are at work.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkouts: Vec<LiveCheckout>,
    /// Set if no chart that the run has had explains the whole history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Set by [`Overview::check_fit`] if the chart has been edited so that the branch cannot go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub misfit: Option<String>,
    /// Why the notifier has not taken some of the run's notices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notifier_problem: Option<String>,
    /// What would get it going, if it needs a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_step: Option<NextStep>,
}

impl Overview {
    /// Finds out whether a branch that could go on still fits its chart. That may start the chart's program.
    pub fn check_fit(&mut self, run: &Run) {
        if self.condition.state == RunState::Stopped || self.can_retry {
            self.misfit = run.misfit(&self.branch);
        }
        if self.misfit.is_some() {
            self.next_step = Some(NextStep::RewindToFit { run: self.run_id.clone(), branch: self.branch.clone() });
        }
    }
}

impl Run {
    /// How the branch whose history `machine` has folded stands.
    pub(super) fn condition(&self, branch: &Str, machine: &Machine) -> Result<Condition> {
        let state = self.state(branch, machine.outcome())?;
        let oldest_gate = machine.oldest_gates(1).pop();
        let mut condition = Condition { state, waiting: self.waiting(state, machine)?, ..Condition::default() };
        condition.awaits_signal = first_signal_wait(machine).is_some();
        if state == RunState::Stopped {
            let (cause, reason) = self.why_stopped(branch, oldest_gate.is_some())?;
            condition.stop_cause = Some(cause);
            condition.stop_reason = reason;
            if cause == StopCause::LeftToWait {
                condition.wake_at = self.runner_status().and_then(|last| last.wake_at);
            }
        }
        let can_be_answered = |job: &Job| self.question(branch, machine, job, state).why_closed().is_none();
        let is_attended = match state {
            RunState::Stopped => condition.stop_cause == Some(StopCause::LeftToWait),
            RunState::Stopping => false,
            _ => true,
        };
        condition.needs_answer = is_attended && oldest_gate.as_ref().is_some_and(can_be_answered);
        Ok(condition)
    }

    fn why_stopped(&self, branch: &Str, has_gates: bool) -> Result<(StopCause, Option<String>)> {
        let last = self.runner_status().unwrap_or_default();
        let was_driven = last.branch_ids.contains(branch) || last.driven_branch_ids.contains(branch);
        let cause = match last.left_to_wait {
            _ if was_driven && last.reason.is_some() => return Ok((StopCause::ByItself, last.reason)),
            Some(false) if was_driven => StopCause::Requested,
            _ if !was_driven && !last.run_id.is_empty() => StopCause::NotDriven,
            _ if self.was_asked_to_stop()? => StopCause::Requested,
            _ if last.state.is_live() => StopCause::Died,
            Some(true) if last.waiting_branch_ids.contains(branch) => StopCause::LeftToWait,
            Some(_) => StopCause::Requested,
            // An older runner did not say, and left by itself only at a gate.
            _ if has_gates => StopCause::LeftToWait,
            _ => StopCause::Requested,
        };
        Ok((cause, None))
    }

    fn question(&self, branch: &Str, machine: &Machine, job: &Job, state: RunState) -> Question {
        // A runner takes an answer, and fires a deadline, within moments.
        let has_runner = state.is_live();
        let inbox = Inbox::of(&self.stored);
        let held = if has_runner { None } else { inbox.gate(branch, job.attempt).answer().ok().flatten() };
        let visit = machine.instance(&job.state).and_then(|instance| machine.open_visit(instance));
        Question {
            gate: self.gate(branch, machine, job),
            visit: visit.unwrap_or(job.attempt),
            deadline: job.deadline,
            is_expired: !has_runner && job.deadline.is_some_and(|deadline| deadline <= clock::now()),
            held_answer: held.map(|answer| answer.event),
        }
    }

    /// The signal that would resume a stopped branch, if it needs one to get any further.
    fn awaited_signal(&self, branch: &Str, machine: &Machine, condition: &Condition) -> Option<NextStep> {
        let is_in_time = condition.wake_at.is_none_or(|wake| wake > clock::now());
        if condition.stop_cause != Some(StopCause::LeftToWait) || !is_in_time {
            return None;
        }
        let wait = first_signal_wait(machine)?;
        let has_come = machine
            .kept_signals()
            .any(|kept| wait.signals.contains(&kept.name) && (wait.subject.is_none() || wait.subject == kept.subject));
        let name = wait.signals.first().filter(|_| !has_come)?;
        Some(NextStep::signal(self.id(), branch, machine, &wait, name))
    }

    /// `run_usage` is what the whole run has spent.
    pub(super) fn overview(
        &self,
        branch: &Str,
        machine: &Machine,
        condition: Condition,
        work_dir: PathBuf,
        run_usage: Usage,
    ) -> Overview {
        if machine.outcome().is_some() {
            // Its notice and its output may name patches, and are shown without them if need be.
            _ = self.fetch_exports(branch, || crate::workspace::shown_exports(machine));
        }
        let failure = match machine.failure() {
            Some(failure) => Some(FailureSummary { state: failure.origin.clone(), message: Some(failure.message()) }),
            None if machine.outcome() == Some(Outcome::Failed) => {
                machine.active().pop().map(|state| FailureSummary { state, message: None })
            }
            None => None,
        };
        let gates = machine.gate_numbers();
        let next_step = match condition.state {
            RunState::Failed => Some(NextStep::after_failure(self.id(), branch, machine)),
            _ if condition.needs_answer => Some(NextStep::Respond {
                run: self.id().into(),
                branch: branch.clone(),
                gate: if let [only] = gates[..] { Some(only) } else { None },
                event: None,
                output: None,
            }),
            RunState::Stopped => Some(
                self.awaited_signal(branch, machine, &condition).unwrap_or_else(|| NextStep::resume(self.id(), branch)),
            ),
            _ => None,
        };
        let progress =
            if machine.program().has_agents() { self.progress().unwrap_or_default() } else { Default::default() };
        let silent =
            progress.live().filter(|it| it.branch_id == *branch && it.last_activity_at + SILENCE <= clock::now());
        Overview {
            denials: progress.denials.get(branch).copied(),
            silent_agents: silent
                .map(|it| SilentAgent { state: it.state.clone(), silent_since: it.last_activity_at })
                .collect(),
            run_id: self.id().into(),
            chart_id: machine.program().chart().id.clone(),
            key: self.meta().ok().and_then(|meta| meta.key),
            branch: branch.clone(),
            at: machine.head().unwrap_or(0),
            condition,
            outcome: machine.outcome(),
            gate_count: gates.len(),
            failure,
            can_retry: machine.can_retry().is_ok(),
            output: machine.output().cloned(),
            notice: machine.notice(),
            usage: machine.usage(),
            run_usage,
            run_dir: self.dir().into(),
            work_dir,
            checkouts: self.checkouts(branch, machine),
            warning: None,
            misfit: None,
            notifier_problem: self.notifier_problem(),
            next_step,
        }
    }
}

impl<W: Observer> Follower<W> {
    /// Whether anyone is working on the branch and, if not, why.
    pub fn condition(&self) -> Result<Condition> {
        self.run().condition(self.branch(), self.machine())
    }

    /// How the branch stands, as far as its log has been read.
    pub fn overview(&self) -> Result<Overview> {
        self.overview_at(self.machine(), self.condition()?)
    }

    /// The same for an earlier point of its history, up to which `machine` has been folded.
    pub fn overview_at(&self, machine: &Machine, condition: Condition) -> Result<Overview> {
        let work_dir = self.run().work_dir(self.log().index().branch(self.branch())?)?;
        let overview = self.run().overview(self.branch(), machine, condition, work_dir, self.spent());
        Ok(Overview { warning: self.warning().map(str::to_owned), ..overview })
    }

    /// The oldest `most` of its open gates. `state` is how the branch stands.
    pub fn questions(&self, state: RunState, most: usize) -> Vec<Question> {
        let jobs = self.machine().oldest_gates(most);
        jobs.iter().map(|job| self.run().question(self.branch(), self.machine(), job, state)).collect()
    }

    /// The gate that is open at `path`.
    pub fn question_at(&self, state: RunState, path: &StatePath) -> Option<Question> {
        let job = self.machine().job_of(path)?;
        let is_open = self.machine().gate_numbers().contains(&job.attempt);
        is_open.then(|| self.run().question(self.branch(), self.machine(), &job, state))
    }
}
