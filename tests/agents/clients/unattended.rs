//! What happens in hours with no person: stalls, loops, compaction, overflow, logins and limits.

use crate::rig::Rig;
use hyperchart::log::Fact;
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

pub fn a_silent_client_is_started_again(client: &str) {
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
        turns[4]["usage"] = json!({"input": 990_000});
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
    for part in ["Your task is still this", "Write the note.", "You must write the file note.txt"] {
        assert_eq!((compacted.matches(part).count(), reminded.matches(part).count()), (1, 2), "{part}");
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

pub fn an_expired_login_and_a_spent_account_stop_the_run_and_keep_the_conversation(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        json!([
            {"text": "Hard won.", "tools": [call.write("one.txt", "1")]},
            {"status": 401, "message": "The login is no longer valid."},
            {"status": 429, "message": "insufficient_quota: check your plan"},
            {"status": 401, "message": "Another Claude Code process is refreshing it."},
            {"when": "Hard won.", "tools": [call.done()]},
        ])
    });
    assert_has(&rig.exits(130, &[]).err, "sign in again, and resume");
    assert_has(&rig.exits(130, &["resume", "last"]).err, "waiting will not help");
    rig.exits(0, &["resume", "last"]);
    assert_eq!(rig.waits(), 1);
}

pub fn a_long_retry_after_is_waited_for(client: &str) {
    let now = std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let refusal = json!({"status": 429, "message": "Used up.", "headers": {"retry-after": 10800}, "times": -1});
    let mut rig = Rig::new(client, "single", |_| json!([refusal]));
    rig.project.set("CLAUDE_CODE_MAX_RETRIES", 10);
    rig.write("home/.pi/agent/settings.json", r#"{"defaultProvider": "mock", "defaultModel": "m1"}"#);
    let _running = rig.start(&[]);
    let due = |fact| if let Fact::RetryScheduled { at, parked: true, .. } = fact { Some(at / 1000) } else { None };
    let until = eventually("it was parked", || rig.facts().into_iter().find_map(due));
    assert!((now + 10_800..now + 11_000).contains(&until), "{until} is not three hours after {now}");
    assert_eq!(rig.requests().len(), 1);
}

pub fn a_budget_stops_at_a_model_with_no_price_until_the_settings_give_one(client: &str) {
    let rig = Rig::new(
        client,
        "single",
        |call| json!([{"when_new": "You were interrupted", "tools": [call.done()]}, {"tools": [call.bash("sleep 100")]}]),
    );
    let mut models: Value = serde_json::from_str(&rig.read("home/.pi/agent/models.json")).unwrap();
    models["providers"]["mock"]["models"] = json!([{"id": "local"}]);
    rig.write("home/.pi/agent/models.json", models.to_string());
    let model = if rig.is_claude { "local" } else { "mock/local" };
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
