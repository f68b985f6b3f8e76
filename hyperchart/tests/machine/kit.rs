//! The test kit, as an author uses it.

use hyperchart::chart;
use hyperchart::log::Event;
use hyperchart::machine::Outcome;
use hyperchart::testing::{AnswerError, LogError, Sim, check_log};
use std::time::Duration;

#[hyperchart::data]
struct Scan {
    total: u32,
    parts: Vec<Scan>,
    note: Option<String>,
}

#[hyperchart::events]
enum Decision {
    Approve,
    Revise { notes: String },
}

async fn double(total: u32) -> Result<u32, String> {
    total.checked_mul(2).ok_or("too many".into())
}

async fn is_small(total: u32) -> Result<(), String> {
    if total < 100 { Ok(()) } else { Err("too large".into()) }
}

chart! {
    chart Audit(topic: String) -> u32 {
        script scan(notes: String = "") {
            run: ["scan", topic],
            env: { NOTES: "<{notes}>" },
            artifact report: Scan = "{topic}.json",
            retry: { attempts: 2, backoff: 2s },
            on DONE => count,
        }
        fn count -> u32 {
            run: double(read(scan.report).total),
            validate: fn { run: is_small(event), retries: 1 },
            on DONE => review,
        }
        user review -> Decision {
            prompt: "Accept {count}?",
            after 1h => expired,
            match { Approve => done, Revise { notes } => scan(notes) }
        }
        final done = count;
        failed expired;
    }
}

mod edited {
    hyperchart::chart! {
        pub chart Audit(topic: String) {
            script prepare { run: ["prepare", topic], on DONE => done }
            final done;
        }
    }
}

fn audit() -> Sim<Audit> {
    Sim::start(AuditArgs { topic: "src".into() })
}

fn scanned(total: u32) -> Sim<Audit> {
    let mut run = audit();
    run.write("scan", "report", Scan { total, parts: Vec::new(), note: None }).emit("scan", "DONE");
    run
}

#[test]
fn a_run_shows_what_each_state_was_given_and_tells_its_story() {
    let mut run = scanned(21);
    assert_eq!(run.args::<(u32,)>("count"), (21,));
    run.call("count").call("count");
    assert_eq!(run.prompt("review"), "Accept 42?");
    run.reply("review", Decision::Revise { notes: "again".into() });
    assert_eq!((run.env("scan", "NOTES"), run.visits("scan")), ("<again>".into(), 2));
    run.fail("scan", "disk full").advance(Duration::from_secs(5)).fail("scan", "still full").retry();
    insta::assert_snapshot!(run.trace(), @r#"
    start {"topic":"src"}
    scan: script started
    scan: DONE
    count: fn started
    count: DONE 42
    count: accepted
    review: user started
    review: REVISE {"notes":"again"}
    scan: script started
    scan: failed, and runs again in 2s: disk full
    (5s later)
    scan: failed: still full
    retry
    pending: scan (script: DONE)
    "#);
}

#[test]
fn a_real_guard_rejects_with_its_reason() {
    let mut run = scanned(50);
    assert_eq!(run.call("count").call("count").job("count").rejection.as_ref().unwrap().count, 1);
    assert_eq!(run.call("count").call("count").error().unwrap(), "too large");
}

#[test]
fn a_bad_answer_changes_nothing() {
    let mut run = audit();
    assert!(matches!(run.try_answer("scan", Event::new("DONE", None)), Err(AnswerError::MissingArtifact(_))));
    run.write("scan", "report", "text");
    assert!(matches!(run.try_answer("scan", Event::new("DONE", None)), Err(AnswerError::BadArtifact { .. })));
    assert!(matches!(run.try_answer("scan", Event::new("NOPE", None)), Err(AnswerError::Refused(_))));
    assert_eq!(run.trace(), audit().trace());
}

#[test]
#[should_panic = "`review` is not pending\npending: scan (script: DONE)"]
fn a_panic_says_what_is_pending_instead() {
    audit().reply("review", Decision::Approve);
}

#[test]
fn a_stored_log_is_checked_against_the_chart_of_today() {
    let log = scanned(1).log();
    assert!(check_log::<Audit>(&log).is_ok());
    assert!(matches!(check_log::<edited::Audit>(&log), Err(LogError::Incompatible(conflict)) if conflict.seq == 2));
    assert!(matches!(check_log::<Audit>(log.replacen("src", "lib", 1)), Err(LogError::Damaged(_))));
    assert!(matches!(check_log::<Audit>(""), Err(LogError::Empty)));
    assert_eq!(Sim::<Audit>::resume(&log[..log.len() - 1]).unwrap().pending(), ["count"]);
}

#[test]
fn exploring_finds_the_shortest_way_to_break_an_assertion() {
    let completes = |run: &Sim<Audit>| run.outcome() == Some(Outcome::Complete) || run.error().is_some();
    let found = audit().explore().at_end("nobody lets it expire", completes).run().unwrap_err();
    assert_eq!(found.moves.len(), 4, "{found}");
    assert!(found.to_string().ends_with("review: deadline passed\nthe run failed at expired"), "{found}");
    let mut again = audit();
    found.moves.iter().for_each(|next| _ = again.play(next));
    assert_eq!(again.trace(), found.trace);
}

#[test]
fn exploring_uses_the_authors_samples() {
    let small = |run: &Sim<Audit>| run.outcome() != Some(Outcome::Complete) || run.output() < 10;
    let explored = audit().explore().depth(6).at_end("the count is small", small).check();
    assert!(explored.ended > 0 && explored.cut > 0);
    let found = audit().explore().sample("count", 3).sample("count", 30).at_end("the count is small", small).run();
    assert!(found.unwrap_err().trace.ends_with("done 30"));
}

#[test]
fn exploring_reports_a_stall() {
    let chart = r#"{"kind": "chart", "id": "stall", "initial": "wait", "actors": {}, "states": {"wait": {
        "kind": "state", "id": "wait", "transitions": {},
        "action": {"kind": "agent", "uid": {"chart": "stall", "state": "wait", "action": "agent"}, "name": "w"}}}}"#;
    assert_eq!(Sim::load(chart, ()).explore().run().unwrap_err().problem, "the run stalls");
}
