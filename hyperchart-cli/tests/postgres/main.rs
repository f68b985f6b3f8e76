//! Runs on a real PostgreSQL, through real processes. `.ci/suites/postgres` starts the servers.

mod buckets;
mod charts;
mod clients;
mod commands;
mod connections;
mod crashes;
mod credentials;
mod delivery;
mod edits;
mod growth;
mod moving;
mod outages;
mod proxy;
mod revisions;
mod spans;
mod stored;
mod support;
mod workers;

#[allow(dead_code, reason = "the tests of hosts use the rest")]
#[path = "../hosts/support.rs"]
mod host;

#[macro_use]
#[path = "../../../hyperchart-runner/tests/journal/stores/suite.rs"]
mod suite;

use support::Cluster;

store_suite!(in_the_database, Cluster::new().store());
store_suite!(with_a_bucket, Cluster::with("artifacts=s3://pins/suite").store());
