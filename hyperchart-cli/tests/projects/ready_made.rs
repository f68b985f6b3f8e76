//! The ready-made charts as dry runs, with real checkouts, checks and merges.

use crate::support::{Place, Ran};
use serde_json::{Value, json};

/// A project whose tests pass once `a` and `b` both say `good`.
struct App(Place);

impl App {
    fn new(a: &str, b: &str) -> Self {
        let app = Self(Place::new());
        app.0.write("gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n");
        for (path, text) in [("a", a), ("b", b), ("tests/run", "grep -q good a && grep -q good b")] {
            app.0.write(&format!("app/{path}"), &format!("{text}\n"));
        }
        app.sh("git init -q; git add -A; git commit -qm first");
        app
    }

    fn call(&self, program: impl AsRef<std::path::Path>, args: &[&str]) -> Ran {
        let path = format!("{}:{}", self.0.root.join("bin").display(), std::env::var("PATH").unwrap());
        let mut command = self.0.command(program, "app", "");
        command.env("GIT_CONFIG_GLOBAL", self.0.root.join("gitconfig")).env("GIT_CONFIG_NOSYSTEM", "1");
        Ran::of(command.env("PATH", path).env("LC_ALL", "C").args(args))
    }

    fn sh(&self, code: &str) -> String {
        self.call("sh", &["-ec", code]).ends(0).out
    }

    fn run(&self, words: &[&str], replies: Value) -> Ran {
        self.0.write("replies.json", &replies.to_string());
        let options = ["check=sh tests/run", "--replies", "../replies.json", "--no-wait", "--no-sandbox"];
        self.call(&self.0.program, &[&["run"], words, &options].concat())
    }

    fn answer(&self, words: &[&str]) -> Ran {
        let status = self.call(&self.0.program, &["status", "last", "--json"]).json();
        let gate = status["pending"][0]["gate"].to_string();
        self.call(&self.0.program, &[&["respond", "last", "--no-resume", "--gate", &gate], words].concat()).ends(0);
        self.call(&self.0.program, &["resume", "last", "--no-wait"])
    }
}

fn reply(event: &str, output: Value, files: Value) -> Value {
    json!({"event": event, "output": output, "files": files})
}

fn causes(files: &[&str]) -> Value {
    let cause =
        |file| json!({"title": format!("{file} is bad"), "diagnosis": "", "command": format!("grep -q good {file}")});
    json!({"event": "CAUSES", "output": {"causes": Value::from_iter(files.iter().map(cause))}})
}

#[test]
fn fix_tests_fixes_each_cause_and_lets_no_test_change() {
    let app = App::new("bad", "bad");
    let fixed = |summary: &str, files| reply("FIXED", json!({"summary": summary}), files);
    let tests = app.0.read("app/tests/run");
    let replies = json!({
        "work.diagnose": [causes(&["a", "b"])],
        "work.fixes#0.fix": [fixed("", json!({"tests/run": "true"})), fixed("Mended a.", json!({"tests/run": tests, "a": "good\n"}))],
        "work.fixes#1.fix": [fixed("", json!({"b": "poor\n"})), fixed("Mended b.", json!({"b": "good\n"}))],
    });
    app.run(&["fix-tests"], replies).ends(3).says("protected").says("- Mended a.\n").says("Every test passes.");
    assert_eq!(app.sh("git status --short"), "");
    app.answer(&["APPLY"]).ends(0).says("uncommitted");
    assert_eq!(app.sh("sh tests/run; git status --short"), " M a\n M b\n");
    app.run(&["fix-tests"], json!({})).ends(0).says("Every test passes already.");
}

#[test]
fn fix_tests_offers_what_it_could_fix_and_fails_if_that_is_nothing() {
    let app = App::new("bad", "bad");
    let gave_up = json!({"event": "GAVE_UP", "output": {"reason": "the test is wrong"}});
    let replies = json!({"work.diagnose": [causes(&["b"])], "work.fixes.fix": [gave_up]});
    app.run(&["fix-tests"], replies).ends(1).says("b is bad: the test is wrong");

    let replies = json!({
        "work.diagnose": [causes(&["a", "b"])],
        "work.fixes#0.fix": [reply("FIXED", json!({"summary": "Mended a."}), json!({"a": "good\n"}))],
        "work.fixes#1.fix": [gave_up],
    });
    app.run(&["fix-tests", "rounds=1"], replies).ends(3).says("Mended a.").says("the test is wrong").says("still fail");
    app.answer(&["DISCARD"]).ends(0);
    assert_eq!(app.sh("git status --short"), "");
}

#[test]
fn backlog_makes_one_checked_commit_for_each_issue_from_a_file_or_from_gh() {
    let resolved = |files| reply("RESOLVED", json!({"summary": "Did it."}), files);
    let replies = json!({
        "work.fixes#0.fix": [resolved(json!({"a": "bad\n"})), resolved(json!({"a": "very good\n"}))],
        "work.fixes#1.fix": [{"event": "SKIPPED", "output": {"reason": "too vague"}}],
        "work.fixes#2.fix": [resolved(json!({"c": "new\n"}))],
    });
    let listed = json!([{"number": 4, "title": "Praise a", "body": ""}, "Be better", {"number": 6, "title": "Add c"}]);
    for (issues, log) in
        [("issues=../todo.md", "Add c\nPraise a\nfirst\n"), ("issues=gh", "Add c (#6)\nPraise a (#4)\nfirst\n")]
    {
        let app = App::new("good", "good");
        app.0.write("todo.md", "\u{feff}- [ ] Praise a\r\n- [x] Old\r\n- [ ] Be better\r\n- [ ] Add c\r\n");
        app.0.write(
            "bin/gh",
            &format!("#!/bin/sh\ncase \"$*\" in 'issue list '*' label:bug') echo '{listed}';; esac\n"),
        );
        app.sh("chmod +x ../bin/gh; echo mine > notes");
        app.run(&["backlog", issues, "search=label:bug"], replies.clone()).ends(3).says("Be better: too vague");
        app.answer(&["APPLY"]).ends(0);
        assert_eq!(app.sh("git log --format=%s | sort"), log);
        assert_eq!(app.sh("git status --short; cat a"), "?? notes\nvery good\n");
    }
}

#[test]
fn backlog_spends_nothing_on_a_project_that_fails_its_check_or_on_a_file_that_it_cannot_read() {
    let app = App::new("bad", "good");
    app.0.write("todo.txt", "One\n");
    app.run(&["backlog", "issues=../todo.txt"], json!({})).ends(1).says("fails before any change");
    app.run(&["backlog", "issues=todo.csv"], json!({})).ends(1).says("in Markdown, in JSON or one to a line");
    app.run(&["backlog", "issues=missing.md"], json!({})).ends(1).says("missing.md");
}

#[test]
fn best_of_offers_the_judges_choice_among_the_attempts_that_pass() {
    let app = App::new("good", "good");
    let tried = |text: &str| reply("DONE", json!("Tried."), json!({"a": text}));
    let chosen = |winner: u8| json!({"event": "CHOSEN", "output": {"winner": winner, "reasons": "It is best."}});
    let replies = json!({
        "work.attempts#0.attempt": [tried("good 0\n")],
        "work.attempts#1.attempt": [{"fail": "out of ideas"}],
        "work.attempts#2.attempt": [tried("good 2\n")],
        "work.judge": [chosen(1), chosen(2)],
        "work.revise": [reply("REVISED", json!("Added c."), json!({"c": "c\n"}))],
    });
    app.run(&["best-of", "task=Improve a"], replies).ends(3).says("It is best.").says("+good 2");
    app.answer(&["REVISE", "--output", r#"{"notes": "Add c."}"#]).ends(3).says("Added c.");
    app.answer(&["APPLY"]).ends(0);
    assert_eq!(app.sh("git status --short; cat a"), " M a\n?? c\ngood 2\n");
}

#[test]
fn review_reports_the_confirmed_findings_and_changes_nothing() {
    let app = App::new("good", "good");
    app.run(&["review"], json!({})).ends(0).says("Nothing has changed.");
    app.run(&["review", "base=nowhere"], json!({})).ends(1).says("nowhere");

    app.sh("git checkout -qb side; echo committed >> a; git commit -qam side; echo untracked > c");
    let finding =
        |title: &str| json!({"title": title, "file": "a", "line": 2, "severity": "low", "scenario": "It breaks."});
    let replies = json!({
        "work.reviews.find": [{"event": "REVIEWED", "output": [finding("One")]}, {"event": "REVIEWED", "output": [finding("Two")]}],
        "work.combine": [{"event": "COMBINED", "output": [finding("One"), finding("Two")]}],
        "work.trials#0.verify": [{"event": "REFUTED", "output": {"reason": "it cannot happen"}}],
        "work.trials#1.verify": [reply("CONFIRMED", json!({"severity": "high", "evidence": "Seen.", "fix": "Undo."}), json!({"a": ""}))],
    });
    let ran = app.run(&["review", r#"focus=["logic", "speed"]"#], replies).ends(0);
    assert!(
        ran.out.starts_with("## High: Two\n\n`a:2`") && ran.out.ends_with("- One (`a:2`): it cannot happen\n"),
        "{ran:?}"
    );
    assert_eq!(app.sh("git status --short --ignored"), "?? c\n");
    assert_eq!(app.sh("grep -rh '^+[a-z]' ../home/runs/*/artifact_store/objects"), "+committed\n+untracked\n");
}

#[test]
fn until_done_goes_on_past_a_question_a_failed_check_and_an_audit() {
    let app = App::new("bad", "bad");
    let reached = |files| reply("REACHED", json!({"summary": "All done."}), files);
    let replies = json!({
        "work.round": [
            reply("ADVANCED", json!({"note": "Did a."}), json!({"a": "good\n"})),
            {"event": "BLOCKED", "output": {"question": "Which b?"}},
            reached(json!({})),
            reached(json!({"b": "good\n"})),
            reached(json!({"c": "c\n"})),
        ],
        "work.audit": [{"event": "UNMET", "output": {"gaps": "There is no c."}}, {"event": "MET"}],
    });
    app.run(&["until-done", "goal=Make a, b and c"], replies.clone()).ends(3).says("Which b?");
    app.answer(&["ANSWER", "--output", r#"{"text": "The good one."}"#]).ends(3).says("All done.");
    app.answer(&["APPLY"]).ends(0);
    assert_eq!(app.sh("git status --short"), " M a\n M b\n?? c\n");
    app.run(&["until-done", "goal=More", "rounds=1"], replies).ends(3).says("has not been reached").says("Did a.");
}

#[test]
fn they_ask_for_a_check_that_they_cannot_guess_and_give_way_to_a_projects_chart() {
    let app = App::new("good", "good");
    app.0.write("replies.json", "{}");
    let run = |chart| app.call(&app.0.program, &["run", chart, "--replies", "../replies.json", "--no-sandbox"]);
    run("fix-test").ends(2).says("did you mean `fix-tests`?");
    run("fix-tests").ends(1).says("check='COMMAND'");
    app.0.hyperchart("app", "run backlog --help").ends(0).says("issues=<text>");
    app.0.hyperchart("app", "list --charts").says("until-done").says("built-in");

    app.0.write(
        "app/.hypercharts/review.json",
        r#"{"id": "review", "initial": "a", "states": {"a": {"kind": "final"}}}"#,
    );
    assert_eq!(app.0.hyperchart("app", "describe review").json()["initial"], "a");
    app.0.hyperchart("app", "new mine --from backlog").ends(0).says("src/bin/mine/main.rs");
    app.0.hyperchart("app", "list --charts").says("mine/main.rs  Resolves a list of issues");
}
