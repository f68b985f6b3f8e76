//! Lets rustc check the types in a chart. Only the signatures matter: of all this, just [`empty`] runs.

use crate::{Duration, Object, Value};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::marker::PhantomData;
use std::num::NonZero;
use std::path::PathBuf;

/// Stands for a value of type `T`, or for a place that takes one.
pub struct Ty<T>(PhantomData<fn() -> T>);

impl<T> Clone for Ty<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ty<T> {}

/// The type `T`.
pub const fn ty<T>() -> Ty<T> {
    Ty(PhantomData)
}

/// The arm that a pattern's binding does not come from.
pub fn other_variant() -> ! {
    unreachable!("type checks never run")
}

/// The type of `visit()` and `len()`, which fits any number.
pub struct Count;

/// The type of `file(…)` and `asset(…)`, which fits `String` and `PathBuf`.
pub struct FilePath;

/// The type of `files(…)`, which fits a `Vec`.
pub struct Paths<T>(PhantomData<T>);

impl<T> Ty<T> {
    /// A value, to put where Rust's own rules then say what `T` is.
    pub fn value(self) -> T {
        other_variant()
    }

    /// The type of one of its fields.
    pub const fn field<U>(self, _: fn(&T) -> &U) -> Ty<U> {
        ty()
    }

    /// The type of one such value for each item of a map.
    pub const fn listed(self) -> Ty<Vec<T>> {
        ty()
    }

    /// The type of such a value that may be missing.
    pub const fn optional(self) -> Ty<Option<T>> {
        ty()
    }
}

// These are functions, because rustc words a method's unmet bound in its own way.

/// A place of type `T` is given a selector.
pub fn takes<T, U: Fits<T>>(_: Ty<T>, _: Ty<U>) {}

/// A place is given a unit variant, a constant or a struct literal.
pub fn takes_constant<T, U: ConstantFits<T>>(_: Ty<T>, _: U) {}

/// A place is given a string literal.
pub fn takes_text<T: FromText>(_: Ty<T>) {}

/// A place is given a whole number. Rust's own lint checks its range.
pub fn takes_integer<T: FromInteger<Literal>, Literal>(_: Ty<T>, _: Literal) {}

/// A place is given a number with a fraction. Rust's own lint checks its range.
pub fn takes_float<T: FromFloat<Literal>, Literal>(_: Ty<T>, _: Literal) {}

/// A place is given `[…]`, whose items go to the place returned.
pub const fn takes_list<T: FromList<Item>, Item>(_: Ty<T>) -> Ty<Item> {
    ty()
}

/// The JSON of `[]` in a place whose type the chart spells out.
pub fn empty<T: FromEmpty>(_: Ty<T>) -> Value {
    if T::IS_MAP { Object::default().into() } else { Vec::new().into() }
}

/// A place is given `None` or `Some(…)`, whose content goes to the place returned.
pub const fn takes_option<T: FromOption<Content>, Content>(_: Ty<T>) -> Ty<Content> {
    ty()
}

/// A selector picks one item of a map.
pub fn takes_key<T: ItemKey>(_: Ty<T>) {}

/// A value is a `model`, a `thinking` or a `client`.
pub fn sets_name<T: NameSetting>(_: Ty<T>) {}

/// A value is a `concurrency`, a `limit`, `retries` or `attempts`.
pub fn sets_count<T: CountSetting>(_: Ty<T>) {}

/// A value is an `after` or a `backoff`.
pub fn sets_duration<T: DurationSetting>(_: Ty<T>) {}

/// The type of a constant, or of an expression's value.
pub fn ty_of<T>(_: &T) -> Ty<T> {
    ty()
}

/// The type of a map's item.
pub const fn item<T: Collection<Item>, Item>(_: Ty<T>) -> Ty<Item> {
    ty()
}

/// The type of `len()`.
pub const fn length<T: Collection<Item>, Item>(_: Ty<T>) -> Ty<Count> {
    ty()
}

/// The type of `unwrap_or(…)`.
pub const fn unwrapped<T: Optional<Content>, Content>(_: Ty<T>) -> Ty<Content> {
    ty()
}

/// The same type, in an expression that has its own span.
pub const fn same_ty<T>(ty: Ty<T>) -> Ty<T> {
    ty
}

macro_rules! implement {
    ($name:path: $([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $name for $ty {}
    )*};
}

/// A selector of this type may go where a `T` is expected.
#[diagnostic::on_unimplemented(message = "expected `{T}`, but this is `{Self}`", label = "expected `{T}`")]
pub trait Fits<T> {}

implement!(Fits<T>: [T] T);
implement!(Fits<String>: [] FilePath);
implement!(Fits<PathBuf>: [] FilePath);
implement!(Fits<Vec<T>>: [T, P: Fits<T>] Paths<P>);

/// A constant of this type may go where a `T` is expected.
#[diagnostic::on_unimplemented(message = "expected `{T}`, but this is `{Self}`", label = "expected `{T}`")]
pub trait ConstantFits<T> {}

implement!(ConstantFits<T>: [T] T);
implement!(ConstantFits<Option<T>>: [T] T);
implement!(ConstantFits<String>: [] &str);
implement!(ConstantFits<serde_json::Value>: [] bool);

/// A string literal may stand for this type.
#[diagnostic::on_unimplemented(message = "expected `{Self}`, but this is text", label = "expected `{Self}`")]
pub trait FromText {}

implement!(FromText: [] String, [] PathBuf, [] Box<str>, [] serde_json::Value, [] Value, [T: FromText] Option<T>);

/// A whole number may stand for this type.
#[diagnostic::on_unimplemented(message = "expected `{Self}`, but this is a number", label = "expected `{Self}`")]
pub trait FromInteger<Range> {}

macro_rules! numbers {
    ($($number:ty => $range:ty),*) => {$(
        implement!(FromInteger<$range>: [] $number);
        implement!(Fits<$number>: [] Count);
    )*};
}

numbers!(u8 => u8, u16 => u16, u32 => u32, u64 => u64, u128 => u128, usize => usize, f32 => i128, f64 => i128);
numbers!(i8 => i8, i16 => i16, i32 => i32, i64 => i64, i128 => i128, isize => isize, serde_json::Value => i128);
implement!(FromInteger<Range>: [Range, T: FromInteger<Range>] Option<T>);

/// A number with a fraction may stand for this type.
#[diagnostic::on_unimplemented(
    message = "expected `{Self}`, but this is a number with a fraction",
    label = "expected `{Self}`"
)]
pub trait FromFloat<Range> {}

implement!(FromFloat<f32>: [] f32);
implement!(FromFloat<f64>: [] f64, [] serde_json::Value);
implement!(FromFloat<Range>: [Range, T: FromFloat<Range>] Option<T>);

/// `[…]` may stand for this type.
#[diagnostic::on_unimplemented(message = "expected `{Self}`, but this is a list", label = "expected `{Self}`")]
pub trait FromList<Item> {}

implement!(FromList<T>: [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>, [T, L: FromList<T>] Option<L>);
implement!(FromList<serde_json::Value>: [] serde_json::Value);

/// `[]` may stand for this type.
#[diagnostic::on_unimplemented(message = "expected `{Self}`, but this is a list", label = "expected `{Self}`")]
pub trait FromEmpty {
    /// Whether its JSON is an object.
    const IS_MAP: bool;
}

macro_rules! emptied {
    ($is_map:expr => $([$($generics:tt)*] $ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> FromEmpty for $ty {
            const IS_MAP: bool = $is_map;
        }
    )*};
}

emptied!(false => [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>, [] serde_json::Value);
emptied!(true => [K, T] BTreeMap<K, T>, [K, T, S] HashMap<K, T, S>, [] serde_json::Map<String, serde_json::Value>);
emptied!(T::IS_MAP => [T: FromEmpty] Option<T>);

/// `None` and `Some(…)` may stand for this type.
#[diagnostic::on_unimplemented(message = "expected `{Self}`, but this is an `Option`", label = "expected `{Self}`")]
pub trait FromOption<Content> {}

implement!(FromOption<T>: [T] Option<T>);
implement!(FromOption<serde_json::Value>: [] serde_json::Value);

/// A type that has `unwrap_or`.
#[diagnostic::on_unimplemented(
    message = "`unwrap_or` needs an `Option`, but this is `{Self}`",
    label = "this always has a value; remove `unwrap_or`"
)]
pub trait Optional<Content> {}

implement!(Optional<T>: [T] Option<T>);

/// A type that a map can run over.
#[diagnostic::on_unimplemented(
    message = "expected a `Vec` or a map with string keys, but this is `{Self}`",
    label = "this has no items"
)]
pub trait Collection<Item> {}

implement!(Collection<T>: [T] Vec<T>, [T] VecDeque<T>, [T] BTreeSet<T>, [T, S] HashSet<T, S>, [T] Paths<T>);
implement!(Collection<T>: [T, const N: usize] [T; N], [K, T] BTreeMap<K, T>, [K, T, S] HashMap<K, T, S>);
implement!(Collection<serde_json::Value>: [] serde_json::Map<String, serde_json::Value>);

/// A type whose values can name an item of a map.
#[diagnostic::on_unimplemented(
    message = "expected the item's index or key, but this is `{Self}`",
    label = "expected a whole number or a `String`"
)]
pub trait ItemKey {}

implement!(ItemKey: [] String, [] Count, [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32, [] i64, [] isize);

/// A type whose values can name a model, a thinking level or a client. `#[data]` adds enums of unit variants.
#[diagnostic::on_unimplemented(
    message = "expected a name, but this is `{Self}`",
    label = "expected a `String`, an enum of unit variants, or an `Option` of either"
)]
pub trait NameSetting {}

implement!(NameSetting: [] String, [] &str, [] Box<str>, [T: NameSetting] Option<T>);

/// A type whose values can be a count in a setting.
#[diagnostic::on_unimplemented(message = "expected a whole number, but this is `{Self}`", label = "expected a count")]
pub trait CountSetting {}

implement!(CountSetting: [] Count, [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32, [] i64, [] isize);
implement!(CountSetting: [] NonZero<u8>, [] NonZero<u16>, [] NonZero<u32>, [] NonZero<u64>, [] NonZero<usize>);

/// A type whose values can be a time in a setting.
#[diagnostic::on_unimplemented(
    message = "expected a `hyperchart::Duration`, but this is `{Self}`",
    label = "expected a duration",
    note = "declare it as in `deadline: hyperchart::Duration = 30m`"
)]
pub trait DurationSetting {}

implement!(DurationSetting: [] Duration);
