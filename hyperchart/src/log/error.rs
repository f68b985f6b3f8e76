//! Why a line cannot be read or written.

use super::{FORMAT_VERSION, MAX_LINE_BYTES, Seq};
use crate::Str;

/// A line that a log cannot hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct Damage {
    /// Its number, from 1.
    pub line: u64,
    /// What is wrong with it.
    pub fault: LogFault,
}

/// A broken rule of the log's format.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LogFault {
    /// The line is not JSON of the right shape, or holds a record of an unknown type.
    #[error("{0}")]
    Malformed(String),
    /// The line's bytes are not those that were written.
    #[error("it has changed since it was written: its checksum does not match")]
    WrongChecksum,
    /// The line states the format version, or follows one that does, and has no checksum.
    #[error("it does not end with a checksum")]
    NoChecksum,
    /// The line has a checksum, but no line so far states the format version.
    #[error("the line that states the format version is missing before it")]
    NoVersion,
    /// The line is in a format that this program does not know.
    #[error("it is in format version {0}, and this program reads version {FORMAT_VERSION}; use a newer Hyperchart")]
    UnknownVersion(u64),
    /// The line is over [`MAX_LINE_BYTES`].
    #[error("a line of the log is limited to {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    /// A value nests so deeply that its line could not be read back.
    #[error("a value nests too deeply for the log")]
    TooDeep,
    /// The log starts with some other line.
    #[error("a log must start by creating the branch \"main\"")]
    NoMain,
    /// A batch has no records.
    #[error("a batch has no records")]
    EmptyBatch,
    /// A record is out of sequence.
    #[error("record {found} is where record {expected} should be")]
    WrongSeq {
        /// The next free number.
        expected: Seq,
        /// The record's number.
        found: Seq,
    },
    /// A record's parent is not the head of its branch.
    #[error("the parent of record {0} is not the head of its branch")]
    WrongParent(Seq),
    /// There is no such record.
    #[error("there is no record {0}")]
    NoSuchRecord(Seq),
    /// There is no such branch.
    #[error("there is no branch {0:?}")]
    NoSuchBranch(Str),
    /// The branch has been created before.
    #[error("there is already a branch {0:?}")]
    BranchExists(Str),
    /// A branch cannot have this name.
    #[error(
        "a branch's name must have 1 to 128 characters, none of them `/`, `\\` or a control character, \
         and cannot be blank, `.` or `..`"
    )]
    BadBranchName,
}

impl From<serde_json::Error> for LogFault {
    fn from(error: serde_json::Error) -> Self {
        // The parser sees one line at a time, so its line number would mislead. It also quotes what it found.
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
        let problem: String = problem.chars().filter(|letter| !letter.is_control()).take(300).collect();
        Self::Malformed(match error.column() {
            0 => problem,
            column => format!("{problem} at column {column}"),
        })
    }
}
