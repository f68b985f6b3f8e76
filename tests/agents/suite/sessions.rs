//! Transcripts, progress and steering.

use crate::{Heard, always_done, done, scripted};
use agent_project::items;
use hyperchart::log::{Fact, MAIN};
use hyperchart_runner::agents::{EntryKind, SessionStatus};
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

#[test]
fn a_line_of_20_mb_is_read_and_only_its_display_is_shortened() {
    let project = scripted("single", json!([{"steps": [{"big_result": 20_000_000}, done()]}]));
    project.exits(0, &[]);
    let shown = project.transcript("work").remove(1);
    assert!(shown.shortened && shown.tool.unwrap().result.unwrap().len() < 10_000);
    let whole = project.run().transcript_entry(MAIN, &"work".into(), 2, 1).unwrap().unwrap();
    assert!(whole.tool.unwrap().result.unwrap() == "é".repeat(10_000_000));
}

#[test]
fn a_long_transcript_is_read_from_its_end_a_page_at_a_time() {
    let calls = (0..150).map(|_| json!({"big_result": 6000})).chain([done()]);
    let project = scripted("single", json!([{"steps": Value::from_iter(calls)}]));
    project.exits(0, &[]);
    let (run, mut before, mut pages) = (project.run(), None, Vec::new());
    while pages.is_empty() || before.is_some() {
        let page = run.transcript(MAIN, &"work".into(), 2, 60, before).unwrap();
        assert!(page.entries.iter().flat_map(|entry| &entry.tool).all(|call| call.result.is_some()));
        pages.push((page.entries[0].index, page.entries.len()));
        before = page.earlier;
    }
    assert_eq!(pages, [(92, 60), (32, 60), (0, 32)]);
}

#[test]
fn progress_is_keyed_by_visit_and_written_at_most_four_times_a_second() {
    let project = scripted("single", json!([{"steps": [{"flood_ms": 1500}, {"wait": true}, {"cost": 0.5}, done()]}]));
    let (running, mut writes) = (project.start(&[]), vec![0]);
    let key = "main:single:work:agent:invoke:2";
    eventually("the flood ended", || {
        let file = std::fs::read(project.run().dir().join("sessions/progress.json")).ok()?;
        let progress: Value = serde_json::from_slice(&file).unwrap();
        writes.push(progress["updatedAt"].as_u64().unwrap());
        assert!(file.len() < 4000);
        (progress["sessions"][key]["currentTool"] == "Wait").then_some(())
    });
    project.exits(0, &["steer", "last", "single:work:agent", "Go on."]);
    running.exits(0);
    let progress = project.run().progress().unwrap();
    writes.push(progress.updated_at);
    writes.dedup();
    assert!(writes.windows(2).all(|pair| pair[1] - pair[0] >= 249), "{writes:?}");
    let session = &progress.sessions[key];
    assert_eq!((session.status, session.tool_count, session.usage.cost_usd), (SessionStatus::Completed, 2, 0.5));
}

#[test]
fn steering_reaches_exactly_one_live_session_or_says_why_not() {
    let project = scripted("wide", json!([{"times": 2, "steps": [{"wait": true}, done()]}]));
    let running = project.start(&[&items(2)]);
    project.in_tools(2);
    let steer = |code, state, message| project.exits(code, &["steer", "last", state, message]).err;
    assert_has(&steer(2, "each.work", "Hi"), "name one of each#0.work, each#1.work");
    assert_has(&steer(2, "other", "Hi"), "at work now: each#0.work, each#1.work");
    assert_has(&steer(2, "each#0.work", " "), "the message is empty");
    steer(0, "each#1.work", "-- for the second");
    eventually("one agent was left", || (project.run().progress().unwrap().live().count() == 1).then_some(()));
    steer(0, "each.work", "for the first");
    running.exits(0);
    assert_has(&steer(2, "each#0.work", "Hi"), "is not running");
    for (state, message) in [("each#0.work", "for the first"), ("each#1.work", "-- for the second")] {
        let steers = project.transcript(state).into_iter().filter(|entry| entry.kind == EntryKind::Steer);
        assert_eq!(steers.map(|entry| entry.text).collect::<Vec<_>>(), [message]);
    }
    assert_eq!(Heard::all(&project).len(), 4);
}

#[test]
fn steering_stays_on_its_own_branch() {
    let project = scripted("single", json!([{"times": 3, "steps": [{"wait": true}, done()]}]));
    let running = project.start(&[]);
    project.in_tools(1);
    drop(running);
    project.exits(0, &["fork", "last", "other", "--at", "2"]);
    let _running = project.start(&["resume", "last", "--branch", "main", "--branch", "other"]);
    project.in_tools(2);
    project.exits(0, &["steer", "last", "work", "Only you.", "--branch", "other"]);
    eventually("one finished", || project.facts().iter().any(|it| matches!(it, Fact::Completed { .. })).then_some(()));
    let live = |branch| project.run().session_progress(branch, &"work".into(), 2).unwrap().unwrap().status.is_live();
    eventually("the fork's session ended", || (!live("other")).then_some(()));
    assert!(live(MAIN) && project.text(EntryKind::Steer).is_empty());
}

#[test]
fn no_key_reaches_the_run_directory_and_nothing_of_a_parent_agent_reaches_the_client() {
    const KEY: &str = "sk-test-0123456789abcdef";
    let leak = json!({"finish": {"event": "DONE", "output": {"n": 1, "key": KEY}}});
    let steps = json!([{"say": format!("It is {KEY}")}, {"write": KEY}, leak, {"error": format!("401 bad key {KEY}")}]);
    let mut project = scripted("single", json!([{"steps": steps}, always_done()]));
    project.set("VENDOR_API_KEY", KEY);
    project.set("CLAUDECODE", "1");
    assert_has(&project.exits(130, &[]).err, "401 bad key [VENDOR_API_KEY]");
    assert_has(&project.results("finish")[0].0, "holds the secret in $VENDOR_API_KEY");
    project.assert_run_lacks(&KEY[..8]);
    let env = Heard::all(&project)[0].0["env"].to_string();
    assert!(env.contains(KEY) && !env.contains("CLAUDECODE"));
}
