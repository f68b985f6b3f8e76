//! The files that a job reads and leaves.

use super::{JobContext, Tried, Trouble, blocking};
use crate::Result;
use crate::store::StoreError;
use crate::text;
use crate::workspace::{Workspace, WorkspaceError};
use hyperchart::Value;
use hyperchart::log::Pins;
use hyperchart::machine::{Job, Operand, Read};

/// Tells the run's storage failing, which stops the run, from a fault in the file, which is the action's.
fn sorted<T>(outcome: Result<T, WorkspaceError>) -> Result<Result<T, String>> {
    match outcome {
        Err(WorkspaceError::Store(error)) if !matches!(error, StoreError::NoSuchObject(_) | StoreError::BadName(_)) => {
            Err(error.into())
        }
        other => Ok(other.map_err(|error| error.to_string())),
    }
}

/// Pins each declared file, and checks the very bytes that were pinned. The inner error is the action's.
pub(crate) fn pin_artifacts(job: &Job, workspace: &Workspace) -> Result<Result<Pins, String>> {
    let mut pins = Pins::new();
    for (index, (declared, path)) in job.contract.task().artifacts.iter().zip(&job.artifacts).enumerate() {
        let pinned = workspace
            .pin(path)
            .and_then(|pin| Ok((declared.shape.as_ref().map(|_| workspace.read_json(&pin)).transpose()?, pin)));
        let checked = sorted(pinned)?.and_then(|(content, pin)| {
            let fits = content.map_or(Ok(()), |content| job.contract.check_artifact(index, &content));
            fits.map(|()| pin).map_err(|error| format!("its content does not fit: {error}"))
        });
        match checked {
            Ok(_) if pins.iter().any(|(pinned, _)| pinned == path) => {}
            Ok(pin) => pins.push((path.clone(), pin)),
            Err(problem) => return Ok(Err(format!("the artifact `{}` ({path}): {problem}", declared.name))),
        }
    }
    Ok(Ok(pins))
}

fn content(read: &Read, workspace: &Workspace) -> Result<Result<Value, String>> {
    let pinned = |pin| match workspace.read_pinned(pin) {
        // A log can come without its pinned files, and the working directory may still have this one.
        Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) if workspace.pin(&read.path).is_ok() => {
            workspace.read_pinned(pin)
        }
        found => found,
    };
    let bytes = sorted(read.pin.as_ref().map_or_else(|| workspace.read(&read.path), pinned))?;
    let json = bytes.and_then(|bytes| text::decode_json(&bytes).map_err(|error| error.to_string()));
    let selected = json.and_then(|json| read.select(&json).map_err(|error| error.to_string()));
    Ok(selected.map_err(|problem| format!("cannot read {}: {problem}", read.path)))
}

impl JobContext {
    /// Refuses an artifact that would be written outside, and puts back the pinned files that have gone missing.
    pub(super) async fn prepare_files(&self, job: &Job) -> Tried<()> {
        if job.artifacts.is_empty() && job.needs.is_empty() {
            return Ok(());
        }
        let (workspace, artifacts, needs) = (self.place.workspace.clone(), job.artifacts.clone(), job.needs.clone());
        let prepared = blocking(move || {
            artifacts.iter().try_for_each(|path| workspace.confine(path))?;
            needs.iter().try_for_each(|(path, pin)| workspace.restore_if_missing(path, pin))
        });
        sorted(prepared.await)?.map_err(Trouble::failed)
    }

    pub(super) async fn pin(&self, job: &Job) -> Tried<Result<Pins, String>> {
        if job.artifacts.is_empty() {
            return Ok(Ok(Pins::new()));
        }
        let (job, workspace) = (job.clone(), self.place.workspace.clone());
        Ok(blocking(move || pin_artifacts(&job, &workspace)).await?)
    }

    /// An operand's value, which may have to be read from a pinned file.
    pub async fn fetch(&self, operand: &Operand) -> Tried<Value> {
        match operand.clone() {
            Operand::Value(value) => Ok(value),
            Operand::Read(read) => {
                let workspace = self.place.workspace.clone();
                blocking(move || content(&read, &workspace)).await?.map_err(Trouble::failed)
            }
        }
    }
}
