//! The tools, over raw JSON-RPC.

use serde_json::{Value, json};
use std::io::Write;
use test_support::eventually;
use test_support::hosts::{Client, Project, UNTIL_GO, args};

fn to_gate(client: &mut Client, args: Value) -> (Value, Value) {
    let waited = client.call("run", json!({"chartPath": "ask", "args": args, "wait": true}));
    (waited["runId"].clone(), waited["gate"]["seqId"].clone())
}

fn yes(run: &Value, gate: &Value) -> Value {
    json!({"runId": run, "branchId": "main", "seqId": gate, "event": "YES", "output": {"count": 1}, "wait": true})
}

#[test]
fn the_tools_have_their_names_and_parameters() {
    let project = Project::new();
    let listed = Client::new(&project, None).request("tools/list", json!({}));
    let signature = |tool: &Value| {
        let schema = &tool["inputSchema"];
        let mut names: Vec<_> = schema["properties"].as_object().unwrap().keys().cloned().collect();
        names.sort();
        let required = schema["required"].as_array().cloned().unwrap_or_default();
        names.iter_mut().filter(|name| required.contains(&json!(name))).for_each(|name| name.push('!'));
        format!("{} {}", tool["name"].as_str().unwrap(), names.join(" "))
    };
    assert_eq!(
        listed["result"]["tools"].as_array().unwrap().iter().map(signature).collect::<Vec<_>>(),
        [
            "hyperchart_list cwd",
            "hyperchart_inspect chartPath! cwd",
            "hyperchart_run agent args branchId branchIds budgetUsd chartPath checkout cwd defaultModel key replies runDir wait",
            "hyperchart_run_inspect branchId cwd runDir!",
            "hyperchart_respond branchId cwd event! output runId! seqId! wait",
            "hyperchart_signal branchId cwd data id name! runDir! subject wait",
            "hyperchart_steer actionKey! branchId cwd message! runDir!",
            "hyperchart_stop all cwd runDir",
            "hyperchart_retry branchId cwd runDir! wait",
            "hyperchart_diff against branchId cwd path runDir! seqId state",
            "hyperchart_apply branchId cwd runDir!",
            "hyperchart_branches cwd runDir!",
            "hyperchart_fork args branchId! cwd fromSeqId reason runDir! sourceBranchId state",
            "hyperchart_rewind args branchId cwd dryRun keepFiles mode runDir! seqId start state to",
            "hyperchart_view branchId chartPath cwd open runDir",
        ]
    );
}

#[test]
fn a_chart_is_listed_inspected_run_and_answered() {
    let project = Project::new();
    let mut client = Client::new(&project, None);
    assert_eq!(client.call("list", json!({}))["charts"][0]["name"], "ask");
    let chart = client.call("inspect", json!({"chartPath": "ask"}));
    assert_eq!(chart["states"][1], "user approve [on YES => after] [on NO => refused]");

    let (run, gate) = to_gate(&mut client, args("true", "Go on?", "touch done"));
    let seen = client.call("run_inspect", json!({"runDir": run, "branchId": "main"}));
    assert_eq!((&seen["gate"]["prompt"], &seen["gate"]["choices"][0]["event"]), (&json!("Go on?"), &json!("YES")));
    assert!(seen["next"].as_str().unwrap().contains("Never answer it yourself"));
    assert_eq!(client.call("list", json!({}))["runs"][0]["gates"], json!([gate]));

    assert_eq!(client.call("respond", yes(&run, &gate))["state"], "complete");
    assert!(project.path("work/done").exists());
    assert_eq!(client.call("respond", yes(&run, &gate))["repeated"], true);
    let other = json!({"runId": run, "seqId": gate, "event": "NO", "output": {"count": 1}});
    assert!(client.refusal("respond", other).contains("answered elsewhere"));
}

#[test]
fn an_output_is_exact_even_when_sent_as_a_string() {
    let project = Project::new();
    let mut client = Client::new(&project, None);
    for output in [json!({"count": u64::MAX}), json!(r#"{"count": 18446744073709551615}"#)] {
        let (run, gate) = to_gate(&mut client, args("true", "?", "true").to_string().into());
        let answer = |output| json!({"runId": run, "seqId": gate, "event": "YES", "output": output});
        assert!(client.refusal("respond", answer(json!({"count": "x"}))).contains("still open"));
        client.call("respond", answer(output));
        assert_eq!(project.cli(&["status", run.as_str().unwrap()])["results"]["approve"]["count"], u64::MAX);
    }
}

#[test]
fn a_run_outlives_the_server_and_its_steps_know_nothing_of_the_conversation() {
    let project = Project::new();
    let mut client = Client::new(&project, Some("mine"));
    let run = client.start(args(&format!("{UNTIL_GO}; env > env"), "?", "true"));
    client.begin_call("run", json!({"runDir": run, "wait": true}));
    drop(client.peer.child.stdin.take());
    assert!(eventually("the server to end", || client.peer.child.try_wait().unwrap()).success());

    project.write("work/go", "");
    project.await_gate(&run);
    assert_eq!(project.cli(&["list"])[0]["owner"], "claude:mine");
    assert!(!project.read("work/env").contains("CLAUDE") && !project.read("work/env").contains("mine"));
}

#[test]
fn a_run_that_is_resumed_from_the_page_knows_nothing_of_the_conversation() {
    let project = Project::new();
    let mut client = Client::new(&project, Some("mine"));
    let (run, _) = to_gate(&mut client, args("true", "?", "env > env"));
    let run = run.as_str().unwrap();
    client.call("stop", json!({"runDir": run}));
    let url = client.call("view", json!({"open": false}))["url"].as_str().unwrap().to_owned();
    let (host, token) = url.trim_start_matches("http://").split_once('/').unwrap();
    let (mut page, body) = (std::net::TcpStream::connect(host).unwrap(), r#"{"event":"YES","output":{"count":1}}"#);
    let head = format!("POST /{token}api/runs/{run}/respond HTTP/1.0\r\nHost: {host}");
    write!(page, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    project.await_state(run, "complete");
    assert!(!project.read("work/env").contains("CLAUDE"));
}

#[test]
fn optional_parameters_that_are_null_or_empty_count_as_left_out() {
    let project = Project::new();
    let args = args("true", "?", "true");
    let filled = json!({"chartPath": "ask", "args": args, "runDir": "", "branchId": "", "agent": null, "wait": true});
    assert_eq!(Client::new(&project, None).call("run", filled)["gate"]["state"], "approve");
}

#[test]
fn a_failed_run_is_retried_and_a_stopped_one_forked_rewound_and_resumed() {
    let project = Project::new();
    let mut client = Client::new(&project, None);
    let failing = args("[ -e fixed ] || { echo broken >&2; exit 1; }", "?", "true");
    let failed = client.call("run", json!({"chartPath": "ask", "args": failing, "wait": true}));
    assert!(failed["error"]["message"].as_str().unwrap().contains("broken"));
    let run = &failed["runId"];
    project.write("work/fixed", "");
    let gate = client.call("retry", json!({"runDir": run, "wait": true}))["gate"]["seqId"].clone();

    let fork = json!({"runDir": run, "fromSeqId": gate, "branchId": "other", "reason": "to compare"});
    assert!(client.refusal("fork", fork.clone()).contains("call stop first"));
    assert_eq!(client.call("stop", json!({"all": true}))["stopped"], json!([run]));
    assert_eq!(client.call("fork", fork)["headSeqId"], gate);
    assert_eq!(client.call("respond", yes(run, &gate))["state"], "complete");
    let branches = client.call("branches", json!({"runDir": run}));
    assert_eq!(
        (&branches["branches"][1]["branchId"], &branches["branches"][1]["state"]),
        (&json!("other"), &json!("stopped"))
    );

    client.call("rewind", json!({"runDir": run, "state": "approve", "start": true}));
    let again = client.call("run", json!({"runDir": run, "wait": true}));
    assert!(again["gate"]["seqId"].as_u64() > gate.as_u64());
    client.call("stop", json!({"runDir": run}));
    let both = client.call("run", json!({"runDir": run, "branchIds": ["other", "main"], "wait": true}));
    assert_eq!((&both["branchId"], &both["gate"]["seqId"]), (&json!("other"), &gate));
}

#[test]
fn a_run_in_its_own_checkout_is_diffed_forked_rewound_and_applied() {
    let project = Project::new();
    assert!(
        std::process::Command::new("git").args(["init", "-q"]).arg(project.path("work")).status().unwrap().success()
    );
    let mut client = Client::new(&project, None);
    let start =
        json!({"chartPath": "ask", "args": args("echo one > a", "?", "echo two > b"), "checkout": "own", "wait": true});
    let asked = client.call("run", start);
    let run = &asked["runId"];
    let ended = client.call("respond", yes(run, &asked["gate"]["seqId"]));
    assert!(ended["next"].as_str().unwrap().contains("apply") && !project.path("work/a").exists(), "{ended}");
    client.call("stop", json!({"runDir": run}));

    let diff = client.call("diff", json!({"runDir": run, "path": "b"}));
    assert_eq!(diff["files"], json!([{"path": "b", "change": "added", "added": 1, "removed": 0}]));
    assert!(diff["patch"].as_str().unwrap().ends_with("+two\n"));

    let planned = client.call("rewind", json!({"runDir": run, "state": "after", "dryRun": true}));
    assert_eq!(planned["sourceFiles"], json!([{"path": "b", "change": "deleted"}]));
    assert_eq!(client.call("run_inspect", json!({"runDir": run}))["state"], "complete");

    assert!(client.refusal("fork", json!({"runDir": run, "branchId": "other"})).contains("fromSeqId or state"));
    client.call(
        "fork",
        json!({"runDir": run, "branchId": "other", "state": "after", "args": {"after": "echo three > c"}}),
    );
    assert_eq!(client.call("run", json!({"runDir": run, "branchId": "other", "wait": true}))["state"], "complete");
    client.call("stop", json!({"runDir": run}));
    let between = client.call("diff", json!({"runDir": run, "branchId": "other", "against": "main"}));
    assert_eq!((&between["files"][0]["change"], &between["files"][1]["path"]), (&json!("deleted"), &json!("c")));

    project.write("work/a", "mine\n");
    assert!(client.refusal("apply", json!({"runDir": run})).contains("which files conflict"));
    std::fs::remove_file(project.path("work/a")).unwrap();
    assert_eq!(client.call("apply", json!({"runDir": run}))["files"].as_array().unwrap().len(), 2);
    assert_eq!(project.read("work/b"), "two\n");
}

#[test]
fn an_edit_that_does_not_fit_names_the_rewind() {
    let project = Project::new();
    let mut client = Client::new(&project, None);
    let (run, _) = to_gate(&mut client, args("true", "?", "true"));
    client.call("stop", json!({"runDir": run}));
    let edited = project.read("work/.hypercharts/ask.json").replace(r#""DONE": "approve""#, r#""READY": "approve""#);
    project.write("work/.hypercharts/ask.json", &edited);
    assert!(client.refusal("run", json!({"runDir": run})).contains(r#"rewind with to: "compatible""#));
    client.call("rewind", json!({"runDir": run, "to": "compatible"}));
    assert_eq!(client.call("run", json!({"runDir": run, "wait": true}))["gate"]["state"], "approve");
}

#[test]
fn other_projects_are_left_alone() {
    let project = Project::new();
    std::fs::create_dir_all(project.path("elsewhere/.git")).unwrap();
    let (elsewhere, chart) = (project.path("elsewhere"), project.path("work/.hypercharts/ask.json"));
    let start = json!({"chartPath": chart, "args": args("true", "?", "true"), "cwd": elsewhere, "wait": true});
    let run = Client::new(&project, Some("theirs")).call("run", start)["runId"].clone();

    let mut client = Client::new(&project, Some("mine"));
    assert_eq!(client.call("list", json!({}))["runs"], json!([]));
    assert_eq!(client.call("stop", json!({"all": true}))["stopped"], json!([]));
    assert!(client.refusal("run_inspect", json!({"runDir": "last"})).contains("no runs"));
    assert_eq!(project.greeting("mine"), "");
    assert_eq!(client.call("list", json!({"cwd": "../elsewhere"}))["runs"][0]["runId"], run);
}

#[test]
fn mistakes_are_refused_with_advice_and_start_nothing() {
    let project = Project::new();
    project.write("work/broken.json", r#"{"id": "broken", "initial": "nowhere", "states": {"a": {"kind": "final"}}}"#);
    let mut client = Client::new(&project, None);
    for (tool, params, expected) in [
        ("run", json!({}), "Give chartPath"),
        ("run", json!({"chartPath": "aks"}), "did you mean `ask`"),
        ("run", json!({"chartPath": "--help"}), "--help"),
        ("run", json!({"chartPath": "ask", "args": [1]}), "must be an object"),
        ("run", json!({"chartPath": "ask", "branchId": "other"}), "only the branch `main`"),
        ("run", json!({"chartPath": "ask", "exportName": "x"}), "exportName"),
        ("run", json!({"chartPath": "ask", "budgetUsd": -1}), "above 0"),
        ("run", json!({"runDir": "missing"}), "Call list"),
        ("run", json!({"runDir": "missing", "args": {"a": 1}}), "keeps the arguments"),
        ("inspect", json!({"chartPath": "broken.json"}), "nowhere"),
        ("inspect", json!({"chartPath": 7}), "chartPath"),
        ("respond", json!({"runId": "x", "event": "YES"}), "seqId"),
        ("stop", json!({}), "either runDir or all"),
        ("branches", json!({"runDir": ""}), "no run"),
        ("list", json!({"cwd": "missing"}), "not a directory"),
    ] {
        let refusal = client.refusal(tool, params);
        assert!(refusal.contains(expected), "{refusal}");
    }
    assert_eq!(client.request("tools/call", json!({"name": "hyperchart_nothing"}))["error"]["code"], -32602);
    assert_eq!(project.cli(&["list"]), json!([]));
}

#[test]
fn an_answer_does_not_grow_with_the_run() {
    let project = Project::new();
    let prompt = json!({"kind": "template", "strings": ["", ""], "refs": [{"kind": "item"}]});
    let over = json!({"kind": "arg", "name": "items"});
    let states = json!({
        "each": {"kind": "map", "over": over, "initial": "ask", "onDone": "done"},
        "each.ask": {"kind": "state", "action": {"kind": "user", "prompt": prompt}, "transitions": {"OK": "ok"}},
        "each.ok": {"kind": "final"},
        "done": {"kind": "final"},
    });
    project.write("work/wide.json", &json!({"id": "wide", "initial": "each", "states": states}).to_string());
    let mut client = Client::new(&project, None);
    let mut size = |items: usize, length: usize| {
        let args = json!({"items": vec!["é".repeat(length); items]});
        client.call("run", json!({"chartPath": "wide.json", "args": args, "wait": true})).to_string().len()
    };
    let (small, large) = (size(10, 5000), size(150, 20_000));
    assert!(large < small + 100 && large < 12_000, "{small} and {large}");
}
