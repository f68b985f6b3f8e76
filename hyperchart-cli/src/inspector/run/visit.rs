//! One visit in full: what it was given, and all that came of it.

use super::files::PinnedFile;
use super::index::{HistoryIndex, Visit};
use super::lists::VisitRow;
use super::question::{NamedPatch, OpenQuestion};
use super::{BranchView, Moment, past, plain};
use crate::inspector::error::Result;
use crate::inspector::query::{Query, required};
use hyperchart::log::{Fact, Failure, Millis, Pins, Record, Seq, Usage, Verdict};
use hyperchart::machine::{Machine, Operand, WorkSpec};
use hyperchart::{Object, Str, Value};
use hyperchart_runner::agents::SessionProgress;
use hyperchart_runner::history::BranchRecord;
use hyperchart_runner::internal::text::quoted;
use serde::Serialize;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct VisitDetail {
    #[serde(flatten)]
    row: VisitRow,
    #[serde(flatten)]
    given: Given,
    /// The record before it. A fork there does the visit afresh, with a new deadline.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<Seq>,
    /// Its question, while that is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<OpenQuestion>,
    events: Vec<VisitEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<SessionProgress>,
    /// The names of its outputs.
    files: Vec<String>,
    /// The state's visits before and after this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    earlier: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    later: Option<Seq>,
}

/// What a visit was given. Which fields it has depends on its kind.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Given {
    inputs: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<Value>,
    /// The changes to the source that it was given.
    diffs: Vec<NamedPatch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
    /// What an agent is told when it comes back to its conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    resume: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reads: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    env: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Vec<Value>>,
}

/// Something that came of a visit.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct VisitEvent {
    seq: Seq,
    time: Millis,
    #[serde(rename = "type")]
    kind: VisitEventKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_at: Option<Millis>,
    artifacts: Vec<PinnedFile>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
enum VisitEventKind {
    Reply,
    Accepted,
    Rejected,
    Signal,
    /// A condition or an expression was worked out, and the way on was chosen.
    Chose,
    Timeout,
    Failed,
    Caught,
    Retry,
    Parked,
    /// Another model or client took over at once.
    FellBack,
}

/// A visit with its records, which say on which branches its files are.
pub(super) struct VisitRecords<'a> {
    pub number: usize,
    pub visit: &'a Visit,
    records: Vec<BranchRecord>,
    /// The branches that may have worked on it, latest first: a fork goes on with its source's visits.
    pub branches: Vec<Str>,
}

impl BranchView {
    pub(in crate::inspector) fn visit(&mut self, query: &Query) -> Result<VisitDetail> {
        let index = self.follower.observer();
        let invoke = *required(&query.visit, "visit")?;
        let visit = &index.visits[index.visit(invoke)?];
        let machine = match visit.instance.and_then(|instance| self.follower.machine().open_visit(instance)) {
            Some(open) if open == invoke => self.follower.machine(),
            _ => self.past.machine_after(&self.follower, index.position(invoke)?)?,
        };
        let given = Given::of(index, machine, visit);
        let moment = self.moment(query)?;
        moment.detail(&moment.records_of(query)?, given)
    }
}

impl Given {
    /// `machine` has the visit under way.
    fn of(index: &HistoryIndex, machine: &Machine, visit: &Visit) -> Self {
        let operand = |operand: &Operand| match operand {
            Operand::Value(value) => value.clone(),
            Operand::Changed(_) => "changed()".into(),
            Operand::Read(read) if read.field().is_empty() => format!("read({})", read.path).into(),
            Operand::Read(read) => format!("read({}).{}", read.path, read.field()).into(),
        };
        let common = Self {
            inputs: machine.inputs_of(&visit.state),
            item: visit.instance.and_then(|instance| machine.item_around(instance)).cloned(),
            diffs: index.patches_of(machine, &visit.state),
            ..Self::default()
        };
        match machine.job_of(&visit.state).map(|job| job.spec.work) {
            Some(WorkSpec::Agent { task, reads, resume, .. }) => {
                Self { prompt: task, resume, reads: Some(reads.iter().map(operand).collect()), ..common }
            }
            Some(WorkSpec::Script { run, env, stdin, .. }) => Self {
                command: Some(run.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")),
                env: Some(env.iter().map(|(name, value)| (name.clone(), operand(value))).collect()),
                stdin,
                ..common
            },
            Some(WorkSpec::User { prompt, .. }) => Self { prompt: Some(prompt), ..common },
            Some(WorkSpec::Function { args, .. }) => {
                Self { arguments: Some(args.iter().map(operand).collect()), ..common }
            }
            _ => common,
        }
    }
}

impl Moment<'_> {
    pub(super) fn records_of(&self, query: &Query) -> Result<VisitRecords<'_>> {
        self.records_of_number(self.index.visit(*required(&query.visit, "visit")?)?)
    }

    pub(super) fn records_of_number(&self, number: usize) -> Result<VisitRecords<'_>> {
        let visit = &self.index.visits[number];
        let records = past::read(self.follower, visit.records.iter().copied().take_while(|&seq| seq <= self.at))?;
        let written_on = records.iter().map(|found| &found.branch).chain([self.follower.branch()]);
        let mut branches: Vec<_> = written_on.rev().cloned().collect();
        branches.dedup();
        Ok(VisitRecords { number, visit, records, branches })
    }

    fn detail(&self, records: &VisitRecords, given: Given) -> Result<VisitDetail> {
        let visit = records.visit;
        let is_open_now = !self.is_past && visit.end.is_none();
        let question = if is_open_now { self.follower.question_at(self.condition.state, &visit.state) } else { None };
        let session_on = |branch: &Str| self.follower.run().session_progress(branch, &visit.state, visit.invoke);
        let session = records.branches.iter().find_map(|branch| session_on(branch).transpose()).transpose()?;
        let is_of_same_state = |other: &&Visit| other.state == visit.state;
        let earlier = self.index.visits[..records.number].iter().rfind(is_of_same_state);
        let later = self.index.visits_until(self.at).iter().skip(records.number + 1).find(is_of_same_state);
        let usage = visit.usage_by(self.at);
        Ok(VisitDetail {
            row: self.row(visit),
            given,
            parent: self.follower.log().index().parent(visit.invoke),
            gate: question.map(|question| self.open_question(question)),
            events: records.records.iter().filter_map(|found| self.event(&found.record)).collect(),
            usage: (usage != Usage::default()).then_some(usage),
            session: if visit.invoke <= self.at { session } else { None },
            files: self.outputs(records)?.into_iter().map(|(name, _)| name).collect(),
            earlier: earlier.map(|other| other.invoke),
            later: later.map(|other| other.invoke),
        })
    }

    fn event(&self, record: &Record) -> Option<VisitEvent> {
        use VisitEventKind as Kind;
        let bare = |kind| VisitEvent {
            seq: record.seq,
            time: record.time,
            kind,
            event: None,
            output: None,
            message: None,
            retry_at: None,
            artifacts: Vec::new(),
        };
        let failed = |kind, failure: &Failure| VisitEvent { message: Some(plain(&failure.message())), ..bare(kind) };
        let pinned = |pins: &Pins| -> Vec<_> {
            let first = self.index.revisions.partition_point(|revision| revision.seq < record.seq);
            self.index.revisions[first..].iter().take(pins.len()).map(|revision| self.pinned_file(revision)).collect()
        };
        Some(match &record.fact {
            Fact::Completed { event, artifacts, .. } => VisitEvent {
                event: Some(event.name.clone()),
                output: event.output.clone(),
                artifacts: pinned(artifacts),
                ..bare(Kind::Reply)
            },
            Fact::Validated { verdict: Verdict::Accepted, artifacts, .. } => {
                VisitEvent { artifacts: pinned(artifacts), ..bare(Kind::Accepted) }
            }
            Fact::Validated { verdict: Verdict::Rejected { reason }, .. } => {
                VisitEvent { message: reason.as_deref().map(plain), ..bare(Kind::Rejected) }
            }
            Fact::SignalTaken { name, .. } => VisitEvent { event: Some(name.clone()), ..bare(Kind::Signal) },
            Fact::Computed(computed) => VisitEvent {
                event: Some(computed.choice.as_ref()?.target.clone()),
                output: (!computed.values.is_empty()).then(|| computed.values.clone().into()),
                ..bare(Kind::Chose)
            },
            Fact::TimerFired { .. } => bare(Kind::Timeout),
            Fact::Failed(failure) => failed(Kind::Failed, failure),
            Fact::Caught(failure) => failed(Kind::Caught, failure),
            Fact::RetryScheduled { failure, at, parked: true } if *at <= record.time => failed(Kind::FellBack, failure),
            Fact::RetryScheduled { failure, at, parked } => {
                VisitEvent { retry_at: Some(*at), ..failed(if *parked { Kind::Parked } else { Kind::Retry }, failure) }
            }
            _ => return None,
        })
    }
}
