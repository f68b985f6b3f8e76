//! Verdicts on edits to actors, as TypeScript Hyperchart gives them.

use crate::conformance::Case;
use hyperchart::machine::{Program, Replay, ReplayVerdict};
use serde_json::{Value, json};

fn verdict(case: &str, edit: impl FnOnce(&mut Value)) -> ReplayVerdict {
    let case = Case::named(case);
    let mut chart = serde_json::from_str(&case.read("chart.json")).unwrap();
    edit(&mut chart);
    let edited = hyperchart::model::json::load(&chart.to_string().parse().unwrap()).unwrap().chart;
    let mut replay = Replay::new(Program::new(edited).into(), Some(case.program("chart.json")));
    case.main_history().for_each(|record| replay.push(record));
    replay.finish().1
}

fn stale(verdict: &ReplayVerdict) -> Vec<(&str, &str)> {
    verdict.stale.iter().map(|found| (found.state.as_ref().unwrap().as_str(), found.reason.unwrap())).collect()
}

#[test]
fn a_smaller_pool_or_a_reworded_worker_only_makes_the_actor_stale() {
    let verdict = verdict("actor-pool-batch", |chart| {
        chart["actors"]["@pool"]["concurrency"] = 1.into();
        chart["actors"]["@pool"]["worker"]["states"]["work"]["action"]["name"] = "other".into();
    });
    assert_eq!(stale(&verdict), [("@pool", "actor_definition_changed")]);
    assert_eq!((verdict.broken, verdict.conflict), (None, None));
}

#[test]
fn a_renamed_actor_breaks_at_its_creation() {
    let verdict = verdict("actor-pool-batch", |chart| {
        *chart = serde_json::from_str(&chart.to_string().replace("@pool", "@team")).unwrap();
        chart["actors"]["@team"]["name"] = "team".into();
    });
    assert_eq!(stale(&verdict), [("@pool", "actor_placement_changed")]);
    assert_eq!(verdict.broken.unwrap().seq_id, 2);
}

#[test]
fn a_call_that_became_a_send_conflicts_at_once_and_breaks_at_its_reply() {
    let verdict = verdict("actor-pool-batch", |chart| chart["states"]["all"]["kind"] = json!("sendBatch"));
    assert_eq!(stale(&verdict), [("all", "actor_message_source_changed")]);
    assert_eq!(verdict.conflict.unwrap().seq, 3);
    assert_eq!(verdict.broken.unwrap().state, Some("all".into()));
}
