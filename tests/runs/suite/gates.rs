//! Questions for a person, answered from another process.

use crate::sandbox::*;
use hyperchart::chart;
use hyperchart_runs::Release;
use serde_json::json;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use test_support::eventually;

chart! {
    chart Regions {
        parallel all {
            compound a { user ask -> String { prompt: "A?", on OK => over } final over; }
            compound b { user ask -> String { prompt: "B?", on OK => over } final over; }
            compound c { user ask -> String { prompt: "C?", on OK => over } final over; }
            compound d {
                script work { run: ["sh", "-c", "echo $$ >> pids; until test -e go; do sleep 0.02; done"], on DONE => over }
                final over;
            }
        } => join
        script join { run: ["sh", "-c", "echo join >> trace"], on DONE => done }
        final done;
    }

    chart Six(names: Vec<u8>) {
        map items for name in names {
            concurrency: 3,
            user ask { prompt: "{name}?", on OK => over }
            final over;
        } => done
        final done { notify: "All six." }
    }

    chart Crowd(names: Vec<u16>) {
        map items for name in names {
            user ask { prompt: "{name}?", on OK => over }
            final over;
        } => done
        final done;
    }

    chart Leaving {
        parallel both {
            compound waits { user ask { prompt: "Well?", after 1h => over, on OK => over } final over; }
            compound quits {
                script quit { run: ["sh", "-c", r#"until test -e go; do sleep 0.02; done; echo '{"type":"ABORT"}'"#], on DONE => over }
                final over;
            }
            on ABORT => done,
        } => done
        final done;
    }

    chart Hurried {
        user ask { prompt: "Quick!", after 1500ms => late, on OK => done }
        final done;
        final late;
    }

    chart Editing {
        user edit {
            prompt: "Write the notes.",
            artifact notes = "notes.txt",
            validate: script { run: ["sh", "-c", "grep -q good notes.txt || { echo 'not good' >&2; exit 1; }"] },
            on SAVED => done,
        }
        final done;
    }
}

/// A stopped run that waits at gate 4.
fn at_review() -> Sandbox {
    let sandbox = Sandbox::of::<Release>();
    let ran = sandbox.run("run chart.json size=3 --run-dir run --no-wait --json").exits(3);
    assert_eq!(
        gates(&ran.says(&["Ship app at 3?", "SHIP --gate 4", "REVISE --gate 4 --output"]).json()),
        [("review".into(), 4)]
    );
    sandbox
}

#[test]
fn each_answer_reaches_its_own_gate_while_a_sibling_works() {
    let sandbox = Sandbox::of::<Regions>();
    let running = sandbox.start("run chart.json --run-dir run --json");
    let open = sandbox.await_gates(3);
    sandbox.run(r#"respond run OK --output "x""#).exits(2).says(&["several", "--gate", "all.b.ask"]);
    let answers = open
        .iter()
        .rev()
        .map(|(state, gate)| sandbox.start(&format!(r#"respond run OK --gate {gate} --output "{state}""#)));
    answers.collect::<Vec<_>>().into_iter().for_each(|answer| _ = answer.wait().exits(0));
    assert_eq!(sandbox.status()["pending"].as_array().unwrap().len(), 1);
    sandbox.write("go", "");
    let results = running.wait().exits(0).json()["results"].clone();
    assert_eq!(results, open.iter().map(|(state, _)| (state.clone(), state.clone())).collect::<serde_json::Value>());
    assert_eq!((sandbox.lines("trace").len(), sandbox.lines("pids").len()), (1, 1));
}

#[test]
fn no_wait_leaves_only_once_other_work_is_done() {
    let sandbox = Sandbox::of::<Regions>();
    let mut running = sandbox.start("run chart.json --run-dir run --no-wait --json");
    sandbox.await_lines("pids", 1);
    assert!(!running.has_ended());
    sandbox.write("go", "");
    assert_eq!(running.wait().exits(3).json()["pending"].as_array().unwrap().len(), 3);
    assert_eq!(sandbox.status()["state"], "stopped");
}

#[test]
fn a_map_keeps_its_limit_across_a_stop() {
    let sandbox = Sandbox::of::<Six>();
    let running = sandbox.start("run chart.json names=[1,2,3,4,5,6] --run-dir run");
    let first = sandbox.await_gates(3);
    sandbox.json("stop run", 0);
    running.wait().exits(130);
    assert_eq!(gates(&sandbox.json("resume run --no-wait", 3)), first);
    let running = sandbox.start("resume run");
    sandbox.await_status(|view| view["state"] == "running");
    for left in (1..=6).rev() {
        let open = gates(&sandbox.status());
        assert_eq!(open.len(), left.min(3));
        sandbox.json(&format!("respond run OK --gate {}", open[0].1), 0);
    }
    running.wait().exits(0);
}

#[test]
fn answers_that_arrive_together_at_a_stopped_run_all_count() {
    let sandbox = Sandbox::of::<Six>();
    let open = gates(&sandbox.json("run chart.json names=[1,2,3,4] --run-dir run --no-wait", 3));
    let answers: Vec<_> =
        open.iter().map(|(_, gate)| sandbox.start(&format!("respond run OK --gate {gate}"))).collect();
    answers.into_iter().for_each(|answer| _ = answer.wait().exits(0));
    assert_eq!(gates(&sandbox.await_status(|view| view["state"] == "running"))[0].0, "items#3.ask");
}

#[test]
fn leaving_a_parallel_closes_its_gate_and_drops_its_timer() {
    let sandbox = Sandbox::of::<Leaving>();
    let running = sandbox.start("run chart.json --run-dir run");
    let gate = sandbox.await_gates(1)[0].1;
    sandbox.write("go", "");
    running.wait().exits(0);
    sandbox.run(&format!("respond run OK --gate {gate}")).exits(2).says(&["not open"]);
}

#[test]
fn an_answer_counts_the_instant_that_the_gate_is_announced() {
    for flag in ["", "--no-wait"] {
        let sandbox = Sandbox::of::<Six>();
        let running = sandbox.start(&format!("run chart.json names=[1] --run-dir run {flag}"));
        eventually("a question", || sandbox.has("run/user-interactions/main/3/request.json").then_some(()));
        assert_eq!(sandbox.json("respond run OK", 0)["recorded"], true);
        assert_eq!(sandbox.status()["outcome"], "complete");
        assert!(matches!(running.wait().code, Some(0 | 3)));
    }
}

#[test]
fn answering_a_stopped_run_resumes_it_unless_told_not_to() {
    let sandbox = at_review();
    sandbox.json(r#"respond run REVISE --output {"notes":"more","rounds":1} --no-resume"#, 0);
    assert_eq!((sandbox.status()["state"].as_str(), sandbox.lines("trace").len()), (Some("stopped"), 1));
    sandbox.json("resume run --no-wait", 3);
    sandbox.json("respond run SHIP", 0);
    sandbox.await_runner("complete");
    assert_eq!(sandbox.lines("trace"), ["build", "build", "ship"]);
}

#[test]
fn the_next_gate_is_open_as_soon_as_a_background_runner_has_the_run() {
    let sandbox = Sandbox::of::<Six>();
    assert_eq!(gates(&sandbox.json("run chart.json names=[1,2,3,4] --run-dir run --detach", 0)).len(), 3);
    sandbox.json("stop run", 0);
    sandbox.json("respond run OK --gate 3", 0);
    assert_eq!(gates(&sandbox.status()).len(), 3);
}

#[test]
fn an_answer_that_ends_a_stopped_run_gives_the_notice() {
    let sandbox = Sandbox::of::<Six>();
    sandbox.json("run chart.json names=[1] --run-dir run --no-wait", 3);
    sandbox.run("respond run OK").exits(0).says(&["All six."]);
    assert_eq!(sandbox.read_json("run/status.json")["state"], "complete");
    assert!(!sandbox.run("resume run").exits(0).stderr.contains("All six."));
}

#[test]
fn repeating_an_answer_changes_nothing_and_another_is_refused() {
    let sandbox = at_review();
    sandbox.json("respond run SHIP --no-resume", 0);
    let log = sandbox.read("run/log.jsonl");
    for gate in ["", "--gate 4"] {
        assert_eq!(sandbox.json(&format!("respond run SHIP {gate}"), 0)["repeated"], true);
        let other = format!(r#"respond run REVISE --output {{"notes":"","rounds":1}} {gate}"#);
        sandbox.run(&other).exits(2).says(&["already been answered", "SHIP"]);
    }
    assert_eq!(sandbox.read("run/log.jsonl"), log);
}

#[test]
fn a_bad_answer_is_explained_and_the_gate_stays_open() {
    let sandbox = at_review();
    for (answer, part) in [
        ("MAYBE", "SHIP, REVISE"),
        ("FAILED", "SHIP, REVISE"),
        ("REVISE", "output"),
        ("REVISE --output notes", "JSON"),
        (r#"REVISE --output {"notes":5,"rounds":1}"#, "notes"),
        ("SHIP --gate 2", "--gate 4"),
    ] {
        sandbox.run(&format!("respond run {answer}")).exits(2).says(&[part]);
    }
    assert_eq!(
        (sandbox.status()["at"].as_u64(), sandbox.has("run/user-interactions/main/4/resolution.json")),
        (Some(4), false)
    );
}

#[test]
fn a_resolution_written_by_hand_is_checked_and_journalled() {
    let (sandbox, folder) = (at_review(), "run/user-interactions/main/4");
    let request = sandbox.read_json(&format!("{folder}/request.json"));
    assert_eq!(json!([request["branchId"], request["seqId"], request["prompt"]]), json!(["main", 4, "Ship app at 3?"]));
    sandbox.write(&format!("{folder}/resolution.json"), r#"{"event": "MAYBE"}"#);
    let running = sandbox.start("resume run");
    eventually("the answer to be taken", || !sandbox.has(&format!("{folder}/resolution.json")));
    assert_holds(&sandbox.read(&format!("{folder}/refusal.json")), &["MAYBE"]);
    sandbox.write(&format!("{folder}/resolution.json"), "\u{feff}{\"event\": \"SHIP\"}\r\n");
    running.wait().exits(0);
}

#[test]
fn among_many_gates_the_first_and_the_last_are_both_heard() {
    let sandbox = Sandbox::of::<Crowd>();
    let _running = sandbox.start(&format!("run chart.json names={} --run-dir run", json!(Vec::from_iter(0..150))));
    let open = sandbox.await_gates(150);
    sandbox.run(&format!("respond run OK --gate {}", open[140].1)).exits(0);
    for (_, gate) in [&open[0], &open[149]] {
        sandbox.write("answer", r#"{"event": "OK"}"#);
        let folder = sandbox.path(&format!("run/user-interactions/main/{gate}"));
        std::fs::rename(sandbox.path("answer"), folder.join("resolution.json")).unwrap();
    }
    assert_eq!(sandbox.await_gates(147), [&open[1..140], &open[141..149]].concat());
}

#[test]
fn a_resolution_that_is_no_answer_does_not_block_one() {
    let sandbox = at_review();
    sandbox.write("run/user-interactions/main/4/resolution.json", "ship it");
    assert_eq!(sandbox.json("respond run SHIP --no-resume", 0)["recorded"], true);
}

#[test]
fn a_deadline_passes_while_the_run_is_stopped() {
    let sandbox = Sandbox::of::<Hurried>();
    let view = sandbox.run("run chart.json --run-dir run --no-wait --json").json();
    let deadline = UNIX_EPOCH + Duration::from_millis(view["pending"][0]["deadline"].as_u64().unwrap_or(0));
    eventually("the deadline", || SystemTime::now() > deadline);
    sandbox.run("respond run OK").exits(2).says(&[if view["outcome"].is_null() { "deadline" } else { "not waiting" }]);
    assert_eq!(sandbox.json("resume run --no-wait", 0)["active"], json!(["late"]));
}

#[test]
fn a_persons_file_is_pinned_and_a_rejected_answer_is_asked_again() {
    let sandbox = Sandbox::of::<Editing>();
    let running = sandbox.start("run chart.json --run-dir run");
    let first = sandbox.await_gates(1);
    sandbox.run("respond run SAVED").exits(2).says(&["notes.txt"]);
    sandbox.write("notes.txt", "poor");
    sandbox.json("respond run SAVED", 0);
    assert_ne!(sandbox.await_gates(1), first);
    assert_holds(&sandbox.run("status run").stdout, &["rejected: not good"]);
    sandbox.write("notes.txt", "good!");
    sandbox.json("respond run SAVED", 0);
    running.wait().exits(0);
    let sizes: Vec<_> =
        sandbox.records().iter().filter_map(|record| record["artifacts"]["notes.txt"]["size"].as_u64()).collect();
    assert_eq!(sizes, [4, 5]);
}

#[test]
fn replies_serve_items_by_template_and_leave_the_rest_to_a_person() {
    let sandbox = Sandbox::of::<Six>();
    let replies = json!({"items.ask": [{"event": "OK"}], "items#1.ask": [], "items#2.ask": [{"hang": true}]});
    sandbox.write("replies.json", replies.to_string());
    let open =
        gates(&sandbox.json("run chart.json names=[1,2,3,4,5] --run-dir run --replies replies.json --no-wait", 3));
    assert_eq!(open.iter().map(|(state, _)| state).collect::<Vec<_>>(), ["items#1.ask", "items#2.ask"]);
}
