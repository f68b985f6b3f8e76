//! A form as a flat list of values to type, for a terminal.

use super::draft::assemble;
use super::{Control, Input, Problem};
use hyperchart::Value;

/// One value for a person to type.
#[derive(Clone, Debug)]
pub struct Prompt {
    /// Its name, after those of the objects that it is in.
    pub label: String,
    input: Input,
}

impl Input {
    /// The fields of its required objects, or else the value as a whole.
    pub fn prompts(&self) -> Vec<Prompt> {
        let mut prompts = Vec::new();
        self.walk(None, &mut |label, input| {
            prompts.push(Prompt { label: label.unwrap_or("output".into()), input: input.clone() });
            None
        });
        prompts
    }

    /// The whole value, from what [`Prompt::read`] gave for each of its [prompts](Self::prompts).
    pub fn assemble(&self, values: impl IntoIterator<Item = Option<Value>>) -> Value {
        let mut values = values.into_iter();
        self.walk(None, &mut |_, _| values.next().flatten()).unwrap_or_default()
    }

    fn walk(
        &self,
        label: Option<String>,
        ask: &mut impl FnMut(Option<String>, &Self) -> Option<Value>,
    ) -> Option<Value> {
        let fields = match &self.control {
            Control::Group { fields } if !self.is_optional && self.default.is_none() => fields,
            _ => return ask(label, self),
        };
        let values = fields.iter().map(|field| {
            let name = field.name.as_deref().unwrap_or("other fields");
            field.input.walk(Some(label.as_ref().map_or(name.into(), |outer| format!("{outer}.{name}"))), ask)
        });
        Some(assemble(fields, values.collect()))
    }
}

impl Prompt {
    /// What the chart's author says of it.
    pub fn description(&self) -> Option<&str> {
        self.input.description.as_deref()
    }

    /// Whether it is a list of texts, typed one on each line.
    pub fn is_list(&self) -> bool {
        matches!(&self.input.control, Control::List { item } if item.is_text())
    }

    /// What to type for "nothing" where typing nothing means a default that is something.
    fn word_for_nothing(&self) -> Option<&'static str> {
        match self.input.default.as_ref()? {
            Value::Null => None,
            _ if self.input.is_nullable => Some("null"),
            Value::Array(items) if self.is_list() && !items.is_empty() => Some("[]"),
            Value::String(text) if matches!(self.input.control, Control::Text) && !text.is_empty() => Some("\"\""),
            _ => None,
        }
    }

    /// What to type, as in `integer, default 3`.
    pub fn hint(&self) -> String {
        let kind = if self.is_list() { "one on each line".into() } else { self.input.type_name() };
        match (&self.input.default, self.word_for_nothing()) {
            (Some(default), Some(word)) => format!("{kind}, default {default}, {word} for none"),
            (Some(default), None) => format!("{kind}, default {default}"),
            (None, _) if self.input.is_optional => format!("{kind}, optional"),
            (None, _) => kind,
        }
    }

    /// The shape of the JSON to type, if the value has parts.
    pub fn shape(&self) -> Option<String> {
        (!self.is_list() && self.input.type_name().starts_with("JSON")).then(|| self.input.sketch())
    }

    /// The value that `typed` means, or `None` if the field is left out.
    pub fn read(&self, typed: &str) -> Result<Option<Value>, Problem> {
        let input = &self.input;
        let is_boolean = input.type_name() == "true|false";
        let value = match typed.trim().to_ascii_lowercase().as_str() {
            "" if input.default.is_some() => return Ok(input.default.clone()),
            "" if matches!(input.control, Control::Checkbox) => input.parse(typed)?,
            "" => return input.read_part(&input.initial),
            word if Some(word) == self.word_for_nothing() => return input.parse(word).map(Some),
            _ if self.is_list() => typed.lines().filter(|line| !line.trim().is_empty()).map(Value::from).collect(),
            _ if input.is_text() => typed.into(),
            "y" | "yes" if is_boolean => true.into(),
            "n" | "no" if is_boolean => false.into(),
            _ => input.parse(typed)?,
        };
        if value == Value::Null && input.is_nullable { Ok(Some(value)) } else { input.check(value).map(Some) }
    }
}
