//! Calls from `fn` states and guards to the author's functions.

use super::Ty;
use crate::model::chart::FunctionFuture;
use crate::model::value::ValueError;
use crate::{Context, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A call's arguments, still as JSON.
pub struct Arguments(Vec<Value>);

impl Arguments {
    /// Decodes the argument at `index`.
    pub fn get<T: DeserializeOwned>(&self, index: usize, _: Ty<T>) -> Result<T, ValueError> {
        let decoded = self.0.get(index).ok_or_else(|| ValueError::new("it is missing")).and_then(Value::decode);
        decoded.map_err(|error| ValueError::new(format_args!("argument {}: {error}", index + 1)))
    }
}

/// Runs `start` when first polled, so that all of the author's code runs inside the future.
pub fn call(
    arguments: Vec<Value>,
    context: Context,
    start: fn(Arguments, Context) -> Result<FunctionFuture, ValueError>,
) -> FunctionFuture {
    Box::pin(async move { start(Arguments(arguments), context)?.await })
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

impl<R: Serialize> Ty<R> {
    /// Awaits a function's reply and encodes it.
    pub fn awaits<F>(self, future: F) -> FunctionFuture
    where
        F: Future<Output: Outcome<R, Error: Into<Box<dyn std::error::Error + Send + Sync>>>> + Send + 'static,
    {
        Box::pin(async move { Ok(Value::encode(&future.await.into_result().map_err(Into::into)?)?) })
    }
}
