//! The lint `lost_changes`: something takes what agents do in an own checkout.

use super::checkouts::diffs;
use super::digraph::Digraph;
use super::sites::Moment;
use super::{Checker, Code, Proviso};
use crate::chart::*;
use std::collections::{BTreeMap, HashSet};

/// The vertex at which a node is entered.
fn entering(node: NodeId) -> usize {
    node.index() * 2
}

/// The vertex at which a node is left.
fn leaving(node: NodeId) -> usize {
    node.index() * 2 + 1
}

/// What happens to one own checkout.
#[derive(Default)]
struct Uses {
    /// The agents that can edit it, and the merges that land in it.
    changers: Vec<NodeId>,
    /// The inner charts that work in it.
    charts: Vec<NodeId>,
    /// The vertices at which a state inside merges it or shows it.
    takers: Vec<usize>,
    /// Whether a state outside does, and so gets all that was done in it.
    is_taken_whole: bool,
}

impl Checker<'_> {
    pub(super) fn check_lost_changes(&self) {
        let checkouts = self.checkout_uses();
        if checkouts.is_empty() {
            return;
        }
        let predecessors = self.order_of_states().reversed();
        for (owner, uses) in checkouts.into_iter().filter(|(_, uses)| !uses.is_taken_whole) {
            let taken = self.leading_to(&uses.takers, owner, &predecessors);
            let is_lost = |state: &&NodeId| !taken.contains(&leaving(**state));
            let changer = uses.changers.iter().find(is_lost);
            let Some(&state) = changer.or_else(|| uses.charts.iter().find(is_lost)) else { continue };
            let declared = self.declared(owner);
            let later = match self.chart[owner].kind {
                NodeKind::Map(_) => format!("`diffs({0})` or `from: {0}[…]`", self.name(owner)),
                _ => format!("`diff({})`", self.name(owner)),
            };
            let message = format!(
                "what {} changes stays in the checkout of {declared}, and nothing takes it; \
                 follow it with a `merge` state or a `diff()`, or use {later} afterwards",
                self.declared(state),
            );
            self.report(Code::LostChanges, self.chart[state].mark, message);
            if !uses.charts.is_empty() {
                let is_changed = changer.is_some();
                let charts = uses.charts.iter().filter(|chart| is_changed || is_lost(chart)).copied().collect();
                self.provided(Proviso::Unshown { charts, is_changed });
            }
        }
    }

    /// By the container that owns it: each checkout in which anything happens.
    fn checkout_uses(&self) -> BTreeMap<NodeId, Uses> {
        let chart = self.chart;
        let mut checkouts: BTreeMap<NodeId, Uses> = BTreeMap::new();
        if chart.nodes.iter().all(|node| node.checkout.is_none()) {
            return checkouts;
        }
        for (id, node) in chart.iter() {
            if let Some(source) = chart.merge_source(id) {
                checkouts.entry(source).or_default().take(chart, source, id, entering(id));
                if let Some(target) = chart.merge_target(id) {
                    checkouts.entry(target).or_default().changers.push(id);
                }
            }
            let Some(owner) = chart.checkouts_around(id).next() else { continue };
            let uses = checkouts.entry(owner).or_default();
            match &node.kind {
                NodeKind::Chart(_) if !self.whole => uses.charts.push(id),
                NodeKind::Chart(inner) if inner.chart.footprint.shows => uses.takers.push(leaving(id)),
                NodeKind::Chart(inner) if inner.chart.footprint.merges => uses.changers.push(id),
                _ if self.may_edit(node) => uses.changers.push(id),
                _ => {}
            }
        }
        for (site, owner) in diffs(chart) {
            let Some(owner) = owner else { continue };
            let vertex = if matches!(site.moment, Moment::Start) { entering } else { leaving }(site.reader);
            checkouts.entry(owner).or_default().take(chart, owner, site.reader, vertex);
        }
        checkouts
    }

    /// What can follow what. It errs towards yes: a container may be left from any state in it.
    fn order_of_states(&self) -> Digraph {
        let chart = self.chart;
        let mut graph = Digraph::new(chart.nodes.len() * 2);
        for (id, node) in chart.iter() {
            graph.link(entering(id), leaving(id));
            for (_, target) in self.edges(id) {
                graph.link(leaving(id), entering(target.node));
            }
            let Some(parent) = node.parent else { continue };
            graph.link(entering(parent), entering(id));
            graph.link(leaving(id), leaving(parent));
            // Regions and actors work beside the rest of their container.
            if matches!(node.kind, NodeKind::Region { .. } | NodeKind::Actor(_)) {
                graph.link(leaving(id), entering(parent));
            }
        }
        graph
    }

    /// The vertices from which one of `takers` can be reached without leaving `owner`.
    fn leading_to(&self, takers: &[usize], owner: NodeId, predecessors: &Digraph) -> HashSet<usize> {
        let is_inside = |vertex: usize| {
            let node = NodeId((vertex / 2) as u32);
            vertex != leaving(owner) && self.chart.encloses(owner, node)
        };
        let mut found: HashSet<usize> = takers.iter().copied().collect();
        let mut unvisited = takers.to_vec();
        while let Some(vertex) = unvisited.pop() {
            for &earlier in &predecessors.0[vertex] {
                if is_inside(earlier) && found.insert(earlier) {
                    unvisited.push(earlier);
                }
            }
        }
        found
    }
}

impl Uses {
    /// Notes that `state` takes the checkout of `owner`, at `vertex`.
    fn take(&mut self, chart: &Chart, owner: NodeId, state: NodeId, vertex: usize) {
        if state != owner && chart.encloses(owner, state) {
            self.takers.push(vertex);
        } else {
            self.is_taken_whole = true;
        }
    }
}
