//! One live branch: its machine, and the jobs and gates that it has out.

use super::ledger::Opened;
use super::{Ending, Input, Place, RunEvent, Shared, Stand};
use crate::jobs::{self, Finish, JobContext};
use crate::run::Gate;
use crate::{Patience, Result, clock, telemetry};
use foldhash::{HashMap, HashSet};
use hyperchart::log::{Seq, StatePath};
use hyperchart::machine::{Effect, Job, JobId, Machine, Order, Outcome, Report, Turn};
use hyperchart::model::Cancellation;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tracing::Instrument;

/// A function that answers within this time is not worth a hand-off to another thread.
const QUICK: Duration = Duration::from_millis(1);

type Task = std::pin::Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) struct Branch {
    pub machine: Machine,
    pub place: Arc<Place>,
    pub turn: Turn,
    /// Every job whose task has not ended, wanted or not.
    running: HashMap<JobId, Running>,
    /// Cancelled jobs that have not ended, by state.
    lingering: HashMap<StatePath, JobId>,
    held: Vec<Held>,
    gates: BTreeMap<JobId, Job>,
    /// The states, by address, whose function was quick the last time.
    quick: HashSet<usize>,
    span: tracing::Span,
}

struct Running {
    state: StatePath,
    /// Its address, if it is a function.
    function: Option<usize>,
    cancellation: Cancellation,
    /// How long a cancelled function is waited for. One that blocks its thread cannot be ended.
    patience: Option<Duration>,
    cancelled_at: Option<Instant>,
}

impl Running {
    fn new(job: &Job, cancellation: Cancellation) -> Self {
        let function = matches!(job.order, Order::Function { .. }).then(|| address(job));
        Self { state: job.state.clone(), function, cancellation, patience: jobs::patience(job), cancelled_at: None }
    }

    fn is_given_up(&self) -> bool {
        self.cancelled_at.zip(self.patience).is_some_and(|(since, patience)| since.elapsed() > patience)
    }
}

/// Jobs that wait until those that they replace are gone.
struct Held {
    jobs: Vec<Job>,
    behind: Vec<JobId>,
    /// Earlier attempts at the same states, which are never given up.
    attempts: Vec<JobId>,
}

fn address(job: &Job) -> usize {
    std::ptr::from_ref(job.contract.task()).addr()
}

impl Branch {
    pub fn new(opened: Opened, index: usize, shared: Arc<Shared>) -> Self {
        Self {
            span: telemetry::run_span(&shared.run, &opened.name, &opened.machine),
            machine: opened.machine,
            place: Arc::new(Place { shared, branch: opened.name, index, workspace: opened.workspace }),
            turn: Turn::default(),
            running: HashMap::default(),
            lingering: HashMap::default(),
            held: Vec::new(),
            gates: BTreeMap::new(),
            quick: HashSet::default(),
        }
    }

    /// Carries out the effects of records that have been synced.
    pub fn act(&mut self, runtime: &Handle, is_stopping: bool, is_only_branch: bool) -> Result<()> {
        for (state, notice) in self.turn.notices.drain(..) {
            self.place.shared.announce(RunEvent::Notice { branch: self.place.branch.clone(), state, notice });
        }
        let (mut starts, mut behind) = (Vec::new(), Vec::new());
        for effect in std::mem::take(&mut self.turn.effects) {
            match effect {
                Effect::Start(job) => starts.push(job),
                Effect::Cancel(id) => behind.extend(self.cancel(id)),
            }
        }
        if !self.lingering.is_empty() {
            let attempts: Vec<_> = starts.iter().filter_map(|job| self.lingering.get(&job.state)).copied().collect();
            if !behind.is_empty() || !attempts.is_empty() {
                self.held.push(Held { jobs: std::mem::take(&mut starts), behind, attempts });
            }
        }
        self.held.retain_mut(|held| {
            while held.behind.pop_if(|id| self.running.get(id).is_none_or(Running::is_given_up)).is_some() {}
            while held.attempts.pop_if(|id| !self.running.contains_key(id)).is_some() {}
            if held.behind.is_empty() && held.attempts.is_empty() {
                starts.append(&mut held.jobs);
            }
            while held.jobs.pop_if(|job| !self.machine.is_wanted(job.id)).is_some() {}
            !held.jobs.is_empty()
        });
        starts.retain(|job| !is_stopping && self.machine.is_wanted(job.id));
        let is_alone = starts.len() == 1 && self.running.is_empty() && self.gates.is_empty();
        let is_alone = is_alone && is_only_branch && self.machine.next_wake().is_none();
        let mut tasks = Vec::new();
        let started =
            starts.into_iter().try_for_each(|job| self.start(job, runtime, is_alone).map(|task| tasks.extend(task)));
        if !tasks.is_empty() {
            // Spawned from inside the runtime, a batch wakes a worker once and not once for each job.
            runtime.spawn(async move { tasks.into_iter().for_each(|task| drop(tokio::spawn(task))) });
        }
        started
    }

    /// Gives the job back if it still has to end.
    fn cancel(&mut self, id: JobId) -> Option<JobId> {
        self.gates.remove(&id);
        let running = self.running.get_mut(&id)?;
        running.cancellation.cancel();
        running.cancelled_at.get_or_insert_with(Instant::now);
        self.lingering.insert(running.state.clone(), id);
        Some(id)
    }

    pub fn cancel_all(&mut self) {
        self.running.values().for_each(|running| running.cancellation.cancel());
        self.held.clear();
    }

    /// Gives the job's task, unless it needs none or is over already.
    fn start(&mut self, job: Job, runtime: &Handle, is_alone: bool) -> Result<Option<Task>> {
        if matches!(job.order, Order::User { .. }) && self.place.shared.replies.is_none() && job.needs.is_empty() {
            return self.ask(job).map(|()| None);
        }
        let cancellation = Cancellation::default();
        self.running.insert(job.id, Running::new(&job, cancellation.clone()));
        let in_place = is_alone && self.quick.remove(&address(&job));
        let mut farewell =
            Farewell { place: self.place.clone(), job: job.id, finish: Finish::Abandoned, took: Duration::MAX };
        let context = JobContext { place: self.place.clone(), job: job.id, cancellation };
        let span = telemetry::action_span(&self.span, &job);
        let mut task: Task = Box::pin(async move {
            let began = Instant::now();
            farewell.finish = jobs::perform(job, context).instrument(span.clone()).await;
            telemetry::end_action(span, &farewell.finish);
            farewell.took = began.elapsed();
            drop(farewell);
        });
        // A hand-off costs a good part of a sync, and there is nothing else to attend to.
        let _runtime = runtime.enter();
        let is_over = in_place && task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
        Ok((!is_over).then_some(task))
    }

    fn ask(&mut self, job: Job) -> Result<()> {
        let shared = &self.place.shared;
        let gate = Gate::new(&shared.run, &self.place.branch, &job);
        shared.run.post(&gate)?;
        match shared.run.take_answer(&self.place.branch, &job, &self.place.workspace)? {
            Some((event, artifacts)) => {
                self.running.insert(job.id, Running::new(&job, Cancellation::default()));
                shared.tell(Input::Finished {
                    job: (self.place.index, job.id),
                    finish: Finish::Report(Report::Completed { event, artifacts }),
                    took: Duration::ZERO,
                });
            }
            None => {
                shared.announce(RunEvent::Gate(Box::new(gate)));
                self.gates.insert(job.id, job);
            }
        }
        Ok(())
    }

    /// Notes that a job is over, and gives its last report. A job that is wanted must not just vanish.
    pub fn finished(&mut self, id: JobId, finish: Finish, took: Duration) -> Result<Option<Report>> {
        let Some(running) = self.running.remove(&id) else { return Ok(None) };
        if self.lingering.get(&running.state) == Some(&id) {
            self.lingering.remove(&running.state);
        }
        match finish {
            Finish::Report(report) => {
                self.quick.extend(running.function.filter(|_| took < QUICK));
                return Ok(Some(report));
            }
            _ if !self.machine.is_wanted(id) || running.cancellation.is_cancelled() => {}
            Finish::Ask(job) => self.ask(*job)?,
            Finish::Silent => {}
            Finish::Abandoned => {
                self.place.shared.tell(Input::Stop(Some(format!("the task that ran `{}` was dropped", running.state))));
            }
        }
        Ok(None)
    }

    /// The answers that have been left for open gates.
    pub fn answers(&mut self) -> Result<Vec<(JobId, Report)>> {
        let mut answers = Vec::new();
        for (&id, job) in &self.gates {
            let answer = self.place.shared.run.take_answer(&self.place.branch, job, &self.place.workspace)?;
            answers.extend(answer.map(|(event, artifacts)| (id, Report::Completed { event, artifacts })));
        }
        answers.iter().for_each(|(id, _)| _ = self.gates.remove(id));
        Ok(answers)
    }

    /// Lets the machine write, numbering its records from `next_seq`.
    pub fn step(&mut self, next_seq: Seq, work: impl FnOnce(&mut Machine, &mut Turn)) {
        (self.turn.now, self.turn.next_seq) = (clock::now(), next_seq);
        work(&mut self.machine, &mut self.turn);
    }

    pub fn is_quiet(&self) -> bool {
        self.held.is_empty() && self.running.values().all(Running::is_given_up)
    }

    /// Where the branch stands, if its runner has nothing more to do for it.
    pub fn stand(&self, patience: Patience) -> Option<Stand> {
        let (wake, has_gates) = (self.machine.next_wake(), !self.gates.is_empty());
        let awaits_retry = || self.machine.pending_views(usize::MAX).iter().any(|pending| pending.gate.is_none());
        match (self.machine.outcome(), patience) {
            _ if !self.is_quiet() || wake.is_some_and(|wake| wake <= clock::now()) => None,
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
