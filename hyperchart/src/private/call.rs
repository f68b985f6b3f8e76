//! Calls from `fn` states and guards to the author's functions.

use super::Ty;
use crate::model::chart::FunctionFuture;
use crate::model::value::ValueError;
use crate::{Context, Value};
use serde::de::DeserializeOwned;

/// A type that a function may take from a chart.
#[diagnostic::on_unimplemented(
    message = "a chart cannot pass `{Self}` to a function",
    label = "the function takes `{Self}` here",
    note = "take arguments by value, as `String` or `Vec<T>`, and put `#[hyperchart::data]` on your own types"
)]
pub trait Argument: Sized {
    /// Reads one from JSON.
    fn decode(value: &Value) -> Result<Self, ValueError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Argument for T {
    fn decode(value: &Value) -> Result<Self, ValueError> {
        value.decode()
    }
}

/// Decodes the argument at `index`.
pub fn argument<T: Argument>(arguments: &[Value], index: usize, _: Ty<T>) -> Result<T, ValueError> {
    let decoded = arguments.get(index).ok_or_else(|| ValueError::new("it is missing")).and_then(T::decode);
    decoded.map_err(|error| ValueError::new(format_args!("argument {}: {error}", index + 1)))
}

/// Runs `start` when first polled, so that all of the author's code runs inside the future.
pub fn call(
    arguments: Vec<Value>,
    context: Context,
    start: fn(&[Value], Context) -> Result<FunctionFuture, ValueError>,
) -> FunctionFuture {
    Box::pin(async move { start(&arguments, context)?.await })
}

/// The value of the argument `cx`.
pub fn copy(context: &Context) -> Context {
    context.clone()
}

/// What a `fn` state's function gives when awaited.
#[diagnostic::on_unimplemented(
    message = "this function gives `{Self}`, but the chart expects `Result<{R}, _>`",
    label = "expected an `async fn` that returns `Result<{R}, E>`",
    note = "a state's function returns the type after the state's `->`; with none, and in a guard, it returns `()`"
)]
pub trait Outcome<R> {
    /// Why it failed.
    type Error;
    /// The outcome as the `Result` that it is.
    fn into_result(self) -> Result<R, Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<R, E> Outcome<R> for Result<R, E> {
    type Error = E;

    fn into_result(self) -> Self {
        self
    }
}

/// Awaits a function's reply and encodes it.
pub fn awaits<R: 'static, F>(encode: fn(&R) -> Result<Value, ValueError>, future: F) -> FunctionFuture
where
    F: Future<Output: Outcome<R, Error: Into<Box<dyn std::error::Error + Send + Sync>>>> + Send + 'static,
{
    Box::pin(async move { Ok(encode(&future.await.into_result().map_err(Into::into)?)?) })
}

/// A function's parameter, whose type is still open if the function is generic.
///
/// Each method settles an open type. For any other, rustc finds the method on [`Settled`] instead.
pub struct Parameter<T>(pub Ty<T>);

/// A parameter whose type the function has given.
pub struct Settled;

impl<T> std::ops::Deref for Parameter<T> {
    type Target = Settled;

    fn deref(&self) -> &Settled {
        &Settled
    }
}

macro_rules! defaults {
    ($($method:ident: $ty:ty),*) => {$(
        impl Parameter<$ty> {
            /// Takes this type.
            pub fn $method(&self) {}
        }

        impl Settled {
            /// Keeps its type.
            pub fn $method(&self) {}
        }
    )*};
}

defaults!(text: String, paths: Vec<String>, count: u64, integer: i64, float: f64);
