//! A project directory with runs of its own, and a client that can send any request to its inspector.

use hyperchart::Value;
use hyperchart_cli::inspector::{Inspector, InspectorOptions};
use hyperchart_runner::{Run, Runner};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use tempfile::TempDir;

const FIXTURE: &str = env!("CARGO_BIN_EXE_inspector-fixture");

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Project(TempDir);

impl Project {
    pub fn new() -> Self {
        // Beside the fixture, so that it can be linked.
        let project = Self(TempDir::new_in(Path::new(env!("CARGO_TARGET_TMPDIR")).canonicalize().unwrap()).unwrap());
        std::fs::create_dir(project.path(".hypercharts")).unwrap();
        for name in ["hyperchart", "journey", "office", "long", "wide", "noisy", "rollout", "proofs"] {
            std::fs::hard_link(FIXTURE, project.path(name)).unwrap();
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.path(program));
        command.current_dir(self.0.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HYPERCHART_HOME", self.path("home"));
        command
    }

    pub fn runner(&self) -> Runner {
        Runner::in_dir(self.path("home/runs")).with_command_line(self.path("hyperchart"))
    }

    /// Runs a chart until it ends, or for as long as `args` say.
    pub fn run(&self, chart: &str, args: &[&str]) -> Run {
        let ran = self.command(chart).args(["run", "--json"]).args(args).output().unwrap();
        let answer: Value = String::from_utf8_lossy(&ran.stdout).parse().unwrap();
        self.runner().find(&answer.get("runId").unwrap_or_else(|| panic!("{answer}")).to_text()).unwrap()
    }

    pub fn inspect(&self) -> (Inspector, Client) {
        self.inspect_with(InspectorOptions::default())
    }

    pub fn inspect_with(&self, options: InspectorOptions) -> (Inspector, Client) {
        let options = InspectorOptions { project: Some(self.path("")), ..options };
        let inspector = Inspector::open(self.runner(), options).unwrap();
        let client = Client::of(inspector.url());
        (inspector, client)
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.runner().runs_newest_first().into_iter().flatten().for_each(|run| _ = run.stop());
    }
}

#[derive(Clone)]
pub struct Client {
    pub host: String,
    pub token: String,
    /// What paths are relative to, under the token.
    base: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    fn json(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body.parse().unwrap()
    }
}

impl Client {
    pub fn of(url: &str) -> Self {
        let parts: Vec<_> = url.split('/').collect();
        Self { host: parts[2].into(), token: parts[3].into(), base: String::new() }
    }

    pub fn on(&self, run: &Run) -> Self {
        Self { base: format!("api/runs/{}", run.id()), ..self.clone() }
    }

    /// HTTP/1.0, so that a body is never chunked.
    fn start(&self, line: &str, headers: &[&str], body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        stream
            .write_all(format!("{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .unwrap();
        stream
    }

    /// Sends just what is given.
    pub fn raw(&self, line: &str, headers: &[&str], body: &str) -> Response {
        let mut text = String::new();
        self.start(line, headers, body).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Response { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn line(&self, method: &str, path: &str) -> String {
        format!("{method} /{}/{}{path}", self.token, self.base)
    }

    pub fn send(&self, method: &str, path: &str, headers: &[&str], body: &str) -> Response {
        self.raw(&self.line(method, path), &[&[format!("Host: {}", self.host).as_str()], headers].concat(), body)
    }

    pub fn status(&self, path: &str) -> u16 {
        self.send("GET", path, &[], "").status
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, &[], "").json()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: &str) -> Value {
        self.send("POST", path, &[], body).json()
    }

    /// The data of each event.
    pub fn events(&self, path: &str) -> impl Iterator<Item = Value> + use<> {
        let (stream, began) =
            (self.start(&self.line("GET", path), &[&format!("Host: {}", self.host)], ""), Instant::now());
        let lines =
            BufReader::new(stream).lines().map_while(Result::ok).take_while(move |_| began.elapsed() < PATIENCE);
        lines.filter_map(|line| line.strip_prefix("data: ")?.parse().ok())
    }

    /// The first snapshot of the run that has this text at this place.
    #[track_caller]
    pub fn until(&self, place: &str, wanted: &str) -> Value {
        self.events("/events").find(|run| text(run, place) == wanted).unwrap()
    }
}

/// The value at a dotted path; `null` if there is none.
pub fn at(value: &Value, place: &str) -> Value {
    let step = |value: &'_ Value, key: &str| {
        value.get(key).or_else(|| value.as_array()?.get(key.parse::<usize>().ok()?)).cloned()
    };
    place.split('.').try_fold(value.clone(), |value, key| step(&value, key)).unwrap_or_default()
}

pub fn text(value: &Value, place: &str) -> String {
    at(value, place).to_text()
}

pub fn list(value: &Value, place: &str) -> Vec<Value> {
    at(value, place).as_array().unwrap_or_default().to_vec()
}

/// Some fields of each row, as one line each.
pub fn lines(rows: &[Value], fields: &[&str]) -> Vec<String> {
    rows.iter().map(|row| fields.iter().map(|field| text(row, field)).collect::<Vec<_>>().join(" ")).collect()
}

/// The runs of the conformance cases, which TypeScript Hyperchart wrote.
pub fn cases() -> impl Iterator<Item = PathBuf> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../conformance")).unwrap();
    folder.map(|entry| entry.unwrap().path()).filter(|case| case.join("log.jsonl").is_file())
}
