//! Failures, guards, deadlines and `retry`.

use crate::sandbox::*;
use hyperchart::chart;
use serde_json::json;

chart! {
    chart Batch(names: Vec<String>, program: String = "sh") {
        map items for name in names {
            concurrency: 2,
            script work {
                run: [program, "-c", r#"echo "$0 $HYPERCHART_IDEMPOTENCY_KEY" >> trace; test ! -e "jam-$0""#, name],
                on DONE => worked,
            }
            final worked;
        } => done
        final done;
    }

    chart Flaky {
        script work {
            run: ["sh", "-c", "echo $HYPERCHART_IDEMPOTENCY_KEY >> trace; echo broken >&2; exit 1"],
            retry: { attempts: 3, backoff: 10ms },
            catch => tidy(why: error),
            on DONE => done,
        }
        script tidy(why: String) { run: ["sh", "-c", "echo \"$0\" > why", why], on DONE => gave_up }
        final done;
        failed gave_up;
    }

    chart Guarded {
        script work {
            run: ["sh", "-c", "echo \"$HYPERCHART_VALIDATION_ATTEMPT\" >> trace; printf %s \"$HYPERCHART_REJECT_REASON\" > reason"],
            validate: script { run: ["sh", "-c", "echo out; echo err >&2; test -e go"], retries: 1 },
            on DONE => done,
        }
        final done;
    }

    chart Lapsing {
        script work {
            run: ["sh", "-c", "test -z \"$HYPERCHART_VALIDATION_ATTEMPT\" || sleep 600"],
            validate: script { run: ["false"] },
            after 1s => late,
            on DONE => done,
        }
        final done;
        final late;
    }

    chart Abandoning {
        parallel both {
            compound slow {
                script write {
                    run: ["sh", "-c", "echo unjudged > draft"],
                    artifact draft = "draft",
                    validate: script { run: ["sh", "-c", "echo $$ >> pids; sleep 600"] },
                    on DONE => written,
                }
                final written;
            }
            compound fast {
                script quit { run: ["sh", "-c", r#"until test -s pids; do sleep 0.02; done; echo '{"type":"ABORT"}'"#], on DONE => over }
                final over;
            }
            on ABORT => done,
        } => done
        final done;
    }

    chart Interrupted {
        parallel both {
            compound asks { user ask { prompt: "Well?", after 1h => over, on OK => over } final over; }
            compound fails { script work { run: ["test", "-e", "go"], on DONE => over } final over; }
        } => done
        final done;
    }

    chart Nested {
        compound inner {
            script work { run: ["true"], on DONE => broken }
            failed broken;
        } => done
        final done;
    }

    chart Keyed(files: std::collections::BTreeMap<String, u8>) {
        map each for (key, _size) in files {
            script work { run: ["sh", "-c", "echo \"$0\" | tee -a trace", key], on DONE => worked }
            final worked;
        } => done
        final done;
    }
}

#[test]
fn retry_runs_only_the_item_that_failed_and_those_not_yet_done() {
    let sandbox = Sandbox::of::<Batch>();
    sandbox.write("jam-d", "");
    let failed =
        sandbox.run(r#"run chart.json names=["a","b","c","d","e","f"] --run-dir run"#).exits(1).says(&["items#3.work"]);
    let (finished, tried) = (states_with(&sandbox.records(), "complete"), sandbox.lines("trace"));
    assert!(finished.len() >= 2);
    sandbox.json("resume run", 1);
    assert_eq!(
        (sandbox.lines("trace"), sandbox.read_json("run/status.json")["state"].as_str()),
        (tried, Some("failed"))
    );
    sandbox.json("retry run", 1);
    std::fs::remove_file(sandbox.path("jam-d")).unwrap();
    sandbox.run(failed.advice()).exits(0);
    let trace = sandbox.lines("trace");
    let runs_of = |name: char| trace.iter().filter(|line| line.starts_with(name)).collect::<Vec<_>>();
    for (at, name) in ('a'..='f').enumerate() {
        assert!(runs_of(name).len() == 1 || !finished.contains(&format!("items#{at}.work")), "{trace:?}");
    }
    assert_eq!(runs_of('d'), [runs_of('d')[0]; 3], "attempts share a key");
    let keys: std::collections::HashSet<_> = trace.iter().map(|line| &line[2..]).collect();
    assert_eq!((keys.len(), states_with(&sandbox.records(), "invoke").len()), (6, 6));
    sandbox.run("retry run").exits(2).says(&["has not failed"]);
}

#[test]
fn items_that_all_fail_leave_one_failure_and_a_log_that_opens() {
    let sandbox = Sandbox::of::<Batch>();
    sandbox
        .run(r#"run chart.json names=["a","b","c"] program=no-such-program --run-dir run"#)
        .exits(1)
        .says(&["no-such-program"]);
    assert_eq!(sandbox.records().iter().filter(|record| record["type"] == "failure_intent").count(), 1);
    sandbox.json("resume run", 1);
}

#[test]
fn a_map_past_its_limit_fails_before_any_item_starts() {
    let sandbox = Sandbox::new();
    let chart = json!({"id": "wide", "initial": "items", "states": {
        "items": {"kind": "map", "over": {"kind": "arg", "name": "names"}, "initial": "over", "onDone": "done"},
        "items.over": {"kind": "final", "parent": "items"},
        "done": {"kind": "final"},
    }});
    sandbox.write("chart.json", chart.to_string());
    sandbox.write("args.json", format!(r#"{{"names":[{}0]}}"#, "0,".repeat(1_000_000)));
    sandbox.run("run chart.json --args args.json").exits(2).says(&["`names`", "at most 1000000"]);
}

#[test]
fn spent_attempts_are_caught_and_a_failed_state_is_not_retried() {
    let sandbox = Sandbox::of::<Flaky>();
    assert_eq!(sandbox.json("run chart.json --run-dir run", 1)["active"], json!(["gave_up"]));
    assert_eq!(sandbox.lines("trace"), [sandbox.lines("trace")[0].as_str(); 3]);
    assert_holds(&sandbox.read("why"), &["broken"]);
    let handled: Vec<_> = sandbox
        .records()
        .iter()
        .filter(|record| record["origin"] == "work")
        .map(|record| text(&record["type"]))
        .collect();
    assert_eq!(handled, ["retry_scheduled", "retry_scheduled", "failure_caught"]);
    sandbox.run("retry run").exits(2).says(&["`gave_up`", "rewind"]);
}

#[test]
fn a_guard_gives_both_its_streams_as_the_reason_and_retry_renews_its_retries() {
    let sandbox = Sandbox::of::<Guarded>();
    sandbox.json("run chart.json --run-dir run", 1);
    assert_eq!((sandbox.lines("trace"), sandbox.read("reason")), (vec![String::new(), "1".into()], "err\nout".into()));
    sandbox.json("retry run", 1);
    assert_eq!(sandbox.lines("trace").len(), 4);
    sandbox.write("go", "");
    sandbox.json("retry run", 0);
}

#[test]
fn retry_reopens_a_cancelled_gate_with_a_new_deadline() {
    let sandbox = Sandbox::of::<Interrupted>();
    sandbox.json("run chart.json --run-dir run", 1);
    sandbox.json("respond run OK", 2);
    let before = sandbox.json("status run --at 3", 0)["pending"][0].clone();
    sandbox.write("go", "");
    let after = sandbox.json("retry run --no-wait", 3)["pending"][0].clone();
    assert!(after["gate"] == before["gate"] && after["deadline"].as_u64() > before["deadline"].as_u64(), "{after}");
    sandbox.json("respond run OK", 0);
    assert_eq!(sandbox.status()["outcome"], "complete");
}

#[test]
fn a_deadline_still_holds_after_a_rejection() {
    assert_eq!(Sandbox::of::<Lapsing>().json("run chart.json", 0)["active"], json!(["late"]));
}

#[test]
fn an_abandoned_guard_is_ended_and_its_file_never_becomes_current() {
    let sandbox = Sandbox::of::<Abandoning>();
    let view = sandbox.json("run chart.json --run-dir run", 0);
    assert_eq!((states_with(&sandbox.records(), "validated").len(), sandbox.survivors().len()), (0, 0));
    sandbox.json(&format!("fork run after --at {}", view["at"]), 0);
    assert!(!sandbox.has("run/workspaces/after/draft"));
}

#[test]
fn a_nested_failed_state_fails_the_run() {
    assert_eq!(Sandbox::of::<Nested>().json("run chart.json", 1)["error"]["origin"], "inner.broken");
}

#[test]
fn any_text_is_a_map_key() {
    let sandbox = Sandbox::of::<Keyed>();
    let long = "k".repeat(600);
    let mut keys = ["a.md", "../up", "", "日本 #1", "A.md", &long];
    sandbox.write(
        "args.json",
        json!({"files": keys.iter().map(|key| (*key, 1)).collect::<serde_json::Value>()}).to_string(),
    );
    sandbox.json("run chart.json --args args.json --run-dir run", 0);
    let mut seen = sandbox.lines("trace");
    seen.sort_unstable();
    keys.sort_unstable();
    assert_eq!(seen, keys);
    assert_eq!(sandbox.path("run/sessions/main").read_dir().unwrap().count(), keys.len());
    sandbox.json("rewind run --state each#a%2Emd", 0);
}
