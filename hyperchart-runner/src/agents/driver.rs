//! The seam between the runner and one kind of coding agent.

use super::call_policy::{CallPolicy, ToolCall};
use super::drivers::tools;
use crate::process::{Child, Command, Dying, Supervisor};
use crate::settings::Price;
use crate::variables::HOST_VARIABLES;
use hyperchart::Value;
use hyperchart::log::{Millis, Usage};
use hyperchart::model::chart::Sandbox;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// What [`Driver::converse`] returns: `Box::pin(async move { … })`.
pub type Conversing<'a> = Pin<Box<dyn Future<Output = Result<(), Fault>> + Send + 'a>>;

/// Connects one kind of coding agent.
///
/// A driver only carries messages. The runner writes the prompts, checks `finish`, sends reminders,
/// keeps the transcript and the accounts, and decides what follows a [`Fault`].
pub trait Driver: Send + Sync {
    /// What `--agent` calls it, and its section in `settings.json`.
    fn name(&self) -> &str;

    /// Says, before a run starts, what is missing on this machine and how to get it.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    /// Finds out, with no call of a model, which version is installed and how it signs in. The error says why that
    /// version will not do. `variables` are what the run adds to this process's own.
    fn examine(&self, _variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        Ok(Installation::default())
    }

    /// Says, before a run starts, why the agent cannot safely work in `work_dir`.
    fn check_project(&self, _work_dir: &Path) -> Result<(), String> {
        Ok(())
    }

    /// For an agent that is started as a whole by [`Setup::shell`]: what the sandbox must allow it besides what the
    /// state does. Such an agent cannot be held to a list of tools, so a state with one is refused.
    fn sandbox_needs(&self) -> Option<Sandbox> {
        None
    }

    /// Whether the agent has a tool, by Claude Code's name for it. One that it lacks is named before the run starts.
    fn has_tool(&self, _tool: &str) -> bool {
        true
    }

    /// Whether it asks [`Line::before_tool`] before each call. If not, a definition with hooks is refused.
    fn asks_before_tools(&self) -> bool {
        false
    }

    /// What to call a model that a definition names as Claude Code does, such as `sonnet`, in a run on `run_model`.
    /// `None` keeps the run's model.
    fn claude_model(&self, name: &str, _run_model: Option<&str>) -> Option<String> {
        Some(name.into())
    }

    /// Says, before a run starts, what is wrong with a tool that is named: `Edit(docs/**)` has a `rule`.
    ///
    /// A driver that accepts a rule must enforce it. By default none is accepted.
    fn check_tool(&self, tool: &str, rule: Option<&str>) -> Result<(), String> {
        rule.map_or(Ok(()), |_| Err(super::drivers::rules::unenforceable(tool)))
    }

    /// Starts the agent, and serves `line` until [`Line::next_prompt`] gives `None`.
    ///
    /// It must then stop the agent and return; fifteen seconds later it is dropped.
    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_>;
}

/// What [`Driver::examine`] has found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Installation {
    /// The client's version.
    pub version: Option<String>,
    /// The account that pays, as in `the API key in $ANTHROPIC_API_KEY`; absent if no sign-in was found.
    pub account: Option<String>,
    /// What else the person should know, each with its fix.
    pub notes: Vec<String>,
    /// The variables that the client's own settings add. Secrets among them are hidden like any other.
    pub variables: BTreeMap<String, String>,
}

/// An MCP server that an agent is to have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct McpServer {
    /// Its tools are called `mcp__NAME__TOOL`.
    pub name: String,
    /// Its entry as `.mcp.json` has it, with the variables filled in. It may hold secrets.
    pub config: Value,
}

/// The sandbox for an agent's commands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfinedShell {
    /// Takes the arguments of `bash`, and runs that in the sandbox.
    pub program: PathBuf,
    /// A folder that both the client and its commands can write.
    pub temp_dir: PathBuf,
}

/// How an agent is to be started.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Setup {
    /// Names the conversation: a UUID, which the log already holds. No other process is using it.
    pub conversation: String,
    /// Whether the conversation has begun. If it cannot be found, give [`Fault::Lost`].
    pub resume: bool,
    /// A private directory that is kept with the conversation.
    pub session_dir: PathBuf,
    /// Where the agent works. Its file tools must stay inside.
    pub work_dir: PathBuf,
    /// Another directory that its file tools may use: the project of a run that TypeScript Hyperchart began.
    pub project_dir: Option<PathBuf>,
    /// Files and folders in those that it must not change, since they decide what agents and the run do next.
    pub protected: Vec<PathBuf>,
    /// Folders outside those that its file tools may read, and not change.
    pub readable: Vec<PathBuf>,
    /// The body of its definition; empty for the default agent.
    pub system_prompt: String,
    /// Whether that goes after the agent's own system prompt, and not in its place.
    pub appends_system_prompt: bool,
    /// The project's instructions and skills, to go after the system prompt.
    pub instructions: String,
    /// The task and what must be delivered, to restate whenever the client shortens the conversation.
    pub brief: String,
    /// What must run its commands; absent if it has no shell, or the sandbox is off.
    pub shell: Option<ConfinedShell>,
    /// The MCP servers to connect.
    pub mcp_servers: Vec<McpServer>,
    /// The project's deny rules as Claude Code writes them, with absolute paths.
    pub deny_rules: Vec<String>,
    /// The files that those rules close to reading.
    pub hidden: Vec<PathBuf>,
    /// The prices that the settings give, by model. They win over the client's own.
    pub prices: BTreeMap<String, Price>,
    /// The model, unless the agent chooses.
    pub model: Option<String>,
    /// `off`, `minimal`, `low`, `medium`, `high`, `xhigh` or `max`, unless the agent chooses.
    pub thinking: Option<String>,
    /// The tools that were asked for, as they were written. If absent, offer only what is confined.
    pub tools: Option<Vec<String>>,
    /// Tools to withhold in any case.
    pub denied_tools: Vec<String>,
    /// What to tell the model about the `finish` tool.
    pub finish_description: String,
    /// The JSON Schema of that tool's arguments.
    pub finish_schema: Value,
    /// The environment variables that seem to hold keys, which the model should not get to see.
    pub secret_variables: Vec<String>,
}

impl Setup {
    /// What the settings say `model` costs. They may leave out its provider.
    pub fn price(&self, model: &str) -> Option<&Price> {
        let bare = |name: &str| name.split_once('/').map(|(_, bare)| bare.to_owned());
        let by_provider =
            || self.prices.iter().find(|(name, _)| bare(name).as_deref() == Some(model)).map(|(_, price)| price);
        self.prices.get(model).or_else(|| self.prices.get(&bare(model)?)).or_else(by_provider)
    }

    /// Whether the agent is to have `tool`, by Claude Code's name for it.
    pub(super) fn offers(&self, tool: &str) -> bool {
        tools::chosen(self.tools.as_deref(), &self.denied_tools).iter().any(|it| it.name == tool)
    }
}

/// Text for the model. None of it is a command to the client.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prompt {
    /// The text.
    pub text: String,
    /// Whether a person sent it, in which case a turn may be under way.
    pub is_steer: bool,
}

/// Something that an agent did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AgentEvent {
    /// The model of this name has begun a reply, which counts as a turn.
    Replying(String),
    /// A tool call was refused for breaking a limit. A call counts once, however often it is reported.
    Denied {
        /// The call's id.
        id: String,
        /// Why.
        reason: String,
    },
    /// More of what the model is saying. It is only shown.
    Saying(String),
    /// More of what the model is thinking. It is only shown.
    Thinking(String),
    /// All that the model said in one go.
    Said(String),
    /// All that the model thought in one go.
    Thought(String),
    /// The model called a tool.
    ToolStarted {
        /// Pairs the call with its result.
        id: String,
        /// The tool; `finish` is called just that.
        name: String,
        /// Its input, as JSON.
        input: String,
    },
    /// A tool gave its result.
    ToolEnded {
        /// The call's id.
        id: String,
        /// The result, as text.
        result: String,
        /// Whether it failed or was refused.
        is_error: bool,
    },
    /// What was spent since the last such event.
    Spent(Usage),
    /// Something for a person to know, such as a retry.
    Notice(String),
    /// The agent has stopped, and waits for another prompt.
    TurnEnded,
    /// The model has seen this prompt. Steering that is not reported so is sent again if the runner is killed.
    Read(Prompt),
    /// The agent is ending, and never showed this prompt to the model.
    Unread(Prompt),
}

/// Why a conversation broke off. Each holds the real text of the error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// A rate limit or a quota. The action waits for as long as it takes, and uses up no attempt.
    #[error("{message}")]
    Limited {
        /// The error.
        message: String,
        /// When it lifts, if the provider said.
        until: Option<Millis>,
    },
    /// A server error or a broken connection. The action waits and goes on, a few times.
    #[error("{0}")]
    Unavailable(String),
    /// The agent's process died. It is started again on the same conversation, a few times.
    #[error("{0}")]
    Crashed(String),
    /// The conversation to resume is not there, so a new one is begun.
    #[error("the earlier conversation cannot be found")]
    Lost,
    /// The login has expired or is missing. The run stops, and can be resumed on the same conversation.
    #[error("{0}")]
    SignedOut(String),
    /// The account cannot use the model, and waiting will not change that. The run stops in the same way.
    #[error("{0}")]
    Refused(String),
    /// The conversation no longer fits the model. If it was being continued, a new one is begun.
    #[error("{0}")]
    TooLong(String),
    /// Trying again would change nothing, so the action fails.
    #[error("{0}")]
    Permanent(String),
}

/// What goes up a [`Line`].
pub(super) enum DriverMessage {
    Event(AgentEvent),
    /// The arguments of a call, or why they could not be had.
    Finish(Result<String, String>, oneshot::Sender<Result<(), String>>),
}

/// A driver's line to the runner, for one start of its agent.
pub struct Line {
    pub(super) prompts: mpsc::UnboundedReceiver<Prompt>,
    pub(super) messages: mpsc::Sender<DriverMessage>,
    pub(super) supervisor: Supervisor,
    /// Gets the processes that the driver drops, which the attempt then waits for.
    pub(super) dropped_children: mpsc::UnboundedSender<Dying>,
    /// The variables that every action gets.
    pub(super) env: Vec<(String, String)>,
    pub(super) policy: Arc<CallPolicy>,
}

impl Line {
    /// The next thing to tell the model, or `None` once the agent must stop. Cancel safe.
    pub async fn next_prompt(&mut self) -> Option<Prompt> {
        self.prompts.recv().await
    }

    /// Passes on what the agent did. It waits while the runner is behind, which keeps memory bounded.
    pub async fn tell(&self, event: AgentEvent) {
        _ = self.messages.send(DriverMessage::Event(event)).await;
    }

    /// Has the runner check a call of `finish`, given its arguments as JSON. The error is for the model.
    pub async fn finish(&self, arguments: &str) -> Result<(), String> {
        self.submit(Ok(arguments.into())).await
    }

    /// Holds a tool call to the project's deny rules and the hooks. `input` is JSON, and the error is for the model.
    pub async fn before_tool(&self, id: &str, tool: &str, input: &str) -> Result<(), String> {
        let Some(reason) = self.policy.objection(&ToolCall::new(tool, input)).await else { return Ok(()) };
        self.tell(AgentEvent::Denied { id: id.into(), reason: reason.clone() }).await;
        Err(reason)
    }

    /// Runs the hooks that follow a tool call, and gives what they have to tell the model.
    pub async fn after_tool(&self, tool: &str, input: &str) -> Option<String> {
        self.policy.feedback(&ToolCall::new(tool, input)).await
    }

    pub(super) async fn submit(&self, arguments: Result<String, String>) -> Result<(), String> {
        let (verdict, heard) = oneshot::channel();
        _ = self.messages.send(DriverMessage::Finish(arguments, verdict)).await;
        heard.await.unwrap_or_else(|_| Err("The step was stopped.".into()))
    }

    /// What the processes that it starts get besides this process's own variables.
    pub(super) fn variables(&self) -> BTreeMap<String, String> {
        self.supervisor.added_variables().into_iter().chain(self.env.iter().cloned()).collect()
    }

    /// Starts a process that cannot outlive the attempt, and that inherits nothing of a parent agent.
    pub async fn spawn(&self, mut command: Command) -> Result<Child, Fault> {
        command.env.splice(..0, self.env.iter().cloned());
        command.env_remove.extend(HOST_VARIABLES.iter().map(|name| name.to_string()));
        let child = self.supervisor.spawn(command).await.map_err(|error| Fault::Permanent(error.to_string()))?;
        Ok(child.with_heir(self.dropped_children.clone()))
    }
}
