//! Why a tool did nothing, and what the model should do next.

use crate::hosts::digest::clipped;
use hyperchart::model::value::ValueError;
use hyperchart_runner::Error;
use hyperchart_runner::run::GateError;
use hyperchart_runner::text::printable;

/// In characters. A compiler's errors fit, and a runaway message does not fill the model's context.
const LONGEST: usize = 60_000;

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

    /// The error of a command line, which may have suggested the command `next`.
    pub(super) fn of_command(problem: &str, next: Option<&str>, otherwise: &'static str) -> Self {
        let words: Vec<_> = next.unwrap_or_default().split(' ').collect();
        let next = match words[..] {
            ["list", ..] => "Call list to see this project's runs.",
            ["stop", ..] => "The run is running. If it must be changed, call stop first.",
            ["rewind", _, "--compatible", ..] => {
                "Undo the edit, or call rewind with to: \"compatible\", which drops the work that no longer fits, and \
                 then run."
            }
            ["rewind", ..] => "Call rewind with the state to go back to, and start: true.",
            _ => otherwise,
        };
        Self::new(problem, next)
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
            Error::Gate(_) | Error::Steer(_) | Error::Retry { .. } | Error::Rewind(_) => {
                "Call run_inspect to see how the run stands now."
            }
            Error::History(_) => "Call branches to see the run's branches and their last records.",
            Error::NoRuns => "Call run with a chartPath to start one.",
            _ => OTHERWISE,
        };
        Self::of_command(&error.to_string(), error.next_command().as_deref(), otherwise)
    }
}
