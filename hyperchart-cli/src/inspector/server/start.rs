//! Starting a run of a chart, in the background.

use super::actions::{Resumed, read_body};
use super::response::Json;
use crate::inspector::catalog::Catalog;
use crate::inspector::error::{InspectorError, Result};
use hyperchart::{Object, Value};
use hyperchart_runner::agents::HOST_VARIABLES;
use hyperchart_runner::internal::form::Input;
use hyperchart_runner::internal::text;
use hyperchart_runner::run::Executor;
use hyperchart_runner::{Error, Options, Runner, Session};
use serde::Deserialize;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Start {
    #[serde(default)]
    args: Object,
    /// What was typed into the form for the arguments, in place of `args`.
    draft: Option<Value>,
    #[serde(default)]
    own_checkout: bool,
    budget_usd: Option<f64>,
    /// The agent client and the model for states that name none.
    agent: Option<String>,
    model: Option<String>,
}

pub(super) fn start(catalog: &Catalog, key: &str, body: &[u8]) -> Result<Json> {
    let mut start: Start = read_body(body)?.decode().map_err(|error| InspectorError::BadRequest(error.to_string()))?;
    let origin = catalog.chart_origin(key).ok_or_else(|| InspectorError::Missing(format!("chart {key} to start")))?;
    if let Some(draft) = &start.draft {
        let form = Input::of_arguments(catalog.chart(key)?.chart(), &Object::default());
        start.args = form.read(draft)?.as_object().cloned().unwrap_or_default();
    }

    let runner = catalog.runner.clone().in_project(&origin.dir);
    let started = match origin.executor()? {
        Executor::Program(program) => start_program(&runner, &program, &origin.dir, &start)?,
        Executor::Here(chart) => {
            let mut options =
                Options { work_dir: Some(origin.dir), own_checkout: start.own_checkout, ..Options::default() };
            options.agent.budget_usd = start.budget_usd;
            options.agent.client = start.agent;
            options.agent.model = start.model;
            let session = Session::create(&runner, &chart, &start.args, options)?;
            let notes = session.notices().to_vec();
            Resumed { run_id: session.detach()?.id().into(), notes }
        }
    };
    Json::of(&started)
}

/// Only a compiled chart's own program can make a run of it.
fn start_program(runner: &Runner, program: &Path, dir: &Path, start: &Start) -> Result<Resumed> {
    // In a file, since every user can read a command line.
    let mut args = tempfile::NamedTempFile::new()?;
    write!(args, "{}", Value::from(start.args.clone()))?;

    let mut command = Command::new(program);
    command.args(["run", "--detach", "--json", "--args"]).arg(args.path()).current_dir(dir).stdin(Stdio::null());
    command.args(start.own_checkout.then_some("--checkout=own"));
    command.args(start.budget_usd.map(|dollars| format!("--budget-usd={dollars}")));
    command.args(start.agent.iter().map(|client| format!("--agent={client}")));
    command.args(start.model.iter().map(|model| format!("--model={model}")));
    runner.share_store(&mut command);
    for name in HOST_VARIABLES {
        command.env_remove(name);
    }

    let ran = command.output()?;
    let answer = text::decode_json(&ran.stdout).unwrap_or_default();
    let stderr = String::from_utf8_lossy(&ran.stderr);
    match answer.get("runId") {
        Some(id) if ran.status.success() => {
            let notes = stderr.lines().filter_map(|line| line.strip_prefix("note: "));
            Ok(Resumed { run_id: id.to_text(), notes: notes.map(str::to_owned).collect() })
        }
        _ => {
            let message = answer.get("error").map_or_else(|| stderr.trim().into(), Value::to_text);
            Err(Error::Delegated { message, next: None }.into())
        }
    }
}
