//! The `hyperchart` binary.

fn main() {}
