//! Actors: their mailboxes, workers and lives. A worker's states are ordinary instances in a frame.

mod fold;
mod schedule;

use super::Machine;
use super::eval::RenderError;
use super::program::{Program, Site};
use super::schedule::Due;
use super::tree::{Activity, FrameId, Inst, Role};
use crate::log::StatePath;
use crate::{Str, Value};
use foldhash::HashMap;
use hyperchart_model::chart::{Actor, NodeKind};
use serde::Serialize;
use std::collections::{BTreeSet, VecDeque};

/// Where an actor is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ActorStatus {
    /// Waiting for a message.
    Idle,
    /// Handling a message.
    Busy,
    /// Its owner is done, and it had nothing left.
    Closing,
    /// Its owner is done, and it works off its mailbox.
    Draining,
    /// It has ended.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OccurrenceId(usize);

#[derive(Clone, Copy)]
pub(super) struct WorkerId {
    occurrence: OccurrenceId,
    index: usize,
}

/// One instance of an actor's declaration, over all its generations.
#[derive(Clone, Default)]
pub(super) struct Placement {
    latest: Option<OccurrenceId>,
    /// Other actors that are at work and may yet send to it. It does not stop before they rest.
    holds: u32,
}

/// One life of an actor or a pool.
#[derive(Clone)]
pub(super) struct Occurrence {
    pub actor: Inst,
    pub path: StatePath,
    generation: u32,
    input: Value,
    /// The entry of its owner that it was created in.
    owner_arrival: u64,
    pub status: ActorStatus,
    pub mailbox: VecDeque<Mail>,
    pub workers: Vec<Worker>,
    idle: BTreeSet<usize>,
}

impl Occurrence {
    fn is_quiet(&self) -> bool {
        self.mailbox.is_empty() && self.idle.len() == self.workers.len()
    }

    fn is_open(&self) -> bool {
        matches!(self.status, ActorStatus::Idle | ActorStatus::Busy)
    }
}

#[derive(Clone)]
pub(super) struct Worker {
    pub frame: FrameId,
    pub mail: Option<Mail>,
    /// Whether `mail` has its reply, and only waits to be settled.
    replied: bool,
}

#[derive(Clone)]
pub(super) struct Mail {
    pub id: Str,
    pub name: Str,
    pub input: Value,
    /// Absent if, under an edited chart, the sender was not active.
    sender: Option<Inst>,
    /// Whether it was sent to `self`.
    is_own: bool,
    /// Which of the sender's enqueues it was part of, and its place there.
    post: u32,
    index: usize,
}

/// A caller's wait for its replies.
#[derive(Clone)]
pub(super) struct Call {
    id: Str,
    post: u32,
    replies: Vec<Option<Answered>>,
    unsettled: usize,
}

#[derive(Clone, PartialEq)]
struct Answered {
    event: Option<Str>,
    output: Option<Value>,
}

#[derive(Clone, Default)]
pub(super) struct Actors {
    occurrences: Vec<Occurrence>,
    named: HashMap<StatePath, OccurrenceId>,
    /// Those that have not stopped.
    living: BTreeSet<OccurrenceId>,
}

impl Actors {
    pub fn all(&self) -> &[Occurrence] {
        &self.occurrences
    }

    pub fn all_stopped(&self) -> bool {
        self.living.is_empty()
    }

    pub fn workers(&self) -> impl Iterator<Item = FrameId> {
        self.living.iter().flat_map(|&id| &self[id].workers).map(|worker| worker.frame)
    }

    pub fn actor_named(&self, occurrence: &StatePath) -> Option<Inst> {
        self.named.get(occurrence).map(|&id| self[id].actor)
    }

    /// The frame of one worker.
    pub fn worker_named(&self, occurrence: &StatePath, index: Option<u32>) -> Option<FrameId> {
        Some(self[*self.named.get(occurrence)?].workers.get(index.unwrap_or(0) as usize)?.frame)
    }
}

impl std::ops::Index<OccurrenceId> for Actors {
    type Output = Occurrence;

    fn index(&self, id: OccurrenceId) -> &Occurrence {
        &self.occurrences[id.0]
    }
}

impl std::ops::IndexMut<OccurrenceId> for Actors {
    fn index_mut(&mut self, id: OccurrenceId) -> &mut Occurrence {
        &mut self.occurrences[id.0]
    }
}

impl Program {
    pub(super) fn actor(&self, site: Site) -> Option<&Actor> {
        if let NodeKind::Actor(actor) = &self.node(site).kind { Some(actor) } else { None }
    }
}

impl Machine {
    /// The actors that a container owns. A map's belong to its items.
    pub(super) fn actors_of(&self, owner: Inst) -> impl Iterator<Item = Inst> {
        let is_map = matches!(self.slot(owner).activity, Activity::Items);
        self.program[owner.site].actors.iter().filter(move |_| !is_map).map(move |&actor| owner.beside(actor))
    }

    /// The instance of a declaration under an owner that has been entered.
    pub(super) fn placement(&self, owner: Option<&StatePath>, declaration: &str) -> Option<Inst> {
        let name = declaration.rsplit('.').next()?;
        let placed = self.named.get(&owner.cloned().unwrap_or_default().child(name)).copied();
        placed.filter(|actor| self.program.actor(actor.site).is_some())
    }

    fn latest(&self, actor: Inst) -> Option<OccurrenceId> {
        self.slot(actor).extra()?.placement.latest
    }

    pub(super) fn has_stopped(&self, actor: Inst) -> bool {
        self.latest(actor).is_some_and(|id| self.actors[id].status == ActorStatus::Stopped)
    }

    pub(super) fn is_alive(&self, actor: Inst) -> bool {
        self.latest(actor).is_some() && !self.has_stopped(actor)
    }

    /// The path of the occurrence that would be created next, and its generation.
    pub(super) fn next_occurrence(&self, actor: Inst) -> (StatePath, u32) {
        match self.latest(actor).map(|id| self.actors[id].generation + 1) {
            Some(generation) => (format!("{}~{generation}", self.path(actor)).into(), generation),
            None => (self.path(actor), 1),
        }
    }

    /// An owner was entered, left or came to rest, so its actors may need creating or closing.
    pub(super) fn wake_actors_of(&mut self, owner: Inst) {
        if self.program[owner.site].actors.is_empty() {
            return;
        }
        for actor in self.actors_of(owner).collect::<Vec<_>>() {
            self.register(actor);
            self.schedule(Due::Create(actor));
            self.latest(actor).into_iter().for_each(|id| self.schedule(Due::Close(id)));
        }
    }

    pub(super) fn worker_at(&self, inst: Inst) -> Option<WorkerId> {
        if let Role::Worker(worker) = self.frame(inst.frame).role { Some(worker) } else { None }
    }

    fn worker(&self, id: WorkerId) -> &Worker {
        &self.actors[id.occurrence].workers[id.index]
    }

    /// The state that a worker is in.
    pub(super) fn state_of(&self, worker: FrameId) -> Option<Inst> {
        self.children(self.body(worker)).next()
    }

    pub(super) fn actor_input(&self, reader: Inst) -> Option<&Value> {
        Some(&self.actors[self.worker_at(reader)?.occurrence].input)
    }

    pub(super) fn message_input(&self, reader: Inst, name: &str) -> Option<&Value> {
        self.worker(self.worker_at(reader)?).mail.as_ref().filter(|mail| mail.name == name).map(|mail| &mail.input)
    }

    pub(super) fn await_message(&mut self, receive: Inst) -> Result<(), RenderError> {
        let Some(id) = self.worker_at(receive) else { return Ok(()) };
        if let Some(mail) = &self.worker(id).mail {
            return Err(RenderError(format!("the message `{}` was left without a reply", mail.name)));
        }
        self.register(receive);
        self.schedule(Due::Accept(id.occurrence));
        Ok(())
    }

    /// Changes an occurrence's load, and holds or frees the actors that it may send to.
    fn change_load(&mut self, id: OccurrenceId, change: impl FnOnce(&mut Occurrence)) {
        let was_quiet = self.actors[id].is_quiet();
        change(&mut self.actors[id]);
        let (actor, is_quiet) = (self.actors[id].actor, self.actors[id].is_quiet());
        if is_quiet == was_quiet {
            return;
        }
        let program = self.program.clone();
        for &receiver in &program[actor.site].reaches {
            let Some(receiver) = self.locate_site(actor, receiver) else { continue };
            let placement = &mut self.slot_mut(receiver).extra_mut().placement;
            placement.holds = if is_quiet { placement.holds - 1 } else { placement.holds + 1 };
            if let (0, Some(freed)) = (placement.holds, placement.latest) {
                self.schedule(Due::Close(freed));
            }
        }
    }

    fn mark_stopped(&mut self, id: OccurrenceId) {
        (self.actors[id].status, self.actors[id].mailbox) = (ActorStatus::Stopped, VecDeque::new());
        self.actors.living.remove(&id);
        for container in self.ancestry(self.actors[id].actor).skip(1).collect::<Vec<_>>().into_iter().rev() {
            self.slot_mut(container).extra_mut().living_actors -= 1;
            self.cascade.finishing.push(container);
        }
    }

    /// The occurrences in or under `container`, those that outlived their owners included.
    fn living_under(&self, container: Inst) -> Vec<OccurrenceId> {
        let (mut living, mut unseen) = (Vec::new(), vec![container]);
        while let Some(inst) = unseen.pop() {
            match &self.node(inst).kind {
                NodeKind::Actor(_) => living.extend(self.latest(inst).filter(|_| self.is_alive(inst))),
                NodeKind::Map(_) if !self.is_body(inst) => {
                    let items =
                        self.spawn(inst).into_iter().flat_map(|all| all.items.iter().chain(all.earlier.values()));
                    unseen.extend(items.map(|&item| self.body(item)));
                }
                _ => unseen.extend(self.program[inst.site].children.iter().map(|&child| inst.beside(child))),
            }
        }
        living.sort_unstable();
        living.dedup();
        living
    }

    /// A failure inside an actor was caught outside it, so nothing under the catcher can go on.
    pub(super) fn abort_actors_under(&mut self, container: Inst) {
        for id in self.living_under(container) {
            for index in 0..self.actors[id].workers.len() {
                self.exit(self.body(self.actors[id].workers[index].frame));
            }
            self.change_load(id, |occurrence| {
                occurrence.mailbox.clear();
                occurrence.workers.iter_mut().for_each(|worker| worker.mail = None);
                occurrence.idle = (0..occurrence.workers.len()).collect();
            });
            self.mark_stopped(id);
        }
    }
}
