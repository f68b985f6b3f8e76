//! The directories of own checkouts.

mod directory;
mod git_dir;
mod setup;
mod slot;

pub(super) use directory::OwnDirectory;
pub(super) use git_dir::{FALLBACK_IDENTITY, Template};
pub(super) use setup::has_includes;
pub(super) use slot::Slot;
