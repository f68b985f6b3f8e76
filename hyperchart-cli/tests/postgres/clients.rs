//! The inspector and the MCP tools, on a machine that has nothing but the store's URL.

use crate::support::*;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdout, Command, Stdio};

fn serve(machine: &Machine, args: &[&str]) -> (Process, Lines<BufReader<ChildStdout>>) {
    let mut command = machine.command("hyperchart", &[args, &["--store", &machine.url]].concat());
    command.env_remove("HYPERCHART_STORE").stdin(Stdio::piped());
    let mut server = machine.spawn_with(command, Stdio::piped());
    let lines = BufReader::new(server.child.stdout.take().unwrap()).lines();
    (server, lines)
}

pub struct Inspector {
    url: String,
    _server: (Process, Lines<BufReader<ChildStdout>>),
}

impl Inspector {
    pub fn start(machine: &Machine) -> Self {
        let mut server = serve(machine, &["view", "--no-open"]);
        Self { url: server.1.next().unwrap().unwrap(), _server: server }
    }

    pub fn runs(&self, path: &str) -> String {
        let url = format!("{}/api/runs{path}", self.url.trim_end_matches('/'));
        printed(&Command::new("curl").args(["-sf", &url]).output().unwrap())
    }
}

/// Starts an MCP server, and gives the way to call a tool with the fields of its arguments.
pub fn mcp(machine: &Machine) -> impl FnMut(&str, String) -> String + use<> {
    let ((mcp, mut lines), mut id) = (serve(machine, &["mcp"]), 0);
    let mut ask = move |method: &str, params: &str| {
        let send =
            |fields: &str| writeln!(mcp.child.stdin.as_ref().unwrap(), r#"{{"jsonrpc":"2.0",{fields}}}"#).unwrap();
        id += 1;
        send(&format!(r#""id":{id},"method":"{method}","params":{params}"#));
        let answer = lines.by_ref().map_while(Result::ok).find(|line| line.contains(&format!(r#""id":{id}"#))).unwrap();
        if method == "initialize" {
            send(r#""method":"notifications/initialized""#);
        }
        assert!(!answer.contains(r#""isError":true"#) && !answer.contains(&password()), "{answer}");
        answer
    };
    ask("initialize", r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}"#);
    move |tool, arguments| ask("tools/call", &format!(r#"{{"name":"hyperchart_{tool}","arguments":{{{arguments}}}}}"#))
}

#[test]
fn the_inspector_shows_what_a_run_waits_for() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let inspector = Inspector::start(&desk);
    assert!(inspector.runs("").contains(r#""for":"worker""#), "{}", inspector.runs(""));
    run.stop().unwrap();
    assert!(inspector.runs("").contains(r#""state":"stopped""#));

    run.resume_in_background(&Default::default()).unwrap();
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    assert!(inspector.runs("").contains(r#""for":"person""#));
    assert!(inspector.runs(&format!("/{}", run.id())).contains("Publish?"));
}

#[test]
fn an_mcp_client_reads_a_gate_and_answers_it() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    let mut call = mcp(&desk);
    let seen = call("run_inspect", format!(r#""runDir":"{}""#, run.id()));
    assert!(seen.contains("Publish?"), "{seen}");
    let answer = r#""event":"APPROVE","output":{"copies":1}"#;
    call("respond", format!(r#""runId":"{}","seqId":{},{answer}"#, run.id(), run.summary().gates[0]));
    asks(&run, "sign");
}
