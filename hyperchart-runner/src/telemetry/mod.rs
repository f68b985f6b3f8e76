//! `tracing` spans: `run` for each stretch in which a process drives a branch, and in it `action` for each attempt.
//!
//! Only live work has spans, so a replay has none. They hold names and numbers, and none of a run's data.

#[cfg(feature = "otlp")]
mod export;

#[cfg(feature = "otlp")]
pub(crate) use export::Export;

use crate::jobs::Finish;
use crate::{Run, Stand};
use hyperchart::log::Verdict;
use hyperchart::machine::{Job, Machine, Order, Report};
use tracing::field::Empty;
use tracing::{Span, info_span};

pub(crate) fn run_span(run: &Run, branch: &str, machine: &Machine) -> Span {
    let chart = machine.program().chart().id.as_str();
    info_span!("run", run.id = run.id(), chart, branch, outcome = Empty, otel.status_code = Empty)
}

pub(crate) fn action_span(run: &Span, job: &Job) -> Span {
    let kind = match job.order {
        Order::Agent { .. } => "agent",
        Order::Script { .. } => "script",
        Order::Function { .. } => "fn",
        Order::User { .. } => "user",
    };
    info_span!(
        parent: run,
        "action",
        state = job.state.as_str(),
        kind,
        guard = job.claim.is_some(),
        invoke = job.invoke.cast_signed(),
        attempt = job.attempt.cast_signed(),
        outcome = Empty,
        otel.status_code = Empty,
    )
}

fn note(span: &Span, outcome: &str) {
    span.record("outcome", outcome);
    if outcome == "failed" {
        span.record("otel.status_code", "error");
    }
}

pub(crate) fn end_run(span: &Span, stand: &Stand) {
    note(
        span,
        match stand {
            Stand::Complete => "complete",
            Stand::Failed => "failed",
            Stand::Waiting => "waiting",
            Stand::Stopped(_) => "stopped",
        },
    );
}

pub(crate) fn end_action(span: Span, finish: &Finish) {
    if span.is_disabled() {
        return;
    }
    note(
        &span,
        match finish {
            Finish::Report(Report::Completed { event, .. }) => &event.name,
            Finish::Report(Report::Judged { verdict: Verdict::Accepted, .. }) => "accepted",
            Finish::Report(Report::Judged { .. }) => "rejected",
            Finish::Report(Report::Failed(_)) => "failed",
            Finish::Report(_) | Finish::Ask(_) => "waiting",
            _ => "cancelled",
        },
    );
}
