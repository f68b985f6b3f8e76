//! The commands, from a machine that has neither the run's files nor its program.

use crate::support::*;
use hyperchart_runner::agents::EntryKind;
use test_support::eventually;

#[test]
fn stop_keeps_workers_off_until_resume() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    let pids = server.work_dir().join("pids");
    let run = cluster.submit("shell", &[&hang_once(&pids)]);
    assert_eq!(desk.json(&["stop", run.id()]).get("wasRunning"), Some(&true.into()));
    let _worker = server.worker("shell", &[]);
    let stays_stopped = |starts| {
        reaches(&cluster.submit("shell", &["command=true"]), "complete");
        assert_eq!((&*standing(&run), read(&pids).lines().count()), ("stopped", starts));
    };
    stays_stopped(0);

    desk.ok("hyperchart", &["resume", run.id(), "--detach"]);
    let has_ended = first_process(&pids);
    desk.ok("hyperchart", &["stop", run.id()]);
    assert!(has_ended());
    stays_stopped(1);
    assert!(desk.ok("hyperchart", &["resume", run.id()]).contains("shell is complete"));
}

#[test]
fn a_retry_is_journalled_by_a_worker() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    let fixed = server.work_dir().join("fixed");
    let run = cluster.submit("shell", &[&format!("command=test -e {}", fixed.display())]);
    assert!(desk.refused("hyperchart", &["retry", run.id()]).contains("has not failed"));
    let worker = server.worker("shell", &[]);
    reaches(&run, "failed");
    desk.exits(1, "hyperchart", &["retry", run.id()]);
    worker.terminate();

    std::fs::write(fixed, "").unwrap();
    desk.ok("hyperchart", &["retry", run.id(), "--detach"]);
    assert_eq!(standing(&run), "waiting for a worker");
    let _worker = server.worker("shell", &[]);
    reaches(&run, "complete");
    assert_eq!(desk.ok("hyperchart", &["log", run.id()]).matches("reopened").count(), 2);
}

#[test]
fn the_person_hears_when_the_worker_refuses_an_answer() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    let said = desk.refused("hyperchart", &["respond", run.id(), "APPROVE", "--output", r#"{"copies":13}"#]);
    assert!(said.contains("unlucky"), "{said}");
    approve(&desk, &run);
    asks(&run, "sign");
}

#[test]
fn a_run_is_forked_and_rewound_from_anywhere() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    let gate = run.summary().gates[0].to_string();
    approve(&desk, &run);
    asks(&run, "sign");

    desk.ok("hyperchart", &["fork", run.id(), "other", "--at", &gate]);
    desk.ok("hyperchart", &["respond", run.id(), "REJECT", "--branch", "other"]);
    let states = || run.branches().unwrap().iter().map(|branch| branch.state.name()).collect::<Vec<_>>();
    eventually("the fork failed", || states() == ["waiting", "failed"]);

    desk.ok("hyperchart", &["rewind", run.id(), "--at", &gate, "--after"]);
    assert_eq!(states(), ["stopped", "failed"]);
    desk.json(&[&["respond", run.id(), "--branch", "main"][..], &APPROVE].concat());
    asks(&run, "sign");
    assert_eq!(pinned(&run, "plan.md"), "draft\npublished\n");

    desk.ok("hyperchart", &["delete", run.id()]);
    for table in ["runs", "log", "documents", "objects"] {
        assert_eq!(cluster.sql(&format!("select count(*) from {table}")), "0", "{table}");
    }
}

#[test]
fn an_agent_is_steered_and_its_transcript_read() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit_by_hand("chat"));
    let _worker = server.worker("chat", &[]);
    eventually("the agent began", || run.progress().unwrap().live().count() == 1);
    let session = run.progress().unwrap().live().next().unwrap().clone();
    desk.ok("hyperchart", &["steer", run.id(), "talk", "the word"]);
    reaches(&run, "complete");
    let entries = run.transcript("main", &session.state, session.invoke_seq_id, 10, None).unwrap().entries;
    assert!(
        entries.iter().any(|entry| entry.kind == EntryKind::Text && entry.text.contains("the word")),
        "{entries:?}"
    );
}
