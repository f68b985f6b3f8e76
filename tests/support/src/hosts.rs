//! A project with a home of its own, and the processes that a host would start in it.

use crate::eventually;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc::{Receiver, channel};
use tempfile::TempDir;

/// A chart that runs a script, asks a question, and runs another.
pub const ASK: &str = include_str!("ask.json");

/// A step that goes on until the file `go` is there.
pub const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.05; done";

pub fn args(before: &str, question: &str, after: &str) -> Value {
    json!({"before": before, "question": question, "after": after})
}

pub struct Project(TempDir, String);

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    pub fn new() -> Self {
        Self::with_store("files")
    }

    pub fn with_store(url: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap(), url.into());
        std::fs::create_dir_all(project.path("work/.hypercharts")).unwrap();
        project.write("work/.hypercharts/ask.json", ASK);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(crate::program("hyperchart"));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.path("home")).env("HYPERCHART_HOME", self.path("state"));
        command.env("HYPERCHART_STORE", &self.1).args(args).current_dir(self.path("work"));
        command
    }

    /// What a command that must succeed prints under `--json`.
    pub fn cli(&self, args: &[&str]) -> Value {
        let ran = self.command(args).arg("--json").output().unwrap();
        assert!(ran.status.success(), "{args:?}: {}", String::from_utf8_lossy(&ran.stderr));
        serde_json::from_slice(&ran.stdout).unwrap()
    }

    pub fn await_gate(&self, run: &str) -> u64 {
        eventually("a gate", || self.cli(&["status", run])["pending"][0]["gate"].as_u64())
    }

    pub fn await_state(&self, run: &str, state: &str) {
        eventually(state, || (self.cli(&["status", run])["state"] == state).then_some(()));
    }

    pub fn approve(&self, run: &str) {
        self.cli(&["respond", run, "YES", "--output", r#"{"count":1}"#]);
    }

    /// Starts a hook of the plugin, as Claude Code does.
    pub fn hook(&self, name: &str, session: &str, mut input: Value) -> Hook {
        (input["session_id"], input["cwd"]) = (session.into(), json!(self.path("work")));
        let mut command = self.command(&["host", "claude", name]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        write!(child.stdin.take().unwrap(), "{input}").unwrap();
        Hook(Some(child), self.path("state/conversations"))
    }

    /// The waiter that the end of a turn starts.
    pub fn turn_ends(&self, session: &str) -> Hook {
        self.hook("wait", session, json!({"hook_event_name": "Stop"}))
    }

    /// The waiter that a new process of the host starts.
    pub fn host_starts(&self, session: &str) -> Hook {
        self.hook("wait", session, json!({"hook_event_name": "SessionStart", "source": "resume"}))
    }

    pub fn greeting(&self, session: &str) -> String {
        let greeted = self.hook("greet", session, json!({"hook_event_name": "SessionStart"})).output();
        assert!(greeted.status.success());
        String::from_utf8(greeted.stdout).unwrap()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        for run in std::fs::read_dir(self.path("state/runs")).into_iter().flatten().flatten() {
            _ = self.command(&["stop"]).arg(run.path()).output();
        }
    }
}

/// Returns once a waiter has looked for news from start to end since this call, or else `is_over`.
pub fn await_looks(conversations: &Path, mut is_over: impl FnMut() -> bool) {
    let last_look = || {
        let conversations = std::fs::read_dir(conversations).into_iter().flatten().flatten();
        conversations.filter_map(|it| it.path().join(".looked").metadata().ok()?.modified().ok()).max()
    };
    // The first may be of a waiter that is being replaced.
    for _ in 0..3 {
        let before = last_look();
        eventually("a look for news", || last_look() != before || is_over());
    }
}

/// A hook's process, and the folder in which a waiter says that it has begun.
pub struct Hook(Option<Child>, PathBuf);

impl Hook {
    pub fn has_ended(&mut self) -> bool {
        self.0.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn output(mut self) -> Output {
        eventually("a hook to end", || self.has_ended().then_some(()));
        self.0.take().unwrap().wait_with_output().unwrap()
    }

    /// The notice with which it wakes the host.
    pub fn notice(self) -> String {
        let ended = self.output();
        let said = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(ended.status.code(), Some(2), "{said}");
        said
    }

    pub fn ends_in_silence(self) {
        let ended = self.output();
        assert_eq!((ended.status.code(), String::from_utf8_lossy(&ended.stderr).as_ref()), (Some(0), ""));
    }

    fn has_begun(&self) -> bool {
        let mut conversations = std::fs::read_dir(&self.1).into_iter().flatten().flatten();
        let pid = self.0.as_ref().unwrap().id().to_string();
        conversations.any(|it| std::fs::read_to_string(it.path().join(".waiter")).is_ok_and(|waiter| waiter == pid))
    }

    pub fn keeps_waiting(mut self) -> Self {
        eventually("the waiter to begin", || (self.has_begun() || self.has_ended()).then_some(()));
        let conversations = self.1.clone();
        await_looks(&conversations, || self.has_ended());
        if self.has_ended() {
            panic!("the waiter ended: {:?}", self.output());
        }
        self
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

/// The JSON lines of a notice.
pub fn facts(notice: &str) -> Vec<Value> {
    notice.lines().filter(|line| line.starts_with('{')).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A server that speaks JSON a line at a time.
pub struct Peer {
    pub child: Child,
    lines: Receiver<Value>,
    /// What has come and not been asked for.
    pub heard: Vec<Value>,
    pub last_id: u64,
}

impl Peer {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ((sender, lines), stdout) = (channel(), BufReader::new(child.stdout.take().unwrap()));
        let parsed = |line: String| serde_json::from_str(&line).unwrap();
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(parsed(line))));
        Self { child, lines, heard: Vec::new(), last_id: 0 }
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn find(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        self.heard.extend(self.lines.try_iter());
        self.heard.iter().position(is_wanted).map(|at| self.heard.remove(at))
    }

    pub fn expect(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually("a line", || self.find(&is_wanted))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// An MCP client, whose calls are signed as the plugin's hook signs them if it has a session.
pub struct Client {
    pub peer: Peer,
    session: Option<String>,
}

impl Client {
    pub fn new(project: &Project, session: Option<&str>) -> Self {
        let mut command = project.command(&["mcp"]);
        command.env("CLAUDE_CODE_SESSION_ID", "at-start");
        let mut client = Self { peer: Peer::start(command), session: session.map(Into::into) };
        let about = json!({"name": "test", "version": "1"});
        client.request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about}));
        client.peer.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.peer.last_id += 1;
        self.peer.send(json!({"jsonrpc": "2.0", "id": self.peer.last_id, "method": method, "params": params}));
        self.peer.last_id
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.peer.expect(|line| line["id"] == id)
    }

    pub fn begin_call(&mut self, tool: &str, mut params: Value) -> u64 {
        self.session.iter().for_each(|session| params["conversation"] = session.as_str().into());
        self.begin("tools/call", json!({"name": format!("hyperchart_{tool}"), "arguments": params}))
    }

    fn text(&mut self, id: u64, is_error: bool) -> String {
        let reply = self.peer.expect(|line| line["id"] == id);
        assert_eq!(reply["result"]["isError"], is_error, "{reply}");
        reply["result"]["content"][0]["text"].as_str().unwrap().into()
    }

    pub fn answer(&mut self, id: u64) -> Value {
        serde_json::from_str(&self.text(id, false)).unwrap()
    }

    pub fn call(&mut self, tool: &str, params: Value) -> Value {
        let id = self.begin_call(tool, params);
        self.answer(id)
    }

    /// The error of a call that must fail, which always says what to do next.
    pub fn refusal(&mut self, tool: &str, params: Value) -> String {
        let id = self.begin_call(tool, params);
        let text = self.text(id, true);
        assert!(text.split_once("\n\nNext: ").is_some_and(|(_, next)| !next.is_empty()), "{text}");
        text
    }

    /// Starts the chart `ask`, and gives the run's id.
    pub fn start(&mut self, args: Value) -> String {
        self.call("run", json!({"chartPath": "ask", "args": args}))["runId"].as_str().unwrap().into()
    }
}
