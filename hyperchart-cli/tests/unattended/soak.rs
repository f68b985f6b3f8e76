//! Real SIGKILLs at random moments. `SOAK_SIGNALS` and `SOAK_STARTS` set how much is sent, `SOAK_GAP` a bound on what is
//! sent between two kills, and `SOAK_SEED` which moments.
//!
//! Half of the senders are commands, and half are webhooks. Each sends again until it has been told of success.

use crate::site::*;
use crate::webhooks::{SECRET, Server, request};
use hyperchart::log::Fact;
use hyperchart_runner::run::RunState;
use serde_json::json;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use test_support::eventually;

const SENDERS: u64 = 4;

struct Storm<'a> {
    site: &'a Site,
    webhook_address: Mutex<String>,
    /// How many things have been sent. Kills keep pace with this, so that a slow machine still gets on.
    sent: AtomicU64,
    killed_senders: AtomicU64,
}

impl Storm<'_> {
    /// Runs a command until it succeeds, killing it now and then at some moment of the time that it `took` last.
    fn command(&self, line: &str, took: &mut Duration, random: &mut fastrand::Rng) {
        let mut is_doomed = random.u8(..4) == 0;
        loop {
            let (mut sender, began) = (self.site.start(line), Instant::now());
            if std::mem::take(&mut is_doomed) {
                std::thread::sleep(took.mul_f64(random.f64()).min(Duration::from_millis(300)));
                _ = sender.child.kill();
            }
            match sender.wait() {
                Some(0) => return *took = began.elapsed(),
                None => _ = self.killed_senders.fetch_add(1, Relaxed),
                // Its runner was killed as it started, or the machine is so busy that a lease or its patience ran out.
                Some(_) => {
                    let (said, reasons) = (sender.said(), ["the runner did not start", "has lapsed", "may be frozen"]);
                    assert!(reasons.iter().any(|reason| said.contains(reason)), "{said}");
                }
            }
        }
    }

    fn webhook(&self, body: &serde_json::Value) {
        eventually("a webhook is taken", || {
            let (address, token) = (self.webhook_address.lock().unwrap().clone(), format!("Bearer {SECRET}"));
            match request(&address, "POST /hooks/hook", &[("Authorization", &token)], body.to_string().as_bytes()) {
                Some((200, _)) => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
    }

    /// Has each sender do `send` while servers, workers and runners are killed, and leaves a server and a worker alive.
    fn blow(site: &Site, send: impl Fn(&Storm, u64, &mut fastrand::Rng) + Sync) -> (Server, Option<Process>) {
        let (seed, mut server, mut worker) = (size("SOAK_SEED", 1), Server::start(site), site.worker());
        let webhook_address = Mutex::new(server.address.clone());
        let storm = Storm { site, webhook_address, sent: AtomicU64::new(0), killed_senders: AtomicU64::new(0) };
        let (mut random, mut kills) = (fastrand::Rng::with_seed(seed), [0; 2]);
        std::thread::scope(|scope| {
            let (storm, send) = (&storm, &send);
            let sender =
                |number| scope.spawn(move || send(storm, number, &mut fastrand::Rng::with_seed(seed + 1 + number)));
            let senders: Vec<_> = (0..SENDERS).map(sender).collect();
            let is_over = || senders.iter().all(|sender| sender.is_finished());
            while !is_over() {
                let next = storm.sent.load(Relaxed) + random.u64(2..size("SOAK_GAP", 12));
                eventually("more is sent", || storm.sent.load(Relaxed) >= next || is_over());
                std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
                if random.u8(..3) == 0 {
                    _ = server.process.child.kill();
                    server = Server::start(site);
                    *storm.webhook_address.lock().unwrap() = server.address.clone();
                    kills[0] += 1;
                } else if worker.is_some() {
                    // Five deaths in a row set a run aside for a person, by design, which has a test of its own.
                    eventually("the worker has seen to the runs that others died with", || site.most_crashes() < 3);
                    drop(worker.take());
                    worker = site.worker();
                    kills[1] += 1;
                } else {
                    kills[1] += site.runner().runs_newest_first().unwrap().take(4).filter(kill_runner).count();
                }
            }
        });
        eprintln!(
            "killed {} senders, {} servers and {} runners",
            storm.killed_senders.into_inner(),
            kills[0],
            kills[1]
        );
        (server, worker)
    }
}

#[test]
fn no_signal_is_lost_doubled_or_out_of_order() {
    let (site, each) = (Site::new(), size("SOAK_SIGNALS", 120) / SENDERS);
    site.settings(&json!({"webhooks": {"hook": {"signal": "ADD", "key": "tally", "data": "{number}"}}}));
    site.ok("run tally --key tally --detach");
    let _survivors = Storm::blow(&site, |storm, sender, random| {
        let mut took = Duration::ZERO;
        for number in sender * each..(sender + 1) * each {
            match sender % 2 {
                0 => storm.command(&format!("signal key:tally ADD --data {number} --id {number}"), &mut took, random),
                _ => storm.webhook(&json!({"number": number})),
            }
            storm.sent.fetch_add(1, Relaxed);
        }
    });
    site.ok("signal key:tally STOP");
    let status = site.reaches("key:tally", "state", "complete");

    let (mut arrived, mut taken) = (Vec::new(), 0);
    let note = |fact: &Fact| match fact {
        Fact::SignalReceived { signal, .. } => {
            arrived.extend(signal.payload.as_ref().and_then(|number| number.as_u64()))
        }
        Fact::SignalTaken { .. } => taken += 1,
        _ => {}
    };
    let mut facts = Vec::new();
    site.runs()[0].log().refresh(|line| facts.extend(line.records().iter().map(|record| record.fact.clone()))).unwrap();
    facts.iter().for_each(note);
    for sender in 0..SENDERS {
        let own = arrived.iter().copied().filter(|number| number / each == sender);
        assert!(own.eq(sender * each..(sender + 1) * each), "{arrived:?}");
    }
    assert_eq!((taken, &status["output"]), (arrived.len() + 1, &json!(arrived.last())));
}

#[test]
fn each_key_starts_exactly_one_run() {
    let (site, count) = (Site::new(), size("SOAK_STARTS", 12));
    site.settings(&json!({"webhooks": {"hook": {"start": "shell", "key": "{key}", "args": {"code": "{code}"}}}}));
    let _survivors = Storm::blow(&site, |storm, sender, random| {
        let mut took = Duration::ZERO;
        // Every sender goes through the same keys.
        for key in 0..count {
            let code = format!("echo {key} $HYPERCHART_IDEMPOTENCY_KEY >> trace");
            match sender % 2 {
                0 => storm.command(&format!("run shell --key {key} code='{code}' --detach"), &mut took, random),
                _ => storm.webhook(&json!({"key": key, "code": code})),
            }
            storm.sent.fetch_add(1, Relaxed);
        }
    });
    let runs = site.runs();
    for run in &runs {
        eventually("it completes", || match run.summary() {
            summary if summary.state == RunState::Complete => Ok(()),
            summary => Err(format!("{summary:?}, {:?}", run.runner_status())),
        });
    }
    let mut keys: Vec<u64> = runs.iter().map(|run| run.meta().unwrap().key.unwrap().parse().unwrap()).collect();
    keys.sort_unstable();
    assert!(keys.iter().copied().eq(0..count), "{keys:?}");
    // A step that was killed runs again, with the same idempotency key.
    assert_eq!(site.lines("trace").into_iter().collect::<BTreeSet<_>>().len() as u64, count);
}
