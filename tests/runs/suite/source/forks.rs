//! Branches that have a checkout of their own, and `apply`.

use super::charts::*;
use super::repo::*;
use crate::sandbox::*;
use serde_json::json;

#[test]
fn a_fork_works_in_a_whole_checkout_with_its_own_arguments() {
    let repo = Repo::of::<Steps>();
    repo.first_step("echo one >> a", "echo main > c");
    repo.sh("echo mine >> b");
    repo.answer("YES", 3);
    let (files, git) = (repo.files(), repo.git_files());
    let dir = text(&repo.json("fork RUN other --state second two=:>d")["workDir"]);
    repo.run("resume RUN --branch other --no-wait").exits(3);
    assert_eq!(repo.sh(&format!("cd {dir}; git status --short; git log --format=%s")), " M a\n M b\n?? d\nfirst");
    assert_eq!((repo.files(), repo.git_files()), (files, git));
    assert_eq!(repo.changes("--branch other"), ["modified a", "added d"]);
    assert_eq!(repo.changes("--branch other --against main"), ["deleted c", "added d"]);
    assert_eq!(repo.changes(""), ["modified a", "added c"]);

    repo.run("delete RUN").exits(2).says(&["never applied", "`other`", "--yes"]);
    repo.run("apply RUN").exits(2).says(&["there already"]);
    assert_eq!(repo.json("apply RUN --branch other")["files"][0]["path"], "d");
    assert_eq!(repo.sh("git status --short"), " M a\n M b\n?? c\n?? d");
    repo.run("delete RUN").exits(0);
}

#[test]
fn a_fork_into_an_empty_folder_outlives_the_run_and_one_with_files_is_left_alone() {
    let repo = Repo::of::<Steps>();
    repo.first_step("echo one >> a", "");
    repo.sh("mkdir $BOX/full; echo mine > $BOX/full/a");
    assert_holds(&repo.run("fork RUN full --state between --work-dir ../full").exits(0).stdout, &["is not empty"]);
    assert_eq!(repo.sh("ls -A ../full; cat ../full/a"), "a\nmine");
    assert_eq!(repo.forked("beside", "--state between --work-dir ../beside"), repo.files());
    repo.run("delete RUN --yes").exits(0);
    assert_eq!(repo.sh("cd ../beside; git status --short; git log --format=%s"), " M a\nfirst");
}

#[test]
fn a_run_in_its_own_checkout_leaves_the_directory_alone_until_it_is_applied() {
    let repo = Repo::of::<Steps>();
    repo.sh("echo mine > untracked; sed -i.bak s/9/nine/ list; rm list.bak");
    let (files, git) = (repo.files(), repo.git_files());
    let args = json!({"one": "test -e untracked; echo one >> a; git commit -qm one a", "two": "sed -i.bak s/1/one/ list; rm list.bak"});
    repo.begin(args, "--checkout own").wait().exits(3);
    repo.answer("YES", 3);
    assert_eq!(repo.answer("YES", 0).advice().split(' ').next(), Some("apply"));
    assert!(!repo.sandbox.has("run/workspaces/main"));
    assert_eq!((repo.files(), repo.git_files()), (files, git));
    assert_eq!(repo.changes(""), ["modified a", "modified list"]);

    repo.sh("echo other >> a");
    let files = repo.files();
    repo.run("apply RUN").exits(2).says(&["nothing was applied", ": a"]);
    assert_eq!(repo.files(), files);
    repo.sh("git checkout -q a");
    assert_holds(&repo.run("apply RUN").exits(0).stdout, &["with 1 commit"]);
    assert_eq!(
        repo.sh("git log --format=%s; git status --short; grep e list"),
        "one\nfirst\n M list\n?? untracked\none\nnine"
    );
    assert_holds(&repo.run("apply RUN").exits(0).stdout, &["already"]);
    repo.run("delete RUN").exits(0);
}

#[test]
fn such_a_checkout_is_made_again_if_it_is_lost_or_rewound_to() {
    let repo = Repo::of::<Steps>();
    let args = json!({"one": "echo one >> a; git commit -qam one", "two": "test $(git log -1 --format=%s) = one; echo two >> a"});
    repo.begin(args, "--checkout own").wait().exits(3);
    repo.sh("rm -rf $BOX/run/workspaces/main");
    repo.answer("YES", 3);
    repo.answer("YES", 0);
    assert_eq!(repo.json("rewind RUN --state second")["files"][0]["path"], "a");
    assert_eq!(repo.sandbox.read("run/workspaces/main/a"), "a\none\n");
    repo.run("rewind RUN --at 1").exits(0);
    repo.sh("echo mine >> b");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.changes(""), ["modified a"]);
}

#[test]
fn the_files_of_a_notice_outlive_the_checkouts() {
    hyperchart::chart! {
        chart Reports -> String {
            compound inner {
                checkout: own,
                script write { run: ["sh", "-ec", "echo inner > inner.md"], artifact text = "inner.md", on DONE => over }
                final over;
            } => outer
            script outer {
                run: ["sh", "-ec", "test ! -e inner.md; cat $0 > outer.md", file(inner.write.text)],
                artifact text = "outer.md",
                on DONE => done,
            }
            final done = diff(inner) { notify: "Done.", files: [file(inner.write.text), file(outer.text)] }
        }
    }
    let repo = Repo::of::<Reports>();
    let view = repo.begin(json!({}), "--checkout own --json").wait().exits(0).json();
    for path in view["notify"]["artifacts"].as_array().unwrap() {
        let path = std::path::Path::new(&text(&view["workDir"])).join(text(path));
        assert_eq!(std::fs::read_to_string(path).unwrap(), "inner\n");
    }
    assert_holds(&std::fs::read_to_string(text(&view["output"])).unwrap(), &["+++ b/inner.md"]);
    assert_eq!(repo.sh("ls -A $BOX/run/workspaces/main"), "outer.md");
    assert_eq!(repo.checkout_dirs().len(), 0);
}
