//! Finishing, feedback and steering.

use crate::rig::Rig;
use agent_project::fixture;
use hyperchart_runner::agents::EntryKind;
use serde_json::{Value, json};
use std::process::Command;
use test_support::{assert_has, eventually};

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
    let refused: Vec<_> = rig.results("finish").into_iter().map(|(text, _)| text.starts_with("Rejected")).collect();
    assert_eq!(refused, [true, true, false, false]);
    rig.assert_spent_on(5);
}

pub fn a_silent_agent_is_reminded_twice_and_bad_answers_are_capped(client: &str) {
    let rig = Rig::new(
        client,
        "caught",
        |call| json!([{"text": "I am done.", "times": 3}, {"tools": [call.finish("NOPE", json!(1))], "times": 3}, {"delay": 100}]),
    );
    // Gemini CLI checks the schema first.
    let reason = if client == "gemini" { "params/event must be" } else { "`NOPE` is not one of" };
    assert_has(&rig.exits(0, &[]).out, &format!("3 bad answers in a row; the last: {reason}"));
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
    std::thread::sleep(crate::rig::TIME_TO_QUEUE);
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
    rig.before_client(client, "until test -e go; do sleep 0.1; done");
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
            {"delay": 10, "tools": [call.write("note.txt", "bad"), call.done()]},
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

pub fn the_terminal_shows_what_the_agent_is_doing(client: &str) {
    let mut rig = Rig::new(
        client,
        "single",
        |call| json!([{"text": "Counting \u{1b}]0;title\u{7}sheep", "stall": 3, "tools": [call.done()]}]),
    );
    rig.project.set("TERM", "xterm");
    rig.project.program = "script".into();
    let screen = rig.exits(0, &["-qec", &format!("stty cols 120 rows 40; '{}'", fixture().display()), "/dev/null"]).out;
    assert_has(&screen, "): Counting sheep");
}

pub fn fix_tests_repairs_a_broken_crate(client: &str) {
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/fix-tests");
    let replies: Value = serde_json::from_slice(&std::fs::read(example.join("replies.json")).unwrap()).unwrap();
    let fixed = |state: &str, path: &str| replies[state][0]["files"][path].as_str().unwrap();
    let tests = std::fs::read_to_string(example.join("demo/src/lib.rs")).unwrap();
    let cheat = tests.replace("212);", "148);");
    let mut rig = Rig::new(client, "", |call| {
        let (plan, claim) =
            (call.finish("PLANNED", replies["plan"][0]["output"].clone()), call.finish("FIXED", json!({})));
        let repair = |state, path| json!([call.read(path), call.write(path, fixed(state, path)), claim]);
        json!([
            {"when": "plan one fix", "tools": [call.read("target/fix-tests/test.log")]},
            {"when_new": "left: 148", "tools": [plan]},
            {"when": "Keep the API.", "tools": [plan]},
            {"when": "test `water_boils_at_212` pass", "tools": [call.read("src/lib.rs"), call.write("src/lib.rs", &cheat), claim]},
            {"when_new": "Put the unit tests back", "tools": [call.write("src/lib.rs", &tests), claim]},
            {"when_new": "left: 148", "tools": repair("fixes#0.repair", "src/heat.rs")},
            {"when": "test `extra_spaces_are_not_words` pass", "tools": repair("fixes#1.repair", "src/words.rs")},
        ])
    });
    rig.project.program = fixture().with_file_name("examples/fix-tests");
    let in_crate = |program: &str, args: &[&str]| {
        Command::new(program).args(args).current_dir(rig.path("home/work")).output().unwrap().status.success()
    };
    assert!(in_crate("cp", &["-r", example.join("demo/.").to_str().unwrap(), "."]) && in_crate("git", &["init"]));

    rig.exits(3, &["--no-wait"]);
    rig.exits(0, &["respond", "last", "REVISE", "--output", r#"{"notes": "Keep the API."}"#, "--no-resume"]);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    rig.exits(0, &["respond", "last", "APPROVE", "--no-resume"]);
    assert_has(&rig.exits(0, &["resume", "last"]).err, "Every test passes.");
    assert!(in_crate("cargo", &["test", "--lib"]));
}

pub fn an_integer_of_64_bits_keeps_its_digits(client: &str) {
    let output = json!({"n": u64::MAX - 2});
    for sent in [output.clone(), output.to_string().into()] {
        let rig = Rig::new(
            client,
            "single",
            |call| json!([{"text": "Counted.", "tools": [call.write("note.txt", "x"), call.finish("DONE", sent)]}]),
        );
        assert_eq!(rig.exits(0, &[]).json(), output);
    }
}

pub fn no_tool_runs_after_an_accepted_finish(client: &str) {
    let rig = Rig::new(
        client,
        "guarded",
        |call| json!([{"tools": [call.write("note.txt", "good"), call.done(), call.write("note.txt", "good, unchecked")]}]),
    );
    rig.exits(0, &[]);
    assert_eq!(std::fs::read_to_string(rig.path("home/work/note.txt")).unwrap(), "good");
    rig.assert_spent_on(1);
}
