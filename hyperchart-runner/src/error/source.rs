//! Why the source tree could not be read, saved or changed.

use crate::text::{first_few, size};
use hyperchart::Str;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = SourceError> = std::result::Result<T, E>;

/// Why a run takes no snapshots. Each message ends with the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NoSnapshots {
    /// The working directory is in no repository.
    #[error("{} is not in a git repository; run `git init` there", .0.display())]
    NoRepository(PathBuf),
    /// The repository ignores all of the working directory.
    #[error("git ignores {}; work in another folder, or run `git init` there", .0.display())]
    Ignored(PathBuf),
    /// There is a repository, and git will not open it.
    #[error("git cannot open the repository at {}: {problem}", dir.display())]
    Unreadable {
        /// The working directory.
        dir: PathBuf,
        /// What git said, which includes the fix.
        problem: String,
    },
    /// The working directory is not the folder of its repository that the run began in.
    #[error("the run's snapshots are of the folder `./{folder}` of a repository, which {} is not; work in that folder", dir.display())]
    OtherFolder {
        /// The working directory.
        dir: PathBuf,
        /// The folder's path in the repository.
        folder: String,
    },
    /// Snapshots hold files as they are on disk, so they would take these secrets to a store that others can read.
    #[error(
        "git has decrypted {0}, which a shared store would get as plain text; \
         use `--store files`, or start the run in a clone that is locked"
    )]
    Decrypted(String),
    /// There is no `git` to run.
    #[error("git is not on PATH; install git 2.39 or later")]
    NoGit,
    /// The `git` on `PATH` lacks what merges need.
    #[error("this is git {0}; install git 2.39 or later")]
    OldGit(String),
    /// The run was started with snapshots turned off.
    #[error("snapshots are turned off; start the run without `--no-snapshots`")]
    TurnedOff,
    /// The run has taken none so far, though it could have.
    #[error("the run has taken no snapshots; only a chart with an agent, an own checkout or a `diff` takes them")]
    NoneTaken,
    /// The run's snapshots are not where the run is now.
    #[error("the run's snapshots are not in {}; use the machine that took them, or copy that folder here", .0.display())]
    Elsewhere(PathBuf),
}

impl NoSnapshots {
    /// What is said of a run with agents that goes on all the same.
    pub(crate) fn warning(&self) -> String {
        format!("the agents' edits cannot be rewound, since {self}")
    }
}

/// A failure in taking a snapshot, making a checkout, merging or restoring.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// There are no snapshots to read or to restore.
    #[error(transparent)]
    Unavailable(#[from] NoSnapshots),
    /// A run cannot go without snapshots, and cannot take any.
    #[error("the run needs snapshots of its source, and {0}")]
    Needed(NoSnapshots),
    /// A run that has taken snapshots so far can take no more.
    #[error("the run has taken snapshots so far, and now {0}, or resume with `--no-snapshots`")]
    Lost(NoSnapshots),
    /// Going on here would leave work behind.
    #[error("the run would leave {what} behind on {host}; start a worker there, or resume it there")]
    WouldLose {
        /// The machine that has the work.
        host: String,
        /// The work.
        what: String,
    },
    /// `apply` was asked in a repository that is not the run's.
    #[error("{} lacks the commit {commit}, at which the run began; fetch that, or go to a clone that has it", dir.display())]
    OtherProject {
        /// The repository.
        dir: PathBuf,
        /// The commit.
        commit: String,
    },
    /// The store that machines share could not take or give snapshots.
    #[error(transparent)]
    Store(#[from] crate::store::StoreError),
    /// `apply` was asked of a branch that has no checkout.
    #[error("the branch `{0}` works in your directory, so its changes are there already")]
    NothingToApply(Str),
    /// `apply` has changed nothing, because of these files.
    #[error("nothing was applied, since the work conflicts with what is in {} now: {}", dir.display(), first_few(files, 50).unwrap_or_default())]
    Conflict {
        /// The directory that was to get the work.
        dir: PathBuf,
        /// The files, counted from there.
        files: Vec<String>,
    },
    /// A git command failed.
    #[error("`git {command}` failed: {problem}")]
    Git {
        /// The subcommand.
        command: String,
        /// What it said.
        problem: String,
    },
    /// A file of the run or of a checkout could not be used.
    #[error("cannot {doing} {}: {source}", path.display())]
    Io {
        /// What was being done.
        doing: &'static str,
        /// The file.
        path: PathBuf,
        /// Why it failed.
        source: io::Error,
    },
    /// A file or a folder that a snapshot must cover could not be read.
    #[error("cannot take a snapshot of {}: {source}; make it readable, or have git ignore it", path.display())]
    Unreadable {
        /// The file or folder.
        path: PathBuf,
        /// Why not.
        source: io::Error,
    },
    /// One snapshot would have to store too much.
    #[error(
        "a snapshot would store {} of untracked or changed files, which is over the limit of {}; \
         add `{largest}` to {}, or raise `--snapshot-limit`",
        size::display(*.bytes), size::display(*.limit), gitignore.display()
    )]
    TooMuch {
        /// What it would store.
        bytes: u64,
        /// What it may.
        limit: u64,
        /// The folder or file with the largest share.
        largest: String,
        /// The `.gitignore` at the root of the checkout.
        gitignore: PathBuf,
    },
    /// The index of a repository that must be committed to stays locked.
    #[error("{} is in the way of a commit; wait for the git command that made it, or remove it", .0.display())]
    IndexLocked(PathBuf),
    /// An own checkout's directory went away while a step was at work in it.
    #[error("the checkout at {} was removed while a step worked there; resume to make it again", .0.display())]
    CheckoutLost(PathBuf),
    /// Another live run has agents that edit the same files.
    #[error("another run's agents are editing {}; wait for it, or start this run with `--checkout own`", .0.display())]
    BeingEdited(PathBuf),
    /// A checkout's `setup` failed. This is the step's failure, and not the run's.
    #[error("the checkout's `setup` failed: {0}")]
    Setup(String),
    /// The step was cancelled, or the run is stopping.
    #[error("the step was cancelled")]
    Cancelled,
}

impl From<SourceError> for super::Error {
    fn from(error: SourceError) -> Self {
        match error {
            // Whoever waits out a failure of the store does so here too.
            SourceError::Store(error) => error.into(),
            error => Self::Source(error),
        }
    }
}

impl SourceError {
    pub(crate) fn io<E: Into<io::Error>>(doing: &'static str, path: impl AsRef<Path>) -> impl FnOnce(E) -> Self {
        move |source| Self::Io { doing, path: path.as_ref().into(), source: source.into() }
    }

    /// For output of `command` that does not have the form that git documents.
    pub(crate) fn unexpected(command: &str) -> Self {
        Self::Git { command: command.into(), problem: "its output is not in the expected form".into() }
    }
}
