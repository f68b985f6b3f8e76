//! The form model: what a JSON Schema asks a person for.
//!
//! A schema becomes a tree of [`Input`]s (`from_schema.rs`). The inspector draws that tree, and sends back a *draft* of
//! what was typed, which `draft.rs` turns into a value. A terminal asks for the tree's [`Prompt`]s one by one
//! (`prompts.rs`). Either way, the value holds just what the person was shown.

mod draft;
mod from_schema;
mod prompts;

pub use draft::Problem;
pub use prompts::Prompt;

use hyperchart::{Str, Value};
use serde::Serialize;

/// One value to ask for.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// How it is entered.
    #[serde(flatten)]
    pub control: Control,
    /// What the chart's author says of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether it may be left empty.
    pub is_optional: bool,
    /// The draft that a form starts with, which shows the default if there is one.
    pub initial: Value,
    /// For a value with parts that may be left out: the draft that it starts with once it is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when_given: Option<Value>,
    /// Whether leaving it empty gives `null`, and not an absent field.
    #[serde(skip)]
    is_nullable: bool,
    #[serde(skip)]
    default: Option<Value>,
    /// Its own part of the schema, for the checks that a control does not make.
    #[serde(skip)]
    schema: Value,
}

/// How a value is entered. Each kind says what its draft is.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "camelCase")]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Control {
    /// The text as it is typed.
    Text,
    /// The digits as they are typed, so that none is rounded away.
    Integer,
    /// Likewise.
    Number,
    /// `true` or `false`.
    Checkbox,
    /// Nothing to enter, since the value is always `null`.
    Nothing,
    /// JSON as it is typed, for whatever has no better control.
    Json,
    /// One of `variants`: `[index, draft of its input]`, or `null` until one is chosen.
    Choice { variants: Vec<Variant> },
    /// An object: a draft for each of its `fields`, or `null` if it is left out.
    Group { fields: Vec<Field> },
    /// A draft for each of its `parts`, or `null` if it is left out.
    Tuple { parts: Vec<Input> },
    /// A draft for each `item`, or `null` if it is left out.
    List { item: Box<Input> },
    /// `[key, draft of the value]` for each entry, or `null` if it is left out.
    Map { value: Box<Input> },
}

/// One part of a [`Control::Group`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Field {
    /// Its key. A flattened enum or map has none: what it gives is merged into the group's object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Str>,
    /// Its value.
    pub input: Input,
}

/// One alternative of a [`Control::Choice`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Variant {
    /// What it is called.
    pub name: String,
    /// What the chart's author says of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What goes with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Input>,
    #[serde(skip)]
    tagging: Tagging,
}

/// How a value says which variant it is. These are serde's ways of writing an enum.
#[derive(Clone, Debug)]
enum Tagging {
    /// The value is this constant.
    Constant(Value),
    /// It is an object with the variant's name under this key, beside the input's fields.
    Internal(Str),
    /// It is an object with the input's value under the variant's name.
    External,
    /// It is the input's value.
    Untagged,
}

impl Input {
    /// Whether a value is typed as it is, and not as JSON.
    pub fn is_text(&self) -> bool {
        match &self.control {
            Control::Text => true,
            Control::Choice { variants } => variants.iter().all(|variant| match (&variant.tagging, &variant.input) {
                (Tagging::Constant(value), _) => value.as_str().is_some(),
                (Tagging::Untagged, Some(input)) => input.is_text(),
                _ => false,
            }),
            _ => false,
        }
    }

    /// Its type in a word or two: `text`, `integer`, `plain|formal`.
    pub fn type_name(&self) -> String {
        let name = match &self.control {
            Control::Choice { variants } if variants.iter().all(Variant::is_constant) => {
                let names = variants.iter().map(|variant| match &variant.tagging {
                    Tagging::Constant(value) => value.to_text(),
                    _ => variant.name.clone(),
                });
                return names.collect::<Vec<_>>().join("|");
            }
            _ if self.is_text() => "text",
            Control::Integer => "integer",
            Control::Number => "number",
            Control::Checkbox => "true|false",
            Control::List { .. } | Control::Tuple { .. } => "JSON array",
            Control::Group { .. } | Control::Map { .. } => "JSON object",
            _ => "JSON",
        };
        name.into()
    }

    /// A placeholder in its shape, such as `{"notes":"<text>"}`.
    pub fn sketch(&self) -> String {
        let joined = |parts: Vec<String>, separator| parts.join(separator);
        match &self.control {
            _ if self.is_text() => format!("\"<{}>\"", self.type_name()),
            Control::Group { .. } | Control::Map { .. } => format!("{{{}}}", self.sketch_of_entries()),
            Control::Tuple { parts } => format!("[{}]", joined(parts.iter().map(Self::sketch).collect(), ",")),
            Control::List { item } => format!("[{}]", item.sketch()),
            Control::Choice { variants } if !variants.iter().all(Variant::is_constant) => {
                joined(variants.iter().map(Variant::sketch).collect(), " | ")
            }
            _ => format!("<{}>", self.type_name()),
        }
    }

    /// The sketch of an object, without its braces.
    fn sketch_of_entries(&self) -> String {
        let field = |field: &Field| match &field.name {
            Some(name) => format!("{}:{}", Value::from(name.clone()), field.input.sketch()),
            None => field.input.sketch_of_entries(),
        };
        match &self.control {
            Control::Group { fields } => fields.iter().map(field).collect::<Vec<_>>().join(","),
            Control::Map { value } => format!("\"<key>\":{}", value.sketch()),
            _ => format!("...{}", self.sketch()),
        }
    }
}

impl Variant {
    fn is_constant(&self) -> bool {
        matches!(self.tagging, Tagging::Constant(_))
    }

    fn sketch(&self) -> String {
        let name = Value::from(self.name.as_str());
        match (&self.tagging, &self.input) {
            (Tagging::Constant(Value::String(name)), _) => format!("\"<{name}>\""),
            (Tagging::Constant(value), _) => value.to_string(),
            (Tagging::Internal(key), input) => {
                let rest = input.as_ref().map(|input| format!(",{}", input.sketch_of_entries()));
                format!("{{{}:{name}{}}}", Value::from(key.clone()), rest.unwrap_or_default())
            }
            (Tagging::External, Some(input)) => format!("{{{name}:{}}}", input.sketch()),
            (_, input) => input.as_ref().map(Input::sketch).unwrap_or_default(),
        }
    }
}
