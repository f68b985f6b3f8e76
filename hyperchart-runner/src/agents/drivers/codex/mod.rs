//! Codex, over `codex app-server`.
//!
//! Its own shell and sandbox are off. It gets `finish` and a shell from us as dynamic tools, and asks before each patch.

mod errors;
mod served_tools;
mod thread;

use super::client::{Client, Protocol, Turn};
use super::installed::{Program, own_json, variable};
use super::json::Fields;
use super::rpc::{self, Requests};
use super::tool_limits::{self, Call};
use super::{ConversationId, digits, finish_server, spent, tools};
use crate::agents::attempt::new_uuid;
use crate::agents::{AgentEvent, Conversing, Driver, Fault, Installation, Line, Setup};
use crate::clock;
use crate::process::Command;
use crate::settings::client_folder;
use hyperchart::log::Millis;
use serde_json::{Value, json};
use served_tools::RunningCommands;
use std::collections::{BTreeMap, HashMap};

const PROGRAM: Program = Program { name: "codex", package: "@openai/codex", tested: "0.177.4", needs: &["app-server"] };

/// The driver for Codex, which runs the `codex` in `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Codex;

impl Driver for Codex {
    fn name(&self) -> &str {
        "codex"
    }

    fn check(&self) -> Result<(), String> {
        PROGRAM.check()
    }

    fn examine(&self, variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        Ok(Installation { account: account(variables), ..PROGRAM.examine()? })
    }

    fn has_tool(&self, tool: &str) -> bool {
        matches!(tool, "Read" | "Write" | "Edit" | "Glob" | "Grep" | "Bash" | "WebSearch")
    }

    fn asks_before_tools(&self) -> bool {
        true
    }

    fn claude_model(&self, _name: &str, _run_model: Option<&str>) -> Option<String> {
        None
    }

    fn check_tool(&self, tool: &str, rule: Option<&str>) -> Result<(), String> {
        tools::check_rule(tool, rule)
    }

    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_> {
        Box::pin(async move {
            let earlier = ConversationId::to_resume(&setup)?;
            // Codex words the end of a quota in local time, and names no zone.
            let (args, env) = (vec!["app-server".into()], vec![("TZ".into(), "UTC".into())]);
            let command =
                Command { program: "codex".into(), args, env, dir: setup.work_dir.clone(), ..Command::default() };
            let mut client = Client::start(command, &line).await?;
            let mut requests = Requests::new();
            let about = json!({"name": "hyperchart", "version": env!("CARGO_PKG_VERSION")});
            let greeting = json!({"clientInfo": about, "capabilities": {"experimentalApi": true}});
            requests.send(&mut client, Request::Initialize, "initialize", greeting);
            client.serve(AppServer { setup, requests, earlier, state: State::default() }, line).await
        })
    }
}

/// Who pays, by Codex's own files.
fn account(variables: &BTreeMap<String, String>) -> Option<String> {
    let folder = variable(variables, "CODEX_HOME").map(Into::into).or_else(|| client_folder("codex"))?;
    let settings = crate::text::read(folder.join("config.toml")).unwrap_or_default();
    let top_level = settings.lines().take_while(|line| !line.trim_start().starts_with('['));
    let setting = |key: &str| {
        let mut pairs = top_level.clone().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == key)?.1.split(['"', '\'']).nth(1)
    };
    let login = own_json(Some(folder.join("auth.json")));
    match setting("model_provider") {
        Some(provider) if provider != "openai" => Some(format!("the provider `{provider}` in its config.toml")),
        _ if login["tokens"].is_object() => Some("its ChatGPT sign-in".into()),
        _ if login["OPENAI_API_KEY"].is_string() => Some("the API key that `codex login` stored".into()),
        _ => setting("cli_auth_credentials_store")
            .filter(|store| *store != "file")
            .map(|_| "the sign-in in the system's keyring".into()),
    }
}

enum Request {
    Initialize,
    ReadSettings,
    OpenThread,
    StartTurn,
    /// Holds the message, in case the turn is over before that arrives.
    Steer(UserMessage),
    Interrupt,
}

struct UserMessage {
    id: String,
    text: String,
}

struct AppServer {
    setup: Setup,
    requests: Requests<Request>,
    /// The thread to resume.
    earlier: Option<String>,
    state: State,
}

#[derive(Default)]
struct State {
    thread: Option<String>,
    model: String,
    turn: Option<String>,
    is_turn_asked_for: bool,
    /// Whether the step has ended, so that no more work may start.
    is_over: bool,
    /// What waits for the thread or for the turn.
    unsent: Vec<UserMessage>,
    /// The patches and MCP calls that have begun, in order, each by its item's id.
    calls: Vec<(String, Vec<Call>)>,
    /// Why calls were declined. Codex's answer has no place for that.
    refusals: HashMap<String, String>,
    commands: RunningCommands,
    /// The thread's tokens so far, which tell a new call from a repeated report.
    total_tokens: u64,
    /// The tokens of the reply under way. Codex gives them this early only in a new thread, and else after its tools.
    early_tokens: Option<[u64; 4]>,
    are_tokens_reported: bool,
    /// Whether the reply under way has been counted.
    is_replying: bool,
    quota_lifts: Option<Millis>,
}

impl Protocol for AppServer {
    fn prompt(&mut self, client: &mut Client, text: &str) -> String {
        let id = new_uuid();
        self.state.unsent.push(UserMessage { id: id.clone(), text: text.into() });
        self.send_unsent(client);
        id
    }

    fn interrupt(&mut self, client: &mut Client) {
        self.state.is_over = true;
        self.state.commands = RunningCommands::default();
        let params = json!({"threadId": self.state.thread, "turnId": self.state.turn});
        self.requests.send(client, Request::Interrupt, "turn/interrupt", params);
    }

    async fn side_message(&mut self) -> String {
        self.state.commands.next_ended().await
    }

    async fn receive(&mut self, message: Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        let params = message.at("params");
        if let Some(request) = self.requests.answered_by(&message) {
            self.answered(request, &message, client)?;
        } else if message.text("method") == served_tools::ENDED {
            let (id, mut result) = (params.text("callId"), params.text("output"));
            if let Some(feedback) = tool_limits::feedback(&self.take_calls(&id), line).await {
                result = format!("{result}\n{feedback}");
            }
            end_call(&rpc::id(&params), id, result, params.is_set("failed"), client, line).await;
        } else if message.has("id") {
            self.requested(&message, client, line).await;
        } else if !params.has("threadId") || self.is_ours(&params) {
            self.notified(&message.text("method"), &params, client, line).await?;
        }
        // A command may take long enough for the runner to be killed.
        if let Some(tokens) = self.state.early_tokens.take_if(|_| !self.state.calls.is_empty()) {
            self.state.are_tokens_reported = true;
            line.tell(spent(&self.setup, &self.state.model, tokens, None)).await;
        }
        self.send_unsent(client);
        Ok(())
    }
}

/// The tokens of one call: sent, received, read from the cache and written to it.
fn tokens(usage: &Fields<'_>) -> [u64; 4] {
    let (read, written) = (usage.count("cachedInputTokens"), usage.count("cacheWriteInputTokens"));
    [
        usage.count("inputTokens").saturating_sub(read.saturating_add(written)),
        usage.count("outputTokens"),
        read,
        written,
    ]
}

/// Gives a dynamic tool's result to Codex, and to the transcript.
async fn end_call(request: &Value, id: String, result: String, is_error: bool, client: &mut Client, line: &Line) {
    let answer = json!({"success": !is_error, "contentItems": [{"type": "inputText", "text": result}]});
    client.send(rpc::answer(request, Some(answer)));
    line.tell(AgentEvent::ToolEnded { id, result, is_error }).await;
}

impl AppServer {
    fn is_ours(&self, params: &Fields<'_>) -> bool {
        params.get("threadId").text() == self.state.thread
    }

    fn take_calls(&mut self, id: &str) -> Vec<Call> {
        let at = self.state.calls.iter().position(|(begun, _)| begun == id);
        at.map(|at| self.state.calls.remove(at).1).unwrap_or_default()
    }

    fn send_unsent(&mut self, client: &mut Client) {
        let state = &mut self.state;
        while state.thread.is_some() && !state.is_over && !state.is_turn_asked_for && !state.unsent.is_empty() {
            let message = state.unsent.remove(0);
            let input = [json!({"type": "text", "text": message.text})];
            let mut params = json!({"threadId": state.thread, "input": input, "clientUserMessageId": message.id});
            if let Some(turn) = &state.turn {
                params["expectedTurnId"] = json!(turn);
                self.requests.send(client, Request::Steer(message), "turn/steer", params);
            } else {
                state.is_turn_asked_for = true;
                self.requests.send(client, Request::StartTurn, "turn/start", params);
            }
        }
    }

    fn answered(&mut self, request: Request, answer: &Fields<'_>, client: &mut Client) -> Result<(), Fault> {
        let (result, error) = (answer.at("result"), answer.at("error").get("message").text());
        match (request, error) {
            (Request::Steer(message), Some(_)) => {
                // The turn has ended, though Codex may not have said so yet.
                self.state.is_turn_asked_for |= self.state.turn.is_some();
                self.state.unsent.push(message);
            }
            (Request::Steer(_) | Request::Interrupt, _) | (Request::StartTurn, None) => {}
            (Request::OpenThread, Some(error)) if self.earlier.is_some() && errors::is_missing_thread(&error) => {
                return Err(Fault::Lost);
            }
            (_, Some(error)) => return Err(Fault::Permanent(format!("codex: {error}"))),
            (Request::Initialize, None) => {
                client.send(rpc::notification("initialized", json!({})));
                self.requests.send(client, Request::ReadSettings, "config/read", json!({}));
            }
            (Request::ReadSettings, None) => {
                let (method, params) = thread::opening(&self.setup, self.earlier.as_deref(), &result.at("config"));
                self.requests.send(client, Request::OpenThread, method, params);
            }
            (Request::OpenThread, None) => {
                thread::require_approvals(&result)?;
                let thread = result.at("thread").text("id");
                ConversationId::keep(&self.setup, &thread)?;
                (self.state.thread, self.state.model) = (Some(thread), result.text("model"));
            }
        }
        Ok(())
    }

    async fn requested(&mut self, request: &Fields<'_>, client: &mut Client, line: &Line) {
        let (id, params) = (rpc::id(request), request.at("params"));
        let result = match &*request.text("method") {
            "item/tool/call" => return self.call_tool(&id, &params, client, line).await,
            "item/fileChange/requestApproval" => {
                let is_allowed = self.may_go_on(&params.text("itemId"), line).await;
                Some(json!({"decision": if is_allowed { "accept" } else { "decline" }}))
            }
            "item/commandExecution/requestApproval" => Some(json!({"decision": "decline"})),
            "mcpServer/elicitation/request" => {
                // The question names no item, but its call has begun.
                let asks_to_call = params.at("_meta").text("codex_approval_kind") == "mcp_tool_call";
                let tool = format!("mcp__{}__{}", params.text("serverName"), params.at("_meta").text("tool_name"));
                let begun = self.state.calls.iter().rfind(|(_, calls)| calls.iter().any(|call| call.tool == tool));
                let item = begun.map(|(id, _)| id.clone()).unwrap_or_default();
                let is_allowed = asks_to_call && self.may_go_on(&item, line).await;
                Some(json!({"action": if is_allowed { "accept" } else { "decline" }, "content": {}}))
            }
            _ => None,
        };
        // The reason for a refusal must be there before Codex goes on.
        self.send_unsent(client);
        client.send(rpc::answer(&id, result));
    }

    /// Whether the call that has begun as `item` keeps the limits.
    async fn may_go_on(&mut self, item: &str, line: &Line) -> bool {
        let begun = self.state.calls.iter().find(|(id, calls)| id == item && !calls.is_empty());
        let Some((_, calls)) = begun.filter(|_| !self.state.is_over) else { return false };
        let Err(reason) = tool_limits::check(item, calls, &self.setup, line).await else { return true };
        self.tell_model(format!("A call of yours was refused: {reason}"));
        self.state.refusals.insert(item.into(), reason);
        false
    }

    fn tell_model(&mut self, text: String) {
        self.state.unsent.push(UserMessage { id: new_uuid(), text });
    }

    async fn call_tool(&mut self, request: &Value, params: &Fields<'_>, client: &mut Client, line: &Line) {
        let (id, tool, arguments) = (params.text("callId"), params.text("tool"), params.get("arguments"));
        let call = served_tools::as_call(&tool, &arguments.fields());
        let (name, input) =
            call.as_ref().map_or((tool.clone(), arguments.raw().into()), |it| (it.tool.clone(), it.input.to_string()));
        self.count_reply(line).await;
        line.tell(AgentEvent::ToolStarted { id: id.clone(), name, input }).await;
        let verdict = match call {
            _ if self.state.is_over || !self.is_ours(params) => Err("The step is over.".into()),
            Some(call) => match self.start_command(request, &id, call, line).await {
                Ok(()) => return,
                refusal => refusal,
            },
            // A call from a model's JavaScript has been through doubles.
            None if tool == "finish" && id.starts_with("exec-") => {
                digits::finish_through_doubles(line, arguments.raw()).await
            }
            None if tool == "finish" => line.finish(arguments.raw()).await,
            None => Err(format!("There is no tool called {tool}.")),
        };
        if verdict.is_ok() {
            // Codex would go on to call the model again.
            client.turn = Turn::Finishing;
            self.interrupt(client);
            return line
                .tell(AgentEvent::ToolEnded {
                    id,
                    result: finish_server::verdict_text(&verdict).into(),
                    is_error: false,
                })
                .await;
        }
        end_call(request, id, finish_server::verdict_text(&verdict).into(), true, client, line).await;
    }

    async fn start_command(&mut self, request: &Value, id: &str, call: Call, line: &Line) -> Result<(), String> {
        tool_limits::check(id, std::slice::from_ref(&call), &self.setup, line).await?;
        self.state.commands.start(request.clone(), id.into(), &call, &self.setup, line).await?;
        self.state.calls.push((id.into(), vec![call]));
        Ok(())
    }

    async fn count_reply(&mut self, line: &Line) {
        if !std::mem::replace(&mut self.state.is_replying, true) {
            line.tell(AgentEvent::Replying(self.state.model.clone())).await;
        }
    }

    async fn notified(
        &mut self,
        method: &str,
        params: &Fields<'_>,
        client: &mut Client,
        line: &Line,
    ) -> Result<(), Fault> {
        let state = &mut self.state;
        match method {
            "turn/started" => {
                (state.turn, state.is_turn_asked_for) = (Some(params.at("turn").text("id")), false);
                client.begin_turn();
            }
            "item/agentMessage/delta" => line.tell(AgentEvent::Saying(params.text("delta"))).await,
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                line.tell(AgentEvent::Thinking(params.text("delta"))).await
            }
            "item/started" => self.item_started(&params.at("item"), line).await?,
            "item/completed" => self.item_completed(&params.at("item"), client, line).await,
            "thread/tokenUsage/updated" => {
                let usage = params.at("tokenUsage");
                let (total, last) = (usage.at("total").count("totalTokens"), usage.at("last"));
                // A resumed thread reports its last call again before any turn.
                if std::mem::replace(&mut state.total_tokens, total) != total && state.turn.is_some() {
                    self.count_reply(line).await;
                    (self.state.is_replying, self.state.early_tokens) = (false, None);
                    if !std::mem::take(&mut self.state.are_tokens_reported) {
                        line.tell(spent(&self.setup, &self.state.model, tokens(&last), None)).await;
                    }
                }
            }
            "rawResponse/completed" if params.has("usage") => state.early_tokens = Some(tokens(&params.at("usage"))),
            "rawResponseItem/completed" => {
                // Codex has no item for a call that it turns down by itself, and a model may go on making those.
                let (id, result) = (params.at("item").text("call_id"), params.at("item").text("output"));
                let kinds = [("unsupported call", "unknown"), ("apply_patch verification failed", "Edit")];
                if let Some((_, name)) = kinds.into_iter().find(|(start, _)| result.starts_with(start)) {
                    line.tell(AgentEvent::ToolStarted { id: id.clone(), name: name.into(), input: "{}".into() }).await;
                    line.tell(AgentEvent::ToolEnded { id, result, is_error: true }).await;
                }
            }
            "account/rateLimits/updated" => state.quota_lifts = errors::quota_lifts(&params.at("rateLimits")),
            "error" if params.is_set("willRetry") => {
                line.tell(AgentEvent::Notice(format!(
                    "the provider gave an error ({}); trying again",
                    errors::text(&params.at("error"))
                )))
                .await;
            }
            "turn/completed" => {
                (state.turn, state.is_turn_asked_for, state.is_replying) = (None, false, false);
                client.turn = Turn::Idle;
                let turn = params.at("turn");
                if turn.text("status") == "failed" {
                    return Err(errors::fault(&turn.at("error"), state.quota_lifts, clock::now()));
                } else if state.unsent.is_empty() {
                    line.tell(AgentEvent::TurnEnded).await;
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn item_started(&mut self, item: &Fields<'_>, line: &Line) -> Result<(), Fault> {
        let (name, input, calls) = match &*item.text("type") {
            "fileChange" => {
                let mut calls = Vec::new();
                for change in item.get("changes").items() {
                    let kind = change.at("kind");
                    let path = change.text("path");
                    calls.push(Call::change(&path, !std::path::Path::new(&path).exists(), &self.setup));
                    calls.extend(kind.get("move_path").text().map(|path| Call::change(&path, true, &self.setup)));
                }
                let first = calls.first().cloned().unwrap_or(Call::new("Edit", json!({})));
                let changes: Value = serde_json::from_str(item.get("changes").raw()).unwrap_or_default();
                (first.tool, json!({"file_path": first.input["file_path"], "changes": changes}).to_string(), calls)
            }
            "mcpToolCall" => {
                let (name, input) =
                    (format!("mcp__{}__{}", item.text("server"), item.text("tool")), item.get("arguments").raw());
                let call = Call::new(&name, serde_json::from_str(input).unwrap_or_default());
                (name, input.into(), vec![call])
            }
            "webSearch" => ("WebSearch".into(), json!({"query": item.text("query")}).to_string(), Vec::new()),
            "commandExecution" => {
                let (found, tested) =
                    ("this version of codex keeps its own shell, which the sandbox does not confine", PROGRAM.tested);
                return Err(Fault::Permanent(format!("{found}; {tested} is tested")));
            }
            "agentMessage" | "reasoning" => {
                self.count_reply(line).await;
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.count_reply(line).await;
        self.state.calls.push((item.text("id"), calls));
        line.tell(AgentEvent::ToolStarted { id: item.text("id"), name, input }).await;
        Ok(())
    }

    async fn item_completed(&mut self, item: &Fields<'_>, client: &mut Client, line: &Line) {
        match &*item.text("type") {
            "userMessage" => client.has_read(&item.text("clientId")),
            "agentMessage" => line.tell(AgentEvent::Said(item.text("text"))).await,
            "reasoning" => {
                let summary: Vec<String> = serde_json::from_str(item.get("summary").raw()).unwrap_or_default();
                if !summary.is_empty() {
                    line.tell(AgentEvent::Thought(summary.join("\n\n"))).await;
                }
            }
            "contextCompaction" => self.tell_model(self.setup.brief.clone()),
            "fileChange" | "mcpToolCall" | "webSearch" => {
                let (id, status) = (item.text("id"), item.text("status"));
                let (calls, is_error) = (self.take_calls(&id), matches!(&*status, "failed" | "declined"));
                let own = [item.at("error").text("message"), item.at("result").get("content").content(), status];
                let result = self
                    .state
                    .refusals
                    .remove(&id)
                    .or(own.into_iter().find(|text| !text.is_empty()))
                    .unwrap_or_default();
                if !is_error && let Some(feedback) = tool_limits::feedback(&calls, line).await {
                    self.tell_model(feedback);
                }
                line.tell(AgentEvent::ToolEnded { id, result, is_error }).await;
            }
            _ => {}
        }
    }
}
