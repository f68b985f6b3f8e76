//! Webhooks: requests from other systems that start a chart or send a signal.
//!
//! They have a port of their own, which has no route to the inspector, so that it can be opened to the world.

mod authentication;
mod http;
mod settings;
mod template;

use crate::hosts::this_program;
use hyperchart::Value;
use hyperchart::model::value::ValueError;
use hyperchart_runner::internal::{Launch, webhook_settings};
use hyperchart_runner::run::{KeyError, Signal, SignalError};
use hyperchart_runner::{Error, Result, Runner};
use settings::{Action, Webhook};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A project's webhooks.
pub(super) struct Webhooks {
    by_name: BTreeMap<String, Webhook>,
    runner: Runner,
    project: PathBuf,
    /// This program.
    program: PathBuf,
}

/// A request that has shown that it knows the secret.
struct Delivery {
    /// GitHub's name for the kind of event.
    event: Option<String>,
    /// The same if it is sent again.
    id: String,
    body: Value,
}

/// Why a delivery has changed nothing.
enum Refusal {
    /// Its body lacks something that the settings pick from it, or that does not fit the chart.
    Unfit(String),
    NoSuchRun(String),
    RunIsOver(String),
    /// It may work later.
    Unavailable(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Key(KeyError::Unknown(_)) => Self::NoSuchRun,
            Error::Signal(SignalError::Finished) => Self::RunIsOver,
            _ if error.is_unfit_input() => Self::Unfit,
            _ => Self::Unavailable,
        };
        kind(error.to_string())
    }
}

impl From<ValueError> for Refusal {
    fn from(error: ValueError) -> Self {
        Self::Unfit(error.to_string())
    }
}

impl Webhooks {
    /// Those in the settings of the project around `dir`, if it has any. Each must have its secret.
    pub fn of_project(dir: &Path, runner: &Runner) -> Result<Option<Self>> {
        let Some((file, json)) = webhook_settings(dir)? else { return Ok(None) };
        let project = file.ancestors().nth(2).unwrap_or(dir).to_owned();
        let by_name = settings::read(&json, &project)
            .map_err(|error| Error::Invalid { what: file.display().to_string(), error: error.in_field("webhooks") })?;
        let webhooks = Self { by_name, runner: runner.clone().in_project(&project), project, program: this_program()? };
        Ok(Some(webhooks).filter(|webhooks| !webhooks.by_name.is_empty()))
    }

    /// Does what the webhook `name` says, unless its filter keeps `delivery` out. Gives the answer.
    fn deliver(&self, name: &str, webhook: &Webhook, delivery: &Delivery) -> Result<Value, Refusal> {
        let body = &delivery.body;
        if !webhook.wants(delivery.event.as_deref(), body) {
            return Ok(Value::object([("ignored", true.into())]));
        }
        let own_id = || format!("webhook:{name}:{}", delivery.id);
        let (run_id, is_repeat) = match &webhook.action {
            Action::Start { chart, args, key, options } => {
                let args = args.value(body)?.as_object().cloned().ok_or(ValueError::new("`args` is not an object"))?;
                let key = key.as_ref().map_or_else(|| Ok(own_id()), |key| key.text(body))?;
                let mut command = Command::new(&self.program);
                command.current_dir(&self.project);
                let (run, is_repeat) =
                    Launch { chart, args: &args, key: &key, options }.start(&self.runner, command)?;
                (run.id().to_owned(), is_repeat)
            }
            Action::Signal { signal, chart_id, key, subject, data, id } => {
                let signal = Signal {
                    subject: subject.as_ref().map(|subject| subject.text(body)).transpose()?.map(Into::into),
                    id: Some(id.as_ref().map_or_else(|| Ok(own_id()), |id| id.text(body))?.into()),
                    ..Signal::new(signal.as_str(), data.as_ref().map(|data| data.value(body)).transpose()?)
                };
                let sent = self.runner.find_by_key(&key.text(body)?, chart_id.as_deref())?.signal(&signal)?;
                sent.notes.iter().for_each(|note| super::log(&format!("webhook {name}: {note}")));
                (sent.run_id, sent.repeated)
            }
        };
        Ok(Value::object([("runId", run_id.into()), ("repeated", is_repeat.into())]))
    }
}
