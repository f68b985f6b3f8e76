//! A branch's jobs that have a task, and those that must wait until a cancelled one is gone.

use super::timings::{FunctionId, Timings};
use crate::jobs::function;
use foldhash::HashMap;
use hyperchart::log::{Millis, StatePath};
use hyperchart::machine::{Job, JobId, Machine};
use hyperchart::model::Cancellation;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct RunningJobs {
    /// Every job whose task has not ended, wanted or not.
    running: HashMap<JobId, Running>,
    /// Cancelled jobs that have not ended, by state.
    lingering: HashMap<StatePath, JobId>,
    held: Vec<Held>,
    /// For each job that is wanted and has a deadline: when its work was over, once that is known.
    deadlines: BTreeMap<(Millis, JobId), Arc<OnceLock<Millis>>>,
    pub timings: Timings,
}

pub(super) struct Running {
    pub state: StatePath,
    pub cancellation: Cancellation,
    function: Option<FunctionId>,
    /// How long a cancelled function is waited for. One that blocks its thread cannot be ended.
    patience: Option<Duration>,
    cancelled_at: Option<Instant>,
    deadline: Option<Millis>,
}

impl Running {
    fn cancel(&mut self) {
        self.cancellation.cancel();
        self.cancelled_at.get_or_insert_with(Instant::now);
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

impl RunningJobs {
    /// Notes that a job's task begins. Gives what will tell it to stop and, if it has a deadline, where it notes its end.
    pub fn begin(&mut self, job: &Job) -> (Cancellation, Option<Arc<OnceLock<Millis>>>) {
        let (state, cancellation) = (job.state.clone(), Cancellation::default());
        let function = FunctionId::of(job);
        let patience = function::patience(job);
        self.running.insert(
            job.id,
            Running {
                state,
                cancellation: cancellation.clone(),
                function,
                patience,
                cancelled_at: None,
                deadline: job.deadline,
            },
        );
        (cancellation, job.deadline.map(|deadline| self.deadlines.entry((deadline, job.id)).or_default().clone()))
    }

    /// Whether a job's work was over only after its deadline, so that what it reports does not count.
    pub fn is_late(&self, id: JobId) -> bool {
        let Some(deadline) = self.running.get(&id).and_then(|running| running.deadline) else { return false };
        let ended_at = self.deadlines.get(&(deadline, id)).and_then(|ended_at| ended_at.get().copied());
        ended_at.unwrap_or_else(crate::clock::now) >= deadline
    }

    /// The deadlines up to `now` of jobs that have not reported, each with the end of its work if that is known.
    pub fn overdue(&self, now: Millis) -> impl Iterator<Item = (Millis, Option<Millis>)> {
        let passed = self.deadlines.iter().take_while(move |((deadline, _), _)| *deadline <= now);
        passed.map(|((deadline, _), ended_at)| (*deadline, ended_at.get().copied()))
    }

    /// Notes that a job's task has ended, having taken `answered_in` if it gave an answer.
    pub fn end(&mut self, id: JobId, answered_in: Option<Duration>) -> Option<Running> {
        let running = self.running.remove(&id)?;
        if let Some(deadline) = running.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        if self.lingering.get(&running.state) == Some(&id) {
            self.lingering.remove(&running.state);
        }
        if let Some(function) = running.function {
            self.timings.note(function, answered_in);
        }
        Some(running)
    }

    /// Cancels some jobs, and gives those that may start: `due`, unless they must wait, and any whose wait is over.
    pub fn replace(&mut self, cancelled: Vec<JobId>, mut due: Vec<Job>, machine: &Machine) -> Vec<Job> {
        let behind: Vec<_> = cancelled.into_iter().filter(|&id| self.cancel(id)).collect();
        if !self.lingering.is_empty() {
            let attempts: Vec<_> = due.iter().filter_map(|job| self.lingering.get(&job.state)).copied().collect();
            if !behind.is_empty() || !attempts.is_empty() {
                self.held.push(Held { jobs: std::mem::take(&mut due), behind, attempts });
            }
        }
        self.held.retain_mut(|held| {
            while held.behind.pop_if(|id| self.running.get(id).is_none_or(Running::is_given_up)).is_some() {}
            while held.attempts.pop_if(|id| !self.running.contains_key(id)).is_some() {}
            if held.behind.is_empty() && held.attempts.is_empty() {
                due.append(&mut held.jobs);
            }
            while held.jobs.pop_if(|job| !machine.is_wanted(job.id)).is_some() {}
            !held.jobs.is_empty()
        });
        due.retain(|job| machine.is_wanted(job.id));
        due
    }

    /// Says whether the job still has to end.
    fn cancel(&mut self, id: JobId) -> bool {
        let Some(running) = self.running.get_mut(&id) else { return false };
        running.cancel();
        if let Some(deadline) = running.deadline {
            self.deadlines.remove(&(deadline, id));
        }
        self.lingering.insert(running.state.clone(), id);
        true
    }

    pub fn cancel_all(&mut self) {
        self.running.values_mut().for_each(Running::cancel);
        self.held.clear();
    }

    /// Whether no task is out.
    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether there is nothing left to wait for.
    pub fn is_quiet(&self) -> bool {
        self.held.is_empty() && self.running.values().all(Running::is_given_up)
    }
}
