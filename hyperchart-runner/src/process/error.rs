//! Why a program could not be run.

use std::io;
use std::path::PathBuf;

/// Why a program could not be run. A program that runs and fails is an [`Exit`](super::Exit) instead.
#[derive(Debug, thiserror::Error)]
pub enum ProcessError {
    /// A bare name is in no directory of `PATH`.
    #[error("program `{}` was not found: {}", .0, match .0.contains(' ') {
        true => r#"there is no shell, so give each word its own string, as in ["cargo", "test"]"#,
        false => "install it, or add its directory to PATH",
    })]
    NotFound(String),
    /// The program was named by a path that leads nowhere.
    #[error("program {} was not found: check the path, which starts from the working directory", .0.display())]
    NoSuchFile(PathBuf),
    /// The program lacks permission to run, or is not a file.
    #[error("{} is not executable: it must be a file with execute permission (`chmod +x`)", .0.display())]
    NotExecutable(PathBuf),
    /// The program is neither a binary for this machine nor a script with a `#!` line.
    #[error("{} is not a program for this machine: a script must start with a line such as `#!/bin/sh`, with no BOM", .0.display())]
    UnknownFormat(PathBuf),
    /// The program is there, but what runs it is not.
    #[error("the interpreter of {} was not found: check its `#!` line, which must end in LF, not CRLF", .0.display())]
    NoInterpreter(PathBuf),
    /// The working directory is missing.
    #[error("the working directory {} does not exist: create it, or choose another", .0.display())]
    NoDirectory(PathBuf),
    /// An environment variable's name is not one.
    #[error("{0:?} cannot name an environment variable: use a name that is not empty and has no `=` or NUL")]
    BadName(String),
    /// An argument or environment variable holds a NUL.
    #[error("{0} holds a NUL character, which the system cannot pass: send the value through `stdin` instead")]
    Nul(String),
    /// An argument or environment variable is too long.
    #[error("{what} is {size} bytes, over the system's limit of {limit}: send the value through `stdin` instead")]
    TooLarge {
        /// Which one.
        what: String,
        /// Its length in bytes.
        size: usize,
        /// The most that would fit.
        limit: usize,
    },
    /// The arguments and environment are too long together.
    #[error(
        "the arguments and environment total {total} bytes, more than the system allows, \
         and the largest is {largest}: send large values through `stdin` instead"
    )]
    TooLargeTogether {
        /// Their length in bytes.
        total: usize,
        /// The longest of them.
        largest: String,
    },
    /// The action was cancelled while it waited for its turn.
    #[error("cancelled before it started")]
    Cancelled,
    /// The system refused for another reason.
    #[error("cannot {doing}: {source}")]
    Io {
        /// What was being done.
        doing: String,
        /// The system's error.
        source: io::Error,
    },
}

impl ProcessError {
    pub(super) fn while_trying_to(doing: &str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { doing: doing.into(), source }
    }

    /// Whether the system is out of processes or descriptors, which other actions will give back.
    pub(super) fn is_shortage(&self) -> bool {
        use libc::{EAGAIN, EMFILE, ENFILE, ETOOMANYREFS};
        matches!(self, Self::Io { source, .. } if matches!(source.raw_os_error(), Some(EAGAIN | EMFILE | ENFILE | ETOOMANYREFS)))
    }
}
