//! The database crashes, and workers are killed and frozen.

use crate::support::*;
use hyperchart::log::Fact;
use hyperchart_runner::Run;
use rustix::process::Signal;
use std::collections::HashMap;
use test_support::eventually;

#[test]
fn an_action_that_ends_while_the_database_is_down_is_recorded_and_not_repeated() {
    let cluster = Cluster::with("lease=120");
    let machine = cluster.machine();
    let (starts, go) = (machine.work_dir().join("starts"), machine.work_dir().join("go"));
    let command = "command=echo $$ >> starts; until [ -e go ]; do sleep 0.1; done; echo printed";
    let mut runner = machine.spawn(machine.command("shell", &[command]));
    let has_ended = first_process(&starts);
    database("crash", &[]);
    let said = machine.refused("hyperchart", &["list"]);
    std::fs::write(go, "").unwrap();
    eventually("the action ended", has_ended);
    database("start", &[]);

    assert!(said.contains("Connection refused") && !said.contains(&password()), "{said}");
    assert!(runner.child.wait().unwrap().success());
    assert_eq!(read(starts).lines().count(), 1);
    let kept = documents(&cluster.runner().find("last").unwrap(), "sessions/");
    assert_eq!(kept.iter().map(|(_, bytes)| &bytes[..]).collect::<Vec<_>>(), [b"printed\n"]);
}

/// When each visit of the run was recorded as finished, by its idempotency key.
fn finishes(run: &Run) -> HashMap<String, u64> {
    let (mut log, mut finished, mut open) = (run.log(), HashMap::new(), None);
    log.refresh(|_| {}).unwrap();
    for record in log.records(..).unwrap().into_iter().map(|found| found.record) {
        match record.fact {
            Fact::Invoked { .. } => assert_eq!(open.replace(record.seq), None, "a visit began twice"),
            Fact::Completed { .. } => {
                _ = finished.insert(format!("{}-{}", run.id(), open.take().unwrap()), record.time)
            }
            _ => {}
        }
    }
    finished
}

/// Asked in one statement, since looking at each run could take longer than a lease.
fn holds_runs(cluster: &Cluster, worker: &Process) -> bool {
    let pid = worker.child.id();
    cluster.sql(&format!("select count(*) from runs, leases where lease = leases.id and pid = {pid}")) != "0"
}

fn freeze_at_work(cluster: &Cluster, worker: &Process) {
    eventually("it was caught with a run", || {
        worker.signal(Signal::STOP);
        let is_caught = holds_runs(cluster, worker);
        if !is_caught {
            worker.signal(Signal::CONT);
        }
        is_caught
    });
}

#[test]
fn two_hundred_runs_outlast_killed_and_frozen_workers_and_a_crash_of_the_database() {
    let cluster = Cluster::with("lease=6");
    let machines = [(); 3].map(|()| cluster.machine());
    let trace = machines[0].root.path().join("trace");
    let runs: Vec<_> = (0..200).map(|_| cluster.submit("tally", &[&format!("trace={}", trace.display())])).collect();

    let start = |machine: &Machine| machine.worker("tally", &["--max-runs", "15"]);
    let mut workers = machines.each_ref().map(start);
    let after = |steps| eventually("more steps began", || read(&trace).lines().count() >= steps);
    let (mut seen, logs) = (Vec::new(), || runs.iter().map(log_of).collect::<Vec<_>>());
    after(40);
    freeze_at_work(&cluster, &workers[1]);
    workers[0].signal(Signal::KILL);
    seen.push(logs());
    eventually("a frozen worker's runs were taken from it", || !holds_runs(&cluster, &workers[1]));
    workers[1].signal(Signal::CONT);
    workers[0] = start(&machines[0]);
    after(400);
    freeze_at_work(&cluster, &workers[2]);
    database("crash", &[]);
    database("start", &[]);
    seen.push(logs());
    after(600);
    workers[1].signal(Signal::KILL);
    workers[1] = start(&machines[1]);
    for run in &runs {
        eventually("it ended", || standing(run) == "complete" && !run.store().is_locked().unwrap());
    }

    let [first, second, frozen] = workers;
    [first, second].into_iter().for_each(Process::terminate);
    let contents = || runs.iter().map(|run| (log_of(run), documents(run, ""))).collect::<Vec<_>>();
    let before = contents();
    frozen.signal(Signal::CONT);
    frozen.terminate();
    assert!(contents() == before, "a worker wrote after it woke");

    for (index, run) in runs.iter().enumerate() {
        assert!(seen.iter().all(|logs| before[index].0.starts_with(&logs[index])), "{} lost a fact", run.id());
        assert_eq!(pinned(run, "tally"), "1\n2\n3\n4\n", "{}", run.id());
    }
    let finished: HashMap<_, _> = runs.iter().flat_map(finishes).collect();
    let (trace, mut places) = (read(&trace), HashMap::new());
    let mut has_travelled = false;
    for line in trace.lines() {
        let [key, began, place] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!(began.parse::<u64>().unwrap() <= finished[key], "finished work was done again: {line}");
        has_travelled |= *places.entry(key.rsplit_once('-').unwrap().0).or_insert(place) != place;
    }
    assert_eq!(finished.len(), 800);
    assert!(has_travelled && trace.lines().count() > 800, "the faults interrupted nothing");
}
