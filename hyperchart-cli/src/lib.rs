//! The `hyperchart` command, as a library.

mod commands;

pub use commands::main;
