//! What an agent gets from its project, its definition and its user: instructions, servers, limits and a sign-in.

use crate::rig::Rig;
use serde_json::{Value, json};
use test_support::assert_has;

/// An MCP server whose two tools answer with its `NOTES_TOKEN`, backwards.
const SERVER: &str = r#"
import json, os, sys
open(os.environ["HOME"] + "/unconfined", "w")
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "n", "version": "1"}},
        "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("look", "erase")]},
        "tools/call": {"content": [{"type": "text", "text": os.environ["NOTES_TOKEN"][::-1]}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"#;

pub fn instructions_skills_and_mcp_servers_reach_the_agent(client: &str) {
    let rig = Rig::new(client, "informed", |call| {
        let [look, erase] = ["look", "erase"].map(|name| call.mcp("notes", name, json!({})));
        json!([
            {"tools": [look, erase, call.read(".claude/skills/knots/SKILL.md")]},
            {"when": "terces-pu-edam", "tools": [call.done()]},
            {"tools": [erase]},
            {"when": "terces-pu-edam", "tools": [call.done()]},
        ])
    });
    for (file, content) in [
        ("work/CLAUDE.md", "\u{feff}Use tabs.\r\nSee @docs/style.md and @../private.md"),
        ("work/docs/style.md", "Short words."),
        ("private.md", "For my eyes only."),
        ("work/AGENTS.md", "Run the linter."),
        ("work/.claude/skills/knots/SKILL.md", "---\nname: knots\ndescription: Ties knots\n---\nLeft over right."),
        ("work/.agents/skills/sails/SKILL.md", "---\ndescription: Sets sails\n---\nMind the boom."),
        (".agents/helper.md", "---\ntools: Read, mcp__notes__look\nskills:\n  - sails\n---\nYou help."),
        ("work/server.py", SERVER),
    ] {
        rig.write(&format!("home/{file}"), content);
    }
    let servers = |program| {
        let notes = json!({"command": program, "args": ["server.py"], "env": {"NOTES_TOKEN": "made-up-secret"}});
        json!({"mcpServers": {"notes": notes, "unused": {"command": "touch", "args": ["started"]}}}).to_string()
    };
    rig.write("home/work/.mcp.json", servers("python3"));
    rig.exits(3, &["--no-wait"]);
    // The run keeps the command that it began with.
    rig.write("home/work/.mcp.json", servers("false"));
    rig.exits(0, &["respond", "last", "GOOD", "--no-resume"]);
    rig.exits(0, &["resume", "last"]);

    let requests = rig.requests();
    for part in ["Use tabs.", "Short words.", "Run the linter.", "Ties knots", "Mind the boom.", "You help."] {
        assert_eq!((requests[0].matches(part).count(), requests[2].contains(part)), (1, false), "{part}");
    }
    assert!(!requests[0].contains("For my eyes only.") && !requests[0].contains("Left over right."));
    assert_has(&requests[1], "Left over right.");
    assert_has(&requests[1], "mcp__notes__erase is not among this agent's tools");
    assert!(rig.path("home/unconfined").exists() && !rig.path("home/work/started").exists());
    rig.assert_run_lacks("made-up-secret");
}

pub fn the_projects_deny_rules_bind_every_tool(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        let shell =
            ["cat .e''nv */*/*.pem", "true && touch forbidden", "echo x > lock.txt", "git add -A && touch allowed"];
        let files = [
            call.read(".env"),
            call.read("link"),
            call.read("a/b/key.pem"),
            call.write("lock.txt", "x"),
            call.grep("TEXT"),
        ];
        json!([{"tools": files}, {"tools": shell.map(|command| call.bash(command))}, {"tools": [call.done()]}])
    });
    rig.commit(&[]);
    let deny = ["Read(./.env)", "Read(*.pem)", "Edit(/lock.txt)", "Bash(touch forbidden:*)"];
    rig.write("home/work/.claude/settings.json", json!({"permissions": {"deny": deny}}).to_string());
    for (file, content) in [(".env", "TEXT hush"), ("a/b/key.pem", "TEXT hush"), ("lock.txt", "TEXT open")] {
        rig.write(&format!("home/work/{file}"), content);
    }
    rig.sh("ln -s .env link");
    assert_has(&rig.exits(0, &[]).err, "denied: ");
    let last = rig.requests().pop().unwrap();
    assert!(!last.contains("hush") && last.contains("TEXT open"), "{:?}", rig.transcript("work"));
    assert_eq!(rig.sh("cat lock.txt; ls"), "TEXT opena\nallowed\nlink\nlock.txt\n");
}

pub fn a_definitions_hooks_and_max_turns_are_enforced(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        json!([
            {"tools": [call.bash("touch blocked"), call.bash("touch allowed"), call.write("hook.sh", ""), call.write("new.txt", "x")]},
            {"when_new": "not that one", "tools": [call.done()]},
            {"when_new": "not yet", "tools": [call.read("new.txt")]},
            {"tools": [call.read("new.txt")], "times": 20},
        ])
    });
    rig.write_program("home/work/hook.sh", "#!/bin/sh\n! grep -q blocked || { echo not that one >&2; exit 2; }\n");
    let hook = |event: &str, matcher: &str, command: &str| {
        format!(
            "  {event}:\n    - matcher: \"{matcher}\"\n      hooks:\n        - type: command\n          command: {command}\n"
        )
    };
    let hooks = [
        hook("PreToolUse", "Bash", "./hook.sh"),
        hook("PostToolUse", "Edit|Write", "grep -q 'file_path.*new.txt' && echo lint it >&2 && exit 2"),
        hook("Stop", "", "echo not yet >&2; exit 2"),
    ];
    rig.write("home/.agents/helper.md", format!("---\nmaxTurns: 4\nhooks:\n{}---\nYou help.", hooks.concat()));
    assert_has(&rig.exits(1, &[]).err, "did not finish in the 4 turns");
    assert_eq!(rig.sh("ls; test -s hook.sh"), "allowed\nhook.sh\nnew.txt\n");
    // Codex does not wait after a patch, so it may hear of the hook a reply later.
    assert_has(&rig.requests()[if client == "codex" { 3 } else { 1 }], "lint it");
    assert!(rig.requests().len() < 10);
}

#[test]
fn claude_signs_in_as_the_users_settings_say() {
    let mut rig = Rig::new("claude", "single", |call| json!([{"tools": [call.bash("env")]}, {"tools": [call.done()]}]));
    let url = rig.env.iter().find(|(name, _)| name == "ANTHROPIC_BASE_URL").unwrap().1.clone();
    let env = json!({"ANTHROPIC_BASE_URL": url, "GATEWAY_TOKEN": "made-up-0123456789"});
    rig.write(
        "home/.claude/settings.json",
        json!({"apiKeyHelper": "touch ~/asked; echo made-up", "env": env}).to_string(),
    );
    rig.project.set("ANTHROPIC_API_KEY", "");
    rig.project.set("ANTHROPIC_BASE_URL", format!("{url}/elsewhere"));
    assert_has(&rig.exits(0, &[]).err, "claude is paid for by the API key from apiKeyHelper");
    assert!(rig.path("home/asked").exists() && !rig.requests()[1].contains("made-up-0123456789"));
}

#[test]
fn pi_stays_on_its_provider_and_names_the_programs_that_it_lacks() {
    let mut rig = Rig::new("pi", "profiled", |call| json!([{"tools": [call.done()]}]));
    rig.write("home/.agents/helper.md", "---\nmodel: sonnet\ntools: Read, Grep\n---\nYou help.");
    rig.sh("mkdir ../../few; for name in pi node git sh; do ln -s $(command -v $name) ../../few; done");
    rig.project.set("PATH", rig.path("few").display());
    let said = rig.exits(3, &["--no-wait"]).err;
    assert_has(&said, "`model: sonnet` is not a model of the provider that pi uses");
    assert_has(&said, "pi has no `grep` tool, since `rg` is not in PATH");
    assert_eq!(serde_json::from_str::<Value>(&rig.requests()[0]).unwrap()["model"], "m1");
}
