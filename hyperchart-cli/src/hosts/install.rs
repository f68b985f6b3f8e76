//! `hyperchart install`: one folder of our own where the host looks for add-ons, and for Codex one entry in its settings.
//!
//! A record of what was written tells our files from the user's, which are never replaced.

use super::{failed, replace, this_program};
use hyperchart::Value;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::internal::text;
use hyperchart_runner::{Error, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The hash of each file as it was written.
const RECORD: &str = ".hyperchart-install.json";

const SKILL: (&str, &str) = ("skills/hyperchart/SKILL.md", include_str!("files/SKILL.md"));

/// A coding agent that can host Hyperchart.
#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Host {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Pi
    Pi,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Change {
    Created,
    Updated,
    Unchanged,
    Removed,
    /// The user has edited it.
    Kept,
}

#[derive(Serialize)]
struct Installed {
    host: Host,
    dir: PathBuf,
    program: PathBuf,
    files: BTreeMap<String, Change>,
    /// The host's file of settings that names the MCP server, and what became of that entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<(PathBuf, Change)>,
}

impl Host {
    fn dir(self) -> Result<PathBuf> {
        let (variable, usual, place) = match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "skills/hyperchart"),
            Self::Codex => ("CODEX_HOME", ".codex", "skills/hyperchart"),
            Self::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent", "extensions/hyperchart"),
        };
        let chosen = std::env::var_os(variable).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir = match chosen.as_deref().map(|dir| (dir, dir.strip_prefix("~"))) {
            Some((dir, Err(_))) => std::path::absolute(dir).ok(),
            Some((_, Ok(in_home))) => std::env::home_dir().map(|home| home.join(in_home)),
            None => std::env::home_dir().map(|home| home.join(usual)),
        };
        let source = io::Error::other(format!("set {variable} to the directory of its settings"));
        Ok(dir.ok_or(Error::System { doing: "find your home directory".into(), source })?.join(place))
    }

    fn files(self, program: &str) -> Vec<(&'static str, String)> {
        let filled = |template: &str| {
            let versioned = template.replace("{VERSION}", env!("CARGO_PKG_VERSION"));
            versioned.replace("\"{PROGRAM}\"", &Value::from(program).to_string())
        };
        let own = match self {
            Self::Codex => return vec![("SKILL.md", SKILL.1.into())],
            Self::Claude => [
                (".claude-plugin/plugin.json", filled(include_str!("files/claude/plugin.json"))),
                ("hooks/hooks.json", filled(include_str!("files/claude/hooks.json"))),
            ],
            Self::Pi => [
                ("index.js", include_str!("files/pi/index.js").into()),
                ("setup.json", format!("{:#}\n", super::pi::setup(program))),
            ],
        };
        own.into_iter().chain([(SKILL.0, SKILL.1.into())]).collect()
    }
}

/// Sets `host` up to use this program, and says what changed.
pub(crate) fn install(cli: &CliContext, host: Host) -> Result<()> {
    let dir = host.dir()?;
    let program = this_program()?;
    let not_text = || failed("name", &program)(io::Error::other("its path is not UTF-8; move it to one that is"));
    let path = program.to_str().ok_or_else(not_text)?;
    let files = write(&dir, &host.files(path))?;
    let file = dir.ancestors().nth(2).filter(|_| matches!(host, Host::Codex)).map(|home| home.join("config.toml"));
    let settings =
        file.map(|file| super::codex::register_server(&file, path).map(|change| (file, change))).transpose()?;
    let installed = Installed { files, host, dir, program, settings };
    cli.answer(&installed, || installed.account())
}

fn hash(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

/// What was written last time. A folder that has no record must be empty.
fn recorded(dir: &Path) -> Result<BTreeMap<String, String>> {
    match text::read_json(dir.join(RECORD)) {
        // With no record to go by, every file that differs is taken for the user's.
        Ok(record) => Ok(record.decode().unwrap_or_default()),
        Err(error) if !error.is_not_found() => Ok(BTreeMap::new()),
        Err(_) if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) => {
            let advice = "it holds files that `hyperchart install` did not write; move it away, and install again";
            Err(failed("install into", dir)(io::Error::other(advice)))
        }
        Err(_) => put(&dir.join(RECORD), "{}\n").map(|()| BTreeMap::new()),
    }
}

fn put(path: &Path, content: &str) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| replace(path, content.as_bytes())).map_err(failed("write", path))
}

/// The hash of the file at `path`, if anything is there. A link or a folder matches none of ours.
fn hash_at(path: &Path) -> Result<Option<String>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Ok(Some(String::new())),
        _ => fs::read(path).map(|content| Some(hash(&content))).map_err(failed("read", path)),
    }
}

fn write(dir: &Path, files: &[(&str, String)]) -> Result<BTreeMap<String, Change>> {
    let mut before = recorded(dir)?;
    let mut record = Vec::new();
    let mut changes = BTreeMap::new();
    for (name, content) in files {
        let path = dir.join(name);
        let wanted = hash(content.as_bytes());
        let written = before.remove(*name);
        let change = match hash_at(&path)? {
            None => Change::Created,
            Some(found) if found == wanted => Change::Unchanged,
            found if found == written => Change::Updated,
            Some(_) => Change::Kept,
        };
        if matches!(change, Change::Created | Change::Updated) {
            put(&path, content)?;
        }
        record.extend(if change == Change::Kept { written } else { Some(wanted) }.map(|hash| (*name, hash.into())));
        changes.insert((*name).into(), change);
    }
    for (name, written) in before {
        let path = dir.join(&name);
        let is_inside = Path::new(&name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        if is_inside && hash_at(&path)? == Some(written) {
            fs::remove_file(&path).map_err(failed("remove", &path))?;
            changes.insert(name, Change::Removed);
        }
    }
    put(&dir.join(RECORD), &format!("{:#}\n", Value::object(record)))?;
    Ok(changes)
}

impl Installed {
    fn account(&self) -> String {
        let (what, restart) = match self.host {
            Host::Claude => ("Claude Code plugin", "start a new Claude Code session"),
            Host::Codex => ("Codex skill", "start a new Codex session"),
            Host::Pi => ("Pi extension", "start Pi, or type /reload in it"),
        };
        let line = |(name, change): (&String, &Change)| match change {
            Change::Created => format!("  created    {name}\n"),
            Change::Updated => format!("  updated    {name}\n"),
            Change::Unchanged => format!("  unchanged  {name}\n"),
            Change::Removed => format!("  removed    {name}\n"),
            Change::Kept => {
                format!("  kept       {name} (you have edited it; for ours, delete it and install again)\n")
            }
        };
        let (entry, removal) = match &self.settings {
            Some((file, change)) => (
                line((&format!("[mcp_servers.hyperchart] in {}", file.display()), change)),
                "deleting that folder and that entry",
            ),
            None => (String::new(), "deleting that folder"),
        };
        format!(
            "The {what} is in {}\n{}{entry}It runs {}. Nothing else was changed, so {removal} uninstalls it.\n  \
             next: {restart}, and ask it to write a chart",
            self.dir.display(),
            self.files.iter().map(line).collect::<String>(),
            self.program.display(),
        )
    }
}
