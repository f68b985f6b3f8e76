//! A nested `final` tells the person when it is reached.

use hyperchart::machine::{Machine, Program, Turn};
use hyperchart::{Chart, Object, chart};
use std::sync::Arc;

chart! {
    chart Inner {
        final done { notify: "Inner is done" }
    }

    chart Stages(name: String = "owl") {
        compound first { final passed { notify: "{name} passed" } } => inner
        chart inner = Inner() => ask;
        user ask { prompt: "Go on?", on YES => done }
        final done { notify: "All done" }
    }
}

#[test]
fn nested_notices_are_told_once() {
    let program = Arc::new(Program::new(Stages::TABLES));
    let (mut machine, mut turn) = (Machine::new(program.clone()), Turn::default());
    machine.start(Object::default(), &mut turn).unwrap();
    let told: Vec<_> = turn.notices.iter().map(|(end, it)| format!("{end}: {}", it.text.as_ref().unwrap())).collect();
    assert_eq!(told, ["first.passed: owl passed", "inner.done: Inner is done"]);

    let (mut resumed, mut next) = (Machine::new(program), Turn { next_seq: turn.next_seq, ..Turn::default() });
    turn.records.iter().for_each(|record| _ = resumed.apply(record).unwrap());
    resumed.resume(&mut next);
    assert!(next.notices.is_empty());
}
