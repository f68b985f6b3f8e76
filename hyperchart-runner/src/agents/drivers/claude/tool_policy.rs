//! Refuses the calls that Claude Code would let through: those that break a file tool's rules, follow an
//! accepted `finish`, or are a subagent's `finish`. Its own rules cannot say so, so it is made to ask before each.

use super::{FINISH, request};
use crate::agents::Fault;
use crate::agents::drivers::client::Client;
use crate::agents::drivers::json::Fields;
use crate::agents::drivers::rules;
use crate::agents::drivers::tools::Tool;
use crate::workspace::path_inside;
use regex::Regex;
use serde_json::json;
use std::path::Path;

const REQUEST: &str = "fence";

/// The file tools that have rules, each with what matches its paths.
pub(super) struct ToolPolicy(Vec<(Tool, Regex)>);

impl ToolPolicy {
    /// Must come before the first prompt.
    pub fn install(tools: Vec<Tool>, client: &mut Client) -> Result<Self, Fault> {
        let ruled = tools.into_iter().filter(|tool| rules::works_on_a_file(&tool.name));
        let ruled = ruled.filter_map(|tool| Some(Regex::new(&tool.pattern()?).map(|pattern| (tool, pattern))));
        let ruled: Vec<_> = ruled.collect::<Result<_, _>>().map_err(|error| Fault::Permanent(error.to_string()))?;
        let hooks = json!({"PreToolUse": [{"matcher": "*", "hookCallbackIds": [REQUEST]}]});
        request(client, REQUEST, json!({"subtype": "initialize", "hooks": hooks}));
        Ok(Self(ruled))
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

    /// The answer for a call. It never approves one, so the client's own checks still follow.
    pub fn judge(&self, call: &Fields<'_>, work_dir: &Path, is_finished: bool) -> serde_json::Value {
        let reason = if is_finished {
            // The files have been checked and pinned as they are.
            Some("The step is over.".into())
        } else if call.text("tool_name") == FINISH && !call.text("agent_id").is_empty() {
            Some("Only the agent that started you can call finish. Give it your result as your reply.".into())
        } else {
            self.breach(call, work_dir)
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
        let (tool, pattern) = self.0.iter().find(|(tool, _)| tool.name == call.text("tool_name"))?;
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
