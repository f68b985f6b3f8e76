//! Codex as a host. It finds skills in a folder, but MCP servers only in its `config.toml`.

use super::install::Change;
use super::{failed, replace};
use hyperchart::Value;
use hyperchart_runner::Result;
use std::io::{self, ErrorKind};
use std::path::Path;

pub(crate) const HOST: &str = "codex";

/// Set for `hyperchart mcp`, so that its runs prefer Codex.
pub(crate) const HOST_VARIABLE: &str = "HYPERCHART_HOST";

/// Tells our entry from one that the user wrote.
const HEADING: &str = "[mcp_servers.hyperchart] # from `hyperchart install codex`";

/// Codex gives a server almost none of its variables. These find runs, toolchains and clients, and sign those in.
const PASSED_ON: &str = "HYPERCHART_HOME HYPERCHART_STORE XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME CARGO_HOME RUSTUP_HOME \
    CODEX_HOME CLAUDE_CONFIG_DIR PI_CODING_AGENT_DIR OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_BASE_URL GEMINI_API_KEY \
    GOOGLE_GEMINI_BASE_URL HTTPS_PROXY NO_PROXY";

/// Adds the MCP server to the settings in `file`, or points it at `program`. Every other byte stays.
pub(super) fn register_server(file: &Path, program: &str) -> Result<Change> {
    let before = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        text => text.map_err(failed("read", file))?,
    };
    let parse = |text: &str, fix: &str| {
        let invalid = |error: toml::de::Error| io::Error::other(format!("{}; {fix}", error.message()));
        toml::from_str::<toml::Table>(text.trim_start_matches('\u{feff}'))
            .map_err(invalid)
            .map_err(failed("add the MCP server to", file))
    };
    let settings = parse(&before, "put that right, and install again")?;
    let command_line = |program: &str| format!("command = {}", Value::from(program));
    let entry = settings.get("mcp_servers").and_then(|servers| servers.get("hyperchart"));
    let (after, change) = match entry
        .map(|entry| entry.get("command").and_then(toml::Value::as_str).unwrap_or_default())
    {
        Some(command) if command == program => return Ok(Change::Unchanged),
        Some(command) => {
            match before.split_once(HEADING).filter(|(_, rest)| rest.trim_start().starts_with(&command_line(command))) {
                Some((start, rest)) => (
                    [start, HEADING, &rest.replacen(&command_line(command), &command_line(program), 1)].concat(),
                    Change::Updated,
                ),
                None => return Ok(Change::Kept),
            }
        }
        None => {
            let variables: Value = PASSED_ON.split(' ').map(Value::from).collect();
            let entry = format!(
                "{HEADING}\n{}\nargs = [\"mcp\"]\nenv = {{ {HOST_VARIABLE} = \"{HOST}\" }}\nenv_vars = {variables}\n\
                 tools.hyperchart_respond.approval_mode = \"prompt\"\n",
                command_line(program)
            );
            (if before.is_empty() { entry } else { format!("{before}\n{entry}") }, Change::Created)
        }
    };
    parse(&after, "write `mcp_servers` as sections such as [mcp_servers.NAME], and install again")?;
    // The file may be a link into the user's dotfiles.
    replace(&file.canonicalize().unwrap_or(file.into()), after.as_bytes()).map_err(failed("write", file))?;
    Ok(change)
}
