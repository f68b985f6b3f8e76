//! Signals and schedules of compiled charts, on machines that lack their programs.

use crate::support::*;
use test_support::{assert_has, eventually};

fn order<'a>(run: &'a str, data: &'a str) -> [&'a str; 5] {
    ["signal", run, "ORDER", "--data", data]
}

const UNLUCKY: &str = r#"{"copies":13}"#;
const TWO: &str = r#"{"copies":2}"#;

#[test]
fn the_charts_program_checks_a_payload_and_goes_on_with_the_run() {
    let machine = Cluster::new().machine();
    machine.exits(3, "printer", &["run", "--no-wait"]);
    assert_has(&machine.refused("hyperchart", &order("last", UNLUCKY)), "unlucky");
    machine.ok("hyperchart", &order("last", TWO));
    eventually("its end", || machine.json(&["status", "last"]).get("output") == Some(&2u64.into()));
}

#[test]
fn where_the_program_is_missing_a_worker_checks_a_payload_or_else_the_schema_does() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit_by_hand("printer"));
    let worker = server.worker("printer", &[]);
    reaches(&run, "waiting for a signal");
    assert_has(&desk.refused("hyperchart", &order(run.id(), UNLUCKY)), "unlucky");
    worker.terminate();

    assert_has(&desk.refused("hyperchart", &order(run.id(), "{}")), "copies");
    assert_has(&printed(&desk.exits(0, "hyperchart", &order(run.id(), TWO))), "only its schema has checked");
    assert_eq!(standing(&run), "waiting for a worker");
    let _worker = server.worker("printer", &[]);
    reaches(&run, "complete");
}

#[test]
fn a_worker_fires_a_schedule_whose_machine_is_gone() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    let trace = server.work_dir().join("trace");
    let (program, command) = (desk.program("shell"), format!("command=echo $MOOD >> {}", trace.display()));
    let add = ["schedule", "add", "often", program.to_str().unwrap(), "--cron", "* * * * * *", "--env", "MOOD=calm"];
    desk.ok("hyperchart", &[&add[..], &[&command]].concat());
    drop(desk);

    let _workers = (server.worker("hyperchart", &[]), server.worker("shell", &[]));
    eventually("two runs", || read(&trace).starts_with("calm\ncalm\n"));
    server.ok("hyperchart", &["schedule", "remove", "often"]);
}
