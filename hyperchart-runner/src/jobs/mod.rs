//! Doing what a job asks, and turning what comes of it into a report.
//!
//! A job knows nothing of the engine. It has a [`JobContext`], and reaches its run only through a [`JobHost`].

mod artifacts;
mod canned;
mod checkout;
mod confinement;
mod context;
mod deferred;
mod failure_scan;
pub(crate) mod function;
pub(crate) mod merge;
mod output;
mod replies;
pub(crate) mod script;
mod stdout_reply;

pub use replies::Replies;

pub(crate) use artifacts::pin_artifacts;
pub(crate) use canned::CannedReplies;
pub(crate) use checkout::JobSource;
pub(crate) use confinement::{Confining, GuardPrograms, program_words};
pub(crate) use context::{JobContext, JobHost, Reporting, RunResources};
pub(crate) use deferred::DeferredWrites;
pub(crate) use output::Tail;

use crate::error::Error;
use hyperchart::Value;
use hyperchart::machine::{Job, Report};

/// An agent's third bad answer in a row fails its action.
pub(crate) const MAX_BAD_ANSWERS: usize = 3;

/// How a job's task ended.
pub(crate) enum JobEnd {
    Report(Report),
    /// A person must be asked.
    Ask(Box<Job>),
    /// It was cancelled, or has said all that it had to.
    Silent,
    /// Its task was dropped or panicked.
    Abandoned,
}

/// Why a job has no answer.
pub(crate) enum JobError {
    /// The action failed. For a guard, this is a rejection.
    Failed(Value),
    /// The run's own storage failed, so the run stops and nothing is recorded.
    Storage(Error),
    /// It was cancelled.
    Cancelled,
}

impl JobError {
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self::Failed(error.to_string().into())
    }
}

impl From<Error> for JobError {
    fn from(error: Error) -> Self {
        Self::Storage(error)
    }
}

pub(crate) type JobResult<T = Report> = Result<T, JobError>;
