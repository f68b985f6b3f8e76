//! `hyperchart install`.

use serde_json::{Value, json};
use test_support::hosts::Project;

const PLUGIN: &str = "home/.claude/skills/hyperchart";
const SKILL: &str = "skills/hyperchart/SKILL.md";

#[test]
fn it_writes_one_folder_that_names_this_program_and_then_changes_nothing() {
    let project = Project::new();
    let first = project.cli(&["install", "claude"]);
    let all = |change| json!({".claude-plugin/plugin.json": change, "hooks/hooks.json": change, SKILL: change});
    assert_eq!((&first["dir"], &first["files"]), (&json!(project.path(PLUGIN)), &all("created")));
    let plugin: Value = serde_json::from_str(&project.read(&format!("{PLUGIN}/.claude-plugin/plugin.json"))).unwrap();
    assert_eq!(plugin["mcpServers"]["hyperchart"]["command"], first["program"]);
    assert_eq!(std::fs::read_dir(project.path("home/.claude")).unwrap().count(), 1);
    assert_eq!(project.cli(&["install", "claude"])["files"], all("unchanged"));
}

#[test]
fn it_updates_its_own_files_and_keeps_the_users() {
    let project = Project::new();
    project.cli(&["install", "claude"]);
    project.write(&format!("{PLUGIN}/{SKILL}"), "mine");
    project.write(&format!("{PLUGIN}/notes.md"), "mine too");

    // Through a link of another name the program has another path, with no copy to wait for.
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let moved = dir.path().join("it's a \"$moved\" one");
    std::fs::hard_link(env!("CARGO_BIN_EXE_hyperchart"), &moved).unwrap();
    let mut command = std::process::Command::new(&moved);
    let ran = command.env_clear().env("HOME", project.path("home")).args(["install", "claude"]).output().unwrap();
    let said = String::from_utf8(ran.stdout).unwrap();
    assert!(said.contains("updated    hooks/hooks.json") && said.contains(&format!("kept       {SKILL}")), "{said}");
    let hooks: Value = serde_json::from_str(&project.read(&format!("{PLUGIN}/hooks/hooks.json"))).unwrap();
    assert!(hooks["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap().ends_with("/it's a \"$moved\" one"));

    assert_eq!(project.cli(&["install", "claude"])["files"][SKILL], "kept");
    assert_eq!(
        project.read(&format!("{PLUGIN}/{SKILL}")) + &project.read(&format!("{PLUGIN}/notes.md")),
        "minemine too"
    );
}

#[test]
fn it_refuses_a_folder_that_is_not_its_own() {
    let project = Project::new();
    std::fs::create_dir_all(project.path("pi/extensions/hyperchart")).unwrap();
    project.write("pi/extensions/hyperchart/index.js", "mine");
    let install =
        || project.command(&["install", "pi"]).env("PI_CODING_AGENT_DIR", project.path("pi")).output().unwrap();
    let refused = install();
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("move it away"));
    assert_eq!(std::fs::read_dir(project.path("pi/extensions/hyperchart")).unwrap().count(), 1);

    std::fs::remove_file(project.path("pi/extensions/hyperchart/index.js")).unwrap();
    assert!(install().status.success());
    let setup: Value = serde_json::from_str(&project.read("pi/extensions/hyperchart/setup.json")).unwrap();
    assert_eq!(setup["parameters"]["properties"]["action"]["enum"].as_array().unwrap().len(), 15);
}

#[test]
fn codex_gets_a_skill_and_one_entry_after_the_users_settings() {
    const SETTINGS: &str = "home/.codex/config.toml";
    let project = Project::new();
    let mine = "# Mine.\r\nmodel = \"gpt-5.5\"\r\n[mcp_servers.other]\r\ncommand = \"other\"";
    std::fs::create_dir_all(project.path("home/.codex")).unwrap();
    project.write(SETTINGS, mine);
    let install = || project.cli(&["install", "codex"]);
    let first = install();
    assert_eq!((&first["files"], &first["settings"][1]), (&json!({"SKILL.md": "created"}), &json!("created")));
    let (installed, program) = (project.read(SETTINGS), first["program"].as_str().unwrap());
    assert!(installed.starts_with(mine) && installed.contains(program));
    assert_eq!(install()["settings"][1], "unchanged");

    project.write(SETTINGS, &installed.replace(program, "/moved/hyperchart"));
    assert_eq!((&install()["settings"][1], project.read(SETTINGS)), (&json!("updated"), installed));
    project.write(SETTINGS, "[mcp_servers.hyperchart]\ncommand = \"my-own\"\n");
    assert_eq!(install()["settings"][1], "kept");
    for unusable in ["model = ", "mcp_servers = { other = { command = \"other\" } }"] {
        project.write(SETTINGS, unusable);
        assert!(!project.command(&["install", "codex"]).output().unwrap().status.success());
        assert_eq!(project.read(SETTINGS), unusable);
    }
}

#[test]
fn doctor_gives_the_fix_for_all_that_is_missing() {
    let project = Project::new();
    project.write("work/.hypercharts/settings.json", r#"{"clients": {"mine": {"command": ["my-agent"]}}}"#);
    let ran = project.command(&["doctor"]).env("PATH", "/nowhere").output().unwrap();
    let report = String::from_utf8(ran.stdout).unwrap();
    for fix in [
        "npm install -g @openai/codex",
        "npm install -g opencode-ai",
        "clients.mine.command",
        "install git 2.39",
        "No client can",
    ] {
        test_support::assert_has(&report, fix);
    }
}
