//! Claude Code's command line, which is where its permissions are set.

use super::FINISH;
use crate::agents::drivers::tools::{self, Tool};
use crate::agents::drivers::{PROTECTED_FOLDERS, leave_file, rules};
use crate::agents::{Fault, Setup};
use crate::process::Command;
use serde_json::json;

/// The first five stay inside the working directory.
const TOOLS: [&str; 9] = ["Read", "Write", "Edit", "Glob", "Grep", "Bash", "NotebookEdit", "WebFetch", "WebSearch"];

const FIXED: &str = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages \
    --restricted --strict-mcp-config --permission-prompts none";

pub(super) fn offered(setup: &Setup, has_sandbox: bool) -> Vec<Tool> {
    tools::chosen(setup, &TOOLS, &TOOLS[..if has_sandbox { 6 } else { 5 }])
}

pub(super) fn build(setup: &Setup, tools: &[Tool], has_sandbox: bool) -> Result<Command, Fault> {
    let shell = tools.iter().find(|tool| tool.name == "Bash");
    let has_free_shell = shell.is_some_and(|shell| shell.rules.is_empty());
    // `acceptEdits` would also let a shell that has rules run `rm`, `mv` and `sed`.
    let accepts_edits = shell.is_none() || has_free_shell;
    let approved = tools.iter().flat_map(|tool| match (&*tool.name, &*tool.rules) {
        ("Bash", []) if has_sandbox => Vec::new(),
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
    let readable = setup.readable.iter().map(|dir| format!("Read(/{}/**)", escaped(dir)));
    let approved: Vec<_> = approved.chain(readable).collect();
    let secrets = setup.secret_variables.iter().map(|name| json!({"name": name, "mode": "deny"}));
    let settings = json!({
        "permissions": {"allow": approved, "deny": protections(setup)},
        "sandbox": {
            "enabled": has_sandbox && shell.is_some(),
            "failIfUnavailable": true,
            "autoAllowBashIfSandboxed": has_free_shell,
            "allowUnsandboxedCommands": false,
            "credentials": {"envVars": secrets.collect::<Vec<_>>()},
        },
    });

    let mut args: Vec<String> = FIXED.split(' ').map(String::from).collect();
    let mut set = |flag: &str, value: &str| args.extend([flag.into(), value.into()]);
    set("--permission-mode", if accepts_edits { "acceptEdits" } else { "dontAsk" });
    set("--setting-sources", "");
    set("--settings", &settings.to_string());
    set("--mcp-config", r#"{"mcpServers":{"hyperchart":{"type":"sdk","name":"hyperchart"}}}"#);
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
    if !setup.system_prompt.is_empty() {
        let flag = if setup.appends_system_prompt { "--append-system-prompt-file" } else { "--system-prompt-file" };
        set(flag, &leave_file(setup, "system-prompt.md", &setup.system_prompt)?);
    }
    let no_thinking = (setup.thinking.as_deref() == Some("off")).then(|| ("MAX_THINKING_TOKENS".into(), "0".into()));
    // An agent waits for a background task by ending its turn, which would use up its reminders.
    let no_background = ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS".into(), "1".into());
    let env = no_thinking.into_iter().chain([no_background]).collect();
    Ok(Command { program: "claude".into(), args, env, dir: setup.work_dir.clone(), ..Command::default() })
}

/// In a rule these characters have a meaning, and `?` matches them too. An absolute path starts with two slashes.
fn escaped(path: &std::path::Path) -> String {
    path.to_string_lossy().replace(['[', ']', '(', ')', '\\'], "?")
}

/// The rules that keep every tool from changing what is protected.
fn protections(setup: &Setup) -> Vec<String> {
    let roots = [".".to_owned()].into_iter().chain(setup.project_dir.iter().map(|dir| format!("/{}", escaped(dir))));
    let folders = roots.flat_map(|root| PROTECTED_FOLDERS.map(|name| format!("Edit({root}/**/{name}/**)")));
    let paths = setup.protected.iter().map(|path| {
        let pattern = path
            .strip_prefix(&setup.work_dir)
            .map_or(format!("/{}", escaped(path)), |inner| format!("./{}", escaped(inner)));
        format!("Edit({pattern}{})", if path.is_file() { "" } else { "/**" })
    });
    folders.chain(paths).collect()
}
