//! Agent definitions: Markdown files whose body is a system prompt.

use super::front_matter;
use crate::agents::AgentError;
use crate::text;
use hyperchart::Str;
use hyperchart::model::check::suggest;
use std::path::{Path, PathBuf};

/// How far below a folder of definitions they are looked for, which also ends a loop of links.
const DEPTH: usize = 6;

/// The default is the client's own agent.
#[derive(Default)]
pub(in crate::agents) struct Definition {
    pub system_prompt: String,
    pub appends: bool,
    pub denied_tools: Vec<String>,
    pub(super) file: Option<PathBuf>,
    /// What it answers to, besides its file's name.
    names: Vec<String>,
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
            let by_file = files.first().filter(|file| stem(file) == name).map(|file| Self::load(file)).transpose()?;
            // A broken file with another name is no concern of this run.
            for definition in files.iter().flat_map(|file| Self::load(file)) {
                if definition.names.iter().any(|known| known == name) {
                    return Ok(definition);
                }
                others.extend(definition.names);
            }
            if let Some(definition) = by_file {
                return Ok(definition);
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
        let content = text::read(file)?.replace("\r\n", "\n").replace('\r', "\n");
        let (fields, system_prompt) = front_matter::split(&content).map_err(invalid)?;
        let name = fields.text("name").unwrap_or_else(|| stem(file).into());
        let appends = match fields.text("systemPromptMode").or(fields.text("system_prompt_mode")).as_deref() {
            None => name == "delegate",
            Some("append") => true,
            Some("replace") => false,
            Some(_) => return Err(invalid("systemPromptMode must be `replace` or `append`")),
        };
        let mut denied_tools = fields.list("disallowedTools").unwrap_or_default();
        // This mode promises that nothing is changed. No mode is allowed to widen what an agent may do.
        if fields.text("permissionMode").as_deref() == Some("plan") {
            denied_tools.extend(["Write", "Edit", "NotebookEdit", "Bash"].map(String::from));
        }
        let package = fields.text("package").map(|package| package.to_lowercase().replace(' ', "-"));
        Ok(Self {
            system_prompt,
            appends,
            denied_tools,
            file: file.canonicalize().ok(),
            names: package.map(|package| format!("{package}.{name}")).into_iter().chain([name]).collect(),
            role: fields.text("role"),
            model: fields.text("model"),
            toolset: fields.text("toolset"),
            tools: fields.list("tools"),
            thinking: fields.text("thinking").or(fields.text("effort")),
        })
    }
}

fn stem(file: &Path) -> &str {
    file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// Adds a folder's own files first, then those below it.
fn collect_markdown(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    let mut paths: Vec<_> = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect();
    paths.retain(|path| !stem(path).starts_with('.'));
    paths.sort();
    files.extend(paths.iter().filter(|path| path.extension().is_some_and(|it| it == "md") && path.is_file()).cloned());
    let is_searched = |path: &&PathBuf| depth > 0 && path.is_dir() && !matches!(stem(path), "skills" | "node_modules");
    paths.iter().filter(is_searched).for_each(|inner| collect_markdown(inner, depth - 1, files));
}
