//! Workers fail while they have items, and so does the database.

use super::{Backlog, detach, lines, names, worker};
use crate::proxy::Proxy;
use crate::support::*;
use hyperchart::log::Fact;
use hyperchart_runner::Run;
use rustix::process::Signal;
use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;
use test_support::eventually;

/// `SOAK_ITEMS` sets its size.
#[test]
fn each_item_lands_once_while_workers_are_killed_frozen_and_cut_off() {
    let count: usize = std::env::var("SOAK_ITEMS").map_or(8, |count| count.parse().unwrap());
    let cluster = Cluster::with("lease=8");
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    let mut machines = [(); 3].map(|()| cluster.isolated_machine());
    let networks = machines.each_mut().map(|machine| {
        let network;
        (network, machine.url) = Proxy::before(&machine.url);
        network
    });
    let start = |at: usize| worker(&cluster, &machines[at], &at.to_string(), 2);
    let mut workers = [0, 1, 2].map(start);
    // A step holds its item's lock, and waits until the test allows as many steps as have begun.
    let step = |name: &str| {
        format!(
            "{name}=exec 9>> $SHARED/lock-$0; flock -n 9 || echo $0 >> $SHARED/overlaps
            echo $HYPERCHART_IDEMPOTENCY_KEY $(date +%s%3N) $WORKER >> $SHARED/began; echo {name} >> $0
            number=$(grep -n \"^$HYPERCHART_IDEMPOTENCY_KEY \" $SHARED/began | tail -1 | cut -d: -f1)
            until [ $number -le $(cat $SHARED/allowed) ]; do sleep 0.2; done"
        )
    };
    let allow = |steps: usize| {
        std::fs::write(cluster.shared("draft"), steps.to_string()).unwrap();
        std::fs::rename(cluster.shared("draft"), cluster.shared("allowed")).unwrap();
    };
    allow(0);
    let run = detach(&cluster, &desk, &[&names(count), &step("one"), &step("two"), "width=8"]);

    let pids = |sql: &str| cluster.sql(sql).lines().map(|pid| pid.parse::<u32>().unwrap()).collect::<Vec<_>>();
    let writers = || pids("select pid from runs, leases where lease = leases.id and expires > now()");
    let holders = || pids("select pid from items, leases where lease = leases.id and expires > now()");
    let mut logs = Vec::new();
    let faults = ["kill writer", "freeze", "cut", "database", "freeze writer", "kill", "cut writer"];
    let rounds = (count / 2).min(2 * faults.len());
    for round in 0..rounds {
        let fault = faults[round % faults.len()];
        // At least half of the steps are left for after the last fault.
        let allowed = round * count / rounds;
        allow(allowed);
        let victim = eventually("a worker was at work", || {
            let (writers, holders) = (writers(), holders());
            let among = if fault.ends_with("writer") { &writers } else { &holders };
            let at = |is_writer| {
                workers
                    .iter()
                    .map(|it| it.child.id())
                    .position(|pid| among.contains(&pid) && writers.contains(&pid) == is_writer)
            };
            at(false).or(at(true)).filter(|_| !holders.is_empty() && lines(&cluster, "began").len() > allowed)
        });
        let pid = workers[victim].child.id();
        let until_given_up =
            || eventually("its work was taken from it", || ![writers(), holders()].concat().contains(&pid));
        match fault.split(' ').next().unwrap() {
            "kill" => {
                workers[victim].signal(Signal::KILL);
                workers[victim] = start(victim);
            }
            "freeze" => {
                workers[victim].signal(Signal::STOP);
                until_given_up();
                workers[victim].signal(Signal::CONT);
            }
            "cut" => {
                networks[victim].is_cut.store(true, SeqCst);
                until_given_up();
                networks[victim].is_cut.store(false, SeqCst);
            }
            _ => _ = (database("crash", &[]), database("start", &[])),
        }
        logs.push(log_of(&run));
    }
    allow(usize::MAX >> 1);
    let mut length = 0;
    while standing(&run) != "complete" {
        length = eventually("the run went on", || {
            Some(run.store().log_length().unwrap()).filter(|now| *now > length || standing(&run) == "complete")
        });
    }

    let log = log_of(&run);
    assert!(logs.iter().all(|earlier| log.starts_with(earlier)), "a fact was lost");
    assert_eq!(lines(&cluster, "overlaps"), [""; 0]);
    let (finished, began) = (finishes(&run), lines(&cluster, "began"));
    for line in &began {
        let [key, at, _] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!(at.parse::<u64>().unwrap() <= finished[key], "finished work was done again: {line}");
    }
    assert!(began.len() > 2 * count, "the faults interrupted nothing");
    desk.ok("hyperchart", &["apply", run.id()]);
    assert_eq!(desk.sh("git log --format=%s | grep Add | sort | uniq -u | wc -l").trim(), count.to_string());
    // A step that was lost has left nothing behind.
    assert_eq!(desk.sh("cat n*"), "one\ntwo\n".repeat(count));
}

/// When each visit was recorded as finished, by its idempotency key.
fn finishes(run: &Run) -> HashMap<String, u64> {
    let (mut log, mut finished, mut open) = (run.log(), HashMap::new(), HashMap::new());
    log.refresh(|_| {}).unwrap();
    for record in log.records(..).unwrap().into_iter().map(|found| found.record) {
        match record.fact {
            Fact::Invoked { action, .. } => assert_eq!(open.insert(action.state, record.seq), None),
            Fact::Completed { action, .. } => {
                finished.insert(format!("{}-{}", run.id(), open.remove(&action.state).unwrap()), record.time);
            }
            _ => {}
        }
    }
    finished
}
