//! Runs `agent` states on coding agents.

mod sessions;

pub use sessions::{
    Entry, EntryKind, MAX_STEER_BYTES, Progress, SessionProgress, SessionStatus, SteerError, ToolUse, Transcript,
};

use crate::Runnable;
use crate::engine::Shared;
use crate::jobs::{JobContext, Tried, Trouble};
use hyperchart::machine::Job;
use hyperchart::model::chart::Work;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// An agent's third bad answer in a row fails its action.
pub(crate) const MAX_BAD_ANSWERS: usize = 3;

/// Which agent to use, and how much it may spend.
#[derive(Clone, Default)]
pub struct AgentOptions {
    /// `claude` or `pi`; by default, the one that is installed.
    pub client: Option<String>,
    /// The model for states and definitions that name none.
    pub model: Option<String>,
    /// The run stops, and can be resumed, once it has spent this many dollars.
    pub budget_usd: Option<f64>,
}

impl AgentOptions {
    /// Whether a real agent is asked for, which ends a dry run.
    pub(crate) fn is_chosen(&self) -> bool {
        self.client.is_some()
    }
}

/// The agents' part of `runner.config.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentConfig {}

/// Why agents cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    /// There is no agent to run a state.
    #[error("`{0}` needs a coding agent; pass --replies FILE for a dry run")]
    NoClient(String),
}

/// The agents of one run.
pub(crate) struct Agents;

impl Agents {
    /// Finds all that the chart's agent states need, unless no agent will run, and notes the choices in `config`.
    pub fn prepare(
        chart: &Runnable,
        _work_dir: &Path,
        _options: &AgentOptions,
        _config: &mut AgentConfig,
        is_dry: bool,
    ) -> crate::Result<Self> {
        chart.each_work(|node, work| match work {
            Work::Agent(_) if !is_dry => Err(AgentError::NoClient(node.path.to_string()).into()),
            _ => Ok(()),
        })?;
        Ok(Self)
    }

    pub async fn perform(&self, job: &Job, _context: &JobContext) -> Tried {
        Err(Trouble::failed(AgentError::NoClient(job.state.to_string())))
    }

    /// Called once every job is over, while the lock is still held.
    pub fn close(&self, _shared: &Shared) {}
}
