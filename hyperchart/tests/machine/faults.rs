//! Situations in which a workflow engine easily loses data, stalls or writes a log that it cannot read.

use crate::invariants::Observed;
use hyperchart::log::Fact;
use hyperchart::machine::{Outcome, Report, Turn};
use hyperchart::model::json::describe;
use hyperchart::testing::Sim;
use hyperchart::{Value, chart};
use serde_json::json;
use std::time::Duration;

/// An untyped chart: `first` answers, and `second` has `selector` in its task or as its input.
fn pair(selector: serde_json::Value) -> Sim {
    let agent = |id: &str, task| json!({"kind": "agent", "uid": {"chart": "pair", "state": id, "action": "agent"}, "name": "w", "task": task});
    let plain = json!({"kind": "template", "strings": ["Go"], "refs": []});
    let mut states = json!({
        "first": {"kind": "state", "id": "first", "action": agent("first", plain.clone()), "transitions": {"DONE": {"target": "second"}}},
        "second": {"kind": "state", "id": "second", "action": agent("second", plain), "transitions": {"DONE": {"target": "end"}}},
        "end": {"kind": "final", "id": "end", "outcome": "complete"},
    });
    if selector["kind"] == "event" {
        states["first"]["transitions"]["DONE"]["input"] = json!({"x": selector});
        states["second"]["input"] = json!({"x": {"kind": "jsonSchema", "schema": {}}});
    } else {
        states["second"]["action"]["task"] = json!({"kind": "template", "strings": ["", ""], "refs": [selector]});
    }
    Sim::load(
        &json!({"kind": "chart", "id": "pair", "initial": "first", "states": states, "actors": {}}).to_string(),
        (),
    )
}

#[track_caller]
fn assert_failed_at<C>(run: &Sim<C>, state: &str, problem: &str) {
    let failure = run.crashed_at(run.head()).machine().failure().cloned().unwrap_or_else(|| panic!("{run:?}"));
    assert!(failure.origin.as_str() == state && failure.message().contains(problem), "{run:?}");
    assert_eq!(Observed::of(run).check(), Ok(()));
}

#[test]
fn a_missing_binding_fails_the_state_and_records_no_completion() {
    let mut run = pair(json!({"kind": "event", "path": "x"}));
    run.reply("first", json!({}));
    assert_failed_at(&run, "first", "no field `x`");
    assert!(!run.records().iter().any(|record| matches!(record.fact, Fact::Completed { .. })));
    assert_eq!(run.retry().reply("first", json!({"x": 1})).pending(), ["second"]);
}

#[test]
fn a_binding_passes_through_the_final_of_a_compound() {
    let mut chart = serde_json::to_value(describe(pair(json!({"kind": "event"})).machine().program().chart())).unwrap();
    let states = &mut chart["states"];
    let mut first = states.as_object_mut().unwrap().remove("first").unwrap();
    (first["parent"], first["action"]["uid"]["state"]) = ("box".into(), "box.first".into());
    first["transitions"]["DONE"]["target"] = "out".into();
    states["box"] = json!({"kind": "compound", "id": "box", "initial": "first", "transitions": {}, "onDone": "second"});
    states["box.first"] = first;
    states["box.out"] = json!({"kind": "final", "id": "out", "parent": "box", "outcome": "complete"});
    states["second"]["input"]["x"]["schema"]["default"] = 0.into();
    chart["initial"] = "box".into();
    let mut run = Sim::load(&chart.to_string(), ());
    assert_eq!(run.reply("box.first", 7).machine().inputs_of(&"second".into()).get("x"), Some(&7u64.into()));
}

#[test]
fn a_value_that_cannot_be_rendered_is_a_recorded_failure() {
    let result = |path| json!({"kind": "result", "state": "first", "path": path});
    for (selector, problem) in [
        (json!({"kind": "arg", "name": "absent"}), "no such argument"),
        (result("nothing"), "only as JSON"),
        (result("object"), "only as JSON"),
        (result("object.__proto__"), "no field `__proto__`"),
    ] {
        let mut run = pair(selector);
        run.reply("first", json!({"nothing": null, "object": {}}));
        assert_failed_at(&run, "second", problem);
    }
}

#[test]
fn a_result_that_was_never_given_is_a_recorded_failure() {
    let mut run = pair(json!({"kind": "result", "state": "first"}));
    run.emit("first", "DONE");
    assert_failed_at(&run, "second", "has given no result");
}

#[test]
fn large_integers_stay_exact_through_the_log() {
    let mut run = pair(json!({"kind": "result", "state": "first"}));
    run.reply("first", 9_007_199_254_740_993u64);
    let resumed = Sim::resume_of(run.machine().program().clone(), run.log()).unwrap();
    assert_eq!(resumed.prompt("second"), "9007199254740993");
    assert!(Value::encode(&f64::INFINITY).is_err());
}

chart! {
    actor Clerk() {
        message ASK(u32);
        receive idle { ASK => work }
        agent work { task: "Look into case {ASK}.", on DONE => answer }
        reply answer => idle;
    }

    #[allow(unbounded_loop)]
    chart Race() {
        let clerk = Clerk();
        parallel race {
            compound asks { call one = clerk.ASK(1) => done; final done; }
            compound guarded {
                script work { run: ["true"], validate: script { run: ["true"] }, on DONE => done }
                final done;
            }
            compound quits { script work { run: ["true"], on DONE => done } final done; }
            on QUIT => done,
            on AGAIN => race
        } => done
        final done;
    }

    chart Nested(names: std::collections::BTreeMap<String, Vec<u32>>) {
        map outer for numbers in names {
            concurrency: 1,
            map inner for number in numbers {
                script work { run: ["echo", number], on DONE => done }
                final done;
            } => done
            final done;
        } => done
        final done;
    }

    chart Drafts() {
        script good { run: ["true"], artifact text = "draft.md", on DONE => review }
        compound review {
            script bad {
                run: ["true"],
                artifact text = "draft.md",
                validate: script { run: ["true"] },
                after 1m => gave_up,
                on DONE => done,
            }
            final done;
            failed gave_up;
        } => done
        final done;
    }
}

fn nested() -> Sim<Nested> {
    Sim::start(NestedArgs { names: [("a.md".into(), vec![1, 2, 3]), ("b".into(), vec![4])].into() })
}

#[test]
fn any_text_is_a_key_and_an_outer_limit_holds_inner_maps_back() {
    let mut run = nested();
    for last in (0..3).rev() {
        let running: Vec<_> = (0..=last).map(|item| format!("outer#a%2Emd.inner#{item}.work")).collect();
        assert_eq!(run.crash().pending(), running);
        run.emit(&running[last], "DONE");
    }
    assert_eq!(run.pending(), ["outer#b.inner#0.work"]);
}

/// Reports from jobs that were all out at once, as a host passes them on before it cancels any.
fn records_after<C>(run: &Sim<C>, reports: Vec<(&str, Report)>) -> Vec<Fact> {
    let (mut machine, mut turn) = (run.machine().clone(), Turn { next_seq: run.head() + 1, ..Turn::default() });
    for (state, report) in reports {
        machine.report(run.job(state).id, report, &mut turn);
    }
    turn.records.into_iter().map(|record| record.fact).collect()
}

fn completed<C>(run: &Sim<C>, state: &'static str, event: &str) -> (&'static str, Report) {
    let event = run.job(state).contract.check(hyperchart::log::Event::new(event, None)).unwrap();
    (state, Report::Completed { event, artifacts: Vec::new() })
}

#[test]
fn of_several_failures_only_the_first_is_recorded() {
    let run = nested();
    let jobs = run.pending();
    let facts = records_after(&run, jobs.iter().map(|job| (job.as_str(), Report::Failed("no".into()))).collect());
    assert!(matches!(facts[..], [Fact::Failed(_)]), "{facts:?}");
}

#[test]
fn an_answer_or_verdict_that_lost_a_race_is_not_recorded() {
    let mut run = Sim::<Race>::start(RaceArgs {});
    let quit = completed(&run, "race.quits.work", "QUIT");
    let alone = records_after(&run, vec![quit.clone()]);
    assert_eq!(records_after(&run, vec![quit.clone(), completed(&run, "race.guarded.work", "DONE")]), alone);
    run.emit("race.guarded.work", "DONE");
    assert_eq!(records_after(&run, vec![quit, ("race.guarded.work", Report::Failed("killed".into()))]), alone);
}

#[test]
fn an_abandoned_call_is_answered_but_never_resolved() {
    let mut run = Sim::<Race>::start(RaceArgs {});
    run.emit("race.quits.work", "QUIT").emit("@clerk.work", "DONE");
    assert_eq!(run.crash().outcome(), Some(Outcome::Complete));
    assert!(run.trace().contains("answered") && !run.trace().contains("call returned"), "{run:?}");
}

#[test]
fn restarting_a_parallel_restarts_a_region_that_had_not_moved() {
    let mut run = Sim::<Race>::start(RaceArgs {});
    let old = run.job("race.guarded.work").id;
    run.emit("race.quits.work", "AGAIN");
    assert!(!run.machine().is_wanted(old));
    assert_eq!(run.job("race.guarded.work").visit, 2);
    // The first reply is to the call that the restart abandoned.
    assert!(run.emit("@clerk.work", "DONE").active().contains(&"race.asks.one".into()));
    assert!(run.emit("@clerk.work", "DONE").active().contains(&"race.asks.done".into()));
}

fn rejected_draft() -> Sim<Drafts> {
    let mut run = Sim::start(DraftsArgs {});
    run.write("good", "text", "good").emit("good", "DONE");
    run.write("review.bad", "text", "much worse").emit("review.bad", "DONE").reject("review.bad", "no");
    run
}

#[test]
fn a_rejected_file_never_becomes_current() {
    let sizes = |run: &Sim<Drafts>| run.machine().pins().into_iter().map(|(_, pin)| pin.size).collect::<Vec<_>>();
    let mut run = rejected_draft();
    assert_eq!(sizes(&run), [4]);
    assert_eq!(sizes(run.emit("review.bad", "DONE")), [10], "a guard needs the claimed file");
    assert_eq!(sizes(run.advance(Duration::from_secs(60))), [4]);
}

#[test]
fn a_deadline_outlasts_a_rejection_and_a_nested_failed_state_fails_the_run() {
    let mut run = rejected_draft();
    assert_eq!(run.advance(Duration::from_secs(59)).crash().pending(), ["review.bad"]);
    run.advance(Duration::from_secs(1));
    assert_failed_at(&run, "review.gave_up", "failed state");
}
