//! Conditions, values in braces and `fn` states that are expressions.

use crate::round_trip::assert_replays_without_code;
use hyperchart::machine::{Outcome, Program, Replay, ReplayVerdict};
use hyperchart::testing::Sim;
use hyperchart::{Chart, Duration};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};

#[hyperchart::data]
struct Round {
    left: Vec<String>,
    note: String,
    score: f64,
}

hyperchart::chart! {
    chart Burn(model: String = "sonnet", deadline: Duration = 30m, rounds: u32 = 20, least: f64 = 0.8) -> String {
        script load -> Vec<String> { run: ["cat", "todo.json"], reply: stdout, on DONE => bugs }

        fn bugs -> Vec<String> = load.into_iter().filter(|task| task.starts_with("bug")).collect()
            => round(left: bugs, notes: []);

        agent round(left: Vec<String>, notes: Vec<String>) -> Round {
            task: "Do the first of {left:json}. So far: {notes:json}",
            model: model,
            validate: script { run: ["cargo", "test"] },
            validate: script { run: ["cargo", "clippy"] },
            after deadline => gave_up,
            limit rounds => gave_up,
            on DONE if event.score >= least && event.left.is_empty() => check,
            on DONE => round(left: event.left, notes: { [notes, vec![event.note]].concat() }),
        }

        script check { run: ["cargo", "test"], on GREEN => done, exit 101 => red(log: output) }

        final done = { format!("scored {} for ${:.2}", round.score, cost()) };
        failed red(log: String) { notify: "{log}" }
        failed gave_up;
    }
}

fn round(left: &[&str], note: &str, score: f64) -> Round {
    Round { left: left.iter().map(|task| task.to_string()).collect(), note: note.into(), score }
}

/// A run that has come to its last check.
fn burnt() -> Sim<Burn> {
    let mut run = Sim::<Burn>::start(BurnArgs::new());
    run.reply("load", ["bug 1", "idea", "bug 2"]);
    assert_eq!(run.prompt("round"), r#"Do the first of ["bug 1","bug 2"]. So far: []"#);
    run.spend("round", 0.1).reply("round", round(&["bug 2"], "one", 0.9)).accept("round").accept("round");
    assert_eq!(run.prompt("round"), r#"Do the first of ["bug 2"]. So far: ["one"]"#);
    run.spend("round", 0.2).reply("round", round(&[], "two", 0.85)).accept("round").accept("round");
    run
}

#[test]
fn a_loop_goes_on_until_its_condition_holds() {
    let mut run = burnt();
    let mut red = run.clone();
    assert_eq!(run.emit("check", "GREEN").output(), "scored 0.85 for $0.30");
    assert_replays_without_code(&run);

    let mut other = red.clone();
    assert_eq!(red.exit("check", 101, "1 failed").machine().notice().unwrap().text.unwrap(), "1 failed");
    assert_replays_without_code(&red);
    assert_eq!(other.exit("check", 1, "oh").error().unwrap(), "the script exited with code 1: oh");
}

#[test]
fn a_kill_after_any_record_changes_nothing() {
    let mut run = burnt();
    run.emit("check", "GREEN");
    let facts = |run: &Sim<Burn>| run.records().iter().map(|record| record.fact.clone()).collect::<Vec<_>>();
    for seq in 1..=run.head() {
        let resumed = facts(&run.crashed_at(seq));
        assert_eq!(resumed, facts(&run)[..resumed.len()], "after record {seq}");
    }
    assert_eq!(run.crashed_at(run.head() - 1).output(), run.output());
}

#[test]
fn explore_takes_each_arm() {
    let ends = |real: bool| {
        let seen = RefCell::new(BTreeSet::new());
        let start = Sim::<Burn>::start(BurnArgs { rounds: 1, ..BurnArgs::new() });
        let explorer = start.explore().depth(5).failures(0).crashes(1).at_end("it is noted", |run| {
            seen.borrow_mut().extend(run.active());
            true
        });
        if real { explorer.real_conditions() } else { explorer }.check();
        seen.into_inner().into_iter().collect::<Vec<_>>()
    };
    assert_eq!(ends(false), ["done", "gave_up", "red"]);
    assert_eq!(ends(true), ["gave_up"]);
}

#[test]
fn explore_forces_no_arm_that_a_sample_takes() {
    let start = Sim::<Burn>::start(BurnArgs { rounds: 2, ..BurnArgs::new() });
    let explorer = start.explore().depth(8).sample("round", round(&[], "", 0.9)).sample("round", round(&[], "", 0.1));
    let is_earned = |run: &Sim<Burn>| run.visits("check") == 0 || run.result::<Round>("round").score > 0.8;
    explorer.always("only a high score is checked", is_earned).check();
}

static TICKETS: AtomicU32 = AtomicU32::new(0);

#[hyperchart::events]
enum Review {
    Pass,
    Fail { count: u32, why: String },
}

#[hyperchart::data]
struct Line {
    text: String,
    lengths: Vec<usize>,
}

async fn join(words: Vec<String>, times: u8) -> Result<String, String> {
    Ok(words.join("+").repeat(times.into()))
}

fn diff(number: u32) -> u32 {
    number + 100
}

hyperchart::chart! {
    chart Ticket -> u32 {
        script take { run: ["true"], on DONE => show(number: { TICKETS.fetch_add(1, Ordering::Relaxed) }) }
        script show(number: u32) { run: ["true"], on DONE => done(number) }
        final done(number: u32) = number;
    }

    chart Double(number: u32) -> u32 { final done = { number * 2 }; }

    chart Places(words: Vec<String>, n: u32 = 2) -> Line {
        script echo {
            run: ["echo", { format!("fix-{n}-{}", visit()) }, { n + 1 }],
            env: { FIRST: { &words[0] } },
            on DONE => joined,
        }
        fn joined -> String { run: join({ words.iter().rev().cloned().collect() }, { 1 + 1 }), on DONE => double }
        chart double = Double(number: { diff(n) }) => each;
        map each for i in { 0..words.len() } -> usize {
            fn length -> usize = words[i].len() => ok;
            final ok = length;
        } => done
        final done = Line { text: { format!("{joined} {double} {:?}", results(each.length)) }, lengths: each };
    }

    chart Scopes(word: String = "arg") -> String {
        fn first -> String = {
            let later = ["a", "b"].map(|later| later.to_uppercase()).concat();
            let word = if let Some(word) = word.strip_prefix('a') { word.to_owned() } else { word };
            let is_short = matches!(later.len(), later if later < 3);
            format!("{later}{word}{is_short}{done}", done = 1)
        } => later;
        fn later -> String = hyperchart::serde_json::json!({ "first": first, "long": 1h > 30m }).to_string() => done;
        final done = later;
    }

    chart Judge(most: u32 = 2) -> String {
        user review -> Review {
            prompt: "?",
            match {
                Fail { count, .. } if count == 0 => passed,
                Fail { count, why } if 10 / (count - 1) > 0 && count <= most => review,
                Fail { why, .. } => done(why: { why.to_uppercase() }),
                Pass => passed,
            },
            limit 2 => done(why: { format!("after {} visits", visit()) }),
            after 1h => done(why: { most.to_string() }),
            catch => done(why: { error.replace("evaluate", "work out") }),
        }
        final passed = "passed";
        final done(why: String) = why;
    }

    chart Parse(text: String) -> u32 {
        fn number -> u32 = text.trim().parse()? { catch => fallback } => later;
        fn later -> u32 = async { number + 1 }.await => done;
        final done = later;
        final fallback = 0;
    }

    actor Counter(step: u32) {
        message ADD(u32) -> u32;
        receive idle(sum: u32 = step) { ADD if ADD > 0 => added(sum: { sum + ADD * step }), ADD => same(sum) }
        reply added(sum: u32) = sum => idle(sum: { sum + 1 });
        reply same(sum: u32) = { sum * 1000 } => idle(sum);
    }

    chart Count(n: u32 = 1) -> Vec<u32> {
        signal GO(u32);
        let counter = Counter(step: { n * 10 });
        send tell = chart.GO({ n + 1 }) => gate;
        wait gate { on GO if event > 1 => sums, on GO => gate }
        call sums = counter.ADD(..{ vec![n, n + 1, 0] }) => done;
        final done = sums;
    }
}

#[test]
fn a_value_is_evaluated_once() {
    let mut run = Sim::<Ticket>::start(TicketArgs::new());
    run.emit("take", "DONE").crash().emit("show", "DONE").crash();
    assert_replays_without_code(&run);
    assert_eq!((run.output(), TICKETS.load(Ordering::Relaxed)), (0, 1));
}

#[test]
fn braces_stand_wherever_a_value_does() {
    let mut run = Sim::<Places>::start(PlacesArgs::new(vec!["a".into(), "bcd".into()]));
    assert_eq!(run.command("echo"), ["echo", "fix-2-1", "3"]);
    assert_eq!(run.env("echo", "FIRST"), "a");
    let line = run.emit("echo", "DONE").call("joined").output();
    assert_eq!((line.text.as_str(), line.lengths), ("bcd+abcd+a 204 [1, 3]", vec![1, 3]));
    assert_replays_without_code(&run);

    let run = Sim::<Count>::start(CountArgs::new());
    assert_eq!(run.output(), [20, 41, 42_000]);
    assert_replays_without_code(&run);
    (1..run.head()).for_each(|seq| assert_eq!(run.crashed_at(seq).output(), run.output(), "after record {seq}"));
}

#[test]
fn a_local_hides_a_name_of_the_chart() {
    assert_eq!(Sim::<Scopes>::start(ScopesArgs::new()).output(), r#"{"first":"ABrgtrue1","long":true}"#);
}

#[test]
fn arms_are_tried_in_order_and_every_way_out_can_compute() {
    let start = Sim::<Judge>::start(JudgeArgs::new());
    let fail = |count| Review::Fail { count, why: "no".into() };
    let output = |run: &mut Sim<Judge>| {
        assert_replays_without_code(run);
        run.output()
    };
    assert_eq!(start.job("review").contract.events(), ["FAIL", "PASS"]);
    assert_eq!(output(start.clone().reply("review", fail(0))), "passed");
    assert_eq!(output(start.clone().reply("review", fail(3))), "NO");
    assert_eq!(output(start.clone().reply("review", fail(2)).reply("review", fail(2))), "after 2 visits");
    assert_eq!(output(start.clone().advance(Duration::from_hours(1).into())), "2");
    assert_eq!(
        output(start.clone().reply("review", fail(1))),
        "cannot work out `10 / (count - 1) > 0 && count <= most`: it panicked: attempt to divide by zero"
    );
}

#[test]
fn an_expression_state_can_fail_and_wait() {
    assert_eq!(Sim::<Parse>::start(ParseArgs::new("x".into())).output(), 0);
    let mut run = Sim::<Parse>::start(ParseArgs::new(" 4\n".into()));
    assert_eq!(run.pending(), ["later"]);
    assert_eq!(run.call("later").output(), 5);
}

macro_rules! revision {
    ($name:ident, $ty:ty, $($arms:tt)*) => {
        hyperchart::chart! {
            #[allow(unreachable_state)]
            chart $name {
                id: "edited",
                script score -> u32 { run: ["true"], $($arms)* }
                script high(bonus: $ty) { run: ["true"], on DONE => done }
                script low { run: ["true"], on DONE => done }
                final done;
            }
        }
    };
}

revision!(Original, u32, on DONE if event > 5 => high(bonus: { event + 1 }), on DONE => low);
revision!(Stricter, u32, on DONE if event > 9 => high(bonus: { event + 1 }), on DONE => low);
revision!(Reordered, u32, on DONE if event == 0 => low, on DONE if event > 5 => high(bonus: { event + 1 }), on DONE => low);
revision!(Rerouted, u32, on DONE if event > 5 => done, on DONE => low);
revision!(Retyped, String, on DONE if event > 5 => high(bonus: { event.to_string() }), on DONE => low);

#[test]
fn an_edit_is_judged_by_what_was_recorded() {
    fn verdict<C: Chart>(run: &Sim<Original>) -> ReplayVerdict {
        let mut replay = Replay::new(Program::new(C::TABLES).into(), Some(Program::new(Original::TABLES).into()));
        run.records().iter().for_each(|record| replay.push(record));
        replay.finish().1
    }
    let mut run = Sim::<Original>::start(OriginalArgs::new());
    assert_eq!(run.reply("score", 7).emit("high", "DONE").outcome(), Some(Outcome::Complete));
    assert!(verdict::<Original>(&run).stale.is_empty());
    for reworded in [verdict::<Stricter>(&run), verdict::<Reordered>(&run)] {
        assert_eq!((reworded.conflict, reworded.stale[0].reason), (None, Some("expression_changed")));
    }
    let problem = |verdict: ReplayVerdict| verdict.conflict.unwrap().problem;
    assert_eq!(problem(verdict::<Rerouted>(&run)), "it led to `high`, and now no arm of `on DONE` does");
    assert!(problem(verdict::<Retyped>(&run)).starts_with("the value of `event.to_string()` no longer decodes"));
}
