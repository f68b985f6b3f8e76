//! Runs git so that it starts no program of a repository's, and is not steered by the caller's variables.

use crate::error::source::{NoSnapshots, Result, SourceError};
use crate::workspace::source::parallel::join;
use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

const OLDEST_VERSION: (u32, u32) = (2, 39);
const BUFFER_BYTES: usize = 64 << 10;

/// The variables that point git at another repository, as they do inside a hook.
pub(crate) const REPOSITORY_VARIABLES: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_PREFIX",
];

/// The variables that change what a path or a diff means.
const READING_VARIABLES: [&str; 7] = [
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_ATTR_SOURCE",
];

/// A repository's settings can name programs, and an agent may have written those settings.
const SETTINGS: [&str; 4] =
    ["core.fsmonitor=false", "core.hooksPath=/dev/null", "protocol.allow=never", "maintenance.auto=false"];

/// One git command.
pub(in crate::workspace::source) struct Git {
    command: Command,
    name: &'static str,
    /// Whether exit status 1 is an answer, and no failure.
    may_say_no: bool,
}

/// The pieces of output that each end with `terminator`.
pub(in crate::workspace::source) fn fields(output: &[u8], terminator: u8) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(terminator, output).map(move |end| &output[std::mem::replace(&mut start, end + 1)..end])
}

/// Fails unless a recent enough git is on `PATH`.
pub(in crate::workspace::source) fn require_git() -> Result<(), NoSnapshots> {
    static IS_FOUND: AtomicBool = AtomicBool::new(false);
    if IS_FOUND.load(Ordering::Relaxed) {
        return Ok(());
    }
    let text = Git::new("version").text().map_err(|_| NoSnapshots::NoGit)?;
    let version = text.split_whitespace().nth(2).unwrap_or(&text);
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    match (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) {
        found if found >= OLDEST_VERSION => {
            IS_FOUND.store(true, Ordering::Relaxed);
            Ok(())
        }
        _ => Err(NoSnapshots::OldGit(version.into())),
    }
}

impl Git {
    pub fn new(name: &'static str) -> Self {
        Self::with_settings(name, &[])
    }

    pub fn with_settings(name: &'static str, settings: &[&str]) -> Self {
        let mut command = Command::new("git");
        for variable in REPOSITORY_VARIABLES.into_iter().chain(READING_VARIABLES) {
            command.env_remove(variable);
        }
        for setting in SETTINGS.iter().chain(settings) {
            command.args(["-c", setting]);
        }
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("GIT_NO_LAZY_FETCH", "1")]);
        // In a group of its own, it is spared the Ctrl-C that stops the run, whose last snapshot is still to be taken.
        command.arg(name).stdin(Stdio::null()).process_group(0);
        Self { command, name, may_say_no: false }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn without_env(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn in_dir(mut self, dir: &std::path::Path) -> Self {
        self.command.current_dir(dir);
        self
    }

    /// Leaves it in the terminal's process group, where a signing program can ask for a passphrase.
    pub fn in_foreground(mut self) -> Self {
        self.command.process_group(rustix::process::getpgrp().as_raw_nonzero().get());
        self
    }

    pub fn stdin(mut self, file: Option<std::fs::File>) -> Self {
        self.command.stdin(file.map_or(Stdio::null(), Stdio::from));
        self
    }

    /// Takes exit status 1 for an answer.
    pub fn may_say_no(mut self) -> Self {
        self.may_say_no = true;
        self
    }

    /// Whether it exits with status 0.
    pub fn succeeds(mut self) -> Result<bool> {
        let status = self.command.stdout(Stdio::null()).stderr(Stdio::null()).status();
        Ok(status.map_err(|error| self.failure(error))?.success())
    }

    pub fn output(mut self) -> Result<Vec<u8>> {
        let output = self.command.output().map_err(|error| self.failure(error))?;
        self.check(output.status, &output.stderr).map(|()| output.stdout)
    }

    /// Its output as text, without the last line's end.
    pub fn text(self) -> Result<String> {
        self.output().map(|output| String::from_utf8_lossy(&output).trim_end_matches('\n').to_owned())
    }

    /// Its output, given `input`.
    pub fn given(self, input: &[u8]) -> Result<Vec<u8>> {
        self.fed(|stdin| stdin.write_all(input).map_err(SourceError::io("write to", "git")))
    }

    /// The same for a command that would act on half of its input, as it gets from a pipe if this process is killed.
    pub fn given_whole(self, input: &[u8]) -> Result<Vec<u8>> {
        let file = tempfile::tempfile().and_then(|file| file.write_all_at(input, 0).map(|()| file));
        self.stdin(Some(file.map_err(SourceError::io("write in", std::env::temp_dir()))?)).output()
    }

    /// Its output, given what `feed` writes.
    pub fn fed(self, feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send) -> Result<Vec<u8>> {
        self.exchange(feed, |stdout| {
            let mut output = Vec::new();
            stdout.read_to_end(&mut output).map(|_| output).map_err(SourceError::io("read from", "git"))
        })
    }

    /// Has `feed` write its input while `read` takes its output.
    pub fn exchange<T>(
        mut self,
        feed: impl FnOnce(&mut dyn Write) -> Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> Result<T>,
    ) -> Result<T> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(|error| self.failure(error))?;
        let (Some(stdin), Some(stdout), Some(mut stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three were piped")
        };
        let (fed, answer, said) = std::thread::scope(|scope| {
            let feeder = scope.spawn(|| {
                let mut stdin = BufWriter::with_capacity(BUFFER_BYTES, stdin);
                feed(&mut stdin).and_then(|()| stdin.flush().map_err(SourceError::io("write to", "git")))
            });
            let listener = scope.spawn(move || {
                let mut said = Vec::new();
                stderr.read_to_end(&mut said).map(|_| said).unwrap_or_default()
            });
            let answer = read(&mut BufReader::with_capacity(BUFFER_BYTES, stdout));
            (join(feeder), answer, join(listener))
        });
        let status = child.wait().map_err(|error| self.failure(error))?;
        // Whichever side failed first breaks the pipe for the others, so a broken pipe is never the cause.
        let is_cause = |error: &SourceError| match error {
            SourceError::Io { source, .. } => {
                !matches!(source.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::UnexpectedEof)
            }
            SourceError::Git { .. } => status.code().is_none_or(|code| code == 0),
            _ => true,
        };
        match (fed, answer) {
            (Err(error), _) | (_, Err(error)) if is_cause(&error) => Err(error),
            (fed, answer) => self.check(status, &said).and(fed).and(answer),
        }
    }

    fn check(&self, status: ExitStatus, stderr: &[u8]) -> Result<()> {
        if status.success() || self.may_say_no && status.code() == Some(1) {
            return Ok(());
        }
        let said = String::from_utf8_lossy(stderr);
        Err(if said.trim().is_empty() { self.failure(status) } else { self.failure(said.trim()) })
    }

    fn failure(&self, problem: impl ToString) -> SourceError {
        SourceError::Git { command: self.name.into(), problem: problem.to_string() }
    }
}
