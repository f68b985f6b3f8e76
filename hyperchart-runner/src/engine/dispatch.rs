//! Chooses who does a job, and is that job's host.

use super::{Input, Shared, spread};
use crate::agents::Agents;
use crate::error::{Error, SourceError};
use crate::events::RunEvent;
use crate::jobs::{
    CannedReplies, JobContext, JobEnd, JobError, JobHost, JobResult, Reporting, function, merge, script,
};
use crate::store::RunStore;
use crate::workspace::source::{Host, Location};
use hyperchart::log::Snapshot;
use hyperchart::machine::{Job, JobId, Report, WorkSpec};
use std::sync::{Arc, Mutex, PoisonError};
use tokio::sync::oneshot;

/// The engine, as the jobs of one branch see it.
pub(super) struct BranchHost {
    pub shared: Arc<Shared>,
    /// The branch's index among the engine's.
    pub index: usize,
    /// The snapshots that the engine has yet to record, in order.
    snapshots: Mutex<Vec<Snapshot>>,
}

impl BranchHost {
    pub fn new(shared: Arc<Shared>, index: usize) -> Self {
        Self { shared, index, snapshots: Mutex::default() }
    }

    pub fn take_snapshots(&self) -> Vec<Snapshot> {
        std::mem::take(&mut self.snapshots.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// For the engine's own thread, which can neither wait for itself nor run a process.
impl Host for BranchHost {
    fn record(&self, snapshot: Snapshot) {
        self.record_snapshot(snapshot);
    }

    fn sync(&self) -> Result<(), SourceError> {
        Err(SourceError::Cancelled)
    }

    fn run_setup(&self, _: &Location, _: &[String]) -> Result<(), SourceError> {
        Err(SourceError::Cancelled)
    }
}

impl JobHost for BranchHost {
    fn report(&self, job: JobId, report: Report) -> Reporting {
        let (synced, heard) = oneshot::channel();
        self.shared.tell(Input::Report { job: (self.index, job), report, synced });
        Box::pin(async { heard.await.is_ok() })
    }

    fn record_snapshot(&self, snapshot: Snapshot) {
        self.snapshots.lock().unwrap_or_else(PoisonError::into_inner).push(snapshot);
        self.shared.tell(Input::Snapshots { branch: self.index, synced: None });
    }

    fn sync(&self) -> Reporting {
        let (synced, heard) = oneshot::channel();
        self.shared.tell(Input::Snapshots { branch: self.index, synced: Some(synced) });
        Box::pin(async { heard.await.is_ok() })
    }

    fn announce(&self, event: RunEvent) {
        self.shared.announce(event);
    }

    fn stop_run(&self, reason: String) {
        self.shared.tell(Input::Stop(Some(reason)));
    }
}

/// Does a job in this process, up to the snapshot after it. Each kind of action has one arm here.
pub(crate) async fn perform_here(
    agents: &Agents,
    replies: Option<&CannedReplies>,
    store: &Arc<dyn RunStore>,
    job: &Job,
    context: &mut JobContext,
) -> JobResult<JobEnd> {
    context.enter_checkout(job, replies.is_some()).await?;
    context.files = context.prepare_files(job).await?;
    let context = &*context;

    store.confirm_lock().map_err(Error::from)?;
    // The boxes keep a function's task small, since a map can have very many at once.
    match (&job.work, replies) {
        (WorkSpec::Function { .. }, _) => function::perform(job, context).await.map(JobEnd::Report),
        (WorkSpec::Script { .. }, _) => Box::pin(script::perform(job, context)).await.map(JobEnd::Report),
        (WorkSpec::Merge(_), _) => Box::pin(merge::perform(job, context)).await.map(JobEnd::Report),
        (_, Some(replies)) => Box::pin(replies.perform(job, context)).await,
        (WorkSpec::Agent { .. }, None) => Box::pin(agents.perform(job, context)).await.map(JobEnd::Report),
        (WorkSpec::User { .. }, None) => Ok(JobEnd::Ask(Box::new(job.clone()))),
    }
}

/// Does a job, or has another worker do it.
pub(super) async fn perform(shared: &Shared, job: &Job, mut context: JobContext) -> JobEnd {
    let mut item = None;
    let result = async {
        // An agent that has to wait for its turn gets no checkout meanwhile.
        let _permit =
            if matches!(job.work, WorkSpec::Agent { .. }) { shared.agents.permit(&context).await? } else { None };
        if let Some(spread) = shared.spread.as_ref().filter(|_| job.is_of_sequential_item()) {
            let item = item.insert(Box::pin(spread.turn(context.branch(), job.checkout())).await);
            if let Some(end) = Box::pin(spread::perform(spread, &shared.agents, item, job, &context)).await? {
                return Ok(end);
            }
        }
        perform_here(&shared.agents, shared.replies.as_ref(), &shared.run.store, job, &mut context).await
    };
    let result = result.await;
    match context.leave_checkout(job).await.and(result) {
        Err(JobError::Storage(reason @ (Error::SharedFile(_) | Error::Source(_)))) => {
            shared.tell(Input::Stop(Some(reason.to_string())));
            JobEnd::Silent
        }
        Err(JobError::Storage(error)) => {
            shared.tell(Input::Abort(error));
            JobEnd::Silent
        }
        // What an action says on being told to stop is not its answer.
        _ if context.cancellation.is_cancelled() => JobEnd::Silent,
        Ok(finish) => finish,
        Err(JobError::Failed(error)) => JobEnd::Report(Report::Failed(error)),
        Err(JobError::Cancelled) => JobEnd::Silent,
    }
}
