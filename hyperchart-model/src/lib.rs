//! What a chart is, and every check on it.
//!
//! `chart!` and `chart.json` both end as the tables in [`chart`], and pass the same checks.
//! This crate does no I/O and knows nothing of Rust syntax.

pub mod chart;
pub mod check;
mod context;
pub mod duration;
pub mod graph;
pub mod json;
pub mod value;

pub use context::{Cancellation, Context};
pub use value::{Object, Value};

/// Text that is cheap to clone and can sit in a `static`.
pub type Str = smol_str::SmolStr;
