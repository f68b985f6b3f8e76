//! The drivers for the clients that come built in, which all speak JSON Lines over their own stdin and stdout.

mod claude;
mod client;
mod digits;
mod faults;
mod installed;
mod json;
mod pi;
pub(super) mod rules;
mod stderr;
pub(super) mod tools;

pub use claude::ClaudeCode;
pub use pi::Pi;

use super::{Driver, Fault, Setup};
use hyperchart::Value;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// In the order in which a run that names none looks for one.
pub(super) fn built_in() -> Vec<Arc<dyn Driver>> {
    vec![Arc::new(ClaudeCode), Arc::new(Pi)]
}

/// The shell for agents' commands and for hooks.
pub(super) fn bash() -> PathBuf {
    crate::process::find_program("bash", Path::new("/")).unwrap_or_else(|| "/bin/sh".into())
}

/// Writes a file beside the conversation, for what is too long for an argument, and gives its path.
fn write_session_file(setup: &Setup, name: &str, content: &str) -> Result<String, Fault> {
    let path = setup.session_dir.join(name);
    let written = crate::sandbox::write_program(&path, content).map(|()| path.display().to_string());
    written.map_err(|error| Fault::Permanent(format!("cannot write {}: {error}", path.display())))
}

/// What goes after the client's own system prompt, or after the definition's if that takes its place.
fn appended_prompt(setup: &Setup) -> String {
    let own = if setup.appends_system_prompt { &*setup.system_prompt } else { "" };
    format!("{own}\n\n{}", setup.instructions).trim().to_owned()
}

/// The MCP servers' entries, with each value under `env` and `headers` moved to a variable that is added to `env`.
/// Those may be secrets, which belong neither on a command line nor in the run's files.
fn mcp_entries(setup: &Setup, env: &mut Vec<(String, String)>) -> serde_json::Map<String, serde_json::Value> {
    let mut entries = serde_json::Map::new();
    for server in &setup.mcp_servers {
        let mut entry = serde_json::json!(server.config);
        for group in ["env", "headers"] {
            for (key, value) in server.config.get(group).and_then(Value::as_object).into_iter().flat_map(|it| it.iter())
            {
                let variable = format!("HYPERCHART_MCP_{}_SECRET", env.len());
                entry[group][key.as_str()] = format!("${{{variable}}}").into();
                env.push((variable, value.to_text()));
            }
        }
        entries.insert(server.name.clone(), entry);
    }
    entries
}
