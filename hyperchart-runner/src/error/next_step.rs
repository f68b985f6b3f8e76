//! What a person should do next, as data that each front end puts into its own words.

use super::{AgentError, Error, GateError, KeyError};
use crate::events::Gate;
use crate::form::Input;
use crate::store::StoreError;
use crate::text::quoted;
use hyperchart::Str;
use hyperchart::log::{MAIN, Seq};
use hyperchart::machine::{Machine, RetryRefused, WaitView};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The operation that would help now. It displays as a command, without the program's name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(tag = "do", rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "`run` is a run's id, and `branch` one of its branches")]
pub enum NextStep {
    /// See which runs there are.
    List,
    /// See how the branch stands.
    Status { run: String, branch: Str },
    /// Read what the run did.
    Log { run: String },
    /// Read what the branch has changed in the source.
    Diff { run: String, branch: Str },
    /// Bring the work of a branch that has a checkout of its own into the user's directory.
    Apply { run: String, branch: Str },
    /// Stop the run, which another process has.
    Stop { run: String },
    /// Go on with the branch.
    Resume { run: String, branch: Str },
    /// Clear the branch's failure, and go on.
    Retry { run: String, branch: Str },
    /// Delete the run, and the files and the work that only it has.
    DeleteAnyway { run: String },
    /// Go back to a state of the person's choice.
    RewindToState { run: String, branch: Str },
    /// Go back as far as an edited chart needs.
    RewindToFit { run: String, branch: Str },
    /// Make record `head` the branch's head again.
    UndoRewind { run: String, branch: Str, head: Seq },
    /// Answer a gate. Whatever is absent is the person's to choose; `output` is JSON, or a sketch of it.
    Respond { run: String, branch: Str, gate: Option<Seq>, event: Option<Str>, output: Option<String> },
    /// Send a signal that a state waits for. `data` is JSON, or a sketch of it.
    Signal { run: String, branch: Str, name: Str, subject: Option<Str>, data: Option<String> },
}

/// The choice that would get round an error. Its message ends so that ` with NAME` can follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunOption {
    /// Where the steps work.
    WorkDir,
    /// Where the run's own files go.
    RunDir,
    /// The chart to go on with.
    Chart,
    /// The coding agent.
    Agent,
    /// Canned replies.
    Replies,
    /// Confining nothing.
    NoSandbox,
}

impl NextStep {
    /// Seeing how `branch` of `run` stands.
    pub fn status(run: &str, branch: &str) -> Self {
        Self::Status { run: run.into(), branch: branch.into() }
    }

    /// Going on with `branch` of `run`.
    pub fn resume(run: &str, branch: &str) -> Self {
        Self::Resume { run: run.into(), branch: branch.into() }
    }

    /// Answering `gate` with `event`.
    pub fn respond(gate: &Gate, event: &Str, output: Option<String>) -> Self {
        Self::Respond {
            run: gate.run_id.clone(),
            branch: gate.branch_id.clone(),
            gate: Some(gate.seq_id),
            event: Some(event.clone()),
            output,
        }
    }

    /// Sending the signal `name` to `wait`, which is a state of `machine`.
    pub fn signal(run: &str, branch: &str, machine: &Machine, wait: &WaitView, name: &Str) -> Self {
        let declared = machine.program().signals().find(|declared| declared.name == *name);
        let data = declared.and_then(|declared| declared.payload.as_ref()).map(|ty| Input::of(&ty.schema()).sketch());
        Self::Signal { run: run.into(), branch: branch.into(), name: name.clone(), subject: wait.subject.clone(), data }
    }

    /// What gets a failed branch going again.
    pub fn after_failure(run: &str, branch: &str, machine: &Machine) -> Self {
        let (run, branch) = (run.into(), branch.into());
        if machine.can_retry().is_ok() { Self::Retry { run, branch } } else { Self::RewindToState { run, branch } }
    }

    /// The command, with the run called what `address` makes of its id.
    pub fn command(&self, address: impl FnOnce(&str) -> String) -> String {
        let (command, run, branch, rest) = match self {
            Self::List => return "list".into(),
            Self::Status { run, branch } => ("status", run, Some(branch), String::new()),
            Self::Log { run } => ("log", run, None, String::new()),
            Self::Diff { run, branch } => ("diff", run, Some(branch), String::new()),
            Self::Apply { run, branch } => ("apply", run, Some(branch), String::new()),
            Self::Stop { run } => ("stop", run, None, String::new()),
            Self::Resume { run, branch } => ("resume", run, Some(branch), String::new()),
            Self::Retry { run, branch } => ("retry", run, Some(branch), String::new()),
            Self::DeleteAnyway { run } => ("delete", run, None, " --yes".into()),
            Self::RewindToState { run, branch } => ("rewind", run, Some(branch), " --state STATE".into()),
            Self::RewindToFit { run, branch } => ("rewind", run, Some(branch), " --compatible".into()),
            Self::UndoRewind { run, branch, head } => ("rewind", run, Some(branch), format!(" --at {head} --after")),
            Self::Signal { run, branch, name, subject, data } => {
                let subject = subject.as_ref().map(|subject| format!(" --for {}", quoted(subject)));
                let data = data.as_ref().map(|data| format!(" --data {}", quoted(data)));
                let rest = format!(" {}{}{}", quoted(name), subject.unwrap_or_default(), data.unwrap_or_default());
                ("signal", run, Some(branch), rest)
            }
            Self::Respond { run, branch, gate, event, .. } => {
                let event = quoted(event.as_deref().unwrap_or("EVENT"));
                let gate = gate.map_or("SEQ".into(), |gate| gate.to_string());
                ("respond", run, Some(branch), format!(" {event} --gate {gate}"))
            }
        };
        let mut line = format!("{command} {}{rest}", address(run));
        if let Some(branch) = branch.filter(|branch| **branch != MAIN) {
            line += &format!(" --branch {}", quoted(branch));
        }
        if let Self::Respond { output: Some(output), .. } = self {
            line += &format!(" --output {}", quoted(output));
        }
        line
    }
}

impl fmt::Display for NextStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.command(str::to_owned))
    }
}

impl Error {
    /// The operation that would help.
    pub fn next_step(&self) -> Option<NextStep> {
        Some(match self {
            Self::Store(StoreError::Locked(run)) | Self::ForeignRunner { run, .. } => {
                NextStep::Stop { run: run.clone() }
            }
            Self::Store(StoreError::NoSuchRun(_)) | Self::AmbiguousRun { .. } | Self::NoRuns(_) => NextStep::List,
            Self::HoldsSavedFiles { run, .. } | Self::HoldsUnappliedWork { run, .. } => {
                NextStep::DeleteAnyway { run: run.clone() }
            }
            Self::Key(KeyError::Unknown(_)) => NextStep::List,
            Self::Key(
                KeyError::Started { run, .. }
                | KeyError::Unconfirmed { run, .. }
                | KeyError::OtherArguments { run, .. },
            ) => NextStep::status(run, MAIN),
            Self::Incompatible { run, branch, .. } => {
                NextStep::RewindToFit { run: run.clone(), branch: branch.clone() }
            }
            Self::Retry { run, reason: RetryRefused::FailedState(_) } => {
                NextStep::RewindToState { run: run.clone(), branch: MAIN.into() }
            }
            Self::Gate(GateError::Repeated { event, gate }) => {
                NextStep::respond(gate, &event.name, event.output.as_ref().map(ToString::to_string))
            }
            Self::Delegated { next, .. } => return next.as_deref().cloned(),
            _ => return None,
        })
    }

    /// The choice that would get round it.
    pub fn option(&self) -> Option<RunOption> {
        Some(match self {
            Self::WorkDir { .. } => RunOption::WorkDir,
            Self::RunDirHoldsProject(_) => RunOption::RunDir,
            Self::NoSandbox { .. } => RunOption::NoSandbox,
            Self::NoChart(_) | Self::NoProgram { program: Some(_), .. } => RunOption::Chart,
            Self::Agent(AgentError::UnknownClient { .. }) => RunOption::Agent,
            Self::Agent(AgentError::NoneInstalled(_)) => RunOption::Replies,
            _ => return None,
        })
    }
}
