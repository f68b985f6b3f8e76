//! States that nothing leads to, and states that lead nowhere.
//!
//! Each container is judged by itself, so a fault inside one says nothing about what follows it.

use super::digraph::Digraph;
use super::flow::bubbles;
use super::{Checker, Code, listed};
use crate::chart::*;
use std::collections::HashSet;

impl Checker<'_> {
    pub(super) fn check_reach(&self) {
        let chart = self.chart;
        let graph =
            Digraph(chart.iter().map(|(id, _)| self.edges(id).map(|(_, to)| to.node.index()).collect()).collect());
        let mut reached = vec![false; chart.nodes.len()];
        let mut live = vec![true; chart.nodes.len()];
        for (id, node) in chart.iter() {
            let always = matches!(node.kind, NodeKind::Root { .. } | NodeKind::Region { .. } | NodeKind::Actor(_));
            reached[id.index()] |= always;
            live[id.index()] = reached[id.index()] && node.parent.is_none_or(|parent| live[parent.index()]);
            if let Some(initial) = node.initial() {
                graph.spread(initial.index(), &mut reached);
            }
        }
        let components = graph.components();
        let mut traps: Vec<_> =
            components.iter().filter(|states| live[states[0]] && self.is_trap(&graph, states)).collect();
        traps.sort_unstable();
        traps.iter().for_each(|states| self.report_trap(states));

        // Where a trap swallows the way to the end, that is why the rest is not reached.
        let parent = |state: usize| chart.nodes[state].parent;
        let mut explained: HashSet<_> = traps.iter().map(|states| parent(states[0])).collect();
        for (_, node) in
            chart.iter().filter(|(id, node)| reached[id.index()] && matches!(node.kind, NodeKind::Final(_)))
        {
            explained.remove(&node.parent);
        }
        let replies = chart.iter().filter(|(id, node)| !reached[id.index()] && matches!(node.kind, NodeKind::Reply(_)));
        for (id, node) in replies.filter(|(_, node)| !explained.contains(&node.parent)).collect::<Vec<_>>() {
            let message = format!("no message leads to {}; lead a `receive` to it, or remove it", self.declared(id));
            self.report(Code::UnreachableReply, node.mark, message);
            explained.insert(node.parent);
        }
        // Only the first of a chain is reported, and a component comes before those that it leads to.
        let heads =
            components.iter().map(|states| states[0]).filter(|&head| !graph.spread(head, &mut reached).is_empty());
        let matters =
            |&head: &usize| parent(head).is_some_and(|p| live[p.index()]) && !explained.contains(&parent(head));
        let mut heads: Vec<_> = heads.filter(matters).map(|head| NodeId(head as u32)).collect();
        heads.sort_unstable();
        for head in heads {
            let message = format!("nothing leads to {}; add a transition to it, or remove it", self.declared(head));
            self.report(Code::UnreachableState, chart[head].mark, message);
        }
    }

    /// Whether a run that is in these states stays in them.
    fn is_trap(&self, graph: &Digraph, states: &[usize]) -> bool {
        let stays = |&state: &usize| graph.0[state].iter().all(|next| states.binary_search(next).is_ok());
        states.iter().all(stays) && !states.iter().any(|&state| self.is_way_out(NodeId(state as u32)))
    }

    fn is_way_out(&self, id: NodeId) -> bool {
        let chart = self.chart;
        match &chart[id].kind {
            NodeKind::Root { .. } | NodeKind::Region { .. } | NodeKind::Actor(_) => true,
            NodeKind::Final(_) | NodeKind::Receive | NodeKind::Reply(_) => true,
            _ if chart.actor_around(id).is_some() => false,
            _ => {
                let emits = bubbles(&chart[id]) || !self.children[id.index()].is_empty();
                let own: HashSet<_> = chart[id].on.iter().map(|on| &on.event).collect();
                let escapes = |(outer, on): (NodeId, &Transition)| on.target.node != outer && !own.contains(&on.event);
                let leaves = |outer| {
                    chart[outer].catch.is_some() || chart.signal_transitions(outer).any(|on| on.target.node != outer)
                };
                emits && chart.handlers(id).any(escapes) || chart.ancestry(id).skip(1).any(leaves)
            }
        }
    }

    fn report_trap(&self, states: &[usize]) {
        let first = NodeId(states[0] as u32);
        let node = &self.chart[first];
        let (code, goal) = match self.chart.actor_around(first) {
            Some(_) => (Code::MissingReply, "`reply`"),
            None => (Code::DeadEnd, "final state"),
        };
        let message = if node.edges().next().is_none() {
            format!("{} has no transition, so no {goal} can be reached; add `on EVENT => …`", self.declared(first))
        } else {
            let names = listed(states.iter().map(|&state| self.name(NodeId(state as u32))));
            format!("no {goal} can be reached from {names}; add a transition that leaves the loop")
        };
        self.report(code, node.mark, message);
    }
}
