//! A store of its own for each test, and machines that share nothing but that.

use crate::charts;
use hyperchart::Value;
use hyperchart_runner::store::PostgresStore;
use hyperchart_runner::{Options, Run, Runnable, Runner, Session};
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use tempfile::TempDir;
use test_support::eventually;

const HYPERCHART: &str = env!("CARGO_BIN_EXE_hyperchart");

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run .ci/suites/postgres"))
}

/// `.ci/postgres`, for the server in `dir`.
pub fn control(verb: &str, dir: &Path) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/postgres"));
    command.arg(verb).arg(dir);
    command
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", printed(&output));
    printed(&output)
}

/// Runs `.ci/postgres` on the server that the tests share.
pub fn database(verb: &str, args: &[&str]) -> String {
    succeeds(control(verb, setting("TEST_DATABASE_DIR").as_ref()).args(args))
}

pub fn password() -> String {
    read(Path::new(&setting("TEST_DATABASE_DIR")).join("password")).trim().into()
}

pub fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub struct Cluster {
    pub url: String,
    schema: String,
    home: TempDir,
    runner: OnceLock<Runner>,
}

impl Cluster {
    pub fn new() -> Self {
        Self::with("")
    }

    pub fn with(settings: &str) -> Self {
        Self::at(&setting("TEST_DATABASE_URL"), settings)
    }

    /// One that is reached through PgBouncer, in transaction mode.
    pub fn pooled(settings: &str) -> Self {
        Self::at(&setting("TEST_POOLER_URL"), settings)
    }

    pub fn at(database_url: &str, settings: &str) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let schema = format!("test_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        Self {
            url: format!("{database_url}?schema={schema}&{settings}"),
            schema,
            home: scratch(),
            runner: OnceLock::new(),
        }
    }

    pub fn connect(&self) -> PostgresStore {
        PostgresStore::connect(&self.url, self.home.path()).unwrap()
    }

    pub fn store(self) -> (PostgresStore, Self) {
        (self.connect(), self)
    }

    pub fn runner(&self) -> Runner {
        self.runner.get_or_init(|| Runner::with_store(Arc::new(self.connect()))).clone()
    }

    /// What `psql` prints for a statement on the store's tables.
    pub fn sql(&self, statement: &str) -> String {
        let path = format!("set search_path = {}", self.schema);
        database("psql", &[&setting("TEST_DATABASE_URL"), "-c", &path, "-c", statement]).trim().into()
    }

    pub fn machine(&self) -> Machine {
        self.machine_at(scratch(), false)
    }

    /// One whose commands run in a mount namespace, where the files of every other such machine are hidden.
    pub fn isolated_machine(&self) -> Machine {
        let all = Path::new(env!("CARGO_TARGET_TMPDIR")).join("machines");
        fs::create_dir_all(&all).unwrap();
        self.machine_at(tempfile::tempdir_in(all).unwrap(), true)
    }

    /// A path that every machine can reach, for steps to tell the test what they do.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn machine_at(&self, root: TempDir, is_isolated: bool) -> Machine {
        let machine = Machine { url: self.url.clone(), root, is_isolated };
        fs::create_dir(machine.work_dir()).unwrap();
        machine
    }

    /// Leaves a run to the workers from a machine that then disappears, with its directories and its program.
    pub fn submit_by_hand(&self, program: &str) -> Run {
        let id = self.machine().ok(program, &["run", "--detach"]);
        self.runner().find(id.trim()).unwrap()
    }

    /// The same through the library, with the directory gone before any worker can see it.
    pub fn submit(&self, chart: &str, args: &[&str]) -> Run {
        let chart = match chart {
            "review" => Runnable::of::<charts::Review>(),
            "reshaped" => Runnable::of::<charts::Reshaped>(),
            "maker" => Runnable::of::<charts::Maker>(),
            "sleeper" => Runnable::of::<charts::Sleeper>(),
            "crasher" => Runnable::of::<charts::Crasher>(),
            "tally" => Runnable::of::<charts::Tally>(),
            _ => Runnable::of::<charts::Shell>(),
        };
        let args = args.iter().filter_map(|arg| arg.split_once('=')).map(|(name, text)| (name, text.into())).collect();
        let gone = scratch();
        let options = Options { work_dir: Some(gone.path().into()), ..Options::default() };
        let session = Session::create(&self.runner(), &chart, &args, options).unwrap();
        drop(gone);
        session.detach().unwrap()
    }
}

pub struct Machine {
    pub url: String,
    pub root: TempDir,
    is_isolated: bool,
}

/// Covers the folder of all isolated machines, puts the one at `$0` back in its place, and runs a command there.
const ISOLATE: &str = r#"cd "$0"; mount -t tmpfs none "${0%/*}"; mkdir "$0"; mount --no-canonicalize --bind . "$0"
    cd "$0/work"; exec "$@""#;

impl Machine {
    pub fn work_dir(&self) -> PathBuf {
        self.root.path().join("work")
    }

    /// `hyperchart`, or this machine's copy of a chart's program.
    pub fn program(&self, name: &str) -> PathBuf {
        if name == "hyperchart" {
            return HYPERCHART.into();
        }
        let path = self.root.path().join(name);
        if !path.exists() {
            fs::hard_link(Path::new(HYPERCHART).with_file_name("examples/postgres-charts"), &path).unwrap();
        }
        path
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(self.program(program));
        if self.is_isolated {
            command = Command::new("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-ec", ISOLATE]);
            command.arg(self.root.path()).arg(self.program(program));
        }
        command.args(args).current_dir(self.work_dir()).stdin(Stdio::null()).env_remove("TEST_DATABASE_URL");
        command.env("HYPERCHART_HOME", self.root.path().join("home")).env("HYPERCHART_STORE", &self.url);
        command
    }

    #[track_caller]
    pub fn exits(&self, code: i32, program: &str, args: &[&str]) -> Output {
        let output = self.command(program, args).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{args:?}: {}", printed(&output));
        output
    }

    #[track_caller]
    pub fn ok(&self, program: &str, args: &[&str]) -> String {
        String::from_utf8(self.exits(0, program, args).stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.ok("hyperchart", &[args, &["--json"]].concat()).parse().unwrap()
    }

    #[track_caller]
    pub fn refused(&self, program: &str, args: &[&str]) -> String {
        printed(&self.exits(2, program, args))
    }

    /// Runs shell code in the working directory.
    #[track_caller]
    pub fn sh(&self, code: &str) -> String {
        succeeds(Command::new("sh").args(["-ec", code]).current_dir(self.work_dir()).env("LC_ALL", "C"))
    }

    /// Makes the working directory a repository with one commit, and puts `C` beside it as `../chart.json`.
    pub fn with_project<C: hyperchart::Chart>(self) -> Self {
        fs::write(self.root.path().join("chart.json"), Runnable::of::<C>().describe().to_string()).unwrap();
        self.sh("git init -q; git config user.name Dev; git config user.email dev@example.com
            git config commit.gpgsign false; git commit -q --allow-empty -m first");
        self
    }

    pub fn spawn(&self, command: Command) -> Process {
        self.spawn_with(command, Stdio::null())
    }

    pub fn spawn_with(&self, mut command: Command, stdout: Stdio) -> Process {
        let log = tempfile::NamedTempFile::new_in(self.root.path()).unwrap().keep().unwrap().1;
        Process { child: command.stdout(stdout).stderr(File::create(&log).unwrap()).spawn().unwrap(), log }
    }

    pub fn worker(&self, program: &str, args: &[&str]) -> Process {
        let worker = self.spawn(self.command(program, &[&["worker"], args].concat()));
        worker.says("waiting for runs");
        worker
    }
}

pub fn printed(output: &Output) -> String {
    format!("{}{}", String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr))
}

/// Killed when it is dropped.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    pub fn said(&self) -> String {
        read(&self.log)
    }

    #[track_caller]
    pub fn says(&self, text: &str) {
        eventually(&format!("it said {text:?}"), || self.said().contains(text));
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn terminate(mut self) {
        self.signal(Signal::TERM);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("process {} said:\n{}", self.child.id(), self.said());
        }
    }
}

/// The state, or what a waiting run waits for.
pub fn standing(run: &Run) -> String {
    let summary = run.summary();
    summary.waiting.map_or(summary.state.name().into(), |waiting| waiting.awaited.to_string())
}

#[track_caller]
pub fn reaches(run: &Run, wanted: &str) {
    eventually(&format!("the run was {wanted}"), || standing(run) == wanted);
}

/// Waits until the run has no worker, and `state` is asking.
#[track_caller]
pub fn asks(run: &Run, state: &str) {
    let is_there = || run.summary().place.is_some_and(|place| place.as_str() == state);
    eventually(&format!("`{state}` asked"), || is_there() && standing(run) == "waiting for a person");
}

pub fn pinned(run: &Run, path: &str) -> String {
    let pins = run.follow("main", None).unwrap().machine().pins();
    let (_, pin) = pins.iter().find(|(pinned, _)| pinned == path).unwrap();
    std::io::read_to_string(run.store().get_object(pin).unwrap()).unwrap()
}

pub fn log_of(run: &Run) -> String {
    std::io::read_to_string(run.store().read_log(0).unwrap()).unwrap()
}

/// Every document under `folder`, with its content.
pub fn documents(run: &Run, folder: &str) -> Vec<(String, Vec<u8>)> {
    let names = run.store().list(folder).unwrap().into_iter().map(|name| format!("{folder}{name}"));
    let found = |name: String| match run.store().get(&name, 0).unwrap() {
        Some(bytes) => vec![(name, bytes)],
        None => documents(run, &format!("{name}/")),
    };
    names.flat_map(found).collect()
}

/// A shell command that notes its process in `file` and, the first time, never ends.
pub fn hang_once(file: &Path) -> String {
    format!("command=echo $$ >> {0}; [ $(wc -l < {0}) -gt 1 ] || exec sleep 600", file.display())
}

/// Waits for the first process that is noted in `file`, and gives a test of whether it has ended.
pub fn first_process(file: &Path) -> impl Fn() -> bool + use<> {
    eventually("the action began", || read(file).contains('\n'));
    let pid = Pid::from_raw(read(file).lines().next().unwrap().parse().unwrap()).unwrap();
    move || rustix::process::test_kill_process(pid).is_err()
}

pub const APPROVE: [&str; 3] = ["APPROVE", "--output", r#"{"copies":1}"#];

pub fn approve(machine: &Machine, run: &Run) -> Value {
    machine.json(&[&["respond", run.id()][..], &APPROVE].concat())
}
