//! What a run keeps under `sessions/` about its agents, and the way to reach one that is at work.

mod live_sessions;
mod progress;
mod recorder;
mod remote;
mod transcript;
mod transcript_writer;

pub use progress::{Progress, SessionProgress, SessionStatus};
pub(crate) use transcript::TranscriptFiles;
pub use transcript::{Entry, EntryKind, ToolUse, Transcript};

pub(super) use live_sessions::LiveSessions;
pub(super) use recorder::Recorder;
pub(crate) use remote::RemoteSession;
