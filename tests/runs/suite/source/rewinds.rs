//! A rewind undoes what the dropped steps did, and nothing of a person's.

use super::charts::*;
use super::repo::*;
use crate::sandbox::*;
use serde_json::json;

#[test]
fn a_persons_other_edits_stay_and_the_undo_brings_back_what_was_replaced() {
    let repo = Repo::of::<Steps>();
    repo.first_step("echo one >> a; echo made > c", "echo two >> a; echo two >> list");
    repo.sh("echo mine >> b; echo mine > notes");
    repo.answer("YES", 3);
    repo.sh("echo later >> list; echo later >> c");
    let edited = repo.files();

    let listed = repo.run("rewind RUN --state first --dry-run").exits(0).stdout;
    assert_holds(&listed, &["restore a\n", "delete c, which has been edited", "restore list, which has been edited"]);
    assert_eq!(repo.files(), edited);

    let said = repo.run("rewind RUN --state first").exits(0).stdout;
    assert_eq!(repo.sh("git status --short"), " M b\n?? notes");
    repo.run("delete RUN").exits(2).says(&["only copy"]);
    let undo = said.lines().find_map(|line| line.strip_prefix("  undo:")).unwrap();
    repo.run(undo.trim().split_once(' ').unwrap().1).exits(0);
    assert_eq!(repo.files(), edited);
}

#[test]
fn an_edit_between_two_dropped_steps_is_named_as_a_persons() {
    let repo = Repo::of::<Steps>();
    repo.first_step("echo one >> a", "echo two >> a");
    repo.sh("echo mine >> a");
    repo.answer("YES", 3);
    assert_holds(&repo.run("rewind RUN --state first").exits(0).stdout, &["restored a, which has been edited"]);
    repo.run("delete RUN").exits(2).says(&["only copy"]);
}

#[test]
fn a_step_that_runs_again_finds_the_files_as_it_first_did() {
    let repo = Repo::of::<Steps>();
    repo.first_step("echo one >> a", "echo two >> a");
    repo.answer("YES", 3);
    let completed = repo.sandbox.records().into_iter().rfind(|record| record["kind"] == "complete").unwrap();
    repo.run(&format!("rewind RUN --at {}", completed["seqId"])).exits(0);
    assert_eq!(repo.read("a"), "a\none\n");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.read("a"), "a\none\ntwo\n");
    repo.run("rewind RUN --at 1").exits(0);
    assert_eq!(repo.read("a"), "a\n");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.changes(""), ["modified a"]);
}

#[test]
fn files_can_be_kept_and_arguments_changed() {
    let repo = Repo::of::<Steps>();
    repo.first_step("echo one >> a; git commit -qam one", "");
    repo.run("rewind RUN --state first --keep-files three=1").exits(2).says(&["three"]);
    repo.run("rewind RUN --state first --keep-files one=:>c").exits(0);
    assert_eq!(repo.sh("git log --format=%s; cat a"), "one\nfirst\na\none");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.changes(""), ["added c"]);
    repo.run("rewind RUN --at 1 one=:>d").exits(0);
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.changes(""), ["added d"]);
}

#[test]
fn the_branch_goes_back_over_the_steps_commits_and_forward_again() {
    let repo = Repo::of::<Steps>();
    repo.sh("echo staged >> b; git add b");
    repo.first_step("echo one >> a; git commit -qm one a; echo c > c; git add c; git commit -qm two c", "");
    let tip = repo.sh("git rev-parse HEAD");
    let rewound = repo.json("rewind RUN --state first");
    assert_eq!(rewound["head"]["from"], tip);
    assert_eq!(repo.sh("git log --format=%s; git status --short --branch"), "first\n## main\nM  b");
    repo.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    repo.run(&format!("rewind RUN --at {} --after", rewound["previousHeadSeqId"])).exits(0);
    assert_eq!(repo.sh("git fsck 2>&1; git rev-parse HEAD; git status --short"), format!("{tip}\nM  b"));
}

#[test]
fn head_stays_if_a_person_has_committed_switched_or_pushed() {
    for (since, why) in [
        ("echo mine >> b; git commit -qam mine", "has committed"),
        ("git checkout -qb other", "has switched branch"),
        (
            "git init -q --bare $BOX/remote; git remote add origin $BOX/remote; git push -q origin main",
            "have been pushed",
        ),
    ] {
        let repo = Repo::of::<Steps>();
        repo.first_step("echo one >> a; git commit -qam one", "");
        repo.sh(since);
        let refs = repo.sh("git symbolic-ref HEAD; git show-ref");
        assert_holds(&repo.run("rewind RUN --state first").exits(0).stdout, &["HEAD stays", why]);
        assert_eq!(repo.sh("git symbolic-ref HEAD; git show-ref"), refs);
        assert_eq!(repo.read("a"), "a\n");
    }
}

#[test]
fn a_branch_that_a_step_made_is_left_again() {
    let repo = Repo::of::<Steps>();
    repo.first_step("git checkout -qb feature; echo one >> a; git commit -qam one", "");
    repo.run("rewind RUN --state first").exits(0);
    assert_eq!(repo.sh("git status --short --branch; git log --format=%s"), "## main\nfirst");
}

#[test]
fn it_lists_the_finished_items_and_takes_their_merges_back() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(one_at_a_time);
    repo.begin(json!({"codes": ["echo 0 > c0", "echo 1 > c1", "echo 2 > c2"]}), "").wait().exits(3);
    let said = repo.run("rewind RUN --state items#1").exits(0).stdout;
    assert_holds(&said, &["deleted c1", "deleted c2", "moved HEAD", "dropped 2 finished items: items#1, items#2"]);
    assert_eq!(repo.sh("git status --short; git log --format=%s"), "Land item 0\nfirst");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.sh("git status --short; git log --format=%s"), "Land item 2\nLand item 1\nLand item 0\nfirst");
    repo.run("rewind RUN --state items#1.land").exits(0);
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.sh("cat c?; git log --format=%s"), "0\n1\n2\nLand item 2\nLand item 1\nLand item 0\nfirst");
}

#[test]
fn artifacts_go_back_too_whether_git_ignores_them_or_not() {
    hyperchart::chart! {
        chart Planned {
            script draft {
                run: ["sh", "-ec", "mkdir -p out; echo 1 > out/log; echo 1 > plan; echo 1 > notes"],
                artifact log = "out/log",
                artifact plan = "plan",
                artifact notes = "notes",
                on DONE => polish,
            }
            user polish { prompt: "Edit it.", artifact plan = "plan", on YES => build }
            script build { run: ["sh", "-ec", "echo 2 > out/log"], artifact log = "out/log", on DONE => review }
            user review { prompt: "{diff()}", on YES => done }
            final done;
        }
    }
    let repo = Repo::of::<Planned>();
    repo.begin(json!({}), "").wait().exits(3);
    repo.sh("echo polished > plan; echo mine > notes");
    repo.answer("YES", 3);
    let fork = repo.forked("other", "--state build");
    assert_eq!(
        [&fork[std::path::Path::new("out/log")].1.0, &fork[std::path::Path::new("plan")].1.0],
        [&b"1\n"[..], b"polished\n"]
    );
    repo.run("rewind RUN --state polish").exits(0);
    assert_eq!(repo.sh("cat out/log plan notes"), "1\n1\nmine");
}
