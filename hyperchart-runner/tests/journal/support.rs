//! Logs to test with, and ways to read them.

use hyperchart::log::*;
use hyperchart::model::chart::ActionKind;
use hyperchart::{Object, Value};
use hyperchart_runner::history::{HistoryError, Log};
use hyperchart_runner::internal::Writer;
use hyperchart_runner::store::{MemoryStore, Store};
use std::path::{Path, PathBuf};

pub const ID: &str = "run-1";

pub fn conformance_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/conformance")
}

/// A log that TypeScript Hyperchart wrote.
pub fn foreign_log(case: &str) -> String {
    std::fs::read_to_string(conformance_dir().join(case).join("log.jsonl")).unwrap()
}

pub fn foreign_cases() -> Vec<String> {
    let dirs = std::fs::read_dir(conformance_dir()).unwrap().map(Result::unwrap);
    let cases = dirs.filter(|dir| dir.path().join("log.jsonl").exists());
    let mut cases: Vec<_> = cases.map(|dir| dir.file_name().into_string().unwrap()).collect();
    cases.sort();
    assert!(cases.len() >= 40);
    cases
}

pub fn json(text: &str) -> Value {
    text.parse().unwrap()
}

pub fn action() -> ActionUid {
    ActionUid { chart: "book".into(), state: "write".into(), kind: ActionKind::Function }
}

pub fn completed(output: impl Into<Value>) -> Fact {
    Fact::Completed { action: action(), event: Event::new("DONE", Some(output.into())), artifacts: Pins::new() }
}

/// `facts` as the records that would continue `branch`.
pub fn next_records(writer: &mut Writer, branch: &str, facts: impl IntoIterator<Item = Fact>) -> Vec<Record> {
    let index = writer.index().unwrap();
    let mut head = index.branch(branch).unwrap().head;
    let numbered = facts.into_iter().zip(index.next_seq()..);
    numbered.map(|(fact, seq)| Record { seq, parent: head.replace(seq), time: 7, fact }).collect()
}

pub fn stage(writer: &mut Writer, branch: &str, facts: impl IntoIterator<Item = Fact>) {
    let records = next_records(writer, branch, facts);
    writer.stage(branch, &records, 7).unwrap();
}

pub fn write(writer: &mut Writer, branch: &str, facts: impl IntoIterator<Item = Fact>) {
    stage(writer, branch, facts);
    writer.commit().unwrap();
}

pub fn new_run(store: &dyn Store) -> Writer {
    Writer::create(store, ID, &[], &[], 7).unwrap()
}

pub fn reopen(store: &dyn Store) -> Writer {
    Writer::open(store.open(ID).unwrap()).unwrap()
}

pub fn reader(store: &dyn Store) -> Log {
    Log::new(store.open(ID).unwrap())
}

pub fn store_with(log: &[u8]) -> MemoryStore {
    let store = MemoryStore::new();
    store.create(ID, &[], log).unwrap();
    store
}

/// Every kind of line: `main` is 1, 2, 5 after a rewind, and `side` is 1, 4.
pub fn sample_log() -> Vec<u8> {
    let store = MemoryStore::new();
    let mut writer = new_run(&store);
    write(&mut writer, MAIN, [Fact::Args { args: Object::from_iter([("topic", "naïve ☃".into())]) }]);
    write(&mut writer, MAIN, [Fact::Invoked { action: action(), definition: None }, completed(json("[1.5]"))]);
    writer.fork("side", 1, None, 7).unwrap();
    write(&mut writer, "side", [Fact::Reopened]);
    writer.move_head(MAIN, Some(2), 7).unwrap();
    write(&mut writer, MAIN, [Fact::Reopened]);
    store.log(ID).unwrap()
}

pub fn read(log: &[u8]) -> Result<Vec<Line>, Damage> {
    let mut lines = Vec::new();
    Index::default().feed(&Chunk::decode(log), |line| lines.push(line.clone())).map(|()| lines)
}

pub fn history(log: &mut Log, branch: &str, at: Option<Seq>) -> Result<Vec<Seq>, HistoryError> {
    log.fold(branch, at, Vec::new, |seqs, record| seqs.push(record.seq))
}

/// Gives each line that has a checksum the right one.
pub fn repair_checksums(log: &[u8]) -> Vec<u8> {
    let repair = |line: &[u8]| match memchr::memmem::rfind(line, br#","crc32":""#) {
        Some(at) => {
            [&line[..at], format!(",\"crc32\":\"{:08x}\"}}\n", crc32fast::hash(&line[..at])).as_bytes()].concat()
        }
        None => line.to_vec(),
    };
    log.split_inclusive(|byte| *byte == b'\n').flat_map(repair).collect()
}
