//! Pi, in its RPC mode. An extension adds `finish`, and keeps the file tools in the working directory.

mod command;

use super::client::{Client, Protocol, Turn};
use super::digits::{self, Streamed};
use super::installed::Program;
use super::json::Fields;
use super::{faults, tools};
use crate::agents::{AgentEvent, Conversing, Driver, Fault, Installation, Line, Setup};
use crate::clock;
use hyperchart::log::{Millis, Usage};
use serde_json::json;
use std::collections::{BTreeMap, HashMap};

const PROGRAM: Program = Program {
    name: "pi",
    package: "@earendil-works/pi-coding-agent",
    tested: "1.11.0",
    needs: &["--session-id", "--no-approve", "--no-context-files", "builtin:"],
};

/// Pi retries within seconds whatever the provider has asked for, so the runner takes over a longer wait.
const LONGEST_OWN_WAIT: Millis = 10_000;

/// The driver for Pi, which runs the `pi` in `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pi;

impl Driver for Pi {
    fn name(&self) -> &str {
        "pi"
    }

    fn check(&self) -> Result<(), String> {
        PROGRAM.check()
    }

    fn examine(&self, _variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        let mut installation = PROGRAM.examine()?;
        let logins = command::user_file("auth.json");
        installation.account = command::user_file("settings.json")["defaultProvider"].as_str().map(|provider| {
            let how = if logins[provider]["type"] == "oauth" { "subscription" } else { "API key" };
            format!("its {how} for {provider}, unless a model names another provider")
        });
        installation.notes.extend(command::unusable_tools().iter().map(|(tool, program, package)| {
            format!("pi has no `{tool}` tool, since `{program}` is not in PATH; install the package {package}")
        }));
        Ok(installation)
    }

    fn has_tool(&self, tool: &str) -> bool {
        !command::own_names(tool).is_empty()
    }

    fn asks_before_tools(&self) -> bool {
        true
    }

    /// Pi would look for the name among all providers, and change to whichever has it.
    fn claude_model(&self, name: &str, run_model: Option<&str>) -> Option<String> {
        let settings = command::user_file("settings.json");
        let provider = run_model.and_then(|model| model.split_once('/')).map(|(provider, _)| provider);
        (provider.or(settings["defaultProvider"].as_str()) == Some("anthropic")).then(|| format!("anthropic/{name}"))
    }

    fn check_tool(&self, tool: &str, rule: Option<&str>) -> Result<(), String> {
        tools::check_rule(tool, rule)
    }

    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_> {
        Box::pin(async move {
            // Pi would silently begin again with an empty history.
            if setup.resume && !has_history(&setup) {
                return Err(Fault::Lost);
            }
            let client = Client::start(command::build(&setup, &line)?, &line).await?;
            let (finishes, streamed, model) = Default::default();
            client
                .serve(Rpc { setup, finishes, streamed, model, error: None, retry_at: None, was_retried: false }, line)
                .await
        })
    }
}

fn has_history(setup: &Setup) -> bool {
    let mut files = std::fs::read_dir(&setup.session_dir).into_iter().flatten().flatten();
    files.any(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"))
}

struct Rpc {
    setup: Setup,
    /// The model that replied last, as `provider/name`.
    model: String,
    /// When the provider's last answer said to try again.
    retry_at: Option<Millis>,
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

    async fn receive(&mut self, message: Fields<'_>, client: &mut Client, line: &Line) -> Result<(), Fault> {
        match &*message.text("type") {
            "agent_start" => client.begin_turn(),
            "message_update" => {
                let update = message.at("assistantMessageEvent");
                match &*update.text("type") {
                    "text_delta" => line.tell(AgentEvent::Saying(update.text("delta"))).await,
                    "toolcall_delta" => {
                        self.streamed.push(update.count("contentIndex"), &update.text("delta"));
                        // The arguments of a call can take minutes to arrive, which is no silence.
                        line.tell(AgentEvent::Saying(String::new())).await;
                    }
                    "thinking_delta" => line.tell(AgentEvent::Thinking(update.text("delta"))).await,
                    _ => {}
                }
            }
            "message_end" => {
                for event in self.message_ended(&message.at("message"), client) {
                    line.tell(event).await;
                }
            }
            "message_start" if message.at("message").text("role") == "assistant" => {
                let reply = message.at("message");
                self.model = format!("{}/{}", reply.text("provider"), reply.text("model"));
                if !matches!(&*reply.text("stopReason"), "error" | "aborted") {
                    line.tell(AgentEvent::Replying(self.model.clone())).await;
                }
            }
            "extension_ui_request" if message.text("method") == "notify" => {
                match message.text("message").strip_prefix("retry-after:") {
                    Some(header) => self.retry_at = faults::retry_time(header, clock::now()),
                    None => line.tell(AgentEvent::Notice(message.text("message"))).await,
                }
            }
            "extension_ui_request" if message.text("method") == "input" => {
                let refusal =
                    self.answer_extension(&message.text("title"), &message.text("placeholder"), client, line).await;
                let value = json!({"refusal": refusal}).to_string();
                client.send(json!({"type": "extension_ui_response", "id": message.text("id"), "value": value}));
            }
            // The second is how Pi reports the calls that keep the provider's cache warm.
            kind @ ("compaction_end" | "entry_appended") => {
                let is_call = kind == "compaction_end" || message.at("entry").text("type") == "usage";
                let holder = message.at(if kind == "compaction_end" { "result" } else { "entry" });
                if let Some(spent) = self.spent(&holder.at("usage")).filter(|_| is_call) {
                    line.tell(spent).await;
                }
            }
            "auto_retry_start" => {
                self.was_retried = true;
                let (error, wait) = (message.text("errorMessage"), clock::span(message.count("delayMs")));
                if self.retry_at.is_some_and(|at| at > clock::now() + LONGEST_OWN_WAIT) {
                    return Err(Fault::Limited { message: error, until: self.retry_at });
                }
                line.tell(AgentEvent::Notice(format!("the provider gave an error ({error}); trying again in {wait}")))
                    .await;
            }
            "response" if message.text("command") == "prompt" && !message.is_set("success") => {
                return Err(faults::classify(message.text("error"), None, clock::now()));
            }
            "extension_error" => return Err(Fault::Permanent(message.text("error"))),
            "agent_settled" => {
                client.turn = Turn::Idle;
                match self.error.take().map(|error| faults::classify(error, None, clock::now())) {
                    None => line.tell(AgentEvent::TurnEnded).await,
                    Some(Fault::Permanent(error)) if self.was_retried => return Err(Fault::Unavailable(error)),
                    Some(fault) => return Err(faults::dated(fault, self.retry_at)),
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Rpc {
    /// What the runner has against a call, or has to add to its result.
    async fn answer_extension(
        &mut self,
        question: &str,
        about: &str,
        client: &mut Client,
        line: &Line,
    ) -> Option<String> {
        if question == "finish" {
            return self.check_finish(about, client, line).await.unwrap_or(Err("Call finish again.".into())).err();
        }
        let call = Fields::parse(about);
        let (id, tool, input) = (call.text("id"), call.text("tool"), call.get("input").raw());
        match call.get("objection").text() {
            _ if question == "after" => line.after_tool(&tool, input).await,
            Some(reason) => {
                line.tell(AgentEvent::Denied { id, reason: reason.clone() }).await;
                Some(reason)
            }
            None => line.before_tool(&id, &tool, input).await.err(),
        }
    }

    /// One call's usage. Pi prices a model that it has no prices for at 0.
    fn spent(&self, usage: &Fields<'_>) -> Option<AgentEvent> {
        let counts = ["input", "output", "cacheRead", "cacheWrite"].map(|name| usage.count(name));
        let estimate = usage.at("cost").get("total").number().filter(|cost| *cost > 0.0);
        let cost = self.setup.price(&self.model).map(|price| price.of(counts)).or(estimate);
        let usage = Usage {
            input_tokens: counts[0],
            output_tokens: counts[1],
            cache_tokens: counts[2].saturating_add(counts[3]),
            cost_usd: cost.unwrap_or(0.0),
            unpriced_calls: 0,
        };
        (usage != Usage::default()).then(|| AgentEvent::Spent(Usage { unpriced_calls: cost.is_none().into(), ..usage }))
    }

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
        let (mut streamed, spent) = (std::mem::take(&mut self.streamed), self.spent(&message.at("usage")));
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
        message.get("content").items().into_iter().zip(0..).filter_map(event).chain(spent).collect()
    }
}
