//! States and the ways between them.

use super::{
    Action, Actor, Boxed, ChartRef, Checkout, Expr, List, Mark, Param, Post, Reenter, Ref, ReplyState, SandboxEntry,
    SendSignal, Setting, Template, Type,
};
use crate::Str;

/// A node's place in [`Chart::nodes`](super::Chart::nodes).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The chart itself, which holds the top-level states.
    pub const ROOT: Self = Self(0);

    /// The id as an index.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A state, an actor, or the chart's root.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its name among its siblings. Empty for the root; without the `@` for an actor.
    pub id: Str,
    /// Its template path: `book.write`, `round.@editor`, `@pool.$worker.work`. Empty for the root.
    pub path: Str,
    /// The author's description; may be empty.
    pub doc: Str,
    /// Absent only for the root. An actor's parent is its owner.
    pub parent: Option<NodeId>,
    /// Set on each entry, from the bindings of the way in or from their defaults.
    pub inputs: List<Param>,
    /// Its transitions. For a `receive`, the events are messages; for a `call`, named replies; for a `wait`, signals.
    /// Those for one event are its arms, which are tried in order.
    pub on: List<Transition>,
    /// For a compound, a region or a map that has a value: the type that each `final` in it gives.
    pub output: Option<Type>,
    /// Where a failure in or under it leads.
    pub catch: Option<Target>,
    /// How often it may be entered.
    pub limit: Option<Limit>,
    /// Set on a compound, a region or a map that has `checkout: own`.
    pub checkout: Option<Checkout>,
    /// The `sandbox` entry of an action state or, on the root, of the chart.
    pub sandbox: Option<SandboxEntry>,
    /// What it is.
    pub kind: NodeKind,
    /// Where its name was written.
    pub mark: Mark,
}

/// What a node is.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a `static` cannot hold a `Box`")]
pub enum NodeKind {
    /// The chart itself.
    Root {
        /// The first state.
        initial: NodeId,
    },
    /// States, one of which is active at a time.
    Compound {
        /// The first state.
        initial: NodeId,
        /// Taken when a final child is reached.
        done: Target,
    },
    /// A compound that is a direct child of a parallel, and rests on its final.
    Region {
        /// The first state.
        initial: NodeId,
    },
    /// Regions that are all active at once.
    Parallel {
        /// In the order in which they start.
        regions: List<NodeId>,
        /// Taken when every region has finished.
        done: Target,
    },
    /// The same states, once for each item of a collection.
    Map(Map),
    /// Work done by an agent, a script, a person or a function.
    Action(Action),
    /// The end of its container.
    Final(Final),
    /// Another chart, run as one state.
    Chart(Embedded),
    /// An actor or a pool, whose states are its children.
    Actor(Actor),
    /// An actor's state that waits for a message.
    Receive,
    /// A `send` or a `call`.
    Post(Post),
    /// A `send` of a signal to the run itself.
    SendSignal(SendSignal),
    /// An actor's state that answers the message in hand.
    Reply(ReplyState),
}

impl Node {
    /// The keyword that declares it.
    pub fn keyword(&self) -> &'static str {
        match &self.kind {
            NodeKind::Root { .. } | NodeKind::Chart(_) => "chart",
            NodeKind::Compound { .. } | NodeKind::Region { .. } => "compound",
            NodeKind::Parallel { .. } => "parallel",
            NodeKind::Map(map) if map.is_race => "race",
            NodeKind::Map(_) => "map",
            NodeKind::Action(action) => action.task.work.kind().name(),
            NodeKind::Final(end) if end.failed => "failed",
            NodeKind::Final(_) => "final",
            NodeKind::Actor(_) => "actor",
            NodeKind::Receive => "receive",
            NodeKind::Post(post) if post.call => "call",
            NodeKind::Post(_) | NodeKind::SendSignal(_) => "send",
            NodeKind::Reply(_) => "reply",
        }
    }

    /// The action, if this is an action state.
    pub fn action(&self) -> Option<&Action> {
        if let NodeKind::Action(action) = &self.kind { Some(action) } else { None }
    }

    /// Whether it is a map that ends with its first item to finish.
    pub fn is_race(&self) -> bool {
        matches!(&self.kind, NodeKind::Map(map) if map.is_race)
    }

    /// The event of each of its own transitions, once however many arms it has.
    pub fn events(&self) -> impl Iterator<Item = &Str> {
        self.on.iter().filter(|on| on.condition.is_none()).map(|on| &on.event)
    }

    /// The child that starts it. For a map, the child that starts each item.
    pub fn initial(&self) -> Option<NodeId> {
        match &self.kind {
            NodeKind::Root { initial } | NodeKind::Compound { initial, .. } | NodeKind::Region { initial } => {
                Some(*initial)
            }
            NodeKind::Map(map) => Some(map.initial),
            NodeKind::Actor(actor) => Some(actor.initial),
            _ => None,
        }
    }

    /// Where it leads when it finishes without an event.
    pub fn done(&self) -> Option<&Target> {
        match &self.kind {
            NodeKind::Compound { done, .. } | NodeKind::Parallel { done, .. } => Some(done),
            NodeKind::Map(map) => Some(&map.done),
            NodeKind::Chart(embedded) => Some(&embedded.done),
            NodeKind::Post(post) => post.done.as_ref(),
            NodeKind::SendSignal(send) => Some(&send.done),
            NodeKind::Reply(answer) => Some(&answer.done),
            _ => None,
        }
    }
}

/// Where an event leads.
#[derive(Clone, Debug)]
pub struct Transition {
    /// The event's name on the wire.
    pub event: Str,
    /// What must be true for it to be taken. The last arm for an event has none, and every other has one.
    pub condition: Option<Boxed<Expr>>,
    /// The state that it enters.
    pub target: Target,
    /// Where the event was written.
    pub mark: Mark,
}

/// A sibling to enter, with values for its inputs.
#[derive(Clone, Debug)]
pub struct Target {
    /// The sibling.
    pub node: NodeId,
    /// Evaluated at the node that declares this target. Each goes to every input of its name on
    /// the states that entering the sibling enters.
    pub bindings: List<Binding>,
    /// Where the sibling's name was written.
    pub mark: Mark,
}

/// A named value: an input, an argument, a field or an environment variable.
#[derive(Clone, Debug)]
pub struct Binding {
    /// The name on the wire.
    pub name: Str,
    /// The value.
    pub value: Expr,
    /// Where the name was written.
    pub mark: Mark,
}

/// Bounds a loop.
#[derive(Clone, Debug)]
pub struct Limit {
    /// Entries allowed since the container was entered or, in an actor, a message was taken.
    pub entries: Setting<u32>,
    /// Entered instead after that.
    pub target: Target,
}

/// See [`NodeKind::Map`].
#[derive(Clone, Debug)]
pub struct Map {
    /// An array or an object.
    pub over: Expr,
    /// Whether the first item to reach a `final` ends it, and one that fails only drops out.
    pub is_race: bool,
    /// How many items may be unfinished and started at once.
    pub concurrency: Option<Setting<u32>>,
    /// The policy for agents inside that have none of their own.
    pub reenter: Option<Reenter>,
    /// Each item's first state.
    pub initial: NodeId,
    /// Taken when every item has finished, or one has won.
    pub done: Target,
}

/// See [`NodeKind::Final`].
#[derive(Clone, Debug)]
pub struct Final {
    /// Whether reaching it is a failure of its container.
    pub failed: bool,
    /// The value that it gives its chart or container.
    pub output: Option<Expr>,
    /// What to tell the person.
    pub notify: Option<Notify>,
}

/// The notice of a final state.
#[derive(Clone, Debug)]
pub struct Notify {
    /// Its text.
    pub text: Option<Template>,
    /// The files that it points to.
    pub files: List<Ref>,
    /// The state in whose scope it was written, if not the final itself.
    pub scope: Option<NodeId>,
}

/// See [`NodeKind::Chart`]. The inner chart's output is the state's result.
#[derive(Clone, Debug)]
pub struct Embedded {
    /// The inner chart. Its events do not bubble out; its failures do.
    pub chart: ChartRef,
    /// Its arguments. Those left out take their defaults.
    pub args: List<Binding>,
    /// Taken when it completes.
    pub done: Target,
}
