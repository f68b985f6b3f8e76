//! A scratch project and home directory, and the fixture program run in them.

pub mod probe;

use hyperchart::log::{Fact, MAIN, Usage};
use hyperchart_runner::agents::{Entry, EntryKind, SessionProgress};
use hyperchart_runner::{Run, Runner};
use serde_json::Value;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use test_support::eventually;

pub fn fixture() -> PathBuf {
    test_support::program("agent-fixture")
}

pub struct Project {
    pub program: PathBuf,
    /// What comes before each command's own arguments.
    pub first_args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Who runs the program, if not the user of the tests.
    pub user: Option<u32>,
    root: tempfile::TempDir,
}

/// A program that is killed if its test fails.
pub struct Running(pub Option<Child>);

impl Running {
    pub fn exits(mut self, code: i32) -> Said {
        let Output { status, stdout, stderr } = self.0.take().unwrap().wait_with_output().unwrap();
        let said = Said { out: String::from_utf8(stdout).unwrap(), err: String::from_utf8(stderr).unwrap() };
        assert_eq!(status.code(), Some(code), "{}\n{}", said.out, said.err);
        said
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.as_mut().map(|child| child.kill().and_then(|()| child.wait()));
    }
}

pub struct Said {
    pub out: String,
    pub err: String,
}

impl Said {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// The whole lines of a file that may still be growing.
pub fn json_lines(file: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.lines().flat_map(serde_json::from_str).collect()
}

impl Project {
    pub fn new(chart: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let mut project = Self { program: fixture(), first_args: Vec::new(), env: Vec::new(), user: None, root };
        std::fs::create_dir_all(project.path("home/work")).unwrap();
        project.set("CHART", chart);
        project.set("HOME", project.path("home").display());
        project.set("HYPERCHART_HOME", project.path("state").display());
        project
    }

    pub fn set(&mut self, variable: &str, value: impl ToString) {
        self.env.push((variable.into(), value.to_string()));
    }

    /// The working directory is `home/work`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(path)
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
    }

    /// What shell code prints in the working directory. It must succeed.
    #[track_caller]
    pub fn sh(&self, code: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", code]).current_dir(self.path("home/work")).envs(self.env.iter().cloned());
        let ran = shell.env("LC_ALL", "C").output().unwrap();
        assert!(ran.status.success(), "{code}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    /// Makes the working directory a repository, whose one commit has `files` and whatever was there.
    pub fn commit(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| self.write(&format!("home/work/{path}"), text));
        self.sh("git init -q; git config user.name Dev; git config user.email dev@example.com; git add -A; git commit -q --allow-empty -m first");
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).expect(path)
    }

    pub fn write_program(&self, path: &str, script: &str) {
        self.write(path, script);
        std::fs::set_permissions(self.path(path), std::fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Puts a script first in `PATH`.
    pub fn program(&mut self, name: &str, script: &str) {
        self.write_program(&format!("bin/{name}"), script);
        let own = self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.clone());
        self.set("PATH", format!("{}:{}", self.path("bin").display(), own.unwrap_or(std::env::var("PATH").unwrap())));
    }

    pub fn start(&self, args: &[&str]) -> Running {
        let mut command = Command::new(&self.program);
        if let Some(user) = self.user {
            std::os::unix::process::CommandExt::uid(&mut command, user);
            std::os::unix::process::CommandExt::gid(&mut command, user);
        }
        command.args(&self.first_args).args(args).current_dir(self.path("home/work"));
        command.env_remove("CLAUDE_CONFIG_DIR").env_remove("HYPERCHART_STORE").envs(self.env.iter().cloned());
        Running(Some(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn exits(&self, code: i32, args: &[&str]) -> Said {
        self.start(args).exits(code)
    }

    pub fn run(&self) -> Run {
        eventually("a run began", || Runner::in_dir(self.path("state/runs")).find("last").ok())
    }

    pub fn facts(&self) -> Vec<Fact> {
        let (mut log, mut facts) = (self.run().log(), Vec::new());
        log.refresh(|line| facts.extend(line.records().iter().map(|record| record.fact.clone()))).unwrap();
        facts
    }

    /// What the whole log has spent.
    pub fn spent(&self) -> Usage {
        let mut total = Usage::default();
        for fact in self.facts() {
            if let Fact::Usage { usage, .. } = fact {
                total += usage;
            }
        }
        total
    }

    /// How often an action has had to wait.
    pub fn waits(&self) -> usize {
        self.facts().iter().filter(|fact| matches!(fact, Fact::RetryScheduled { parked: true, .. })).count()
    }

    /// The transcript of the last visit to `state`.
    pub fn transcript(&self, state: &str) -> Vec<Entry> {
        let sessions = self.run().progress().unwrap().sessions.into_values();
        let of_state = sessions.filter(|session| session.state.as_str() == state && session.branch_id == MAIN);
        let invoke = of_state.map(|session| session.invoke_seq_id).max().unwrap();
        self.run().transcript(MAIN, &state.into(), invoke, 1000, None).unwrap().entries
    }

    /// The results of the calls of `tool` in the state `work`, and whether each is an error.
    pub fn results(&self, tool: &str) -> Vec<(String, bool)> {
        let calls = self.transcript("work").into_iter().filter_map(|entry| entry.tool);
        calls.filter(|call| call.name.eq_ignore_ascii_case(tool)).map(|it| (it.result.unwrap(), it.is_error)).collect()
    }

    /// All the text of one kind in the state `work`.
    pub fn text(&self, kind: EntryKind) -> String {
        self.transcript("work").into_iter().filter(|it| it.kind == kind).map(|it| it.text + "\n").collect()
    }

    /// Waits until `count` agents are in a tool call.
    pub fn in_tools(&self, count: usize) -> Vec<SessionProgress> {
        eventually("the agents called their tools", || {
            let progress = self.run().progress().unwrap();
            let busy: Vec<_> = progress.live().filter(|session| session.current_tool.is_some()).cloned().collect();
            (busy.len() >= count).then_some(busy)
        })
    }

    /// Fails if `secret` is in any of the run's files.
    pub fn assert_run_lacks(&self, secret: &str) {
        let found = Command::new("grep").args(["-rlF", secret]).arg(self.run().dir()).output().unwrap();
        assert_eq!((String::from_utf8_lossy(&found.stdout).as_ref(), found.status.code()), ("", Some(1)));
    }
}

/// The argument that gives a map `count` items.
pub fn items(count: usize) -> String {
    format!("items={}", Value::from_iter((0..count).map(|item| item.to_string())))
}
