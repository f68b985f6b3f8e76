//! The way by which a run's writer has other workers do the jobs of its items.
//!
//! An item has one job at a time. The writer posts it under a *ticket*, one worker takes it, and the two then send each
//! other numbered messages until the worker lets go. The store knows nothing of what jobs and messages say.

use super::StoreResult;
use std::sync::Arc;
use tokio::sync::Notify;

/// Names one posting of a job. No two are the same.
pub type Ticket = i64;

/// What has become of a job that was posted.
#[derive(Clone, Debug)]
pub struct ItemNews {
    /// The job.
    pub ticket: Ticket,
    /// What its worker has sent, oldest first.
    pub messages: Vec<Vec<u8>>,
    /// Whether a worker has taken it and no longer has it. Nothing of it runs any more, and nothing more will be sent.
    pub is_let_go: bool,
    /// Why the last worker that tried could not do it.
    pub refusal: Option<String>,
}

/// Where an item is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemPlace {
    /// The item.
    pub name: String,
    /// The machine and the process of the worker that has it, or had it last.
    pub worker: Option<String>,
    /// Whether it has a job that no worker has taken.
    pub is_waiting: bool,
    /// Why the last worker that tried could not do that.
    pub refusal: Option<String>,
}

/// A run's items. All but [`places`](Self::places) is for the run's writer.
pub trait ItemQueue {
    /// Takes back the jobs of earlier writers, and returns once none of them runs any more.
    fn recall(&self) -> StoreResult<()>;

    /// Leaves `job` to the worker that has the item `name` of `branch` or, if that is gone, to any.
    fn post(&self, branch: &str, name: &str, ticket: Ticket, job: &[u8]) -> StoreResult<()>;

    /// Takes a job back, unless a worker has taken it. Says whether it did.
    fn unpost(&self, ticket: Ticket) -> StoreResult<bool>;

    /// Sends a job's worker the message with this number. The first is 1.
    fn send(&self, ticket: Ticket, number: i64, message: &[u8]) -> StoreResult<()>;

    /// The news of these jobs, each of which comes with the count of the messages that have been read.
    fn news(&self, jobs: &[(Ticket, i64)]) -> StoreResult<Vec<ItemNews>>;

    /// Is notified when there may be news, for as long as it is kept.
    fn wakeup(&self) -> StoreResult<Arc<Notify>>;

    /// Frees the slots that workers keep for the next jobs of the items `paused`, and forgets those that have `ended`.
    fn release(&self, paused: &[String], ended: &[String]) -> StoreResult<()>;

    /// Forgets the items of `branch` that are not among `names`.
    fn keep_only(&self, branch: &str, names: &[String]) -> StoreResult<()>;

    /// Where each item of `branch` is.
    fn places(&self, branch: &str) -> StoreResult<Vec<ItemPlace>>;
}
