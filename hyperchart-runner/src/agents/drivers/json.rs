//! Reads the parts of a client's message that matter, and never fails on the rest.
//!
//! A line may be tens of megabytes, and may hold what JavaScript allows and Rust does not, such as half
//! of a surrogate pair where output was cut short. So values stay as text until they are asked for.

use serde::de::{Deserializer, Visitor};
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// A value, or nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Json<'a>(&'a str);

/// An object's fields; none if it was something else.
#[derive(Default)]
pub(super) struct Fields<'a>(BTreeMap<&'a str, &'a RawValue>);

impl<'a> Fields<'a> {
    pub fn parse(json: &'a str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        self.0.get(key).map(|value| Json(value.get())).unwrap_or_default()
    }

    /// The object under `key`.
    pub fn at(&self, key: &str) -> Self {
        self.get(key).fields()
    }

    /// The string under `key`; empty if there is none.
    pub fn text(&self, key: &str) -> String {
        self.get(key).text().unwrap_or_default()
    }

    /// The number under `key`; 0 if there is none.
    pub fn count(&self, key: &str) -> u64 {
        self.get(key).number().map_or(0, |number| number as u64)
    }

    /// Whether there is a value under `key` that is not null.
    pub fn has(&self, key: &str) -> bool {
        !matches!(self.get(key).raw(), "" | "null")
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.get(key).raw() == "true"
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Json<'a>)> {
        self.0.iter().map(|(key, value)| (*key, Json(value.get())))
    }
}

impl<'a> Json<'a> {
    /// As it was written; empty if it is absent.
    pub fn raw(self) -> &'a str {
        self.0
    }

    pub fn fields(self) -> Fields<'a> {
        Fields::parse(self.0)
    }

    pub fn number(self) -> Option<f64> {
        self.0.parse().ok()
    }

    pub fn text(self) -> Option<String> {
        serde_json::Deserializer::from_str(self.0).deserialize_bytes(Lossy).ok()
    }

    /// The objects in an array.
    pub fn items(self) -> Vec<Fields<'a>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.0).unwrap_or_default();
        items.into_iter().map(|item| Fields::parse(item.get())).collect()
    }

    /// A message's content: a string, or blocks of which only the text is kept.
    pub fn content(self) -> String {
        let block = |block: Fields<'_>| block.get("text").text().unwrap_or_else(|| format!("[{}]", block.text("type")));
        self.text().unwrap_or_else(|| self.items().into_iter().map(block).collect::<Vec<_>>().join("\n"))
    }
}

struct Lossy;

impl Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_whatever_javascript_put_in_it() {
        let deep = format!("{}{}", "[".repeat(500), "]".repeat(500));
        let line = format!(r#"{{"deep":{deep},"content":[{{"text":"cut \ud83d"}},{{"type":"image"}}],"n":7}}"#);
        let fields = Fields::parse(&line);
        assert_eq!(fields.get("content").content().replace('\u{fffd}', ""), "cut \n[image]");
        assert_eq!((fields.count("n"), fields.count("deep"), fields.get("deep").raw()), (7, 0, &*deep));
        assert_eq!(Fields::parse("not json").text("type"), "");
    }
}
