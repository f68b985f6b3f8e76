//! The `chart!`, `#[data]` and `#[events]` macros. Use them through the `hyperchart` crate.
