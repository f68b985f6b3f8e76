//! Real SIGKILLs at random moments. `SOAK_KILLS` sets how many, and `SOAK_SEED` which moments.

use crate::sandbox::*;
use hyperchart::chart;
use std::collections::{HashMap, HashSet};
use std::time::Duration;
use test_support::eventually;

chart! {
    chart Soak(names: Vec<u8>) {
        map items for name in names {
            concurrency: 3,
            script write {
                run: ["sh", "-c", "echo $HYPERCHART_IDEMPOTENCY_KEY >> trace; sleep 600 & echo $! >> pids; echo $0 > $0.txt", name],
                artifact text = "{name}.txt",
                validate: script { run: ["test", "-s", file(write.text)] },
                on DONE => rest,
            }
            script rest {
                run: ["sh", "-c", "echo $HYPERCHART_IDEMPOTENCY_KEY >> trace; echo $$ >> pids; sleep 0.01"],
                on DONE => over,
            }
            final over;
        } => done
        final done;
    }
}

const ITEMS: usize = 12;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// The invokes whose completion is in the log.
fn finished(log: &str) -> HashSet<u64> {
    let (mut invokes, mut finished) = (HashMap::new(), HashSet::new());
    for record in records(log) {
        match record["kind"].as_str() {
            Some("invoke") => {
                _ = invokes.insert(text(&record["actionUid"]["state"]), record["seqId"].as_u64().unwrap())
            }
            Some("complete") => assert!(finished.insert(invokes[&text(&record["actionUid"]["state"])])),
            _ => {}
        }
    }
    finished
}

/// Kills the runner of one run until it gets to its end, or `kills` are used up.
fn soak_one_run(random: &mut fastrand::Rng, kills: &mut u64) {
    let (sandbox, names) = (Sandbox::of::<Soak>(), (0..ITEMS).collect::<Vec<_>>());
    let start = format!("run chart.json names={} --run-dir run", serde_json::json!(names));
    let mut known = String::new();
    loop {
        let mut running = sandbox.start(if sandbox.has("run/log.jsonl") { "resume run" } else { &start });
        if *kills > 0 {
            // On a slow machine, a delay alone would put every kill in the runner's start.
            let length = || sandbox.path("run/log.jsonl").metadata().map_or(0, |log| log.len());
            let (before, is_midway) = (length(), random.u8(..4) > 0);
            eventually("the log to grow", || (!is_midway || length() != before || running.has_ended()).then_some(()));
            std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
            running.kill();
        }
        let ran = running.wait();
        eventually("every process to end", || sandbox.survivors().is_empty());
        let log = std::fs::read_to_string(sandbox.path("run/log.jsonl")).unwrap_or_default();
        assert!(log.starts_with(&known), "a fact was lost");
        let done = finished(&known);
        let is_repeat = |key: &String| done.contains(&key.rsplit('-').next().unwrap().parse().unwrap());
        assert_eq!(sandbox.lines("trace").into_iter().find(is_repeat), None, "finished work ran again");
        known = log[..log.rfind('\n').map_or(0, |end| end + 1)].into();
        if ran.code.is_some() {
            ran.exits(0);
            break;
        }
        *kills -= 1;
        ["trace", "pids"].into_iter().for_each(|file| sandbox.write(file, ""));
    }
    assert_eq!(finished(&known).len(), 2 * ITEMS);
    assert!(names.iter().all(|name| sandbox.read(&format!("{name}.txt")) == format!("{name}\n")));
}

chart! {
    chart Reviewed {
        script first { run: ["sh", "-c", "for f in a b c; do echo 1 > $f; done"], artifact a = "a", artifact b = "b", artifact c = "c", on DONE => second }
        script second {
            // It fails if it finds some files rewound and others not.
            run: ["sh", "-c", "test $(cat a b c | tr -d '\n') = 111 && test ! -e d && for f in a b c d; do echo 2 > $f; done"],
            artifact a = "a", artifact b = "b", artifact c = "c", artifact d = "d",
            on DONE => review,
        }
        user review { prompt: "Good?", on YES => sign }
        user sign { prompt: "Sign?", on SIGN => done }
        final done;
    }
}

/// Runs a command, and kills it at some moment of the time that it `took` when it was last left alone.
fn kill_midway(sandbox: &Sandbox, line: &str, took: &mut Duration, random: &mut fastrand::Rng, kills: &mut u64) {
    let (mut running, began) = (sandbox.start(line), std::time::Instant::now());
    let delay = took.mul_f64(random.f64());
    std::thread::sleep(delay);
    if !delay.is_zero() {
        running.kill();
    }
    match running.wait() {
        Ran { code: None, .. } => (*kills, *took) = (kills.saturating_sub(1), took.mul_f64(1.05)),
        ran => {
            ran.exits(0);
            *took = began.elapsed();
        }
    }
}

#[test]
fn a_killed_rewind_fork_or_answer_happens_whole_or_not_at_all() {
    let (mut kills, mut random) = (setting("SOAK_KILLS", 25), fastrand::Rng::with_seed(setting("SOAK_SEED", 1)));
    let mut took = [Duration::ZERO; 3];
    while kills > 0 {
        let sandbox = Sandbox::of::<Reviewed>();
        let files =
            |dir: &str| ["a", "b", "c", "d"].map(|file| sandbox.lines(&format!("{dir}{file}")).concat()).concat();
        let gate = || gates(&sandbox.json("resume run --no-wait", 3))[0].clone();
        sandbox.run("run chart.json --run-dir run --no-wait").exits(3);

        kill_midway(&sandbox, "rewind run --state second", &mut took[0], &mut random, &mut kills);
        let (_, number) = gate();
        assert_eq!(files(""), "2222");

        kill_midway(&sandbox, "fork run other --at 3 --work-dir other", &mut took[1], &mut random, &mut kills);
        gate();
        let is_forked = sandbox.json("branches run", 0).as_array().unwrap().len() == 2;
        assert_eq!(files("other/"), if is_forked { "111" } else { "" });

        let respond = format!("respond run YES --gate {number} --branch main --no-resume");
        kill_midway(&sandbox, &respond, &mut took[2], &mut random, &mut kills);
        sandbox.run(&respond).exits(0);
        assert_eq!(gate().0, "sign");
        assert_eq!(states_with(&sandbox.records(), "complete").iter().filter(|state| *state == "review").count(), 1);

        let names = ["", "other"].into_iter().flat_map(|dir| sandbox.path(dir).read_dir().into_iter().flatten());
        let names: Vec<_> = names.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        assert!(!names.iter().any(|name| name.starts_with(".hyperchart")), "{names:?}");
    }
}

#[test]
fn kills_lose_no_fact_repeat_no_finished_work_and_leave_no_process_or_lock() {
    let (mut kills, mut random) = (setting("SOAK_KILLS", 25), fastrand::Rng::with_seed(setting("SOAK_SEED", 1)));
    while kills > 0 {
        soak_one_run(&mut random, &mut kills);
    }
}
