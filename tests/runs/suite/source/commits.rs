//! What a merge commits, and as whom.

use super::charts::*;
use super::repo::*;
use serde_json::json;

fn keeping_commits() -> Repo {
    let repo = Repo::of::<Items>();
    repo.edit_chart(|chart| merge_of(chart)["commit"] = "each".into());
    repo
}

#[test]
fn with_no_commit_the_changes_arrive_uncommitted() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(|chart| _ = merge_of(chart).remove("commit"));
    let git = repo.git_files();
    repo.begin(json!({"codes": ["echo more >> a; git commit -qam more", "rm b"]}), "").wait().exits(3);
    assert_eq!(repo.git_files(), git);
    assert_eq!(repo.sh("git status --short"), " M a\n D b");
}

#[test]
fn a_persons_uncommitted_work_is_never_committed() {
    for commit in ["one", "each"] {
        let repo = if commit == "each" { keeping_commits() } else { Repo::of::<Items>() };
        repo.sh("sed -i.bak s/9/mine/ list; rm list.bak; echo staged > b; git add b; echo mine > untracked; echo mine > mixed");
        let code =
            "sed -i.bak s/1/one/ list; rm list.bak; echo more >> mixed; echo c > c; git add -A; git commit -qm all";
        repo.begin(json!({"codes": [code]}), "").wait().exits(3).says(&["left uncommitted", ": mixed"]);
        assert_eq!(repo.sh("git show --format= -U0 | grep '^[+-][^+-]'"), "+c\n-1\n+one", "{commit}");
        assert_eq!(
            repo.sh("git status --short; cat mixed; grep e list"),
            "M  b\n M list\n?? mixed\n?? untracked\nmine\nmore\none\nmine"
        );
    }
}

#[test]
fn each_commit_is_kept_with_its_author_and_the_rest_arrives_uncommitted() {
    let repo = keeping_commits();
    let commits = "echo 1 > c; git add c; git commit -qm one --author 'Agent <agent@example.com>'; echo 2 > c; git commit -qam two; echo loose > d";
    let person = "cd $BOX/repo; echo mine > b; git commit -qam mine";
    repo.begin(json!({"codes": [format!("{commits}; {person}")]}), "").wait().exits(3);
    assert_eq!(
        repo.sh("git fsck 2>&1; git log --format='%s %an %cn'; git status --short"),
        "two Dev Dev\none Agent Dev\nmine Dev Dev\nfirst Dev Dev\n?? d"
    );
}

#[test]
fn commits_use_the_users_filters_line_ends_and_signing_and_run_no_hook() {
    for repo in [Repo::of::<Items>(), keeping_commits()] {
        repo.sh(r"printf '* text=auto\n*.up filter=up\n' > .gitattributes; git add -A; git commit -qm attributes");
        repo.sh(
            "git config filter.up.clean 'tr a-z A-Z'; git config commit.gpgsign true; git config gpg.program $BOX/sign",
        );
        let sign = r"#!/bin/sh\ncat > /dev/null; echo >&2; echo '[GNUPG:] SIG_CREATED ' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nx\\n-----END PGP SIGNATURE-----\\n'\n";
        repo.sh(&format!("printf \"{sign}\" > $BOX/sign; printf '#!/bin/sh\nexit 1\n' > .git/hooks/pre-commit; chmod +x $BOX/sign .git/hooks/pre-commit"));
        repo.begin(json!({"codes": [r"echo low > f.up; printf 'x\r\n' > dos; git add -A; git commit -qm both"]}), "")
            .wait()
            .exits(3);
        assert_eq!(repo.sh("git show HEAD:dos HEAD:f.up; git cat-file commit HEAD | grep -c gpgsig; git status --short 2> /dev/null"), "x\nLOW\n1");
        assert_eq!([repo.read("f.up"), repo.read("dos")], ["low\n", "x\r\n"]);
    }
}

#[test]
fn a_repository_with_no_commit_and_no_name_gets_its_first() {
    let repo = Repo::bare::<Items>();
    repo.sandbox.write("gitconfig", "[user]\nuseConfigOnly = true\n");
    repo.sh("git init -q");
    repo.begin(json!({"codes": ["echo c > c; git add c; git commit -qm mine", "echo d > d"]}), "")
        .wait()
        .exits(3)
        .says(&["no `user.name`"]);
    assert_eq!(repo.sh("git status --short; git log --format=%an"), "Hyperchart\nHyperchart");
}

#[test]
fn in_the_middle_of_a_rebase_the_changes_arrive_uncommitted() {
    let repo = Repo::of::<Items>();
    repo.sh("git checkout -qb side; echo side > a; git commit -qam side; git checkout -q main; echo main > a; git commit -qam main");
    repo.sh("git rebase side > /dev/null 2>&1 || true");
    let git = repo.git_files();
    repo.begin(json!({"codes": ["echo c > c"]}), "").wait().exits(3).says(&["a rebase is under way"]);
    assert_eq!((repo.git_files(), repo.read("c")), (git, "c\n".into()));
}

#[test]
fn commits_land_in_shallow_sparse_and_linked_checkouts() {
    for make in [
        "clone -q --depth 1 file://$BOX/origin repo",
        "clone -q --sparse origin repo",
        "-C origin worktree add -q ../repo -b side",
    ] {
        let repo = keeping_commits();
        repo.sh(&format!("git commit -q --allow-empty -m second; cd ..; mv repo origin; git {make}"));
        repo.begin(json!({"codes": ["echo more >> a; git add -A; git commit -qm more", "echo c > c; git add c; git commit -qm c"]}), "").wait().exits(3);
        assert_eq!(
            repo.sh("git status --short; git fsck --no-dangling 2>&1; git diff --name-only HEAD~2"),
            "a\nc",
            "{make}"
        );
    }
}

#[test]
fn changes_in_a_submodule_arrive_there_uncommitted() {
    let repo = Repo::of::<Items>();
    repo.sh("git clone -q . $BOX/lib; git submodule -q add $BOX/lib lib; git commit -qm lib");
    repo.begin(json!({"codes": ["echo more >> lib/a; echo more >> a"]}), "")
        .wait()
        .exits(3)
        .says(&["in a submodule", "lib/a"]);
    assert_eq!(repo.sh("git show --format= --name-only; git -C lib status --short"), "a\n M a");
}

#[test]
fn a_locked_index_stops_the_run_before_anything_lands() {
    let repo = Repo::of::<Items>();
    repo.sh("touch .git/index.lock");
    repo.begin(json!({"codes": ["echo c > c"]}), "").wait().exits(130).says(&["index.lock"]);
    assert!(!repo.path("c").exists());
    repo.sh("rm .git/index.lock");
    repo.run("resume RUN --no-wait").exits(3);
    assert_eq!(repo.sh("git status --short; git log --format=%s"), "Land item 0\nfirst");
}
