//! Numbers a chart's states and actors, so that a name can be resolved before its state is lowered.

use super::Graph;
use crate::report::{Report, hint, nearest};
use crate::syntax::{self, Actor, Body, File, Kind, Param, Placement, State, word};
use hyperchart_model::chart::NodeId;
use std::collections::HashMap;

pub struct Outline<'a> {
    pub places: Vec<Place<'a>>,
    /// The `let`s whose actor is unknown.
    pub lost_actors: Vec<String>,
    pub graph: Graph,
}

pub struct Place<'a> {
    pub name: String,
    pub path: String,
    pub parent: Option<NodeId>,
    pub item: Item<'a>,
    pub body: &'a Body,
    pub states: Vec<NodeId>,
    pub actors: Vec<NodeId>,
    by_name: HashMap<String, NodeId>,
}

#[derive(Clone, Copy)]
pub enum Item<'a> {
    Root,
    State(&'a State),
    Actor(&'a Placement, &'a Actor),
}

impl<'a> Place<'a> {
    pub fn state(&self) -> Option<&'a State> {
        if let Item::State(state) = self.item { Some(state) } else { None }
    }

    pub fn kind(&self) -> Option<&'a Kind> {
        self.state().map(|state| &state.kind)
    }

    pub fn inputs(&self) -> &'a [Param] {
        self.state().map_or(&[], |state| &state.inputs)
    }

    /// The type of a container's value.
    pub fn output(&self) -> Option<&'a syn::Type> {
        self.state()?.output.as_ref()
    }

    /// Whether it has a result, or may hold a state that has.
    pub fn may_give_value(&self) -> bool {
        match self.kind() {
            Some(Kind::Action { reply, .. }) => reply.is_some(),
            Some(Kind::Post(post)) => post.call,
            Some(Kind::Chart { .. }) => true,
            _ => !self.states.is_empty(),
        }
    }

    pub fn actor(&self) -> Option<&'a Actor> {
        if let Item::Actor(_, actor) = self.item { Some(actor) } else { None }
    }

    /// Its state called `name`.
    pub fn child(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }
}

impl<'a> Outline<'a> {
    pub fn new(file: &'a File, chart: &'a syntax::Chart, report: &mut Report) -> Self {
        let mut outline = Self { places: Vec::new(), lost_actors: Vec::new(), graph: Graph::Whole };
        outline.add(None, Item::Root, &chart.body, file, report);
        let args: Vec<_> = chart.args.iter().map(|arg| word(&arg.name)).collect();
        let in_chart = |place: &&Place| place.parent.is_some_and(|parent| outline[parent].actor().is_none());
        for state in outline.places.iter().filter(in_chart).filter_map(Place::state) {
            if args.contains(&word(&state.name)) {
                report.error(&state.name, format!("the chart has an argument called `{}` too; rename one", state.name));
            }
        }
        outline
    }

    fn add(
        &mut self,
        parent: Option<NodeId>,
        item: Item<'a>,
        body: &'a Body,
        file: &'a File,
        report: &mut Report,
    ) -> NodeId {
        let id = NodeId(self.places.len() as u32);
        let (name, sigil) = match item {
            Item::Root => (String::new(), ""),
            Item::State(state) => (word(&state.name), ""),
            Item::Actor(placement, _) => (word(&placement.name), "@"),
        };
        let path = match parent.map(|parent| (&self[parent].path, self[parent].item)) {
            None | Some((_, Item::Root)) => format!("{sigil}{name}"),
            Some((pool, Item::Actor(Placement { pool: Some(_), .. }, _))) => format!("{pool}.$worker.{name}"),
            Some((owner, _)) => format!("{owner}.{sigil}{name}"),
        };
        let (states, actors, by_name) = Default::default();
        self.places.push(Place { name, path, parent, item, body, states, actors, by_name });

        let distinct_states = report.distinct("state", body.states.iter().map(|state| &state.name));
        if !(report.distinct("actor", body.placements.iter().map(|placement| &placement.name)) && distinct_states) {
            self.graph = Graph::Broken;
        }
        for state in &body.states {
            let child = self.add(Some(id), Item::State(state), &state.body, file, report);
            self.places[id.index()].states.push(child);
            self.places[id.index()].by_name.entry(word(&state.name)).or_insert(child);
        }
        for placement in &body.placements {
            match definition(file, placement, report) {
                Some(actor) => {
                    let child = self.add(Some(id), Item::Actor(placement, actor), &actor.body, file, report);
                    self.places[id.index()].actors.push(child);
                }
                None => self.lost_actors.push(word(&placement.name)),
            }
        }
        id
    }

    pub fn ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.places.len() as u32).map(NodeId)
    }

    /// `node`, its parent, and so on.
    pub fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self[node].parent)
    }

    /// The containers around `node`, innermost first, as far as its names reach: an actor sees only itself.
    pub fn containers(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[node].parent, |&node| self[node].parent.filter(|_| self[node].actor().is_none()))
    }

    /// The actor that `node` is a state of.
    pub fn actor_around(&self, node: NodeId) -> Option<&'a Actor> {
        self[self[node].parent?].actor()
    }

    /// The state that `container.name` selects the result of. Without one, `name` is a field of the container's value.
    pub fn child_to_read(&self, container: NodeId, name: &str) -> Option<NodeId> {
        let place = &self[container];
        let is_readable =
            |child: &NodeId| matches!(place.kind(), Some(Kind::Compound)) && self[*child].may_give_value();
        place.child(name).filter(|child| place.output().is_none() || is_readable(child))
    }

    pub fn names(&self, nodes: &[NodeId]) -> Vec<&str> {
        nodes.iter().map(|&node| self[node].name.as_str()).collect()
    }
}

impl<'a> std::ops::Index<NodeId> for Outline<'a> {
    type Output = Place<'a>;

    fn index(&self, node: NodeId) -> &Place<'a> {
        &self.places[node.index()]
    }
}

fn definition<'a>(file: &'a File, placement: &Placement, report: &mut Report) -> Option<&'a Actor> {
    let find = |name: &str| file.actors.iter().find(|actor| word(&actor.name) == name);
    let name = word(&placement.actor);
    find(&name).or_else(|| {
        let known: Vec<_> = file.actors.iter().map(|actor| word(&actor.name)).collect();
        report.error(&placement.actor, format!("this `chart!` defines no actor `{name}`{}", hint(&name, &known)));
        find(&nearest(&name, &known)?)
    })
}
