//! What Claude Code can do and Pi cannot: background tasks and subagents.

use crate::rig::Rig;
use serde_json::{Value, json};
use test_support::assert_has;

/// A rig whose agent first hands the task "Look around." to a subagent.
fn delegating(turns: Value) -> Rig {
    let input = json!({"description": "Look", "prompt": "Look around.", "subagent_type": "general-purpose"});
    let mut script = vec![json!({"when": "Help.", "tools": [{"name": "Agent", "input": input}]})];
    script.extend_from_slice(turns.as_array().unwrap());
    let rig = Rig::new("claude", "profiled", |_| script.into());
    rig.write("home/.agents/helper.md", "---\ntools: Read, Task\n---\nYou help.");
    rig
}

fn finish(by: &str) -> Value {
    json!({"name": "finish", "input": {"event": "DONE", "output": by}})
}

#[test]
fn no_work_can_be_left_to_run_after_the_turn() {
    let rig = Rig::new("claude", "profiled", |call| json!([{"tools": [call.done()]}]));
    rig.write("home/.agents/helper.md", "---\ntools: Bash, Task\n---\nYou help.");
    rig.exits(3, &["--no-wait"]);
    let request: Value = serde_json::from_str(&rig.requests()[0]).unwrap();
    for name in ["Bash", "Agent"] {
        let tool = request["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == name).unwrap();
        assert_eq!(tool["input_schema"]["properties"].get("run_in_background"), None, "{name}");
    }
}

#[test]
fn a_subagent_cannot_answer_for_the_state() {
    let rig = delegating(json!([
        {"when": "Help.", "when_new": "It is all there.", "tools": [finish("the agent")]},
        {"when": "Help.", "text": "Waiting.", "times": -1},
        {"when_new": "Look around.", "tools": [finish("the subagent")]},
        {"text": "It is all there."},
    ]));
    rig.exits(3, &["--no-wait"]);
    assert_eq!(rig.exits(0, &["status", "last", "--json"]).json()["results"]["work"], "the agent");
    rig.assert_spent_on(4);
}

#[test]
fn the_budget_stops_a_subagent() {
    let read = json!({"name": "Read", "input": {"file_path": "absent.txt"}});
    let rig = delegating(json!([
        {"when": "Help.", "tools": [finish("the agent")]},
        {"tools": [read], "times": 100},
        {"text": "It is not there."},
    ]));
    assert_has(&rig.exits(130, &["--budget-usd", "0.002", "--no-wait"]).err, "of its budget");
}

#[test]
fn only_the_listed_subagents_are_started() {
    let rig = delegating(json!([{"when_new": "may be started: Explore, Plan", "tools": [finish("the agent")]}]));
    rig.write("home/.agents/helper.md", "---\ntools: Read, Agent(Explore, Plan)\n---\nYou help.");
    rig.exits(3, &["--no-wait"]);
    rig.assert_spent_on(2);
}
