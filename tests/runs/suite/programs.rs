//! A chart's own program, and `hyperchart` handing over to it.

use crate::sandbox::*;
use serde_json::{Value, json};

fn built() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("release", "Release");
    sandbox
}

#[test]
fn with_no_command_it_runs_and_its_help_lists_the_arguments() {
    let sandbox = built();
    for command in ["./release --help", "./release run --help", "run ./release --help"] {
        let help = sandbox.run(command).exits(0).stdout;
        assert_holds(&help, &["Builds, and asks", "size=<integer>", "How large the build is."]);
    }
    sandbox.run("./release").exits(2).says(&["`size`"]);
    sandbox.run("./release --size 3").exits(2).says(&["Usage: release size=VALUE"]);
    sandbox.run("./release staus").exits(2).says(&["status"]);
    sandbox.run("./release --no-wait size=3 name=status").exits(3).says(&["Ship status at 3?"]);
    sandbox.run("./release respond last REVISE").exits(2).says(&["needs an output", "release status"]);
    sandbox.run("./release respond last SHIP --no-resume").exits(0);
    assert_eq!(sandbox.run("./release resume last").exits(0).stdout, "3\n");
}

#[test]
fn hyperchart_hands_over_whatever_needs_the_types() {
    let sandbox = built();
    for command in ["describe", "graph", "check"] {
        assert_eq!(sandbox.json(&format!("{command} ./release"), 0), sandbox.json(&format!("./release {command}"), 0));
    }
    sandbox.run("--json run --no-wait ./release --run-dir run size=3").exits(3).json();
    assert_eq!(sandbox.read_json("run/meta.json")["program"], sandbox.path("release").to_str().unwrap());
    sandbox.json("resume last --no-wait", 3);
    sandbox.json("check ./release --against last", 0);
    // The schema lets this through, and only the type turns it into an integer or refuses it.
    let answered = sandbox.run(r#"respond last REVISE --output {"notes":"","rounds":1.0} --no-resume"#);
    assert!(answered.code == Some(2) || !sandbox.read("run/log.jsonl").contains(r#""rounds":1.0"#), "{answered:?}");
    sandbox.json("resume last --no-wait", 3);
    sandbox.write("jammed", "");
    sandbox.json("respond last SHIP", 0);
    sandbox.await_runner("failed");
    std::fs::remove_file(sandbox.path("jammed")).unwrap();
    sandbox.json("retry last --detach", 0);
    assert_eq!(sandbox.await_status(|view| view["outcome"] == "complete")["output"], 3);
    sandbox.json("rewind last --state ship", 0);
}

#[test]
fn a_run_can_be_seen_but_not_run_once_its_program_is_gone() {
    let sandbox = built();
    sandbox.json("./release size=3 --run-dir run --no-wait", 3);
    std::fs::remove_file(sandbox.path("release")).unwrap();
    for command in ["status run", "log run", "list", "branches run"] {
        sandbox.json(command, 0);
    }
    sandbox.run("resume run").exits(2).says(&["release is gone", "--chart"]);
    assert_eq!(
        (sandbox.json("respond run SHIP", 0)["recorded"].as_bool(), sandbox.status()["at"].as_u64()),
        (Some(false), Some(4))
    );
    sandbox.build("moved", "Release");
    assert!(!sandbox.run("resume run --chart ./moved").exits(0).stderr.contains("note:"), "the chart is the same");
}

#[test]
fn a_compiled_chart_and_its_own_json_behave_alike() {
    let sandbox = built();
    sandbox.write("chart.json", sandbox.run("./release describe").exits(0).stdout);
    let revise = |notes: Value| json!({"event": "REVISE", "output": {"notes": notes, "rounds": 2}});
    sandbox.write(
        "replies.json",
        json!({"review": [revise(json!(5)), revise(json!("more")), {"event": "SHIP"}]}).to_string(),
    );
    let [compiled, loaded] = ["./release", "chart.json"].map(|chart| {
        let view = sandbox.json(&format!("run {chart} size=3 --replies replies.json"), 0);
        let mut records = sandbox.json("log last", 0);
        records.as_array_mut().unwrap().iter_mut().for_each(|record| record["timestamp"] = Value::Null);
        json!([view["results"], view["output"], records])
    });
    assert_eq!(compiled, loaded);
}

#[test]
fn the_json_of_a_chart_with_functions_points_to_its_program() {
    let sandbox = Sandbox::of::<hyperchart_runs::Misbehave>();
    sandbox.run("run chart.json how=well").exits(2).says(&["`measure`", "own program"]);
}

#[test]
fn a_program_that_is_no_chart_is_not_started() {
    let sandbox = built();
    sandbox.json("./release size=3 --no-wait", 3);
    sandbox.write("deploy", "#!/bin/sh\ntouch deployed\n");
    assert!(sandbox.command("chmod").args(["+x", "deploy"]).status().unwrap().success());
    for command in ["run ./deploy", "check deploy", "describe ./deploy", "resume last --chart ./deploy"] {
        sandbox.run(command).exits(2).says(&["hyperchart_runner::main"]);
    }
    assert!(!sandbox.has("deployed"));
}
