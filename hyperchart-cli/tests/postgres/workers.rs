//! What a worker takes, and when it lets go.

use crate::proxy::Proxy;
use crate::support::*;
use rustix::process::{Pid, Signal, kill_process};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use test_support::eventually;

#[test]
fn a_run_goes_from_machine_to_machine_with_its_latest_pins() {
    let cluster = Cluster::new();
    let (first, second, desk, run) =
        (cluster.machine(), cluster.machine(), cluster.machine(), cluster.submit_by_hand("review"));
    assert_eq!(standing(&run), "waiting for a worker");
    assert!(desk.ok("hyperchart", &["status", run.id()]).contains("no worker has this revision"));

    let worker = first.worker("review", &[]);
    asks(&run, "ask");
    assert!(!run.store().is_locked().unwrap());
    assert!(desk.ok("hyperchart", &["list"]).contains("waiting for a person"));
    worker.terminate();

    let worker = second.worker("review", &[]);
    assert_eq!(approve(&desk, &run).get("recorded"), Some(&true.into()));
    asks(&run, "sign");
    worker.terminate();
    let files = second.json(&["status", run.id()]).get("workDir").unwrap().to_text();
    assert_eq!([read(format!("{files}/plan.md")), read(format!("{files}/scratch.txt"))], ["draft\npublished\n", ""]);

    // With no worker alive the answer is kept, and the first machine still has the draft.
    assert_eq!(desk.json(&["respond", run.id(), "SIGNED"]).get("recorded"), Some(&false.into()));
    let _worker = first.worker("review", &[]);
    reaches(&run, "complete");
    assert_eq!(pinned(&run, "sent.md"), "draft\npublished\n");
}

#[test]
fn a_timer_holds_no_worker_and_wakes_another() {
    let cluster = Cluster::new();
    let (first, second) = (cluster.machine(), cluster.machine());
    let run = cluster.submit("sleeper", &[&format!("command=! mkdir {}/tried", first.work_dir().display())]);
    let worker = first.worker("sleeper", &[]);
    worker.says("waiting, at most until");
    worker.terminate();
    assert!(matches!(&*standing(&run), "waiting for a timer" | "waiting for a worker"));
    let _worker = second.worker("sleeper", &[]);
    reaches(&run, "complete");
}

#[test]
fn a_worker_drives_no_more_than_its_limit() {
    let cluster = Cluster::new();
    let machine = cluster.machine();
    let (began, go) = (machine.work_dir().join("began"), machine.work_dir().join("go"));
    let command = format!("command=echo >> {}; until [ -e {} ]; do sleep 0.1; done", began.display(), go.display());
    let runs: Vec<_> = (0..3).map(|_| cluster.submit("shell", &[&command])).collect();
    let _worker = machine.worker("shell", &["--max-runs", "2"]);
    eventually("two began", || read(&began).len() == 2);
    assert_eq!(runs.iter().map(standing).collect::<Vec<_>>(), ["running", "running", "waiting for a worker"]);
    std::fs::write(go, "").unwrap();
    runs.iter().for_each(|run| reaches(run, "complete"));
}

#[test]
fn sigterm_ends_the_actions_and_hands_the_run_back() {
    // No lease lapses within this test.
    let cluster = Cluster::with("lease=3600");
    let (first, second) = (cluster.machine(), cluster.machine());
    let pids = first.work_dir().join("pids");
    let (run, leaving) = (cluster.submit("shell", &[&hang_once(&pids)]), first.worker("shell", &[]));
    let (has_ended, _staying) = (first_process(&pids), second.worker("shell", &[]));
    leaving.terminate();
    assert!(has_ended());
    reaches(&run, "complete");
}

#[test]
fn sigterm_to_every_process_of_a_worker_fails_no_step() {
    let cluster = Cluster::with("lease=3600");
    let machine = cluster.machine();
    let (pids, keeper) = (machine.work_dir().join("pids"), machine.work_dir().join("keeper"));
    let command = hang_once(&pids).replace("command=", &format!("command=echo $PPID > {}; ", keeper.display()));
    let (run, leaving) = (cluster.submit("shell", &[&command]), machine.worker("shell", &[]));
    let has_ended = first_process(&pids);
    // As a service manager does, with the worker the last to hear of it.
    for file in [keeper, pids] {
        kill_process(Pid::from_raw(read(file).trim().parse().unwrap()).unwrap(), Signal::TERM).unwrap();
    }
    eventually("its action ended", has_ended);
    leaving.terminate();
    assert_eq!(standing(&run), "waiting for a worker");
    let _worker = machine.worker("shell", &[]);
    reaches(&run, "complete");
}

#[test]
fn a_frozen_workers_actions_end_and_it_writes_nothing_when_it_wakes() {
    let cluster = Cluster::with("lease=5");
    let (first, second) = (cluster.machine(), cluster.machine());
    let pids = first.work_dir().join("pids");
    let (run, frozen) = (cluster.submit("shell", &[&hang_once(&pids)]), first.worker("shell", &[]));
    let has_ended = first_process(&pids);
    frozen.signal(Signal::STOP);
    eventually("its action ended", has_ended);
    let heir = second.worker("shell", &[]);
    heir.says("complete");
    heir.terminate();
    let before = (log_of(&run), documents(&run, ""));

    frozen.signal(Signal::CONT);
    frozen.says("has lapsed");
    assert_eq!((log_of(&run), documents(&run, "")), before);
    reaches(&cluster.submit("shell", &["command=true"]), "complete");
}

#[test]
fn a_worker_that_is_cut_off_ends_its_actions_by_itself() {
    let cluster = Cluster::with("lease=5");
    let (mut machine, proxy);
    machine = cluster.machine();
    (proxy, machine.url) = Proxy::before(&cluster.url);
    let pids = machine.work_dir().join("pids");
    let (run, _worker) = (cluster.submit("shell", &[&hang_once(&pids)]), machine.worker("shell", &[]));
    let has_ended = first_process(&pids);
    proxy.is_cut.store(true, SeqCst);
    eventually("its action ended", has_ended);
    proxy.is_cut.store(false, SeqCst);
    reaches(&run, "complete");
}

#[test]
fn a_run_whose_process_was_killed_on_this_machine_is_free_at_once() {
    let cluster = Cluster::with("lease=3600");
    let machine = cluster.machine();
    let pids = machine.work_dir().join("pids");
    let killed = machine.spawn(machine.command("shell", &[&hang_once(&pids)]));
    let has_ended = first_process(&pids);
    assert!(machine.refused("shell", &["resume", "last"]).contains("another process"));
    drop(killed);
    machine.ok("shell", &["resume", "last"]);
    assert!(has_ended());
}

#[test]
fn hyperchart_works_on_chart_json_and_starts_a_worker_for_each_program() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.machine(), cluster.machine());
    std::fs::write(desk.work_dir().join("chart.json"), desk.ok("shell", &["describe"])).unwrap();
    desk.ok("hyperchart", &["run", "chart.json", "command=true", "--detach"]);
    drop(desk);
    let (loaded, compiled) = (cluster.runner().find("last").unwrap(), cluster.submit("shell", &["command=true"]));
    let unknown = cluster.submit("review", &[]);
    let worker = server.worker("hyperchart", &[server.program("shell").to_str().unwrap()]);
    reaches(&loaded, "complete");
    reaches(&compiled, "complete");
    assert_eq!(standing(&unknown), "waiting for a worker");
    worker.terminate();
    let later = cluster.submit("shell", &["command=true"]);
    assert!(later.summary().waiting.unwrap().problem.is_some());
}

#[test]
fn one_worker_in_a_program_of_ones_own_has_several_charts() {
    let cluster = Cluster::new();
    let (shell, review) = (cluster.submit("shell", &["command=true"]), cluster.submit("review", &[]));
    let worker = hyperchart_runner::Worker::new(cluster.connect());
    let worker = worker.chart::<crate::charts::Shell>().chart::<crate::charts::Review>();
    let done = async {
        // The store is used from inside the runtime that it must not depend on.
        while standing(&shell) != "complete" || standing(&review) != "waiting for a person" {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime
        .block_on(async { tokio::time::timeout(Duration::from_secs(180), worker.run_until(done)).await })
        .unwrap()
        .unwrap();
    assert_eq!(pinned(&review, "plan.md"), "draft\n");
}

#[test]
fn a_killed_workers_run_is_freed_only_once_its_actions_have_ended() {
    let cluster = Cluster::with("lease=3600");
    let machine = cluster.machine();
    let pids = machine.work_dir().join("pids");
    let command = format!("command=trap 'sleep 1; exit' TERM; echo $$ > {}; sleep 600 & wait", pids.display());
    let (run, worker) = (cluster.submit("shell", &[&command]), machine.worker("shell", &[]));
    let has_ended = first_process(&pids);
    drop(worker);
    machine.ok("hyperchart", &["list"]);
    assert!(has_ended() && !run.store().is_locked().unwrap());
}
