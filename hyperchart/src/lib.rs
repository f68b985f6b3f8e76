//! Compiler-checked statecharts for long, durable agent workflows.
//!
#![cfg_attr(any(doc, doctest), doc = include_str!("../language.md"))]

mod duration;
pub mod limits;
pub mod log;
pub mod machine;
mod merge;
pub mod testing;

#[doc(hidden)]
#[path = "private/mod.rs"]
pub mod __private;

// Lets this crate's own tests use `chart!`, whose expansion names `::hyperchart`.
extern crate self as hyperchart;

pub use duration::Duration;
pub use {schemars, serde, serde_json};

/// Defines charts and actors. `docs/language.md` describes every form.
///
/// `chart Name(args) -> Output { states }` defines the type `Name`, which implements [`Chart`], and
/// the struct `NameArgs`. A mistake in the graph, or a value of the wrong type, does not compile.
///
/// ```
/// hyperchart::chart! {
///     chart Greet(name: String = "world") {
///         script say {
///             run: ["echo", "hello", name],
///             on DONE => done,
///         }
///         final done;
///     }
/// }
///
/// assert_eq!(GreetArgs::new().name, "world");
/// ```
pub use hyperchart_macros::chart;
/// Makes a struct or an enum a value that a chart can carry and select fields from.
///
/// It derives `Debug`, `Clone`, serde's two traits and a JSON Schema. `#[serde(…)]` attributes work
/// as usual, and selectors follow them. Doc comments become the schema's descriptions.
///
/// ```
/// #[hyperchart::data]
/// #[serde(rename_all = "camelCase")]
/// struct Chapter {
///     /// A title to write under.
///     working_title: String,
/// }
/// ```
pub use hyperchart_macros::data;
/// Makes each variant of an enum an event, for a state's `match`. It includes [`data`].
///
/// ```
/// #[hyperchart::events]
/// enum Verdict {
///     Approve,
///     Revise { notes: String },
/// }
///
/// let event = hyperchart::Value::encode(&Verdict::Revise { notes: "Shorter.".into() })?;
/// assert_eq!(event.to_string(), r#"{"type":"REVISE","output":{"notes":"Shorter."}}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub use hyperchart_macros::events;
pub use hyperchart_model as model;
pub use hyperchart_model::{Context, Object, Str, Value};
pub use merge::Merge;

/// A chart written with `chart!`, which implements this trait.
pub trait Chart: 'static {
    /// What a run is started with: the chart's `…Args` struct.
    type Args: serde::Serialize + serde::de::DeserializeOwned;
    /// What a completed run gives; `()` if the chart declares nothing.
    type Output: serde::Serialize + serde::de::DeserializeOwned;
    /// The chart's tables.
    const TABLES: &'static model::chart::Chart;
}
