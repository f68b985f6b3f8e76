//! One live branch: its machine, and the jobs and gates that it has out.

use super::dispatch::{self, BranchHost};
use super::gates::Gates;
use super::running_jobs::RunningJobs;
use super::{Input, LoadedBranch, Shared};
use crate::error::Result;
use crate::events::{Ending, RunEvent, Stand};
use crate::jobs::{JobContext, JobEnd, JobSource};
use crate::options::Patience;
use crate::stored::LockedRun;
use crate::workspace::source::BranchSource;
use crate::workspace::{Workspace, exports_of_notices};
use crate::{clock, telemetry};
use hyperchart::Str;
use hyperchart::log::{Seq, Usage};
use hyperchart::machine::{Effect, Job, JobId, Machine, Outcome, Report, Turn, WorkSpec};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Handle;
use tracing::Instrument;

pub(super) type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Has the runtime's threads run `tasks`.
pub(super) fn hand_off(tasks: VecDeque<Task>, runtime: &Handle) {
    if !tasks.is_empty() {
        // Spawned from inside the runtime, a batch wakes a worker once and not once for each job.
        runtime.spawn(async move { tasks.into_iter().for_each(|task| drop(tokio::spawn(task))) });
    }
}

pub(super) struct Branch {
    pub machine: Machine,
    pub turn: Turn,
    pub jobs: RunningJobs,
    pub gates: Gates,
    /// Functions for the engine's own thread to call, in order.
    pub in_place: VecDeque<Task>,
    pub host: Arc<BranchHost>,
    pub workspace: Arc<Workspace>,
    /// Absent if it takes no snapshots.
    pub source: Option<Arc<BranchSource>>,
    span: tracing::Span,
}

impl Branch {
    pub fn new(loaded: LoadedBranch, index: usize, shared: Arc<Shared>) -> Self {
        let workspace = Arc::new(loaded.workspace);
        let host = Arc::new(BranchHost::new(shared.clone(), index));
        Self {
            span: telemetry::run_span(shared.run.id(), workspace.branch(), &loaded.machine),
            machine: loaded.machine,
            // Only `Engine::fire_timers` lets them fire.
            turn: Turn { hold_timers_from: Some(0), paces_jobs: true, notices: loaded.notices, ..Turn::default() },
            in_place: VecDeque::new(),
            jobs: RunningJobs::default(),
            gates: Gates::new(host.clone(), workspace.clone(), loaded.source.clone()),
            host,
            source: loaded.source,
            workspace,
        }
    }

    pub fn name(&self) -> &Str {
        self.workspace.branch()
    }

    /// Its index among the engine's branches.
    pub fn index(&self) -> usize {
        self.host.index
    }

    /// Carries out the effects of records that have been synced. Gives the answers that were waiting for new gates.
    pub fn act(
        &mut self,
        locked: &LockedRun,
        runtime: &Handle,
        is_stopping: bool,
        is_only_branch: bool,
    ) -> Result<Vec<(JobId, Report)>> {
        if let (Some(source), false) = (&self.source, self.turn.notices.is_empty()) {
            let notices = self.turn.notices.iter().map(|(_, notice)| notice.clone());
            self.workspace.write_exports(source.run(), &exports_of_notices(&self.machine, notices))?;
        }
        for (state, notice) in self.turn.notices.drain(..) {
            self.host.shared.announce(RunEvent::Notice { branch: self.workspace.branch().clone(), state, notice });
        }
        let (mut due, mut cancelled) = (Vec::new(), Vec::new());
        for effect in std::mem::take(&mut self.turn.effects) {
            match effect {
                Effect::Start(job) => due.push(*job),
                Effect::Cancel(id) => cancelled.push(id),
            }
        }
        cancelled.iter().for_each(|&id| self.gates.close(id));
        let mut jobs = self.jobs.replace(cancelled, due, &self.machine);
        if is_stopping {
            jobs.clear();
        }
        let is_idle = is_only_branch && self.jobs.is_empty() && self.gates.is_empty();
        let is_idle = is_idle && self.machine.next_wake().is_none();
        let is_alone = is_idle && jobs.len() == 1;
        // A hand-off costs a good part of a sync, and there is nothing else to attend to.
        let in_place = is_idle && self.jobs.timings.are_quick(&jobs);
        let has_replies = self.host.shared.replies.is_some();
        if let (Some(source), false) = (&self.source, jobs.is_empty()) {
            source.sort_directories(|checkout| self.machine.is_checkout_live(checkout));
        }
        if let Some(spread) = &self.host.shared.spread {
            spread.sort_items(self.workspace.branch(), &self.machine);
        }
        let needs_files = |job: &Job| {
            !job.needs.is_empty()
                || !job.artifacts.is_empty()
                || !job.checkouts.is_empty()
                || !self.machine.exports_for(job).is_empty()
        };
        let is_gate = |job: &mut Job| matches!(job.work, WorkSpec::User { .. }) && !has_replies && !needs_files(job);
        let answers = self.gates.ask(jobs.extract_if(.., is_gate).collect(), locked)?;
        let tasks: VecDeque<_> = jobs.into_iter().map(|job| self.start(job, is_alone)).collect();
        if in_place {
            self.in_place.extend(tasks)
        } else {
            hand_off(tasks, runtime)
        }
        Ok(answers)
    }

    /// Gives the job's task.
    fn start(&mut self, job: Job, is_alone: bool) -> Task {
        let (cancellation, ended_at) = self.jobs.begin(&job);
        let context = JobContext {
            host: self.host.clone(),
            resources: self.host.shared.resources.clone(),
            workspace: self.workspace.clone(),
            job: job.id,
            cancellation,
            ended_at: ended_at.clone(),
            files: None,
            source: self.source.clone().map(|source| Arc::new(JobSource::new(source, &self.machine, &job))),
        };
        let mut guard =
            FinishGuard { host: self.host.clone(), job: job.id, end: JobEnd::Abandoned, took: Duration::MAX };
        let span = telemetry::action_span(&self.span, &job);
        Box::pin(async move {
            let began = Instant::now();
            guard.end = {
                let host = &guard.host;
                let mut work = pin!(dispatch::perform(&host.shared, &job, context).instrument(span.clone()));
                // Any number of functions may wait at once, so one that does makes room for the next.
                let mut must_tell = !is_alone && matches!(job.work, WorkSpec::Function { .. });
                poll_fn(|task| {
                    let polled = work.as_mut().poll(task);
                    if polled.is_pending() && std::mem::take(&mut must_tell) {
                        host.shared.tell(Input::Waiting { job: (host.index, job.id) });
                    }
                    polled
                })
                .await
            };
            if let Some(ended_at) = ended_at {
                _ = ended_at.set(clock::now());
            }
            telemetry::end_action(span, &guard.end);
            guard.took = began.elapsed();
            drop(guard);
        })
    }

    /// Notes that a job is over, and gives its last report. A job that is wanted must not just vanish.
    pub fn finished(&mut self, locked: &LockedRun, id: JobId, end: JobEnd, took: Duration) -> Result<Option<Report>> {
        let answered_in = matches!(end, JobEnd::Report(_)).then_some(took);
        let is_late = self.jobs.is_late(id);
        let Some(running) = self.jobs.end(id, answered_in) else { return Ok(None) };
        match end {
            // Its timer is due, and decides what follows.
            JobEnd::Report(_) if is_late => {}
            JobEnd::Report(report) => return Ok(Some(report)),
            _ if !self.machine.is_wanted(id) || running.cancellation.is_cancelled() => {}
            JobEnd::Ask(job) => return Ok(self.gates.ask(vec![*job], locked)?.pop().map(|(_, report)| report)),
            JobEnd::Silent => {}
            JobEnd::Abandoned => {
                self.host.shared.tell(Input::Stop(Some(format!("the task that ran `{}` was dropped", running.state))));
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
        let wake = self.machine.next_wake();
        let awaits_outside = !self.gates.is_empty() || self.machine.awaits_signal();
        match (self.machine.outcome(), patience) {
            _ if !self.jobs.is_quiet() || wake.is_some_and(|wake| wake <= clock::now()) => None,
            (Some(Outcome::Complete), _) => Some(Stand::Complete),
            (Some(Outcome::Failed), _) => Some(Stand::Failed),
            (None, _) if wake.is_none() && !awaits_outside => {
                Some(Stand::Stopped(Some("no state can make progress".into())))
            }
            (None, Patience::LeaveWhenIdle) => Some(Stand::Waiting),
            (None, Patience::LeaveAtGates) if awaits_outside && !self.machine.is_sleeping() => Some(Stand::Waiting),
            (None, _) => None,
        }
    }

    pub fn end(self, stand: Stand, spent: Usage) -> Ending {
        telemetry::end_run(&self.span, &stand);
        Ending {
            branch: self.name().clone(),
            stand,
            work_dir: self.workspace.dir().into(),
            machine: self.machine,
            spent,
        }
    }
}

/// Tells the engine that a job is over, even if its task is dropped or panics.
struct FinishGuard {
    host: Arc<BranchHost>,
    job: JobId,
    end: JobEnd,
    took: Duration,
}

impl Drop for FinishGuard {
    fn drop(&mut self) {
        let end = std::mem::replace(&mut self.end, JobEnd::Abandoned);
        self.host.shared.tell(Input::Finished { job: (self.host.index, self.job), end, took: self.took });
    }
}
