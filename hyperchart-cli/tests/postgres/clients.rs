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

#[test]
fn the_inspector_shows_what_a_run_waits_for() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let (_inspector, mut lines) = serve(&desk, &["view", "--no-open"]);
    let url = lines.next().unwrap().unwrap();
    let get = |path: &str| {
        let url = format!("{}/api/runs{path}", url.trim_end_matches('/'));
        printed(&Command::new("curl").args(["-sf", &url]).output().unwrap())
    };
    assert!(get("").contains(r#""for":"worker""#), "{}", get(""));
    run.stop().unwrap();
    assert!(get("").contains(r#""state":"stopped""#));

    run.resume_in_background(&Default::default()).unwrap();
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    assert!(get("").contains(r#""for":"person""#) && get(&format!("/{}", run.id())).contains("Publish?"));
}

#[test]
fn an_mcp_client_reads_a_gate_and_answers_it() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    let (mcp, mut lines) = serve(&desk, &["mcp"]);
    let send = |fields: &str| writeln!(mcp.child.stdin.as_ref().unwrap(), r#"{{"jsonrpc":"2.0",{fields}}}"#).unwrap();
    let mut ask = |id: u8, method: &str, params: &str| {
        send(&format!(r#""id":{id},"method":"{method}","params":{params}"#));
        lines.by_ref().map_while(Result::ok).find(|line| line.contains(&format!(r#""id":{id}"#))).unwrap()
    };
    ask(
        1,
        "initialize",
        r#"{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}"#,
    );
    send(r#""method":"notifications/initialized""#);
    let mut call = |id, tool: &str, arguments: String| {
        ask(id, "tools/call", &format!(r#"{{"name":"hyperchart_{tool}","arguments":{{{arguments}}}}}"#))
    };
    let seen = call(2, "run_inspect", format!(r#""runDir":"{}""#, run.id()));
    assert!(seen.contains("Publish?"), "{seen}");
    let answer = r#""event":"APPROVE","output":{"copies":1}"#;
    let taken = call(3, "respond", format!(r#""runId":"{}","seqId":{},{answer}"#, run.id(), run.summary().gates[0]));
    assert!(!taken.contains(r#""isError":true"#) && !taken.contains(&password()), "{taken}");
    asks(&run, "sign");
}
