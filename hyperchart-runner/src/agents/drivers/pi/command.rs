//! Pi's command line, and what its extension is told.

use crate::agents::drivers::installed::own_json;
use crate::agents::drivers::{appended_prompt, mcp_entries, tools, write_session_file};
use crate::agents::setup::HookEvent;
use crate::agents::{Fault, Line, Setup};
use crate::process::{Command, find_program};
use crate::sandbox::PROTECTED_NAMES;
use crate::settings::client_folder;
use serde_json::json;
use std::path::Path;

const EXTENSION: &str = include_str!("extension.js");

/// Nothing that is lying around is loaded: no extensions, skills, templates, context files or project settings. The
/// provider of local models is an extension too.
const FIXED: &str = "--mode rpc --offline -ne -ns -np -nc -na -e builtin:llama.cpp";

/// Pi's tools for each of Claude Code's.
pub(super) fn own_names(tool: &str) -> &'static [&'static str] {
    match tool {
        "Read" => &["read"],
        "Write" => &["write"],
        "Edit" => &["edit"],
        "Grep" => &["grep"],
        "Glob" => &["find", "ls"],
        "Bash" => &["bash"],
        _ => &[],
    }
}

/// The tools whose program is missing, each with that program and its Debian package. Offline, Pi cannot fetch them.
pub(super) fn unusable_tools() -> Vec<(&'static str, &'static str, &'static str)> {
    let is_there = |program: &&str| {
        let is_fetched = client_folder("pi").is_some_and(|folder| folder.join("bin").join(program).exists());
        is_fetched || find_program(program, Path::new("/")).is_some()
    };
    let needs = [("grep", &["rg"][..], "ripgrep"), ("find", &["fd", "fdfind"][..], "fd-find")];
    let missing = needs.into_iter().filter(|(_, programs, _)| !programs.iter().any(is_there));
    missing.map(|(tool, programs, package)| (tool, programs[0], package)).collect()
}

/// One of the JSON files in the user's folder for Pi.
pub(super) fn user_file(name: &str) -> serde_json::Value {
    own_json(client_folder("pi").map(|folder| folder.join(name)))
}

pub(super) fn build(setup: &Setup, line: &Line) -> Result<Command, Fault> {
    let (tools, unusable) = (tools::chosen(setup.tools.as_deref(), &setup.denied_tools), unusable_tools());
    let own = tools
        .iter()
        .flat_map(|tool| own_names(&tool.name))
        .filter(|name| unusable.iter().all(|(tool, ..)| tool != *name));
    let of_servers = setup.mcp_servers.iter().map(|server| format!("mcp__{}__*", server.name.replace('-', "_")));
    let offered: Vec<_> = own.chain(&["finish"]).map(|name| name.to_string()).chain(of_servers).collect();
    let ruled = tools.iter().filter_map(|tool| {
        Some(json!({"tool": own_names(&tool.name).first()?, "pattern": tool.pattern()?, "written": tool.rules.join(", ")}))
    });
    let texts = |paths: &[std::path::PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
    let step = json!({
        "description": setup.finish_description,
        "parameters": setup.finish_schema,
        "brief": setup.brief,
        "shell": setup.shell.as_ref().filter(|_| setup.offers("Bash")).map(|shell| shell.program.to_string_lossy()),
        "projectDir": setup.project_dir.as_ref().map(|dir| dir.to_string_lossy()),
        "protectedNames": PROTECTED_NAMES,
        "protectedPaths": texts(&setup.protected),
        "readableFolders": texts(&setup.readable),
        "hiddenPaths": texts(&setup.hidden),
        "rules": ruled.collect::<Vec<_>>(),
        "hasLaterHooks": line.policy.has_hooks(HookEvent::PostToolUse),
        "secretVariables": setup.secret_variables,
    });
    let mut env = vec![("HYPERCHART_PI_STEP".into(), write_session_file(setup, "step.json", &step.to_string())?)];
    let servers = mcp_entries(setup, &mut env);
    env.push(("HYPERCHART_PI_MCP_SECRET".into(), json!(servers).to_string()));

    let mut args: Vec<String> = FIXED.split(' ').map(String::from).collect();
    let mut set = |flag: &str, value: &str| args.extend([flag.into(), value.into()]);
    if !servers.is_empty() {
        set("-e", "builtin:mcp");
    }
    set("-e", &write_session_file(setup, "extension.js", EXTENSION)?);
    set("--tools", &offered.join(","));
    set("--session-dir", &setup.session_dir.display().to_string());
    set("--session-id", &setup.conversation);
    for (flag, value) in [("--model", &setup.model), ("--thinking", &setup.thinking)] {
        if let Some(value) = value {
            set(flag, value);
        }
    }
    if !setup.system_prompt.is_empty() && !setup.appends_system_prompt {
        set("--system-prompt", &write_session_file(setup, "system-prompt.md", &setup.system_prompt)?);
    }
    let appended = appended_prompt(setup);
    if !appended.is_empty() {
        set("--append-system-prompt", &write_session_file(setup, "appended-prompt.md", &appended)?);
    }
    Ok(Command { program: "pi".into(), args, env, dir: setup.work_dir.clone(), ..Command::default() })
}
