//! `merge` states.

use super::checkout::{SourceHost, step_of};
use super::{JobContext, JobError, JobResult, function, script};
use crate::clock;
use crate::error::{Error, Result, SourceError};
use crate::workspace::source::{Location, MergeRequest};
use hyperchart::log::{Event, Failure};
use hyperchart::machine::{Job, MergeSpec, WorkSpec};
use hyperchart::{Merge, Value};
use std::cell::Cell;

pub(crate) async fn perform(job: &Job, context: &JobContext) -> JobResult {
    let (WorkSpec::Merge(order), Some(source)) = (&job.work, context.source.clone()) else {
        return Err(JobError::failed("the run takes no snapshots"));
    };
    let order = order.clone();
    let merged = context.with_source(job, move |host| {
        let step = step_of(&host.job);
        if let Some(landed) = &source.history.landed {
            if !order.takes_item {
                source.branch.finish_merge(&order.source, &step, landed, host)?;
            }
            return Ok(Merge::Merged);
        }
        let failure = Cell::new(None);
        let validate = |location: &Location| {
            judge(host, &order, location).map_err(|error| {
                failure.set(Some(error));
                SourceError::Cancelled
            })
        };
        let may_land = || match host.context.cancellation.is_cancelled() {
            true => Err(SourceError::Cancelled),
            false => {
                // From here on it lands, so its deadline must not overtake its reply.
                host.context.note_end(clock::now());
                Ok(())
            }
        };
        let request = MergeRequest {
            step,
            source: &order.source,
            target: &order.target,
            takes_item: order.takes_item,
            commit: &order.commit,
            validate: if order.guards.is_empty() { None } else { Some(&validate) },
            may_land: &may_land,
        };
        source.branch.merge(&request, host).map_err(|error| failure.take().unwrap_or(error.into()))
    });
    let reply = Value::encode(&merged.await?).ok().and_then(|reply| Event::from_value(&reply));
    let reply = reply.ok_or_else(|| JobError::failed("the merge's reply names no event"))?;
    context.accept(job, reply).await?.map_err(JobError::failed)
}

/// Runs the merge's guards on the merged tree at `location`, and gives the reason of the first that refuses it.
fn judge(host: &SourceHost, order: &MergeSpec, location: &Location) -> Result<Option<String>> {
    let mut verdicts = host.job.merge_guards().into_iter().map(|guard| ask_guard(host, order, location, guard));
    verdicts.find_map(Result::transpose).transpose()
}

fn ask_guard(host: &SourceHost, order: &MergeSpec, location: &Location, guard: Job) -> Result<Option<String>> {
    let checkout = order.source.last().map(|spec| spec.id.clone()).unwrap_or_default();
    let mut context = JobContext { ended_at: None, ..host.context.in_checkout(location.clone(), &checkout) };
    let verdict = host.wait_for(async move {
        context.files = context.prepare_files(&guard).await?;
        match guard.work {
            WorkSpec::Function { .. } => function::perform(&guard, &context).await,
            _ => script::perform(&guard, &context).await,
        }
    });
    match verdict {
        _ if host.context.cancellation.is_cancelled() => Err(SourceError::Cancelled.into()),
        Some(Ok(_)) => Ok(None),
        Some(Err(JobError::Failed(error))) => {
            let reason = Failure { origin: host.job.state.clone(), error }.message();
            Ok(Some(host.context.resources.secrets.hide(reason)))
        }
        Some(Err(JobError::Storage(error))) => Err(error),
        Some(Err(JobError::Cancelled)) | None => Err(Error::Source(SourceError::Cancelled)),
    }
}
