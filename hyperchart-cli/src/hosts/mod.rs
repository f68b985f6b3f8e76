//! Hyperchart inside a coding agent: the tools that its model calls, and the notices that wake it.
//!
//! The plugin and the extension in `files/` only connect a host to these.

pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod delivery;
mod digest;
mod install;
mod pi;
mod runs;
pub(crate) mod tools;

pub(crate) use install::{Host, install};

use hyperchart_runner::cli::CliContext;
use hyperchart_runner::{Error, Result};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// What the plugin and the extension run.
#[derive(clap::Subcommand)]
pub(crate) enum Helper {
    /// One of the plugin's hooks, with Claude Code's input on stdin
    Claude { hook: claude::Hook },
    /// Serves Pi's extension for one session, over stdin and stdout
    Pi {
        #[arg(long)]
        session: String,
        /// Send notices and the widget
        #[arg(long)]
        watch: bool,
    },
}

impl Helper {
    pub fn execute(self, cli: &CliContext) -> Result<ExitCode> {
        match self {
            Self::Claude { hook } => Ok(claude::hook(cli, hook)),
            Self::Pi { session, watch } => pi::serve(cli, &session, watch).map(|()| ExitCode::SUCCESS),
        }
    }
}

/// For `map_err`: says what was being done, and to which file.
pub(crate) fn failed(doing: &str, path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let doing = format!("{doing} {}", path.display());
    |source| Error::System { doing, source }
}

pub(crate) fn this_program() -> Result<PathBuf> {
    std::env::current_exe().map_err(|source| Error::System { doing: "find this program".into(), source })
}

pub(crate) fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().map_err(|source| Error::System { doing: "find the current directory".into(), source })
}

/// Writes a file in a folder that exists, all at once.
pub(crate) fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    draft.write_all(content)?;
    Ok(draft.persist(path).map(drop)?)
}
