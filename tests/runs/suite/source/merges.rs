//! `merge` states: conflicts, guards, turns, and a person who edits meanwhile.

use super::charts::*;
use super::repo::*;
use crate::sandbox::*;
use serde_json::json;

/// Shell that has an item wait until the user's directory has the file `name`.
fn after(name: &str) -> String {
    format!("until test -e $BOX/repo/{name}; do sleep 0.02; done")
}

/// Two items, of which the second begins before the first lands, and asks to land after it.
fn racing(first: &str, second: &str) -> [String; 2] {
    [format!("{}; {first}; touch first", hold("one", "two")), format!("touch $BOX/two; {}; {second}", after("first"))]
}

#[test]
fn changes_to_one_file_are_merged_and_each_tree_is_checked_whole() {
    let repo = Repo::of::<Items>();
    let codes = racing("sed -i.bak s/1/one/ list; rm list.bak", "sed -i.bak s/9/nine/ list; rm list.bak");
    repo.begin(json!({"codes": codes, "check": "echo $(grep e list) >> $BOX/checked"}), "")
        .wait()
        .exits(3)
        .says(&["items#1.land: landed 1 file, +1 -1"]);
    assert_eq!(repo.sandbox.lines("checked"), ["one", "one nine"]);
    assert_eq!(repo.sh("git status --short; git log --format=%s"), "Land item 1\nLand item 0\nfirst");
    assert_eq!(repo.changes("--state items#1"), ["modified list"]);
}

#[test]
fn a_conflict_leaves_markers_in_the_checkout_until_they_are_resolved() {
    let repo = Repo::of::<Items>();
    let mend = r#"echo "$FILES $(grep -c '^[<>]' a) $(cat $BOX/repo/a)" >> $BOX/seen; test -e first; if test -e out; then echo both > a; fi; touch out"#;
    repo.begin(json!({"codes": racing("echo zero > a", "echo one > a"), "mend": mend}), "").wait().exits(3);
    assert_eq!(repo.events_of("items#1.land"), ["CONFLICT", "CONFLICT", "MERGED"]);
    assert_eq!(repo.sandbox.lines("seen"), [r#"["a"] 2 zero"#; 2]);
    assert_eq!(repo.sh("git status --short; git show HEAD:a"), "both");
}

#[test]
fn a_tree_that_the_guard_refuses_stays_in_the_checkout() {
    let repo = Repo::of::<Items>();
    let check = "if test -e first -a -e second; then echo they clash; false; fi";
    let mend = "echo $REASON > $BOX/seen; test -e first; test ! -e $BOX/repo/second; mv second third";
    repo.begin(json!({"codes": racing("true", "touch second"), "check": check, "mend": mend}), "").wait().exits(3);
    assert_eq!(repo.events_of("items#1.land"), ["REJECTED", "MERGED"]);
    assert_eq!(repo.sandbox.read("seen"), "they clash\n");
    assert_eq!(repo.changes(""), ["added first", "added third"]);
}

#[test]
fn protected_files_cannot_land_whichever_tool_changed_them() {
    let repo = Repo::of::<Items>();
    let mend = "echo $REASON > $BOX/seen; git checkout -q tests; git clean -qf tests";
    repo.begin(json!({"codes": ["rm tests/t; touch tests/u c"], "mend": mend}), "").wait().exits(3);
    assert_holds(&repo.sandbox.read("seen"), &["protected", "tests/t, tests/u"]);
    assert_eq!(repo.changes(""), ["added c"]);
}

#[test]
fn a_merge_is_done_again_if_a_person_edits_the_parent_meanwhile() {
    let repo = Repo::of::<Items>();
    let check = format!("echo $(cat b) >> $BOX/checked; {}", hold("at", "go"));
    let running = repo
        .begin(json!({"codes": ["echo more >> a", format!("{}; echo c > c", hold("x", "at"))], "check": check}), "");
    repo.await_file("at");
    test_support::eventually("the queue", || repo.run("status RUN").stdout.contains("waiting for 1 earlier merge"));
    repo.sh("echo mine > b");
    repo.sandbox.write("go", "");
    running.wait().exits(3);
    assert_eq!(repo.sandbox.lines("checked"), ["b", "mine", "mine"]);
    assert_eq!(repo.sh("git status --short; git log --format=%s"), " M b\nLand item 1\nLand item 0\nfirst");
    assert_eq!(repo.changes(""), ["modified a", "added c"]);
}

#[test]
fn an_ignored_file_in_the_parent_is_never_overwritten() {
    let repo = Repo::of::<Items>();
    let code = "echo precious > $BOX/repo/out; : > .gitignore; echo mine > out";
    repo.begin(json!({"codes": [code]}), "").wait().exits(3);
    assert_eq!(repo.events_of("items#0.land")[0], "CONFLICT");
    assert_eq!(repo.read("out"), "precious\n");
}

#[test]
fn nested_checkouts_reach_the_user_only_when_the_outer_one_lands() {
    for answer in ["SHIP", "DISCARD"] {
        let repo = Repo::of::<Nested>();
        repo.sh("echo mine >> b");
        let (files, git) = (repo.files(), repo.git_files());
        repo.begin(json!({"codes": ["touch c0", "touch c1", "echo more >> a"]}), "").wait().exits(3).says(&["+more"]);
        assert_eq!((repo.files(), repo.git_files()), (files.clone(), git));
        repo.run("diff RUN").exits(0).says(&["--state batch"]);
        repo.sh("echo mine > list; git commit -qm mine list");
        repo.answer(answer, 0);
        let log = repo.sh("git status --short; git log --format=%s | sort");
        match answer {
            "SHIP" => assert_eq!(log, " M b\nLand item 0\nLand item 1\nLand item 2\nfirst\nmine"),
            _ => assert_eq!(log, " M b\nfirst\nmine"),
        }
        repo.run("delete RUN").exits(if answer == "SHIP" { 0 } else { 2 });
    }
}

hyperchart::chart! {
    chart BestOf(codes: Vec<String>, winner: usize) {
        map tries for code in codes {
            concurrency: 1,
            checkout: own,
            script work { run: ["sh", "-ec", code], on DONE => over }
            final over;
        } => judge
        script judge {
            run: ["sh", "-ec", "printenv PATCHES | tr -d '[]' | tr , ' ' | xargs grep -h '^+[a-z]' > $BOX/seen"],
            env: { PATCHES: diffs(tries) },
            on DONE => pause,
        }
        user pause { prompt: "Go on?", on YES => keep }
        merge keep {
            from: tries[winner],
            validate: script { run: ["grep", "-q", "one", "a"] },
            match { Merged => done, Conflict { .. } | Rejected { .. } => stuck }
        }
        final done;
        failed stuck;
    }
}

#[test]
fn one_item_of_a_finished_map_can_be_taken() {
    for (winner, meanwhile, event, left) in [
        (1, "echo mine > b", "MERGED", "one\n"),
        (1, "echo mine > a", "CONFLICT", "mine\n"),
        (0, "true", "REJECTED", "a\n"),
    ] {
        let repo = Repo::of::<BestOf>();
        repo.begin(json!({"codes": ["echo zero > a", "echo one > a", "echo two > c"], "winner": winner}), "")
            .wait()
            .exits(3);
        assert_eq!(repo.sandbox.lines("seen"), ["+zero", "+one", "+two"]);
        repo.sh(meanwhile);
        repo.answer("YES", i32::from(event != "MERGED"));
        assert_eq!((repo.events_of("keep"), repo.read("a")), (vec![event.to_owned()], left.to_owned()));
        assert!(!repo.path("c").exists());
        assert_eq!(repo.changes("--state tries#1"), ["modified a"]);
    }
}
