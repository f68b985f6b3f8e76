//! Instances of states, and how to get from one to another.
//!
//! A frame is the chart itself, a map's item or an actor's worker. It has a slot for each node
//! directly in it, and its first slot, the body, stands for the frame as a container. Frames are
//! never dropped, because results and visit counts outlive the states that made them.

use super::Machine;
use super::actors::{Call, Placement, WorkerId};
use super::checkouts::{CheckoutIndex, StepMarks};
use super::computed::Suspended;
use super::eval::RenderError;
use super::exports::VisitSpan;
use super::idle_loops::Spin;
use super::job::{Backoff, Claim, Rejection, Session};
use super::program::Site;
use crate::log::{Millis, Seq, StatePath, Usage};
use crate::{Object, Str, Value};
use foldhash::HashMap;
use hyperchart_model::chart::{Node, NodeId, NodeKind, SettingKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(super) struct FrameId(u32);

impl FrameId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One instance of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(super) struct Inst {
    pub frame: FrameId,
    pub site: Site,
}

impl Inst {
    pub const ROOT: Self = Self { frame: FrameId(0), site: Site::ROOT };

    /// The instance of `site` in the same frame.
    pub fn beside(self, site: Site) -> Self {
        Self { site, ..self }
    }
}

#[derive(Clone)]
pub(super) struct Frame {
    /// The root, map or actor that this is an instance of.
    pub owner: Site,
    pub parent: FrameId,
    pub path: StatePath,
    pub role: Role,
    /// Where its slots begin in [`Machine::slots`].
    first_slot: usize,
}

#[derive(Clone)]
pub(super) enum Role {
    Root,
    Item(Item),
    Worker(WorkerId),
}

#[derive(Clone)]
pub(super) struct Item {
    pub key: Str,
    pub value: Value,
    pub progress: Progress,
}

/// Whether an item may work. Only a live machine tells the first two apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Queued,
    Admitted,
    Finished,
    /// It has failed, in a race.
    DroppedOut,
}

/// Every item has one for each of its states, visited or not, so it holds only what any state needs.
#[derive(Clone, Default)]
pub(super) struct Slot {
    pub activity: Activity,
    pub visits: u32,
    /// Entries that count against the node's `limit`. On a worker's body, the messages that it has taken.
    pub entries: u32,
    /// Orders the active leaves by when they were entered.
    pub arrival: u64,
    data: Option<Box<Data>>,
}

/// What a slot needs once its state has a name or a value.
#[derive(Clone, Default)]
pub(super) struct Data {
    pub result: Option<Value>,
    /// The record that gave the result, to tell it from one of an earlier spawn.
    pub result_at: Seq,
    pub inputs: Box<[Value]>,
    /// Set once the instance is in [`Machine::named`].
    path: Option<StatePath>,
    extra: Option<Box<Extra>>,
}

/// What few slots need.
#[derive(Clone, Default)]
pub(super) struct Extra {
    /// A chart's arguments, on its root.
    pub args: Option<Object>,
    /// What its Rust expressions gave when it was last entered.
    pub computed: Option<Object>,
    pub spawn: Option<Box<Spawn>>,
    pub placement: Placement,
    /// On a container: the actors in or under it that have not stopped.
    pub living_actors: u32,
    pub session: Option<Session>,
    pub usage: Option<Box<Usage>>,
    /// How often a `send` or `call` has enqueued.
    pub posts: u32,
    /// An action's artifact paths when it was last accepted, unless they can never change.
    pub files: Box<[Str]>,
    /// The checkout in which an action's artifacts were last accepted, unless that is the branch's own directory.
    pub pinned_in: Option<CheckoutIndex>,
    /// On a container or an item with `checkout: own`: the checkout of its latest entry.
    pub checkout: Option<CheckoutIndex>,
    pub marks: Option<Box<StepMarks>>,
    /// The steps of its latest visit that took snapshots, if the chart reads changes.
    pub span: Option<Box<VisitSpan>>,
    /// Live only: how often it has called or failed since the run last did any work.
    pub spin: Spin,
}

impl Slot {
    pub fn data_mut(&mut self) -> &mut Data {
        self.data.get_or_insert_default()
    }

    pub fn result(&self) -> Option<&Value> {
        self.data.as_ref()?.result.as_ref()
    }

    pub fn result_at(&self) -> Seq {
        self.data.as_ref().map_or(0, |data| data.result_at)
    }

    pub fn inputs(&self) -> &[Value] {
        self.data.as_ref().map_or(&[], |data| &data.inputs)
    }

    fn path(&self) -> Option<&StatePath> {
        self.data.as_ref()?.path.as_ref()
    }

    pub fn extra(&self) -> Option<&Extra> {
        self.data.as_ref()?.extra.as_deref()
    }

    pub fn extra_mut(&mut self) -> &mut Extra {
        self.data_mut().extra.get_or_insert_default()
    }
}

#[derive(Clone, Default)]
pub(super) enum Activity {
    #[default]
    Inactive,
    /// A container whose one active child is this.
    Child(Site),
    Regions,
    /// A map that has its items.
    Items,
    /// A leaf for which nothing has been recorded yet, or a final.
    Entered,
    Pending(Box<Pending>),
    Calling(Box<Call>),
    /// A state that cannot be entered or left until its Rust expressions have been evaluated.
    Suspended(Box<Suspended>),
    /// A state that could not be entered or left, and so must fail.
    Faulted(Box<RenderError>),
}

/// An action between its `invoke` and its end.
#[derive(Clone)]
pub(super) struct Pending {
    pub invoke: Seq,
    /// The record that asked for the present attempt.
    pub attempt: Seq,
    /// The invoke, or the record that let it go on after its last failure.
    pub fresh_since: Seq,
    /// Where the deadline counts from.
    pub started: Millis,
    pub phase: Phase,
    /// The last rejection in this visit.
    pub rejection: Option<Box<Rejection>>,
    /// For each guard: the rejections that count against its `retries`. Empty until there is one.
    pub strikes: Box<[u32]>,
    /// Failures that count against `retry`.
    pub failures: u32,
    pub backoff: Option<Box<Backoff>>,
    /// The record that stood for its checkout's files when the present attempt or guard was asked for, which
    /// `diff()` keeps meaning however often the job is rendered.
    pub files_as_of: Seq,
    /// Live only: the job that is out.
    pub job: Option<u64>,
    /// Live only: what that job counts for in its state's room.
    pub weight: u32,
    /// Live only: its entry among the timers.
    pub wake: Option<Millis>,
}

#[derive(Clone)]
pub(super) enum Phase {
    Running,
    Validating(Box<Claim>),
    Rejected,
}

impl Pending {
    pub fn new(invoke: Seq, started: Millis) -> Self {
        Self {
            invoke,
            attempt: invoke,
            fresh_since: invoke,
            started,
            phase: Phase::Running,
            rejection: None,
            strikes: Box::default(),
            failures: 0,
            backoff: None,
            files_as_of: 0,
            job: None,
            weight: 0,
            wake: None,
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        if let Phase::Validating(claim) = &self.phase { Some(claim) } else { None }
    }
}

/// A map's latest items.
#[derive(Clone, Default)]
pub(super) struct Spawn {
    pub at: Seq,
    pub items: Vec<FrameId>,
    /// Items of earlier spawns. A key that comes again gets its frame back.
    pub earlier: HashMap<Str, FrameId>,
    pub unfinished: usize,
    /// In a race: the item that has won.
    pub winner: Option<FrameId>,
    /// In a race: whether it has failed for want of a winner.
    pub is_lost: bool,
    /// Live only: admitted and unfinished items, and where to look for the next.
    pub running: usize,
    pub next: usize,
}

impl Machine {
    pub(super) fn frame(&self, frame: FrameId) -> &Frame {
        &self.frames[frame.0 as usize]
    }

    pub(super) fn frame_ids(&self) -> impl Iterator<Item = FrameId> + use<> {
        (0..self.frames.len() as u32).map(FrameId)
    }

    pub(super) fn add_frame(&mut self, owner: Inst, path: StatePath, role: Role) -> FrameId {
        let first_slot = self.slots.len();
        self.slots.resize_with(first_slot + self.program[owner.site].frame_size, Slot::default);
        self.frames.push(Frame { owner: owner.site, parent: owner.frame, path, role, first_slot });
        FrameId(self.frames.len() as u32 - 1)
    }

    /// Makes room for `count` more items of `map`. Growing step by step would copy and hash a wide map many times.
    pub(super) fn reserve_items(&mut self, map: Inst, count: usize) {
        self.frames.reserve(count);
        self.slots.reserve(count * self.program[map.site].frame_size);
        self.named.reserve(count);
    }

    pub(super) fn item(&self, frame: FrameId) -> Option<&Item> {
        if let Role::Item(item) = &self.frame(frame).role { Some(item) } else { None }
    }

    pub(super) fn item_mut(&mut self, frame: FrameId) -> Option<&mut Item> {
        if let Role::Item(item) = &mut self.frames[frame.0 as usize].role { Some(item) } else { None }
    }

    pub(super) fn body(&self, frame: FrameId) -> Inst {
        Inst { frame, site: self.frame(frame).owner }
    }

    pub(super) fn is_body(&self, inst: Inst) -> bool {
        self.frame(inst.frame).owner == inst.site
    }

    fn slot_index(&self, inst: Inst) -> usize {
        self.frame(inst.frame).first_slot + if self.is_body(inst) { 0 } else { self.program[inst.site].slot }
    }

    pub(super) fn slot(&self, inst: Inst) -> &Slot {
        &self.slots[self.slot_index(inst)]
    }

    pub(super) fn slot_mut(&mut self, inst: Inst) -> &mut Slot {
        let index = self.slot_index(inst);
        &mut self.slots[index]
    }

    /// Every instance that a record may name, with its path and slot, in a stable order.
    pub(super) fn named_slots(&self) -> impl Iterator<Item = (&StatePath, &Slot)> {
        self.slots.iter().filter_map(|slot| Some((slot.path()?, slot)))
    }

    pub(super) fn node(&self, inst: Inst) -> &Node {
        self.program.node(inst.site)
    }

    pub(super) fn is_active(&self, inst: Inst) -> bool {
        !matches!(self.slot(inst).activity, Activity::Inactive)
    }

    pub(super) fn pending(&self, inst: Inst) -> Option<&Pending> {
        if let Activity::Pending(pending) = &self.slot(inst).activity { Some(pending) } else { None }
    }

    pub(super) fn pending_mut(&mut self, inst: Inst) -> Option<&mut Pending> {
        if let Activity::Pending(pending) = &mut self.slot_mut(inst).activity { Some(pending) } else { None }
    }

    /// When the deadline of the action that is pending at `inst` passes.
    pub(super) fn deadline(&self, inst: Inst) -> Option<Millis> {
        let after = self.node(inst).action()?.after.as_ref()?;
        let started = self.pending(inst)?.started;
        Some(started.saturating_add(self.scope(inst).millis(SettingKind::After, &after.delay_ms).ok()?))
    }

    /// A map's latest spawn.
    pub(super) fn spawn(&self, map: Inst) -> Option<&Spawn> {
        self.slot(map).extra()?.spawn.as_deref()
    }

    pub(super) fn spawn_mut(&mut self, map: Inst) -> &mut Spawn {
        self.slot_mut(map).extra_mut().spawn.get_or_insert_default()
    }

    /// The container. That of a body is its map or actor, in the frame outside.
    pub(super) fn parent(&self, inst: Inst) -> Option<Inst> {
        if inst == Inst::ROOT {
            None
        } else if self.is_body(inst) {
            Some(Inst { frame: self.frame(inst.frame).parent, site: inst.site })
        } else {
            self.program[inst.site].parent.map(|parent| inst.beside(parent))
        }
    }

    pub(super) fn ancestry(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        std::iter::successors(Some(inst), |&inst| self.parent(inst))
    }

    /// The instance of `node` in the same frame and chart as `near`.
    pub(super) fn in_frame(&self, near: Inst, node: NodeId) -> Inst {
        near.beside(self.program.site(near.site, node))
    }

    /// The nearest frame around `reader` that is an instance of `owner`.
    pub(super) fn frame_of(&self, reader: Inst, owner: Site) -> Option<FrameId> {
        let mut frames =
            std::iter::successors(Some(reader.frame), |&frame| (frame.0 != 0).then(|| self.frame(frame).parent));
        frames.find(|&frame| self.frame(frame).owner == owner)
    }

    /// The instance of `site` that `reader` means, if it can see one.
    pub(super) fn locate_site(&self, reader: Inst, site: Site) -> Option<Inst> {
        self.frame_of(reader, self.program[site].scope).map(|frame| Inst { frame, site })
    }

    /// The same for a node of the reader's own chart.
    pub(super) fn locate(&self, reader: Inst, node: NodeId) -> Option<Inst> {
        self.locate_site(reader, self.program.site(reader.site, node))
    }

    #[inline]
    pub(super) fn path(&self, inst: Inst) -> StatePath {
        self.slot(inst).path().cloned().unwrap_or_else(|| self.spell_path(inst))
    }

    #[inline(never)]
    fn spell_path(&self, inst: Inst) -> StatePath {
        let frame = self.frame(inst.frame);
        if self.is_body(inst) { frame.path.clone() } else { frame.path.child(&self.program[inst.site].local_path) }
    }

    /// Lets records name this instance.
    #[inline]
    pub(super) fn register(&mut self, inst: Inst) {
        if self.slot(inst).path().is_none() {
            let path = self.spell_path(inst);
            self.slot_mut(inst).data_mut().path = Some(path.clone());
            self.named.insert(path, inst);
        }
    }

    /// The active children of a container; for a map, the bodies of its items.
    pub(super) fn children(&self, inst: Inst) -> impl Iterator<Item = Inst> {
        let (mut only, mut regions, mut items) = (None, &[][..], &[][..]);
        match (&self.slot(inst).activity, &self.node(inst).kind) {
            (Activity::Child(child), _) => only = Some(inst.beside(*child)),
            (Activity::Regions, NodeKind::Parallel { regions: all, .. }) => regions = all,
            (Activity::Items, _) => items = self.spawn(inst).map_or(items, |spawn| &spawn.items),
            _ => {}
        }
        let regions = regions.iter().map(move |&region| self.in_frame(inst, region));
        // A race has items that have dropped out or lost.
        let items = items.iter().map(|&item| self.body(item)).filter(|&item| self.is_active(item));
        only.into_iter().chain(regions).chain(items)
    }

    /// Visits `inst` and every active instance under it, parents first. Actors are not under anything.
    pub(super) fn walk(&self, inst: Inst, visit: &mut impl FnMut(Inst)) {
        visit(inst);
        self.children(inst).for_each(|child| self.walk(child, visit));
    }

    /// Visits every active instance, those of actors last.
    pub(super) fn walk_all(&self, visit: &mut impl FnMut(Inst)) {
        self.walk(Inst::ROOT, visit);
        self.actors.workers().for_each(|worker| self.walk(self.body(worker), visit));
    }

    pub(super) fn is_leaf(&self, inst: Inst) -> bool {
        !matches!(self.slot(inst).activity, Activity::Child(_) | Activity::Regions | Activity::Items)
    }

    pub(super) fn leaves(&self) -> Vec<Inst> {
        let mut leaves = Vec::new();
        self.walk(Inst::ROOT, &mut |inst| leaves.extend(self.is_leaf(inst).then_some(inst)));
        leaves
    }

    pub(super) fn pendings(&self) -> Vec<(Inst, &Pending)> {
        let mut pendings = Vec::new();
        self.walk_all(&mut |inst| pendings.extend(self.pending(inst).map(|pending| (inst, pending))));
        pendings
    }
}
