//! What wakes a coding agent's conversation when workers drive its runs.

use crate::support::Cluster;
use serde_json::json;
use test_support::hosts::{Client, Project, UNTIL_GO, args, facts};

const ME: &str = "me";

#[test]
fn a_gate_and_an_ending_on_a_worker_each_wake_the_owner_once() {
    let cluster = Cluster::new();
    let (project, server) = (Project::with_store(&cluster.url), cluster.machine());
    let (mut client, _worker) = (Client::new(&project, Some(ME)), server.worker("hyperchart", &[]));
    let run = client.start(args(UNTIL_GO, "Ship it?", "true"));
    let waiter = project.turn_ends(ME).keeps_waiting();
    project.write("work/go", "");
    let notice = waiter.notice();
    let gate = facts(&notice).remove(0);
    assert_eq!((&gate["runId"], &gate["prompt"]), (&json!(run), &json!("Ship it?")));
    assert!(project.greeting("another").contains(&run));
    // A host that starts again never showed it.
    assert_eq!(project.host_starts(ME).notice(), notice);

    let waiter = project.turn_ends(ME).keeps_waiting();
    project.approve(&run);
    assert_eq!(facts(&waiter.notice())[0]["state"], "complete");
    project.turn_ends(ME).ends_in_silence();
}

#[test]
fn a_run_that_no_worker_can_take_is_reported_and_its_gate_follows() {
    let cluster = Cluster::new();
    let (project, server) = (Project::with_store(&cluster.url), cluster.machine());
    let run = Client::new(&project, Some(ME)).start(args("true", "Ship it?", "true"));
    let notice = project.turn_ends(ME).notice();
    assert!(notice.contains("A run has no worker") && notice.contains(&run), "{notice}");

    let waiter = project.turn_ends(ME).keeps_waiting();
    let _worker = server.worker("hyperchart", &[]);
    assert_eq!(facts(&waiter.notice())[0]["prompt"], "Ship it?");
}
