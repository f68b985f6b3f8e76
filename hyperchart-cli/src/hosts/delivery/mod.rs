//! Tells a conversation of its runs' gates and endings: each once, and one gate at a time.
//!
//! A notice is claimed before it is handed to the host, and confirmed once the host has shown it. Both
//! are receipts in the run. A host that starts again withdraws the claims that were never confirmed.

mod conversation;
mod greeting;
mod inbox;
mod news;
pub(super) mod wording;

pub(crate) use conversation::Conversation;
pub(crate) use greeting::greeting;
pub(crate) use inbox::Inbox;
pub(crate) use news::{NewsKind, WatchedBranch, WatchedRun};

/// How often a waiter looks at its conversation's runs.
pub(super) const TICK: std::time::Duration = std::time::Duration::from_millis(400);
