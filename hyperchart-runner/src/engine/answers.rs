//! Checks the answers that have been left for gates, on their way to the log.

use crate::clock;
use crate::error::{Error, Result};
use crate::events::Gate;
use crate::inbox::{GateFiles, Inbox, StoredAnswer};
use crate::jobs::pin_artifacts;
use crate::stored::LockedRun;
use crate::workspace::{FilesInUse, Workspace};
use hyperchart::Str;
use hyperchart::log::Pins;
use hyperchart::machine::{CheckedEvent, Job, Machine};
use std::collections::HashMap;

/// The answer that has been left for a gate, with the gate's files, for the caller to journal. One that does not fit
/// is refused.
pub(super) fn take(locked: &LockedRun, workspace: &Workspace, job: &Job) -> Result<Option<(CheckedEvent, Pins)>> {
    let files = Inbox::of(&locked.run).gate(workspace.branch(), job.attempt);
    let checked = match files.answer() {
        Ok(None) => return Ok(None),
        Ok(Some(answer)) => check(answer, &files, workspace, job)?,
        Err(invalid @ Error::Invalid { .. }) => Err(invalid.to_string()),
        Err(error) => return Err(error),
    };
    match checked {
        Ok(answer) => Ok(Some(answer)),
        Err(reason) => files.refuse_answer(reason).map(|()| None),
    }
}

/// Checks an answer, and pins the gate's files. The inner error is for whoever answered.
fn check(
    mut answer: StoredAnswer,
    files: &GateFiles<'_>,
    workspace: &Workspace,
    job: &Job,
) -> Result<Result<(CheckedEvent, Pins), String>> {
    if let Some(deadline) = job.deadline
        && files.answered_at()?.unwrap_or_else(clock::now) >= deadline
    {
        return Ok(Err("it came after the deadline".into()));
    }
    let mut edits = std::mem::take(&mut answer.edits);
    edits.retain(|(path, _)| job.artifacts.contains(path));
    let event = match job.contract.check(answer.event()) {
        Ok(event) => event,
        Err(refusal) => return Ok(Err(refusal.to_string())),
    };
    if job.artifacts.is_empty() {
        return Ok(Ok((event, Pins::new())));
    }
    let workspace = &workspace.of_checkout(&job.checkout())?;
    let claims = workspace.claims();
    match claims.take_for_answer(job, &edits) {
        Err(Error::SharedFile(shared)) => return Ok(Err(shared.to_string())),
        taken => taken?,
    }
    if let Err(error) = workspace.apply_edits(&edits) {
        return Ok(Err(error.to_string()));
    }
    let pinned = pin_artifacts(job, workspace, &FilesInUse::default())?;
    if let Ok(pins) = &pinned {
        claims.answered(pins)?;
    }
    Ok(pinned.map(|pins| (event, pins)))
}

/// Posts the questions that `edited` words differently from the run's chart, and refuses the answers to their old
/// wording.
pub(super) fn ask_reworded_again(LockedRun { run, .. }: &LockedRun, branch: &Str, edited: &Machine) -> Result<()> {
    let gates_of =
        |machine: &Machine| machine.gates().iter().map(|job| Gate::new(run.id(), branch, job)).collect::<Vec<_>>();
    let mut gates = gates_of(edited);
    if gates.is_empty() {
        return Ok(());
    }
    let asked: HashMap<_, _> =
        gates_of(&run.machine(branch)?).into_iter().map(|gate| (gate.seq_id, gate.prompt)).collect();
    gates.retain(|gate| asked.get(&gate.seq_id).is_some_and(|was| *was != gate.prompt));
    let inbox = Inbox::of(run);
    for gate in &gates {
        let files = inbox.gate(branch, gate.seq_id);
        if files.has_answer()? {
            files.refuse_answer(format!(
                "the chart was edited, so answer again; the question now reads: {}",
                gate.prompt
            ))?;
        }
    }
    inbox.post(&gates)
}
