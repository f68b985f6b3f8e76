//! What happens in hours with no person: stalls, loops, compaction, overflow, logins and limits.

use crate::rig::Rig;
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

pub fn a_client_whose_command_never_ends_is_started_again(client: &str) {
    let rig = Rig::new(
        client,
        "single",
        |call| json!([{"text": "Napping.", "tools": [call.bash("sleep 600")]}, {"when": "Napping.", "tools": [call.done()]}]),
    );
    let running = rig.start(&["--idle-timeout", "12s"]);
    rig.run();
    eventually("status showed the silence", || {
        rig.exits(0, &["status", "last"]).out.contains("work has been silent for")
    });
    assert_has(&running.exits(0).err, "was silent for 12s; starting it again");
}

/// A rig whose model never answers its second call, and then goes on only in the same conversation.
fn stalling(client: &str) -> Rig {
    Rig::new(client, "single", |call| {
        json!([
            {"text": "Hard won.", "tools": [call.write("one.txt", "1")]},
            {"delay": 600},
            {"when": "Hard won.", "tools": [call.done()]},
        ])
    })
}

pub fn a_client_whose_model_falls_silent_is_started_again(client: &str) {
    assert_has(&stalling(client).exits(0, &["--idle-timeout", "12s"]).err, "was silent for 12s; starting it again");
}

#[test]
fn gemini_keeps_its_conversation_through_a_stop_in_a_call_of_the_model() {
    let rig = stalling("gemini");
    let running = rig.start(&[]);
    rig.await_requests(2);
    rig.exits(0, &["stop", "last"]);
    running.exits(130);
    rig.exits(0, &["resume", "last"]);
}

pub fn an_agent_that_repeats_itself_is_told_and_then_fails(client: &str) {
    let rig = Rig::new(client, "single", |call| json!([{"tools": [call.read("note")], "times": 250}]));
    rig.write("home/work/note", "The same.");
    assert_has(&rig.exits(1, &[]).err, "repeated the same tool calls");
    let requests = rig.requests();
    assert!(requests.len() < 60 && requests.last().unwrap().contains("You keep making the same tool calls"));
}

pub fn the_task_and_its_files_outlast_a_compaction(client: &str) {
    let mut rig = Rig::new(client, "guarded", |call| {
        let mut turns = vec![json!({"when_new": "detailed summary", "text": "<summary>Read.</summary>", "times": -1})];
        turns.extend((0..4).map(|part| json!({"tools": [call.read(&format!("part{part}"))]})));
        // Gemini CLI shortens a conversation only up to a prompt, which is how it hears of a refusal.
        turns.push(json!({"tools": [call.write(".mcp.json", "{}")]}));
        turns.push(json!({"tools": [call.bash("pwd")], "usage": {"input": 997_000}}));
        // These two show that they have compacted only as the next call begins.
        turns.extend(matches!(client, "codex" | "gemini").then(|| json!({"tools": [call.bash("true")]})));
        turns.extend([
            json!({"text": "I have lost my place."}),
            json!({"tools": [call.write("note.txt", "good"), call.done()]}),
        ]);
        turns.into()
    });
    // With the rig's own model, Claude Code does not compact here.
    rig.project.set("ANTHROPIC_MODEL", "");
    for part in 0..4 {
        rig.write(&format!("home/work/part{part}"), "a line of filler that takes up some room\n".repeat(1000));
    }
    rig.exits(0, &[]);
    let requests = rig.requests();
    let [.., compacted, reminded] = &requests[..] else { panic!() };
    assert!(requests.iter().any(|earlier| earlier.matches("filler").count() > compacted.matches("filler").count()));
    // Codex keeps the first prompt as well.
    let copies = if client == "codex" { 2 } else { 1 };
    for (part, count) in
        [("Your task is still this", 1), ("Write the note.", copies), ("You must write the file note.txt", copies)]
    {
        assert_eq!((compacted.matches(part).count(), reminded.matches(part).count()), (count, count + 1), "{part}");
    }
}

pub fn a_conversation_that_no_longer_fits_begins_again(client: &str) {
    let rig = Rig::new(client, "reviewed", |call| {
        let message = "prompt is too long: 1200000 tokens > 1000000 maximum";
        json!([
            {"text": "First try.", "tools": [call.done()]},
            {"when": "First try.", "status": 400, "message": message, "times": -1},
            {"tools": [call.done()]},
        ])
    });
    rig.exits(3, &["--no-wait"]);
    rig.exits(0, &["respond", "last", "AGAIN", "--no-resume"]);
    rig.exits(3, &["resume", "last", "--no-wait"]);
    let last = rig.requests().pop().unwrap();
    assert!(last.contains("Write the draft.") && last.contains("Once more") && !last.contains("First try."));
}

/// The 429s that waiting cannot cure, each with what the run quotes of it.
fn incurable_refusals(client: &str) -> Vec<(Value, &'static str)> {
    let worded = |message| (json!({"status": 429, "message": message}), message);
    let typed = |kind, quoted| (json!({"status": 429, "error": {"type": kind}}), quoted);
    match client {
        "claude" | "pi" => {
            ["insufficient_quota", "This model is not included in your plan.", "Access has been disabled."]
                .map(worded)
                .into()
        }
        // Codex drops the text of a 429, and goes by its type.
        "codex" => vec![typed("insufficient_quota", "billing"), typed("usage_not_included", "upgrade")],
        _ => vec![worded("insufficient_quota")],
    }
}

pub fn an_expired_login_and_a_spent_account_stop_the_run_and_keep_the_conversation(client: &str) {
    let (refusals, reasons): (Vec<_>, Vec<_>) = incurable_refusals(client).into_iter().unzip();
    let has_race = matches!(client, "claude" | "pi");
    let rig = Rig::new(client, "single", |call| {
        let mut turns = vec![
            json!({"text": "Hard won.", "tools": [call.write("one.txt", "1")]}),
            json!({"status": 401, "message": "The login is no longer valid."}),
        ];
        turns.extend(refusals);
        turns.extend(
            has_race.then(|| json!({"status": 401, "message": "Another Claude Code process is refreshing it."})),
        );
        turns.push(json!({"when": "Hard won.", "tools": [call.done()]}));
        turns.into()
    });
    assert_has(&rig.exits(130, &[]).err, "sign in again, and resume");
    for reason in reasons {
        let said = rig.exits(130, &["resume", "last"]).err;
        ["waiting will not help", reason].iter().for_each(|part| assert_has(&said, part));
    }
    rig.exits(0, &["resume", "last"]);
    assert_eq!(rig.waits(), usize::from(has_race));
}

pub fn a_long_retry_after_is_waited_for(client: &str) {
    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let refusal = json!({"status": 429, "message": "Used up.", "headers": {"retry-after": 10800}, "times": -1});
    let mut rig = Rig::new(client, "single", |_| json!([refusal]));
    rig.project.set("CLAUDE_CODE_MAX_RETRIES", 10);
    rig.write("home/.pi/agent/settings.json", r#"{"defaultProvider": "mock", "defaultModel": "m1"}"#);
    let _running = rig.start(&[]);
    let (until, _) = eventually("it was parked", || rig.waits_until().into_iter().next());
    assert!((now + 10_800..now + 11_000).contains(&until), "{until} is not three hours after {now}");
    assert_eq!(rig.requests().len(), 1);
}

/// Codex and Gemini CLI do not pass the header on.
#[test]
fn opencode_waits_for_a_long_retry_after() {
    a_long_retry_after_is_waited_for("opencode");
}

pub fn a_budget_stops_at_a_model_with_no_price_until_the_settings_give_one(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        // opencode reports a call's tokens only after its tools.
        let nap = call.bash(if client == "opencode" { "true" } else { "sleep 100" });
        json!([{"when_new": "You were interrupted", "tools": [call.done()]}, {"tools": [nap]}, {"delay": 100}])
    });
    let model = if matches!(client, "pi" | "opencode") { "mock/local" } else { "local" };
    assert_has(&rig.exits(130, &["--model", model, "--budget-usd", "1"]).err, "local has no price");
    rig.write("home/work/.hypercharts/settings.json", r#"{"prices": {"local": {"input": 1000, "output": 5000}}}"#);
    rig.exits(0, &["resume", "last"]);
    let spent = rig.spent();
    assert!((spent.cost_usd - 0.2).abs() < 1e-9 && spent.unpriced_calls == 1, "{spent:?}");
}

#[test]
fn pis_cache_warming_is_counted() {
    let rig = Rig::new("pi", "single", |call| {
        let wait = call.bash("until test $(wc -l < ../../requests.jsonl) -ge 3; do sleep 0.1; done");
        json!([{"when_new": "Count.", "tools": [wait], "usage": {"input": 500_000}, "times": -1}, {"tools": [call.done()]}])
    });
    let mut models: Value = serde_json::from_str(&rig.read("home/.pi/agent/models.json")).unwrap();
    models["providers"]["mock"]["models"][0]["promptCache"] = json!({"short": 12, "long": 12});
    rig.write("home/.pi/agent/models.json", models.to_string());
    rig.write("home/.pi/agent/settings.json", r#"{"defaultProvider": "mock", "defaultModel": "m1"}"#);
    rig.exits(0, &["--idle-timeout", "60s"]);
    assert!(rig.spent().input_tokens > 1_000_000, "{:?}", rig.spent());
}
