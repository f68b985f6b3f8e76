//! Loops that would spin without doing any work.

use super::digraph::Digraph;
use super::{Checker, Code, route};
use crate::chart::*;
use std::collections::HashMap;

/// What each node can do without waiting for anything.
struct Instant {
    /// The siblings that it can go on to.
    graph: Digraph,
    finishes: Vec<bool>,
    fails: Vec<bool>,
}

impl Instant {
    fn of(chart: &Chart, whole: bool) -> Self {
        let count = chart.nodes.len();
        let mut it = Self { graph: Digraph::new(count), finishes: vec![false; count], fails: vec![false; count] };
        let mut seen = vec![false; count];
        // Entering a container renews the limits in it, so a state that waits has yet to reach its own.
        let mut afresh = Digraph::new(count);
        for (id, node) in chart.nodes.iter().enumerate().rev() {
            let inside = node.initial().map(|initial| afresh.spread(initial.index(), &mut seen)).unwrap_or_default();
            let ends = |failed| {
                inside.iter().any(|&n| matches!(&chart.nodes[n].kind, NodeKind::Final(end) if end.failed == failed))
            };
            let escapes = |child: usize| it.fails[child] && chart.nodes[child].catch.is_none();
            let fails_inside = ends(true) || inside.iter().any(|&child| escapes(child));
            (it.finishes[id], it.fails[id]) = match &node.kind {
                NodeKind::Root { .. } | NodeKind::Compound { .. } | NodeKind::Region { .. } => {
                    (ends(false), fails_inside)
                }
                NodeKind::Parallel { regions, .. } => (
                    !regions.is_empty() && regions.iter().all(|region| it.finishes[region.index()]),
                    regions.iter().any(|region| escapes(region.index())),
                ),
                // With no items a map finishes, and a race fails.
                NodeKind::Map(map) if map.is_race => (ends(false), true),
                NodeKind::Map(_) => (true, fails_inside),
                NodeKind::Post(post) => (!post.call, false),
                NodeKind::SendSignal(_) => (true, false),
                NodeKind::Chart(inner) if whole => {
                    let inner = Self::of(&inner.chart, whole);
                    (inner.finishes[0], inner.fails[0])
                }
                _ => (false, false),
            };
            for (trigger, target) in node.edges().filter(|(_, target)| chart[target.node].parent == node.parent) {
                if matches!(
                    (trigger, it.finishes[id], it.fails[id]),
                    (Trigger::Limit(_), ..) | (Trigger::Done, true, _) | (Trigger::Catch, _, true)
                ) {
                    it.graph.link(id, target.node.index());
                    if it.finishes[id] || it.fails[id] {
                        afresh.link(id, target.node.index());
                    }
                }
            }
        }
        it
    }
}

impl Checker<'_> {
    /// `` `a → b → a` ``.
    pub(super) fn round(&self, cycle: &[usize]) -> String {
        let names: Vec<_> =
            cycle.iter().chain(cycle.first()).map(|&n| self.name(NodeId(n as u32)).to_owned()).collect();
        format!("`{}`", route(&names))
    }

    /// The target that closes a cycle.
    fn closing(&self, cycle: &[usize]) -> Mark {
        let last = NodeId(cycle[cycle.len() - 1] as u32);
        let closes = self.edges(last).find(|(_, target)| target.node.index() == cycle[0]);
        closes.map_or(self.chart[last].mark, |(_, target)| target.mark)
    }

    pub(super) fn check_rest(&self) {
        let chart = self.chart;
        let mut graph = Instant::of(chart, self.whole).graph;
        let mut handlers = HashMap::new();
        for (_, node) in chart.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Receive)) {
            for on in &node.on {
                let only = handlers.entry((node.parent, &on.event)).or_insert(Some(on.target.node));
                only.take_if(|handler| *handler != on.target.node);
            }
        }
        for (id, node) in chart.iter() {
            // These record a fact on each entry, so with a limit they are ordinary bounded work.
            if let (Some(limit), NodeKind::Map(_) | NodeKind::Post(_) | NodeKind::SendSignal(_) | NodeKind::Chart(_)) =
                (&node.limit, &node.kind)
            {
                graph.0[id.index()] = vec![limit.target.node.index()];
            }
            if let NodeKind::Post(post) = &node.kind
                && let Some(Some(handler)) = handlers.get(&(Some(post.to), &post.message))
                && !post.call
            {
                graph.link(id.index(), handler.index());
            }
        }
        for cycle in graph.cycles(|_| true) {
            let route = self.round(&cycle);
            let limit_of = |node: usize| chart.nodes[node].limit.as_ref().map(|limit| &limit.target);
            let next = cycle.iter().cycle().skip(1);
            if cycle.iter().zip(next).all(|(&from, &to)| limit_of(from).is_some_and(|target| target.node.index() == to))
            {
                let mark = limit_of(cycle[cycle.len() - 1]).map(|target| target.mark).unwrap_or_default();
                self.bend(
                    Code::LimitCycle,
                    mark,
                    format!("these limits form a cycle: {route}; lead one of them out of the loop"),
                );
            } else {
                let has_map = cycle.iter().any(|&node| matches!(chart.nodes[node].kind, NodeKind::Map(_)));
                let when = if has_map { " when a map has no items" } else { "" };
                let message = format!(
                    "the loop {route} would spin for ever with no work to wait for{when}; put an action in it, or lead it elsewhere"
                );
                self.bend(Code::OnDoneCycle, self.closing(&cycle), message);
            }
        }
    }
}
