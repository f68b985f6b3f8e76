//! Owns the examples, end-to-end tests and benchmarks of the workspace.
