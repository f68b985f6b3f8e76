//! One run, from its claim to its release.

use super::WorkerContext;
use crate::blocking::blocking;
use crate::error::{Error, Result, SourceError, WorkspaceError};
use crate::events::{Ending, RunEvent, Stand};
use crate::options::{Options, Patience};
use crate::run::custody::is_progress;
use crate::run::{Execution, Run, Session};
use crate::store::StoreError;
use crate::store::postgres::{Claim, MOST_CRASHES};
use crate::{clock, platform};
use hyperchart::machine::Machine;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

/// How long a run rests after a server has failed it before any action began.
const REST: Duration = Duration::from_secs(10);

struct ClaimedRun {
    context: Arc<WorkerContext>,
    claim: Claim,
    run: Run,
}

pub(super) async fn work(context: Arc<WorkerContext>, claim: Claim) {
    let mut leaving = context.leaving.subscribe();
    let claimed = Arc::new(ClaimedRun { run: Run::new(context.runner.clone(), claim.run()), context, claim });
    let begun = blocking(move || claimed.begin_or_let_go().map(|execution| (claimed, execution)));
    let Some((claimed, execution)) = begun.await else { return };
    let (remote, mut ended) = ((*execution).clone(), Box::pin(follow(claimed.clone(), execution)));
    let endings = tokio::select! {
        endings = &mut ended => endings,
        () = async { _ = leaving.wait_for(|leaving| *leaving).await } => {
            remote.stop();
            ended.await
        }
    };
    blocking(move || claimed.report(claimed.conclude(endings))).await;
}

/// Waits for the run's end, and clears it of earlier crashes at its first progress.
async fn follow(claimed: Arc<ClaimedRun>, mut execution: Execution) -> Result<Vec<Ending>> {
    while claimed.claim.crashes > 0
        && let Some(event) = execution.next_event().await
    {
        if matches!(event, RunEvent::Fact { record, .. } if is_progress(&record.fact)) {
            // If this fails the lease is over, which the run finds out for itself.
            blocking(move || _ = claimed.claim.reset_crashes()).await;
            break;
        }
    }
    execution.wait().await
}

impl ClaimedRun {
    fn report(&self, outcome: Result<String>) {
        let what = outcome.unwrap_or_else(|error| format!("let go: {error}"));
        self.context.say(&format!("{} {}: {what}", self.claim.order.chart, self.run.id()));
    }

    fn begin_or_let_go(&self) -> Option<Execution> {
        let outcome = if self.claim.crashes >= MOST_CRASHES {
            self.give_up(&format!(
                "{MOST_CRASHES} workers in a row crashed or froze while they had it, and it made no progress; \
                 one of its steps may be the cause"
            ))
        } else {
            // A chart's types and its agent driver run here, and would panic again at each claim.
            match catch_unwind(AssertUnwindSafe(|| self.begin())) {
                Ok(Ok(execution)) => return execution,
                Ok(Err(error)) => self.decline(&error),
                Err(_) => self.give_up(&format!("a worker on {} panicked as it opened the run", platform::host_name())),
            }
        };
        self.report(outcome);
        None
    }

    /// Gives nothing if the run's chart is not the one that it was claimed for.
    fn begin(&self) -> Result<Option<Execution>> {
        let (order, revision) = (&self.claim.order, self.run.stored.revision()?);
        if revision != order.revision {
            return Ok(self.claim.record_revision(revision.as_deref(), &[]).map(|()| None)?);
        }
        let (chart, own_revision) = self.context.chart_for(&self.run, &order.chart, order.revision.as_ref())?;
        let branches = order.branches.clone();
        let options = Options { branches, patience: Patience::LeaveWhenIdle, ..self.context.worker.options.clone() };
        let is_retried = |name: &_, machine: &Machine| order.retry.contains(name) && machine.can_retry().is_ok();
        let session = Session::open_retrying(&self.run, &chart, options, is_retried)?;
        if own_revision != revision.as_deref() || !order.retry.is_empty() {
            self.claim.record_revision(own_revision, &order.retry)?;
        }
        if own_revision != revision.as_deref() {
            session.notices().iter().for_each(|notice| self.report(Ok(notice.clone())));
        }
        session.drive(&self.context.jobs).map(Some)
    }

    /// Another worker may have the chart, the agent or the directory that this one lacks.
    fn decline(&self, error: &Error) -> Result<String> {
        match error {
            Error::Store(fault)
            | Error::Workspace(WorkspaceError::Store(fault))
            | Error::Restore { source: WorkspaceError::Store(fault), .. }
                if matches!(fault, StoreError::Lapsed(_) | StoreError::Server { .. }) =>
            {
                self.claim.settle(&self.claim.order.branches, Some(REST))?;
                Ok(format!("put off: {error}"))
            }
            Error::Source(SourceError::BeingEdited(_)) => {
                self.claim.settle(&self.claim.order.branches, Some(REST))?;
                Ok(format!("put off: {error}"))
            }
            Error::History(_) => self.give_up(&error.to_string()),
            _ => {
                self.claim.refuse(&format!("a worker on {} cannot go on with it: {error}", platform::host_name()))?;
                Ok(format!("left to other workers: {error}"))
            }
        }
    }

    /// Stops the run until a person resumes it, since trying again could repeat costly work without end.
    fn give_up(&self, reason: &str) -> Result<String> {
        self.run.give_up(&self.claim.order.branches, reason)?;
        self.claim.settle(&[], None)?;
        Ok(format!("stopped: {reason}"))
    }

    fn conclude(&self, endings: Result<Vec<Ending>>) -> Result<String> {
        let endings = match endings {
            Err(lapsed @ Error::Store(StoreError::Lapsed(_))) => return Err(lapsed),
            Err(error) => return self.give_up(&error.to_string()),
            Ok(endings) => endings,
        };
        let stops =
            || endings.iter().filter_map(|end| if let Stand::Stopped(why) = &end.stand { Some(why) } else { None });
        if stops().next().is_some() && *self.context.leaving.borrow() {
            return Ok("handed back".into());
        }
        let waiting: Vec<_> = endings.iter().filter(|ending| ending.stand == Stand::Waiting).collect();
        let wake = waiting.iter().filter_map(|ending| ending.machine.next_wake()).min();
        let branches: Vec<_> = waiting.iter().map(|ending| ending.branch.clone()).collect();
        // A length of time, since this machine's clock may differ from the database's.
        self.claim.settle(&branches, wake.map(|wake| Duration::from_millis(wake.saturating_sub(clock::now()))))?;
        Ok(match (stops().next(), wake) {
            (Some(Some(reason)), _) => format!("stopped: {reason}"),
            (Some(None), _) => "stopped".into(),
            (_, Some(wake)) => format!("waiting, at most until {}", clock::timestamp(wake)),
            _ if !waiting.is_empty() => "waiting for a person or a signal".into(),
            _ if endings.iter().any(|ending| ending.stand == Stand::Failed) => "failed".into(),
            _ => "complete".into(),
        })
    }
}
