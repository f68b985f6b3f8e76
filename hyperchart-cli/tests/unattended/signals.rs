//! `signal`, and runs that wait.

use crate::site::*;
use hyperchart::chart;
use rustix::process::Signal;
use serde_json::json;
use std::time::{Duration, UNIX_EPOCH};
use test_support::hosts::{Client, UNTIL_GO};
use test_support::{assert_has, eventually};

const PASSED: &str = r#"--data '{"passed":true}'"#;

chart! {
    chart Hurried -> String {
        signal GO;
        wait hold { after 3s => late, on GO => early }
        final early = "in time";
        final late = "late";
    }

    chart Nap {
        signal WAKE;
        compound bed { wait sleep { after 300ms => up } final up; on WAKE => done } => done
        final done;
    }
}

#[test]
fn a_run_that_left_to_wait_goes_on_when_its_signal_comes() {
    let site = Site::new();
    let (_, said) = site.exits(3, r#"run land commits='["a1","b2"]' --no-wait"#);
    assert_has(&said, "is waiting for a signal");
    let (status, _) = site.exits(0, "status last");
    for part in ["waiting for a signal", "each#1.ci waits for CI for b2, until", "CI --for a1 --data", "takes CANCEL"] {
        assert_has(&status, part);
    }

    assert_eq!(site.ok("status last")["nextStep"]["subject"], "a1");

    // No state would take this one, so nothing is started for it.
    assert_eq!(site.ok(&format!("signal last CI --for old {PASSED}"))["running"], false);
    assert_has(&site.exits(0, "status last").0, "1 signal that no state has taken:\n    CI for old");
    site.ok(&format!("signal last CI --for b2 {PASSED}"));
    site.reaches("last", "results", json!({"each#1.judge": true}));
    site.ok(r#"signal last CI --for a1 --data '{"passed":false}'"#);
    assert_eq!(site.reaches("last", "state", "complete")["output"], json!([false, true]));
}

#[test]
fn signals_that_come_during_a_step_are_kept_in_order_and_taken_once() {
    let site = Site::new();
    let mut runner = site.start(&format!("run tally first='echo > began; {UNTIL_GO}'"));
    site.await_lines("began", 1);
    let sent = ["ADD --data 1 --id a", "ADD --data 2", "ADD --data 3 --id a", "STOP", "ADD --data 4"];
    let repeats = sent.map(|signal| site.ok(&format!("signal last {signal}"))["repeated"] == true);
    assert_eq!(repeats, [false, false, true, false, false]);
    assert_eq!(site.ok("status last")["signals"].as_array().unwrap().len(), 4);
    site.write("work/go", "");
    assert_eq!(runner.wait(), Some(0));
    assert_eq!(site.ok("status last")["output"], 2);
    assert_eq!(site.ok("signal last ADD --data 5 --id a")["repeated"], true);
    site.refuses("signal last STOP", "has finished");
}

#[test]
fn a_bad_signal_is_refused_and_changes_nothing() {
    let site = Site::new();
    let refuse_all = || {
        let before = log_of(&site.runs()[0]);
        for (signal, reason) in [
            ("CANCLE", "did you mean `CANCEL`?"),
            ("CI", "it is missing"),
            (r#"CI --data '{"passed":1}'"#, "passed"),
            ("CI --data {", "must be JSON"),
            ("CANCEL --data 1", "carries none"),
            ("CANCEL --id ''", "must not be blank"),
            ("CANCEL --branch other", "other"),
        ] {
            site.refuses(&format!("signal last {signal}"), reason);
        }
        assert_eq!(log_of(&site.runs()[0]), before);
    };
    site.exits(3, "run land --no-wait");
    refuse_all();
    let _runner = site.start("resume last");
    site.reaches("last", "state", "running");
    refuse_all();

    let asking = site.start("run ask");
    asking.says("Ship it?");
    site.refuses("signal last CANCEL", "it takes none");
}

#[test]
fn a_signal_resumes_no_run_that_was_stopped_or_rewound() {
    let site = Site::new();
    site.exits(3, "run tally --no-wait");
    assert_eq!(site.ok("signal last ADD --data 1 --no-resume")["running"], false);
    site.exits(3, "resume last --no-wait");
    site.ok("stop last");
    assert_eq!(site.ok("signal last ADD --data 2")["running"], false);
    site.exits(3, "resume last --no-wait");
    site.ok("rewind last --state prepare");
    assert_eq!(site.ok("signal last STOP")["running"], false);
    assert_eq!(site.ok("status last")["stopCause"], "requested");
}

#[test]
fn a_rewind_puts_a_signal_back_or_says_that_it_drops_it() {
    let site = Site::new();
    site.exits(3, "run land --no-wait");
    let arrived = site.ok(&format!("signal last CI --for a1 {PASSED} --id build --no-resume"))["seqId"].clone();
    site.ok("resume last");
    assert_eq!(site.ok(&format!("rewind last --at {arrived} --after")).get("signals"), None);
    assert_eq!(site.ok("resume last")["output"], json!([true]));
    assert_has(
        &site.exits(0, &format!("rewind last --at {arrived}")).0,
        "dropped 1 signal that arrived later: CI for a1",
    );
    site.exits(3, "resume last --no-wait");
    assert_eq!(site.ok(&format!("signal last CI --for a1 {PASSED} --id build --no-resume"))["repeated"], false);
}

#[test]
fn a_signal_that_came_before_the_deadline_wins_over_it() {
    let site = Site::new();
    site.add::<Hurried>();
    let outwait = |key: &str| {
        let deadline = site.ok(&format!("status key:{key}"))["waits"][0]["deadline"].as_u64().unwrap();
        let deadline = UNIX_EPOCH + Duration::from_millis(deadline);
        eventually("the deadline passes", || deadline.elapsed().is_ok());
        deadline
    };
    site.exits(3, "run hurried --key late --no-wait");
    site.exits(3, "run hurried --key early --no-wait");
    site.ok("signal key:early GO --no-resume");
    let arrived = site.ok("status key:early")["signals"][0]["arrivedAt"].as_u64().unwrap();
    // A machine that is very slow may have missed the deadline.
    let was_in_time = UNIX_EPOCH + Duration::from_millis(arrived) < outwait("early");
    site.ok("signal key:late GO --no-resume");
    assert_eq!(site.ok("resume key:early")["output"], if was_in_time { "in time" } else { "late" });
    assert_eq!(site.ok("resume key:late")["output"], "late");
}

#[test]
fn a_signal_outlasts_a_runner_that_is_killed_before_it_has_recorded_it() {
    let site = Site::new();
    let runner = site.start("run land");
    runner.says("wait started");
    runner.signal(Signal::STOP);
    let mut sender = site.start("signal last CANCEL");
    let run = &site.runs()[0];
    eventually("the signal is left", || !run.store().list("user-interactions/.signals").unwrap().is_empty());
    drop(runner);
    assert_eq!(sender.wait(), Some(0));
    assert_eq!(site.json(1, "resume last")["active"], json!(["cancelled"]));
}

#[test]
fn a_runner_records_a_signal_for_a_branch_that_it_does_not_drive() {
    let site = Site::new();
    let at = site.json(3, "run land --no-wait")["at"].clone();
    site.ok(&format!("fork last other --at {at}"));
    let mut runner = site.start("resume last");
    site.reaches("last", "state", "running");
    site.ok(&format!("signal last CI --for a1 {PASSED} --branch other"));
    site.ok("signal last CANCEL");
    assert_eq!(runner.wait(), Some(1));
    assert_eq!(site.ok("resume last --branch other")["output"], json!([true]));
}

#[test]
fn a_runner_that_must_not_wait_still_sleeps() {
    let site = Site::new();
    site.add::<Nap>();
    site.exits(0, "run nap --no-wait");
}

#[test]
fn a_detached_run_takes_a_signal_from_a_model() {
    let site = Site::new();
    let (_worker, mut client) = (site.worker(), Client::new(&site, None));
    client.call("run", json!({"chartPath": "land", "key": "pr-7"}));
    let status = site.reaches("key:pr-7", "at", 3);
    if site.url.is_some() {
        eventually("its worker lets go", || site.ok("status key:pr-7")["waiting"]["for"] == "signal");
    }
    let waits = client.call("run_inspect", json!({"runDir": status["runId"]}))["waits"].clone();
    assert_eq!(
        (&waits[1]["subject"], &waits[1]["signals"][0]["schema"]["required"]),
        (&json!("a1"), &json!(["passed"]))
    );
    let signal =
        json!({"runDir": "key:pr-7", "name": "CI", "subject": "a1", "data": r#"{"passed":true}"#, "wait": true});
    assert_eq!(client.call("signal", signal)["output"], json!([true]));
}
