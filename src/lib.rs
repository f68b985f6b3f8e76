//! Owns the examples, end-to-end tests and benchmarks of the workspace.

#[cfg(doctest)]
#[doc = include_str!("../docs/language.md")]
struct Language;
