//! What an agent gets from its project, its definition and its user: instructions, servers and limits.

use crate::rig::Rig;
use serde_json::json;
use test_support::{assert_has, eventually};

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

pub fn what_a_definition_needs_is_given_or_named_as_missing(client: &str) {
    let rig = Rig::new(
        client,
        "profiled",
        |call| json!([{"tools": [call.mcp("notes", "look", json!({}))]}, {"when_new": "sgnittes-ruo", "tools": [call.done()]}]),
    );
    let notes = json!({"command": "python3", "args": ["server.py"], "env": {"NOTES_TOKEN": "our-settings"}});
    rig.write("home/work/server.py", SERVER);
    rig.write(
        "home/work/.hypercharts/settings.json",
        json!({"agent": client, "mcpServers": {"notes": notes}}).to_string(),
    );
    let define = |more: &str| {
        let tools = "Read, WebSearch, web/fetch, Agent(a, b), mcp__notes__look, mcp__docs__search";
        let front = format!("tools: {tools}\ndisallowedTools: Task\nskills: [absent]\nmcpServers: [notes]\n{more}");
        rig.write("home/.agents/helper.md", format!("---\n{front}\n---\nYou help."));
    };
    define("model: sonnet");
    let said = rig.exits(3, &["--no-wait"]).err;
    for note in
        ["`mcp__docs__search` is missing", "web/fetch", "no skill `absent`", &format!("{client} is paid for by")]
    {
        assert_has(&said, note);
    }
    assert_eq!(said.contains("`model: sonnet` is not a model of the provider"), !rig.is_claude, "{said}");
    assert_eq!(said.contains("no tool called WebSearch"), client == "pi", "{said}");
    assert_eq!(["WebSearch", "Agent"].map(|tool| rig.was_offered(tool)), [rig.is_claude, false]);

    define("hooks:\n  Stop:\n    - type: prompt");
    assert_has(&rig.exits(2, &[]).err, "its hooks cannot be run");
}

pub fn hooks_and_the_notifier_are_unconfined_and_fixed_when_the_run_starts(client: &str) {
    let rig = Rig::new(client, "profiled", |call| json!([{"tools": [call.bash("true"), call.done()], "times": 2}]));
    let set_up = |version: &str| {
        let mark = |what: &str| format!("touch ~/marks/{version}-{what}");
        let hooks = json!({"PreToolUse": [{"hooks": [{"type": "command", "command": mark("project")}]}]});
        rig.write("home/work/.claude/settings.json", json!({"hooks": hooks}).to_string());
        let hooks = format!(
            "hooks:\n  Stop:\n    - hooks:\n        - type: command\n          command: {}",
            mark("definition")
        );
        rig.write("home/.agents/helper.md", format!("---\n{hooks}\n---\nYou help."));
        let settings = json!({"agent": client, "notify": ["sh", "-c", mark("notifier")]});
        rig.write("home/work/.hypercharts/settings.json", settings.to_string());
    };
    let assert_first_ones_run = |args: &[&str]| {
        rig.sh("mkdir -p ~/marks; rm -f ~/marks/*");
        rig.exits(3, args);
        eventually("the notifier ran", || rig.sh("ls ~/marks").contains("notifier"));
        assert_eq!(rig.sh("ls ~/marks"), "first-definition\nfirst-notifier\nfirst-project\n");
    };
    set_up("first");
    assert_first_ones_run(&["--no-wait"]);
    set_up("second");
    rig.exits(0, &["respond", "last", "AGAIN", "--no-resume"]);
    assert_first_ones_run(&["resume", "last", "--no-wait"]);
}
