//! What is refused before anything starts, and what only looks wrong.

use crate::sandbox::*;
use serde_json::{Value, json};

hyperchart::chart! {
    chart Typed(
        /// What to say.
        word: String,
        times: u8 = 2,
        id: u64 = 0,
        tags: Vec<String> = [],
    ) {
        script say { run: ["touch", "started"], on DONE => ask }
        agent ask { task: "{word} {times} {id} {tags:json}", on DONE => done }
        final done;
    }
}

fn typed() -> Sandbox {
    let sandbox = Sandbox::of::<Typed>();
    sandbox.write("replies.json", r#"{"ask": [{"event": "DONE"}]}"#);
    sandbox
}

#[track_caller]
fn assert_refused(sandbox: &Sandbox, rest: &str, parts: &[&str]) {
    let ran = sandbox.run(&format!("run {rest} --run-dir run --work-dir work --json")).exits(2).says(parts);
    assert_holds(&text(&ran.json()["error"]), parts);
    assert!(!sandbox.has("run") && !sandbox.has("work") && !sandbox.has("home"), "{rest} left something");
}

#[test]
fn bad_arguments_are_named() {
    let sandbox = typed();
    sandbox.write("list.json", "[1]");
    sandbox.write("torn.json", "{\n\"word\": }");
    sandbox.write("deep.json", format!(r#"{{"word": {}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)));
    std::fs::File::create(sandbox.path("huge.json")).unwrap().set_len(1 << 40).unwrap();
    for (given, parts) in [
        ("", &["`word`", "required"][..]),
        ("wrod=a", &["`wrod`", "`word`"]),
        ("word=a times=300", &["`times`", "300"]),
        ("word=a times=two", &["`times`", "expected integer, not `two`"]),
        ("word=a tags=x,y", &["`tags`", "expected JSON such as", "<text>"]),
        (r#"word=a tags=["x",1]"#, &["`tags`", "1"]),
        ("word=a word=b", &["`word`", "twice"]),
        ("word", &["NAME=VALUE"]),
        ("word=a =b", &["NAME=VALUE"]),
        ("--args list.json", &["list.json", "object"]),
        ("--args torn.json", &["torn.json", "line 2"]),
        ("--args absent.json", &["absent.json"]),
        ("--args deep.json", &["deep.json", "limit"]),
        ("--args huge.json", &["huge.json", "64 MiB"]),
        ("word=a --wait", &["--wait"]),
    ] {
        assert_refused(&sandbox, &format!("chart.json --replies replies.json {given}"), parts);
    }
}

#[test]
fn text_is_taken_as_it_is_and_the_command_line_beats_the_file() {
    let sandbox = typed();
    sandbox.write("args.json", "\u{feff}{\r\n\"word\": \"file\",\r\n\"tags\": [\"a\"]\r\n}\r\n\r\n");
    sandbox
        .json("run chart.json --args args.json word=[1]=x id=9007199254740993 --replies replies.json --run-dir run", 0);
    assert_eq!(
        sandbox.records()[0]["args"],
        json!({"word": "[1]=x", "times": 2, "id": 9007199254740993u64, "tags": ["a"]})
    );
    assert_holds(
        &sandbox.run("run chart.json --help").exits(0).stdout,
        &["word=<text>", "What to say.", "[default: 2]"],
    );
}

#[test]
fn a_chart_without_argument_types_takes_any() {
    let sandbox = Sandbox::new();
    let chart =
        json!({"id": "any", "args": {"size": {"default": 3}}, "initial": "end", "states": {"end": {"kind": "final"}}});
    sandbox.write("chart.json", chart.to_string());
    sandbox.json("run chart.json count=2 version=1.10 list=[1] word=hi --run-dir run", 0);
    assert_eq!(
        sandbox.records()[0]["args"],
        json!({"size": 3, "count": 2, "version": "1.10", "list": [1], "word": "hi"})
    );
}

#[test]
fn a_bad_replies_file_is_named_with_the_place() {
    let sandbox = typed();
    for (content, parts) in [
        ("\r\n", &["empty"][..]),
        ("{\n// é\n}", &["line 2", "// é"]),
        ("[]", &["object"]),
        (r#"{"ask": {"event": "DONE"}}"#, &["ask"]),
        (r#"{"ask": [{"event": "DONE"}, {"evnt": "DONE"}]}"#, &["ask", "1", "evnt"]),
        (r#"{"ask": [{"event": "DONE", "hang": true}]}"#, &["ask", "exactly one"]),
        (r#"{"ask": [{"event": "DONE", "delayMs": -1}]}"#, &["delayMs"]),
    ] {
        sandbox.write("bad.json", content);
        assert_refused(&sandbox, "chart.json word=a --replies bad.json", &[&["bad.json"], parts].concat());
    }
    sandbox.write("stray.json", r#"{"aks": [{"event": "DONE"}]}"#);
    sandbox.run("run chart.json word=a --replies stray.json").exits(1).says(&["`aks`", "no entry left for `ask`"]);
}

#[test]
fn a_bad_chart_is_named_with_the_place() {
    let sandbox = typed();
    let edited = |pointer: &str, value: Value| {
        let mut chart = sandbox.read_json("chart.json");
        *chart.pointer_mut(pointer).unwrap() = value;
        chart.to_string()
    };
    let no_regions = json!({"kind": "parallel", "id": "ask", "regions": [], "transitions": {}, "onDone": "done"});
    for (content, parts) in [
        ("{\"id\":\n".into(), &["bad.json", "line 2"][..]),
        ("null".into(), &["bad.json", "INVALID_CHART"]),
        (edited("/id", json!("a:b")), &["INVALID_CHART_ID"]),
        (edited("/initial", json!("sya")), &["/initial", "`sya`"]),
        (edited("/states/say/transitions/DONE/target", json!("ask.inner")), &["/states/say/transitions/DONE"]),
        (edited("/states/ask", no_regions), &["/states/ask"]),
        (edited("/states/say/action/command", json!("no-such-program")), &["`say`", "no-such-program"]),
    ] {
        sandbox.write("bad.json", content);
        assert_refused(&sandbox, "bad.json word=a --replies replies.json", parts);
    }
    assert_refused(&sandbox, "absent.json", &["absent.json"]);
    sandbox.write("bad.json", "[]");
    for command in ["check", "describe", "graph"] {
        sandbox.json(&format!("{command} chart.json"), 0);
        sandbox.json(&format!("{command} bad.json"), 2);
    }
}

#[test]
fn a_damaged_log_is_refused_by_line_and_left_as_it_is() {
    let (sandbox, running) = Sandbox::shell("echo 1234 >> trace");
    running.wait().exits(0);
    let damaged = sandbox.read("run/log.jsonl").replacen("echo 1234", "echo 1235", 1);
    sandbox.write("run/log.jsonl", &damaged);
    for command in [
        "resume run",
        "retry run",
        "status run",
        "log run",
        "branches run",
        "respond run GO",
        "rewind run --at 2",
        "fork run b --at 1",
        "check chart.json --against run",
    ] {
        assert_holds(&text(&sandbox.json(command, 2)["error"]), &["line 2", "checksum"]);
    }
    assert_eq!((sandbox.read("run/log.jsonl"), sandbox.lines("trace").len()), (damaged, 1));
}

#[test]
fn a_run_directory_never_takes_over_a_file() {
    let sandbox = Sandbox::of::<Shell>();
    let chart = sandbox.read("chart.json");
    sandbox.run("run chart.json code=true --run-dir . --work-dir ..").exits(2).says(&["would overwrite", "chart.json"]);
    assert_eq!(sandbox.read("chart.json"), chart);
}

#[test]
fn a_place_in_a_run_that_is_not_there_is_refused() {
    let (sandbox, running) = Sandbox::shell("true");
    running.wait().exits(0);
    let log = sandbox.read("run/log.jsonl");
    for command in [
        "status run --at 0",
        "status run --at 99",
        "status run --branch other",
        "resume run --branch other",
        "respond run GO",
        "retry run",
        "fork run main --at 1",
        "fork run ../up --at 1",
        "fork run late --at 99",
        "rewind run",
        "rewind run --at 99",
        "rewind run --at 3 --after",
        "rewind run --state nowhere",
        "rewind run --compatible",
    ] {
        assert!(sandbox.json(command, 2)["error"].is_string());
    }
    assert_eq!((sandbox.read("run/log.jsonl"), sandbox.has("run/workspaces")), (log, false));
}

#[test]
fn a_key_that_a_file_repeats_is_refused_with_its_line() {
    let sandbox = Sandbox::of::<Shell>();
    sandbox.write("args.json", "{\"code\": \"true\",\n\"code\": \"false\"}");
    sandbox.run("run chart.json --args args.json").exits(2).says(&["`code` comes a second time at line 2"]);
    sandbox.write("chart.json", sandbox.read("chart.json").replacen("\"done\": {", "\"work\": {", 1));
    sandbox.run("check chart.json").exits(2).says(&["`work` comes a second time"]);
}
