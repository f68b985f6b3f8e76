//! What a rewind does to files, and what becomes of a run's own files inside a project.

use crate::sandbox::*;
use hyperchart::chart;
use serde_json::json;

chart! {
    chart Drafts(first: String, second: String, path: String = "text") {
        script one { run: ["sh", "-c", first], artifact text = "{path}", on DONE => two }
        script two { run: ["sh", "-c", second], artifact text = "{path}", artifact more = "more", on DONE => ask }
        user ask { prompt: "Ship?", on YES => done }
        final done;
    }
}

fn drafted(sandbox: &Sandbox, first: &str, second: &str, more: &[&str]) {
    let (first, second) = (format!("first={first}"), format!("second={second}; echo more > more"));
    sandbox
        .spawn(&[&["run", "chart.json", "--run-dir=run", "--no-wait", &first, &second], more].concat())
        .wait()
        .exits(3);
}

#[test]
fn a_rewind_removes_what_only_the_dropped_steps_made_and_puts_back_what_was_there_before() {
    let sandbox = Sandbox::of::<Drafts>();
    sandbox.write("text", "mine\n");
    drafted(&sandbox, "echo one >> text", "echo two >> text", &[]);
    let rewound = sandbox.run("rewind run --state one").exits(0).stdout;
    assert_holds(&rewound, &["removed", "/more, which only the dropped steps had made; it is saved as"]);
    assert_eq!((sandbox.read("text"), sandbox.has("more")), ("mine\n".into(), false));
    sandbox.run("rewind run --at 6 --after").exits(0);
    assert_eq!([sandbox.read("text"), sandbox.read("more")], ["mine\none\ntwo\n", "more\n"]);
}

#[test]
fn a_rewind_undoes_a_failed_steps_files_and_leaves_those_whose_past_it_does_not_know() {
    let sandbox = Sandbox::of::<Drafts>();
    sandbox
        .spawn(&["run", "chart.json", "--run-dir=run", "first=echo one > text", "second=echo half > more; false"])
        .wait()
        .exits(1);
    sandbox.run("rewind run --state two").exits(0);
    assert!(!sandbox.has("more"));
    // The runs of the first release have no such file.
    std::fs::remove_file(sandbox.path("run/artifact_store/originals.jsonl")).unwrap();
    sandbox.run("rewind run --state one").exits(0);
    assert!(sandbox.has("text"));
}

#[test]
fn delete_asks_before_it_loses_the_only_copy_of_an_edit() {
    let sandbox = Sandbox::of::<Drafts>();
    drafted(&sandbox, "echo one > text", "echo two > text", &[]);
    sandbox.write("text", "my edit");
    sandbox.run("rewind run --state two").exits(0);
    let refused = sandbox.run("delete run").exits(2).says(&["only copy", "/text is saved as"]);
    assert!(!refused.stderr.contains("/more is saved"), "a step's own file needs no asking");
    sandbox.run(refused.advice()).exits(0);
    assert!(!sandbox.has("run"));
}

#[test]
fn a_rewind_writes_through_no_link_into_another_file() {
    let sandbox = Sandbox::of::<Drafts>();
    drafted(&sandbox, "echo one > r1; ln -s r1 text", "echo two > r2; ln -sf r2 text", &[]);
    sandbox.run("rewind run --state two").exits(0);
    assert_eq!(["text", "r1", "r2"].map(|file| sandbox.read(file)), ["one\n", "one\n", "two\n"]);

    let sandbox = Sandbox::of::<Drafts>();
    let release = |name: &str| format!("mkdir {name}; echo {name} > {name}/notes; ln -sfn {name} latest");
    drafted(&sandbox, &release("r1"), &release("r2"), &["path=latest/notes"]);
    sandbox.run("rewind run --state two").exits(2).says(&["link that leads to another file"]);
    assert_eq!((sandbox.read("r2/notes"), sandbox.has("more")), ("r2\n".into(), true));

    // A link that has always led to the same file stays.
    let sandbox = Sandbox::of::<Drafts>();
    drafted(&sandbox, "ln -s real text; echo one > text", "echo two > text", &[]);
    sandbox.run("rewind run --state two").exits(0);
    assert_eq!((sandbox.read("real"), sandbox.path("text").is_symlink()), ("one\n".into(), true));
}

#[test]
fn a_rewind_does_not_make_a_moved_project_again() {
    let sandbox = Sandbox::of::<Drafts>();
    drafted(&sandbox, "echo one > text", "echo two > text", &["--work-dir=before"]);
    std::fs::rename(sandbox.path("before"), sandbox.path("after")).unwrap();
    sandbox.run("rewind run --state two").exits(2).says(&["--work-dir"]);
    sandbox.run("rewind run --state two --work-dir after").exits(0);
    assert_eq!((sandbox.read("after/text"), sandbox.has("before")), ("one\n".into(), false));
}

#[test]
fn a_rewind_that_is_refused_changes_nothing() {
    let sandbox = Sandbox::of::<Drafts>();
    sandbox.write("more", "mine");
    drafted(&sandbox, "echo one > text", "echo two > text", &[]);
    // The second file to be put back is damaged in the store, which shows only once it has been read.
    let hash = text(&sandbox.records()[2]["artifacts"]["text"]["hash"]);
    sandbox.write(&format!("run/artifact_store/objects/{}/{}", &hash[..2], &hash[2..]), "bad\n");
    let before = (sandbox.read("run/log.jsonl"), sandbox.path("").read_dir().unwrap().count());
    sandbox.run("rewind run --state two").exits(2).says(&["cannot put back"]);
    assert_eq!((sandbox.read("run/log.jsonl"), sandbox.path("").read_dir().unwrap().count()), before);
    assert_eq!([sandbox.read("text"), sandbox.read("more")], ["two\n", "more\n"]);
}

#[test]
fn the_next_command_finishes_a_rewind_that_was_cut_short_or_clears_it_away() {
    for is_in_log in [false, true] {
        let sandbox = Sandbox::of::<Drafts>();
        drafted(&sandbox, "echo one > text", "test $(cat text) = one && echo two > text", &[]);
        let (log, pin) = (sandbox.read("run/log.jsonl"), sandbox.records()[2]["artifacts"]["text"].clone());
        if is_in_log {
            sandbox.run("rewind run --state two").exits(0);
            sandbox.write("text", "two\n");
        }
        let dir = sandbox.path("").canonicalize().unwrap();
        let plan = json!({"branch": "main", "head": 3, "logBytes": log.len(), "dir": dir, "restore": [["text", pin]], "remove": []});
        sandbox.write("run/artifact_store/restoring.json", plan.to_string());
        sandbox.write(".hyperchart-restoring-text", "on");
        sandbox.run("resume run --no-wait").exits(3);
        assert_eq!((sandbox.read("text"), sandbox.has(".hyperchart-restoring-text")), ("two\n".into(), false));
        assert_eq!(states_with(&sandbox.records(), "complete").len(), 2 + usize::from(is_in_log));
    }
}

#[test]
fn git_leaves_a_run_alone_and_a_runner_stops_if_its_log_is_replaced() {
    let (sandbox, running) = Sandbox::shell(HOLD);
    sandbox.await_lines("pids", 1);
    let git = |args: &[&str]| String::from_utf8(sandbox.command("git").args(args).output().unwrap().stdout).unwrap();
    git(&["init", "--quiet"]);
    assert_eq!(
        git(&["ls-files", "--others", "--exclude-standard"])
            .lines()
            .filter(|file| !file.starts_with("home/runs/"))
            .collect::<Vec<_>>(),
        ["chart.json", "pids"]
    );

    std::fs::copy(sandbox.path("run/log.jsonl"), sandbox.path("copy")).unwrap();
    std::fs::rename(sandbox.path("copy"), sandbox.path("run/log.jsonl")).unwrap();
    running.wait().exits(1).says(&["log.jsonl was replaced"]);
    sandbox.write("go", "");
    sandbox.run("resume run").exits(0);
}

#[test]
fn a_runs_directory_cannot_hold_its_project() {
    let sandbox = Sandbox::of::<Shell>();
    for options in ["--run-dir .", "--run-dir ..", "--run-dir new --work-dir new/project"] {
        sandbox.run(&format!("run chart.json code=true {options}")).exits(2).says(&["the project is in it"]);
    }
    assert!(!sandbox.has("new") && !sandbox.has("log.jsonl"));
}
