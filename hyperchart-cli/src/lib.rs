//! The `hyperchart` command, as a library.

mod commands;
mod completions;
mod doctor;
mod hosts;
pub mod inspector;
mod label;
mod mcp;
mod project;
mod ready_made;
mod serve;
mod top;
mod tracked;

pub use commands::main;

// Here, and not with the other pages, because this crate turns PostgreSQL on.
#[cfg(doctest)]
#[doc = include_str!("../../docs/deploying.md")]
struct Deploying;

#[cfg(doctest)]
#[doc = include_str!("../../docs/unattended.md")]
struct Unattended;
