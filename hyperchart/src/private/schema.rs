//! A Rust type as a chart's [`Type`]: its JSON Schema, and the way through the type and back.

use crate::Value;
use crate::model::chart::Type;
use crate::model::value::ValueError;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// `#[data]` numbers each property under this key, since `serde_json` may sort them by name.
const PLACE: &str = "x-hyperchart-place";

/// A type whose values can pass through a run.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a run",
    label = "this needs serde's traits and a JSON Schema",
    note = "put `#[hyperchart::data]` on your own types, or `#[hyperchart::events]` on an enum for `match`"
)]
pub trait Data {
    /// The type, for a chart's tables.
    const TYPE: Type;

    /// A value's JSON.
    fn encode(&self) -> Result<Value, ValueError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema> Data for T {
    const TYPE: Type = Type::Rust { schema: schema::<T>, normalize: normalize::<T> };

    fn encode(&self) -> Result<Value, ValueError> {
        Value::encode(self)
    }
}

fn normalize<T: Serialize + DeserializeOwned>(value: &Value) -> Result<Value, ValueError> {
    Value::encode(&value.decode::<T>()?)
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    finish(settings.into_generator().into_root_schema_for::<T>())
}

fn finish(mut schema: Schema) -> Value {
    // The title is the Rust name, and renaming a type must not change the chart.
    schema.remove("title");
    in_declared_order(&Value::encode(&schema).expect("a schema is JSON"))
}

fn in_declared_order(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(in_declared_order).collect(),
        Value::Object(object) => {
            let mut entries: Vec<_> = object.iter().filter(|(key, _)| key != PLACE).collect();
            entries.sort_by_key(|(_, property)| property.get(PLACE).and_then(Value::as_u64));
            Value::object(entries.into_iter().map(|(key, value)| (key.clone(), in_declared_order(value))))
        }
        scalar => scalar.clone(),
    }
}
