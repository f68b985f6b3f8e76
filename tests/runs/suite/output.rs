//! What a script leaves running, and the failures and secrets in what it prints.

use crate::sandbox::*;
use hyperchart::chart;
#[cfg(target_os = "linux")]
use rustix::process::{Pid, Signal, kill_process};

chart! {
    chart Bash(code: String) {
        compound all {
            script work { run: ["bash", "-c", code], artifact out = "out", on DONE => over }
            final over;
            on ABORT => aborted
        } => done
        final done;
        failed aborted;
    }

    chart Leaky(step: String, guard: String) {
        script work -> u8 {
            run: ["sh", "-c", step],
            validate: script { run: ["sh", "-c", guard], retries: 0 },
            on DONE => done,
        }
        final done;
    }
}

fn bash(code: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::of::<Bash>();
    let ran = sandbox.spawn(&["run", "chart.json", "--run-dir=run", &format!("code={code}")]).wait();
    (sandbox, ran)
}

const FAIL: &str = r#"touch out; echo '{"type":"FAILED","error":"tests are red"}'"#;

#[test]
#[cfg(target_os = "linux")]
fn a_filter_passes_on_all_of_a_scripts_output() {
    for filter in ["tee log", "sleep 2.5; cat", r#"while read -r line; do echo "$(echo $line)"; done"#] {
        bash(&format!("exec > >({filter}) 2>&1; sleep 600 & seq 50; {FAIL}")).1.exits(1).says(&["tests are red"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_artifact_is_pinned_only_when_what_writes_it_has_finished() {
    for code in [
        "echo whole > >(sleep 2.5; cat > out)",
        "{ sleep 2.5; echo whole; } | cat > out &",
        "for i in 1 2 3; do sleep 0.9; echo $i >> out; done >&- 2>&- &",
    ] {
        let (sandbox, ran) = bash(code);
        ran.exits(0);
        assert_eq!(sandbox.records().last().unwrap()["artifacts"]["out"]["size"], 6, "{code}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_step_does_not_pass_on_half_of_its_output_or_of_an_artifact() {
    let running = [
        "touch out; exec > >(sleep 600; cat); echo hi",
        "{ echo half; sleep 600; echo rest; } > out &",
        "touch out; while sleep 0.1; do echo more; done &",
    ]
    .map(|code| {
        let sandbox = Sandbox::of::<Bash>();
        (sandbox.spawn(&["run", "chart.json", &format!("code={code}")]), sandbox)
    });
    for (running, _sandbox) in running {
        running.wait().exits(1).says(&["had not finished", "`wait`"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn what_is_ended_with_its_step_is_named() {
    let (sandbox, ran) = bash("touch out; sleep 611 & echo $! >> pids; tail -f /dev/null & echo $! >> pids");
    ran.exits(0).says(&["work: ended what the script left running", "`sleep 611`", "`tail -f /dev/null`"]);
    assert_eq!(sandbox.survivors(), [""; 0]);
}

#[test]
fn an_event_that_more_text_follows_is_not_replaced_by_the_usual_one() {
    bash(r#"touch out; trap 'echo tidied' EXIT; echo '{"type":"ABORT"}'"#)
        .1
        .exits(1)
        .says(&["`ABORT` and then more text"]);
    bash(r#"touch out; trap 'echo tidied' EXIT; echo '{"type":"DONE"}'"#).1.exits(0);
    bash(&format!("trap 'echo tidied' EXIT; {FAIL}")).1.exits(1).says(&["tests are red"]);
    bash(r#"touch out; echo '{"type":"suite","event":"ok"}'"#).1.exits(0);
}

#[test]
fn no_error_holds_a_secret() {
    const SECRET: &str = "made-up-0123456789abcdef";
    let failed = r#"echo "{\"type\":\"FAILED\",\"error\":{\"why\":\"401 for $API_TOKEN at $DB\"}}""#;
    let misfit = r#"echo "{\"type\":\"DONE\",\"output\":\"$API_TOKEN\"}""#;
    for (step, guard) in [(failed, "true"), (misfit, "true"), (r#"echo '{"type":"DONE","output":1}'"#, failed)] {
        let sandbox = Sandbox::of::<Leaky>();
        let mut command = sandbox.command(HYPERCHART);
        command.args(["run", "chart.json", "--run-dir=run", &format!("step={step}"), &format!("guard={guard}")]);
        command.env("API_TOKEN", SECRET).env("DB", "postgres://me:another-long-password@db/app");
        let ran = Running::start(&mut command).wait().exits(1).says(&["[API_TOKEN]"]);
        for shown in [ran.stderr, sandbox.read("run/log.jsonl")] {
            assert!(!shown.contains(SECRET) && !shown.contains("another-long-password"), "{shown}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn attempts_do_not_overlap_when_the_keeper_is_killed_too() {
    let first = "echo $PPID > keeper; setsid sleep 600 & echo $! >> pids; echo $$ >> pids; exec env -i sleep 600";
    let second = "for pid in $(cat pids); do grep -qs '^State:.[RSD]' /proc/$pid/status && exit 1; done; exit 0";
    let (sandbox, mut running) = Sandbox::shell(&format!("if test -e keeper; then {second}; fi; {first}"));
    sandbox.await_lines("pids", 2);
    sandbox.await_lines("run/processes.lock", 1);
    running.signal(Signal::STOP);
    kill_process(Pid::from_raw(sandbox.read("keeper").trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    running.kill();
    running.wait();
    assert_eq!(sandbox.survivors().len(), 2);
    sandbox.run("resume run").exits(0);
}
