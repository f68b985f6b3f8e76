//! Agent definitions: Markdown files whose body is a system prompt.

use super::front_matter::{self, FrontMatter, folded};
use super::hooks::{self, Hook};
use crate::agents::AgentError;
use crate::text;
use hyperchart::model::check::suggest;
use hyperchart::{Str, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// How far below a folder of definitions they are looked for, which also ends a loop of links.
const DEPTH: usize = 6;

/// The keys that limit an agent, which a slip of the pen must not switch off.
const LIMITS: [&str; 5] = ["tools", "allowedTools", "toolset", "disallowedTools", "permissionMode"];

/// The default is the client's own agent.
#[derive(Default)]
pub(in crate::agents) struct Definition {
    pub system_prompt: String,
    pub appends: bool,
    pub denied_tools: Vec<String>,
    pub max_turns: Option<u64>,
    /// The skills that it is given whole.
    pub skills: Vec<String>,
    pub(super) hooks: Vec<Hook>,
    /// Each with its entry, unless it is only named.
    pub(super) mcp_servers: BTreeMap<String, Option<Value>>,
    /// What it asks for and will not get.
    pub(super) notes: Vec<String>,
    pub(super) client: Option<String>,
    pub(super) file: Option<PathBuf>,
    pub(super) role: Option<String>,
    pub(super) model: Option<String>,
    pub(super) toolset: Option<String>,
    pub(super) tools: Option<Vec<String>>,
    pub(super) thinking: Option<String>,
}

impl Definition {
    /// The definition called `name` in the first of `folders` that has one.
    pub(super) fn find(name: &str, folders: &[PathBuf], state: &Str) -> Result<Self, AgentError> {
        let mut others = Vec::new();
        for folder in folders {
            let mut files = Vec::new();
            collect_markdown(folder, DEPTH, &mut files);
            files.sort_by_key(|file| stem(file) != name);
            for file in &files {
                let names = names(file);
                if names.iter().any(|known| known == name) {
                    return Self::load(file);
                }
                others.extend(names);
            }
            if let Some(file) = files.first().filter(|file| stem(file) == name) {
                return Self::load(file);
            }
        }
        Err(AgentError::NoDefinition {
            state: state.clone(),
            name: name.into(),
            near: suggest(name, others.iter().map(String::as_str)).map(String::from),
            searched: folders.into(),
        })
    }

    fn load(file: &Path) -> Result<Self, AgentError> {
        let invalid = |problem: &str| AgentError::Definition { file: file.into(), problem: problem.into() };
        let content = read(file)?;
        if content.trim().is_empty() {
            return Err(invalid("it is empty; write the agent's system prompt in it"));
        }
        let (fields, system_prompt) = front_matter::split(&content).map_err(invalid)?;
        check_limits(&fields, &system_prompt).map_err(|problem| invalid(&problem))?;
        let name = fields.text("name").unwrap_or_else(|| stem(file).into());
        let appends = match fields.text("systemPromptMode").as_deref() {
            None => name == "delegate",
            Some("append") => true,
            Some("replace") => false,
            Some(_) => return Err(invalid("systemPromptMode must be `replace` or `append`")),
        };
        let mut denied_tools = fields.list("disallowedTools").unwrap_or_default();
        // This mode promises that nothing is changed. No mode is allowed to widen what an agent may do.
        if fields.text("permissionMode").is_some_and(|mode| mode.eq_ignore_ascii_case("plan")) {
            denied_tools.extend(["Write", "Edit", "NotebookEdit", "Bash"].map(String::from));
        }
        let max_turns = fields.text("maxTurns").map(|turns| turns.parse().ok().filter(|turns| *turns > 0).ok_or(()));
        let max_turns = max_turns.transpose().map_err(|()| invalid("maxTurns must be a whole number from 1 up"))?;
        let mut notes = Vec::new();
        let hooks = fields.nested("hooks").and_then(|value| hooks::parse(&value, &mut notes));
        let hooks = hooks.map_err(|problem| invalid(&format!("its hooks cannot be run: {problem}")))?;
        let mcp_servers = fields.nested("mcpServers").map(|value| mcp_servers(&value)).unwrap_or_else(|problem| {
            notes.push(format!("its `mcpServers` are left out: {problem}"));
            BTreeMap::new()
        });
        Ok(Self {
            max_turns,
            skills: fields.list("skills").unwrap_or_default(),
            hooks,
            mcp_servers,
            notes,
            client: fields.text("client"),
            system_prompt,
            appends,
            denied_tools,
            file: file.canonicalize().ok(),
            role: fields.text("role"),
            model: fields.text("model"),
            toolset: fields.text("toolset"),
            tools: fields.list("tools").or(fields.list("allowedTools")),
            thinking: fields.text("thinking").or(fields.text("effort")),
        })
    }
}

/// Names, entries by name, or a list of either.
fn mcp_servers(value: &Value) -> BTreeMap<String, Option<Value>> {
    match value {
        Value::String(names) => names.split(',').map(|name| (name.trim().into(), None)).collect(),
        Value::Array(items) => items.iter().flat_map(mcp_servers).collect(),
        Value::Object(entries) => entries.iter().map(|(name, entry)| (name.to_string(), Some(entry.clone()))).collect(),
        _ => BTreeMap::new(),
    }
}

fn read(file: &Path) -> Result<String, text::FileError> {
    Ok(text::with_lf(&text::read(file)?))
}

/// What a definition answers to, besides its file's name. A broken file is no concern of a run that needs another.
fn names(file: &Path) -> Vec<String> {
    let content = read(file).unwrap_or_default();
    let (fields, _) = front_matter::split(&content).unwrap_or_default();
    let name = fields.text("name").unwrap_or_else(|| stem(file).into());
    let package = fields.text("package").map(|package| package.to_lowercase().replace(' ', "-"));
    package.map(|package| format!("{package}.{name}")).into_iter().chain([name]).collect()
}

/// Other keys are left alone, since other programs read these files too.
fn check_limits(fields: &FrontMatter, body: &str) -> Result<(), String> {
    let above_a_rule = body.rsplit_once("\n---").filter(|_| fields.keys().next().is_none()).unwrap_or_default().0;
    if above_a_rule.lines().filter_map(|line| line.split_once(':')).any(|(key, _)| LIMITS.contains(&key)) {
        return Err("its front matter is not at the top; the file's first line must be the opening `---`".into());
    }
    for key in fields.keys() {
        let is_limit = |limit: &&str| folded(limit) == folded(key);
        if LIMITS.iter().any(is_limit) && fields.keys().filter(is_limit).count() > 1 {
            return Err(format!("it has the key `{key}` twice; make one entry of the two"));
        }
        // With no colon, the key holds the whole line.
        let first_word = key.split([' ', '=']).next().filter(|word| *word != key && LIMITS.contains(word));
        if let Some(near) = suggest(key, LIMITS).or(first_word).filter(|_| !LIMITS.iter().any(is_limit)) {
            return Err(format!("it has the key `{key}`; did you mean `{near}:`?"));
        }
    }
    Ok(())
}

fn stem(file: &Path) -> &str {
    file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// Adds a folder's own files first, then those below it.
pub(super) fn collect_markdown(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    let mut paths: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.retain(|path| !stem(path).starts_with('.'));
    paths.sort();
    files.extend(paths.iter().filter(|path| path.extension().is_some_and(|it| it == "md") && path.is_file()).cloned());
    let is_searched = |path: &&PathBuf| depth > 0 && path.is_dir() && !matches!(stem(path), "skills" | "node_modules");
    paths.iter().filter(is_searched).for_each(|inner| collect_markdown(inner, depth - 1, files));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_that_is_given_twice_is_refused() {
        let (fields, body) = front_matter::split("---\ndisallowedTools: Bash\ndisallowed-tools: Write\n---").unwrap();
        assert!(check_limits(&fields, &body).unwrap_err().contains("twice"));
    }
}
