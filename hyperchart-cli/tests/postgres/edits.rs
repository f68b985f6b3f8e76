//! Files that a person has, on another machine than the one that runs the chart.

use crate::support::*;
use hyperchart_runner::Run;
use std::fs;
use std::time::{Duration, SystemTime};
use test_support::eventually;

fn edit(desk: &Machine, file: &str) {
    // An edit is known by its time, and a file system's clock is coarse.
    let (path, began) = (desk.work_dir().join(file), SystemTime::now() + Duration::from_millis(2));
    test_support::eventually("the clock to move on", || {
        fs::write(&path, "edited\n").unwrap();
        path.metadata().unwrap().modified().unwrap() > began
    });
}

#[test]
fn an_edit_is_kept_with_the_answer_though_another_machine_goes_on() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    desk.exits(3, "review", &["--no-wait"]);
    let (run, _worker) = (cluster.runner().find("last").unwrap(), server.worker("review", &[]));
    assert_eq!(standing(&run), "stopped");
    edit(&desk, "plan.md");
    approve(&desk, &run);
    asks(&run, "sign");
    assert_eq!(pinned(&run, "plan.md"), "edited\npublished\n");
}

/// Leaves a run to the workers from `desk`, whose directory they do not have.
fn submit_from(cluster: &Cluster, desk: &Machine, server: &Machine, args: &[&str], state: &str) -> (Run, Process) {
    let run = cluster.runner().find(desk.ok(args[0], &[&["run", "--detach"], &args[1..]].concat()).trim()).unwrap();
    let away = desk.root.path().join("away");
    fs::rename(desk.work_dir(), &away).unwrap();
    let worker = server.worker(args[0], &[]);
    eventually("it asked", || run.summary().place.is_some_and(|place| place.as_str() == state));
    fs::rename(away, desk.work_dir()).unwrap();
    (run, worker)
}

#[test]
fn one_runs_file_is_not_taken_for_an_edit_to_anothers() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    let runs = ["first", "second", "third"].map(|word| {
        let (run, worker) =
            submit_from(&cluster, &desk, &server, &["maker", &format!("command=echo {word} > made")], "ask");
        asks(&run, "ask");
        worker.terminate();
        run
    });
    let answer = |run: &Run| printed(&desk.exits(0, "hyperchart", &["respond", run.id(), "YES", "--no-resume"]));
    answer(&runs[0]);
    edit(&desk, "made");
    answer(&runs[1]);
    assert!(answer(&runs[2]).contains("what was there is saved as"));
    assert_eq!(runs.map(|run| pinned(&run, "made")), ["first\n", "edited\n", "third\n"]);
}

#[test]
fn an_edit_reaches_the_worker_that_holds_the_run() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    let (run, worker) = submit_from(&cluster, &desk, &server, &["busy"], "both.asking.ask");
    assert!(run.store().is_locked().unwrap());
    edit(&desk, "plan.md");
    desk.ok("hyperchart", &["respond", run.id(), "YES"]);
    assert_eq!(pinned(&run, "plan.md"), "edited\n");
    worker.terminate();
}

#[test]
fn moving_a_complete_run_leaves_a_persons_files_alone() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    let (run, worker) = submit_from(&cluster, &desk, &server, &["maker", "command=echo made > made"], "ask");
    asks(&run, "ask");
    let away = desk.root.path().join("away");
    fs::rename(desk.work_dir(), &away).unwrap();
    server.ok("hyperchart", &["respond", run.id(), "YES"]);
    reaches(&run, "complete");
    worker.terminate();
    fs::rename(away, desk.work_dir()).unwrap();
    fs::write(desk.work_dir().join("made"), "mine").unwrap();
    desk.ok("hyperchart", &["move", run.id(), "--to", "files"]);
    assert_eq!(read(desk.work_dir().join("made")), "mine");
}
