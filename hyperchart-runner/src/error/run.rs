//! Why an answer, a rewind, a move or a variable was refused.

use crate::events::Gate;
use crate::text::{self, quoted};
use hyperchart::Str;
use hyperchart::log::{Event, MAIN, Seq};

/// Why an answer was not taken.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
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
    /// The answer names no gate and is the same as the last one, so it may have been sent twice by mistake.
    #[error("{} was the answer to the last question too, so name the gate if it is meant for the new one, from `{}`: {}", event.name, gate.state, gate.prompt.trim_end())]
    Repeated {
        /// The answer.
        event: Event,
        /// The new question.
        gate: Box<Gate>,
    },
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

/// Why a rewind has nowhere to go.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RewindError {
    /// The history has no record of the state.
    #[error("the branch has no record of `{0}`; `log` shows the states that it has been in")]
    NeverThere(String),
    /// The target is the head.
    #[error("the branch is already there")]
    AlreadyThere,
    /// There is nothing to undo.
    #[error("the whole branch fits the chart, so it can be resumed as it is")]
    AlreadyCompatible,
}

/// Why a run cannot be moved, or cannot be run until it has been.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MoveError {
    /// There is nothing to do.
    #[error("run {0} is already in that store")]
    AlreadyThere(String),
    /// This copy may lack something.
    #[error("run {0} was being moved here when that was cut short; repeat the `move`, in the store that it came from")]
    Arriving(String),
    /// Another store has the run.
    #[error("run {0} was being moved away when that was cut short; repeat the same `move` to finish it")]
    Left(String),
    /// What was read back is not what was written.
    #[error("the copy of run {0} differs from it, so it stays where it was")]
    Differs(String),
}

/// Why a run cannot have a variable.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EnvironmentError {
    /// The name or the value is not one that a process can have.
    #[error("`{0}` cannot be a variable: a name is not empty and has no `=`, and neither it nor the value has a NUL")]
    Invalid(String),
    /// A variable was named with no value, and this process has none for it.
    #[error("`{0}` is not set; export it, or write --env {0}=VALUE")]
    Unset(String),
    /// A secret would have to be written to a store that workers share.
    #[error("`{0}` holds a secret, which the store would keep in plain text; set it on the workers instead")]
    Secret(String),
    /// The file of the run's variables has been damaged.
    #[error(
        "the variables that the run began with are lost, as {0}; delete that file, and resume the run from a shell that has them"
    )]
    Lost(#[source] text::FileError),
}
