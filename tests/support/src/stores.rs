//! What every store must do.

use hyperchart::log::Pin;
use hyperchart_runner::store::{Durability, Prefetch, RunStore, Store, StoreError};
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

/// Makes a module of tests. `$setup` gives an empty store, and whatever must live as long as it does.
#[macro_export]
macro_rules! store_suite {
    ($name:ident, $setup:expr) => {
        $crate::store_suite!($name, $setup;
            runs_are_made_found_and_deleted
            the_log_is_appended_to_and_truncated
            there_is_one_writer
            asking_about_the_lock_never_hinders_a_writer
            of_many_creators_one_wins
            documents_are_kept_by_name
            many_documents_are_written_and_looked_for_together
            a_writer_reads_back_what_it_has_changed
            runs_that_are_read_ahead_read_the_same
            names_cannot_leave_the_run
            objects_are_kept_by_content
            an_entry_of_the_registry_changes_only_from_what_it_held
        );
    };
    ($name:ident, $setup:expr; $($test:ident)*) => {
        mod $name {
            use super::*;
            $(#[test]
            fn $test() {
                let (store, _kept) = $setup;
                $crate::stores::$test(&store);
            })*
        }
    };
}

fn idle_run(store: &dyn Store) -> Arc<dyn RunStore> {
    store.create("a", &[], b"one\n").unwrap().0
}

fn log(run: &dyn RunStore, offset: u64) -> String {
    io::read_to_string(run.read_log(offset).unwrap()).unwrap()
}

pub fn runs_are_made_found_and_deleted(store: &dyn Store) {
    assert!(store.ids().unwrap().is_empty());
    let (_, journal) = store.create("b", &[("meta.json", b"{}"), ("sessions/a/b", b"deep")], b"one\n").unwrap();
    idle_run(store);
    assert_eq!(store.ids().unwrap(), ["a", "b"]);
    assert!(matches!(store.create("a", &[], b"other\n"), Err(StoreError::Exists(_))));
    assert_eq!(log(&*store.open("a").unwrap(), 0), "one\n");

    let run = store.open("b").unwrap();
    assert_eq!((run.id(), run.get("sessions/a/b", 0).unwrap().unwrap()), ("b", b"deep".to_vec()));
    assert!(run.local_dir().is_dir());
    assert!(matches!(run.delete(), Err(StoreError::Locked(_))));
    drop(journal);
    run.delete().unwrap();
    assert!(matches!(store.open("b"), Err(StoreError::NoSuchRun(_))));
    assert!(matches!(run.lock(), Err(StoreError::NoSuchRun(_))));
    assert!(run.put("sessions/late", b"", Durability::Cached).is_err());
    assert_eq!(store.ids().unwrap(), ["a"]);
}

pub fn the_log_is_appended_to_and_truncated(store: &dyn Store) {
    let (run, mut journal) = store.create("a", &[], b"one\ntor").unwrap();
    assert_eq!([log(&*run, 0), log(&*run, 4), log(&*run, 99)], ["one\ntor", "tor", ""]);
    journal.truncate(4).unwrap();
    journal.append(b"two\n").unwrap();
    drop(journal);
    run.lock().unwrap().append(b"three\n").unwrap();
    assert_eq!(log(&*store.open("a").unwrap(), 0), "one\ntwo\nthree\n");
}

pub fn there_is_one_writer(store: &dyn Store) {
    let (run, first) = store.create("a", &[], b"one\n").unwrap();
    let other = store.open("a").unwrap();
    for handle in [&run, &other] {
        assert!(handle.is_locked().unwrap());
        assert!(matches!(handle.lock(), Err(StoreError::Locked(_))));
    }
    drop(first);
    assert!(!other.is_locked().unwrap());
    let _second = other.lock().unwrap();
    assert!(matches!(run.lock(), Err(StoreError::Locked(_))));
}

pub fn asking_about_the_lock_never_hinders_a_writer(store: &dyn Store) {
    let (run, done) = (idle_run(store), AtomicBool::new(false));
    let refusals = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                run.is_locked().unwrap();
            }
        });
        let refusals = (0..50).filter(|_| run.lock().is_err()).count();
        done.store(true, Ordering::Relaxed);
        refusals
    });
    assert_eq!(refusals, 0);
}

pub fn of_many_creators_one_wins(store: &dyn Store) {
    let create = |mark: u8| store.create("a", &[("meta.json", &[mark])], &[mark, b'\n']).ok().map(|_| mark);
    let winners: Vec<_> = thread::scope(|scope| {
        b"wxyz"
            .map(|mark| scope.spawn(move || create(mark)))
            .into_iter()
            .filter_map(|tried| tried.join().unwrap())
            .collect()
    });
    let run = store.open("a").unwrap();
    assert_eq!(run.get("meta.json", 0).unwrap().unwrap(), winners);
    assert_eq!(log(&*run, 0).trim().as_bytes(), winners);
}

pub fn documents_are_kept_by_name(store: &dyn Store) {
    let run = idle_run(store);
    let text = |name, offset| run.get(name, offset).unwrap().map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(text("status.json", 0), None);
    run.put("status.json", b"a longer one", Durability::Cached).unwrap();
    run.put("status.json", b"new", Durability::Synced).unwrap();
    assert!(run.put_new("sessions/b/answer", b"yes").unwrap());
    assert!(!run.put_new("sessions/b/answer", b"no").unwrap());
    run.append("sessions/b-2", b"ab").unwrap();
    run.append("sessions/b-2", b"cd").unwrap();
    let found =
        [text("status.json", 0), text("sessions/b/answer", 0), text("sessions/b-2", 1), text("sessions/b-2", 9)];
    assert_eq!(found.map(Option::unwrap), ["new", "yes", "bcd", ""]);
    assert_eq!(text("sessions", 0), None);

    assert_eq!(run.list("").unwrap(), ["sessions", "status.json"]);
    assert_eq!(run.list("sessions").unwrap(), ["b", "b-2"]);
    run.remove("sessions/b").unwrap();
    run.remove("sessions/b").unwrap();
    assert_eq!(run.list("sessions").unwrap(), ["b-2"]);
    assert!(run.list("sessions/b").unwrap().is_empty());
}

pub fn many_documents_are_written_and_looked_for_together(store: &dyn Store) {
    let run = idle_run(store);
    ["same", " and more"].iter().for_each(|part| run.append("gates/b", part.as_bytes()).unwrap());
    run.put("gates/c", b"old", Durability::Cached).unwrap();
    let documents = [("gates/a", ""), ("gates/b", "same"), ("gates/c", "new")];
    run.put_all(&documents.map(|(name, text)| (name.into(), text.into()))).unwrap();
    for (name, text) in documents {
        assert_eq!(run.get(name, 0).unwrap().unwrap(), text.as_bytes());
    }
    let names = ["gates/c", "gates", "gates/d", "gates/a"].map(String::from);
    assert_eq!(run.holds(&names).unwrap(), [true, false, false, true]);
}

pub fn a_writer_reads_back_what_it_has_changed(store: &dyn Store) {
    let (run, journal) = store.create("a", &[("meta.json", b"first")], b"").unwrap();
    let meta = || run.get("meta.json", 1).unwrap().map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(meta().unwrap(), "irst");
    run.put("meta.json", b"second", Durability::Synced).unwrap();
    assert_eq!(meta().unwrap(), "econd");
    run.remove("meta.json").unwrap();
    assert_eq!(meta(), None);
    drop(journal);
    store.open("a").unwrap().put("meta.json", b"third", Durability::Synced).unwrap();
    let _journal = run.lock().unwrap();
    assert_eq!(meta().unwrap(), "hird");
}

pub fn runs_that_are_read_ahead_read_the_same(store: &dyn Store) {
    let long = "line\n".repeat(50_000);
    let _live = store.create("a", &[("chart.json", b"shared"), ("meta.json", b"a")], b"one\n").unwrap();
    store.create("b", &[("chart.json", b"shared"), ("status.json", b"b")], long.as_bytes()).unwrap();
    store.create("c", &[("chart.json", b"own"), ("other", b"c")], b"").unwrap();
    store.create("d", &[], b"one\n").unwrap().1.append(b"two\n").unwrap();
    let contents = |run: &Arc<dyn RunStore>| {
        let documents = ["chart.json", "meta.json", "status.json", "other"].map(|name| run.get(name, 0).unwrap());
        let logs = (run.log_length().unwrap(), [0, 2, 300_000].map(|offset| log(&**run, offset)));
        (run.id().to_owned(), run.is_locked().unwrap(), logs, documents)
    };
    let runs: Vec<_> = store.newest_first().unwrap().collect();
    assert_eq!(runs.iter().map(|run| run.id()).collect::<Vec<_>>(), ["d", "c", "b", "a"]);
    for wanted in [Prefetch::Status, Prefetch::History] {
        let ahead = store.read_ahead(runs.clone(), wanted).unwrap();
        assert!(ahead.iter().map(contents).eq(runs.iter().map(contents)), "{wanted:?}");
    }
}

pub fn names_cannot_leave_the_run(store: &dyn Store) {
    let run = idle_run(store);
    for name in ["..", "../b", "/b", "a/../../b", "a//b", ".", "a\0", "log.jsonl", ".hyperchart-lock"] {
        let pin = Pin::new(name, 0);
        let outcomes = [
            run.get(name, 0).map(drop),
            run.put(name, b"", Durability::Cached),
            run.put_new(name, b"").map(drop),
            run.append(name, b""),
            run.remove(name),
            run.list(name).map(drop),
            run.get_object(&pin).map(drop),
        ];
        assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(StoreError::BadName(_)))), "{name}: {outcomes:?}");
    }
    for id in ["", "..", "../b", "a/../a"] {
        assert!(matches!(store.create(id, &[], b""), Err(StoreError::BadName(_))));
        assert!(matches!(store.open(id), Err(StoreError::NoSuchRun(_))));
    }
}

pub fn objects_are_kept_by_content(store: &dyn Store) {
    let run = idle_run(store);
    let read = |pin: &Pin| io::read_to_string(run.get_object(pin).unwrap());
    let pin = run.put_object(&mut &b"abc"[..]).unwrap();
    assert_eq!(pin, Pin::new("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", 3));
    assert_eq!(run.put_object(&mut &b"abc"[..]).unwrap(), pin);
    assert_eq!(read(&pin).unwrap(), "abc");
    assert!([2, 4].into_iter().all(|size| read(&Pin { size, ..pin.clone() }).is_err()));
    assert!(matches!(run.get_object(&Pin::new("0".repeat(64), 3)), Err(StoreError::NoSuchObject(_))));
    for size in [0, 300_000] {
        let pin = run.put_object(&mut io::repeat(b'x').take(size)).unwrap();
        assert_eq!(read(&pin).unwrap().len() as u64, size);
    }
}

pub fn an_entry_of_the_registry_changes_only_from_what_it_held(store: &dyn Store) {
    let registry = store.registry().unwrap();
    assert!(registry.entries("keys").unwrap().is_empty());
    assert!(registry.swap("keys/a", None, Some(b"0")).unwrap());
    assert!(registry.swap("keys/a", None, Some(b"0")).unwrap(), "a repeated request gets the same answer");
    assert!(!registry.swap("keys/a", None, Some(b"other")).unwrap());
    assert!(!registry.swap("keys/a", Some(b"other"), None).unwrap());
    assert!(registry.swap("keys0/b", None, Some(b"apart")).unwrap());
    for name in ["a", "keys/../a", "keys/", "../a"] {
        assert!(matches!(registry.swap(name, None, Some(b"")), Err(StoreError::BadName(_))), "{name}");
    }

    // Each thread adds its own letter ten times, and none may be lost.
    thread::scope(|scope| {
        for letter in *b"wxyz" {
            scope.spawn(move || {
                for _ in 0..10 {
                    loop {
                        let before = registry.entry("keys/a").unwrap().unwrap();
                        if registry.swap("keys/a", Some(&before), Some(&[&before[..], &[letter]].concat())).unwrap() {
                            break;
                        }
                    }
                }
            });
        }
    });
    let [(name, content)] = &registry.entries("keys").unwrap()[..] else { panic!("there is one key") };
    assert_eq!((name.as_str(), content.len()), ("keys/a", 41));
    assert!(registry.swap("keys/a", Some(content), None).unwrap());
    assert_eq!(registry.entry("keys/a").unwrap(), None);
    assert!(store.ids().unwrap().is_empty());
}
