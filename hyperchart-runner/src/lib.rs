//! Runs charts.

pub mod store;
