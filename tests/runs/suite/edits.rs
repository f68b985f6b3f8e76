//! A chart is edited while its run waits.

use crate::sandbox::*;
use hyperchart_runs::{Release, Rerouted, Retyped, Reworded};
use serde_json::json;

/// The ways that people bring an edited chart to a run.
#[derive(Clone, Copy, Debug)]
enum Way {
    Json,
    RebuiltInPlace,
    AnotherProgram,
}

const WAYS: [Way; 3] = [Way::Json, Way::RebuiltInPlace, Way::AnotherProgram];

/// A run of `Release` that waits at its gate, what names the edited chart, and what `resume` needs to use it.
fn edited<C: hyperchart::Chart>(way: Way) -> (Sandbox, &'static str, String) {
    let (sandbox, name) = (Sandbox::of::<Release>(), std::any::type_name::<C>().rsplit(':').next().unwrap());
    sandbox.build("program", "Release");
    let (before, after) = match way {
        Way::Json => ("chart.json", "edited.json"),
        Way::RebuiltInPlace => ("./program", "./program"),
        Way::AnotherProgram => ("./program", "./another"),
    };
    sandbox.json(&format!("run {before} size=3 --run-dir run --no-wait"), 3);
    match after.strip_prefix("./") {
        Some(program) => sandbox.build(program, name),
        None => sandbox.describe::<C>(after),
    }
    (sandbox, after, if before == after { String::new() } else { format!("--chart {after}") })
}

#[test]
fn reworded_work_is_kept_with_a_notice() {
    for way in WAYS {
        let (sandbox, chart, flag) = edited::<Reworded>(way);
        let original = sandbox.read("run/chart.json");
        assert_eq!(sandbox.json(&format!("check {chart} --against run"), 0)["stale"][0]["state"], "build");
        sandbox.run(&format!("resume run --no-wait {flag}")).exits(3).says(&["note:", "`build`", "May app go?"]);
        assert_eq!(sandbox.read("run/chart-revisions/000001.json"), original);
        sandbox.json("respond run SHIP", 0);
        sandbox.await_runner("complete");
        assert_eq!(sandbox.lines("trace"), ["build", "new-ship"], "{way:?}");
    }
}

#[test]
fn a_rerouted_transition_is_refused_until_the_run_is_rewound() {
    for way in WAYS {
        let (sandbox, _, flag) = edited::<Rerouted>(way);
        let log = sandbox.read("run/log.jsonl");
        let refused = sandbox.run(&format!("resume run {flag}")).exits(2).says(&["record 3", "`build`", "rewind"]);
        assert_eq!((sandbox.read("run/log.jsonl"), sandbox.lines("trace").len()), (log, 1));
        assert_eq!(sandbox.status()["active"], json!(["review"]));
        sandbox.run(refused.advice()).exits(0);
        sandbox.json("resume run", 0);
        assert_eq!(sandbox.lines("trace"), ["build", "rebuild", "lint"], "{way:?}");
        assert_eq!(sandbox.json("status run --at 4", 0)["pending"][0]["text"], "Ship app at 3?");
    }
}

#[test]
fn a_result_that_no_longer_decodes_is_refused_by_record_and_field() {
    for way in WAYS {
        let (sandbox, _, flag) = edited::<Retyped>(way);
        sandbox.run(&format!("resume run {flag}")).exits(2).says(&["record 3", "size", "--compatible"]);
        sandbox.json("rewind run --compatible", 0);
        assert_eq!(sandbox.json("resume run --no-wait", 3)["results"]["build"]["size"], "big");
    }
}

#[test]
fn the_rewind_that_a_check_suggests_works() {
    for way in WAYS {
        let (sandbox, chart, _) = edited::<Rerouted>(way);
        let checked = sandbox.run(&format!("check {chart} --against run")).exits(2);
        sandbox.run(checked.advice()).exits(0);
        assert_eq!(sandbox.json("resume run", 0)["output"], 1, "{way:?}");
    }
}

#[test]
fn an_answer_is_not_journalled_under_a_chart_that_does_not_fit() {
    let (sandbox, ..) = edited::<Rerouted>(Way::RebuiltInPlace);
    sandbox.run("respond run SHIP").exits(2).says(&["record 3", "--compatible"]);
    sandbox.build("program", "Release");
    sandbox.json("resume run --no-wait", 3);
}

#[test]
fn the_file_that_a_run_began_with_may_change_or_go() {
    let (sandbox, ..) = edited::<Reworded>(Way::Json);
    std::fs::remove_file(sandbox.path("chart.json")).unwrap();
    sandbox.run("resume run --no-wait").exits(3).says(&["Ship app at 3?"]);
}

#[test]
fn another_chart_altogether_is_refused() {
    let (sandbox, ..) = edited::<Shell>(Way::Json);
    for command in [
        "resume run --chart edited.json",
        "rewind run --compatible --chart edited.json",
        "check edited.json --against run",
    ] {
        sandbox.run(command).exits(2).says(&["`release`", "`shell`"]);
    }
}

#[test]
fn a_refused_resume_does_not_move_the_working_directory() {
    let (sandbox, _, flag) = edited::<Rerouted>(Way::Json);
    let before = sandbox.status()["workDir"].clone();
    sandbox.run(&format!("resume run --work-dir elsewhere {flag}")).exits(2);
    assert_eq!(sandbox.status()["workDir"], before);
}

#[test]
fn an_answer_to_a_question_that_was_reworded_is_refused_once() {
    let (sandbox, ..) = edited::<Reworded>(Way::RebuiltInPlace);
    sandbox.run("respond run SHIP").exits(2).says(&["now reads: May app go?"]);
    assert_eq!(sandbox.read_json("run/user-interactions/main/4/request.json")["prompt"], "May app go?");
    assert_eq!(sandbox.status()["pending"][0]["text"], "May app go?");
    sandbox.json("respond run SHIP", 0);
    sandbox.await_runner("complete");
}

#[test]
fn a_refused_retry_takes_neither_the_chart_nor_the_directory_that_it_was_offered() {
    let (sandbox, _, flag) = edited::<Reworded>(Way::Json);
    let kept = || ["run/chart.json", "run/meta.json", "run/log.jsonl"].map(|file| sandbox.read(file));
    let before = kept();
    sandbox.run(&format!("retry run {flag} --work-dir elsewhere")).exits(2).says(&["has not failed"]);
    assert_eq!(kept(), before);
}

#[test]
fn a_resume_says_when_it_passes_over_an_edit_to_the_file() {
    let (sandbox, ..) = edited::<Reworded>(Way::Json);
    assert!(!sandbox.run("resume run --no-wait").exits(3).stderr.contains("--chart"));
    sandbox.describe::<Reworded>("chart.json");
    sandbox.run("resume run --no-wait").exits(3).says(&["add --chart", "Ship app at 3?"]);
}
