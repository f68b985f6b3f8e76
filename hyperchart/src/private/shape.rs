//! How Rust fields look as JSON, so that selectors can follow serde's attributes.

use super::message::same;
use super::{Count, FilePath, Paths, Ty};
use crate::{Str, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::num::NonZero;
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
    /// Whether serde writes a tag beside its fields.
    pub tagged: bool,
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
    /// Its keys are among its owner's: all but these, if that can be said.
    Flattened(Option<&'static [Str]>),
    /// Left out or reshaped by this serde attribute.
    Hidden(&'static str),
}

impl Shape {
    /// A type without `#[data]`.
    pub const OPAQUE: &'static Self = &Self::whole("a type without `#[hyperchart::data]`", false);

    const fn whole(name: &'static str, text: bool) -> Self {
        Self { name, text, tagged: false, fields: &[] }
    }

    pub(super) const fn field(&self, name: &str) -> Option<&'static Field> {
        let mut fields = self.fields;
        while let [field, rest @ ..] = fields {
            if same(field.name, name) {
                return Some(field);
            }
            fields = rest;
        }
        None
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
shaped!(NUMBER => [] NonZero<u8>, [] NonZero<u16>, [] NonZero<u32>, [] NonZero<u64>, [] NonZero<u128>, [] NonZero<usize>);
shaped!(NUMBER => [] NonZero<i8>, [] NonZero<i16>, [] NonZero<i32>, [] NonZero<i64>, [] NonZero<i128>, [] NonZero<isize>);
shaped!(&Shape::whole("a `bool`", true) => [] bool);
shaped!(&Shape::whole("text", true) => [] String, [] str, [] char, [] std::borrow::Cow<'_, str>);
shaped!(&Shape::whole("a duration", true) => [] crate::Duration);
shaped!(&Shape::whole("a path", true) => [] PathBuf, [] FilePath);
shaped!(&Shape::whole("`()`", false) => [] ());
shaped!(&Shape::whole("an `Option`", false) => [T] Option<T>);
shaped!(&Shape::whole("untyped JSON", false) => [] serde_json::Value, [] Value);
shaped!(&Shape::whole("a map", false) => [K, V] BTreeMap<K, V>, [K, V, S] HashMap<K, V, S>);
shaped!(&Shape { name: "a list", text: false, tagged: false, fields: &[LENGTH] } =>
    [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>, [T, const N: usize] [T; N], [T] Paths<T>);
shaped!(&Shape { name: "a tuple", text: false, tagged: false, fields: &[item("0", A::SHAPE), item("1", B::SHAPE)] } =>
    [A: Shaped, B: Shaped] (A, B));
shaped!(&Shape {
    name: "a tuple",
    text: false,
    tagged: false,
    fields: &[item("0", A::SHAPE), item("1", B::SHAPE), item("2", C::SHAPE)],
} => [A: Shaped, B: Shaped, C: Shaped] (A, B, C));
shaped!(T::SHAPE => [T: Shaped + ?Sized] Box<T>, [T: Shaped + ?Sized] std::sync::Arc<T>);
