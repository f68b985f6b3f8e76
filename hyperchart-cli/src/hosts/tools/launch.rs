//! Runs `hyperchart` as a child, for what may build a chart or leaves a run going.

use super::{Caller, Refusal};
use crate::hosts::failed;
use hyperchart::Value;
use hyperchart_runner::agents::HOST_VARIABLES;
use hyperchart_runner::internal::text;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Seek};
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What a command printed.
pub(crate) struct Printed {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: Vec<String>,
}

/// `--name=value`, which stays one option whatever the value starts with.
pub(crate) fn option(name: &str, value: impl AsRef<std::ffi::OsStr>) -> OsString {
    let mut option = OsString::from(format!("--{name}="));
    option.push(value);
    option
}

/// CHART, which must not be taken for an option.
pub(super) fn chart_word(chart: &str) -> OsString {
    if chart.starts_with('-') { format!("./{chart}").into() } else { chart.into() }
}

impl Caller {
    /// Runs `hyperchart ARGS` in the caller's directory, passing on its progress.
    pub(crate) fn command(&self, args: &[OsString]) -> Result<Printed, Refusal> {
        self.execute(self.program(), args)
    }

    /// `hyperchart`, with no arguments yet.
    pub(super) fn program(&self) -> Command {
        Command::new(&self.server.program)
    }

    fn execute(&self, mut command: Command, args: &[OsString]) -> Result<Printed, Refusal> {
        let mut run = || {
            let mut stdout = tempfile::tempfile()?;
            for name in HOST_VARIABLES.iter() {
                _ = command.env_remove(name);
            }
            self.server.runner.share_store(&mut command);
            command.args(args).current_dir(&self.cwd).stdin(Stdio::null());
            let mut child = command.stdout(stdout.try_clone()?).stderr(Stdio::piped()).spawn()?;
            let (sender, lines) = channel();
            let pipe = child.stderr.take();
            std::thread::Builder::new().spawn(move || {
                let lines = pipe.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n').map_while(Result::ok));
                for line in lines {
                    _ = sender.send(String::from_utf8_lossy(&line).into_owned());
                }
            })?;
            let mut stderr = Vec::new();
            while !(self.is_cancelled)() {
                match lines.recv_timeout(POLL_INTERVAL) {
                    Ok(line) => {
                        (self.progress)(&line);
                        stderr.push(line);
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            if (self.is_cancelled)() {
                child.kill()?;
                stderr.push("the call was cancelled".into());
            }
            let succeeded = child.wait()?.success();
            let mut bytes = Vec::new();
            stdout.rewind()?;
            stdout.read_to_end(&mut bytes)?;
            Ok(Printed { succeeded, stdout: String::from_utf8_lossy(&bytes).into_owned(), stderr })
        };
        Ok(run().map_err(failed("run", &self.server.program))?)
    }

    /// The same under `--json`: its answer, and the notes that it had for the person.
    pub(super) fn query(
        &self,
        command: Command,
        args: &[OsString],
        advice: &'static str,
    ) -> Result<(Value, Vec<String>), Refusal> {
        let printed = self.execute(command, &[args, &["--json".into()]].concat())?;
        let answer = text::decode_json(printed.stdout.as_bytes()).ok();
        let said = |key| answer.as_ref()?.get(key)?.as_str();
        match &answer {
            Some(answer) if printed.succeeded => {
                let notes = printed.stderr.iter().filter_map(|line| line.strip_prefix("note: "));
                Ok((answer.clone(), notes.map(str::to_owned).collect()))
            }
            _ => {
                let unexplained = format!("the command gave no answer. {}", printed.stderr.join("\n"));
                let next = answer.as_ref().and_then(|answer| answer.get("nextStep")?.decode().ok());
                Err(Refusal::advising(said("error").unwrap_or(&unexplained), next, advice))
            }
        }
    }
}
