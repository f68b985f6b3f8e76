//! Doing what a job asks, and turning what comes of it into a report.

mod artifacts;
mod canned;
mod function;
mod output;
mod replies;
mod script;

pub use replies::Replies;

pub(crate) use artifacts::pin_artifacts;
pub(crate) use canned::CannedReplies;
pub(crate) use function::patience;
pub(crate) use output::Tail;

use crate::Error;
use crate::engine::{Input, Place};
use hyperchart::Value;
use hyperchart::log::Event;
use hyperchart::machine::{Job, JobId, Order, Report};
use hyperchart::model::Cancellation;
use std::sync::Arc;
use tokio::sync::oneshot;

/// How a job's task ended.
pub(crate) enum Finish {
    Report(Report),
    /// A person must be asked.
    Ask(Box<Job>),
    /// It was cancelled, or has said all that it had to.
    Silent,
    /// Its task was dropped or panicked.
    Abandoned,
}

/// Why a job has no answer.
pub(crate) enum Trouble {
    /// The action failed. For a guard, this is a rejection.
    Failed(Value),
    /// The run's own storage failed, so the run stops and nothing is recorded.
    Storage(Error),
    /// It was cancelled.
    Cancelled,
}

impl Trouble {
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self::Failed(error.to_string().into())
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Storage(error)
    }
}

pub(crate) type Tried<T = Report> = Result<T, Trouble>;

/// A job's line to its run.
#[derive(Clone)]
pub(crate) struct JobContext {
    pub place: Arc<Place>,
    pub job: JobId,
    pub cancellation: Cancellation,
}

impl JobContext {
    /// Reports while the job goes on, and returns once the log holds it.
    pub async fn report(&self, report: Report) -> Tried<()> {
        let (synced, heard) = oneshot::channel();
        self.place.shared.tell(Input::Report { job: (self.place.index, self.job), report, synced });
        heard.await.map_err(|_| Trouble::Cancelled)
    }

    /// Shared by every attempt at this visit, and by nothing else.
    pub fn idempotency_key(&self, job: &Job) -> String {
        format!("{}-{}", self.place.shared.run.id(), job.invoke)
    }

    /// What every process of this job is told about its run.
    pub fn variables(&self, job: &Job) -> [(String, String); 3] {
        [
            ("HYPERCHART_PROJECT_DIR".into(), self.place.shared.project_dir.display().to_string()),
            ("HYPERCHART_BRANCH_WORKSPACE".into(), self.place.workspace.dir().display().to_string()),
            ("HYPERCHART_IDEMPOTENCY_KEY".into(), self.idempotency_key(job)),
        ]
    }

    /// Checks an answer and its artifacts. The inner error is for whoever gave it, who may try again.
    pub async fn accept(&self, job: &Job, event: Event) -> Tried<Result<Report, String>> {
        let event = match job.contract.check(event) {
            Ok(event) => event,
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        Ok(self.pin(job).await?.map(|artifacts| Report::Completed { event, artifacts }))
    }
}

pub(crate) async fn perform(job: &Job, context: &JobContext) -> Finish {
    let tried = async {
        context.prepare_files(job).await?;
        let shared = &context.place.shared;
        shared.run.store().confirm_lock().map_err(Error::from)?;
        // The boxes keep a function's task small, since a map can have very many at once.
        match (&job.order, &shared.replies) {
            (Order::Function { .. }, _) => function::perform(job, context).await.map(Finish::Report),
            (Order::Script { .. }, _) => Box::pin(script::perform(job, context)).await.map(Finish::Report),
            (_, Some(replies)) => Box::pin(replies.perform(job, context)).await,
            (Order::Agent { .. }, None) => Box::pin(shared.agents.perform(job, context)).await.map(Finish::Report),
            (Order::User { .. }, None) => Ok(Finish::Ask(Box::new(job.clone()))),
        }
    };
    match tried.await {
        Err(Trouble::Storage(error)) => {
            context.place.shared.tell(Input::Abort(error));
            Finish::Silent
        }
        // What an action says on being told to stop is not its answer.
        _ if context.cancellation.is_cancelled() => Finish::Silent,
        Ok(finish) => finish,
        Err(Trouble::Failed(error)) => Finish::Report(Report::Failed(error)),
        Err(Trouble::Cancelled) => Finish::Silent,
    }
}

/// Runs blocking work off the runtime's threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
