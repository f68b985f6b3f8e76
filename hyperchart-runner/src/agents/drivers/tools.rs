//! Lets a list of tools that was written for one client work on the other.

use super::rules;
use crate::agents::Setup;
use hyperchart::model::check::suggest;

/// Tools that do the same job, in lower case.
const ALIKE: [&[&str]; 2] = [&["glob", "find", "ls"], &["edit", "multiedit"]];

/// A tool that a client is to offer.
pub(super) struct Tool {
    /// The client's name for it.
    pub name: String,
    /// All that it may do, such as `git diff *`; with none, anything.
    pub rules: Vec<String>,
}

/// The `known` name for what was `written`; itself if it has none.
fn spelling<'a>(written: &'a str, known: &[&'a str]) -> &'a str {
    let lower = written.to_ascii_lowercase();
    let alike = ALIKE.into_iter().find(|alike| alike.contains(&&*lower)).unwrap_or_default();
    let exact = known.iter().find(|name| name.eq_ignore_ascii_case(written));
    let near = || known.iter().find(|name| alike.contains(&&*name.to_ascii_lowercase()));
    exact.or_else(near).copied().unwrap_or(written)
}

/// An unknown name is left out, as the other client may have it. That would hide a slip in a common one.
pub(super) fn check_spelling(written: &str) -> Result<(), String> {
    const COMMON: [&str; 8] = ["Read", "Write", "Edit", "Glob", "Grep", "Bash", "WebFetch", "WebSearch"];
    // Other tools' ways of writing these, such as `web_search`, are their own names and no slips.
    let letters = written.replace(['_', '-', '/'], "");
    match suggest(written, COMMON).filter(|_| !COMMON.iter().any(|name| name.eq_ignore_ascii_case(&letters))) {
        Some(near) => Err(format!("there is no such tool; did you mean `{near}`?")),
        None => Ok(()),
    }
}

/// The tools that `setup` asks for, or else `defaults`, each once and under the client's `known` names.
pub(super) fn chosen(setup: &Setup, known: &[&str], defaults: &[&str]) -> Vec<Tool> {
    let asked = setup.tools.iter().flatten().map(String::as_str);
    let has_defaults = setup.tools.is_none() || asked.clone().any(|name| name == "*");
    let asked = defaults.iter().copied().filter(|_| has_defaults).chain(asked).flat_map(rules::split);
    let mut tools: Vec<Tool> = Vec::new();
    for (name, rule) in asked {
        let (name, rule) = (spelling(name, known), rule.map(String::from));
        match (tools.iter_mut().find(|tool| tool.name == name), rule) {
            (None, rule) => tools.push(Tool { name: name.into(), rules: rule.into_iter().collect() }),
            (Some(tool), Some(rule)) if !tool.rules.is_empty() => tool.rules.push(rule),
            (Some(tool), _) => tool.rules.clear(),
        }
    }
    // A denial with a rule cannot be kept by every client, so it takes the whole tool.
    let denied: Vec<_> = setup.denied_tools.iter().map(|written| spelling(rules::tool_of(written), known)).collect();
    // Both clients read other characters as patterns or separators, which would offer more than was named.
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    tools.retain(|tool| is_name(&tool.name) && !denied.contains(&&*tool.name) && tool.name != "finish");
    tools
}

impl Tool {
    /// Matches what its rules allow: a path with a `/` after it, or else a command. Nothing if it has none.
    pub fn pattern(&self) -> Option<String> {
        let pattern = |rule: &String| match rules::works_on_a_file(&self.name) {
            true => rules::paths(rule).unwrap_or_else(|_| "^$".into()),
            false => rules::commands(rule),
        };
        (!self.rules.is_empty()).then(|| self.rules.iter().map(pattern).collect::<Vec<_>>().join("|"))
    }
}
