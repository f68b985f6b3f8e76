//! Forks, rewinds, and the files that go with them.

use crate::sandbox::*;
use hyperchart::chart;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use test_support::eventually;

chart! {
    chart Drafts(word: String = "first") {
        script draft {
            run: ["sh", "-c", "echo $0 > text", word],
            artifact text = "text",
            validate: script { run: ["sh", "-c", "echo judged > report"], artifact report = "report" },
            on DONE => review,
        }
        user review { prompt: "Well?", on POLISH => polish, on DROP => dropped }
        script polish { run: ["sh", "-c", "echo polished >> \"$0\"", file(draft.text)], artifact text = "text", on DONE => done }
        final done;
        failed dropped;
    }

    chart Tools {
        script make {
            run: ["sh", "-c", "echo true > tool; chmod 755 tool; echo secret > key; chmod 600 key"],
            artifact tool = "tool",
            artifact key = "key",
            on DONE => done,
        }
        final done;
    }

    chart Dry {
        agent plan { task: "Plan.", on DONE => done }
        final done;
    }
}

/// Records 2 to 4 are `draft`, and 5 opens the gate.
fn at_review() -> Sandbox {
    let sandbox = Sandbox::of::<Drafts>();
    assert_eq!(sandbox.json("run chart.json word=given --run-dir run --no-wait", 3)["at"], 5);
    sandbox
}

fn polish(sandbox: &Sandbox, branch: &str) {
    sandbox.json(&format!("respond run POLISH --no-resume --branch {branch}"), 0);
    sandbox.json(&format!("resume run --branch {branch}"), 0);
}

#[test]
fn a_fork_gets_the_files_of_its_moment_in_a_directory_of_its_own() {
    let sandbox = at_review();
    polish(&sandbox, "main");
    sandbox.json("fork run other --at 5", 0);
    assert_eq!(
        [sandbox.read("run/workspaces/other/text"), sandbox.read("run/workspaces/other/report")],
        ["given\n", "judged\n"]
    );
    let branches = sandbox.json("branches run", 0);
    assert_eq!(
        json!([branches[0]["state"], branches[1]["branchId"], branches[1]["state"]]),
        json!(["complete", "other", "stopped"])
    );
    sandbox.write("run/workspaces/other/text", "a person's\n");
    polish(&sandbox, "other");
    assert_eq!(
        [sandbox.read("run/workspaces/other/text"), sandbox.read("text")],
        ["a person's\npolished\n", "given\npolished\n"]
    );
}

#[test]
fn a_fork_into_a_directory_saves_what_it_displaces() {
    let sandbox = at_review();
    sandbox.write("there/text", "precious");
    let hash = text(&sandbox.json("fork run other --at 5 --work-dir there", 0)["displaced"][0]["saved"]["hash"]);
    assert_eq!(sandbox.read(&format!("run/artifact_store/objects/{}/{}", &hash[..2], &hash[2..])), "precious");
    sandbox.run("resume run --branch other --work-dir elsewhere").exits(2).says(&["only `main`"]);
    polish(&sandbox, "other");
    assert_eq!([sandbox.read("there/text"), sandbox.read("text")], ["given\npolished\n", "given\n"]);
}

#[test]
fn a_rewind_only_appends_saves_what_it_displaces_and_can_be_undone() {
    let sandbox = at_review();
    polish(&sandbox, "main");
    sandbox.write("text", "edited since");
    let log = sandbox.read("run/log.jsonl");
    let said = sandbox.run("rewind run --state polish").exits(0).stdout;
    let after = |label| said.split_once(label).unwrap().1.lines().next().unwrap().trim();
    assert_eq!([sandbox.read("text"), sandbox.read(after("saved as"))], ["given\n", "edited since"]);
    assert!(sandbox.read("run/log.jsonl").starts_with(&log));
    assert_eq!(
        json!([sandbox.status()["active"], sandbox.read_json("run/status.json")["state"]]),
        json!([["polish"], "stopped"])
    );
    assert_eq!(sandbox.json("status run --at 8", 0)["outcome"], "complete");
    sandbox.json(after("undo:").split_once(' ').unwrap().1, 0);
    assert_eq!(
        (sandbox.status()["outcome"].as_str(), sandbox.read("text")),
        (Some("complete"), "given\npolished\n".into())
    );
}

#[test]
fn a_rewind_that_cannot_put_a_file_back_is_refused() {
    let sandbox = at_review();
    polish(&sandbox, "main");
    std::fs::remove_dir_all(sandbox.path("run/artifact_store/objects")).unwrap();
    sandbox.run("rewind run --state polish").exits(2).says(&["cannot put back", "text"]);
    assert_eq!(
        (sandbox.status()["outcome"].as_str(), sandbox.read("text")),
        (Some("complete"), "given\npolished\n".into())
    );
}

#[test]
fn a_gate_that_a_rewind_reopens_is_asked_again() {
    let sandbox = at_review();
    sandbox.json("respond run DROP", 0);
    sandbox.json("rewind run --at 5 --after", 0);
    assert_eq!(gates(&sandbox.json("resume run --no-wait", 3)), [("review".into(), 5)]);
    polish(&sandbox, "main");
}

#[test]
fn a_rewind_to_the_very_start_keeps_the_arguments() {
    let sandbox = at_review();
    sandbox.json("rewind run --at 1", 0);
    sandbox.write("text", "");
    sandbox.json("resume run --no-wait", 3);
    assert_eq!(sandbox.read("text"), "given\n");
}

#[test]
fn a_file_that_has_gone_missing_is_put_back_for_its_reader() {
    let sandbox = at_review();
    std::fs::remove_file(sandbox.path("text")).unwrap();
    polish(&sandbox, "main");
    assert_eq!(sandbox.read("text"), "given\npolished\n");
}

#[test]
fn one_runner_drives_several_branches_and_a_failure_leaves_the_others_alone() {
    let sandbox = at_review();
    sandbox.json("fork run other --at 5", 0);
    let running = sandbox.start("resume run --branch main --branch other --json");
    let lists = |branches| {
        eventually("the runner's state", || {
            (sandbox.read_json("run/status.json")["branchIds"] == branches).then_some(())
        })
    };
    lists(json!(["main", "other"]));
    sandbox.run("respond run DROP --gate 5").exits(2).says(&["--branch other"]);
    sandbox.json("respond run DROP --branch other", 0);
    lists(json!(["main"]));
    sandbox.json("respond run POLISH", 0);
    let views = running.wait().exits(1).json()["branches"].clone();
    assert_eq!([&views[0]["outcome"], &views[1]["outcome"]], ["complete", "failed"]);
}

#[test]
fn a_dry_run_can_be_rewound_and_stays_dry() {
    let sandbox = Sandbox::of::<Dry>();
    sandbox.write("replies.json", r#"{"plan": [{"event": "DONE", "output": 1}]}"#);
    sandbox.json("run chart.json --replies replies.json --run-dir run", 0);
    sandbox.json("rewind run --state plan", 0);
    assert_eq!(sandbox.json("resume run", 0)["results"]["plan"], 1);
}

#[test]
fn a_gate_that_two_branches_share_is_offered_with_each_branch() {
    let sandbox = at_review();
    sandbox.json("fork run other --at 5", 0);
    sandbox.json("resume run --branch main --branch other --no-wait", 3);
    sandbox.run("respond run POLISH --gate 5").exits(2).says(&["--gate 5 --branch main", "--gate 5 --branch other"]);
}

#[test]
fn a_file_that_is_put_back_is_as_executable_and_as_private_as_it_was() {
    let sandbox = Sandbox::of::<Tools>();
    sandbox.json("run chart.json --run-dir run", 0);
    sandbox.json("fork run other --at 3 --work-dir there", 0);
    let mode = |file| sandbox.path(file).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("there/tool"), mode("there/key")], [0o755, 0o600]);
}

#[test]
fn a_refused_rewind_replaces_no_file() {
    let sandbox = at_review();
    sandbox.write("report", "edited");
    std::fs::remove_file(sandbox.path("text")).unwrap();
    sandbox.write("text/in-a-folder", "");
    sandbox.run("rewind run --at 5").exits(2).says(&["text"]);
    assert_eq!(sandbox.read("report"), "edited");
}

#[test]
fn a_dry_run_says_why_it_asks_a_person_after_all() {
    let sandbox = Sandbox::of::<Drafts>();
    sandbox.write("replies.json", r#"{"review": [{"event": "POLSIH"}]}"#);
    let ran = sandbox.run("run chart.json --replies replies.json --no-wait").exits(3);
    assert!(ran.says(&["replies was refused", "POLSIH"]).advice().ends_with("EVENT --gate 5"));
}
