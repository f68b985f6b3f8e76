//! Files that steps read outside any checkout: patches, and artifacts that were made in another checkout.
//!
//! Each is named after the records that it comes from. So a path means the same in every replay, and whoever starts
//! a job can tell from the job's text alone which files to write, even if a path was handed on as an input.

use super::Machine;
use super::checkouts::CheckoutIndex;
use super::job::{Job, Operand, WorkSpec};
use super::tree::Inst;
use crate::log::{Occasion, Pin, Pins, Seq, Snapshot, SnapshotId};
use crate::{Str, Value};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// A file that the host must write before a step or a person can read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Export {
    /// Where it goes, under [`Program::with_export_dir`](super::Program::with_export_dir).
    pub path: Str,
    /// What it holds.
    pub content: ExportContent,
}

/// What an [`Export`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExportContent {
    /// The changes from one snapshot to another; absent if there have been none.
    Patch(Option<(SnapshotId, SnapshotId)>),
    /// An artifact.
    Artifact(Pin),
}

/// What the paths of exports stand for.
#[derive(Clone, Default)]
pub(super) struct Exports {
    /// By the record of a snapshot. Kept only for a chart that reads changes.
    points: HashMap<Seq, Point>,
    /// By the record that accepted them: the artifacts that were made in own checkouts.
    artifacts: HashMap<Seq, Pins>,
}

#[derive(Clone)]
struct Point {
    /// The files before the step or the merge that the record is about.
    start: SnapshotId,
    /// The files after it. For a step that is under way this follows the checkout until the step ends, because a
    /// cancelled step has its last snapshot only after the next state has been given the path.
    end: SnapshotId,
    /// The checkout's origin at that end.
    origin: SnapshotId,
}

/// The first and the last step of one visit to a state, as records of snapshots.
#[derive(Clone, Copy)]
pub(super) struct VisitSpan {
    arrival: u64,
    checkout: CheckoutIndex,
    first: Seq,
    last: Seq,
}

/// Adds each text in `value` to `texts`.
fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        Value::Object(fields) => fields.iter().for_each(|(_, field)| collect_texts(field, texts)),
        _ => {}
    }
}

fn collect_work_texts<'a>(work: &'a WorkSpec, texts: &mut Vec<&'a str>) {
    let mut operands: Vec<&Operand> = Vec::new();
    match work {
        WorkSpec::Agent { task, reads, resume, .. } => {
            texts.extend(task.iter().chain(resume).map(String::as_str));
            operands.extend(reads);
        }
        WorkSpec::Script { run, env, stdin } => {
            texts.extend(run.iter().chain(stdin).map(String::as_str));
            operands.extend(env.iter().map(|(_, operand)| operand));
        }
        WorkSpec::User { prompt } => texts.push(prompt),
        WorkSpec::Function { args } => operands.extend(args),
        WorkSpec::Merge(merge) => {
            for guard in &merge.guards {
                collect_work_texts(&guard.work, texts);
            }
        }
    }
    for operand in operands {
        match operand {
            Operand::Value(value) => collect_texts(value, texts),
            Operand::Read(read) => texts.push(&read.path),
            Operand::Changed(changed) => texts.push(&changed.patch),
        }
    }
}

impl Job {
    /// The paths of the patches that a gate's question names, for whoever asks it to show.
    pub fn patches(&self) -> Vec<Str> {
        let WorkSpec::User { prompt } = &self.work else { return Vec::new() };
        if !self.contract.program.reads_changes() {
            return Vec::new();
        }
        let start = format!("{}/changes-", self.contract.program.export_dir());
        let records = prompt.split(&start).skip(1).filter_map(|rest| Some(rest.split_once(".patch")?.0));
        let records = records.filter(|records| records.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'));
        let mut patches: Vec<Str> = records.map(|records| format!("{start}{records}.patch").into()).collect();
        patches.dedup();
        patches
    }
}

impl Machine {
    /// `step` is the action that the snapshot is about. Its step is still open if this is the snapshot after it.
    pub(super) fn note_snapshot_for_diffs(&mut self, index: CheckoutIndex, step: Option<Inst>, snapshot: &Snapshot) {
        let checkout = &self.checkouts[index];
        let (true, Some(source)) = (self.program.reads_changes(), &checkout.source) else { return };
        let at = self.cascade.seq;
        let start = snapshot.before.as_ref().unwrap_or(&snapshot.id).clone();
        let point = Point { start, end: source.latest.clone(), origin: source.origin.clone() };
        for open in checkout.open_steps.values() {
            if let Some(earlier) = self.exports.points.get_mut(&open.at) {
                *earlier = Point { start: earlier.start.clone(), ..point.clone() };
            }
        }
        self.exports.points.insert(at, point);
        let (Some(step), Occasion::Before | Occasion::Landed) = (step, snapshot.when) else { return };
        let worked_here = |&inst: &Inst| inst == step || self.checkout_around(inst) == index;
        for inst in self.ancestry(step).filter(worked_here).collect::<Vec<_>>() {
            let arrival = self.slot(inst).arrival;
            let span = &mut self.slot_mut(inst).extra_mut().span;
            let begun = span.as_deref().filter(|span| span.arrival == arrival && span.checkout == index);
            let first = begun.map_or(at, |span| span.first);
            *span = Some(Box::new(VisitSpan { arrival, checkout: index, first, last: at }));
        }
    }

    /// The record that stands for a checkout's files as they are now.
    pub(super) fn present_point(&self, checkout: CheckoutIndex) -> Seq {
        let checkout = &self.checkouts[checkout];
        checkout.open_steps.values().map(|step| step.at).max().unwrap_or(checkout.latest_at)
    }

    /// The path of a patch of what a checkout had changed as of the record `point`.
    pub(super) fn checkout_patch(&self, point: Seq) -> Str {
        format!("{}/changes-{point}.patch", self.program.export_dir()).into()
    }

    /// The path of a patch of what the latest visit to a state, or to an item, changed.
    pub(super) fn visit_patch(&self, inst: Inst) -> Str {
        if let Some(own) = self.own_checkout(inst) {
            return self.checkout_patch(self.present_point(own));
        }
        let slot = self.slot(inst);
        match slot.extra().and_then(|extra| extra.span.as_deref()).filter(|span| span.arrival == slot.arrival) {
            Some(span) => format!("{}/changes-{}-{}.patch", self.program.export_dir(), span.first, span.last).into(),
            None => self.checkout_patch(0),
        }
    }

    /// Notes artifacts that the present record accepts in an own checkout.
    pub(super) fn note_exportable(&mut self, artifacts: &Pins) {
        self.exports.artifacts.insert(self.cascade.seq, artifacts.clone());
    }

    /// The path, outside any checkout, of the artifact that the record `accepted` pinned at `path`.
    pub(super) fn artifact_export(&self, accepted: Seq, path: &str) -> Str {
        format!("{}/files-{accepted}/{}", self.program.export_dir(), super::files::normalized(path)).into()
    }

    /// The files that `job` names and that the host must write first. Ask when it starts, as for
    /// [`job_history`](Self::job_history).
    pub fn exports_for(&self, job: &Job) -> Vec<Export> {
        let mut texts = Vec::new();
        if !self.exports.artifacts.is_empty() || self.program.reads_changes() {
            collect_work_texts(&job.work, &mut texts);
        }
        self.exports_in_texts(texts)
    }

    /// The files that any text in `value` names, such as a notice or the chart's output.
    pub fn exports_in(&self, value: &Value) -> Vec<Export> {
        let mut texts = Vec::new();
        collect_texts(value, &mut texts);
        self.exports_in_texts(texts)
    }

    fn exports_in_texts(&self, texts: Vec<&str>) -> Vec<Export> {
        if texts.is_empty() {
            return Vec::new();
        }
        let dir = format!("{}/", self.program.export_dir());
        let mut exports: Vec<_> = texts
            .iter()
            .flat_map(|text| text.split(&dir).skip(1))
            .filter_map(|rest| self.exports_named(rest))
            .flatten()
            .collect();
        exports.sort_by(|a, b| a.path.cmp(&b.path));
        exports.dedup();
        exports
    }

    /// The files named by the start of `text`, which follows the export directory.
    fn exports_named(&self, text: &str) -> Option<Vec<Export>> {
        if let Some(rest) = text.strip_prefix("files-") {
            let accepted = rest.split_once('/')?.0.parse().ok()?;
            let export = |(path, pin): &(Str, Pin)| Export {
                path: self.artifact_export(accepted, path),
                content: ExportContent::Artifact(Pin { target: None, ..pin.clone() }),
            };
            return Some(self.exports.artifacts.get(&accepted)?.iter().map(export).collect());
        }
        let (records, _) = text.strip_prefix("changes-")?.split_once(".patch")?;
        let point = |record: &str| self.exports.points.get(&record.parse().ok()?);
        let snapshots = match records.split_once('-') {
            Some((first, last)) => Some((point(first)?.start.clone(), point(last)?.end.clone())),
            None if records == "0" => None,
            None => Some(point(records).map(|point| (point.origin.clone(), point.end.clone()))?),
        };
        let path = format!("{}/changes-{records}.patch", self.program.export_dir()).into();
        Some(vec![Export { path, content: ExportContent::Patch(snapshots) }])
    }
}
