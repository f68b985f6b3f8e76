//! Loops that go round by messages: an actor sends to itself, or actors to each other.

use super::Checker;
use super::digraph::Digraph;
use crate::chart::*;
use std::collections::{HashMap, HashSet};

/// A loop of messages that neither a `limit` nor a person holds up.
pub(super) struct Relay {
    /// Its states, from a `send` or a `call` on.
    pub(super) cycle: Vec<usize>,
    /// An agent, or else an inner chart, that each round can run.
    pub(super) work: NodeId,
    /// Whether every message in it is to `self`, so that a `limit` would end it.
    pub(super) is_own: bool,
}

/// Actors' states, then a vertex for each message of each actor.
struct Mails {
    graph: Digraph,
    /// For each state that posts: its message's vertex.
    posts: HashMap<usize, usize>,
}

impl Checker<'_> {
    /// `behind` gives the agent, and `asks` whether a person, is behind a post.
    pub(super) fn relays(&self, behind: &[Option<NodeId>], asks: &[bool]) -> Vec<Relay> {
        // A message from another actor starts the limits afresh.
        let mut relays = self.relays_with(behind, asks, false);
        let among_actors = relays.iter().flat_map(|relay| relay.cycle.iter().map(|&n| self.chart.nodes[n].parent));
        let reported: HashSet<_> = among_actors.collect();
        let own = self.relays_with(behind, asks, true);
        relays.extend(own.into_iter().filter(|relay| !reported.contains(&self.chart.nodes[relay.cycle[0]].parent)));
        relays
    }

    fn relays_with(&self, behind: &[Option<NodeId>], asks: &[bool], is_own: bool) -> Vec<Relay> {
        let (chart, count) = (self.chart, self.chart.nodes.len());
        let steps = self.steps(asks, is_own);
        let backwards = steps.reversed();
        // An actor takes no other message until it has replied, so a person after a `send` holds the loop up too.
        let mut replies = vec![false; count];
        for (id, _) in chart.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Reply(_))) {
            backwards.spread(id.index(), &mut replies);
        }
        let is_cut = |node: &Node| is_own && node.limit.is_some();
        let counts = |at: usize, post: &Post| replies[at] && !is_cut(&chart.nodes[at]) && (post.to_self || !is_own);
        let Mails { graph, posts } = self.mails(steps, counts);
        let components = graph.components();
        let mut component_of = vec![0; graph.0.len()];
        for (number, component) in components.iter().enumerate() {
            component.iter().for_each(|&vertex| component_of[vertex] = number);
        }
        let goes_round = |at: usize| posts.get(&at).is_some_and(|&message| component_of[message] == component_of[at]);
        let work = |at: usize| match &chart.nodes.get(at).filter(|node| !is_cut(node))?.kind {
            NodeKind::Action(action) if action.task.work.kind() == ActionKind::Agent => Some(NodeId(at as u32)),
            NodeKind::Chart(_) => Some(NodeId(at as u32)),
            // What lies behind the loop's own message may be its way out.
            NodeKind::Post(_) if !goes_round(at) => behind[at],
            _ => None,
        };
        let is_chart = |work: &NodeId| matches!(chart[*work].kind, NodeKind::Chart(_));
        let mut workers: Vec<_> = (0..count).filter_map(|at| Some((at, work(at)?))).collect();
        workers.sort_by_key(|(_, work)| is_chart(work));
        let (mut seen, mut later) = (vec![false; count], vec![None; count]);
        for (at, work) in workers {
            backwards.spread(at, &mut seen).into_iter().for_each(|earlier| later[earlier] = Some(work));
        }
        let starts = |at: usize| {
            goes_round(at) && matches!(&chart.nodes[at].kind, NodeKind::Post(post) if post.to_self == is_own)
        };
        let relay = |mut cycle: Vec<usize>| {
            let component = &components[component_of[cycle[0]]];
            let works = component.iter().filter_map(|&at| if goes_round(at) { later[at] } else { work(at) });
            cycle.retain(|&at| at < count);
            Some(Relay { work: works.min_by_key(is_chart)?, cycle, is_own })
        };
        graph.cycles(starts).into_iter().filter_map(relay).collect()
    }

    /// The ways that an actor goes on by itself, with one message in hand.
    fn steps(&self, asks: &[bool], limits_hold: bool) -> Digraph {
        let step = |(id, node): (NodeId, &Node)| {
            let is_open = |trigger: &Trigger| match (trigger, &node.kind) {
                _ if self.chart.actor_around(id).is_none() => false,
                (Trigger::Limit(_), _) => true,
                (_, NodeKind::Receive | NodeKind::Reply(_)) => false,
                (Trigger::On(on), _) if self.awaits_outside(id, on) => false,
                _ => !(asks[id.index()] || limits_hold && node.limit.is_some()),
            };
            self.edges(id).filter(|(trigger, _)| is_open(trigger)).map(|(_, target)| target.node.index()).collect()
        };
        Digraph(self.chart.iter().map(step).collect())
    }

    /// Adds the messages that the `counted` posts send.
    fn mails(&self, mut graph: Digraph, counted: impl Fn(usize, &Post) -> bool) -> Mails {
        let (mut messages, mut posts) = (HashMap::new(), HashMap::new());
        for (id, node) in self.chart.iter() {
            let Some((actor, _)) = self.chart.actor_around(id) else { continue };
            match &node.kind {
                NodeKind::Post(post) if counted(id.index(), post) => {
                    let message = *messages.entry((post.to, &post.message)).or_insert_with(|| graph.add());
                    graph.link(id.index(), message);
                    posts.insert(id.index(), message);
                }
                NodeKind::Receive => {
                    for on in &node.on {
                        let message = *messages.entry((actor, &on.event)).or_insert_with(|| graph.add());
                        graph.link(message, on.target.node.index());
                    }
                }
                _ => {}
            }
        }
        Mails { graph, posts }
    }
}
