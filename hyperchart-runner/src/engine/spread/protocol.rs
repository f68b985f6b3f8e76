//! What a run's writer and the worker that does one of its jobs tell each other.

use crate::agents::SessionProgress;
use crate::error::{Error, Result};
use crate::jobs::JobError;
use hyperchart::log::{Event, Millis, Pins, Seq, Snapshot, SourceState, Usage, Verdict};
use hyperchart::machine::{Export, Job, JobHistory, JobSpec, Report};
use hyperchart::model::value::ValueError;
use hyperchart::{Str, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// A job, with all that a worker needs to do it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub spec: JobSpec,
    pub history: JobHistory,
    pub exports: Vec<Export>,
    /// The snapshots of its checkout.
    pub checkout: SourceState,
    /// The artifacts that have been accepted there.
    pub pins: Pins,
    /// The last attempt that may have changed those on the writer's machine, as a gate does. No snapshot need show that.
    pub pinned_by_writer: Seq,
    /// Its `HYPERCHART_CHECKOUT_SLOT`.
    pub slot: u32,
    /// The same for runs whose items can use the same directories.
    pub project: String,
    pub project_dir: PathBuf,
    /// What the whole run has spent.
    pub spent_usd: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWriter {
    Snapshot(Box<Snapshot>),
    /// Asks for [`ToWorker::Synced`] once the log holds all that came before, and this report if there is one.
    Sync(Option<SentReport>),
    Warning(String),
    StopRun(String),
    Progress(Box<SessionProgress>),
    /// The last message. Nothing that the job started is left.
    End(End),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum End {
    /// With how long ago the work itself was over, since the two clocks may differ.
    Report(SentReport, Millis),
    /// It was cancelled, or has said all that it had to.
    Silent,
    /// The worker is leaving, and has ended the job.
    HandedBack,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWorker {
    /// Answers the oldest [`ToWriter::Sync`] that has no answer.
    Synced {
        is_in_log: bool,
        spent_usd: f64,
    },
    Steer(String),
    Cancel,
}

/// A [`Report`] on its way. Its answer is checked again when it arrives.
#[derive(Serialize, Deserialize)]
pub(crate) enum SentReport {
    Completed(Value, Pins),
    Accepted(Pins),
    Rejected(Option<Str>, Pins),
    Failed(Value),
    Parked(Value, Millis),
    Session(Value),
    Usage(Usage),
}

impl From<Report> for SentReport {
    fn from(report: Report) -> Self {
        match report {
            Report::Completed { event, artifacts } => Self::Completed(event.to_value(), artifacts),
            Report::Judged { verdict: Verdict::Accepted, artifacts } => Self::Accepted(artifacts),
            Report::Judged { verdict: Verdict::Rejected { reason }, artifacts } => Self::Rejected(reason, artifacts),
            Report::Failed(error) => Self::Failed(error),
            Report::Parked { error, until } => Self::Parked(error, until),
            Report::Session(value) => Self::Session(value),
            Report::Usage(usage) => Self::Usage(usage),
        }
    }
}

impl SentReport {
    pub fn checked(self, job: &Job) -> Result<Report, JobError> {
        Ok(match self {
            Self::Completed(event, artifacts) => {
                let event = Event::from_value(&event).ok_or_else(|| JobError::failed("the reply names no event"))?;
                Report::Completed { event: job.contract.check(event).map_err(JobError::failed)?, artifacts }
            }
            Self::Accepted(artifacts) => Report::Judged { verdict: Verdict::Accepted, artifacts },
            Self::Rejected(reason, artifacts) => Report::Judged { verdict: Verdict::Rejected { reason }, artifacts },
            Self::Failed(error) => Report::Failed(error),
            Self::Parked(error, until) => Report::Parked { error, until },
            Self::Session(value) => Report::Session(value),
            Self::Usage(usage) => Report::Usage(usage),
        })
    }
}

/// The folder of the patches and assets that jobs name by their paths, as it stands inside a JSON string.
fn folder_in(run_dir: &Path) -> String {
    let quoted = Value::from(&*run_dir.join("artifact_store/").to_string_lossy()).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// Stands for that folder on the way. JSON has no control character.
const FOLDER: &str = "\u{1}";

/// The bytes of `message`, from a machine on which the run's directory is `run_dir`.
pub(crate) fn encode(message: &impl Serialize, run_dir: &Path) -> Result<Vec<u8>> {
    let json = serde_json::to_string(message).map_err(ValueError::new).map_err(Error::invalid("a worker's message"))?;
    Ok(json.replace(&folder_in(run_dir), FOLDER).into_bytes())
}

/// A message, with the paths in it as they are on a machine on which the run's directory is `run_dir`.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], run_dir: &Path) -> Result<T> {
    let json = String::from_utf8_lossy(bytes).replace(FOLDER, &folder_in(run_dir));
    serde_json::from_str(&json).map_err(ValueError::new).map_err(Error::invalid("a worker's message"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_the_run_arrives_as_the_other_machines_and_nothing_else_changes() {
        let sent = ["read /a \"b\"/artifact_store/exports/x.patch", "/a \"b\"/other", "\u{1}"];
        let bytes = encode(&sent, "/a \"b\"".as_ref()).unwrap();
        let arrived: Vec<String> = decode(&bytes, "/c".as_ref()).unwrap();
        assert_eq!(arrived, ["read /c/artifact_store/exports/x.patch", sent[1], sent[2]]);
    }
}
