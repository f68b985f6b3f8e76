//! Which way of confining a process this machine has.

use crate::platform::landlock;
use crate::process::find_program;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

/// The first version of Landlock that lets a file move to another folder, without which no compiler works.
const OLDEST_LANDLOCK: u32 = 2;

pub(super) const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mechanism {
    /// With the path of `bwrap`.
    Bubblewrap(PathBuf),
    /// With the version that the kernel has, and why bubblewrap is not used.
    Landlock {
        version: u32,
        instead_of: String,
    },
    Seatbelt,
}

impl Mechanism {
    /// The best that works here, or why none does. The first call starts a process.
    pub fn find() -> Result<Self, String> {
        static FOUND: LazyLock<Result<Mechanism, String>> = LazyLock::new(|| {
            if cfg!(target_os = "macos") {
                let trial = ["-p", "(version 1) (allow default)", "/usr/bin/true"];
                return works(Path::new(SANDBOX_EXEC), trial).map(|()| Mechanism::Seatbelt);
            }
            bubblewrap().or_else(|instead_of| match landlock::version() {
                version @ OLDEST_LANDLOCK.. => Ok(Mechanism::Landlock { version, instead_of }),
                _ => Err(format!("{instead_of}, and the kernel has no Landlock")),
            })
        });
        FOUND.clone()
    }

    pub(super) fn can_mount(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Bubblewrap(_) => "bubblewrap",
            Self::Landlock { .. } => "Landlock",
            Self::Seatbelt => "Seatbelt",
        }
    }

    /// What it cannot enforce, as a sentence for the person who starts a run.
    pub fn gaps(&self) -> Option<String> {
        match self {
            Self::Bubblewrap(_) => None,
            Self::Seatbelt => Some(
                "the sandbox uses Seatbelt, which has no private loopback: steps can reach this machine's own servers"
                    .into(),
            ),
            Self::Landlock { version, instead_of } => {
                let tcp = match *version >= landlock::WITH_TCP {
                    true => {
                        "It has no private loopback and knows no host names, so a step has no TCP at all, or with any \
                             `network` entry all of it. It does not stop UDP"
                    }
                    false => {
                        "This kernel's cannot close the network, nor keep a step from emptying files before Linux 6.2"
                    }
                };
                let sockets = if *version < landlock::WITH_UNIX_SOCKETS { " or Unix sockets" } else { "" };
                Some(format!(
                    "the sandbox uses Landlock, since {instead_of}. Landlock cannot close a folder inside an open one, so \
                     commands can change .git, .mcp.json, .claude and what else is protected in the working directory, and \
                     read what is denied there. {tcp}{sockets}"
                ))
            }
        }
    }
}

fn bubblewrap() -> Result<Mechanism, String> {
    let program = find_program("bwrap", Path::new("/")).ok_or("bubblewrap is not installed")?;
    // Many containers forbid the namespaces.
    let trial = "--ro-bind / / --unshare-net --unshare-pid --unshare-ipc --proc /proc --dev /dev /bin/sh -c :";
    works(&program, trial.split(' ')).map(|()| Mechanism::Bubblewrap(program))
}

fn works<'a>(program: &Path, args: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
    let complaint = match Command::new(program).args(args).stdin(Stdio::null()).output() {
        Ok(ran) if ran.status.success() => return Ok(()),
        Ok(ran) => String::from_utf8_lossy(&ran.stderr).lines().next().map_or(ran.status.to_string(), String::from),
        Err(error) => error.to_string(),
    };
    Err(format!("{} cannot start here ({complaint})", program.display()))
}
