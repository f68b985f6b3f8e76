//! What a program is given, what comes back, and why one cannot start.

use crate::support::{Site, alone, assert_says};
use hyperchart_runner::process::{Command, Exit, ProcessError, find_program};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

fn write_program(site: &Site, name: &str, text: &str, mode: u32) {
    fs::write(site.dir.join(name), text).unwrap();
    fs::set_permissions(site.dir.join(name), Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn reports_the_code_and_both_outputs() {
    let ran = Site::new().run("echo out; echo err >&2; exit 3").await;
    assert_eq!(ran.exit, Exit { code: Some(3), signal: None });
    assert_eq!((&*ran.stdout, &*ran.stderr), ("out\n", "err\n"));
}

#[tokio::test]
async fn names_the_signal() {
    let ran = Site::new().run("kill -KILL $$").await;
    assert_eq!(ran.exit, Exit { code: None, signal: Some("SIGKILL".into()) });
    assert_eq!(ran.exit.to_string(), "exit SIGKILL");
}

#[tokio::test]
async fn passes_arguments_environment_and_directory() {
    let Some(site) = alone("export KEPT=kept DROPPED=secret") else { return };
    let mut command = site.sh(r#"printf '%s|' "$@" "$KEPT" "${DROPPED-unset}" "$ADDED" "$(pwd)"; env | grep KEEPER"#);
    command.args.extend(["name", "", "a b $c"].map(String::from));
    command.env = vec![("ADDED".into(), "first".into()), ("ADDED".into(), "é=\n".into())];
    command.env_remove = vec!["DROPPED".into()];
    let ran = site.try_run(command, None).await.unwrap();
    assert_eq!(ran.stdout, format!("|a b $c|kept|unset|é=\n|{}|", site.dir.display()));
}

#[tokio::test]
async fn stdin_is_empty_unless_given_and_need_not_be_read() {
    let site = Site::new();
    assert_eq!(site.run("cat; echo done").await.stdout, "done\n");
    let large = "x".repeat(3 << 20);
    let echoed = site.try_run(site.command("cat"), Some(large.clone().into())).await.unwrap();
    assert!(echoed.stdout == large);
    assert!(site.try_run(site.sh("exit 0"), Some(large.into())).await.unwrap().exit.success());
}

#[tokio::test]
async fn ignored_signals_are_not_inherited() {
    let Some(site) = alone("trap '' INT HUP TERM TSTP XCPU") else { return };
    for name in ["INT", "HUP", "TERM", "PIPE", "XCPU"] {
        let ran = site.run(&format!("ulimit -c 0; kill -{name} $$")).await;
        assert_eq!(ran.exit.signal, Some(format!("SIG{name}")));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_gets_three_descriptors_no_blocked_signals_and_the_original_limit() {
    let Some(site) = alone("exec 7</dev/null; ulimit -Sn 500") else { return };
    assert_eq!(site.run("ls /proc/$$/fd; ulimit -Sn").await.stdout, "0\n1\n2\n500\n");
    let status = Command { args: vec!["/proc/self/status".into()], ..site.command("cat") };
    assert_says(site.try_run(status, None).await.unwrap().stdout, &["SigBlk:\t0000000000000000"]);
}

#[tokio::test]
async fn a_child_is_in_another_session_and_has_no_terminal() {
    use rustix::process::{Pid, getpid, getsid};
    let site = Site::new();
    let child = site.supervisor.spawn(site.sh("echo $PPID > keeper; exec cat")).await.unwrap();
    // The test's own session is not asked for: under an init process it can be 0, which is no `Pid`.
    let keeper = site.pid_in("keeper").await;
    assert_ne!(keeper, getpid());
    assert_eq!(getsid(Pid::from_raw(child.id() as i32)), Ok(keeper));
    assert!(!site.run("cat /dev/tty").await.exit.success());
}

#[tokio::test]
async fn a_spawned_child_converses_and_ends_with_its_stdin() {
    let site = Site::new();
    let mut child = site.supervisor.spawn(site.sh("while read line; do echo \"<$line>\"; done; exit 4")).await.unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    child.stdin.as_mut().unwrap().write_all(b"hello\n").await.unwrap();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "<hello>");
    child.stdin = None;
    assert_eq!(child.wait().await.unwrap().code, Some(4));
    assert_eq!(child.terminate().await.unwrap().code, Some(4));
    assert_eq!(lines.next_line().await.unwrap(), None);
}

#[tokio::test]
async fn nothing_starts_after_cancelling() {
    let site = Site::new();
    site.cancel.cancel();
    assert!(matches!(site.try_run(site.sh("touch ran"), None).await, Err(ProcessError::Cancelled)));
    assert!(!site.dir.join("ran").exists());
}

#[tokio::test]
async fn finds_programs_by_path_and_in_the_commands_own_search_path() {
    let site = Site::new();
    write_program(&site, "tool", "#!/bin/sh\necho ran", 0o755);
    assert_eq!(find_program("./tool", &site.dir), Some(site.dir.join("tool")));
    assert_eq!(find_program("tool", &site.dir), None);
    assert!(find_program("sh", &site.dir).is_some());
    let on_path = Command { env: vec![("PATH".into(), site.dir.display().to_string())], ..site.command("tool") };
    for command in [site.command("./tool"), on_path] {
        assert_eq!(site.try_run(command, None).await.unwrap().stdout, "ran\n");
    }
}

#[tokio::test]
async fn says_why_a_program_cannot_start() {
    let site = Site::new();
    write_program(&site, "plain", "#!/bin/sh\n", 0o644);
    write_program(&site, "crlf", "#!/bin/sh\r\ntrue\r\n", 0o755);
    write_program(&site, "bare", "true\n", 0o755);
    let cases = [
        (site.command("cargo test"), ["`cargo test` was not found", "each word its own string"]),
        (site.command("no-such-tool"), ["`no-such-tool` was not found", "PATH"]),
        (site.command("./absent"), ["absent", "not found"]),
        (site.command("./plain"), ["plain is not executable", "chmod +x"]),
        (site.command("./crlf"), ["interpreter", "CRLF"]),
        (site.command("./bare"), ["bare", "#!/bin/sh"]),
        (site.command("a\0b"), ["program", "not found"]),
        (Command { dir: site.dir.join("gone"), ..site.command("sh") }, ["working directory", "gone"]),
    ];
    for (command, parts) in cases {
        assert_says(site.try_run(command, None).await.unwrap_err(), &parts);
    }
}

#[tokio::test]
async fn names_the_value_that_cannot_be_passed() {
    let site = Site::new();
    let refusal =
        async |env: Vec<(String, String)>| site.try_run(Command { env, ..site.sh("true") }, None).await.unwrap_err();
    assert_says(refusal(vec![("PLAN".into(), "a\0b".into())]).await, &["variable PLAN", "NUL", "`stdin`"]);
    assert_says(refusal(vec![("A=B".into(), "c".into())]).await, &["A=B", "cannot name"]);
    assert_says(site.try_run(site.sh("\0"), None).await.unwrap_err(), &["argument 2", "NUL"]);
    let many = (0..100).map(|n| (format!("V{n}"), "x".repeat(100_000 + n))).collect();
    assert_says(refusal(many).await, &["total", "variable V99", "`stdin`"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_limit_on_one_value_is_the_kernels() {
    let site = Site::new();
    let with = |size| Command { env: vec![("PLAN".into(), "x".repeat(size))], ..site.sh("echo ${#PLAN}") };
    let most = 32 * rustix::param::page_size() - "PLAN=\0".len();
    assert_eq!(site.try_run(with(most), None).await.unwrap().stdout, format!("{most}\n"));
    for size in [most + 1, most + 9_000] {
        let error = site.try_run(with(size), None).await.unwrap_err();
        assert_says(error, &[&format!("variable PLAN is {size} bytes"), "`stdin`"]);
    }
}
