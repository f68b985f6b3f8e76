//! One visit in full: what it was given, and all that came of it.

use super::story::Visit;
use super::{Look, Moment, Watched, past, required};
use crate::inspector::error::Result;
use crate::inspector::json::{encoded, merged, object, plain};
use hyperchart::log::{Fact, Pins, Usage, Verdict};
use hyperchart::machine::{Machine, Operand, WorkSpec};
use hyperchart::{Str, Value};
use hyperchart_runner::history::BranchRecord;
use hyperchart_runner::internal::text::quoted;

/// A visit with its records, which say on which branches its files are.
pub(super) struct Opened<'a> {
    pub number: usize,
    pub visit: &'a Visit,
    records: Vec<BranchRecord>,
    /// The branches that may have worked on it, latest first: a fork goes on with its source's visits.
    pub branches: Vec<Str>,
}

impl Watched {
    pub fn visit(&mut self, look: &Look) -> Result<Value> {
        let (story, invoke) = (self.follower.observer(), *required(&look.visit, "visit")?);
        let visit = &story.visits[story.visit(invoke)?];
        let machine = match visit.instance.and_then(|instance| self.follower.machine().open_visit(instance)) {
            Some(open) if open == invoke => self.follower.machine(),
            _ => self.past.machine_after(&self.follower, story.position(invoke)?)?,
        };
        let given = given(machine, visit);
        // A visit that began after the record that is being looked at is shown as it began.
        let moment = self.moment(&Look { at: look.at.map(|at| at.max(invoke)), ..look.clone() })?;
        let opened = moment.open(look)?;
        Ok(merged(&merged(&moment.row(opened.visit), &given), &moment.account(&opened)?))
    }
}

fn given(machine: &Machine, visit: &Visit) -> Value {
    let operand = |operand: &Operand| match operand {
        Operand::Value(value) => value.clone(),
        Operand::Changed(_) => "changed()".into(),
        Operand::Read(read) => {
            format!("read({}){}{}", read.path, if read.field().is_empty() { "" } else { "." }, read.field()).into()
        }
    };
    let order = match machine.job_of(&visit.state).map(|job| job.spec.work) {
        Some(WorkSpec::Agent { task, reads, resume, .. }) => {
            object! { "prompt": task, "resume": resume, "reads": reads.iter().map(operand).collect::<Value>() }
        }
        Some(WorkSpec::Script { run, env, stdin }) => object! {
            "command": run.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "),
            "env": Value::object(env.iter().map(|(name, value)| (name.clone(), operand(value)))),
            "stdin": stdin,
        },
        Some(WorkSpec::User { prompt }) => object! { "prompt": prompt },
        Some(WorkSpec::Function { args }) => object! { "arguments": args.iter().map(operand).collect::<Value>() },
        Some(WorkSpec::Merge(_)) | None => Value::Null,
    };
    let item = visit.instance.and_then(|instance| machine.item_around(instance)).cloned();
    merged(&object! { "inputs": machine.inputs_of(&visit.state), "item": item }, &order)
}

impl Moment<'_> {
    pub(super) fn open(&self, look: &Look) -> Result<Opened<'_>> {
        self.open_number(self.story.visit(*required(&look.visit, "visit")?)?)
    }

    pub(super) fn open_number(&self, number: usize) -> Result<Opened<'_>> {
        let visit = &self.story.visits[number];
        let records = past::read(self.follower, visit.records.iter().copied().take_while(|&seq| seq <= self.at))?;
        let mut branches: Vec<_> =
            records.iter().map(|found| &found.branch).chain([self.follower.branch()]).rev().cloned().collect();
        branches.dedup();
        Ok(Opened { number, visit, records, branches })
    }

    fn account(&self, opened: &Opened) -> Result<Value> {
        let mut usage = None;
        let artifacts = |seq, pins: &Pins| {
            let first = self.story.revisions.partition_point(|revision| revision.seq < seq);
            self.story.revisions[first..]
                .iter()
                .take(pins.len())
                .map(|revision| self.revision(revision))
                .collect::<Value>()
        };
        let events = opened.records.iter().filter_map(|BranchRecord { record, .. }| {
            let event = match &record.fact {
                Fact::Completed { event, artifacts: pins, .. } => {
                    object! { "type": "reply", "event": &event.name, "output": event.output.clone(), "artifacts": artifacts(record.seq, pins) }
                }
                Fact::Validated { verdict: Verdict::Accepted, artifacts: pins, .. } => {
                    object! { "type": "accepted", "artifacts": artifacts(record.seq, pins) }
                }
                Fact::Validated { verdict: Verdict::Rejected { reason }, .. } => object! { "type": "rejected", "message": reason.as_deref().map(plain) },
                Fact::TimerFired { .. } => object! { "type": "timeout" },
                Fact::Failed(failure) => object! { "type": "failed", "message": plain(&failure.message()) },
                Fact::Caught(failure) => object! { "type": "caught", "message": plain(&failure.message()) },
                Fact::RetryScheduled { failure, at, parked } => {
                    object! { "type": if *parked { "parked" } else { "retry" }, "message": plain(&failure.message()), "retryAt": *at }
                }
                Fact::Usage { usage: more, .. } => {
                    *usage.get_or_insert_with(Usage::default) += *more;
                    return None;
                }
                _ => return None,
            };
            Some(merged(&object! { "seq": record.seq, "time": record.time }, &event))
        });
        let events: Value = events.collect();
        let (run, visit) = (self.follower.run(), opened.visit);
        let gate = (self.now.is_some() && visit.end.is_none())
            .then(|| self.follower.question_at(self.now?, &visit.state).map(|it| it.gate))
            .flatten();
        let sessions = opened.branches.iter().map(|branch| run.session_progress(branch, &visit.state, visit.invoke));
        let session = sessions.filter_map(Result::transpose).next().transpose()?;
        Ok(object! {
            "gate": gate.map(|gate| self.gate(&gate)),
            "events": events,
            "usage": usage.as_ref().map(encoded),
            "session": session.as_ref().map(encoded),
            "files": self.outputs(opened)?.into_iter().map(|(name, _)| name).collect::<Vec<_>>(),
            "earlier": self.story.visits[..opened.number].iter().rfind(|other| other.state == visit.state).map(|other| other.invoke),
            "later": self.story.visits_until(self.at).iter().skip(opened.number + 1).find(|other| other.state == visit.state).map(|other| other.invoke),
        })
    }
}
