//! The command line.
/// Runs a chart.
pub fn main() {}
