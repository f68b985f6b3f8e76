//! What a host can do without `hyperchart view`.

use crate::support::{Client, Project, at, cases, lines, list, text};
use hyperchart::Value;
use hyperchart_cli::inspector::*;
use hyperchart_runner::agents::{Entry, EntryKind, Transcript};
use hyperchart_runner::{Error, Runner};
use std::net::TcpListener;
use std::sync::Arc;

struct Elsewhere;

impl TranscriptReader for Elsewhere {
    fn read(&self, request: TranscriptRequest, limit: usize, _: Option<u64>) -> Result<Transcript, Error> {
        let text = format!("{limit} of {}", request.state);
        let entry = Entry {
            index: 0,
            time: 0,
            attempt: request.invoke,
            kind: EntryKind::Text,
            text,
            tool: None,
            shortened: false,
        };
        Ok(Transcript { entries: vec![entry], earlier: None })
    }
}

fn case(name: &str) -> hyperchart_runner::Run {
    Runner::in_dir("unused").find(cases().find(|case| case.ends_with(name)).unwrap().to_str().unwrap()).unwrap()
}

#[test]
fn at_every_record_of_every_case_the_open_visits_are_the_machines() {
    for dir in cases() {
        let run = Runner::in_dir("unused").find(dir.to_str().unwrap()).unwrap();
        let whole = at(&inspect_run(&run, &InspectOptions::default()).unwrap(), "run");
        let ranges = list(&whole, "history")
            .into_iter()
            .map(|range| at(&range, "0").as_u64().unwrap()..=at(&range, "1").as_u64().unwrap());
        let inspector = Inspector::open(Runner::in_dir("unused"), InspectorOptions::default()).unwrap();
        let client = Client::of(&inspector.run_url(&run)).on(&run);
        for seq in ranges.flatten().filter(|_| whole.get("warning").is_none()) {
            let mut shown = lines(&list(&client.get(&format!("?at={seq}")), "pending"), &["state"]);
            shown.sort();
            let pending: Vec<_> =
                run.status("main", Some(seq)).unwrap().view.pending.iter().map(|one| one.state.to_string()).collect();
            assert_eq!(shown, pending, "{} at {seq}", dir.display());
        }
    }
}

#[test]
fn history_shows_though_the_chart_has_changed() {
    let run = case("changed-renamed-event");
    let inspected = inspect_run(&run, &InspectOptions::default()).unwrap();
    assert!(text(&inspected, "run.warning").contains("does not fit"));
    let invokes = std::fs::read_to_string(run.dir().join("log.jsonl")).unwrap().matches(r#""kind":"invoke""#).count();
    assert_eq!(lines(&list(&inspected, "visits"), &["status"]), vec!["done"; invokes]);
}

#[test]
fn transcripts_are_read_only_on_request_and_by_the_hosts_reader() {
    let run = case("linear-results");
    assert_eq!(at(&inspect_run(&run, &InspectOptions::default()).unwrap(), "visits.0.transcript"), Value::Null);
    let asked =
        inspect_run(&run, &InspectOptions { transcripts: Some(Arc::new(Elsewhere)), ..InspectOptions::default() })
            .unwrap();
    let said = format!("120 of {}", text(&asked, "visits.0.state"));
    assert_eq!(text(&asked, "visits.0.transcript.entries.0.text"), said);

    let (inspector, client) = Project::new()
        .inspect_with(InspectorOptions { transcripts: Some(Arc::new(Elsewhere)), ..InspectorOptions::default() });
    inspector.run_url(&run);
    assert_eq!(
        text(&client.on(&run).get("/transcript?visit=2&entry=0"), "text").split_once(' ').unwrap().1,
        said.split_once(' ').unwrap().1
    );
}

#[test]
fn a_copy_of_a_run_is_not_taken_for_the_run() {
    let project = Project::new();
    let run = project.run("long", &["steps=1"]);
    std::fs::create_dir(project.path("copy")).unwrap();
    for name in ["meta.json", "chart.json", "log.jsonl"] {
        std::fs::copy(run.dir().join(name), project.path("copy").join(name)).unwrap();
    }
    let (inspector, _) = project.inspect();
    let copy = project.runner().find(project.path("copy").to_str().unwrap()).unwrap();
    assert_eq!(inspector.run_url(&copy), format!("{}%7E2", inspector.run_url(&run)));
    assert_eq!(inspector.run_url(&copy), inspector.run_url(&copy));
}

#[test]
fn a_taken_port_gives_way_to_a_free_one_and_closing_ends_every_stream() {
    let (project, taken) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = Some(taken.local_addr().unwrap().port());
    let (inspector, client) = project.inspect_with(InspectorOptions { port, ..InspectorOptions::default() });
    assert_ne!(client.host, taken.local_addr().unwrap().to_string());
    let mut events = client.events("api/events");
    assert_eq!(events.next().unwrap().to_string(), "[]");
    inspector.close();
    assert_eq!(events.next(), None);
}
