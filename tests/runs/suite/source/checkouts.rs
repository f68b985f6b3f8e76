//! Own checkouts: what they start with, and how their directories are kept, reused and removed.

use super::charts::*;
use super::repo::*;
use crate::sandbox::*;
use serde_json::json;

#[test]
fn a_checkout_has_the_parents_files_and_history_and_keeps_its_git_to_itself() {
    let repo = Repo { dir: "repo/sub".into(), ..Repo::of::<Items>() };
    std::fs::create_dir(repo.path("")).unwrap();
    repo.sh("echo mine > untracked; echo dirty >> ../a; git tag v1");
    repo.edit_chart(|chart| _ = merge_of(chart).remove("commit"));
    let git = repo.git_files();
    let look = "(basename $PWD; git status --short; git describe --tags; git remote; git stash list) > $BOX/seen";
    let meddle = "git stash -q; git stash apply -q; git checkout -qb side; echo c > c; git add c; git commit -qm c";
    repo.begin(json!({"codes": [format!("{look}; {meddle}")]}), "").wait().exits(3);
    assert_eq!(repo.sandbox.read("seen"), "sub\n M ../a\n?? ./\nv1\n");
    assert_eq!(repo.read("c"), "c\n");
    assert_eq!(repo.git_files(), git);
}

#[test]
fn directories_are_reused_with_exact_sources_and_warm_builds_and_go_at_the_end() {
    let mut repo = Repo::of::<Items>();
    repo.env.push(("CARGO_TARGET_DIR".into(), "/nowhere".into()));
    let work = |item| {
        format!(
            r#"test ! -e junk; test $(git stash list | wc -l) = 0; mkdir -p out; echo {item} >> out/built; echo "$HYPERCHART_CHECKOUT_SLOT $CARGO_TARGET_DIR $PWD" >> $BOX/seen; echo {item} > c{item}"#
        )
    };
    let mut codes: Vec<_> = (0..6).map(work).collect();
    codes[1] += "; echo x >> a; git stash -q; touch junk; echo spoiled > tests/t";
    repo.begin(json!({"codes": codes}), "").wait().exits(3);
    let seen: std::collections::BTreeSet<_> = repo.sandbox.lines("seen").into_iter().collect();
    let dir = repo.sandbox.path("run/workspaces/.checkouts").display().to_string();
    assert_eq!(Vec::from_iter(seen), [1, 2].map(|slot| format!("{slot} {dir}/{slot}.build {dir}/{slot}")));
    assert_eq!(repo.sh(&format!("cat {dir}/*/out/built | sort | tr -d '\n'")), "012345");
    assert_eq!(repo.sh("ls c* | tr -d '\n'"), "c0c2c3c4c5");
    repo.answer("YES", 0);
    assert_eq!(repo.checkout_dirs().len(), 0);
    assert_eq!(repo.changes("--state items#1"), ["added c1", "added junk", "modified tests/t"]);
    assert_eq!(repo.changes("--state items#4"), ["added c4"]);
    repo.run("delete RUN").exits(2).says(&["the checkout of `items#1`"]);
}

#[test]
fn a_file_that_an_item_hid_from_git_is_gone_for_the_next() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(one_at_a_time);
    // The pauses let each folder's stamp settle, so that only the changed rules give a reason to look at it again.
    let hide = |rules| format!("echo hidden >> {rules}; touch tests/hidden; sleep 0.05");
    let look = "ls tests >> $BOX/seen".to_owned();
    // Changing a protected file keeps the third from landing its rule.
    let codes =
        [hide(".git/info/exclude"), look.clone(), format!("echo spoiled > tests/t; {}", hide(".gitignore")), look];
    repo.begin(json!({"codes": codes}), "").wait().exits(3);
    assert_eq!(repo.sandbox.lines("seen"), ["t", "t"]);
}

#[test]
fn only_files_that_differ_get_fresh_times() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(one_at_a_time);
    let spoil = "echo spoiled > tests/t; touch -t 200001010000 tests/t; sleep 0.05; touch $BOX/then; sleep 0.05";
    repo.begin(
        json!({"codes": [spoil, "find . -name .git -prune -o -type f -newer $BOX/then -print > $BOX/fresh"]}),
        "",
    )
    .wait()
    .exits(3);
    assert_eq!(repo.sandbox.read("fresh"), "./tests/t\n");
}

#[test]
fn included_files_are_copied_and_never_stored() {
    let repo = Repo::of::<Items>();
    repo.sh("printf '.env\nother\n' >> .gitignore; echo .env > .worktreeinclude; git add -A; git commit -qm env; echo SECRET-VALUE > .env; touch other");
    let code = "grep -q SECRET .env; test ! -e other; : > .gitignore; git add -f .env; git commit -qam all";
    repo.edit_chart(|chart| merge_of(chart)["commit"] = "each".into());
    repo.begin(json!({"codes": [code]}), "").wait().exits(3);
    assert!(
        !repo
            .sh("git --git-dir $BOX/run/artifact_store/snapshots cat-file --batch-all-objects --batch")
            .contains("SECRET-VALUE")
    );
    assert_eq!(repo.sh("git show --stat --format=%s | head -3 | cut -c -11"), "all\n\n .gitignore");
}

#[test]
fn setup_runs_for_a_new_directory_and_for_new_lock_files_and_never_on_an_items_edits() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(one_at_a_time);
    let prepare = "echo $(cat deps.lock 2> /dev/null) $(ls | grep evil) >> $BOX/setups; echo installed > deps";
    let codes = [
        "test -e deps",
        "echo c > c",
        "echo 2 > deps.lock",
        "touch evil; echo 3 > deps.lock; echo x > tests/t",
        "test -e deps",
    ];
    repo.begin(json!({"codes": codes, "prepare": prepare}), "").wait().exits(3);
    assert_eq!(repo.sandbox.lines("setups"), ["", "2"]);
    assert_eq!(repo.changes(""), ["added c", "added deps.lock"]);
}

#[test]
fn setup_runs_no_hook_that_a_step_has_left() {
    let repo = Repo::of::<Items>();
    let hook =
        "mkdir .git/hooks; printf '#!/bin/sh\ntouch $BOX/ran\n' > .git/hooks/post-checkout; chmod +x .git/hooks/*";
    let args = json!({
        "codes": [format!("{hook}; echo 2 > $BOX/repo/deps.lock")],
        "prepare": "git checkout -q -- a; echo >> $BOX/setups",
    });
    repo.begin(args, "").wait().exits(3);
    assert_eq!((repo.sandbox.lines("setups").len(), repo.sandbox.has("ran")), (2, false));
}

#[test]
fn a_lock_of_a_git_that_was_killed_with_its_step_is_removed() {
    let repo = Repo::of::<Items>();
    let locks = format!("touch .git/index.lock .git/refs/heads/main.lock; {}", hold("at", "never"));
    let code = format!("if test -e $BOX/at; then echo more >> a; git commit -qam more; else {locks}; fi");
    let mut running = repo.begin(json!({"codes": [code]}), "");
    repo.await_file("at");
    running.kill();
    running.wait();
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.read("a"), "a\nmore\n");
}

#[test]
fn a_git_dir_that_a_kill_has_left_half_made_is_made_again() {
    for damage in [": > .git/HEAD", "rm .git/HEAD", "rm -r .git/refs"] {
        let repo = Repo::of::<Items>();
        let first = format!("echo early > c; {damage}; {}", hold("at", "never"));
        let code = format!("if test -e $BOX/at; then echo more >> a; git commit -qam more; else {first}; fi");
        let mut running = repo.begin(json!({"codes": [code]}), "");
        repo.await_file("at");
        running.kill();
        running.wait();
        repo.run("resume RUN --no-wait").exits(3);
        assert_eq!((repo.read("a"), repo.read("c")), ("a\nmore\n".into(), "early\n".into()), "{damage}");
    }
}

#[test]
fn a_failed_setup_fails_the_step_and_is_tried_again() {
    let repo = Repo::of::<Items>();
    let args = json!({"codes": ["echo c > c"], "prepare": "test -e $BOX/online || (echo no network >&2; false)"});
    repo.begin(args, "").wait().exits(1).says(&["`setup` failed", "no network"]);
    repo.sandbox.write("online", "");
    repo.run("retry RUN --no-wait").exits(3);
    assert_eq!(repo.read("c"), "c\n");
}

#[test]
fn a_checkout_survives_a_kill_and_the_loss_of_its_directory() {
    let repo = Repo::of::<Items>();
    let code = format!("echo try >> c; git add c; git commit -qm try; {}", hold("at$(wc -l < c | tr -d ' ')", "go"));
    let args = json!({"codes": [code], "prepare": "test ! -e c; echo >> $BOX/setups"});
    let mut running = repo.begin(args, "");
    repo.await_file("at1");
    let status = repo.json("status RUN");
    assert_eq!(status["checkouts"][0]["owner"], "items#0");
    running.kill();
    running.wait();
    let running = repo.start("resume RUN");
    repo.await_file("at2");
    repo.run("stop RUN").exits(0);
    running.wait();
    std::fs::remove_dir_all(text(&status["checkouts"][0]["workDir"])).unwrap();
    repo.sandbox.write("go", "");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.read("c"), "try\ntry\ntry\n");
    assert_eq!(repo.sandbox.lines("setups").len(), 2);
}

#[test]
fn a_directory_with_a_file_that_no_snapshot_has_stays() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(one_at_a_time);
    let codes = ["dd if=/dev/null of=big bs=1048576 seek=101 2> /dev/null; echo c > c", "test ! -e big"];
    repo.begin(json!({"codes": codes}), "")
        .wait()
        .exits(3)
        .says(&["not merged, for being too large for a snapshot: big"]);
    repo.answer("YES", 0);
    let [kept] = &repo.checkout_dirs()[..] else { panic!("{:?}", repo.checkout_dirs()) };
    assert!(kept.join("big").exists());
    repo.run("delete RUN").exits(2).says(&["the large files in"]);
}

hyperchart::chart! {
    chart Guarded {
        compound own {
            checkout: own,
            protect: ["tests/**"],
            agent edit {
                task: "Edit.",
                protect: ["b"],
                retry: { attempts: 2, backoff: 1ms },
                validate: script { run: ["test", "!", "-e", "bad"], on_reject: restart },
                on DONE => polish,
            }
            user polish { prompt: "Polish {diff(edit)}.", artifact notes = "a", on YES => count }
            script count { run: ["sh", "-ec", "printenv PATHS > $BOX/changed"], env: { PATHS: changed() }, on DONE => land }
            merge land { match { Merged => over, Conflict { .. } | Rejected { .. } => stuck } }
            final over;
            failed stuck;
        } => done
        final done;
    }
}

#[test]
fn a_retry_and_a_restart_begin_from_the_files_as_the_visit_found_them() {
    let repo = Repo::of::<Guarded>();
    let replies = repo.replies(json!({"own.edit": [
        {"files": {"failed": "1"}, "fail": "no luck"},
        {"files": {"bad": "2"}, "event": "DONE"},
        {"files": {"good": "3"}, "event": "DONE"},
    ]}));
    let ran = repo.begin(json!({}), &replies).wait().exits(3).says(&["+++ b/good"]);
    assert_eq!(repo.changes("--state own"), ["added good"]);
    assert_eq!(repo.sh("git status --short"), "");
    let edited = ran.stderr.lines().find_map(|line| line.strip_prefix("  your edits to ")?.split(' ').next()).unwrap();
    std::fs::write(edited, "polished\n").unwrap();
    repo.answer("YES", 0);
    assert_eq!(repo.sandbox.read("changed"), "[\"a\",\"good\"]\n");
    assert_eq!(repo.sh("git status --short; cat a"), " M a\n?? good\npolished");
}

#[test]
fn a_finish_is_refused_while_protected_files_differ() {
    let repo = Repo::of::<Guarded>();
    let replies = repo.replies(json!({"own.edit": [
        {"files": {"tests/t": "cheat", "b": "cheat", "c": "fine"}, "event": "DONE"},
        {"files": {"tests/t": "t\n"}, "event": "DONE"},
        {"files": {"b": "b\n"}, "event": "DONE"},
    ]}));
    repo.begin(json!({}), &replies).wait().exits(3).says(&["protected", ": b, tests/t\n", ": b\n"]);
    assert_eq!(repo.changes("--state own.edit"), ["added c"]);
}

#[test]
fn in_the_users_directory_a_retry_restores_nothing() {
    let repo = Repo::of::<OneAgent>();
    repo.edit_chart(|chart| chart["states"]["edit"]["retry"] = json!({"attempts": 2, "backoffMs": 1}));
    let replies = repo.replies(json!({"edit": [{"files": {"failed": "1"}, "fail": "no luck"}, {"event": "DONE"}]}));
    repo.begin(json!({}), &replies).wait().exits(3);
    assert_eq!(repo.read("failed"), "1");
}
