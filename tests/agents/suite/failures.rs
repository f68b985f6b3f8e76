//! What follows each kind of failure.

use crate::{Heard, always_done, done, scripted};
use agent_project::items;
use serde_json::json;
use std::time::{SystemTime, UNIX_EPOCH};
use test_support::{assert_has, eventually};

#[test]
fn twenty_items_that_all_get_429_wait_and_go_on_without_spending_guard_retries() {
    let refused = json!({"when": "Do item", "times": 20, "steps": [{"error": "slow down", "status": 429}]});
    let project = scripted("wide", json!([refused, always_done()]));
    project.exits(0, &[&items(20)]);
    assert_eq!((project.waits(), Heard::all(&project).len()), (20, 40));
}

#[test]
fn a_usage_limit_parks_the_run_across_restarts_and_status_shows_the_time() {
    let lifts = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 5 * 3600;
    let steps = json!([{"limit_lifts": lifts}, {"error": "You've hit your 5-hour limit", "status": 429}]);
    let project = scripted("wide", json!([{"steps": steps}, always_done()]));
    let running = project.start(&[&items(3), "--max-agents", "1"]);
    eventually("every item was parked", || (project.waits() == 3).then_some(()));
    drop(running);

    project.exits(0, &["resume", "last", "--detach"]);
    let status = project.exits(0, &["status", "last", "--json"]).json();
    let shown = project.exits(0, &["status", "last"]).out;
    project.exits(0, &["stop", "last"]);
    assert_has(&status["pending"][2].to_string(), &(lifts * 1000).to_string());
    assert_has(&shown, "You've hit your 5-hour limit");
    assert_has(&shown, &format!("{:02}:{:02}", lifts / 3600 % 24, lifts / 60 % 60));
    assert_eq!((project.waits(), Heard::all(&project).len()), (3, 1), "only one client had to find out");
}

#[test]
fn a_parked_agent_goes_on_with_its_conversation_once_the_limit_lifts() {
    let refused = json!({"steps": [{"error": "Usage limit reached. Try again in 3s."}]});
    let project = scripted("single", json!([refused, always_done()]));
    project.exits(0, &[]);
    let heard = Heard::all(&project);
    assert!(project.waits() == 1 && heard[1].continues(&heard[0]));
}

#[test]
fn a_success_that_is_flagged_as_an_error_fails_with_the_real_text() {
    let project = scripted("single", json!([{"steps": [{"error": "Credit balance is too low", "status": 400}]}]));
    assert_has(&project.exits(1, &[]).err, "failed at `work`: Credit balance is too low");
    assert_eq!(Heard::all(&project).len(), 1);
}

#[test]
fn an_outage_is_waited_out_three_times_and_then_fails_with_the_real_text() {
    let project = scripted("single", json!([{"times": 100, "steps": [{"error": "it is down", "status": 500}]}]));
    assert_has(&project.exits(1, &[]).err, "failed at `work`: it is down");
    assert_eq!(project.waits(), 3);
}

#[test]
fn a_client_that_crashes_is_resumed() {
    let project = scripted("single", json!([{"steps": [{"say": "Hm."}, {"crash": "oops"}]}, {"steps": [done()]}]));
    project.exits(0, &[]);
    let heard = Heard::all(&project);
    assert!(heard[1].continues(&heard[0]));
}

#[test]
fn a_client_that_keeps_crashing_fails_with_its_stderr() {
    let project = scripted("single", json!([{"times": 100, "steps": [{"crash": "out of memory"}]}]));
    assert_has(&project.exits(1, &[]).err, "claude ended unexpectedly (exit 1): out of memory");
    assert_eq!(Heard::all(&project).len(), 4);
}

#[test]
fn a_process_that_a_driver_drops_is_gone_before_the_next_attempt() {
    let project = agent_project::Project::new("careless-driver");
    assert_has(&project.exits(0, &[]).out, "gave up");
    assert_eq!(std::fs::read_to_string(project.path("home/work/trace")).unwrap(), "begin\nend\nbegin\nend\n");
}
