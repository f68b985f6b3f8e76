//! A chart's arguments, as they are typed and as `--help` lists them.

use crate::form::{Control, Input};
use crate::{Error, Result, text};
use hyperchart::model::chart::{Chart, Const, Param};
use hyperchart::model::duration;
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str, Value};
use std::path::Path;

/// The arguments in `file`, overridden by each `name=value`.
pub(super) fn gather(chart: &Chart, file: Option<&Path>, values: &[String]) -> Result<Object> {
    let mut args = match file {
        Some(file) => {
            let not_an_object = ValueError::new(r#"it must be an object such as {"name": "value"}"#);
            text::read_json(file)?
                .as_object()
                .ok_or(not_an_object)
                .map_err(Error::invalid(file.display().to_string()))?
                .to_vec()
        }
        None => Vec::new(),
    };
    let from_file = args.len();
    for pair in values {
        let refuse =
            |what: &str, problem: String| Error::invalid(format!("the argument `{what}`"))(ValueError::new(problem));
        let (name, typed) = pair
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| refuse(pair, "write it as NAME=VALUE".into()))?;
        if args[from_file..].iter().any(|(earlier, _)| earlier == name) {
            return Err(refuse(name, "it is given twice".into()));
        }
        let value =
            read(chart.args.iter().find(|param| param.name == name), typed).map_err(|problem| refuse(name, problem))?;
        args.push((Str::from(name), value));
    }
    Ok(args.into())
}

fn read(param: Option<&Param>, typed: &str) -> Result<Value, String> {
    let has_text_default =
        param.and_then(|param| param.default.as_ref()).is_some_and(|default| default.value().as_str().is_some());
    match param.and_then(|param| param.ty.as_ref()).map(|ty| Input::of(&ty.schema())) {
        Some(input) if input.is_text() => Ok(typed.into()),
        Some(input) => typed.parse().map_err(|error| match input.control {
            Control::Integer | Control::Number => format!("expected {}, not `{typed}`", input.type_name()),
            _ if input.type_name() == "true|false" => format!("expected true|false, not `{typed}`"),
            _ => format!("expected JSON such as {}: {error}", text::quoted(&input.sketch())),
        }),
        None if has_text_default => Ok(typed.into()),
        // With no type to go by, only what reads back unchanged is a number: `1.10` stays text.
        None => Ok(typed
            .parse()
            .ok()
            .filter(|value: &Value| value.as_number().is_none() || value.to_string() == typed)
            .unwrap_or(typed.into())),
    }
}

/// How a chart's own program, called `program`, is used.
pub(super) fn usage(program: &str, chart: &Chart) -> String {
    let required = chart.args.iter().filter(|param| param.default.is_none());
    let required: String = required.map(|param| format!(" {}=VALUE", param.name)).collect();
    let optional = if chart.args.iter().any(|param| param.default.is_some()) { " [NAME=VALUE]..." } else { "" };
    format!("{program}{required}{optional} [OPTIONS]\n       {program} <COMMAND>")
}

/// Adds the chart's description and arguments to the help of `grammar` and of its `run` command.
pub(super) fn with_help(grammar: clap::Command, chart: &Chart) -> clap::Command {
    let usage = |param: &Param| {
        let type_name = |schema: Value| match schema.get("format").and_then(Value::as_str) {
            Some(duration::SCHEMA_FORMAT) => "duration".into(),
            _ => Input::of(&schema).type_name(),
        };
        format!("{}=<{}>", param.name, param.ty.as_ref().map_or("value".into(), |ty| type_name(ty.schema())))
    };
    let width = chart.args.iter().map(|param| usage(param).len()).max().unwrap_or(0);
    let mut listing =
        String::from(if chart.args.is_empty() { "The chart declares no arguments." } else { "The chart's arguments:" });
    for param in &chart.args {
        let default = param.default.as_ref().map(Const::value).map(|value| format!(" [default: {value}]"));
        let note =
            format!("{}{}", param.doc.split_whitespace().collect::<Vec<_>>().join(" "), default.unwrap_or_default());
        listing += format!("\n  {:width$}  {}", usage(param), note.trim()).trim_end();
    }
    let about = text::printable(if chart.doc.is_empty() { &chart.id } else { &chart.doc }).into_owned();
    let listing = text::printable(&listing).into_owned();
    let general = grammar.get_after_help().map(|help| format!("{help}\n\n")).unwrap_or_default();
    grammar
        .about(about.clone())
        .after_help(general + &listing)
        .mut_subcommand("run", |run| run.about(about).after_help(listing))
}
