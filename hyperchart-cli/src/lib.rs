//! The `hyperchart` command, as a library.

mod commands;
mod hosts;
pub mod inspector;
mod mcp;
pub mod project;
mod top;

pub use commands::main;
