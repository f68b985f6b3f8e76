//! A git repository to run charts in. The run and its chart are beside it.

use crate::sandbox::*;
use hyperchart::Chart;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What every command is given as RUN.
pub const RUN: &str = "RUN";

/// Each file under a folder, without any `.git`: its kind and its bytes.
pub type Files = BTreeMap<PathBuf, (&'static str, Escaped)>;

#[derive(Clone, PartialEq, Eq)]
pub struct Escaped(pub Vec<u8>);

impl std::fmt::Debug for Escaped {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "\"{}\"", self.0[..self.0.len().min(200)].escape_ascii())
    }
}

pub struct Repo {
    pub sandbox: Sandbox,
    /// Where commands are run, counted from the sandbox.
    pub dir: String,
    pub env: Vec<(String, String)>,
}

pub fn files_in(top: &Path) -> Files {
    let (mut files, mut folders) = (Files::new(), vec![top.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with(".git"))
        {
            let found = path.symlink_metadata().unwrap();
            let (kind, bytes) = match () {
                () if found.is_dir() => {
                    folders.push(path);
                    continue;
                }
                () if found.is_symlink() => ("link", path.read_link().unwrap().into_os_string().into_encoded_bytes()),
                () if found.permissions().mode() & 0o100 != 0 => ("executable", fs::read(&path).unwrap()),
                () => ("file", fs::read(&path).unwrap()),
            };
            files.insert(path.strip_prefix(top).unwrap().into(), (kind, Escaped(bytes)));
        }
    }
    files
}

impl Repo {
    /// A folder that is no repository yet, and the chart `C`.
    pub fn bare<C: Chart>() -> Self {
        let sandbox = Sandbox::of::<C>();
        fs::create_dir(sandbox.path("repo")).unwrap();
        sandbox.write("gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n");
        Self { sandbox, dir: "repo".into(), env: Vec::new() }
    }

    /// A repository whose one commit has `a`, `b`, `list` with nine lines, `tests/t`, and a rule that ignores `out`.
    pub fn of<C: Chart>() -> Self {
        let repo = Self::bare::<C>();
        repo.sh(
            "git init -q; mkdir tests; echo a > a; echo b > b; seq 9 > list; echo t > tests/t; echo /out > .gitignore",
        );
        repo.sh("git add -A; git commit -qm first");
        repo
    }

    /// Changes the chart's JSON.
    pub fn edit_chart(&self, edit: impl FnOnce(&mut Value)) {
        let mut chart = self.sandbox.read_json("chart.json");
        edit(&mut chart);
        self.sandbox.write("chart.json", chart.to_string());
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox.path(&self.dir).join(name)
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    pub fn files(&self) -> Files {
        files_in(&self.sandbox.path("repo"))
    }

    /// All that is in `.git`.
    pub fn git_files(&self) -> Files {
        files_in(&self.sandbox.path("repo/.git"))
    }

    /// Steps find the sandbox as `$BOX`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(program);
        let root = self.sandbox.path("");
        command.current_dir(self.path("")).env("BOX", &root).env("GIT_CEILING_DIRECTORIES", &root);
        command
            .env("GIT_CONFIG_GLOBAL", root.join("gitconfig"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("XDG_CONFIG_HOME", &root);
        command.env_remove("CARGO_TARGET_DIR").env_remove("EMAIL").envs(self.env.iter().cloned());
        command
    }

    /// Runs shell code that must succeed, and gives what it printed.
    #[track_caller]
    pub fn sh(&self, code: &str) -> String {
        let ran = self.command("sh").args(["-ec", code]).output().unwrap();
        assert!(ran.status.success(), "{code}: {}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8_lossy(&ran.stdout).trim_end().into()
    }

    /// A command line whose words have no spaces.
    pub fn hyperchart(&self, line: &str) -> Command {
        let mut command = self.command(HYPERCHART);
        command
            .args(line.split_whitespace().map(|word| if word == RUN { self.sandbox.path("run") } else { word.into() }));
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(&mut self.hyperchart(line))
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).wait()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.run(&format!("{line} --json")).exits(0).json()
    }

    /// Starts the chart, which leaves at a gate.
    pub fn begin(&self, args: Value, options: &str) -> Running {
        self.sandbox.write("args.json", args.to_string());
        let mut command = self.hyperchart(&format!("run --no-wait --run-dir RUN {options}"));
        Running::start(command.arg(self.sandbox.path("chart.json")).arg("--args").arg(self.sandbox.path("args.json")))
    }

    /// Runs a chart of two scripts up to the gate after the first.
    #[track_caller]
    pub fn first_step(&self, one: &str, two: &str) -> Ran {
        self.begin(json!({"one": one, "two": two}), "").wait().exits(3)
    }

    /// Answers the open gate, and goes on until the run exits with `code`.
    #[track_caller]
    pub fn answer(&self, event: &str, code: i32) -> Ran {
        let gate = gates(&self.json("status RUN"))[0].1;
        self.run(&format!("respond RUN {event} --gate {gate} --branch main --no-resume")).exits(0);
        self.run("resume RUN --no-wait").exits(code)
    }

    /// Has agents answer from these replies. Gives the option for that.
    pub fn replies(&self, replies: Value) -> String {
        self.sandbox.write("replies.json", replies.to_string());
        format!("--replies {}", self.sandbox.path("replies.json").display())
    }

    /// What `diff` says with `options`, as `change path` for each file.
    #[track_caller]
    pub fn changes(&self, options: &str) -> Vec<String> {
        let diff = self.json(&format!("diff RUN {options}"));
        diff["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| format!("{} {}", text(&file["change"]), text(&file["path"])))
            .collect()
    }

    /// The files of a fork that is made with `options`.
    #[track_caller]
    pub fn forked(&self, name: &str, options: &str) -> Files {
        files_in(text(&self.json(&format!("fork RUN {name} {options}"))["workDir"]).as_ref())
    }

    /// The events that the state has ended with, in order.
    pub fn events_of(&self, state: &str) -> Vec<String> {
        let records = self.sandbox.records().into_iter();
        let ends = records.filter(|record| record["kind"] == "complete" && record["actionUid"]["state"] == state);
        ends.map(|record| text(&record["event"]["type"])).collect()
    }

    /// The directories that own checkouts have now.
    pub fn checkout_dirs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.sandbox.path("run/workspaces/.checkouts")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.join(".git").exists()).collect()
    }

    #[track_caller]
    pub fn await_file(&self, name: &str) {
        test_support::eventually(name, || self.sandbox.has(name));
    }
}

/// Shell that makes the file `at` in the sandbox, and waits for the file `go` there.
pub fn hold(at: &str, go: &str) -> String {
    format!("touch $BOX/{at}; until test -e $BOX/{go}; do sleep 0.02; done")
}
