//! One live branch: its machine, and the jobs and gates that it has out.

use super::gates::Gates;
use super::ledger::Opened;
use super::roster::Roster;
use super::{Ending, Input, Place, RunEvent, Shared, Stand};
use crate::jobs::{self, Finish, JobContext};
use crate::{Patience, Result, clock, telemetry};
use hyperchart::log::Seq;
use hyperchart::machine::{Effect, Job, JobId, Machine, Order, Outcome, Report, Turn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tracing::Instrument;

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) struct Branch {
    pub machine: Machine,
    pub place: Arc<Place>,
    pub turn: Turn,
    pub roster: Roster,
    pub gates: Gates,
    span: tracing::Span,
}

impl Branch {
    pub fn new(opened: Opened, index: usize, shared: Arc<Shared>) -> Self {
        Self {
            span: telemetry::run_span(&shared.run, &opened.name, &opened.machine),
            machine: opened.machine,
            place: Arc::new(Place { shared, branch: opened.name, index, workspace: opened.workspace }),
            turn: Turn::default(),
            roster: Roster::default(),
            gates: Gates::default(),
        }
    }

    /// Carries out the effects of records that have been synced. Gives the answers that were waiting for new gates.
    pub fn act(&mut self, runtime: &Handle, is_stopping: bool, is_only_branch: bool) -> Result<Vec<(JobId, Report)>> {
        for (state, notice) in self.turn.notices.drain(..) {
            self.place.shared.announce(RunEvent::Notice { branch: self.place.branch.clone(), state, notice });
        }
        let (mut due, mut cancelled) = (Vec::new(), Vec::new());
        for effect in std::mem::take(&mut self.turn.effects) {
            match effect {
                Effect::Start(job) => due.push(*job),
                Effect::Cancel(id) => cancelled.push(id),
            }
        }
        cancelled.iter().for_each(|&id| self.gates.close(id));
        let mut jobs = self.roster.replace(cancelled, due, &self.machine);
        if is_stopping {
            jobs.clear();
        }
        let is_alone = jobs.len() == 1 && is_only_branch && self.roster.is_empty() && self.gates.is_empty();
        let is_alone = is_alone && self.machine.next_wake().is_none();
        let has_replies = self.place.shared.replies.is_some();
        let is_gate = |job: &mut Job| matches!(job.order, Order::User { .. }) && job.needs.is_empty() && !has_replies;
        let answers = self.gates.ask(jobs.extract_if(.., is_gate).collect(), &self.place)?;
        let tasks: Vec<_> = jobs.into_iter().filter_map(|job| self.start(job, runtime, is_alone)).collect();
        if !tasks.is_empty() {
            // Spawned from inside the runtime, a batch wakes a worker once and not once for each job.
            runtime.spawn(async move { tasks.into_iter().for_each(|task| drop(tokio::spawn(task))) });
        }
        Ok(answers)
    }

    /// Gives the job's task, unless it is over already.
    fn start(&mut self, job: Job, runtime: &Handle, is_alone: bool) -> Option<Task> {
        // A hand-off costs a good part of a sync, and there is nothing else to attend to.
        let in_place = is_alone && self.roster.take_quick(&job);
        let context = JobContext { place: self.place.clone(), job: job.id, cancellation: self.roster.begin(&job) };
        let mut farewell =
            Farewell { place: self.place.clone(), job: job.id, finish: Finish::Abandoned, took: Duration::MAX };
        let span = telemetry::action_span(&self.span, &job);
        let mut task: Task = Box::pin(async move {
            let began = Instant::now();
            farewell.finish = jobs::perform(&job, &context).instrument(span.clone()).await;
            telemetry::end_action(span, &farewell.finish);
            farewell.took = began.elapsed();
            drop(farewell);
        });
        let _runtime = runtime.enter();
        let is_over = in_place && task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        (!is_over).then_some(task)
    }

    /// Notes that a job is over, and gives its last report. A job that is wanted must not just vanish.
    pub fn finished(&mut self, id: JobId, finish: Finish, took: Duration) -> Result<Option<Report>> {
        let answered_in = matches!(finish, Finish::Report(_)).then_some(took);
        let Some(running) = self.roster.end(id, answered_in) else { return Ok(None) };
        match finish {
            Finish::Report(report) => return Ok(Some(report)),
            _ if !self.machine.is_wanted(id) || running.cancellation.is_cancelled() => {}
            Finish::Ask(job) => return Ok(self.gates.ask(vec![*job], &self.place)?.pop().map(|(_, report)| report)),
            Finish::Silent => {}
            Finish::Abandoned => {
                self.place.shared.tell(Input::Stop(Some(format!("the task that ran `{}` was dropped", running.state))));
            }
        }
        Ok(None)
    }

    /// Lets the machine write, numbering its records from `next_seq`.
    pub fn step(&mut self, next_seq: Seq, work: impl FnOnce(&mut Machine, &mut Turn)) {
        (self.turn.now, self.turn.next_seq) = (clock::now(), next_seq);
        work(&mut self.machine, &mut self.turn);
    }

    /// Where the branch stands, if its runner has nothing more to do for it.
    pub fn stand(&self, patience: Patience) -> Option<Stand> {
        let (wake, has_gates) = (self.machine.next_wake(), !self.gates.is_empty());
        let awaits_retry = || self.machine.pending_views(usize::MAX).iter().any(|pending| pending.gate.is_none());
        match (self.machine.outcome(), patience) {
            _ if !self.roster.is_quiet() || wake.is_some_and(|wake| wake <= clock::now()) => None,
            (Some(Outcome::Complete), _) => Some(Stand::Complete),
            (Some(Outcome::Failed), _) => Some(Stand::Failed),
            (None, _) if wake.is_none() && !has_gates => {
                Some(Stand::Stopped(Some("no state can make progress".into())))
            }
            (None, Patience::LeaveWhenIdle) => Some(Stand::Waiting),
            (None, Patience::LeaveAtGates) if has_gates && (wake.is_none() || !awaits_retry()) => Some(Stand::Waiting),
            (None, _) => None,
        }
    }

    pub fn end(self, stand: Stand) -> Ending {
        telemetry::end_run(&self.span, &stand);
        Ending {
            branch: self.place.branch.clone(),
            stand,
            work_dir: self.place.workspace.dir().into(),
            machine: self.machine,
        }
    }
}

/// Tells the engine that a job is over, even if its task is dropped or panics.
struct Farewell {
    place: Arc<Place>,
    job: JobId,
    finish: Finish,
    took: Duration,
}

impl Drop for Farewell {
    fn drop(&mut self) {
        let finish = std::mem::replace(&mut self.finish, Finish::Abandoned);
        self.place.shared.tell(Input::Finished { job: (self.place.index, self.job), finish, took: self.took });
    }
}
