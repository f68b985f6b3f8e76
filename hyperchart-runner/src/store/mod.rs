//! Where runs are kept.
//!
//! A store holds bytes and a lock, and knows nothing of branches or charts. Every call blocks.

mod error;
mod file;
mod items;
pub(crate) mod layout;
pub(crate) mod memory;
mod names;
mod pins;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
mod queue;
mod registry;
mod run;
mod secrets;

pub use crate::process::Heartbeat;
pub use error::{StoreError, StoreResult};
pub use file::FileStore;
pub use items::{ItemNews, ItemPlace, ItemQueue, Ticket};
pub(crate) use layout::safe_dir_name;
pub use memory::MemoryStore;
pub(crate) use names::{OBJECTS, object as object_name};
pub(crate) use pins::Pinning;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use queue::{Queue, Queued, WorkOrder};
pub use registry::Registry;
pub use run::{Documents, Durability, Journal, LogStore, Objects, RunLocation, RunStore};
pub use secrets::without_password;

use std::sync::Arc;

/// A run that has just been made, and the right to write its log.
pub type Created = (Arc<dyn RunStore>, Box<dyn Journal>);

/// A collection of runs.
pub trait Store: Send + Sync {
    /// Makes a run that holds `documents` and a log that starts with `log`, all durable on return.
    fn create(&self, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<Created>;

    /// The run with exactly this id.
    fn open(&self, id: &str) -> StoreResult<Arc<dyn RunStore>>;

    /// The id of every run, oldest first.
    fn ids(&self) -> StoreResult<Vec<String>>;

    /// Every run, newest first.
    fn newest_first(&self) -> StoreResult<Box<dyn Iterator<Item = Arc<dyn RunStore>> + '_>> {
        Ok(Box::new(self.ids()?.into_iter().rev().filter_map(|id| self.open(&id).ok())))
    }

    /// The same runs, for reading only. A store that is far away fetches what `prefetch` names for all of them at
    /// once, and its handles then give that as it was at this moment.
    fn read_ahead(&self, runs: Vec<Arc<dyn RunStore>>, _prefetch: Prefetch) -> StoreResult<Vec<Arc<dyn RunStore>>> {
        Ok(runs)
    }

    /// Where it keeps keys and schedules, if it can.
    fn registry(&self) -> Option<&dyn Registry> {
        None
    }

    /// Whether its runs have a [`Queue`].
    fn has_workers(&self) -> bool {
        false
    }

    /// Tells this store from every other, however it was reached.
    fn name(&self) -> String {
        format!("{self:p}")
    }
}

/// What is about to be read of many runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefetch {
    /// The lock, the place in the queue, the log's length, `meta.json` and `status.json`.
    Status,
    /// Those, `chart.json` and the log.
    History,
}
