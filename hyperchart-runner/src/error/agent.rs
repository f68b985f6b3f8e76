//! Why a run's agents cannot be set up, or cannot be reached.

use crate::text::FileError;
use hyperchart::Str;
use hyperchart::model::value::ValueError;
use std::path::PathBuf;

/// Why agents cannot be set up. All are found before a run starts.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AgentError {
    /// No agent was chosen, and none is installed. Holds the advice for each.
    #[error("the chart needs a coding agent, and none is installed:\n  {}\nor make it a dry run", .0.join("\n  "))]
    NoneInstalled(Vec<String>),
    /// There is no driver of that name.
    #[error("there is no agent called `{name}`; choose one of {}", known.join(", "))]
    UnknownClient {
        /// What was given.
        name: String,
        /// The drivers that this program has.
        known: Vec<String>,
    },
    /// The chosen agent cannot run on this machine.
    #[error("cannot use the agent `{name}`: {advice}")]
    NotReady {
        /// The agent.
        name: String,
        /// What is missing, and how to get it.
        advice: String,
    },
    /// The budget is no amount of money.
    #[error("the budget must be an amount above 0, not {0}")]
    Budget(f64),
    /// The idle timeout is no time at all.
    #[error("the idle timeout must be at least 1ms")]
    IdleTimeout,
    /// A definition or a settings file cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A `settings.json` has the wrong shape.
    #[error("{} is not valid: {error}", file.display())]
    Settings {
        /// The file.
        file: PathBuf,
        /// The place, and what is wrong there.
        error: ValueError,
    },
    /// A state's `profile` names no definition.
    #[error("`{state}` needs the agent definition `{name}`, which was not found{}; {}", listed(searched), match near {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("write it as agents/{name}.md beside the chart, or as .agents/{name}.md in the project"),
    })]
    NoDefinition {
        /// The state.
        state: Str,
        /// The profile.
        name: String,
        /// A definition with a similar name.
        near: Option<String>,
        /// The folders of definitions that exist.
        searched: Vec<PathBuf>,
    },
    /// A definition is malformed.
    #[error("the agent definition {} is not valid: {problem}", file.display())]
    Definition {
        /// The file.
        file: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A state's model, tools or thinking level cannot be settled.
    #[error("`{state}` cannot run: {problem}")]
    State {
        /// The state.
        state: Str,
        /// What is wrong, and the fix.
        problem: String,
    },
}

fn listed(folders: &[PathBuf]) -> String {
    let folders: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
    if folders.is_empty() { String::new() } else { format!(" in {}", folders.join(", ")) }
}

/// The longest message that can be sent to an agent at work.
pub const MAX_STEER_BYTES: usize = 1 << 20;

/// Why a message reached no agent.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SteerError {
    /// There is nothing to say.
    #[error("the message is empty")]
    Empty,
    /// There is too much.
    #[error("the message is longer than the limit of {} MiB; put it in a file, and name the file", MAX_STEER_BYTES >> 20)]
    TooLong,
    /// The run has no runner.
    #[error("run {0} is not running, so none of its agents is at work")]
    NotRunning(String),
    /// No live session on the branch has that name.
    #[error("no agent is at work in `{target}` on branch {branch}; {}", match &live[..] {
        [] => "none is at work there now".into(),
        live => format!("at work now: {}", first_few(live)),
    })]
    NoSession {
        /// What was given.
        target: String,
        /// The branch.
        branch: Str,
        /// The states whose agents are at work on it.
        live: Vec<String>,
    },
    /// Several have.
    #[error("several agents are at work in `{target}`; name one of {}", first_few(states))]
    Ambiguous {
        /// What was given.
        target: String,
        /// Their states.
        states: Vec<String>,
    },
    /// The session ended first.
    #[error("the agent in `{0}` ended before the message reached it")]
    Ended(String),
    /// The runner did not look.
    #[error("the runner of {0} did not take the message, so it was withdrawn; try again")]
    NotTaken(String),
}

fn first_few(states: &[String]) -> String {
    crate::text::first_few(states, 10).unwrap_or_default()
}
