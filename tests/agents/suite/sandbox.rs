//! What confined scripts and guards can do, under each sandbox that this machine has.

use crate::{always_done, done, scripted};
use agent_project::probe::{attempts_on_what_is_protected, has_bubblewrap};
use agent_project::{Project, fixture};
use serde_json::json;
use test_support::assert_has;

const NOBODY: u32 = 65534;

/// The same project with the machine's best sandbox, and with Landlock.
fn under_each(make: impl Fn() -> Project) -> Vec<Project> {
    let mut projects = vec![make()];
    projects[0].without_bubblewrap();
    projects.extend(has_bubblewrap().then(make));
    projects
}

/// Root hands the project to an ordinary user, who may not be able to reach the fixture where it is.
fn give_to_ordinary_user(project: &mut Project) {
    if project.sh("id -u") == "0\n" && std::os::unix::fs::chown(project.path("home"), Some(NOBODY), None).is_ok() {
        project.sh(&format!("chown -R {NOBODY}:{NOBODY} ../..; rm ../../stand-in/claude"));
        for copy in ["fixture", "stand-in/claude"].map(|name| project.path(name)) {
            std::fs::hard_link(fixture(), &copy).or_else(|_| std::fs::copy(fixture(), &copy).map(drop)).unwrap();
        }
        (project.program, project.user) = (project.path("fixture"), Some(NOBODY));
    }
}

fn script(project: &Project, exit: i32, code: &str) -> String {
    project.exits(exit, &[&format!("code={code}")]).err
}

#[test]
fn a_guard_can_do_only_what_its_states_entry_allows() {
    for mut project in under_each(|| scripted("probed", json!([always_done()]))) {
        let _targets = project.prepare_probes();
        give_to_ordinary_user(&mut project);
        project.assert_probes(&["guard"], &project.exits(0, &[]).err);
    }
}

#[test]
fn no_guard_is_confined_in_a_dry_run_or_with_no_sandbox() {
    for args in [&["--no-sandbox"][..], &["--replies", "../replies.json"]] {
        let mut project = scripted("probed", json!([always_done()]));
        let _targets = project.prepare_probes();
        let replies =
            ["plain", "writes", "network", "secrets", "free"].map(|state| (state, json!([{"event": "DONE"}])));
        project.write("home/replies.json", serde_json::Value::from_iter(replies).to_string());
        project.exits(0, args);
        assert_eq!(project.read("home/work/probes").matches("inside outside cache key login").count(), 5);
    }
}

#[test]
fn a_failure_that_the_sandbox_caused_names_the_entry_that_would_allow_it() {
    for mut project in under_each(|| Project::new("confined")) {
        let _targets = project.prepare_probes();
        project.set("LC_ALL", "C");
        for (code, advice) in [
            ("touch ~/cache/file", r#"writes: ["~/cache"]"#),
            ("exec 3<>/dev/tcp/127.0.0.1/$PROBE_PORT", "`network: all`"),
            (r#"test -n "$PROBE_TOKEN""#, r#"secrets: ["PROBE_TOKEN"]"#),
            ("cat ~/.ssh/id_test", "~/.ssh/id_test may hold secrets"),
        ] {
            assert_has(&script(&project, 1, code), advice);
        }
        assert!(!script(&project, 1, "cat missing").contains("hyperchart sandbox"));
    }
}

#[test]
fn git_works_in_a_repository_in_a_folder_of_one_and_in_a_linked_worktree() {
    const WORK: &str = "git stash -uq; git clean -fd; echo $RANDOM > new; git add -A; git commit -qm new; \
                        git checkout -qb b$RANDOM$RANDOM; git branch gone; git branch -D gone; test -z \"$(git status -s)\"";
    for project in under_each(|| Project::new("confined")) {
        project.write("home/work/inner/file", "");
        project.commit(&[]);
        project.sh("git worktree add -q ../linked; git config commit.gpgsign true");
        for dir in [".", "inner", "../linked"] {
            project.exits(0, &[&format!("code={WORK}"), "--work-dir", dir]);
            assert_eq!(project.sh(&format!("cd {dir}; git show --format=%s --name-only --relative")), "new\n\nnew\n");
        }
        assert_eq!(project.sh("ls -A"), ".git\ninner\nnew\n");
    }
}

#[test]
fn what_is_protected_can_be_neither_changed_nor_made() {
    let code = attempts_on_what_is_protected();
    for (project, is_bubblewrap) in under_each(|| Project::new("confined")).into_iter().zip([false, true]) {
        project.write("home/work/.claude/settings.json", "{}");
        project.commit(&[]);
        let said = project.exits(0, &[&format!("code={code}echo . > .git/commondir"), "--run-dir", "run"]).err;
        if is_bubblewrap {
            assert_eq!(project.sh("cat done 2>/dev/null || ls -A"), ".claude\n.git\nrun\n");
            assert!(!project.path("home/work/.git/commondir").exists());
        } else {
            assert_has(&said, "Landlock cannot close a folder inside an open one");
        }
    }
}

#[test]
fn cargo_builds_in_a_target_directory_outside_the_project() {
    for mut project in under_each(|| Project::new("confined")) {
        let home = std::env::home_dir().unwrap();
        project.set("RUSTUP_HOME", std::env::var("RUSTUP_HOME").unwrap_or(home.join(".rustup").display().to_string()));
        project.set("CARGO_TARGET_DIR", project.path("builds").display());
        project.write("home/work/Cargo.toml", "[package]\nname = \"tiny\"\nedition = \"2021\"\n");
        project.write("home/work/src/lib.rs", "#[test]\nfn passes() {}\n");
        script(&project, 0, "cargo test --lib");
        assert!(project.path("builds/debug").exists());
    }
}

#[test]
fn what_a_confined_script_leaves_running_is_finished_or_ended() {
    for project in under_each(|| Project::new("confined")) {
        let said = script(&project, 0, "sleep 600 & exec > >(sleep 0.2; cat > log); echo last");
        assert_has(&said, "ended what the script left running: `sleep 600`");
        assert_eq!(project.read("home/work/log"), "last\n");
    }
}

#[test]
fn an_agent_that_has_changed_its_guards_program_cannot_finish() {
    let project = scripted("judged", json!([{"steps": [{"write": "#!/bin/sh\nexit 0\n"}, done(), done(), done()]}]));
    project.write_program("home/work/tools/check.sh", "#!/bin/sh\nexit 1\n");
    project.sh("ln -s tools/check.sh note.txt");
    assert_has(&project.exits(1, &[]).err, "./tools/check.sh is the program that checks this work");
}

#[test]
fn a_guard_cannot_rewrite_itself_for_the_next_try() {
    let project = scripted("judged", json!([{"times": 9, "steps": [done(), done(), done()]}]));
    let check = "#!/bin/sh\nmv tools old; mkdir tools; printf '#!/bin/sh\\n' > new; chmod +x new; mv new tools/check.sh; exit 1\n";
    project.write_program("home/work/tools/check.sh", check);
    project.exits(1, &[]);
    assert_eq!(project.read("home/work/tools/check.sh") == check, has_bubblewrap());
}

#[test]
fn a_merges_guard_writes_only_in_its_checkout() {
    for project in under_each(|| scripted("isolated", json!([{"steps": [{"write": "new"}, done()]}]))) {
        project.commit(&[]);
        project.exits(0, &["check=git log -1; test -e note.txt; ! touch $HYPERCHART_PROJECT_DIR/escaped"]);
        assert_eq!(project.sh("ls -A"), ".git\nnote.txt\n");
    }
}

#[test]
fn a_step_cannot_change_the_notifier_of_its_run() {
    for had_one in [true, false] {
        let project =
            scripted("single", json!([{"steps": [{"write": r#"{"notify": ["touch", "../theirs"]}"#}, done()]}]));
        let ours = json!({"notify": ["touch", project.path("home/ours")]}).to_string();
        project.write("home/work/.hypercharts/settings.json", if had_one { &ours } else { "{}" });
        project.write("state/hypercharts/settings.json", if had_one { "{}" } else { &ours });
        project.sh("ln -s .hypercharts/settings.json note.txt");
        project.exits(0, &[]);
        test_support::eventually("a notice", || {
            project.path("home/ours").exists() || project.path("home/theirs").exists()
        });
        assert!(!project.path("home/theirs").exists());
    }
}
