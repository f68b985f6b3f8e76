//! The `finish` tool: what it offers, and reading a call of it.

use crate::secrets::Secrets;
use hyperchart::log::Event;
use hyperchart::machine::Contract;
use hyperchart::{Str, Value};

pub(super) const DESCRIPTION: &str = "Ends this step of the workflow. Call it when the work is done and every \
    required file is written. `event` says how the step went; `output` carries its result, where one is asked for.";

/// Where a schema keeps the parts that its references name.
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// The schema of the tool's arguments. Providers want one plain object at the top, so it cannot say which
/// output goes with which event; the prompt does.
pub(super) fn schema(contract: &Contract) -> Value {
    let events = contract.events();
    let schemas: Vec<_> = events.iter().map(|event| contract.output_schema(event)).collect();
    let (mut outputs, mut shared) = (Vec::new(), Vec::new());
    for schema in schemas.iter().flatten().map(nested) {
        let (definitions, own): (Vec<_>, Vec<_>) =
            (schema.as_object().iter().flat_map(|object| object.iter().cloned()))
                .filter(|(key, _)| key != "$schema" && key != "$id")
                .partition(|(key, _)| DEFINITIONS.contains(&key.as_str()));
        shared.extend(definitions);
        let own = Value::object(own);
        outputs.extend((!outputs.contains(&own)).then_some(own));
    }
    let event = Value::object([("type", "string".into()), ("enum", events.into_iter().map(Value::from).collect())]);
    let output = match &outputs[..] {
        [] => Value::object([("description", "Not needed.".into())]),
        [only] => only.clone(),
        _ => Value::object([("anyOf", outputs.into())]),
    };
    let required = ["event"].into_iter().chain(schemas.iter().all(Option::is_some).then_some("output"));
    let own: [(Str, Value); 4] = [
        ("type".into(), "object".into()),
        ("properties".into(), Value::object([("event", event), ("output", output)])),
        ("required".into(), required.map(Value::from).collect()),
        ("additionalProperties".into(), false.into()),
    ];
    Value::object(own.into_iter().chain(shared))
}

/// `schema` with its references to itself pointing to where it will be.
fn nested(schema: &Value) -> Value {
    let entry = |(key, value): &(Str, Value)| match value.as_str().and_then(|target| target.strip_prefix('#')) {
        Some(way) if key == "$ref" && !DEFINITIONS.iter().any(|name| way.starts_with(&format!("/{name}/"))) => {
            (key.clone(), format!("#/properties/output{way}").into())
        }
        _ => (key.clone(), nested(value)),
    };
    match schema {
        Value::Object(object) => Value::object(object.iter().map(entry)),
        Value::Array(items) => items.iter().map(nested).collect(),
        other => other.clone(),
    }
}

/// The event that a call means. The error is for the model.
pub(super) fn read(arguments: &str, contract: &Contract, secrets: &Secrets) -> Result<Event, String> {
    let arguments: Value = arguments.parse().map_err(|error| format!("the arguments cannot be stored: {error}"))?;
    let mut keys = arguments.as_object().into_iter().flat_map(|object| object.iter().map(|(key, _)| key));
    if let Some(key) = keys.find(|key| !matches!(key.as_str(), "event" | "output")) {
        return Err(format!("finish takes only `event` and `output`, not `{key}`"));
    }
    let missing = || format!("`event` must be one of {}", contract.events().join(", "));
    let name = arguments.get("event").and_then(Value::as_str).ok_or_else(missing)?;
    let event = Event::new(name, arguments.get("output").cloned());
    if let Some(variable) = secrets.found_in(&event.to_value().to_string()) {
        return Err(format!("the output holds the secret in ${variable}, and would be stored; leave it out"));
    }
    // Models often send an object as the text of its JSON.
    let unwrapped = event.output.as_ref().and_then(|output| output.as_str()?.parse::<Value>().ok());
    let unwrapped = unwrapped.map(|output| Event::new(name, Some(output)));
    Ok(unwrapped.filter(|_| contract.check(event.clone()).is_err()).unwrap_or(event))
}
