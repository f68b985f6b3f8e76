//! A live branch's open gates.

use super::answers;
use super::dispatch::BranchHost;
use crate::error::Result;
use crate::events::{Gate, RunEvent};
use crate::inbox::Inbox;
use crate::stored::LockedRun;
use crate::workspace::Workspace;
use crate::workspace::source::BranchSource;
use foldhash::HashMap;
use hyperchart::log::{Millis, Seq};
use hyperchart::machine::{Job, JobId, Report};
use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;
use std::sync::Arc;

/// So many gates share a request to the store.
const ASKED_TOGETHER: usize = 500;

pub(super) struct Gates {
    host: Arc<BranchHost>,
    workspace: Arc<Workspace>,
    source: Option<Arc<BranchSource>>,
    open: BTreeMap<Seq, Job>,
    numbers: HashMap<JobId, Seq>,
    deadlines: BTreeSet<(Millis, Seq)>,
}

impl Gates {
    pub fn new(host: Arc<BranchHost>, workspace: Arc<Workspace>, source: Option<Arc<BranchSource>>) -> Self {
        Self { host, workspace, source, open: BTreeMap::new(), numbers: HashMap::default(), deadlines: BTreeSet::new() }
    }

    /// Puts questions to the person, and gives the answers that are there already.
    pub fn ask(&mut self, jobs: Vec<Job>, locked: &LockedRun) -> Result<Vec<(JobId, Report)>> {
        let (inbox, branch) = (Inbox::of(&locked.run), self.workspace.branch());
        let mut jobs = jobs.into_iter();
        let mut answers = Vec::new();
        while jobs.len() > 0 {
            let jobs: Vec<_> = jobs.by_ref().take(ASKED_TOGETHER).collect();
            let gates: Vec<_> = jobs.iter().map(|job| Gate::new(locked.run.id(), branch, job)).collect();
            inbox.post(&gates)?;
            let mut opened = Vec::new();
            for (has_answer, (job, gate)) in inbox.has_answers(branch, &jobs)?.into_iter().zip(zip(jobs, gates)) {
                if has_answer && let Some(report) = self.answer_to(&job, locked)? {
                    answers.push((job.id, report));
                    continue;
                }
                opened.push(gate);
                self.numbers.insert(job.id, job.attempt);
                self.deadlines.extend(job.deadline.map(|deadline| (deadline, job.attempt)));
                self.open.insert(job.attempt, job);
            }
            self.host.shared.outbox.gates(&opened)?;
            for gate in opened {
                self.host.shared.announce(RunEvent::Gate(Box::new(gate)));
            }
        }
        Ok(answers)
    }

    /// Closes a gate if it is open and an answer has been left for it.
    pub fn take_answer(&mut self, gate: Seq, locked: &LockedRun) -> Result<Option<(JobId, Report)>> {
        let Some(job) = self.open.get(&gate) else { return Ok(None) };
        let answer = self.answer_to(job, locked)?.map(|report| (job.id, report));
        Ok(answer.inspect(|(id, _)| self.close(*id)))
    }

    pub fn close(&mut self, id: JobId) {
        if let Some(gate) = self.numbers.remove(&id)
            && let Some(deadline) = self.open.remove(&gate).and_then(|job| job.deadline)
        {
            self.deadlines.remove(&(deadline, gate));
        }
    }

    /// The open gates whose deadline has passed by `now`.
    pub fn overdue(&self, now: Millis) -> impl Iterator<Item = Seq> {
        self.deadlines.range(..=(now, Seq::MAX)).map(|&(_, gate)| gate)
    }

    pub fn numbers(&self) -> impl Iterator<Item = Seq> {
        self.open.keys().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    fn answer_to(&self, job: &Job, locked: &LockedRun) -> Result<Option<Report>> {
        let answer = answers::take(locked, &self.workspace, job)?;
        if let (Some(_), Some(source)) = (&answer, &self.source) {
            source.note_other_work();
            source.observe_edits(&job.checkout(), &*self.host)?;
        }
        Ok(answer.map(|(event, artifacts)| Report::Completed { event, artifacts }))
    }
}
