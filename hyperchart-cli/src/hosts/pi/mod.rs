//! The other end of Pi's extension: one process for each session, speaking JSON a line at a time.

mod command;
mod widget;

use super::delivery::{Conversation, Inbox, TICK, greeting};
use super::digest::{Fields, inert};
use super::tools::{Caller, Refusal, Server, TOOLS, Tool};
use hyperchart::Value;
use hyperchart_runner::Result;
use hyperchart_runner::cli::Front;
use serde::Deserialize;
use serde_json::json;
use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Weak};

const HOST: &str = "pi";

/// A line from the extension.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Message {
    /// Is answered with `{id, text}` or `{id, error}`, after any number of `{id, progress}`.
    Request {
        id: u64,
        request: Request,
    },
    Cancel(u64),
    Host(HostEvent),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Request {
    Greeting,
    Tool(Value),
    Command(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum HostEvent {
    Busy,
    Idle,
    /// The last notice is in the session.
    Shown,
}

/// The extension's `setup.json`: this program, and every tool as an action of one.
pub(super) fn setup(program: &str) -> Value {
    let (mut properties, mut actions) = (serde_json::Map::new(), String::new());
    for tool in TOOLS {
        let schema = tool.schema();
        let own = schema.get("properties").and_then(|all| all.as_object()).cloned().unwrap_or_default();
        let is_required = |name: &str| {
            schema.get("required").and_then(|all| all.as_array()).is_some_and(|all| all.contains(&name.into()))
        };
        let names = own.keys().filter(|name| *name != "cwd");
        let mut names: Vec<_> =
            names.map(|name| format!("{name}{}", if is_required(name) { "" } else { "?" })).collect();
        names.sort_by_key(|name| name.ends_with('?'));
        actions += &format!("\n- {}({}): {}", tool.name, names.join(", "), tool.description);
        own.into_iter().for_each(|(name, property)| _ = properties.entry(name).or_insert(property));
    }
    // These two mean something a little different to each action.
    properties["branchId"]["description"] = "The branch; for fork, the new one's name".into();
    properties["seqId"]["description"] = "The gate's number; for rewind, the record to go back to".into();
    let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
    properties.insert("action".into(), json!({"type": "string", "enum": names}));
    let setup = json!({
        "program": program,
        "description": format!("{} The actions:{actions}", super::tools::INSTRUCTIONS),
        "parameters": {"type": "object", "properties": properties, "required": ["action"]},
    });
    Value::encode(&setup).unwrap_or_default()
}

fn send(message: Fields) {
    // If Pi has gone, stdin is about to end.
    _ = writeln!(std::io::stdout().lock(), "{}", inert(&message.done()));
}

/// Serves until stdin ends.
pub(super) fn serve(front: &Front, session: &str, wakes: bool) -> Result<()> {
    let (server, conversation, cwd) = (Server::new(front)?, Conversation::new(HOST, session)?, super::current_dir()?);
    let (events, heard) = channel();
    if wakes {
        let inbox = Inbox::new(&server.runner, &conversation);
        std::thread::spawn(move || watch(inbox, &heard));
    }
    let mut calls = HashMap::<u64, Weak<AtomicBool>>::new();
    for line in std::io::stdin().lock().lines().map_while(Result::ok) {
        let json = line.parse::<Value>().map_err(|error| error.to_string());
        match json.and_then(|json| json.decode().map_err(|error| error.to_string())) {
            Ok(Message::Request { id, request }) => {
                let cancelled = Arc::new(AtomicBool::new(false));
                calls.retain(|_, call| call.strong_count() > 0);
                calls.insert(id, Arc::downgrade(&cancelled));
                let caller = Caller {
                    server: server.clone(),
                    conversation: conversation.clone(),
                    wakes,
                    cwd: cwd.clone(),
                    is_cancelled: Arc::new(move || cancelled.load(Ordering::Relaxed)),
                    progress: Arc::new(move |line| {
                        send(Fields::default().with("id", id).or("progress", Value::from(line)))
                    }),
                };
                std::thread::spawn(move || send(answer(caller, request).with("id", id)));
            }
            Ok(Message::Cancel(id)) => {
                calls.get(&id).and_then(Weak::upgrade).inspect(|call| call.store(true, Ordering::Relaxed));
            }
            Ok(Message::Host(event)) => _ = events.send(event),
            Err(problem) => send(Fields::default().with("unreadable", problem)),
        }
    }
    Ok(())
}

fn answer(caller: Caller, request: Request) -> Fields {
    let text = |text| Fields::default().with("text", text);
    let answered = match request {
        Request::Greeting => {
            let greeting = greeting(&caller.server.runner, &caller.conversation, &caller.cwd);
            greeting.map(|greeting| text(greeting.unwrap_or_default())).map_err(|error| error.to_string())
        }
        Request::Tool(params) => call(caller, &params).map(text).map_err(|refusal| refusal.to_string()),
        // A person reads this, and needs no advice that is meant for a model.
        Request::Command(line) => command::execute(&caller, &line).map_err(|refusal| refusal.problem),
    };
    answered.unwrap_or_else(|error| Fields::default().with("error", error))
}

fn call(caller: Caller, params: &Value) -> Result<String, Refusal> {
    let tool = params.get("action").and_then(Value::as_str).and_then(Tool::named);
    let tool =
        tool.ok_or_else(|| Refusal::new("there is no such action", "Choose one from the tool's description."))?;
    let rest = params.as_object().into_iter().flat_map(|all| all.iter()).filter(|(name, _)| name != "action");
    tool.call(caller, &Value::object(rest.cloned()))
}

/// Keeps the widget up to date, and sends a notice whenever Pi is idle and one is due.
fn watch(mut inbox: Inbox, events: &Receiver<HostEvent>) {
    let (mut is_idle, mut shown) = (false, Vec::new());
    loop {
        // If the receipts cannot be reached just now, the next event settles them.
        match events.recv_timeout(TICK) {
            Ok(HostEvent::Busy) => is_idle = false,
            Ok(HostEvent::Shown) => _ = inbox.confirm(),
            Ok(HostEvent::Idle) => (is_idle, _) = (true, inbox.withdraw()),
            Err(RecvTimeoutError::Timeout) => inbox.refresh(),
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if is_idle && let Ok(Some(notice)) = inbox.take() {
            is_idle = false;
            send(Fields::default().with("notice", notice));
        }
        let lines = widget::lines(&inbox);
        if lines != shown {
            send(
                Fields::default().with(
                    "widget",
                    Value::object([("lines", lines.iter().map(|line| line.as_str().into()).collect())]),
                ),
            );
            shown = lines;
        }
    }
}
