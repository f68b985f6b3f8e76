//! A schema as the fields of a form, for every client that has people type an answer.

use super::schemas::{is_text, kinds, sketch, type_name};
use hyperchart::{Object, Value};

/// One value for a person to type.
#[derive(Clone, Debug)]
pub struct Field {
    /// Its name, after those of the objects that it is in.
    pub label: String,
    schema: Value,
    is_required: bool,
}

/// The fields of a value of `schema`: those of its required objects, or else the value as a whole.
pub fn of(schema: &Value) -> Vec<Field> {
    let mut fields = Vec::new();
    walk(schema, None, true, &mut |field| {
        fields.push(field);
        None
    });
    fields
}

/// The value of `schema`, from what [`Field::read`] gave for each of its [fields](of).
pub fn assemble(schema: &Value, values: impl IntoIterator<Item = Option<Value>>) -> Value {
    let mut values = values.into_iter();
    walk(schema, None, true, &mut |_| values.next().flatten()).unwrap_or_default()
}

fn walk(
    schema: &Value,
    label: Option<String>,
    is_required: bool,
    fill: &mut impl FnMut(Field) -> Option<Value>,
) -> Option<Value> {
    let Some(properties) = schema.get("properties").and_then(Value::as_object).filter(|_| is_required) else {
        return fill(Field { label: label.unwrap_or("output".into()), schema: schema.clone(), is_required });
    };
    let required = schema.get("required").and_then(Value::as_array).unwrap_or_default();
    let filled = properties.iter().filter_map(|(name, inner)| {
        let label = label.as_ref().map_or(name.to_string(), |outer| format!("{outer}.{name}"));
        Some((name.clone(), walk(inner, Some(label), required.contains(&name.clone().into()), fill)?))
    });
    Some(Value::Object(filled.collect::<Object>()))
}

impl Field {
    /// What the chart's author says of it.
    pub fn description(&self) -> Option<&str> {
        self.schema.get("description")?.as_str()
    }

    /// Whether it is a list of texts, typed one on each line.
    pub(super) fn is_list(&self) -> bool {
        self.schema.get("items").is_some_and(is_text)
    }

    /// What to type, as in `integer, default 3`.
    pub fn hint(&self) -> String {
        let kind = if self.is_list() { "one on each line".into() } else { type_name(&self.schema) };
        match self.schema.get("default") {
            Some(default) => format!("{kind}, default {default}"),
            None if self.is_required => kind,
            None => format!("{kind}, optional"),
        }
    }

    /// The shape of the JSON to type, if the value has parts.
    pub fn shape(&self) -> Option<String> {
        (!self.is_list() && type_name(&self.schema).starts_with("JSON")).then(|| sketch(&self.schema))
    }

    /// The value that `typed` means, `None` if the field is left out, or else what is wrong.
    pub fn read(&self, typed: &str) -> Result<Option<Value>, String> {
        let (schema, default) = (&self.schema, self.schema.get("default"));
        let value: Value = match (typed.trim().to_ascii_lowercase().as_str(), &kinds(schema)[..]) {
            ("", _) if default.is_some() || !self.is_required => return Ok(default.cloned()),
            _ if self.is_list() => typed.lines().filter(|line| !line.trim().is_empty()).map(Value::from).collect(),
            (_, ["string"]) => typed.into(),
            ("y" | "yes", ["boolean"]) => true.into(),
            ("n" | "no", ["boolean"]) => false.into(),
            _ => typed.parse().map_err(|_| format!("expected {}", type_name(schema)))?,
        };
        // A schema that points elsewhere cannot be checked alone, and is left to the check of the whole answer.
        crate::schema::compile(schema).map_or(Ok(()), |check| check(&value)).map_err(|error| error.to_string())?;
        Ok(Some(value))
    }
}
