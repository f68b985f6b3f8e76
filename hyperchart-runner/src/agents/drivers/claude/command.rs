//! Claude Code's command line, which is where its permissions are set.

use super::{FINISH, sign_in};
use crate::agents::drivers::rules::{self, literal_path};
use crate::agents::drivers::tools::Tool;
use crate::agents::drivers::{appended_prompt, bash, mcp_entries, write_session_file};
use crate::agents::{Fault, Setup};
use crate::process::Command;
use crate::sandbox::PROTECTED_NAMES;
use crate::text::quoted;
use serde_json::json;

const FIXED: &str = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages \
    --restricted --strict-mcp-config --permission-prompts none";

/// Has the client's runtime trace its requests on stderr, which is the only place where it shows a `Retry-After`.
const TRACE: &str = "BUN_CONFIG_VERBOSE_FETCH";

/// Set for MCP servers, which the client starts through the same prefix as an agent's commands.
const MCP_SERVER: &str = "HYPERCHART_MCP_SERVER";

pub(super) fn build(setup: &Setup, tools: &[Tool]) -> Result<Command, Fault> {
    let shell = tools.iter().find(|tool| tool.name == "Bash");
    let has_free_shell = shell.is_some_and(|shell| shell.rules.is_empty());
    // `acceptEdits` would also let a shell that has rules run `rm`, `mv` and `sed`.
    let accepts_edits = shell.is_none() || has_free_shell;
    let approved = tools.iter().flat_map(|tool| match (&*tool.name, &*tool.rules) {
        ("Bash" | "WebFetch" | "WebSearch", []) => vec![tool.name.clone()],
        ("Bash" | "WebFetch", all) => all.iter().map(|rule| format!("{}({rule})", tool.name)).collect(),
        // These say where the shell may redirect its output, too.
        ("Write" | "Edit" | "NotebookEdit", []) if !accepts_edits => vec!["Edit(./**)".into()],
        ("Write" | "Edit" | "NotebookEdit", paths) if !accepts_edits => {
            paths.iter().map(|path| format!("Edit(./{})", rules::names(path).collect::<Vec<_>>().join("/"))).collect()
        }
        // Approving a file tool by its name would let it out of the working directory.
        _ => Vec::new(),
    });
    let readable = setup.readable.iter().map(|dir| format!("Read(/{}/**)", literal_path(dir)));
    let of_servers = setup.mcp_servers.iter().map(|server| format!("mcp__{}", server.name));
    let approved: Vec<_> = approved.chain(readable).chain(of_servers).collect();
    let mut settings = sign_in::kept_settings();
    settings.insert(
        "permissions".into(),
        json!({"allow": approved, "deny": ([protections(setup), setup.deny_rules.clone()].concat())}),
    );

    let mut env = variables(setup)?;
    let mut servers = mcp_entries(setup, &mut env);
    for entry in servers.values_mut() {
        if let Some(url) = entry["url"].as_str().map(String::from) {
            let variable = format!("HYPERCHART_MCP_{}_SECRET", env.len());
            entry["url"] = format!("${{{variable}}}").into();
            entry["type"] = entry["type"].as_str().unwrap_or("http").into();
            env.push((variable, url));
        } else if entry["env"].is_object() || entry["env"].is_null() {
            entry["env"][MCP_SERVER] = "1".into();
        }
    }
    servers.insert("hyperchart".into(), json!({"type": "sdk", "name": "hyperchart"}));

    let mut args: Vec<String> = FIXED.split(' ').map(String::from).collect();
    let mut set = |flag: &str, value: &str| args.extend([flag.into(), value.into()]);
    set("--permission-mode", if accepts_edits { "acceptEdits" } else { "dontAsk" });
    set("--setting-sources", "");
    set("--settings", &json!(settings).to_string());
    set("--mcp-config", &json!({"mcpServers": servers}).to_string());
    set("--allowedTools", FINISH);
    set("--tools", &tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(","));
    set(if setup.resume { "--resume" } else { "--session-id" }, &setup.conversation);
    if let Some(project) = &setup.project_dir {
        set("--add-dir", &project.to_string_lossy());
    }
    if let Some(model) = &setup.model {
        set("--model", model);
    }
    if let Some(level) = setup.thinking.as_deref() {
        set("--effort", if matches!(level, "off" | "minimal") { "low" } else { level });
    }
    if !setup.system_prompt.is_empty() && !setup.appends_system_prompt {
        set("--system-prompt-file", &write_session_file(setup, "system-prompt.md", &setup.system_prompt)?);
    }
    let appended = appended_prompt(setup);
    if !appended.is_empty() {
        set("--append-system-prompt-file", &write_session_file(setup, "appended-prompt.md", &appended)?);
    }
    Ok(Command { program: "claude".into(), args, env, dir: setup.work_dir.clone(), ..Command::default() })
}

fn variables(setup: &Setup) -> Result<Vec<(String, String)>, Fault> {
    let bash = bash().display().to_string();
    let shell = setup.shell.as_ref().map_or(bash.clone(), |shell| shell.program.display().to_string());
    let prefix = format!(
        "#!/bin/sh\nunset {TRACE} CLAUDE_CODE_SHELL_PREFIX\n[ -z \"${MCP_SERVER}\" ] || exec /bin/sh -c \"$1\"\nexec {} -c \"$1\"\n",
        quoted(&shell)
    );
    let mut env = vec![
        ("CLAUDE_CODE_SHELL", bash),
        ("CLAUDE_CODE_SHELL_PREFIX", write_session_file(setup, "shell-prefix", &prefix)?),
        (MCP_SERVER, String::new()),
        (TRACE, "true".into()),
        // An agent waits for a background task by ending its turn, which would use up its reminders.
        ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1".into()),
    ];
    // A command leaves its last directory there for the client.
    env.extend(setup.shell.iter().map(|shell| ("CLAUDE_CODE_TMPDIR", shell.temp_dir.display().to_string())));
    env.extend((setup.thinking.as_deref() == Some("off")).then(|| ("MAX_THINKING_TOKENS", "0".into())));
    Ok(env.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// The rules that keep every tool from changing what is protected. An absolute path starts with two slashes.
fn protections(setup: &Setup) -> Vec<String> {
    let roots =
        [".".to_owned()].into_iter().chain(setup.project_dir.iter().map(|dir| format!("/{}", literal_path(dir))));
    let folders = roots.flat_map(|root| {
        PROTECTED_NAMES
            .map(|name| format!("Edit({root}/**/{name}{})", if name.ends_with(".json") { "" } else { "/**" }))
    });
    let paths = setup.protected.iter().map(|path| {
        let pattern = path
            .strip_prefix(&setup.work_dir)
            .map_or(format!("/{}", literal_path(path)), |inner| format!("./{}", literal_path(inner)));
        format!("Edit({pattern}{})", if path.is_file() { "" } else { "/**" })
    });
    folders.chain(paths).collect()
}
