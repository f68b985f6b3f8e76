//! The drivers for Claude Code and Pi, which both speak JSON Lines over their own stdin and stdout.

mod claude;
mod client;
mod digits;
mod faults;
mod json;
mod pi;
pub(super) mod rules;
mod tools;

pub use claude::ClaudeCode;
pub use pi::Pi;

use super::{Fault, Setup};
use std::path::Path;

/// Folders of definitions, settings and charts. An agent that could write there could give the next one a shell.
const PROTECTED_FOLDERS: [&str; 4] = [".agents", ".hypercharts", ".claude", ".pi"];

/// Fails with `advice` unless `program` can be run.
fn require_program(program: &str, advice: &str) -> Result<(), String> {
    let found = crate::process::find_program(program, Path::new("."));
    found.map(drop).ok_or_else(|| format!("`{program}` is not in PATH; install it with `{advice}`"))
}

/// Writes a file beside the conversation, for what is too long for an argument, and gives its path.
fn leave_file(setup: &Setup, name: &str, content: &str) -> Result<String, Fault> {
    let path = setup.session_dir.join(name);
    let written = std::fs::write(&path, content).map(|()| path.display().to_string());
    written.map_err(|error| Fault::Permanent(format!("cannot write {}: {error}", path.display())))
}
