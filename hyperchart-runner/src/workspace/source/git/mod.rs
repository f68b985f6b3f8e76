//! The git command, and the two kinds of repository that it is run in: a checkout's, and the run's own store.

mod command;
mod diff;
mod objects;
mod packs;
mod repository;
mod store;
mod three_way;
mod transfer;
mod writer;

pub(crate) use command::REPOSITORY_VARIABLES;
pub(super) use command::{Git, fields, require_git};
pub use diff::{ChangeKind, FileChange};
pub(super) use objects::{Change, Entry, Head, Mode, Oid, Tree};
pub(super) use packs::{ShortName, short_name};
pub(super) use repository::{Repository, Settings};
pub(super) use store::{Listed, Store};
pub(super) use three_way::{Entries, Labels};
pub(super) use writer::{Edit, Writer};
