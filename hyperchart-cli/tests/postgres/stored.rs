//! Runs that a released version stored in PostgreSQL.

use crate::support::{database, setting};
use hyperchart_runner::Runner;
use hyperchart_runner::store::PostgresStore;
use std::sync::Arc;
use test_support::stored_runs;

fn with_dump_of(version: &str, check: fn(&Runner)) {
    let (url, home) = (setting("TEST_DATABASE_URL"), tempfile::tempdir().unwrap());
    let dump = format!("{}/../tests/stored/{version}/postgres.sql", env!("CARGO_MANIFEST_DIR"));
    database("psql", &[&url, "--set", "ON_ERROR_STOP=1", "--file", &dump]);
    let store = PostgresStore::connect(&format!("{url}?schema=stored_{version}"), home.path()).unwrap();
    check(&Runner::with_store(Arc::new(store)));
}

#[test]
fn runs_of_schema_version_1_open_whole_and_go_on() {
    with_dump_of("v1", stored_runs::version_1_opens_whole_and_goes_on);
}

#[test]
fn runs_of_schema_version_2_open_whole_and_go_on() {
    with_dump_of("v2", stored_runs::version_2_opens_whole_and_goes_on);
}
