//! Connects with `psql` and with `hyperchart`, by the same URL, variables and files, and compares them.

use crate::support::*;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

/// A server for one test, which may change its certificates and its rules.
pub struct OwnServer {
    pub dir: PathBuf,
    url: String,
    /// The user's home directory.
    pub home: TempDir,
}

/// What is to come of an attempt to connect.
#[derive(Clone, Copy, Debug)]
pub enum Outcome {
    BothConnect,
    /// Our error has this in it.
    BothRefuse(&'static str),
    /// `psql` connects, and our error has this in it.
    WeExplain(&'static str),
}

impl OwnServer {
    pub fn start() -> Self {
        // The server's user must be able to reach it.
        let dir = tempfile::Builder::new().prefix("hyperchart-postgres.").tempdir_in("/tmp").unwrap().keep();
        let url = succeeds(&mut control("create", &dir)).trim().into();
        Self { dir, url, home: tempfile::tempdir().unwrap() }
    }

    pub fn restart(&self, options: &str) {
        succeeds(control("restart", &self.dir).arg(self.expand(options)));
    }

    /// Puts this server's own for `$PORT`, `$PASSWORD` and `$DIR`, and the user's for `$HOME`.
    pub fn expand(&self, text: &str) -> String {
        text.replace("$PORT", port_of(&self.url))
            .replace("$PASSWORD", read(self.dir.join("password")).trim())
            .replace("$DIR", self.dir.to_str().unwrap())
            .replace("$HOME", self.home.path().to_str().unwrap())
    }

    /// Writes a file that only its owner can read. `path` and `content` are [expanded](Self::expand).
    pub fn write(&self, path: &str, content: &str) {
        let path = PathBuf::from(self.expand(path));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, self.expand(content)).unwrap();
        set_mode(&path, 0o600);
    }

    pub fn sql(&self, statement: &str) -> String {
        succeeds(control("psql", &self.dir).args([&self.url, "-c", statement])).trim().into()
    }

    /// Runs `command` as the user. `case` is a URL, after any number of `NAME=VALUE` words.
    fn as_user(&self, mut command: Command, case: &str) -> Output {
        let case = self.expand(case);
        let mut words: Vec<_> = case.split(' ').collect();
        command.arg(words.pop().unwrap()).envs(words.iter().filter_map(|word| word.split_once('=')));
        command.env("HOME", self.home.path()).env("HYPERCHART_HOME", self.home.path()).output().unwrap()
    }

    pub fn hyperchart(&self, args: &[&str], case: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hyperchart"));
        command.current_dir(self.home.path()).args(args).arg("--store");
        self.as_user(command, case)
    }

    #[track_caller]
    pub fn expect(&self, outcome: Outcome, case: &str) {
        let mut psql = control("psql", &self.dir);
        psql.args(["--no-password", "-c", "select"]);
        let theirs = self.as_user(psql, case);
        let ours = self.hyperchart(&["list"], case);
        let said = printed(&ours);
        let is_right = match outcome {
            Outcome::BothConnect => theirs.status.success() && ours.status.success(),
            Outcome::BothRefuse(why) => !theirs.status.success() && !ours.status.success() && said.contains(why),
            Outcome::WeExplain(why) => theirs.status.success() && !ours.status.success() && said.contains(why),
        };
        assert!(is_right, "{outcome:?} for {case}\npsql: {}\nhyperchart: {said}", printed(&theirs));
        assert!(!said.contains(&self.expand("$PASSWORD")), "{said}");
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        _ = control("remove", &self.dir).status();
    }
}

pub fn port_of(url: &str) -> &str {
    url.rsplit([':', '/']).nth(1).unwrap()
}

pub fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}
