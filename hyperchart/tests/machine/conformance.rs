//! Logs that TypeScript Hyperchart wrote must replay to the views and verdicts that it gave.

use hyperchart::Value;
use hyperchart::log::{Chunk, Index, Line, Record, Seq};
use hyperchart::machine::{Folded, Machine, Program, Replay};
use std::path::{Path, PathBuf};
use std::sync::Arc;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/conformance");
const VIEW_KEYS: &str = "at branch outcome active results pending actors notify";
const PENDING_KEYS: &str = "state kind phase artifacts text env reads resume guardEnv rejection renderError";

pub struct Case {
    dir: PathBuf,
    lines: Vec<Line>,
    index: Index,
}

impl Case {
    /// Every case that has this file.
    fn all_with(file: &str) -> Vec<Self> {
        let dirs = Path::new(CASES).read_dir().unwrap().map(|entry| entry.unwrap().path());
        let cases: Vec<_> = dirs.filter(|dir| dir.join(file).exists()).map(Self::open).collect();
        assert!(!cases.is_empty(), "no case has {file}");
        cases
    }

    pub fn named(name: &str) -> Self {
        Self::open(Path::new(CASES).join(name))
    }

    fn open(dir: PathBuf) -> Self {
        let chunk = Chunk::decode(&std::fs::read(dir.join("log.jsonl")).unwrap());
        let (mut index, mut lines) = (Index::default(), Vec::new());
        index.feed(&chunk, |line| lines.push(line.clone())).unwrap();
        Self { dir, lines, index }
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.dir.join(file)).unwrap()
    }

    pub fn program(&self, file: &str) -> Arc<Program> {
        Arc::new(Program::new(hyperchart::model::json::load(&self.read(file).parse().unwrap()).unwrap().chart))
    }

    fn history(&self, head: Option<Seq>) -> impl Iterator<Item = &Record> {
        self.lines.iter().flat_map(Line::records).filter(move |record| self.index.in_history(head, record.seq))
    }

    pub fn main_history(&self) -> impl Iterator<Item = &Record> {
        self.history(self.index.branches()[0].head)
    }

    fn assert_view(&self, program: &Arc<Program>, branch: &str, head: Option<Seq>, expected: &Value) {
        let mut machine = Machine::new(program.clone());
        for record in self.history(head) {
            assert_eq!(machine.apply(record), Ok(Folded::Applied), "record {} of {:?}", record.seq, self.dir);
        }
        assert_eq!(&shared_part(&Value::encode(&machine.view(branch)).unwrap()), expected, "{:?}", self.dir);
    }
}

/// A view without the keys that only we have.
fn shared_part(view: &Value) -> Value {
    let only = |value: &Value, keys: &str| -> Vec<_> {
        let entries = value.as_object().unwrap().iter();
        entries.filter(|(key, _)| keys.split(' ').any(|known| known == key)).cloned().collect()
    };
    let pending = view.get("pending").and_then(Value::as_array).unwrap();
    let pending = pending.iter().map(|action| Value::object(only(action, PENDING_KEYS))).collect();
    Value::object(only(view, VIEW_KEYS).into_iter().chain([("pending".into(), pending)]))
}

#[test]
fn every_line_replays_to_its_view() {
    for case in Case::all_with("expected.jsonl") {
        let (program, expected) = (case.program("chart.json"), case.read("expected.jsonl"));
        let batches: Vec<_> = case.lines.iter().filter_map(|line| Some((line, line.records().last()?.seq))).collect();
        assert_eq!(batches.len(), expected.lines().count(), "{:?}", case.dir);
        for ((line, head), view) in batches.into_iter().zip(expected.lines()) {
            case.assert_view(&program, line.branch(), Some(head), &view.parse().unwrap());
        }
    }
}

#[test]
fn every_head_replays_to_its_view() {
    for case in Case::all_with("expected-heads.json") {
        let heads: Value = case.read("expected-heads.json").parse().unwrap();
        for (branch, view) in heads.as_object().unwrap().iter() {
            case.assert_view(&case.program("chart.json"), branch, case.index.branch(branch).unwrap().head, view);
        }
    }
}

#[test]
fn every_edited_chart_gets_its_verdict() {
    for case in Case::all_with("expected-replay.json") {
        let expected: Value = case.read("expected-replay.json").parse().unwrap();
        for before in [None, Some(case.program("chart-before.json"))] {
            let mut replay = Replay::new(case.program("chart.json"), before);
            case.main_history().for_each(|record| replay.push(record));
            assert_eq!(Value::encode(&replay.finish().1).unwrap(), expected, "{:?}", case.dir);
        }
    }
}
