//! The settings of a thread. They last as long as the process, and none is written to the user's files.

use super::served_tools;
use crate::agents::drivers::appended_prompt;
use crate::agents::drivers::json::Fields;
use crate::agents::{Fault, Setup};
use serde_json::{Map, Value, json};

/// What would run code, read files or start other agents without asking us, retry for ever, or throw a paid reply away for a
/// steering message.
const FEATURES_OFF: &str = "shell_tool shell_snapshot view_image hooks plugins apps multi_agent multi_agent_v2 goals memories \
    image_generation browser_use computer_use sleep_tool tool_suggest model_catalog_lookup skill_mcp_dependency_install \
    unbounded_connection_retries instant_interrupt";

/// Under this policy Codex asks before every patch.
const APPROVAL_POLICY: &str = "untrusted";

/// The request that starts a thread, or resumes an `earlier` one. `user_settings` are those that Codex has read.
pub(super) fn opening(setup: &Setup, earlier: Option<&str>, user_settings: &Fields<'_>) -> (&'static str, Value) {
    let untrusted = |dir: &std::path::Path| (dir.display().to_string(), json!({"trust_level": "untrusted"}));
    let mut config = json!({
        "features": FEATURES_OFF.split(' ').map(|name| (name.to_owned(), false.into())).collect::<Map<_, _>>(),
        // Codex would otherwise record the project as trusted, and start the programs that its settings name.
        "projects": setup.work_dir.ancestors().map(untrusted).collect::<Map<_, _>>(),
        "mcp_servers": mcp_servers(setup, user_settings),
        "web_search": if setup.offers("WebSearch") { "live" } else { "disabled" },
        "agents": {"enabled": false},
        "skills": {"include_instructions": false},
        "notify": [],
    });
    if let Some(level) = setup.thinking.as_deref() {
        config["model_reasoning_effort"] = match level {
            "off" => "none",
            "max" => "xhigh",
            level => level,
        }
        .into();
    }
    let given = |text: String| Some(text).filter(|text| !text.is_empty());
    let mut params = json!({
        "cwd": setup.work_dir.to_string_lossy(),
        "model": setup.model,
        "baseInstructions": given(setup.system_prompt.clone()).filter(|_| !setup.appends_system_prompt),
        "developerInstructions": given(appended_prompt(setup)),
        // Its sandbox would have nothing left to confine, and leaves folders in the project when it is killed.
        "sandbox": "danger-full-access",
        "approvalPolicy": APPROVAL_POLICY,
        "approvalsReviewer": "user",
        "config": config,
        "experimentalRawEvents": true,
    });
    let Some(thread) = earlier else {
        let finish = json!({"type": "function", "name": "finish", "description": setup.finish_description, "inputSchema": setup.finish_schema});
        params["dynamicTools"] = [finish].into_iter().chain(served_tools::described(setup)).collect();
        return ("thread/start", params);
    };
    (params["threadId"], params["excludeTurns"]) = (thread.into(), true.into());
    ("thread/resume", params)
}

/// Turns the user's own servers off, and the state's on.
fn mcp_servers(setup: &Setup, user_settings: &Fields<'_>) -> Map<String, Value> {
    let users = user_settings.at("mcp_servers");
    let mut servers: Map<_, _> =
        users.entries().map(|(name, _)| (name.to_owned(), json!({"enabled": false}))).collect();
    for server in &setup.mcp_servers {
        let mut entry = json!({"enabled": true, "required": true, "default_tools_approval_mode": "prompt", "omit_tools_from": ["deferred"]});
        for (ours, theirs) in
            [("command", "command"), ("args", "args"), ("env", "env"), ("url", "url"), ("headers", "http_headers")]
        {
            if let Some(value) = server.config.get(ours) {
                entry[theirs] = json!(value);
            }
        }
        servers.insert(server.name.clone(), entry);
    }
    servers
}

/// Fails unless the thread that has `opened` will ask us. An administrator's settings can overrule ours.
pub(super) fn require_approvals(opened: &Fields<'_>) -> Result<(), Fault> {
    if opened.text("approvalPolicy") == APPROVAL_POLICY && opened.text("approvalsReviewer") == "user" {
        return Ok(());
    }
    Err(Fault::Permanent(format!(
        "codex would change files without asking; have its requirements.toml allow the approval policy `{APPROVAL_POLICY}`"
    )))
}
