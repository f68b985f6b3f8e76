//! Claude Code's command line, which is where its permissions are set.

use super::FINISH;
use crate::agents::drivers::{PROTECTED_FOLDERS, leave_file, tools};
use crate::agents::{Fault, Setup};
use crate::process::Command;
use serde_json::json;

/// The first five stay inside the working directory.
const TOOLS: [&str; 9] = ["Read", "Write", "Edit", "Glob", "Grep", "Bash", "NotebookEdit", "WebFetch", "WebSearch"];

const FIXED: &str = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages \
    --restricted --strict-mcp-config --permission-mode acceptEdits --permission-prompts none";

pub(super) async fn build(setup: &Setup) -> Result<Command, Fault> {
    let has_sandbox = crate::jobs::blocking(crate::platform::has_shell_sandbox).await;
    let tools = tools::chosen(setup, &TOOLS, &TOOLS[..if has_sandbox { 6 } else { 5 }]);
    let has_free_shell = tools.iter().any(|tool| tool.name == "Bash" && tool.rule.is_empty());
    // Approving a file tool would let it out of the working directory, so only these are approved.
    let approved = tools.iter().filter(|tool| matches!(&*tool.name, "Bash" | "WebFetch" | "WebSearch"));
    let approved = approved.map(|tool| format!("{}{}", tool.name, tool.rule));
    let approved: Vec<_> = approved.filter(|rule| !has_sandbox || rule != "Bash").collect();
    let secrets = setup.secret_variables.iter().map(|name| json!({"name": name, "mode": "deny"}));
    let settings = json!({
        "permissions": {"allow": approved, "deny": protections(setup)},
        "sandbox": {
            "enabled": has_sandbox && tools.iter().any(|tool| tool.name == "Bash"),
            "failIfUnavailable": true,
            "autoAllowBashIfSandboxed": has_free_shell,
            "allowUnsandboxedCommands": false,
            "credentials": {"envVars": secrets.collect::<Vec<_>>()},
        },
    });

    let mut args: Vec<String> = FIXED.split(' ').map(String::from).collect();
    let mut set = |flag: &str, value: &str| args.extend([flag.into(), value.into()]);
    set("--setting-sources", "");
    set("--settings", &settings.to_string());
    set("--mcp-config", r#"{"mcpServers":{"hyperchart":{"type":"sdk","name":"hyperchart"}}}"#);
    set("--allowedTools", FINISH);
    set("--tools", &tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(","));
    set(if setup.resume { "--resume" } else { "--session-id" }, &setup.conversation);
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
    let env = no_thinking.into_iter().collect();
    Ok(Command { program: "claude".into(), args, env, dir: setup.work_dir.clone(), ..Command::default() })
}

/// The rules that keep every tool from changing what is protected.
fn protections(setup: &Setup) -> Vec<String> {
    let folders = PROTECTED_FOLDERS.map(|name| format!("Edit(./**/{name}/**)"));
    let paths = setup.protected.iter().filter_map(|path| {
        // In a rule these have a meaning, and `?` matches them too.
        let inner = path.strip_prefix(&setup.work_dir).ok()?.to_string_lossy().replace(['[', ']', '(', ')', '\\'], "?");
        Some(format!("Edit(./{inner}{})", if path.is_file() { "" } else { "/**" }))
    });
    folders.into_iter().chain(paths).collect()
}
