//! What to run, and the checks that turn the system's refusals into advice.

use super::ProcessError;
use super::wire::Launch;
use crate::platform::limits;
use crate::variables::{BUCKET_PREFIX, STORE_VARIABLE, WEBHOOK_SECRET_PREFIX};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A program to run, with no shell in between.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// A name to look up in `PATH`, or a path from `dir`.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables added to this process's own. Of two with one name, the later wins.
    pub env: Vec<(String, String)>,
    /// Variables of this process that the program must not inherit.
    pub env_remove: Vec<String>,
    /// The working directory; this process's if empty.
    pub dir: PathBuf,
}

/// How the environment that a run's processes inherit differs from this process's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inherited {
    pub added: Arc<BTreeMap<String, String>>,
    pub withheld: Vec<String>,
}

/// The executable file that a [`Command`] with this `program` and `dir` would run.
pub fn find_program(name: &str, dir: &Path) -> Option<PathBuf> {
    locate(name, dir, std::env::var_os("PATH").as_deref()).ok()
}

fn locate(name: &str, dir: &Path, search_path: Option<&OsStr>) -> Result<PathBuf, ProcessError> {
    let runnable = |path: &Path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    if name.contains('/') {
        return match dir.join(name) {
            path if runnable(&path) => Ok(path),
            path if path.exists() => Err(ProcessError::NotExecutable(path)),
            path => Err(ProcessError::NoSuchFile(path)),
        };
    }
    let search_path = search_path.unwrap_or(OsStr::new("/usr/bin:/bin"));
    let candidates = || std::env::split_paths(search_path).map(|entry| dir.join(entry).join(name));
    candidates().find(|path| runnable(path)).ok_or_else(|| match candidates().find(|path| path.is_file()) {
        Some(path) => ProcessError::NotExecutable(path),
        None => ProcessError::NotFound(name.into()),
    })
}

impl Command {
    /// Checks the command, and settles its program, directory and whole environment.
    pub(super) fn resolve(&self, inherited: &Inherited) -> Result<Launch, ProcessError> {
        self.check_values()?;
        let dir = std::path::absolute(Path::new(".").join(&self.dir)).ok().filter(|dir| dir.is_dir());
        let dir: PathBuf = dir.ok_or_else(|| ProcessError::NoDirectory(self.dir.clone()))?.components().collect();
        let mut env: BTreeMap<OsString, OsString> = std::env::vars_os().collect();
        env.insert("PWD".into(), dir.clone().into());
        env.retain(|name, _| name != STORE_VARIABLE && !name.as_encoded_bytes().starts_with(BUCKET_PREFIX.as_bytes()));
        env.retain(|name, _| !name.as_encoded_bytes().starts_with(WEBHOOK_SECRET_PREFIX.as_bytes()));
        for name in &inherited.withheld {
            env.remove(OsStr::new(name));
        }
        env.extend(inherited.added.iter().map(|(name, value)| (name.into(), value.into())));
        for name in &self.env_remove {
            env.remove(OsStr::new(name));
        }
        env.extend(self.env.iter().map(|(name, value)| (name.into(), value.into())));
        let program = locate(&self.program, &dir, env.get(OsStr::new("PATH")).map(OsString::as_os_str))?;
        let args = self.args.iter().map(OsString::from).collect();
        let (name, env) = (self.program.clone().into(), env.into_iter().collect());
        Ok(Launch { program, name, dir, args, env, not_after: u64::MAX, heartbeat: None, artifacts: None })
    }

    /// Says why the system would not start `program`.
    pub(super) fn explain(&self, program: PathBuf, source: io::Error) -> ProcessError {
        match source.raw_os_error() {
            Some(libc::ENOENT) if program.exists() => ProcessError::NoInterpreter(program),
            Some(libc::ENOEXEC) => ProcessError::UnknownFormat(program),
            Some(libc::E2BIG) if let Some(largest) = self.values().max_by_key(|value| value.text.len()) => {
                let total = self.values().map(|value| value.text.len()).sum();
                ProcessError::TooLargeTogether { total, largest: largest.describe() }
            }
            _ => ProcessError::Io { doing: format!("start {}", program.display()), source },
        }
    }

    fn check_values(&self) -> Result<(), ProcessError> {
        if let Some((name, _)) = self.env.iter().find(|(name, _)| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(ProcessError::BadName(name.clone()));
        }
        for value in self.values() {
            if value.text.contains('\0') {
                return Err(ProcessError::Nul(value.describe()));
            }
            let prefix = if let Place::Variable(name) = value.place { name.len() + 1 } else { 0 };
            let limit = limits::longest_argument().unwrap_or(usize::MAX).saturating_sub(prefix);
            if value.text.len() > limit {
                return Err(ProcessError::TooLarge { what: value.describe(), size: value.text.len(), limit });
            }
        }
        Ok(())
    }

    fn values(&self) -> impl Iterator<Item = Passed<'_>> {
        let args = self.args.iter().zip(1..).map(|(text, number)| Passed { place: Place::Argument(number), text });
        args.chain(self.env.iter().map(|(name, text)| Passed { place: Place::Variable(name), text }))
    }
}

/// Text that goes to the program through the system.
struct Passed<'a> {
    place: Place<'a>,
    text: &'a str,
}

enum Place<'a> {
    Argument(usize),
    Variable(&'a str),
}

impl Passed<'_> {
    fn describe(&self) -> String {
        match self.place {
            Place::Argument(number) => format!("argument {number}"),
            Place::Variable(name) => format!("environment variable {name}"),
        }
    }
}
