//! The work that action states and their guards do.

use super::{Binding, CodeError, Expr, List, Mark, Merge, Pattern, Setting, Target, Template, Transition, Type, Wait};
use crate::{Context, Str, Value};
use std::pin::Pin;

/// An action state.
#[derive(Clone, Debug)]
pub struct Action {
    /// What runs, and what it must produce.
    pub task: Task,
    /// Each must accept a claimed completion, in order.
    pub guards: List<Guard>,
    /// For a script: where a status other than 0 leads. Each event is an [`exit_event`].
    pub exits: List<Transition>,
    /// A deadline, counted from the recorded start.
    pub after: Option<After>,
    /// Runs a failed action again.
    pub retry: Option<Retry>,
    /// What a second visit does with an agent's conversation.
    pub reenter: Option<Reenter>,
}

impl Action {
    /// Its own task, then its guards'.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        std::iter::once(&self.task).chain(self.guards.iter().map(|guard| &guard.task))
    }

    /// The artifacts of its [`tasks`](Self::tasks). Selectors number artifacts in this order.
    pub fn artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.tasks().flat_map(|task| &task.artifacts)
    }

    /// The first arm for `event`, if that is the [`exit_event`] of a status that it branches on.
    #[inline]
    pub fn exit_for(&self, event: &str) -> Option<&Transition> {
        if self.exits.is_empty() || !event.starts_with(EXIT) {
            return None;
        }
        let arm = |event: &str| self.exits.iter().find(|exit| exit.event == event);
        arm(event).or_else(|| arm(&exit_event(ANY_STATUS)))
    }
}

/// Starts the name of each [`exit_event`].
pub(crate) const EXIT: &str = "exit ";

/// Stands for every status that has no `exit` of its own.
pub const ANY_STATUS: &str = "_";

/// The name of the event for a script's exit with `status`: `exit 101`.
pub fn exit_event(status: impl std::fmt::Display) -> Str {
    smol_str::format_smolstr!("{EXIT}{status}")
}

/// Something to run, with its contract. Actions and guards share it.
#[derive(Clone, Debug)]
pub struct Task {
    /// Who does it.
    pub work: Work,
    /// What it answers with.
    pub reply: Reply,
    /// Files that it must leave.
    pub artifacts: List<Artifact>,
}

/// Who does a task.
#[derive(Clone, Debug)]
pub enum Work {
    /// A coding agent.
    Agent(Agent),
    /// A program.
    Script(Script),
    /// A person.
    User(User),
    /// An async Rust function.
    Function(Function),
    /// The runner, which merges one checkout into another.
    Merge(Merge),
    /// Nobody: the state waits for a signal or a deadline.
    Wait(Wait),
}

impl Work {
    /// The kind, without its settings.
    pub fn kind(&self) -> ActionKind {
        match self {
            Self::Agent(_) => ActionKind::Agent,
            Self::Script(_) => ActionKind::Script,
            Self::User(_) => ActionKind::User,
            Self::Function(_) => ActionKind::Function,
            Self::Merge(_) => ActionKind::Merge,
            Self::Wait(_) => ActionKind::Wait,
        }
    }
}

/// The kinds of action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ActionKind {
    /// See [`Agent`].
    Agent,
    /// See [`Script`].
    Script,
    /// See [`User`].
    User,
    /// See [`Function`].
    Function,
    /// See [`Merge`].
    Merge,
    /// See [`Wait`].
    Wait,
}

impl ActionKind {
    /// The word for it in charts and logs.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Script => "script",
            Self::User => "user",
            Self::Function => "fn",
            Self::Merge => "merge",
            Self::Wait => "wait",
        }
    }

    /// The kind with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Agent, Self::Script, Self::User, Self::Function, Self::Merge, Self::Wait]
            .into_iter()
            .find(|kind| kind.name() == name)
    }
}

impl serde_core::Serialize for ActionKind {
    fn serialize<S: serde_core::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

/// What a task answers with.
#[derive(Clone, Debug)]
pub enum Reply {
    /// Any output, or none.
    Any,
    /// Every event carries an output of this type, which becomes the state's result.
    Output(Type),
    /// The whole `{type, output}` event is of this type, and becomes the state's result.
    Event(Type),
}

/// A task for a coding agent.
#[derive(Clone, Debug)]
pub struct Agent {
    /// The agent definition to use; absent for the default agent.
    pub profile: Option<Str>,
    /// What to do.
    pub task: Option<Template>,
    /// Overrides the definition's model.
    pub model: Option<Setting<Str>>,
    /// Overrides the definition's thinking level.
    pub thinking: Option<Setting<Str>>,
    /// Overrides the definition's tools.
    pub tools: Option<List<Str>>,
    /// Files to read first: templates and file selectors.
    pub reads: List<Expr>,
    /// The files that must stay as its first visit found them.
    pub protect: List<Pattern>,
    /// The agent client to run it on; absent for the definition's or the run's.
    pub client: Option<Setting<Str>>,
    /// The MCP servers to turn on.
    pub mcp: List<Str>,
    /// Whether it gets the project's instructions and skills. `context: none` leaves them out.
    pub project_context: bool,
}

/// A program to run, with no shell.
#[derive(Clone, Debug)]
pub struct Script {
    /// The program, then its arguments. Each expression is exactly one word.
    pub run: List<Expr>,
    /// Added to the environment.
    pub env: List<Binding>,
    /// Its standard input; closed if absent. A guard gets the claimed event instead.
    pub stdin: Option<Template>,
    /// Whether all of its stdout is its reply: `reply: stdout`.
    pub replies_on_stdout: bool,
}

/// A question for a person.
#[derive(Clone, Debug)]
pub struct User {
    /// The question.
    pub prompt: Template,
    /// The events to offer first. Every event with a transition is accepted.
    pub options: List<Str>,
}

/// What a `fn` state runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionForm {
    /// `run: function(…)`.
    Call,
    /// `= expression`.
    Expression,
    /// An expression that has `.await`.
    AsyncExpression,
}

/// A call of an async Rust function, or an expression.
#[derive(Clone, Debug)]
pub struct Function {
    /// The function's path, or the expression, as written.
    pub name: Str,
    /// Which of the two it is.
    pub form: FunctionForm,
    /// Its arguments, or the values that the expression uses, without `cx`.
    pub args: List<Expr>,
    /// Whether it takes `cx`, and so can hear that it is cancelled.
    pub takes_context: bool,
    /// Decodes the arguments, calls it and encodes its reply. Absent in a loaded chart.
    pub call: Option<fn(Vec<Value>, Context) -> FunctionFuture>,
}

/// A running [`Function`]. A guard's `Ok` accepts and its `Err` rejects.
pub type FunctionFuture = Pin<Box<dyn Future<Output = Result<Value, CodeError>> + Send>>;

/// A file that a task must leave.
#[derive(Clone, Debug)]
pub struct Artifact {
    /// What selectors call it.
    pub name: Str,
    /// Relative to the working directory.
    pub path: Template,
    /// If present, the file must be JSON of this type.
    pub shape: Option<Type>,
    /// Whether a file that was already there will do, as it must for a tool like `make` that skips what is up to date.
    pub existing: bool,
    /// Where its name was written.
    pub mark: Mark,
}

/// A check on a claimed completion.
#[derive(Clone, Debug)]
pub struct Guard {
    /// A script or a function.
    pub task: Task,
    /// How often it may reject in one visit; absent for no limit.
    pub retries: Option<Setting<u32>>,
    /// Whether a rejected agent starts a new conversation.
    pub restart: bool,
}

/// A deadline.
#[derive(Clone, Debug)]
pub struct After {
    /// Milliseconds from the recorded start.
    pub delay_ms: Setting<u64>,
    /// Entered when it passes.
    pub target: Target,
}

/// How a failed action is run again.
#[derive(Clone, Debug)]
pub struct Retry {
    /// Attempts in all, the first included.
    pub attempts: Setting<u32>,
    /// The first wait, which doubles each time.
    pub backoff_ms: Setting<u64>,
}

/// What a second visit does with an agent's conversation.
#[derive(Clone, Debug)]
pub enum Reenter {
    /// Starts a new one.
    Restart,
    /// Continues it with this message.
    Resume(Template),
}
