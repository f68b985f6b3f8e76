//! One line of a log.

use super::{Millis, Record, Seq};
use crate::{Object, Str};
use serde::{Deserialize, Serialize};

/// The branch that every run starts with.
pub const MAIN: &str = "main";

/// The version of the log format that this crate reads and writes.
pub const FORMAT_VERSION: u64 = 1;

/// The length of the longest line, with its newline.
pub const MAX_LINE_BYTES: usize = 512 << 20;

/// The unit of a log: after a crash, all of a line is there or none of it.
#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// A branch begins, or its head moves.
    Branch {
        /// Which of the two.
        op: BranchOp,
        /// The branch.
        branch: Str,
        /// Its head from now on.
        head: Option<Seq>,
        /// Where a new branch came from, and why.
        metadata: Option<Object>,
        /// When it was written.
        time: Millis,
    },
    /// Records that continue a branch.
    Batch {
        /// The branch.
        branch: Str,
        /// One or more records.
        records: Vec<Record>,
        /// When it was written.
        time: Millis,
    },
}

/// What a [`Line::Branch`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BranchOp {
    /// A fork, or the start of `main`.
    Create,
    /// A rewind.
    Move,
}

impl Line {
    /// The line that every log starts with.
    pub fn first(time: Millis) -> Self {
        let metadata = Some(Object::from_iter([("name", MAIN.into())]));
        Self::Branch { op: BranchOp::Create, branch: MAIN.into(), head: None, metadata, time }
    }

    /// The branch that the line is about.
    pub fn branch(&self) -> &Str {
        let (Self::Branch { branch, .. } | Self::Batch { branch, .. }) = self;
        branch
    }

    /// When the line was written.
    pub fn time(&self) -> Millis {
        let (Self::Branch { time, .. } | Self::Batch { time, .. }) = self;
        *time
    }

    /// The line's records; none unless it is a batch.
    pub fn records(&self) -> &[Record] {
        if let Self::Batch { records, .. } = self { records } else { &[] }
    }
}

/// What protects a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Seal {
    /// Nothing, as TypeScript Hyperchart writes it.
    None,
    /// A checksum.
    Checksum,
    /// A checksum, and the format version that requires one of every later line.
    Version,
}
