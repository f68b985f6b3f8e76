//! Compiler-checked statecharts for long, durable agent workflows.

pub mod limits;
pub mod log;
pub mod machine;

pub use hyperchart_model as model;
pub use hyperchart_model::{Context, Object, Str, Value};

/// A chart written with `chart!`, which implements this trait.
pub trait Chart: 'static {
    /// What a run is started with: the chart's `…Args` struct.
    type Args: serde::Serialize + serde::de::DeserializeOwned;
    /// What a completed run gives; `()` if the chart declares nothing.
    type Output: serde::Serialize + serde::de::DeserializeOwned;
    /// The chart's tables.
    const TABLES: &'static model::chart::Chart;
    /// The directory of the chart's crate when it was built, where its private `agents/` folder is.
    const CRATE_DIR: &'static str;
}
