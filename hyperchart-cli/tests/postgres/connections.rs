//! Reaching the database: its tables, TLS, passwords and lost answers.

use crate::proxy::{LOSE_THE_ANSWER, Proxy};
use crate::support::*;
use hyperchart_runner::store::{Durability, PostgresStore, Store, StoreError};
use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;

#[test]
fn processes_that_start_together_make_one_set_of_tables() {
    let cluster = Cluster::new();
    let names: Vec<_> = std::thread::scope(|scope| {
        let connecting: Vec<_> = (0..8).map(|_| scope.spawn(|| cluster.connect().name())).collect();
        connecting.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert!(names.iter().all(|name| *name == names[0]), "{names:?}");
    assert_ne!(Cluster::new().connect().name(), names[0]);
}

#[test]
fn tables_of_another_version_are_refused() {
    let cluster = Cluster::new();
    cluster.connect();
    cluster.sql("update hyperchart_store set version = 2");
    assert!(cluster.machine().refused("hyperchart", &["list"]).contains("of version 2"));
}

#[test]
fn long_logs_and_files_come_back_whole_from_any_offset() {
    let (store, _cluster) = Cluster::new().store();
    let (run, mut journal) = store.create("a", &[], b"").unwrap();
    let mut whole = Vec::new();
    for (mark, size) in [700_000, 5, 3_000_000, 700_000, 1].into_iter().enumerate() {
        let line: Vec<_> = (0..size).map(|at| (at % 251 + mark) as u8).collect();
        journal.append(&line).unwrap();
        run.append("output", &line).unwrap();
        whole.extend(line);
    }
    for offset in [0, 699_999, 700_000, 2_000_000, whole.len()] {
        let mut log = Vec::new();
        run.read_log(offset as u64).unwrap().read_to_end(&mut log).unwrap();
        assert!(log == whole[offset..] && run.get("output", offset as u64).unwrap() == Some(log), "from {offset}");
    }
    let (pin, mut kept) = (run.put_object(&mut &whole[..]).unwrap(), Vec::new());
    run.get_object(&pin).unwrap().read_to_end(&mut kept).unwrap();
    assert!(kept == whole && run.objects().unwrap() == [pin]);
}

#[test]
fn a_commit_whose_answer_is_lost_happens_exactly_once() {
    let mut cluster = Cluster::new();
    let proxy;
    (proxy, cluster.url) = Proxy::before(&cluster.url);
    let line = format!("{LOSE_THE_ANSWER}\n");
    let (run, mut journal) = cluster.connect().create("a", &[], line.as_bytes()).unwrap();
    journal.append(line.as_bytes()).unwrap();
    journal.append(b"last\n").unwrap();
    run.append("output", line.as_bytes()).unwrap();
    assert!(run.put_new("answer", line.as_bytes()).unwrap());
    let pin = run.put_object(&mut line.as_bytes()).unwrap();

    assert_eq!(proxy.answers_lost.load(SeqCst), 5);
    assert_eq!(io::read_to_string(run.read_log(0).unwrap()).unwrap(), format!("{line}{line}last\n"));
    assert_eq!(run.get("output", 0).unwrap().unwrap(), line.as_bytes());
    assert_eq!(io::read_to_string(run.get_object(&pin).unwrap()).unwrap(), line);
}

#[test]
fn the_database_itself_refuses_a_writer_whose_lease_has_gone() {
    let cluster = Cluster::with("lease=3600");
    let home = tempfile::tempdir().unwrap();
    let first = PostgresStore::connect(&cluster.url, home.path()).unwrap();
    let (run, mut stale) = first.create("a", &[], b"one\n").unwrap();
    // An unlocked heartbeat file tells the next process that the first has died, while that still trusts its lease.
    let heartbeat_dir = run.local_dir().with_file_name(".hyperchart-leases");
    let heartbeat = heartbeat_dir.read_dir().unwrap().next().unwrap().unwrap().path().with_extension("");
    std::fs::remove_file(&heartbeat).and_then(|()| std::fs::write(&heartbeat, "")).unwrap();
    let taken = PostgresStore::connect(&cluster.url, home.path()).unwrap().open("a").unwrap();
    let mut fresh = taken.lock().unwrap();

    let writes = [
        stale.append(b"stale\n"),
        run.put("status.json", b"stale", Durability::Cached),
        run.append("output", b"stale"),
        run.put_object(&mut &b"stale"[..]).map(drop),
    ];
    assert!(writes.iter().all(|write| matches!(write, Err(StoreError::Lapsed(_)))), "{writes:?}");
    assert!(matches!(stale.append(b"again\n"), Err(StoreError::Stopped(_))));
    drop(stale);
    fresh.append(b"two\n").unwrap();
    assert_eq!(io::read_to_string(taken.read_log(0).unwrap()).unwrap(), "one\ntwo\n");
    assert!(taken.list("").unwrap().is_empty() && taken.objects().unwrap().is_empty());
}

#[test]
fn a_log_whose_end_the_database_has_lost_gets_no_hole() {
    let (store, cluster) = Cluster::new().store();
    let (run, mut journal) = store.create("a", &[], b"one\n").unwrap();
    journal.append(b"two\n").unwrap();
    // As after a failover to a replica that was behind.
    cluster.sql("delete from log where start > 0");
    assert!(journal.append(b"three\n").is_err());
    assert_eq!(io::read_to_string(run.read_log(0).unwrap()).unwrap(), "one\n");
}

#[test]
fn the_servers_certificate_is_checked_as_sslmode_says() {
    let (dir, home) = (setting("TEST_DATABASE_DIR"), tempfile::tempdir().unwrap());
    for (host, settings, problem) in [
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/ca.pem", None),
        ("localhost", "sslrootcert=DIR/server.pem", None),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/ca.pem", None),
        ("127.0.0.1", "sslmode=require", None),
        ("127.0.0.1", "sslrootcert=DIR/ca.pem", Some("not valid for name")),
        ("localhost", "sslmode=verify-full", Some("sslrootcert=FILE")),
        ("localhost", "sslmode=require&sslrootcert=DIR/stranger.pem", Some("UnknownIssuer")),
        ("localhost", "sslrootcert=DIR/password", Some("holds no certificate")),
        ("localhost", "sslmode=verify", Some("`sslmode` is")),
    ] {
        let url = Cluster::with(&settings.replace("DIR", &dir)).url.replace("127.0.0.1", host);
        match (PostgresStore::connect(&url, home.path()).err().map(|error| error.to_string()), problem) {
            (Some(error), Some(problem)) => assert!(error.contains(problem), "{settings}: {error}"),
            (error, problem) => assert_eq!(error.as_deref(), problem, "{settings}"),
        }
    }
}

#[test]
fn a_server_without_tls_is_told_nothing_when_tls_is_wanted() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann:secret@{}/runs?sslmode=verify-full", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        client.read_exact(&mut [0; 8]).and_then(|()| io::Write::write_all(&mut client, b"N")).unwrap();
        io::copy(&mut client, &mut io::sink()).unwrap()
    });
    let error = PostgresStore::connect(&url, tempfile::tempdir().unwrap().path()).err().unwrap();
    assert!(error.to_string().contains("sslmode=disable"), "{error}");
    assert_eq!(server.join().unwrap(), 0);
}

#[test]
fn errors_and_help_never_show_a_password() {
    let (cluster, secret) = (Cluster::new(), password());
    let (machine, url) = (cluster.machine(), &cluster.url);
    // It takes connections, and hangs up.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let unreachable = format!("postgres://ann:{secret}@{}/runs", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let (wrong, misspelt) = (url.replace(&secret, &format!("{secret}@x")), format!("{url}&leese=3"));
    for (args, reason) in [
        (&["list", "--store", &unreachable][..], "cannot use postgres://ann:***@127.0.0.1"),
        (&["worker", "--store", &wrong], "password authentication failed"),
        (&["list", "--store", &misspelt], "leese"),
        (&["list", "--store", &url.replace("postgres://", "mysql://")], "expected postgres://"),
        (&["list", url], "unexpected argument"),
        (&["status", url], "there is no run"),
        (&["worker", url], ""),
        (&["worker", "--store", "files"], "needs PostgreSQL"),
    ] {
        let said = machine.refused("hyperchart", &[args, &["--json"]].concat());
        assert!(said.contains(reason) && !said.contains(&secret), "{said}");
    }
    assert!(!machine.ok("hyperchart", &["--help"]).contains(&secret));
}

fn holds(path: &Path, secret: &str) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), secret)),
        Err(_) => read(path).contains(secret),
    }
}

#[test]
fn a_password_reaches_no_step_no_argument_and_no_file() {
    let (cluster, secret) = (Cluster::new(), password());
    let machine = cluster.machine();
    let (program, pids) = (machine.program("shell"), machine.work_dir().join("pids"));
    let look = "command=env | grep -e ^HYPERCHART -e postgres:; echo $$ > pids; until [ -e go ]; do sleep 0.1; done";
    let mut command = machine.command("hyperchart", &["run", program.to_str().unwrap(), look, "--store", &cluster.url]);
    command.env_remove("HYPERCHART_STORE");
    let mut runner = machine.spawn(command);
    _ = first_process(&pids);
    let listed = Command::new("ps").args(["-ww", "-o", "args=", "-p", &runner.child.id().to_string()]).output();
    std::fs::write(machine.work_dir().join("go"), "").unwrap();
    assert!(runner.child.wait().unwrap().success());

    let kept = documents(&cluster.runner().find("last").unwrap(), "");
    let kept: String = kept.iter().map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect();
    for (text, sign) in [
        (printed(&listed.unwrap()), "hyperchart run"),
        (runner.said(), "--store 'postgres://hyperchart:***@"),
        (kept, "HYPERCHART_IDEMPOTENCY_KEY="),
    ] {
        assert!(text.contains(sign) && !text.contains(&secret), "{text}");
    }
    assert!(!holds(&machine.root.path().join("home"), &secret));
}
