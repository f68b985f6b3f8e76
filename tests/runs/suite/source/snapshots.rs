//! What a snapshot covers, and the ways in which git has cost other tools' users their work.

use super::charts::*;
use super::repo::*;
use crate::sandbox::*;
use serde_json::json;
use std::fs;

/// Checks that the first step's `edit` is covered exactly: a fork has it, a rewind undoes it, and the undo redoes it.
/// Nothing in the repository's `.git` may change, unless the step does that.
#[track_caller]
fn assert_covered(repo: &Repo, edit: &str) {
    let (before, git_before) = (repo.files(), repo.git_files());
    repo.first_step(edit, "true");
    let after = repo.files();
    assert_ne!(before, after);
    assert_eq!(repo.forked("early", "--state first"), before);
    assert_eq!(repo.forked("late", "--state between"), after);
    let undo = repo.json("rewind RUN --state first")["previousHeadSeqId"].clone();
    assert_eq!(repo.files(), before);
    repo.run(&format!("rewind RUN --at {undo} --after")).exits(0);
    assert_eq!(repo.files(), after);
    if !edit.contains("git ") {
        assert_eq!(repo.git_files(), git_before);
    }
}

#[test]
fn edits_new_files_deletions_modes_and_links_are_covered() {
    let repo = Repo::of::<Steps>();
    repo.sh("echo mine > untracked; echo dirty >> b; echo staged > staged; git add staged; ln -s a link");
    assert_covered(
        &repo,
        "echo more >> a; rm b untracked; chmod +x list; ln -sf nowhere link; mkdir -p x/y; head -c 99 /dev/urandom > x/y/z",
    );
}

#[test]
fn a_diff_is_a_patch_that_git_applies() {
    let repo = Repo::of::<Steps>();
    let ran = repo.first_step(
        r"printf 'x\r\ny' >> a; rm b; chmod +x list; printf '\0\1' > 'new one'; ln -s a link",
        "echo c > c",
    );
    ran.says(&["first: changed 5 files, +3 -1"]);
    repo.sh("echo mine > mine");
    repo.answer("YES", 3).says(&["Ship /", "+++ b/c"]);
    let after = repo.files();
    let second = repo.json("diff RUN --state second");
    assert_eq!(second, json!({"files": [{"path": "c", "change": "added", "added": 1, "removed": 0}]}));
    assert_eq!(
        repo.changes(""),
        ["modified a", "deleted b", "added c", "added link", "modified list", "added new one"]
    );
    assert_eq!(repo.changes("--at 3"), [""; 0]);
    assert_holds(&repo.run("diff RUN --stat").stdout, &["deleted   b", "6 files, +4 -1"]);
    assert_holds(&repo.run("log RUN").stdout, &["second: changed 1 file, +1 -0"]);
    repo.run("diff RUN --state nowhere").exits(2).says(&["no record of `nowhere`"]);
    let patch = repo.hyperchart("diff RUN").output().unwrap().stdout;
    repo.sandbox.write("patch", patch);
    repo.sh("git checkout -q .; git clean -qfd -e mine; git apply $BOX/patch");
    assert_eq!(repo.files(), after);
}

#[test]
fn a_diff_shows_what_a_step_has_done_so_far() {
    let repo = Repo::of::<Steps>();
    let mut running = repo.begin(json!({"one": format!("echo new > c; {}", hold("at", "go")), "two": ""}), "");
    repo.await_file("at");
    assert_eq!(repo.changes("--state first"), ["added c"]);
    running.kill();
    running.wait();
    assert_eq!(repo.changes(""), ["added c"]);
    assert_eq!(repo.json("rewind RUN --state first --dry-run")["files"], json!([{"path": "c", "change": "deleted"}]));
    repo.run("rewind RUN --state first").exits(0);
    assert!(!repo.path("c").exists());
}

#[test]
fn a_nested_repository_with_no_commit_is_covered() {
    let repo = Repo::of::<Steps>();
    repo.sh("git init -q inner; echo one > inner/file");
    assert_covered(&repo, "echo two > inner/file; echo more >> a; git init -q fresh; echo three > fresh/file");
}

#[test]
fn the_files_of_submodules_and_nested_repositories_are_covered_and_their_git_is_left_alone() {
    let repo = Repo::of::<Steps>();
    repo.sh(
        "git clone -q . $BOX/lib; git submodule -q add $BOX/lib lib; git commit -qm lib; git clone -q $BOX/lib inner",
    );
    let inner = files_in(&repo.path("inner/.git"));
    assert_covered(&repo, "echo edited > lib/a; rm lib/b; echo new > inner/c; echo edited > inner/a");
    assert_eq!(files_in(&repo.path("inner/.git")), inner);
}

#[test]
fn bytes_are_exact_whatever_attributes_say_and_no_filter_or_hook_runs() {
    let repo = Repo::of::<Steps>();
    repo.sh(r"printf '* text=auto\n*.up filter=up\n*.id ident\n' > .gitattributes; printf 'x\r\n' > dos; echo low > f.up; echo '$Id$' > f.id");
    repo.sh("git config filter.up.clean 'touch $BOX/ran; tr a-z A-Z'; git add -A 2> /dev/null; git commit -qm more; sleep 0.05; git status");
    repo.sh("git config core.autocrlf true; git config core.fsmonitor 'touch $BOX/ran'; rm $BOX/ran");
    repo.sh("for hook in post-checkout reference-transaction post-index-change; do printf '#!/bin/sh\ntouch $BOX/ran\n' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done");
    assert_covered(&repo, r"printf 'y\r\n' >> dos; echo more >> f.up; printf 'a\r\nb\n' > mixed");
    assert!(!repo.sandbox.has("ran"));
}

#[test]
fn the_history_survives_a_rebase_a_collection_and_the_repositorys_deletion() {
    let repo = Repo::of::<Steps>();
    let before = repo.files();
    repo.first_step("echo more >> a; git commit -qam more", "");
    repo.sh("git checkout -q --orphan other; git rm -qrf .; git commit -q --allow-empty -m other; git branch -qD main");
    repo.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(repo.changes(""), ["modified a"]);
    repo.sh("rm -rf .git");
    repo.run("resume RUN").exits(2).says(&["git init"]);
    repo.run("rewind RUN --state first").exits(0);
    assert_eq!(repo.read("a"), "a\n");
    fs::remove_dir_all(repo.path("")).unwrap();
    let repo = Repo { dir: String::new(), ..repo };
    assert_eq!(repo.forked("again", "--at 2"), before);
    assert_eq!(repo.sh("git -C run/workspaces/again log --format=%s"), "first");
}

#[test]
fn a_stale_index_lock_blocks_nothing() {
    let repo = Repo::of::<Steps>();
    repo.sh("touch .git/index.lock");
    assert_covered(&repo, "echo more >> a");
}

#[test]
fn a_file_that_is_rewritten_with_the_same_size_and_time_is_noticed() {
    hyperchart::chart! {
        chart Quick(rounds: Vec<u32>) {
            map turns for round in rounds {
                concurrency: 1,
                script write { run: ["sh", "-ec", "cp -p a $BOX/was; echo $0 > a; touch -r $BOX/was a", round], on DONE => over }
                final over;
            } => review
            user review { prompt: "{diff()}", on YES => done }
            final done;
        }
    }
    let repo = Repo::of::<Quick>();
    repo.begin(json!({"rounds": [1, 2, 3, 4, 5, 6, 7, 8, 9]}), "").wait().exits(3);
    let records = repo.sandbox.records();
    assert_eq!(records.iter().filter(|record| record["changes"]["files"] == 1).count(), 9);
}

#[test]
fn more_changes_than_a_watcher_could_follow_are_covered() {
    let repo = Repo::of::<Steps>();
    let make =
        "for d in $(seq 60); do mkdir -p many/$d/x; for f in $(seq 50); do echo $d $f > many/$d/x/$f; done; done";
    assert_covered(&repo, make);
}

#[test]
fn odd_names_and_files_that_become_folders_are_covered() {
    let repo = Repo::of::<Steps>();
    let names = if cfg!(target_os = "macos") { "" } else { r#""$(printf 'caf\351')""# };
    let names = format!(r#"'two words' "$(printf 'line\nbreak')" -rf ':(glob)*' 'quo"te\' {names}"#);
    repo.sh(&format!("for name in {names}; do echo old > \"./$name\"; done; git add -A; git commit -qm odd"));
    let edit = format!("for name in {names}; do echo new > \"./$name\"; echo new > \"./$name.2\"; done");
    assert_covered(&repo, &format!("{edit}; rm a; mkdir a; echo in > a/in; rm -r tests; echo file > tests"));
}

#[test]
fn what_was_ignored_at_the_start_stays_out_whatever_a_step_does_to_the_rules() {
    let repo = Repo::of::<Steps>();
    repo.sh("echo .env >> .gitignore; git commit -qam env; echo SECRET-VALUE > .env; mkdir out; echo built > out/old; echo mine > notes");
    repo.first_step("echo notes > .gitignore; echo edited > notes; git add -A; git commit -qm all", "");
    assert_eq!(repo.changes(""), ["modified .gitignore", "modified notes"]);
    let objects = repo.sh("git --git-dir $BOX/run/artifact_store/snapshots cat-file --batch-all-objects --batch");
    assert!(!objects.contains("SECRET-VALUE"));
    repo.run("rewind RUN --state first").exits(0);
    assert_eq!([repo.read(".env"), repo.read("out/old"), repo.read("notes")], ["SECRET-VALUE\n", "built\n", "mine\n"]);
}

#[test]
fn a_repository_with_no_commit_is_covered() {
    let repo = Repo::bare::<Steps>();
    repo.sh("git init -q; echo a > a");
    assert_covered(&repo, "echo b > b; git add -A; git commit -qm first");
    repo.run("rewind RUN --state first").exits(0);
    assert_eq!(repo.sh("git status --short; git rev-parse -q --verify HEAD || echo unborn"), "?? a\nunborn");
}

#[test]
fn shallow_and_sparse_clones_are_covered() {
    for clone in [
        "--depth 1 file://$BOX/origin repo",
        "--sparse origin repo",
        "--sparse --filter=blob:none file://$BOX/origin repo",
        "--shared origin repo",
    ] {
        let repo = Repo::of::<Steps>();
        repo.sh(&format!("git config uploadpack.allowFilter true; git commit -q --allow-empty -m second; cd ..; mv repo origin; git clone -q {clone}"));
        assert_covered(&repo, "echo more >> a; echo c > c");
        assert_eq!(repo.sh("cd $BOX/run/workspaces/late; git status --short"), " M a\n?? c", "{clone}");
    }
}

#[test]
fn a_linked_worktree_is_covered() {
    let repo = Repo::of::<Steps>();
    repo.sh("cd ..; mv repo main; git -C main worktree add -q ../repo -b side");
    let before = repo.files();
    repo.first_step("echo more >> a; git commit -qam more", "");
    repo.run("rewind RUN --state first").exits(0);
    assert_eq!(repo.files(), before);
    assert_eq!(repo.sh("git status --short --branch; git log --format=%s"), "## side\nfirst");
}

#[test]
fn a_repository_in_the_middle_of_a_rebase_is_covered() {
    let repo = Repo::of::<Steps>();
    repo.sh("git checkout -qb side; echo side > a; git commit -qam side; git checkout -q main; echo main > a; git commit -qam main");
    repo.sh("git rebase side > /dev/null 2>&1 || true");
    assert_covered(&repo, "echo both > a");
}

#[test]
fn a_repository_with_sha256_names_is_covered() {
    let repo = Repo::bare::<Steps>();
    repo.sh("git init -q --object-format=sha256; echo a > a; git add a; git commit -qm first");
    assert_covered(&repo, "echo more >> a");
}

#[test]
fn in_a_folder_of_a_repository_only_that_is_covered() {
    let repo = Repo { dir: "repo/tests".into(), ..Repo::of::<Steps>() };
    repo.first_step("echo more >> t; echo outside >> ../a", "");
    assert_eq!(repo.changes(""), ["modified tests/t"]);
    let fork = repo.json("fork RUN other --state between");
    assert!(text(&fork["workDir"]).ends_with("other/tests"));
    repo.run("rewind RUN --state first").exits(0);
    assert_eq!([repo.read("t"), repo.read("../a")], ["t\n", "a\noutside\n"]);
}

#[test]
fn a_run_inside_the_repository_is_no_part_of_its_snapshots() {
    let repo = Repo::of::<Steps>();
    repo.run("run ../chart.json --run-dir .run --no-wait one=true two=true").exits(3);
    assert_eq!(repo.json("diff .run"), json!({"files": []}));
    assert_eq!(repo.sh("git status --short"), "");
}

#[test]
fn a_failed_or_a_stopped_step_has_its_snapshot() {
    let repo = Repo::of::<Steps>();
    let one = format!("if test -e c; then echo d > d; {}; fi; echo c > c; false", hold("at", "go"));
    repo.begin(json!({"one": one, "two": ""}), "").wait().exits(1).says(&["first: changed 1 file"]);
    let running = repo.start("retry RUN");
    repo.await_file("at");
    repo.run("stop RUN").exits(0);
    running.wait().exits(130).says(&["first: changed 1 file"]);
    assert_eq!(repo.changes(""), ["added c", "added d"]);
}

#[test]
fn a_file_over_the_limit_is_named_and_never_replaced() {
    let repo = Repo::of::<Steps>();
    let grow = "dd if=/dev/null of=a bs=1048576 seek=101 2> /dev/null; dd if=/dev/null of=big bs=1048576 seek=101 2> /dev/null; echo c > c";
    repo.first_step(grow, "").says(&["not covered by snapshots", "100 MiB: a, big"]);
    assert_holds(
        &repo.run("rewind RUN --state first").exits(0).stdout,
        &["deleted c", "too large for a snapshot: a, big"],
    );
    assert!(["a", "big"].iter().all(|name| repo.path(name).metadata().unwrap().len() == 101 << 20));
}

#[test]
fn too_much_content_stops_the_run_until_it_is_ignored_or_allowed() {
    let repo = Repo::of::<Steps>();
    repo.sh("mkdir data; head -c 30000 /dev/urandom > data/x");
    let args = json!({"one": "mkdir -p deps/x; head -c 30000 /dev/urandom > deps/x/y", "two": ""});
    repo.begin(args, "--snapshot-limit 20KiB").wait().exits(130).says(&["`/data/`", "--snapshot-limit"]);
    repo.sh("echo /data/ >> .gitignore");
    repo.run("resume RUN --no-wait").exits(130).says(&["`/deps/`"]);
    assert_holds(&text(&repo.json("status RUN")["stopReason"]), &["`/deps/`"]);
    repo.run("resume RUN --no-wait --snapshot-limit 1M").exits(3);
    assert_eq!(repo.changes(""), ["added deps/x/y"]);
}

#[test]
fn a_snapshot_that_cannot_be_taken_stops_the_run() {
    let repo = Repo::of::<Steps>();
    let args = json!({"one": "test -e c || mv .git $BOX/git; echo c > c", "two": ""});
    repo.begin(args, "").wait().exits(130);
    assert_eq!(repo.events_of("first"), [""; 0]);
    repo.sh("mv $BOX/git .git");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.changes(""), ["added c"]);
}

#[test]
fn content_that_the_repository_has_is_not_copied() {
    let repo = Repo::of::<Steps>();
    repo.sh("head -c 3000000 /dev/urandom > data; git add data; git commit -qm data");
    repo.first_step("echo more >> a", "");
    assert_eq!(repo.sh("find $BOX/run -type f -links 1 -size +100k"), "");
}

#[test]
fn a_chart_with_no_agent_or_checkout_takes_no_snapshot() {
    let repo = Repo::of::<Shell>();
    repo.begin(json!({"code": "echo c > c"}), "").wait().exits(0);
    assert!(repo.sandbox.records().iter().all(|record| record["type"] != "snapshot"));
    assert!(!repo.sandbox.has("run/artifact_store/snapshots"));
    repo.run("diff RUN").exits(2).says(&["has taken no snapshots"]);
}

#[test]
fn without_snapshots_agents_go_on_with_a_note_and_checkouts_are_refused() {
    type Spoil = fn(&mut Repo) -> &'static str;
    let with_git = |repo: &mut Repo, script: Option<&str>| {
        repo.sh("mkdir $BOX/bin; ln -s $(command -v sh) $BOX/bin/sh");
        if let Some(script) = script {
            repo.sh(&format!("printf '#!/bin/sh\n{script}\n' > $BOX/bin/git; chmod +x $BOX/bin/git"));
        }
        repo.env.push(("PATH".into(), repo.sandbox.path("bin").display().to_string()));
    };
    let no_repository: Spoil = |repo| {
        repo.sh("rm -rf .git");
        ""
    };
    let cases: [(Spoil, Option<Option<&str>>, &str); 4] = [
        (no_repository, None, "`git init`"),
        (|_| "--no-snapshots", None, "without `--no-snapshots`"),
        (|_| "", Some(None), "git is not on PATH; install git 2.39"),
        (|_| "", Some(Some("echo git version 2.34.1")), "this is git 2.34.1; install git 2.39"),
    ];
    for (spoil, git, fix) in cases {
        let (mut agents, mut items) = (Repo::of::<OneAgent>(), Repo::of::<Items>());
        let (option, _) = (spoil(&mut agents), spoil(&mut items));
        if let Some(script) = git {
            with_git(&mut agents, script);
            with_git(&mut items, script);
        }
        let replies = agents.replies(json!({"edit": [{"event": "DONE"}]}));
        let ran = agents.begin(json!({}), &format!("{option} {replies}")).wait().exits(3).says(&[fix]);
        assert_eq!(ran.stderr.matches("cannot be rewound").count(), 1);
        assert!(!agents.answer("YES", 0).stderr.contains("cannot be rewound"));
        items.begin(json!({"codes": []}), option).wait().exits(2).says(&[fix]);
        assert!(!items.sandbox.has("run"));
    }
}

#[test]
fn a_second_run_whose_agents_would_edit_the_same_directory_is_refused() {
    let repo = Repo::of::<OneAgent>();
    let replies = repo.replies(json!({"edit": [{"hang": true}]}));
    let _first = repo.begin(json!({}), &replies);
    test_support::eventually("the first run", || repo.sandbox.lines("run/log.jsonl").len() > 3);
    repo.sandbox.write("done.json", json!({"edit": [{"event": "DONE"}]}).to_string());
    let second = "run ../chart.json --no-wait --replies ../done.json";
    repo.run(second).exits(2).says(&["another run's agents are editing", "--checkout own"]);
    repo.run(&format!("{second} --work-dir tests")).exits(2).says(&["--checkout own"]);
    repo.run(&format!("{second} --checkout own")).exits(3);
    repo.run("stop RUN").exits(0);
    repo.run(second).exits(3);
}
