//! Every way that a log can be cut short, one by one.

use crate::sandbox::*;
use hyperchart::{Context, chart};
use hyperchart_runner::internal::DiskFault;
use hyperchart_runner::store::MemoryStore;
use hyperchart_runner::{Options, Runner};
use hyperchart_runs::Outcome;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// The idempotency key of every call, in any run.
static CALLS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

fn called<T>(cx: &Context, value: T) -> Outcome<T> {
    CALLS.lock().unwrap().insert(cx.idempotency_key().into());
    Ok(value)
}

async fn list(from: u64, cx: Context) -> Outcome<Vec<u64>> {
    called(&cx, vec![from, from + 1])
}

async fn square(number: u64, cx: Context) -> Outcome<u64> {
    called(&cx, number * number)
}

async fn sum(numbers: Vec<u64>, cx: Context) -> Outcome<u64> {
    called(&cx, numbers.iter().sum())
}

async fn accept() -> Outcome<()> {
    Ok(())
}

chart! {
    chart Squares(from: u64 = 0) -> u64 {
        fn numbers -> Vec<u64> { run: list(from, cx), on DONE => each }
        map each for number in numbers {
            fn squared -> u64 { run: square(number, cx), on DONE => over }
            final over;
        } => total
        fn total -> u64 { run: sum(results(each.squared), cx), validate: fn { run: accept() }, on DONE => done }
        final done = total;
    }

    chart Filling {
        script work {
            run: ["sh", "-c", "echo $HYPERCHART_IDEMPOTENCY_KEY >> trace"],
            limit 40 => done,
            on DONE => work,
        }
        final done;
    }
}

const UNDISTURBED: u64 = 3 * 3 + 4 * 4;

struct Trial {
    store: MemoryStore,
    runner: Runner,
    id: String,
    output: hyperchart_runner::Result<u64>,
}

impl Trial {
    async fn run(store: MemoryStore) -> Self {
        let runner = Runner::with_store(Arc::new(store.clone()));
        let execution = runner.start_with::<Squares>(SquaresArgs { from: 3 }, Options::default()).await.unwrap();
        Self { id: execution.run().id().into(), output: execution.output().await, store, runner }
    }

    fn log(&self) -> Vec<u8> {
        self.store.log(&self.id).unwrap()
    }

    fn take_calls(&self) -> Vec<u64> {
        let mut calls = CALLS.lock().unwrap();
        let own = calls.extract_if(.., |key| key.starts_with(&self.id));
        own.map(|key| key.rsplit('-').next().unwrap().parse().unwrap()).collect()
    }

    /// Resumes, and checks that the result is the usual one and that only unfinished work ran.
    async fn assert_recovers(&self) {
        let log = self.log();
        let kept = &log[..log.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)];
        let finished = states_with(&records(str::from_utf8(kept).unwrap()), "complete");
        self.take_calls();
        let output = async { self.runner.resume::<Squares>(&self.id).await?.output().await };
        assert_eq!(output.await.unwrap(), UNDISTURBED, "after {} bytes", log.len());
        assert!(self.log().starts_with(kept));
        let (records, calls) = (records(str::from_utf8(&self.log()).unwrap()), self.take_calls());
        assert_eq!((states_with(&records, "invoke").len(), calls.len()), (4, 4 - finished.len()));
        assert!(
            calls.iter().all(|&invoke| !finished.contains(&text(&records[invoke as usize - 1]["actionUid"]["state"])))
        );
    }
}

#[tokio::test]
async fn a_log_cut_at_any_byte_resumes() {
    let trial = Trial::run(MemoryStore::new()).await;
    let log = trial.log();
    for cut in 0..=log.len() {
        trial.store.set_log(&trial.id, &log[..cut]).unwrap();
        trial.assert_recovers().await;
    }
}

#[tokio::test]
async fn any_failed_write_or_sync_stops_the_run_and_it_resumes_with_or_without_a_power_cut() {
    for fault in [DiskFault::Write, DiskFault::HalfWrite, DiskFault::Sync] {
        for cuts_power in [false, true] {
            for nth in 1.. {
                let store = MemoryStore::new();
                store.fail_append(nth, fault);
                let trial = Trial::run(store).await;
                if trial.store.appends() < nth {
                    assert!(nth > 5 && trial.output.is_ok());
                    break;
                }
                assert!(trial.output.is_err() && trial.store.appends() == nth, "{fault:?} at append {nth}");
                if cuts_power {
                    trial.store.crash();
                    let synced = records(str::from_utf8(&trial.log()).unwrap()).len() as u64;
                    assert!(trial.take_calls().iter().all(|&invoke| invoke <= synced), "work began before its sync");
                }
                trial.assert_recovers().await;
            }
        }
    }
}

#[test]
fn a_dry_run_whose_file_is_cut_in_any_line_gets_the_same_answers_again() {
    let sandbox = Sandbox::of::<hyperchart_runs::Release>();
    let revise = r#"{"event": "REVISE", "output": {"notes": "", "rounds": 1}}"#;
    sandbox.write("replies.json", format!(r#"{{"review": [{revise}, {{"event": "SHIP"}}]}}"#));
    let undisturbed = sandbox.json("run chart.json size=3 --replies replies.json --run-dir run", 0);
    let log = sandbox.read("run/log.jsonl");
    for (end, _) in log.match_indices('\n') {
        sandbox.write("run/log.jsonl", &log[..end]);
        assert_eq!(sandbox.json("resume run --no-wait", 0), undisturbed);
    }
}

#[test]
fn a_run_that_fills_its_disk_says_so_and_resumes_with_nothing_lost() {
    let sandbox = Sandbox::of::<Filling>();
    let limited = ["-c", r#"ulimit -f 16; exec "$0" run chart.json --run-dir run --json"#, HYPERCHART];
    let full =
        Running::start(sandbox.command("sh").args(limited)).wait().exits(1).says(&["log.jsonl", "File too large"]);
    assert!(full.json()["error"].is_string());
    let (finished, before) = (states_with(&sandbox.records(), "complete").len(), sandbox.lines("trace"));
    assert!(finished > 0 && sandbox.status()["state"] == "stopped");
    sandbox.run(full.advice()).exits(0);
    assert_eq!(states_with(&sandbox.records(), "complete").len(), 40);
    assert_eq!(sandbox.lines("trace").len() - before.len(), 40 - finished);
}
