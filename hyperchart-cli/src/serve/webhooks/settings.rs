//! The setting `webhooks`.

use super::authentication::Secret;
use super::template::{FieldPath, Shape, Template};
use crate::commands::Hyperchart;
use crate::project;
use clap::Parser;
use hyperchart::Value;
use hyperchart::model::value::ValueError;
use hyperchart_runner::internal::text::is_comment_key;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::Path;

pub(super) struct Webhook {
    pub secret: Secret,
    /// The events that it takes; any, if there are none.
    events: Vec<Value>,
    /// Fields of the body, each with the values that it may have.
    conditions: Vec<(FieldPath, Vec<Value>)>,
    pub action: Action,
}

pub(super) enum Action {
    Start {
        chart: String,
        args: Shape,
        key: Option<Template>,
        options: Vec<String>,
    },
    Signal {
        signal: String,
        chart_id: Option<String>,
        key: Template,
        subject: Option<Template>,
        data: Option<Shape>,
        id: Option<Template>,
    },
}

/// One webhook, as the file has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    secret_variable: Option<String>,
    event: Option<Value>,
    #[serde(default, rename = "if")]
    conditions: BTreeMap<String, Value>,
    key: Option<Template>,
    start: Option<String>,
    args: Option<Shape>,
    options: Option<Vec<String>>,
    signal: Option<String>,
    chart_id: Option<String>,
    #[serde(rename = "for")]
    subject: Option<Template>,
    data: Option<Shape>,
    id: Option<Template>,
}

/// An object's entries, less its comments.
fn entries(json: &Value) -> Result<impl Iterator<Item = (&str, &Value)>, ValueError> {
    let object =
        json.as_object().ok_or_else(|| ValueError::new(format!("expected an object, found {}", json.kind())))?;
    Ok(object.iter().map(|(key, value)| (key.as_str(), value)).filter(|(key, _)| !is_comment_key(key)))
}

/// The items of a list, or else the one value.
fn alternatives(json: &Value) -> Vec<Value> {
    json.as_array().map_or_else(|| vec![json.clone()], <[_]>::to_vec)
}

/// The webhooks in `json`, by name, for the project in `dir`.
pub(super) fn read(json: &Value, dir: &Path) -> Result<BTreeMap<String, Webhook>, ValueError> {
    let one = |(name, json): (&str, &Value)| {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
            return Err(ValueError::new(format!("`{name}` goes in a URL, so use only letters, digits, `-` and `_`")));
        }
        Ok((name.to_owned(), Webhook::read(json, dir).map_err(|error| error.in_field(name))?))
    };
    entries(json)?.map(one).collect()
}

impl Webhook {
    fn read(json: &Value, dir: &Path) -> Result<Self, ValueError> {
        let written: Written = Value::object(entries(json)?.map(|(key, value)| (key, value.clone()))).decode()?;
        let condition = |(path, values): (&String, &Value)| Ok((path.parse()?, alternatives(values)));
        let conditions = written.conditions.iter().map(condition).collect::<Result<_, ValueError>>();
        Ok(Self {
            conditions: conditions.map_err(|error| error.in_field("if"))?,
            events: written.event.as_ref().map(alternatives).unwrap_or_default(),
            secret: Secret::from_variable(written.secret_variable.as_deref())?,
            action: written.action(dir)?,
        })
    }

    /// Whether its filter lets a delivery through.
    pub fn wants(&self, event: Option<&str>, body: &Value) -> bool {
        // GitHub sends this once, to show that the address works.
        event != Some("ping")
            && (self.events.is_empty() || event.is_some_and(|event| self.events.contains(&event.into())))
            && self.conditions.iter().all(|(path, values)| values.contains(path.find(body).unwrap_or(&Value::Null)))
    }
}

impl Written {
    fn action(self, dir: &Path) -> Result<Action, ValueError> {
        let Self { key, start, args, options, signal, chart_id, subject, data, id, .. } = self;
        match (start, signal) {
            (Some(chart), None) if chart_id.is_none() && subject.is_none() && data.is_none() && id.is_none() => {
                let options = options.unwrap_or_default();
                check_start(&chart, &options, dir)?;
                Ok(Action::Start { chart, args: args.unwrap_or(Shape::Object(Vec::new())), key, options })
            }
            (None, Some(signal)) if args.is_none() && options.is_none() => {
                let key = key.ok_or(ValueError::new("a signal needs the `key` that its run was started with"))?;
                Ok(Action::Signal { signal, chart_id, key, subject, data, id })
            }
            _ => Err(ValueError::new(
                "a webhook has either `start`, with `args` and `options`, or `signal`, with `data`, `for`, `id` and `chartId`",
            )),
        }
    }
}

/// Refuses now what would make every delivery fail.
fn check_start(chart: &str, options: &[String], dir: &Path) -> Result<(), ValueError> {
    if !dir.join(chart).is_file() && project::all_charts(dir).iter().all(|known| known.name != chart) {
        return Err(ValueError::new(format!("the project has no chart `{chart}`")).in_field("start"));
    }
    let fixed = ["hyperchart", "run", chart, "--detach", "--key=key", "--args=file", "--json"];
    Hyperchart::try_parse_from(fixed.into_iter().chain(options.iter().map(String::as_str))).map(drop).map_err(|error| {
        let problem = error.to_string();
        ValueError::new(problem.lines().next().unwrap_or_default().trim_start_matches("error: ")).in_field("options")
    })
}
