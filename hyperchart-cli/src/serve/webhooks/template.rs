//! Picks values out of a request's body, as `{pull_request.head.sha}` does.

use hyperchart::model::value::ValueError;
use hyperchart::{Str, Value};
use serde::Deserialize;
use std::str::FromStr;

/// Fields and indexes with dots between them. A dot alone is the whole body.
pub(super) struct FieldPath(String);

/// Text with holes.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Template(Vec<Piece>);

enum Piece {
    Text(String),
    Hole {
        path: FieldPath,
        /// Whether it ends in `:text`, so that it is text even if it is the whole template.
        as_text: bool,
    },
}

/// JSON in which each string is a template.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Shape {
    Constant(Value),
    Template(Template),
    Array(Vec<Shape>),
    Object(Vec<(Str, Shape)>),
}

impl FromStr for FieldPath {
    type Err = ValueError;

    fn from_str(path: &str) -> Result<Self, ValueError> {
        if path != "." && path.split('.').any(|step| step.is_empty() || step.contains(['{', '}', '[', ' ', ':'])) {
            return Err(ValueError::new(format!(
                "`{path}` is not a path such as pull_request.head.sha or commits.0.id"
            )));
        }
        Ok(Self(path.into()))
    }
}

impl FieldPath {
    pub fn find<'a>(&self, body: &'a Value) -> Option<&'a Value> {
        let step = |value: &'a Value, step: &str| match value.as_array() {
            Some(items) => items.get(step.parse::<usize>().ok()?),
            None => value.get(step),
        };
        self.0.split('.').filter(|step| !step.is_empty()).try_fold(body, step)
    }

    fn require<'a>(&self, body: &'a Value) -> Result<&'a Value, ValueError> {
        self.find(body).ok_or_else(|| ValueError::new(format!("the body has no `{}`", self.0)))
    }
}

impl TryFrom<String> for Template {
    type Error = ValueError;

    fn try_from(template: String) -> Result<Self, ValueError> {
        let (mut pieces, mut rest) = (Vec::new(), template.as_str());
        while let Some(at) = rest.find(['{', '}']) {
            let (text, from_brace) = rest.split_at(at);
            pieces.extend((!text.is_empty()).then(|| Piece::Text(text.into())));
            if from_brace.starts_with("{{") || from_brace.starts_with("}}") {
                pieces.push(Piece::Text(from_brace[..1].into()));
                rest = &from_brace[2..];
                continue;
            }
            let unmatched =
                || ValueError::new(format!("`{template}` has a brace with no partner; double it to keep it"));
            let (hole, after) =
                from_brace.strip_prefix('{').and_then(|hole| hole.split_once('}')).ok_or_else(unmatched)?;
            let as_text = hole.strip_suffix(":text");
            pieces.push(Piece::Hole { path: as_text.unwrap_or(hole).parse()?, as_text: as_text.is_some() });
            rest = after;
        }
        pieces.extend((!rest.is_empty()).then(|| Piece::Text(rest.into())));
        Ok(Self(pieces))
    }
}

impl Template {
    /// Only text, numbers and bools can fill a hole, so that no key is ever `pr-null`.
    pub fn text(&self, body: &Value) -> Result<String, ValueError> {
        let piece = |piece: &Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Hole { path, .. } => match path.require(body)? {
                value @ (Value::Null | Value::Array(_) | Value::Object(_)) => {
                    Err(ValueError::new(format!("the body's `{}` is {}, and not text", path.0, value.kind())))
                }
                value => Ok(value.to_text()),
            },
        };
        self.0.iter().map(piece).collect()
    }
}

impl TryFrom<Value> for Shape {
    type Error = ValueError;

    fn try_from(json: Value) -> Result<Self, ValueError> {
        let field = |(key, value): &(Str, Value)| Ok((key.clone(), value.clone().try_into()?));
        Ok(match &json {
            Value::String(text) => Self::Template(text.to_string().try_into()?),
            Value::Array(items) => Self::Array(items.iter().cloned().map(Self::try_from).collect::<Result<_, _>>()?),
            Value::Object(fields) => Self::Object(fields.iter().map(field).collect::<Result<_, ValueError>>()?),
            _ => Self::Constant(json),
        })
    }
}

impl Shape {
    /// A string that is one hole and nothing else gives that part of `body` as it is.
    pub fn value(&self, body: &Value) -> Result<Value, ValueError> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Template(template) => match &template.0[..] {
                [Piece::Hole { path, as_text: false }] => path.require(body).cloned(),
                _ => template.text(body).map(Value::from),
            },
            Self::Array(items) => items.iter().map(|item| item.value(body)).collect(),
            Self::Object(fields) => {
                let fields = fields.iter().map(|(key, field)| Ok((key.clone(), field.value(body)?)));
                fields.collect::<Result<Vec<_>, _>>().map(Value::object)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(shape: &str) -> Result<String, String> {
        let body: Value = r#"{"pr":{"number":7,"title":"{pr}","body":null},"commits":[{"id":"a1"}]}"#.parse().unwrap();
        let shape = Shape::try_from(shape.parse::<Value>().unwrap());
        shape.and_then(|shape| shape.value(&body)).map(|value| value.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_lone_hole_keeps_its_type_and_any_other_is_text() {
        let shape =
            r#"["{pr.number}", "{pr.number:text}", "{{{commits.0.id}}} é {pr.title}", "{pr.body}", {"a": true}]"#;
        assert_eq!(filled(shape).unwrap(), r#"[7,"7","{a1} é {pr}",null,{"a":true}]"#);
    }

    #[test]
    fn a_hole_that_is_malformed_or_has_nothing_to_fill_it_is_named() {
        for (shape, reason) in [
            ("{pr.head}", "has no `pr.head`"),
            ("pr-{pr.body}", "`pr.body` is null"),
            ("{commits[0]}", "is not a path"),
            ("{}", "is not a path"),
            ("{pr", "no partner"),
            ("pr}", "no partner"),
        ] {
            test_support::assert_has(&filled(&format!("{shape:?}")).unwrap_err(), reason);
        }
    }
}
