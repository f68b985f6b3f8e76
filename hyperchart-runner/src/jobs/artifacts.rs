//! The files that a job reads and leaves.

use super::{JobContext, JobError, JobResult};
use crate::blocking::blocking;
use crate::error::{Error, Result, SharedFileError, WorkspaceError};
use crate::store::StoreError;
use crate::text;
use crate::workspace::{Directory, FilesInUse, Workspace, pin_at};
use hyperchart::Value;
use hyperchart::log::Pins;
use hyperchart::machine::{Contract, Job, Operand, Read, WorkSpec};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a job waits for a step of another run to be done with a file, and how often it looks.
const SHARING_PATIENCE: Duration = Duration::from_secs(10);
const SHARING_POLL: Duration = Duration::from_millis(50);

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
pub(crate) fn pin_artifacts(job: &Job, workspace: &Workspace, files: &FilesInUse) -> Result<Result<Pins, String>> {
    let mut pins = Pins::new();
    for (index, (declared, path)) in job.contract.task().artifacts.iter().zip(&job.artifacts).enumerate() {
        let pinned = workspace
            .files()
            .pin(path)
            .and_then(|pin| Ok((declared.shape.as_ref().map(|_| workspace.files().read_json(&pin)).transpose()?, pin)));
        let checked = sorted(pinned)?.and_then(|(content, pin)| {
            let is_exempt = declared.existing || pin_at(&job.last_pins, path).is_some_and(|last| last.hash == pin.hash);
            if !is_exempt && files.is_untouched(workspace, path) {
                return Err(untouched(job, &declared.name));
            }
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

/// What is said of a file that was there before the step, and that the step did not touch.
fn untouched(job: &Job, name: &str) -> String {
    let fix = match job.work {
        WorkSpec::Agent { .. } => "write it".into(),
        _ => format!(
            "write or `touch` it or, if an earlier file will do, declare it as `artifact existing {name} = …` \
             (in chart.json, `\"existing\": true`)"
        ),
    };
    format!("the file is left from before this step, which has not written it; {fix}")
}

fn content(read: &Read, reader: &Contract, workspace: &Directory) -> Result<Result<Value, String>> {
    let pinned = |pin| match workspace.read_pinned(pin) {
        // A log can come without its pinned files, and the working directory may still have this one.
        Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) if workspace.pin(&read.path).is_ok() => {
            workspace.read_pinned(pin)
        }
        found => found,
    };
    let bytes = sorted(read.pin.as_ref().map_or_else(|| workspace.read(&read.path), pinned))?;
    let json = bytes.and_then(|bytes| text::decode_json(&bytes).map_err(|error| error.to_string()));
    let selected = json.and_then(|json| read.select(&json, reader).map_err(|error| error.to_string()));
    Ok(selected.map_err(|problem| format!("cannot read {}: {problem}", read.path)))
}

impl JobContext {
    /// Refuses an artifact that would be written outside, and gives the job this run's own content of its files.
    pub async fn prepare_files(&self, job: &Job) -> JobResult<Option<Arc<FilesInUse>>> {
        let may_read_any = match &job.contract.task().work {
            hyperchart::model::chart::Work::Function(function) => function.takes_context,
            work => !matches!(work, hyperchart::model::chart::Work::User(_)),
        };
        let names_files = !job.artifacts.is_empty() || !job.needs.is_empty();
        if !(names_files || may_read_any && self.workspace.claims().may_have_lost_files()) {
            return Ok(None);
        }
        let began = Instant::now();
        loop {
            let (job, workspace) = (Box::new(job.clone()), self.workspace.clone());
            let prepared = blocking(move || {
                job.artifacts.iter().try_for_each(|path| workspace.files().confine(path))?;
                workspace.claims().begin(&job)
            });
            match prepared.await {
                Ok(files) => return Ok(Some(Arc::new(files))),
                Err(Error::SharedFile(SharedFileError::InUse { .. })) if began.elapsed() < SHARING_PATIENCE => {
                    if Box::pin(tokio::time::timeout(SHARING_POLL, self.cancellation.cancelled())).await.is_ok() {
                        return Err(JobError::Cancelled);
                    }
                }
                Err(Error::Workspace(error)) => return sorted(Err(error))?.map_err(JobError::failed),
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub(super) async fn pin(&self, job: &Job) -> JobResult<Result<Pins, String>> {
        let Some(files) = self.files.clone().filter(|_| !job.artifacts.is_empty()) else { return Ok(Ok(Pins::new())) };
        let (job, workspace) = (Box::new(job.clone()), self.workspace.clone());
        let pinned = blocking(move || {
            // A person's files count as they are.
            let unchecked = FilesInUse::default();
            let pinned = pin_artifacts(
                &job,
                &workspace,
                if matches!(job.work, WorkSpec::User { .. }) { &unchecked } else { &files },
            )?;
            if let Ok(pins) = &pinned {
                workspace.claims().settle(&files, pins)?;
            }
            Ok::<_, Error>(pinned)
        });
        Ok(pinned.await?)
    }

    /// An operand's value, which may have to be read from a pinned file.
    pub async fn fetch(&self, job: &Job, operand: &Operand) -> JobResult<Value> {
        match operand.clone() {
            Operand::Value(value) => Ok(value),
            Operand::Changed(changed) => Box::pin(self.changed(&changed)).await,
            Operand::Read(read) => {
                let (workspace, reader) = (self.workspace.clone(), job.contract.clone());
                blocking(move || content(&read, &reader, workspace.files())).await?.map_err(JobError::failed)
            }
        }
    }
}
