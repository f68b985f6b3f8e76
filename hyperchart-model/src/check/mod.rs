//! Every check on a chart's tables.
//!
//! One mistake gives one diagnostic: once a mistake has bent the graph, the checks that would only
//! find its echoes are left out.

mod actors;
mod arms;
mod artifacts;
mod bounds;
mod checkouts;
mod code;
mod completed;
mod digraph;
mod dominators;
mod flow;
mod inputs;
mod loops;
mod lost_changes;
mod reach;
mod relays;
mod sandbox;
mod selectors;
mod shared_checkout;
mod signals;
mod sites;
mod states;
mod suggest;

pub use checkouts::{footprint, reads_changes};
pub use code::Code;
pub use sites::{PlacedComputation, computations};
pub(crate) use suggest::hint;
pub use suggest::suggest;

use crate::chart::{Chart, Mark, NodeId, NodeKind, Target, Trigger};
use std::cell::{Cell, RefCell};

/// A suggestion or an example path costs a search, so only the mistakes that will be read get one.
const MAX_EXPLAINED: usize = 50;

/// One mistake in a chart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The rule that it breaks.
    pub code: Code,
    /// What is wrong, and the fix. A lint's message does not name the lint.
    pub message: String,
    /// Where it is.
    pub mark: Mark,
    /// Other places that are part of it.
    pub also: Vec<(Mark, String)>,
    /// What it depends on in embedded charts, which [`check`] cannot see.
    pub provided: Option<Proviso>,
}

/// What must be true of some embedded charts for a lint to apply. Each is named by the state that embeds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proviso {
    /// None of a loop's inner charts has a `user` state, and the loop or one of them has an agent.
    Unattended {
        /// The states in the loop that are charts.
        charts: Vec<NodeId>,
        /// Whether the loop has an agent outside them.
        has_agent: bool,
    },
    /// At least `needed` of the groups hold a chart that [edits](crate::chart::Footprint::edits).
    Edits {
        /// Charts in different groups can run at once.
        groups: Vec<Vec<NodeId>>,
        /// How many groups must edit.
        needed: usize,
    },
    /// A checkout is changed, and none of its inner charts [shows](crate::chart::Footprint::shows) that.
    Unshown {
        /// The charts that work in the checkout.
        charts: Vec<NodeId>,
        /// Whether the checkout is changed outside them.
        is_changed: bool,
    },
}

/// The mistakes in `chart`, lints included. Embedded charts are not looked into.
///
/// A target or an addressee that is [`NodeId::ROOT`] stands for an unknown name that the caller has reported.
pub fn check(chart: &Chart) -> Vec<Diagnostic> {
    Checker::run(chart, false)
}

/// Like [`check`], for tables whose embedded charts are the real ones.
pub(crate) fn check_whole(chart: &Chart) -> Vec<Diagnostic> {
    Checker::run(chart, true)
}

struct Checker<'a> {
    chart: &'a Chart,
    /// Whether embedded charts may be looked into.
    whole: bool,
    children: Vec<Vec<NodeId>>,
    found: RefCell<Vec<Diagnostic>>,
    /// Whether the graph is not the one that the author meant.
    bent: Cell<bool>,
}

impl<'a> Checker<'a> {
    fn run(chart: &'a Chart, whole: bool) -> Vec<Diagnostic> {
        let checker =
            Self { chart, whole, children: chart.child_lists(), found: RefCell::default(), bent: false.into() };
        if checker.check_size() {
            checker.check_states();
            checker.check_inputs();
            checker.check_signals();
            let hands = checker.check_actors();
            checker.check_rest();
            checker.check_completed(checker.check_selectors(&hands));
            checker.check_artifacts();
            if !checker.bent.get() {
                checker.check_reach();
                checker.check_bounds();
                checker.check_shared_checkouts();
                checker.check_lost_changes();
            }
        }
        checker.found.into_inner()
    }

    fn report(&self, code: Code, mark: Mark, message: impl Into<String>) {
        self.found.borrow_mut().push(Diagnostic {
            code,
            message: message.into(),
            mark,
            also: Vec::new(),
            provided: None,
        });
    }

    /// Adds a place to the last diagnostic.
    fn also(&self, mark: Mark, note: String) {
        if let Some(last) = self.found.borrow_mut().last_mut() {
            last.also.push((mark, note));
        }
    }

    /// Makes the last diagnostic depend on embedded charts.
    fn provided(&self, proviso: Proviso) {
        if let Some(last) = self.found.borrow_mut().last_mut() {
            last.provided = Some(proviso);
        }
    }

    /// Reports a mistake in the shape of the graph.
    fn bend(&self, code: Code, mark: Mark, message: impl Into<String>) {
        self.bent.set(true);
        self.report(code, mark, message);
    }

    fn explains(&self) -> bool {
        self.found.borrow().len() < MAX_EXPLAINED
    }

    fn hint<'n>(&self, name: &str, known: impl IntoIterator<Item = &'n str>) -> String {
        if self.explains() { hint(name, known) } else { String::new() }
    }

    /// What an author calls a node.
    fn name(&self, node: NodeId) -> &'a str {
        let chart = self.chart;
        match chart[node].kind {
            NodeKind::Root { .. } => &chart.id,
            NodeKind::Actor(_) => &chart[node].id,
            _ if chart.actor_around(node).is_some() => &chart[node].id,
            _ => &chart[node].path,
        }
    }

    /// A node as it is declared: `` `map chapters` ``.
    fn declared(&self, node: NodeId) -> String {
        format!("`{} {}`", self.chart[node].keyword(), self.name(node))
    }

    /// A container's children, without its actors.
    fn states_of(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.children[node.index()]
            .iter()
            .copied()
            .filter(|&child| !matches!(self.chart[child].kind, NodeKind::Actor(_)))
    }

    /// Whether `node` may lead to `target`: a sibling or, for a region, itself.
    fn may_enter(&self, node: NodeId, target: NodeId) -> bool {
        match (&self.chart[node].kind, &self.chart[target].kind) {
            (_, NodeKind::Actor(_) | NodeKind::Root { .. }) => false,
            (NodeKind::Region { .. }, _) => target == node,
            _ => self.chart[node].parent == self.chart[target].parent,
        }
    }

    /// The ways out of `node`, without those that were refused.
    fn edges(&self, node: NodeId) -> impl Iterator<Item = (Trigger<'a>, &'a Target)> {
        self.chart[node].edges().filter(move |(_, target)| self.may_enter(node, target.node))
    }

    /// The states that entering `node` enters at once. A map's items start later, with no inputs.
    fn entered_with(&self, node: NodeId) -> &'a [NodeId] {
        match &self.chart[node].kind {
            NodeKind::Root { initial } | NodeKind::Compound { initial, .. } | NodeKind::Region { initial } => {
                std::slice::from_ref(initial)
            }
            NodeKind::Parallel { regions, .. } => regions,
            _ => &[],
        }
    }
}

/// `` `a`, `b` and `c` ``, cut short after a few.
fn listed<'n>(names: impl IntoIterator<Item = &'n str>) -> String {
    const SHOWN: usize = 6;
    let mut names: Vec<_> = names.into_iter().take(SHOWN + 1).map(|name| format!("`{name}`")).collect();
    let cut = names.len() > SHOWN;
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {}", names.join(", "), if cut { "more" } else { &last }),
        last => last.unwrap_or_default(),
    }
}

/// `a → (catch) → b`. Of a long route, the ends and the first steps in brackets are kept.
fn route(steps: &[String]) -> String {
    const SHORT: usize = 10;
    let turns: Vec<_> = (0..steps.len()).filter(|&at| steps[at].starts_with('(')).take(3).collect();
    let kept = |at: usize| {
        steps.len() <= SHORT || at < 2 || at + 3 >= steps.len() || turns.iter().any(|turn| turn.abs_diff(at) <= 1)
    };
    let shown = (0..steps.len()).filter(|&at| kept(at) || kept(at - 1));
    shown.map(|at| if kept(at) { &steps[at] } else { "…" }).collect::<Vec<_>>().join(" → ")
}
