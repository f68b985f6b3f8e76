//! What a live machine does next: the records that are due, and the jobs to start and cancel.

use super::Machine;
use super::actors::OccurrenceId;
use super::eval::RenderError;
use super::fold::{Folded, ReplayError};
use super::job::{Job, JobId};
use super::pacing::{self, Pacing};
use super::signals::Listeners;
use super::tree::{Activity, Inst, Progress};
use super::view::Notice;
use crate::limits::{check_items, check_value};
use crate::log::{ActionUid, Fact, Failure, Millis, Record, Seq, StatePath};
use crate::{Object, Value};
use hyperchart_model::chart::{NodeKind, SettingKind, Work};
use std::collections::{BTreeSet, VecDeque};

/// A turn ends after this many records, so that a chart that never waits can still be stopped, and a wide map's
/// records are not all in memory at once.
const RECORDS_PER_TURN: usize = 4_096;

/// The time going in, and the records and effects coming out.
#[derive(Default)]
pub struct Turn {
    /// The present time.
    pub now: Millis,
    /// Timers that are due at or after this time do not fire yet. A host that was not looking for a while sets it
    /// until it has reported what happened before them.
    pub hold_timers_from: Option<Millis>,
    /// Whether jobs start only as fast as those of the same state end: see [`MAX_JOBS`](crate::limits::MAX_JOBS).
    pub paces_jobs: bool,
    /// The number of the next record. All branches of a run draw on one count.
    pub next_seq: Seq,
    /// To be synced before any effect is carried out.
    pub records: Vec<Record>,
    /// In order.
    pub effects: Vec<Effect>,
    /// The notices of the nested `final` states that the records reached, to be told once those are synced.
    pub notices: Vec<(StatePath, Notice)>,
}

/// Something for the host to do.
pub enum Effect {
    /// Run this, if [`Machine::is_wanted`] still says so, and report.
    Start(Box<Job>),
    /// End this job and everything that it started.
    Cancel(JobId),
}

/// Something that may need a record or a job. Each is looked at again when its turn comes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Due {
    /// This goes before every round, so that nothing sees a state halfway through a transition.
    Compute(Inst),
    Fail(Inst),
    Listen(Inst),
    Spawn(Inst),
    Create(Inst),
    Post(Inst),
    SendSignal(Inst),
    Accept(OccurrenceId),
    Invoke(Inst),
    Answer(Inst),
    Resolve(Inst),
    Close(OccurrenceId),
    Run(Inst),
}

impl Due {
    /// The order within a round, and the instance that must be admitted first.
    fn rank(self) -> (u8, Option<Inst>) {
        match self {
            Self::Compute(inst) | Self::Fail(inst) | Self::Listen(inst) => (0, Some(inst)),
            Self::Spawn(inst) => (1, Some(inst)),
            Self::Create(inst) => (2, Some(inst)),
            Self::Post(inst) | Self::SendSignal(inst) => (3, Some(inst)),
            Self::Accept(_) => (4, None),
            Self::Invoke(inst) => (5, Some(inst)),
            Self::Answer(inst) => (6, Some(inst)),
            Self::Resolve(inst) => (7, Some(inst)),
            Self::Close(_) => (8, None),
            Self::Run(inst) => (9, Some(inst)),
        }
    }
}

/// Everything that is due at one moment is a round. What a round makes due waits for the next.
#[derive(Clone, Default)]
pub(super) struct Live {
    suspended: VecDeque<Inst>,
    round: VecDeque<Due>,
    next_round: Vec<Due>,
    timers: BTreeSet<(Millis, Inst)>,
    cancelled: Vec<JobId>,
    notices: Vec<(StatePath, Notice)>,
    pub listeners: Listeners,
    pub pacing: Pacing,
    pub jobs_started: u64,
}

impl Live {
    pub fn next_wake(&self) -> Option<Millis> {
        let is_nothing_due = self.suspended.is_empty() && self.round.is_empty() && self.next_round.is_empty();
        let is_idle = is_nothing_due && !self.listeners.has_work() && self.pacing.ready_state().is_none();
        if is_idle { self.next_timer() } else { Some(0) }
    }

    pub fn states_with_timers(&self) -> impl Iterator<Item = Inst> {
        self.timers.iter().map(|&(_, inst)| inst)
    }

    pub fn next_timer(&self) -> Option<Millis> {
        self.timers.first().map(|timer| timer.0)
    }

    #[inline]
    fn push(&mut self, due: Due) {
        match due {
            Due::Compute(inst) => self.suspended.push_back(inst),
            _ => self.next_round.push(due),
        }
    }

    #[inline]
    fn pop(&mut self) -> Option<Due> {
        if let Some(inst) = self.suspended.pop_front() {
            return Some(Due::Compute(inst));
        }
        if self.round.is_empty() {
            if self.next_round.len() <= 1 {
                return self.next_round.pop();
            }
            self.next_round.sort_by_key(|due| due.rank().0);
            self.round.extend(self.next_round.drain(..));
        }
        self.round.pop_front()
    }
}

impl Machine {
    /// Begins a run with arguments from [`Program::prepare_args`](super::Program::prepare_args).
    pub fn start(&mut self, args: Object, turn: &mut Turn) -> Result<(), ReplayError> {
        self.record_args(args, turn)?;
        self.resume(turn);
        Ok(())
    }

    /// Like [`start`](Self::start), but starts nothing until [`resume`](Self::resume).
    pub fn record_args(&mut self, args: Object, turn: &mut Turn) -> Result<(), ReplayError> {
        // Live from the first entry, which may already reach a notice.
        self.live.get_or_insert_default();
        self.write(Fact::Args { args }, turn)
    }

    /// Goes live after a replay. Pending actions start again, with no new `invoke`.
    pub fn resume(&mut self, turn: &mut Turn) {
        self.halt();
        self.live.get_or_insert_default();
        // An item with an action under way has its slot, whatever its place in the queue.
        // An actor's action says nothing of that: it may be left over from an earlier spawn.
        for inst in self.leaves().into_iter().filter(|&leaf| self.pending(leaf).is_some()).collect::<Vec<_>>() {
            for container in self.ancestry(inst).filter(|&inst| self.is_body(inst)).collect::<Vec<_>>() {
                self.admit(container);
            }
        }
        self.schedule_under(Inst::ROOT);
        self.schedule_actors();
        self.advance(turn);
    }

    /// Fires the timers that `turn.now` has reached, and writes all that is due.
    pub fn advance(&mut self, turn: &mut Turn) {
        let Some(live) = &mut self.live else { return };
        let is_due = |time: Millis| time <= turn.now && turn.hold_timers_from.is_none_or(|held| time < held);
        while let Some(&(_, inst)) = live.timers.first().filter(|timer| is_due(timer.0)) {
            live.timers.pop_first();
            live.next_round.push(Due::Run(inst));
        }
        while turn.records.len() < RECORDS_PER_TURN && self.outcome().is_none() {
            let Some(live) = &mut self.live else { break };
            match live.pop() {
                Some(due) => self.serve(due, turn),
                None if live.listeners.has_work() => self.deliver_next_signal(turn),
                None if let Some(inst) = live.pacing.take_ready() => self.serve(Due::Run(inst), turn),
                None => break,
            }
        }
    }

    /// Whether a job's report would still count. One turn can start a job and cancel it.
    pub fn is_wanted(&self, job: JobId) -> bool {
        self.pending(job.inst).is_some_and(|pending| pending.job == Some(job.serial))
    }

    pub(super) fn schedule(&mut self, due: Due) {
        if self.live.is_some()
            && self.is_admitted(due)
            && let Some(live) = &mut self.live
        {
            live.push(due);
        }
    }

    /// Passes on the notice of a `final` that does not end the run.
    pub(super) fn announce(&mut self, end: Inst) {
        let notice = self.live.as_ref().and_then(|_| Some((self.path(end), self.notice_of(end)?)));
        self.live.iter_mut().zip(notice).for_each(|(live, notice)| live.notices.push(notice));
    }

    /// A queued item is looked over when it is admitted.
    fn is_admitted(&self, due: Due) -> bool {
        due.rank().1.and_then(|inst| self.item(inst.frame)).is_none_or(|item| item.progress != Progress::Queued)
    }

    pub(super) fn schedule_under(&mut self, inst: Inst) {
        if self.is_listening_container(inst) {
            self.schedule(Due::Listen(inst));
        }
        let due = match (&self.slot(inst).activity, &self.node(inst).kind) {
            (Activity::Pending(_), _) => Due::Run(inst),
            (Activity::Calling(_), _) => Due::Resolve(inst),
            (Activity::Suspended(_), _) => Due::Compute(inst),
            (Activity::Faulted(_), _) | (Activity::Entered, NodeKind::Final(_)) => Due::Fail(inst),
            (Activity::Entered, NodeKind::Map(_)) => Due::Spawn(inst),
            (Activity::Entered, NodeKind::Action(_)) => Due::Invoke(inst),
            (Activity::Entered, NodeKind::Post(_)) => Due::Post(inst),
            (Activity::Entered, NodeKind::SendSignal(_)) => Due::SendSignal(inst),
            (Activity::Entered, NodeKind::Reply(_)) => Due::Answer(inst),
            (activity, _) => {
                let is_map = matches!(activity, Activity::Items);
                self.wake_actors_of(inst);
                let admitted =
                    |child: &Inst| self.item(child.frame).is_some_and(|item| item.progress == Progress::Admitted);
                for child in self.children(inst).filter(|child| !is_map || admitted(child)).collect::<Vec<_>>() {
                    self.schedule_under(child);
                }
                return self.admit_items(inst);
            }
        };
        self.schedule(due);
    }

    /// Gives a map's free slots to its queued items, in order.
    pub(super) fn admit_items(&mut self, map: Inst) {
        let (NodeKind::Map(settings), Activity::Items, Some(_)) =
            (&self.node(map).kind, &self.slot(map).activity, &self.live)
        else {
            return;
        };
        // The value was checked when the map got its items.
        let most = |setting| self.scope(map).count(SettingKind::Concurrency, setting).unwrap_or(1) as usize;
        let slots = settings.concurrency.as_ref().map_or(usize::MAX, most);
        loop {
            let spawn = self.spawn_mut(map);
            let Some(&item) = spawn.items.get(spawn.next).filter(|_| spawn.running < slots) else { return };
            spawn.next += 1;
            if self.admit(self.body(item)) {
                self.schedule_under(self.body(item));
            }
        }
    }

    /// Says whether `body` was a queued item.
    fn admit(&mut self, body: Inst) -> bool {
        let map = self.parent(body).filter(|_| self.is_active(body));
        let (Some(map), Some(item)) = (map, self.item_mut(body.frame).filter(|item| item.progress == Progress::Queued))
        else {
            return false;
        };
        item.progress = Progress::Admitted;
        self.spawn_mut(map).running += 1;
        true
    }

    fn serve(&mut self, due: Due, turn: &mut Turn) {
        let entered = |inst| matches!(self.slot(inst).activity, Activity::Entered);
        let (origin, served) = match due {
            // Its map was spawned again while it waited for its round.
            _ if !self.is_admitted(due) => return,
            Due::Listen(container) if self.is_leaf(container) && !entered(container) => return,
            Due::Spawn(inst) | Due::Post(inst) | Due::SendSignal(inst) | Due::Invoke(inst) | Due::Answer(inst)
                if !entered(inst) =>
            {
                return;
            }
            Due::Compute(inst) => (inst, self.write_computed(inst, None, turn)),
            Due::Fail(inst) => (inst, self.fault_of(inst).map_or(Ok(()), |problem| Err(ReplayError(problem)))),
            Due::Listen(container) => (container, self.listen(container).map_err(ReplayError::from)),
            Due::SendSignal(sender) => (sender, self.write_sent_signal(sender, turn)),
            Due::Spawn(map) => (map, self.write_spawn(map, turn)),
            Due::Create(actor) => (actor, self.write_creation(actor, turn)),
            Due::Post(sender) => (sender, self.write_post(sender, turn)),
            Due::Invoke(inst) => (inst, self.write_invoke(inst, turn)),
            Due::Answer(inst) => (inst, self.write_answer(inst, turn)),
            Due::Resolve(caller) => (caller, self.write_resolution(caller, turn)),
            Due::Run(inst) => (inst, self.run(inst, turn)),
            Due::Accept(occurrence) => return self.write_acceptances(occurrence, turn),
            Due::Close(occurrence) => (self.actors[occurrence].actor, self.write_closing(occurrence, turn)),
        };
        if let Err(error) = served {
            self.fail(origin, error.0.into(), turn);
        }
    }

    fn fault_of(&self, inst: Inst) -> Option<String> {
        match &self.slot(inst).activity {
            Activity::Faulted(problem) => Some(problem.0.clone()),
            Activity::Entered if self.is_failed_final(inst) && self.parent(inst) != Some(Inst::ROOT) => {
                let notice = self.notice_of(inst).and_then(|notice| notice.text);
                Some(notice.unwrap_or_else(|| format!("reached the failed state `{}`", self.path(inst))))
            }
            _ => None,
        }
    }

    pub(super) fn is_failed_final(&self, inst: Inst) -> bool {
        matches!(&self.node(inst).kind, NodeKind::Final(end) if end.failed)
    }

    /// Folds a new record in, and hands it to the host only if that worked.
    pub(super) fn write(&mut self, fact: Fact, turn: &mut Turn) -> Result<(), ReplayError> {
        self.write_about(None, fact, turn)
    }

    /// The same for a fact that may name an action, which is `acting`. Inlined, so that the fact is built in place.
    #[inline(always)]
    pub(super) fn write_about(&mut self, acting: Option<Inst>, fact: Fact, turn: &mut Turn) -> Result<(), ReplayError> {
        turn.records.push(Record { seq: turn.next_seq, parent: self.head, time: turn.now, fact });
        self.fold_last(acting, turn)
    }

    fn fold_last(&mut self, acting: Option<Inst>, turn: &mut Turn) -> Result<(), ReplayError> {
        let (parent, record) = (self.head, turn.records.last().expect("a record has just been added"));
        let folded = self.apply_to(acting, record);
        if !matches!(folded, Ok(Folded::Applied)) {
            self.head = parent;
            turn.records.pop();
            return folded.and(Err(ReplayError("the state is not active".into())));
        }
        turn.next_seq += 1;
        if let Some(live) = self.live.as_mut().filter(|live| !live.cancelled.is_empty() || !live.notices.is_empty()) {
            turn.notices.append(&mut live.notices);
            turn.effects.extend(live.cancelled.drain(..).map(Effect::Cancel));
        }
        Ok(())
    }

    /// Records a failure: as caught if a `catch` takes it, or else as the end of the run.
    pub(super) fn fail(&mut self, origin: Inst, error: Value, turn: &mut Turn) {
        self.register(origin);
        if self.is_spinning(origin) {
            return self.stop_spin(origin, Some(error), turn);
        }
        let error =
            check_value(&error).map_or_else(|why| format!("an error cannot be recorded: {why}").into(), |()| error);
        let failure = Failure { origin: self.path(origin), error };
        if self.write(Fact::Caught(failure.clone()), turn).is_err() {
            self.write(Fact::Failed(failure), turn).expect("any state can fail");
        }
    }

    fn write_spawn(&mut self, inst: Inst, turn: &mut Turn) -> Result<(), ReplayError> {
        let NodeKind::Map(map) = &self.node(inst).kind else { return Ok(()) };
        self.check_settings(inst)?;
        let over = self.evaluating_scope(inst).value(&map.over)?;
        let spelled = || self.program.chart_of(inst.site).spell_expr(&map.over);
        let unfit = |problem: String| RenderError(format!("cannot use `{}`: {problem}", spelled()));
        check_items(&over).map_err(unfit)?;
        check_value(&over).map_err(|error| unfit(error.to_string()))?;
        let instances = over.as_object().cloned().or_else(|| over.as_array().map(Object::by_index)).unwrap_or_default();
        self.write(Fact::Spawned { path: self.path(inst), instances }, turn)
    }

    fn write_invoke(&mut self, inst: Inst, turn: &mut Turn) -> Result<(), ReplayError> {
        let definition = self.unrecorded_definition(inst.site);
        self.write_about(Some(inst), Fact::Invoked { action: self.action_uid(inst), definition }, turn)
    }

    #[inline]
    pub(super) fn action_uid(&self, inst: Inst) -> ActionUid {
        let action = self.node(inst).action().expect("only action states have jobs");
        ActionUid { chart: self.program.chart().id.clone(), state: self.path(inst), kind: action.task.work.kind() }
    }

    /// Does whatever a pending action needs now: to fail, to time out, to wait or to start.
    fn run(&mut self, inst: Inst, turn: &mut Turn) -> Result<(), ReplayError> {
        let (Some(pending), Some(action)) = (self.pending(inst), self.node(inst).action()) else { return Ok(()) };
        self.check_settings(inst)?;
        for (guard, &strikes) in action.guards.iter().zip(&pending.strikes) {
            if let Some(retries) = &guard.retries
                && strikes > self.scope(inst).count(SettingKind::Retries, retries)?
            {
                let reason = pending.rejection.as_ref().and_then(|rejection| rejection.reason.as_deref());
                return Err(ReplayError(reason.unwrap_or("the guard rejected every attempt").into()));
            }
        }
        let is_wait = matches!(action.task.work, Work::Wait(_));
        if is_wait {
            self.listen(inst)?;
        }
        let deadline = self.deadline(inst);
        if let Some(passed) = deadline.filter(|&deadline| deadline <= turn.now) {
            if self.hold_deadline(inst, passed) {
                return Ok(());
            }
            return self.write_about(Some(inst), Fact::TimerFired { action: self.action_uid(inst) }, turn);
        }
        let Some(pending) = self.pending(inst) else { return Ok(()) };
        let has_timer = pending.wake.is_some();
        let backoff = pending.backoff.as_ref().map(|backoff| backoff.until).filter(|&until| until > turn.now);
        if !is_wait && backoff.is_none() && pending.job.is_none() && !self.awaits_merge_turn(inst) {
            self.start_job(inst, turn)?;
        }
        if has_timer || deadline.is_some() || backoff.is_some() {
            self.set_wake(inst, deadline.into_iter().chain(backoff).min());
        }
        Ok(())
    }

    fn start_job(&mut self, inst: Inst, turn: &mut Turn) -> Result<(), ReplayError> {
        let Some(live) = &mut self.live else { return Ok(()) };
        // A state outside every map and actor has one job at a time.
        let is_paced = turn.paces_jobs && inst.frame != Inst::ROOT.frame;
        if is_paced && !live.pacing.has_room(inst.site) {
            live.pacing.wait_for_room(inst);
            return Ok(());
        }
        let id = JobId { serial: live.jobs_started, inst };
        let Some(pending) = self.pending(inst) else { return Ok(()) };
        let job = self.render(id, pending, pending.claim().is_some())?;
        for (artifact, path) in job.contract.task().artifacts.iter().zip(&job.artifacts) {
            self.take_file(inst, artifact, path)?;
        }
        if is_paced {
            self.set_weight(inst, pacing::weight(&job.work));
        }
        turn.effects.push(Effect::Start(job));
        self.live.iter_mut().for_each(|live| live.jobs_started += 1);
        self.pending_mut(inst).into_iter().for_each(|pending| pending.job = Some(id.serial));
        Ok(())
    }

    fn set_wake(&mut self, inst: Inst, wake: Option<Millis>) {
        let earlier = self.pending_mut(inst).and_then(|pending| std::mem::replace(&mut pending.wake, wake));
        let Some(live) = &mut self.live else { return };
        if let Some(earlier) = earlier {
            live.timers.remove(&(earlier, inst));
        }
        live.timers.extend(wake.map(|wake| (wake, inst)));
    }

    /// Cancels an action's job and its timer.
    pub(super) fn withdraw(&mut self, inst: Inst) {
        let Some(pending) = self.pending_mut(inst) else { return };
        let (job, has_timer) = (pending.job.take(), pending.wake.is_some());
        if let (Some(serial), Some(live)) = (job, &mut self.live) {
            live.cancelled.push(JobId { serial, inst });
            self.set_weight(inst, 0);
        }
        if has_timer {
            self.set_wake(inst, None);
        }
    }

    /// Cancels every job, and forgets what was due.
    pub(super) fn halt(&mut self) {
        let Some(live) = &mut self.live else { return };
        live.suspended.clear();
        live.round.clear();
        live.next_round.clear();
        live.listeners = Listeners::default();
        live.pacing.forget_waiting();
        for inst in self.pendings().into_iter().map(|(inst, _)| inst).collect::<Vec<_>>() {
            self.withdraw(inst);
        }
    }
}
