//! Selectors, templates and literals.

use super::{Binding, Boxed, Computation, List, Mark, NodeId};
use crate::{Str, Value};

/// Anything that gives a value.
#[derive(Clone, Debug)]
pub enum Expr {
    /// A literal.
    Const(Const),
    /// A selector.
    Ref(Ref),
    /// Text with holes.
    Template(Template),
    /// An array of values.
    Array(List<Expr>),
    /// An object of values.
    Object(List<Binding>),
    /// A Rust expression.
    Rust(Boxed<Computation>),
}

/// A literal.
#[derive(Clone, Debug)]
pub enum Const {
    /// Already JSON.
    Json(Value),
    /// A Rust value, such as a unit variant, whose JSON only its type knows.
    Rust(fn() -> Value),
}

impl Const {
    /// The literal as JSON.
    pub fn value(&self) -> Value {
        match self {
            Self::Json(value) => value.clone(),
            Self::Rust(make) => make(),
        }
    }
}

/// Text with holes.
#[derive(Clone, Debug)]
pub struct Template {
    /// The text around the holes: one more than `refs`.
    pub strings: List<Str>,
    /// The holes.
    pub refs: List<Ref>,
    /// Where it was written.
    pub mark: Mark,
}

/// A selector: a source, and a way into its value.
#[derive(Clone, Debug)]
pub struct Ref {
    /// Where the value comes from.
    pub source: Source,
    /// Fields to follow.
    pub path: List<Step>,
    /// Stands in for `null`: `unwrap_or`.
    pub or: Option<Const>,
    /// Whether a template takes it as JSON.
    pub json: bool,
    /// Whether `chart.json` leaves out the state, map or artifact, as the obvious one.
    pub implicit: bool,
    /// Where it was written.
    pub mark: Mark,
}

/// Where a selector's value comes from. A node inside a map or an actor means the reader's own
/// item or worker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A chart argument.
    Arg(Str),
    /// An input of the reader or of a state around it.
    Input {
        /// The state that declares it.
        node: NodeId,
        /// Its place in that state's inputs.
        index: u32,
    },
    /// The latest result of an action, a call, an embedded chart or a container with a value.
    Result(NodeId),
    /// How often an action has started.
    Visit(NodeId),
    /// What the branch's agents have spent so far, in dollars.
    Cost,
    /// The key of this map's item.
    Key(NodeId),
    /// This map's item.
    Item(NodeId),
    /// In a transition or a guard: the output of the event just given. In an `exit`, the end of what was printed.
    Output,
    /// In a transition or a guard: that whole `{type, output}` event.
    Event,
    /// In a `catch`: the failure's message.
    Error,
    /// An artifact's path.
    File(ArtifactId),
    /// Where the reader itself, or its guard, is to write an artifact.
    Destination(ArtifactId),
    /// An artifact's pinned content. Only a whole `env` value, `reads` item or `fn` argument.
    Read(ArtifactId),
    /// An artifact's path for each item.
    Files {
        /// The artifact.
        artifact: ArtifactId,
        /// The maps to cross, outermost first. Each adds one array.
        maps: List<NodeId>,
    },
    /// A state's result for each item.
    Results {
        /// The state.
        node: NodeId,
        /// The maps to cross, outermost first. Each adds one array.
        maps: List<NodeId>,
        /// Whether an item with no result gives `null`: `.ok()`.
        optional: bool,
    },
    /// The path of a patch of what this state's last visit changed or, with no state, the reader's checkout has.
    Diff(Option<NodeId>),
    /// The path of a patch for each item of the last of these maps, which come outermost first. Each adds one array.
    Diffs(List<NodeId>),
    /// The paths in the patch that [`Diff`](Self::Diff) would give. It stands only where [`Read`](Self::Read) may.
    Changed(Option<NodeId>),
    /// The path of the chart's asset with this name.
    Asset(Str),
    /// What the enclosing actor was created with.
    ActorInput,
    /// The content of the message in hand, which must have this name.
    Message(Str),
}

/// One artifact of one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArtifactId {
    /// The action state.
    pub node: NodeId,
    /// Its place in [`Action::artifacts`](super::Action::artifacts).
    pub index: u32,
}

/// One step into a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// An object's key, an array's index, or an array's `length`. It must be there.
    Field(Str),
    /// A key that gives `null` when absent.
    Optional(Str),
    /// The object less these keys: a `flatten` field, taken whole.
    Without(List<Str>),
    /// Stays in place: a `flatten` or `transparent` field.
    Inline,
}
