//! The first pass: gives every state and actor its id, so that the second can resolve names.

use super::cursor::Cursor;
use crate::chart::{MAX_NESTING, MAX_STATES, NodeId};
use crate::check::Code;
use crate::{Str, Value};
use std::collections::{HashMap, HashSet};

/// A node before it is read.
pub(super) struct OutlineNode<'a> {
    pub(super) at: Cursor<'a>,
    pub(super) id: &'a str,
    pub(super) path: Str,
    pub(super) parent: Option<NodeId>,
    pub(super) is_actor: bool,
    /// Without actors.
    pub(super) children: Vec<NodeId>,
}

/// Every node of one chart.
pub(super) struct Outline<'a> {
    pub(super) nodes: Vec<OutlineNode<'a>>,
    by_path: HashMap<Str, NodeId>,
    by_id: HashMap<(NodeId, &'a str), NodeId>,
}

/// The states that are listed under each container's path, as `(id, path, place)`.
type ChildrenByParent<'a> = HashMap<Option<&'a str>, Vec<(&'a str, &'a Str, Cursor<'a>)>>;

fn split(path: &str) -> (Option<&str>, &str) {
    path.rsplit_once('.').map_or((None, path), |(parent, id)| (Some(parent), id))
}

fn is_container(at: Cursor) -> bool {
    matches!(at.kind(), "compound" | "region" | "parallel" | "map")
}

/// Where an actor's `initial` and `states` are.
pub(super) fn behaviour(actor: Cursor) -> Cursor {
    match actor.kind() {
        "actorPool" => actor.field("worker").object(Code::InvalidActorDeclaration, "the pool's worker"),
        _ => actor,
    }
}

impl<'a> Outline<'a> {
    /// Gives `None` if some node cannot be placed in the tree, since each mention of it would be reported as a mistake.
    pub(super) fn read(chart: Cursor<'a>) -> Option<Self> {
        let failures = chart.findings.failures.get();
        let root = OutlineNode {
            at: chart,
            id: "",
            path: Str::default(),
            parent: None,
            is_actor: false,
            children: Vec::new(),
        };
        let mut outline = Self { nodes: vec![root], by_path: HashMap::new(), by_id: HashMap::new() };
        let states = counted_entries(chart.field("states"), Code::InvalidStates);
        outline.add_children(NodeId::ROOT, None, &group_by_parent(&states));
        if chart.findings.failures.get() == failures {
            for (path, at) in
                chart.optional("actors").map(|all| counted_entries(all, Code::InvalidActors)).unwrap_or_default()
            {
                outline.add_actor(path, at.object(Code::InvalidActorDeclaration, "an actor"));
            }
        }
        (chart.findings.failures.get() == failures).then_some(outline)
    }

    fn add(&mut self, at: Cursor<'a>, id: &'a str, path: Str, parent: NodeId, is_actor: bool) -> NodeId {
        let node = NodeId(self.nodes.len() as u32);
        self.by_path.insert(path.clone(), node);
        if !is_actor {
            self.by_id.insert((parent, id), node);
            self.nodes[parent.index()].children.push(node);
        }
        self.nodes.push(OutlineNode { at, id, path, parent: Some(parent), is_actor, children: Vec::new() });
        node
    }

    fn add_children(&mut self, parent: NodeId, path: Option<&str>, children: &ChildrenByParent<'a>) {
        for &(id, path, at) in children.get(&path).into_iter().flatten() {
            let node = self.add(at, id, path.clone(), parent, false);
            self.add_children(node, Some(path), children);
        }
    }

    fn add_actor(&mut self, path: &'a Str, at: Cursor<'a>) {
        let (owner_path, id) = split(path);
        let Some(name) = id.strip_prefix('@') else {
            return at.fail(Code::InvalidActorName, "an actor is listed as `@name` or `owner.@name`");
        };
        let owner = owner_path.map_or(Some(NodeId::ROOT), |path| self.find(path).filter(|&n| is_container(self[n].at)));
        let Some(owner) = owner else {
            let owner = owner_path.unwrap_or_default();
            let message = format!("`{owner}` is not a compound, a parallel or a map, so it cannot own an actor");
            return at.fail(Code::InvalidActorOwner, message);
        };
        at.check_redundant("name", Some(name), Code::InvalidActorName);
        at.check_redundant("path", Some(path), Code::InvalidActorName);
        at.check_redundant("owner", owner_path, Code::InvalidActorOwner);
        let prefix = match at.kind() {
            "actor" => path.to_string(),
            "actorPool" => format!("{path}.$worker"),
            _ => return at.field("kind").expected(Code::InvalidActorDeclaration, r#""actor" or "actorPool""#),
        };
        let actor = self.add(at, name, path.clone(), owner, true);
        for (id, state) in counted_entries(behaviour(at).field("states"), Code::InvalidActorStates) {
            state.object(Code::InvalidActorState, "a state");
            if is_container(state) {
                let message = "an actor's states cannot nest; list them side by side";
                state.field("kind").fail(Code::InvalidActorState, message);
            }
            state.check_redundant("id", Some(id), Code::InvalidActorState);
            state.check_redundant("parent", Some(&prefix), Code::InvalidActorState);
            self.add(state, id, format!("{prefix}.{id}").into(), actor, false);
        }
    }

    /// The node with this template path.
    pub(super) fn find(&self, path: &str) -> Option<NodeId> {
        self.by_path.get(path).copied()
    }

    /// The state of `parent` with this id.
    pub(super) fn child(&self, parent: NodeId, id: &str) -> Option<NodeId> {
        self.by_id.get(&(parent, id)).copied()
    }

    pub(super) fn child_ids(&self, parent: NodeId) -> impl Iterator<Item = &'a str> {
        self[parent].children.iter().map(|&child| self[child].id)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().skip(1).map(|outlined| outlined.path.as_str())
    }

    /// `node`, then its parent, and so on up to the root.
    pub(super) fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| self[node].parent)
    }

    /// The actor that `node` is a state of.
    pub(super) fn actor_around(&self, node: NodeId) -> Option<NodeId> {
        self[node].parent.filter(|&parent| self[parent].is_actor)
    }

    /// The names of a state's inputs.
    pub(super) fn inputs(&self, node: NodeId) -> impl Iterator<Item = &'a str> {
        let outlined = &self[node];
        let inputs = if outlined.has_inputs() { outlined.at.peek("input") } else { None };
        keys(inputs.or(outlined.at.peek("params")))
    }

    /// The names of an action's artifacts, then its guards'.
    pub(super) fn artifacts(&self, node: NodeId) -> impl Iterator<Item = &'a str> {
        let guards = self[node].at.peek("validate").map(|all| all.as_array().unwrap_or(std::slice::from_ref(all)));
        self.action_artifacts(node).chain(guards.into_iter().flatten().flat_map(|guard| keys(guard.get("artifacts"))))
    }

    /// The names of the artifacts of the action alone.
    pub(super) fn action_artifacts(&self, node: NodeId) -> impl Iterator<Item = &'a str> {
        keys(self[node].at.peek("action").and_then(|action| action.get("artifacts")))
    }
}

impl OutlineNode<'_> {
    /// Whether `input` declares inputs. On an actor it is a type, and on a `send` or `call` the message.
    pub(super) fn has_inputs(&self) -> bool {
        self.parent.is_some()
            && !self.is_actor
            && !matches!(self.at.kind(), "send" | "sendBatch" | "call" | "callBatch")
    }
}

impl<'a> std::ops::Index<NodeId> for Outline<'a> {
    type Output = OutlineNode<'a>;

    fn index(&self, node: NodeId) -> &OutlineNode<'a> {
        &self.nodes[node.index()]
    }
}

fn keys(table: Option<&Value>) -> impl Iterator<Item = &str> {
    table.and_then(Value::as_object).into_iter().flat_map(|table| table.iter().map(|(key, _)| key.as_str()))
}

/// The entries of a table of nodes, which count towards the limit on states.
fn counted_entries(table: Cursor<'_>, code: Code) -> Vec<(&Str, Cursor<'_>)> {
    let states = &table.findings.states;
    let before = states.replace(states.get() + table.value.and_then(Value::as_object).map_or(0, |all| all.len()));
    if states.get() <= MAX_STATES {
        return table.all_entries(code);
    }
    states.set(before);
    table.fail(Code::TooLarge, format!("a chart may have {MAX_STATES} states; use a map for repeated work"));
    Vec::new()
}

fn group_by_parent<'a>(states: &[(&'a Str, Cursor<'a>)]) -> ChildrenByParent<'a> {
    let listed: HashMap<&str, Cursor> = states.iter().map(|&(path, at)| (path.as_str(), at)).collect();
    let mut children = ChildrenByParent::new();
    let mut refused = HashSet::new();
    for &(path, at) in states {
        at.object(Code::InvalidState, "a state");
        let (parent, id) = split(path);
        if at.peek("id").and_then(Value::as_str).is_some_and(|id| id.contains('.')) {
            at.field("id").fail(Code::InvalidStateId, "a state's name cannot hold a `.`; use `_` or `-`");
            continue;
        }
        let problem = match (parent, parent.and_then(|parent| listed.get(parent))) {
            _ if path.split('.').count() > MAX_NESTING => {
                Some((Code::TooLarge, format!("states may nest {MAX_NESTING} deep; flatten this part of the chart")))
            }
            (Some(parent), None) => Some((Code::InvalidState, format!("its container `{parent}` is not in `states`"))),
            (Some(parent), Some(&container)) if !is_container(container) => {
                Some((Code::InvalidState, format!("`{parent}` is not a compound, a region, a parallel or a map")))
            }
            _ => None,
        };
        if let Some((code, message)) = problem {
            // One container's fault is reported once, and the depth once in all.
            if refused.insert(if code == Code::TooLarge { None } else { parent }) {
                at.fail(code, message);
            }
            continue;
        }
        at.check_redundant("id", Some(id), Code::InvalidStateId);
        at.check_redundant("parent", parent, Code::InvalidState);
        children.entry(parent).or_default().push((id, path, at));
    }
    children
}
