//! Choosing the agent, and finding its definition and settings.

use crate::{Heard, always_done, scripted};
use agent_project::Project;
use serde_json::json;
use test_support::assert_has;

const CLEAN: &str =
    "---\nname: helper\ndescription: Helps\ntools: Read, Grep\nmodel: haiku\n---\nBe kind.\nBe brief.\n";

fn profiled() -> Project {
    scripted("profiled", json!([always_done()]))
}

/// The model, the tools and the system prompt that a new run gives its agent.
fn role(project: &Project, args: &[&str]) -> [String; 3] {
    project.exits(3, &[args, &["--no-wait"]].concat());
    let heard = Heard::all(project).pop().unwrap();
    let prompt = std::fs::read_to_string(heard.flag("--system-prompt-file").unwrap()).unwrap();
    [heard.flag("--model").unwrap_or_default().into(), heard.flag("--tools").unwrap().into(), prompt]
}

fn refusal(project: &Project, args: &[&str]) -> String {
    let said = project.exits(2, args).err;
    assert_eq!(project.exits(0, &["list", "--json"]).json(), json!([]), "no run was begun");
    said
}

#[test]
fn with_no_agent_installed_it_says_how_to_get_one_before_the_run_starts() {
    let mut project = Project::new("single");
    project.set("PATH", "/nowhere");
    let said = refusal(&project, &[]);
    for advice in ["@anthropic-ai/claude-code", "@earendil-works/pi-coding-agent", "--replies"] {
        assert_has(&said, advice);
    }
    assert_has(&refusal(&project, &["--agent", "emacs"]), "choose one of claude, pi, codex, opencode, gemini");
    project.write("home/work/.hypercharts/settings.json", r#"{"agent": "pi"}"#);
    assert_has(&refusal(&project, &[]), "cannot use the agent `pi`: `pi` is not in PATH");
}

#[test]
fn a_definition_with_a_bom_crlf_or_a_bare_colon_loads_as_the_clean_file_does() {
    let colon = CLEAN.replace("Helps", "Use when: asked. Example: <example>\nuser: \"help\"\n</example>");
    let [crlf, cr] = ["\r\n", "\r"].map(|end| CLEAN.replace('\n', end));
    for file in [CLEAN.into(), format!("\u{feff}{CLEAN}"), crlf, cr, colon, format!("\n{CLEAN}")] {
        let project = profiled();
        project.write("home/work/.claude/agents/team/any-name.md", &file);
        assert_eq!(role(&project, &[]), ["haiku", "Read,Grep", "Be kind.\nBe brief."], "{file:?}");
    }
}

#[test]
fn the_nearest_definition_wins() {
    let project = profiled();
    for folder in [".claude/agents", ".agents", "work/.agents", "work/.claude/agents"] {
        project.write(&format!("home/{folder}/helper.md"), folder);
        assert_eq!(role(&project, &[])[2], folder);
    }
}

#[test]
fn a_chart_brings_its_own_definitions_and_assets() {
    let project = scripted("bundled", json!([always_done()]));
    project.write("home/work/.claude/agents/editor.md", "Another editor.");
    assert_eq!(role(&project, &[])[2], "You edit.");
    assert_has(Heard::all(&project)[0].text(), "The file fixture/style.md:\nUse short words.");
}

#[test]
fn a_claude_code_file_keeps_its_limits_and_cannot_bypass_permissions() {
    let project = profiled();
    let front = "model: inherit\ncolor: red\npermissionMode: bypassPermissions\ndisallowedTools: Write, Bash";
    project.write("home/.claude/agents/helper.md", format!("---\n{front}\n---\nHi"));
    assert_eq!(role(&project, &["--model", "mine"]), ["mine", "Read,Edit,Glob,Grep", "Hi"]);
    assert_eq!(Heard::all(&project)[0].flag("--permission-mode"), Some("acceptEdits"));
}

#[test]
fn a_driver_gets_no_rule_that_it_has_not_promised_to_keep() {
    let project = Project::new("profiled-driver");
    project.write("home/.agents/helper.md", "---\ntools: Read, Edit(docs/**)\n---\nHi");
    assert_has(&refusal(&project, &[]), "cannot take the tool `Edit(docs/**)`: `Edit` cannot be held to a rule");
}

#[test]
fn a_limit_holds_however_its_key_is_spelt() {
    for front in
        ["Tools: Read, Grep", "allowed-tools: Read, Grep", "  tools: Read, Grep, Bash\n  disallowed_tools: Bash"]
    {
        let project = profiled();
        project.write("home/.agents/helper.md", format!("---\n{front}\n---\nHi"));
        assert_eq!(role(&project, &[])[1], "Read,Grep", "{front}");
    }
}

#[test]
fn settings_may_hold_comments_and_another_drivers_section() {
    let project = profiled();
    project.write("home/.agents/helper.md", "---\nrole: Smart\nmodel: fallback\n---\nHi");
    let settings = json!({"$schema": "x", "//": "y", "roles": {"smart": "ours"}, "codex": {"roles": {"smart": "its"}}});
    project.write("home/work/.hypercharts/settings.json", settings.to_string());
    assert_eq!(role(&project, &[])[0], "ours");
}

#[test]
fn later_settings_win_per_key_and_a_run_keeps_the_mapping_it_began_with() {
    let project = profiled();
    project.write("home/.agents/helper.md", "---\nrole: smart\ntoolset: safe\nmodel: fallback\n---\nHi");
    let user = json!({"roles": {"smart": "user"}, "toolsets": {"safe": ["read", "find"]}});
    project.write("home/.claude/hypercharts/settings.json", user.to_string());
    let shared = json!({"roles": {"smart": "flat"}, "claude": {"roles": {"smart": "section"}}, "pi": {"roles": {"smart": "pi"}}});
    project.write("home/work/.hypercharts/settings.json", shared.to_string());
    assert_eq!(role(&project, &[])[..2], ["section", "Read,Glob"]);

    project.write("home/work/.claude/hypercharts/settings.json", r#"{"roles": {"smart": "newer"}}"#);
    project.exits(0, &["respond", "last", "AGAIN", "--no-resume"]);
    assert_eq!(role(&project, &["resume", "last"])[0], "section");
    assert_eq!(role(&project, &[])[0], "newer");
}

#[test]
fn what_is_missing_or_malformed_is_named_before_the_run_starts() {
    for (file, content, expected) in [
        (".agents/helpers.md", "Hi", "needs the agent definition `helper`"),
        (".agents/helpers.md", "Hi", "did you mean `helpers`?"),
        (".agents/helper.md", "---\nmodel: m\nHi", "no closing `---`"),
        (".agents/helper.md", "---\nrole: smart\n---", "has the role `smart`"),
        (".agents/helper.md", "---\ntoolset: safe\n---", "has the toolset `safe`"),
        (".agents/helper.md", "---\nthinking: lots\n---", "`lots` is not a thinking level"),
        (".hypercharts/settings.json", "{\"roles\": {\"smart\": 1}}", "settings.json is not valid: at `roles.smart`"),
        (".agents/helper.md", "---\ntool: Read\n---", "the key `tool`; did you mean `tools:`?"),
        (".agents/any.md", "---\nname: helper\ndisalowedTools: Bash\n---", "did you mean `disallowedTools:`?"),
        (".agents/helper.md", "---\ndisallowedTools: Wirte\n---", "no such tool; did you mean `Write`?"),
        (".agents/helper.md", "\n", "it is empty"),
        (".agents/helper.md", "---\nmaxTurns: few\n---", "maxTurns must be a whole number"),
        (".agents/helper.md", "---\nhooks:\n  Stop:\n    - type: prompt\n---", "its hooks cannot be run"),
        (".claude/settings.json", r#"{"permissions": {"deny": "Read"}}"#, "at `permissions.deny`"),
        (".hypercharts/settings.json", r#"{"prices": {"m": {"input": -1, "output": 1}}}"#, "cannot be below 0"),
        (".agents/helper.md", "# Helper\n---\ntools: Read\n---\nHi", "front matter is not at the top"),
        (".agents/helper.md", "---\ntools = Read\n---", "did you mean `tools:`?"),
        (".agents/helper.md", "---\ntools: Grep(src/**)\n---", "`Grep` cannot be held to a rule; write `Grep`"),
        (".agents/helper.md", "---\ntools: Edit(~/notes/**)\n---", "file tools stay in the working directory"),
        (".agents/helper.md", "---\ntools: Edit(*.{md,txt})\n---", "list the tool again"),
        (".agents/helper.md", "---\ntools: Edit(docs/**\n---", "no closing `)`"),
        (".hypercharts/settings.json", r#"{"max_agents": 2}"#, "no setting `max_agents`; did you mean `maxAgents`?"),
        (".hypercharts/settings.json", r#"{"budgetUsd": 2}"#, "no setting `budgetUsd`; the settings are roles,"),
        (".hypercharts/settings.json", r#"{"claud": {"roles": {}}}"#, "did you mean `claude`?"),
        (".hypercharts/settings.json", r#"{"pi": {"role": {}}}"#, "at `pi`: there is no setting `role`"),
        (".hypercharts/settings.json", "{,}", "settings.json: it is not valid JSON"),
    ] {
        let project = profiled();
        project.write(&format!("home/work/{file}"), content);
        assert_has(&refusal(&project, &[]), expected);
    }
}

#[test]
fn a_task_and_a_system_prompt_of_300_kb_arrive_whole() {
    let long = "Many wörds.\n".repeat(25_000) + "End.";
    let project = profiled();
    project.write("home/.agents/helper.md", &long);
    assert!(role(&project, &[])[2] == long);

    let project = scripted("single", json!([always_done()]));
    project.write("home/work/args.json", json!({"task": long}).to_string());
    project.exits(0, &["--args", "args.json"]);
    assert!(Heard::all(&project)[0].text().starts_with(&long));
}

#[test]
fn a_chart_inside_another_brings_its_own_definitions() {
    let project = scripted("outer", json!([always_done()]));
    assert_eq!(role(&project, &[])[2], "You edit, inside.");
}

#[test]
fn a_definitions_name_counts_for_more_than_its_files() {
    let project = profiled();
    project.write("home/.agents/helper.md", "---\nname: retired\n---\nOld");
    assert_eq!(role(&project, &[])[2], "Old");
    project.write("home/.agents/newer.md", "---\nname: helper\n---\nNew");
    assert_eq!(role(&project, &[])[2], "New");
}

#[test]
fn the_project_is_above_where_the_agent_works_and_below_what_all_users_share() {
    let project = profiled();
    project.write("home/.agents/helper.md", "Mine");
    project.write("home/work/.agents/helper.md", "Where the command was typed");
    project.write("tmp/.agents/helper.md", "Another user's");
    assert!(std::process::Command::new("chmod").arg("1777").arg(project.path("tmp")).status().unwrap().success());
    project.write("tmp/scratch/file", "");
    for work_dir in ["../other", "../../tmp/scratch"] {
        assert_eq!(role(&project, &["--work-dir", work_dir])[2], "Mine", "{work_dir}");
    }
}

#[test]
fn a_tool_whose_name_is_near_another_is_no_misspelling() {
    let project = profiled();
    project
        .write("home/work/.agents/helper.md", "---\ntools: Read, WebSearch, web_search, web/fetch\n---\nLook it up.");
    assert_has(&role(&project, &[])[1], "Read,WebSearch");
}

#[test]
fn a_denial_holds_for_every_name_of_its_tool_and_what_is_missing_is_named() {
    let project = profiled();
    let front = "tools: Read, Agent(a, b), mcp__docs__search, web/fetch\ndisallowedTools: Task\nskills: [absent]";
    project.write("home/.agents/helper.md", format!("---\n{front}\n---\nHi"));
    let said = project.exits(3, &["--no-wait"]).err;
    assert_eq!(Heard::all(&project)[0].flag("--tools"), Some("Read"));
    for note in [
        r#"`mcp__docs__search` is missing; turn its server on with `mcp: ["docs"]`"#,
        "no tool called web/fetch",
        "no skill `absent`",
    ] {
        assert_has(&said, note);
    }
}

#[test]
fn an_old_client_and_an_unknown_mcp_server_are_refused_before_the_run() {
    let mut project = scripted("informed", json!([]));
    project.write("home/.agents/helper.md", "Hi");
    project.write("home/work/.mcp.json", r#"{"mcpServers": {"note": {"command": "true"}}}"#);
    assert_has(&refusal(&project, &[]), "there is no MCP server `notes`; did you mean `note`?");
    project.set("CHART", "single");
    project.program("claude", "#!/bin/sh\necho '1.0.9 (Claude Code)'");
    assert_has(&refusal(&project, &[]), "version 1.0.9 is too old");
}

#[test]
fn a_client_that_cannot_give_its_version_is_named_before_the_run() {
    let mut project = Project::new("single");
    project.program("claude", "#!/bin/sh\necho 'Node.js v1.0.0' >&2; exit 1");
    assert_has(&project.exits(1, &[]).err, "note: `claude --version` failed");
}

#[test]
fn the_run_says_who_pays_and_leaves_out_a_key_that_the_user_has_turned_down() {
    let mut project = scripted("single", json!([always_done()]));
    for name in ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX"]
    {
        project.set(name, "");
    }
    project.set("ANTHROPIC_API_KEY", "made-up-key-0123456789");
    let has = |variable: serde_json::Value| {
        Heard::all(&project).pop().unwrap().0["env"].as_array().unwrap().contains(&variable)
    };
    let mut state = json!({"oauthAccount": {"emailAddress": "test@localhost"}});
    project.write("home/.claude.json", state.to_string());
    assert_has(
        &project.exits(0, &[]).err,
        "by the API key in $ANTHROPIC_API_KEY, and not by the subscription of test@localhost",
    );

    state["customApiKeyResponses"] = json!({"rejected": ["de-up-key-0123456789"]});
    project.write("home/.claude.json", state.to_string());
    assert_has(&project.exits(0, &[]).err, "claude is paid for by the subscription of test@localhost");
    assert!(has(json!(["ANTHROPIC_API_KEY", ""])));

    project.write("home/.claude/settings.json", r#"{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}"#);
    assert_has(&project.exits(0, &[]).err, "by your Amazon Bedrock account");
    assert!(has(json!(["CLAUDE_CODE_USE_BEDROCK", "1"])));
}
