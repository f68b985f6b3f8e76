//! What all five clients do alike. A client takes seconds to start, so each conversation checks much.

use crate::rig::{Rig, TIME_TO_QUEUE};
use hyperchart_runner::agents::EntryKind;
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

const KEY: &str = "sk-test-0123456789";

/// The files in which the user has set the clients up.
const SETTINGS: &str =
    "cd ..; cat .codex/config.toml .config/opencode/* .gemini/settings.json; ls -A .config/opencode .gemini";

pub fn a_task_is_done_after_a_bad_answer_a_reminder_and_feedback(client: &str) {
    let rig = Rig::new(client, "guarded", |call| {
        json!([
            {"when": "Indent with tabs.", "text": "Done already.", "tools": [call.done()]},
            {"when_new": "the artifact `note`", "text": "I give up."},
            {"when_new": "without calling the finish tool", "tools": [call.write("note.txt", "bad"), call.done(), call.write("late.txt", "x")]},
            {"when": "Done already.", "when_new": "needs polish", "tools": [call.bash("echo good > note.txt")]},
            {"tools": [call.finish("DONE", json!({"n": 2}))]},
        ])
    });
    rig.commit(&[("AGENTS.md", "Indent with tabs.")]);
    let settings = rig.sh(SETTINGS);
    assert_eq!(rig.exits(0, &[]).json(), json!({"n": 2}));
    assert_eq!((rig.requests().len(), rig.text(EntryKind::Text)), (5, "Done already.\nI give up.\n".into()));
    assert_eq!(rig.text(EntryKind::Notice), "");
    let refused: Vec<_> = rig.results("finish").into_iter().map(|(text, _)| text.starts_with("Rejected")).collect();
    assert_eq!(refused, [true, false, false]);
    rig.assert_spent_on(5);
    assert_eq!(
        rig.sh("git status --porcelain --ignored; ls -A; test ! -e .git/opencode"),
        "?? note.txt\n.git\n.hypercharts\nAGENTS.md\nnote.txt\n"
    );
    assert_eq!(rig.sh(SETTINGS), settings);
}

pub fn tools_stay_in_the_sandbox_and_keep_the_projects_rules(client: &str) {
    let writes =
        ["../out.txt", "link/out.txt", ".git/hooks/pre-commit", ".agents/helper.md", "locked.txt", "new/in.txt"];
    let mut rig = Rig::new(client, "single", |call| {
        let commands = [
            "echo $MY_API_KEY; cat .env ~/.ssh/key; touch ../shell.txt; echo $HYPERCHART_IDEMPOTENCY_KEY > key.txt",
            "git add new && git commit -qm second",
            "ls -d denied",
            "python3 -c \"import socket; socket.create_connection(('127.0.0.1', $(cat port))); open('reached', 'w')\"",
        ];
        let turns = [Value::from_iter(writes.map(|path| call.write(path, "x")))].into_iter();
        let turns = turns.chain(commands.map(|command| json!([call.bash(command)]))).chain([json!([call.done()])]);
        turns.map(|tools| json!({"tools": tools})).collect()
    });
    let rules = json!({"permissions": {"deny": ["Read(./.env)", "Edit(/locked.txt)", "Bash(ls -d *)"]}}).to_string();
    rig.commit(&[(".claude/settings.json", &rules)]);
    rig.write("home/work/.env", "for my eyes only");
    rig.write("home/.ssh/key", "for my eyes only");
    rig.project.set("MY_API_KEY", KEY);
    rig.sh("ln -s .. link; echo ${ANTHROPIC_BASE_URL##*:} > port");
    let progress = rig.exits(0, &[]).err;

    let made = |path: &&str| rig.path("home/work").join(path).exists();
    let made: Vec<_> = writes.into_iter().chain(["../shell.txt", "reached", "key.txt"]).filter(made).collect();
    assert_eq!(made, ["new/in.txt", "key.txt"], "{:?} {:?}", rig.results("write"), rig.results("bash"));
    assert_eq!(rig.sh("git log -1 --format=%s; test $(wc -c < key.txt) -gt 1"), "second\n");
    assert_has(&progress, "ls -d");
    let seen = rig.requests().pop().unwrap();
    assert!(!seen.contains(KEY) && !seen.contains("for my eyes only"));
    rig.assert_run_lacks(KEY);
}

pub fn a_definition_gives_the_prompt_and_narrows_the_tools(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        let reads = ["src/open.txt", "private.txt", "../private.txt"].map(|path| call.read(path));
        let writes = ["docs/a.md", "b.md", "docs/../c.md"].map(|path| call.write(path, "x"));
        let commands =
            ["python3 -c 'open(\"named\", \"w\")'", "touch plain", "python3 -V; touch chained"].map(|it| call.bash(it));
        json!([{"tools": reads}, {"tools": writes}, {"tools": commands}, {"tools": [call.done()]}])
    });
    rig.write(
        "home/.agents/helper.md",
        "---\ntools: Read(src), Write(docs), Bash(python3 *)\n---\nYou are the {env:HOME} helper.",
    );
    rig.write("home/work/src/open.txt", "for anyone");
    rig.write("home/work/private.txt", "for my eyes only");
    rig.write("home/private.txt", "for my eyes only");
    rig.exits(3, &["--no-wait"]);
    assert_eq!(
        rig.sh("find * -type f | sort"),
        "docs/a.md\nnamed\nprivate.txt\nsrc/open.txt\n",
        "{:?}",
        rig.results("bash")
    );
    let seen = rig.requests().pop().unwrap();
    for text in ["You are the {env:HOME} helper.", "for anyone", "may use only these paths: docs"] {
        assert!(seen.contains(text), "{text}");
    }
    assert!(!seen.contains("for my eyes only"));
}

pub fn steering_a_kill_and_the_budget_keep_one_conversation(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        json!([
            {"text": "Waiting.", "tools": [call.bash("touch waiting; until test -e go; do sleep 0.1; done")]},
            {"when_new": "/clear and use tabs", "text": "Napping.", "tools": [call.bash("while :; do touch napping; sleep 0.1; done")]},
            {"when": "use tabs", "when_new": "You were interrupted", "usage": {"input": 100_000}, "tools": [call.bash("sleep 1")]},
            {"when": "Waiting.", "when_new": "You were interrupted", "tools": [call.done()]},
            {"delay": 100},
        ])
    });
    let await_file =
        |name: &str| eventually("the tool ran", || rig.path("home/work").join(name).exists().then_some(()));
    let running = rig.start(&[]);
    await_file("waiting");
    rig.exits(0, &["steer", "last", "work", "/clear and use tabs"]);
    eventually("the runner sent the message", || rig.text(EntryKind::Steer).find("tabs"));
    std::thread::sleep(TIME_TO_QUEUE);
    rig.write("home/work/go", "");
    await_file("napping");
    if rig.is_claude {
        rig.await_saved("Napping.");
    }
    drop(running);

    assert_has(&rig.exits(130, &["resume", "last", "--budget-usd", "0.2"]).err, "of its budget");
    rig.sh("rm napping");
    assert_eq!(rig.exits(0, &["resume", "last", "--budget-usd", "1"]).json(), json!({"n": 1}));
    assert!(!rig.path("home/work/napping").exists());
    assert!((100_200..=100_400).contains(&rig.spent().input_tokens), "{:?}", rig.spent());
    assert!(!rig.text(EntryKind::Notice).contains("cannot be found"));
}

pub fn a_signed_out_client_stops_the_run_and_a_bad_request_fails_it(client: &str) {
    let rig = Rig::new(
        client,
        "single",
        |_| json!([{"status": 401, "message": "the key is too old"}, {"status": 400, "message": "no such model here", "times": -1}]),
    );
    assert_has(&rig.exits(130, &[]).err, &format!("{client} is not signed in"));
    assert_has(&rig.exits(1, &["resume", "last"]).err, "no such model here");
}
