//! The cases that TypeScript Hyperchart recorded, through the command line.

use crate::sandbox::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const VIEW_KEYS: &str = "at branch outcome active results pending actors notify";
const PENDING_KEYS: &str = "state kind phase artifacts text env reads resume guardEnv rejection renderError";

/// Cases whose result depends on who wins a race of a few hundred milliseconds get this many tries.
const TRIES: u32 = 4;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../conformance");

/// A copy of a case.
fn case_named(name: &str) -> Sandbox {
    println!("{name}");
    let sandbox = Sandbox::new();
    for entry in Path::new(CASES).join(name).read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), sandbox.path(entry.file_name().to_str().unwrap())).unwrap();
    }
    sandbox
}

/// Calls `check` with the name of each case that has `file`.
fn each_case_with(file: &str, check: impl Fn(&str)) {
    let cases = Path::new(CASES).read_dir().unwrap().map(Result::unwrap);
    let cases: Vec<_> = cases.filter(|case| case.path().join(file).exists()).collect();
    assert!(!cases.is_empty(), "no case has {file}");
    cases.iter().for_each(|case| check(case.file_name().to_str().unwrap()));
}

/// Makes `run` a directory of nothing but a chart and a log.
fn bare(case: &Sandbox, chart: &str, log: &str) {
    case.write("run/chart.json", case.read(chart));
    case.write("run/log.jsonl", log);
}

/// A view without the keys that only we have.
fn shared_part(view: &Value) -> Value {
    let only = |value: &Value, keys: &str| -> Value {
        keys.split(' ').filter_map(|key| Some((key, value.get(key)?.clone()))).collect()
    };
    let mut shared = only(view, VIEW_KEYS);
    shared["pending"] = view["pending"].as_array().unwrap().iter().map(|action| only(action, PENDING_KEYS)).collect();
    shared
}

/// Each action's invokes, events, verdicts and deadlines, on each branch.
fn lanes(log: &str) -> BTreeMap<String, Vec<Value>> {
    let mut lanes = BTreeMap::<_, Vec<_>>::new();
    for record in records(log).iter().filter(|record| record["type"] == "state_action") {
        let is_accepted = record["outcome"] == true;
        let lane = lanes.entry(format!("{} {}", record["branchId"], record["actionUid"]["state"])).or_default();
        lane.push(json!([record["kind"], record["event"], is_accepted]));
    }
    lanes
}

fn drive(case: &Sandbox, branch: &str, ends: &str) -> Option<Value> {
    let command = match case.has("run") {
        true => format!("resume run --branch {branch}"),
        false => "run chart.json --args args.json --run-dir run --work-dir work".into(),
    };
    let running = case.start(&format!("{command} --replies replies.json --json"));
    if ends == "waiting" {
        // Only a hanging action is left once the place in the replies has been noted for it.
        let has_begun = |state: &Value| {
            let notes = case.path("run/sessions").read_dir().unwrap().map(|entry| entry.unwrap().path());
            notes
                .filter(|path| path.extension().is_some_and(|end| end == "jsonl"))
                .any(|path| std::fs::read_to_string(path).unwrap().contains(&format!(r#""state":{state}"#)))
        };
        let replies = case.read_json("replies.json");
        let hangs = |state: &Value| replies[text(state)][0]["hang"] == true && has_begun(state);
        case.await_status(|view| view["pending"][0].get("state").is_some_and(hangs));
        case.json("stop run", 0);
    }
    let (ran, code) = (running.wait(), [("complete", 0), ("waiting", 130)].into_iter().find(|(end, _)| *end == ends));
    (ran.code == Some(code.map_or(1, |(_, code)| code))).then(|| ran.json()).or_else(|| {
        println!("it should have ended {ends}: {ran:?}");
        None
    })
}

/// Takes a case's steps, and says whether all ended as they should.
fn take_steps(case: &Sandbox) -> bool {
    let facts = case.read_json("case.json");
    let steps = facts["steps"].as_array().cloned().unwrap_or(vec![json!({"run": "main", "ends": facts["ends"]})]);
    steps.iter().all(|step| {
        if let Some(branch) = step["run"].as_str() {
            return drive(case, branch, &text(&step["ends"])).is_some_and(|view| view["runId"].is_string());
        }
        let command = match (step["fork"].as_str(), step["state"].as_str()) {
            (Some(name), _) => format!("fork run {name} --at {}", step["fromSeqId"]),
            (_, Some(state)) => format!("rewind run --branch {} --state {state}", text(&step["rewind"])),
            _ => format!("rewind run --branch {} --at {}", text(&step["rewind"]), step["seqId"]),
        };
        case.json(&format!("{command} {}", if step["mode"] == "after" { "--after" } else { "" }), 0).is_object()
    })
}

/// Makes every wait in a case `factor` times as long, so that a slow machine changes no race.
fn slow_down(case: &Sandbox, factor: u64) {
    for file in ["chart.json", "replies.json"] {
        let content = case.read(file);
        let mut pieces = content.split(r#""delayMs":"#).map(str::trim_start);
        let mut slowed = pieces.next().unwrap().to_owned();
        for piece in pieces {
            let (delay, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap());
            slowed += &format!(r#""delayMs":{}{rest}"#, delay.parse::<u64>().unwrap() * factor);
        }
        case.write(file, slowed);
    }
}

fn assert_same_ending(case: &Sandbox) {
    let last = json_lines(&case.read("expected.jsonl")).pop().unwrap();
    let heads =
        if case.has("expected-heads.json") { case.read_json("expected-heads.json") } else { json!({"main": last}) };
    for (branch, expected) in heads.as_object().unwrap() {
        let view = case.json(&format!("status run --branch {branch}"), 0);
        let outcome =
            if case.read_json("case.json")["ends"] == "error" { &json!("failed") } else { &expected["outcome"] };
        assert_eq!((&view["outcome"], &view["results"]), (outcome, &expected["results"]));
        assert_eq!(view["notify"], expected["notify"]);
    }
}

#[test]
fn every_case_runs_as_it_did() {
    each_case_with("expected.jsonl", |name| {
        for attempt in 1..=TRIES {
            let case = case_named(name);
            let has_races = (case.read("chart.json") + &case.read("replies.json")).contains("delayMs");
            slow_down(&case, 3u64.pow(attempt - 1));
            let ended_well = take_steps(&case);
            let (ours, theirs) = (lanes(&case.read("run/log.jsonl")), lanes(&case.read("log.jsonl")));
            if has_races && attempt < TRIES && !(ended_well && ours == theirs) {
                continue;
            }
            assert!(ended_well);
            assert_eq!(ours, theirs);
            return assert_same_ending(&case);
        }
    });
}

#[test]
fn a_chart_and_a_log_are_enough_for_every_view() {
    each_case_with("expected.jsonl", |name| {
        let case = case_named(name);
        bare(&case, "chart.json", &case.read("log.jsonl"));
        for expected in json_lines(&case.read("expected.jsonl")) {
            let view =
                case.json(&format!("status run --branch {} --at {}", text(&expected["branch"]), expected["at"]), 0);
            assert_eq!(shared_part(&view), expected);
        }
        assert_eq!(case.json("log run", 0).as_array().unwrap().len(), case.records().len());
        assert_eq!(case.path("run").read_dir().unwrap().count(), 2, "a reader left a file");
    });
}

#[test]
fn a_finished_run_of_theirs_resumes_to_the_same_end() {
    each_case_with("expected.jsonl", |name| {
        let case = case_named(name);
        bare(&case, "chart.json", &case.read("log.jsonl"));
        let before = case.status();
        let view = case.json("resume run --replies replies.json", i32::from(before["outcome"] != "complete"));
        assert_eq!(view["results"], before["results"]);
        assert!(case.read("run/log.jsonl").starts_with(&case.read("log.jsonl")));
        assert_eq!(lanes(&case.read("run/log.jsonl")), lanes(&case.read("log.jsonl")));
    });
}

#[test]
fn a_run_of_theirs_goes_on_from_the_middle() {
    each_case_with("expected.jsonl", |name| {
        let case = case_named(name);
        let (log, mut replies) = (case.read("log.jsonl"), case.read_json("replies.json"));
        // These need the other run's files, its clock, or its place in the replies.
        let is_unfit =
            ["artifacts\":{\"", "timer_fired", "sourceSeqId", "\"move\""].iter().any(|sign| log.contains(sign))
                || ["delayMs", "hang", "MAYBE"].iter().any(|sign| replies.to_string().contains(sign))
                || case.read_json("case.json")["ends"] != "complete";
        if is_unfit {
            return;
        }
        let half: String = log.split_inclusive('\n').take(log.lines().count() / 2 + 1).collect();
        for state in states_with(&records(&half), "complete") {
            replies[state].as_array_mut().map(|entries| entries.remove(0));
        }
        replies.as_object_mut().unwrap().retain(|_, entries| entries.is_array());
        case.write("rest.json", replies.to_string());
        bare(&case, "chart.json", &half);
        case.json("resume run --replies rest.json", 0);
        assert_eq!(lanes(&case.read("run/log.jsonl")), lanes(&log));
        assert_same_ending(&case);
    });
}

#[test]
fn a_log_without_its_pinned_files_goes_on_with_those_in_the_working_directory() {
    let case = case_named("artifacts-select");
    assert!(take_steps(&case));
    case.json("rewind run --state use", 0);
    let log = case.read("run/log.jsonl");
    case.json("delete run --yes", 0);
    bare(&case, "chart.json", &log);
    case.json("fork run other --at 3", 0);
    case.json("resume run --replies replies.json --work-dir work", 0);
    assert_same_ending(&case);
}

#[test]
fn every_edited_chart_gets_its_verdict() {
    each_case_with("expected-replay.json", |name| {
        for stored in ["chart-before.json", "chart.json"] {
            let case = case_named(name);
            bare(&case, stored, &case.read("log.jsonl"));
            let expected = case.read_json("expected-replay.json");
            let code = if expected["broken"].is_null() && expected["skipped"] == json!([]) { 0 } else { 2 };
            assert_eq!(case.json("check chart.json --against run", code), expected);
            case.write("replies.json", "{}");
            case.json("resume run --chart chart.json --replies replies.json", code);
            assert_eq!(case.read("run/log.jsonl"), case.read("log.jsonl"));
        }
    });
}

#[test]
fn the_loser_of_a_race_in_their_log_does_not_block_resuming() {
    let case = case_named("parallel-early-exit");
    let (log, mut lines) = (case.read("log.jsonl"), json_lines(&case.read("log.jsonl")));
    let finished = states_with(&records(&log), "complete");
    let is_loser =
        |record: &Value| record["kind"] == "invoke" && !finished.contains(&text(&record["actionUid"]["state"]));
    let (loser, last) = (records(&log).into_iter().find(is_loser).unwrap(), lines.pop().unwrap());
    let seq = last["headSeqId"].as_u64().unwrap() + 1;
    let late = json!({"kind": "record_batch", "branchId": "main", "headSeqId": seq, "committedAt": 1, "records": [{
        "type": "state_action", "kind": "complete", "actionUid": loser["actionUid"], "event": {"type": "DONE"},
        "seqId": seq, "parentId": seq - 1, "branchId": "main", "timestamp": 1,
    }]});
    bare(&case, "chart.json", &format!("{log}{late}\n"));
    assert_eq!(case.json("resume run", 0)["at"], seq);
}
