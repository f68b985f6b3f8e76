//! The facts of a run, and their form in `log.jsonl`.

mod path;
mod record;

pub use path::StatePath;
pub use record::*;
