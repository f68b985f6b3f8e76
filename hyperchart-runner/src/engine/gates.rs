//! A live branch's open gates.

use super::{Place, RunEvent};
use crate::Result;
use crate::run::Gate;
use foldhash::HashMap;
use hyperchart::log::Seq;
use hyperchart::machine::{Job, JobId, Report};
use std::collections::BTreeMap;
use std::iter::zip;

/// So many gates share a request to the store.
const ASKED_TOGETHER: usize = 500;

#[derive(Default)]
pub(super) struct Gates {
    open: BTreeMap<Seq, Job>,
    numbers: HashMap<JobId, Seq>,
}

impl Gates {
    /// Puts questions to the person, and gives the answers that are there already.
    pub fn ask(&mut self, jobs: Vec<Job>, place: &Place) -> Result<Vec<(JobId, Report)>> {
        let (run, mut jobs, mut answers) = (&place.shared.run, jobs.into_iter(), Vec::new());
        while jobs.len() > 0 {
            let jobs: Vec<_> = jobs.by_ref().take(ASKED_TOGETHER).collect();
            let gates: Vec<_> = jobs.iter().map(|job| Gate::new(run, &place.branch, job)).collect();
            run.post(&gates)?;
            for (has_answer, (job, gate)) in run.has_answers(&place.branch, &jobs)?.into_iter().zip(zip(jobs, gates)) {
                if has_answer && let Some(report) = answer_to(&job, place)? {
                    answers.push((job.id, report));
                    continue;
                }
                place.shared.announce(RunEvent::Gate(Box::new(gate)));
                self.numbers.insert(job.id, job.attempt);
                self.open.insert(job.attempt, job);
            }
        }
        Ok(answers)
    }

    /// Closes a gate if it is open and an answer has been left for it.
    pub fn take_answer(&mut self, gate: Seq, place: &Place) -> Result<Option<(JobId, Report)>> {
        let Some(job) = self.open.get(&gate) else { return Ok(None) };
        let answer = answer_to(job, place)?.map(|report| (job.id, report));
        Ok(answer.inspect(|(id, _)| self.close(*id)))
    }

    pub fn close(&mut self, id: JobId) {
        if let Some(gate) = self.numbers.remove(&id) {
            self.open.remove(&gate);
        }
    }

    pub fn numbers(&self) -> impl Iterator<Item = Seq> {
        self.open.keys().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
}

fn answer_to(job: &Job, place: &Place) -> Result<Option<Report>> {
    let answer = place.shared.run.take_answer(&place.branch, job, &place.workspace)?;
    Ok(answer.map(|(event, artifacts)| Report::Completed { event, artifacts }))
}
