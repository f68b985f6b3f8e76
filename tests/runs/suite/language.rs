//! Expressions, exits, replies on stdout and several guards, with real processes.

use crate::sandbox::*;
use hyperchart::testing::Sim;
use hyperchart::{Duration, Merge, chart};
use serde_json::json;

#[path = "../../../examples/backlog.rs"]
#[allow(dead_code, reason = "its `main` is not called")]
mod backlog;
#[path = "../../../examples/best-of-three.rs"]
#[allow(dead_code, reason = "its `main` is not called")]
mod best_of_three;
#[path = "../../../examples/race.rs"]
#[allow(dead_code, reason = "its `main` is not called")]
mod race;
#[path = "../../../examples/until-done.rs"]
#[allow(dead_code, reason = "its `main` is not called")]
mod until_done;

chart! {
    chart Exits(code: String) -> String {
        script work {
            run: ["sh", "-c", code],
            validate: script { run: ["false"], retries: 0 },
            retry: { attempts: 2, backoff: 0s },
            artifact existing made = "made",
            exit 3 | 4 => known(output),
            exit _ => other,
            on DONE => other,
        }
        final known(output: String) = output;
        final other = "other";
    }

    chart Text(code: String) -> String {
        script work -> String { run: ["sh", "-c", code], reply: stdout, on DONE => done }
        final done = work;
    }

    chart Numbers(code: String) -> Vec<u32> {
        script work -> Vec<u32> { run: ["sh", "-c", code], reply: stdout, on DONE => done }
        final done = work;
    }

    chart Guarded(names: Vec<String> = ["a"], width: u32 = 1, deadline: Duration = 1h) {
        map each for _name in names {
            concurrency: width,
            script work {
                run: ["sh", "-c", "echo work $HYPERCHART_STATE $HYPERCHART_RUN_ID >> trace"],
                validate: script { run: ["sh", "-c", "echo first | tee -a trace"] },
                validate: script { run: ["sh", "-c", "echo second | tee -a trace; [ -e seen ] || ! touch seen"] },
                after deadline => late,
                on DONE => ok,
            }
            final ok;
            failed late;
        } => done
        final done;
    }
}

/// The last view of a run of `C` whose script is `code`.
fn view_of<C: hyperchart::Chart>(code: &str, status: i32) -> serde_json::Value {
    let sandbox = Sandbox::of::<C>();
    let running = sandbox.spawn(&["run", "chart.json", "--run-dir=run", "--json", &format!("code={code}")]);
    running.wait().exits(status).json()
}

#[test]
fn a_status_with_an_arm_is_no_failure_and_passes_on_what_was_printed() {
    let output = text(&view_of::<Exits>("echo out; echo err >&2; exit 4", 0)["output"]);
    assert_holds(&output, &["out\n", "err\n"]);
    let long = text(&view_of::<Exits>("seq 100000; exit 3", 0)["output"]);
    assert!(long.len() == 8_000 && long.ends_with("\n100000\n"));
    assert_eq!(view_of::<Exits>("exit 200", 0)["output"], "other");
    assert_holds(&text(&view_of::<Exits>("kill -9 $$", 1)["error"]["message"]), &["SIGKILL"]);
    let posing = view_of::<Exits>(r#"touch made; echo '{"type":"exit 3","output":""}'"#, 1);
    assert_eq!(posing["error"]["origin"], "work");
}

#[test]
fn all_of_stdout_is_the_reply_and_is_not_searched_for_events() {
    let failed = "{\"type\":\"FAILED\"}\n\n";
    assert_eq!(view_of::<Text>(&format!("printf '{failed}'; echo noise >&2"), 0)["output"], failed);
    assert_eq!(view_of::<Text>("true", 0)["output"], "");
    assert_eq!(view_of::<Numbers>(r"printf '\357\273\277[1,\r\n 2]\r\n'", 0)["output"], json!([1, 2]));
    for (code, problem) in [("echo [1] done", "not valid JSON"), ("true", "empty"), ("echo [-1]", "does not fit")] {
        assert_holds(&text(&view_of::<Numbers>(code, 1)["error"]["message"]), &[problem]);
    }
    assert_holds(&text(&view_of::<Text>(r"printf 'a\377'", 1)["error"]["message"]), &["UTF-8"]);
}

#[test]
fn guards_run_in_order_and_a_script_knows_its_run_and_state() {
    let sandbox = Sandbox::of::<Guarded>();
    sandbox.run("run chart.json width=0").exits(2).says(&["`width`", "from 1 up"]);
    sandbox.run("run chart.json deadline=soon").exits(2).says(&["`deadline`", "1h30m"]);
    let view = sandbox.json("run chart.json deadline=1h30m --run-dir run", 0);
    let work = format!("work each#0.work {}", text(&view["runId"]));
    assert_eq!(sandbox.lines("trace"), [&work, "first", "second", &work, "first", "second"]);
}

#[test]
fn a_run_with_expressions_survives_a_cut_at_each_record_and_is_read_without_its_code() {
    let sandbox = Sandbox::new();
    sandbox.build("program", "Sift");
    sandbox.write("words.json", r#"["ab", "c", "def"]"#);
    let output = || sandbox.start("./program resume run --json").wait().exits(0).json()["output"].clone();
    sandbox.start("./program deadline=1h30m --run-dir run").wait().exits(0);
    assert_eq!(sandbox.status()["output"], "abdef 0");
    assert_holds(&sandbox.run("log run").exits(0).stdout, &["grow: chose grow", "grow: chose first"]);
    sandbox.run("run run/chart.json").exits(2).says(&["own program"]);

    let log = sandbox.read("run/log.jsonl");
    let has_each = |line: &str| ["\"complete\"", "\"computed\"", "\"invoke\""].iter().all(|part| line.contains(part));
    assert!(log.lines().any(has_each), "a condition has no sync of its own");
    let chunk = hyperchart::log::Chunk::decode(log.as_bytes());
    let (mut index, mut cut) = (hyperchart::log::Index::default(), Vec::new());
    index.begin(0, &mut cut).unwrap();
    for record in chunk.lines().flat_map(hyperchart::log::Line::records) {
        index.append_batch("main", std::slice::from_ref(record), record.time, &mut cut).unwrap();
        sandbox.write("run/log.jsonl", &cut);
        assert!(sandbox.status()["warning"].is_null());
        assert_eq!(output(), "abdef 0", "after record {}", record.seq);
    }
}

#[test]
fn the_backlog_example_reviews_until_nothing_is_wrong() {
    use backlog::{Backlog, BacklogArgs, Review};
    let mut run = Sim::<Backlog>::start(BacklogArgs::new(vec!["a".into()]));
    run.emit("work#0.fix", "FIXED").reply("work#0.review", Review { problems: vec!["x".into(), "y".into()] });
    assert_eq!(run.prompt("work#0.fix"), "Fix this: a\nx\ny");
    run.emit("work#0.fix", "FIXED").reply("work#0.review", Review { problems: vec![] });
    assert_eq!(run.reply("work#0.land", Merge::Merged).output(), "1 of 1 landed");
}

#[test]
fn the_best_of_three_example_keeps_only_a_try_that_passed() {
    let mut run = Sim::<best_of_three::BestOfThree>::start(best_of_three::BestOfThreeArgs::new("a".into()));
    run.fail("tries#0.attempt", "no").fail("tries#1.attempt", "no");
    assert_eq!(run.clone().fail("tries#2.attempt", "no").active(), ["stuck"]);
    run.emit("tries#2.attempt", "DONE").accept("tries#2.attempt");
    assert_eq!(run.reply("judge", 0).reply("judge", 2).reply("keep", Merge::Merged).output(), 2);
}

#[test]
fn the_race_example_gives_the_winner() {
    let mut run = Sim::<race::Race>::start(race::RaceArgs::new("a".into()));
    run.emit("tries#1.attempt", "DONE").accept("tries#1.attempt");
    assert_eq!(run.reply("tries#1.land", Merge::Merged).output(), "sonnet");
}

#[test]
fn the_until_done_example_goes_on_until_the_tests_agree() {
    use until_done::{Step, UntilDone, UntilDoneArgs};
    let mut run = Sim::<UntilDone>::start(UntilDoneArgs::new("a".into()));
    let step = |is_reached| Step { note: "x".into(), is_reached };
    assert_eq!(run.clone().spend("work", 6.0).reply("work", step(false)).active(), ["gave_up"]);
    assert!(run.reply("work", step(true)).exit("test", 101, "red").prompt("work").ends_with("The tests fail:\nred"));
    assert_eq!(run.reply("work", step(true)).emit("test", "PASSED").output(), "reached in 2 rounds, for $0.00");
}
