//! Values to and from JSON text, through `serde_json`.

use super::{Number, Object, Repr, Value};
use crate::Str;
use serde_core::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_core::{Serialize, Serializer};
use std::{fmt, io};

/// Appends `value` as compact JSON, with numbers printed as ECMAScript prints them.
pub fn write_json<T: Serialize + ?Sized>(out: &mut Vec<u8>, value: &T) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(out, ShortestFloats))
}

struct ShortestFloats;

impl serde_json::ser::Formatter for ShortestFloats {
    fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, float: f64) -> io::Result<()> {
        out.write_all(ryu_js::Buffer::new().format_finite(float).as_bytes())
    }
}

impl std::str::FromStr for Value {
    type Err = serde_json::Error;

    fn from_str(json: &str) -> Result<Self, Self::Err> {
        serde_json::from_str(json)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        if out.alternate() { serde_json::to_writer_pretty(&mut json, self) } else { write_json(&mut json, self) }
            .map_err(|_| fmt::Error)?;
        out.write_str(str::from_utf8(&json).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self}")
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::Object(self.clone()).fmt(out)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Number(Number(Repr::Unsigned(number))) => out.serialize_u64(*number),
            Self::Number(Number(Repr::Negative(number))) => out.serialize_i64(*number),
            Self::Number(Number(Repr::Float(number))) => out.serialize_f64(*number),
            Self::String(text) => out.serialize_str(text),
            Self::Array(items) => out.collect_seq(items.iter()),
            Self::Object(object) => object.serialize(out),
        }
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(AnyValue)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        match Value::deserialize(source)? {
            Value::Object(object) => Ok(object),
            other => Err(de::Error::custom(format_args!("expected an object, found {}", other.kind()))),
        }
    }
}

/// With `arbitrary_precision`, `serde_json` passes a number's digits as a map with this one key.
const NUMBER_TOKEN: &str = "$serde_json::private::Number";

fn has_arbitrary_precision() -> bool {
    "1e999".parse::<serde_json::Number>().is_ok()
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Value, E> {
        Number::from_f64(number).map(Value::Number).ok_or_else(|| E::custom("number out of range"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element::<Value>()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut entries: Vec<(Str, Value)> = Vec::new();
        while let Some(entry) = source.next_entry()? {
            entries.push(entry);
        }
        match entries.as_slice() {
            [(key, Value::String(digits))] if key == NUMBER_TOKEN && has_arbitrary_precision() => {
                self.visit_f64(digits.parse().map_err(de::Error::custom)?)
            }
            _ => Ok(Value::Object(entries.into())),
        }
    }
}
