//! The `hyperchart` command, as a library.

mod commands;
pub mod inspector;
pub mod project;

pub use commands::main;
