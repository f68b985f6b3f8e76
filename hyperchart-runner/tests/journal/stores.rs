//! The suite that every store must pass, on the stores that need no server.

use hyperchart_runner::store::{FileStore, MemoryStore};
use test_support::store_suite;

store_suite!(memory, (MemoryStore::new(), ()));
store_suite!(files, tempfile::tempdir().map(|home| (FileStore::new(home.path().join("runs")), home)).unwrap());
