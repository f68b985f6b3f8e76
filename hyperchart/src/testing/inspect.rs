//! What a test can see of a run.

use super::Sim;
use crate::log::{Record, Seq};
use crate::machine::{AgentChoices, Job, Machine, MergeCommit, Outcome, WorkSpec};
use crate::{Chart, Value};
use serde::de::DeserializeOwned;
use std::time::Duration;

impl<C: Chart> Sim<C> {
    /// The output of a run that has completed.
    #[track_caller]
    pub fn output(&self) -> C::Output {
        if self.outcome() != Some(Outcome::Complete) {
            self.stuck("the run has not completed");
        }
        self.decoded("the output", &self.machine.output().cloned().unwrap_or_default())
    }
}

impl<C> Sim<C> {
    /// The states whose action or guard waits for the test, sorted.
    pub fn pending(&self) -> Vec<String> {
        let mut states: Vec<_> = self.jobs.iter().map(|job| job.state.to_string()).collect();
        states.sort_unstable();
        states
    }

    /// The active leaves, in the chart's order. Actors' states are not among them.
    pub fn active(&self) -> Vec<String> {
        self.machine.active().iter().map(ToString::to_string).collect()
    }

    /// How the run ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        self.machine.outcome()
    }

    /// The message of the failure that ended the run.
    pub fn error(&self) -> Option<String> {
        self.machine.failure().map(|failure| failure.message())
    }

    /// The latest result of a state.
    #[track_caller]
    pub fn result<T: DeserializeOwned>(&self, state: &str) -> T {
        match self.machine.result(&state.into()) {
            Some(result) => self.decoded(&format!("the result of `{state}`"), result),
            None => self.stuck(format_args!("`{state}` has given no result")),
        }
    }

    /// How often an action has been visited. Retries and rejections are part of one visit.
    pub fn visits(&self, state: &str) -> u32 {
        self.machine.visits(&state.into())
    }

    /// A pending agent's task, a person's question, or a merge's commit message.
    #[track_caller]
    pub fn prompt(&self, state: &str) -> &str {
        match &self.job(state).work {
            WorkSpec::Agent { task: Some(text), .. } | WorkSpec::User { prompt: text } => text,
            WorkSpec::Merge(merge) if let MergeCommit::One(message) = &merge.commit => message,
            _ => self.stuck(format_args!("`{state}` has no prompt")),
        }
    }

    /// The model, the thinking level and the client that a pending agent's state asks for.
    #[track_caller]
    pub fn choices(&self, state: &str) -> &AgentChoices {
        match &self.job(state).work {
            WorkSpec::Agent { choices, .. } => choices,
            _ => self.stuck(format_args!("`{state}` runs no agent")),
        }
    }

    /// The program and the arguments of a pending script or script guard.
    #[track_caller]
    pub fn command(&self, state: &str) -> &[String] {
        match self.work(state) {
            WorkSpec::Script { run, .. } => run,
            _ => self.stuck(format_args!("`{state}` runs no script")),
        }
    }

    /// A variable that the chart sets for a pending script or script guard.
    #[track_caller]
    pub fn env(&self, state: &str, name: &str) -> String {
        let WorkSpec::Script { env, .. } = self.work(state) else {
            self.stuck(format_args!("`{state}` runs no script"));
        };
        let Some((_, value)) = env.iter().find(|(known, _)| known == name) else {
            let names: Vec<_> = env.iter().map(|(known, _)| known).collect();
            self.stuck(format_args!("`{state}` sets no variable `{name}`; it sets {names:?}"));
        };
        self.operand(self.job(state), value).to_text()
    }

    /// The arguments of a pending `fn` state or `fn` guard, as a tuple and without `cx`.
    #[track_caller]
    pub fn args<T: DeserializeOwned>(&self, state: &str) -> T {
        match self.work(state) {
            WorkSpec::Function { args } => {
                self.decoded(&format!("the arguments of `{state}`"), &self.operands(self.job(state), args).into())
            }
            _ => self.stuck(format_args!("`{state}` calls no function")),
        }
    }

    /// What is to run at `state`. For a merge that is its first guard.
    #[track_caller]
    fn work(&self, state: &str) -> &WorkSpec {
        match &self.job(state).work {
            WorkSpec::Merge(merge) if let Some(guard) = merge.guards.first() => &guard.work,
            work => work,
        }
    }

    /// Everything that a pending action was given or, once it has answered, its guard.
    #[track_caller]
    pub fn job(&self, state: &str) -> &Job {
        match self.jobs.iter().find(|job| job.state.as_str() == state) {
            Some(job) => job,
            None => self.stuck(format_args!("`{state}` is not pending")),
        }
    }

    /// The run's history.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The number of the last record.
    pub fn head(&self) -> Seq {
        self.machine.head().unwrap_or(0)
    }

    /// The virtual time since the run began.
    pub fn elapsed(&self) -> Duration {
        Duration::from_millis(self.now.saturating_sub(self.records.first().map_or(0, |first| first.time)))
    }

    /// The machine, for its views.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    #[track_caller]
    fn decoded<T: DeserializeOwned>(&self, what: &str, value: &Value) -> T {
        match value.decode() {
            Ok(decoded) => decoded,
            Err(error) => self.stuck(format_args!("{what} is no `{}`: {error}", std::any::type_name::<T>())),
        }
    }
}
