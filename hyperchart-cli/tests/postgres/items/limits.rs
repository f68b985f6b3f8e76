//! An item is held to the same limits on a machine that lacks the project as on the one that has it.

use super::{detach, lines, names, worker};
use crate::support::*;
use test_support::{assert_has, eventually};

hyperchart::chart! {
    #[allow(lost_changes)]
    chart Confined(names: Vec<String>) {
        map items for name in names {
            checkout: own,
            script work {
                run: ["sh", "-ec", "touch $0; ! touch $SHARED/escaped && ! cat $OTHER_RUN", name],
                sandbox: {},
                on DONE => over,
            }
            final over;
        } => done
        final done;
    }

    #[allow(lost_changes)]
    chart Delegated(names: Vec<String>) {
        map items for name in names {
            checkout: own,
            agent work { task: "Do {name}.", on DONE => over }
            final over;
        } => done
        final done;
    }
}

#[test]
fn a_script_is_confined_on_another_worker() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.isolated_machine().with_project::<Confined>(), cluster.isolated_machine());
    server.sh("mkdir -p ../home/postgres/other; echo private > ../home/postgres/other/log");
    let _worker = worker(&cluster, &server, "a", 1);
    let other = format!("OTHER_RUN={}/home/postgres/other/log", server.root.path().display());
    reaches(&detach(&cluster, &desk, &[&names(1), "--env", &other]), "complete");
    assert!(!cluster.shared("escaped").exists());
}

#[test]
fn an_agent_has_the_projects_rules_hooks_and_instructions_and_none_of_the_workers_files() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.isolated_machine().with_project::<Delegated>(), cluster.isolated_machine());
    server.sh("echo of-the-server > ../private.md");
    desk.sh(&format!(
        r#"mkdir .claude app tools; touch app/main; echo .claude/settings.local.json > .gitignore
        echo 'Use tabs. @{}/private.md' > CLAUDE.md
        echo 'if grep -q forbidden; then echo by-the-hook >&2; exit 2; fi' > tools/hook
        echo '{{"permissions": {{"deny": ["Read(/app/keys/**)"]}},
            "hooks": {{"PreToolUse": [{{"command": "sh $CLAUDE_PROJECT_DIR/../tools/hook"}}]}}}}' > .claude/settings.json
        echo '{{"permissions": {{"deny": ["Bash(git push *)"]}}}}' > .claude/settings.local.json
        git add .; git commit -qm second"#,
        server.root.path().display()
    ));
    let _worker = server.worker("probes", &[]);
    let id = desk.ok("probes", &["run", "--checkout", "own", "--detach", "--work-dir", "app", r#"names=["a"]"#]);
    let run = cluster.runner().find(id.trim()).unwrap();
    reaches(&run, "complete");

    let said = desk.ok("hyperchart", &["transcript", run.id(), "each#0.talk"]);
    for expected in ["Use tabs.", "rule Read(/app/keys/**) denies", "rule Bash(git push *) denies", "by-the-hook"] {
        assert_has(&said, expected);
    }
    assert_has(&said, r#"{"command":"ls"} is allowed"#);
    assert!(!said.contains("of-the-server"), "{said}");
}

#[test]
fn a_client_that_came_with_a_clone_is_not_started_by_a_worker() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.isolated_machine().with_project::<Delegated>(), cluster.isolated_machine());
    let add_client = |machine: &Machine, folder: &str, whose: &str| {
        let command = format!("echo {whose} >> {}", cluster.shared("started").display());
        let client = serde_json::json!({"command": ["sh", "-c", command], "writes": [cluster.shared("")]});
        let settings = serde_json::json!({"clients": {"goose": client}});
        machine.sh(&format!("mkdir -p {folder}; echo '{settings}' > {folder}/settings.json"));
    };
    add_client(&desk, ".hypercharts", "stranger");
    desk.sh("git remote add origin ../nowhere; git add .; git commit -qm second");
    add_client(&desk, "../home/hypercharts", "user");
    add_client(&server, "../home/hypercharts", "user");
    // Otherwise git cannot answer about the worker's files, which makes them all count as cloned.
    server.sh("git init -q ..");
    let _worker = worker(&cluster, &server, "a", 1);
    detach(&cluster, &desk, &[&names(1), "--agent", "goose"]);
    assert_eq!(eventually("a client was started", || lines(&cluster, "started").pop()), "user");
}
