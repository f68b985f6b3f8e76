//! Processes, files and text, tested against the real operating system.

mod commands;
mod detached;
mod load;
mod support;
mod text;
mod trees;
mod workspace;
