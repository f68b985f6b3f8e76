//! Refuses the calls that Claude Code would let through: those that break a file tool's rules, follow an
//! accepted `finish`, or are a subagent's `finish`. Its own rules cannot say so, so it is made to ask before each.

use super::{FINISH, request};
use crate::agents::drivers::client::Client;
use crate::agents::drivers::json::Fields;
use crate::agents::drivers::tools::{self, Tool};
use crate::agents::setup::HookEvent;
use crate::agents::{AgentEvent, Fault, Line, Setup};
use crate::workspace::path_inside;
use regex::Regex;
use serde_json::json;
use std::path::Path;

const REQUEST: &str = "tool-policy";

pub(super) struct ToolPolicy {
    /// The file tools that have rules, each with what matches its paths.
    ruled: Vec<(Tool, Regex)>,
    /// The kinds of subagent that may be started; with none, any.
    subagents: Vec<String>,
}

impl ToolPolicy {
    /// Must come before the first prompt.
    pub fn install(tools: Vec<Tool>, client: &mut Client, line: &Line) -> Result<Self, Fault> {
        let kinds = tools.iter().filter(|tool| tool.name == "Agent").flat_map(|tool| &tool.rules);
        let subagents = kinds.flat_map(|rule| rule.split(',')).map(|kind| kind.trim().into()).collect();
        let ruled = tools.into_iter().filter(|tool| tools::works_on_a_file(&tool.name));
        let ruled = ruled.filter_map(|tool| Some(Regex::new(&tool.pattern()?).map(|pattern| (tool, pattern))));
        let ruled: Vec<_> = ruled.collect::<Result<_, _>>().map_err(|error| Fault::Permanent(error.to_string()))?;
        let ask = |matcher| json!([{"matcher": matcher, "hookCallbackIds": [REQUEST], "timeout": 3600}]);
        let mut hooks = json!({"PreToolUse": ask("*"), "SessionStart": ask("compact")});
        if line.policy.has_hooks(HookEvent::PostToolUse) {
            hooks["PostToolUse"] = ask("*");
        }
        request(client, REQUEST, json!({"subtype": "initialize", "hooks": hooks}));
        Ok(Self { ruled, subagents })
    }

    /// Takes the answer to any of our requests, and fails if the client will not ask.
    pub fn confirm(response: &Fields<'_>) -> Result<(), Fault> {
        if response.text("request_id") == REQUEST && response.text("subtype") != "success" {
            return Err(Fault::Permanent(format!(
                "claude cannot hold tools to their rules: {}",
                response.text("error")
            )));
        }
        Ok(())
    }

    /// The answer for a hook. It never approves a call, so the client's own checks still follow.
    pub async fn answer(&self, call: &Fields<'_>, setup: &Setup, line: &Line, is_finished: bool) -> serde_json::Value {
        let (event, id) = (call.text("hook_event_name"), call.text("tool_use_id"));
        let (tool, input) = (call.text("tool_name"), call.get("tool_input").raw());
        if event != "PreToolUse" {
            let context = match &*event {
                "SessionStart" if call.text("agent_id").is_empty() => Some(setup.brief.clone()),
                "PostToolUse" if tool != FINISH => line.after_tool(&tool, input).await,
                _ => None,
            };
            return context.map_or(
                json!({}),
                |text| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}),
            );
        }
        let reason = if is_finished {
            // The files have been checked and pinned as they are.
            Some("The step is over.".into())
        } else if call.text("tool_name") == FINISH && !call.text("agent_id").is_empty() {
            Some("Only the agent that started you can call finish. Give it your result as your reply.".into())
        } else if tool == FINISH {
            None
        } else if let Some(reason) = self.breach(call, &setup.work_dir) {
            line.tell(AgentEvent::Denied { id, reason: reason.clone() }).await;
            Some(reason)
        } else {
            line.before_tool(&id, &tool, input).await.err()
        };
        let Some(reason) = reason else { return json!({}) };
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }})
    }

    /// Why a call breaks its tool's rules, if it does.
    fn breach(&self, call: &Fields<'_>, work_dir: &Path) -> Option<String> {
        if tools::usual_name(&call.text("tool_name")) == "Agent" && !self.subagents.is_empty() {
            let is_listed = self.subagents.contains(&call.at("tool_input").text("subagent_type"));
            return (!is_listed).then(|| format!("Only these subagents may be started: {}", self.subagents.join(", ")));
        }
        let (tool, pattern) = self.ruled.iter().find(|(tool, _)| tool.name == call.text("tool_name"))?;
        let written =
            call.at("tool_input").text(if tool.name == "NotebookEdit" { "notebook_path" } else { "file_path" });
        // The client would tidy such a path before it follows any link.
        let is_plain =
            written.trim() == written && !written.starts_with('~') && !written.split('/').any(|it| it == "..");
        let path = path_inside(work_dir, &Path::new(&call.text("cwd")).join(&written).to_string_lossy());
        let is_allowed = is_plain && path.is_ok_and(|path| pattern.is_match(&format!("{}/", path.display())));
        (!is_allowed).then(|| format!("{} may use only these paths: {}", tool.name, tool.rules.join(", ")))
    }
}
