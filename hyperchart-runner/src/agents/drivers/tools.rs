//! Lets a list of tools that was written for one client work on the other.

use crate::agents::Setup;

/// Tools that do the same job, in lower case.
const ALIKE: [&[&str]; 2] = [&["glob", "find", "ls"], &["edit", "multiedit"]];

/// A tool that a client is to offer.
pub(super) struct Tool {
    /// The client's name for it.
    pub name: String,
    /// What followed the name, such as `(git diff *)`, which narrows what it may do.
    pub rule: String,
}

/// The `known` name for what was `written`; itself if it has none.
fn spelling<'a>(written: &'a str, known: &[&'a str]) -> &'a str {
    let lower = written.to_ascii_lowercase();
    let alike = ALIKE.into_iter().find(|alike| alike.contains(&&*lower)).unwrap_or_default();
    let exact = known.iter().find(|name| name.eq_ignore_ascii_case(written));
    let near = || known.iter().find(|name| alike.contains(&&*name.to_ascii_lowercase()));
    exact.or_else(near).copied().unwrap_or(written)
}

/// The tools that `setup` asks for, or else `defaults`, under the client's `known` names.
pub(super) fn chosen(setup: &Setup, known: &[&str], defaults: &[&str]) -> Vec<Tool> {
    let tool = |written: &str| {
        let (name, rule) = written.split_at(written.find('(').unwrap_or(written.len()));
        Tool { name: spelling(name.trim(), known).into(), rule: rule.into() }
    };
    let mut tools: Vec<_> = match &setup.tools {
        Some(asked) if !asked.iter().any(|name| name == "*") => asked.iter().map(|name| tool(name)).collect(),
        _ => defaults.iter().map(|name| tool(name)).collect(),
    };
    // A denial with a rule cannot be kept by every client, so it takes the whole tool.
    let denied: Vec<_> = setup.denied_tools.iter().map(|name| tool(name).name).collect();
    // Both clients read other characters as patterns or separators, which would offer more than was named.
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    tools.retain(|tool| is_name(&tool.name) && !denied.contains(&tool.name) && tool.name != "finish");
    tools
}
