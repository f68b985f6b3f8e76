//! The ways in, each timed from nothing to its first answer.

use crate::charts::Workload;
use hyperchart::Value;
use hyperchart_runner::store::PostgresStore;
use hyperchart_runner::{Options, Patience, Runner, Session};
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Instant;
use tempfile::TempDir;
use wait4::Wait4;

/// Makes this program a chart's own.
pub const CHART: &str = "BENCH_CHART";

/// Seconds, and the peak of memory in MB if a process of its own did the work.
pub type Cost = (f64, Option<f64>);

/// An empty store, and a directory in which its runs work.
pub struct Home {
    dir: TempDir,
    store: String,
    pub runner: Runner,
}

impl Drop for Home {
    fn drop(&mut self) {
        self.empty();
    }
}

impl Home {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().expect("a scratch directory");
        let (store, runner) = match std::env::var("HYPERCHART_STORE").ok().filter(|url| url.contains("://")) {
            None => ("files".into(), Runner::in_dir(dir.path().join("runs"))),
            Some(url) => {
                let url = format!("{url}{}schema=hyperchart_growth", if url.contains('?') { '&' } else { '?' });
                let store = PostgresStore::connect(&url, &dir.path().join("postgres")).expect("a store");
                (url, Runner::with_store(Arc::new(store)))
            }
        };
        let home = Self { dir, store, runner };
        home.empty();
        home
    }

    fn empty(&self) {
        if self.store != "files" {
            self.runner.runs_newest_first().expect("a list").for_each(|run| run.store().delete().expect("a deletion"));
        }
    }

    fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(line.split(' ')).current_dir(&self.dir);
        command.env("HYPERCHART_HOME", self.dir.path()).env("HYPERCHART_STORE", &self.store);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    fn cli(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_hyperchart"), line)
    }

    pub fn last_run(&self) -> String {
        let status = self.cli("status last --at 1 --json").stdout(Stdio::piped()).output().expect("a process");
        let status: serde_json::Value = serde_json::from_slice(&status.stdout).expect("JSON");
        status["runId"].as_str().expect("an id").into()
    }

    pub fn library(&self, workload: &Workload, n: u64, runtime: &tokio::runtime::Runtime) -> Cost {
        let began = Instant::now();
        let options =
            Options { work_dir: Some(self.dir.path().into()), patience: Patience::LeaveAtGates, ..Options::default() };
        let args = [("n", Value::from(n))].into_iter().collect();
        let session = Session::create(&self.runner, &(workload.chart)(), &args, options).expect("a run");
        runtime.block_on(session.drive(runtime.handle()).expect("an engine").wait()).expect("an ending");
        (began.elapsed().as_secs_f64(), None)
    }

    pub fn program(&self, workload: &Workload, line: &str) -> Cost {
        to_exit(self.command(std::env::current_exe().expect("this program"), line).env(CHART, workload.name))
    }

    pub fn hyperchart(&self, line: &str) -> Cost {
        to_exit(&mut self.cli(line))
    }

    pub fn mcp(&self, tool: &str, arguments: serde_json::Value) -> Cost {
        let client = json!({"name": "bench", "version": "0"});
        let messages = [
            json!({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}}),
            json!({"method": "notifications/initialized"}),
            json!({"id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
        ];
        serve(self.cli("mcp").stdin(Stdio::piped()), |server| {
            for mut message in messages {
                message["jsonrpc"] = "2.0".into();
                writeln!(server.stdin.as_mut().expect("a pipe"), "{message}").expect("a request");
            }
            let answer = line(server, 1);
            assert!(answer.contains("\"result\"") && !answer.contains("\"isError\":true"), "{answer}");
        })
    }

    pub fn inspector(&self, path: &str) -> Cost {
        serve(&mut self.cli("view --no-open"), |server| {
            let url = line(server, 0);
            let mut parts = url.trim_start_matches("http://").split('/');
            let (host, token) = parts.next().zip(parts.next()).expect("a URL with a token");
            let (mut stream, mut answer) = (std::net::TcpStream::connect(host).expect("a server"), String::new());
            let request = format!("GET /{token}/api/{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
            stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut answer)).expect("an answer");
            assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        })
    }
}

fn line(server: &mut Child, number: usize) -> String {
    BufReader::new(server.stdout.as_mut().expect("a pipe")).lines().nth(number).expect("a line").expect("text")
}

fn megabytes(ended: &wait4::ResUse) -> Option<f64> {
    Some(ended.rusage.maxrss as f64 / f64::from(1 << 20))
}

fn to_exit(command: &mut Command) -> Cost {
    let began = Instant::now();
    let ended = command.spawn().and_then(|mut child| child.wait4()).expect("a process");
    // 3 is a run that waits for a person.
    assert!(matches!(ended.status.code(), Some(0 | 3)), "{command:?} ended with {}", ended.status);
    (began.elapsed().as_secs_f64(), megabytes(&ended))
}

#[allow(clippy::zombie_processes, reason = "`wait4` collects it")]
fn serve(command: &mut Command, ask: impl FnOnce(&mut Child)) -> Cost {
    let began = Instant::now();
    let mut server = command.stdout(Stdio::piped()).spawn().expect("a server");
    ask(&mut server);
    let seconds = began.elapsed().as_secs_f64();
    (seconds, megabytes(&server.kill().and_then(|()| server.wait4()).expect("its end")))
}
