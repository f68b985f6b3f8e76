//! The JSON value that flows through a run.
//!
//! `serde_json::Value` changes its key order and its numbers with features that any crate in a
//! build may switch on. A log must mean the same in every build, so runs use this type: keys keep
//! their written order, `i64` and `u64` are exact, and a clone never copies the content.

mod decode;
mod encode;
mod error;
#[cfg(feature = "json-schema")]
mod schema;
mod text;

use crate::Str;
use std::collections::HashMap;
use std::sync::Arc;

pub use error::ValueError;
pub use text::write_json;

/// How deep a value may nest. A log line adds a few levels, and must stay readable.
pub const MAX_DEPTH: usize = 100;

/// An immutable JSON value. `Display` gives compact JSON, and `{:#}` indents it.
#[derive(Clone, Default, PartialEq)]
pub enum Value {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A finite number.
    Number(Number),
    /// Text.
    String(Str),
    /// A list.
    Array(Arc<[Value]>),
    /// Keys and values.
    Object(Object),
}

/// A finite number. Numbers that print alike are equal, so `1.0` is `1`.
#[derive(Clone, Copy, PartialEq)]
pub struct Number(Repr);

#[derive(Clone, Copy, PartialEq)]
enum Repr {
    Unsigned(u64),
    Negative(i64),
    Float(f64),
}

impl Number {
    /// `None` for NaN and the infinities, which JSON cannot hold.
    pub fn from_f64(float: f64) -> Option<Self> {
        if !float.is_finite() {
            return None;
        }
        // Go by the printed digits, so that writing a number and reading it back changes nothing.
        let whole = (float.fract() == 0.0).then(|| Self::from_digits(ryu_js::Buffer::new().format_finite(float)));
        Some(whole.flatten().unwrap_or(Self(Repr::Float(float))))
    }

    fn from_digits(digits: &str) -> Option<Self> {
        digits.parse::<u64>().map(Self::from).or_else(|_| digits.parse::<i64>().map(Self::from)).ok()
    }

    /// The number, if it is a whole one from 0 to `u64::MAX`.
    pub fn as_u64(self) -> Option<u64> {
        if let Repr::Unsigned(number) = self.0 { Some(number) } else { None }
    }

    /// The nearest `f64`.
    pub fn as_f64(self) -> f64 {
        match self.0 {
            Repr::Unsigned(number) => number as f64,
            Repr::Negative(number) => number as f64,
            Repr::Float(number) => number,
        }
    }
}

impl From<u64> for Number {
    fn from(number: u64) -> Self {
        Self(Repr::Unsigned(number))
    }
}

impl From<u32> for Number {
    fn from(number: u32) -> Self {
        u64::from(number).into()
    }
}

impl From<i64> for Number {
    fn from(number: i64) -> Self {
        Self(u64::try_from(number).map_or(Repr::Negative(number), Repr::Unsigned))
    }
}

/// Distinct keys, in the order in which they were written. Equality ignores that order.
#[derive(Clone, Default)]
pub struct Object(Arc<[(Str, Value)]>);

/// Up to this many keys, comparing each with each beats hashing them.
const FEW_KEYS: usize = 16;

impl Object {
    /// Each of `items` under its index, from `"0"`.
    pub fn by_index(items: &[Value]) -> Self {
        Self(items.iter().enumerate().map(|(at, item)| (smol_str::format_smolstr!("{at}"), item.clone())).collect())
    }

    /// The value under `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }
}

impl std::ops::Deref for Object {
    type Target = [(Str, Value)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

fn are_few_and_distinct(entries: &[(Str, Value)]) -> bool {
    let repeats = |at: usize| entries[..at].iter().any(|(key, _)| *key == entries[at].0);
    entries.len() <= FEW_KEYS && !(1..entries.len()).any(repeats)
}

impl<const N: usize> From<[(Str, Value); N]> for Object {
    fn from(entries: [(Str, Value); N]) -> Self {
        if are_few_and_distinct(&entries) { Self(entries.into()) } else { Vec::from(entries).into() }
    }
}

/// A repeated key keeps its first place and its last value.
impl From<Vec<(Str, Value)>> for Object {
    fn from(entries: Vec<(Str, Value)>) -> Self {
        if are_few_and_distinct(&entries) {
            return Self(entries.into());
        }
        let mut places = HashMap::with_capacity(entries.len());
        let mut distinct: Vec<(Str, Value)> = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            let place = *places.entry(key.clone()).or_insert(distinct.len());
            match distinct.get_mut(place) {
                Some(earlier) => earlier.1 = value,
                None => distinct.push((key, value)),
            }
        }
        Self(distinct.into())
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Object {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value)).collect::<Vec<_>>().into()
    }
}

impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if self.len() <= FEW_KEYS {
            return self.iter().all(|(key, value)| other.get(key) == Some(value));
        }
        let theirs: HashMap<_, _> = other.iter().map(|(key, value)| (key, value)).collect();
        self.iter().all(|(key, value)| theirs.get(key) == Some(&value))
    }
}

impl Value {
    /// An object with these entries.
    pub fn object<K: Into<Str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Object(entries.into_iter().collect())
    }

    /// The value under `key`, if this is an object that has one.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_object()?.get(key)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<Number> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    /// The number, if this is a whole one from 0 to `u64::MAX`.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_number()?.as_u64()
    }

    /// The items, if this is an array.
    pub fn as_array(&self) -> Option<&[Value]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    /// The entries, if this is an object.
    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// A string as it is; anything else as compact JSON.
    pub fn to_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), str::to_owned)
    }

    /// What this is, for a message: "a string", "an array".
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }

    /// Whether arrays and objects nest more than `depth` levels here.
    pub(crate) fn nests_deeper_than(&self, depth: usize) -> bool {
        match self {
            Self::Array(items) => depth == 0 || items.iter().any(|item| item.nests_deeper_than(depth - 1)),
            Self::Object(object) => depth == 0 || object.iter().any(|(_, item)| item.nests_deeper_than(depth - 1)),
            _ => false,
        }
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::Array(items.into_iter().collect())
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

value_from!(bool => Bool, u32 => Number, u64 => Number, i64 => Number, &str => String, String => String, Str => String);
value_from!(Object => Object, Vec<Value> => Array);
