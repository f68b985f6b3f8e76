//! Agents with nobody there: notices of their waits and their budget, and `transcript`.

use crate::{done, scripted};
use agent_project::{Project, json_lines};
use serde_json::{Value, json};
use std::time::UNIX_EPOCH;
use test_support::{assert_has, eventually};

fn with_notifier(project: Project) -> Project {
    project.write("state/hypercharts/settings.json", json!({"notify": ["sh", "-c", "cat >> notices"]}).to_string());
    project
}

fn first_notice(project: &Project) -> Value {
    eventually("a notice", || json_lines(&project.path("state/hypercharts/notices")).into_iter().next())
}

#[test]
fn a_person_is_told_of_a_long_wait_for_a_usage_limit_and_not_of_a_short_one() {
    let lifts = UNIX_EPOCH.elapsed().unwrap().as_secs() + 5 * 3600;
    let short = json!({"steps": [{"error": "Usage limit reached. Try again in 1s."}]});
    let long = json!({"steps": [{"limit_lifts": lifts}, {"error": "You've hit your 5-hour limit", "status": 429}]});
    let project = with_notifier(scripted("single", json!([short, long])));
    let _running = project.start(&[]);
    let notice = first_notice(&project);
    assert_eq!(notice["kind"], "parked");
    assert_has(notice["text"].as_str().unwrap(), "5-hour limit");
}

#[test]
fn a_run_that_its_budget_stops_says_so_and_no_signal_resumes_it() {
    let costly = json!({"steps": [{"cost": 0.6}, {"call_ends": true}, {"wait": true}, done()]});
    let project = with_notifier(scripted("listener", json!([costly])));
    project.exits(3, &["--budget-usd", "0.5", "--no-wait"]);
    project.exits(0, &["signal", "last", "TASK", "--data", r#""Count.""#]);
    let notice = first_notice(&project);
    assert_eq!(notice["kind"], "stopped");
    assert_has(notice["text"].as_str().unwrap(), "budget");

    eventually("its runner has left", || {
        project.exits(0, &["status", "last", "--json"]).json()["stopCause"] == "byItself"
    });
    assert_eq!(project.exits(0, &["signal", "last", "STOP", "--json"]).json()["running"], false);
}

#[test]
fn a_transcript_is_followed_until_its_agent_is_done() {
    let project = scripted("single", json!([{"steps": [{"wait": true}, done()]}]));
    let running = project.start(&["task=Count the sheep."]);
    project.in_tools(1);
    let following = project.start(&["transcript", "last", "work", "--follow"]);
    project.exits(0, &["steer", "last", "work", "Skip the black one."]);
    running.exits(0);
    let followed = following.exits(0).out;
    ["Count the sheep.", "Wait", "Skip the black one."].iter().for_each(|part| assert_has(&followed, part));

    assert!(project.exits(0, &["transcript", "last", "work", "--json"]).json().as_array().unwrap().len() >= 3);
    assert_has(&project.exits(2, &["transcript", "last", "done"]).err, "choose one of work");
}
