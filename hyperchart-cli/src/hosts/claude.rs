//! The hooks of the Claude Code plugin.

use super::delivery::{Conversation, Inbox, TICK, greeting, wording};
use super::digest::Fields;
use hyperchart::Value;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::store::StoreError;
use hyperchart_runner::{Error, Result};
use serde::Deserialize;
use std::io::{Read, Write};
use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// The host's part of a conversation's name.
pub(crate) const HOST: &str = "claude";

/// The parameter in which a tool call is told its conversation.
pub(crate) const CONVERSATION: &str = "conversation";

/// With this status a background hook starts a turn, and its stderr is the message.
const WAKE: u8 = 2;

/// How often a waiter tries a database that is out of reach.
const RECONNECT: Duration = Duration::from_secs(5);

const WHY_ASK: &str = "This answers a run's question in your name. Allow it only if the answer is yours.";

/// What a hook does.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Hook {
    /// Tells a conversation that begins of the project's open gates.
    Greet,
    /// Names the conversation in a tool call. The MCP server cannot know it, since it outlasts `/clear`.
    Sign,
    /// Waits in the background for a notice.
    Wait,
    /// Notes that a turn begins with a notice, which must not come again however that turn ends.
    Confirm,
    /// Sends away the waiter of a conversation that has ended, so that it does not wake the next.
    Leave,
}

/// What Claude Code gives a hook on stdin.
#[derive(Deserialize)]
struct Input {
    session_id: String,
    #[serde(default)]
    cwd: PathBuf,
    hook_event_name: String,
    source: Option<String>,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    tool_name: String,
    tool_input: Option<Value>,
}

/// Runs a hook. No failure may exit with the status that wakes the host.
pub(super) fn hook(cli: &CliContext, hook: Hook) -> ExitCode {
    run(cli, hook).unwrap_or_else(|error| {
        _ = writeln!(std::io::stderr(), "hyperchart: {error}");
        ExitCode::FAILURE
    })
}

fn run(cli: &CliContext, hook: Hook) -> Result<ExitCode> {
    let host = parent_id();
    let mut text = String::new();
    let unreadable = |source| Error::System { doing: "read the hook's input".into(), source };
    std::io::stdin().read_to_string(&mut text).map_err(unreadable)?;
    let input = text.parse::<Value>().map_err(std::io::Error::other);
    let input: Input = input.and_then(|json| json.decode().map_err(std::io::Error::other)).map_err(unreadable)?;
    let conversation = Conversation::new(HOST, &input.session_id)?;
    let said = match hook {
        Hook::Greet => greeting(&cli.runner()?, &conversation, &input.cwd)?,
        Hook::Sign => Some(signed(&input).to_string()),
        Hook::Wait => return wait(cli, &conversation, &input, host),
        Hook::Confirm if !input.prompt.contains(wording::PREAMBLE) => None,
        Hook::Confirm => Inbox::new(&cli.runner()?, &conversation).confirm().map(|()| None)?,
        Hook::Leave if conversation.follows_nothing() => None,
        Hook::Leave => conversation.begin_waiting().map(|()| None)?,
    };
    if let Some(text) = said {
        _ = writeln!(std::io::stdout(), "{text}");
    }
    Ok(ExitCode::SUCCESS)
}

/// The same call with the conversation in it. It is allowed only as the person's settings say, and if they are
/// there to be asked, an answer to a gate needs their leave whatever those say.
fn signed(input: &Input) -> Value {
    let given = input.tool_input.as_ref().and_then(Value::as_object).map(|given| given.to_vec()).unwrap_or_default();
    let params = Value::object(given.into_iter().chain([(CONVERSATION.into(), input.session_id.as_str().into())]));
    let output = Fields::default().with("hookEventName", "PreToolUse").with("updatedInput", params);
    let is_attended = std::env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_none_or(|attended| attended != "0");
    let output = match is_attended && answers_gates(input) {
        true => output.with("permissionDecision", "ask").with("permissionDecisionReason", WHY_ASK),
        false => output,
    };
    Value::object([("hookSpecificOutput", output.done())])
}

/// A file of canned replies answers gates too.
fn answers_gates(input: &Input) -> bool {
    let replies = input.tool_input.as_ref().and_then(|given| given.get("replies")?.as_str());
    input.tool_name.ends_with("__hyperchart_respond") || replies.is_some_and(|file| !file.is_empty())
}

/// Every turn's end starts a waiter, which takes the place of the one before.
fn wait(cli: &CliContext, conversation: &Conversation, input: &Input, host: u32) -> Result<ExitCode> {
    if conversation.follows_nothing() {
        return Ok(ExitCode::SUCCESS);
    }
    conversation.begin_waiting()?;
    let is_wanted = || !conversation.follows_nothing() && conversation.is_waiting() && parent_id() == host;
    let mut inbox = loop {
        match cli.runner() {
            Ok(runner) => break Inbox::new(&runner, conversation),
            Err(Error::Store(StoreError::Server { .. })) if is_wanted() => std::thread::sleep(RECONNECT),
            Err(error) => return Err(error),
        }
    };
    // If the receipts cannot be reached just now, the next waiter settles them.
    _ = match (input.hook_event_name.as_str(), input.source.as_deref()) {
        ("SessionStart", Some("compact")) => Ok(()),
        ("SessionStart", _) => inbox.withdraw(),
        _ => inbox.confirm(),
    };
    loop {
        inbox.refresh();
        if !is_wanted() {
            return Ok(ExitCode::SUCCESS);
        }
        if let Ok(Some(notice)) = inbox.take() {
            _ = writeln!(std::io::stderr(), "{notice}");
            return Ok(WAKE.into());
        }
        std::thread::sleep(TICK);
    }
}
