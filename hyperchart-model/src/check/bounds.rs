//! Loops that would run agents without end.

use super::digraph::Digraph;
use super::relays::Relay;
use super::{Checker, Code, Proviso};
use crate::chart::*;
use std::collections::{HashMap, HashSet};

/// Whether a chart, or one inside it, has an action of this kind.
fn involves(chart: &Chart, kind: ActionKind) -> bool {
    chart.nodes.iter().any(|node| match &node.kind {
        NodeKind::Chart(inner) => involves(&inner.chart, kind),
        _ => kind_of(node) == Some(kind),
    })
}

/// Whether a chart, or one inside it, waits for a person or a signal.
fn is_attended(chart: &Chart) -> bool {
    chart.nodes.iter().any(|node| match &node.kind {
        NodeKind::Chart(inner) => is_attended(&inner.chart),
        _ => kind_of(node) == Some(ActionKind::User) || node.wait().is_some() && !node.on.is_empty(),
    })
}

fn kind_of(node: &Node) -> Option<ActionKind> {
    node.action().map(|action| action.task.work.kind())
}

impl Checker<'_> {
    /// For each `send` and `call`: a state that is `wanted` and that its message can set to work.
    pub(super) fn behind_posts(&self, wanted: impl Fn(&Node) -> bool) -> Vec<Option<NodeId>> {
        let (chart, count) = (self.chart, self.chart.nodes.len());
        // Edges run backwards. After the nodes comes one vertex for each message of each actor.
        let (mut graph, mut messages) = (Digraph::new(count), HashMap::new());
        let mut vertex =
            |graph: &mut Digraph, actor, message| *messages.entry((actor, message)).or_insert_with(|| graph.add());
        let mut posts = Vec::new();
        for (id, node) in chart.iter() {
            if let NodeKind::Post(post) = &node.kind {
                let message = vertex(&mut graph, post.to, &post.message);
                graph.link(message, id.index());
                posts.push((id, message));
            }
            let Some((actor, _)) = chart.actor_around(id) else { continue };
            for (trigger, target) in self.edges(id) {
                let from = match (&node.kind, trigger) {
                    (NodeKind::Receive, Trigger::On(on)) => vertex(&mut graph, actor, &on.event),
                    _ => id.index(),
                };
                graph.link(target.node.index(), from);
            }
        }
        let (mut seen, mut leads_to) = (vec![false; graph.0.len()], vec![None; graph.0.len()]);
        for (id, _) in chart.iter().filter(|(_, node)| wanted(node)) {
            graph.spread(id.index(), &mut seen).into_iter().for_each(|from| leads_to[from] = Some(id));
        }
        let mut behind = vec![None; count];
        posts.into_iter().for_each(|(post, message)| behind[post.index()] = leads_to[message]);
        behind
    }

    /// A loop is always among siblings. A limit further in bounds nothing, as each round resets it.
    pub(super) fn check_bounds(&self) {
        let chart = self.chart;
        let count = chart.nodes.len();
        let mut graph = Digraph::new(count);
        let mut seen = vec![false; count];
        let mut agent = self.behind_posts(|node| kind_of(node) == Some(ActionKind::Agent));
        let user_behind = self.behind_posts(|node| kind_of(node) == Some(ActionKind::User));
        let (mut has_user, mut asks, mut embeds) = (vec![false; count], vec![false; count], vec![false; count]);
        for (at, node) in chart.nodes.iter().enumerate().rev() {
            let (id, kind) = (NodeId(at as u32), kind_of(node));
            let inside = || self.states_of(id).map(NodeId::index);
            let calls = matches!(&node.kind, NodeKind::Post(post) if post.call);
            let is_user = kind == Some(ActionKind::User) || calls && user_behind[at].is_some();
            let own_agent = (kind == Some(ActionKind::Agent)).then_some(id).or(agent[at]);
            agent[at] = own_agent.or_else(|| inside().find_map(|child| agent[child]));
            let takes_signal = node.wait().is_some() && node.on.iter().any(|on| self.awaits_outside(id, on));
            has_user[at] = is_user || takes_signal || inside().any(|child| has_user[child]);
            embeds[at] = matches!(node.kind, NodeKind::Chart(_)) || inside().any(|child| embeds[child]);
            // Whether it cannot finish without a person or a signal.
            asks[at] = match node.initial() {
                Some(initial) if has_user[at] => !(graph.spread(initial.index(), &mut seen).into_iter())
                    .any(|state| matches!(&chart.nodes[state].kind, NodeKind::Final(end) if !end.failed)),
                _ => is_user || inside().any(|region| asks[region]),
            };
            if !matches!(node.kind, NodeKind::Receive) {
                let open = |trigger: &Trigger| match trigger {
                    Trigger::Limit(_) => true,
                    Trigger::On(on) if self.awaits_outside(id, on) => false,
                    _ => !asks[at],
                };
                graph.0[at] =
                    self.edges(id).filter(|(trigger, _)| open(trigger)).map(|(_, to)| to.node.index()).collect();
            }
        }
        self.relays(&agent, &asks).iter().for_each(|relay| self.report_relay(relay));
        for (id, node) in chart.iter() {
            if let Some(limit) = &node.limit {
                graph.0[id.index()] = vec![limit.target.node.index()];
                (agent[id.index()], embeds[id.index()]) = (None, false);
            }
        }
        // An inner chart may hold the agent or the person, so a loop through one is judged apart.
        let through_charts = graph.cycles(|state| embeds[state]);
        (0..count).filter(|&state| embeds[state]).for_each(|state| graph.0[state].clear());
        let mut reported = HashSet::new();
        for cycle in graph.cycles(|state| agent[state].is_some()) {
            self.report_unbounded(&cycle, agent[cycle[0]]);
            reported.extend(cycle);
        }
        for cycle in through_charts.iter().filter(|cycle| !cycle.iter().any(|state| reported.contains(state))) {
            let agent = cycle.iter().find_map(|&state| agent[state]);
            self.judge_through_charts(cycle, agent, || self.report_unbounded(cycle, agent));
        }
    }

    fn report_relay(&self, Relay { cycle, work, is_own }: &Relay) {
        let (chart, first) = (self.chart, NodeId(cycle[0] as u32));
        let agent = Some(*work).filter(|&work| chart[work].action().is_some());
        let fix = match is_own {
            true => format!("add `limit 5 => …` to `{}`", self.name(first)),
            false => "another actor's message starts each `limit` afresh, so let the chart drive the rounds".into(),
        };
        let (route, runs) = (self.round(cycle), self.runs(agent));
        let message = format!(
            "the loop of messages {route} can run {runs} without end; {fix}, or put a `user` state in the loop"
        );
        let states: Vec<_> = cycle.iter().copied().filter(|&at| at != work.index()).chain([work.index()]).collect();
        self.judge_through_charts(&states, agent, || self.report(Code::UnboundedLoop, chart[first].mark, message));
    }

    /// With no `agent`, it is in an inner chart.
    fn runs(&self, agent: Option<NodeId>) -> String {
        agent.map_or_else(|| "an inner chart's agent".into(), |agent| self.declared(agent))
    }

    /// Calls `report` unless the charts in a loop's `states` clear it.
    fn judge_through_charts(&self, states: &[usize], agent: Option<NodeId>, report: impl FnOnce()) {
        let (mut pending, mut charts): (Vec<_>, Vec<_>) = (states.iter().map(|&n| NodeId(n as u32)).collect(), vec![]);
        while let Some(state) = pending.pop() {
            pending.extend(self.states_of(state));
            if let NodeKind::Chart(inner) = &self.chart[state].kind {
                charts.push((state, &inner.chart));
            }
        }
        let has_agent = || agent.is_some() || charts.iter().any(|(_, inner)| involves(inner, ActionKind::Agent));
        if self.whole && (charts.iter().any(|(_, inner)| is_attended(inner)) || !has_agent()) {
            return;
        }
        report();
        if !self.whole && !charts.is_empty() {
            let charts = charts.iter().map(|&(state, _)| state).collect();
            self.provided(Proviso::Unattended { charts, has_agent: agent.is_some() });
        }
    }

    fn report_unbounded(&self, cycle: &[usize], agent: Option<NodeId>) {
        let (chart, first) = (self.chart, NodeId(cycle[0] as u32));
        let unlimited = || cycle.iter().map(|&n| NodeId(n as u32)).filter(|&n| chart[n].limit.is_none());
        let bound = unlimited().find(|&n| chart[n].action().is_some()).or_else(|| unlimited().next());
        let fix =
            format!("add `limit 5 => …` to `{}`, or put a `user` state in the loop", self.name(bound.unwrap_or(first)));
        let mut within = agent
            .into_iter()
            .flat_map(|agent| chart.ancestry(agent))
            .take_while(|&inner| !cycle.contains(&inner.index()));
        let note = match within.find(|&inner| chart[inner].limit.is_some()) {
            Some(inner) if chart.actor_around(inner).is_some() => {
                " (an actor's `limit` starts afresh with each message from outside)".into()
            }
            Some(_) => format!(" (a `limit` inside `{}` starts afresh on each round)", self.name(first)),
            None => String::new(),
        };
        let runs = self.runs(agent);
        let message = format!("the loop {} can run {runs} without end{note}; {fix}", self.round(cycle));
        self.report(Code::UnboundedLoop, chart[first].mark, message);
    }
}
