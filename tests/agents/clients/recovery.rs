//! Stops, crashes, errors and the budget.

use crate::rig::{Rig, TIME_TO_QUEUE};
use hyperchart_runner::agents::EntryKind;
use serde_json::json;
use std::process::Command;
use test_support::{assert_has, eventually};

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

fn await_nap(rig: &Rig, is_running: impl Fn() -> bool) {
    eventually("the tool ran, and its call was paid for", || {
        (is_running() && rig.spent().cost_usd > 0.0).then_some(())
    });
    rig.await_saved("Napping.");
}

pub fn stopping_ends_the_tool_and_resuming_goes_on(client: &str) {
    let (rig, is_running) = stuck(client, 900);
    let running = rig.start(&[]);
    await_nap(&rig, &is_running);
    rig.exits(0, &["stop", "last"]);
    running.exits(130);
    assert!(!is_running() && rig.results("bash")[0].1);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    rig.assert_spent_on(2);
}

pub fn a_killed_runner_leaves_no_process_and_resumes_the_conversation(client: &str) {
    let (rig, is_running) = stuck(client, 901);
    let running = rig.start(&[]);
    await_nap(&rig, &is_running);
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
    let (until, _) = eventually("it was parked", || rig.waits_until().into_iter().next());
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

pub fn a_client_that_is_killed_is_resumed(client: &str) {
    let (mut rig, is_running) = stuck(client, 902);
    rig.before_client(client, "echo $$ > ../client.pid");
    let running = rig.start(&["--no-wait"]);
    await_nap(&rig, &is_running);
    let pid = std::fs::read_to_string(rig.path("home/client.pid")).unwrap();
    assert!(Command::new("sh").args(["-c", &format!("kill -9 {pid}")]).status().unwrap().success());
    running.exits(3);
    assert_has(&rig.text(EntryKind::Notice), "ended unexpectedly (exit SIGKILL)");
    assert!(!is_running());
}

pub fn a_conversation_that_the_client_has_lost_begins_again(client: &str) {
    let rig = Rig::new(client, "reviewed", |call| json!([{"text": "First try.", "tools": [call.done()], "times": 2}]));
    rig.exits(3, &["--no-wait"]);
    assert!(
        Command::new("find").arg(rig.histories()).args(["-name", "*.jsonl", "-delete"]).status().unwrap().success()
    );
    rig.exits(0, &["respond", "last", "AGAIN", "--no-resume"]);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    let second = &rig.requests()[1];
    assert!(second.contains("Write the draft.") && second.contains("Once more") && !second.contains("First try."));
    assert_has(&rig.text(EntryKind::Notice), "cannot be found");
}

pub fn only_unread_steering_is_sent_again_after_a_killed_runner(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        json!([
            {"tools": [call.bash("until test -e go; do sleep 0.1; done")]},
            {"when_new": "Use spaces.", "tools": [call.bash("touch napping; sleep 100")]},
            {"when_new": "Use tabs.", "tools": [call.done()]},
        ])
    })
    .with_shell();
    let running = rig.start(&[]);
    let steer = |text: &str| {
        rig.exits(0, &["steer", "last", "work", text]);
        eventually("the runner sent the message", || rig.text(EntryKind::Steer).find(text));
    };
    rig.in_tools(1);
    steer("Use spaces.");
    std::thread::sleep(TIME_TO_QUEUE);
    rig.write("home/work/go", "");
    eventually("the second tool ran", || rig.path("home/work/napping").exists().then_some(()));
    steer("Use tabs.");
    drop(running);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    assert_has(&rig.text(EntryKind::Prompt), "go on with it.\n\nUse tabs.");
}
