//! What holds for the tool calls of every client: the project's deny rules, the list of MCP tools, and hooks.

use super::drivers::tools;
use super::setup::{DenyList, Hook, HookEvent};
use crate::jobs::Tail;
use crate::process::{Command, OutputSink, Stream, Supervisor};
use hyperchart::Value;
use hyperchart::model::Cancellation;
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;

/// The exit code with which a hook says no.
const BLOCKS: i32 = 2;

/// How much of what a hook prints is used, in characters.
const HOOK_CHARS: usize = 8_000;

/// A call as Claude Code would make it, which is how rules and hooks know it.
pub(super) struct ToolCall {
    pub tool: String,
    pub input: Value,
}

impl ToolCall {
    pub fn new(tool: &str, input: &str) -> Self {
        Self { tool: tools::usual_name(tool).into(), input: input.parse().unwrap_or(Value::Null) }
    }

    /// The file or folder that it works on.
    pub fn path(&self) -> Option<&str> {
        ["file_path", "notebook_path", "path"].iter().find_map(|key| self.input.get(key)?.as_str())
    }
}

pub(super) struct CallPolicy {
    pub deny_list: DenyList,
    /// The MCP tools that are listed. A server with none listed offers all of its own.
    pub mcp_tools: Vec<String>,
    pub hooks: Vec<Hook>,
    pub work_dir: PathBuf,
    pub supervisor: Supervisor,
    pub cancellation: Cancellation,
    /// The variables that hooks get.
    pub env: Vec<(String, String)>,
}

#[derive(Default)]
struct Printed {
    stdout: Tail,
    stderr: Tail,
}

impl OutputSink for Printed {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stdout { &mut self.stdout } else { &mut self.stderr }.push(bytes);
    }
}

impl CallPolicy {
    /// Why `call` must not be made, if it must not.
    pub async fn objection(&self, call: &ToolCall) -> Option<String> {
        if let Some(rule) = self.deny_list.broken_by(call, &self.work_dir) {
            return Some(format!("The rule {rule} denies this call."));
        }
        if self.is_unlisted(&call.tool) {
            return Some(format!("{} is not among this agent's tools.", call.tool));
        }
        self.run_hooks(HookEvent::PreToolUse, Some(call)).await
    }

    fn is_unlisted(&self, tool: &str) -> bool {
        let is_narrowed = self.mcp_tools.iter().any(|listed| tools::mcp_server(listed) == tools::mcp_server(tool));
        is_narrowed && !self.mcp_tools.iter().any(|listed| tools::covers(listed, tool))
    }

    /// What the hooks say after `call`.
    pub async fn feedback(&self, call: &ToolCall) -> Option<String> {
        self.run_hooks(HookEvent::PostToolUse, Some(call)).await
    }

    /// Why the hooks do not let the agent finish, if they do not.
    pub async fn objection_to_finishing(&self) -> Option<String> {
        self.run_hooks(HookEvent::Stop, None).await
    }

    pub fn has_hooks(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    async fn run_hooks(&self, event: HookEvent, call: Option<&ToolCall>) -> Option<String> {
        for hook in &self.hooks {
            if hook.event != event || call.is_some_and(|call| !hook.matches(&call.tool)) {
                continue;
            }
            let mut input = json!({"hook_event_name": event, "cwd": self.work_dir.to_string_lossy()});
            if let Some(call) = call {
                (input["tool_name"], input["tool_input"]) = (json!(call.tool), json!(call.input));
                if let Some(path) = call.path().filter(|_| tools::works_on_a_file(&call.tool)) {
                    input["tool_input"]["file_path"] = json!(self.work_dir.join(path).to_string_lossy());
                }
            }
            if let Some(reason) = self.run(hook, input.to_string()).await {
                return Some(format!("A hook objects: {}", reason.trim()));
            }
        }
        None
    }

    /// Gives the hook's reason if it says no. One that gives no answer at all has not said yes.
    async fn run(&self, hook: &Hook, input: String) -> Option<String> {
        let command = Command {
            program: super::drivers::bash().to_string_lossy().into_owned(),
            args: vec!["-c".into(), hook.command.clone()],
            env: self.env.clone(),
            dir: self.work_dir.clone(),
            ..Command::default()
        };
        let mut printed = Printed::default();
        let running = self.supervisor.run(command, Some(input.into()), Vec::new(), &mut printed, &self.cancellation);
        let exit = match tokio::time::timeout(Duration::from_secs(hook.timeout_seconds), running).await {
            Ok(Ok(exit)) => exit,
            Ok(Err(error)) => return Some(error.to_string()),
            Err(_) => return Some(format!("it did not answer in {} s", hook.timeout_seconds)),
        };
        let (stdout, stderr) = (printed.stdout.text(HOOK_CHARS), printed.stderr.text(HOOK_CHARS));
        // The shell gives the last two for a program that is missing or cannot run.
        if matches!(exit.code, Some(BLOCKS | 126 | 127)) {
            return Some(if stderr.trim().is_empty() { stdout } else { stderr });
        }
        let answer: serde_json::Value = serde_json::from_str(&stdout).ok()?;
        let specific = &answer["hookSpecificOutput"];
        let says_no = matches!(specific["permissionDecision"].as_str(), Some("deny" | "ask"))
            || answer["decision"] == "block"
            || answer["continue"] == false;
        let reasons = [&specific["permissionDecisionReason"], &answer["reason"], &answer["stopReason"]];
        says_no.then(|| reasons.iter().find_map(|reason| reason.as_str()).unwrap_or("it gave no reason").into())
    }
}
