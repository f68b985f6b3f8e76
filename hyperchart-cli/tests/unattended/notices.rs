//! The setting `notify`.

use crate::site::*;
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

fn notify(site: &Site, shell: &str) {
    site.settings(&json!({"notify": ["sh", "-c", shell]}));
}

fn notices(site: &Site, count: usize) -> Vec<Value> {
    site.await_lines("notices", count).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_person_is_told_once_of_a_gate_an_end_and_a_failure() {
    let site = Site::new();
    notify(&site, "cat >> notices");
    let run = site.json(3, "run ask --no-wait")["runId"].clone();
    let gate = notices(&site, 1).remove(0);
    assert_eq!([&gate["kind"], &gate["runId"], &gate["chartId"]], [&json!("gate"), &run, &json!("ask")]);
    assert_has(gate["text"].as_str().unwrap(), "Ship it?");

    site.exits(3, "resume last --no-wait");
    site.ok(gate["next"].as_str().unwrap().strip_prefix("hyperchart ").unwrap());
    notices(&site, 2);
    site.exits(1, "run shell code='echo no luck >&2; false'");
    let all = notices(&site, 3);
    assert_eq!(all.iter().map(|notice| &notice["kind"]).collect::<Vec<_>>(), ["gate", "complete", "failed"]);
    assert_has(all[2]["next"].as_str().unwrap(), "hyperchart retry");
}

#[test]
fn a_notifier_that_fails_is_reported_and_tried_again_with_the_same_id() {
    let site = Site::new();
    notify(&site, "cat >> notices; test -e mended || { echo no network >&2; false; }");
    site.exits(0, "run shell");
    eventually("a report", || site.exits(0, "status last").0.contains("no network"));
    let tries = notices(&site, 2);
    assert_eq!(tries[0], tries[1]);
    site.write("work/mended", "");
    site.reaches("last", "notifierProblem", ());
}

#[test]
fn a_notifier_that_hangs_does_not_hold_the_run_up() {
    let site = Site::new();
    notify(&site, "cat >> notices; until test -e go; do sleep 0.05; done; echo >> over");
    let mut runner = site.start("run ask");
    notices(&site, 1);
    site.ok("respond last YES");
    assert_eq!((runner.wait(), site.lines("over").len()), (Some(0), 0));
    site.write("work/go", "");
    site.await_lines("over", 2);
}
