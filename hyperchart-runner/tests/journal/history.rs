//! Branches, folding, following and recovery.

use crate::support::*;
use hyperchart::log::*;
use hyperchart_runner::history::{HistoryError, Log};
use hyperchart_runner::internal::DiskFault;
use hyperchart_runner::internal::Writer;
use hyperchart_runner::store::{FileStore, MemoryStore, Store, StoreError};
use proptest::prelude::*;
use proptest::sample::Index as Pick;
use proptest::test_runner::{Config, RngSeed};
use std::io::Write;

#[test]
fn a_fold_follows_the_branch_or_the_record() {
    let store = store_with(&sample_log());
    let fold = |branch, at| history(&mut reader(&store), branch, at);
    assert_eq!(fold(MAIN, None).unwrap(), [1, 2, 5]);
    assert_eq!(fold("side", None).unwrap(), [1, 4]);
    assert_eq!(fold(MAIN, Some(3)).unwrap(), [1, 2, 3]);
    assert_eq!(fold("nope", None).unwrap_err().to_string(), r#"there is no branch "nope""#);
    for missing in [0, 6, Seq::MAX] {
        assert_eq!(fold(MAIN, Some(missing)).unwrap_err().to_string(), format!("there is no record {missing}"));
    }
}

#[test]
fn refused_changes_leave_no_trace() {
    let store = store_with(&sample_log());
    let mut writer = reopen(&store);
    let refusal = |outcome| match outcome {
        Err(HistoryError::Refused(fault)) => fault,
        other => panic!("{other:?}"),
    };
    for name in ["", " ", ".", "..", "a/b", "a\\b", "a\0", "a\nb", "\u{1b}[0m", &"é".repeat(129)] {
        assert_eq!(refusal(writer.fork(name, 1, None, 7)), LogFault::BadBranchName, "{name:?}");
    }
    assert_eq!(refusal(writer.fork("side", 1, None, 7)), LogFault::BranchExists("side".into()));
    assert_eq!(refusal(writer.fork("new", 6, None, 7)), LogFault::NoSuchRecord(6));
    assert_eq!(refusal(writer.move_head("new", None, 7)), LogFault::NoSuchBranch("new".into()));
    let mut records = next_records(&mut writer, MAIN, [Fact::Reopened, Fact::Reopened]);
    assert_eq!(refusal(writer.stage("side", &records, 7)), LogFault::WrongParent(6));
    records[1].seq = 9;
    assert_eq!(refusal(writer.stage(MAIN, &records, 7)), LogFault::WrongSeq { expected: 7, found: 9 });
    writer.commit().unwrap();
    assert_eq!((writer.next_seq().unwrap(), store.log(ID).unwrap()), (6, sample_log()));
    writer.fork(&"é".repeat(128), 1, None, 7).unwrap();
}

#[test]
fn all_branches_share_one_append() {
    let store = store_with(&sample_log());
    let mut writer = reopen(&store);
    [MAIN, "side", MAIN].into_iter().for_each(|branch| stage(&mut writer, branch, [Fact::Reopened]));
    assert_eq!(store.appends(), 0);
    writer.commit().unwrap();
    assert_eq!((store.appends(), history(&mut reader(&store), MAIN, None).unwrap()), (1, vec![1, 2, 5, 6, 8]));
}

#[test]
fn a_failed_write_or_sync_stops_the_writer_and_loses_no_committed_fact() {
    let faults = [DiskFault::Write, DiskFault::HalfWrite, DiskFault::Sync];
    for (fault, nth, power_cut) in (0..18).map(|case| (faults[case % 3], case as u64 / 6 + 1, case % 2 == 0)) {
        let store = MemoryStore::new();
        let mut writer = new_run(&store);
        store.fail_append(nth, fault);
        (1..nth).for_each(|step| write(&mut writer, MAIN, [completed(step)]));
        stage(&mut writer, MAIN, [completed(nth)]);
        assert!(matches!(writer.commit(), Err(HistoryError::Store(StoreError::Io { .. }))));
        for later in [writer.commit(), writer.move_head(MAIN, None, 7), writer.next_seq().map(drop)] {
            assert!(matches!(later, Err(HistoryError::Store(StoreError::Stopped(_)))));
        }
        drop(writer);
        if power_cut {
            store.crash();
        }

        let kept = if fault == DiskFault::Sync && !power_cut { nth } else { nth - 1 };
        assert_eq!(reopen(&store).next_seq().unwrap(), kept + 1, "{fault:?} {nth} {power_cut}");
        store.crash();
        let mut writer = reopen(&store);
        assert_eq!(writer.next_seq().unwrap(), kept + 1, "what a writer has read is durable");
        (kept + 1..=4).for_each(|step| write(&mut writer, MAIN, [completed(step)]));
        assert_eq!(history(&mut reader(&store), MAIN, None).unwrap(), [1, 2, 3, 4]);
    }
}

#[test]
fn a_journal_latches_by_itself_and_does_not_outlive_a_crash() {
    let store = MemoryStore::new();
    let (run, mut journal) = store.create(ID, &[], b"").unwrap();
    store.fail_append(1, DiskFault::Write);
    journal.append(b"a\n").unwrap_err();
    assert!(matches!(journal.append(b"b\n"), Err(StoreError::Stopped(_))));
    drop(journal);
    let mut journal = run.lock().unwrap();
    store.crash();
    assert!(matches!(journal.append(b"c\n"), Err(StoreError::Stopped(_))));
    assert_eq!(store.log(ID).unwrap(), b"");
}

#[test]
fn a_large_log_is_folded_in_one_pass_and_fetched_by_record() {
    let store = MemoryStore::new();
    let mut writer = new_run(&store);
    let fact = |seq: Seq| completed(format!("{seq:0800}"));
    (1..=3000).for_each(|seq| stage(&mut writer, MAIN, [fact(seq)]));
    writer.commit().unwrap();

    let (mut log, mut steps) = (reader(&store), 0);
    let check = |seen: &mut Seq, record: &Record| {
        (*seen, steps) = (*seen + 1, steps + 1);
        assert_eq!(record.fact, fact(*seen));
    };
    assert_eq!(log.fold(MAIN, None, || 0, check).unwrap(), 3000);
    assert_eq!(steps, 3000);
    assert_eq!(history(&mut log, MAIN, None).unwrap(), Vec::from_iter(1..=3000));
    for seq in (1..=40).chain([1500, 3000]) {
        let span = log.index().span(seq..=seq);
        assert!(span.end.bytes - span.start.bytes < 20_000);
        assert_eq!(span, writer.index().unwrap().span(seq..=seq));
        assert_eq!(log.record(seq).unwrap().record.fact, fact(seq));
    }
    assert_eq!(log.records(2990..4000).unwrap().len(), 11);
    assert!(log.record(0).is_err() && log.record(3001).is_err());

    let damaged = String::from_utf8(store.log(ID).unwrap()).unwrap().replace("00002900", "00002901");
    store.set_log(ID, damaged.as_bytes()).unwrap();
    for error in [reader(&store).refresh(|_| {}).unwrap_err(), log.record(2900).unwrap_err()] {
        assert!(error.to_string().contains("line 2901:"), "{error}");
    }
    store.set_log(ID, b"").unwrap();
    assert!(matches!(log.record(1), Err(HistoryError::Rewritten(_))));
}

#[test]
fn a_follower_is_not_misled_when_a_torn_tail_is_replaced_under_it() {
    let home = tempfile::tempdir().unwrap();
    let store = FileStore::new(home.path());
    write(&mut new_run(&store), MAIN, [completed("first")]);
    let mut file = std::fs::File::options().append(true).open(home.path().join(ID).join("log.jsonl")).unwrap();
    file.write_all(&[b'x'; 200_000]).unwrap();

    // The follower holds the start of the torn tail when it is told of the first record.
    let (mut follower, mut seen) = (Log::new(store.open(ID).unwrap()), Vec::new());
    let mut writer = Some(Writer::open(store.open(ID).unwrap()).unwrap());
    let on_line = |line: &Line| {
        seen.extend(line.records().iter().map(|record| record.seq));
        if let Some(mut writer) = writer.take() {
            write(&mut writer, MAIN, [completed("y".repeat(200_000))]);
        }
    };
    follower.refresh(on_line).unwrap();
    assert_eq!(seen, [1, 2]);
    follower.refresh(|line| panic!("{line:?} was passed on twice")).unwrap();
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn histories_are_those_of_a_plain_table_of_parents(
        steps in prop::collection::vec((0..12, any::<Pick>(), any::<Pick>()), 1..90),
    ) {
        let store = MemoryStore::new();
        let (mut writer, mut follower) = (new_run(&store), reader(&store));
        let (mut heads, mut parents) = (vec![(MAIN.to_owned(), None)], vec![None]);
        for (step, (op, branch, target)) in steps.into_iter().enumerate() {
            let target = Some(target.index(parents.len()) as Seq).filter(|seq| *seq > 0);
            let place = branch.index(heads.len());
            let (name, head) = &mut heads[place];
            match (op, target) {
                (0, Some(at)) => {
                    writer.fork(&step.to_string(), at, None, 7).unwrap();
                    heads.push((step.to_string(), target));
                }
                (1, _) => *head = writer.move_head(name, target, 7).map(|()| target).unwrap(),
                (2, _) => follower.refresh(|_| {}).unwrap(),
                _ => (0..=op % 2).for_each(|_| {
                    write(&mut writer, name, [Fact::Reopened]);
                    parents.push(head.replace(parents.len() as Seq));
                }),
            }
        }
        let chain = |head| {
            let newest_first: Vec<Seq> = std::iter::successors(head, |seq| parents[*seq as usize]).collect();
            Vec::from_iter(newest_first.into_iter().rev())
        };
        for (name, head) in &heads {
            prop_assert_eq!(history(&mut reader(&store), name, None).unwrap(), chain(*head));
            prop_assert_eq!(history(&mut follower.clone(), name, None).unwrap(), chain(*head));
        }
        let (names, chains): (Vec<_>, Vec<_>) = heads.iter().rev().map(|(name, head)| (name.into(), chain(*head))).unzip();
        let mut folded = Vec::new();
        let together = writer.fold_each(&names, Vec::new, |seqs, record| {
            seqs.push(record.seq);
            folded.push(record.seq);
        });
        prop_assert_eq!(together.unwrap(), chains);
        prop_assert!(names.len() == 1 || folded.is_sorted_by(|a, b| a < b), "a record was folded twice");
        let index = writer.index().unwrap();
        for head in 1..index.next_seq() {
            prop_assert_eq!(index.parent(head), parents[head as usize]);
            let found = Vec::from_iter((0..=index.next_seq()).filter(|seq| index.in_history(Some(head), *seq)));
            prop_assert_eq!(found, chain(Some(head)));
            if head % 9 == 0 {
                prop_assert_eq!(history(&mut reader(&store), MAIN, Some(head)).unwrap(), chain(Some(head)));
            }
        }
    }
}
