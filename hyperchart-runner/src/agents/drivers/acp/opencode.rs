//! opencode. A plugin reports each call of the model, and asks before each tool.

use super::control::Control;
use super::{Agent, Announced, converse, mcp_tool};
use crate::agents::attempt::new_uuid;
use crate::agents::drivers::installed::{Program, own_json, variable};
use crate::agents::drivers::json::Fields;
use crate::agents::drivers::tool_limits::Call;
use crate::agents::drivers::{appended_prompt, faults, finish_server, spent, tools};
use crate::agents::{AgentEvent, Conversing, Driver, Fault, Installation, Line, Setup};
use crate::clock;
use crate::process::{Command, find_program};
use hyperchart::log::Millis;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

const PROGRAM: Program = Program { name: "opencode", package: "opencode-ai", tested: "1.19.5", needs: &[] };

const PLUGIN: &str = include_str!("opencode.js");

/// The method of the plugin's messages.
pub(super) const PLUGIN_METHOD: &str = "_hyperchart/plugin";

/// The error with which the plugin ends a turn.
pub(super) const PAUSED: &str = "paused by Hyperchart";

/// The variables that we set for opencode, and that would mislead any other program.
pub(super) const MISLEADING: [&str; 2] = ["GIT_DIR", "XDG_CONFIG_HOME"];

/// With this in its folder of settings, opencode does not download the package for writing plugins.
const LOCK_FILE: &str = r#"{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}"#;

/// What in the user's folder of settings is left out. All else may be what a setting refers to.
const LEFT_OUT: &str = "node_modules package.json package-lock.json bun.lock .gitignore tool tools plugin plugins";

/// Each of opencode's tools, with Claude Code's name for it.
const TOOLS: [(&str, &str); 9] = [
    ("read", "Read"),
    ("write", "Write"),
    ("edit", "Edit"),
    ("glob", "Glob"),
    ("grep", "Grep"),
    ("bash", "Bash"),
    ("webfetch", "WebFetch"),
    ("websearch", "WebSearch"),
    ("todowrite", "TodoWrite"),
];

/// opencode waits as long as a provider asks, so the runner takes over a longer wait than this.
const LONGEST_OWN_WAIT: Millis = 45_000;

/// The driver for opencode, which runs the `opencode` in `PATH`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Opencode;

impl Driver for Opencode {
    fn name(&self) -> &str {
        "opencode"
    }

    fn check(&self) -> Result<(), String> {
        PROGRAM.check()
    }

    fn examine(&self, variables: &BTreeMap<String, String>) -> Result<Installation, String> {
        let mut installation = PROGRAM.examine()?;
        let logins =
            own_json(user_folder(variables, "XDG_DATA_HOME", ".local/share").map(|folder| folder.join("auth.json")));
        let providers: Vec<_> =
            logins.as_object().into_iter().flatten().map(|(provider, _)| provider.as_str()).collect();
        let folder = user_folder(variables, "XDG_CONFIG_HOME", ".config");
        let files = folder.iter().flat_map(|folder| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name)));
        let mut settings = files.flat_map(crate::text::read).chain(variable(variables, "OPENCODE_CONFIG_CONTENT"));
        installation.account = match providers.join(", ") {
            _ if settings.any(|text| text.contains("\"provider\"")) => {
                Some("the provider that its settings name".into())
            }
            names => (!names.is_empty()).then(|| format!("its sign-in for {names}")),
        };
        if find_program("rg", Path::new("/")).is_none() {
            installation.notes.push(
                "opencode downloads `rg` for its searches, since that is not in PATH; install the package ripgrep"
                    .into(),
            );
        }
        Ok(installation)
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
        let variables = line.variables();
        Box::pin(async move { converse(setup, line, &|setup, control| prepare(setup, control, &variables)).await })
    }
}

fn user_folder(variables: &BTreeMap<String, String>, name: &str, usual: &str) -> Option<PathBuf> {
    let parent = variable(variables, name).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)));
    Some(parent?.join("opencode"))
}

/// Gives opencode a folder of settings that stands in for the user's, which it would change.
fn mirror_settings(control: &Control, variables: &BTreeMap<String, String>) -> Result<(), Fault> {
    control.write("config/opencode/package-lock.json", LOCK_FILE)?;
    control.write("config/opencode/node_modules/.keep", "")?;
    let folder = user_folder(variables, "XDG_CONFIG_HOME", ".config");
    for entry in folder.into_iter().flat_map(std::fs::read_dir).flatten().flatten() {
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let is_settings = matches!(&*name, "opencode.json" | "opencode.jsonc" | "config.json");
        match is_settings.then(|| std::fs::read_to_string(&path).ok()).flatten() {
            // It would add that key.
            Some(text) if !text.contains("\"$schema\"") => {
                _ = control.write(&format!("config/opencode/{name}"), &text)?
            }
            _ if LEFT_OUT.split(' ').any(|left_out| left_out == name) => {}
            _ => control.link(&format!("config/opencode/{name}"), &path)?,
        }
    }
    Ok(())
}

fn prepare(setup: &Setup, control: &Control, variables: &BTreeMap<String, String>) -> Result<(Command, Agent), Fault> {
    mirror_settings(control, variables)?;
    let inside = |name: &str| control.dir().join(name).display().to_string();
    let step = json!({"instructions": appended_prompt(setup), "brief": setup.brief, "method": PLUGIN_METHOD, "paused": PAUSED});
    control.write("step.json", &step.to_string())?;
    control.write("plugin.js", PLUGIN)?;

    // The plugin has the last word on each call. `edit` stands for all tools that change files, and the last rule wins.
    let own = TOOLS
        .iter()
        .filter(|(_, usual)| setup.offers(usual))
        .map(|(own, _)| if *own == "write" { "edit" } else { own }.to_owned());
    let servers = setup
        .mcp_servers
        .iter()
        .map(|server| &*server.name)
        .chain([finish_server::NAME])
        .map(|name| format!("{name}_*"));
    let allowed = own.chain(servers).chain(["external_directory".into(), "doom_loop".into()]);
    let mut agent = json!({"mode": "primary", "permission": {"*": "deny"}});
    allowed.for_each(|name| agent["permission"][name] = "allow".into());
    if !setup.system_prompt.is_empty() && !setup.appends_system_prompt {
        agent["prompt"] =
            format!("{{file:{}}}", control.write("system-prompt.md", &setup.system_prompt)?.display()).into();
    }
    if let Some(level) = setup.thinking.as_deref() {
        agent["variant"] = if level == "off" { "none" } else { level }.into();
    }
    let mut settings: Value = variable(variables, "OPENCODE_CONFIG_CONTENT")
        .and_then(|json| serde_json::from_str(&json).ok())
        .filter(Value::is_object)
        .unwrap_or_default();
    let ours = json!({
        "default_agent": "hyperchart",
        "agent": {"hyperchart": agent, "title": {"disable": true}},
        "plugin": [inside("plugin.js")],
        "shell": inside("bin/bash"),
        // These would run the project's code outside the sandbox.
        "lsp": false,
        "formatter": false,
        "snapshot": false,
        "share": "disabled",
        "autoupdate": false,
        // The check of an answer can take as long as its hooks do.
        "experimental": {"continue_loop_on_deny": true, "mcp_timeout": 3_600_000},
    });
    ours.as_object().into_iter().flatten().for_each(|(key, value)| settings[key] = value.clone());

    let env = [
        ("OPENCODE_CONFIG_CONTENT", settings.to_string()),
        ("XDG_CONFIG_HOME", inside("config")),
        // It serves itself on a local port, which is open to anyone without this.
        ("OPENCODE_SERVER_PASSWORD", new_uuid()),
        ("OPENCODE_DISABLE_PROJECT_CONFIG", "1".into()),
        ("OPENCODE_DISABLE_CLAUDE_CODE", "1".into()),
        ("OPENCODE_DISABLE_EXTERNAL_SKILLS", "1".into()),
        // It leaves a file in a repository that it finds.
        ("GIT_DIR", inside("no-repository")),
    ];
    let env = env.map(|(name, value)| (name.to_owned(), value)).to_vec();
    let restored = |name: &str| variable(variables, name).filter(|_| !name.starts_with("OPENCODE_"));
    control.write_shell("", &env, setup, restored)?;
    let args = ["acp", "--hostname", "127.0.0.1", "--port", "0", "--mdns=false"].map(String::from).into();
    let command = Command {
        program: "opencode".into(),
        args,
        env,
        env_remove: vec!["OPENCODE_PURE".into()],
        ..Command::default()
    };
    Ok((command, Agent::Opencode(PluginState::default())))
}

/// What the plugin has reported.
#[derive(Default)]
pub(super) struct PluginState {
    is_loaded: bool,
    /// The HTTP status of the provider's last error.
    pub status: Option<u64>,
    model: String,
    waiting: VecDeque<WaitingCall>,
    /// The calls that the protocol has mentioned. The plugin's messages overtake it, and so what the model said first.
    pub mentioned: HashSet<String>,
    running: Option<String>,
}

/// A tool call that waits for its verdict.
pub(super) struct WaitingCall {
    pub id: String,
    /// Names the verdict's file.
    pub waiter: u64,
    pub announced: Announced,
}

impl PluginState {
    pub fn require_loaded(&self) -> Result<(), Fault> {
        let problem =
            || format!("opencode did not load the plugin that holds it to its limits; {} is tested", PROGRAM.tested);
        self.is_loaded.then_some(()).ok_or_else(|| Fault::Permanent(problem()))
    }

    /// Takes one of the plugin's messages.
    pub async fn receive(&mut self, news: &Fields<'_>, setup: &Setup, line: &Line) -> Result<(), Fault> {
        match &*news.text("type") {
            "loaded" => self.is_loaded = true,
            "call" => {
                let announced = announced(&news.text("tool"), news.get("input").raw(), setup);
                self.waiting.push_back(WaitingCall { id: news.text("id"), waiter: news.count("waiter"), announced });
            }
            "request" => (self.model, self.status) = (news.text("model"), None),
            "reply" => line.tell(AgentEvent::Replying(self.model.clone())).await,
            "usage" => {
                let (tokens, cache) = (news.at("tokens"), news.at("tokens").at("cache"));
                let output = tokens.count("output").saturating_add(tokens.count("reasoning"));
                let counts = [tokens.count("input"), output, cache.count("read"), cache.count("write")];
                if counts != [0; 4] {
                    line.tell(spent(setup, &self.model, counts, news.get("cost").number())).await;
                }
            }
            "error" => self.status = news.get("status").number().map(|status| status as u64),
            "retry" => {
                let (message, next, now) = (news.text("message"), news.count("next"), clock::now());
                match faults::classify(message.clone(), None, now) {
                    fault @ (Fault::Refused(_) | Fault::Limited { until: Some(_), .. }) => return Err(fault),
                    _ if next > now + LONGEST_OWN_WAIT => return Err(Fault::Limited { message, until: Some(next) }),
                    _ => {
                        line.tell(AgentEvent::Notice(format!("the provider gave an error ({message}); trying again")))
                            .await
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The call whose turn has come, if the one before is no longer open.
    pub fn next_call(&mut self, is_open: impl Fn(&str) -> bool) -> Option<WaitingCall> {
        if self.running.as_deref().is_some_and(is_open) {
            return None;
        }
        let next = self.waiting.pop_front_if(|call| self.mentioned.contains(&call.id));
        self.running = next.as_ref().map(|call| call.id.clone());
        next
    }
}

fn announced(tool: &str, input: &str, setup: &Setup) -> Announced {
    let mut input: Value = serde_json::from_str(input).unwrap_or_default();
    if let Some(fields) = input.as_object_mut() {
        // The model may add keys, and one with Claude Code's name must not stand in for the real one.
        fields.remove("file_path");
        for (own, usual) in [("filePath", "file_path"), ("oldString", "old_string"), ("newString", "new_string")] {
            if let Some(value) = fields.remove(own) {
                fields.insert(usual.into(), value);
            }
        }
    }
    if tool == "apply_patch" {
        let headings = input["patchText"]
            .as_str()
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.trim().strip_prefix("***")?.split_once(':'));
        let parts = headings
            .map(|(_, path)| Call::change(path.trim(), !setup.work_dir.join(path.trim()).exists(), setup))
            .collect();
        return Announced { parts, shown: Call::new("Edit", input) };
    }
    let usual = TOOLS.iter().find(|(own, _)| *own == tool).map(|(_, usual)| (*usual).to_owned());
    let call = Call::new(&usual.or_else(|| mcp_tool(tool, "", setup)).unwrap_or(tool.into()), input);
    // This one only tells the model what was wrong with its call.
    if tool == "invalid" { Announced { shown: call, parts: Vec::new() } } else { Announced::single(call) }
}
