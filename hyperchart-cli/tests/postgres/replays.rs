//! What is not replayed. Each test damages the start of a log, which only a replay would notice.

use crate::support::*;
use hyperchart_runner::run::Summary;

hyperchart::chart! {
    chart Rounds(padding: String) {
        user first { prompt: "One?", on ONE => pause }
        script pause { run: ["true"], on DONE => second }
        user second { prompt: "Two?", after 1s => last, on TWO => last }
        script last { run: ["true"], on DONE => done }
        final done;
    }
}

const FLIP_A_BYTE: &str = "update log set bytes = set_byte(bytes, 20, get_byte(bytes, 20) # 1) where start = 0";

#[test]
fn runs_that_are_over_are_listed_as_a_replay_would_list_them_without_their_logs() {
    let cluster = Cluster::new();
    let server = cluster.machine();
    let runs = ["command=true", "command=false"].map(|command| cluster.submit("shell", &[command]));
    let worker = server.worker("shell", &[]);
    reaches(&runs[0], "complete");
    reaches(&runs[1], "failed");
    worker.terminate();
    let json = |summaries: &[Summary]| hyperchart::Value::encode(&summaries).unwrap();
    let replayed = json(&runs.each_ref().map(|run| run.summary()));

    cluster.sql(FLIP_A_BYTE);
    assert_eq!(standing(&runs[0]), "damaged");
    assert_eq!(json(&Summary::of_all(&runs).unwrap()), replayed);
    cluster.sql(FLIP_A_BYTE);

    server.ok("shell", &["rewind", runs[0].id(), "--at", "2"]);
    server.ok("shell", &["retry", runs[1].id(), "--detach"]);
    let states: Vec<_> = Summary::of_all(&runs).unwrap().iter().map(|summary| summary.state.name()).collect();
    assert_eq!(states, ["stopped", "waiting"]);
}

#[test]
fn a_worker_that_takes_a_long_run_again_reads_only_what_is_new() {
    let cluster = Cluster::new();
    let server = cluster.machine().with_project::<Rounds>();
    let id = server.ok("hyperchart", &["run", "../chart.json", "--detach", &format!("padding={}", "x".repeat(70_000))]);
    let run = cluster.runner().find(id.trim()).unwrap();
    let worker = server.worker("hyperchart", &[]);
    asks(&run, "first");

    // After a rewind it must not go on from what it remembers.
    server.ok("hyperchart", &["respond", run.id(), "ONE"]);
    reaches(&run, "complete");
    server.ok("hyperchart", &["rewind", run.id(), "--state", "first"]);
    server.ok("hyperchart", &["resume", run.id(), "--detach"]);
    asks(&run, "first");

    cluster.sql(FLIP_A_BYTE);
    let claims = || worker.said().matches("waiting for a person").count();
    let before = claims();
    run.store().queue().unwrap().call().unwrap();
    test_support::eventually("it took the run again", || claims() > before);
    assert_eq!(standing(&run), "damaged");
}
