//! The process behind Pi's extension.

use serde_json::{Value, json};
use test_support::hosts::{Peer, Project, args, facts};

fn session(project: &Project) -> Peer {
    Peer::start(project.command(&["host", "pi", "--session=me", "--watch"]))
}

fn ask(pi: &mut Peer, request: Value) -> Value {
    pi.last_id += 1;
    let id = pi.last_id;
    pi.send(json!({"request": {"id": id, "request": request}}));
    pi.expect(|line| line["id"] == id && line["progress"].is_null())
}

fn typed(pi: &mut Peer, line: &str) -> String {
    let answer = ask(pi, json!({"command": line}));
    answer["text"].as_str().unwrap_or_else(|| panic!("{line}: {answer}")).into()
}

fn notice(pi: &mut Peer) -> Value {
    facts(pi.expect(|line| line["notice"].is_string())["notice"].as_str().unwrap()).remove(0)
}

fn is_quiet(pi: &mut Peer, project: &Project) -> bool {
    test_support::hosts::await_looks(&project.path("state/conversations"), || false);
    pi.find(|line| line["notice"].is_string()).is_none()
}

#[test]
fn a_notice_waits_until_pi_is_idle_and_comes_again_unless_it_was_shown() {
    let project = Project::new();
    let mut pi = session(&project);
    ask(
        &mut pi,
        json!({"tool": {"action": "run", "chartPath": "ask", "args": args("true", "Ship\u{1b}[2J it?", "true")}}),
    );
    pi.expect(|line| line["widget"]["lines"][0].as_str().is_some_and(|line| line.ends_with("asks: Ship it?")));
    assert!(is_quiet(&mut pi, &project));

    pi.send(json!({"host": {"idle": 0}}));
    let gate = notice(&mut pi);
    drop(pi);
    let mut pi = session(&project);
    pi.send(json!({"host": {"idle": 0}}));
    assert_eq!(notice(&mut pi), gate);
    // A short turn ends while the notice is on its way.
    let events = [json!("busy"), json!({"idle": 0}), json!("busy"), json!("shown"), json!({"idle": 1})];
    events.into_iter().for_each(|event| pi.send(json!({"host": event})));
    assert!(is_quiet(&mut pi, &project));

    let answer = json!({"action": "respond", "runId": gate["runId"], "seqId": gate["seqId"], "event": "YES", "output": {"count": 1}});
    assert_eq!(ask(&mut pi, json!({"tool": answer}))["error"], Value::Null);
    assert_eq!(notice(&mut pi)["state"], "complete");
    pi.expect(|line| line["widget"]["lines"] == json!([]));
}

#[test]
fn a_notice_that_is_shown_as_pi_leaves_does_not_come_again() {
    let project = Project::new();
    let mut pi = session(&project);
    typed(&mut pi, "run ask 'before=exit 1'");
    pi.send(json!({"host": {"idle": 0}}));
    assert_eq!(notice(&mut pi)["state"], "failed");
    pi.send(json!({"host": "shown"}));
    drop(pi.child.stdin.take());
    assert!(pi.child.wait().unwrap().success());

    let mut pi = session(&project);
    pi.send(json!({"host": {"idle": 0}}));
    assert!(is_quiet(&mut pi, &project));
}

#[test]
fn the_person_runs_restarts_stops_resumes_and_deletes() {
    let project = Project::new();
    let mut pi = session(&project);
    assert!(typed(&mut pi, "").contains("no runs yet"));
    project.write("work/replies.json", r#"{"approve": [{"event": "YES", "output": {"count": 7}}]}"#);
    assert!(
        typed(&mut pi, "run ask before=: 'question=Is it so?' 'after=sleep 600' --replies replies.json")
            .starts_with("started ask")
    );
    let first = project.cli(&["list"])[0]["runId"].as_str().unwrap().to_owned();

    std::fs::remove_file(project.path("work/replies.json")).unwrap();
    typed(&mut pi, "restart");
    let second = project.cli(&["list"])[0]["runId"].as_str().unwrap().to_owned();
    assert_eq!(project.cli(&["status", &first])["state"], "stopped");
    assert_eq!(project.cli(&["log", &second])[0]["args"], args(":", "Is it so?", "sleep 600"));
    test_support::eventually("the canned answer", || {
        (project.cli(&["status", &second])["results"]["approve"]["count"] == 7).then_some(())
    });
    assert!(typed(&mut pi, "status").starts_with(&format!("{second}  ask  running")));
    assert!(typed(&mut pi, &format!("status {first}")).starts_with("ask is stopped"));

    assert_eq!(typed(&mut pi, "stop"), format!("run {second} is stopped"));
    assert!(typed(&mut pi, "resume last").starts_with("resumed ask"));
    let steered = ask(&mut pi, json!({"command": "steer last after don't stop"}));
    assert!(steered["error"].as_str().unwrap().starts_with("no agent is at work in `after`"));

    let asked = ask(&mut pi, json!({"command": format!("delete {first}")}));
    assert_eq!(project.cli(&["list"]).as_array().unwrap().len(), 2);
    assert_eq!(typed(&mut pi, asked["onConfirm"].as_str().unwrap()), format!("deleted run {first}"));
    for wrong in ["delete", "frobnicate", "run 'ask", "steer last"] {
        assert!(ask(&mut pi, json!({"command": wrong}))["error"].as_str().unwrap().contains("/hyperchart run CHART"));
    }
}

#[test]
fn a_waiting_call_can_be_cancelled() {
    let project = Project::new();
    let mut pi = session(&project);
    typed(&mut pi, "run ask 'before=sleep 600'");
    pi.send(json!({"request": {"id": 9, "request": {"tool": {"action": "run", "runId": "last", "wait": true}}}}));
    pi.send(json!({"cancel": 9}));
    assert!(pi.expect(|line| line["id"] == 9)["text"].as_str().unwrap().contains(r#""state":"running""#));
}
