//! The log's format, the stores, and the history above them.

mod damage;
mod files;
mod format;
mod history;
mod stores;
mod support;
