//! `tracing` spans: `run` for each stretch in which a process drives a branch, and in it `action` for each attempt.
//!
//! Only live work has spans, so a replay has none. They hold names and numbers, and none of a run's data.

#[cfg(feature = "otlp")]
mod export;

#[cfg(feature = "otlp")]
pub(crate) use export::Export;

use crate::events::Stand;
use crate::jobs::JobEnd;
use hyperchart::log::Verdict;
use hyperchart::machine::{Job, Machine, Report, WorkSpec};
use tracing::field::Empty;
use tracing::{Span, info_span};

pub(crate) fn run_span(run_id: &str, branch: &str, machine: &Machine) -> Span {
    let chart = machine.program().chart().id.as_str();
    info_span!("run", run.id = run_id, chart, branch, outcome = Empty, otel.status_code = Empty)
}

pub(crate) fn action_span(run: &Span, job: &Job) -> Span {
    let kind = match job.work {
        WorkSpec::Agent { .. } => "agent",
        WorkSpec::Script { .. } => "script",
        WorkSpec::Function { .. } => "fn",
        // Only some gates are opened by a job, and again at each resume.
        WorkSpec::User { .. } => return Span::none(),
        WorkSpec::Merge(_) => "merge",
    };
    info_span!(
        parent: run,
        "action",
        // Without the keys of map items, which are a run's data.
        state = job.state.template(),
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

pub(crate) fn end_action(span: Span, finish: &JobEnd) {
    if span.is_disabled() {
        return;
    }
    note(
        &span,
        match finish {
            JobEnd::Report(Report::Completed { event, .. }) => &event.name,
            JobEnd::Report(Report::Judged { verdict: Verdict::Accepted, .. }) => "accepted",
            JobEnd::Report(Report::Judged { .. }) => "rejected",
            JobEnd::Report(Report::Failed(_)) => "failed",
            JobEnd::Report(_) | JobEnd::Ask(_) => "waiting",
            _ => "cancelled",
        },
    );
}
