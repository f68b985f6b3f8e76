//! The drivers for the clients that come built in, which all speak JSON Lines over their own stdin and stdout.

mod acp;
mod claude;
mod client;
mod codex;
mod digits;
mod faults;
mod finish_server;
mod installed;
mod json;
mod pi;
mod rpc;
pub(super) mod rules;
mod stderr;
mod tool_limits;
pub(super) mod tools;

pub use acp::{GeminiCli, Opencode};
pub use claude::ClaudeCode;
pub use codex::Codex;
pub use pi::Pi;

use super::{AgentError, AgentEvent, Driver, Fault, Setup};
use crate::settings::{AddedClient, SearchPaths};
use hyperchart::Value;
use hyperchart::log::Usage;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Ours and those that the settings add, in the order in which a run that names none looks for one.
pub(super) fn all(search_paths: &SearchPaths, chart_dir: Option<&Path>) -> Result<Vec<Arc<dyn Driver>>, AgentError> {
    let mut drivers: Vec<Arc<dyn Driver>> =
        vec![Arc::new(ClaudeCode), Arc::new(Pi), Arc::new(Codex), Arc::new(Opencode), Arc::new(GeminiCli)];
    let taken: Vec<_> = drivers.iter().map(|driver| driver.name()).collect();
    for (name, setting) in AddedClient::all(search_paths, chart_dir, &taken)? {
        drivers.push(Arc::new(acp::AddedAgent { name, setting }));
    }
    Ok(drivers)
}

/// What a client calls a conversation, where it does not let us choose.
struct ConversationId;

impl ConversationId {
    const FILE: &str = "client-id";

    fn keep(setup: &Setup, id: &str) -> Result<(), Fault> {
        write_session_file(setup, Self::FILE, id).map(drop)
    }

    /// The one that was kept, if the conversation is to be resumed.
    fn to_resume(setup: &Setup) -> Result<Option<String>, Fault> {
        let kept = || std::fs::read_to_string(setup.session_dir.join(Self::FILE)).ok().filter(|id| !id.is_empty());
        setup.resume.then(|| kept().ok_or(Fault::Lost)).transpose()
    }
}

/// The event for one call of `model`. Its tokens are those sent, received, read from the cache and written to it.
/// The settings' price wins over the `clients_cost`, which is 0 for a model that the client has no price for.
fn spent(setup: &Setup, model: &str, tokens: [u64; 4], clients_cost: Option<f64>) -> AgentEvent {
    let by_settings = setup.price(model).filter(|_| tokens != [0; 4]).map(|price| price.of(tokens));
    let cost = by_settings.or(clients_cost.filter(|cost| *cost > 0.0));
    let [input_tokens, output_tokens, read, written] = tokens;
    let (cache_tokens, unpriced_calls) = (read.saturating_add(written), cost.is_none().into());
    AgentEvent::Spent(Usage {
        input_tokens,
        output_tokens,
        cache_tokens,
        cost_usd: cost.unwrap_or(0.0),
        unpriced_calls,
    })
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
