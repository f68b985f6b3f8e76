//! The other end of Pi's extension: one process for each session, speaking JSON a line at a time.

mod command;
mod notices;
mod setup;
mod widget;

pub(super) use setup::setup;

use super::delivery::{Conversation, Inbox, greeting};
use super::digest::{Fields, inert};
use super::tools::{Caller, Refusal, Server, Tool};
use hyperchart::Value;
use hyperchart_runner::Result;
use hyperchart_runner::cli::CliContext;
use notices::HostEvent;
use serde::Deserialize;
use std::collections::HashMap;
use std::io::{BufRead, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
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

fn send(message: Fields) {
    // If Pi has gone, stdin is about to end.
    _ = writeln!(std::io::stdout().lock(), "{}", inert(&message.done()));
}

/// Serves until stdin ends.
pub(super) fn serve(cli: &CliContext, session: &str, wakes: bool) -> Result<()> {
    let server = Server::new(cli)?;
    let conversation = Conversation::new(HOST, session)?;
    let cwd = super::current_dir()?;
    let (events, heard) = channel();
    let inbox = Inbox::new(&server.runner, &conversation);
    let watcher = wakes.then(|| std::thread::spawn(move || notices::watch(inbox, &heard)));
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
                    answer_by: None,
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
    // A notice that Pi showed just before it left must get its receipt.
    drop(events);
    _ = watcher.map(std::thread::JoinHandle::join);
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
