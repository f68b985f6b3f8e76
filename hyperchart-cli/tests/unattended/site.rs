//! A project with a store of its own, and the charts that several tests use.

use hyperchart::{Chart, chart};
use hyperchart_runner::store::PostgresStore;
use hyperchart_runner::{Run, Runnable, Runner};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use test_support::eventually;
use test_support::hosts::Project;

#[hyperchart::data]
pub struct Report {
    pub passed: bool,
}

chart! {
    pub chart Land(commits: Vec<String> = ["a1"]) -> Vec<bool> {
        signal CI(Report);
        signal CANCEL;

        map each for commit in commits {
            wait ci { for: commit, after 2h => judge(passed: false), on CI => judge(passed: event.passed) }
            script judge(passed: bool) -> bool {
                run: ["sh", "-c", r#"echo "{\"type\":\"DONE\",\"output\":$0}""#, passed],
                on DONE => done,
            }
            final done;
            on CANCEL => cancelled
        } => done

        final done = results(each.judge);
        failed cancelled;
    }

    /// Runs a line of shell, and then takes numbers until it is told to stop.
    pub chart Tally(first: String = "true") -> u64 {
        signal ADD(u64);
        signal STOP;

        script prepare { run: ["sh", "-c", first], on DONE => count }
        wait count(last: u64 = 0) { on ADD => count(last: event), on STOP => done(last) }
        final done(last: u64) = last;
    }

    pub chart Shell(code: String = "true") {
        script work { run: ["sh", "-c", code], on DONE => done }
        final done;
    }

    pub chart Ask {
        user ask { prompt: "Ship it?", on YES => done }
        final done;
    }
}

/// How much of something a test does, which `.ci/release` raises.
pub fn size(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |value| value.parse().expect(variable))
}

pub struct Site {
    project: Project,
    /// The store's, if it is in PostgreSQL.
    pub url: Option<String>,
    runner: OnceLock<Runner>,
}

impl std::ops::Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Site {
    /// One that has the charts `land`, `tally`, `shell` and `ask`.
    pub fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let schema = format!("unattended_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let url = std::env::var("TEST_DATABASE_URL").ok().map(|url| format!("{url}?sslmode=disable&schema={schema}"));
        let site =
            Self { project: Project::with_store(url.as_deref().unwrap_or("files")), url, runner: OnceLock::new() };
        site.add::<Land>();
        site.add::<Tally>();
        site.add::<Shell>();
        site.add::<Ask>();
        site
    }

    pub fn add<C: Chart>(&self) {
        let chart = Runnable::of::<C>();
        self.write(&format!("work/.hypercharts/{}.json", chart.chart().id), &chart.describe().to_string());
    }

    pub fn settings(&self, settings: &Value) {
        self.write("work/.hypercharts/settings.json", &settings.to_string());
    }

    /// The library's way to the same runs. It starts no process.
    pub fn runner(&self) -> &Runner {
        self.runner.get_or_init(|| match &self.url {
            Some(url) => {
                Runner::with_store(Arc::new(PostgresStore::connect(url, &self.path("state/postgres")).unwrap()))
            }
            None => Runner::in_dir(self.path("state/runs")),
        })
    }

    pub fn runs(&self) -> Vec<Run> {
        self.runner().runs_newest_first().unwrap().collect()
    }

    /// Runs a command whose words are split as a shell would, and gives its stdout and then its stderr.
    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> (String, String) {
        let ran = self.command(&[]).args(shlex::split(line).unwrap()).output().unwrap();
        let [stdout, stderr] = [ran.stdout, ran.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(ran.status.code(), Some(code), "{line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn json(&self, code: i32, line: &str) -> Value {
        serde_json::from_str(&self.exits(code, &format!("{line} --json")).0).unwrap()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        self.json(0, line)
    }

    /// Asserts that a command is refused with a message that has `reason` in it.
    #[track_caller]
    pub fn refuses(&self, line: &str, reason: &str) {
        test_support::assert_has(&self.exits(2, line).1, reason);
    }

    /// Waits until `field` of a run's status is `wanted`, and gives that status.
    #[track_caller]
    pub fn reaches(&self, run: &str, field: &str, wanted: impl Into<Value>) -> Value {
        let wanted = wanted.into();
        eventually(&format!("{field} is {wanted}"), || {
            let status = self.ok(&format!("status {run}"));
            if status[field] == wanted { Ok(status) } else { Err(status) }
        })
    }

    /// A file in the working directory, which is empty if it is not there.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.path("work").join(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    #[track_caller]
    pub fn await_lines(&self, name: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} lines in {name}"), || Some(self.lines(name)).filter(|lines| lines.len() >= count))
    }

    pub fn start(&self, line: &str) -> Process {
        self.spawn(self.command(&[]).args(shlex::split(line).unwrap()))
    }

    pub fn spawn(&self, command: &mut Command) -> Process {
        let (file, log) = tempfile::NamedTempFile::new_in(self.path("")).unwrap().keep().unwrap();
        let stdout = File::try_clone(&file).unwrap();
        Process { child: command.stdin(Stdio::null()).stdout(stdout).stderr(file).spawn().unwrap(), log }
    }

    pub fn serve(&self) -> Process {
        let server = self.start("serve --no-open");
        server.says("serving");
        server
    }

    /// In PostgreSQL, the most workers in a row that have died with any one run.
    pub fn most_crashes(&self) -> u32 {
        let Some((server, schema)) = self.url.as_ref().and_then(|url| url.split_once("&schema=")) else { return 0 };
        let query = format!("select coalesce(max(crashes), 0) from {schema}.runs");
        let mut psql = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/postgres"));
        let printed = psql.args(["psql", "", server, "-c", &query]).output().unwrap().stdout;
        String::from_utf8(printed).unwrap().trim().parse().unwrap()
    }

    /// What `--detach` needs: in PostgreSQL, a worker.
    pub fn worker(&self) -> Option<Process> {
        self.url.as_ref().map(|_| self.start("worker")).inspect(|worker| worker.says("waiting for runs"))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        // A killed worker's lease has yet to lapse, and nothing of it is left to stop.
        let is_live = |run: &Run| run.store().is_locked().unwrap_or(false) && runner_of(run).is_some();
        self.runs().into_iter().filter(is_live).for_each(|run| _ = run.stop());
        // The project would start a command for each.
        _ = fs::remove_dir_all(self.path("state/runs"));
    }
}

/// The process of a run's runner, if it says that it is at work and is alive.
pub fn runner_of(run: &Run) -> Option<Pid> {
    let status = run.runner_status().filter(|status| status.state.is_live())?;
    Pid::from_raw(status.pid.try_into().ok()?).filter(|&pid| rustix::process::test_kill_process(pid).is_ok())
}

/// Sends SIGKILL to the runner that holds a run's lock, if one does.
pub fn kill_runner(run: &Run) -> bool {
    run.store().is_locked().unwrap() && runner_of(run).is_some_and(|pid| kill_process(pid, Signal::KILL).is_ok())
}

pub fn log_of(run: &Run) -> String {
    std::io::read_to_string(run.store().read_log(0).unwrap()).unwrap()
}

/// Killed when it is dropped.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    /// Its stdout and its stderr.
    pub fn said(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    #[track_caller]
    pub fn says(&self, text: &str) {
        eventually(&format!("it says {text:?}"), || {
            Some(self.said()).filter(|said| said.contains(text)).ok_or(self.said())
        });
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        eventually("the process ends", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("process {} said:\n{:.4000}", self.child.id(), self.said());
        }
    }
}
