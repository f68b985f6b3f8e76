//! How Rust fields look as JSON, so that selectors can follow serde's attributes.
//!
//! A template's holes are checked here too, and not by rustc: its errors could not quote the hole.

use super::message::{Message, distance, same};
use super::{Count, FilePath, Paths, Ty};
use crate::model::chart::Step;
use crate::{Str, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::path::PathBuf;

/// A type that selectors can look into.
#[diagnostic::on_unimplemented(
    message = "a chart cannot look inside `{Self}`",
    label = "this needs to know how `{Self}` is written as JSON",
    note = "put `#[hyperchart::data]` on `{Self}`, or pass it whole (in a template: `{{selector:json}}`)"
)]
pub trait Shaped {
    /// Its description.
    const SHAPE: &'static Shape;
}

/// What a selector needs to know of a type.
pub struct Shape {
    /// What a message calls it.
    pub name: &'static str,
    /// Whether it is text, a number or a bool in JSON.
    pub text: bool,
    /// Its fields, if it is a struct.
    pub fields: &'static [Field],
}

/// One field of a struct.
pub struct Field {
    /// Its name in Rust.
    pub name: &'static str,
    /// Where it is in JSON.
    pub wire: Wire,
    /// Its type.
    pub shape: &'static Shape,
}

/// Where a field is in its owner's JSON.
#[derive(Clone, Copy)]
pub enum Wire {
    /// Under this key.
    Key(&'static str),
    /// Under this key, or absent for `None`.
    Optional(&'static str),
    /// Under this key, or absent for reasons that only Rust code knows.
    Sometimes(&'static str),
    /// It is all of its owner's JSON.
    Transparent,
    /// Its keys are among its owner's.
    Flattened,
    /// Left out or reshaped by this serde attribute.
    Hidden(&'static str),
}

impl Shape {
    /// A type without `#[data]`.
    pub const OPAQUE: &'static Self = &Self::whole("a type without `#[hyperchart::data]`", false);

    const fn whole(name: &'static str, text: bool) -> Self {
        Self { name, text, fields: &[] }
    }

    #[track_caller]
    const fn field(&self, name: &str, place: &str) -> &Field {
        let mut nearest = (name.len() / 3 + 2, None);
        let mut at = 0;
        while at < self.fields.len() {
            if same(self.fields[at].name, name) {
                return &self.fields[at];
            }
            at += 1;
        }
        while at > 0 {
            at -= 1;
            let edits = distance(name, self.fields[at].name);
            if edits < nearest.0 {
                nearest = (edits, Some(self.fields[at].name));
            }
        }
        let mut message = Message::new(&[place, "there is no field `", name, "` in ", self.name]);
        if let Some(near) = nearest.1 {
            message.and(&["; did you mean `", near, "`?"]).raise();
        }
        while at < self.fields.len() {
            message = message.and(&[if at == 0 { "; it has `" } else { ", `" }, self.fields[at].name, "`"]);
            at += 1;
        }
        message.raise()
    }
}

/// `Probe::<T>::SHAPE` is the shape of any `T`: the inherent constant where it applies, else [`Opaque`]'s.
pub struct Probe<T: ?Sized>(PhantomData<T>);

impl<T: Shaped + ?Sized> Probe<T> {
    /// The shape of a type that has one.
    pub const SHAPE: &'static Shape = T::SHAPE;
}

/// See [`Probe`].
pub trait Opaque {
    /// The shape of a type that has none.
    const SHAPE: &'static Shape = Shape::OPAQUE;
}

impl<T: ?Sized> Opaque for Probe<T> {}

/// The shape of a selector's source.
pub const fn shape<T: Shaped>(_: Ty<T>) -> &'static Shape {
    T::SHAPE
}

/// The steps to the fields `names` of `shape`, after those to a pattern's binding if there is one.
/// An error starts with `place`.
#[track_caller]
pub const fn path<const N: usize>(
    binding: Option<(&str, Wire)>,
    mut shape: &Shape,
    mut names: &[&str],
    place: &str,
) -> [Step; N] {
    let mut steps = [const { Step::Inline }; N];
    let mut flattened = None;
    let mut at = 0;
    while at < N {
        let (name, wire) = match (binding, names) {
            (Some(binding), _) if at == 0 => binding,
            (_, [name, rest @ ..]) => {
                let field = shape.field(name, place);
                (shape, names) = (field.shape, rest);
                (*name, field.wire)
            }
            (_, []) => break,
        };
        let step = match wire {
            Wire::Key(key) => Step::Field(Str::new_static(key)),
            Wire::Optional(key) => Step::Optional(Str::new_static(key)),
            Wire::Transparent | Wire::Flattened => Step::Inline,
            Wire::Sometimes(_) => {
                let why = "`: `skip_serializing_if` may leave it out of the JSON; remove that, or make it an `Option`";
                Message::new(&[place, "cannot select `", name, why]).raise()
            }
            Wire::Hidden(attribute) => {
                let why = ")]` hides or reshapes it in the JSON; pass the value that holds it whole";
                Message::new(&[place, "cannot select `", name, "`: `#[serde(", attribute, why]).raise()
            }
        };
        match wire {
            Wire::Flattened => flattened = Some(name),
            Wire::Transparent => {}
            _ => flattened = None,
        }
        std::mem::forget(std::mem::replace(&mut steps[at], step));
        at += 1;
    }
    if let Some(name) = flattened {
        let why = "` whole: `#[serde(flatten)]` mixes its keys with others; select one of its fields";
        Message::new(&[place, "cannot select `", name, why]).raise();
    }
    steps
}

/// Refuses a hole whose value, the fields `names` of `shape`, has no plain text form.
#[track_caller]
pub const fn expect_text(mut shape: &Shape, mut names: &[&str], place: &str, hole: &str) {
    while let [name, rest @ ..] = names {
        (shape, names) = (shape.field(name, place).shape, rest);
    }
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
    literal_key(name, shape.field(name, "").wire)
}

/// The key for a field of a literal, which must have one to itself.
#[track_caller]
pub const fn literal_key(name: &str, wire: Wire) -> Str {
    match wire {
        Wire::Key(key) | Wire::Optional(key) | Wire::Sometimes(key) => Str::new_static(key),
        Wire::Transparent | Wire::Flattened | Wire::Hidden(_) => {
            let why = "` in a chart: its serde attributes change how it is written; build the value in a `fn` state";
            Message::new(&["cannot set `", name, why]).raise()
        }
    }
}

macro_rules! shaped {
    ($shape:expr => $([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Shaped for $ty {
            const SHAPE: &'static Shape = $shape;
        }
    )*};
}

const fn item(index: &'static str, shape: &'static Shape) -> Field {
    Field { name: index, wire: Wire::Key(index), shape }
}

const NUMBER: &Shape = &Shape::whole("a number", true);
const LENGTH: Field = Field { name: "len()", wire: Wire::Key("length"), shape: NUMBER };

shaped!(NUMBER => [] u8, [] u16, [] u32, [] u64, [] u128, [] usize, [] f32, [] f64, [] Count);
shaped!(NUMBER => [] i8, [] i16, [] i32, [] i64, [] i128, [] isize);
shaped!(NUMBER => [] std::num::NonZeroU32, [] std::num::NonZeroU64, [] std::num::NonZeroUsize);
shaped!(&Shape::whole("a `bool`", true) => [] bool);
shaped!(&Shape::whole("text", true) => [] String, [] str, [] char, [] std::borrow::Cow<'_, str>);
shaped!(&Shape::whole("a path", true) => [] PathBuf, [] FilePath);
shaped!(&Shape::whole("`()`", false) => [] ());
shaped!(&Shape::whole("an `Option`", false) => [T] Option<T>);
shaped!(&Shape::whole("untyped JSON", false) => [] serde_json::Value, [] Value);
shaped!(&Shape::whole("a map", false) => [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>);
shaped!(&Shape { name: "a list", text: false, fields: &[LENGTH] } =>
    [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>, [T, const N: usize] [T; N], [T] Paths<T>);
shaped!(&Shape { name: "a tuple", text: false, fields: &[item("0", A::SHAPE), item("1", B::SHAPE)] } =>
    [A: Shaped, B: Shaped] (A, B));
shaped!(T::SHAPE => [T: Shaped + ?Sized] Box<T>, [T: Shaped + ?Sized] std::sync::Arc<T>);
