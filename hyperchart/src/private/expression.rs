//! What the code of a chart's Rust expressions calls.

use super::{Count, Data, FilePath, Paths, Ty, ty};
use crate::model::chart::{CodeError, FunctionFuture, Type};
use crate::model::value::ValueError;
use crate::{Duration, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A selector's type, with the type that it has as a variable.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a run",
    note = "put `#[hyperchart::data]` on your own types"
)]
pub trait Variable {
    /// The variable's type.
    type Is: for<'de> Deserialize<'de>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Variable for T {
    type Is = T;
}

impl Variable for Count {
    type Is = u32;
}

impl Variable for FilePath {
    type Is = String;
}

impl<T: Variable> Variable for Paths<T> {
    type Is = Vec<T::Is>;
}

/// Decodes the value that an expression reads at `index`, and calls `name`.
pub fn variable<T: Variable>(reads: &[Value], index: usize, name: &str, _: Ty<T>) -> Result<T::Is, ValueError> {
    let read = reads.get(index).ok_or_else(|| ValueError::new("it is missing"));
    read.and_then(Value::decode).map_err(|error| error.in_field(name))
}

/// An expression's value as JSON.
pub fn computed<T: Serialize>(value: T) -> Result<Value, CodeError> {
    Ok(Value::encode(&value)?)
}

/// `value`, which must have the type of its place.
pub fn of_type<T>(_: Ty<T>, value: T) -> T {
    value
}

/// Awaits the expression of a `fn` state, and encodes its value.
pub fn evaluates<T: Data>(future: impl Future<Output = Result<T, CodeError>> + Send + 'static) -> FunctionFuture {
    Box::pin(async move { Ok(future.await?.encode()?) })
}

/// The items that a map runs over.
pub fn collected<C: IntoIterator>(items: C) -> Result<Vec<C::Item>, CodeError> {
    // An endless range must not fill the memory before the map can refuse it.
    let items: Vec<_> = items.into_iter().take(crate::limits::MAX_ITEMS + 1).collect();
    if items.len() > crate::limits::MAX_ITEMS {
        return Err(format!("a map takes at most {} items", crate::limits::MAX_ITEMS).into());
    }
    Ok(items)
}

/// The type of what an expression gives.
pub const fn returned<T>(_: fn(&[Value]) -> Result<T, CodeError>) -> Ty<T> {
    ty()
}

/// The type of a function's parameter, or of a field, from a closure that passes a value to it.
pub const fn parameter<T>(_: fn(T)) -> Ty<T> {
    ty()
}

/// A type, for a chart's tables.
pub const fn type_of<T: Data>(_: Ty<T>) -> Type {
    T::TYPE
}

/// A duration that `chart!` has read.
pub const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
