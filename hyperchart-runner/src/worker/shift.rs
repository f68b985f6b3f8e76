//! One run, from its claim to its release.

use super::Crew;
use crate::jobs::blocking;
use crate::run::{Run, RunState, RunnerStatus, names};
use crate::store::postgres::{Claim, MOST_CRASHES};
use crate::store::{Durability, StoreError};
use crate::workspace::WorkspaceError;
use crate::{Ending, Error, Execution, Options, Patience, Result, RunEvent, Runnable, Session, Stand, clock, platform};
use hyperchart::log::Fact;
use hyperchart::machine::Machine;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

/// How long a run rests after a server has failed it before any action began.
const REST: Duration = Duration::from_secs(10);

struct Shift {
    crew: Arc<Crew>,
    claim: Claim,
    run: Run,
}

pub(super) async fn work(crew: Arc<Crew>, claim: Claim) {
    let mut leaving = crew.leaving.subscribe();
    let shift = Arc::new(Shift { run: Run::new(crew.runner.clone(), claim.run()), crew, claim });
    let begun = blocking(move || shift.begin_or_let_go().map(|execution| (shift, execution)));
    let Some((shift, execution)) = begun.await else { return };
    let (remote, mut ended) = ((*execution).clone(), Box::pin(follow(shift.clone(), execution)));
    let endings = tokio::select! {
        endings = &mut ended => endings,
        () = async { _ = leaving.wait_for(|leaving| *leaving).await } => {
            remote.stop();
            ended.await
        }
    };
    blocking(move || shift.report(shift.conclude(endings))).await;
}

/// Waits for the run's end, and clears it of earlier crashes at its first progress.
async fn follow(shift: Arc<Shift>, mut execution: Execution) -> Result<Vec<Ending>> {
    while shift.claim.crashes > 0
        && let Some(event) = execution.next_event().await
    {
        // An agent that starts again writes these again.
        let is_repeat =
            |fact: &Fact| matches!(fact, Fact::Session { .. } | Fact::SessionRef { .. } | Fact::Usage { .. });
        if matches!(event, RunEvent::Fact { record, .. } if !is_repeat(&record.fact)) {
            // If this fails the lease is over, which the run finds out for itself.
            blocking(move || _ = shift.claim.clear()).await;
            break;
        }
    }
    execution.wait().await
}

impl Shift {
    fn report(&self, outcome: Result<String>) {
        let what = outcome.unwrap_or_else(|error| format!("let go: {error}"));
        self.crew.say(&format!("{} {}: {what}", self.claim.order.chart, self.run.id()));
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
        let (order, revision) = (&self.claim.order, self.run.revision()?);
        if revision != order.revision {
            return Ok(self.claim.note(revision.as_deref(), &[]).map(|()| None)?);
        }
        let (chart, own_revision) = self.chart()?;
        let branches = order.branches.clone();
        let options = Options { branches, patience: Patience::LeaveWhenIdle, ..self.crew.worker.options.clone() };
        let is_retried = |name: &_, machine: &Machine| order.retry.contains(name) && machine.can_retry().is_ok();
        let session = Session::open_retrying(&self.run, &chart, options, is_retried)?;
        if own_revision != revision.as_deref() || !order.retry.is_empty() {
            self.claim.note(own_revision, &order.retry)?;
        }
        session
            .notices()
            .iter()
            .filter(|_| own_revision != revision.as_deref())
            .for_each(|notice| self.report(Ok(notice.clone())));
        session.drive(&self.crew.jobs).map(Some)
    }

    /// The worker's chart with the run's own revision, or else its last with that id.
    fn chart(&self) -> Result<(Runnable, Option<&str>)> {
        let order = &self.claim.order;
        let Some(wanted) = &order.revision else {
            let mut stored = self.run.chart()?;
            stored.dir = self.run.meta()?.chart_dir;
            return Ok((stored, None));
        };
        let charts = self.crew.worker.charts.iter().zip(&self.crew.revisions);
        let best = charts.filter(|(chart, _)| chart.chart().id == order.chart).max_by_key(|(_, own)| *own == wanted);
        let best = best.ok_or_else(|| Error::NoProgram { run: self.run.id().into(), program: None })?;
        Ok((best.0.clone(), Some(best.1)))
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
            Error::History(_) => self.give_up(&error.to_string()),
            _ => {
                self.claim.refuse(&format!("a worker on {} cannot go on with it: {error}", platform::host_name()))?;
                Ok(format!("left to other workers: {error}"))
            }
        }
    }

    /// Stops the run until a person resumes it, since trying again could repeat costly work without end.
    fn give_up(&self, reason: &str) -> Result<String> {
        let status = RunnerStatus {
            version: 2,
            run_id: self.run.id().into(),
            state: RunState::Stopped,
            heartbeat_at: clock::now(),
            branch_ids: Vec::new(),
            driven_branch_ids: self.claim.order.branches.clone(),
            reason: Some(reason.into()),
            ..self.run.runner_status().unwrap_or_default()
        };
        self.run.write(names::STATUS, &status, Durability::Cached)?;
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
        if stops().next().is_some() && *self.crew.leaving.borrow() {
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
            _ if !waiting.is_empty() => "waiting for a person".into(),
            _ if endings.iter().any(|ending| ending.stand == Stand::Failed) => "failed".into(),
            _ => "complete".into(),
        })
    }
}
