//! The wire names of an `#[events]` enum.

use super::Wire;
use super::message::{Message, contains, same};
use crate::Str;
use serde::de::{Deserialize, Deserializer, Error, IgnoredAny};
use std::collections::BTreeMap;

/// An enum whose variants are events.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an enum of events",
    label = "`match` needs one",
    note = "put `#[hyperchart::events]` on the enum"
)]
pub trait Events {
    /// Every variant.
    const VARIANTS: &'static [Variant];
}

/// One variant of an [`Events`] enum.
pub struct Variant {
    /// Its name in Rust.
    pub name: &'static str,
    /// A pattern that matches it.
    pub pattern: &'static str,
    /// Its event's name.
    pub event: &'static str,
    /// Where each of its fields is in the event's output.
    pub fields: &'static [(&'static str, Wire)],
}

/// The variant called `name`, which rustc has already seen to exist.
pub const fn variant(variants: &'static [Variant], name: &str) -> &'static Variant {
    find(variants, name).expect("this is not a variant of the enum")
}

const fn find(mut variants: &'static [Variant], name: &str) -> Option<&'static Variant> {
    while let [variant, rest @ ..] = variants {
        if same(variant.name, name) {
            return Some(variant);
        }
        variants = rest;
    }
    None
}

/// Refuses a `match` whose `arms` miss a variant. A misspelt arm is left to rustc.
#[track_caller]
pub const fn expect_all(mut variants: &'static [Variant], arms: &[&str]) {
    let mut unchecked = arms;
    while let [arm, rest @ ..] = unchecked {
        if find(variants, arm).is_none() {
            return;
        }
        unchecked = rest;
    }
    let (mut message, mut is_missing) = (Message::new(&["this `match` misses a variant; add "]), false);
    while let [variant, rest @ ..] = variants {
        if !contains(arms, variant.name) {
            message = message.and(&[if is_missing { " and `" } else { "`" }, variant.pattern, " => …`"]);
            is_missing = true;
        }
        variants = rest;
    }
    if is_missing {
        message.raise();
    }
}

impl Variant {
    /// Its event's name, for a table.
    pub const fn event(&self) -> Str {
        Str::new_static(self.event)
    }

    /// Where its field `name` is.
    pub const fn field(&self, name: &str) -> Wire {
        let mut fields = self.fields;
        while let [(field, wire), rest @ ..] = fields {
            if same(field, name) {
                return *wire;
            }
            fields = rest;
        }
        panic!("this is not a field of the variant")
    }
}

/// Reads a unit variant's output. Agents and forms often send `null` or `{}` for nothing.
pub fn no_output<'de, D: Deserializer<'de>>(output: D) -> Result<(), D::Error> {
    match Option::<BTreeMap<String, IgnoredAny>>::deserialize(output) {
        Ok(fields) if fields.as_ref().is_none_or(BTreeMap::is_empty) => Ok(()),
        _ => Err(D::Error::custom("this event carries no output")),
    }
}
