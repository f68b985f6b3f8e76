//! The machine and the test kit, through their public API.

mod composition;
mod conformance;
mod edits;
mod faults;
mod invariants;
mod kit;
mod model;
mod random;
mod random_chart;
