//! Claude Code, over `stream-json`. `finish` is served as an MCP tool on the same two pipes.

mod command;
mod sign_in;
mod tool_policy;
mod usage;

use super::client::{Client, Protocol, Turn};
use super::digits::{self, Streamed};
use super::installed::Program;
use super::json::Fields;
use super::{faults, tools};
use crate::agents::attempt::new_uuid;
use crate::agents::{AgentEvent, Conversing, Driver, Fault, Installation, Line, Setup};
use crate::clock;
use hyperchart::Value;
use hyperchart::log::Millis;
use serde_json::json;
use std::collections::{BTreeMap, HashMap};
use tool_policy::ToolPolicy;
use usage::UsageCounter;

/// What Claude Code calls our tool.
const FINISH: &str = "mcp__hyperchart__finish";

const PROGRAM: Program = Program {
    name: "claude",
    package: "@anthropic-ai/claude-code",
    tested: "2.1.358",
    needs: &["--restricted", "--permission-prompts", "--setting-sources", "--effort"],
};

/// The driver for Claude Code, which runs the `claude` in `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClaudeCode;

impl Driver for ClaudeCode {
    fn name(&self) -> &str {
        "claude"
    }

    fn check(&self) -> Result<(), String> {
        PROGRAM.check()
    }

    fn examine(&self, variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        let mut installation = PROGRAM.examine()?;
        sign_in::describe(&mut installation, variables);
        Ok(installation)
    }

    fn has_tool(&self, tool: &str) -> bool {
        tools::is_known(tool)
    }

    fn asks_before_tools(&self) -> bool {
        true
    }

    fn check_tool(&self, tool: &str, rule: Option<&str>) -> Result<(), String> {
        match tools::usual_name(tool) {
            // The client has no skills of ours, which are in the system prompt.
            "WebFetch" | "Agent" | "Skill" => Ok(()),
            _ => tools::check_rule(tool, rule),
        }
    }

    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_> {
        Box::pin(async move {
            let mut tools = tools::chosen(setup.tools.as_deref(), &setup.denied_tools);
            tools.retain(|tool| tool.name != "Skill" || tool.rules.is_empty());
            let mut client = Client::start(command::build(&setup, &tools)?, &line).await?;
            let tool_policy = ToolPolicy::install(tools, &mut client, &line)?;
            let usage = UsageCounter::start(setup.resume, &mut client);
            let (streamed, finishes) = Default::default();
            client
                .serve(
                    StreamJson {
                        setup,
                        tool_policy,
                        usage,
                        streamed,
                        finishes,
                        quota_lifts: None,
                        is_interrupted: false,
                    },
                    line,
                )
                .await
        })
    }
}

struct StreamJson {
    setup: Setup,
    tool_policy: ToolPolicy,
    usage: UsageCounter,
    streamed: Streamed,
    /// The place of each `finish` call in the model's latest reply, by its id.
    finishes: HashMap<String, u64>,
    /// Set while a subscription's limit is reached.
    quota_lifts: Option<Millis>,
    is_interrupted: bool,
}

fn request(client: &mut Client, id: &str, request: serde_json::Value) {
    client.send(json!({"type": "control_request", "request_id": id, "request": request}));
}

impl Protocol for StreamJson {
    fn prompt(&mut self, client: &mut Client, text: &str) -> String {
        let (uuid, message) = (new_uuid(), json!({"role": "user", "content": text}));
        // Without `client_composed`, `/name` would run as a command and `@path` would paste a file.
        client.send(json!({"type": "user", "message": message, "client_composed": true, "uuid": uuid}));
        uuid
    }

    fn interrupt(&mut self, client: &mut Client) {
        self.is_interrupted = true;
        request(client, "interrupt", json!({"subtype": "interrupt", "cancel_queued": true}));
    }

    async fn receive(&mut self, message: Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        let events = match (&*message.text("type"), &*message.text("subtype")) {
            ("stream_event", _) => self.streamed(&message.at("event"), client).into_iter().collect(),
            ("assistant", _) if !message.text("parent_tool_use_id").is_empty() => {
                self.usage.subagent_replied(message.at("message").text("id"), client);
                blocks(&message)
            }
            ("assistant" | "user", _) => blocks(&message),
            ("control_response", _) => {
                ToolPolicy::confirm(&message.at("response"))?;
                self.usage.answered(&message.at("response"), &self.setup).into_iter().collect()
            }
            ("system", "api_retry") => {
                let (error, wait) = (message.text("error"), clock::span(message.count("retry_delay_ms")));
                vec![AgentEvent::Notice(format!("the provider gave an error ({error}); trying again in {wait}"))]
            }
            ("system", "permission_denied") => {
                let (id, text) = (message.text("tool_use_id"), message.text("message"));
                // The rest is the same advice to the model each time.
                let why = text.split_once("What required approval: ").map_or(&*text, |(_, why)| why);
                vec![AgentEvent::Denied {
                    id,
                    reason: format!("{}: {}", message.text("tool_name"), why.lines().next().unwrap_or_default()),
                }]
            }
            ("system", "init") => {
                client.begin_turn();
                let servers = message.get("mcp_servers").items();
                let failed = servers.iter().filter(|server| matches!(&*server.text("status"), "failed" | "needs-auth"));
                let notice = |server: &Fields<'_>| {
                    format!("the MCP server {} is missing: {}", server.text("name"), server.text("status"))
                };
                failed.map(notice).map(AgentEvent::Notice).collect()
            }
            ("result", _) => return self.turn_ended(&message, client, line).await,
            (kind, subtype) => {
                match (kind, subtype) {
                    ("control_request", _) => self.answer(&message, client, line).await,
                    ("command_lifecycle", _) if message.text("state") == "started" => {
                        client.has_read(&message.text("command_uuid"));
                    }
                    ("rate_limit_event", _) => {
                        let limit = message.at("rate_limit_info");
                        let lifts = limit.count("resetsAt").saturating_mul(1000);
                        self.quota_lifts = (limit.text("status") == "rejected" && lifts > 0).then_some(lifts);
                    }
                    _ => {}
                }
                Vec::new()
            }
        };
        for event in events {
            line.tell(event).await;
        }
        Ok(())
    }
}

impl StreamJson {
    fn streamed(&mut self, event: &Fields<'_>, client: &mut Client) -> Option<AgentEvent> {
        let delta = event.at("delta");
        match &*event.text("type") {
            "message_start" if client.turn == Turn::Finishing => self.interrupt(client),
            "message_start" => {
                (self.streamed, self.finishes, client.stderr.retry_after) = Default::default();
                return Some(AgentEvent::Replying(event.at("message").text("model")));
            }
            "content_block_start" if event.at("content_block").text("name") == FINISH => {
                self.finishes.insert(event.at("content_block").text("id"), event.count("index"));
            }
            "content_block_delta" if self.finishes.values().any(|place| *place == event.count("index")) => {
                self.streamed.push(event.count("index"), &delta.text("partial_json"));
            }
            "message_stop" => self.usage.call_ended(client),
            _ => {}
        }
        delta
            .get("text")
            .text()
            .map(AgentEvent::Saying)
            .or_else(|| delta.get("thinking").text().map(AgentEvent::Thinking))
            // The arguments of a call can take minutes to arrive, which is no silence.
            .or_else(|| delta.get("partial_json").text().map(|_| AgentEvent::Saying(String::new())))
    }

    fn as_streamed(&mut self, call: &Fields<'_>) -> Option<String> {
        self.streamed.take(self.finishes.remove(&call.at("_meta").text("claudecode/toolUseId"))?)
    }

    async fn turn_ended(&mut self, result: &Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        // A prompt that came too late for this turn is about to start another.
        client.turn =
            if client.unread.is_empty() || client.turn == Turn::Finishing { Turn::Idle } else { Turn::Prompted };
        if let Some(spent) = self.usage.turn_ended(result, &self.setup) {
            line.tell(spent).await;
        }
        // A turn that failed is still labelled a success; only the flag tells.
        if self.is_interrupted || !result.is_set("is_error") {
            line.tell(AgentEvent::TurnEnded).await;
            return Ok(());
        }
        let errors: Vec<String> = serde_json::from_str(result.get("errors").raw()).unwrap_or_default();
        let texts = [result.text("result"), errors.join("; "), format!("claude failed: {}", result.text("subtype"))];
        let message = texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        let status = result.get("api_error_status").number().map(|status| status as u64);
        let asked = client.stderr.retry_after.as_deref().and_then(|header| faults::retry_time(header, clock::now()));
        Err(match faults::classify(message, status, clock::now()) {
            fault if self.setup.resume && fault.to_string().contains("No conversation found") => Fault::Lost,
            Fault::Refused(message) if self.quota_lifts.is_some() => {
                Fault::Limited { message, until: self.quota_lifts }
            }
            fault => faults::dated(fault, self.quota_lifts.or(asked)),
        })
    }

    /// Answers a request from the client. Only those for our MCP server and our hook are taken.
    async fn answer(&mut self, message: &Fields<'_>, client: &mut Client, line: &Line) {
        let (id, request) = (message.text("request_id"), message.at("request"));
        let response = if request.text("subtype") == "mcp_message" {
            let call = request.at("message");
            let call_id = call.get("id").raw().parse().unwrap_or(Value::from(0u64));
            let (key, outcome) = self.serve_mcp(&call, client, line).await;
            let reply = json!({"jsonrpc": "2.0", "id": call_id, key: outcome});
            json!({"subtype": "success", "request_id": id, "response": {"mcp_response": reply}})
        } else if request.text("subtype") == "hook_callback" {
            let verdict =
                self.tool_policy.answer(&request.at("input"), &self.setup, line, client.turn == Turn::Finishing).await;
            json!({"subtype": "success", "request_id": id, "response": verdict})
        } else {
            json!({"subtype": "error", "request_id": id, "error": "nobody is here to answer"})
        };
        client.send(json!({"type": "control_response", "response": response}));
    }

    async fn serve_mcp(
        &mut self,
        call: &Fields<'_>,
        client: &mut Client,
        line: &Line,
    ) -> (&'static str, serde_json::Value) {
        let params = call.at("params");
        let result = match &*call.text("method") {
            "tools/call" => {
                match digits::finish(line, params.get("arguments").raw(), self.as_streamed(&params)).await {
                    Ok(()) => {
                        client.turn = Turn::Finishing;
                        for (uuid, _) in client.unread.clone() {
                            request(client, &uuid, json!({"subtype": "cancel_async_message", "message_uuid": uuid}));
                        }
                        json!({"content": [{"type": "text", "text": "Accepted."}], "_meta": {"claude/endTurn": true}})
                    }
                    refusal => super::finish_server::call_result(&refusal),
                }
            }
            _ => match super::finish_server::result(call, &self.setup) {
                Some(result) => result,
                None => return ("error", json!({"code": -32601, "message": "no such method"})),
            },
        };
        ("result", result)
    }
}

/// What the content of an `assistant` or a `user` message shows.
fn blocks(message: &Fields<'_>) -> Vec<AgentEvent> {
    let (is_assistant, message) = (message.text("type") == "assistant", message.at("message"));
    // The client words its own errors as if the model had, and repeats them in the turn's result.
    let is_model = is_assistant && message.text("model") != "<synthetic>";
    let event = |block: Fields<'_>| match &*block.text("type") {
        "text" if is_model => Some(AgentEvent::Said(block.text("text"))),
        "thinking" if is_model => Some(AgentEvent::Thought(block.text("thinking"))),
        "tool_use" => Some(AgentEvent::ToolStarted {
            id: block.text("id"),
            name: Some(block.text("name")).filter(|name| name != FINISH).unwrap_or("finish".into()),
            input: block.get("input").raw().into(),
        }),
        "tool_result" => Some(AgentEvent::ToolEnded {
            id: block.text("tool_use_id"),
            result: block.get("content").content(),
            is_error: block.is_set("is_error"),
        }),
        _ => None,
    };
    let events: Vec<_> = message.get("content").items().into_iter().filter_map(event).collect();
    let denials: Vec<_> = events.iter().filter_map(denial).collect();
    denials.into_iter().chain(events).collect()
}

/// The client checks its deny rules for files before it asks anyone, and then says so only in the result.
fn denial(event: &AgentEvent) -> Option<AgentEvent> {
    let AgentEvent::ToolEnded { id, result, is_error: true } = event else { return None };
    let reason = result.strip_prefix("<tool_use_error>")?.trim_end_matches("</tool_use_error>");
    (reason.contains("denied") || reason.contains("deny rule"))
        .then(|| AgentEvent::Denied { id: id.clone(), reason: reason.into() })
}
