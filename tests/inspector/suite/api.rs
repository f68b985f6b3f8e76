//! What the API says of real runs, and does to them.

use crate::support::{Client, Project, at, lines, list, text};
use hyperchart::Value;
use std::io::{Seek, Write};

/// The edges that a snapshot has taken, as `from > to ×count`.
fn path_taken(client: &Client, query: &str) -> Vec<String> {
    let chart = client.get("/chart");
    let name = |id| {
        list(&chart, "states").iter().find(|state| at(state, "id") == id).map(|state| text(state, "name")).unwrap()
    };
    let edges = list(&chart, "edges")
        .into_iter()
        .zip(list(&client.get(query), "edges"))
        .filter(|(_, count)| count.as_u64() > Some(0));
    edges.map(|(edge, count)| format!("{} > {} ×{count}", name(at(&edge, "from")), name(at(&edge, "to")))).collect()
}

fn state(client: &Client, query: &str, path: &str) -> Value {
    let id = list(&client.get("/chart"), "states")
        .iter()
        .find(|state| text(state, "path") == path)
        .map(|state| at(state, "id"));
    list(&client.get(query), "states").into_iter().find(|state| Some(at(state, "id")) == id).unwrap_or_default()
}

#[test]
fn it_shows_the_path_taken_what_was_cut_short_and_what_waits_in_a_mailbox() {
    let project = Project::new();
    let (_inspector, client) = project.inspect();
    let client = client.on(&project.run("office", &["--no-wait"]));
    let mut taken = path_taken(&client, "");
    taken.sort();
    let expected = [
        "idle > sign ×1",
        "post > done ×1",
        "practise > practise ×2",
        "practise > ready ×1",
        "race > sort ×1",
        "rehearse > race ×1",
        "sort > post ×1",
        "weigh > weighed ×1",
    ];
    assert_eq!(taken, expected);
    assert_eq!(
        lines(&list(&client.get("/visits"), "rows"), &["state", "number", "status"]),
        [
            "rehearse.practise 1 done",
            "rehearse.practise 2 done",
            "race.slow.sleep 1 cancelled",
            "race.fast.quit 1 done",
            "sort#0.weigh 1 done",
            "sort#1.weigh 1 failed",
            "@clerk.sign 1 asking"
        ]
    );
    assert_eq!(
        lines(&list(&client.get("/items?state=sort"), "rows"), &["label", "status"]),
        ["Lease done", "Invoice failed", "Contract cancelled"]
    );
    assert_eq!(text(&state(&client, "?item=sort%230", "sort.weigh"), "status"), "done");
    assert_eq!(text(&state(&client, "?item=sort%231", "sort.weigh"), "status"), "failed");
    assert_eq!(state(&client, "?item=sort%232", "sort.weigh"), Value::Null);
    let statuses = ["rehearse", "race", "race.slow", "sort"].map(|path| text(&state(&client, "", path), "status"));
    assert_eq!(statuses, ["done", "cancelled", "cancelled", "failed"]);
    let clerk = state(&client, "", "@clerk");
    assert_eq!(lines(&list(&clerk, "actors.0.inHand"), &["state", "content"]), [r#"@clerk.sign "Lease""#]);
    assert_eq!(
        lines(&list(&clerk, "actors.0.mailbox"), &["name", "content"]),
        [r#"FILE "Invoice""#, r#"FILE "Contract""#]
    );
}

#[test]
fn a_live_run_is_steered_answered_retried_forked_and_rewound() {
    let project = Project::new();
    let run = project.run("journey", &["--detach", "serial=18446744073709551615"]);
    let (_inspector, client) = project.inspect();
    let client = client.on(&run);
    client.until("agents.0.activity", "A note");
    client.post("/steer", r#"{"state":"draft","message":"Be brief."}"#);
    assert_eq!(
        text(&client.until("gateCount", "1"), "gates.0.prompt"),
        "Publish A note as page 18446744073709551615? See draft.md."
    );

    let visit = client.get("/visit?visit=2");
    assert_eq!(text(&visit, "prompt"), "Write page 18446744073709551615 about A note. ");
    assert_eq!(lines(&list(&visit, "events"), &["type"]), ["reply", "rejected", "reply", "accepted"]);
    assert_eq!(text(&visit, "usage.costUsd"), "0.25");
    let (revised, first) =
        (text(&visit, "events.2.artifacts.0.hash"), text(&visit, "events.2.artifacts.0.earlier.0.hash"));
    assert_eq!(text(&client.get(""), "gates.0.pinned.0.hash"), revised);
    let diff = client.get(&format!("/artifact?hash={revised}&against={first}"));
    assert_eq!(lines(&list(&diff, "hunks.0"), &["sign", "text"])[3..], ["- Be brief.", "+ Revised."]);
    let newest = client.get("/transcript?visit=2");
    assert_eq!(list(&newest, "entries").len(), 120);
    assert!(lines(&list(&newest, "entries"), &["kind", "text"]).contains(&"steer Be brief.".into()));
    assert_eq!(
        text(&client.get(&format!("/transcript?visit=2&before={}", at(&newest, "earlier"))), "entries.1.text"),
        "Message 1."
    );

    client.post(
        "/respond",
        r#"{"event":"APPROVE","output":{"ticket":9007199254740993,"audience":"Team","urgent":false,"tags":[]}}"#,
    );
    let failed = client
        .events("/events")
        .find(|run| lines(std::slice::from_ref(run), &["state", "locked"]) == ["failed false"])
        .unwrap();
    let map = state(&client, "", "publish.checks");
    assert_eq!(
        (text(&map, "status"), text(&map, "items.failed"), text(&map, "items.running")),
        ("failed".into(), "1".into(), "null".into())
    );
    let broken = text(&failed, "failure.visit");
    let file = text(&client.get(&format!("/visit?visit={broken}")), "files.0");
    assert_eq!(text(&client.get(&format!("/output?visit={broken}&file={file}&offset=9")), "text"), "A note\n");

    std::fs::write(project.path("fixed"), "").unwrap();
    client.post("/retry", "");
    assert_eq!(text(&client.until("state", "complete"), "output.ticket"), "9007199254740993");
    assert_eq!(text(&state(&client, &format!("?at={}", at(&failed, "head")), "publish.checks"), "status"), "failed");
    assert_eq!(path_taken(&client, "?at=2"), [""; 0]);

    client.post("/stop", "");
    let gate = text(&client.get("/visits?state=review"), "rows.0.visit");
    client.post("/fork", &format!(r#"{{"name":"other","at":{gate}}}"#));
    assert_eq!(
        lines(&client.get("/branches").as_array().unwrap()[1..], &["branchId", "source", "forkedAt"]),
        [format!("other main {gate}")]
    );
    assert_eq!(text(&client.get("?branch=other"), "gates.0.state"), "review");
    assert_eq!(
        list(&client.get("/transcript?branch=other&visit=2"), "entries").len(),
        120,
        "a fork shows the work that it inherited"
    );
    client.post("/rewind", &format!(r#"{{"at":{gate}}}"#));
    assert_eq!(lines(&list(&client.get("/visits"), "rows"), &["state"]), ["draft"]);
}

#[test]
fn a_new_fact_is_pushed_without_the_log_being_read_again() {
    let project = Project::new();
    let run = project.run("office", &["--detach"]);
    let (_inspector, client) = project.inspect();
    let mut events = client.on(&run).events("/events");
    events.find(|run| text(run, "gates.0.prompt").contains("Lease")).unwrap();
    // Whoever reads this byte again finds the log damaged.
    let mut log = std::fs::OpenOptions::new().write(true).open(run.dir().join("log.jsonl")).unwrap();
    let gate = run.follow("main", None).unwrap().gates().remove(0);
    log.rewind().and_then(|()| log.write_all(b"!")).unwrap();
    assert!(run.follow("main", None).is_err());
    let resolution = format!("user-interactions/main/{}/resolution.json", gate.seq_id);
    run.store().put_new(&resolution, br#"{"event":"SIGNED"}"#).unwrap();
    run.store().append("user-interactions/.doorbell", b"\n").unwrap();
    events.find(|run| text(run, "gates.0.prompt").contains("Invoice")).unwrap();
}

#[test]
fn the_list_reads_no_log_again_however_many_runs_are_live() {
    let project = Project::new();
    let runs: Vec<_> = (0..34).map(|_| project.run("rollout", &["--detach"])).collect();
    let (_inspector, client) = project.inspect();
    let mut lists = client.events("api/events").map(|runs| lines(runs.as_array().unwrap(), &["state", "gates"]));
    lists.find(|rows| *rows == ["running [3]"; 34]).unwrap();
    for run in &runs {
        // Whoever reads this byte again finds the log damaged.
        std::fs::OpenOptions::new().write(true).open(run.dir().join("log.jsonl")).unwrap().write_all(b"!").unwrap();
    }
    runs.iter().for_each(|run| _ = run.stop().unwrap());
    assert_eq!(lines(client.get("api/runs").as_array().unwrap(), &["state", "gates"]), ["stopped [3]"; 34]);
}

#[test]
fn a_question_keeps_its_file_however_many_others_are_pinned() {
    let project = Project::new();
    let (_inspector, client) = project.inspect();
    let client = client.on(&project.run("proofs", &["pages=120", "--no-wait"]));
    for row in list(&client.get("/visits?state=each.read&limit=120"), "rows") {
        let gate = at(&client.get(&format!("/visit?visit={}", at(&row, "visit"))), "gate");
        assert_eq!(format!("Is {} right?", text(&gate, "pinned.0.path")), text(&gate, "prompt"));
    }
}

#[test]
fn of_a_large_output_only_the_end_is_shown_and_all_is_downloaded() {
    let project = Project::new();
    let (_inspector, client) = project.inspect();
    let client = client.on(&project.run("noisy", &["bytes=1000000"]));
    let query = format!("visit=2&file={}", text(&client.get("/visit?visit=2"), "files.0"));
    let read = |offset: u64| client.get(&format!("/output?{query}&offset={offset}"));
    assert_eq!(lines(&[read(0)], &["start", "end"]), [format!("{} 1000005", 1_000_005 - (64 << 10))]);
    assert!(text(&read(0), "text").ends_with("y\nlast\n"));
    assert_eq!([1_000_000, 1_000_005, u64::MAX].map(|offset| text(&read(offset), "text")), ["last\n", "", ""]);
    assert_eq!(client.send("GET", &format!("/download?{query}"), &[], "").body.len(), 1_000_005);
}

#[test]
fn any_fact_of_a_long_run_can_be_looked_at_in_any_order() {
    let project = Project::new();
    let (_inspector, client) = project.inspect();
    let client = client.on(&project.run("wide", &["items=2500"]));
    let run = project.runner().find("last").unwrap();
    assert!(client.get("").to_string().len() < 2000, "a snapshot does not grow with the run");
    for seq in [4900, 10, 4001, 4000, 4500, 3999] {
        let done = run.status("main", Some(seq)).unwrap().view.maps[0].done;
        assert_eq!(
            at(&state(&client, &format!("?at={seq}"), "each"), "items.done").as_u64().unwrap_or(0),
            done as u64,
            "at {seq}"
        );
    }
    let page = client.get("/items?state=each&offset=2498");
    assert_eq!(
        (text(&page, "total"), lines(&list(&page, "rows"), &["label"])),
        ("2500".into(), vec!["Chapter 2498".into(), "Chapter 2499".into()])
    );
    assert_eq!(text(&client.get("/items?state=each&search=CHAPTER+249"), "total"), "11");
    assert_eq!(list(&client.get("/facts?limit=5000"), "rows").len(), 1000);
}

#[test]
fn runs_that_wait_for_a_person_are_listed_first_and_a_damaged_one_says_why() {
    let (project, elsewhere) = (Project::new(), tempfile::tempdir().unwrap());
    let asking = project.run("office", &["--no-wait"]);
    let damaged = project.run("long", &["steps=1"]);
    project.run("wide", &["items=1", "--work-dir", elsewhere.path().to_str().unwrap()]);
    let (_inspector, client) = project.inspect();
    let listed = || lines(client.get("api/runs").as_array().unwrap(), &["chartId", "state", "inProject"]);
    assert_eq!(listed(), ["office stopped true", "wide complete false", "long complete true"]);
    std::fs::OpenOptions::new()
        .append(true)
        .open(damaged.dir().join("log.jsonl"))
        .unwrap()
        .write_all(b"nonsense\n")
        .unwrap();
    client.on(&asking).post("/rewind", r#"{"at":3}"#);
    assert_eq!(listed(), ["office stopped true", "wide complete false", "long damaged true"]);
    assert_eq!(text(&client.get("api/runs"), "0.gates"), "[]");
    assert!(text(&client.on(&damaged).events("/events").next().unwrap(), "error").contains("line"));
}
