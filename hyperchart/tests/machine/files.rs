//! Which file a selector means.

use hyperchart::machine::Outcome;
use hyperchart::model::json::describe;
use hyperchart::testing::Sim;
use hyperchart::{Chart, chart};
use serde_json::json;
use std::time::Duration;

chart! {
    chart Drafts {
        agent first { task: "Write {file(first.text)}", artifact text = "first.md", on DONE => draft(name: "a") }
        script draft(name: String) {
            run: ["draft", file(draft.text)],
            artifact text = "{name}-{visit()}.md",
            validate: script { run: ["lint", file(draft.text), file(draft.log)], artifact log = "{name}.log" },
            after 1m => gave_up,
            on DONE => judge,
        }
        user judge { prompt: "Keep {file(draft.text)}?", on AGAIN => draft(name: "b"), on KEEP => done }
        final done;
        failed gave_up;
    }

    chart Renamed {
        agent name -> String { task: "Name it", on DONE => write }
        compound write {
            script save { run: ["save"], artifact text = "{name}-{visit(rename)}.md", on DONE => saved }
            final saved;
        } => rename
        user rename { prompt: "Rename {file(write.save.text)}?", on KEEP => done }
        final done;
    }

    chart Stamp(name: String) {
        script write { run: ["stamp"], artifact text = "{name}.txt", on DONE => show }
        script show { run: ["cat", file(write.text)], on DONE => done }
        final done;
    }

    chart Stamps(names: Vec<String>) {
        map each for name in names {
            concurrency: 2,
            chart stamp = Stamp(name) => stamped;
            final stamped;
        } => done
        final done;
    }
}

#[test]
fn an_action_and_its_guard_are_told_where_to_write() {
    let loaded = Sim::load(&describe(Drafts::TABLES).to_string(), json!({}));
    assert_eq!(loaded.prompt("first"), "Write first.md");

    let mut run = Sim::<Drafts>::start(DraftsArgs::new());
    run.write("first", "text", "").emit("first", "DONE");
    for (text, log) in [("a-1.md", "a.log"), ("b-2.md", "b.log")] {
        assert_eq!(run.command("draft"), ["draft", text]);
        run.write("draft", "text", "").emit("draft", "DONE");
        assert_eq!(run.command("draft"), ["lint", text, log]);
        run.write_file(log, "").accept("draft");
        assert_eq!(run.prompt("judge"), format!("Keep {text}?"));
        run.emit("judge", "AGAIN");
    }
    assert_eq!(run.advance(Duration::from_secs(60)).outcome(), Some(Outcome::Failed));
}

#[test]
fn a_file_keeps_the_path_that_it_was_accepted_under() {
    let mut run = Sim::<Renamed>::start(RenamedArgs::new());
    run.reply("name", "owl").write("write.save", "text", "").emit("write.save", "DONE");
    assert_eq!(run.prompt("rename"), "Rename owl-0.md?");
    assert_eq!(run.crash().prompt("rename"), "Rename owl-0.md?");
}

fn stamps(names: [&str; 3]) -> Sim<Stamps> {
    let mut run = Sim::<Stamps>::start(StampsArgs::new(names.map(String::from).into()));
    if run.outcome().is_none() {
        run.write("each#0.stamp.write", "text", "").emit("each#0.stamp.write", "DONE").crash();
    }
    run
}

#[test]
fn inner_charts_that_run_together_may_not_share_a_file() {
    let clash = "`each#0.stamp` and `each#1.stamp` run together and both write `a.txt`";
    assert!(stamps(["a", "a", "b"]).error().unwrap().contains(clash));

    // The first has written its file, and has still to read it.
    let mut run = stamps(["a", "b", "a"]);
    run.write("each#1.stamp.write", "text", "").emit("each#1.stamp.write", "DONE").emit("each#1.stamp.show", "DONE");
    assert!(run.error().unwrap().contains("`each#0.stamp` and `each#2.stamp`"));

    let mut run = stamps(["a", "b", "a"]);
    run.emit("each#0.stamp.show", "DONE");
    assert_eq!(run.pending(), ["each#1.stamp.write", "each#2.stamp.write"]);
}
