//! Builds the API's answers as [`Value`]s, which keep integers exact and share a run's data without copying it.

use hyperchart::log::StatePath;
use hyperchart::model::value::Number;
use hyperchart::{Object, Str, Value};

/// An object with these fields, less those that are `None`.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::inspector::json::present([$(($key, $crate::inspector::json::Field::field($value))),*])
    };
}

pub(super) use object;

pub(super) fn present<const N: usize>(fields: [(&'static str, Option<Value>); N]) -> Value {
    Value::object(fields.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

/// The fields of both objects.
pub(super) fn merged(first: &Value, second: &Value) -> Value {
    Value::object([first, second].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.iter().cloned()))
}

/// One of the runner's own types, which all encode.
pub(super) fn encoded(content: &impl serde::Serialize) -> Value {
    Value::encode(content).unwrap_or_default()
}

/// `text`, unless it is empty.
pub(super) fn said(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// What a program printed, without its colours and other codes for a terminal.
pub(super) fn plain(printed: &str) -> String {
    hyperchart_runner::internal::text::printable(printed).into_owned()
}

/// What [`object!`] takes.
pub(super) trait Field {
    fn field(self) -> Option<Value>;
}

macro_rules! fields {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl Field for $source {
            fn field(self) -> Option<Value> {
                let convert: fn(Self) -> Value = $convert;
                Some(convert(self))
            }
        }
    )*};
}

fields! {
    Value => |value| value,
    Object => Value::from,
    bool => Value::from,
    u64 => Value::from,
    u32 => |number| u64::from(number).into(),
    usize => |number| (number as u64).into(),
    f64 => |number| Number::from_f64(number).map_or(Value::Null, Value::Number),
    &str => |text| text.into(),
    String => Value::from,
    &Str => |text| text.clone().into(),
    &StatePath => |path| path.as_str().into(),
}

impl<T: Field> Field for Option<T> {
    fn field(self) -> Option<Value> {
        self?.field()
    }
}

impl<T: Field> Field for Vec<T> {
    fn field(self) -> Option<Value> {
        Some(self.into_iter().map(|item| item.field().unwrap_or_default()).collect())
    }
}
