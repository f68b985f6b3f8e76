//! The chart as one numbered tree, and the status of each state in it, for views that draw a run.

use super::tree::{Activity, FrameId, Inst, Progress};
use super::{ActorStatus, Machine, Program};
use crate::log::{Seq, StatePath};
use crate::{Str, Value};
use hyperchart_model::chart::{Chart, Node, NodeId, NodeKind};
use serde::Serialize;

/// A node of the chart or of a chart inside it. Its number is its position in [`Program::nodes`].
#[derive(Clone, Copy)]
pub struct ProgramNode<'a> {
    /// The chart that declares it.
    pub chart: &'a Chart,
    /// The node.
    pub node: &'a Node,
    /// Its container, which has a lower number. That of an inner chart's root is the state that embeds it.
    pub parent: Option<usize>,
    root: usize,
}

impl ProgramNode<'_> {
    /// The number of another node of the same chart.
    pub fn number_of(&self, node: NodeId) -> usize {
        self.root + node.index()
    }
}

impl Program {
    /// Every node, those of inner charts included.
    pub fn nodes(&self) -> impl Iterator<Item = ProgramNode<'_>> {
        self.sites().map(|site| ProgramNode {
            chart: self.chart_of(site),
            node: self.node(site),
            parent: self[site].parent.map(|parent| parent.index()),
            root: self[site].root.index(),
        })
    }
}

/// One instance of a [`ProgramNode`]. It means the same in every machine that has folded the same history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instance(Inst);

impl Instance {
    /// The number of its node.
    pub fn node_number(self) -> usize {
        self.0.site.index()
    }

    /// Numbers the map item or the worker that it is in; 0 if it is in none.
    pub fn scope(self) -> usize {
        self.0.frame.index()
    }
}

/// The part of a run that is being looked at: all of it, or one item of a map without its siblings.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    hidden: Vec<bool>,
}

impl Focus {
    /// Whether `instance` is in that part.
    pub fn shows(&self, instance: Instance) -> bool {
        self.hidden.get(instance.scope()) != Some(&true)
    }
}

/// The status of a state or of a map's item. Later variants are more in need of attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StateStatus {
    /// It has finished.
    Done,
    /// It was left unfinished.
    Cancelled,
    /// It waits for a slot, a message, a signal or a time, or a failure elsewhere stopped it.
    #[serde(rename = "waiting")]
    Idle,
    /// An action or a call is under way.
    Running,
    /// A question is open.
    Asking,
    /// It ended the run with a failure, or dropped out of a race.
    Failed,
}

/// One item of a map.
#[derive(Clone)]
pub struct ItemView<'a> {
    /// Its path.
    pub path: &'a StatePath,
    /// Its key.
    pub key: &'a Str,
    /// Its content.
    pub value: &'a Value,
    /// The [scope](Instance::scope) of its states.
    pub scope: usize,
    /// Its status.
    pub status: StateStatus,
    /// The state that gives it that status, unless the item has been left.
    pub state: Option<Instance>,
}

/// One life of an actor, with the content of its messages.
#[derive(Clone)]
pub struct Mailbox<'a> {
    /// The actor's declaration.
    pub actor: Instance,
    /// The occurrence.
    pub path: &'a StatePath,
    /// Where it is in its life.
    pub status: ActorStatus,
    /// How many messages wait.
    pub queued: usize,
    /// The first of those, each as its name and content.
    pub next: Vec<(&'a Str, &'a Value)>,
    /// The messages that workers hold, each with the state that its worker is in.
    pub in_hand: Vec<(StatePath, &'a Str, &'a Value)>,
}

impl Machine {
    /// What the last record entered, in order, each with its container. An item or a worker has its
    /// map's or actor's node, and no container.
    pub fn entries(&self) -> impl Iterator<Item = (Instance, Option<Instance>)> {
        let container = |inst| self.parent(inst).filter(|_| !self.is_body(inst)).map(Instance);
        self.cascade.entered.iter().map(move |&inst| (Instance(inst), container(inst)))
    }

    /// The instance that records call `path`.
    pub fn instance(&self, path: &StatePath) -> Option<Instance> {
        self.named.get(path).copied().map(Instance)
    }

    /// The record that began the visit that is under way at `instance`.
    pub fn open_visit(&self, instance: Instance) -> Option<Seq> {
        self.pending(instance.0).map(|pending| pending.invoke)
    }

    /// The content of the nearest map item that `instance` is in, as of that map's latest spawn.
    pub fn item_around(&self, instance: Instance) -> Option<&Value> {
        self.ancestry(instance.0).find_map(|inst| self.item(inst.frame)).map(|item| &item.value)
    }

    /// A focus on the map item at `path`. If there is no such item, it shows everything.
    pub fn focus(&self, path: &str) -> Focus {
        let mut chosen = foldhash::HashMap::default();
        let mut at = self.frames.iter().position(|frame| frame.path.as_str() == path).unwrap_or(0);
        while at != 0 {
            chosen.insert(self.frames[at].owner, at);
            at = self.frames[at].parent.index();
        }
        let mut hidden = vec![false; if chosen.is_empty() { 0 } else { self.frames.len() }];
        for at in 1..hidden.len() {
            let frame = &self.frames[at];
            hidden[at] = hidden[frame.parent.index()] || chosen.get(&frame.owner).is_some_and(|&one| one != at);
        }
        Focus { hidden }
    }

    /// Every active state that has no active child, with its status.
    pub fn leaf_statuses(&self) -> Vec<(Instance, StateStatus)> {
        let (mut found, origin) = (Vec::new(), self.origin());
        self.walk_all(&mut |inst| found.extend(self.status(inst, origin).map(|status| (Instance(inst), status))));
        found
    }

    fn origin(&self) -> Option<Inst> {
        self.named.get(&self.failure.as_ref()?.origin).copied()
    }

    fn status(&self, inst: Inst, origin: Option<Inst>) -> Option<StateStatus> {
        let node = self.node(inst);

        Some(match (&self.slot(inst).activity, &node.kind) {
            _ if origin == Some(inst) => StateStatus::Failed,
            _ if !self.is_leaf(inst) => return None,
            (Activity::Suspended(_), _) => StateStatus::Idle,
            (_, NodeKind::Final(end)) if end.failed => StateStatus::Failed,
            (_, NodeKind::Final(_)) => StateStatus::Done,
            _ if self.failure.is_some() || self.awaits_merge_turn(inst) => StateStatus::Idle,
            _ if node.wait().is_some() => StateStatus::Idle,
            _ if self.is_gate(inst) => StateStatus::Asking,
            (Activity::Pending(_) | Activity::Calling(_), _) => StateStatus::Running,
            _ => StateStatus::Idle,
        })
    }

    /// The latest items of the map with the number `node`, in every instance of it that is in focus.
    pub fn items<'a>(&'a self, node: usize, focus: &'a Focus) -> impl Iterator<Item = ItemView<'a>> {
        let site =
            self.program.sites().nth(node).filter(|&site| matches!(self.program.node(site).kind, NodeKind::Map(_)));
        let maps = site.into_iter().flat_map(move |site| {
            let frames = self.frame_ids().filter(move |&frame| self.frame(frame).owner == self.program[site].scope);
            frames.map(move |frame| Inst { frame, site }).filter(|&map| focus.shows(Instance(map)))
        });
        let origin = self.origin();
        maps.filter_map(|map| self.spawn(map))
            .flat_map(|spawn| &spawn.items)
            .filter_map(move |&item| self.item_view(item, origin))
    }

    fn item_view(&self, frame: FrameId, origin: Option<Inst>) -> Option<ItemView<'_>> {
        let (item, body) = (self.item(frame)?, self.body(frame));
        let mut foremost = origin
            .filter(|&origin| self.ancestry(origin).any(|inst| inst == body))
            .map(|origin| (StateStatus::Failed, origin));
        if self.is_active(body) {
            self.walk(body, &mut |inst| {
                foremost = foremost.max(self.status(inst, origin).map(|status| (status, inst)))
            });
        }
        let status = match foremost {
            _ if item.progress == Progress::Finished => StateStatus::Done,
            _ if item.progress == Progress::DroppedOut => StateStatus::Failed,
            None => StateStatus::Cancelled,
            // It rests on its final state while its actors drain.
            Some((StateStatus::Done, _)) => StateStatus::Running,
            Some((status, _)) => status,
        };
        let (path, state) = (&self.frame(frame).path, foremost.map(|(_, inst)| Instance(inst)));
        Some(ItemView { path, key: &item.key, value: &item.value, scope: frame.index(), status, state })
    }

    /// Every actor that there has been, oldest first, with up to `most` messages of each kind.
    pub fn mailboxes(&self, most: usize) -> impl DoubleEndedIterator<Item = Mailbox<'_>> {
        self.actors.all().iter().map(move |occurrence| {
            let in_hand = occurrence.workers.iter().filter_map(|worker| {
                let mail = worker.mail.as_ref()?;
                Some((self.path(self.state_of(worker.frame)?), &mail.name, &mail.input))
            });
            Mailbox {
                actor: Instance(occurrence.actor),
                path: &occurrence.path,
                status: occurrence.status,
                queued: occurrence.mailbox.len(),
                next: occurrence.mailbox.iter().take(most).map(|mail| (&mail.name, &mail.input)).collect(),
                in_hand: in_hand.take(most).collect(),
            }
        })
    }
}
