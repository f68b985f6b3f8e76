//! Gemini CLI. It runs in a home of its own, with the user's sign-in, our policy, and our `bash` first in `PATH`.

use super::control::Control;
use super::{Agent, Announced, cannot_write, converse, mcp_tool};
use crate::agents::drivers::installed::{Program, variable};
use crate::agents::drivers::json::Fields;
use crate::agents::drivers::tool_limits::Call;
use crate::agents::drivers::{appended_prompt, finish_server, tools};
use crate::agents::{AgentEvent, Conversing, Driver, Fault, Installation, Line, Setup};
use crate::process::Command;
use regex::bytes::Regex;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

const PROGRAM: Program =
    Program { name: "gemini", package: "@google/gemini-cli", tested: "0.72.0", needs: &["--acp", "--policy"] };

/// Names the file in which the shell finds its verdict.
pub(super) const SHELL_WAITER: &str = "shell";

/// How our `bash` begins. Gemini CLI runs hooks with it too, and a version manager may start Gemini CLI itself with it.
const SHELL_PREAMBLE: &str = r#"[ "$1" = -c ] || exec "$bash" "$@"
if [ "$2" = hyperchart-pause ]; then
    cat > /dev/null
    while [ -e "$control/busy" ]; do sleep 0.05; done
    [ ! -e "$control/pause" ] || echo '{"continue": false, "stopReason": "paused"}'
    exit 0
fi
until [ -e "$control/verdict-shell" ]; do sleep 0.05; done
if [ -s "$control/verdict-shell" ]; then cat "$control/verdict-shell" >&2; exit 126; fi"#;

/// Each of Gemini CLI's tools, with Claude Code's name for it.
const TOOLS: [(&str, &str); 9] = [
    ("read_file", "Read"),
    ("write_file", "Write"),
    ("replace", "Edit"),
    ("glob", "Glob"),
    ("list_directory", "Glob"),
    ("grep_search", "Grep"),
    ("run_shell_command", "Bash"),
    ("web_fetch", "WebFetch"),
    ("google_web_search", "WebSearch"),
];

/// The user's settings that are taken over.
const USERS_SETTINGS: [&str; 7] = ["general", "model", "modelConfigs", "billing", "privacy", "telemetry", "context"];

/// The user's files that hold a sign-in.
const SIGN_IN_FILES: [&str; 5] =
    ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "installation_id", ".env"];

/// The settings of a project that can neither run a program nor overrule ours.
const HARMLESS_SETTINGS: [&str; 9] =
    ["$schema", "context", "contextFileName", "general", "model", "mcpServers", "output", "privacy", "ui"];

/// The driver for Gemini CLI, which runs the `gemini` in `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct GeminiCli;

impl Driver for GeminiCli {
    fn name(&self) -> &str {
        "gemini"
    }

    fn check(&self) -> Result<(), String> {
        PROGRAM.check()
    }

    fn examine(&self, variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        let folder = user_folder(variables);
        let has_key = variable(variables, "GEMINI_API_KEY").is_some();
        let account = match settings(&folder).unwrap_or_default()["security"]["auth"]["selectedType"].as_str() {
            Some("oauth-personal") => Some("its Google sign-in".into()),
            Some("gemini-api-key") | None if has_key => Some("the API key in $GEMINI_API_KEY".into()),
            method => method.map(|method| format!("its sign-in by `{method}`")),
        };
        Ok(Installation { account, ..PROGRAM.examine()? })
    }

    /// Gemini CLI has no `finish` unless it trusts the project, and then it does whatever the project's settings say.
    fn check_project(&self, work_dir: &Path) -> Result<(), String> {
        let (own, home) = (work_dir.join(".gemini"), std::env::home_dir().unwrap_or_default());
        let refuse = |what: String| {
            Err(format!(
                "Gemini CLI would use {what} outside the sandbox; move that to your own ~/.gemini, or choose another client"
            ))
        };
        let above = work_dir.ancestors().take_while(|dir| !home.starts_with(dir)).map(|dir| dir.join(".gemini/.env"));
        if let Some(file) = above.chain([own.join("policies")]).find(|file| work_dir != home && file.exists()) {
            return refuse(file.display().to_string());
        }
        let Some(settings) = settings(&own) else {
            return Err(format!("{} is not valid JSON", own.join("settings.json").display()));
        };
        let mut keys = settings.as_object().into_iter().flatten().map(|(key, _)| key).filter(|_| work_dir != home);
        keys.find(|key| !HARMLESS_SETTINGS.contains(&key.as_str()))
            .map_or(Ok(()), |key| refuse(format!("`{key}` in {}", own.join("settings.json").display())))
    }

    fn has_tool(&self, tool: &str) -> bool {
        TOOLS.iter().any(|(_, usual)| *usual == tool)
    }

    fn asks_before_tools(&self) -> bool {
        true
    }

    fn claude_model(&self, _name: &str, _run_model: Option<&str>) -> Option<String> {
        None
    }

    fn check_tool(&self, tool: &str, rule: Option<&str>) -> Result<(), String> {
        tools::check_rule(tool, rule)
    }

    fn converse(&self, setup: Setup, line: Line) -> Conversing<'_> {
        Box::pin(async move {
            // An earlier step may have changed the project.
            self.check_project(&setup.work_dir).map_err(Fault::Permanent)?;
            if setup.thinking.is_some() {
                line.tell(AgentEvent::Notice(
                    "gemini has no thinking levels, so it thinks as its own settings say".into(),
                ))
                .await;
            }
            let variables = line.variables();
            converse(setup, line, &|setup, control| prepare(setup, control, &variables)).await
        })
    }
}

fn user_folder(variables: &BTreeMap<String, String>) -> PathBuf {
    variable(variables, "GEMINI_CLI_HOME")
        .map(PathBuf::from)
        .or_else(std::env::home_dir)
        .unwrap_or_default()
        .join(".gemini")
}

/// The settings in `folder`, which may have comments. They are null if there are none, and `None` if they are not valid.
fn settings(folder: &Path) -> Option<Value> {
    let text = match crate::text::read(folder.join("settings.json")) {
        Err(error) if error.is_not_found() => return Some(Value::Null),
        text => text.ok()?,
    };
    let string_or_comment = Regex::new(r#"(?s-u)("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/"#).ok()?;
    serde_json::from_slice(&string_or_comment.replace_all(text.as_bytes(), &b"$1"[..])).ok()
}

/// Fills the home in which Gemini CLI looks for its settings, and gives the folder that keeps its conversations.
fn furnish_home(setup: &Setup, control: &Control, user_folder: &Path) -> Result<PathBuf, Fault> {
    let users = settings(user_folder).unwrap_or_default();
    let mut ours = json!({
        "security": {"auth": users["security"].get("auth").unwrap_or(&json!({}))},
        "advanced": {"ignoreLocalEnv": true},
        "hooks": {"BeforeModel": [{"hooks": [{"type": "command", "command": "hyperchart-pause"}]}]},
        "tools": {"shell": {"enableInteractiveShell": false, "inactivityTimeout": 0}},
        "skills": {"enabled": false},
        "experimental": {"enableAgents": false},
    });
    for (key, value) in
        USERS_SETTINGS.iter().filter_map(|key| Some((*key, users.get(key).filter(|it| it.is_object())?)))
    {
        ours[key] = value.clone();
    }
    ours["general"]["enableAutoUpdate"] = false.into();
    ours["general"]["enableAutoUpdateNotification"] = false.into();
    // Its own search for loops makes calls that it does not report, and ends turns before the runner can tell the agent.
    ours["model"]["disableLoopDetection"] = true.into();
    ours["context"] = json!({"fileFiltering": ours["context"].get("fileFiltering").unwrap_or(&json!({}))});
    control.write("home/.gemini/settings.json", &ours.to_string())?;
    for name in SIGN_IN_FILES.iter().filter(|name| user_folder.join(name).exists()) {
        control.link(&format!("home/.gemini/{name}"), &user_folder.join(name))?;
    }

    let own = TOOLS.iter().filter(|(_, usual)| setup.offers(usual)).map(|(own, _)| (*own).to_owned());
    // A pattern for one server never matches here. Only the state's servers are started.
    let of_servers = (!setup.mcp_servers.is_empty()).then(|| "mcp_*".to_owned());
    let asked: Vec<_> = own.chain(of_servers).chain([format!("mcp_{}_finish", finish_server::NAME)]).collect();
    let rule = |tools: Value, decision, priority| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n")
    };
    control.write(
        "home/.gemini/policies/hyperchart.toml",
        &(rule(json!("*"), "deny", 998) + &rule(json!(asked), "ask_user", 999)),
    )?;
    // It would take a word that starts with `@` for a file to include.
    control.write(
        "home/.gemini/GEMINI.md",
        &format!("\n{}", appended_prompt(setup)).replace(" @", " \\@").replace("\n@", "\n\\@"),
    )?;

    let kept = setup.session_dir.join("gemini");
    std::fs::create_dir_all(&kept).map_err(cannot_write(&kept))?;
    control.link("home/.gemini/tmp", &kept)?;
    Ok(kept)
}

fn prepare(setup: &Setup, control: &Control, variables: &BTreeMap<String, String>) -> Result<(Command, Agent), Fault> {
    let kept = furnish_home(setup, control, &user_folder(variables))?;
    let inside = |name: &str| control.dir().join(name).display().to_string();
    let has_own_prompt = !setup.system_prompt.is_empty() && !setup.appends_system_prompt;
    control.write("system-prompt.md", &setup.system_prompt)?;
    let env = [
        ("GEMINI_CLI_HOME", inside("home")),
        ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
        ("GEMINI_CLI_NO_RELAUNCH", "true".into()),
        ("GEMINI_SANDBOX", "false".into()),
        ("GEMINI_SYSTEM_MD", if has_own_prompt { inside("system-prompt.md") } else { "false".into() }),
        ("PATH", format!("{}:{}", inside("bin"), variable(variables, "PATH").unwrap_or_default())),
        // Its commands write a file there for it to read.
        ("TMPDIR", setup.shell.as_ref().map_or(control.dir(), |shell| &shell.temp_dir).display().to_string()),
    ];
    let env = env.map(|(name, value)| (name.to_owned(), value)).to_vec();
    control.write_shell(SHELL_PREAMBLE, &env, setup, |name| variable(variables, name))?;

    let mut args = vec!["--acp".to_owned(), "--approval-mode=default".into()];
    let servers = setup.mcp_servers.iter().map(|server| &*server.name).chain([finish_server::NAME]);
    args.extend(servers.map(|name| format!("--allowed-mcp-server-names={name}")));
    args.extend(
        setup.project_dir.iter().chain(&setup.readable).map(|dir| format!("--include-directories={}", dir.display())),
    );
    args.extend(setup.model.iter().map(|model| format!("--model={model}")));
    let command = Command { program: "gemini".into(), args, env, ..Command::default() };
    Ok((command, Agent::Gemini(UsageReader { folder: kept, ..UsageReader::default() })))
}

/// A tool call, as far as Gemini CLI shows it. Its id starts with the tool's name.
pub(super) fn announced(update: &Fields<'_>, setup: &Setup) -> Announced {
    let (id, title) = (update.text("toolCallId"), update.text("title"));
    let Some((_, usual)) = TOOLS.iter().find(|(own, _)| id.starts_with(own)) else {
        let name = id.split("__").next().unwrap_or_default();
        // Where the model gave the call no id, one is made of the name and numbers.
        let name = name.trim_end_matches(|c: char| !id.contains("__") && (c.is_ascii_digit() || c == '-' || c == '_'));
        return Announced::single(Call::new(
            &mcp_tool(name, "mcp_", setup).unwrap_or(name.into()),
            json!({"description": title}),
        ));
    };
    let path = update.get("locations").items().first().map(|location| location.text("path"));
    let change = update.get("content").items().into_iter().find(|block| block.text("type") == "diff");
    let input = match (*usual, change) {
        ("Bash", _) => json!({"command": title}),
        (_, Some(change)) => json!({"file_path": change.text("path"), "content": change.text("newText")}),
        // A call that names no file must not pass for one on the working directory.
        ("Read" | "Write" | "Edit", _) => json!({"file_path": path.unwrap_or("/".into())}),
        // It keeps searches in the workspace by itself.
        _ => json!({"pattern": title}),
    };
    Announced::single(Call::new(usual, input))
}

/// Reads each call's tokens from the conversation's file. The protocol gives them only when a turn ends well.
#[derive(Default)]
pub(super) struct UsageReader {
    folder: PathBuf,
    /// How the file's name ends.
    ending: String,
    read_bytes: BTreeMap<PathBuf, u64>,
    /// A reply is written again with each of its tool calls.
    replies: HashSet<String>,
}

impl UsageReader {
    /// Passes over what `session` has spent before.
    pub fn begin(&mut self, session: &str) {
        self.ending = format!("{}.jsonl", session.get(..8).unwrap_or(session));
        self.new_calls();
    }

    /// The model and the tokens of each call since the last look.
    pub fn new_calls(&mut self) -> Vec<(String, [u64; 4])> {
        let entries = |dir: PathBuf| std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
        let files = entries(self.folder.clone()).flat_map(|project| entries(project.join("chats")));
        let mut calls = Vec::new();
        for path in files.filter(|path| path.to_string_lossy().ends_with(&self.ending)) {
            let Ok(mut file) = std::fs::File::open(&path).map(BufReader::new) else { continue };
            let (read_bytes, mut line) = (self.read_bytes.entry(path).or_default(), String::new());
            _ = file.seek(SeekFrom::Start(*read_bytes));
            while file.read_line(&mut line).is_ok() && line.ends_with('\n') {
                *read_bytes += line.len() as u64;
                let reply = Fields::parse(&line);
                let tokens = reply.at("tokens");
                if tokens.has("input") && self.replies.insert(reply.text("id")) {
                    let (cached, output) =
                        (tokens.count("cached"), tokens.count("output").saturating_add(tokens.count("thoughts")));
                    calls
                        .push((reply.text("model"), [tokens.count("input").saturating_sub(cached), output, cached, 0]));
                }
                line.clear();
            }
        }
        calls
    }
}
