//! Runs that crash their workers.

use crate::support::*;
use hyperchart_runner::agents::{AgentOptions, Conversing, Driver, Line, Setup};
use hyperchart_runner::{Options, Run, Worker};
use std::path::Path;
use std::sync::Arc;
use test_support::eventually;

fn submit(cluster: &Cluster, plan: &str, dir: &Path) -> Run {
    cluster.submit("crasher", &[&format!("plan={plan}"), &format!("dir={}", dir.display())])
}

/// Starts a worker again whenever it dies, until `run` is no longer left to workers. Gives the last and the deaths.
fn restart_until_over(machine: &Machine, run: &Run) -> (Process, usize) {
    let (mut worker, mut deaths) = (machine.worker("crasher", &[]), 0);
    eventually("the run was over", || {
        if worker.child.try_wait().unwrap().is_some() {
            (worker, deaths) = (machine.worker("crasher", &[]), deaths + 1);
        }
        !run.store().is_locked().unwrap() && run.store().queue().unwrap().queued().unwrap().is_none()
    });
    (worker, deaths)
}

#[test]
fn a_run_that_keeps_crashing_workers_is_set_aside_and_those_beside_it_are_not() {
    let cluster = Cluster::with("lease=3600");
    let machine = cluster.machine();
    let dirs = [machine.work_dir(), machine.root.path().into()];
    let culprit = submit(&cluster, "xxxxx", &dirs[0]);
    let bystanders: Vec<_> = (0..3).map(|_| submit(&cluster, "", &dirs[1])).collect();

    let (_worker, deaths) = restart_until_over(&machine, &culprit);
    assert_eq!((deaths, &*standing(&culprit)), (5, "stopped"));
    let status = machine.ok("hyperchart", &["status", culprit.id()]);
    assert!(status.contains("5 workers in a row crashed"), "{status}");
    assert!(status.contains(&format!("hyperchart resume {}", culprit.id())), "{status}");

    dirs.iter().for_each(|dir| std::fs::write(dir.join("go"), "").unwrap());
    bystanders.iter().for_each(|run| reaches(run, "complete"));
    machine.ok("hyperchart", &["resume", culprit.id(), "--detach"]);
    reaches(&culprit, "complete");
}

#[test]
fn crashes_with_progress_between_them_do_not_add_up() {
    let cluster = Cluster::with("lease=3600");
    let machine = cluster.machine();
    let dir = machine.work_dir();
    let run = submit(&cluster, "xxxmXxx", &dir);
    let (_worker, deaths) = std::thread::scope(|scope| {
        scope.spawn(|| {
            let is_cleared = || read(dir.join("starts")).len() == 5 && cluster.sql("select crashes from runs") == "0";
            eventually("its progress was noted", is_cleared);
            std::fs::write(dir.join("go"), "").unwrap();
        });
        restart_until_over(&machine, &run)
    });
    assert_eq!((deaths, &*standing(&run)), (6, "complete"));
}

struct Broken;

impl Driver for Broken {
    fn name(&self) -> &str {
        panic!("this driver is broken")
    }

    fn converse(&self, _: Setup, _: Line) -> Conversing<'_> {
        unreachable!()
    }
}

#[test]
fn a_run_that_makes_a_worker_panic_as_it_opens_is_stopped() {
    let cluster = Cluster::new();
    let run = cluster.submit_by_hand("chat");
    let agent = AgentOptions { driver: Some(Arc::new(Broken)), ..AgentOptions::default() };
    let worker = Worker::new(cluster.connect()).chart::<crate::charts::Chat>();
    let (worker, watched) = (worker.options(Options { agent, ..Options::default() }), run.clone());
    let done = async { tokio::task::spawn_blocking(move || reaches(&watched, "stopped")).await.unwrap() };
    tokio::runtime::Runtime::new().unwrap().block_on(worker.run_until(done)).unwrap();
    assert!(run.status("main", None).unwrap().stop_reason.unwrap().contains("panicked"));
}
