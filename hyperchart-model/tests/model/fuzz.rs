//! Real charts with random damage.

use crate::conformance::charts;
use crate::extended::everything;
use crate::shorthand::json;
use hyperchart_model::Value;
use hyperchart_model::graph::mermaid;
use hyperchart_model::json::{describe, load};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use std::sync::LazyLock;

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

static CHARTS: LazyLock<Vec<Value>> =
    LazyLock::new(|| charts().into_iter().map(|(_, json)| json).chain(vec![everything(); 10]).collect());

/// Every value in `json` with its way from the top, schemas' insides left out.
fn places(json: &Value, way: &mut Vec<(usize, String)>, found: &mut Vec<(Vec<(usize, String)>, Value)>) {
    let children: Vec<(String, &Value)> = match json {
        Value::Object(_) if json.get("kind") == Some(&"jsonSchema".into()) => Vec::new(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.to_string(), value)).collect(),
        Value::Array(items) => items.iter().map(|item| (String::new(), item)).collect(),
        _ => Vec::new(),
    };
    for (at, (key, child)) in children.into_iter().enumerate().filter(|(_, (key, _))| key != "uid") {
        way.push((at, key));
        found.push((way.clone(), child.clone()));
        places(child, way, found);
        way.pop();
    }
}

/// `json` with the value at `way` replaced or removed.
fn with(json: &Value, way: &[(usize, String)], new: &Option<Value>) -> Option<Value> {
    let Some(((place, _), rest)) = way.split_first() else { return new.clone() };
    let child = |at: usize, value: &Value| if at == *place { with(value, rest, new) } else { Some(value.clone()) };
    Some(match json {
        Value::Object(fields) => Value::object(
            fields.iter().enumerate().filter_map(|(at, (key, value))| Some((key.clone(), child(at, value)?))),
        ),
        _ => json.as_array()?.iter().enumerate().filter_map(|(at, item)| child(at, item)).collect(),
    })
}

fn damage(chart: &Value, (how, place, pick): (u8, Index, Index)) -> Value {
    let mut all = Vec::new();
    places(chart, &mut Vec::new(), &mut all);
    let (way, _) = place.get(&all);
    let key = |way: &[(usize, String)]| way.last().map(|(_, key)| key.clone());
    let junk = json("[null,true,0,-1,1.5,1e300,'','.','a.b','@',[],{},[[]],{'kind':'key'},{'$expr':1}]");
    let new = match how {
        0 => None,
        1 => Some(pick.get(junk.as_array().unwrap()).clone()),
        2 => Some(pick.get(&all).1.clone()),
        // A value from a like place gets past the loader to the checks.
        _ => Some(pick.get(&all.iter().filter(|(other, _)| key(other) == key(way)).collect::<Vec<_>>()).1.clone()),
    };
    with(chart, way, &new).unwrap()
}

proptest! {
    #![proptest_config(seeded(3_000))]

    #[test]
    fn a_damaged_chart_is_refused_or_round_trips(
        chart: Index,
        blows in prop::collection::vec((0..7u8, any::<Index>(), any::<Index>()), 1..4),
    ) {
        let damaged = blows.into_iter().fold(chart.get(&CHARTS).clone(), |chart, blow| damage(&chart, blow));
        match load(&damaged) {
            Err(error) => prop_assert!(!error.diagnostics.is_empty()),
            Ok(loaded) => {
                let described = describe(&loaded.chart);
                let again = load(&described).map_err(|error| TestCaseError::fail(format!("{error}: {described}")))?;
                prop_assert_eq!(describe(&again.chart), described);
                prop_assert_eq!(mermaid(&again.chart), mermaid(&loaded.chart));
            }
        }
    }
}
