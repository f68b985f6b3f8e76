//! The facts of a run, and their form in `log.jsonl`.
//!
//! Bytes are decoded as [`Chunk`]s, in any order and on any thread. An [`Index`] then takes the
//! chunks in order and checks how their lines fit together. It checks new lines by the same rules.

mod ancestry;
mod checksum;
mod chunk;
mod computed;
mod decode;
mod encode;
mod error;
mod index;
mod line;
mod path;
mod record;
mod snapshot;

pub use chunk::{Chunk, Position};
pub use computed::{Cause, Choice, Computed};
pub use encode::{Logged, encode_batch};
pub use error::{Damage, LogFault};
pub use index::{Branch, HeadJump, Index};
pub use line::{BranchOp, FORMAT_VERSION, Line, MAIN, MAX_LINE_BYTES};
pub use path::StatePath;
pub use record::*;
pub use snapshot::{ChangeCounts, CheckoutId, Occasion, Snapshot, SnapshotId, SourceState};
