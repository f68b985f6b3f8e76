//! Runs `agent` states on coding agents.
//!
//! A [`Driver`] carries messages to and from one kind of agent. Everything else is written once, above
//! the drivers: the prompts, the `finish` protocol, steering, accounting and what follows a failure.

mod allowance;
mod conversation;
mod driver;
mod drivers;
mod error;
mod sessions;
mod setup;

pub use driver::{AgentEvent, Conversing, Driver, Fault, HOST_VARIABLES, Line, Prompt, Setup};
pub use drivers::{ClaudeCode, Pi};
pub use error::AgentError;
pub use sessions::{
    Entry, EntryKind, MAX_STEER_BYTES, Progress, SessionProgress, SessionStatus, SteerError, ToolUse, Transcript,
};

use crate::engine::Shared;
use crate::jobs::{JobContext, Tried, Trouble};
use crate::secrets::Secrets;
use crate::{Result, Runnable};
use allowance::Allowance;
use hyperchart::machine::Job;
use serde::{Deserialize, Serialize};
use sessions::Board;
use setup::Cast;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

/// An agent's third bad answer in a row fails its action.
pub(crate) const MAX_BAD_ANSWERS: usize = 3;

/// Which agent to use, and how much it may spend. A resumed run keeps what is left out here.
#[derive(Clone, Default)]
pub struct AgentOptions {
    /// `claude`, `pi` or the name of `driver`; by default `driver`, the setting, or the one that is installed.
    pub client: Option<String>,
    /// The client to take if nothing chooses one and several are installed.
    pub preferred: Option<String>,
    /// Your own agent. Every program that resumes the run must bring it too.
    pub driver: Option<Arc<dyn Driver>>,
    /// The model for states and definitions that name none.
    pub model: Option<String>,
    /// The run stops, and can be resumed, once it has spent this many dollars.
    pub budget_usd: Option<f64>,
    /// How many agents may work at once; by default 8, or a map's own `concurrency` up to 64.
    pub max_agents: Option<NonZeroU32>,
}

impl AgentOptions {
    /// Whether a real agent is asked for, which ends a dry run.
    pub(crate) fn is_chosen(&self) -> bool {
        self.client.is_some()
    }
}

/// The agents' part of `runner.config.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct AgentConfig {
    /// Absent until a real agent has been chosen, which is when the mappings are taken.
    client: Option<String>,
    model: Option<String>,
    budget_usd: Option<f64>,
    max_agents: Option<NonZeroU32>,
    roles: BTreeMap<String, String>,
    toolsets: BTreeMap<String, Vec<String>>,
}

impl From<AgentConfig> for AgentOptions {
    fn from(AgentConfig { client, model, budget_usd, max_agents, .. }: AgentConfig) -> Self {
        Self { client, model, budget_usd, max_agents, ..Self::default() }
    }
}

/// The agents of one run; none in a dry run, or for a chart that has no agent state.
pub(crate) struct Agents(Option<Box<Crew>>);

struct Crew {
    cast: Cast,
    allowance: Allowance,
    secrets: Arc<Secrets>,
    board: Arc<Board>,
}

impl Agents {
    /// Finds all that the chart's agent states need, unless no agent will run, and notes the choices in `config`.
    pub fn prepare(
        chart: &Runnable,
        work_dir: &Path,
        options: &AgentOptions,
        config: &mut AgentConfig,
        is_dry: bool,
    ) -> Result<Self> {
        if let Some(budget) = options.budget_usd.filter(|budget| !budget.is_finite() || *budget <= 0.0) {
            return Err(AgentError::Budget(budget).into());
        }
        config.model = options.model.clone().or(config.model.take());
        config.budget_usd = options.budget_usd.or(config.budget_usd);
        config.max_agents = options.max_agents.or(config.max_agents);
        let cast = if is_dry { None } else { Cast::gather(chart, work_dir, options, config)? };
        Ok(Self(cast.map(|cast| {
            let secrets = Arc::new(Secrets::from_environment());
            let allowance = Allowance::new(config.budget_usd, cast.max_agents);
            Box::new(Crew { cast, allowance, board: Arc::new(Board::new(secrets.clone())), secrets })
        })))
    }

    /// Called before any job starts.
    pub fn open(&self, shared: &Arc<Shared>) -> Result<()> {
        let Some(crew) = &self.0 else { return Ok(()) };
        // Clients print very long lines. A program that embeds the runner tunes its own allocator.
        if shared.run.runner().command_line.is_some() {
            crate::platform::release_large_blocks();
        }
        crew.allowance.count_past_spending(&shared.run)?;
        crew.board.open(shared)
    }

    pub async fn perform(&self, job: &Job, context: &JobContext) -> Tried {
        let absent = || Trouble::failed("this runner was started with no coding agent; retry the run");
        conversation::perform(self.0.as_ref().ok_or_else(absent)?, job, context).await
    }

    /// Called once every job is over, while the lock is still held.
    pub fn close(&self, shared: &Shared) {
        self.0.iter().for_each(|crew| crew.board.close(shared));
    }
}
