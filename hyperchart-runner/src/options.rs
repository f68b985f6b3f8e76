//! The choices that go with starting or resuming a run.

use crate::Replies;
use crate::agents::AgentOptions;
use hyperchart::Str;
use std::path::PathBuf;

/// How to start or resume a run. The defaults suit most; a resumed run keeps what it began with.
#[derive(Clone, Default)]
pub struct Options {
    /// Where steps work and artifacts are written; by default, the current directory.
    pub work_dir: Option<PathBuf>,
    /// Where a new run's own files go; by default, among the runner's other runs.
    pub run_dir: Option<PathBuf>,
    /// Canned answers for `agent` and `user` states.
    pub replies: Option<Replies>,
    /// Which agent to use, and how much it may spend.
    pub agent: AgentOptions,
    /// The branches to resume; `main` if there are none.
    pub branches: Vec<Str>,
    /// What to do when the run can only wait.
    pub patience: Patience,
    /// Who is told of a new run's gates and its end, such as a conversation with a coding agent.
    pub owner: Option<String>,
}

/// What a runner does when its run can only wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Patience {
    /// It waits.
    #[default]
    Wait,
    /// It lets go once nothing is left but questions for a person.
    LeaveAtGates,
    /// It lets go once nothing is left but questions and timers.
    LeaveWhenIdle,
}
