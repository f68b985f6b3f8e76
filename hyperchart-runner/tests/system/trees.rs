//! No process outlives its action.

use crate::support::{Site, assert_says, exists, read};
use rustix::process::{Pid, Signal, kill_process_group};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};
use test_support::eventually_async;

const IDLE: &str = "while :; do sleep 0.1; done";

/// Starts a process that notes SIGTERM in `NAME.term`, and waits until it has put its pid in `NAME`.
/// On Linux it is a daemon: orphaned, and in a session of its own.
fn leave_behind(name: &str) -> String {
    let setsid = if cfg!(target_os = "linux") { "setsid" } else { "" };
    format!(
        "({setsid} sh -c 'trap \"echo term >> {name}.term; exit\" TERM; echo $$ > {name}; {IDLE}' 2>/dev/null &)
         until [ -s {name} ]; do sleep 0.01; done"
    )
}

async fn assert_asked_once_and_gone(site: &Site, name: &str) {
    assert!(!exists(site.pid_in(name).await));
    assert_eq!(read(&site.dir.join(format!("{name}.term"))), "term\n");
}

#[tokio::test]
async fn a_child_that_holds_stdout_ends_with_the_script() {
    let site = Site::new();
    let ran = site.run("sleep 600 & echo $! > left; echo done").await;
    assert!(ran.exit.success());
    assert_eq!(ran.stdout, "done\n");
    assert!(!exists(site.pid_in("left").await));
}

#[tokio::test]
async fn a_daemon_ends_with_its_own_action_only() {
    let site = Site::new();
    let mut other = site.supervisor.spawn(site.sh(&format!("{}; cat", leave_behind("theirs")))).await.unwrap();
    let theirs = site.pid_in("theirs").await;
    assert!(site.run(&leave_behind("ours")).await.exit.success());
    assert_asked_once_and_gone(&site, "ours").await;
    assert!(exists(theirs) && !site.dir.join("theirs.term").exists());
    assert_eq!(other.terminate().await.unwrap().signal.as_deref(), Some("SIGTERM"));
    assert_asked_once_and_gone(&site, "theirs").await;
}

#[tokio::test]
async fn cancelling_lets_a_script_clean_up() {
    let script = format!("trap 'sleep 0.3 && echo tidy; exit 7' TERM; echo $$ > ready; {IDLE}");
    let ran = Site::new().cancel_when_ready(&script).await;
    assert_eq!((ran.exit.code, &*ran.stdout), (Some(7), "tidy\n"));
}

#[tokio::test]
async fn a_stopped_process_still_sees_sigterm() {
    let ran = Site::new().cancel_when_ready("trap 'exit 7' TERM; (kill -STOP $$; echo $$ > ready) & wait; wait").await;
    assert_eq!(ran.exit.code, Some(7));
}

#[tokio::test]
async fn what_ignores_sigterm_is_killed_after_five_seconds() {
    let (site, start) = (Site::new(), Instant::now());
    let ran = site.cancel_when_ready(&format!("trap '' TERM; {}; echo $$ > ready; {IDLE}", leave_behind("deaf"))).await;
    assert_eq!(ran.exit.signal.as_deref(), Some("SIGKILL"));
    assert!(start.elapsed() >= Duration::from_secs(5));
    assert!(!exists(site.pid_in("deaf").await));
}

#[tokio::test]
async fn dropping_the_handle_ends_the_tree() {
    let site = Site::new();
    let child = site.supervisor.spawn(site.sh(&format!("{}; {IDLE}", leave_behind("left")))).await.unwrap();
    let all = [site.pid_in("left").await, Pid::from_raw(child.id() as i32).unwrap()];
    drop(child);
    eventually_async("the tree to end", || !all.into_iter().any(exists)).await;
    assert_asked_once_and_gone(&site, "left").await;
}

#[tokio::test]
async fn a_killed_runners_processes_end_before_the_next_runner_starts_any() {
    if let Some(site) = Site::inherited() {
        let slow_to_end = format!("trap 'echo bye; sleep 1; echo old >> order; exit' TERM; echo $$ > ready; {IDLE}");
        site.run(&format!("{}; {slow_to_end}", leave_behind("left"))).await;
        unreachable!("the runner is killed first");
    }
    let site = Site::new();
    let runner = site.copy_of_test("").process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let main = site.pid_in("ready").await;
    kill_process_group(Pid::from_child(&runner), Signal::KILL).unwrap();
    assert!(!runner.wait_with_output().unwrap().status.success());

    site.run("echo new >> order").await;
    assert_eq!(read(&site.dir.join("order")), "old\nnew\n");
    assert!(!exists(main));
    assert_asked_once_and_gone(&site, "left").await;
}

#[tokio::test]
async fn a_keeper_survives_ordinary_signals_and_its_loss_is_an_error() {
    let site = Site::new();
    assert!(site.run("kill -TERM $PPID; kill -INT $PPID; kill -HUP $PPID").await.exit.success());
    let mut child = site.supervisor.spawn(site.sh("read go; kill -KILL $PPID; sleep 600")).await.unwrap();
    child.stdin = None;
    assert_says(child.wait().await.unwrap_err(), &["keeper process was killed"]);
    // The pipe ends only when the script and its `sleep` are dead.
    tokio::io::copy(&mut child.stdout.unwrap(), &mut tokio::io::sink()).await.unwrap();
    assert!(site.run("true").await.exit.success());
}
