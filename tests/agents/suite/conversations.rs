//! When a conversation goes on, and when a new one begins.

use crate::{Heard, always_done, done, scripted};
use agent_project::Project;
use hyperchart::log::Fact;
use serde_json::json;
use test_support::assert_has;

fn again(project: &Project, branch: &str) -> Heard {
    project.exits(0, &["respond", "last", "AGAIN", "--no-resume", "--branch", branch]);
    project.exits(3, &["resume", "last", "--no-wait", "--branch", branch]);
    Heard::all(project).pop().unwrap()
}

/// The number of the first record that is `wanted`.
fn seq(project: &Project, wanted: fn(&Fact) -> bool) -> String {
    (project.facts().iter().position(wanted).unwrap() + 1).to_string()
}

fn is_gate(fact: &Fact) -> bool {
    matches!(fact, Fact::Invoked { action, .. } if action.state.as_str() == "review")
}

#[test]
fn a_guards_feedback_goes_to_the_same_conversation() {
    let turns = json!([{"steps": [{"write": "bad"}, done()]}, {"steps": [{"write": "good"}, done()]}]);
    let project = scripted("guarded", turns);
    project.exits(0, &[]);
    let heard = Heard::all(&project);
    assert!(heard[1].continues(&heard[0]) && !heard[1].text().contains("Write the note"));
    assert_has(heard[1].text(), "needs polish");
}

#[test]
fn on_reject_restart_gives_a_new_conversation_the_task_and_the_feedback() {
    let project = scripted("restarted", json!([{"steps": [done()]}, {"steps": [{"write": "here"}, done()]}]));
    project.exits(0, &[]);
    let second = &Heard::all(&project)[1];
    assert!(second.is_fresh() && second.text().starts_with("Write the note."));
    assert_has(second.text(), "no note");
}

#[test]
fn reads_are_passed_on_and_reenter_continues_the_conversation() {
    let project = scripted("reviewed", json!([always_done()]));
    project.exits(3, &["--no-wait"]);
    let first = Heard::all(&project).remove(0);
    assert_has(first.text(), "Read these files first:\n- size.json\n\n`n` from size.json:\n41");
    let second = again(&project, "main");
    assert!(second.continues(&first) && second.text().starts_with("Once more, for visit 2."));
}

#[test]
fn without_reenter_each_visit_begins_afresh() {
    let project = scripted("profiled", json!([always_done()]));
    project.write("home/.agents/helper.md", "Be helpful.");
    project.exits(3, &["--no-wait"]);
    assert!(again(&project, "main").is_fresh());
}

#[test]
fn a_fork_does_not_take_its_sources_conversation() {
    let project = scripted("reviewed", json!([always_done()]));
    project.exits(3, &["--no-wait"]);
    project.exits(0, &["fork", "last", "other", "--at", &seq(&project, is_gate), "--work-dir", "."]);
    let forked = again(&project, "other");
    assert!(forked.is_fresh() && forked.text().starts_with("Write the draft.\n\nOnce more, for visit 2."));
    assert!(again(&project, "main").continues(&Heard::all(&project)[0]));
}

#[test]
fn a_conversation_that_holds_rewound_history_is_not_continued() {
    let project = scripted("reviewed", json!([always_done()]));
    project.exits(3, &["--no-wait"]);
    again(&project, "main");
    let is_answer = |fact: &Fact| matches!(fact, Fact::Completed { event, .. } if event.name == "AGAIN");
    let is_start = |fact: &Fact| matches!(fact, Fact::Session { .. });
    // First to before the second visit, then into the middle of the first.
    for to in [seq(&project, is_answer), seq(&project, is_start)] {
        project.exits(0, &["rewind", "last", "--at", &to, "--after"]);
        project.exits(3, &["resume", "last", "--no-wait"]);
        let last = Heard::all(&project).pop().unwrap();
        assert!(last.is_fresh() && last.text().starts_with("Write the draft."));
    }
}

#[test]
fn a_rewind_into_a_finished_conversation_begins_a_new_one() {
    let project = scripted("single", json!([always_done()]));
    project.exits(0, &[]);
    project.exits(0, &["rewind", "last", "--at", &seq(&project, |it| matches!(it, Fact::Session { .. })), "--after"]);
    project.exits(0, &["resume", "last"]);
    assert!(Heard::all(&project)[1].is_fresh());
}

#[test]
fn a_killed_runner_picks_the_conversation_up_unless_it_is_on_another_machine() {
    for is_elsewhere in [false, true] {
        let project = scripted("single", json!([{"steps": [{"wait": true}]}, always_done()]));
        let running = project.start(&[]);
        project.in_tools(1);
        drop(running);
        assert_eq!(project.run().progress().unwrap().live().count(), 0);
        if is_elsewhere {
            std::fs::remove_dir_all(project.run().dir().join("sessions/.conversations")).unwrap();
        }
        project.exits(0, &["resume", "last"]);
        let heard = Heard::all(&project);
        assert_eq!(heard[1].continues(&heard[0]), !is_elsewhere);
        assert!(heard[1].text().starts_with(if is_elsewhere { "Count." } else { "You were interrupted" }));
    }
}

#[test]
fn a_conversation_that_the_client_has_lost_is_replaced_with_the_task_and_the_feedback() {
    let project = scripted(
        "guarded",
        json!([
            {"steps": [{"write": "bad"}, done()]},
            {"steps": [{"error": "No conversation found with session ID"}]},
            {"steps": [{"write": "good"}, done()]},
        ]),
    );
    project.exits(0, &[]);
    let third = &Heard::all(&project)[2];
    assert!(third.is_fresh() && third.text().starts_with("Write the note."));
    assert_has(third.text(), "needs polish");
}

#[test]
fn a_later_visit_whose_client_dies_is_given_its_reads_again() {
    let project = scripted("reviewed", json!([{"steps": [done()]}, {"steps": [{"crash": "oops"}]}, always_done()]));
    project.exits(3, &["--no-wait"]);
    let restarted = again(&project, "main");
    assert!(restarted.continues(&Heard::all(&project)[0]));
    assert_has(
        restarted.text(),
        "Once more, for visit 2.\n\nRead these files first:\n- size.json\n\n`n` from size.json:\n41",
    );
}
