//! Why an artifact could not be used.

use crate::store::StoreError;
use crate::text::TextError;
use std::io;
use std::path::PathBuf;

/// Why a file could not be used. The messages are written for agents as well as people.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkspaceError {
    /// The path is a URL.
    #[error("`{0}` is a URL: use the path of a file inside the working directory")]
    Url(String),
    /// The path climbs out of the directory, or starts outside it.
    #[error("`{0}` is outside the working directory: use a path inside it")]
    Outside(String),
    /// A link on the way leads out of the directory.
    #[error("`{0}` goes through a link that leads outside the working directory: replace the link with a copy")]
    LinkOutside(String),
    /// A folder on the way is a link that leads elsewhere than when the file was pinned.
    #[error(
        "`{0}` goes through a link that leads to another file than the one that was pinned: replace the link with a folder"
    )]
    LinkElsewhere(String),
    /// There is no such file.
    #[error("the file `{0}` does not exist: write it at exactly that path, relative to the working directory")]
    Missing(String),
    /// The path names a directory, a pipe or a device.
    #[error("`{0}` is not a regular file: put a regular file at that path")]
    NotAFile(String),
    /// The system refused.
    #[error("cannot use `{path}`: {source}")]
    Io {
        /// The path as it was given.
        path: String,
        /// The system's error.
        source: io::Error,
    },
    /// The content is too large, damaged, or not what it should be.
    #[error("cannot read {what}: {source}")]
    Content {
        /// The file, or the pinned copy of one.
        what: String,
        /// What is wrong with it.
        source: TextError,
    },
    /// The run's store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Why a run cannot use one of its files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SharedFileError {
    /// A step of another run is using it at this moment.
    #[error("run {other} is using {} too; let that run finish, or give each its own --work-dir", path.display())]
    InUse {
        /// The file.
        path: PathBuf,
        /// The other run.
        other: String,
    },
    /// It was edited after another run, which is not over, had written it.
    #[error(
        "{} was written by run {other} and then edited, so the edit may be meant for that run; finish that run first, \
         or move the file away to go on with this run's own",
        path.display()
    )]
    Edited {
        /// The file.
        path: PathBuf,
        /// The other run.
        other: String,
    },
    /// It holds another run's content, and this run has none of its own to put back.
    #[error("{} holds what run {other} wrote; write this run's content there first", path.display())]
    Foreign {
        /// The file.
        path: PathBuf,
        /// The other run.
        other: String,
    },
}
