//! Which conversation an attempt may continue.
//!
//! The log names a conversation and the start of the client that it last knew of. A note beside the
//! conversation names the start that really came last, and where. They agree only if the conversation
//! holds exactly this history: not after a rewind past a later start, on a fork, or on another machine.

use crate::blocking::blocking_briefly;
use crate::error::Error;
use crate::jobs::{JobContext, JobError, JobResult};
use hyperchart::machine::{Job, Report, WorkSpec};
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

const NOTE: &str = "conversation.json";

/// What the first prompt after a start must do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FirstPrompt {
    /// Give the whole task to a new conversation.
    Task,
    /// Begin a later visit in an earlier one's conversation.
    Reentry,
    /// Pass on a guard's rejection.
    Feedback,
    /// Pick up after a crash, a stop or a wait.
    GoOn,
}

impl FirstPrompt {
    pub fn continues(self) -> bool {
        self != Self::Task
    }
}

/// What the log holds.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Start {
    client: String,
    conversation: String,
    start: String,
    /// Which of its role's models was used, if not the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fallback: Option<usize>,
}

/// What must be the same for a conversation to go on.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    branch: Str,
    run_dir: String,
    work_dir: String,
}

/// A conversation; also its note.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Conversation {
    last: Start,
    location: Location,
    /// Whether the last start ended in an answer or a failure, and so has nothing to pick up.
    is_settled: bool,
    /// Steering that the model has not seen.
    pub unread_steers: Vec<String>,
}

pub(in crate::agents) fn new_uuid() -> String {
    // The generator is a fresh one, since a chart's own code may have seeded the shared one.
    let random =
        |half: u64| std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), (half, crate::clock::now()));
    let hex = format!("{:016x}{:016x}", random(0), random(1));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

fn dir_of(conversation: &str, context: &JobContext) -> PathBuf {
    let name = crate::store::safe_dir_name(conversation);
    context.run_dir().join("sessions/.conversations").join(name)
}

impl Conversation {
    pub async fn choose(job: &Job, context: &JobContext, client: &str) -> (Self, FirstPrompt) {
        let location = Location {
            branch: context.branch().clone(),
            run_dir: context.run_dir().display().to_string(),
            work_dir: context.workspace.dir().display().to_string(),
        };
        Self::earlier(job, context)
            .await
            .filter(|(conversation, _)| conversation.location == location && conversation.last.client == client)
            .unwrap_or_else(|| Self::new(client.into(), location, Vec::new()))
    }

    /// The index of the model that this visit last used.
    pub fn model_in_use(job: &Job) -> Option<usize> {
        let WorkSpec::Agent { session: Some(session), .. } = &job.work else { return None };
        session.value.decode::<Start>().ok().filter(|_| session.at > job.invoke)?.fallback
    }

    /// The state's recorded conversation, if the chart wants it continued and it is as the log left it.
    async fn earlier(job: &Job, context: &JobContext) -> Option<(Self, FirstPrompt)> {
        let WorkSpec::Agent { session: Some(session), resume, .. } = &job.work else { return None };
        let recorded: Start = session.value.decode().ok()?;
        let path = dir_of(&recorded.conversation, context).join(NOTE);
        let note = blocking_briefly(move || std::fs::read(path)).await.ok()?;
        let conversation =
            serde_json::from_slice::<Self>(&note).ok().filter(|conversation| conversation.last == recorded)?;
        let opening = match &job.rejection {
            _ if session.at < job.invoke => resume.as_ref().map(|_| FirstPrompt::Reentry),
            Some(rejection) if rejection.at > session.at => (!rejection.restart).then_some(FirstPrompt::Feedback),
            _ => (!conversation.is_settled).then_some(FirstPrompt::GoOn),
        };
        Some((conversation, opening?))
    }

    fn new(client: String, location: Location, unread_steers: Vec<String>) -> (Self, FirstPrompt) {
        let last = Start { client, conversation: new_uuid(), start: String::new(), fallback: None };
        (Self { last, location, is_settled: false, unread_steers }, FirstPrompt::Task)
    }

    /// A new conversation in this one's place.
    pub fn replace(self) -> (Self, FirstPrompt) {
        Self::new(self.last.client, self.location, self.unread_steers)
    }

    pub fn id(&self) -> &str {
        &self.last.conversation
    }

    pub fn dir(&self, context: &JobContext) -> PathBuf {
        dir_of(self.id(), context)
    }

    /// Records a start of the client, which must come before that start.
    pub async fn record_start(&mut self, model: usize, context: &JobContext) -> JobResult<()> {
        if context.cancellation.is_cancelled() {
            return Err(JobError::Cancelled);
        }
        self.last.start = new_uuid();
        self.last.fallback = (model > 0).then_some(model);
        context.report(Report::Session(Value::encode(&self.last).map_err(JobError::failed)?)).await?;
        self.save(false, context).await
    }

    /// Writes the note. If that is lost, so is only the conversation.
    pub async fn save(&mut self, is_settled: bool, context: &JobContext) -> JobResult<()> {
        self.is_settled = is_settled;
        let (dir, note) = (self.dir(context), serde_json::json!(self).to_string());
        let failed = Error::system(format!("write to {}", dir.display()));
        let write = move || {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
            let draft = tempfile::NamedTempFile::new_in(&dir)?;
            std::fs::write(&draft, note)?;
            Ok::<_, std::io::Error>(draft.into_temp_path().persist(dir.join(NOTE))?)
        };
        Ok(blocking_briefly(write).await.map_err(failed)?)
    }
}
