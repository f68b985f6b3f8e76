//! Starting, finding, stopping, killing and deleting runs.

use crate::sandbox::*;
use rustix::process::Signal;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use test_support::eventually;

/// A run whose script is waiting for the file `go`.
fn held() -> (Sandbox, Running) {
    let (sandbox, running) = Sandbox::shell(HOLD);
    sandbox.await_lines("pids", 1);
    (sandbox, running)
}

#[test]
fn a_run_says_what_happened_and_keeps_its_files_private() {
    let sandbox = Sandbox::of::<Shell>();
    let ran =
        sandbox.run("run chart.json code=pwd>where").exits(0).says(&["work: DONE", "completed", "files:", "run:"]);
    assert_eq!(
        (ran.stdout.as_str(), sandbox.path("where").parent()),
        ("", Some(sandbox.read("where").trim().as_ref()))
    );
    assert!(!ran.stderr.contains('\x1b'), "a pipe gets plain lines");
    assert_holds(&sandbox.run(ran.advice()).exits(0).stdout, &["run started", "work: DONE"]);
    let dir = format!("home/runs/{}", text(&sandbox.json("status last", 0)["runId"]));
    for file in ["", "meta.json", "chart.json", "log.jsonl", "status.json", "runner.config.json"] {
        let mode = sandbox.path(&dir).join(file).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{file}");
    }
}

#[test]
fn a_run_is_found_by_directory_id_prefix_or_last() {
    let sandbox = Sandbox::of::<Shell>();
    sandbox.run("status last").exits(2).says(&["no runs"]);
    let ids = ["--run-dir=run", ""]
        .map(|place| text(&sandbox.json(&format!("run chart.json code=true {place}"), 0)["runId"]));
    for (name, id) in [("run", &ids[0]), (&ids[0], &ids[0]), (&ids[1][..ids[1].len() - 1], &ids[1]), ("last", &ids[1])]
    {
        assert_eq!(sandbox.json(&format!("status {name}"), 0)["runId"], **id);
    }
    sandbox.run("status 2").exits(2).says(&["any of 2 runs"]);
    assert_holds(&text(&sandbox.json("status nowhere", 2)["error"]), &["no run nowhere"]);
    let listed = sandbox.json("list", 0);
    assert_eq!([&listed[1]["runId"], &listed[0]["runId"]], [&ids[0], &ids[1]]);
}

#[test]
fn a_second_runner_is_refused_and_so_is_all_that_writes() {
    let (sandbox, running) = held();
    for command in
        ["resume run", "resume run --detach", "retry run", "delete run", "rewind run --at 2", "fork run b --at 1"]
    {
        sandbox.run(command).exits(2).says(&["another process", "stop"]);
    }
    sandbox.run("run chart.json code=true --run-dir run").exits(2).says(&["already holds a run"]);
    sandbox.write("go", "");
    running.wait().exits(0);
    assert_eq!(sandbox.lines("pids").len(), 1);
}

#[test]
fn of_runners_that_start_together_only_one_runs() {
    let (sandbox, running) = held();
    drop(running);
    let mut rivals: Vec<_> = (0..4).map(|_| sandbox.start("resume run")).collect();
    eventually("all but one to give up", || {
        (rivals.iter_mut().map(Running::has_ended).filter(|ended| *ended).count() == 3).then_some(())
    });
    sandbox.write("go", "");
    let mut codes: Vec<_> = rivals.into_iter().map(|rival| rival.wait().code.unwrap()).collect();
    codes.sort_unstable();
    assert_eq!((codes, sandbox.lines("pids").len()), (vec![0, 2, 2, 2], 2));
}

#[test]
fn status_json_has_a_heartbeat_and_a_last_word() {
    let (sandbox, running) = held();
    let first = sandbox.read_json("run/status.json");
    let said = json!([first["version"], first["state"], first["pid"], first["branchIds"]]);
    assert_eq!(said, json!([2, "running", running.pid(), ["main"]]));
    eventually("the runner's state", || {
        (sandbox.read_json("run/status.json")["heartbeatAt"].as_u64() > first["heartbeatAt"].as_u64()).then_some(())
    });
    assert_eq!(sandbox.status()["state"], "running");
    sandbox.write("go", "");
    running.wait().exits(0);
    let last = sandbox.read_json("run/status.json");
    assert_eq!(json!([last["state"], last["branchIds"]]), json!(["complete", []]));
}

#[test]
fn stop_ctrl_c_and_sigterm_end_the_actions_and_leave_a_run_to_resume() {
    for signal in [None, Some(Signal::INT), Some(Signal::TERM)] {
        let (sandbox, running) = held();
        match signal {
            Some(signal) => running.signal(signal),
            None => assert_eq!(sandbox.json("stop run", 0)["wasRunning"], true),
        }
        let ran = running.wait().exits(130);
        assert_eq!(json!([ran.json()["state"], ran.json()["outcome"]]), json!(["stopped", null]));
        assert_eq!(sandbox.read_json("run/status.json")["state"], "stopped");
        assert!(sandbox.survivors().is_empty());
        assert_eq!(sandbox.json("stop run", 0)["wasRunning"], false);
        sandbox.write("go", "");
        sandbox.run(ran.advice()).exits(0);
        assert_eq!(states_with(&sandbox.records(), "invoke"), ["work"]);
    }
}

#[test]
fn a_script_that_exits_cleanly_when_stopped_has_not_completed() {
    let (sandbox, running) = Sandbox::shell(&format!("trap 'echo term > heard; exit 0' TERM; {HOLD}"));
    sandbox.await_lines("pids", 1);
    sandbox.json("stop run", 0);
    assert_eq!(running.wait().exits(130).json()["pending"][0]["state"], "work");
    assert_eq!(sandbox.read("heard"), "term\n");
}

#[test]
fn a_killed_run_shows_as_stopped_and_leaves_no_process() {
    let (sandbox, running) = Sandbox::shell(&format!("(trap '' HUP; sleep 600 & echo $! >> pids); {HOLD}"));
    sandbox.await_lines("pids", 2);
    drop(running);
    assert_eq!(json!([sandbox.status()["state"], sandbox.json("list", 0)[0]["state"]]), json!(["stopped", "stopped"]));
    eventually("every process to end", || sandbox.survivors().is_empty());
}

#[test]
fn a_lock_that_outlasts_a_killed_runner_for_a_moment_refuses_nobody() {
    let (sandbox, running) = held();
    drop(running);
    sandbox.write("go", "");
    // As a child does that was between fork and exec.
    let lock = std::fs::File::open(sandbox.path("run/.hyperchart-lock")).unwrap();
    lock.lock().unwrap();
    let resumed = sandbox.start("resume run");
    // This waits for the lock too, and gives up after a second.
    sandbox.run("status run").exits(0);
    lock.unlock().unwrap();
    resumed.wait().exits(0);
}

#[test]
fn an_attempt_that_is_slow_to_die_never_overlaps_the_next() {
    let (sandbox, running) =
        Sandbox::shell(&format!("trap 'sleep 0.4; echo end >> trace; exit' TERM; echo begin >> trace; {HOLD}"));
    sandbox.await_lines("pids", 1);
    drop(running);
    let _resumed = sandbox.start("resume run");
    assert_eq!(sandbox.await_lines("trace", 3), ["begin", "end", "begin"]);
}

#[test]
fn a_detached_run_goes_on_alone_and_can_be_followed() {
    let sandbox = Sandbox::of::<Shell>();
    let started = sandbox.spawn(&["run", "chart.json", &format!("code={HOLD}"), "--run-dir=run", "--detach", "--json"]);
    assert_eq!(started.wait().exits(0).json()["state"], "running");
    sandbox.await_lines("pids", 1);
    sandbox.json("stop last", 0);
    assert_eq!(sandbox.run("resume last --detach").exits(0).stdout.trim(), sandbox.status()["runId"]);
    let follower = sandbox.start("log run --follow --json");
    eventually("a record", || follower.printed("stdout").contains("invoke"));
    sandbox.write("go", "");
    assert_eq!(follower.wait().exits(0).json(), json!(sandbox.records()));
    assert_eq!(sandbox.read_json("run/status.json")["state"], "complete");
    assert!(sandbox.has("run/runner.stdout.log"));
    sandbox.json("resume run --detach", 0);
    sandbox.json("stop run", 0);
    eventually("the run to complete", || {
        (sandbox.read("run/runner.stderr.log").matches("completed in").count() == 2).then_some(())
    });
    assert_eq!(sandbox.read("run/runner.stderr.log").matches("All done.").count(), 1);
}

#[test]
fn the_notice_is_given_once_even_if_the_runner_died_before_giving_it() {
    let (sandbox, running) = Sandbox::shell("true");
    running.wait().exits(0).says(&["All done."]);
    assert!(!sandbox.run("resume run").exits(0).stderr.contains("All done."));
    std::fs::remove_dir_all(sandbox.path("run/user-interactions")).unwrap();
    sandbox.run("resume run").exits(0).says(&["All done."]);
    assert!(!sandbox.run("resume run").exits(0).stderr.contains("All done."));
    assert_eq!(sandbox.status()["notify"]["text"], "All done.");
}

#[test]
fn deleting_a_run_leaves_the_work() {
    let (sandbox, running) = Sandbox::shell("echo kept > work; echo mine > run/notes");
    running.wait().exits(0);
    assert_eq!(sandbox.json("delete last", 0)["deleted"], true);
    assert_eq!(sandbox.json("list", 0), json!([]));
    assert_eq!([sandbox.has("run/log.jsonl"), sandbox.has("work"), sandbox.has("run/notes")], [false, true, true]);
    sandbox.json("delete run", 2);
}

#[test]
fn a_long_run_that_is_over_is_listed_without_its_log() {
    let sandbox = Sandbox::of::<Shell>();
    sandbox.write("args.json", serde_json::json!({"code": format!("true #{}", "x".repeat(100_000))}).to_string());
    let run = text(&sandbox.json("run chart.json --args args.json", 0)["runDir"]);
    // Only a replay would notice this.
    let (file, listed) = (format!("{run}/log.jsonl"), sandbox.json("list", 0));
    sandbox.write(&file, sandbox.read(&file).replacen("xxxx", "yyyy", 1));
    sandbox.json(&format!("status {run}"), 2);
    assert_eq!((&listed[0]["state"], &sandbox.json("list", 0)), (&"complete".into(), &listed));
}

#[test]
fn a_damaged_run_is_listed_as_such_beside_the_rest_and_can_be_deleted() {
    let sandbox = Sandbox::of::<Shell>();
    let mut ids = Vec::new();
    for (at, file) in ["log.jsonl", "meta.json", "chart.json"].into_iter().enumerate() {
        for place in [String::new(), format!("--run-dir=run{at}")] {
            let view = sandbox.json(&format!("run chart.json code=true {place}"), 0);
            sandbox.write(&format!("{}/{file}", text(&view["runDir"])), "\0garbage\n");
            ids.push(text(&view["runId"]));
        }
    }
    let view = sandbox.json("run chart.json code=true", 0);
    std::fs::remove_file(format!("{}/log.jsonl", text(&view["runDir"]))).unwrap();
    ids.push(text(&view["runId"]));
    sandbox.json("run chart.json code=true", 0);
    let states =
        |list: serde_json::Value| list.as_array().unwrap().iter().map(|run| text(&run["state"])).collect::<Vec<_>>();
    assert_eq!(states(sandbox.json("list", 0)), [&["complete"][..], &["damaged"; 7]].concat());
    for id in ids {
        sandbox.json(&format!("resume {id}"), 2);
        sandbox.json(&format!("delete {id}"), 0);
    }
    assert_eq!(states(sandbox.json("list", 0)), ["complete"]);
}

#[test]
fn a_background_runners_notice_is_not_given_again() {
    let sandbox = Sandbox::of::<Shell>();
    sandbox.json("run chart.json code=true --run-dir=run --detach", 0);
    eventually("the run to complete", || sandbox.read("run/runner.stderr.log").contains("completed"));
    assert_holds(&sandbox.read("run/runner.stderr.log"), &["All done."]);
    assert!(!sandbox.run("resume run").exits(0).stderr.contains("All done."));
}

#[test]
fn a_rewind_and_a_deletion_wait_for_a_killed_runners_processes() {
    for command in ["rewind run --state work", "delete run"] {
        let (sandbox, running) = Sandbox::shell(&format!("trap 'sleep 0.4; echo end > trace; exit' TERM; {HOLD}"));
        sandbox.await_lines("pids", 1);
        drop(running);
        sandbox.json(command, 0);
        assert_eq!(sandbox.lines("trace"), ["end"], "{command}");
    }
}

#[test]
fn delete_leaves_a_directory_that_only_happens_to_have_a_log() {
    let (sandbox, files) = (Sandbox::new(), ["data/log.jsonl", "data/meta.json", "data/sessions/mine"]);
    files.iter().for_each(|file| sandbox.write(file, "{}\n"));
    sandbox.json("delete data", 2);
    assert_eq!(files.map(|file| sandbox.has(file)), [true; 3]);
}

#[test]
fn delete_takes_only_the_chart_and_the_log_from_where_they_were_copied_to() {
    let (sandbox, running) = Sandbox::shell("true");
    running.wait().exits(0);
    for file in ["chart.json", "log.jsonl"] {
        sandbox.write(&format!("data/{file}"), sandbox.read(&format!("run/{file}")));
    }
    sandbox.write("data/sessions/mine", "");
    sandbox.json("delete data", 0);
    let left = ["chart.json", "log.jsonl", "sessions/mine"].map(|file| sandbox.has(&format!("data/{file}")));
    assert_eq!(left, [false, false, true]);
}
