//! What every version must still get from the runs in `tests/stored/`, wherever they are kept.
//!
//! Those files are never edited or made again. A new format version adds a folder beside them.

use hyperchart::Value;
use hyperchart_runner::Runner;
use hyperchart_runner::run::{Answer, ChangesOf, DiffOptions, Fork, RunState};

/// The run with an agent, a retry, a fork, a rewind, an edited chart and an open gate.
const NOTES: &str = "20270101-064308-646ptiso";

/// The run with a key, snapshots, own checkouts, a conflict, merges, signals and an open gate. Its repository and its
/// checkouts' directories are gone. The run beside it has a race, an exit status, conditions and computed values.
const SHIP: &str = "20270104-043332-068rtcpx";

fn assert_views(runner: &Runner, views: &str) {
    let views: Value = views.parse().unwrap();
    for view in views.as_array().unwrap() {
        let text = |key| view.get(key).and_then(Value::as_str).unwrap();
        let status = runner.find(text("runId")).unwrap().status(text("branch"), None).unwrap();
        assert_eq!(status.warning, None);
        let status = Value::encode(&status).unwrap();
        for (key, expected) in view.as_object().unwrap().iter() {
            assert_eq!(status.get(key), Some(expected), "{key} of {}", text("runId"));
        }
    }
}

pub fn version_1_opens_whole_and_goes_on(runner: &Runner) {
    assert_views(runner, include_str!("../../stored/v1/views.json"));

    let run = runner.find(NOTES).unwrap();
    assert!(!run.transcript("main", &"write".into(), 2, 10, None).unwrap().entries.is_empty());
    let machine = run.follow("main", None).unwrap().machine().clone();
    assert_eq!(machine.args().get("serial"), Some(&9_007_199_254_740_993_u64.into()));

    let fork = run.fork(&Fork { name: "today".into(), at: 21, ..Fork::default() }).unwrap();
    assert_eq!(std::fs::read_to_string(fork.work_dir.join("note.txt")).unwrap(), "hello\n");
    let answer = Answer { branch: Some("today".into()), resume: false, ..Answer::new("KEEP", None) };
    assert!(run.respond(&answer).unwrap().recorded);
    assert_eq!(run.status("today", None).unwrap().state, RunState::Complete);
}

pub fn version_2_opens_whole_and_goes_on(runner: &Runner) {
    assert_views(runner, include_str!("../../stored/v2/views.json"));

    let run = runner.find(SHIP).unwrap();
    let of_batch = DiffOptions { of: ChangesOf::State("batch".into()), at: Some(41), ..DiffOptions::default() };
    let diff = run.diff("main", &of_batch).unwrap();
    let contents = diff.files().unwrap().into_iter().map(|file| (diff.new_content(&file).unwrap().unwrap(), file.path));
    assert_eq!(
        contents.collect::<Vec<_>>(),
        [(b"one\nebb\nflow\n".into(), "notes.txt".into()), (b"new\r\n".into(), "é b.txt".into())]
    );

    let fork = run.fork(&Fork { name: "today".into(), at: 41, ..Fork::default() }).unwrap();
    assert_eq!(std::fs::read_to_string(fork.work_dir.join("notes.txt")).unwrap(), "one\n");
    let answer = Answer { branch: Some("today".into()), resume: false, ..Answer::new("SHIP", None) };
    assert!(run.respond(&answer).unwrap().recorded);
    assert_eq!(run.status("today", None).unwrap().state, RunState::Complete);
}
