//! Spans, as a collector receives them.

use crate::http::MockServer;
use crate::support::*;

fn collector() -> MockServer {
    MockServer::start(|_| String::new())
}

/// What has been sent since the last call.
fn spans_sent(collector: &MockServer) -> String {
    let requests = collector.take_requests();
    assert!(requests.iter().all(|request| request.starts_with("POST /v1/traces HTTP/1.1")), "{requests:?}");
    requests.concat()
}

#[test]
fn live_work_has_spans_and_replay_has_none() {
    let (machine, collector) = (Cluster::new().machine(), collector());
    let exported = |args: &[&str]| {
        machine.command("review", args).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).output().unwrap();
        let sent = spans_sent(&collector);
        // A span's name is field 5 of its message, after its length.
        let states: Vec<_> = ["draft", "publish"].into_iter().filter(|state| sent.contains(state)).collect();
        (sent.matches("*\x03run").count(), sent.matches("*\x06action").count(), states)
    };
    assert_eq!(exported(&["--no-wait"]), (1, 1, vec!["draft"]));
    assert_eq!(exported(&["status", "last"]), (0, 0, vec![]));
    assert_eq!(exported(&[&["respond", "last", "--no-resume"][..], &APPROVE].concat()), (0, 0, vec![]));
    assert_eq!(exported(&["resume", "last", "--no-wait"]), (1, 1, vec!["publish"]));
}

/// Runs a chart with these variables. Gives what the collector got, and what the program said.
fn run_with(variables: &[(&str, &str)]) -> (String, String) {
    let (machine, collector) = (Cluster::new().machine(), collector());
    let mut command = machine.command("shell", &["command=true"]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    for (name, value) in variables {
        command.env(format!("OTEL_{name}"), value.replace("ADDRESS", collector.url.trim_start_matches("http://")));
    }
    let said = succeeds(&mut command);
    (spans_sent(&collector), said)
}

#[test]
fn the_standard_variables_name_the_service_and_choose_the_exporter() {
    let attributes = ("RESOURCE_ATTRIBUTES", "service.name=night%20shift, team=tools");
    for (variables, wanted) in [
        (&[][..], "service.name\x12\x0c\n\nhyperchart"),
        (&[attributes], "night shift"),
        (&[attributes, ("SERVICE_NAME", "day shift")], "day shift"),
        (&[attributes, ("TRACES_EXPORTER", "otlp")], "tools"),
        (&[("EXPORTER_OTLP_PROTOCOL", "grpc"), ("EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf")], "action"),
    ] {
        let (sent, said) = run_with(variables);
        assert!(sent.contains(wanted) && !said.contains("note:"), "{variables:?}: {sent:?} {said}");
    }
    for off in [("TRACES_EXPORTER", "none"), ("SDK_DISABLED", "TRUE")] {
        let (sent, said) = run_with(&[off, ("EXPORTER_OTLP_PROTOCOL", "grpc")]);
        assert!(sent.is_empty() && !said.contains("note:"), "{off:?}: {said}");
    }
}

#[test]
fn a_setting_that_cannot_be_honoured_is_named_and_nothing_is_sent() {
    let encrypted = ("EXPORTER_OTLP_ENDPOINT", "https://ADDRESS");
    for variables in [
        &[("EXPORTER_OTLP_PROTOCOL", "grpc")][..],
        &[("EXPORTER_OTLP_TRACES_PROTOCOL", "http/json")],
        &[("TRACES_EXPORTER", "zipkin")],
        &[("EXPORTER_OTLP_ENDPOINT", "ADDRESS")],
        &[("EXPORTER_OTLP_CERTIFICATE", "ca.pem"), encrypted],
        &[("EXPORTER_OTLP_CLIENT_KEY", "client.key"), encrypted],
    ] {
        let (sent, said) = run_with(variables);
        assert!(
            sent.is_empty() && said.contains(&format!("no spans are exported: OTEL_{} ", variables[0].0)),
            "{said}"
        );
    }
}

#[test]
fn a_collector_that_hangs_up_is_mentioned_and_fails_nothing() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let (_, said) = run_with(&[("EXPORTER_OTLP_ENDPOINT", &endpoint)]);
    assert!(said.contains("the collector did not take"), "{said}");
}

#[test]
fn a_map_items_key_is_in_no_span() {
    let (machine, collector) = (Cluster::new().machine(), collector());
    let chart = r#"{"id": "each", "initial": "all", "states": {
        "all": {"kind": "map", "over": {"kind": "arg", "name": "people"}, "initial": "greet", "onDone": "done"},
        "all.greet": {"kind": "state", "action": {"kind": "script", "command": "true"}, "transitions": {"DONE": "done"}},
        "all.done": {"kind": "final"}, "done": {"kind": "final"}},
        "args": {"people": {"default": {"somebody": 1}}}}"#;
    std::fs::write(machine.work_dir().join("chart.json"), chart).unwrap();
    succeeds(machine.command("hyperchart", &["run", "chart.json"]).env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url));
    let sent = spans_sent(&collector);
    assert!(sent.contains("all.greet") && !sent.contains("somebody"), "{sent:?}");
}

#[test]
fn the_collectors_token_is_sent_to_it_and_kept_out_of_the_run() {
    let (cluster, collector) = (Cluster::new(), collector());
    let machine = cluster.machine();
    let mut command = machine.command("shell", &["command=echo $OTEL_EXPORTER_OTLP_HEADERS"]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).env("OTEL_EXPORTER_OTLP_HEADERS", "key=0123456789ab");
    succeeds(&mut command);
    assert!(spans_sent(&collector).contains("key: 0123456789ab"));
    let output = documents(&cluster.runner().find("last").unwrap(), "sessions/").remove(0).1;
    assert_eq!(output, b"[OTEL_EXPORTER_OTLP_HEADERS]\n");
}
