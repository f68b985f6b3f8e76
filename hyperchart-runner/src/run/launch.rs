//! Starting a run for a schedule or a webhook, as a typed `hyperchart run` would.

use super::program::answer_of;
use super::{Run, Runner};
use crate::error::{Error, Result};
use crate::stored::document;
use hyperchart::{Object, Value};
use std::io::Write;
use std::process::Command;
use tempfile::NamedTempFile;

/// A run for `hyperchart` to start.
pub struct Launch<'a> {
    /// The chart's name in the project, or a path.
    pub chart: &'a str,
    /// Its arguments.
    pub args: &'a Object,
    /// The key, which makes it safe to try again.
    pub key: &'a str,
    /// More options of `run`.
    pub options: &'a [String],
}

/// A private file that holds `content` until it is dropped.
pub(crate) fn temporary_file(content: &[u8]) -> Result<NamedTempFile> {
    let written = NamedTempFile::new().and_then(|mut file| file.write_all(content).map(|()| file));
    written.map_err(Error::system(format!("write to {}", std::env::temp_dir().display())))
}

impl Launch<'_> {
    /// Has `command`, which is `hyperchart` with its directory and variables, start the run in the background. Its runner
    /// lets go whenever it can only wait. Also says whether the key already had its run.
    pub fn start(&self, runner: &Runner, mut command: Command) -> Result<(Run, bool)> {
        // Arguments can be too large for a command line, and other users can read one.
        let args = temporary_file(&document(self.args)?)?;
        runner.prepare_command(&mut command);
        command.args(["run", self.chart, "--detach", "--unattended", &format!("--key={}", self.key), "--args"]);
        command.arg(args.path()).args(self.options);
        let answer = answer_of(command)?;
        let run = runner.find(answer.get("runId").and_then(Value::as_str).unwrap_or_default())?;
        Ok((run, answer.get("repeated").is_some()))
    }
}
