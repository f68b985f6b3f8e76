//! `serve`, and its service.

use crate::site::*;
use hyperchart::chart;
use hyperchart_runner::run::Signal;
use serde_json::json;
use test_support::hosts::UNTIL_GO;
use test_support::{assert_has, eventually};

chart! {
    chart Patient -> String {
        signal GO;
        wait hold { after 3s => late, on GO => early }
        final early = "in time";
        final late = "late";
    }
}

fn holding(name: &str) -> String {
    format!("run shell --key {name} code='echo $MOOD >> {name}; {UNTIL_GO}'")
}

#[test]
fn after_everything_is_killed_serve_finishes_all_but_the_runs_that_a_person_stopped() {
    let site = Site::new();
    let server = site.serve();
    let start = |name| site.spawn(site.command(&[]).args(shlex::split(&holding(name)).unwrap()).env("MOOD", "calm"));
    let runners = ["one", "two", "stopped", "killed-then-stopped"].map(|name| (start(name), site.await_lines(name, 1)));
    site.ok("stop key:stopped");
    drop(server);
    drop(runners);
    site.ok("stop key:killed-then-stopped");
    assert_eq!(site.ok("status key:one")["stopCause"], "died");

    site.write("work/go", "");
    let _server = site.serve();
    for name in ["one", "two"] {
        site.reaches(&format!("key:{name}"), "state", "complete");
        assert_eq!(site.lines(name), ["calm", "calm"]);
    }
    for name in ["stopped", "killed-then-stopped"] {
        assert_eq!((&site.ok(&format!("status key:{name}"))["state"], site.lines(name).len()), (&json!("stopped"), 1));
    }
}

#[test]
fn the_second_server_takes_over_and_resumes_a_run_whose_runner_dies() {
    let site = Site::new();
    let (first, _second) = (site.serve(), site.serve());
    let runner = site.start(&holding("trace"));
    site.await_lines("trace", 1);
    drop((first, runner));
    site.await_lines("trace", 2);
    eventually("its new runner is killed", || kill_runner(&site.runs()[0]));
    site.await_lines("trace", 3);
    site.write("work/go", "");
    site.reaches("last", "state", "complete");
}

#[test]
fn a_run_whose_lock_is_hardly_ever_free_is_resumed_all_the_same() {
    let site = Site::new();
    let runner = site.start(&format!("run tally first='echo >> trace; {UNTIL_GO}'"));
    site.await_lines("trace", 1);
    drop(runner);
    // Each sender takes the lock as soon as another has let go of it.
    let (run, began) = (&site.runs()[0], std::time::Instant::now());
    let signal = Signal { id: Some("same".into()), ..Signal::new("STOP", None) };
    let send = || {
        while site.lines("trace").len() < 2 {
            assert!(began.elapsed() < test_support::PATIENCE);
            run.signal(&signal).unwrap();
        }
    };
    let _server = std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(send));
        site.serve()
    });
}

#[test]
fn a_run_that_left_to_wait_is_resumed_at_its_deadline() {
    let site = Site::new();
    site.add::<Patient>();
    let _server = site.serve();
    site.exits(3, "run patient --no-wait");
    assert_eq!(site.reaches("last", "state", "complete")["output"], "late");
}

#[test]
fn with_a_server_a_runner_that_a_signal_started_leaves_again() {
    let site = Site::new();
    let _server = site.serve();
    site.exits(3, r#"run land commits='["a1","b2"]' --no-wait"#);
    site.ok(r#"signal last CI --for b2 --data '{"passed":true}'"#);
    assert_eq!(site.reaches("last", "stopCause", "leftToWait")["results"], json!({"each#1.judge": true}));
}

#[test]
fn serve_delivers_a_notice_whose_delivery_was_killed() {
    let site = Site::new();
    site.settings(&json!({"notify": ["sh", "-c", format!("cat >> notices; echo $PPID >> keepers; {UNTIL_GO}")]}));
    site.exits(0, "run shell");
    let keeper = site.await_lines("keepers", 1).remove(0);
    let parent = std::process::Command::new("ps").args(["-o", "ppid=", "-p", &keeper]).output().unwrap().stdout;
    let courier = rustix::process::Pid::from_raw(String::from_utf8(parent).unwrap().trim().parse().unwrap()).unwrap();
    rustix::process::kill_process(courier, rustix::process::Signal::KILL).unwrap();

    site.write("work/go", "");
    let _server = site.serve();
    let notices = site.await_lines("notices", 2);
    assert_eq!(notices[0], notices[1]);
}

#[test]
fn the_service_runs_serve_in_the_project_and_keeps_secrets_and_edits_apart() {
    let site = Site::new();
    let install = "install service --store postgres://me:hush-hush@localhost/runs";
    let installed = site.ok(install);
    let [file, secrets] = ["file", "secretsFile"].map(|key| installed[key].as_str().unwrap());
    let unit = std::fs::read_to_string(file).unwrap();
    assert!(file.starts_with(site.path("home").to_str().unwrap()) && !unit.contains("hush"), "{file}\n{unit}");
    for part in ["serve --no-open", site.path("work").to_str().unwrap(), site.path("state").to_str().unwrap(), secrets]
    {
        assert_has(&unit, part);
    }
    assert_has(&std::fs::read_to_string(secrets).unwrap(), "me:hush-hush@");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(secrets).unwrap()) & 0o077, 0);

    assert_eq!(site.ok(install), installed);
    std::fs::write(file, unit.replace("serve", "serve ")).unwrap();
    site.refuses(install, "you have edited it");
}
