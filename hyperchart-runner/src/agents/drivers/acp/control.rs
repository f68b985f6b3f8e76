//! A private folder, through which we tell a plugin or a hook inside the agent what to do.
//!
//! Before the agent calls the model, it waits until the file `busy` is gone, and ends its turn if `pause` is there. A tool
//! call waits for a file with its verdict, which is empty if it may go on.

use super::cannot_write;
use crate::agents::drivers::bash;
use crate::agents::{Fault, Setup};
use crate::sandbox::{private_temp_dir, write_program};
use crate::text::quoted;
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub(super) struct Control(TempDir);

impl Control {
    pub fn new() -> Result<Self, Fault> {
        private_temp_dir().map(Self).map_err(cannot_write(&std::env::temp_dir()))
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file all at once, and makes its folder.
    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf, Fault> {
        let (path, draft) = (self.dir().join(name), self.dir().join("draft"));
        let written =
            fs::create_dir_all(path.parent().unwrap_or(self.dir())).and_then(|()| write_program(&draft, content));
        written.and_then(|()| fs::rename(&draft, &path)).map_err(cannot_write(&path))?;
        Ok(path)
    }

    /// Makes `name` a link to `original`. Its folder must exist.
    pub fn link(&self, name: &str, original: &Path) -> Result<(), Fault> {
        let path = self.dir().join(name);
        std::os::unix::fs::symlink(original, &path).map_err(cannot_write(&path))
    }

    pub fn pause(&self) -> Result<(), Fault> {
        self.write("pause", "").map(drop)
    }

    pub fn unpause(&self) {
        _ = fs::remove_file(self.dir().join("pause"));
    }

    /// Holds the model back while a tool call may still lead to a message for it.
    pub fn set_busy(&self, is_busy: bool) {
        let file = self.dir().join("busy");
        _ = if is_busy { fs::write(file, "") } else { fs::remove_file(file) };
    }

    /// `waiter` is a number that the plugin chose, or `shell`.
    pub fn give_verdict(&self, waiter: &str, verdict: &Result<(), String>) -> Result<(), Fault> {
        self.write(&format!("verdict-{waiter}"), verdict.as_ref().err().map_or("", String::as_str)).map(drop)
    }

    pub fn withdraw_verdict(&self, waiter: &str) {
        _ = fs::remove_file(self.dir().join(format!("verdict-{waiter}")));
    }

    /// Writes the agent's `bin/bash`. It runs `preamble`, undoes the variables that were `changed` for the agent, and
    /// becomes the state's shell. `inherited` gives a variable as the run has it.
    pub fn write_shell(
        &self,
        preamble: &str,
        changed: &[(String, String)],
        setup: &Setup,
        inherited: impl Fn(&str) -> Option<String>,
    ) -> Result<PathBuf, Fault> {
        let word = |path: &Path| quoted(&path.to_string_lossy()).into_owned();
        let mut lines =
            vec!["#!/bin/sh".into(), format!("control={} bash={}", word(self.dir()), word(&bash())), preamble.into()];
        lines.extend(changed.iter().map(|(name, _)| {
            match inherited(name).filter(|_| !setup.secret_variables.contains(name)) {
                Some(value) => format!("export {name}={}", quoted(&value)),
                None => format!("unset {name}"),
            }
        }));
        // The sandbox decides for itself which secrets a command gets.
        let secrets = setup.secret_variables.iter().filter(|_| setup.shell.is_none());
        let without: String = secrets.map(|name| format!("-u {} ", quoted(name))).collect();
        let shell = setup.shell.as_ref().map_or_else(bash, |shell| shell.program.clone());
        lines.push(match setup.offers("Bash") {
            true if without.is_empty() => format!("exec {} \"$@\"\n", word(&shell)),
            true => format!("exec env {without}{} \"$@\"\n", word(&shell)),
            false => "echo 'This agent has no shell.' >&2; exit 126\n".into(),
        });
        self.write("bin/bash", &lines.join("\n"))
    }
}
