//! Runs charts.

pub mod history;
pub mod platform;
pub mod process;
pub mod store;
pub mod text;
pub mod workspace;
