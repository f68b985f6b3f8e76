//! Has another process work on a run: the program that holds its chart's types, or a runner in the background.

use super::{Resume, ResumeChanges, RewindOptions, Run, RunState, Runner};
use crate::error::{Error, Result};
use crate::options::Patience;
use crate::platform::{Detached, spawn_detached};
use crate::store::layout;
use crate::stored::POLL_INTERVAL;
use crate::text;
use crate::variables::{HOST_VARIABLES, WEBHOOK_SECRET_PREFIX};
use hyperchart::{Str, Value};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// What one of our programs is asked to do with a run. Older programs must understand it too.
pub(super) enum ProgramCall<'a> {
    Status {
        branch: &'a str,
    },
    /// Journal the answers that wait, and start nothing.
    RecordAnswers {
        branch: &'a str,
    },
    /// The same for signals.
    RecordSignals,
    RewindToFit {
        branch: &'a str,
        options: &'a RewindOptions,
    },
    /// Check that the run can go on, and leave it to a process of its own.
    ResumeDetached {
        resume: &'a Resume,
        changes: &'a ResumeChanges,
    },
    /// Drive the run.
    Resume {
        branches: &'a [Str],
        patience: Patience,
    },
    /// Run the notifier until it has taken every notice.
    DeliverNotices,
}

impl ProgramCall<'_> {
    /// The command, and what follows RUN.
    fn words(&self) -> (&'static str, Vec<String>) {
        let on = |branch: &str| format!("--branch={branch}");
        let on_all = |branches: &[Str], flag: Option<&str>| {
            branches.iter().map(|branch| on(branch)).chain(flag.map(String::from)).collect()
        };
        match *self {
            Self::Status { branch } => ("status", vec![on(branch)]),
            Self::RecordAnswers { branch } => ("resume", vec!["--answers-only".into(), on(branch)]),
            Self::RewindToFit { branch, options } => {
                let mut words = vec!["--compatible".into(), on(branch)];
                words.extend(options.work_dir.iter().map(|dir| format!("--work-dir={}", dir.display())));
                words.extend(options.keep_files.then(|| "--keep-files".into()));
                words.extend(options.dry_run.then(|| "--dry-run".into()));
                words.extend(options.args.iter().map(|(name, value)| format!("{name}={}", value.to_text())));
                ("rewind", words)
            }
            Self::ResumeDetached { resume, changes } => {
                let mut words: Vec<String> = on_all(&resume.branches, Some("--detach"));
                words.extend(changes.budget_usd.map(|dollars| format!("--budget-usd={dollars}")));
                words.extend(changes.chart.as_ref().map(|file| format!("--chart={}", file.display())));
                (if resume.retry { "retry" } else { "resume" }, words)
            }
            Self::Resume { branches, patience } => {
                let flag = match patience {
                    Patience::Wait => None,
                    Patience::LeaveAtGates | Patience::LeaveWhenIdle => Some("--no-wait"),
                    Patience::LeaveToServer => Some("--unattended"),
                };
                ("resume", on_all(branches, flag))
            }
            Self::RecordSignals => ("record-signals", Vec::new()),
            Self::DeliverNotices => ("deliver-notices", Vec::new()),
        }
    }
}

/// Runs one of our programs with `--json`, and gives its answer.
pub(super) fn answer_of(mut command: Command) -> Result<Value> {
    let program = PathBuf::from(command.get_program());
    let ran = command.arg("--json").stdin(Stdio::null()).output();
    let ran = ran.map_err(Error::system(format!("start {}", program.display())))?;
    let answer = text::decode_json(&ran.stdout).unwrap_or_default();
    if ran.status.success() {
        return Ok(answer);
    }
    let next = answer.get("nextStep").and_then(|next| next.decode().ok());
    let crashed =
        || format!("{} failed ({}): {}", program.display(), ran.status, String::from_utf8_lossy(&ran.stderr).trim());
    let message = answer.get("error").map(Value::to_text).unwrap_or_else(crashed);
    Err(if answer.get("unfitInput").is_some() {
        Error::InputRefused(message)
    } else {
        Error::Delegated { message, next }
    })
}

impl Runner {
    /// Gives one of our programs this store, and nothing that belongs to the host or the server that starts it.
    pub(super) fn prepare_command(&self, command: &mut Command) {
        self.share_store(command);
        for name in HOST_VARIABLES {
            command.env_remove(name);
        }
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(WEBHOOK_SECRET_PREFIX.as_bytes()) {
                command.env_remove(name);
            }
        }
    }
}

impl Run {
    /// What another process should be given as RUN.
    pub fn address(&self) -> OsString {
        if self.runner.files.is_some() { self.dir().into() } else { self.id().into() }
    }

    pub(super) fn command_line(&self) -> Result<&Path> {
        self.runner.command_line.as_deref().ok_or_else(|| Error::NoProgram { run: self.id().into(), program: None })
    }

    fn command(&self, mut command: Command, call: &ProgramCall<'_>) -> Command {
        self.runner.prepare_command(&mut command);
        let (name, words) = call.words();
        command.arg(name).arg(self.address()).args(words);
        command
    }

    /// Has `program` carry out `call`, and gives its JSON answer.
    pub(super) fn call(&self, program: &Path, call: ProgramCall<'_>) -> Result<Value> {
        self.call_with(Command::new(program), call)
    }

    /// The same, for a command that has been given its variables.
    pub(super) fn call_with(&self, command: Command, call: ProgramCall<'_>) -> Result<Value> {
        answer_of(self.command(command, &call))
    }

    /// Has `command` carry out `call` in the background, with its output in the run's files.
    pub(super) fn spawn(&self, command: Command, call: ProgramCall<'_>) -> Result<Detached> {
        let failed = Error::system(format!("start {}", command.get_program().display()));
        let (stdout, stderr) = (self.dir().join(layout::RUNNER_STDOUT), self.dir().join(layout::RUNNER_STDERR));
        spawn_detached(self.command(command, &call), &stdout, &stderr).map_err(failed)
    }

    /// Starts a runner in the background, and returns once that has taken the run.
    pub(super) fn launch(&self, command: Command, call: ProgramCall<'_>) -> Result<()> {
        let stderr = self.dir().join(layout::RUNNER_STDERR);
        let logged_before = stderr.metadata().map_or(0, |file| file.len() as usize);
        let last_runner = self.runner_status().map(|status| status.pid);
        let runner = self.spawn(command, call)?;
        loop {
            let ended = runner.status();
            if self
                .runner_status()
                .is_some_and(|status| status.pid == runner.pid() && status.state != RunState::Starting)
            {
                return Ok(());
            }
            match ended {
                // Another process came between, and drives the run instead.
                Some(_) if self.store().is_locked()? => return Ok(()),
                Some(_) if self.runner_status().map(|status| status.pid) != last_runner => return Ok(()),
                Some(status) => {
                    let logged = std::fs::read(&stderr).unwrap_or_default();
                    let said = String::from_utf8_lossy(logged.get(logged_before..).unwrap_or_default());
                    return Err(Error::Delegated {
                        message: format!("the runner did not start ({status}): {}", said.trim()),
                        next: None,
                    });
                }
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }
}
