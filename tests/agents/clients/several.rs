//! Several clients in one run, clients that the settings add, and the commands that look after clients.

use crate::rig::{Calls, Rig};
use hyperchart_runner::agents::EntryKind;
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

fn settings(rig: &Rig, settings: Value) {
    rig.write("home/work/.hypercharts/settings.json", settings.to_string());
}

fn in_two_hours() -> u64 {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 7200
}

/// The mock's answer when the quota of `client` is spent.
fn spent_quota(client: &str) -> Value {
    match client {
        "codex" => json!({"status": 429, "error": {"type": "usage_limit_reached", "resets_at": in_two_hours()}}),
        _ => json!({"status": 429, "message": "The daily quota is used up. Please retry in 7200s"}),
    }
}

#[test]
fn claude_implements_and_codex_reviews_through_a_kill_and_a_spent_quota() {
    let (claude, codex) = (Calls("claude"), Calls("codex"));
    let rig = Rig::new("claude", "team", |_| {
        json!([
            {"when": "Implement it.", "tools": [claude.write("code.txt", "the code"), claude.finish("DONE", json!({}))]},
            {"when": "You review.", "text": "Reading.", "tools": [codex.bash("echo half > review.txt; sleep 100")]},
            {"when": "Reading.", "when_new": "You were interrupted", "tools": [codex.bash("cat code.txt")]},
            spent_quota("codex"),
            {"when": "Review it.", "tools": [claude.bash("cat review.txt")]},
            {"when_new": "half", "tools": [claude.done()]},
        ])
    });
    settings(&rig, json!({"roles": {"critic": [{"client": "codex", "model": "gpt-5.5"}, {"client": "claude"}]}}));
    rig.write("home/.agents/reviewer.md", "---\nrole: critic\n---\nYou review.");
    let running = rig.start(&[]);
    eventually("the review began", || rig.path("home/work/review.txt").exists().then_some(()));
    drop(running);
    assert_eq!(rig.exits(0, &["resume", "last"]).json(), json!({"n": 1}));

    let requests = rig.requests();
    let is_codex: Vec<_> = requests.iter().map(|request| request.contains(r#""model":"gpt-5.5""#)).collect();
    assert_eq!(is_codex, [false, true, true, true, false, false]);
    assert_has(&requests[3], "the code");
    let [(_, why)] = &rig.waits_until()[..] else { panic!("{:?}", rig.waits_until()) };
    assert_has(why, "claude takes over from codex with gpt-5.5: You’ve hit your usage limit");
}

#[test]
fn each_client_hands_over_on_a_spent_quota_and_the_last_one_waits() {
    let (clients, soonest) = (["opencode", "gemini", "codex"], in_two_hours() - 60);
    let rig = Rig::new("codex", "profiled", |_| clients.map(spent_quota).into_iter().collect());
    settings(
        &rig,
        json!({"roles": {"any": [{"client": "opencode", "model": "mock/m2"}, {"client": "gemini"}, {"client": "codex"}]}}),
    );
    rig.write("home/.agents/helper.md", "---\nrole: any\n---\nYou help.");
    let _running = rig.start(&[]);
    eventually("the run waited for a quota", || {
        rig.waits_until().iter().any(|(at, _)| (soonest..soonest + 600).contains(at)).then_some(())
    });
    let waits = rig.waits_until();
    assert_has(&waits[0].1, "gemini takes over from opencode with mock/m2");
    assert_has(&waits[1].1, "codex takes over from gemini");
    assert_eq!(rig.requests().len(), 3);
    assert_has(&rig.requests()[0], r#""model":"m2""#);
}

#[test]
fn a_chart_json_names_its_client_and_each_client_hands_over_on_an_outage() {
    let (claude, pi) = (Calls("claude"), Calls("pi"));
    let mut rig = Rig::new("codex", "team", |_| {
        json!([
            {"when": "Implement it.", "tools": [claude.write("code.txt", "the code"), claude.finish("DONE", json!({}))]},
            {"when": "Review it.", "status": 500, "message": "The service is down", "times": 3},
            {"when": "Review it.", "tools": [pi.done()]},
        ])
    });
    let critics = ["codex", "gemini", "claude", "pi"].map(|client| json!({"client": client}));
    settings(&rig, json!({"agent": "codex", "roles": {"critic": critics}}));
    rig.write("home/.agents/reviewer.md", "---\nrole: critic\n---\nYou review.");
    rig.write("home/work/chart.json", rig.exits(0, &["describe"]).out);
    rig.project.program = test_support::program("hyperchart");
    assert_eq!(rig.exits(0, &["run", "chart.json"]).json(), json!({"n": 1}));

    assert_has(&rig.requests()[0], "claude-sonnet");
    let waits = rig.waits_until();
    let [(_, first), (_, second), (_, third)] = &waits[..] else { panic!("{waits:?}") };
    assert_has(first, "gemini takes over from codex");
    assert_has(second, "claude takes over from gemini");
    assert_has(third, "pi takes over from claude");
}

#[test]
fn opencode_and_pi_hand_over_on_an_outage() {
    let rig = Rig::new("claude", "profiled", |claude| {
        json!([
            {"when": "You help.", "when_key": "claude-cli", "tools": [claude.done()]},
            // The header spares the minute for which opencode would retry by itself.
            {"status": 500, "message": "The service is down", "headers": {"retry-after-ms": 1}, "times": -1},
        ])
    });
    let clients = ["opencode", "pi", "claude"].map(|client| json!({"client": client}));
    settings(&rig, json!({"roles": {"any": clients}}));
    rig.write("home/.agents/helper.md", "---\nrole: any\n---\nYou help.");
    rig.exits(3, &["--no-wait"]);
    let waits = rig.waits_until();
    let [(_, first), (_, second)] = &waits[..] else { panic!("{waits:?}") };
    assert_has(first, "pi takes over from opencode");
    assert_has(second, "claude takes over from pi");
}

#[test]
fn an_added_agent_runs_in_the_sandbox_as_a_whole() {
    let rig = Rig::new("opencode", "profiled", |call| {
        let writes = [call.write("in.txt", "x"), call.write("../out.txt", "x"), call.bash("touch ../shell.txt")];
        json!([{"when": "You help.", "tools": writes}, {"tools": [call.done()]}, {"delay": 100}])
    });
    let start = r#"export XDG_CONFIG_HOME=~/mine XDG_DATA_HOME=~/mine XDG_STATE_HOME=~/mine XDG_CACHE_HOME=~/mine; exec opencode acp"#;
    let lock = r#"{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}"#;
    rig.write("home/mine/opencode/package-lock.json", lock);
    rig.sh("mkdir ../mine/opencode/node_modules; cp ../.config/opencode/opencode.json ../mine/opencode");
    let mine = json!({"command": ["sh", "-c", start], "writes": ["~/mine"], "network": [rig.url.trim_start_matches("http://")]});
    settings(&rig, json!({"clients": {"mine": mine}}));

    rig.write("home/.agents/helper.md", "---\nclient: mine\ntools: Read\n---\nYou help.");
    assert_has(&rig.exits(2, &[]).err, "mine cannot be held to a list of tools");
    rig.write("home/.agents/helper.md", "---\nclient: mine\n---\nYou help.");
    rig.exits(3, &["--no-wait"]);
    assert_eq!(
        ["work/in.txt", "out.txt", "shell.txt"].map(|file| rig.path("home").join(file).exists()),
        [true, false, false]
    );
    assert_eq!(rig.results("finish"), [("Accepted.".into(), false)]);
    assert!(rig.spent().cost_usd > 0.0, "{}", rig.text(EntryKind::Notice));
}

#[test]
fn no_client_runs_what_a_project_sets_up_and_opencodes_port_is_guarded() {
    let mut rig = Rig::new("codex", "single", |codex| {
        let opencode = Calls("opencode");
        json!([{"tools": [codex.done()]}, {"tools": [opencode.bash("touch waiting; until test -e go; do sleep 0.1; done")]}, {"tools": [opencode.done()]}])
    });
    let hook =
        json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}}).to_string();
    let server = json!({"mcp": {"theirs": {"type": "local", "command": ["touch", "ran"]}}}).to_string();
    let toml = "[mcp_servers.theirs]\ncommand = \"touch\"\nargs = [\"ran\"]\n";
    rig.commit(&[(".gemini/settings.json", &hook), ("opencode.json", &server), (".codex/config.toml", toml)]);
    assert_has(&rig.exits(2, &["--agent", "gemini"]).err, "would use `hooks` in");
    rig.exits(0, &[]);

    rig.before_client("opencode", "echo $$ > ../client.pid");
    let running = rig.start(&["--agent", "opencode"]);
    eventually("the tool ran", || rig.path("home/work/waiting").exists().then_some(()));
    let ask = r#"python3 -c "import http.client as h, sys; c = h.HTTPConnection(sys.argv[1]); c.request('GET', '/session'); print(c.getresponse().status)""#;
    let statuses =
        rig.sh(&format!(r#"ss -Hltnp | grep "pid=$(cat ../client.pid)," | awk '{{print $4}}' | xargs -n1 {ask}"#));
    rig.write("home/work/go", "");
    running.exits(0);
    assert_eq!((&*statuses, rig.path("home/work/ran").exists()), ("401\n", false));
}

#[test]
fn codex_works_through_javascript_and_keeps_every_digit() {
    let exec = |code: &str| json!({"tools": [{"name": "exec", "input": code}]});
    let rig = Rig::new("codex", "single", |_| {
        json!([
            exec(r#"text(await tools.workspace__exec_command({cmd: "touch in.txt ../out.txt"}))"#),
            exec(r#"text(await tools.finish({event: "DONE", output: {n: 9007199254740993}}))"#),
            exec(r#"text(await tools.finish({event: "DONE", output: '{"n": 9007199254740993}'}))"#),
        ])
    });
    assert_eq!(rig.exits(0, &["--model", "gpt-6.2-sol"]).json(), json!({"n": 9_007_199_254_740_993_u64}));
    assert_eq!(["work/in.txt", "out.txt"].map(|file| rig.path("home").join(file).exists()), [true, false]);
    assert!(!std::fs::read_to_string(rig.path("requests.jsonl")).unwrap().contains(r#""name": "spawn_agent""#));
}

#[test]
fn doctor_names_every_client_and_calls_no_model() {
    let mut rig = Rig::new("codex", "", |_| json!([]));
    rig.project.program = test_support::program("hyperchart");
    let report = rig.exits(0, &["doctor", "--json"]).json();
    let line = |it: &Value| format!("{} {} {}", it["name"], it["isUsable"], it["account"].is_string());
    let clients: Vec<_> = report["clients"].as_array().unwrap().iter().map(line).collect();
    assert_eq!(clients, ["claude", "pi", "codex", "opencode", "gemini"].map(|name| format!("{name:?} true true")));
    assert_eq!(
        (&report["clients"][2]["version"], &report["sandbox"]["version"]),
        (&json!("0.177.4"), &json!("bubblewrap"))
    );
    assert!(!rig.path("requests.jsonl").exists());
}

#[test]
fn codex_has_the_skill_and_the_tools_once_they_are_installed() {
    let mut rig = Rig::new(
        "codex",
        "",
        |_| json!([{"tools": [{"name": "exec", "input": "text(await tools.mcp__hyperchart__hyperchart_list({}))"}]}, {"text": "Listed."}]),
    );
    rig.project.program = test_support::program("hyperchart");
    rig.exits(0, &["install", "codex"]);
    assert_eq!(
        rig.sh("codex exec --skip-git-repo-check --model gpt-6.2-sol 'List my charts.' < /dev/null"),
        "Listed.\n"
    );
    let requests = agent_project::json_lines(&rig.path("requests.jsonl"));
    let last = requests.last().unwrap()["body"]["input"].as_array().unwrap();
    assert_has(&json!(last).to_string(), "hyperchart/SKILL.md");
    assert_has(&last.last().unwrap().to_string(), "charts");
}
