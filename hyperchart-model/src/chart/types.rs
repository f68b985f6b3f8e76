//! The types of replies, arguments, artifacts and messages.

use crate::Value;
use crate::value::ValueError;

/// A type: a JSON Schema and, in a compiled chart, the Rust type behind it.
#[derive(Clone, Debug)]
pub enum Type {
    /// From a loaded chart.
    Schema(Value),
    /// From a loaded chart whose JavaScript refines the schema. Only the schema is checked.
    Contract {
        /// The schema.
        schema: Value,
        /// The `{id, version}` that names the JavaScript.
        contract: Value,
    },
    /// From a compiled chart.
    Rust {
        /// Builds the schema.
        schema: fn() -> Value,
        /// Decodes a value as the type and encodes it again.
        normalize: fn(&Value) -> Result<Value, ValueError>,
    },
}

impl Type {
    /// The JSON Schema (2020-12). For a Rust type it is built on each call.
    pub fn schema(&self) -> Value {
        match self {
            Self::Schema(schema) | Self::Contract { schema, .. } => schema.clone(),
            Self::Rust { schema, .. } => schema(),
        }
    }

    /// `value` as the Rust type would write it; unchanged where there is only a schema.
    pub fn normalize(&self, value: &Value) -> Result<Value, ValueError> {
        match self {
            Self::Schema(_) | Self::Contract { .. } => Ok(value.clone()),
            Self::Rust { normalize, .. } => normalize(value),
        }
    }

    /// For the type of a whole event: the schema of the output that `event` carries, if it has one.
    pub fn output_schema(&self, event: &str) -> Option<Value> {
        let whole = self.schema();
        let variants = whole.get("oneOf").and_then(Value::as_array).unwrap_or(std::slice::from_ref(&whole));
        let mut fields = variants.iter().filter_map(|variant| variant.get("properties"));
        let fields =
            fields.find(|fields| fields.get("type").and_then(|tag| tag.get("const")?.as_str()) == Some(event))?;
        let output = fields.get("output")?;
        let schema = match (output.as_object(), whole.get("$defs")) {
            (Some(own), Some(shared)) => Value::object(own.iter().cloned().chain([("$defs".into(), shared.clone())])),
            _ => output.clone(),
        };
        // In a recursive enum `#` is the whole event, which is no longer the root.
        let moved = rerooted(&schema);
        let (Some(own), Some(event)) = (moved.as_object().filter(|_| moved != schema), whole.as_object()) else {
            return Some(schema);
        };
        let event = Value::object(event.iter().filter(|(key, _)| key != "$defs" && key != "$schema").cloned());
        let shared =
            moved.get("$defs").and_then(Value::as_object).into_iter().flat_map(|shared| shared.iter().cloned());
        let shared = Value::object(shared.chain([(WHOLE_EVENT.into(), rerooted(&event))]));
        Some(Value::object(own.iter().cloned().chain([("$defs".into(), shared)])))
    }
}

/// Where an output's schema keeps the event's. No Rust type has this name.
const WHOLE_EVENT: &str = "whole-event";

/// `schema` with its references to the root pointing to [`WHOLE_EVENT`].
fn rerooted(schema: &Value) -> Value {
    match schema {
        Value::Object(object) => {
            Value::object(object.iter().map(|(key, value)| match (key.as_str(), value.as_str()) {
                ("$ref", Some("#")) => (key.clone(), format!("#/$defs/{WHOLE_EVENT}").into()),
                _ => (key.clone(), rerooted(value)),
            }))
        }
        Value::Array(items) => items.iter().map(rerooted).collect(),
        other => other.clone(),
    }
}
