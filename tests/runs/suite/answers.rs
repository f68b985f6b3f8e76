//! An answer goes to the question that it was meant for, and what came before a deadline wins over it.

use crate::sandbox::*;
use hyperchart::chart;
use rustix::process::Signal;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use test_support::eventually;

chart! {
    chart Twice {
        user staging { prompt: "Deploy to staging?", on YES => production }
        user production { prompt: "Deploy to production?", on YES => done }
        final done;
    }

    chart Hurried -> String {
        user ask { prompt: "Deploy?", after 3s => late, on NO => answered }
        final answered = "in time";
        final late = "late";
    }

    chart Quick(code: String) -> String {
        script work { run: ["sh", "-c", code], after 3s => late, on DONE => finished }
        final finished = "in time";
        final late = "late";
    }

    chart Vetoed -> String {
        parallel both {
            compound veto { user ask { prompt: "Object?", on NO => over } final over; }
            compound work {
                script wait { run: ["sleep", "600"], after 3s => deploy, on DONE => deploy }
                script deploy { run: ["true"], on DONE => over }
                final over;
            }
        } => done
        final done = "done";
    }

    chart Nested {
        compound first { final begun { notify: "FIRST-NOTICE" } } => second
        compound second {
            user ask { prompt: "Go on?", on YES => answered }
            final answered { notify: "SECOND-NOTICE" }
        } => last
        script last { run: ["true"], on DONE => done }
        final done;
    }
}

#[test]
fn an_answer_that_is_sent_twice_does_not_approve_the_next_question() {
    let sandbox = Sandbox::of::<Twice>();
    sandbox.run("run chart.json --run-dir run --no-wait").exits(3);
    assert_holds(&sandbox.run("respond last YES").exits(0).stdout, &["Deploy to staging?"]);
    sandbox.await_gates(1);
    let refused = sandbox.run("respond last YES").exits(2).says(&["Deploy to production?"]);
    assert_eq!(states_with(&sandbox.records(), "complete"), ["staging"]);
    assert_holds(&sandbox.run(refused.advice()).exits(0).stdout, &["Deploy to production?"]);
}

#[test]
fn last_is_the_newest_run_of_this_project() {
    let sandbox = Sandbox::of::<Twice>();
    let inside = |dir: &str, line: &str| {
        Running::start(sandbox.command(HYPERCHART).current_dir(sandbox.path(dir)).args(line.split(' '))).wait()
    };
    for file in ["one/.git/HEAD", "one/src/lib.rs", "two/.git/HEAD", "three/.git/HEAD"] {
        sandbox.write(file, "");
    }
    let runs = [("one", ""), ("two", " --work-dir ../elsewhere")].map(|(dir, more)| {
        inside(dir, &format!("run ../chart.json --no-wait --json{more}")).exits(3).json()["runId"].clone()
    });
    assert_eq!(["one/src", "two"].map(|dir| inside(dir, "status last --json").json()["runId"].clone()), runs);
    inside("three", "respond last YES").exits(2).says(&["no runs yet in the project", "list"]);
}

/// Waits until the deadline of the run's one pending action has passed.
fn outwait(deadline: &serde_json::Value) {
    let deadline = UNIX_EPOCH + Duration::from_millis(deadline.as_u64().unwrap() + 200);
    std::thread::sleep(deadline.duration_since(SystemTime::now()).unwrap_or_default());
}

/// Leaves an answer as a file that was written `at` that time.
fn leave_answer(sandbox: &Sandbox, at: &serde_json::Value) {
    sandbox.write("draft", r#"{"event":"NO"}"#);
    let written = UNIX_EPOCH + Duration::from_millis(at.as_u64().unwrap());
    std::fs::File::open(sandbox.path("draft")).unwrap().set_modified(written).unwrap();
    std::fs::rename(sandbox.path("draft"), sandbox.path("run/user-interactions/main/2/resolution.json")).unwrap();
}

#[test]
fn an_answer_counts_if_it_was_left_before_the_deadline() {
    let cases = [("startedAt", "in time"), ("deadline", "late")].map(|(time, expected)| {
        let (stopped, suspended) = (Sandbox::of::<Hurried>(), Sandbox::of::<Hurried>());
        let pending = stopped.json("run chart.json --run-dir run --no-wait", 3)["pending"][0].clone();
        leave_answer(&stopped, &pending[time]);

        let running = suspended.start("run chart.json --run-dir run");
        eventually("a question", || running.printed("stderr").contains("asks"));
        running.signal(Signal::STOP);
        let pending = suspended.status()["pending"][0].clone();
        leave_answer(&suspended, &pending[time]);
        (stopped, suspended, running, pending, expected)
    });
    for (stopped, _suspended, running, pending, expected) in cases {
        outwait(&pending["deadline"]);
        running.signal(Signal::CONT);
        assert_eq!(
            [stopped.run("resume run"), running.wait()].map(|ran| ran.exits(0).stdout.trim().to_owned()),
            [expected; 2]
        );
    }
}

#[test]
fn an_answer_goes_before_another_states_later_deadline() {
    let sandbox = Sandbox::of::<Vetoed>();
    let mut running = sandbox.start("run chart.json --run-dir run");
    eventually("a question", || running.printed("stderr").contains("asks"));
    running.kill();
    running.wait();
    let pending = sandbox.status()["pending"].clone();
    leave_answer(&sandbox, &pending[0]["startedAt"]);
    outwait(&pending[1]["deadline"]);
    sandbox.run("resume run").exits(0);
    assert_eq!([3, 4].map(|at| text(&sandbox.records()[at]["kind"])), ["complete", "timer_fired"]);
}

#[test]
fn a_script_counts_if_it_ended_in_time_while_its_runner_was_suspended() {
    let cases = [true, false].map(|ends_in_time| {
        let sandbox = Sandbox::of::<Quick>();
        let running = sandbox.spawn(&["run", "chart.json", "--run-dir=run", &format!("code={HOLD}")]);
        sandbox.await_lines("pids", 1);
        running.signal(Signal::STOP);
        if ends_in_time {
            sandbox.write("go", "");
        }
        (sandbox, running, if ends_in_time { "in time" } else { "late" })
    });
    for (sandbox, running, expected) in cases {
        outwait(&sandbox.status()["pending"][0]["deadline"]);
        sandbox.write("go", "");
        eventually("every process to end", || sandbox.survivors().is_empty());
        running.signal(Signal::CONT);
        assert_eq!(running.wait().exits(0).stdout.trim(), expected);
    }
}

#[test]
fn a_nested_notice_is_given_once_wherever_it_is_reached() {
    let count = |said: String| ["FIRST-NOTICE", "SECOND-NOTICE"].map(|notice| said.matches(notice).count());
    let sandbox = Sandbox::of::<Nested>();
    let commands = ["run chart.json --no-wait", "respond last YES --no-resume", "resume last"];
    assert_eq!(count(commands.map(|line| sandbox.run(line).stderr).concat()), [1, 1]);

    let detached = sandbox.run("run chart.json --run-dir run --no-wait --detach").exits(0).stderr;
    sandbox.await_runner("stopped");
    let answered = sandbox.run("respond run YES").exits(0).stderr;
    eventually("the run to complete", || sandbox.read("run/runner.stderr.log").contains("completed"));
    assert_eq!(count(detached + &answered + &sandbox.read("run/runner.stderr.log")), [1, 1]);
}

#[test]
fn status_offers_no_answer_that_an_edited_program_would_refuse() {
    let sandbox = Sandbox::new();
    let build = |chart: &str| {
        sandbox.write("release.chart", chart);
        // A copy by another process, which has a new time and which no thread of this one holds open.
        assert!(sandbox.command("cp").args([HYPERCHART, "release"]).status().unwrap().success());
    };
    build("Release");
    sandbox.run("./release size=3 --run-dir run --no-wait").exits(3);
    assert_holds(&sandbox.run("status run").stdout, &["respond"]);
    build("Retyped");
    for status in ["status run", "./release status run"] {
        let said = sandbox.run(status).exits(0).stdout;
        assert_holds(&said, &["the chart has changed", "--compatible"]);
        assert!(!said.contains("respond"), "{said}");
    }

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let checked = sandbox.command(HYPERCHART).args(["check", "./release", "--against", "run"]).stdout(writer).output();
    assert_eq!(checked.unwrap().status.code(), Some(2), "a closed pipe hid the verdict");
}
