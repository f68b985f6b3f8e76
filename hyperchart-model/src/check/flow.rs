//! Every order in which things can happen in a run, as a graph of points.
//!
//! "`plan` has completed when `write` starts" then means that each path to `write`'s
//! [`Start`](Stage::Start) passes `plan`'s [`Done`](Stage::Done). This is dominance, except that a
//! parallel's join is reached through all of its regions at once.

use super::Checker;
use super::digraph::Digraph;
use super::dominators::Dominators;
use crate::chart::*;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

/// An index into the graph.
pub(super) type Point = usize;

/// The points that every node has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// It is about to be entered, unless its `limit` turns the run away.
    Arrive,
    Start,
    /// It has completed, or a container has finished.
    Done,
    /// It, or something in it, has failed.
    Fail,
    /// One item of a map has finished; or a region has, and all those before it.
    Part,
}

const STAGES: [Stage; 5] = [Stage::Arrive, Stage::Start, Stage::Done, Stage::Fail, Stage::Part];

pub(super) fn point(node: NodeId, stage: Stage) -> Point {
    node.index() * STAGES.len() + stage as usize
}

/// A bit for each of the points that one pass follows.
type Bits = u128;

/// After this many states that can be skipped, a chart is refused without a search for more.
const MAX_SKIPS: usize = 1_000;

pub(super) struct Flow<'a> {
    checker: &'a Checker<'a>,
    graph: Digraph,
    /// For a point that is reached only when two others are: the regions before, and one more.
    joins: Vec<Option<[Point; 2]>>,
    /// The points past the nodes' own: one for each transition of a container.
    handlers: Vec<(NodeId, &'a Transition)>,
    handler_points: HashMap<(NodeId, &'a str), Point>,
}

/// Whether the state may give an event that it has no transition for.
pub(super) fn bubbles(node: &Node) -> bool {
    node.action().is_some_and(|action| !matches!(action.task.work, Work::Function(_) | Work::Merge(_) | Work::Wait(_)))
}

impl<'a> Flow<'a> {
    pub(super) fn new(checker: &'a Checker<'a>) -> Self {
        let chart = checker.chart;
        let containers = chart.iter().filter(|(id, _)| !checker.children[id.index()].is_empty());
        let handlers: Vec<_> = containers.flat_map(|(id, node)| node.on.iter().map(move |on| (id, on))).collect();
        let first = chart.nodes.len() * STAGES.len();
        let handler_points =
            handlers.iter().zip(first..).map(|(&(id, on), at)| ((id, on.event.as_str()), at)).collect();
        let count = first + handlers.len();
        let mut flow = Self { checker, graph: Digraph::new(count), joins: vec![None; count], handlers, handler_points };
        chart.iter().for_each(|(id, node)| flow.add(id, node));
        flow
    }

    /// The point from which `node` is left by `way`.
    pub(super) fn leaving(&self, node: NodeId, trigger: Trigger) -> Point {
        let own = |stage| point(node, stage);
        match trigger {
            Trigger::On(on) => self.handler_points.get(&(node, on.event.as_str())).copied().unwrap_or(own(Stage::Done)),
            Trigger::Done => own(Stage::Done),
            Trigger::After(_) | Trigger::Exit(_) => own(Stage::Start),
            Trigger::Catch => own(Stage::Fail),
            Trigger::Limit(_) => own(Stage::Arrive),
        }
    }

    fn add(&mut self, id: NodeId, node: &'a Node) {
        use Stage::*;
        let chart = self.checker.chart;
        let own = |stage| point(id, stage);
        let parent = node.parent.unwrap_or(NodeId::ROOT);
        self.graph.link(own(Arrive), own(Start));
        // Facts only accumulate, so a failure at the very start stands for every later one.
        self.graph.link(own(Start), own(Fail));
        for (trigger, target) in self.checker.edges(id) {
            self.graph.link(self.leaving(id, trigger), point(target.node, Arrive));
        }
        for &child in node.initial().iter().chain(self.regions(node)) {
            self.graph.link(own(Start), point(child, Arrive));
        }
        // A container can take a signal before anything in it has completed.
        for on in chart.signal_transitions(id).filter(|_| node.is_container()) {
            self.graph.link(own(Start), self.leaving(id, Trigger::On(on)));
        }
        match &node.kind {
            NodeKind::Root { .. } | NodeKind::Compound { .. } | NodeKind::Region { .. } => {}
            NodeKind::Parallel { regions, .. } => {
                let mut before = own(Start);
                for &region in regions {
                    let (join, both) = (point(region, Part), [before, point(region, Done)]);
                    self.joins[join].get_or_insert(both);
                    both.into_iter().for_each(|from| self.graph.link(from, join));
                    before = join;
                }
                self.graph.link(before, own(Done));
            }
            NodeKind::Final(end) if end.failed => {}
            NodeKind::Final(_) => {
                let stage = if matches!(chart[parent].kind, NodeKind::Map(_)) { Part } else { Done };
                self.graph.link(own(Start), point(parent, stage));
            }
            NodeKind::Actor(_) => self.graph.link(point(parent, Start), own(Arrive)),
            NodeKind::Map(map) if map.is_race => self.graph.link(own(Part), own(Done)),
            // For a map, this is the way with no items, which knows the least.
            _ => self.graph.link(own(Start), own(Done)),
        }
        if bubbles(node) {
            // Such an event is no variant of a `match`'s enum, so it leaves no result.
            let matches = node.action().is_some_and(|action| matches!(action.task.reply, Reply::Event(_)));
            let from = own(if matches { Start } else { Done });
            let mut nearest = HashMap::new();
            for (owner, on) in chart.handlers(id) {
                if *nearest.entry(&on.event).or_insert(owner) == owner && owner != id {
                    self.graph.link(from, self.leaving(owner, Trigger::On(on)));
                }
            }
        }
    }

    fn regions(&self, node: &'a Node) -> &'a [NodeId] {
        if let NodeKind::Parallel { regions, .. } = &node.kind { regions } else { &[] }
    }

    /// For each `(first, then)`: whether some path reaches `then` without passing `first`.
    pub(super) fn can_skip(&self, pairs: &[(Point, Point)]) -> Vec<bool> {
        // Dominators clear nearly every read of a sound chart. The rest cost a pass over the graph for each 128.
        let dominators = Dominators::of(&self.graph);
        let is_doubtful = |&pair: &usize| !self.surely_precedes(&dominators, pairs[pair].0, pairs[pair].1);
        let mut order: Vec<_> = (0..pairs.len()).filter(is_doubtful).collect();
        let count = self.joins.len();
        let mut rank = vec![usize::MAX; count];
        for (place, at) in self.graph.spread(0, &mut vec![false; count]).into_iter().rev().enumerate() {
            rank[at] = place;
        }
        order.sort_unstable_by_key(|&pair| (rank[pairs[pair].0], pairs[pair].0));
        let groups: Vec<_> = order.chunk_by(|&a, &b| pairs[a].0 == pairs[b].0).collect();
        let mut answers = vec![false; pairs.len()];
        let (mut passed, mut skipped) = (vec![0; count], vec![0; count]);
        let mut found = 0;
        for batch in groups.chunks(Bits::BITS as usize) {
            batch.iter().enumerate().for_each(|(bit, group)| passed[pairs[group[0]].0] = 1 << bit);
            skipped.fill(0);
            skipped[0] = Bits::MAX >> (Bits::BITS as usize - batch.len());
            self.propagate(&rank, &passed, &mut skipped);
            for (bit, group) in batch.iter().enumerate() {
                passed[pairs[group[0]].0] = 0;
                group.iter().for_each(|&pair| answers[pair] = skipped[pairs[pair].1] >> bit & 1 == 1);
                found += usize::from(group.iter().any(|&pair| answers[pair]));
            }
            if found >= MAX_SKIPS {
                break;
            }
        }
        answers
    }

    /// Dominators take a join for a choice. So what a region cannot finish without is lifted to its parallel.
    fn surely_precedes(&self, dominators: &Dominators, mut first: Point, then: Point) -> bool {
        let chart = self.checker.chart;
        let producer = self.split(first).map_or(NodeId::ROOT, |(node, _)| node);
        for (region, parallel) in chart.ancestry(producer).zip(chart.ancestry(producer).skip(1)) {
            if self.joins[point(region, Stage::Part)].is_some()
                && !dominators.precedes(first, then)
                && dominators.precedes(first, point(region, Stage::Done))
            {
                first = point(parallel, Stage::Done);
            }
        }
        dominators.precedes(first, then)
    }

    /// Carries each bit along every path until it meets its own point. In reverse postorder, most points are seen once.
    fn propagate(&self, rank: &[usize], passed: &[Bits], skipped: &mut [Bits]) {
        let mut pending = BinaryHeap::from([Reverse((0, 0))]);
        while let Some(entry @ Reverse((_, from))) = pending.pop() {
            if pending.peek() == Some(&entry) {
                continue;
            }
            for &to in &self.graph.0[from] {
                let bits = self.joins[to].map_or(skipped[from], |[a, b]| skipped[a] & skipped[b]) & !passed[to];
                if bits & !skipped[to] != 0 {
                    skipped[to] |= bits;
                    if !self.graph.0[to].is_empty() {
                        pending.push(Reverse((rank[to], to)));
                    }
                }
            }
        }
    }

    /// A shortest path to `then` that does not pass `first`, in the author's words.
    pub(super) fn skipping(&self, first: Point, then: Point) -> Vec<String> {
        let producer = self.split(first).map_or(NodeId::ROOT, |(node, _)| node);
        let mut came_from = vec![None; self.joins.len()];
        let mut queue = VecDeque::from([0]);
        while let Some(from) = queue.pop_front() {
            for &to in self.graph.0[from].iter().filter(|&&to| to != first && to != 0) {
                let previous = match self.joins[to] {
                    None => Some(from),
                    Some([before, region]) => came_from[before].and(came_from[region]).map(|_| {
                        // Of the regions, show the one that was to do the work.
                        let holds = self.split(region).is_some_and(|(id, _)| self.checker.chart.encloses(id, producer));
                        if holds { region } else { before }
                    }),
                };
                if came_from[to].is_none() && previous.is_some() {
                    came_from[to] = previous;
                    queue.push_back(to);
                }
            }
        }
        let mut path: Vec<_> = std::iter::successors(Some(then), |&at| came_from[at]).collect();
        path.reverse();
        path.iter().enumerate().flat_map(|(at, &here)| self.words(here, path.get(at + 1).copied())).collect()
    }

    fn split(&self, at: Point) -> Option<(NodeId, Stage)> {
        let node = at / STAGES.len();
        (node < self.checker.chart.nodes.len()).then_some((NodeId(node as u32), STAGES[at % STAGES.len()]))
    }

    fn words(&self, here: Point, next: Option<Point>) -> Vec<String> {
        let chart = self.checker.chart;
        let Some((id, stage)) = self.split(here) else {
            let (_, on) = self.handlers[here - chart.nodes.len() * STAGES.len()];
            return vec![format!("(on {})", on.event)];
        };
        let next = next.and_then(|next| self.split(next));
        let leaves = next.is_some_and(|(_, stage)| stage == Stage::Arrive);
        let descends = leaves && next.is_some_and(|(next, _)| chart[next].parent == Some(id));
        let named = match stage {
            Stage::Arrive => next != Some((id, Stage::Start)),
            Stage::Start => !descends,
            _ => false,
        };
        let taken = |&(trigger, target): &(Trigger, &Target)| {
            !matches!(trigger, Trigger::On(_) | Trigger::Done)
                && self.leaving(id, trigger) == here
                && next.is_none_or(|(next, _)| next == target.node)
        };
        let trigger =
            chart[id].edges().find(taken).filter(|_| leaves && !descends || next.is_none() && stage != Stage::Start);
        let name = named.then(|| self.checker.name(id).to_owned());
        name.into_iter().chain(trigger.map(|(trigger, _)| format!("({})", chart.spell_trigger(trigger)))).collect()
    }
}
