//! Random edits, commits, conflicts and SIGKILLs in a chart with checkouts.
//!
//! `SOAK_KILLS` sets how many kills, and `SOAK_SEED` the edits and the moments. Steps copy the files that they see to
//! `$BOX/seen`, so what a record should restore is known without asking the run.

use super::repo::*;
use crate::sandbox::*;
use crate::soak::setting;
use fastrand::Rng;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

const ITEMS: usize = 4;

/// The most kills in one run, so that a soak of any size tries many runs.
const KILLS_PER_RUN: u64 = 9;

/// Is in everything that the person has not committed.
const PRIVATE: &str = "PRIVATE";

hyperchart::chart! {
    chart Random(codes: Vec<String>, copy: String, mend: String) {
        map items for (n, code) in codes {
            concurrency: 3,
            checkout: own,
            script work { run: ["sh", "-ec", code], on DONE => leave }
            script leave { run: ["sh", "-ec", copy], env: { TO: "left-{n}" }, on DONE => find }
            script find { run: ["sh", "-ec", copy], env: { TO: "found-{n}" }, on DONE => land }
            merge land {
                validate: script { run: ["sh", "-ec", copy], env: { TO: "checked-{n}" }},
                commit: "item {n}",
                match { Merged => landed, Conflict { .. } | Rejected { .. } => resolve }
            }
            script resolve { run: ["sh", "-ec", mend], limit 5 => stuck, on DONE => land }
            final landed;
            failed stuck;
        } => review
        user review { prompt: "Good?", on YES => done }
        final done;
    }
}

const COPY: &str = "to=$BOX/seen/$TO; rm -rf $to; mkdir -p $to; tar cf - --exclude .git . | tar xf - -C $to";

/// Keeps both sides of a conflict.
const MEND: &str = "grep -v '^[<=>]' list > .git/list; mv .git/list list";

/// Shell for one item, which does the same when it is run again.
fn random_work(random: &mut Rng, item: usize) -> String {
    let mut lines = vec![format!("echo {item} > mark{item}; git add mark{item}")];
    for _ in 0..random.usize(1..5) {
        let (line, name) = (random.usize(1..4) * 3, format!("own{item}-{}", random.u8(..3)));
        let made = match random.u8(..8) {
            0..=2 => {
                lines.push(format!("sed '{line}s/.*/item {item}/' list > .git/list; mv .git/list list"));
                continue;
            }
            3 => format!(r"printf 'dos\r\n{}\0' > {name}", random.u32(..)),
            4 => format!("echo run > {name}; chmod +x {name}"),
            5 => format!("ln -s nowhere {name}"),
            6 => format!("mkdir -p '{name}/a b'; echo deep > '{name}/a b/-c'"),
            _ => ":".into(),
        };
        lines.push(format!("rm -rf {name}; {made}"));
    }
    let add = if random.bool() { "git add -A" } else { ":" };
    lines.push(format!("git log --format=%s | grep -qx 'item {item}' || {{ {add}; git commit -qm 'item {item}'; }}"));
    lines.join("\n")
}

struct Trial<'a> {
    repo: Repo,
    random: &'a mut Rng,
    kills: u64,
}

impl Trial<'_> {
    fn log_length(&self) -> u64 {
        self.repo.sandbox.path("run/log.jsonl").metadata().map_or(0, |log| log.len())
    }

    /// Waits for a random moment: just after some records, or while a merge is writing the user's directory.
    fn await_moment(&mut self, running: &mut Running) {
        let landings = self.repo.sandbox.path("run/artifact_store/snapshots/landings");
        let (aims_at_landing, length) = (self.random.bool(), self.log_length() + self.random.u64(1..6_000));
        let has_come = || match aims_at_landing {
            true => landings.read_dir().is_ok_and(|mut plans| plans.next().is_some()),
            false => self.log_length() >= length,
        };
        // A landing is over too soon for `eventually`.
        let began = Instant::now();
        while !has_come() && !running.has_ended() {
            assert!(began.elapsed() < PATIENCE, "the run hangs: {}", running.printed("stderr"));
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(self.random.u64(..25_000)));
    }

    /// Kills and resumes the run until it gets to its gate. Some checkouts lose their directories on the way.
    fn drive(&mut self, mut running: Running) {
        loop {
            if self.kills > 0 {
                self.await_moment(&mut running);
                running.kill();
            }
            let ran = running.wait();
            if ran.code.is_some() {
                ran.exits(3);
                return;
            }
            self.kills -= 1;
            for dir in self.repo.checkout_dirs() {
                if self.random.u8(..5) == 0 {
                    std::fs::rename(dir, self.repo.sandbox.path(&format!("lost-{}", self.random.u64(..)))).unwrap();
                }
            }
            running = self.repo.start("resume RUN --no-wait");
        }
    }

    fn seen(&self, name: &str) -> Files {
        files_in(&self.repo.sandbox.path(&format!("seen/{name}")))
    }

    /// The record of each landing on `main`, with the tree that its guard checked.
    fn landings(&self) -> Vec<(u64, Files)> {
        let records = self.repo.sandbox.records();
        let mut history: Vec<&Value> = Vec::new();
        for record in records.iter().rev() {
            if history.last().is_none_or(|later| later["parentId"] == record["seqId"]) {
                history.push(record);
            }
        }
        let landed = history.into_iter().rev().filter(|record| record["when"] == "landed");
        let checked = |record: &Value| self.seen(&text(&record["from"]["owner"]).replace("items#", "checked-"));
        landed.map(|record| (record["seqId"].as_u64().unwrap(), checked(record))).collect()
    }

    fn assert_each_landed_once(&self, commit: &Value) {
        let landings = self.landings();
        assert_eq!(landings.len(), ITEMS);
        assert_eq!(self.repo.files(), landings[ITEMS - 1].1);
        for item in 0..ITEMS {
            assert_eq!(self.seen(&format!("found-{item}")), self.seen(&format!("left-{item}")));
            assert_eq!(self.repo.read(&format!("mark{item}")), format!("{item}\n"));
        }
        let items = (0..ITEMS).filter(|_| !commit.is_null()).map(|item| format!("\nitem {item}"));
        assert_eq!(self.repo.sh("git log --format=%s | sort"), format!("first{}", items.collect::<String>()));
        assert!(!self.repo.sh("git log -p --text").contains(PRIVATE));
        assert_eq!(self.repo.sh("git fsck --no-dangling 2>&1; git diff --cached --name-only"), "b");
    }
}

/// One run, whose merges have `commit`. Gives how many of `kills` are left.
fn try_one_run(random: &mut Rng, commit: &Value, kills: u64) -> u64 {
    let repo = Repo::of::<Random>();
    repo.edit_chart(|chart| match commit {
        Value::Null => _ = super::charts::merge_of(chart).remove("commit"),
        Value::String(_) if commit == "each" => super::charts::merge_of(chart)["commit"] = commit.clone(),
        _ => {}
    });
    let seen = json!({"writes": [repo.sandbox.path("seen")]});
    repo.edit_chart(|chart| _ = super::charts::merge_of(chart).insert("sandbox".into(), seen));
    repo.sh(&format!("echo {PRIVATE} >> a; echo {PRIVATE} >> b; git add b; echo {PRIVATE} > notes"));
    let first_status = repo.sh("git status --short; git show-ref");
    let (first_files, first_git) = (repo.files(), repo.git_files());
    let codes: Vec<_> = (0..ITEMS).map(|item| random_work(random, item)).collect();

    let mut trial = Trial { repo, random, kills };
    trial.drive(trial.repo.begin(json!({"codes": codes, "copy": COPY, "mend": MEND}), ""));
    trial.assert_each_landed_once(commit);

    // Only a landing changes the user's files, so the records on both sides of each stand for all the others.
    let (landings, last) = (trial.landings(), trial.repo.sandbox.records().len() as u64);
    let mut records: Vec<u64> = landings.iter().flat_map(|(seq, _)| [seq - 1, *seq]).chain([2]).collect();
    trial.random.shuffle(&mut records);
    records.push(trial.random.u64(3..last));
    records.dedup();
    for seq in records {
        let expected = landings.iter().rfind(|(landed, _)| *landed <= seq).map_or(&first_files, |(_, files)| files);
        if trial.random.u8(..4) == 0 {
            assert_eq!(&trial.repo.forked(&format!("fork{}", trial.random.u32(..)), &format!("--at {seq}")), expected);
        }
        trial.repo.run(&format!("rewind RUN --at {seq} --after")).exits(0);
        assert_eq!(&trial.repo.files(), expected, "at record {seq}");
        if seq == 2 {
            assert_eq!(trial.repo.sh("git --no-optional-locks status --short; git show-ref"), first_status);
        }
    }

    // From the last of those the checkouts are made again, and the rest lands a second time.
    trial.drive(trial.repo.start("resume RUN --no-wait"));
    trial.assert_each_landed_once(commit);

    let may_change = ["objects", "logs", "index", "refs/heads/main"].map(|name| (!commit.is_null()).then_some(name));
    let [before, after] = [first_git, trial.repo.git_files()].map(|mut files| {
        files.retain(|path, _| !may_change.iter().flatten().any(|name| path.starts_with(name)));
        files
    });
    assert_eq!(before, after);
    trial.kills
}

#[test]
fn records_restore_their_trees_merges_land_once_and_the_users_work_is_untouched() {
    let (mut kills, mut random) = (setting("SOAK_KILLS", 25), Rng::with_seed(setting("SOAK_SEED", 1)));
    for commit in [json!("one"), json!("each"), Value::Null].iter().cycle() {
        let allowed = kills.min(KILLS_PER_RUN);
        kills -= allowed - try_one_run(&mut random, commit, allowed);
        if kills == 0 && commit.is_null() {
            break;
        }
    }
}
