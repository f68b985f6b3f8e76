//! [`Value`] to Rust values, with errors that name the field.

use super::{Number, Repr, Value, ValueError};
use crate::Str;
use serde_core::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde_core::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_core::forward_to_deserialize_any;

type Decoded<T> = Result<T, ValueError>;

impl Value {
    /// Reads this as a `T`, as `serde_json` would read its text.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Decoded<T> {
        T::deserialize(Decoder(self))
    }
}

struct Decoder<'a>(&'a Value);

impl<'de> Deserializer<'de> for Decoder<'de> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(Number(Repr::Unsigned(number))) => visitor.visit_u64(*number),
            Value::Number(Number(Repr::Negative(number))) => visitor.visit_i64(*number),
            Value::Number(Number(Repr::Float(number))) => visitor.visit_f64(*number),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Object(object) => visitor.visit_map(Entries(object)),
            Value::Array(items) => {
                let mut source = Items { items, taken: 0 };
                let decoded = visitor.visit_seq(&mut source)?;
                if source.taken < items.len() {
                    return Err(ValueError::invalid_length(items.len(), &"fewer items"));
                }
                Ok(decoded)
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if matches!(self.0, Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match self.0 {
            Value::String(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            Value::Object(object) if object.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Entries(object)))
            }
            other => Err(ValueError::new(format_args!("expected a variant's name, found {}", other.kind()))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier
    }
}

struct Items<'a> {
    items: &'a [Value],
    taken: usize,
}

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = ValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let index = self.taken;
        let Some(item) = self.items.get(index) else { return Ok(None) };
        self.taken += 1;
        seed.deserialize(Decoder(item)).map(Some).map_err(|error| error.in_item(index))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len() - self.taken)
    }
}

/// The entries whose values have not been taken yet.
struct Entries<'a>(&'a [(Str, Value)]);

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        self.0.first().map(|(key, _)| seed.deserialize(Key(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<S::Value> {
        let (key, value) = self.0.split_off_first().ok_or_else(|| ValueError::new("a value has no key"))?;
        seed.deserialize(Decoder(value)).map_err(|error| error.in_field(key))
    }
}

/// An object's key, which may spell a number or a boolean.
struct Key<'a>(&'a str);

macro_rules! spelled {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            let mut spelled = serde_json::Deserializer::from_str(self.0);
            let key = spelled.$method(visitor).and_then(|key| spelled.end().map(|()| key));
            key.map_err(|error| ValueError::new(error).in_field(self.0))
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    spelled! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 deserialize_f32 deserialize_f64
    }

    forward_to_deserialize_any! {
        char str string bytes byte_buf option unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}
