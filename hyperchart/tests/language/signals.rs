//! Signals, and the states that wait for them.

use crate::round_trip::assert_round_trip;
use hyperchart::log::{Fact, Millis, Signal};
use hyperchart::machine::{Machine, Outcome, Program, SignalReceipt, SignalRefused, Turn};
use hyperchart::testing::Sim;
use hyperchart::{Chart, Value};
use std::sync::Arc;
use std::time::Duration;

#[hyperchart::data]
struct Report {
    passed: bool,
}

hyperchart::chart! {
    chart Land(commits: Vec<String>) -> Vec<bool> {
        /// The result of a build.
        signal CI(Report);
        signal CANCEL;

        wait settle { after 10s => each }

        map each for commit in commits {
            wait ci {
                for: commit,
                after 2h => judge(passed: false),
                on CI => judge(passed: event.passed),
            }
            script judge(passed: bool) -> bool { run: ["./judge.sh", commit, passed], on DONE => done }
            final done;
            on CANCEL => cancelled
        } => done

        final done = results(each.judge);
        failed cancelled;
    }

    chart Tally -> u32 {
        signal ADD(u32);
        signal STOP;
        script warm_up { run: ["true"], on DONE => count }
        wait count(last: u32 = 0) { on ADD => count(last: event), on STOP => done(last) }
        final done(last: u32) = last;
    }

    chart Nested -> String {
        signal GO(String);
        compound outer {
            compound inner {
                script first { run: ["true"], on DONE => hold }
                wait hold { on GO => second }
                script second { run: ["true"], after 1h => ok, on DONE => ok }
                final ok;
                on GO => after_inner
            } => after_inner
            script after_inner { run: ["true"], on DONE => ok }
            final ok;
            on GO => done(by: event)
        } => done(by: "nobody")
        final done(by: String) = by;
    }

    actor Builder {
        message BUILD(u32);
        receive idle { BUILD => build }
        script build -> bool { run: ["make"], on DONE => tell }
        send tell = chart.BUILT(build) { for: BUILD } => told;
        reply told => idle;
    }

    chart Told -> bool {
        signal BUILT(bool);
        let builder = Builder();
        send ask = builder.BUILD(7) => hear;
        wait hear { for: "7", on BUILT => done(ok: event) }
        final done(ok: bool) = ok;
    }

    chart Around -> u32 {
        chart tally = Tally() => done;
        final done = tally;
    }

    chart Echo {
        signal PING;
        signal STOP;
        send ping = chart.PING() => hear;
        wait hear { on PING => ping, on STOP => done }
        final done;
    }
}

const HOUR: Millis = 3_600_000;

fn landing() -> Sim<Land> {
    Sim::start(LandArgs { commits: vec!["a1".into(), "b2".into()] })
}

fn settled() -> Sim<Land> {
    let mut run = landing();
    run.advance(Duration::from_secs(10));
    run
}

fn signal(name: &str, payload: &str) -> Signal {
    Signal { name: name.into(), payload: Some(crate::json(payload)), ..Signal::default() }
}

/// Records `signals` as a command does while the run is stopped, resumes it at `now`, and gives the active states.
fn resumed_with<C>(run: &Sim<C>, signals: Vec<Signal>, now: Millis) -> (Vec<String>, Machine) {
    let mut machine = Machine::new(run.machine().program().clone());
    for record in run.records() {
        machine.apply(record).unwrap();
    }
    let mut turn = Turn { now, next_seq: run.head() + 1, ..Turn::default() };
    for signal in signals {
        machine.receive_signal(signal, &mut turn).unwrap();
    }
    assert!(turn.effects.is_empty());
    machine.resume(&mut turn);
    (machine.active().iter().map(ToString::to_string).collect(), machine)
}

#[test]
fn they_are_the_same_in_chart_json() {
    assert_round_trip::<Land>();
    assert_round_trip::<Told>();
    assert_round_trip::<Around>();
}

#[test]
fn an_early_signal_is_kept_for_the_wait_with_its_subject() {
    let mut run = landing();
    run.signal_for("b2", "CI", Report { passed: true }).signal_for("zz", "CI", Report { passed: true });
    run.signal("CI", Report { passed: true }).crash();
    assert_eq!(run.machine().kept_signals().len(), 3);
    run.advance(Duration::from_secs(10));
    assert_eq!(run.waiting(), ["each#0.ci"]);
    assert_eq!(run.command("each#1.judge"), ["./judge.sh", "b2", "true"]);
    run.advance(Duration::from_millis(2 * HOUR));
    assert_eq!(run.command("each#0.judge"), ["./judge.sh", "a1", "false"]);
    assert_eq!(run.machine().kept_signals().len(), 2);
    assert_eq!(run.reply("each#0.judge", false).reply("each#1.judge", true).output(), [false, true]);
    hyperchart::testing::check_log::<Land>(run.log()).unwrap();
}

#[test]
fn the_view_lists_waits_and_kept_signals() {
    let mut run = settled();
    run.try_signal(Signal { subject: Some("zz".into()), id: Some("x".into()), ..signal("CI", r#"{"passed":true}"#) })
        .unwrap();
    let view = Value::encode(&run.machine().view("main")).unwrap();
    let waits = r#"[{"state":"each","signals":["CANCEL"],"container":true},
        {"state":"each#0.ci","signals":["CI"],"subject":"a1","deadline":7210000},
        {"state":"each#1.ci","signals":["CI"],"subject":"b2","deadline":7210000}]"#;
    assert_eq!(view.get("waits"), Some(&crate::json(waits)));
    let kept = r#"[{"seqId":7,"name":"CI","subject":"zz","id":"x","arrivedAt":10000}]"#;
    assert_eq!(view.get("signals"), Some(&crate::json(kept)));
    assert!(run.machine().gates().is_empty());
    assert!(run.machine().awaits_signal() && !run.machine().is_sleeping());
    assert!(!landing().machine().awaits_signal() && landing().machine().is_sleeping());
}

#[test]
fn a_container_takes_a_signal_at_once_and_cancels_its_work() {
    let mut run = settled();
    run.signal_for("a1", "CI", Report { passed: true });
    assert_eq!(run.machine().job_of(&"each#0.judge".into()).unwrap().contract.events(), ["DONE"]);
    run.signal("CANCEL", ());
    assert_eq!((run.outcome(), run.pending()), (Some(Outcome::Failed), vec![]));
    assert_eq!(landing().signal("CANCEL", ()).advance(Duration::from_secs(10)).active(), ["cancelled"]);
}

#[test]
fn a_wait_comes_before_a_container_and_an_inner_container_before_an_outer() {
    let mut run = Sim::<Nested>::start(NestedArgs::new());
    run.emit("outer.inner.first", "DONE").signal("GO", "one");
    assert_eq!(run.pending(), ["outer.inner.second"]);
    assert_eq!(run.signal("GO", "two").pending(), ["outer.after_inner"]);
    assert_eq!(run.signal("GO", "three").output(), "three");
}

#[test]
fn signals_are_taken_once_and_in_order_whatever_record_a_crash_follows() {
    let mut run = Sim::<Tally>::start(TallyArgs::new());
    run.signal("ADD", 1).signal("ADD", 2).signal("STOP", ()).signal("ADD", 3).emit("warm_up", "DONE");
    assert_eq!(run.output(), 2);
    let answered = run.records().iter().find(|record| matches!(record.fact, Fact::Completed { .. })).unwrap().seq;
    for seq in answered..=run.head() {
        assert_eq!(run.crashed_at(seq).trace(), run.trace(), "after record {seq}");
    }
}

#[test]
fn a_signal_beats_a_deadline_only_if_it_arrived_first() {
    let report = |subject: &str, arrived_at| Signal {
        subject: Some(subject.into()),
        arrived_at,
        ..signal("CI", r#"{"passed":true}"#)
    };
    let (_, machine) = resumed_with(&settled(), vec![report("b2", HOUR), report("a1", 3 * HOUR)], 9 * HOUR);
    let passed = |state: &str| machine.inputs_of(&state.into()).get("passed").cloned();
    assert_eq!([passed("each#0.judge"), passed("each#1.judge")], [Some(false.into()), Some(true.into())]);
    assert_eq!(machine.kept_signals().len(), 1);

    // So it is with a container's signal, and the deadline of an action inside.
    let mut run = Sim::<Nested>::start(NestedArgs::new());
    run.emit("outer.inner.first", "DONE").signal("GO", "one");
    let go = |arrived_at| vec![Signal { arrived_at, ..signal("GO", r#""two""#) }];
    assert_eq!(resumed_with(&run, go(HOUR - 1), 9 * HOUR).0, ["outer.after_inner"]);
    assert_eq!(resumed_with(&run, go(HOUR), 9 * HOUR).0, ["done"]);
}

#[test]
fn a_late_signal_loses_to_a_timer_that_the_host_has_not_fired() {
    let run = settled();
    let mut machine = run.machine().clone();
    let mut turn = Turn { now: 3 * HOUR, next_seq: run.head() + 1, hold_timers_from: Some(0), ..Turn::default() };
    let late = Signal { subject: Some("a1".into()), arrived_at: 3 * HOUR, ..signal("CI", r#"{"passed":true}"#) };
    machine.receive_signal(late, &mut turn).unwrap();
    machine.advance(&mut turn);
    assert_eq!(machine.inputs_of(&"each#0.judge".into()).get("passed"), Some(&false.into()));
}

#[test]
fn a_repeated_id_changes_nothing_even_after_the_end() {
    let mut run = Sim::<Tally>::start(TallyArgs::new());
    let add = |number: &str| Signal { id: Some("first".into()), ..signal("ADD", number) };
    assert_eq!(run.emit("warm_up", "DONE").try_signal(add("1")), Ok(SignalReceipt::Recorded));
    assert_eq!(run.crash().try_signal(add("2")), Ok(SignalReceipt::Repeated));
    assert_eq!(run.signal("STOP", ()).output(), 1);
    assert_eq!(run.try_signal(add("2")), Ok(SignalReceipt::Repeated));
    assert_eq!(run.try_signal(signal("ADD", "2")), Err(SignalRefused::Finished));
}

#[test]
fn a_bad_signal_is_refused_and_leaves_no_record() {
    let mut run = landing();
    let head = run.head();
    for (signal, expected) in [
        (signal("CANCLE", "null"), "did you mean `CANCEL`?"),
        (signal("CI", r#"{"passed":1}"#), "at `passed`"),
        (Signal { payload: None, ..signal("CI", "null") }, "it is missing"),
        (signal("CANCEL", "1"), "carries none"),
        (Signal { id: Some("x".repeat(5_000).into()), ..signal("CANCEL", "{}") }, "id may have 4096 bytes"),
    ] {
        let refusal = run.try_signal(signal).unwrap_err().to_string();
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(run.head(), head);
    let mut unbegun = Machine::new(Arc::new(Program::new(Land::TABLES)));
    assert_eq!(unbegun.receive_signal(signal("CANCEL", "null"), &mut Turn::default()), Err(SignalRefused::NotBegun));
}

#[test]
fn ten_thousand_are_kept_and_no_more() {
    let mut run = Sim::<Tally>::start(TallyArgs::new());
    for number in 1..=10_000 {
        run.signal("ADD", number);
    }
    assert_eq!(run.try_signal(signal("STOP", "null")), Err(SignalRefused::Full));
    assert_eq!(run.emit("warm_up", "DONE").signal("STOP", ()).output(), 10_000);
}

#[test]
fn an_actor_signals_its_chart() {
    assert!(Sim::<Told>::start(ToldArgs::new()).reply("@builder.build", true).output());
}

#[test]
fn an_inner_chart_takes_the_runs_signals() {
    let mut run = Sim::<Around>::start(AroundArgs::new());
    assert_eq!(run.signal("ADD", 4).emit("tally.warm_up", "DONE").signal("STOP", ()).output(), 4);
}

#[test]
fn a_loop_of_its_own_signals_fails_the_run() {
    let error = Sim::<Echo>::start(EchoArgs::new()).error().unwrap();
    assert!(error.contains("come round 10000 times"), "{error}");
}

#[test]
fn exploring_sends_each_signal_that_a_state_would_take() {
    let start = Sim::<Land>::start(LandArgs { commits: vec!["a1".into()] });
    let explorer = || start.explore().failures(0).crashes(1);
    assert!(explorer().check().ended > 0);
    let found = explorer().always("nobody cancels", |run| run.active() != ["cancelled"]).run().unwrap_err();
    assert!(found.trace.contains("each: took CANCEL"), "{found}");
    let is_passed = |run: &Sim<Land>| run.pending() == ["each#0.judge"] && run.command("each#0.judge")[2] == "true";
    explorer()
        .sample_event("each.ci", "CI", Report { passed: false })
        .always("none passes", |run| !is_passed(run))
        .check();
}
