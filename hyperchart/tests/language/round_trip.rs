//! A compiled chart and its `chart.json` are the same chart.

use crate::charts::{Book, Edits, Everything, Judged, Outer};
use hyperchart::Chart;
use hyperchart::model::json::{describe, load};

pub fn assert_round_trip<C: Chart>() {
    let described = describe(C::TABLES);
    let loaded = load(&crate::json(&described.to_string())).unwrap_or_else(|error| panic!("{error}"));
    assert!(loaded.warnings.is_empty(), "{:?}", loaded.warnings);
    assert_eq!(format!("{:#}", describe(&loaded.chart)), format!("{described:#}"));
}

#[test]
fn the_book() {
    assert_round_trip::<Book>();
}

#[test]
fn every_action_and_selector() {
    assert_round_trip::<Everything>();
}

#[test]
fn actors() {
    assert_round_trip::<Edits>();
    assert_round_trip::<Judged>();
}

#[test]
fn charts_as_states() {
    assert_round_trip::<Outer>();
}

#[test]
fn the_rarer_forms() {
    assert_round_trip::<crate::charts::Rare>();
}
