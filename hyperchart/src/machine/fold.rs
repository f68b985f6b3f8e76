//! How each fact changes the state. Replays, resumes, views and live runs all come through here.

use super::Machine;
use super::computed::{Leaving, Suspended};
use super::contract::retyped_event;
use super::definitions::Part;
use super::eval::{RenderError, Scope};
use super::job::{Backoff, Claim, Rejection, Session};
use super::recorded_order::{as_recorded, event_as_recorded};
use super::schedule::Due;
use super::tree::{Activity, Inst, Pending, Phase};
use crate::log::{ActionUid, Cause, Event, Fact, Failure, Millis, Pins, Record, StatePath, Usage, Verdict};
use crate::{Object, Str, Value};
use hyperchart_model::chart::{NodeKind, Reply, Transition, Type, Work};
use hyperchart_model::value::ValueError;

const NOT_EVALUATED: &str = "the state now has a condition or an expression, which was not evaluated then";

/// What a record did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folded {
    /// It moved the run on.
    Applied,
    /// Nothing: its state was not active, so the chart has changed since it was written.
    Skipped,
}

/// A record makes no sense under this chart. The machine is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReplayError(pub(super) String);

impl From<RenderError> for ReplayError {
    fn from(error: RenderError) -> Self {
        Self(error.0)
    }
}

pub(super) type Replayed<T = Folded> = Result<T, ReplayError>;

pub(super) fn refuse<T>(problem: impl Into<String>) -> Replayed<T> {
    Err(ReplayError(problem.into()))
}

pub(super) fn undecodable(what: &str, error: ValueError) -> ReplayError {
    ReplayError(format!("{what} no longer decodes: {error}"))
}

impl Machine {
    /// Folds in the next record of the branch's history.
    pub fn apply(&mut self, record: &Record) -> Result<Folded, ReplayError> {
        let acting = match (&record.fact, record.fact.action()) {
            (Fact::Usage { .. }, _) | (_, None) => None,
            (_, Some(action)) => self.acting(action)?,
        };
        self.apply_to(acting, record)
    }

    /// `acting` is the active action that the record names, which a live machine need not look up.
    pub(super) fn apply_to(&mut self, acting: Option<Inst>, record: &Record) -> Replayed {
        self.cascade.begin(record.seq);
        let folded = self.fold(acting, record)?;
        self.settle();
        self.head = Some(record.seq);
        Ok(folded)
    }

    fn fold(&mut self, acting: Option<Inst>, record: &Record) -> Replayed {
        match (&record.fact, acting) {
            (Fact::Usage { action, usage }, _) => return Ok(self.spend(&action.state, *usage)),
            (Fact::Args { args }, _) => self.begin(args)?,
            (Fact::ArgsChanged { args }, _) => self.fold_changed_args(args)?,
            (Fact::Snapshot(snapshot), _) => self.fold_snapshot(snapshot)?,
            (Fact::Spawned { path, instances }, _) => return self.spawned(path, instances),
            (Fact::Computed(computed), _) => return self.fold_computed(computed),
            (Fact::Failed(failure), _) => self.failed(failure),
            (Fact::Caught(failure), _) => return self.caught(failure),
            (Fact::RetryScheduled { failure, at, parked }, _) => return Ok(self.backed_off(failure, *at, *parked)),
            (Fact::Reopened, _) => self.reopened(record.time),
            (Fact::Actor(fact), _) => self.fold_actor(fact)?,
            (Fact::SignalReceived { signal, sender }, _) => return self.fold_received_signal(signal, sender.as_ref()),
            (Fact::SignalTaken { state, name, subject }, _) => return self.fold_taken_signal(state, name, subject),
            (Fact::SessionRef { .. }, _) => {}
            (Fact::Validated { .. }, None) => return refuse("no claim is waiting for this verdict"),
            (_, None) => return Ok(Folded::Skipped),
            (Fact::Invoked { definition, .. }, Some(inst)) => self.invoked(inst, definition.as_ref(), record.time),
            (Fact::Completed { event, artifacts, .. }, Some(inst)) => {
                self.completed(inst, event, artifacts, record.time)?
            }
            (Fact::Validated { verdict, artifacts, .. }, Some(inst)) => self.validated(inst, verdict, artifacts)?,
            (Fact::TimerFired { .. }, Some(inst)) => self.timed_out(inst)?,
            (Fact::Session { session, .. }, Some(inst)) => {
                self.slot_mut(inst).extra_mut().session = Some(Session { value: session.clone(), at: record.seq });
            }
        }
        Ok(Folded::Applied)
    }

    pub(super) fn active_leaf(&self, path: &StatePath) -> Option<Inst> {
        self.named.get(path).copied().filter(|&inst| self.is_active(inst) && self.is_leaf(inst))
    }

    /// The action that a record is about, if it is active.
    fn acting(&self, action: &ActionUid) -> Replayed<Option<Inst>> {
        let Some(inst) = self.active_leaf(&action.state) else { return Ok(None) };
        match &self.slot(inst).activity {
            Activity::Faulted(problem) => return refuse(&problem.0),
            Activity::Suspended(_) => return refuse(NOT_EVALUATED),
            _ => {}
        }
        if action.chart != self.program.chart().id {
            return refuse(format!("it belongs to the chart `{}`, not `{}`", action.chart, self.program.chart().id));
        }
        match self.node(inst).action().map(|action| action.task.work.kind()) {
            Some(kind) if kind == action.kind => Ok(Some(inst)),
            _ => refuse(format!("the state is no longer of the kind `{}`", action.kind.name())),
        }
    }

    fn begin(&mut self, recorded: &Object) -> Replayed<()> {
        if self.head.is_some() {
            return refuse("the run already has its arguments");
        }
        let mut args = recorded.to_vec();
        let chart = self.program.chart();
        for param in chart.args.iter().filter(|_| !chart.open_args) {
            let what = format!("the argument `{}`", param.name);
            let value = match (recorded.get(&param.name), &param.default, &param.ty) {
                (Some(value), _, Some(ty)) => self.retyped(ty, value).map_err(|error| undecodable(&what, error))?,
                (None, Some(default), _) => default.value(),
                (None, None, _) => return refuse(format!("the run began without {what}; give it a default")),
                (Some(_), _, None) => continue,
            };
            args.push((param.name.clone(), value));
        }
        *self = Self { retype: self.retype, ..Self::with_args(self.program.clone(), args.into(), self.live.take()) };
        Ok(())
    }

    pub(super) fn retyped(&self, ty: &Type, value: &Value) -> Result<Value, ValueError> {
        if self.is_retyping() { Ok(as_recorded(self.program.fit(ty, value)?, value)) } else { Ok(value.clone()) }
    }

    /// A live machine has checked its values on their way in.
    pub(super) fn is_retyping(&self) -> bool {
        self.retype && self.live.is_none()
    }

    fn spawned(&mut self, path: &StatePath, instances: &Object) -> Replayed {
        let Some(map) = self.active_leaf(path) else { return Ok(Folded::Skipped) };
        match (&self.node(map).kind, &self.slot(map).activity) {
            (_, Activity::Faulted(problem)) => return refuse(&problem.0),
            (_, Activity::Suspended(_)) => return refuse(NOT_EVALUATED),
            (NodeKind::Map(_), _) => self.spawn_items(map, instances),
            _ => return refuse("the state is no longer a map"),
        }
        Ok(Folded::Applied)
    }

    fn invoked(&mut self, inst: Inst, definition: Option<&Value>, time: Millis) {
        self.definitions.record(inst.site, Part::Work, definition);
        let begun = Pending::new(self.cascade.seq, time);
        let pending = match self.cascade.spare.take() {
            Some(mut room) => {
                *room = begun;
                room
            }
            None => Box::new(begun),
        };
        let slot = self.slot_mut(inst);
        (slot.visits, slot.activity) = (slot.visits.saturating_add(1), Activity::Pending(pending));
        self.join_merge_queue(inst);
        self.ask_for_job(inst);
    }

    /// Has the action at `inst`, or its guard, run next.
    fn ask_for_job(&mut self, inst: Inst) {
        if self.program.reads_changes() {
            let point = self.present_point(self.checkout_around(inst));
            if let Some(pending) = self.pending_mut(inst) {
                pending.files_as_of = point;
            }
        }
        self.schedule(Due::Run(inst));
    }

    fn completed(&mut self, inst: Inst, event: &Event, artifacts: &Pins, time: Millis) -> Replayed<()> {
        let Some(action) = self.node(inst).action() else { return Ok(()) };
        // An exit with another status than 0 is no reply, so there is no result and nothing for a guard to judge.
        if let Some(exit) = action.exit_for(&event.name).cloned() {
            return self.take_transition(inst, &exit, event);
        }
        let retyped = match (&action.task.reply, &event.output) {
            _ if !self.is_retyping() => Ok(None),
            (Reply::Output(_), None) => Err(ValueError::new("it has no output")),
            (Reply::Output(ty), Some(output)) => {
                self.retyped(ty, output).map(|new| Some(Event::new(event.name.clone(), Some(new))))
            }
            (Reply::Event(ty), _) if self.is_own_event(inst, event) => {
                retyped_event(ty, event).map(|new| Some(event_as_recorded(new, event)))
            }
            _ => Ok(None),
        };
        let retyped = retyped.map_err(|error| undecodable("its reply", error))?;
        let event = retyped.as_ref().unwrap_or(event);
        // A merge has asked its guard before it answers.
        if action.guards.is_empty() || matches!(action.task.work, Work::Merge(_)) {
            return self.accept(inst, event, artifacts);
        }
        // TypeScript Hyperchart lets a claim outlive its visit when the state is entered again at once.
        if self.pending(inst).is_none() {
            self.slot_mut(inst).activity = Activity::Pending(Box::new(Pending::new(self.cascade.seq, time)));
        }
        let Some(pending) = self.pending_mut(inst) else { return Ok(()) };
        let claim = Claim { event: event.clone(), artifacts: artifacts.clone(), guard: 0 };
        pending.phase = Phase::Validating(Box::new(claim));
        pending.backoff = None;
        self.ask_for_job(inst);
        Ok(())
    }

    fn is_own_event(&self, inst: Inst, event: &Event) -> bool {
        self.node(inst).on.iter().any(|own| own.event == event.name)
    }

    fn validated(&mut self, inst: Inst, verdict: &Verdict, guard_artifacts: &Pins) -> Replayed<()> {
        let Some(mut claim) = self.pending(inst).and_then(Pending::claim).cloned() else {
            return refuse("no claim is waiting for this verdict");
        };
        let guards = self.node(inst).action().map_or(&[][..], |action| &action.guards);
        let (guard_count, restart) = (guards.len(), guards.get(claim.guard).is_some_and(|guard| guard.restart));
        let at = self.cascade.seq;
        let Some(pending) = self.pending_mut(inst) else { return Ok(()) };
        match verdict {
            Verdict::Accepted => {
                claim.artifacts.extend_from_slice(guard_artifacts);
                claim.guard += 1;
                if claim.guard >= guard_count {
                    return self.accept(inst, &claim.event, &claim.artifacts);
                }
                (pending.phase, pending.backoff) = (Phase::Validating(Box::new(claim)), None);
            }
            Verdict::Rejected { reason } => {
                let count = pending.rejection.as_ref().map_or(1, |earlier| earlier.count.saturating_add(1));
                pending.rejection = Some(Box::new(Rejection { count, reason: reason.clone(), restart, at }));
                (pending.phase, pending.attempt) = (Phase::Rejected, at);
                if pending.strikes.is_empty() {
                    pending.strikes = vec![0; guard_count].into();
                }
                pending.strikes[claim.guard] = pending.strikes[claim.guard].saturating_add(1);
            }
        }
        self.ask_for_job(inst);
        Ok(())
    }

    fn accept(&mut self, inst: Inst, event: &Event, artifacts: &Pins) -> Replayed<()> {
        let result = match self.node(inst).action().map(|action| &action.task.reply) {
            // An event that only a container handles is no variant of the state's enum.
            Some(Reply::Event(_)) => self.is_own_event(inst, event).then(|| event.to_value()),
            _ => event.output.clone(),
        };
        artifacts.iter().for_each(|(path, _)| self.hold_file(inst, path));
        let earlier_files = self.keep_files(inst);
        // The transition may pass an artifact out of its checkout, so the pins come first.
        let earlier_pins = self.keep_pins(inst, artifacts);
        let routed = self.route(inst, event, result);
        if routed.is_err() {
            if let Some(files) = earlier_files {
                self.slot_mut(inst).extra_mut().files = files;
            }
            self.take_back_pins(inst, earlier_pins);
        }
        routed
    }

    /// Stores the result and takes the innermost transition for `event`.
    pub(super) fn route(&mut self, inst: Inst, event: &Event, result: Option<Value>) -> Replayed<()> {
        let program = self.program.clone();
        let found = program.handler(inst.site, &event.name);
        let Some((handler, transition)) = found.and_then(|(site, way)| Some((self.locate_site(inst, site)?, way)))
        else {
            return refuse(format!("the state has no transition for `{}`", event.name));
        };
        let slot = self.slot(inst);
        let earlier = (!transition.target.bindings.is_empty()).then(|| (slot.result().cloned(), slot.result_at()));
        self.set_result(inst, result);
        self.take_transition(handler, transition, event).inspect_err(|_| {
            let data = self.slot_mut(inst).data_mut();
            (data.result, data.result_at) = earlier.unwrap_or_default();
        })
    }

    /// Leaves `from` by one of its arms for `event`, of which `first` is the first. On an error nothing has changed.
    #[inline]
    pub(super) fn take_transition(&mut self, from: Inst, first: &Transition, event: &Event) -> Replayed<()> {
        if first.computes() {
            self.suspend_leaving(from, Leaving::on(event.clone()));
        } else {
            let bound = Scope { event: Some(event), ..self.scope(from) }.bind(&first.target.bindings)?;
            self.go(from, first.target.node, bound);
        }
        Ok(())
    }

    fn timed_out(&mut self, inst: Inst) -> Replayed<()> {
        let program = self.program.clone();
        let Some(after) = program.node(inst.site).action().and_then(|action| action.after.as_ref()) else {
            return refuse("the state no longer has a deadline");
        };
        self.cascade.progress += 1;
        self.leave(inst, &after.target, Cause::After);
        Ok(())
    }

    fn failed(&mut self, failure: &Failure) {
        self.failure.get_or_insert_with(|| failure.clone());
        self.halt();
    }

    fn caught(&mut self, failure: &Failure) -> Replayed {
        let Some(origin) = self.named.get(&failure.origin).copied() else { return Ok(Folded::Skipped) };
        let is_actor = |inst| matches!(self.node(inst).kind, NodeKind::Actor(_));
        if !self.is_active(origin) && !is_actor(origin) {
            return Ok(Folded::Skipped);
        }
        let program = self.program.clone();
        let catch_of = |inst: Inst| program.node(inst.site).catch.as_ref().filter(|_| !self.is_body(inst));
        // A `catch` whose own expression has failed would only fail again.
        let is_in_catch =
            |inst| matches!(self.suspended(inst), Some(Suspended::Leaving(it)) if it.cause == Cause::Catch);
        let takes_it = |&inst: &Inst| {
            self.is_active(inst) && (self.is_racing(inst) || catch_of(inst).is_some() && !is_in_catch(inst))
        };
        let Some(handler) = self.ancestry(origin).find(takes_it) else { return refuse("nothing catches this failure") };
        let Some(target) = catch_of(handler) else {
            self.drop_out(handler, failure);
            return Ok(Folded::Applied);
        };
        let error = failure.message();
        let bind = || Scope { error: Some(&error), ..self.scope(handler) }.bind(&target.bindings);
        let bound = (!target.computes()).then(bind).transpose()?;
        if self.ancestry(origin).take_while(|&inst| inst != handler).any(is_actor) {
            self.abort_actors_under(handler);
        }
        match bound {
            Some(bound) => self.go(handler, target.node, bound),
            None => self.suspend_leaving(handler, Leaving { error: Some(error), ..Leaving::because(Cause::Catch) }),
        }
        Ok(Folded::Applied)
    }

    fn backed_off(&mut self, failure: &Failure, until: Millis, parked: bool) -> Folded {
        let at = self.cascade.seq;
        let Some(inst) = self.active_leaf(&failure.origin) else { return Folded::Skipped };
        let Some(pending) = self.pending_mut(inst) else { return Folded::Skipped };
        pending.failures = pending.failures.saturating_add(u32::from(!parked));
        pending.attempt = at;
        if !parked {
            pending.fresh_since = at;
        }
        let error = Str::from(failure.message());
        pending.backoff = Some(Box::new(Backoff { failures: pending.failures, until, error, parked }));
        self.ask_for_job(inst);
        Folded::Applied
    }

    fn reopened(&mut self, time: Millis) {
        let at = self.cascade.seq;
        if let Some(&origin) = self.failure.take().and_then(|failure| self.named.get(&failure.origin)) {
            self.restart_lost_race(origin);
            if let Some(failed) = self.pending_mut(origin) {
                failed.fresh_since = at;
            }
        }
        for inst in self.pendings().into_iter().map(|(inst, _)| inst).collect::<Vec<_>>() {
            if let Some(pending) = self.pending_mut(inst) {
                (pending.started, pending.failures, pending.backoff) = (time, 0, None);
                pending.strikes = Box::default();
            }
        }
    }

    /// Money is spent whether or not the action is still wanted.
    fn spend(&mut self, state: &StatePath, usage: Usage) -> Folded {
        self.usage += usage;
        if let Some(&inst) = self.named.get(state) {
            **self.slot_mut(inst).extra_mut().usage.get_or_insert_default() += usage;
        }
        Folded::Applied
    }
}
