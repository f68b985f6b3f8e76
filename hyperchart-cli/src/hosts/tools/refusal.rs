//! Why a tool did nothing, and what the model should do next.

use crate::hosts::digest::clipped;
use hyperchart::model::value::ValueError;
use hyperchart_runner::internal::text::printable;
use hyperchart_runner::run::GateError;
use hyperchart_runner::{Error, NextStep, RunOption, SourceError};

/// In characters. A compiler's errors fit, and a runaway message does not fill the model's context.
const LONGEST: usize = 60_000;

pub(super) const CHART_CHANGED: &str =
    "Undo the edit, or call rewind with to: \"compatible\", which drops the work that no longer fits, and then run.";
const NO_RUNS: &str = "Call run with a chartPath to start one.";
const OTHERWISE: &str = "Fix what the message names and call again, or tell the person if you cannot.";

/// Why a tool did nothing, and what the model should do next.
#[derive(Debug, thiserror::Error)]
#[error("{problem}\n\nNext: {next}")]
pub(crate) struct Refusal {
    pub problem: String,
    next: &'static str,
}

impl Refusal {
    pub fn new(problem: impl AsRef<str>, next: &'static str) -> Self {
        Self { problem: clipped(printable(problem.as_ref()).trim(), LONGEST), next }
    }

    pub(super) fn parameters(error: ValueError) -> Self {
        Self::new(format!("the parameters are not valid: {error}"), "Correct them and call again.")
    }

    /// An error, with the advice for `next` if a tool can do that.
    pub(super) fn advising(problem: &str, next: Option<NextStep>, otherwise: &'static str) -> Self {
        let next = match next {
            Some(NextStep::List) if otherwise != NO_RUNS => "Call list to see this project's runs.",
            Some(NextStep::Stop { .. }) => "The run is running. If it must be changed, call stop first.",
            Some(NextStep::RewindToFit { .. }) => CHART_CHANGED,
            Some(NextStep::RewindToState { .. }) => "Call rewind with the state to go back to, and start: true.",
            _ => otherwise,
        };
        Self::new(problem, next)
    }
}

/// An error's message, with the parameter that would get round it.
fn explain(error: &Error) -> String {
    match error.option() {
        Some(RunOption::Chart) => format!("{error} with run's chartPath"),
        Some(RunOption::Agent) => format!("{error} with run's agent"),
        Some(RunOption::Replies) => format!("{error} with run's replies"),
        // No tool has a parameter for the others.
        Some(_) => format!("{} in a shell command", hyperchart_runner::cli::explain(error)),
        None => error.to_string(),
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let otherwise = match &error {
            Error::Gate(GateError::Refused(_)) => {
                "The gate is still open. Fit the person's answer to one of its choices, asking them for anything \
                 that is missing, and call respond again."
            }
            Error::Gate(GateError::AlreadyAnswered { .. }) => {
                "Tell the person that it was answered elsewhere, and with what. Call run_inspect to see how the run \
                 stands now."
            }
            Error::Gate(_) | Error::Signal(_) | Error::Steer(_) | Error::Retry { .. } | Error::Rewind(_) => {
                "Call run_inspect to see how the run stands now."
            }
            Error::History(_) => "Call branches to see the run's branches and their last records.",
            Error::NoRuns(_) => NO_RUNS,
            Error::Source(SourceError::Conflict { .. }) => {
                "Tell the person which files conflict. Call diff to see what the branch did to them."
            }
            _ => OTHERWISE,
        };
        Self::advising(&explain(&error), error.next_step(), otherwise)
    }
}
