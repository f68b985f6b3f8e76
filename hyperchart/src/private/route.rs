//! From a selector's Rust fields to steps through JSON.
//!
//! A template's holes are checked here, and not by rustc, whose errors could not quote the hole.

use super::message::{Message, distance, same};
use super::{Field, Shape, Shaped, Wire};
use crate::Str;
use crate::model::chart::{List, Step};

/// The part of a selector that has not been followed yet.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    /// Comes before the fields: the way to a pattern's binding or an actor's parameter.
    first: Option<(&'a str, Wire)>,
    shape: &'static Shape,
    fields: &'a [&'a str],
}

/// The way to `first`, which has the type `shape`, and on through its `fields`.
pub const fn route<'a>(first: Option<(&'a str, Wire)>, shape: &'static Shape, fields: &'a [&'a str]) -> Route<'a> {
    Route { first, shape, fields }
}

impl<'a> Route<'a> {
    /// Takes one step. It stops early at a field that does not exist.
    const fn advance(&mut self) -> Option<(&'a str, Wire)> {
        if self.first.is_some() {
            return self.first.take();
        }
        let [name, rest @ ..] = self.fields else { return None };
        let Some(field) = self.shape.field(name) else { return None };
        (self.shape, self.fields) = (field.shape, rest);
        Some((name, field.wire))
    }

    /// Whether a later step picks one key, so that it does not matter which others are beside it.
    const fn reaches_key(mut self) -> bool {
        while let Some((_, wire)) = self.advance() {
            if matches!(wire, Wire::Key(_) | Wire::Optional(_)) {
                return true;
            }
        }
        false
    }

    /// Its `N` steps, which are right if [`expect_route`] accepts it.
    pub const fn steps<const N: usize>(mut self) -> [Step; N] {
        let mut steps = [const { Step::Inline }; N];
        let mut at = 0;
        while let Some((_, wire)) = self.advance() {
            let step = match wire {
                Wire::Key(key) => Step::Field(Str::new_static(key)),
                Wire::Optional(key) => Step::Optional(Str::new_static(key)),
                Wire::Flattened(Some(others)) if !self.reaches_key() => Step::Without(List::Static(others)),
                _ => Step::Inline,
            };
            // A `const fn` cannot drop a `Step`.
            std::mem::forget(std::mem::replace(&mut steps[at], step));
            at += 1;
        }
        steps
    }

    /// The type that it leads to.
    pub const fn end(mut self) -> &'static Shape {
        while self.advance().is_some() {}
        self.shape
    }
}

/// Refuses a route that JSON cannot follow. An error starts with `place`.
#[track_caller]
pub const fn expect_route<'a>(route: Route<'a>, place: &str) -> Route<'a> {
    let (mut rest, mut flattened) = (route, None);
    while let Some((name, wire)) = rest.advance() {
        match wire {
            Wire::Key(_) | Wire::Optional(_) => flattened = None,
            Wire::Flattened(None) => flattened = Some(name),
            Wire::Transparent | Wire::Flattened(Some(_)) => {}
            Wire::Sometimes(_) => {
                let why = "`: `skip_serializing_if` may leave it out of the JSON; remove that, or make it an `Option`";
                Message::new(&[place, "cannot select `", name, why]).raise()
            }
            Wire::Hidden(attribute) => {
                let why = ")]` hides or reshapes it in the JSON; pass the value that holds it whole";
                Message::new(&[place, "cannot select `", name, "`: `#[serde(", attribute, why]).raise()
            }
        }
    }
    if let [name, ..] = rest.fields {
        no_such_field(rest.shape, name, place).raise();
    }
    if let Some(name) = flattened {
        let why = "` whole: `#[serde(flatten)]` on an `Option`, or on several fields, hides which keys are its own; \
                   select a field in it, or pass the value that holds it";
        Message::new(&[place, "cannot select `", name, why]).raise();
    }
    route
}

const fn no_such_field(shape: &Shape, name: &str, place: &str) -> Message {
    let (mut listing, mut joint) =
        (Message::new(&[place, "there is no field `", name, "` in ", shape.name]), "; it has `");
    let start = listing;
    let (mut fewest_edits, mut nearest) = (name.len() / 3 + 2, None);
    let mut fields = shape.fields;
    while let [Field { name: known, .. }, rest @ ..] = fields {
        let edits = distance(name, known);
        if edits < fewest_edits && edits < name.len() {
            (fewest_edits, nearest) = (edits, Some(*known));
        }
        (listing, joint, fields) = (listing.and(&[joint, known, "`"]), ", `", rest);
    }
    if let Some(nearest) = nearest { start.and(&["; did you mean `", nearest, "`?"]) } else { listing }
}

/// Refuses the hole `{hole}` if its value has no plain text form.
#[track_caller]
pub const fn expect_text(shape: &Shape, place: &str, hole: &str) {
    if !shape.text {
        let rule = ", but a hole takes text, a number, a bool or a unit-only enum; write `{";
        let message = Message::new(&[place, "this is ", shape.name, rule, hole, ":json}`"]);
        if same(shape.name, <Option<()>>::SHAPE.name) {
            message.and(&[" or `{", hole, ".unwrap_or(…)}`"]).raise();
        }
        message.raise();
    }
}

/// The key for the field `name` in a struct literal.
#[track_caller]
pub const fn key(shape: &Shape, name: &str) -> Str {
    if shape.tagged {
        let why = " in a chart: `#[serde(tag)]` adds a key to it; build the value in a `fn` state";
        Message::new(&["cannot build ", shape.name, why]).raise();
    }
    match shape.field(name) {
        Some(field) => literal_key(name, field.wire),
        None => no_such_field(shape, name, "").raise(),
    }
}

/// The key for a field of a literal, which must have one to itself.
#[track_caller]
pub const fn literal_key(name: &str, wire: Wire) -> Str {
    match wire {
        Wire::Key(key) | Wire::Optional(key) | Wire::Sometimes(key) => Str::new_static(key),
        Wire::Transparent | Wire::Flattened(_) | Wire::Hidden(_) => {
            let why = "` in a chart: its serde attributes change how it is written; build the value in a `fn` state";
            Message::new(&["cannot set `", name, why]).raise()
        }
    }
}
