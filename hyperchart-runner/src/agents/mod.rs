//! Runs `agent` states on coding agents.
//!
//! A [`Driver`] carries messages to and from one kind of agent. Everything else is written once, above
//! the drivers: the prompts, the `finish` protocol, steering, accounting and what follows a failure.

mod attempt;
mod call_policy;
mod driver;
mod drivers;
mod limits;
pub(crate) mod sessions;
mod setup;
pub(crate) mod survey;

pub use crate::error::{AgentError, MAX_STEER_BYTES, SteerError};
pub use crate::settings::Price;
pub use crate::variables::HOST_VARIABLES;
pub use driver::{AgentEvent, ConfinedShell, Conversing, Driver, Fault, Installation, Line, McpServer, Prompt, Setup};
pub use drivers::{ClaudeCode, Codex, GeminiCli, Opencode, Pi};
pub use sessions::{Entry, EntryKind, Progress, SessionProgress, SessionStatus, ToolUse, Transcript};

pub(crate) use sessions::RemoteSession;
pub(crate) use setup::SettingsDir;

use crate::chart::Runnable;
use crate::error::Result;
use crate::events::RunEvent;
use crate::inbox::ReceivedSteering;
use crate::jobs::{JobContext, JobError, JobResult};
use crate::secrets::Secrets;
use crate::settings::Role;
use crate::store::Documents;
use hyperchart::machine::{Contract, Job};
use limits::AgentLimits;
use serde::{Deserialize, Serialize};
use sessions::LiveSessions;
use setup::{AgentRegistry, FixedCommands, HomeRules};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// A longer time means the same as never, and could not be added to the clock.
const LONGEST_IDLE_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// Which agent to use, and how much it may spend. A resumed run keeps what is left out here.
#[derive(Clone, Default)]
pub struct AgentOptions {
    /// A client such as `claude` or `codex`, or the name of `driver`; by default `driver`, the setting, or the one that is installed.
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
    /// A client that gives no sign of life for this long is started again; by default, 15 minutes.
    pub idle_timeout: Option<Duration>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_timeout_ms: Option<u64>,
    roles: BTreeMap<String, Role>,
    toolsets: BTreeMap<String, Vec<String>>,
    /// For each other client that a state names: the roles of its own section.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    client_roles: BTreeMap<String, BTreeMap<String, Role>>,
    #[serde(skip_serializing_if = "FixedCommands::is_empty")]
    commands: FixedCommands,
    #[serde(skip_serializing_if = "HomeRules::is_empty")]
    home: HomeRules,
}

impl AgentConfig {
    /// Whether hooks may run, whose programs can be any of the project's files.
    pub fn may_have_hooks(&self) -> bool {
        self.commands.may_have_hooks()
    }

    /// The choices in a `runner.config.json` of TypeScript Hyperchart.
    pub fn from_typescript(json: &hyperchart::Value) -> Result<Self, hyperchart::model::value::ValueError> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase", default)]
        struct Choices {
            default_model: Option<String>,
            model_roles: BTreeMap<String, Role>,
            toolsets: BTreeMap<String, Vec<String>>,
        }
        let Choices { default_model, model_roles, toolsets } = json.decode()?;
        Ok(Self { model: default_model, roles: model_roles, toolsets, ..Self::default() })
    }
}

impl From<AgentConfig> for AgentOptions {
    fn from(AgentConfig { client, model, budget_usd, max_agents, idle_timeout_ms, .. }: AgentConfig) -> Self {
        Self {
            client,
            model,
            budget_usd,
            max_agents,
            idle_timeout: idle_timeout_ms.map(Duration::from_millis),
            ..Self::default()
        }
    }
}

/// The agents of one run; none in a dry run, or for a chart that has no agent state.
pub(crate) struct Agents(Option<Box<AgentPool>>);

struct AgentPool {
    registry: AgentRegistry,
    limits: AgentLimits,
    secrets: Arc<Secrets>,
    live_sessions: Arc<LiveSessions>,
    /// A directory in which they may work besides their own.
    project_dir: Option<PathBuf>,
    /// What stands for the project, if this machine lacks it.
    project_copy: Option<PathBuf>,
    idle_timeout: Duration,
}

impl Agents {
    /// Finds all that the chart's agent states need, unless no agent will run, and notes the choices in `config`.
    pub fn prepare(
        chart: &Runnable,
        args: &hyperchart::Object,
        dir: &SettingsDir,
        options: &AgentOptions,
        config: &mut AgentConfig,
        is_dry: bool,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self> {
        if let Some(budget) = options.budget_usd.filter(|budget| !budget.is_finite() || *budget <= 0.0) {
            return Err(AgentError::Budget(budget).into());
        }
        config.model = options.model.clone().or(config.model.take());
        config.budget_usd = options.budget_usd.or(config.budget_usd);
        config.max_agents = options.max_agents.or(config.max_agents);
        if let Some(timeout) = options.idle_timeout {
            let millis = timeout.min(LONGEST_IDLE_TIMEOUT).as_millis() as u64;
            config.idle_timeout_ms = Some(if millis > 0 { millis } else { return Err(AgentError::IdleTimeout.into()) });
        }
        let registry = if is_dry { None } else { AgentRegistry::gather(chart, args, dir, options, config, variables)? };
        Ok(Self(registry.map(|registry| {
            let secrets = Arc::new(Secrets::of_run(&registry.clients.all_variables()));
            let limits = AgentLimits::new(config.budget_usd, registry.max_agents);
            Box::new(AgentPool {
                registry,
                limits,
                live_sessions: Arc::new(LiveSessions::new(secrets.clone())),
                secrets,
                project_dir: None,
                project_copy: matches!(dir, SettingsDir::Copy(_)).then(|| dir.path().into()),
                idle_timeout: config
                    .idle_timeout_ms
                    .map_or(DEFAULT_IDLE_TIMEOUT, Duration::from_millis)
                    .min(LONGEST_IDLE_TIMEOUT),
            })
        })))
    }

    /// Lets agents work in `dir` too. Those of a run of TypeScript Hyperchart start inside the run, and edit the project.
    pub fn allow_project_dir(&mut self, dir: &Path) {
        if let Some(pool) = &mut self.0 {
            pool.project_dir = dir.canonicalize().ok();
        }
    }

    pub fn project_dir(&self) -> Option<PathBuf> {
        self.0.as_ref()?.project_dir.clone()
    }

    /// What the person should know before the run goes on: who pays, and what an agent will lack.
    pub fn notes(&self) -> Vec<String> {
        self.0.iter().flat_map(|pool| pool.registry.notes.iter().map(|note| pool.secrets.hide(note))).collect()
    }

    /// The definitions in use, and the programs of hooks and MCP servers. A relative path starts at the working directory.
    pub fn protected_files(&self) -> Vec<PathBuf> {
        self.0.as_ref().map(|pool| pool.registry.protected_files()).unwrap_or_default()
    }

    /// Whether this is an agent that one of our own drivers gives a shell.
    pub fn has_shell(&self, contract: &Contract) -> bool {
        let state = (contract.chart().id.clone(), contract.node().path.clone());
        self.0.as_ref().is_some_and(|pool| pool.registry.states_with_shell.contains(&state))
    }

    /// Whether any agent can run.
    pub fn are_needed(&self) -> bool {
        self.0.is_some()
    }

    /// Called before any job starts. Progress is written to `documents`, and passed to `announce`.
    pub fn open(
        &self,
        documents: Arc<dyn Documents>,
        announce: impl Fn(RunEvent) + Send + Sync + 'static,
        spent_usd: f64,
    ) -> Result<()> {
        let Some(pool) = &self.0 else { return Ok(()) };
        pool.limits.spend(spent_usd);
        pool.live_sessions.open(documents, Box::new(announce))
    }

    /// Passes a person's message to the agent that it is meant for.
    pub fn steer(&self, received: ReceivedSteering) {
        if let Some(pool) = &self.0 {
            pool.live_sessions.deliver(received);
        }
    }

    /// Waits until one more agent may work, which it may for as long as the permit is held.
    pub async fn permit(&self, context: &JobContext) -> JobResult<Option<tokio::sync::SemaphorePermit<'_>>> {
        let Some(pool) = &self.0 else { return Ok(None) };
        tokio::select! {
            biased;
            () = context.cancellation.cancelled() => Err(JobError::Cancelled),
            permit = pool.limits.permit() => Ok(permit),
        }
    }

    /// The job must have a [`permit`](Self::permit).
    pub async fn perform(&self, job: &Job, context: &JobContext) -> JobResult {
        let absent = || JobError::failed("this runner was started with no coding agent; retry the run");
        attempt::perform(self.0.as_ref().ok_or_else(absent)?, job, context).await
    }

    /// Called once every job is over, while the lock is still held.
    pub fn close(&self) {
        if let Some(pool) = &self.0 {
            pool.live_sessions.close();
        }
    }
}
