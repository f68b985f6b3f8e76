//! The source tree in the log: snapshots, own checkouts, merges, and rewinds of files and commits.
//!
//! Everything here blocks, and knows nothing of charts or of the engine. It hands [`Snapshot`] records to a [`Host`].
//!
//! | Module | Job |
//! |---|---|
//! | `git` | The git command: a repository with files, and the run's store of snapshots |
//! | `scan`, `files`, `worktree` | Reading and writing one directory, byte for byte |
//! | `run` | What all branches of a run share |
//! | `checkout` | Making, reusing and removing the directories of own checkouts |
//! | `branch`, `start`, `steps` | A branch's directories, its first snapshot, and those around its steps |
//! | `merge` | Merging one checkout into another, with commits, so that a kill loses nothing |
//! | `history`, `rewind` | What a history's snapshots say, and undoing them |
//! | `items` | The checkouts of items whose jobs other workers do |
//! | `archive`, `travel` | Snapshots in a store that machines share, and which machine has a branch's directories |
//!
//! [`Snapshot`]: hyperchart::log::Snapshot

mod archive;
mod branch;
mod checkout;
mod disk;
mod files;
mod git;
mod history;
mod items;
mod merge;
mod parallel;
mod path;
mod rewind;
mod run;
mod scan;
mod start;
mod steps;
mod travel;
mod worktree;

pub use git::{ChangeKind, FileChange};
pub use history::Diff;
pub use rewind::{HeadMove, PastRewind, RewoundFile};

pub(crate) use branch::{BranchSource, Host, Lease, Location};
pub(crate) use git::REPOSITORY_VARIABLES;
pub(crate) use history::SourceHistory;
pub use merge::Applied;
pub(crate) use merge::{MergeRequest, protect_refusal};
pub(crate) use rewind::{Rewind, RewindPlan};
pub(crate) use run::{DEFAULT_LIMIT, EditLock, Project, RunSource};
pub(crate) use start::SourceSetup;
pub(crate) use steps::Step;
