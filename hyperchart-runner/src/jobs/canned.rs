//! Answers `agent` and `user` states from [`Replies`].
//!
//! Each state's place in its list is kept in the run, so it carries over from one start to the next.

use super::replies::{CannedAction, Entry};
use super::{DeferredWrites, JobContext, JobEnd, JobError, JobResult, MAX_BAD_ANSWERS, Replies};
use crate::blocking::blocking;
use crate::error::{Error, Result};
use crate::events::RunEvent;
use crate::store::Documents;
use crate::stored::JsonDocuments;
use hyperchart::Str;
use hyperchart::log::{Index, Seq, StatePath};
use hyperchart::machine::{Job, Report, WorkSpec};
use serde::{Deserialize, Serialize};
use sha2::Digest;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) struct CannedReplies {
    replies: Replies,
    documents: Arc<dyn Documents>,
    /// Named by the replies' content, so that another file starts from its beginning.
    document: String,
    /// Whether the run was never forked or rewound, so that a turn comes again only if the log lost its answer.
    is_linear: bool,
    places: Mutex<HashMap<StatePath, Vec<Taken>>>,
    /// Keeps the document's lines in the order of `places`.
    writing: tokio::sync::Mutex<()>,
}

/// A line of the document.
#[derive(Clone, Serialize, Deserialize)]
struct Taken {
    state: StatePath,
    entry: usize,
    /// The visit that took it, and how many rejections that visit had had.
    turn: (u32, u32),
    /// The attempt that has the entry and has not used it up. If that attempt starts again, so does the entry.
    unspent_by: Option<(Str, Seq)>,
}

impl CannedReplies {
    pub fn open(replies: Replies, documents: Arc<dyn Documents>, index: &Index) -> Result<Self> {
        let hash = sha2::Sha256::digest(replies.bytes());
        let name = hex::encode(&hash[..8]);
        let document = format!("sessions/replies-taken-{name}.jsonl");
        let mut places = HashMap::<_, Vec<_>>::new();
        for taken in documents.read_lines::<Taken>(&document)? {
            places.entry(taken.state.clone()).or_default().push(taken);
        }
        let is_linear = matches!(index.branches(), [only] if index.history(only.head).into_iter().flatten().eq(1..index.next_seq()));
        Ok(Self { replies, documents, document, is_linear, places: Mutex::new(places), writing: Default::default() })
    }

    fn places(&self) -> MutexGuard<'_, HashMap<StatePath, Vec<Taken>>> {
        self.places.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn note(&self, taken: Taken) -> Result<()> {
        let _in_order = self.writing.lock().await;
        let mut writes = DeferredWrites::new(self.documents.clone());
        {
            let mut places = self.places();
            let earlier = places.entry(taken.state.clone()).or_default();
            // The next attempt can take its entry before this one has been noted as used up.
            if earlier.last().is_none_or(|last| last.entry <= taken.entry) {
                // The newline comes first, so that a torn line spoils no other.
                writes.append(self.document.clone(), format!("\n{}", serde_json::json!(taken)).into_bytes());
                earlier.push(taken);
            }
        }
        Ok(writes.flush().await?)
    }

    async fn take(&self, job: &Job, branch: &Str) -> Result<Option<(&Entry, Taken)>> {
        let attempt = Some((branch.clone(), job.attempt));
        let last = self.places().get(&job.state).and_then(|taken| taken.last().cloned());
        let index = last.map_or(0, |last| last.entry + usize::from(last.unspent_by != attempt));
        let Some(entry) = self.replies.entries(&job.state).get(index) else { return Ok(None) };
        let spent = Taken { state: job.state.clone(), entry: index, turn: turn(job), unspent_by: None };
        self.note(Taken {
            unspent_by: attempt.filter(|_| !matches!(entry.action, CannedAction::Hang)),
            ..spent.clone()
        })
        .await?;
        Ok(Some((entry, spent)))
    }

    /// The entry that this same turn had before the run was stopped, rewound, forked or retried.
    fn earlier(&self, job: &Job) -> Option<&Entry> {
        let index = self.places().get(&job.state)?.iter().rfind(|taken| taken.turn == turn(job))?.entry;
        self.replies.entries(&job.state).get(index)
    }

    pub async fn perform(&self, job: &Job, context: &JobContext) -> JobResult<JobEnd> {
        let (is_agent, mut refusals) = (matches!(job.work, WorkSpec::Agent { .. }), Vec::new());
        if let WorkSpec::Agent { reads, .. } = &job.work {
            for read in reads {
                context.fetch(job, read).await?;
            }
        }
        while let Some((entry, spent)) = self.take(job, context.branch()).await? {
            if !is_agent && matches!(entry.action, CannedAction::Hang) {
                break;
            }
            let report = match act(entry, job, context).await? {
                Ok(report) => Some(report),
                Err(problem) if is_agent && refusals.len() + 1 >= MAX_BAD_ANSWERS => Some(Report::Failed(
                    format!("the agent gave {MAX_BAD_ANSWERS} bad answers in a row; the last: {problem}").into(),
                )),
                Err(problem) => {
                    let (branch, state, reason) =
                        (context.branch().clone(), job.state.clone(), context.resources.secrets.hide(&problem));
                    context.host.announce(RunEvent::ReplyRefused { branch, state, reason });
                    refusals.push(problem);
                    None
                }
            };
            if let Some(report) = report {
                context.report_end(job, report).await?;
                self.note(spent).await?;
                return Ok(JobEnd::Silent);
            }
            self.note(spent).await?;
        }
        let may_repeat = |entry: &&Entry| is_agent || self.is_linear && matches!(entry.action, CannedAction::Answer(_));
        if let Some(entry) = self.earlier(job).filter(may_repeat).filter(|_| refusals.is_empty()) {
            match act(entry, job, context).await? {
                Ok(report) => return Ok(JobEnd::Report(report)),
                Err(problem) => refusals.push(problem),
            }
        }
        match (is_agent, refusals.pop()) {
            (false, _) => Ok(JobEnd::Ask(Box::new(job.clone()))),
            (true, Some(problem)) => Err(JobError::failed(format_args!(
                "the last entry for `{}` in the replies was refused: {problem}",
                job.state
            ))),
            (true, None) => Err(JobError::failed(format_args!("the replies have no entry left for `{}`", job.state))),
        }
    }
}

fn turn(job: &Job) -> (u32, u32) {
    (job.visit, job.rejection.as_ref().map_or(0, |rejection| rejection.count))
}

async fn act(entry: &Entry, job: &Job, context: &JobContext) -> JobResult<Result<Report, String>> {
    let wait =
        if matches!(entry.action, CannedAction::Hang) { Duration::MAX } else { Duration::from_millis(entry.delay_ms) };
    if !wait.is_zero() && tokio::time::timeout(wait, context.cancellation.cancelled()).await.is_ok() {
        return Err(JobError::Cancelled);
    }
    if !entry.files.is_empty() {
        let (files, workspace) = (entry.files.clone(), context.workspace.files().clone());
        let written =
            blocking(move || files.iter().try_for_each(|(path, text)| workspace.write(path, text.as_bytes())));
        written.await.map_err(|error| JobError::failed(Error::from(error)))?;
    }
    match &entry.action {
        CannedAction::Answer(event) => context.accept(job, event.clone()).await,
        CannedAction::Fail(error) => Ok(Ok(Report::Failed(error.as_str().into()))),
        CannedAction::Hang => Err(JobError::Cancelled),
    }
}
