//! A directory with its own home, and `hyperchart` run in it.

use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Place {
    pub root: PathBuf,
    pub program: PathBuf,
    _dir: tempfile::TempDir,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    #[track_caller]
    pub fn ends(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.out.contains(text) || self.err.contains(text), "no `{text}` in:\n{}{}", self.out, self.err);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl Place {
    pub fn new() -> Self {
        let dir = tempfile::Builder::new().prefix("a project ").tempdir().unwrap();
        Self { root: dir.path().canonicalize().unwrap(), program: env!("CARGO_BIN_EXE_hyperchart").into(), _dir: dir }
    }

    /// `program` with the words of `line`, in `dir`, which is made if need be.
    pub fn command(&self, program: impl AsRef<Path>, dir: &str, line: &str) -> Command {
        std::fs::create_dir_all(self.root.join(dir)).unwrap();
        let mut command = Command::new(program.as_ref());
        command.args(line.split_whitespace()).current_dir(self.root.join(dir));
        command.env("HYPERCHART_HOME", self.root.join("home")).env_remove("HYPERCHART_STORE");
        // Cargo describes our package to this test. Build scripts such as ring's watch those variables, so a Cargo
        // that inherited them would build their crates again, and so would the next one that did not.
        let describes_package = |name: &str| {
            name == "OUT_DIR" || ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.starts_with(start))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(describes_package)) {
            command.env_remove(name);
        }
        command
    }

    pub fn hyperchart(&self, dir: &str, line: &str) -> Ran {
        Ran::of(&mut self.command(&self.program, dir, line))
    }

    pub fn cargo(&self, dir: &str, line: &str) -> Ran {
        Ran::of(&mut self.command("cargo", dir, line))
    }

    pub fn write(&self, path: &str, text: &str) {
        std::fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        std::fs::write(self.root.join(path), text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        assert!(self.read(path).contains(from), "no `{from}` in {path}");
        self.write(path, &self.read(path).replace(from, to));
    }
}
