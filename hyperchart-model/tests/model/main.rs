//! Loading, describing, checking and drawing charts.

mod conformance;
