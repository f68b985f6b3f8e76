//! Workers that have different revisions of one chart.

use crate::support::*;

#[test]
fn a_run_moves_only_to_a_newer_revision_and_only_once_its_own_has_no_worker() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let (old, new) = (server.worker("review", &[]), server.worker("reworded", &[]));
    asks(&run, "ask");
    let edits = || run.store().list("chart-revisions").unwrap().len();
    // Nor does a program of another revision change the run by answering it.
    desk.ok("reworded", &[&["respond", run.id()][..], &APPROVE].concat());
    asks(&run, "sign");
    assert!(edits() == 0 && !new.said().contains(run.id()));

    old.terminate();
    let gate = cluster.submit("review", &[]);
    asks(&gate, "ask");
    assert_eq!(gate.follow("main", None).unwrap().gates()[0].prompt, "Shall it be published?");
    new.terminate();

    let old = server.worker("review", &[]);
    assert_eq!(approve(&desk, &gate).get("recorded"), Some(&false.into()));
    desk.ok("hyperchart", &["respond", run.id(), "SIGNED"]);
    reaches(&run, "complete");
    assert!(standing(&gate) == "waiting for a worker" && !old.said().contains(gate.id()));
}

#[test]
fn a_worker_whose_chart_does_not_fit_tries_once_and_says_why() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let old = server.worker("review", &[]);
    asks(&run, "ask");
    old.terminate();
    let misfit = server.worker("reshaped", &[]);
    assert_eq!(approve(&desk, &run).get("recorded"), Some(&false.into()));
    assert!(desk.ok("hyperchart", &["status", run.id()]).contains("the chart has changed so that"));

    asks(&cluster.submit("reshaped", &[]), "ask");
    let _old = server.worker("review", &[]);
    asks(&run, "sign");
    assert_eq!(misfit.said().matches("left to other workers").count(), 1);
}
