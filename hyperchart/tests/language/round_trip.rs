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

/// A reader with only `chart.json` sees each prefix of the history as the chart's own program does.
pub fn assert_replays_without_code<C: Chart>(run: &hyperchart::testing::Sim<C>) {
    use hyperchart::machine::{Folded, Machine, Program};
    assert_round_trip::<C>();
    let loaded = load(&describe(C::TABLES)).unwrap().chart;
    let mut machines = [Program::new(loaded), Program::new(C::TABLES)].map(|program| Machine::new(program.into()));
    let log = hyperchart::log::Chunk::decode(run.log().as_bytes());
    for record in log.lines().flat_map(hyperchart::log::Line::records) {
        machines.iter_mut().for_each(|machine| assert_eq!(machine.apply(record), Ok(Folded::Applied), "{record:?}"));
        assert_eq!(machines[0].view("main"), machines[1].view("main"));
    }
    assert_eq!(machines[0].view("main"), run.machine().view("main"));
    hyperchart::testing::check_log::<C>(run.log()).unwrap();
}
