//! Settings that come from values, and several guards.

use crate::json;
use crate::round_trip::assert_replays_without_code;
use hyperchart::machine::{AgentChoices, Program};
use hyperchart::testing::Sim;
use hyperchart::{Chart, Duration, Merge};

const TRIES: u32 = 2;
const PAUSE: Duration = Duration::from_secs(5);

#[hyperchart::data]
enum Effort {
    Low,
    High,
}

hyperchart::chart! {
    chart Tuned(
        model: Option<String> = None,
        effort: Effort = High,
        width: usize = 2,
        deadline: Duration = 1h30m,
        rounds: u32 = 1,
        topic: String = "tides",
    ) {
        map each for _n in { 0..3 } {
            concurrency: width,
            agent work(topic: String = topic) {
                task: "{topic} in {deadline} for {cost()}",
                tools: ["Read"],
                model: model,
                thinking: effort,
                client: { "p".to_owned() + "i" },
                validate: script { run: ["true"], retries: rounds },
                retry: { attempts: TRIES, backoff: PAUSE },
                after deadline => late,
                limit rounds => late,
                on AGAIN => work,
                on DONE => ok,
            }
            final ok;
            final late;
        } => done
        final done;
    }

    chart Measured -> String {
        script width -> i32 { run: ["nproc"], reply: stdout, on DONE => each }
        map each for _n in { 0..2 } {
            concurrency: width,
            script work { run: ["true"], on DONE => ok }
            final ok;
            catch => broken(why: error)
        } => done
        final done = "done";
        final broken(why: String) = why;
    }

    chart Guarded {
        compound own {
            checkout: own,
            agent fix {
                task: "Fix it.",
                validate: script { run: ["first"], artifact report = "report.txt", retries: 1 },
                validate: script { run: ["second", file(fix.report)], retries: 2, on_reject: restart },
                on DONE => land,
            }
            merge land {
                validate: script { run: ["one"] },
                validate: script { run: ["two"] },
                match { Merged | Conflict { .. } | Rejected { .. } => ok }
            }
            final ok;
        } => done
        final done;
    }
}

#[test]
fn each_setting_can_come_from_a_value() {
    let mut run = Sim::<Tuned>::start(TunedArgs::new());
    assert_eq!(run.pending(), ["each#0.work", "each#1.work"]);
    assert_eq!(run.prompt("each#0.work"), "tides in 1h30m for 0");
    let choices = AgentChoices { model: None, thinking: Some("High".into()), client: Some("pi".into()) };
    assert_eq!(run.choices("each#0.work"), &choices);

    assert_eq!(run.fail("each#0.work", "oh").pending(), ["each#1.work"]);
    assert!(run.advance(PAUSE.into()).clone().fail("each#0.work", "again").error().is_some());
    run.emit("each#0.work", "DONE").reject("each#0.work", "no").emit("each#0.work", "DONE");
    assert_eq!(run.clone().reject("each#0.work", "still no").error().unwrap(), "still no");
    run.accept("each#0.work").emit("each#1.work", "AGAIN").accept("each#1.work");
    assert_eq!(run.active(), ["each#0.ok", "each#1.late", "each#2.work"]);

    assert_eq!(run.change_arg("topic", "waves").prompt("each#2.work"), "waves in 1h30m for 0");
    assert_eq!(run.advance(Duration::from_mins(90).into()).active(), ["done"]);
    assert_replays_without_code(&run);
}

#[test]
fn an_argument_that_makes_no_sense_is_refused_before_the_start() {
    let program = Program::new(Tuned::TABLES);
    let refusal = |args: &str| program.prepare_args(json(args).as_object().unwrap()).unwrap_err().to_string();
    assert_eq!(
        refusal(r#"{"width": 0}"#),
        "the argument `width` does not fit: `concurrency` takes a whole number from 1 up, not 0"
    );
    assert!(refusal(r#"{"rounds": 0}"#).contains("`limit` takes a whole number from 1 up"));
    assert!(refusal(r#"{"model": " "}"#).contains("`model` takes a name"));
    assert!(refusal(r#"{"deadline": "0s"}"#).contains("`after` takes a duration of at least 1ms"));
    assert!(refusal(r#"{"deadline": "30"}"#).contains("such as `90s` or `1h30m`"));
}

#[test]
fn any_other_value_that_makes_no_sense_fails_its_state() {
    let mut run = Sim::<Measured>::start(MeasuredArgs::new());
    assert_eq!(run.reply("width", -1).output(), "`concurrency` takes a whole number from 1 up, not -1");
    assert_replays_without_code(&run);
}

#[test]
fn each_guard_must_accept_in_order_and_has_its_own_retries() {
    let (mut run, fix) = (Sim::<Guarded>::start(GuardedArgs::new()), "own.fix");
    assert_eq!(run.emit(fix, "DONE").command(fix), ["first"]);
    assert_eq!(run.accept(fix).crash().command(fix), ["second", "report.txt"]);
    assert!(run.reject(fix, "a").job(fix).rejection.as_ref().unwrap().restart);
    assert!(!run.emit(fix, "DONE").reject(fix, "b").job(fix).rejection.as_ref().unwrap().restart);
    run.emit(fix, "DONE").accept(fix).reject(fix, "c").emit(fix, "DONE");
    assert_eq!(run.clone().reject(fix, "d").error().unwrap(), "d");
    assert_eq!(run.accept(fix).clone().reject(fix, "e").error().unwrap(), "e");
    assert_eq!(run.accept(fix).job("own.land").merge_guards().len(), 2);
    assert_replays_without_code(run.reply("own.land", Merge::Merged));
}
