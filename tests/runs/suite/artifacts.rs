//! Whose file an artifact is: this step's, an earlier one's, another item's or another run's.

use crate::sandbox::*;
use hyperchart::chart;
use serde_json::json;

chart! {
    chart Judge(code: String, guard: String = "true") {
        script judge {
            run: ["sh", "-c", code],
            artifact verdict = "verdict",
            validate: script { run: ["sh", "-c", guard] },
            retry: { attempts: 2, backoff: 1ms },
            on DONE => again,
        }
        script again { run: ["true"], artifact verdict = "verdict", on DONE => done }
        final done;
    }

    chart Make {
        script build { run: ["true"], artifact existing binary = "verdict", on DONE => done }
        final done;
    }

    chart Agent {
        agent write { task: "Write.", artifact text = "text", on DONE => done }
        final done;
    }

    chart Pages(titles: Vec<String>) {
        map pages for title in titles {
            concurrency: 1,
            script write { run: ["sh", "-c", "echo > $0.md", title], artifact page = "{title}.md", on DONE => written }
            final written;
        } => done
        final done;
    }

    chart Notes(code: String) {
        script write { run: ["sh", "-c", code], artifact notes = "notes", on DONE => ask }
        user ask { prompt: "Ship?", on YES => publish }
        script publish { run: ["cp", file(write.notes), "published"], on DONE => done }
        final done;
    }

    chart Unnamed(code: String) {
        script write { run: ["sh", "-c", code], artifact notes = "./notes", on DONE => ask }
        user ask { prompt: "Ship?", on YES => publish }
        script publish { run: ["sh", "-c", "cp notes published; echo sent >> notes"], on DONE => done }
        final done;
    }

    chart Edited(code: String) {
        script write { run: ["sh", "-c", code], artifact notes = "notes", on DONE => ask }
        user ask { prompt: "Ship?", artifact notes = "notes", on YES => publish }
        script publish { run: ["cp", file(ask.notes), "published"], on DONE => done }
        final done;
    }
}

fn judge(sandbox: &Sandbox, args: &[&str]) -> Running {
    sandbox.spawn(&[&["run", "chart.json", "--run-dir=run"], args].concat())
}

#[test]
fn a_file_from_before_the_step_is_no_artifact_of_it() {
    let sandbox = Sandbox::of::<Judge>();
    sandbox.write("verdict", "passed");
    judge(&sandbox, &["code=test -e fixed && touch verdict; true"])
        .wait()
        .exits(1)
        .says(&["verdict", "artifact existing"]);
    sandbox.write("fixed", "");
    // The second state touches nothing, and passes with what this history last pinned.
    sandbox.run("retry run").exits(0);

    sandbox.describe::<Make>("make.json");
    sandbox.run("run make.json").exits(0);
}

#[test]
fn a_failed_attempts_file_does_not_count_for_the_next() {
    let sandbox = Sandbox::of::<Judge>();
    judge(&sandbox, &["code=test -e verdict || { echo half > verdict; exit 1; }"])
        .wait()
        .exits(1)
        .says(&["not written it"]);
    sandbox.run("retry run").exits(1).says(&["not written it"]);
}

#[test]
fn neither_a_kill_nor_a_rejection_makes_a_file_old() {
    let sandbox = Sandbox::of::<Judge>();
    sandbox.write("verdict", "old");
    let code = format!("code=grep -q new verdict || {{ echo new > verdict; {HOLD}; }}");
    let mut running = judge(&sandbox, &[&code, "guard=test -e judged || { touch judged; exit 1; }"]);
    sandbox.await_lines("pids", 1);
    running.kill();
    running.wait();
    sandbox.run("resume run").exits(0).says(&["guard rejected", "guard accepted"]);
}

#[test]
fn what_rewound_history_left_does_not_count() {
    let sandbox = Sandbox::of::<Judge>();
    let (code, rewind) = (format!("code=test -e pids || {{ echo new > verdict; {HOLD}; }}"), "rewind run --at 2");
    let running = judge(&sandbox, &[&code]);
    sandbox.await_lines("pids", 1);
    sandbox.run("stop run").exits(0);
    running.wait();
    sandbox.run(rewind).exits(0);
    assert!(!sandbox.path("verdict").exists(), "the rewind left what the dropped step had made");
    // Nor does the file count if someone puts it back.
    sandbox.write("verdict", "new\n");
    sandbox.run("resume run").exits(1).says(&["not written it"]);
}

#[test]
fn an_agent_is_told_of_an_old_file_and_of_a_misspelt_event() {
    let sandbox = Sandbox::of::<Agent>();
    sandbox.write("text", "old");
    let replies = json!({"write": [{"event": "DOEN"}, {"event": "DONE"}, {"event": "DONE", "files": {"text": "new"}}]});
    sandbox.write("replies.json", replies.to_string());
    let ran = sandbox.run("run chart.json --replies replies.json").exits(0);
    ran.says(&["`DOEN`, which it does not take; did you mean `DONE`?", "not written it; write it"]);
}

#[test]
fn two_items_cannot_share_a_path() {
    let sandbox = Sandbox::of::<Pages>();
    sandbox.run(r#"run chart.json titles=["a","b","./a"]"#).exits(1).says(&["`pages#0` and `pages#2`", "a.md"]);
    sandbox.run(r#"run chart.json titles=["a","b"]"#).exits(0);
}

/// Starts a run that writes `word`, and leaves it at its gate.
fn waiting_with(sandbox: &Sandbox, word: &str) -> String {
    let ran = sandbox.spawn(&["run", "chart.json", "--no-wait", "--json", &format!("code=echo {word} > notes")]).wait();
    text(&ran.exits(3).json()["runId"])
}

fn publish(sandbox: &Sandbox, run: &str) -> Ran {
    let answered = sandbox.run(&format!("respond {run} YES --gate 4 --no-resume"));
    if answered.code == Some(0) { sandbox.run(&format!("resume {run}")) } else { answered }
}

#[test]
fn a_run_publishes_its_own_content_though_another_wrote_there() {
    for sandbox in [Sandbox::of::<Notes>(), Sandbox::of::<Edited>(), Sandbox::of::<Unnamed>()] {
        let runs = ["one", "two"].map(|word| (waiting_with(&sandbox, word), word));
        for (run, word) in runs {
            publish(&sandbox, &run).exits(0);
            assert_eq!(sandbox.read("published").trim(), word);
        }
    }
}

#[test]
fn an_edit_to_one_runs_file_does_not_go_to_the_other() {
    for sandbox in [Sandbox::of::<Notes>(), Sandbox::of::<Edited>()] {
        let [one, two] = ["one", "two"].map(|word| waiting_with(&sandbox, word));
        sandbox.write("notes", "two, edited");
        publish(&sandbox, &one).says(&[&two]);
        assert!(!sandbox.has("published"));
        publish(&sandbox, &two).exits(0);
        assert_eq!(sandbox.read("published"), "two, edited");
    }
}

#[test]
fn a_run_stops_while_a_step_of_another_has_its_file() {
    let sandbox = Sandbox::of::<Notes>();
    let first = judge(&sandbox, &[&format!("code=echo one > notes; {HOLD}"), "--no-wait"]);
    sandbox.await_lines("pids", 1);
    let second = sandbox.spawn(&["run", "chart.json", "--no-wait", "code=echo two > notes"]).wait();
    second.exits(130).says(&[&text(&sandbox.status()["runId"]), "is using"]);
    sandbox.write("go", "");
    first.wait().exits(3);
    assert_eq!(sandbox.read("notes"), "one\n");
    sandbox.run("resume last --no-wait").exits(3);
}
