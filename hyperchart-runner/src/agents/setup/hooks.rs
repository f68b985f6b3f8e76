//! Claude Code's hooks, in a definition or in the project's settings. The runner runs them, for every client.

use crate::agents::AgentError;
use crate::settings::{SearchPaths, read_if_there};
use hyperchart::Value;
use hyperchart::model::value::ValueError;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use std::path::Path;

const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::agents) enum HookEvent {
    PreToolUse,
    PostToolUse,
    Stop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::agents) struct Hook {
    pub event: HookEvent,
    /// A regular expression for the names of its tools; empty for all.
    matcher: String,
    pub command: String,
    pub timeout_seconds: u64,
}

impl Hook {
    pub fn matches(&self, tool: &str) -> bool {
        self.pattern()
            .is_ok_and(|pattern| pattern.is_match(tool.as_bytes()) || tool == "Agent" && pattern.is_match(b"Task"))
    }

    fn pattern(&self) -> Result<Regex, regex::Error> {
        Regex::new(&match &*self.matcher {
            "" | "*" => String::new(),
            names if names.chars().all(|c| c.is_alphanumeric() || "_-|, ".contains(c)) => {
                format!("^(?:{})$", names.replace(' ', "").replace(',', "|"))
            }
            pattern => format!("(?-u){pattern}"),
        })
    }
}

/// The hooks in the value of a `hooks` key. Those that can block nothing, and are not run, go to `notes`.
pub(super) fn parse(value: &Value, notes: &mut Vec<String>) -> Result<Vec<Hook>, String> {
    const SHAPE: &str = "each event takes a list of entries with a `matcher` and `hooks`";
    if value.as_object().is_none() && *value != Value::Null {
        return Err("they must be listed by event, as in `PreToolUse:`".into());
    }
    let mut hooks = Vec::new();
    for (name, groups) in value.as_object().into_iter().flat_map(|events| events.iter()) {
        let event = match name.as_str() {
            "PreToolUse" => HookEvent::PreToolUse,
            "PostToolUse" => HookEvent::PostToolUse,
            "Stop" | "SubagentStop" => HookEvent::Stop,
            _ => {
                notes.push(format!("its `{name}` hooks are not run"));
                continue;
            }
        };
        for group in groups.as_array().ok_or(SHAPE)? {
            let text = |entry: &Value, key| entry.get(key).and_then(Value::as_str).map(String::from);
            for entry in group.get("hooks").and_then(Value::as_array).unwrap_or(std::slice::from_ref(group)) {
                let Some(command) = text(entry, "command") else {
                    return Err(format!("a `{name}` hook has no `command`, and no other kind can be run"));
                };
                let args = entry.get("args").and_then(Value::as_array).unwrap_or_default().iter();
                let command = args.fold(command, |line, arg| format!("{line} {}", crate::text::quoted(&arg.to_text())));
                let timeout_seconds = timeout_seconds(entry.get("timeout").unwrap_or(&Value::Null))?;
                let hook =
                    Hook { event, matcher: text(group, "matcher").unwrap_or_default(), command, timeout_seconds };
                hook.pattern().map_err(|_| format!("the matcher `{}` is no regular expression", hook.matcher))?;
                hooks.push(hook);
            }
        }
    }
    Ok(hooks)
}

fn timeout_seconds(written: &Value) -> Result<u64, String> {
    match written.to_text().trim().parse::<f64>() {
        _ if *written == Value::Null => Ok(DEFAULT_TIMEOUT_SECONDS),
        Ok(seconds) if seconds.is_finite() && seconds >= 0.0 => Ok(seconds.ceil() as u64),
        _ => Err(format!("the timeout {written} is no number of seconds")),
    }
}

/// The hooks with which the project's Claude Code settings judge a tool call.
pub(super) fn of_project(
    search_paths: &SearchPaths,
    chart_dir: Option<&Path>,
    notes: &mut Vec<String>,
) -> Result<Vec<Hook>, AgentError> {
    let mut hooks = Vec::new();
    for file in search_paths.claude_project_settings() {
        let Some(before) = read_if_there(&file)?.and_then(|json| json.get("hooks")?.get("PreToolUse").cloned()) else {
            continue;
        };
        if search_paths.trusts(&file, chart_dir) {
            let invalid = |problem| AgentError::Settings {
                file: file.clone(),
                error: ValueError::new(problem).in_field("hooks"),
            };
            hooks.extend(parse(&Value::object([("PreToolUse", before)]), notes).map_err(invalid)?);
        } else {
            notes.push(format!(
                "the hooks in {} are not run, since they came with the repository and the chart did not; to run them, \
                 copy them to .claude/settings.local.json",
                file.display()
            ));
        }
    }
    Ok(hooks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_is_followed_or_refused() {
        let timeout = |written: &str| {
            let json = format!(r#"{{"Stop": [{{"command": "true", "timeout": {written}}}]}}"#);
            parse(&json.parse().unwrap(), &mut Vec::new()).map(|hooks| hooks[0].timeout_seconds)
        };
        assert_eq!(["20", "\"20\"", "19.5", "null"].map(|written| timeout(written).unwrap()), [20, 20, 20, 600]);
        assert!(timeout("\"2m\"").unwrap_err().contains("seconds"));
    }
}
