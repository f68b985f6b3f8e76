//! Large charts load, and charts past a limit are refused.

use crate::shorthand::{chart, diagnostics};
use hyperchart_model::Value;
use hyperchart_model::chart::{MAX_NESTING, MAX_STATES};
use hyperchart_model::check::Code;
use hyperchart_model::value::MAX_DEPTH;

fn codes(json: &Value) -> Vec<Code> {
    diagnostics(json).iter().map(|found| found.code).collect()
}

/// Each state reads the one before. `extra` goes into the state in the middle.
fn chain(length: usize, extra: &str) -> Value {
    let name = |at: usize| {
        if at == 0 {
            "a".into()
        } else if at == length {
            "z".into()
        } else {
            format!("s{at}")
        }
    };
    let state = |at: usize| {
        let extra = if at == length / 2 { extra } else { "" };
        format!(",'{}':{{$READS('{}')$,$ON{{'GO':'{}'}}{extra}}}", name(at), name(at - 1), name(at + 1))
    };
    chart(&format!("'a':{{$SCRIPT,$ON{{'GO':'s1'}}}}{}", (1..length).map(state).collect::<String>()))
}

#[test]
fn ten_thousand_states_load() {
    assert_eq!(codes(&chain(10_000, "")), []);
}

#[test]
fn a_long_path_is_shortened_around_its_turn() {
    let found = diagnostics(&chain(1_000, ",'catch':'s501'"));
    assert_eq!(found.len(), 1);
    assert!(found[0].message.contains("`a → s1 → … → s500 → (catch) → s501`"), "{}", found[0]);
}

#[test]
fn nesting_is_limited() {
    let nested = |depth: usize| {
        let level = |level: usize| {
            let path = vec!["a"; level].join(".");
            format!("'{path}':{{'kind':'compound','initial':'a','onDone':'z'}},'{path}.z':$END,")
        };
        chart(&format!("{}'{}':{{$SCRIPT,$GO}}", (1..depth).map(level).collect::<String>(), vec!["a"; depth].join(".")))
    };
    assert_eq!(codes(&nested(MAX_NESTING)), []);
    assert_eq!(codes(&nested(MAX_NESTING + 1)), [Code::TooLarge]);
    assert_eq!(codes(&(0..=MAX_DEPTH).fold(Value::Null, |inner, _| vec![inner].into())), [Code::TooLarge]);
}

#[test]
fn states_are_limited() {
    let states = Value::object((0..=MAX_STATES).map(|at| (format!("s{at}"), Value::Null)));
    assert_eq!(codes(&Value::object([("id", "big".into()), ("states", states)])), [Code::TooLarge]);
}

#[test]
fn a_path_built_from_paths_is_limited() {
    let state = |at: usize| {
        let path = format!("<'kind':'artifactOf','state':'s{}'>", at - 1);
        format!(",'s{at}':{{$WRITES({path}}}}}}},$ON{{'GO':'s{}'}}}}", at + 1)
    };
    let rest: String = (1..200).map(state).collect();
    let text = format!("'s200':$END,'s0':{{$WRITES($TEXT}}}}}},$ON{{'GO':'s1'}}}}{rest}|'initial':'s0'");
    assert_eq!(codes(&chart(&text)), [Code::TooLarge]);
}
