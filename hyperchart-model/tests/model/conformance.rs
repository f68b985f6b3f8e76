//! TypeScript Hyperchart's own charts and logs.

use hyperchart_model::Value;
use hyperchart_model::chart::{Chart, NodeId, NodeKind, Returns};
use hyperchart_model::check::Code;
use hyperchart_model::json::{describe, describe_action, describe_guard, describe_node, describe_type, load};
use std::fs;
use std::path::{Path, PathBuf};

fn cases() -> Vec<PathBuf> {
    let all = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/conformance")).unwrap();
    let mut cases: Vec<_> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    cases.sort();
    assert!(cases.len() > 40);
    cases
}

fn read(path: &Path) -> Option<Value> {
    Some(fs::read_to_string(path).ok()?.parse().unwrap())
}

/// Every chart file, with its content.
pub fn charts() -> Vec<(PathBuf, Value)> {
    let files = cases().into_iter().flat_map(|case| [case.join("chart.json"), case.join("chart-before.json")]);
    files.filter_map(|file| read(&file).map(|json| (file, json))).collect()
}

#[test]
fn every_chart_loads_and_is_described_as_it_was_written() {
    for (file, json) in charts() {
        let loaded = load(&json).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
        assert_eq!(describe(&loaded.chart), json, "{}", file.display());
        assert!(loaded.warnings.iter().all(|warning| warning.code != Code::UnknownField), "{:?}", loaded.warnings);
    }
}

/// The node that an instance path such as `each#0.@pool~2.$worker-1.work` belongs to.
fn node_at(chart: &Chart, path: &Value) -> NodeId {
    let segments = path.as_str().unwrap().split('.').map(|segment| match segment {
        worker if worker.starts_with("$worker") => "$worker",
        other => other.split(['#', '~']).next().unwrap(),
    });
    let path = segments.collect::<Vec<_>>().join(".");
    chart.iter().find(|(_, node)| node.path == path).unwrap_or_else(|| panic!("no node at {path}")).0
}

/// Each definition that a record copies, beside ours.
fn copies<'a>(chart: &Chart, record: &'a Value) -> Vec<(&'a Value, Value)> {
    let field = |key| record.get(key).unwrap();
    let action = || node_at(chart, field("actionUid").get("state").unwrap());
    let message = |name: &Value| match &chart[node_at(chart, field("occurrence"))].kind {
        NodeKind::Actor(actor) => actor.message(name.as_str().unwrap()).unwrap(),
        other => panic!("not an actor: {other:?}"),
    };
    match (field("type").as_str().unwrap(), record.get("kind").and_then(Value::as_str)) {
        ("state_action", Some("invoke")) => vec![(field("definition"), describe_action(chart, action()))],
        ("state_action", Some("validated")) => vec![(field("guard"), describe_guard(chart, action(), 0))],
        ("actor_created", _) => vec![(field("definition"), describe_node(chart, node_at(chart, field("declaration"))))],
        ("actor_messages_enqueued", _) => {
            let source = |key| field("source").get(key).unwrap();
            vec![
                (source("definition"), describe_node(chart, node_at(chart, source("producerState")))),
                (source("inputSchema"), describe_type(&message(source("event")).input)),
            ]
        }
        ("actor_message", Some("replied")) => match &message(field("message")).returns {
            Returns::Single(ty) => vec![(field("schema"), describe_type(ty))],
            Returns::Named(replies) => {
                let (_, ty) = replies.iter().find(|(name, _)| field("replyEvent").as_str() == Some(name)).unwrap();
                vec![(field("schema"), describe_type(ty))]
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

#[test]
fn every_definition_in_a_log_equals_ours() {
    let mut compared = 0;
    for case in cases() {
        let json = read(&case.join("chart-before.json")).or_else(|| read(&case.join("chart.json"))).unwrap();
        let chart = load(&json).unwrap().chart;
        for line in fs::read_to_string(case.join("log.jsonl")).unwrap().lines() {
            let line: Value = line.parse().unwrap();
            for record in line.get("records").and_then(Value::as_array).unwrap_or_default() {
                for (theirs, ours) in copies(&chart, record) {
                    assert_eq!(*theirs, ours, "{}", case.display());
                    compared += 1;
                }
            }
        }
    }
    assert!(compared > 200, "only {compared} definitions");
}
