//! Background processes, and the host's name.

use crate::support::{Site, alone, exists, read};
use hyperchart_runner::internal::{host_name, spawn_detached};
use rustix::process::{Signal, getsid, kill_process};
use std::process::Command;
use test_support::eventually_async;

#[tokio::test]
async fn a_detached_process_has_its_own_session_and_files_and_is_collected() {
    let Some(site) = alone("exec 7>/dev/null") else { return };
    let (stdout, stderr) = (site.dir.join("out"), site.dir.join("err"));
    std::fs::write(&stdout, "earlier\n").unwrap();
    let script = "cat; echo out; echo err >&2; [ -e /dev/fd/7 ] && echo leaked; echo $$ > ready; exec sleep 600";
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(&site.dir);
    let detached = spawn_detached(command, &stdout, &stderr).unwrap();
    let pid = site.pid_in("ready").await;
    let (session, status) = (getsid(Some(pid)), detached.status());
    kill_process(pid, Signal::KILL).unwrap();
    assert_eq!((session, status, detached.pid() as i32), (Ok(pid), None, pid.as_raw_pid()));
    assert_eq!((&*read(&stdout), &*read(&stderr)), ("earlier\nout\n", "err\n"));
    eventually_async("it to be collected", || detached.status().is_some()).await;
    assert!(!exists(pid));
}

#[tokio::test]
async fn the_host_name_is_the_systems() {
    assert_eq!(host_name(), Site::new().run("uname -n").await.stdout.trim());
}
