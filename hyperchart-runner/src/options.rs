//! The choices that go with starting or resuming a run.

use crate::agents::AgentOptions;
use crate::jobs::Replies;
use hyperchart::Str;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// How to start or resume a run. The defaults suit most; a resumed run keeps what it began with.
#[derive(Clone, Default)]
pub struct Options {
    /// Where steps work and artifacts are written; by default, the current directory.
    pub work_dir: Option<PathBuf>,
    /// Where a new run's own files go; by default, among the runner's other runs.
    pub run_dir: Option<PathBuf>,
    /// Whether a new run works in a checkout of its own, and leaves `work_dir` alone until it is [applied](crate::Run::apply).
    pub own_checkout: bool,
    /// Whether to confine nothing, so that agents' shells, guards and scripts can do whatever this process can.
    pub no_sandbox: bool,
    /// Whether to take no snapshots of the source, so that agents' edits cannot be rewound.
    pub no_snapshots: bool,
    /// The most bytes of untracked or changed files that one snapshot may store; by default, 2 GiB.
    pub snapshot_limit: Option<u64>,
    /// Variables for the run's steps, wherever they run. They win over those of the process that drives it.
    pub env: BTreeMap<String, String>,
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
    /// At most one run of a chart is started with this key in a project. A repeat gives [`KeyError::Started`], or
    /// [`KeyError::Unconfirmed`] if the first has not set the run going in time.
    ///
    /// [`KeyError::Unconfirmed`]: crate::run::KeyError::Unconfirmed
    /// [`KeyError::Started`]: crate::run::KeyError::Started
    pub key: Option<String>,
}

/// What a runner does when its run can only wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Patience {
    /// It waits.
    #[default]
    Wait,
    /// It lets go once nothing is left but questions for a person, and waits for signals.
    LeaveAtGates,
    /// It lets go once nothing is left but those and timers.
    LeaveWhenIdle,
    /// The same, but it stays for a timer unless `hyperchart serve` is there to resume the run in time.
    LeaveToServer,
}
