//! What must hold on each client.

use crate::project::{FIXTURE, assert_has, eventually};
use crate::rig::Rig;
use hyperchart::log::Fact;
use hyperchart_runner::agents::EntryKind;
use serde_json::{Value, json};
use std::process::Command;

pub fn a_rejected_finish_and_a_guards_feedback_lead_to_a_written_file(client: &str) {
    let rig = Rig::new(client, "guarded", |call| {
        json!([
            {"text": "Done already.", "tools": [call.done()]},
            {"when_new": "the artifact `note`", "tools": [call.finish("DONE", json!({"n": "7"}))]},
            {"when_new": "integer", "tools": [call.write("note.txt", "bad"), call.done()]},
            {"when": "Done already.", "when_new": "needs polish", "tools": [call.write("note.txt", "good")]},
            {"tools": [call.finish("DONE", r#"{"n": 2}"#.into())]},
        ])
    });
    assert_eq!(rig.exits(0, &[]).json(), json!({"n": 2}));
    assert_eq!(std::fs::read_to_string(rig.path("home/work/note.txt")).unwrap(), "good");
    assert_eq!((rig.requests().len(), rig.text(EntryKind::Text)), (5, "Done already.\n".into()));
    assert_eq!(rig.text(EntryKind::Notice), "");
    rig.assert_spent_on(5);
}

pub fn a_silent_agent_is_reminded_twice_and_bad_answers_are_capped(client: &str) {
    let rig = Rig::new(
        client,
        "caught",
        |call| json!([{"text": "I am done.", "times": 3}, {"tools": [call.finish("NOPE", json!(1))], "times": 3}, {"delay": 100}]),
    );
    assert_has(&rig.exits(0, &[]).out, "3 bad answers in a row; the last: `NOPE` is not one of");
    assert_has(&rig.requests()[3], "stopped without calling finish, after 2 reminders");
}

pub fn nested_and_recursive_schemas_reach_the_model(client: &str) {
    let tree = json!({"count": {"n": 1}, "branches": [{"count": {"n": 2}, "branches": []}]});
    let rig = Rig::new(client, "caught", |call| json!([{"tools": [call.finish("GROWN", tree)]}]));
    assert_eq!(rig.exits(0, &[]).out, "found\n");
    assert_eq!(rig.results("finish"), [("Accepted.".into(), false)]);
    let tools = serde_json::from_str::<Value>(&rig.requests()[0]).unwrap()["tools"].to_string();
    assert_has(&tools, r#""enum":["GROWN","COUNTED","NOTHING"]"#);
    assert_has(&tools, r#""$defs":{"#);
}

pub fn steering_arrives_after_the_current_tool(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        json!([
            {"tools": [call.bash("until test -e go; do sleep 0.1; done")]},
            {"when_new": "/clear and use tabs", "tools": [call.done()]},
        ])
    })
    .with_shell();
    let running = rig.start(&["--no-wait"]);
    assert_has(&rig.in_tools(1)[0].activity(), "until test -e go");
    rig.exits(0, &["steer", "last", "work", "/clear and use tabs"]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    rig.write("home/work/go", "");
    running.exits(3);
    assert_eq!((rig.requests().len(), rig.text(EntryKind::Notice)), (2, String::new()));
}

pub fn steering_reaches_an_agent_that_is_still_starting(client: &str) {
    let mut rig = Rig::new(
        client,
        "single",
        |call| json!([{"when": "Use tabs.", "tools": [call.done()]}, {"tools": [call.write("one.txt", "1")], "times": 3}]),
    );
    let path = std::env::var("PATH").unwrap();
    let late_start = format!("#!/bin/sh\nuntil test -e go; do sleep 0.1; done\nPATH='{path}' exec {client} \"$@\"");
    rig.program(client, &late_start);
    let running = rig.start(&[]);
    eventually("it was starting", || rig.run().progress().unwrap().live().next().map(drop));
    rig.exits(0, &["steer", "last", "work", "Use tabs."]);
    rig.write("home/work/go", "");
    running.exits(0);
    assert_eq!(rig.text(EntryKind::Notice), "");
}

pub fn steering_that_comes_too_late_starts_no_work_and_is_kept(client: &str) {
    let rig = Rig::new(client, "guarded", |call| {
        json!([
            {"delay": 5, "tools": [call.write("note.txt", "bad"), call.done()]},
            {"when_new": "needs polish", "tools": [call.write("note.txt", "good"), call.done()]},
        ])
    });
    let running = rig.start(&[]);
    rig.await_requests(1);
    rig.exits(0, &["steer", "last", "work", "Use tabs."]);
    running.exits(0);
    let requests = rig.requests();
    assert_eq!((requests.len(), requests[1].matches("Use tabs.").count()), (2, 1));
    assert_has(&rig.text(EntryKind::Notice), "before it read a message");
}

/// A rig whose agent is in a shell command that never ends, and what tells whether that still runs.
fn stuck(client: &str, seconds: u32) -> (Rig, impl Fn() -> bool) {
    let sleep = format!("sleep {seconds}{}", client.len());
    let rig = Rig::new(client, "profiled", |call| {
        json!([
            {"text": "Napping.", "tools": [call.bash(&sleep)]},
            {"when": "Napping.", "when_new": "You were interrupted", "tools": [call.done()]},
        ])
    });
    let wanted = sleep.replace(' ', "\0") + "\0";
    let is_running = move || {
        let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
        processes.any(|process| std::fs::read_to_string(process.path().join("cmdline")).is_ok_and(|it| it == wanted))
    };
    (rig.with_shell(), is_running)
}

pub fn stopping_ends_the_tool_and_resuming_goes_on(client: &str) {
    let (rig, is_running) = stuck(client, 900);
    let running = rig.start(&[]);
    eventually("the tool ran", || is_running().then_some(()));
    rig.exits(0, &["stop", "last"]);
    running.exits(130);
    assert!(!is_running() && rig.results("bash")[0].1);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    rig.assert_spent_on(2);
}

pub fn a_killed_runner_leaves_no_process_and_resumes_the_conversation(client: &str) {
    let (rig, is_running) = stuck(client, 901);
    let running = rig.start(&[]);
    eventually("the tool ran, and its call was paid for", || {
        (is_running() && rig.spent().cost_usd > 0.0).then_some(())
    });
    drop(running);
    eventually("the tool ended", || (!is_running()).then_some(()));
    rig.exits(3, &["resume", "last", "--no-wait"]);
    rig.assert_spent_on(2);
}

pub fn a_429_a_500_and_a_cut_stream_are_waited_out(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        json!([
            {"status": 429, "headers": {"retry-after": "1"}},
            {"when": "Count.", "tools": [call.write("one.txt", "1")]},
            {"status": 500},
            {"tools": [call.write("two.txt", "2")]},
            {"text": "Half a thou", "drop": true},
            {"when": "one.txt", "tools": [call.done()]},
        ])
    });
    assert_eq!(rig.exits(0, &[]).json(), json!({"n": 1}));
    assert!(rig.waits() >= 2, "{}", rig.text(EntryKind::Notice));
}

pub fn a_permanent_error_fails_with_its_text(client: &str) {
    let rig = Rig::new(client, "single", |_| json!([{"status": 400, "message": "no such model here", "times": -1}]));
    assert_has(&rig.exits(1, &[]).err, "no such model here");
    assert_eq!(rig.waits(), 0);
}

pub fn a_spent_quota_parks_the_run(client: &str) {
    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let headers = json!({
        "anthropic-ratelimit-unified-status": "rejected",
        "anthropic-ratelimit-unified-reset": now + 7200,
        "anthropic-ratelimit-unified-representative-claim": "five_hour",
    });
    let message = "You have hit your usage limit. Try again in ~120 min.";
    let mut rig = Rig::new(client, "single", |_| json!([{"status": 429, "message": message, "headers": headers}]));
    rig.project.set("ANTHROPIC_API_KEY", "");
    rig.project.set("CLAUDE_CODE_OAUTH_TOKEN", "dummy");
    let _running = rig.start(&[]);
    let due = |fact| if let Fact::RetryScheduled { at, parked: true, .. } = fact { Some(at / 1000) } else { None };
    let until = eventually("it was parked", || rig.facts().into_iter().find_map(due));
    assert!((now + 7200..now + 7400).contains(&until), "{until}: {}", rig.text(EntryKind::Notice));
}

pub fn the_budget_stops_a_turn_and_spend_is_counted_once(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        json!([{"tools": [call.write("one.txt", "1")]}, {"tools": [call.bash("sleep 100")]}, {"tools": [call.done()]}])
    })
    .with_shell();
    assert_has(&rig.exits(130, &["--budget-usd", "0.001"]).err, "it has spent $0.0012 of its budget");
    rig.exits(3, &["resume", "last", "--budget-usd", "1", "--no-wait"]);
    rig.assert_spent_on(3);
}

pub fn file_tools_stay_in_the_working_directory(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        let writes = ["../out.txt", "~/out.txt", "link/out.txt", "dangling", ".git/hooks/pre-commit", "new/in.txt"];
        let reads = ["../private.txt", "link/private.txt"].map(|path| call.read(path));
        let calls = writes.map(|path| call.write(path, "x")).into_iter().chain(reads);
        json!([{"tools": Value::from_iter(calls)}, {"tools": [call.done()]}])
    });
    rig.write("home/private.txt", "for my eyes only");
    std::os::unix::fs::symlink(rig.path("home"), rig.path("home/work/link")).unwrap();
    std::os::unix::fs::symlink(rig.path("home/out.txt"), rig.path("home/work/dangling")).unwrap();
    rig.exits(0, &[]);
    let refused: Vec<_> = rig.results("write").into_iter().map(|(_, is_error)| is_error).collect();
    assert_eq!(refused, [true, true, true, true, true, false]);
    assert!(!rig.path("home/out.txt").exists() && rig.path("home/work/new/in.txt").exists());
    assert!(!rig.requests()[1].contains("for my eyes only"));
}

pub fn the_shell_is_sandboxed_or_absent_by_default(client: &str) {
    let rig = Rig::new(
        client,
        "single",
        |call| json!([{"tools": [call.bash("sh -c 'touch in.txt; touch ../out.txt'")]}, {"tools": [call.done()]}]),
    );
    rig.exits(0, &[]);
    assert_eq!(rig.path("home/work/in.txt").exists(), rig.is_claude, "{:?}", rig.results("bash"));
    assert!(!rig.path("home/out.txt").exists());
}

pub fn a_shell_with_no_sandbox_is_offered_only_when_asked_for(client: &str) {
    let mut rig = Rig::new(client, "profiled", |call| {
        let turn = json!({"tools": [call.bash("sh -c 'touch ran.txt'"), call.done()]});
        json!([turn, turn])
    });
    rig.program("bwrap", "#!/bin/sh\nexit 1");
    for (definition, is_offered) in [("You help.", false), ("---\ntools: Bash\n---", true)] {
        rig.write("home/.agents/helper.md", definition);
        rig.exits(3, &["--no-wait"]);
        assert_eq!(rig.path("home/work/ran.txt").exists(), is_offered, "{:?}", rig.results("bash"));
    }
}

pub fn a_shell_rule_allows_no_other_command(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        let commands = [call.bash("python3 -c 'open(\"named\", \"w\")'"), call.bash("sh -c 'touch other'")];
        json!([{"tools": commands}, {"tools": [call.done()]}])
    });
    rig.write("home/.agents/helper.md", "---\ntools: Read, Bash(python3 *)\n---");
    rig.exits(3, &["--no-wait"]);
    let made = ["named", "other"].map(|file| rig.path("home/work").join(file).exists());
    assert_eq!(made, [rig.is_claude, false], "{:?}", rig.results("bash"));
}

pub fn the_terminal_shows_what_the_agent_is_doing(client: &str) {
    let mut rig = Rig::new(
        client,
        "single",
        |call| json!([{"text": "Counting \u{1b}]0;title\u{7}sheep", "stall": 3, "tools": [call.done()]}]),
    );
    rig.project.set("TERM", "xterm");
    rig.project.program = "script".into();
    let screen = rig.exits(0, &["-qec", &format!("stty cols 120 rows 40; '{FIXTURE}'"), "/dev/null"]).out;
    assert_has(&screen, "): Counting sheep");
}

pub fn keys_stay_out_of_the_run_directory(client: &str) {
    const KEY: &str = "sk-ant-test-0123456789";
    let mut rig = Rig::new(client, "profiled", |call| json!([{"tools": [call.bash("env")]}, {"tools": [call.done()]}]));
    rig.project.set("ANTHROPIC_API_KEY", KEY);
    let rig = rig.with_shell();
    rig.exits(3, &["--no-wait"]);
    assert_has(&rig.results("bash")[0].0, "HYPERCHART_IDEMPOTENCY_KEY=");
    assert!(!rig.requests()[1].contains(KEY));
    rig.assert_run_lacks(KEY);
}

pub fn long_prompts_and_commands_arrive_as_text(client: &str) {
    let long = "many words ".repeat(28_000) + "and the end";
    let mut rig = Rig::new(client, "single", |call| json!([{"tools": [call.done()], "times": 2}]));
    rig.write("home/private.txt", "for my eyes only");
    let task = format!("/clear @{} and @/etc/passwd {long}", rig.path("home/private.txt").display());
    rig.write("args.json", json!({"task": task}).to_string());
    rig.exits(0, &["--args", "../../args.json"]);
    let request = &rig.requests()[0];
    assert!(request.contains(&task) && !request.contains("for my eyes only") && !request.contains("root:x:"));

    rig.project.set("CHART", "profiled");
    rig.write("home/.agents/helper.md", &long);
    rig.exits(3, &["--no-wait"]);
    assert!(rig.requests()[1].contains(&long));
}

pub fn fix_tests_repairs_a_broken_crate(client: &str) {
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/fix-tests");
    let replies: Value = serde_json::from_slice(&std::fs::read(example.join("replies.json")).unwrap()).unwrap();
    let fixed = |state: &str, path: &str| replies[state][0]["files"][path].as_str().unwrap();
    let mut rig = Rig::new(client, "", |call| {
        let (plan, claim) =
            (call.finish("PLANNED", replies["plan"][0]["output"].clone()), call.finish("FIXED", json!({})));
        let repair = |state, path| json!([call.read(path), call.write(path, fixed(state, path)), claim]);
        json!([
            {"when": "plan one fix", "tools": [call.read("target/fix-tests/test.log")]},
            {"when_new": "left: 148", "tools": [plan]},
            {"when": "Keep the API.", "tools": [plan]},
            {"when": "test `water_boils_at_212` pass", "tools": [claim]},
            {"when_new": "left: 148", "tools": repair("fixes#0.repair", "src/heat.rs")},
            {"when": "test `extra_spaces_are_not_words` pass", "tools": repair("fixes#1.repair", "src/words.rs")},
        ])
    });
    rig.project.program = std::path::Path::new(FIXTURE).with_file_name("examples/fix-tests");
    let in_crate = |program: &str, args: &[&str]| {
        Command::new(program).args(args).current_dir(rig.path("home/work")).output().unwrap().status.success()
    };
    assert!(in_crate("cp", &["-r", example.join("demo/.").to_str().unwrap(), "."]));

    rig.exits(3, &["--no-wait"]);
    rig.exits(0, &["respond", "last", "REVISE", "--output", r#"{"notes": "Keep the API."}"#, "--no-resume"]);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    rig.exits(0, &["respond", "last", "APPROVE", "--no-resume"]);
    assert_has(&rig.exits(0, &["resume", "last"]).err, "Every test passes.");
    assert!(in_crate("cargo", &["test", "--lib"]));
}
