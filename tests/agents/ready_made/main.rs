//! The five ready-made charts on real clients, against a scripted model, with their default commands and the sandbox.
//!
//! `.ci/suites/ready-made` runs this with no network. `INSTALLED_HYPERCHART` names a program to try in place of the
//! workspace's.

mod apps;
#[allow(dead_code, reason = "the tests of the clients use the rest")]
#[path = "../clients/rig.rs"]
mod rig;

use apps::App;
use rig::{Calls, Rig};
use serde_json::{Value, json};
use test_support::assert_has;

/// Makes each case a test in a Rust crate on Claude Code, and in a JavaScript package on Pi.
macro_rules! in_both_apps {
    ($($case:ident),* $(,)?) => {
        mod rust { $(#[test] fn $case() { crate::$case("claude", &crate::apps::RUST) })* }
        mod javascript { $(#[test] fn $case() { crate::$case("pi", &crate::apps::JAVASCRIPT) })* }
    };
}

in_both_apps! {
    fix_tests_makes_a_failing_test_pass,
    backlog_commits_an_issue_from_a_file,
    best_of_applies_the_judges_choice,
    review_reports_a_fault_that_was_reproduced,
    until_done_hands_a_note_to_the_next_round,
}

const SOUND: &[(&str, u8)] = &[("double", 2)];
const BROKEN: &[(&str, u8)] = &[("double", 3)];
const WITH_TRIPLE: &[(&str, u8)] = &[("double", 2), ("triple", 3)];

/// What each app's test says when it fails.
const FAILURE: &str = "it does not double";

/// A repository whose one commit has `app` with `functions`.
fn repository(client: &str, app: &App, functions: &[(&str, u8)], script: impl FnOnce(&Calls) -> Value) -> Rig {
    let mut rig = Rig::new(client, "", script);
    let installed = std::env::var_os("INSTALLED_HYPERCHART").filter(|path| !path.is_empty());
    rig.project.program = installed.map_or_else(|| test_support::program("hyperchart"), Into::into);
    rig.commit(&[app.files, &[(app.source_path, &app.source(functions))]].concat());
    rig
}

/// The calls that give `app` these functions, and then finish.
fn edit(call: &Calls, app: &App, functions: &[(&str, u8)], event: &str, output: Value) -> Value {
    json!([call.read(app.source_path), call.write(app.source_path, &app.source(functions)), call.finish(event, output)])
}

/// Runs a chart up to its question, which must come before any change, and has it apply `functions`.
fn run_and_apply(rig: &Rig, words: &[&str], app: &App, functions: &[(&str, u8)]) {
    rig.exits(3, &[&["run"], words, &["--no-wait"]].concat());
    assert_eq!(rig.sh("git status --short; git log --format=%s"), "first\n");
    rig.exits(0, &["respond", "last", "APPLY", "--no-resume"]);
    rig.exits(0, &["resume", "last", "--no-wait"]);
    assert_eq!(rig.read(&format!("home/work/{}", app.source_path)), app.source(functions));
    rig.sh(app.check);
}

fn fix_tests_makes_a_failing_test_pass(client: &str, app: &App) {
    let cause = json!({"title": "double triples", "diagnosis": "Its factor is 3.", "command": app.check});
    let rig = repository(client, app, BROKEN, |call| {
        json!([
            {"when": FAILURE, "tools": [call.finish("CAUSES", json!({"causes": [cause]}))]},
            {"when": "Its factor is 3.", "tools": edit(call, app, SOUND, "FIXED", json!({"summary": "It doubles."}))},
        ])
    });
    run_and_apply(&rig, &["fix-tests"], app, SOUND);
}

fn backlog_commits_an_issue_from_a_file(client: &str, app: &App) {
    let rig = repository(client, app, SOUND, |call| {
        let calls = edit(call, app, WITH_TRIPLE, "RESOLVED", json!({"summary": "Added it."}));
        json!([{"when": "Add triple", "tools": calls}])
    });
    rig.write("home/todo.md", "- [x] Add double\n- [ ] Add triple\n");
    run_and_apply(&rig, &["backlog", "issues=../todo.md"], app, WITH_TRIPLE);
    assert_eq!(rig.sh("git status --short; git log --format=%s"), "Add triple\nfirst\n");
}

fn best_of_applies_the_judges_choice(client: &str, app: &App) {
    let rig = repository(client, app, SOUND, |call| {
        let attempt = |functions| edit(call, app, functions, "DONE", json!("Added it."));
        let ruling = json!({"winner": 1, "reasons": "It has the name that was asked for."});
        json!([
            {"when": "Make the smallest change", "tools": attempt(&[("double", 2), ("thrice", 3)])},
            {"when": "Write the tests first", "tools": attempt(WITH_TRIPLE)},
            {"when": "Choose the attempt", "tools": [call.finish("CHOSEN", ruling)]},
        ])
    });
    run_and_apply(&rig, &["best-of", "task=Add triple", "tries=2"], app, WITH_TRIPLE);
}

fn review_reports_a_fault_that_was_reproduced(client: &str, app: &App) {
    let rig = repository(client, app, SOUND, |call| {
        let found = json!([{"title": "It triples", "file": app.source_path, "line": 1, "severity": "low", "scenario": "2 gives 6."}]);
        let verdict = json!({"severity": "high", "evidence": "The test fails.", "fix": "Multiply by 2."});
        json!([
            {"when": "Review the change", "tools": [call.read("under-review.patch")]},
            {"when_new": "n * 3", "tools": [call.finish("REVIEWED", found.clone())]},
            {"when": "Several reviewers have read", "tools": [call.finish("COMBINED", found)]},
            {"when": "Reviewers are often wrong", "tools": [call.bash(app.check)]},
            {"when_new": FAILURE, "tools": [call.finish("CONFIRMED", verdict)]},
        ])
    });
    rig.write(&format!("home/work/{}", app.source_path), app.source(BROKEN));
    assert_has(&rig.exits(0, &["run", "review", r#"focus=["logic"]"#]).out, "## High: It triples");
    assert_eq!(rig.sh("git status --short --ignored"), format!(" M {}\n", app.source_path));
}

fn until_done_hands_a_note_to_the_next_round(client: &str, app: &App) {
    let rig = repository(client, app, BROKEN, |call| {
        let (note, summary) = (json!({"note": "Only triple is left."}), json!({"summary": "Both work."}));
        json!([
            {"when": "Mend double and add triple", "tools": edit(call, app, SOUND, "ADVANCED", note)},
            {"when": "Only triple is left.", "tools": edit(call, app, WITH_TRIPLE, "REACHED", summary)},
            {"when": "Find out whether they have", "tools": [call.mcp("hyperchart", "finish", json!({"event": "MET"}))]},
        ])
    });
    run_and_apply(&rig, &["until-done", "goal=Mend double and add triple"], app, WITH_TRIPLE);
}
