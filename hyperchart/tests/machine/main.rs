//! The machine and the test kit, through their public API.

mod composition;
mod conformance;
mod edits;
mod faults;
mod files;
mod invariants;
mod kit;
mod loops;
mod model;
mod notices;
mod random;
mod random_chart;
mod retyping;
