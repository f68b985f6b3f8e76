//! One session of the Agent Client Protocol.

use super::control::Control;
use super::finish_pipe::FinishPipe;
use super::{Agent, Announced, gemini, opencode};
use crate::agents::attempt::new_uuid;
use crate::agents::drivers::client::{Client, Protocol, Turn};
use crate::agents::drivers::json::Fields;
use crate::agents::drivers::rpc::{self, Requests};
use crate::agents::drivers::tool_limits;
use crate::agents::drivers::{
    ConversationId, appended_prompt, digits, faults, finish_server, spent, write_session_file,
};
use crate::agents::{AgentEvent, Fault, Line, McpServer, Setup};
use crate::clock;
use serde_json::{Value, json};
use std::collections::HashMap;

/// The method of the message that wraps a request to the server of `finish`.
const FINISH_SERVER: &str = "_hyperchart/mcp";

/// The protocol's error for an agent that is not signed in.
const AUTH_REQUIRED: f64 = -32000.0;

/// Keeps what an added agent has said its session has cost, since it only ever gives the sum.
const COST_FILE: &str = "cost";

enum Request {
    Initialize,
    Open,
    ChooseModel,
    Prompt,
}

/// A tool call that has not ended.
struct OpenCall {
    announced: Announced,
    verdict: Option<Result<(), String>>,
}

pub(super) struct Session {
    setup: Setup,
    agent: Agent,
    control: Control,
    finish_pipe: FinishPipe,
    requests: Requests<Request>,
    state: State,
}

#[derive(Default)]
struct State {
    id: Option<String>,
    /// Until then, updates only replay the history.
    is_open: bool,
    is_id_kept: bool,
    /// The texts that wait for the turn to end, each with its name.
    unsent: Vec<(String, String)>,
    /// The names of the texts in the turn's prompt, until the model has seen them.
    sent: Vec<String>,
    is_in_turn: bool,
    /// Whether we have asked for this turn to end.
    is_paused: bool,
    /// Whether the step has ended, so that no more work may start.
    is_over: bool,
    said: String,
    thought: String,
    calls: HashMap<String, OpenCall>,
    is_busy: bool,
    /// How many calls of `finish` have reached us whose end the agent has not reported.
    finishes_served: usize,
    /// The tokens in the model's context, and the dollars that are still to be reported.
    context_tokens: u64,
    cost_usd: Option<f64>,
    model: String,
}

impl Protocol for Session {
    fn prompt(&mut self, client: &mut Client, text: &str) -> String {
        let name = new_uuid();
        self.state.unsent.push((name.clone(), text.into()));
        self.send_unsent(client);
        name
    }

    fn interrupt(&mut self, client: &mut Client) {
        self.state.is_over = true;
        self.pause(client);
        // Cancelled in a call of the model, Gemini CLI forgets all that it has done since the last prompt.
        if !matches!(self.agent, Agent::Gemini(_)) || !self.state.calls.is_empty() {
            self.cancel(client);
        }
    }

    async fn side_message(&mut self) -> String {
        let request = self.finish_pipe.next_request().await;
        format!(r#"{{"method":"{FINISH_SERVER}","params":{request}}}"#)
    }

    async fn receive(&mut self, message: Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        let params = message.at("params");
        match (self.requests.answered_by(&message), &*message.text("method")) {
            (Some(Request::Prompt), _) => self.turn_ended(&message, client, line).await?,
            (Some(request), _) => self.answered(request, &message, client)?,
            (_, FINISH_SERVER) => self.serve_finish(&params, client, line).await,
            (_, "session/update") if self.state.is_open => self.updated(&params.at("update"), client, line).await?,
            (_, "session/request_permission") => {
                let outcome = self.permit(&params, line).await;
                client.send(rpc::answer(&rpc::id(&message), Some(json!({"outcome": outcome}))));
            }
            (_, opencode::PLUGIN_METHOD) => {
                if let Agent::Opencode(plugin) = &mut self.agent {
                    plugin.receive(&params, &self.setup, line).await?;
                }
            }
            _ if message.has("id") && message.has("method") => client.send(rpc::answer(&rpc::id(&message), None)),
            _ => {}
        }
        self.release_waiting_call(line).await?;
        self.send_unsent(client);
        if self.state.calls.is_empty() && std::mem::take(&mut self.state.is_busy) {
            self.control.set_busy(false);
        }
        Ok(())
    }
}

impl Session {
    /// Greets the agent. `earlier` is the session to load.
    pub fn begin(
        setup: Setup,
        agent: Agent,
        control: Control,
        finish_pipe: FinishPipe,
        earlier: Option<String>,
        client: &mut Client,
    ) -> Self {
        let mut state = State { id: earlier, model: setup.model.clone().unwrap_or_default(), ..State::default() };
        if matches!(agent, Agent::Added) && state.id.is_none() {
            // The protocol has no other place for them.
            let own = if setup.appends_system_prompt { "" } else { &*setup.system_prompt };
            let texts = [own.to_owned(), appended_prompt(&setup)];
            state.unsent.extend(texts.into_iter().filter(|text| !text.is_empty()).map(|text| (String::new(), text)));
        }
        let mut requests = Requests::new();
        let about = json!({"name": "hyperchart", "version": env!("CARGO_PKG_VERSION")});
        requests.send(
            client,
            Request::Initialize,
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": about}),
        );
        Self { setup, agent, control, finish_pipe, requests, state }
    }

    fn cancel(&self, client: &mut Client) {
        client.send(rpc::notification("session/cancel", json!({"sessionId": self.state.id})));
    }

    /// Has the turn end before the model is called again.
    fn pause(&mut self, client: &mut Client) {
        if !std::mem::replace(&mut self.state.is_paused, true)
            && (matches!(self.agent, Agent::Added) || self.control.pause().is_err())
        {
            self.cancel(client);
        }
    }

    fn send_unsent(&mut self, client: &mut Client) {
        let state = &mut self.state;
        if !state.is_open || state.is_over || state.unsent.is_empty() {
            return;
        }
        if state.is_in_turn {
            // An added agent can only be cancelled, which would lose its prompt or cut its tool short.
            if !matches!(self.agent, Agent::Added) || state.sent.is_empty() && state.calls.is_empty() {
                self.pause(client);
            }
            return;
        }
        let texts: Vec<String>;
        (state.sent, texts) = state.unsent.drain(..).unzip();
        let text = texts.join("\n\n");
        // The agent would run it as a command.
        let text = if text.trim_start().starts_with(['/', '$']) { format!("Message:\n{text}") } else { text };
        self.control.unpause();
        (state.is_in_turn, state.is_paused) = (true, false);
        client.begin_turn();
        let params = json!({"sessionId": state.id, "prompt": [{"type": "text", "text": text}]});
        self.requests.send(client, Request::Prompt, "session/prompt", params);
    }

    fn answered(&mut self, request: Request, answer: &Fields<'_>, client: &mut Client) -> Result<(), Fault> {
        let (result, is_loading) = (answer.at("result"), self.state.id.is_some());
        if answer.has("error") {
            return Err(match fault(&answer.at("error"), None) {
                fault @ Fault::SignedOut(_) => fault,
                _ if matches!(request, Request::Open) && is_loading => Fault::Lost,
                fault => Fault::Permanent(fault.to_string()),
            });
        }
        match request {
            Request::Initialize => {
                if is_loading && !result.at("agentCapabilities").is_set("loadSession") {
                    return Err(Fault::Lost);
                }
                let servers: Vec<_> = self
                    .setup
                    .mcp_servers
                    .iter()
                    .map(|server| mcp_server(server, &self.agent))
                    .chain([self.finish_pipe.server()])
                    .collect();
                let mut params = json!({"cwd": self.setup.work_dir.to_string_lossy(), "mcpServers": servers});
                if let Some(id) = &self.state.id {
                    params["sessionId"] = json!(id);
                }
                self.requests.send(
                    client,
                    Request::Open,
                    if is_loading { "session/load" } else { "session/new" },
                    params,
                );
            }
            Request::Open => {
                let id = self.state.id.get_or_insert_with(|| result.text("sessionId"));
                match &mut self.agent {
                    Agent::Opencode(plugin) => plugin.require_loaded()?,
                    Agent::Gemini(usage) => usage.begin(id),
                    Agent::Added => {}
                }
                let option =
                    result.get("configOptions").items().into_iter().find(|option| option.text("category") == "model");
                match (self.setup.model.as_ref().filter(|_| !matches!(self.agent, Agent::Gemini(_))), option) {
                    (Some(model), Some(option)) => {
                        let params = json!({"sessionId": id, "configId": option.text("id"), "value": model});
                        self.requests.send(client, Request::ChooseModel, "session/set_config_option", params);
                    }
                    (Some(model), None) => {
                        self.requests.send(
                            client,
                            Request::ChooseModel,
                            "session/set_model",
                            json!({"sessionId": id, "modelId": model}),
                        );
                    }
                    (None, option) => {
                        self.state.model = option
                            .map_or_else(|| result.at("models").text("currentModelId"), |it| it.text("currentValue"));
                        self.state.is_open = true;
                    }
                }
            }
            Request::ChooseModel | Request::Prompt => self.state.is_open = true,
        }
        Ok(())
    }

    /// Notes that the model has answered, so that the session holds its prompt and is worth resuming.
    fn model_answered(&mut self, client: &mut Client) -> Result<(), Fault> {
        self.state.sent.drain(..).for_each(|name| client.has_read(&name));
        if !std::mem::replace(&mut self.state.is_id_kept, true) {
            ConversationId::keep(&self.setup, self.state.id.as_deref().unwrap_or_default())?;
        }
        Ok(())
    }

    /// Reports what the model has said and thought since its last tool call.
    async fn end_message(&mut self, line: &Line) {
        let (thought, said) = (std::mem::take(&mut self.state.thought), std::mem::take(&mut self.state.said));
        for (text, event) in [(thought, AgentEvent::Thought as fn(String) -> AgentEvent), (said, AgentEvent::Said)] {
            if !text.is_empty() {
                line.tell(event(text)).await;
            }
        }
    }

    async fn report_gemini_usage(&mut self, line: &Line) {
        if let Agent::Gemini(usage) = &mut self.agent {
            for (model, tokens) in usage.new_calls() {
                self.state.model.clone_from(&model);
                line.tell(spent(&self.setup, &model, tokens, None)).await;
            }
        }
    }

    async fn turn_ended(&mut self, answer: &Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        (self.state.is_in_turn, client.turn) = (false, Turn::Idle);
        self.state.calls.clear();
        self.end_message(line).await;
        self.report_gemini_usage(line).await;
        // opencode's plugin can end a turn only with an error.
        let is_our_doing = self.state.is_paused && answer.get("error").raw().contains(opencode::PAUSED);
        if answer.has("error") && !is_our_doing {
            let status = if let Agent::Opencode(plugin) = &self.agent { plugin.status } else { None };
            return Err(fault(&answer.at("error"), status));
        }
        if matches!(self.agent, Agent::Added) {
            let usage = answer.at("result").at("usage");
            let tokens =
                ["inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens"].map(|key| usage.count(key));
            line.tell(spent(&self.setup, &self.state.model, tokens, self.state.cost_usd.take())).await;
        }
        if answer.at("result").text("stopReason") == "max_tokens" && !self.state.sent.is_empty() {
            return Err(Fault::TooLong("the conversation does not fit the model".into()));
        }
        if !self.state.is_over {
            self.model_answered(client)?;
        }
        if self.state.unsent.is_empty() {
            line.tell(AgentEvent::TurnEnded).await;
        }
        Ok(())
    }

    async fn updated(&mut self, update: &Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        let (id, text) = (update.text("toolCallId"), update.at("content").text("text"));
        match &*update.text("sessionUpdate") {
            "agent_thought_chunk" if update.at("_meta").is_set("retry") => {
                self.state.said.clear();
                line.tell(AgentEvent::Notice(text.trim_matches(['_', '[', ']']).into())).await;
            }
            "agent_thought_chunk" => {
                self.state.thought.push_str(&text);
                line.tell(AgentEvent::Thinking(text)).await;
            }
            "agent_message_chunk" => {
                self.model_answered(client)?;
                self.state.said.push_str(&text);
                line.tell(AgentEvent::Saying(text)).await;
            }
            "usage_update" => self.usage_updated(update, line).await?,
            "tool_call" | "tool_call_update" => {
                self.model_answered(client)?;
                let status = update.text("status");
                let has_ended = matches!(&*status, "completed" | "failed");
                if let Agent::Opencode(plugin) = &mut self.agent {
                    plugin.mentioned.insert(id.clone());
                }
                // opencode's plugin announces calls, once their arguments are whole.
                if !self.state.calls.contains_key(&id) && (has_ended || !matches!(self.agent, Agent::Opencode(_))) {
                    let announced = self.describe(update);
                    let is_command =
                        matches!(self.agent, Agent::Gemini(_)) && announced.shown.tool == "Bash" && !has_ended;
                    self.call_started(&id, announced, line).await;
                    // Gemini CLI does not ask before a command that it thinks safe, so its shell waits for the verdict.
                    if is_command {
                        let verdict = self.verdict(&id, line).await;
                        self.control.give_verdict(gemini::SHELL_WAITER, &verdict)?;
                    }
                }
                if has_ended {
                    self.call_ended(id, update, status == "failed", line).await;
                } else {
                    line.tell(AgentEvent::Saying(String::new())).await;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn describe(&self, update: &Fields<'_>) -> Announced {
        if matches!(self.agent, Agent::Gemini(_)) {
            gemini::announced(update, &self.setup)
        } else {
            Announced::plain(update)
        }
    }

    async fn usage_updated(&mut self, update: &Fields<'_>, line: &Line) -> Result<(), Fault> {
        match self.agent {
            Agent::Opencode(_) => return Ok(()),
            Agent::Gemini(_) => line.tell(AgentEvent::Replying(self.state.model.clone())).await,
            Agent::Added => {}
        }
        // The protocol does not say when a conversation is shortened, but its size shows that.
        let used = update.count("used");
        if used > 0 && used < std::mem::replace(&mut self.state.context_tokens, used) / 3 * 2 {
            self.state.unsent.push((String::new(), self.setup.brief.clone()));
        }
        let cost = update.at("cost");
        if let Some(total) = cost.get("amount").number().filter(|_| cost.text("currency") == "USD") {
            let before =
                std::fs::read_to_string(self.setup.session_dir.join(COST_FILE)).ok().and_then(|text| text.parse().ok());
            write_session_file(&self.setup, COST_FILE, &total.to_string())?;
            *self.state.cost_usd.get_or_insert(0.0) += total - before.filter(|before| *before <= total).unwrap_or(0.0);
        }
        Ok(())
    }

    async fn call_started(&mut self, id: &str, announced: Announced, line: &Line) {
        self.end_message(line).await;
        // A call of `finish` is reported when it reaches us.
        if announced.shown.tool != "finish" {
            let (name, input) = (announced.shown.tool.clone(), announced.shown.input.to_string());
            line.tell(AgentEvent::ToolStarted { id: id.into(), name, input }).await;
            self.report_gemini_usage(line).await;
        }
        self.state.calls.insert(id.into(), OpenCall { announced, verdict: None });
        self.state.is_busy = true;
        self.control.set_busy(true);
    }

    /// Whether an open call may be made. It is judged once.
    async fn verdict(&mut self, id: &str, line: &Line) -> Result<(), String> {
        let Some(call) = self.state.calls.get_mut(id).filter(|_| !self.state.is_over) else {
            return Err("The step is over.".into());
        };
        if call.verdict.is_none() && call.announced.shown.tool != "finish" && !matches!(self.agent, Agent::Added) {
            call.verdict = Some(tool_limits::check(id, &call.announced.parts, &self.setup, line).await);
        }
        call.verdict.clone().unwrap_or(Ok(()))
    }

    async fn call_ended(&mut self, id: String, update: &Fields<'_>, has_failed: bool, line: &Line) {
        let Some(OpenCall { announced, verdict }) = self.state.calls.remove(&id) else { return };
        self.control.withdraw_verdict(gemini::SHELL_WAITER);
        let texts = update.get("content").items().into_iter().map(|block| block.at("content").text("text"));
        let result = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        if announced.shown.tool != "finish" {
            let refusal = verdict.and_then(Result::err);
            let is_error = has_failed || refusal.is_some();
            // Gemini CLI tells the model only that the user cancelled the call.
            let is_untold = matches!(self.agent, Agent::Gemini(_)) && announced.shown.tool != "Bash";
            let news = match &refusal {
                Some(reason) if is_untold => Some(format!("A call of yours was refused: {reason}")),
                _ if is_error || matches!(self.agent, Agent::Added) => None,
                _ => tool_limits::feedback(&announced.parts, line).await,
            };
            self.state.unsent.extend(news.map(|text| (String::new(), text)));
            line.tell(AgentEvent::ToolEnded { id, result: refusal.unwrap_or(result), is_error }).await;
        } else if self.state.finishes_served > 0 {
            self.state.finishes_served -= 1;
        } else if has_failed && !self.state.is_over {
            // The agent has checked the arguments by itself. It is a bad answer all the same.
            line.tell(AgentEvent::ToolStarted { id: id.clone(), name: "finish".into(), input: "{}".into() }).await;
            let result = line.submit(Err(result)).await.err().unwrap_or_default();
            line.tell(AgentEvent::ToolEnded { id, result, is_error: true }).await;
        }
        self.report_gemini_usage(line).await;
    }

    /// The outcome of a request for permission.
    async fn permit(&mut self, params: &Fields<'_>, line: &Line) -> Value {
        let call = params.at("toolCall");
        let id = call.text("toolCallId");
        if !self.state.calls.contains_key(&id) {
            self.call_started(&id, self.describe(&call), line).await;
        }
        let is_command = matches!(self.agent, Agent::Gemini(_)) && self.state.calls[&id].announced.shown.tool == "Bash";
        // Gemini CLI's shell has the verdict, and can give its reason.
        let is_allowed = self.verdict(&id, line).await.is_ok() || is_command;
        let kind = if is_allowed { "allow_once" } else { "reject_once" };
        let option = params.get("options").items().into_iter().find(|option| option.text("kind") == kind);
        option.map_or(
            json!({"outcome": "cancelled"}),
            |option| json!({"outcome": "selected", "optionId": option.text("optionId")}),
        )
    }

    async fn serve_finish(&mut self, request: &Fields<'_>, client: &mut Client, line: &Line) {
        let result = if request.text("method") == "tools/call" {
            let (id, arguments) = (new_uuid(), request.at("params").get("arguments").raw());
            self.state.finishes_served += 1;
            self.end_message(line).await;
            line.tell(AgentEvent::ToolStarted { id: id.clone(), name: "finish".into(), input: arguments.into() }).await;
            let verdict = digits::finish_through_doubles(line, arguments).await;
            if verdict.is_ok() {
                (self.state.is_over, client.turn) = (true, Turn::Finishing);
                self.pause(client);
            }
            line.tell(AgentEvent::ToolEnded {
                id,
                result: finish_server::verdict_text(&verdict).into(),
                is_error: verdict.is_err(),
            })
            .await;
            Some(finish_server::call_result(&verdict))
        } else {
            finish_server::result(request, &self.setup)
        };
        if request.has("id") {
            self.finish_pipe.send(&rpc::answer(&rpc::id(request), result));
        }
    }

    /// Lets opencode make its calls one at a time, so that `finish` sees what the same reply has written.
    async fn release_waiting_call(&mut self, line: &Line) -> Result<(), Fault> {
        while let Agent::Opencode(plugin) = &mut self.agent
            && let Some(opencode::WaitingCall { id, waiter, announced }) =
                plugin.next_call(|id| self.state.calls.contains_key(id))
        {
            self.call_started(&id, announced, line).await;
            let verdict = self.verdict(&id, line).await;
            self.control.give_verdict(&waiter.to_string(), &verdict)?;
        }
        Ok(())
    }
}

/// The fault for an error, given the provider's `status` if that is known from elsewhere.
fn fault(error: &Fields<'_>, status: Option<u64>) -> Fault {
    let (message, details, code) =
        (error.text("message"), error.at("data").text("details"), error.get("code").number());
    // That heading would make any error look like an outage.
    let message = message.trim_start_matches("Internal error").trim_start_matches([':', ' ']);
    let message = format!("{message} {details}").trim().to_owned();
    let message = if message.is_empty() { "internal error".into() } else { message };
    let status = match code {
        Some(AUTH_REQUIRED) => Some(401),
        Some(code @ 400.0..600.0) => Some(code as u64),
        _ => status,
    };
    faults::classify(message, status, clock::now())
}

/// A server of `.mcp.json`, as the protocol has it.
fn mcp_server(server: &McpServer, agent: &Agent) -> Value {
    let mut config = json!(server.config);
    if matches!(agent, Agent::Opencode(_)) && config["command"].is_string() {
        // It would inherit what only opencode is meant to see.
        let misleading = opencode::MISLEADING.iter().filter(|name| config["env"].get(name).is_none());
        let unset = misleading.flat_map(|name| [json!("-u"), json!(name)]);
        let args = config["args"].as_array().into_iter().flatten().cloned();
        let words: Value = unset.chain([config["command"].clone()]).chain(args).collect();
        (config["command"], config["args"]) = ("env".into(), words);
    }
    let pairs = |key: &str| -> Vec<_> {
        config[key]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect()
    };
    match config["url"].as_str() {
        Some(url) => {
            json!({"name": server.name, "type": if config["type"] == "sse" { "sse" } else { "http" }, "url": url, "headers": pairs("headers")})
        }
        None => {
            json!({"name": server.name, "command": config["command"], "args": config.get("args").unwrap_or(&json!([])), "env": pairs("env")})
        }
    }
}
