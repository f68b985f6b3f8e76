//! Logs that are cut, changed or made up.

use crate::support::*;
use hyperchart::log::*;
use hyperchart_runner::history::HistoryError;
use proptest::prelude::*;
use proptest::sample::{Index as Pick, select};
use proptest::test_runner::{Config, RngSeed};

fn newlines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

#[test]
fn a_log_cut_at_any_byte_keeps_its_whole_lines_and_can_be_continued() {
    let log = sample_log();
    let (lines, store) = (read(&log).unwrap(), store_with(b""));
    for cut in 0..=log.len() {
        store.set_log(ID, &log[..cut]).unwrap();
        let whole = &lines[..newlines(&log[..cut])];
        let mut seen = Vec::new();
        reader(&store).refresh(|line| seen.push(line.clone())).unwrap();
        assert_eq!(seen, whole, "cut at {cut}");

        let mut writer = reopen(&store);
        writer.fold(MAIN, None, || (), |(), _| {}).unwrap();
        assert_eq!(store.log(ID).unwrap().len(), cut, "only a write drops the tail");
        write(&mut writer, MAIN, [completed("again")]);
        let continued = read(&store.log(ID).unwrap()).unwrap();
        let (last, earlier) = continued.split_last().unwrap();
        assert_eq!(earlier, &lines[..whole.len().max(1)], "cut at {cut}");
        assert_eq!(last.records()[0].fact, completed("again"));
    }
}

/// Changes each byte from `start` to the final newline in each of these ways.
fn assert_changes_are_found(mut log: Vec<u8>, start: usize) {
    for at in start..log.len() - 1 {
        let (original, line) = (log[at], newlines(&log[..at]) as u64 + 1);
        let flips = (0..8).map(|bit| original ^ 1 << bit);
        for byte in flips.chain([!original, b'\n', b'\r', b' ', 0]).filter(|byte| *byte != original) {
            log[at] = byte;
            let found = read(&log).err().unwrap_or_else(|| panic!("byte {at} became {byte:#x} unnoticed")).line;
            assert!(found == line || byte == b'\n' && found == line + 1, "byte {at}: line {found}, not {line}");
        }
        log[at] = original;
    }
}

#[test]
fn any_changed_byte_is_found_on_its_line() {
    assert_changes_are_found(sample_log(), 0);
}

#[test]
fn any_changed_byte_is_found_in_what_we_add_to_a_foreign_log() {
    let first = foreign_log("fork").split_inclusive('\n').next().unwrap().to_owned();
    let store = store_with(first.as_bytes());
    for _ in 0..2 {
        write(&mut reopen(&store), MAIN, [Fact::Reopened]);
    }
    assert_changes_are_found(store.log(ID).unwrap(), first.len());
}

#[test]
fn each_broken_rule_names_its_line() {
    let log = String::from_utf8(sample_log()).unwrap();
    let cases = [
        (r#""version":1"#, r#""version":2"#, "line 1: it is in format version 2"),
        (r#","version":1"#, "", "line 1: the line that states the format version is missing"),
        (r#"7,"crc32""#, r#"7,"sum""#, "line 2: it does not end with a checksum"),
        (r#""branchId":"main""#, r#""branchId":"trunk""#, "line 1: a log must start by creating"),
        (r#""type":"args""#, r#""type":"arms""#, r#"line 2: unknown record type "arms""#),
        (r#""invoke""#, r#""evoke""#, r#"line 3: unknown record type "state_action" of kind "evoke""#),
        (r#""record_batch""#, r#""batch""#, "line 2: unknown variant `batch`"),
        (r#""move""#, r#""drop""#, "line 6: unknown variant `drop`"),
        (r#""records":["#, r#""records":[],"x":["#, "line 2: a batch has no records"),
        (r#""seqId":2"#, r#""seqId":9"#, "line 3: record 9 is where record 2 should be"),
        (r#""parentId":2"#, r#""parentId":1"#, "line 3: the parent of record 3"),
        (r#""parentId":null,"#, "", "line 2: missing field `parentId`"),
        (r#""side","timestamp""#, r#""main","timestamp""#, "line 5: a record's `branchId`"),
        (r#""headSeqId":3"#, r#""headSeqId":2"#, "line 3: `headSeqId` is not its last record"),
        (r#""timestamp":7"#, r#""timestamp":-7"#, "line 2: invalid value: integer `-7`"),
        (r#""side""#, r#""main""#, r#"line 4: there is already a branch "main""#),
        (r#""side""#, r#""other""#, r#"line 5: there is no branch "side""#),
        (r#""side""#, r#""a/b""#, "line 4: a branch's name must"),
        (r#""main","headSeqId":2"#, r#""main","headSeqId":5"#, "line 6: there is no record 5"),
    ];
    for (from, to, expected) in cases {
        let message = read(&repair_checksums(log.replacen(from, to, 1).as_bytes())).expect_err(to).to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_writer_leaves_a_damaged_log_as_it_is() {
    let log = String::from_utf8(sample_log()).unwrap().replace("1.5", "2.5") + r#"{"torn"#;
    let store = store_with(log.as_bytes());
    let error = reopen(&store).move_head(MAIN, None, 7).unwrap_err();
    let expected = Damage { line: 3, fault: LogFault::WrongChecksum };
    assert!(matches!(&error, HistoryError::Damaged { damage, .. } if *damage == expected), "{error}");
    assert_eq!(store.log(ID).unwrap(), log.as_bytes());
}

const TOKENS: &[&str] = &[
    "",
    "0",
    "1",
    "-1",
    "null",
    "[]",
    "{}",
    "\"\"",
    "\"main\"",
    "18446744073709551615",
    "1e999",
    "\n",
    "\"",
    "\\",
    "☃",
];

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Whatever is accepted must be a log that can be folded, and written and read again.
    #[test]
    fn mutated_logs_are_refused_or_sound(
        case in prop::option::weighted(0.7, select(foreign_cases())),
        edits in prop::collection::vec((any::<Pick>(), select(TOKENS), any::<Option<u8>>()), 1..3),
        repaired in prop::bool::weighted(0.8),
    ) {
        let mut log = case.map_or_else(sample_log, |case| foreign_log(&case).into_bytes());
        for (place, token, raw) in edits {
            // Replacing a whole value keeps the JSON valid, which gets the edit past the parser.
            let at = place.index(log.len());
            let start = memchr::memchr(b':', &log[at..]).map_or(at, |colon| at + colon + 1);
            let end = memchr::memchr2(b',', b'}', &log[start..]).map_or(start, |length| start + length);
            match raw {
                Some(byte) => log[at] = byte,
                None => _ = log.splice(start..end, token.bytes()),
            }
        }
        let log = if repaired { repair_checksums(&log) } else { log };
        let mut reader = reader(&store_with(&log));
        let (mut lines, mut copy) = (Vec::new(), Vec::new());
        prop_assert_eq!(reader.refresh(|line| lines.push(line.clone())).is_ok(), read(&log).is_ok());
        for branch in reader.index().branches().to_vec() {
            let heads = history(&mut reader, &branch.name, None).map(|seqs| seqs.last().copied());
            prop_assert!(heads.map_or_else(|_| read(&log).is_err(), |head| head == branch.head));
        }
        lines.iter().for_each(|line| line.encode_versioned(&mut copy).unwrap());
        prop_assert_eq!(read(&copy).unwrap(), lines);
    }
}
