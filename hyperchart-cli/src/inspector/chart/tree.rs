//! The states that are drawn, and the arrows between them. States are numbered as the machine numbers its places.

use hyperchart::Str;
use hyperchart::machine::{Program, ProgramNode};
use hyperchart::model::chart::{NodeKind, Trigger};

#[derive(Default)]
pub struct Tree {
    pub states: Vec<State>,
    pub edges: Vec<Edge>,
}

pub struct State {
    pub name: Str,
    pub keyword: &'static str,
    /// Its template path.
    pub path: String,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub initial: Option<usize>,
    /// Whether it runs its states once for each of its items.
    pub has_items: bool,
    /// An inner chart's root is not drawn: the state that embeds it holds its states.
    is_drawn: bool,
    /// Whether several actions can be under way in it at once.
    is_wide: bool,
    ways: Vec<(Cause<Str>, usize)>,
}

/// Every way from one state to another.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub labels: Vec<String>,
    /// Whether it is taken only on a failure, a deadline or a limit.
    pub is_exceptional: bool,
}

/// Why a state is left.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause<Name> {
    Event(Name),
    Done,
    Deadline,
    Failure,
    Limit,
}

/// An arm on one line, with all of its event's name and without the middle of a long condition.
fn arm_label(event: &str, arm: &str) -> String {
    const END_CHARS: usize = 20;
    let chars: Vec<char> = arm.split_whitespace().collect::<Vec<_>>().join(" ").chars().collect();
    let start = event.chars().count() + END_CHARS;
    if chars.len() <= start + END_CHARS + 1 {
        return chars.iter().collect();
    }
    chars[..start].iter().chain(&['…']).chain(&chars[chars.len() - END_CHARS..]).collect()
}

impl Cause<Str> {
    /// Whether this way is declared for just that event, deadline or failure.
    fn is(&self, given: Cause<&str>) -> bool {
        match (self, given) {
            (Self::Event(declared), Cause::Event(given)) => declared == given,
            (Self::Deadline, Cause::Deadline) | (Self::Failure, Cause::Failure) => true,
            _ => false,
        }
    }
}

impl Tree {
    pub fn of(program: &Program) -> Self {
        let mut tree = Self::default();
        for place in program.nodes() {
            tree.add_state(&place);
            tree.add_ways(&place);
        }
        for number in (1..tree.states.len()).rev() {
            if let (Some(parent), true) = (tree.states[number].parent, tree.states[number].is_wide) {
                tree.states[parent].is_wide = true;
            }
        }
        tree
    }

    fn add_state(&mut self, place: &ProgramNode) {
        let number = self.states.len();
        let node = place.node;
        let parent = place.parent.map(|parent| self.drawn_as(parent));
        let initial = node.initial().map(|initial| place.number_of(initial));
        let is_drawn = parent.is_none() || node.parent.is_some();
        match parent {
            Some(parent) if is_drawn => self.states[parent].children.push(number),
            Some(host) => self.states[host].initial = initial,
            None => {}
        }
        // A node's own path counts from its chart's root.
        let root = self
            .states
            .get(place.number_of(hyperchart::model::chart::NodeId::ROOT))
            .or(parent.map(|host| &self.states[host]));
        let parts = [root.map_or("", |root| &root.path), &node.path];
        self.states.push(State {
            name: if parent.is_none() { place.chart.id.clone() } else { node.id.clone() },
            keyword: node.keyword(),
            path: parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("."),
            parent,
            children: Vec::new(),
            initial,
            has_items: matches!(node.kind, NodeKind::Map(_)),
            is_drawn,
            is_wide: matches!(node.kind, NodeKind::Map(_) | NodeKind::Parallel { .. } | NodeKind::Actor(_)),
            ways: Vec::new(),
        });
    }

    fn add_ways(&mut self, place: &ProgramNode) {
        let from = self.states.len() - 1;
        let first = self.edges.len();
        for (way, target) in place.node.edges() {
            let (cause, label) = match way {
                Trigger::On(arm) | Trigger::Exit(arm) => {
                    (Cause::Event(arm.event.clone()), Some(arm_label(&arm.event, &place.chart.spell_arm(arm))))
                }
                Trigger::Done => (Cause::Done, None),
                Trigger::After(_) => (Cause::Deadline, Some(place.chart.spell_trigger(way))),
                Trigger::Catch => (Cause::Failure, Some(place.chart.spell_trigger(way))),
                Trigger::Limit(_) => (Cause::Limit, Some(place.chart.spell_trigger(way))),
            };
            let to = place.number_of(target.node);
            let at =
                self.edges[first..].iter().position(|edge| edge.to == to).map_or(self.edges.len(), |at| first + at);
            if at == self.edges.len() {
                self.edges.push(Edge { from, to, labels: Vec::new(), is_exceptional: true });
            }
            self.edges[at].labels.extend(label);
            self.edges[at].is_exceptional &= !matches!(cause, Cause::Event(_) | Cause::Done);
            self.states[from].ways.push((cause, at));
        }
    }

    /// The state that stands for a place in the drawing.
    pub fn drawn_as(&self, place: usize) -> usize {
        self.states[place].parent.filter(|_| !self.states[place].is_drawn).unwrap_or(place)
    }

    pub fn drawn(&self) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(|&number| self.states[number].is_drawn)
    }

    /// The edges that leave a state, some of them more than once.
    pub fn edges_from(&self, state: usize) -> impl Iterator<Item = usize> {
        self.states[state].ways.iter().map(|&(_, edge)| edge)
    }

    /// `state`, then its container, and so on.
    pub fn ancestry(&self, state: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(state), |&state| self.states[state].parent)
    }

    /// Whether leaving a state for this cause may cut other actions in it short.
    pub fn may_cancel(&self, state: usize, cause: Cause<&str>) -> bool {
        self.states[state].is_wide && self.states[state].ways.iter().any(|(declared, _)| declared.is(cause))
    }

    /// The edges that led from one state to its sibling. There are several if a limit turned the way aside.
    pub fn way_taken(&self, from: usize, to: usize, cause: Cause<&str>) -> impl Iterator<Item = usize> {
        let chain = move |first: usize| {
            let onward = move |&edge: &usize| {
                let target = Some(self.edges[edge].to).filter(|&target| target != to)?;
                self.states[target].ways.iter().find(|(cause, _)| *cause == Cause::Limit).map(|&(_, edge)| edge)
            };
            std::iter::successors(Some(first), onward).take(self.edges.len())
        };
        let arriving =
            self.states[from].ways.iter().filter(|(_, edge)| chain(*edge).any(|edge| self.edges[edge].to == to));
        let best = arriving
            .min_by_key(|(declared, edge)| (!declared.is(cause), *declared != Cause::Done, self.edges[*edge].to != to));
        best.into_iter().flat_map(move |&(_, edge)| chain(edge))
    }
}
