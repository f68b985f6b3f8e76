//! Entering, leaving and finishing states.
//!
//! Nothing here can refuse a record. Where a value cannot be had, the state is left faulted, and a
//! live machine then records its failure.

use super::computed::{Leaving, Suspended};
use super::eval::{Bound, RenderError, each};
use super::schedule::Due;
use super::tree::{Activity, Inst, Item, Pending, Progress, Role};
use super::{Machine, Outcome};
use crate::log::{Cause, Seq};
use crate::{Object, Value};
use hyperchart_model::chart::{Embedded, Final, NodeId, NodeKind, Param, SettingKind, Target};

/// A record that sets off more entries than this is in a loop that does no work.
const MAX_ENTRIES: u32 = 1_000_000;

/// What the present record has set off.
#[derive(Clone, Default)]
pub(super) struct Cascade {
    pub seq: Seq,
    pub entered: Vec<Inst>,
    /// Containers that may just have finished.
    pub finishing: Vec<Inst>,
    entries: u32,
    /// Every entry so far, whichever record set it off.
    arrivals: u64,
    /// How often a `limit` has counted an entry, a deadline has passed, or a signal has come from outside.
    pub progress: u64,
    /// The room of the last action to end, for the next to begin.
    pub spare: Option<Box<Pending>>,
}

impl Cascade {
    pub fn begin(&mut self, seq: Seq) {
        (self.seq, self.entries) = (seq, 0);
        self.entered.clear();
    }
}

/// The state to enter next, with values for its inputs.
type Next = Option<(Inst, Bound)>;

/// What came of arriving at a state.
enum Arrival {
    Admitted,
    /// Its `limit` leads elsewhere.
    TurnedAway(Next),
}

impl Machine {
    /// What `bound` passes for `param` of the state at `inst`, or else its default.
    fn value_for(&self, inst: Inst, param: &Param, bound: &Bound) -> Result<Value, RenderError> {
        match (bound.iter().find(|(name, _)| *name == param.name), &param.default, &param.default_from) {
            (Some((_, given)), ..) => Ok(given.clone()),
            (None, _, Some(argument)) => self.scope(inst).selected(argument),
            (None, Some(default), None) => Ok(default.value()),
            (None, None, None) => Err(RenderError(format!("nothing was passed for `{}`", param.name))),
        }
    }

    /// Leaves `from` for its sibling `target`.
    pub(super) fn go(&mut self, from: Inst, target: NodeId, bound: Bound) {
        self.exit(from);
        self.enter(self.in_frame(from, target), bound);
    }

    /// Takes the `=> next` of a state that has finished.
    pub(super) fn follow(&mut self, from: Inst, done: &Target) {
        self.leave(from, done, Cause::Done);
    }

    /// Leaves `from` for `target`, which has no condition and reads no `event`.
    pub(super) fn leave(&mut self, from: Inst, target: &Target, cause: Cause) {
        if target.computes() {
            return self.suspend_leaving(from, Leaving::because(cause));
        }
        match self.scope(from).bind(&target.bindings) {
            Ok(bound) => self.go(from, target.node, bound),
            Err(error) => self.fault(from, error),
        }
    }

    pub(super) fn fault(&mut self, inst: Inst, error: RenderError) {
        self.exit(inst);
        if self.spawn(inst).is_some() {
            self.spawn_mut(inst).is_lost = false;
        }
        self.slot_mut(inst).activity = Activity::Faulted(Box::new(error));
        self.register(inst);
        self.schedule(Due::Fail(inst));
    }

    pub(super) fn enter(&mut self, inst: Inst, bound: Bound) {
        let mut next = Some((inst, bound));
        while let Some((inst, bound)) = next {
            next = self.enter_one(inst, bound).unwrap_or_else(|error| {
                self.fault(inst, error);
                None
            });
        }
    }

    fn enter_one(&mut self, inst: Inst, bound: Bound) -> Result<Next, RenderError> {
        let is_body = self.is_body(inst);
        if !is_body && let Arrival::TurnedAway(way_out) = self.count_entry(inst, &bound)? {
            return Ok(way_out);
        }
        self.cascade.entered.push(inst);
        self.cascade.arrivals += 1;
        let arrival = self.cascade.arrivals;
        let slot = self.slot_mut(inst);
        (slot.activity, slot.arrival) = (Activity::Entered, arrival);
        if !is_body && !self.program[inst.site].on_entry.is_empty() {
            self.suspend(inst, Suspended::Entering(bound));
            return Ok(None);
        }
        self.set_to_work(inst, bound)
    }

    /// Goes on entering a state that now has the values of its Rust expressions.
    pub(super) fn finish_entering(&mut self, inst: Inst, bound: Bound) {
        self.slot_mut(inst).activity = Activity::Entered;
        match self.set_to_work(inst, bound) {
            Ok(Some((next, bound))) => self.enter(next, bound),
            Ok(None) => {}
            Err(error) => self.fault(inst, error),
        }
    }

    #[inline]
    fn set_to_work(&mut self, inst: Inst, bound: Bound) -> Result<Next, RenderError> {
        if self.is_listening_container(inst) {
            self.rest(inst, Due::Listen(inst));
        }
        match self.node(inst).kind {
            NodeKind::Map(_) if !self.is_body(inst) => self.rest(inst, Due::Spawn(inst)),
            NodeKind::Action(_) => self.rest(inst, Due::Invoke(inst)),
            NodeKind::Post(_) => self.rest(inst, Due::Post(inst)),
            NodeKind::SendSignal(_) => self.rest(inst, Due::SendSignal(inst)),
            NodeKind::Reply(_) => self.rest(inst, Due::Answer(inst)),
            NodeKind::Receive => self.await_message(inst)?,
            NodeKind::Final(_)
            | NodeKind::Chart(_)
            | NodeKind::Parallel { .. }
            | NodeKind::Root { .. }
            | NodeKind::Compound { .. }
            | NodeKind::Region { .. }
            | NodeKind::Map(_)
            | NodeKind::Actor(_) => return self.pass_through(inst, bound),
        }
        Ok(None)
    }

    /// Whether `inst` is a container with an `on` for a signal. That of a map is the whole map's, and no item's.
    #[inline]
    pub(super) fn is_listening_container(&self, inst: Inst) -> bool {
        !self.program[inst.site].signals.is_empty() && self.node(inst).is_container() && !self.is_body(inst)
    }

    /// Gives a state its inputs and counts the entry, unless its `limit` leads elsewhere.
    fn count_entry(&mut self, inst: Inst, bound: &Bound) -> Result<Arrival, RenderError> {
        if let (Some(parent), false) = (self.parent(inst), matches!(self.node(inst).kind, NodeKind::Region { .. })) {
            self.slot_mut(parent).activity = Activity::Child(inst.site);
        }
        self.cascade.entries += 1;
        if self.cascade.entries > MAX_ENTRIES {
            return Err(RenderError("it is entered again and again with no work in between".into()));
        }
        let node = self.node(inst);
        let (is_action, is_bounded) = (node.action().is_some(), node.limit.is_some());
        let mut earlier_inputs = None;
        if !node.inputs.is_empty() {
            let inputs = each(&node.inputs, |input| self.value_for(inst, input, bound))?.into();
            earlier_inputs = Some(std::mem::replace(&mut self.slot_mut(inst).data_mut().inputs, inputs));
        }
        if let Some(limit) = &self.node(inst).limit
            && self.slot(inst).entries >= self.scope(inst).count(SettingKind::Limit, &limit.entries)?
        {
            // The way out may pass on the refused inputs, but the state keeps its last visit's.
            let earlier_inputs = earlier_inputs.unwrap_or_default();
            if limit.target.computes() {
                self.suspend(inst, Suspended::Leaving(Leaving { earlier_inputs, ..Leaving::because(Cause::Limit) }));
                return Ok(Arrival::TurnedAway(None));
            }
            let (target, bound) =
                (self.in_frame(inst, limit.target.node), self.scope(inst).bind(&limit.target.bindings));
            self.slot_mut(inst).data_mut().inputs = earlier_inputs;
            return Ok(Arrival::TurnedAway(Some((target, bound?))));
        }
        let slot = self.slot_mut(inst);
        slot.entries = slot.entries.saturating_add(1);
        slot.visits = slot.visits.saturating_add(u32::from(!is_action));
        self.cascade.progress += u64::from(is_bounded);
        Ok(Arrival::Admitted)
    }

    /// Goes on from a container or a final, where no record is awaited.
    fn pass_through(&mut self, inst: Inst, bound: Bound) -> Result<Next, RenderError> {
        let program = self.program.clone();
        let node = program.node(inst.site);
        match &node.kind {
            NodeKind::Final(end) => self.reach_final(inst, end, bound),
            NodeKind::Chart(embedded) => self.enter_chart(inst, embedded),
            NodeKind::Parallel { regions, .. } => {
                self.open(inst);
                self.slot_mut(inst).activity = Activity::Regions;
                regions.iter().for_each(|&region| self.enter(self.in_frame(inst, region), bound.clone()));
                Ok(None)
            }
            _ => {
                self.open(inst);
                Ok(node.initial().map(|initial| (self.in_frame(inst, initial), bound)))
            }
        }
    }

    fn rest(&mut self, leaf: Inst, due: Due) {
        self.register(leaf);
        self.schedule(due);
    }

    /// Starts a container's limits afresh, and has its checkout and its actors created.
    fn open(&mut self, container: Inst) {
        if self.node(container).checkout.is_some() {
            self.begin_checkout(container);
        }
        self.renew_limits(container);
        self.wake_actors_of(container);
    }

    pub(super) fn renew_limits(&mut self, container: Inst) {
        for at in 0..self.program[container.site].limited_children.len() {
            let child = self.program[container.site].limited_children[at];
            self.slot_mut(container.beside(child)).entries = 0;
        }
    }

    fn enter_chart(&mut self, inst: Inst, embedded: &Embedded) -> Result<Next, RenderError> {
        let Some(root) = self.program[inst.site].inner.map(|root| inst.beside(root)) else { return Ok(None) };
        let mut args = self.scope(inst).bind(&embedded.args)?;
        for param in embedded.chart.args.iter().filter(|param| param.default.is_some()) {
            args.push((param.name.clone(), self.value_for(inst, param, &args)?));
        }
        self.register(inst);
        self.slot_mut(root).extra_mut().args = Some(args.into());
        Ok(Some((root, Vec::new())))
    }

    fn reach_final(&mut self, inst: Inst, end: &Final, bound: Bound) -> Result<Next, RenderError> {
        let Some(container) = self.parent(inst) else { return Ok(None) };
        if end.failed && container != Inst::ROOT {
            self.rest(inst, Due::Fail(inst));
            return Ok(None);
        }
        if let (Some(output), Some(_)) = (&end.output, &self.node(container).output) {
            let value = self.scope(inst).value(output)?;
            self.set_result(container, Some(value));
            if !self.is_body(container) {
                self.register(container);
            }
        }
        if self.is_racing(container) {
            self.win_race(container);
        }
        if end.notify.is_some() && container != Inst::ROOT {
            self.announce(inst);
        }
        if let NodeKind::Compound { done, .. } = &self.node(container).kind
            && self.program[container.site].actors.is_empty()
            && done.bindings.is_empty()
            && self.node(inst).inputs.is_empty()
        {
            // The final is passed straight through, and so is what the way in bound.
            let next = self.in_frame(container, done.node);
            self.exit(container);
            return Ok(Some((next, bound)));
        }
        self.cascade.finishing.push(container);
        Ok(None)
    }

    /// Gives a map its items, all of which are active at once though only some may work.
    pub(super) fn spawn_items(&mut self, map: Inst, instances: &Object) {
        let mut spawn = std::mem::take(self.spawn_mut(map));
        let keyed = |frame| Some((self.item(frame)?.key.clone(), frame));
        spawn.earlier.extend(spawn.items.drain(..).filter_map(keyed));
        let path = self.path(map);
        self.reserve_items(map, instances.len().saturating_sub(spawn.earlier.len()));
        for (key, value) in instances.iter() {
            let item = Item { key: key.clone(), value: value.clone(), progress: Progress::Queued };
            spawn.items.push(match spawn.earlier.get(key).and_then(|&frame| Some((frame, self.item_mut(frame)?))) {
                Some((frame, earlier)) => {
                    *earlier = item;
                    frame
                }
                None => self.add_frame(map, path.item(key), Role::Item(item)),
            });
        }
        (spawn.at, spawn.unfinished, spawn.running, spawn.next) = (self.cascade.seq, instances.len(), 0, 0);
        (spawn.winner, spawn.is_lost) = (None, false);
        let items = spawn.items.clone();
        *self.spawn_mut(map) = spawn;
        self.slot_mut(map).activity = Activity::Items;
        let is_race = self.node(map).is_race();
        if is_race && items.is_empty() {
            return self.lose_race(map, "the race has no items".into());
        }
        self.cascade.finishing.push(map);
        for item in items {
            self.cascade.entries = 0;
            self.enter(self.body(item), Vec::new());
            if is_race && self.spawn_mut(map).winner.is_some() {
                break;
            }
        }
        self.admit_items(map);
    }

    pub(super) fn exit(&mut self, inst: Inst) {
        if !self.is_leaf(inst) {
            self.children(inst).collect::<Vec<_>>().into_iter().for_each(|child| self.exit(child));
            self.wake_actors_of(inst);
        }
        self.withdraw(inst);
        self.stop_listening(inst);
        if let Activity::Pending(ended) = std::mem::take(&mut self.slot_mut(inst).activity) {
            self.cascade.spare = Some(ended);
            self.leave_merge_queue(inst);
        }
    }

    /// The final that a container rests on.
    pub(super) fn final_of(&self, container: Inst) -> Option<(Inst, &Final)> {
        let Activity::Child(child) = self.slot(container).activity else { return None };
        let child = container.beside(child);
        match (&self.node(child).kind, &self.slot(child).activity) {
            (NodeKind::Final(end), Activity::Entered) if !end.failed || container == Inst::ROOT => Some((child, end)),
            _ => None,
        }
    }

    /// Whether a container has no work left but its own actors'.
    pub(super) fn is_resting(&self, container: Inst) -> bool {
        match self.slot(container).activity {
            Activity::Regions => self.children(container).all(|region| self.is_finished(region)),
            Activity::Items => self.spawn(container).is_some_and(|spawn| spawn.unfinished == 0),
            _ => self.final_of(container).is_some(),
        }
    }

    fn is_finished(&self, container: Inst) -> bool {
        // The actors of the run and of an item are created even if nothing is left to use them.
        let is_created = |actor| !self.is_body(container) || self.has_stopped(actor);
        self.is_resting(container) && !self.waits_for_actors(container) && self.actors_of(container).all(is_created)
    }

    fn waits_for_actors(&self, container: Inst) -> bool {
        match self.slot(container).activity {
            // A join also waits for the actors of inner owners that an event has left.
            Activity::Regions | Activity::Items => {
                self.slot(container).extra().is_some_and(|extra| extra.living_actors > 0)
            }
            _ => self.actors_of(container).any(|actor| self.is_alive(actor)),
        }
    }

    /// Takes every way out that finishing has opened.
    pub(super) fn settle(&mut self) {
        while let Some(container) = self.cascade.finishing.pop() {
            if self.is_finished(container) {
                self.finish(container);
            } else if self.is_resting(container) {
                self.wake_actors_of(container);
            }
        }
    }

    fn finish(&mut self, container: Inst) {
        let program = self.program.clone();
        let node = program.node(container.site);
        match &node.kind {
            NodeKind::Root { .. } => self.finish_chart(container),
            NodeKind::Region { .. } => self.cascade.finishing.extend(self.parent(container)),
            NodeKind::Map(_) if self.is_body(container) => {
                self.cascade.finishing.extend(self.parent(container));
                self.end_item(container, Progress::Finished);
            }
            NodeKind::Map(map) => {
                self.set_result(container, node.output.as_ref().and_then(|_| self.value_of_map(container)));
                self.follow(container, &map.done);
            }
            _ => node.done().into_iter().for_each(|done| self.follow(container, done)),
        }
    }

    /// The winner's value, or else a list of every item's.
    fn value_of_map(&self, map: Inst) -> Option<Value> {
        let spawn = self.spawn(map)?;
        let value = |&item| self.slot(self.body(item)).result().cloned();
        spawn.winner.as_ref().map_or_else(|| spawn.items.iter().map(value).collect(), value)
    }

    /// Counts an item as over, and gives its slot to the next.
    pub(super) fn end_item(&mut self, body: Inst, how: Progress) {
        let Some(map) = self.parent(body) else { return };
        let before = self.item_mut(body.frame).map(|item| std::mem::replace(&mut item.progress, how));
        if before == Some(Progress::Finished) {
            return;
        }
        let spawn = self.spawn_mut(map);
        spawn.unfinished -= 1;
        spawn.running -= usize::from(before == Some(Progress::Admitted));
        self.admit_items(map);
    }

    fn finish_chart(&mut self, root: Inst) {
        let Some((inst, end)) = self.final_of(root) else { return };
        let outcome = if end.failed { Outcome::Failed } else { Outcome::Complete };
        let output = match end.output.as_ref().map(|output| self.scope(inst).value(output)).transpose() {
            Ok(output) => output,
            Err(error) => return self.fault(inst, error),
        };
        match self.parent(root) {
            Some(host) => {
                self.set_result(host, output);
                let program = self.program.clone();
                program.node(host.site).done().into_iter().for_each(|done| self.follow(host, done));
            }
            None if self.actors.all_stopped() => (self.ended, self.output) = (Some(outcome), output),
            None => {}
        }
    }

    /// An absent result leaves the older one in place.
    pub(super) fn set_result(&mut self, inst: Inst, result: Option<Value>) {
        if result.is_some() {
            let at = self.cascade.seq;
            let data = self.slot_mut(inst).data_mut();
            (data.result, data.result_at) = (result, at);
        }
    }
}
