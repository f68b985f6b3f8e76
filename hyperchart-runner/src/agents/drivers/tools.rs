//! The one table of tools, which lets a list that was written for one client work on any other.

use super::rules;
use hyperchart::model::check::suggest;

/// Each tool by Claude Code's name for it, and then what else it is called. Case does not matter.
const TOOLS: [&[&str]; 25] = [
    &["Read", "NotebookRead"],
    &["Write"],
    &["Edit", "MultiEdit"],
    &["Glob", "find", "ls"],
    &["Grep"],
    &["Bash"],
    &["NotebookEdit"],
    &["WebFetch"],
    &["WebSearch"],
    &["Agent", "Task"],
    &["TodoWrite"],
    &["TaskCreate"],
    &["TaskGet"],
    &["TaskList"],
    &["TaskUpdate"],
    &["TaskStop", "KillShell", "KillBash"],
    &["TaskOutput", "BashOutput"],
    &["SendMessage"],
    &["Skill"],
    &["ToolSearch"],
    &["LSP"],
    &["AskUserQuestion"],
    &["ExitPlanMode"],
    &["ListMcpResourcesTool"],
    &["ReadMcpResourceTool"],
];

/// An agent with no list has this many of the first.
const DEFAULTS: usize = 6;

/// A slip in the name of one of this many of the first is refused.
const COMMON: usize = 9;

/// A tool that a client is to offer.
pub(in crate::agents) struct Tool {
    /// Claude Code's name for it.
    pub name: String,
    /// All that it may do, such as `git diff *`; with none, anything.
    pub rules: Vec<String>,
}

fn find(written: &str) -> Option<&'static str> {
    TOOLS.iter().find(|names| names.iter().any(|name| name.eq_ignore_ascii_case(written))).map(|names| names[0])
}

/// Claude Code's name for what was `written`; itself if it has none.
pub(in crate::agents) fn usual_name(written: &str) -> &str {
    find(written).unwrap_or(written)
}

pub(super) fn is_known(tool: &str) -> bool {
    find(tool).is_some()
}

pub(in crate::agents) fn works_on_a_file(tool: &str) -> bool {
    matches!(usual_name(tool), "Read" | "Write" | "Edit" | "NotebookEdit")
}

/// The server in a name such as `mcp__server__tool` or `mcp__server`. Clients differ on `-`, so it counts as `_`.
pub(in crate::agents) fn mcp_server(tool: &str) -> Option<String> {
    Some(tool.strip_prefix("mcp__")?.split("__").next()?.replace('-', "_"))
}

/// Whether `listed` means `tool`. It may be a whole MCP server, or end in `*`.
pub(in crate::agents) fn covers(listed: &str, tool: &str) -> bool {
    let (listed, tool) = (listed.replace('-', "_"), tool.replace('-', "_"));
    let is_its_server = listed.starts_with("mcp__") && tool.starts_with(&format!("{listed}__"));
    listed == tool || is_its_server || listed.strip_suffix('*').is_some_and(|start| tool.starts_with(start))
}

/// An unknown name is left out, as another client may have it. That would hide a slip in a common one.
pub(in crate::agents) fn check_spelling(written: &str) -> Result<(), String> {
    // Other tools' ways of writing these, such as `web_search`, are their own names and no slips.
    let looks_like_one =
        written.starts_with(|c: char| c.is_ascii_uppercase()) && written.chars().all(|c| c.is_ascii_alphabetic());
    match suggest(written, TOOLS[..COMMON].iter().map(|names| names[0])) {
        Some(near) if looks_like_one && !is_known(written) => {
            Err(format!("there is no such tool; did you mean `{near}`?"))
        }
        _ => Ok(()),
    }
}

/// The tools that are `asked` for, or else the defaults, each once and without those that are `denied`.
pub(in crate::agents) fn chosen(asked: Option<&[String]>, denied: &[String]) -> Vec<Tool> {
    let has_defaults = asked.is_none_or(|asked| asked.iter().any(|name| name == "*"));
    let defaults = TOOLS[..if has_defaults { DEFAULTS } else { 0 }].iter().map(|names| names[0]);
    let mut tools: Vec<Tool> = Vec::new();
    for (name, rule) in defaults.chain(asked.into_iter().flatten().map(String::as_str)).flat_map(rules::split) {
        let (name, rule) = (usual_name(name), rule.map(String::from));
        match (tools.iter_mut().find(|tool| tool.name == name), rule) {
            (None, rule) => tools.push(Tool { name: name.into(), rules: rule.into_iter().collect() }),
            (Some(tool), Some(rule)) if !tool.rules.is_empty() => tool.rules.push(rule),
            (Some(tool), _) => tool.rules.clear(),
        }
    }
    // A denial with a rule cannot be kept by every client, so it takes the whole tool.
    let is_denied = |tool: &Tool| denied.iter().any(|written| covers(usual_name(rules::tool_of(written)), &tool.name));
    tools.retain(|tool| is_known(&tool.name) && !is_denied(tool));
    tools
}

/// Accepts the rules that every one of our drivers can keep.
pub(super) fn check_rule(tool: &str, rule: Option<&str>) -> Result<(), String> {
    match rule {
        Some(rule) if works_on_a_file(tool) => rules::paths(rule).map(drop),
        Some(_) if usual_name(tool) != "Bash" => Err(rules::unenforceable(tool)),
        _ => Ok(()),
    }
}

impl Tool {
    /// Matches what its rules allow: a path with a `/` after it, or else a command. Nothing if it has none.
    pub fn pattern(&self) -> Option<String> {
        let pattern = |rule: &String| match works_on_a_file(&self.name) {
            true => rules::paths(rule).unwrap_or_else(|_| "^$".into()),
            false => rules::commands(rule),
        };
        (!self.rules.is_empty()).then(|| self.rules.iter().map(pattern).collect::<Vec<_>>().join("|"))
    }
}
