//! A URL, a variable or a file that works with `psql` works with us.

use crate::oracle::Outcome::*;
use crate::oracle::{OwnServer, port_of, set_mode};
use crate::support::*;

const FULL: &str = "postgres://hyperchart:$PASSWORD@127.0.0.1:$PORT/postgres";
const NO_PASSWORD: &str = "postgres://hyperchart@127.0.0.1:$PORT/postgres";

#[test]
fn every_form_of_url_and_every_parameter() {
    let server = OwnServer::start();
    server.sql(r#"create role "ann@work" superuser login password 'p@ss:/?% é'"#);
    server.sql(r#"create database "runs@work""#);
    server.sql(r#"create database "ann@work" encoding 'LATIN1' template template0"#);
    let socket = server.dir.to_str().unwrap().replace('/', "%2F");
    for url in [
        "postgresql://hyperchart:$PASSWORD@127.0.0.1/postgres?port=$PORT",
        "postgres://hyperchart:$PASSWORD@127.0.0.1:$PORT/runs@work",
        "postgres://hyperchart:$PASSWORD@127.0.0.1:$PORT?dbname=postgres",
        "postgres://hyperchart:$PASSWORD@:$PORT/postgres?host=$DIR&sslmode=require",
        "postgres://hyperchart:$PASSWORD@/postgres?host=$DIR&port=$PORT&sslmode=verify-full&sslrootcert=missing",
        "postgres://hyperchart:$PASSWORD@/postgres?hostaddr=127.0.0.1&port=$PORT&sslmode=require",
        "postgres://hyperchart:$PASSWORD@localhost:$PORT/postgres?hostaddr=127.0.0.1&sslrootcert=$DIR/ca.pem",
        "postgres://hyperchart:$PASSWORD@/postgres?host=$HOME,127.0.0.1&port=$PORT",
        "postgres://hyperchart:$PASSWORD@[127.0.0.1]:$PORT/postgres?",
        "postgres://?host=127.0.0.1&port=$PORT&user=hyperchart&password=$PASSWORD&dbname=postgres",
        "postgres://other:wrong@127.0.0.1:$PORT/other?user=hyperchart&password=$PASSWORD&dbname=postgres",
        "postgres://ann%40work:p%40ss%3A%2F%3F%25%20%C3%A9@127.0.0.1:$PORT",
        &format!("postgres://hyperchart:$PASSWORD@{socket}:$PORT/postgres"),
        &format!("postgres://hyperchart:$PASSWORD@{socket}%2Fnone:$PORT,127.0.0.1:$PORT/postgres?sslmode=require"),
    ] {
        server.expect(BothConnect, url);
    }
    for settings in [
        "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3&tcp_user_timeout=9000",
        "connect_timeout=0&keepalives=0&application_name=a%20b@c&fallback_application_name=d",
        "gssencmode=disable&krbsrvname=postgres&gsslib=gssapi&client_encoding=LATIN1&replication=0",
        "gssencmode=prefer&client_encoding=auto&options=-c%20search_path%3Dpublic",
        "ssl=true&channel_binding=require&sslcompression=0&sslsni=0&sslpassword=unused",
        "requiressl=1&ssl_min_protocol_version=TLSv1&ssl_max_protocol_version=tlsv1.2",
        "sslmode=nonsense&ssl%6Dode=allow&options=&sslrootcert=",
        "target_session_attrs=primary",
        "target_session_attrs=read-write",
        "target_session_attrs=prefer-standby",
    ] {
        server.expect(BothConnect, &format!("{FULL}?{settings}"));
    }
    for (settings, why) in [
        ("target_session_attrs=standby", "it is a primary"),
        ("target_session_attrs=read-only", "it is writable"),
        ("sslmode=disable&channel_binding=require", "channel binding"),
        ("gssencmode=require", "GSSAPI"),
        ("port=many", "`port` is a number"),
        ("timeout=3", "`timeout` is not a known setting"),
    ] {
        server.expect(BothRefuse(why), &format!("{FULL}?{settings}"));
    }
}

#[test]
fn variables_and_files_give_what_the_url_leaves_out() {
    let server = OwnServer::start();
    let all = "PGHOST=127.0.0.1 PGPORT=$PORT PGUSER=hyperchart PGDATABASE=postgres PGPASSWORD=$PASSWORD";
    server.expect(BothConnect, &format!("{all} postgres://"));
    server.expect(BothConnect, &format!("PGUSER=other PGDATABASE=other PGPASSWORD=wrong PGSSLMODE=require {FULL}"));
    server.expect(BothConnect, &format!("PGSSLROOTCERT=$DIR/ca.pem PGCLIENTENCODING=LATIN1 PGTZ=UTC {FULL}"));
    server.expect(BothRefuse("PGDATABASE"), "PGDATABASE=other postgres://hyperchart:$PASSWORD@127.0.0.1:$PORT");
    server.expect(BothRefuse("UnknownIssuer"), &format!("PGSSLMODE=verify-ca PGSSLROOTCERT=$DIR/stranger.pem {FULL}"));

    let service =
        "host=127.0.0.1\r\nport=$PORT\r\n\r\n# Ours.\r\nuser=hyperchart\r\npassword=$PASSWORD\r\ndbname=postgres";
    server.write("$HOME/.pg_service.conf", &format!("[other]\nuser=other\n[runs]\r\n{service}\r\n[last]\nuser=last\n"));
    server.write("$HOME/etc/pg_service.conf", &format!("[system]\n{service}\n"));
    server.expect(BothConnect, "PGUSER=other postgres://?service=runs");
    server.expect(BothConnect, "PGSERVICE=system PGSYSCONFDIR=$HOME/etc postgres://");
    server.expect(BothConnect, "PGSERVICEFILE=$HOME/etc/pg_service.conf postgres://?service=system");
    server.expect(BothRefuse("no service [none]"), &format!("PGSYSCONFDIR=$HOME/etc {FULL}?service=none"));

    server.expect(BothRefuse("~/.pgpass"), NO_PASSWORD);
    server.sql(r"create role ann superuser login password 'a:b\c'");
    let lines = "# A comment\r\n\r\n*:*:other:*:wrong\r\n127.0.0.1:$PORT:*:hyperchart:$PASSWORD\r\n*:*:*:ann:a\\:b\\\\c\n*:*:*:*:wrong";
    server.write("$HOME/.pgpass", lines);
    server.expect(BothConnect, NO_PASSWORD);
    server.expect(BothConnect, "postgres://ann:@:$PORT/postgres?host=$DIR");
    server.expect(BothRefuse("authentication failed"), &format!("PGPASSWORD=wrong {NO_PASSWORD}"));
    set_mode(&server.home.path().join(".pgpass"), 0o644);
    server.expect(BothRefuse("chmod 600"), NO_PASSWORD);
    server.write("$HOME/elsewhere", lines);
    server.expect(BothConnect, &format!("PGPASSFILE=$HOME/elsewhere {NO_PASSWORD}"));
    server.expect(BothConnect, &format!("{NO_PASSWORD}?passfile=$HOME/elsewhere"));
}

#[test]
fn a_standby_is_passed_over_for_the_primary() {
    let standby = OwnServer::start();
    standby.expect(BothConnect, FULL);
    standby.write("$DIR/data/standby.signal", "");
    standby.restart("");
    let primary = setting("TEST_DATABASE_URL");
    standby.write("$HOME/.pgpass", &format!("*:$PORT:*:*:$PASSWORD\n*:{}:*:*:{}", port_of(&primary), password()));
    let both = format!("postgres://hyperchart@127.0.0.1:$PORT,127.0.0.1:{}/postgres", port_of(&primary));

    standby.expect(BothConnect, FULL);
    standby.expect(BothRefuse("it is a standby"), &format!("{FULL}?target_session_attrs=primary"));
    standby.expect(BothConnect, &format!("{both}?target_session_attrs=standby"));
    // Making a store's tables takes a server that can be written.
    for target in ["any", "primary"] {
        succeeds_on(&standby, &format!("{both}?schema=target_{target}&target_session_attrs={target}"));
    }
}

#[track_caller]
fn succeeds_on(server: &OwnServer, url: &str) {
    let output = server.hyperchart(&["list"], url);
    assert!(output.status.success(), "{}", printed(&output));
}
