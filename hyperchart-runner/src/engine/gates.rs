//! A live branch's open gates.

use super::{Place, RunEvent};
use crate::Result;
use crate::run::Gate;
use foldhash::HashMap;
use hyperchart::log::Seq;
use hyperchart::machine::{Job, JobId, Report};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Gates {
    open: BTreeMap<Seq, Job>,
    numbers: HashMap<JobId, Seq>,
}

impl Gates {
    /// Puts a question to the person, unless its answer is there already.
    pub fn ask(&mut self, job: Job, place: &Place) -> Result<Option<Report>> {
        let gate = Gate::new(&place.shared.run, &place.branch, &job);
        place.shared.run.post(&gate)?;
        let answer = answer_to(&job, place)?;
        if answer.is_none() {
            place.shared.announce(RunEvent::Gate(Box::new(gate)));
            self.numbers.insert(job.id, job.attempt);
            self.open.insert(job.attempt, job);
        }
        Ok(answer)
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
