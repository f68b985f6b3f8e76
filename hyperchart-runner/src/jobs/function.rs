//! `fn` steps and guards.

use super::{JobContext, JobError, JobResult};
use hyperchart::log::{Event, Verdict};
use hyperchart::machine::{Job, Report, WorkSpec, catching_panics};
use hyperchart::model::chart::{FunctionFuture, Reply, Work};
use hyperchart::{Context, Value};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::task::Poll;
use std::time::Duration;

/// How long a function that can hear its cancellation has to clean up.
const GRACE: Duration = Duration::from_secs(5);

/// For a function that takes no `cx`. Making one of its own would be a good part of a quick call.
static UNSEEN_CONTEXT: LazyLock<Context> = LazyLock::new(|| Context::new("", Path::new(""), Default::default()));

/// If `job` is a function: the time after its cancellation by which it has ended, unless it blocks its thread.
pub(crate) fn patience(job: &Job) -> Option<Duration> {
    let Work::Function(function) = &job.contract.task().work else { return None };
    Some(Duration::from_secs(1) + if function.takes_context { GRACE } else { Duration::ZERO })
}

pub(crate) async fn perform(job: &Job, context: &JobContext) -> JobResult {
    let task = job.contract.task();
    let (Work::Function(function), WorkSpec::Function { args: operands }) = (&task.work, &job.work) else {
        return Err(JobError::failed("the state is not a function"));
    };
    let call = function
        .call
        .ok_or_else(|| JobError::failed(format_args!("this program does not have `{}`", function.name)))?;
    let mut args = Vec::with_capacity(operands.len());
    for operand in operands {
        args.push(context.fetch(job, operand).await?);
    }
    let cx = if function.takes_context {
        Context::new(&context.idempotency_key(job), context.workspace.dir(), context.cancellation.clone())
            .with_variables(variables(job, context))
    } else {
        UNSEEN_CONTEXT.clone()
    };
    let mut called = std::pin::pin!(without_panics(move || call(args, cx)));
    let returned = tokio::select! {
        biased;
        returned = &mut called => returned.map_err(JobError::failed)?,
        () = context.cancellation.cancelled() => {
            if function.takes_context {
                _ = tokio::time::timeout(GRACE, called).await;
            }
            return Err(JobError::Cancelled);
        }
    };
    if job.claim.is_some() {
        return Ok(Report::Judged {
            verdict: Verdict::Accepted,
            artifacts: context.pin(job).await?.map_err(JobError::failed)?,
        });
    }
    let event = match &task.reply {
        Reply::Event(_) => Event::from_value(&returned),
        Reply::Output(_) => job.contract.implicit_event().map(|name| Event::new(name, Some(returned))),
        Reply::Any => job.contract.implicit_event().map(|name| Event::new(name, None)),
    };
    let event = event.ok_or_else(|| JobError::failed("the function's reply names no event"))?;
    context.accept(job, event).await?.map_err(JobError::failed)
}

/// What `cx.variable` finds besides this process's own.
fn variables(job: &Job, context: &JobContext) -> Arc<BTreeMap<String, String>> {
    let mut variables = context.resources.variables.clone();
    for (name, value) in context.checkout_variables(job) {
        Arc::make_mut(&mut variables).insert(name, value);
    }
    variables
}

/// The function's value, or else its error with every cause, or its panic.
async fn without_panics(start: impl FnOnce() -> FunctionFuture) -> Result<Value, String> {
    const SUBJECT: &str = "the function";
    let mut running = catching_panics(SUBJECT, || Ok(start()))?;
    std::future::poll_fn(|task| {
        let polled = catching_panics(SUBJECT, || match running.as_mut().poll(task) {
            Poll::Ready(returned) => returned.map(Some),
            Poll::Pending => Ok(None),
        });
        polled.transpose().map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
