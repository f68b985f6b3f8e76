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
        Some(match (output.as_object(), whole.get("$defs")) {
            (Some(own), Some(shared)) => Value::object(own.iter().cloned().chain([("$defs".into(), shared.clone())])),
            _ => output.clone(),
        })
    }
}
