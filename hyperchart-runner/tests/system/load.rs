//! Much output and many actions, in bounded resources.

use crate::support::{Site, alone};
use std::sync::Arc;
use test_support::eventually_async;
use tokio::task::JoinSet;

#[cfg(target_os = "linux")]
#[tokio::test]
async fn much_output_takes_little_memory() {
    let Some(site) = alone("") else { return };
    let peak_kib = || -> u64 {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let (before, mut total) = (peak_kib(), 0);
    let command = site.sh("head -c 200000000 /dev/zero");
    struct Counter<'a>(&'a mut usize);
    impl hyperchart_runner::process::OutputSink for Counter<'_> {
        fn take(&mut self, _: hyperchart_runner::process::Stream, bytes: &[u8]) {
            *self.0 += bytes.len();
        }
    }
    let exit = site.supervisor.run(command, None, Vec::new(), &mut Counter(&mut total), &site.cancel).await.unwrap();
    assert!(exit.success());
    assert_eq!(total, 200_000_000);
    assert!(peak_kib() - before < 16 << 10);
}

#[tokio::test]
async fn many_runs_leave_no_descriptor_keeper_or_zombie() {
    use rustix::process::{WaitId, WaitIdOptions, waitid};
    let Some(site) = alone("") else { return };
    let open = || std::fs::read_dir("/dev/fd").unwrap().count();
    let before = open();
    for round in 0..40 {
        assert_eq!(site.run(&format!("echo {round}")).await.stdout, format!("{round}\n"));
        site.try_run(site.command("no-such-tool"), None).await.unwrap_err();
        drop(site.supervisor.spawn(site.command("cat")).await.unwrap());
        site.supervisor.spawn(site.command("cat")).await.unwrap().terminate().await.unwrap();
    }
    site.run("true").await;
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    eventually_async("the keepers to go", || matches!(waitid(WaitId::All, peek), Err(rustix::io::Errno::CHILD))).await;
    assert_eq!(open(), before);
}

async fn run_together(site: Site, count: usize, script: &'static str) {
    let site = Arc::new(site);
    let runs = (0..count).map(|number| {
        let site = site.clone();
        async move {
            let ran = site.try_run(site.sh(script), Some(format!("{number}\n").into())).await.unwrap();
            assert_eq!(ran.stdout, format!("{number}\n"));
        }
    });
    runs.collect::<JoinSet<_>>().join_all().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_thousand_at_once_queue_within_the_usual_limit_on_files() {
    let Some(site) = alone("ulimit -n 1024") else { return };
    run_together(site, 1000, "read number; echo $number").await;
}

#[tokio::test]
async fn two_hundred_run_side_by_side_within_the_usual_limit_on_files() {
    let Some(site) = alone("ulimit -n 1024") else { return };
    let mut children = Vec::new();
    for _ in 0..200 {
        children.push(site.supervisor.spawn(site.command("cat")).await.unwrap());
    }
    for mut child in children {
        child.stdin = None;
        assert!(child.wait().await.unwrap().success());
    }
}

#[tokio::test]
async fn a_shortage_of_descriptors_delays_actions_without_failing_them() {
    let Some(site) = alone("ulimit -n 256") else { return };
    let _hoard: Vec<_> = (0..180).map(|_| std::fs::File::open("/dev/null").unwrap()).collect();
    run_together(site, 60, "sleep 0.2; cat").await;
}
