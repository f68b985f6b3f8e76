//! Runs that a released version stored in PostgreSQL.

use crate::support::{database, setting};
use hyperchart_runner::store::PostgresStore;
use std::sync::Arc;

#[test]
fn runs_of_schema_version_1_open_whole_and_go_on() {
    let (url, home) = (setting("TEST_DATABASE_URL"), tempfile::tempdir().unwrap());
    let dump = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored/v1/postgres.sql");
    database("psql", &[&url, "--set", "ON_ERROR_STOP=1", "--file", dump]);
    let store = PostgresStore::connect(&format!("{url}?schema=stored_v1"), home.path()).unwrap();
    test_support::stored_runs::opens_whole_and_goes_on(&hyperchart_runner::Runner::with_store(Arc::new(store)));
}
