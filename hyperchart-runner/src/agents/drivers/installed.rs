//! Looks at a client that is installed, with no call of a model.

use super::super::Installation;
use crate::process::find_program;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

/// How long a client may take to say what it is. On a busy machine, one that runs on Node needs several seconds.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a driver needs to know about its client's program.
pub(super) struct Program {
    pub name: &'static str,
    /// The npm package that installs it.
    pub package: &'static str,
    /// The version that the tests run.
    pub tested: &'static str,
    /// An older version is refused unless its help has each of these.
    pub needs: &'static [&'static str],
}

impl Program {
    pub fn check(&self) -> Result<(), String> {
        let found = find_program(self.name, Path::new("."));
        found
            .map(drop)
            .ok_or_else(|| format!("`{}` is not in PATH; install it with `npm install -g {}`", self.name, self.package))
    }

    /// Fails if it is too old to work.
    pub fn examine(&self) -> Result<Installation, String> {
        let Self { name, package, tested, needs } = self;
        let (mut installation, fix) = (Installation::default(), format!("update it with `npm install -g {package}`"));
        let Some(said) = self.ask("--version") else {
            installation.notes.push(format!("`{name} --version` failed, so it may not work; if it does not, {fix}"));
            return Ok(installation);
        };
        installation.version = said.split_whitespace().find(|word| numbers(word).len() == 3).map(String::from);
        if let Some(version) = installation.version.as_ref().filter(|version| numbers(version) < numbers(tested)) {
            if let Some(flag) = self.ask("--help").and_then(|help| needs.iter().find(|flag| !help.contains(**flag))) {
                return Err(format!(
                    "version {version} is too old, as it has no `{flag}`, and {tested} is tested; {fix}"
                ));
            }
            installation
                .notes
                .push(format!("{name} {version} is older than {tested}, which is tested; if it fails, {fix}"));
        }
        Ok(installation)
    }

    /// What it prints for `flag`, unless it fails or takes too long.
    fn ask(&self, flag: &str) -> Option<String> {
        let (stdout, stderr) = (tempfile::tempfile().ok()?, tempfile::tempfile().ok()?);
        let mut command = Command::new(self.name);
        command.arg(flag).stdin(Stdio::null()).stdout(stdout.try_clone().ok()?).stderr(stderr.try_clone().ok()?);
        let (mut child, began) = (command.spawn().ok()?, Instant::now());
        while child.try_wait().ok()?.is_none() {
            if began.elapsed() > PATIENCE {
                child.kill().ok()?;
            }
            std::thread::sleep((began.elapsed() / 8).max(Duration::from_millis(1)));
        }
        child.wait().ok().filter(ExitStatus::success)?;
        // An old Pi answers on stderr when it has no terminal.
        Some([stdout, stderr].into_iter().filter_map(written).find(|text| !text.trim().is_empty()).unwrap_or_default())
    }
}

/// The start of what a program has written to `file`.
fn written(mut file: File) -> Option<String> {
    let mut text = String::new();
    file.rewind().ok()?;
    file.take(1 << 20).read_to_string(&mut text).ok().map(|_| text)
}

fn numbers(version: &str) -> Vec<u64> {
    version.trim_start_matches('v').split(['.', '-', '+']).take(3).map_while(|part| part.parse().ok()).collect()
}

/// A variable as a client would have it, if it is not empty. `added` are those that win over this process's own.
pub(super) fn variable(added: &BTreeMap<String, String>, name: &str) -> Option<String> {
    added.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
}

/// One of a client's own JSON files; null if it cannot be read.
pub(super) fn own_json(file: Option<impl AsRef<Path>>) -> serde_json::Value {
    file.and_then(|file| serde_json::from_str(&crate::text::read(file).ok()?).ok()).unwrap_or_default()
}
