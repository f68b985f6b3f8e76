//! What a person can do to a run. Each is one of the run's own operations.

use crate::inspector::error::{InspectorError, Result};
use crate::inspector::json::{encoded, object};
use hyperchart::log::{Seq, present};
use hyperchart::{Str, Value};
use hyperchart_runner::Run;
use hyperchart_runner::internal::text;
use hyperchart_runner::run::{Answer, Fork, Resume, RewindTo};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Action {
    Respond {
        event: Str,
        #[serde(default, deserialize_with = "present")]
        output: Option<Value>,
        gate: Option<Seq>,
        branch: Option<Str>,
        resume: Option<bool>,
    },
    Steer {
        state: String,
        message: String,
        branch: Option<Str>,
    },
    Stop {},
    Resume {
        branch: Option<Str>,
    },
    Retry {
        branch: Option<Str>,
    },
    Fork {
        name: Str,
        at: Seq,
        reason: Option<String>,
        branch: Option<Str>,
    },
    Rewind {
        at: Seq,
        after: Option<bool>,
        branch: Option<Str>,
    },
}

pub(super) fn act(run: &Run, name: &str, body: &[u8]) -> Result<Value> {
    let invalid = |problem: &dyn std::fmt::Display| InspectorError::BadRequest(problem.to_string());
    let fields = text::decode_json(if body.is_empty() { b"{}" } else { body }).map_err(|error| invalid(&error))?;
    let shown = |branch: Option<Str>| branch.unwrap_or_else(|| run.latest_branch());
    let resume = |branch, retry| {
        run.resume_in_background(&Resume { branches: vec![shown(branch)], retry })
            .map(|notes| object! { "runId": run.id(), "notes": encoded(&notes) })
    };
    Ok(match Value::object([(name, fields)]).decode().map_err(|error| invalid(&error))? {
        Action::Respond { event, output, gate, branch, resume } => encoded(&run.respond(&Answer {
            gate,
            branch,
            resume: resume.unwrap_or(true),
            ..Answer::new(event, output)
        })?),
        Action::Steer { state, message, branch } => encoded(&run.steer(&shown(branch), &state, &message)?),
        Action::Stop {} => object! { "runId": run.id(), "wasRunning": run.stop()? },
        Action::Resume { branch } => resume(branch, false)?,
        Action::Retry { branch } => resume(branch, true)?,
        Action::Fork { name, at, reason, branch } => {
            encoded(&run.fork(&Fork { name, at, reason, source: branch, ..Fork::default() })?)
        }
        Action::Rewind { at, after, branch } => {
            let to = RewindTo::Record { seq: at, after: after.unwrap_or(false) };
            encoded(&run.rewind(&shown(branch), to)?)
        }
    })
}
