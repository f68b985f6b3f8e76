//! Turns a value into the draft that shows it, and a draft into its value. [`Control`] describes drafts.

use super::{Control, Field, Input, Tagging, Variant};
use hyperchart::{Object, Str, Value};

/// What is wrong with a draft.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}{message}", if names.is_empty() { String::new() } else { format!("{}: ", names.join(".")) })]
pub struct Problem {
    /// The indexes that lead from the whole draft to the part that is wrong.
    pub path: Vec<usize>,
    /// The names of the fields on that way.
    names: Vec<String>,
    message: String,
}

impl Problem {
    fn new(message: impl Into<String>) -> Self {
        Self { path: Vec::new(), names: Vec::new(), message: message.into() }
    }

    /// The same problem, as the draft that holds its part at `index` has it.
    fn inside(mut self, index: usize, name: Option<&str>) -> Self {
        self.path.insert(0, index);
        if let Some(name) = name {
            self.names.insert(0, name.into());
        }
        self
    }
}

fn malformed() -> Problem {
    Problem::new("the form does not match its question; load the page again")
}

fn without(object: &Object, is_left_out: impl Fn(&str) -> bool) -> Value {
    Value::object(object.iter().filter(|(key, _)| !is_left_out(key)).cloned())
}

impl Input {
    pub(super) fn with_initial_draft(mut self) -> Self {
        let of_default = self.default.as_ref().and_then(|default| self.draft_of(default));
        self.initial = of_default.unwrap_or_else(|| self.empty_draft());
        self.when_given = if self.is_optional { self.draft_of_parts() } else { None };
        self
    }

    fn empty_draft(&self) -> Value {
        match &self.control {
            Control::Text | Control::Integer | Control::Number | Control::Json => "".into(),
            Control::Checkbox => false.into(),
            _ if self.is_optional => Value::Null,
            Control::Choice { variants } if let [only] = &variants[..] => {
                vec![0_u64.into(), only.input.as_ref().map(|input| input.initial.clone()).unwrap_or_default()].into()
            }
            _ => self.draft_of_parts().unwrap_or_default(),
        }
    }

    /// The draft in which each part is as it starts, if the value has parts.
    fn draft_of_parts(&self) -> Option<Value> {
        match &self.control {
            Control::Group { fields } => Some(fields.iter().map(|field| field.input.initial.clone()).collect()),
            Control::Tuple { parts } => Some(parts.iter().map(|part| part.initial.clone()).collect()),
            Control::List { .. } | Control::Map { .. } => Some(Vec::new().into()),
            _ => None,
        }
    }

    /// The draft that shows `value`, if it is of this input's type.
    fn draft_of(&self, value: &Value) -> Option<Value> {
        match (&self.control, value) {
            (_, Value::Null) if self.is_nullable => Some(self.empty_draft()),
            (Control::Text, Value::String(_))
            | (Control::Checkbox, Value::Bool(_))
            | (Control::Nothing, Value::Null) => Some(value.clone()),
            (Control::Integer | Control::Number, Value::Number(_)) | (Control::Json, _) => {
                Some(value.to_string().into())
            }
            (Control::Choice { variants }, _) => variants
                .iter()
                .zip(0_u64..)
                .find_map(|(variant, index)| Some(vec![index.into(), variant.draft_of(value)?].into())),
            (Control::Group { fields }, Value::Object(object)) => {
                let is_named = |key: &str| fields.iter().any(|field| field.name.as_deref() == Some(key));
                let draft = |Field { name, input }: &Field| match name {
                    Some(name) => object.get(name).map_or(Some(input.initial.clone()), |part| input.draft_of(part)),
                    None => input.draft_of(&without(object, is_named)),
                };
                fields.iter().map(draft).collect()
            }
            (Control::Tuple { parts }, Value::Array(values)) if parts.len() == values.len() => {
                parts.iter().zip(values.iter()).map(|(part, value)| part.draft_of(value)).collect()
            }
            (Control::List { item }, Value::Array(values)) => values.iter().map(|value| item.draft_of(value)).collect(),
            (Control::Map { value: input }, Value::Object(entries)) => entries
                .iter()
                .map(|(key, value)| Some(vec![key.clone().into(), input.draft_of(value)?].into()))
                .collect(),
            _ => None,
        }
    }

    /// The value that a draft means.
    pub fn read(&self, draft: &Value) -> Result<Value, Problem> {
        Ok(self.read_part(draft)?.unwrap_or_default())
    }

    /// `None` for a field that is left out.
    pub(super) fn read_part(&self, draft: &Value) -> Result<Option<Value>, Problem> {
        let is_empty = *draft == Value::Null || draft.as_str().is_some_and(|typed| typed.trim().is_empty());
        if is_empty && self.is_optional {
            return Ok(self.is_nullable.then_some(Value::Null));
        }
        let value = match (&self.control, draft) {
            (Control::Nothing, _) => Value::Null,
            // Its author has said what to do without it, so an empty text is a choice and no oversight.
            (Control::Text, Value::String(_)) if self.default.is_some() => draft.clone(),
            (Control::Choice { .. }, _) if is_empty => return Err(Problem::new("choose one")),
            _ if is_empty => return Err(Problem::new("this must not be empty")),
            (Control::Text, Value::String(_)) | (Control::Checkbox, Value::Bool(_)) => draft.clone(),
            (Control::Integer | Control::Number | Control::Json, Value::String(typed)) => self.parse(typed)?,
            (_, Value::Array(drafts)) => self.read_parts(drafts)?,
            _ => return Err(malformed()),
        };
        self.check(value).map(Some)
    }

    pub(super) fn parse(&self, json: &str) -> Result<Value, Problem> {
        json.parse().map_err(|_| Problem::new(format!("expected {}", self.type_name())))
    }

    pub(super) fn check(&self, value: Value) -> Result<Value, Problem> {
        // A schema that points elsewhere cannot be checked alone, and is left to the check of the whole answer.
        match crate::schema::compile(&self.schema).map(|check| check(&value)) {
            Ok(Err(error)) => Err(Problem::new(error.to_string())),
            _ => Ok(value),
        }
    }

    fn read_parts(&self, drafts: &[Value]) -> Result<Value, Problem> {
        let read_at = |index: usize, input: &Input| input.read(&drafts[index]).map_err(|it| it.inside(index, None));
        match &self.control {
            Control::Choice { variants } if let [index, draft] = drafts => {
                let variant = index.as_u64().and_then(|index| variants.get(index as usize)).ok_or_else(malformed)?;
                variant.read(draft).map_err(|problem| problem.inside(1, None))
            }
            Control::Group { fields } if fields.len() == drafts.len() => {
                let read = |(index, (field, draft)): (usize, (&Field, &Value))| {
                    field.input.read_part(draft).map_err(|problem| problem.inside(index, field.name.as_deref()))
                };
                let values = fields.iter().zip(drafts).enumerate().map(read).collect::<Result<Vec<_>, _>>()?;
                Ok(assemble(fields, values))
            }
            Control::Tuple { parts } if parts.len() == drafts.len() => {
                parts.iter().enumerate().map(|(index, part)| read_at(index, part)).collect()
            }
            Control::List { item } => (0..drafts.len()).map(|index| read_at(index, item)).collect(),
            Control::Map { value } => read_entries(value, drafts),
            _ => Err(malformed()),
        }
    }
}

fn read_entries(input: &Input, drafts: &[Value]) -> Result<Value, Problem> {
    let mut keys = std::collections::HashSet::new();
    let mut entries = Vec::new();
    for (index, entry) in drafts.iter().enumerate() {
        let Some([Value::String(key), draft]) = entry.as_array() else { return Err(malformed()) };
        if !keys.insert(key) {
            return Err(Problem::new(format!("the key {key:?} is given twice")).inside(0, None).inside(index, None));
        }
        let value = input.read(draft).map_err(|problem| problem.inside(1, Some(key)).inside(index, None))?;
        entries.push((key.clone(), value));
    }
    Ok(Value::object(entries))
}

fn entries_of(value: Option<Value>) -> Vec<(Str, Value)> {
    value.as_ref().and_then(Value::as_object).map(|object| object.to_vec()).unwrap_or_default()
}

/// The object that has `values` for its `fields`.
pub(super) fn assemble(fields: &[Field], values: Vec<Option<Value>>) -> Value {
    let entries = fields.iter().zip(values).flat_map(|(field, value)| match &field.name {
        Some(name) => value.map(|value| (name.clone(), value)).into_iter().collect(),
        None => entries_of(value),
    });
    Value::object(entries)
}

impl Variant {
    fn draft_of(&self, value: &Value) -> Option<Value> {
        let inner = match &self.tagging {
            Tagging::Constant(constant) => return (constant == value).then_some(Value::Null),
            Tagging::Internal(tag) if value.get(tag)?.as_str()? == self.name => {
                without(value.as_object()?, |key| key == tag)
            }
            Tagging::Internal(_) => return None,
            Tagging::External => value.get(&self.name)?.clone(),
            Tagging::Untagged => value.clone(),
        };
        self.input.as_ref().map_or(Some(Value::Null), |input| input.draft_of(&inner))
    }

    fn read(&self, draft: &Value) -> Result<Value, Problem> {
        let inner = self.input.as_ref().map(|input| input.read(draft)).transpose()?;
        Ok(match &self.tagging {
            Tagging::Constant(constant) => constant.clone(),
            Tagging::Internal(tag) => {
                Value::object([(tag.clone(), self.name.as_str().into())].into_iter().chain(entries_of(inner)))
            }
            Tagging::External => Value::object([(self.name.as_str(), inner.unwrap_or_default())]),
            Tagging::Untagged => inner.unwrap_or_default(),
        })
    }
}
