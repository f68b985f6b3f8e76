//! Loading, describing, checking and drawing charts.

mod broken;
mod conformance;
mod extended;
mod fuzz;
mod limits;
mod paths;
mod shorthand;
