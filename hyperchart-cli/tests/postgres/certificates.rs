//! Each `sslmode` does what libpq's does, with the certificates that `certificates.sh` makes.

use crate::oracle::Outcome::{self, *};
use crate::oracle::OwnServer;
use crate::support::*;
use std::process::Command;

fn start() -> OwnServer {
    let server = OwnServer::start();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/postgres/certificates.sh");
    succeeds(Command::new(script).current_dir(server.home.path()));
    server
}

/// Has the server present the certificate `name`.
fn present(server: &OwnServer, name: &str, more_options: &str) {
    for (ours, theirs) in [("crt", "pem"), ("key", "key")] {
        server.write(&format!("$DIR/server.{theirs}"), &read(server.home.path().join(format!("{name}.{ours}"))));
    }
    server.restart(more_options);
}

/// The server is always at the loopback address, so `host` is only compared with its certificate.
fn url(host: &str, settings: &str) -> String {
    format!("postgres://hyperchart:$PASSWORD@{host}:$PORT/postgres?hostaddr=127.0.0.1&{settings}")
}

const VERIFY_FULL: &str = "sslmode=verify-full&sslrootcert=$HOME/root.crt";
const VERIFY_CA: &str = "sslmode=verify-ca&sslrootcert=$HOME/root.crt";
const WRONG_NAME: Outcome = BothRefuse("sslmode=verify-ca");

#[test]
fn the_manuals_recipes_work_in_every_mode() {
    let server = start();
    for (name, root) in [("alone", "alone"), ("plain", "root"), ("chained", "root"), ("marked", "root")] {
        present(&server, name, "");
        let trusted = format!("sslrootcert=$HOME/{root}.crt");
        for settings in [
            "sslmode=prefer&channel_binding=require",
            "sslmode=require",
            "sslmode=require&ssl_max_protocol_version=TLSv1.2",
            &format!("sslmode=verify-full&{trusted}"),
        ] {
            server.expect(BothConnect, &url("localhost", settings));
        }
        server.expect(BothConnect, &url("db.test", &format!("sslmode=verify-ca&{trusted}")));
        server.expect(WRONG_NAME, &url("db.test", &format!("sslmode=verify-full&{trusted}")));
        server.expect(BothRefuse("sslrootcert=FILE"), &url("localhost", "sslmode=verify-full"));
        server.expect(BothRefuse("invalid peer"), &url("localhost", "sslmode=require&sslrootcert=$HOME/twin.crt"));
    }
}

#[test]
fn names_are_matched_and_chains_are_checked_as_libpq_does() {
    let server = start();
    for (name, cases) in [
        ("wildcard", &[("a.DB.test", BothConnect), ("a.b.db.test", WRONG_NAME), ("db.test", WRONG_NAME)][..]),
        ("address", &[("127.0.0.1", BothConnect), ("db.test", BothConnect), ("127.0.0.2", WRONG_NAME)]),
        ("renamed", &[("db.test", BothConnect), ("localhost", WRONG_NAME)]),
        ("expired", &[("localhost", BothRefuse("renew"))]),
        ("for-clients", &[("localhost", BothRefuse("InvalidPurpose"))]),
        ("by-a-leaf", &[("localhost", BothRefuse("`CN=ann` may not sign"))]),
        ("by-a-server", &[("localhost", BothRefuse("may not sign"))]),
        ("too-deep", &[("localhost", BothRefuse("`CN=intermediate` may not sign"))]),
        ("outside", &[("db.test", BothRefuse("authority's limits"))]),
        ("by-the-twin", &[("localhost", BothRefuse("UnknownIssuer"))]),
    ] {
        present(&server, name, "");
        for (host, outcome) in cases {
            server.expect(*outcome, &url(host, VERIFY_FULL));
        }
    }
    present(&server, "p521", "");
    server.expect(WeExplain("P-256"), &url("localhost", "sslmode=require"));
    server.expect(BothConnect, &url("localhost", "sslmode=prefer"));

    present(&server, "plain", "");
    server.expect(BothConnect, &url("localhost", &format!("{VERIFY_CA}&sslcrl=$HOME/empty.crl")));
    server.expect(BothRefuse("Revoked"), &url("localhost", &format!("{VERIFY_CA}&sslcrl=$HOME/lists/plain.crl")));
    server.expect(BothRefuse("Revoked"), &url("localhost", &format!("{VERIFY_CA}&sslcrldir=$HOME/lists")));
}

#[test]
fn the_files_in_the_home_directory_and_the_servers_rules_are_followed() {
    let server = start();
    server.sql("create role ann superuser login");
    server.sql("create role bob superuser login");
    let rules = "hostssl all ann all cert\nhostnossl all bob all trust\nhostssl all hyperchart all scram-sha-256";
    server.write("$DIR/data/pg_hba.conf", rules);
    server.write("$DIR/root.crt", &read(server.home.path().join("root.crt")));
    present(&server, "plain", "-c ssl_ca_file=$DIR/root.crt");
    let as_user = |user: &str, settings: &str| format!("postgres://{user}@localhost:$PORT/postgres?{settings}");

    server.expect(BothConnect, &url("localhost", "sslmode=allow"));
    server.expect(BothRefuse("no encryption"), &url("localhost", "sslmode=disable"));
    server.expect(BothConnect, &as_user("bob", "sslmode=prefer"));
    server.expect(BothRefuse("SSL encryption"), &as_user("bob", "sslmode=require"));

    let with_key = |key: &str| as_user("ann", &format!("sslmode=require&sslcert=$HOME/client.crt&sslkey=$HOME/{key}"));
    server.expect(BothRefuse("client certificate"), &as_user("ann", "sslmode=require"));
    server.expect(BothConnect, &with_key("client.key"));
    server.expect(BothConnect, &with_key("client.der"));
    server.expect(WeExplain("openssl pkey"), &with_key("client.locked&sslpassword=phrase"));

    let install = |from: &str, to: &str| {
        server.write(&format!("$HOME/.postgresql/{to}"), &read(server.home.path().join(from)));
    };
    install("client.crt", "postgresql.crt");
    install("client.key", "postgresql.key");
    install("root.crt", "root.crt");
    server.expect(BothConnect, &as_user("ann", "sslmode=verify-full"));
    install("lists/plain.crl", "root.crl");
    server.expect(BothRefuse("Revoked"), &as_user("ann", "sslmode=require"));
}
