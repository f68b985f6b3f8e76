//! Rust values to [`Value`]. `serde_json` would write NaN as `null`; this names the field instead.

use super::{Number, Value, ValueError};
use crate::Str;
use serde_core::ser::{self, Serialize};

type Encoded<T = Value> = Result<T, ValueError>;

impl Value {
    /// The JSON form of `source`, as `serde_json` lays it out.
    pub fn encode<T: Serialize + ?Sized>(source: &T) -> Encoded {
        source.serialize(Encoder)
    }
}

struct Encoder;

macro_rules! widened {
    ($wide:ty: $($method:ident $narrow:ty),*) => {$(
        fn $method(self, source: $narrow) -> Encoded {
            Ok(<$wide>::from(source).into())
        }
    )*};
}

fn too_wide(number: impl std::fmt::Display) -> ValueError {
    ValueError::new(format_args!("{number} does not fit in 64 bits; store it as a string"))
}

impl ser::Serializer for Encoder {
    type Ok = Value;
    type Error = ValueError;
    type SerializeSeq = Items;
    type SerializeTuple = Items;
    type SerializeTupleStruct = Items;
    type SerializeTupleVariant = Items;
    type SerializeMap = Entries;
    type SerializeStruct = Entries;
    type SerializeStructVariant = Entries;

    widened!(i64: serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64);
    widened!(u64: serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64);
    widened!(Value: serialize_bool bool, serialize_str &str);
    widened!(String: serialize_char char);

    fn serialize_i128(self, number: i128) -> Encoded {
        let narrow = u64::try_from(number).map(Value::from).or_else(|_| i64::try_from(number).map(Value::from));
        narrow.map_err(|_| too_wide(number))
    }

    fn serialize_u128(self, number: u128) -> Encoded {
        u64::try_from(number).map(Value::from).map_err(|_| too_wide(number))
    }

    fn serialize_f32(self, number: f32) -> Encoded {
        // Through its digits, so that 0.1 stays 0.1 and does not become 0.10000000149011612.
        self.serialize_f64(number.to_string().parse().map_err(ValueError::new)?)
    }

    fn serialize_f64(self, number: f64) -> Encoded {
        let finite = Number::from_f64(number).map(Value::Number);
        finite.ok_or_else(|| ValueError::new(format_args!("{number} cannot be stored as JSON")))
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Encoded {
        self.collect_seq(bytes)
    }

    fn serialize_none(self) -> Encoded {
        Ok(Value::Null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, inner: &T) -> Encoded {
        Value::encode(inner)
    }

    fn serialize_unit(self) -> Encoded {
        Ok(Value::Null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Encoded {
        Ok(Value::Null)
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Encoded {
        Ok(variant.into())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, inner: &T) -> Encoded {
        Value::encode(inner)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        inner: &T,
    ) -> Encoded {
        Ok(tagged(Some(variant), Value::encode(inner).map_err(|error| error.in_field(variant))?))
    }

    fn serialize_seq(self, len: Option<usize>) -> Encoded<Items> {
        Ok(Items { items: Vec::with_capacity(len.unwrap_or(0)), variant: None })
    }

    fn serialize_tuple(self, len: usize) -> Encoded<Items> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_struct(self, _: &'static str, len: usize) -> Encoded<Items> {
        self.serialize_seq(Some(len))
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Encoded<Items> {
        Ok(Items { items: Vec::new(), variant: Some(variant) })
    }

    fn serialize_map(self, _: Option<usize>) -> Encoded<Entries> {
        Ok(Entries::default())
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Encoded<Entries> {
        Ok(Entries { holds_json_text: name.starts_with("$serde_json::private::"), ..Entries::default() })
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, variant: &'static str, _: usize) -> Encoded<Entries> {
        Ok(Entries { variant: Some(variant), ..Entries::default() })
    }
}

fn tagged(variant: Option<&'static str>, content: Value) -> Value {
    match variant {
        Some(variant) => Value::object([(variant, content)]),
        None => content,
    }
}

struct Items {
    items: Vec<Value>,
    variant: Option<&'static str>,
}

macro_rules! items {
    ($($shape:ident $method:ident),*) => {$(
        impl ser::$shape for Items {
            type Ok = Value;
            type Error = ValueError;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Encoded<()> {
                self.items.push(Value::encode(item).map_err(|error| error.in_item(self.items.len()))?);
                Ok(())
            }

            fn end(self) -> Encoded {
                Ok(tagged(self.variant, self.items.into()))
            }
        }
    )*};
}

items!(SerializeSeq serialize_element, SerializeTuple serialize_element);
items!(SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field);

#[derive(Default)]
struct Entries {
    entries: Vec<(Str, Value)>,
    next_key: Str,
    variant: Option<&'static str>,
    /// `serde_json` hands over a `RawValue` or an exact `Number` as a struct with one text field.
    holds_json_text: bool,
}

impl Entries {
    fn push(&mut self, key: Str, value: Encoded) -> Encoded<()> {
        let value = value.map_err(|error| error.in_field(&key))?;
        self.entries.push((key, value));
        Ok(())
    }

    fn finish(self) -> Encoded {
        match self.entries.as_slice() {
            [(_, Value::String(json))] if self.holds_json_text => json.parse().map_err(ValueError::new),
            _ => Ok(tagged(self.variant, Value::Object(self.entries.into()))),
        }
    }
}

impl ser::SerializeMap for Entries {
    type Ok = Value;
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Encoded<()> {
        self.next_key = match Value::encode(key)? {
            Value::String(text) => text,
            scalar @ (Value::Number(_) | Value::Bool(_)) => scalar.to_string().into(),
            other => return Err(ValueError::new(format_args!("a map's key must be text, not {}", other.kind()))),
        };
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Encoded<()> {
        let key = std::mem::take(&mut self.next_key);
        self.push(key, Value::encode(value))
    }

    fn end(self) -> Encoded {
        self.finish()
    }
}

macro_rules! fields {
    ($($shape:ident),*) => {$(
        impl ser::$shape for Entries {
            type Ok = Value;
            type Error = ValueError;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Encoded<()> {
                self.push(Str::new_static(key), Value::encode(value))
            }

            fn end(self) -> Encoded {
                self.finish()
            }
        }
    )*};
}

fields!(SerializeStruct, SerializeStructVariant);
