//! What every version must still get from the runs in `tests/stored/v1/`, wherever they are kept.
//!
//! Those files are never edited or made again. A new format version adds a folder beside them.

use hyperchart::Value;
use hyperchart_runner::Runner;
use hyperchart_runner::run::{Answer, Fork, RunState};

/// The run with an agent, a retry, a fork, a rewind, an edited chart and an open gate.
const NOTES: &str = "20270101-064308-646ptiso";

pub fn opens_whole_and_goes_on(runner: &Runner) {
    let views: Value = include_str!("../../stored/v1/views.json").parse().unwrap();
    for view in views.as_array().unwrap() {
        let text = |key| view.get(key).and_then(Value::as_str).unwrap();
        let status = runner.find(text("runId")).unwrap().status(text("branch"), None).unwrap();
        assert_eq!(status.warning, None);
        let status = Value::encode(&status).unwrap();
        for (key, expected) in view.as_object().unwrap().iter() {
            assert_eq!(status.get(key), Some(expected), "{key} of {}", text("runId"));
        }
    }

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
