//! A directory to run commands in, with a home for runs of its own.

use hyperchart::Chart;
use hyperchart_runner::Runnable;
use rustix::process::{Pid, Signal};
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;
use test_support::eventually;

pub const HYPERCHART: &str = env!("CARGO_BIN_EXE_runs-fixture");

/// Only a test that is failing waits this long.
pub use test_support::PATIENCE;

hyperchart::chart! {
    /// Runs a line of shell.
    pub chart Shell(code: String) {
        script work { run: ["sh", "-c", code], on DONE => done }
        final done { notify: "All done." }
    }
}

/// Shell that says who it is, and then waits until the file `go` exists.
pub const HOLD: &str = "echo $$ >> pids; until test -e go; do sleep 0.02; done";

pub struct Sandbox(TempDir);

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A command that is still running. Dropping it kills it.
pub struct Running {
    child: Child,
    output: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        // Beside the fixture, so that it can be linked.
        Self(TempDir::new_in(Path::new(env!("CARGO_TARGET_TMPDIR")).canonicalize().unwrap()).unwrap())
    }

    /// A sandbox that holds `C` as `chart.json`.
    pub fn of<C: Chart>() -> Self {
        let sandbox = Self::new();
        sandbox.describe::<C>("chart.json");
        sandbox
    }

    /// Runs `code` as a chart's one script, in `run`.
    pub fn shell(code: &str) -> (Self, Running) {
        let sandbox = Self::of::<Shell>();
        let running = sandbox.spawn(&["run", "chart.json", "--run-dir=run", "--json", &format!("code={code}")]);
        (sandbox, running)
    }

    pub fn describe<C: Chart>(&self, name: &str) {
        self.write(name, format!("{:#}", Runnable::of::<C>().describe()));
    }

    /// Makes `./name` the program of one of the fixture's charts.
    pub fn build(&self, name: &str, chart: &str) {
        if !self.has(name) {
            fs::hard_link(HYPERCHART, self.path(name)).unwrap();
        }
        self.write(&format!("{name}.chart"), chart);
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    #[track_caller]
    pub fn read_json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A file's lines; none if it is not there.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    /// The records in the log of `run`.
    pub fn records(&self) -> Vec<Value> {
        records(&self.read("run/log.jsonl"))
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env("HYPERCHART_HOME", self.path("home")).env_remove("HYPERCHART_STORE");
        command
    }

    /// Starts `hyperchart`, or the program that the first word names as `./name`.
    pub fn spawn(&self, words: &[&str]) -> Running {
        match words.first().and_then(|word| word.strip_prefix("./")) {
            Some(program) => Running::start(self.command(self.path(program)).args(&words[1..])),
            None => Running::start(self.command(HYPERCHART).args(words)),
        }
    }

    /// Starts a command line whose words have no spaces.
    pub fn start(&self, line: &str) -> Running {
        self.spawn(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).wait()
    }

    /// Runs a command with `--json`, and gives its answer.
    #[track_caller]
    pub fn json(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --json")).exits(code).json()
    }

    pub fn status(&self) -> Value {
        self.json("status run", 0)
    }

    /// Waits until `run` has a status for which `holds`.
    #[track_caller]
    pub fn await_status(&self, holds: impl Fn(&Value) -> bool) -> Value {
        eventually("a status", || {
            Some(self.run("status run --json").json()).filter(|view| view["at"].is_u64() && holds(view))
        })
    }

    /// Waits until `count` gates are open, and gives each one's state and number.
    #[track_caller]
    pub fn await_gates(&self, count: usize) -> Vec<(String, u64)> {
        gates(&self.await_status(|view| gates(view).len() == count))
    }

    #[track_caller]
    pub fn await_lines(&self, name: &str, count: usize) -> Vec<String> {
        eventually("more lines", || Some(self.lines(name)).filter(|lines| lines.len() >= count))
    }

    /// Waits until the background runner of `run` has said its last word.
    #[track_caller]
    pub fn await_runner(&self, state: &str) {
        eventually("the runner's state", || self.read_json("run/status.json")["state"] == state);
    }

    /// The processes that scripts have listed in `pids`, and that are alive.
    pub fn survivors(&self) -> Vec<String> {
        self.lines("pids").into_iter().filter(|pid| is_alive(pid)).collect()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let runner = hyperchart_runner::Runner::in_dir(self.path("home/runs"));
        runner.runs_newest_first().into_iter().flatten().for_each(|run| _ = run.stop());
    }
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| fs::File::create(output.path().join(name)).unwrap());
        Self { child: command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGKILL, unless it has ended.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn printed(&self, stream: &str) -> String {
        fs::read_to_string(self.output.path().join(stream)).unwrap()
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        let code = eventually("the program to end", || self.child.try_wait().unwrap()).code();
        Ran { code, stdout: self.printed("stdout"), stderr: self.printed("stderr") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{:.2000}\n{:.4000}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stderr holds each of `parts`.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        assert_holds(&self.stderr, parts);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The words of the command that stderr suggests last, without the program.
    pub fn advice(&self) -> &str {
        let line = self.stderr.lines().rfind(|line| line.starts_with("  try:") || line.starts_with("  next:")).unwrap();
        line.split_once(':').unwrap().1.trim().split_once(' ').unwrap().1
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text:.4000}");
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn records(log: &str) -> Vec<Value> {
    json_lines(log).iter().flat_map(|line| line["records"].as_array().cloned().unwrap_or_default()).collect()
}

/// The states of the records of one kind, in order.
pub fn states_with(records: &[Value], kind: &str) -> Vec<String> {
    records.iter().filter(|record| record["kind"] == kind).map(|record| text(&record["actionUid"]["state"])).collect()
}

pub fn gates(view: &Value) -> Vec<(String, u64)> {
    let pending = view["pending"].as_array().unwrap().iter();
    pending.filter_map(|action| Some((text(&action["state"]), action["gate"].as_u64()?))).collect()
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

/// A process that has ended but was never collected, as happens in containers, is not alive.
pub fn is_alive(pid: &str) -> bool {
    let exists = rustix::process::test_kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap()).is_ok();
    exists && !fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| stat.contains(") Z "))
}
