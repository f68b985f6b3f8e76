//! Spending, the budget, and the cap on agents at once.

use crate::{Heard, done, scripted};
use agent_project::items;
use serde_json::json;
use test_support::assert_has;

#[test]
fn spend_is_counted_once_across_restarts_and_an_unpriced_call_stops_the_run() {
    let costing = |usd: f64, times: u64| json!({"times": times, "steps": [{"cost": usd}, done()]});
    let project = scripted("wide", json!([costing(0.0, 1), costing(0.4, 100)]));
    let stopped = project.exits(130, &[&items(6), "--max-agents", "1", "--budget-usd", "1"]);
    assert_has(&stopped.err, "has no price, so the budget cannot be kept");
    assert_eq!(Heard::all(&project).len(), 1);

    let stopped = project.exits(130, &["resume", "last"]);
    assert_has(&stopped.err, "it has spent $1.2000 of its budget of $1");
    assert_eq!(Heard::all(&project).len(), 4);

    project.exits(130, &["resume", "last"]);
    assert_eq!(Heard::all(&project).len(), 4, "a run that is over its budget starts no agent");

    project.exits(0, &["resume", "last", "--budget-usd", "10"]);
    let status = project.exits(0, &["status", "last"]).out;
    assert_has(&status, "spent: $2.0000 and 1 unpriced call, 600 tokens in");
    assert_has(&status, ".work: $0.4000, 100 tokens in");
    assert_eq!(Heard::all(&project).len(), 6, "no finished work was done again");
}

#[test]
fn the_budget_stops_an_agent_in_mid_turn_and_counts_rewound_history() {
    let long_turn = json!({"times": 2, "steps": [{"cost": 0.6}, {"call_ends": true}, {"wait": true}, done()]});
    let project = scripted("single", json!([long_turn]));
    project.exits(130, &["--budget-usd", "0.5"]);
    project.exits(0, &["rewind", "last", "--state", "work"]);
    assert_has(&project.exits(130, &["resume", "last", "--budget-usd", "1"]).err, "it has spent $1.2000");
    assert_eq!(project.spent().input_tokens, 200);
    assert_has(
        &project.exits(0, &["status", "last"]).out,
        "spent: $1.2000, 200 tokens in, 0 out (this branch: $0.6000)",
    );
    assert_has(&project.exits(0, &["list", "--json"]).out, r#""costUsd":1.2,"branchCostUsd":0.6"#);
}

#[test]
fn a_large_map_runs_eight_agents_at_once() {
    let project = scripted("wide", json!([{"times": 100, "steps": [{"wait": true}]}]));
    let running = project.start(&[&items(30)]);
    project.in_tools(8);
    project.exits(0, &["stop", "last"]);
    running.exits(130);
    assert_eq!(Heard::all(&project).len(), 8);
}

#[cfg(target_os = "linux")]
#[test]
fn sixty_four_sessions_that_stream_as_fast_as_they_can_keep_the_runners_data_under_20_mb() {
    let mut project = scripted("crowd", json!([{"times": 64, "steps": [{"meet": 64}, {"flood_ms": 2000}, done()]}]));
    // Each core's thread adds memory of its own, however many sessions there are.
    project.set("TOKIO_WORKER_THREADS", 4);
    let running = project.start(&[&items(64)]);
    let is_gate = |fact: &hyperchart::log::Fact| fact.state().is_some_and(|state| state.as_str() == "review");
    test_support::eventually("every agent finished", || project.facts().iter().any(is_gate).then_some(()));
    let status = std::fs::read_to_string(format!("/proc/{}/status", running.0.as_ref().unwrap().id())).unwrap();
    let kilobytes =
        |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    // The pages of the program itself, which is not optimized here, are 30 MB and more.
    let peak = kilobytes("VmHWM:").unwrap() - kilobytes("RssFile:").unwrap();
    assert!(peak < 20_000, "{peak} kB");
}
