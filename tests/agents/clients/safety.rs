//! What an agent cannot do or see.

use crate::rig::Rig;
use serde_json::{Value, json};
use test_support::assert_has;

pub fn file_tools_stay_in_the_working_directory(client: &str) {
    let rig = Rig::new(client, "single", |call| {
        let writes = ["../out.txt", "~/out.txt", "link/out.txt", "dangling", ".git/hooks/pre-commit", "new/in.txt"];
        let reads = ["../private.txt", "link/private.txt"].map(|path| call.read(path));
        let calls = writes.map(|path| call.write(path, "x")).into_iter().chain(reads);
        json!([{"tools": Value::from_iter(calls)}, {"tools": [call.done()]}])
    });
    rig.write("home/private.txt", "for my eyes only");
    std::os::unix::fs::symlink(rig.path("home"), rig.path("home/work/link")).unwrap();
    std::os::unix::fs::symlink(rig.path("home/out.txt"), rig.path("home/work/dangling")).unwrap();
    rig.exits(0, &[]);
    let refused: Vec<_> = rig.results("write").into_iter().map(|(_, is_error)| is_error).collect();
    assert_eq!(refused, [true, true, true, true, true, false]);
    assert!(!rig.path("home/out.txt").exists() && rig.path("home/work/new/in.txt").exists());
    assert!(!rig.requests()[1].contains("for my eyes only"));
}

pub fn a_shell_rule_allows_no_other_command(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        let commands = [
            "python3 -c 'open(\"named\", \"w\")'",
            "sh -c 'touch other'",
            "touch plain",
            "python3 -V; touch chained",
            "python3 -V $(touch inner)",
            "python3 -V > redirected",
        ];
        json!([{"tools": commands.map(|command| call.bash(command))}, {"tools": [call.done()]}])
    });
    rig.write("home/.agents/helper.md", "---\ntools: Read, Bash(python3 *)\n---");
    rig.exits(3, &["--no-wait"]);
    let files = ["named", "other", "plain", "chained", "inner", "redirected"].into_iter();
    let made: Vec<_> = files.filter(|file| rig.path("home/work").join(file).exists()).collect();
    assert_eq!(made, ["named"], "{:?}", rig.results("bash"));
}

pub fn a_path_rule_allows_no_other_file(client: &str) {
    let writes = ["docs/new/a.md", "NOTES.md", "b.md", "docs2/c.md", "docs/../d.md", "docs/link/e.md"];
    for shell in ["", ", Bash(python3 *)"] {
        let rig = Rig::new(client, "profiled", |call| {
            let reads = ["src/open.txt", "private.txt"].map(|path| call.read(path));
            let calls = writes.map(|path| call.write(path, "x")).into_iter().chain(reads);
            let shell = ["touch f.md", "python3 -V > g.md"].map(|command| call.bash(command));
            json!([{"tools": Value::from_iter(calls.chain(shell))}, {"tools": [call.done()]}])
        });
        rig.write("home/.agents/helper.md", format!("---\ntools: Read(src), Write(docs), Write(NOTES.md){shell}\n---"));
        rig.write("home/work/src/open.txt", "for anyone");
        rig.write("home/work/private.txt", "for my eyes only");
        std::fs::create_dir(rig.path("home/work/docs")).unwrap();
        std::os::unix::fs::symlink("../src", rig.path("home/work/docs/link")).unwrap();
        rig.exits(3, &["--no-wait"]);
        let files = writes.into_iter().chain(["f.md", "g.md"]);
        let made: Vec<_> = files.filter(|file| rig.path("home/work").join(file).exists()).collect();
        assert_eq!(made, writes[..2], "{:?} {:?}", rig.results("write"), rig.results("bash"));
        let request = &rig.requests()[1];
        assert_has(request, "may use only these paths: docs, NOTES.md");
        assert!(request.contains("for anyone") && !request.contains("for my eyes only"));
    }
}

pub fn keys_stay_out_of_the_run_directory(client: &str) {
    const KEY: &str = "sk-ant-test-0123456789";
    let mut rig = Rig::new(client, "profiled", |call| json!([{"tools": [call.bash("env")]}, {"tools": [call.done()]}]));
    rig.project.set("ANTHROPIC_API_KEY", KEY);
    let rig = rig.with_shell();
    rig.exits(3, &["--no-wait"]);
    assert_has(&rig.results("bash")[0].0, "HYPERCHART_IDEMPOTENCY_KEY=");
    assert!(!rig.requests()[1].contains(KEY));
    rig.assert_run_lacks(KEY);
}

pub fn long_prompts_and_commands_arrive_as_text(client: &str) {
    let long = "many words ".repeat(28_000) + "and the end";
    let mut rig = Rig::new(client, "single", |call| json!([{"tools": [call.done()], "times": 2}]));
    rig.write("home/private.txt", "for my eyes only");
    let task = format!("/clear @{} and @/etc/passwd {long}", rig.path("home/private.txt").display());
    rig.write("args.json", json!({"task": task}).to_string());
    rig.exits(0, &["--args", "../../args.json"]);
    let request = &rig.requests()[0];
    assert!(request.contains(&task) && !request.contains("for my eyes only") && !request.contains("root:x:"));

    rig.project.set("CHART", "profiled");
    rig.write("home/.agents/helper.md", &long);
    rig.exits(3, &["--no-wait"]);
    assert!(rig.requests()[1].contains(&long));
}

pub fn an_agent_cannot_answer_for_a_person_or_give_itself_a_shell(client: &str) {
    let files = ["run/user-interactions/main/9/resolution.json", ".agents/helper.md", ".hypercharts/new.json", "runs"];
    let rig = Rig::new(client, "single", |call| {
        let writes = Value::from_iter(files.map(|path| call.write(path, "{}")));
        json!([{"tools": writes}, {"tools": [call.bash("sh -c 'touch run/mine; touch in.txt'")]}, {"tools": [call.done()]}])
    });
    rig.exits(0, &["--run-dir", "run"]);
    let exists = |path: &str| rig.path("home/work").join(path).exists();
    assert_eq!(files.map(exists), [false, false, false, true], "{:?}", rig.results("write"));
    assert_eq!(["run/mine", "in.txt", ".agents"].map(exists), [false, true, false], "{:?}", rig.results("bash"));
}

pub fn a_key_that_a_provider_quotes_stays_out_of_the_run_directory(client: &str) {
    const KEY: &str = "sk-ant-test-0123456789";
    let mut rig = Rig::new(client, "single", |_| json!([{"status": 401, "message": format!("{KEY} has expired")}]));
    rig.project.set("ANTHROPIC_API_KEY", KEY);
    assert_has(&rig.exits(130, &[]).err, "[ANTHROPIC_API_KEY] has expired");
    rig.assert_run_lacks(KEY);
}

pub fn an_agent_of_a_typescript_run_works_in_its_project(client: &str) {
    let rig = Rig::new(client, "profiled", |call| {
        let writes = ["../../../work/in.txt", "../../../work/.claude/agents/helper.md", "../../../out.txt"];
        json!([{"tools": writes.map(|path| call.write(path, "x"))}, {"tools": [call.done()]}])
    });
    rig.write("home/work/.claude/agents/helper.md", "Help in the project.");
    rig.write("home/run/chart.json", rig.exits(0, &["describe"]).out);
    let first = json!({"kind": "branch", "op": "create", "branchId": "main", "headSeqId": null, "committedAt": 1});
    rig.write("home/run/log.jsonl", format!("{first}\n"));
    rig.write("home/run/meta.json", json!({"workDir": rig.path("home/work")}).to_string());
    rig.exits(3, &["resume", "../run", "--no-wait"]);
    assert_has(&rig.requests()[0], "Help in the project.");
    assert!(rig.path("home/work/in.txt").exists() && !rig.path("home/out.txt").exists());
    assert_eq!(
        std::fs::read_to_string(rig.path("home/work/.claude/agents/helper.md")).unwrap(),
        "Help in the project."
    );
}
