//! What is particular to runs in directories.

use crate::support::*;
use hyperchart::log::{Fact, MAIN};
use hyperchart_runner::history::{HistoryError, Log};
use hyperchart_runner::internal::Writer;
use hyperchart_runner::store::{Durability, FileStore, RunStore, Store, StoreError};
use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use tempfile::TempDir;

/// A store, and a directory outside it.
fn setup() -> (FileStore, PathBuf, TempDir) {
    let home = tempfile::tempdir().unwrap();
    let elsewhere = home.path().join("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    (FileStore::new(home.path().join("state/runs")), elsewhere, home)
}

fn create_at(store: &FileStore, dir: &Path, id: &str) -> Result<Arc<dyn RunStore>, StoreError> {
    let meta = format!(r#"{{"runId":"{id}"}}"#);
    Ok(store.create_at(dir, id, &[("meta.json", meta.as_bytes())], &sample_log())?.0)
}

fn names(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn everything_is_private() {
    fn assert_private(path: &Path) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
        fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
    }
    let (store, _, home) = setup();
    let (run, _) = store.create(ID, &[("meta.json", b"{}")], b"").unwrap();
    run.put("status.json", b"", Durability::Cached).unwrap();
    run.append("sessions/main/stdout", b"").unwrap();
    run.put_object(&mut io::empty()).unwrap();
    assert_private(&home.path().join("state"));
}

#[test]
fn a_bare_read_only_directory_is_read_and_left_alone() {
    let (store, dir, _home) = setup();
    assert!(matches!(store.open_at(&dir), Err(StoreError::NoSuchRun(_))));
    let torn = foreign_log("fork") + r#"{"kind":"#;
    fs::write(dir.join("log.jsonl"), &torn).unwrap();
    fs::set_permissions(&dir, Permissions::from_mode(0o500)).unwrap();

    let run = store.open_at(&dir.join(".")).unwrap();
    assert_eq!((run.id(), run.is_locked().unwrap()), ("elsewhere", false));
    assert!(!history(&mut Log::new(run), MAIN, None).unwrap().is_empty());
    assert_eq!((names(&dir), fs::read_to_string(dir.join("log.jsonl")).unwrap()), (vec!["log.jsonl".into()], torn));
    fs::set_permissions(&dir, Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn a_linked_run_is_found_for_as_long_as_it_is_there() {
    let (store, dir, _home) = setup();
    let run = create_at(&store, &dir, "a").unwrap();
    assert_eq!(store.open_at(&dir).unwrap().id(), "a");
    store.link(&*run).and_then(|()| store.link(&*run)).unwrap();
    assert_eq!(store.ids().unwrap(), ["a"]);
    assert_eq!(store.open("a").unwrap().local_dir(), run.local_dir());
    let copy = create_at(&store, &dir.with_file_name("copy"), "a").unwrap();
    assert!(matches!(store.link(&*copy), Err(StoreError::Exists(_))));

    fs::remove_dir_all(&dir).unwrap();
    assert!(store.ids().unwrap().is_empty());
    create_at(&store, &dir, "b").unwrap();
    assert!(store.ids().unwrap().is_empty(), "the link leads to another run now");
    store.link(&*copy).unwrap();
    assert_eq!(store.open("a").unwrap().local_dir(), copy.local_dir());
}

#[test]
fn the_files_of_the_user_are_neither_overwritten_nor_deleted() {
    let (store, dir, _home) = setup();
    fs::write(dir.join("meta.json"), "mine").unwrap();
    assert!(matches!(create_at(&store, &dir, "a"), Err(StoreError::Occupied(_))));
    assert_eq!(names(&dir), ["meta.json"]);
    fs::rename(dir.join("meta.json"), dir.join("notes.md")).unwrap();

    let run = create_at(&store, &dir, "a").unwrap();
    store.link(&*run).unwrap();
    run.append("sessions/main/stdout", b"").unwrap();
    run.put_object(&mut io::empty()).unwrap();
    store.open("a").unwrap().delete().unwrap();
    assert_eq!((names(&dir), names(store.runs_dir())), (vec!["notes.md".into()], vec![]));
}

#[test]
fn an_interrupted_creation_is_no_run_and_does_not_block_the_next() {
    let (store, ..) = &setup();
    let dir = store.runs_dir().join("a");
    // The second document cannot be written, since its folder is the first.
    assert!(store.create("a", &[("status.json", b"old"), ("status.json/x", b"")], &sample_log()).is_err());
    assert!(dir.join("status.json").exists() && store.ids().unwrap().is_empty());
    assert!(matches!(store.open("a"), Err(StoreError::NoSuchRun(_))));
    assert_eq!(create_at(store, &dir, "a").unwrap().list("").unwrap(), ["meta.json"]);
}

#[test]
fn links_in_a_run_are_not_followed() {
    let (store, outside, _home) = setup();
    fs::write(outside.join("secret"), "kept").unwrap();
    let (run, _) = store.create(ID, &[], b"").unwrap();
    let dir = run.local_dir();
    fs::remove_file(dir.join("log.jsonl")).unwrap();
    for (name, target) in [("sessions", ""), ("artifact_store", ""), ("status.json", "secret"), ("log.jsonl", "secret")]
    {
        symlink(outside.join(target), dir.join(name)).unwrap();
    }
    let outcomes = [
        run.get("sessions/secret", 0).map(drop),
        run.get("status.json", 0).map(drop),
        run.append("status.json", b"x"),
        run.put("sessions/new", b"", Durability::Cached),
        run.list("sessions").map(drop),
        run.remove("sessions/secret"),
        run.put_object(&mut io::empty()).map(drop),
        run.lock().map(drop),
    ];
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(StoreError::NotPlain(_)))), "{outcomes:?}");
    run.delete().unwrap();
    assert_eq!(names(&outside), ["secret"]);
    assert_eq!(fs::read_to_string(outside.join("secret")).unwrap(), "kept");
}

#[test]
fn a_changed_object_is_noticed_and_healed_by_pinning_it_again() {
    let (store, ..) = &setup();
    let (run, _) = store.create(ID, &[], b"").unwrap();
    let pin = run.put_object(&mut &b"abc"[..]).unwrap();
    let path = run.local_dir().join("artifact_store/objects").join(&pin.hash[..2]).join(&pin.hash[2..]);
    fs::write(path, "abd").unwrap();
    assert!(io::read_to_string(run.get_object(&pin).unwrap()).is_err());
    run.put_object(&mut &b"abc"[..]).unwrap();
    assert_eq!(io::read_to_string(run.get_object(&pin).unwrap()).unwrap(), "abc");
}

#[test]
#[expect(unsafe_code)]
fn a_child_between_fork_and_exec_does_not_keep_the_lock() {
    let (store, ..) = &setup();
    let (run, journal) = store.create(ID, &[], b"").unwrap();
    let (mut ours, mut theirs) = UnixStream::pair().unwrap();
    let mut command = Command::new("true");
    // SAFETY: the closure only calls `write` and `read`, which are safe after a fork.
    unsafe { command.pre_exec(move || theirs.write_all(b".").and_then(|()| theirs.read_exact(&mut [0]))) };
    let child = std::thread::spawn(move || command.status());
    ours.read_exact(&mut [0]).unwrap();

    drop(journal);
    let relocked = run.lock().map(drop);
    ours.write_all(b".").unwrap();
    assert!(child.join().unwrap().unwrap().success());
    relocked.unwrap();
}

const CHILD_STORE: &str = "JOURNAL_TEST_STORE";

/// Runs one test again in a new process, after the shell commands `limits`. There [`parents_store`] finds `store`.
fn rerun(test: &str, limits: &str, store: &FileStore) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{limits} exec "$0" --exact --nocapture files::{test}"#)]);
    command.arg(std::env::current_exe().unwrap()).env(CHILD_STORE, store.runs_dir());
    command
}

fn parents_store() -> Option<FileStore> {
    std::env::var_os(CHILD_STORE).map(FileStore::new)
}

#[test]
fn the_lock_is_freed_when_its_holder_is_killed() {
    if let Some(store) = parents_store() {
        let _writer = reopen(&store);
        println!("\nholding");
        return drop(io::read_to_string(io::stdin()));
    }
    let (store, ..) = &setup();
    let run = new_run(store).run().clone();
    let mut holder = rerun("the_lock_is_freed_when_its_holder_is_killed", "", store);
    let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(holder.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap() == "holding"));
    assert!(run.is_locked().unwrap());
    assert!(matches!(Writer::open(run.clone()), Err(HistoryError::Store(StoreError::Locked(_)))));

    holder.kill().and_then(|()| holder.wait()).unwrap();
    assert!(!run.is_locked().unwrap());
    write(&mut reopen(store), MAIN, [Fact::Reopened]);
}

#[test]
fn a_full_disk_stops_the_writer_and_the_next_one_resumes() {
    if let Some(store) = parents_store() {
        let mut writer = reopen(&store);
        write(&mut writer, MAIN, [completed("fits")]);
        stage(&mut writer, MAIN, [completed("x".repeat(2 << 20))]);
        assert!(matches!(writer.commit(), Err(HistoryError::Store(StoreError::Io { doing: "write", .. }))));
        drop(writer);
        let mut journal = store.open(ID).unwrap().lock().unwrap();
        assert!(matches!(journal.append(b"\n"), Err(StoreError::Io { .. })));
        return assert!(matches!(journal.truncate(0), Err(StoreError::Stopped(_))));
    }
    let (store, ..) = &setup();
    let log = new_run(store).run().local_dir().join("log.jsonl");
    let mut limited =
        rerun("a_full_disk_stops_the_writer_and_the_next_one_resumes", "trap '' XFSZ; ulimit -f 1024;", store);
    let output = limited.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(fs::read(&log).unwrap().ends_with(b"xxx"));

    write(&mut reopen(store), MAIN, [completed("resumed")]);
    let facts = reader(store).fold(MAIN, None, Vec::new, |facts, record| facts.push(record.fact.clone())).unwrap();
    assert_eq!(facts, [completed("fits"), completed("resumed")]);
}

#[test]
fn an_endless_line_is_refused() {
    let (store, ..) = &setup();
    let log = new_run(store).run().local_dir().join("log.jsonl");
    fs::File::options().write(true).open(log).unwrap().set_len(4 << 30).unwrap();
    let error = reader(store).refresh(|_| {}).unwrap_err();
    assert!(error.to_string().ends_with("line 2: a line of the log is limited to 512 MiB"), "{error}");
}
