//! Playing the part of actions and guards.

use super::{Sim, encoded};
use crate::log::{Event, Usage, Verdict};
use crate::machine::{Job, Refusal, Report};
use crate::{Str, Value};
use hyperchart_model::chart::{Merge, Reply};
use hyperchart_model::value::ValueError;
use serde::Serialize;

/// Why an answer was not taken. The run is as it was.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum AnswerError {
    /// The event or its output is not what the state takes.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// An artifact with a type has no content.
    #[error("its artifact `{0}` has no content; `write` it first")]
    MissingArtifact(Str),
    /// An artifact's content is not of its type.
    #[error("its artifact `{name}` does not fit: {error}")]
    BadArtifact {
        /// The artifact.
        name: Str,
        /// How it does not fit.
        error: ValueError,
    },
}

/// The event that a state's typed reply stands for.
pub(super) fn event_for(job: &Job, reply: Value) -> Result<Event, String> {
    let contract = &job.contract;
    let output = match &contract.task().reply {
        Reply::Event(_) => {
            return Event::from_value(&reply).ok_or_else(|| format!("it takes a variant of its enum, not {reply}"));
        }
        Reply::Any if reply == Value::Null => None,
        _ => Some(reply),
    };
    let name = contract.implicit_event();
    let name = name.ok_or_else(|| format!("name one of its events with `emit_with`: {}", contract.events().join(", ")));
    Ok(Event::new(name?, output))
}

impl<C> Sim<C> {
    /// Answers a state with its reply: a variant for a `match`, or else the value for its only `on`.
    #[track_caller]
    pub fn reply(&mut self, state: &str, reply: impl Serialize) -> &mut Self {
        match event_for(self.action(state), encoded(&reply)) {
            Ok(event) => self.answer(state, event),
            Err(problem) => self.stuck(format_args!("`{state}` cannot take the reply: {problem}")),
        }
    }

    /// Answers a state with an event that has no output.
    #[track_caller]
    pub fn emit(&mut self, state: &str, event: &str) -> &mut Self {
        self.answer(state, Event::new(event, None))
    }

    /// Answers a state with an event and its output.
    #[track_caller]
    pub fn emit_with(&mut self, state: &str, event: &str, output: impl Serialize) -> &mut Self {
        self.answer(state, Event::new(event, Some(encoded(&output))))
    }

    #[track_caller]
    fn answer(&mut self, state: &str, event: Event) -> &mut Self {
        if let Err(error) = self.try_answer(state, event) {
            self.stuck(format_args!("`{state}` refused the answer: {error}"));
        }
        self
    }

    /// Answers a state, or says why a real run would not take the answer.
    #[track_caller]
    pub fn try_answer(&mut self, state: &str, event: Event) -> Result<(), AnswerError> {
        let job = self.action(state).clone();
        let event = job.contract.check(event)?;
        let artifacts = self.files.pin(&job)?;
        if event.name == Merge::MERGED {
            self.land_edits(&job);
        }
        let report = Report::Completed { event, artifacts };
        self.report(state, report);
        Ok(())
    }

    /// Fails a state's action, so that its `retry` or a `catch` applies or the run ends.
    #[track_caller]
    pub fn fail(&mut self, state: &str, error: &str) -> &mut Self {
        self.action(state);
        self.report(state, Report::Failed(error.into()))
    }

    /// Has a script exit with a status other than 0, having printed `output`. With no `exit` arm for it, it fails.
    #[track_caller]
    pub fn exit(&mut self, state: &str, status: u8, output: &str) -> &mut Self {
        if status == 0 {
            self.stuck(format_args!("status 0 is success; `reply` to `{state}`, or `emit` its event"));
        }
        let report = match self.action(state).contract.exit(status.into(), output) {
            Some(event) => Report::Completed { event, artifacts: Vec::new() },
            None => Report::Failed(Value::object([("code", u32::from(status).into()), ("stderr", output.into())])),
        };
        self.report(state, report)
    }

    /// Has a pending agent spend so many dollars, which `cost()` counts.
    #[track_caller]
    pub fn spend(&mut self, state: &str, dollars: f64) -> &mut Self {
        let (id, usage) = (self.action(state).id, Usage { cost_usd: dollars, ..Usage::default() });
        self.turn(|machine, turn| machine.report(id, Report::Usage(usage), turn));
        self
    }

    /// Has the guard whose turn it is accept a state's answer.
    #[track_caller]
    pub fn accept(&mut self, state: &str) -> &mut Self {
        let guard = self.guard(state).clone();
        match self.files.pin(&guard) {
            Ok(artifacts) => self.report(state, Report::Judged { verdict: Verdict::Accepted, artifacts }),
            Err(error) => self.stuck(format_args!("the guard of `{state}` cannot accept: {error}")),
        }
    }

    /// Has the guard whose turn it is reject a state's answer.
    #[track_caller]
    pub fn reject(&mut self, state: &str, reason: &str) -> &mut Self {
        self.guard(state);
        let verdict = Verdict::Rejected { reason: Some(reason.into()) };
        self.report(state, Report::Judged { verdict, artifacts: Vec::new() })
    }

    /// Ends the job at `state`.
    pub(super) fn report(&mut self, state: &str, report: Report) -> &mut Self {
        let id = self.job(state).id;
        self.jobs.retain(|job| job.id != id);
        self.turn(|machine, turn| machine.report(id, report, turn));
        self
    }

    #[track_caller]
    fn action(&self, state: &str) -> &Job {
        match self.job(state) {
            job if job.claim.is_none() => job,
            _ => self.stuck(format_args!("`{state}` has answered, and its guard must `accept` or `reject`")),
        }
    }

    #[track_caller]
    fn guard(&self, state: &str) -> &Job {
        match self.job(state) {
            job if job.claim.is_some() => job,
            _ => self.stuck(format_args!("`{state}` has no answer for a guard to judge")),
        }
    }
}
