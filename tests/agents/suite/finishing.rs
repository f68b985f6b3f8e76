//! The `finish` protocol.

use crate::{Heard, done, scripted};
use agent_project::Project;
use hyperchart_runner::agents::EntryKind;
use serde_json::json;
use test_support::assert_has;

#[test]
fn a_bad_call_goes_back_to_the_model_with_the_reason() {
    for (bad, reason) in [
        (json!({"event": "FAILED"}), "`FAILED` is not one of this state's events: DONE"),
        (json!({"event": "DONE"}), "needs an output"),
        (json!({"event": "DONE", "output": {"n": "seven"}}), "at `n`"),
        (json!({"event": "DONE", "output": {"n": 1}, "note": "hi"}), "not `note`"),
        (json!([]), "`event` must be one of DONE"),
        (done()["finish"].clone(), "the artifact `note` (note.txt)"),
    ] {
        let project = scripted("guarded", json!([{"steps": [{"finish": bad}, {"write": "good"}, done()]}]));
        project.exits(0, &[]);
        let results = project.results("finish");
        assert_has(&results[0].0, reason);
        assert_eq!((results[0].1, results[1].1), (true, false));
    }
}

#[test]
fn the_third_bad_call_fails_the_action() {
    let bad = json!({"finish": {"event": "NOPE"}});
    let project = scripted("single", json!([{"steps": [bad, bad, bad, done()]}]));
    assert_has(&project.exits(1, &[]).err, "3 bad answers in a row; the last: `NOPE` is not one of");
}

#[test]
fn an_integer_that_the_client_may_have_rounded_is_taken_only_as_the_text_of_its_json() {
    let finish = |output| json!({"finish": {"event": "DONE", "output": output}});
    let steps = [finish(json!({"n": 9007199254740992u64})), finish(json!(r#"{"n": 9007199254740993}"#))];
    let project = scripted("single", json!([{"steps": steps}]));
    assert_eq!(project.exits(0, &[]).json(), json!({"n": 9007199254740993u64}));
    assert_has(&project.results("finish")[0].0, "lost digits");
}

#[test]
fn an_agent_that_stops_gets_two_reminders_and_then_a_failure_that_catch_routes() {
    let project = scripted("caught", json!([{"times": 100, "steps": [{"say": "All done, I think."}]}]));
    assert_has(&project.exits(0, &[]).out, "stopped without calling finish, after 2 reminders");
    let heard = Heard::all(&project);
    let reminders: Vec<_> = heard.iter().map(|prompt| prompt.text().starts_with("You stopped without")).collect();
    assert_eq!(reminders, [false, true, true, false, true, true]);
    assert!(heard[3].is_fresh(), "`retry:` begins a new conversation");
    assert_has(heard[3].text(), "An earlier attempt at this failed");
}

#[test]
fn a_reminded_agent_can_still_finish() {
    let project = scripted("single", json!([{"steps": []}, {"steps": []}, {"steps": [done()]}]));
    assert_eq!(project.exits(0, &[]).json(), json!({"n": 1}));
}

#[test]
fn a_users_own_driver_gets_the_same_protocol() {
    let project = Project::new("own-driver");
    assert_eq!(project.exits(0, &["task=one two three"]).json(), json!({"n": 3}));
    assert_eq!(project.text(EntryKind::Text), "I am Some(\"small\")\n");
    // The background process takes the run's model, and not its program's default.
    project.exits(0, &["--model", "large", "--detach"]);
    test_support::eventually("the run ended", || (!project.run().store().is_locked().unwrap()).then_some(()));
    assert_eq!(project.text(EntryKind::Text), "I am Some(\"large\")\n");
}
