//! What a run keeps under `sessions/` about its agents, and the way to reach one that is at work.

mod board;
mod progress;
mod recorder;
mod scribe;
mod steering;
mod transcript;

pub use progress::{Progress, SessionProgress, SessionStatus};
pub use steering::{MAX_STEER_BYTES, SteerError};
pub use transcript::{Entry, EntryKind, ToolUse, Transcript};

pub(super) use board::Board;
pub(super) use recorder::Recorder;
