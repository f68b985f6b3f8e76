//! An open question, with its forms and all that a person should read before answering.

use super::files::PinnedFile;
use super::index::Revision;
use super::{BranchView, LISTED, Moment};
use crate::inspector::error::Result;
use crate::inspector::query::Query;
use crate::label::label_around;
use hyperchart::log::{Seq, SnapshotId, StatePath};
use hyperchart::machine::{ExportContent, Instance, Machine};
use hyperchart::{Str, Value};
use hyperchart_runner::internal::form::Input;
use hyperchart_runner::run::{Gate, Question};
use serde::Serialize;
use std::collections::HashSet;
use std::path::PathBuf;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct OpenQuestion {
    #[serde(flatten)]
    question: Question,
    /// The map item that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// Why an answer would not be taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    why_closed: Option<String>,
    /// For each of its choices, the form for the output, if it takes one.
    forms: Vec<Option<Input>>,
    /// The pinned files that it names.
    pinned: Vec<PinnedFile>,
    /// The changes to the source that it names.
    diffs: Vec<NamedPatch>,
    /// The directory of the files that can be edited for it, if they are in an own checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    checkout_dir: Option<PathBuf>,
}

/// A patch that a prompt names, such as that of `diff()`.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) struct NamedPatch {
    /// Its path, as the prompt has it.
    pub path: Str,
    /// The snapshots that it leads from and to; absent if nothing has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<SnapshotId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<SnapshotId>,
    /// The owner of the checkout that it was made in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<StatePath>,
}

/// The patches that were given to the action that is under way at `state`.
pub(crate) fn patches_of(machine: &Machine, state: &StatePath) -> Vec<NamedPatch> {
    let exports = machine.job_of(state).map(|job| machine.exports_for(&job)).unwrap_or_default();
    let patches = exports.into_iter().filter_map(|export| {
        let ExportContent::Patch(snapshots) = export.content else { return None };
        let (from, to) = snapshots.unzip();
        Some(NamedPatch { path: export.path, from, to, owner: None })
    });
    patches.collect()
}

impl super::index::HistoryIndex {
    /// The same, each with its checkout.
    pub(super) fn patches_of(&self, machine: &Machine, state: &StatePath) -> Vec<NamedPatch> {
        let mut patches = patches_of(machine, state);
        for patch in &mut patches {
            patch.owner = patch.to.as_ref().and_then(|snapshot| self.snapshot_owners.get(snapshot)).cloned();
        }
        patches
    }
}

impl BranchView {
    /// The schema of the output that goes with `event` at a gate, if that is open and takes one.
    pub(in crate::inspector) fn answer_schema(&mut self, gate: Seq, event: &str) -> Result<Option<Value>> {
        let moment = self.moment(&Query::default())?;
        let visit = moment.index.position(gate).ok().and_then(|position| moment.index.marks[position].visit);
        let state = visit.map(|visit| &moment.index.visits[visit].state);
        let question = state.and_then(|state| moment.follower.question_at(moment.condition.state, state));
        let choices = question.filter(|question| question.gate.seq_id == gate).map(|question| question.gate.choices);
        Ok(choices.into_iter().flatten().find(|choice| choice.event == event).and_then(|choice| choice.schema))
    }
}

impl Moment<'_> {
    pub(super) fn open_question(&self, question: Question) -> OpenQuestion {
        let gate = &question.gate;
        let needs_dir = !gate.artifacts.is_empty() && !gate.checkout.is_root();
        let checkout_dir = || self.follower.run().checkout_dir(&gate.branch_id, &gate.checkout).ok().flatten();
        OpenQuestion {
            label: label_around(self.machine, &gate.state),
            why_closed: question.why_closed(),
            forms: gate.choices.iter().map(|choice| choice.schema.as_ref().map(Input::of)).collect(),
            pinned: self.files_named_by(gate),
            diffs: self.index.patches_of(self.machine, &gate.state),
            checkout_dir: if needs_dir { checkout_dir() } else { None },
            question,
        }
    }

    /// Those of the files that were pinned lately, or in the gate's own item, that it names.
    fn files_named_by(&self, gate: &Gate) -> Vec<PinnedFile> {
        let revisions = &self.index.revisions;
        let earlier = revisions[..revisions.partition_point(|revision| revision.seq <= gate.seq_id)].iter().rev();
        let scope = self.machine.instance(&gate.state).map(Instance::scope);
        let is_near = |revision: &&Revision| {
            let pinned_in = self.index.visits[revision.visit].instance.map(Instance::scope);
            pinned_in.is_none_or(|pinned_in| pinned_in == 0 || Some(pinned_in) == scope)
        };
        let recent = earlier.clone().take(LISTED).chain(earlier.filter(is_near).take(LISTED));

        let mut seen = HashSet::new();
        let is_named = |path: &Str| gate.artifacts.contains(path) || gate.prompt.contains(path.as_str());
        let named = recent.filter(|revision| seen.insert(&revision.path) && is_named(&revision.path));
        named.map(|revision| self.pinned_file(revision)).collect()
    }
}
