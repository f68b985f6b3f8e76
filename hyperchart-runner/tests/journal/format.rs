//! What is written, and that it reads back.

use crate::support::*;
use hyperchart::Value;
use hyperchart::log::*;
use hyperchart_runner::history::HistoryError;
use hyperchart_runner::store::MemoryStore;

#[test]
fn logs_of_typescript_hyperchart_are_written_again_byte_for_byte() {
    for case in foreign_cases() {
        let original = foreign_log(&case);
        let lines = read(original.as_bytes()).unwrap_or_else(|damage| panic!("{case}: {damage}"));
        let (mut index, mut ours) = (Index::default(), Vec::new());
        lines.iter().for_each(|line| index.append(line, &mut ours).unwrap());
        assert_eq!(read(&ours).unwrap(), lines, "{case}");

        let ours = String::from_utf8(ours).unwrap().replacen(r#","version":1,"crc32""#, r#","crc32""#, 1);
        let bare: String =
            ours.lines().map(|line| line.rsplit_once(r#","crc32""#).unwrap().0.to_owned() + "}\n").collect();
        assert_eq!(bare, original, "{case}");
    }
}

#[test]
fn the_first_line_is_the_documented_one() {
    let mut line = Vec::new();
    Line::first(1798776347641).encode_versioned(&mut line).unwrap();
    assert_eq!(repair_checksums(&line), line);
    let manual = std::fs::read_to_string(conformance_dir().join("../../docs/formats.md")).unwrap();
    assert!(manual.contains(str::from_utf8(&line).unwrap()), "{}", line.escape_ascii());
}

#[test]
fn our_own_facts_read_back() {
    let failure = Failure { origin: "book#a.write".into(), error: json(r#"{"code":1}"#) };
    let validated = |verdict| Fact::Validated {
        action: action(),
        event: Event::new("DONE", Some(Value::Null)),
        guard: json(r#"{"kind":"fn"}"#),
        verdict,
        artifacts: vec![("a b.md".into(), Pin::new("ab".repeat(32), 3))],
    };
    let uid = r#"{"index":0,"file":"a","actionUid":{"chart":"c","state":"s","action":"agent"}}"#;
    let facts = [
        completed(json(r#"{"z":18446744073709551615,"1":-9223372036854775808,"a":[1e+21,0.1,"\u0000\n"]}"#)),
        Fact::Invoked { action: action(), definition: None },
        validated(Verdict::Accepted),
        validated(Verdict::Rejected { reason: None }),
        validated(Verdict::Rejected { reason: Some("too short".into()) }),
        Fact::Caught(failure.clone()),
        Fact::RetryScheduled { failure: failure.clone(), at: 9, parked: false },
        Fact::RetryScheduled { failure, at: 9, parked: true },
        Fact::Reopened,
        Fact::Session { action: action(), session: json(r#"{"id":"s"}"#) },
        Fact::Usage { action: action(), usage: Usage { input_tokens: 3, cost_usd: 2.0, ..Usage::default() } },
        Fact::SessionRef { fields: json(uid).as_object().unwrap().clone() },
    ];
    let store = MemoryStore::new();
    write(&mut new_run(&store), MAIN, facts.clone());
    let found = reader(&store).fold(MAIN, None, Vec::new, |facts, record| facts.push(record.fact.clone())).unwrap();
    assert_eq!(found, facts);
    assert_eq!(format!("{:?}", found[0]), format!("{:?}", facts[0]), "keys keep their order");
}

#[test]
fn a_fetched_record_serializes_as_it_stands_in_the_log() {
    let original = foreign_log("fork");
    let mut log = reader(&store_with(original.as_bytes()));
    log.refresh(|_| {}).unwrap();
    let records = log.records(..).unwrap();
    assert_eq!(records.len() as u64, log.index().next_seq() - 1);
    assert!(records.iter().all(|record| original.contains(&serde_json::to_string(record).unwrap())));
}

#[test]
fn a_log_that_an_editor_saved_reads_the_same_and_can_be_continued() {
    for clean in [String::from_utf8(sample_log()).unwrap(), foreign_log("fork")] {
        let saved = format!("\u{feff}{}", clean.replace('\n', " \r\n\r\n"));
        assert_eq!(read(saved.as_bytes()), read(clean.as_bytes()));

        let store = store_with(saved.as_bytes());
        let mut writer = reopen(&store);
        let seq = writer.next_seq().unwrap();
        write(&mut writer, MAIN, [completed("more")]);
        assert_eq!(writer.log().unwrap().record(seq).unwrap().record.fact, completed("more"));
        assert_eq!(history(&mut reader(&store), MAIN, None).unwrap().last(), Some(&seq));
    }
}

#[test]
fn the_first_line_added_to_a_foreign_log_states_the_version() {
    let original = foreign_log("user-gate");
    let store = store_with(original.as_bytes());
    for _ in 0..2 {
        write(&mut reopen(&store), MAIN, [Fact::Reopened]);
    }
    let log = String::from_utf8(store.log(ID).unwrap()).unwrap();
    let added: Vec<_> = log.strip_prefix(&original).unwrap().lines().map(json).collect();
    let keys: Vec<_> = added.iter().map(|line| (line.get("version").is_some(), line.get("crc32").is_some())).collect();
    assert_eq!(keys, [(true, true), (false, true)]);
    assert_eq!(read(log.as_bytes()).unwrap().len(), original.lines().count() + 2);
}

#[test]
fn nothing_is_written_that_cannot_be_read() {
    let store = MemoryStore::new();
    let mut writer = new_run(&store);
    let mut attempt = |fact| {
        let records = next_records(&mut writer, MAIN, [completed("x".repeat(300_000)), fact]);
        writer.stage(MAIN, &records, 7).and_then(|()| writer.commit())
    };
    for depth in 121..125 {
        let outcome = attempt(completed((0..depth).fold(Value::from(r#"\"[[["#), |inner, _| vec![inner].into())));
        match outcome {
            Err(error) => assert!(depth > 122 && matches!(error, HistoryError::Refused(LogFault::TooDeep))),
            Ok(()) => assert!(depth <= 122),
        }
    }
    attempt(Fact::Usage { action: action(), usage: Usage { cost_usd: f64::NAN, ..Usage::default() } }).unwrap_err();
    attempt(completed("[".repeat(500))).unwrap();
    assert_eq!(history(&mut reader(&store), MAIN, None).unwrap(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_large_batch_is_split_but_not_before_a_failure() {
    let store = MemoryStore::new();
    let large = || completed("x".repeat(300_000));
    let failed = Fact::Failed(Failure { origin: "write".into(), error: Value::Null });
    write(&mut new_run(&store), MAIN, [large(), large(), failed, large()]);
    let sizes: Vec<_> = read(&store.log(ID).unwrap()).unwrap().iter().map(|line| line.records().len()).collect();
    assert_eq!((sizes, store.appends()), (vec![0, 1, 2, 1], 1));
}
