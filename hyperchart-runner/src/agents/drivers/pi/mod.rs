//! Pi, in its RPC mode. An extension adds `finish`, and keeps the file tools in the working directory.

use super::client::{Client, Protocol, Turn};
use super::digits::{self, Streamed};
use super::json::Fields;
use super::{faults, leave_file, rules, tools};
use crate::agents::{AgentEvent, Conversing, Driver, Fault, Line, Setup};
use crate::clock;
use crate::process::Command;
use hyperchart::log::Usage;
use serde_json::json;
use std::collections::HashMap;

const EXTENSION: &str = include_str!("extension.js");

/// The extension confines all but the last, which nothing does.
const TOOLS: [&str; 7] = ["read", "write", "edit", "grep", "find", "ls", "bash"];

/// Nothing that is lying around is loaded: no extensions, skills, templates, context files or project settings.
const FIXED: &str = "--mode rpc --offline -ne -ns -np -nc -na";

/// The driver for Pi, which runs the `pi` in `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pi;

impl Driver for Pi {
    fn name(&self) -> &str {
        "pi"
    }

    fn check(&self) -> Result<(), String> {
        super::require_program("pi", "npm install -g @earendil-works/pi-coding-agent")
    }

    fn check_tool(&self, tool: &str, rule: Option<&str>) -> Result<(), String> {
        tools::check_spelling(tool)?;
        let Some(rule) = rule else { return Ok(()) };
        match &*tool.to_ascii_lowercase() {
            _ if rules::works_on_a_file(tool) => rules::paths(rule).map(drop),
            "grep" | "glob" | "find" | "ls" | "powershell" => Err(rules::unenforceable(tool)),
            // The extension holds the shell to its rules, and Pi has no other tools.
            _ => Ok(()),
        }
    }

    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_> {
        Box::pin(async move {
            // Pi would silently begin again with an empty history.
            if setup.resume && !has_history(&setup) {
                return Err(Fault::Lost);
            }
            Client::start(command(&setup)?, &line).await?.serve(Rpc::default(), line).await
        })
    }
}

fn has_history(setup: &Setup) -> bool {
    let mut files = std::fs::read_dir(&setup.session_dir).into_iter().flatten().flatten();
    files.any(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"))
}

fn command(setup: &Setup) -> Result<Command, Fault> {
    let tools = tools::chosen(setup, &TOOLS, &TOOLS[..6]);
    let offered = tools.iter().filter(|tool| tool.rules.is_empty() || TOOLS.contains(&&*tool.name));
    let offered = offered.map(|tool| &*tool.name).chain(["finish"]);
    let ruled = tools.iter().filter_map(|tool| {
        Some(json!({"tool": tool.name, "pattern": tool.pattern()?, "written": tool.rules.join(", ")}))
    });
    let step = json!({
        "description": setup.finish_description,
        "parameters": setup.finish_schema,
        "projectDir": setup.project_dir.as_ref().map(|dir| dir.to_string_lossy()),
    "protectedFolders": super::PROTECTED_FOLDERS,
        "protectedPaths": setup.protected.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "readableFolders": setup.readable.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "rules": ruled.collect::<Vec<_>>(),
        "secretVariables": setup.secret_variables,
    });
    let env = vec![("HYPERCHART_PI_STEP".into(), leave_file(setup, "step.json", &step.to_string())?)];

    let mut args: Vec<String> = FIXED.split(' ').map(String::from).collect();
    let mut set = |flag: &str, value: &str| args.extend([flag.into(), value.into()]);
    set("-e", &leave_file(setup, "extension.js", EXTENSION)?);
    set("--tools", &offered.collect::<Vec<_>>().join(","));
    set("--session-dir", &setup.session_dir.display().to_string());
    set("--session-id", &setup.conversation);
    for (flag, value) in [("--model", &setup.model), ("--thinking", &setup.thinking)] {
        value.iter().for_each(|value| set(flag, value));
    }
    if !setup.system_prompt.is_empty() {
        let flag = if setup.appends_system_prompt { "--append-system-prompt" } else { "--system-prompt" };
        set(flag, &leave_file(setup, "system-prompt.md", &setup.system_prompt)?);
    }
    Ok(Command { program: "pi".into(), args, env, dir: setup.work_dir.clone(), ..Command::default() })
}

#[derive(Default)]
struct Rpc {
    /// The arguments of `finish` calls that have not been checked, as the model wrote them and as they were
    /// streamed: Pi coerces what it hands to the tool.
    finishes: HashMap<String, (String, Option<String>)>,
    streamed: Streamed,
    /// Why the model's last reply failed.
    error: Option<String>,
    /// Whether Pi itself thought that error worth a retry.
    was_retried: bool,
}

impl Protocol for Rpc {
    fn prompt(&mut self, client: &mut Client, text: &str) -> String {
        client.send(json!({"type": "prompt", "message": text, "streamingBehavior": "steer"}));
        text.into()
    }

    fn interrupt(&mut self, client: &mut Client) {
        client.send(json!({"type": "clear_queue"}));
        client.send(json!({"type": "abort"}));
    }

    async fn hear(&mut self, message: Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        match &*message.text("type") {
            "agent_start" => client.begin_turn(),
            "message_update" => {
                let update = message.at("assistantMessageEvent");
                match &*update.text("type") {
                    "text_delta" => line.tell(AgentEvent::Saying(update.text("delta"))).await,
                    "toolcall_delta" => self.streamed.push(update.count("contentIndex"), &update.text("delta")),
                    "thinking_delta" => line.tell(AgentEvent::Thinking(update.text("delta"))).await,
                    _ => {}
                }
            }
            "message_end" => {
                for event in self.message_ended(&message.at("message"), client) {
                    line.tell(event).await;
                }
            }
            "extension_ui_request" if message.text("method") == "input" => {
                let verdict = self.check_finish(&message.text("placeholder"), client, line).await;
                let refusal = verdict.unwrap_or(Err("Call finish again.".into())).err();
                let value = json!({"refusal": refusal}).to_string();
                client.send(json!({"type": "extension_ui_response", "id": message.text("id"), "value": value}));
            }
            "compaction_end" => {
                if let Some(spent) = spent(&message.at("result").at("usage")) {
                    line.tell(spent).await;
                }
            }
            "auto_retry_start" => {
                self.was_retried = true;
                let (error, wait) = (message.text("errorMessage"), clock::span(message.count("delayMs")));
                line.tell(AgentEvent::Notice(format!("the provider gave an error ({error}); trying again in {wait}")))
                    .await;
            }
            "response" if message.text("command") == "prompt" && !message.is_set("success") => {
                return Err(Fault::Permanent(message.text("error")));
            }
            "extension_error" => return Err(Fault::Permanent(message.text("error"))),
            "agent_settled" => {
                client.turn = Turn::Idle;
                match self.error.take().map(|error| faults::sort(error, None, clock::now())) {
                    None => line.tell(AgentEvent::TurnEnded).await,
                    Some(Fault::Permanent(error)) if self.was_retried => return Err(Fault::Unavailable(error)),
                    Some(fault) => return Err(fault),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Rpc {
    /// The verdict on call `id`, if it is a `finish` that has had none.
    async fn check_finish(&mut self, id: &str, client: &mut Client, line: &Line) -> Option<Result<(), String>> {
        let (parsed, streamed) = self.finishes.remove(id)?;
        let verdict = digits::finish(line, &parsed, streamed).await;
        if verdict.is_ok() {
            client.turn = Turn::Finishing;
            client.send(json!({"type": "clear_queue"}));
        }
        Some(verdict)
    }

    fn message_ended(&mut self, message: &Fields<'_>, client: &mut Client) -> Vec<AgentEvent> {
        match &*message.text("role") {
            "assistant" => {}
            "user" => {
                client.has_read(&message.get("content").content());
                return Vec::new();
            }
            "toolResult" => {
                let (id, result) = (message.text("toolCallId"), message.get("content").content());
                return vec![AgentEvent::ToolEnded { id, result, is_error: message.is_set("isError") }];
            }
            _ => return Vec::new(),
        }
        let ending = message.text("stopReason");
        self.error = (ending == "error").then(|| message.text("errorMessage"));
        self.was_retried &= self.error.is_some();
        let mut streamed = std::mem::take(&mut self.streamed);
        let event = |(block, place): (Fields<'_>, u64)| match &*block.text("type") {
            "text" => Some(AgentEvent::Said(block.text("text"))),
            "thinking" => Some(AgentEvent::Thought(block.text("thinking"))),
            "toolCall" if !matches!(&*ending, "error" | "aborted") => {
                let (id, name, input) = (block.text("id"), block.text("name"), block.get("arguments").raw().to_owned());
                if name == "finish" {
                    self.finishes.insert(id.clone(), (input.clone(), streamed.take(place)));
                }
                Some(AgentEvent::ToolStarted { id, name, input })
            }
            _ => None,
        };
        message
            .get("content")
            .items()
            .into_iter()
            .zip(0..)
            .filter_map(event)
            .chain(spent(&message.at("usage")))
            .collect()
    }
}

/// One call's usage. Pi prices a model that it has no prices for at 0.
fn spent(usage: &Fields<'_>) -> Option<AgentEvent> {
    let cost_usd = usage.at("cost").get("total").number().unwrap_or(0.0).max(0.0);
    let usage = Usage {
        input_tokens: usage.count("input"),
        output_tokens: usage.count("output"),
        cache_tokens: usage.count("cacheRead").saturating_add(usage.count("cacheWrite")),
        cost_usd,
        unpriced_calls: 0,
    };
    (usage != Usage::default()).then(|| AgentEvent::Spent(Usage { unpriced_calls: (cost_usd == 0.0).into(), ..usage }))
}
