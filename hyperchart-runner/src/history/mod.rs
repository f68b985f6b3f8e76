//! A run's history, read and written through any store.
//!
//! [`Log`] reads and never changes anything. The one writer holds the run's lock and only appends.

mod fold;
mod log;
mod resumed;
mod scan;
mod tree;
pub(crate) mod writer;

pub(crate) use fold::FoldedHistory;
pub use fold::Observer;
pub use log::{BranchRecord, Log};
pub(crate) use resumed::Replays;
pub(crate) use writer::Writer;

use crate::store::StoreError;
use hyperchart::log::{Damage, LogFault};

/// The outcome of reading or writing a history.
pub type Result<T, E = HistoryError> = std::result::Result<T, E>;

/// Why a history could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HistoryError {
    /// The store failed, or the run is locked.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The log holds a line that cannot be trusted or understood. It has been left as it is.
    #[error("cannot read log.jsonl of run {run}: {damage}")]
    Damaged {
        /// The run's id.
        run: String,
        /// The line, and what is wrong with it.
        damage: Damage,
    },
    /// Lines that had been read are no longer there.
    #[error("log.jsonl of run {0} was rewritten while it was open; try again")]
    Rewritten(String),
    /// What was asked for does not exist, or would break a rule of the log. Nothing has changed.
    #[error(transparent)]
    Refused(#[from] LogFault),
}
