//! What a run keeps under `sessions/` about its agents, and the way to reach one that is at work.

mod progress;
mod steering;
mod transcript;

pub use progress::{Progress, SessionProgress, SessionStatus};
pub use steering::{MAX_STEER_BYTES, SteerError};
pub use transcript::{Entry, EntryKind, ToolUse, Transcript};
