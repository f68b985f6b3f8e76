//! The tables that make up a chart, with every name resolved to an index.
//!
//! All of it can be written in a `static`, which is what `chart!` emits. A loaded `chart.json`
//! fills the same types with owned data.

mod action;
mod actor;
mod checkout;
mod computation;
mod expr;
mod list;
mod node;
mod sandbox;
mod setting;
mod signal;
mod spelling;
mod trigger;
mod types;

pub use action::*;
pub use actor::*;
pub use checkout::*;
pub use computation::*;
pub use expr::*;
pub use list::{Boxed, List};
pub use node::*;
pub use sandbox::*;
pub use setting::*;
pub use signal::*;
pub use trigger::Trigger;
pub use types::*;

use crate::Str;
use std::sync::Arc;

/// How deep states may nest.
pub const MAX_NESTING: usize = 32;
/// How many states a chart may have.
pub const MAX_STATES: usize = 100_000;
/// How many workers a pool may have.
pub const MAX_WORKERS: u32 = 10_000;

/// A whole chart.
#[derive(Clone, Debug, Default)]
pub struct Chart {
    /// Names the chart in logs and listings.
    pub id: Str,
    /// The author's description; may be empty.
    pub doc: Str,
    /// What a run is started with.
    pub args: List<Param>,
    /// Whether `args` is only a hint, so that any name and value pass.
    pub open_args: bool,
    /// The type of the value that each top-level final gives.
    pub output: Option<Type>,
    /// The signals that it takes.
    pub signals: List<SignalDeclaration>,
    /// Every state and actor. [`NodeId::ROOT`] is first, and a parent comes before its children.
    pub nodes: List<Node>,
    /// Files that travel with the chart.
    pub assets: List<Asset>,
    /// The directory of the crate that it was compiled in; empty if it was loaded. It is no part of `chart.json`.
    pub crate_dir: Str,
    /// Worked out from its nodes and the charts inside it. It is no part of `chart.json`.
    pub footprint: Footprint,
}

impl Chart {
    /// Every node with its id.
    pub fn iter(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        (0..).map(NodeId).zip(self.nodes.iter())
    }

    /// `node`, then its parent, and so on up to the root.
    pub fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self[node].parent)
    }

    /// Whether `node` is `outer` or lies under it.
    pub fn encloses(&self, outer: NodeId, node: NodeId) -> bool {
        self.ancestry(node).any(|node| node == outer)
    }

    /// The maps that `node` lies in, innermost first.
    pub(crate) fn maps_around(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.ancestry(node).skip(1).filter(|&node| matches!(self[node].kind, NodeKind::Map(_)))
    }

    /// The actor that `node` is a state of.
    pub fn actor_around(&self, node: NodeId) -> Option<(NodeId, &Actor)> {
        let parent = self[node].parent?;
        if let NodeKind::Actor(actor) = &self[parent].kind { Some((parent, actor)) } else { None }
    }

    /// Each node's states and actors, by [`NodeId::index`].
    pub(crate) fn child_lists(&self) -> Vec<Vec<NodeId>> {
        let mut lists = vec![Vec::new(); self.nodes.len()];
        for (id, node) in self.iter() {
            if let Some(parent) = node.parent {
                lists[parent.index()].push(id);
            }
        }
        lists
    }

    /// The transitions that an event from `node` may take, innermost first, each with the node
    /// that declares it. Events do not bubble out of an actor, and never take a signal's transition.
    pub fn handlers(&self, node: NodeId) -> impl Iterator<Item = (NodeId, &Transition)> {
        self.ancestry(node)
            .take_while(|&node| !matches!(self[node].kind, NodeKind::Actor(_)))
            .flat_map(|node| self[node].on.iter().map(move |transition| (node, transition)))
            .filter(|(node, transition)| !self.is_signal_transition(*node, transition))
    }
}

impl std::ops::Index<NodeId> for Chart {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}

/// A cheap handle on a compiled or a loaded chart.
#[derive(Clone, Debug)]
pub enum ChartRef {
    /// Emitted by `chart!`.
    Static(&'static Chart),
    /// Loaded while the program runs.
    Shared(Arc<Chart>),
}

impl std::ops::Deref for ChartRef {
    type Target = Chart;

    fn deref(&self) -> &Chart {
        match self {
            Self::Static(chart) => chart,
            Self::Shared(chart) => chart,
        }
    }
}

impl From<&'static Chart> for ChartRef {
    fn from(chart: &'static Chart) -> Self {
        Self::Static(chart)
    }
}

impl From<Chart> for ChartRef {
    fn from(chart: Chart) -> Self {
        Self::Shared(Arc::new(chart))
    }
}

/// A chart's argument, or a state's input.
#[derive(Clone, Debug)]
pub struct Param {
    /// What it is passed as.
    pub name: Str,
    /// The author's description; may be empty.
    pub doc: Str,
    /// Absent on the arguments of a chart with [`open_args`](Chart::open_args).
    pub ty: Option<Type>,
    /// Used when no value is passed.
    pub default: Option<Const>,
    /// For an input: the argument to use when no value is passed, in place of a `default`.
    pub default_from: Option<Boxed<Ref>>,
    /// Where it was written.
    pub mark: Mark,
}

/// A file that is built into the program and laid out in the run.
#[derive(Clone, Debug)]
pub struct Asset {
    /// Its path, relative to the chart's crate.
    pub name: Str,
    /// Its content.
    pub bytes: List<u8>,
}

/// Where something was written. Only whoever built the tables can read it: `chart!` keeps a span
/// for each mark, and the loader a JSON pointer. Diagnostics hand marks back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark(pub u32);
