//! Behind a real PgBouncer in transaction mode, where other applications share our sessions.

use crate::support::*;
use hyperchart_runner::store::Store;
use test_support::eventually;

/// What an application could have left in a session. PgBouncer itself sets the two that are left out.
const LEFT_BEHIND: &str = "
    select name from pg_settings where source = 'session' and name not in ('application_name', 'client_encoding')
    union all select name from pg_prepared_statements
    union all select pg_listening_channels()
    union all select 'a lock' from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()";

#[test]
fn a_run_goes_through_one_shared_session_and_leaves_nothing_in_it() {
    let url = format!("{}/single", setting("TEST_POOLER_URL").strip_suffix("/postgres").unwrap());
    let other_application = |sql: &str| database("psql", &[&url, "-c", sql]);
    let session = other_application("select pg_backend_pid()");
    let cluster = Cluster::at(&url, "");
    let machine = cluster.machine();
    let worker = machine.worker("review", &[]);
    let run = cluster.submit("review", &[]);
    reaches(&run, "waiting for a person");
    assert_eq!(other_application(LEFT_BEHIND), "");

    approve(&machine, &run);
    eventually("the run went on", || log_of(&run).contains("publish"));
    assert_eq!(machine.json(&["list"]).as_array().unwrap().len(), 1);
    worker.terminate();
    assert_eq!(other_application(LEFT_BEHIND), "");
    assert_eq!(other_application("select pg_backend_pid()"), session);
}

#[test]
fn a_writer_is_woken_without_notifications() {
    let cluster = Cluster::pooled("lease=3600");
    let (run, _journal) = cluster.connect().create("a", &[], b"").unwrap();
    let caller = cluster.connect().open("a").unwrap();
    // A writer also wakes by itself every ten seconds, which would take this loop past its limit.
    let mut calls = 0;
    eventually("every call was heard", || {
        caller.queue().unwrap().call().unwrap();
        run.await_call().unwrap();
        calls += 1;
        calls == 22
    });
}

#[test]
fn a_direct_connection_is_not_taken_for_a_pooled_one() {
    for sslmode in ["disable", "prefer", "require"] {
        let cluster = Cluster::with(&format!("sslmode={sslmode}"));
        assert_eq!(seen_by_appends(&cluster, "exists (select from pg_prepared_statements)"), "true");
    }
    assert_eq!(
        seen_by_appends(&Cluster::pooled("sslmode=require"), "exists (select from pg_prepared_statements)"),
        "false"
    );
}

#[test]
fn facts_are_synced_whatever_the_sessions_default() {
    for pool_mode in ["session", "transaction"] {
        let cluster = Cluster::with(&format!("pool_mode={pool_mode}&options=-c%20synchronous_commit%3Doff"));
        assert_eq!(seen_by_appends(&cluster, "current_setting('synchronous_commit')"), "on");
    }
}

/// The value of `expression` in the transactions that write a log.
fn seen_by_appends(cluster: &Cluster, expression: &str) -> String {
    let store = cluster.connect();
    cluster.sql(&format!("create function look() returns text language sql as $$ select ({expression})::text $$"));
    cluster.sql("alter table log add seen text default look()");
    store.create("a", &[], b"one\n").unwrap().1.append(b"two\n").unwrap();
    cluster.sql("select distinct seen from log")
}
