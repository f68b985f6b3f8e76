//! `fn` steps that go wrong, in a program of their own.

use crate::sandbox::*;
use rustix::process::Signal;

fn started(how: &str) -> (Sandbox, Running) {
    let sandbox = Sandbox::new();
    sandbox.build("program", "Misbehave");
    let running = sandbox.start(&format!("./program how={how} --run-dir run --json"));
    sandbox.await_lines("started", 1);
    (sandbox, running)
}

#[test]
fn an_error_a_panic_and_nan_each_fail_their_state() {
    for (how, part) in [("error", "the well is dry"), ("panic", "the rope broke"), ("nan", "ratio")] {
        let (sandbox, running) = started(how);
        let error = running.wait().exits(1).json()["error"].clone();
        assert_holds(&text(&error["message"]), &[part]);
        assert_eq!((&error["origin"], &sandbox.status()["error"]), (&"measure".into(), &error));
    }
}

#[test]
fn a_function_hears_its_cancellation_and_runs_again_with_the_same_key() {
    let (sandbox, running) = started("listen");
    let key = sandbox.read("started");
    sandbox.json("stop run", 0);
    assert!(running.wait().exits(130).json()["outcome"].is_null() && sandbox.has("tidied"));
    std::fs::remove_file(sandbox.path("started")).unwrap();
    let _resumed = sandbox.start("resume run");
    assert_eq!(sandbox.await_lines("started", 1), [key]);
}

#[test]
fn a_function_that_blocks_does_not_hold_the_program_past_a_second_ctrl_c() {
    let (sandbox, running) = started("block");
    running.signal(Signal::INT);
    sandbox.await_runner("stopping");
    running.signal(Signal::INT);
    assert_eq!([&running.wait().exits(130).json()["state"], &sandbox.status()["state"]], ["stopped"; 2]);
}
