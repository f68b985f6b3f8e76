//! One driver for the agents that speak the Agent Client Protocol.
//!
//! The protocol has no tool lists, no steering and no way to end a turn. [`Control`] adds those for opencode and Gemini
//! CLI, whose commands then run in the sandbox. Any other agent runs in the sandbox as a whole.

mod added;
mod control;
mod finish_pipe;
mod gemini;
mod opencode;
mod session;

pub(in crate::agents) use added::AddedAgent;
pub use gemini::GeminiCli;
pub use opencode::Opencode;

use super::client::Client;
use super::json::Fields;
use super::tool_limits::Call;
use crate::agents::{Fault, Line, Setup};
use crate::process::Command;
use control::Control;
use finish_pipe::FinishPipe;
use serde_json::Value;
use session::Session;
use std::path::Path;

/// Which agent it is, with what must be remembered about that one.
enum Agent {
    Opencode(opencode::PluginState),
    Gemini(gemini::UsageReader),
    Added,
}

/// A tool call that an agent has announced.
struct Announced {
    /// Its name and its input, for the transcript.
    shown: Call,
    /// What must keep the limits.
    parts: Vec<Call>,
}

impl Announced {
    fn single(call: Call) -> Self {
        Self { parts: vec![call.clone()], shown: call }
    }

    /// As the protocol itself describes it.
    fn plain(update: &Fields<'_>) -> Self {
        let (title, input) =
            (update.text("title"), serde_json::from_str(update.get("rawInput").raw()).unwrap_or(Value::Null));
        let is_finish =
            title.contains(super::finish_server::NAME) && title.contains("finish") && update.text("kind") != "execute";
        Self::single(Call::new(if is_finish || title == "finish" { "finish" } else { &title }, input))
    }
}

/// Claude Code's name for a tool that an agent calls `PREFIXserver_tool`, if one of the state's servers has it.
fn mcp_tool(name: &str, prefix: &str, setup: &Setup) -> Option<String> {
    let name = name.strip_prefix(prefix)?;
    if name.strip_prefix(super::finish_server::NAME) == Some("_finish") {
        return Some("finish".into());
    }
    let servers = setup
        .mcp_servers
        .iter()
        .filter_map(|server| Some((&server.name, name.strip_prefix(&server.name)?.strip_prefix('_')?)));
    servers.max_by_key(|(server, _)| server.len()).map(|(server, tool)| format!("mcp__{server}__{tool}"))
}

/// For `map_err`: a file that the agent needs cannot be made.
fn cannot_write(path: &Path) -> impl FnOnce(std::io::Error) -> Fault + use<> {
    let path = path.display().to_string();
    move |error| Fault::Permanent(format!("cannot write {path}: {error}"))
}

/// Gives the command that starts one particular agent, and how to deal with that agent.
type Prepare<'a> = dyn Fn(&Setup, &Control) -> Result<(Command, Agent), Fault> + Sync + 'a;

/// Starts the agent that `prepare` describes, and serves `line` with it.
async fn converse(setup: Setup, line: Line, prepare: &Prepare<'_>) -> Result<(), Fault> {
    let earlier = super::ConversationId::to_resume(&setup)?;
    let control = Control::new()?;
    let (command, agent) = prepare(&setup, &control)?;
    // An agent inside the sandbox sees no other temporary folder.
    let inside = setup.shell.as_ref().filter(|_| matches!(agent, Agent::Added));
    let finish_pipe = FinishPipe::open(inside.map_or(control.dir(), |shell| &shell.temp_dir), &line).await?;
    let mut client = Client::start(Command { dir: setup.work_dir.clone(), ..command }, &line).await?;
    client.ends_with_its_input = !matches!(agent, Agent::Gemini(_));
    let session = Session::begin(setup, agent, control, finish_pipe, earlier, &mut client);
    client.serve(session, line).await
}
