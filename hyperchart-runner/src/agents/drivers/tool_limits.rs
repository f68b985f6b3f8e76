//! Holds tool calls to a state's limits, for the clients that have no way to do that themselves.

use super::tools::{self, Tool};
use crate::agents::{AgentEvent, Line, Setup};
use crate::sandbox::{OTHER_CLIENTS_NAMES, PROTECTED_NAMES};
use crate::workspace::real_path;
use regex::Regex;
use serde_json::{Value, json};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

/// One command, with nothing in it that a shell would chain, redirect or substitute.
static SIMPLE_COMMAND: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(r#"(?-u)^(?:[^;&|<>()$`\\#'"\n]|'[^'\n]*'|"[^"$`\\\n]*")*$"#)
        .expect("the pattern is valid")
});

/// A call as Claude Code would make it, which is how limits, rules and hooks know it.
#[derive(Clone)]
pub(super) struct Call {
    pub tool: String,
    pub input: Value,
}

impl Call {
    pub fn new(tool: &str, input: Value) -> Self {
        Self { tool: tool.into(), input }
    }

    /// The part of a patch that makes the file at `path`, or else changes or removes it.
    pub fn change(path: &str, is_new: bool, setup: &Setup) -> Self {
        let is_write = setup.offers("Write") && (is_new || !setup.offers("Edit"));
        Self::new(if is_write { "Write" } else { "Edit" }, json!({"file_path": path}))
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.input.get(key)?.as_str()
    }
}

/// Says whether all of `calls` may be made, which are one call to the client. The error is for the model.
pub(super) async fn check(id: &str, calls: &[Call], setup: &Setup, line: &Line) -> Result<(), String> {
    let offered = tools::chosen(setup.tools.as_deref(), &setup.denied_tools);
    for call in calls {
        if let Err(reason) = within_limits(call, &offered, setup) {
            line.tell(AgentEvent::Denied { id: id.into(), reason: reason.clone() }).await;
            return Err(reason);
        }
        line.before_tool(id, &call.tool, &call.input.to_string()).await?;
    }
    Ok(())
}

/// What the hooks have to tell the model after `calls`.
pub(super) async fn feedback(calls: &[Call], line: &Line) -> Option<String> {
    let mut said = Vec::new();
    for call in calls {
        said.extend(line.after_tool(&call.tool, &call.input.to_string()).await);
    }
    (!said.is_empty()).then(|| said.join("\n"))
}

fn within_limits(call: &Call, offered: &[Tool], setup: &Setup) -> Result<(), String> {
    if tools::mcp_server(&call.tool).is_some() {
        return Ok(());
    }
    let name = &*call.tool;
    let tool = offered
        .iter()
        .find(|tool| tool.name == name)
        .ok_or_else(|| format!("{name} is not among this agent's tools."))?;
    let keeps_rules =
        |text: &str| tool.pattern().is_none_or(|pattern| Regex::new(&pattern).is_ok_and(|it| it.is_match(text)));
    let rules = tool.rules.join(", ");
    if name == "Bash" {
        let command = call.text("command").unwrap_or_default().trim();
        let is_allowed = tool.rules.is_empty() || SIMPLE_COMMAND.is_match(command.as_bytes()) && keeps_rules(command);
        return is_allowed
            .then_some(())
            .ok_or(format!("Bash runs only these, one at a time and with no shell syntax: {rules}"));
    }
    if !matches!(name, "Read" | "Write" | "Edit" | "Grep" | "Glob") {
        return Ok(());
    }
    let written = call.text(if tools::works_on_a_file(name) { "file_path" } else { "path" }).unwrap_or(".");
    let unusable = |error| format!("{written} cannot be used: {error}");
    let work_dir = real_path(&setup.work_dir).map_err(unusable)?;
    // A client may take `..` away before it follows links, or after.
    let given = work_dir.join(written);
    for path in [tidied(&given), given] {
        let path = real_path(&path).map_err(unusable)?;
        if let Some(problem) = out_of_reach(name, &path, &work_dir, setup) {
            return Err(format!("{written} {problem}"));
        }
        if !keeps_rules(&format!("{}/", path.strip_prefix(&work_dir).unwrap_or(Path::new("..")).display())) {
            return Err(format!("{name} may use only these paths: {rules}"));
        }
    }
    Ok(())
}

/// What keeps `tool` from the real `path`, if anything does.
fn out_of_reach(tool: &str, path: &Path, work_dir: &Path, setup: &Setup) -> Option<String> {
    let writes = matches!(tool, "Write" | "Edit");
    let more = setup.project_dir.iter().chain(setup.readable.iter().filter(|_| !writes)).map(PathBuf::as_path);
    let Some(inner) = [work_dir].into_iter().chain(more).find_map(|root| path.strip_prefix(root).ok()) else {
        return Some(format!("is outside the working directory, {}.", work_dir.display()));
    };
    // Some file systems ignore case.
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    let mut names = PROTECTED_NAMES.iter().chain(&OTHER_CLIENTS_NAMES).chain(&[".git"]);
    let is_protected = names.any(|name| inner.iter().any(|part| part.eq_ignore_ascii_case(name)))
        || setup.protected.iter().flat_map(|it| real_path(it)).any(|it| folded(path).starts_with(folded(&it)));
    if writes && is_protected {
        return Some("is protected, and cannot be changed.".into());
    }
    let is_seen =
        |hidden: &&PathBuf| folded(path).starts_with(folded(hidden)) || tool == "Grep" && hidden.starts_with(path);
    let hidden = setup.hidden.iter().find(is_seen)?;
    Some(format!(
        "leads to {}, which the project's rules deny; search a folder without it, or use the shell.",
        hidden.display()
    ))
}

fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    tidy
}
