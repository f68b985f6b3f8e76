//! A `chart!` as it was written, with the author's tokens kept for errors.

use crate::report::At;
use hyperchart_model::chart::{ActionKind, Sandbox};
use proc_macro2::{Group, Ident, Span};
use syn::{Attribute, Lit, LitStr, Path, Type, Visibility};

/// Everything in one `chart!`.
#[derive(Default)]
pub struct File {
    pub charts: Vec<Chart>,
    pub actors: Vec<Actor>,
    /// Whether a syntax error may have hidden an actor, or a part of one.
    pub damaged: bool,
}

impl File {
    /// Whether all that `chart` is made of could be read.
    pub fn is_whole(&self, chart: &Chart) -> bool {
        !self.damaged && !chart.damaged
    }
}

pub struct Chart {
    /// Doc comments and Rust's own lint levels, for the chart's type.
    pub attrs: Vec<Attribute>,
    pub doc: String,
    pub allowed_lints: Vec<String>,
    pub vis: Visibility,
    pub name: Ident,
    pub args: Vec<Param>,
    pub output: Option<Type>,
    pub body: Body,
    /// Whether a mistake, such as a syntax error, leaves too little of it to check.
    pub damaged: bool,
}

pub struct Actor {
    pub doc: String,
    pub name: Ident,
    pub params: Vec<Param>,
    pub body: Body,
}

pub struct Message {
    pub name: Ident,
    pub content: Type,
    pub reply: Option<Type>,
    /// Whether the reply is an enum of events: `-> match T`.
    pub named: bool,
}

/// `signal NAME(Payload);`
pub struct Signal {
    pub doc: String,
    pub name: Ident,
    pub payload: Option<Type>,
}

/// An argument, an input or an actor's parameter.
pub struct Param {
    pub doc: String,
    pub name: Ident,
    pub ty: Type,
    pub default: Option<Value>,
}

pub struct State {
    pub doc: String,
    pub name: Ident,
    pub inputs: Vec<Param>,
    pub kind: Kind,
    /// The type of a container's value.
    pub output: Option<Type>,
    pub body: Body,
    /// The `=> target` after it.
    pub done: Option<Target>,
}

pub enum Kind {
    Action { kind: ActionKind, reply: Option<Type> },
    Compound,
    Parallel,
    Map { key: Option<Ident>, item: Ident, over: Value, is_race: bool },
    Final { failed: bool, output: Option<Value> },
    Chart { path: Path, args: Vec<Binding> },
    Receive,
    Post(Post),
    Reply(Option<Value>),
}

/// A `send` or a `call`.
pub struct Post {
    pub call: bool,
    pub actor: Ident,
    pub message: Ident,
    pub batch: bool,
    pub content: Option<Value>,
}

/// `let name = Actor(args);`
pub struct Placement {
    pub doc: String,
    pub name: Ident,
    pub actor: Ident,
    pub args: Vec<Binding>,
    pub pool: Option<u32>,
}

/// What stands between a pair of braces. The parser admits only the entries that suit its owner.
#[derive(Default)]
pub struct Body {
    pub states: Vec<State>,
    pub placements: Vec<Placement>,
    pub messages: Vec<Message>,
    pub signals: Vec<Signal>,
    /// The value of `for:`.
    pub subject: Option<Text>,
    pub id: Option<LitStr>,
    pub on: Vec<(Ident, Arm)>,
    /// Each `exit`, with its statuses as they were written.
    pub exits: Vec<(Vec<Member>, Arm)>,
    pub arms: Option<Match>,
    pub catch: Option<Target>,
    pub limit: Option<(Setting<u32>, Target)>,
    pub after: Option<(Setting<u64>, Target)>,
    pub retry: Option<Retry>,
    pub artifacts: Vec<Artifact>,
    pub guards: Vec<Body>,
    pub retries: Option<Setting<u32>>,
    pub restart: bool,
    /// The `task`, `prompt` or `notify`.
    pub text: Option<Template>,
    pub profile: Option<LitStr>,
    pub model: Option<Setting<LitStr>>,
    pub thinking: Option<Setting<LitStr>>,
    pub tools: Option<Vec<LitStr>>,
    pub reads: Vec<Text>,
    /// The message for `resume`, or none for `restart`.
    pub reenter: Option<Option<Template>>,
    pub command: Vec<Value>,
    pub env: Vec<(LitStr, Text)>,
    pub stdin: Option<Template>,
    /// The function, the span of its parentheses, and its arguments.
    pub function: Option<(Path, Span, Vec<Value>)>,
    /// What stands after the `=` of a `fn` state.
    pub expression: Option<Code>,
    /// Whether it has `reply: stdout`.
    pub replies_on_stdout: bool,
    pub concurrency: Option<Setting<u32>>,
    pub files: Vec<Selector>,
    /// The word `checkout` of `checkout: own`.
    pub checkout: Option<Ident>,
    /// The word `setup`, and the command.
    pub setup: Option<(Ident, Vec<Value>)>,
    pub protect: Vec<LitStr>,
    /// The message of one commit, or none for `each`.
    pub commit: Option<Option<Template>>,
    pub from: Option<MapItem>,
    /// The word `sandbox`, and what it allows, or nothing for `off`.
    pub sandbox: Option<(Ident, Option<Sandbox>)>,
    pub client: Option<Setting<LitStr>>,
    pub mcp: Vec<LitStr>,
    /// Whether it has `context: none`.
    pub no_context: bool,
}

/// A name, a count or a number of milliseconds.
pub enum Setting<T> {
    Literal(T),
    Value(Value),
}

pub struct Retry {
    pub attempts: Setting<u32>,
    pub backoff_ms: Setting<u64>,
}

/// A Rust expression.
pub struct Code {
    pub expr: syn::Expr,
    /// Its text, on one line.
    pub source: String,
    pub at: At,
}

/// `[if condition] => target`.
pub struct Arm {
    pub condition: Option<Code>,
    pub target: Target,
}

/// `tries[judge.winner]`.
pub struct MapItem {
    pub map: Vec<Member>,
    pub key: Value,
}

pub struct Artifact {
    pub existing: bool,
    pub name: Ident,
    pub ty: Option<Type>,
    pub path: Template,
}

pub struct Match {
    pub keyword: Span,
    pub arms: Vec<(Vec<Pattern>, Arm)>,
}

pub struct Pattern {
    pub variant: Ident,
    /// What follows the variant's name, as written.
    pub fields: Option<Group>,
    /// Each bound field, and the name that it is bound to.
    pub bindings: Vec<(String, Ident)>,
}

pub struct Target {
    pub state: Ident,
    pub inputs: Vec<Binding>,
}

/// `name: value`, or `name` for `name: name`.
pub struct Binding {
    pub name: Ident,
    pub value: Value,
}

pub struct Value {
    pub kind: ValueKind,
    pub at: At,
}

pub enum ValueKind {
    Literal {
        negative: bool,
        literal: Lit,
    },
    /// A literal such as `30m`, in milliseconds.
    Duration(u64),
    /// `{ … }`.
    Rust(Box<Code>),
    Option(Option<Box<Value>>),
    List(Vec<Value>),
    /// A unit variant or a constant, with `::` in its path.
    Constant(Path),
    Struct(Path, Vec<Binding>),
    /// `Variant(value)`.
    Holding(Path, Box<Value>),
    Selector(Selector),
}

impl Value {
    /// The name, if the value is nothing more.
    pub fn name(&self) -> Option<&Ident> {
        match &self.kind {
            ValueKind::Selector(Selector { head: Head::Name(name), fields, or: None, .. }) if fields.is_empty() => {
                Some(name)
            }
            _ => None,
        }
    }
}

pub struct Selector {
    pub head: Head,
    pub fields: Vec<Member>,
    /// The value in `unwrap_or`.
    pub or: Option<Box<Value>>,
    pub at: At,
}

pub enum Head {
    Name(Ident),
    Visit(Vec<Member>),
    Cost,
    File(Vec<Member>),
    Read(Vec<Member>),
    Files(Vec<Member>),
    Results { state: Vec<Member>, optional: bool },
    Asset(LitStr),
    Diff(Vec<Member>),
    Diffs(Vec<Member>),
    Changed(Vec<Member>),
}

/// A name after a dot: a state, an artifact, a field, a tuple's index or [`Member::LENGTH`].
#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub span: Span,
}

impl Member {
    pub const LENGTH: &str = "len()";
}

/// A template, not yet split at its holes.
pub struct Template {
    pub literal: LitStr,
    /// Whether the literal names a file that holds the text.
    pub included: bool,
}

/// Where a string literal is a template.
pub enum Text {
    Template(Template),
    Value(Value),
}
