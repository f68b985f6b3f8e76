//! Looks at a client that is installed, with no call of a model.

use super::super::Installation;
use crate::process::find_program;
use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A client that takes longer to say what it is has to show that in the run.
const PATIENCE: Duration = Duration::from_secs(5);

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
        let said = self.ask("--version");
        let version = said.split_whitespace().find(|word| numbers(word).len() == 3).map(String::from);
        let mut installation = Installation { version: version.clone(), ..Installation::default() };
        if let Some(version) = version.filter(|version| numbers(version) < numbers(tested)) {
            let (help, fix) = (self.ask("--help"), format!("update it with `npm install -g {package}`"));
            if let Some(flag) = needs.iter().find(|flag| !help.contains(**flag)) {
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

    /// What it prints for `flag`, if it is quick about it.
    fn ask(&self, flag: &str) -> String {
        let ask = || {
            let mut output = tempfile::tempfile()?;
            let mut command = Command::new(self.name);
            let mut child =
                command.arg(flag).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(Stdio::null()).spawn()?;
            let began = Instant::now();
            while child.try_wait()?.is_none() {
                if began.elapsed() > PATIENCE {
                    child.kill()?;
                }
                std::thread::sleep((began.elapsed() / 8).max(Duration::from_millis(1)));
            }
            let mut said = String::new();
            output.rewind()?;
            output.take(1 << 20).read_to_string(&mut said).map(|_| said)
        };
        ask().unwrap_or_default()
    }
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
