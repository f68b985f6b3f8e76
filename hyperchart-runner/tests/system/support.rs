use hyperchart::model::Cancellation;
use hyperchart_runner::internal::Supervisor;
use hyperchart_runner::process::{Command, Exit, OutputSink, ProcessError, Stream};
use rustix::process::{Pid, test_kill_process};
use std::path::{Path, PathBuf};
use test_support::eventually_async;

const COPY: &str = "HYPERCHART_TEST_COPY";

/// A directory to run scripts in, and its supervisor.
pub struct Site {
    pub dir: PathBuf,
    pub supervisor: Supervisor,
    pub cancel: Cancellation,
    _owned: Option<tempfile::TempDir>,
}

#[derive(Debug)]
pub struct Ran {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Default)]
struct Printed {
    stdout: String,
    stderr: String,
}

impl OutputSink for Printed {
    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stdout { &mut self.stdout } else { &mut self.stderr }
            .push_str(&String::from_utf8_lossy(bytes));
    }
}

impl Site {
    pub fn new() -> Self {
        let owned = tempfile::tempdir().unwrap();
        let site = Self::at(owned.path().canonicalize().unwrap());
        Self { _owned: Some(owned), ..site }
    }

    fn at(dir: PathBuf) -> Self {
        Self { supervisor: Supervisor::new(&dir), dir, cancel: Cancellation::default(), _owned: None }
    }

    /// The site of the test that started this process with [`Site::copy_of_test`], if one did.
    pub fn inherited() -> Option<Self> {
        std::env::var_os(COPY).map(|dir| Self::at(dir.into()))
    }

    /// Runs only the current test in a new process, after the shell commands in `setup`.
    pub fn copy_of_test(&self, setup: &str) -> std::process::Command {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")]).arg(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).env(COPY, &self.dir);
        command
    }

    pub fn command(&self, program: &str) -> Command {
        Command { program: program.into(), dir: self.dir.clone(), ..Command::default() }
    }

    pub fn sh(&self, script: &str) -> Command {
        Command { args: vec!["-c".into(), script.into()], ..self.command("sh") }
    }

    pub async fn try_run(&self, command: Command, stdin: Option<Vec<u8>>) -> Result<Ran, ProcessError> {
        let mut printed = Printed::default();
        let exit = self.supervisor.run(command, stdin, Vec::new(), &mut printed, &self.cancel).await?;
        Ok(Ran { exit, stdout: printed.stdout, stderr: printed.stderr })
    }

    pub async fn run(&self, script: &str) -> Ran {
        self.try_run(self.sh(script), None).await.unwrap()
    }

    /// Runs `script`, and cancels it once it has written its pid to the file `ready`.
    pub async fn cancel_when_ready(&self, script: &str) -> Ran {
        let cancel = async {
            self.pid_in("ready").await;
            self.cancel.cancel();
        };
        tokio::join!(self.run(script), cancel).0
    }

    /// Waits for a script to write a pid to a file.
    pub async fn pid_in(&self, file: &str) -> Pid {
        let read = || Pid::from_raw(read(&self.dir.join(file)).strip_suffix('\n')?.parse().ok()?);
        eventually_async(file, || read().is_some()).await;
        read().unwrap()
    }
}

/// For a test that measures or limits its whole process: gives a site in a process of the test's own,
/// and in the original process gives nothing, once the other has passed.
pub fn alone(setup: &str) -> Option<Site> {
    Site::inherited().or_else(|| {
        let site = Site::new();
        let output = site.copy_of_test(setup).output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && said.contains("1 passed"), "{said}");
        None
    })
}

pub fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

/// Whether the process exists, even as a zombie.
pub fn exists(pid: Pid) -> bool {
    test_kill_process(pid).is_ok()
}

#[track_caller]
pub fn assert_says(error: impl std::fmt::Display, parts: &[&str]) {
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}
