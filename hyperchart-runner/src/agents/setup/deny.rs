//! `permissions.deny` in Claude Code's settings, which binds the agents of every client.

use super::ProjectFolders;
use crate::agents::AgentError;
use crate::agents::call_policy::ToolCall;
use crate::agents::drivers::{rules, tools};
use crate::settings::{SearchPaths, read_if_there};
use crate::workspace::real_path;
use hyperchart::model::value::ValueError;
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Folders that are not searched for denied files, unless a rule starts inside them.
const NOT_SEARCHED: [&str; 4] = [".git", "node_modules", "target", ".venv"];

/// How many entries of a folder tree are looked at for one rule.
const MOST_SEARCHED: usize = 200_000;

/// Words that only start the command after them.
const WRAPPERS: [&str; 14] =
    ["sudo", "env", "command", "exec", "time", "nohup", "nice", "xargs", "if", "then", "else", "do", "while", "!"];

/// A rule as the settings have it.
#[derive(Clone, PartialEq)]
pub(in crate::agents) struct DenyRule {
    written: String,
    /// The folder that holds the settings' `.claude`.
    project: Option<PathBuf>,
}

/// The same with no path of one machine's in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct KeptRule {
    rule: String,
    /// How far above the working directory its folder is; absent for a rule of the user's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    levels_up: Option<usize>,
}

impl KeptRule {
    pub fn here(&self, search_paths: &SearchPaths) -> DenyRule {
        let project = self.levels_up.and_then(|level| search_paths.project.get(level)).cloned();
        DenyRule { written: self.rule.clone(), project }
    }
}

impl DenyRule {
    pub(super) fn to_keep(&self, search_paths: &SearchPaths) -> KeptRule {
        let levels_up = search_paths.project.iter().position(|dir| Some(dir) == self.project.as_ref());
        KeptRule { rule: self.written.clone(), levels_up }
    }

    /// The tool, if the rule denies all of it.
    pub fn whole_tool(&self) -> Option<String> {
        rules::split(&self.written).ok().filter(|(_, rule)| rule.is_none()).map(|(tool, _)| tool.into())
    }
}

/// The rules of the user and of the project.
pub(super) fn read(search_paths: &SearchPaths) -> Result<Vec<DenyRule>, AgentError> {
    let of_project = search_paths
        .claude_project_settings()
        .into_iter()
        .map(|file| (file.ancestors().nth(2).map(Path::to_owned), file));
    let mut found = Vec::new();
    for (project, file) in
        search_paths.in_user_dir("claude", "settings.json").map(|file| (None, file)).into_iter().chain(of_project)
    {
        let Some(permissions) = read_if_there(&file)?.and_then(|json| json.get("permissions").cloned()) else {
            continue;
        };
        for key in ["deny", "ask"] {
            let invalid = |error: ValueError| AgentError::Settings {
                file: file.clone(),
                error: error.in_field(key).in_field("permissions"),
            };
            let listed: Option<Vec<String>> =
                permissions.get(key).map(|list| list.decode()).transpose().map_err(invalid)?;
            for written in listed.unwrap_or_default() {
                let (_, rule) = rules::split(&written)
                    .map_err(|problem| invalid(ValueError::new(format!("`{written}`: {problem}"))))?;
                // Nobody is there to ask. Whoever is asked about a whole tool has not meant to do without it.
                if key == "deny" || rule.is_some() {
                    found.push(DenyRule { written, project: project.clone() });
                }
            }
        }
    }
    Ok(found)
}

/// The rules for one working directory.
pub(in crate::agents) struct DenyList(Vec<Denial>);

struct Denial {
    written: String,
    tool: String,
    target: Target,
}

enum Target {
    WholeTool,
    /// The folder where the search starts, the pattern from there, and what matches a whole path.
    Files(PathBuf, String, Regex),
    Commands(Regex),
    /// Only Claude Code has a tool with such rules, and it keeps them itself.
    Other,
}

impl DenyList {
    pub fn new(deny_rules: &[DenyRule], denied_tools: &[String], folders: &ProjectFolders) -> Self {
        let whole = denied_tools.iter().map(|written| (written, rules::tool_of(written), Target::WholeTool));
        let mut targets: Vec<_> = whole.collect();
        for DenyRule { written, project } in deny_rules {
            let Ok((tool, Some(rule))) = rules::split(written) else { continue };
            let found = match tools::usual_name(tool) {
                "Bash" => {
                    // `simple_commands` parts words by one plain space, and a rule that was pasted may not.
                    let spellings = [rule.into(), rule.split_whitespace().collect::<Vec<_>>().join(" ")];
                    let either = spellings.map(|rule| rules::commands(&rule)).join("|");
                    Regex::new(&either).map(Target::Commands).into_iter().collect()
                }
                "Read" | "Edit" | "Write" | "NotebookEdit" | "Grep" | "Glob" => {
                    file_targets(rule, project.as_deref(), folders)
                }
                _ => vec![Target::Other],
            };
            targets.extend(found.into_iter().map(|target| (written, tool, target)));
        }
        let denial = |(written, tool, target): (&String, &str, Target)| Denial {
            written: written.clone(),
            tool: tools::usual_name(tool).into(),
            target,
        };
        Self(targets.into_iter().map(denial).collect())
    }

    /// The rule that denies `call`, if one does.
    pub fn broken_by(&self, call: &ToolCall, work_dir: &Path) -> Option<&str> {
        let writes = matches!(&*call.tool, "Write" | "Edit" | "NotebookEdit");
        let uses_files = writes || matches!(&*call.tool, "Read" | "Grep" | "Glob");
        let written = call.path().filter(|_| uses_files).map(|path| work_dir.join(path.trim().trim_start_matches('@')));
        // A link counts both as itself and as what it leads to.
        let paths: Vec<PathBuf> =
            written.iter().flat_map(|path| real_path(path).into_iter().chain([path.components().collect()])).collect();
        let command = call.input.get("command").and_then(|command| command.as_str()).filter(|_| call.tool == "Bash");
        let is_broken = |denial: &&Denial| match &denial.target {
            Target::WholeTool => tools::covers(&denial.tool, &call.tool),
            Target::Files(.., pattern) => {
                (writes || denial.closes_reading())
                    && paths.iter().any(|path| pattern.is_match(&path.to_string_lossy()))
            }
            Target::Commands(pattern) => {
                command.into_iter().flat_map(simple_commands).any(|command| pattern.is_match(&command))
            }
            Target::Other => false,
        };
        self.0.iter().find(is_broken).map(|denial| &*denial.written)
    }

    /// The files that exist and must not be read, and those that must not be changed.
    pub fn files(&self, folders: &ProjectFolders) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut hidden, mut unchangeable) = (Vec::new(), Vec::new());
        for denial in &self.0 {
            let Target::Files(start, glob, pattern) = &denial.target else { continue };
            // The search of a whole disk, or a home directory, is limited to the project.
            let inner: Vec<_> = folders
                .work_dirs()
                .into_iter()
                .filter(|dir| dir.starts_with(start) && !glob.is_empty() && glob != "**")
                .collect();
            let mut pending =
                if inner.is_empty() || folders.is_in_project(start) { vec![start.clone()] } else { inner };
            let found = if denial.closes_reading() { &mut hidden } else { &mut unchangeable };
            let most_depth =
                if glob.contains("**") { usize::MAX } else { start.iter().count() + glob.split('/').count() };
            for _ in 0..MOST_SEARCHED {
                let Some(path) = pending.pop() else { break };
                let is_match = pattern.is_match(&path.to_string_lossy());
                // Git would take the files of a hidden folder for deleted, and commit that.
                let is_listed = is_match && denial.closes_reading() && folders.is_in_project(&path) && path.is_dir();
                let is_searched = path.iter().count() < most_depth
                    && (path == *start || !NOT_SEARCHED.iter().any(|it| path.ends_with(it)));
                if is_match && !is_listed {
                    found.extend(path.canonicalize());
                } else if (is_listed || is_searched) && !path.is_symlink() {
                    pending.extend(std::fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
                }
            }
        }
        (hidden, unchangeable)
    }

    /// The rules as Claude Code takes them, which also keeps denied files out of its searches.
    pub fn for_claude_code(&self) -> Vec<String> {
        let rule = |denial: &Denial| match &denial.target {
            Target::Files(start, glob, _) => {
                let path = format!("{}/{glob}", rules::literal_path(start).trim_end_matches('/'));
                format!("{}(/{})", if denial.closes_reading() { "Read" } else { "Edit" }, path.trim_end_matches('/'))
            }
            Target::WholeTool => denial.tool.clone(),
            Target::Commands(_) | Target::Other => denial.written.clone(),
        };
        self.0.iter().map(rule).collect()
    }
}

impl Denial {
    fn closes_reading(&self) -> bool {
        matches!(&*self.tool, "Read" | "Grep" | "Glob")
    }
}

/// A path rule starts at the root after `//`, at the home directory after `~/`, and otherwise at the project and at the
/// working directory. A bare name counts at any depth.
fn file_targets(rule: &str, project: Option<&Path>, folders: &ProjectFolders) -> Vec<Target> {
    let (mut bases, path) = match (rule.strip_prefix("//"), rule.strip_prefix("~/")) {
        (Some(path), _) => (vec![PathBuf::from("/")], path.to_owned()),
        (_, Some(path)) => (std::env::home_dir().into_iter().collect(), path.to_owned()),
        _ => {
            let bases =
                project.into_iter().flat_map(|project| folders.both(project)).chain(folders.work_dirs()).collect();
            (bases, if rule.trim_end_matches('/').contains('/') { rule.into() } else { format!("**/{rule}") })
        }
    };
    bases.sort();
    bases.dedup();
    let names: Vec<_> = rules::names(&path).collect();
    let (literal, wild) =
        names.split_at(names.iter().position(|name| name.contains(['*', '?', '[', '{'])).unwrap_or(names.len()));
    let target = |base: PathBuf| {
        let start = literal.iter().fold(base, |path, name| path.join(name));
        let start = real_path(&start).unwrap_or(start);
        let inner: String = wild
            .iter()
            .map(|name| if *name == "**" { "(?:/[^/]+)*".into() } else { format!("/{}", name_pattern(name)) })
            .collect();
        let pattern =
            Regex::new(&format!("^{}{inner}(?:/|$)", regex::escape(start.to_string_lossy().trim_end_matches('/'))));
        Some(Target::Files(start, wild.join("/"), pattern.ok()?))
    };
    bases.into_iter().filter_map(target).collect()
}

/// Matches what one name of a path rule does.
fn name_pattern(name: &str) -> String {
    let plain = regex::escape(name).replace(r"\*", "[^/]*").replace(r"\?", "[^/]");
    let sets = plain.replace(r"\[!", "[^").replace(r"\[", "[").replace(r"\]", "]").replace(r"\-", "-");
    let full = if name.contains('{') { sets.replace(r"\{", "(?:").replace(r"\}", ")").replace(',', "|") } else { sets };
    if Regex::new(&full).is_ok() { full } else { plain }
}

/// The commands in a line of shell, each from its program on.
fn simple_commands(line: &str) -> impl Iterator<Item = String> {
    let command = |part: &str| {
        let words = part.split_whitespace().skip_while(|word| WRAPPERS.contains(word) || word.contains('='));
        words.collect::<Vec<_>>().join(" ")
    };
    line.split([';', '&', '|', '\n', '(', ')', '`', '{', '}']).map(command).chain([line.trim().to_owned()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_denied_however_its_rule_is_spaced() {
        let dir = tempfile::tempdir().unwrap();
        let folders = ProjectFolders::new(dir.path(), dir.path(), dir.path());
        for written in ["Bash(git push *)", "Bash(git  push *)", "Bash(git\u{a0}push\u{a0}*)"] {
            let list = DenyList::new(&[DenyRule { written: written.into(), project: None }], &[], &folders);
            let is_denied = |command: &str| {
                let call = ToolCall::new("Bash", &format!(r#"{{"command": "{command}"}}"#));
                list.broken_by(&call, dir.path()).is_some()
            };
            assert_eq!(["git push origin", "git pull"].map(is_denied), [true, false], "{written}");
        }
    }
}
