//! The seam between the runner and one kind of coding agent.

use crate::process::{Child, Command, Dying, Supervisor};
use crate::variables::HOST_VARIABLES;
use hyperchart::Value;
use hyperchart::log::{Millis, Usage};
use std::path::PathBuf;
use std::pin::Pin;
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
    pub(super) signals: mpsc::Sender<DriverMessage>,
    pub(super) supervisor: Supervisor,
    /// Gets the processes that the driver drops, which the attempt then waits for.
    pub(super) heir: mpsc::UnboundedSender<Dying>,
    /// The variables that every action gets.
    pub(super) env: Vec<(String, String)>,
}

impl Line {
    /// The next thing to tell the model, or `None` once the agent must stop. Cancel safe.
    pub async fn next_prompt(&mut self) -> Option<Prompt> {
        self.prompts.recv().await
    }

    /// Passes on what the agent did. It waits while the runner is behind, which keeps memory bounded.
    pub async fn tell(&self, event: AgentEvent) {
        _ = self.signals.send(DriverMessage::Event(event)).await;
    }

    /// Has the runner check a call of `finish`, given its arguments as JSON. The error is for the model.
    pub async fn finish(&self, arguments: &str) -> Result<(), String> {
        self.submit(Ok(arguments.into())).await
    }

    pub(super) async fn submit(&self, arguments: Result<String, String>) -> Result<(), String> {
        let (verdict, heard) = oneshot::channel();
        _ = self.signals.send(DriverMessage::Finish(arguments, verdict)).await;
        heard.await.unwrap_or_else(|_| Err("The step was stopped.".into()))
    }

    /// Starts a process that cannot outlive the attempt, and that inherits nothing of a parent agent.
    pub async fn spawn(&self, mut command: Command) -> Result<Child, Fault> {
        command.env.splice(..0, self.env.iter().cloned());
        command.env_remove.extend(HOST_VARIABLES.iter().map(|name| name.to_string()));
        let child = self.supervisor.spawn(command).await.map_err(|error| Fault::Permanent(error.to_string()))?;
        Ok(child.with_heir(self.heir.clone()))
    }
}
