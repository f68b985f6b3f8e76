//! Runs on a real PostgreSQL, through real processes. `.ci/suites/postgres` starts the servers.

mod buckets;
mod certificates;
mod charts;
mod checkouts;
mod clients;
mod commands;
mod connections;
mod crashes;
mod credentials;
mod delivery;
mod edits;
mod growth;
mod http;
mod items;
mod moving;
mod oracle;
mod outages;
mod pooler;
mod proxy;
mod replays;
mod revisions;
mod roles;
mod signals;
mod spans;
mod stored;
mod support;
mod travel;
mod urls;
mod workers;

use support::Cluster;
use test_support::store_suite;

store_suite!(in_the_database, Cluster::new().store());
store_suite!(behind_a_pooler, Cluster::pooled("").store());
store_suite!(with_a_bucket, Cluster::with("artifacts=s3://pins/suite").store());
