//! What the host tells a live machine.

use super::contract::CheckedEvent;
use super::fold::ReplayError;
use super::job::{Job, JobId};
use super::schedule::Turn;
use super::tree::{Inst, Pending};
use super::{Machine, Outcome};
use crate::Value;
use crate::limits::check_value;
use crate::log::{Fact, Failure, Millis, Pins, StatePath, Usage, Verdict};
use hyperchart_model::chart::SettingKind;
use hyperchart_model::json::describe_guard;

/// News from a job. All but `Session` and `Usage` end it.
#[derive(Clone, Debug)]
pub enum Report {
    /// An action answered.
    Completed {
        /// Its answer.
        event: CheckedEvent,
        /// The files that it left.
        artifacts: Pins,
    },
    /// A guard gave its verdict.
    Judged {
        /// What it said.
        verdict: Verdict,
        /// The files that it left.
        artifacts: Pins,
    },
    /// An action failed. From a guard, this is a rejection.
    Failed(Value),
    /// An action must wait out a rate limit or a quota. This uses up no attempt.
    Parked {
        /// What it was told.
        error: Value,
        /// When to start it again.
        until: Millis,
    },
    /// An agent is about to begin a conversation that this value can find again.
    Session(Value),
    /// An agent spent tokens. This counts even after its job was cancelled.
    Usage(Usage),
}

/// Why a run cannot be retried.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RetryRefused {
    /// There is no failure to clear.
    #[error("the run has not failed")]
    NotFailed,
    /// The chart itself chose to fail, so running anything again would change nothing.
    #[error("the run reached the failed state `{0}`, so there is nothing to run again")]
    FailedState(StatePath),
}

impl Machine {
    /// Takes a job's news, and writes all that it makes due.
    pub fn report(&mut self, job: JobId, report: Report, turn: &mut Turn) {
        if !self.is_wanted(job) && !matches!(report, Report::Usage(_)) {
            return;
        }
        if !matches!(report, Report::Session(_) | Report::Usage(_)) {
            self.pending_mut(job.inst).into_iter().for_each(|pending| pending.job = None);
            self.set_weight(job.inst, 0);
        }
        if let Err(error) = self.write_report(job.inst, report, turn) {
            self.fail(job.inst, error, turn);
        }
        self.advance(turn);
    }

    /// The error is that of the failure to record instead.
    fn write_report(&mut self, inst: Inst, report: Report, turn: &mut Turn) -> Result<(), Value> {
        let action = || self.action_uid(inst);
        let claim = self.pending(inst).and_then(Pending::claim);
        let failure = |error| Failure { origin: self.path(inst), error };
        let guard_index = claim.map_or(0, |claim| claim.guard);
        let guard = || describe_guard(self.program.chart_of(inst.site), self.program.id(inst.site), guard_index);
        if let Report::Failed(value) | Report::Parked { error: value, .. } | Report::Session(value) = &report {
            check_value(value).map_err(|why| format!("a report cannot be recorded: {why}"))?;
        }
        let fact = match (report, claim) {
            (Report::Usage(mut usage), _) => {
                if !usage.cost_usd.is_finite() {
                    (usage.cost_usd, usage.unpriced_calls) = (0.0, usage.unpriced_calls.max(1));
                }
                Fact::Usage { action: action(), usage }
            }
            (Report::Session(session), _) => Fact::Session { action: action(), session },
            (Report::Parked { error, until }, _) => {
                Fact::RetryScheduled { failure: failure(error), at: until, parked: true }
            }
            (Report::Completed { event, artifacts }, None) => {
                Fact::Completed { action: action(), event: event.0, artifacts }
            }
            (Report::Failed(error), None) => match self.next_attempt(inst, turn.now) {
                Some(at) => Fact::RetryScheduled { failure: failure(error), at, parked: false },
                None => return Err(error),
            },
            (Report::Judged { verdict, artifacts }, Some(claim)) => {
                Fact::Validated { action: action(), event: claim.event.clone(), guard: guard(), verdict, artifacts }
            }
            (Report::Failed(error), Some(claim)) => {
                let verdict = Verdict::Rejected { reason: Some(failure(error).message().into()) };
                Fact::Validated {
                    action: action(),
                    event: claim.event.clone(),
                    guard: guard(),
                    verdict,
                    artifacts: Pins::new(),
                }
            }
            (Report::Completed { .. }, Some(_)) | (Report::Judged { .. }, None) => {
                return Err("the host confused the action with its guard".into());
            }
        };
        self.write_about(Some(inst), fact, turn).map_err(|ReplayError(problem)| problem.into())
    }

    /// When `retry` would run the action again, if it has attempts left.
    fn next_attempt(&self, inst: Inst, now: Millis) -> Option<Millis> {
        let (retry, failures) = (self.node(inst).action()?.retry.as_ref()?, self.pending(inst)?.failures);
        let attempts = self.scope(inst).count(SettingKind::Attempts, &retry.attempts).ok()?;
        let first_wait = self.scope(inst).millis(SettingKind::Backoff, &retry.backoff_ms).ok()?;
        let wait = first_wait.saturating_mul(2u64.saturating_pow(failures));
        (failures.saturating_add(1) < attempts).then(|| now.saturating_add(wait))
    }

    /// Whether [`retry`](Self::retry) would work.
    pub fn can_retry(&self) -> Result<(), RetryRefused> {
        let origin = self.failure.as_ref().and_then(|failure| self.named.get(&failure.origin).copied());
        let end = origin.or_else(|| Some(self.final_of(Inst::ROOT).filter(|_| self.failure.is_none())?.0));
        match (self.outcome(), end) {
            (None | Some(Outcome::Complete), _) => Err(RetryRefused::NotFailed),
            (_, Some(end)) if self.is_failed_final(end) => Err(RetryRefused::FailedState(self.path(end))),
            _ => Ok(()),
        }
    }

    /// Clears the run's failure and goes live. Only what failed or was cancelled runs again.
    pub fn retry(&mut self, turn: &mut Turn) -> Result<(), RetryRefused> {
        self.reopen(turn)?;
        self.resume(turn);
        Ok(())
    }

    /// Like [`retry`](Self::retry), but starts nothing until [`resume`](Self::resume).
    pub fn reopen(&mut self, turn: &mut Turn) -> Result<(), RetryRefused> {
        self.can_retry()?;
        self.write(Fact::Reopened, turn).map_err(|_| RetryRefused::NotFailed)
    }

    /// Takes the answer to one of the [`gates`](Self::gates) of a run that has not been resumed, and starts nothing.
    /// No deadline fires meanwhile, so an answer that was given in time still counts.
    pub fn record_answer(
        &mut self,
        gate: &Job,
        event: CheckedEvent,
        artifacts: Pins,
        turn: &mut Turn,
    ) -> Result<(), ReplayError> {
        self.live.get_or_insert_default();
        let inst = gate.id.inst;
        self.write_about(Some(inst), Fact::Completed { action: self.action_uid(inst), event: event.0, artifacts }, turn)
    }
}
