//! The items of one run, on workers that cannot see each other's files.

mod limits;
mod outages;

use crate::support::*;
use hyperchart::Value;
use hyperchart_runner::Run;
use std::collections::BTreeSet;
use test_support::eventually;

hyperchart::chart! {
    chart Backlog(names: Vec<String>, one: String, two: String = "true", prepare: String = "true", width: u32 = 200) {
        map items for name in names {
            concurrency: width,
            checkout: own,
            setup: ["sh", "-ec", prepare],
            script first { run: ["sh", "-ec", one, name], on DONE => second }
            script second { run: ["sh", "-ec", two, name, diff()], on DONE => land }
            merge land { commit: "Add {name}", match { Merged => landed, Conflict { .. } => mend } }
            script mend { run: ["sed", "-i", "/^[<=>|]/d", "list"], on DONE => land }
            final landed;
        } => done
        final done;
    }

    /// Its artifact is a file that git ignores, and that no later state names.
    chart Planned(names: Vec<String>) {
        parallel both {
            compound planning {
                map items for name in names {
                    checkout: own,
                    script draft { run: ["sh", "-ec", "echo draft > plan"], artifact plan = "plan", on DONE => ask }
                    user ask { prompt: "Go on with {name}?", artifact plan = "plan", on YES => follow }
                    script follow { run: ["cp", "plan", name], on DONE => land }
                    merge land {
                        validate: script { run: ["cmp", "plan", name] },
                        match { Merged => landed, Conflict { .. } => lost, Rejected { .. } => lost }
                    }
                    final landed;
                    failed lost;
                } => planned
                final planned;
            }
            // Keeps the run with one writer, so that the item's worker still has its directory after the gate.
            compound busy {
                script hold { run: ["sh", "-c", "until [ -e $SHARED/go ]; do sleep 0.1; done"], on DONE => held }
                final held;
            }
        } => done
        final done;
    }

    chart Contest(code: String, names: Vec<String> = ["quick", "slow"]) {
        race tries for name in names {
            checkout: own,
            script attempt { run: ["sh", "-ec", code, name], on DONE => land }
            merge land { match { Merged => won, Conflict { .. } => lost } }
            final won;
            failed lost;
        } => done
        final done;
    }

    chart Hurried(code: String, names: Vec<String> = ["a"]) {
        map items for name in names {
            checkout: own,
            script slow { run: ["sh", "-ec", code], after 6s => late, on DONE => over }
            script late { run: ["sh", "-ec", "test ! -e $LOCK || flock -n $LOCK test -e begun"], on DONE => over }
            final over;
        } => done
        final done;
    }
}

fn names(count: usize) -> String {
    format!("names={}", (0..count).map(|number| Value::from(format!("n{number:03}"))).collect::<Value>())
}

fn detach(cluster: &Cluster, desk: &Machine, args: &[&str]) -> Run {
    let id = desk.ok("hyperchart", &[&["run", "../chart.json", "--checkout", "own", "--detach"], args].concat());
    cluster.runner().find(id.trim()).unwrap()
}

/// A worker whose steps know it by `$WORKER`, and can reach the test at `$SHARED`.
fn worker(cluster: &Cluster, machine: &Machine, name: &str, slots: u32) -> Process {
    let mut command = machine.command("hyperchart", &["worker", "--slots", &slots.to_string()]);
    command.env("WORKER", name).env("SHARED", cluster.shared(""));
    let worker = machine.spawn(command);
    worker.says("waiting for runs");
    worker
}

fn lines(cluster: &Cluster, file: &str) -> Vec<String> {
    read(cluster.shared(file)).lines().map(String::from).collect()
}

fn go(cluster: &Cluster) {
    std::fs::write(cluster.shared("go"), "").unwrap();
}

const AWAIT_GO: &str = "until [ -e $SHARED/go ]; do sleep 0.1; done";

#[test]
fn items_fill_each_workers_slots_stay_with_it_and_land_once() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    desk.sh("echo build > .gitignore; echo start > list; git add .; git commit -qm second");
    let machines = [(); 2].map(|()| cluster.isolated_machine());
    let _workers = [worker(&cluster, &machines[0], "a", 1), worker(&cluster, &machines[1], "b", 2)];
    let one = format!(
        "one=echo $WORKER $HYPERCHART_CHECKOUT_SLOT $GIVEN >> $SHARED/began; {AWAIT_GO}
        echo $0 > build; echo $0 > $0; echo $0 >> list"
    );
    // The ignored file is there only on the machine of the first step.
    let two = "two=test $(cat build) = $0; grep -q \"^+$0\" $1";
    let run = detach(&cluster, &desk, &[&names(5), &one, two, "--env", "GIVEN=given"]);

    eventually("every slot was taken", || lines(&cluster, "began").len() == 3);
    let status = eventually("the others waited", || {
        Some(desk.ok("hyperchart", &["status", run.id()])).filter(|it| it.matches("waits for a worker").count() == 2)
    });
    assert_eq!(status.matches(" works on ").count(), 3, "{status}");
    let began = lines(&cluster, "began");
    let column = |at| began.iter().map(|line| line.split(' ').nth(at).unwrap()).collect::<Vec<_>>();
    assert_eq!(column(0).iter().filter(|name| **name == "b").count(), 2, "{began:?}");
    assert_eq!((BTreeSet::from_iter(column(1)).len(), column(2)), (3, vec!["given"; 3]));

    go(&cluster);
    reaches(&run, "complete");
    assert_eq!(lines(&cluster, "began").len(), 5);
    assert!(log_of(&run).contains("CONFLICT"));
    desk.ok("hyperchart", &["apply", run.id()]);
    assert_eq!(desk.sh("sort -u list; cat n0*"), "n000\nn001\nn002\nn003\nn004\nstart\nn000\nn001\nn002\nn003\nn004\n");
    assert_eq!(desk.sh("git log --format=%s | grep -c Add; git status --short"), "5\n");
    eventually("the items were forgotten", || {
        cluster.sql("select (select count(*) from items) + (select count(*) from item_messages)") == "0"
    });
}

#[test]
fn a_workers_checkout_stays_warm_between_items_and_runs() {
    let cluster = Cluster::pooled("");
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    desk.sh("echo build > .gitignore; echo kept > kept; git add .; git commit -qm second");
    let (owner, server) = (cluster.isolated_machine(), cluster.isolated_machine());
    // The first takes every run, and the second has only items.
    let _owner = worker(&cluster, &owner, "owner", 0);
    let one = "one=echo $0 >> build; echo $(cat build; ls -i kept; ls) >> $SHARED/found; touch $0";
    let start = || {
        let run = detach(&cluster, &desk, &[&names(2), one, "width=1", "prepare=echo $WORKER >> $SHARED/prepared"]);
        reaches(&run, "running");
        run
    };
    let first = start();
    let _server = worker(&cluster, &server, "server", 1);
    reaches(&first, "complete");
    reaches(&start(), "complete");

    let found = lines(&cluster, "found");
    let inode = found[0].split(' ').nth(1).unwrap();
    assert_eq!(found[1], format!("n000 n001 {inode} kept build kept n000"));
    assert_eq!(found[2], format!("n000 n001 n000 {inode} kept build kept"));
    // Merges prepare a directory of their own, on the run's worker.
    assert!(lines(&cluster, "prepared").iter().filter(|name| *name == "server").count() <= 2);
}

#[test]
fn an_item_whose_ignored_files_could_not_follow_it_stays_with_its_run() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    desk.sh("echo .env > .gitignore; echo .env > .worktreeinclude; echo key > .env; git add .; git commit -qm second");
    let _worker = worker(&cluster, &desk, "desk", 0);
    reaches(&detach(&cluster, &desk, &[&names(2), "one=grep -q key .env; touch $0"]), "complete");
}

#[test]
fn a_deadline_ends_an_items_step_before_the_next_begins_with_its_edits() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Hurried>();
    let server = cluster.isolated_machine();
    let _worker = worker(&cluster, &server, "a", 1);
    let lock = format!("LOCK={}", cluster.shared("lock").display());
    let run = detach(&cluster, &desk, &["code=touch begun; exec flock $LOCK sleep 600", "--env", &lock]);
    reaches(&run, "complete");
    assert!(log_of(&run).contains("items#0.late"));
}

#[test]
fn a_stop_ends_the_items_on_every_worker_and_a_leaving_worker_hands_its_own_back() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    let [owner, a, b] = [(); 3].map(|()| cluster.isolated_machine());
    let _owner = worker(&cluster, &owner, "owner", 0);
    let one = format!("one=echo $WORKER >> $0; echo $$ >> $SHARED/began; {AWAIT_GO}");
    let run = detach(&cluster, &desk, &[&names(1), &one]);
    reaches(&run, "running");
    let first = worker(&cluster, &a, "a", 1);
    let has_ended = first_process(&cluster.shared("began"));
    let _second = worker(&cluster, &b, "b", 1);
    first.terminate();
    assert!(has_ended());

    eventually("it began again", || lines(&cluster, "began").len() == 2);
    desk.ok("hyperchart", &["stop", run.id()]);
    let pid = rustix::process::Pid::from_raw(lines(&cluster, "began")[1].parse().unwrap()).unwrap();
    assert!(rustix::process::test_kill_process(pid).is_err());
    go(&cluster);
    desk.ok("hyperchart", &["resume", run.id(), "--detach"]);
    reaches(&run, "complete");
    desk.ok("hyperchart", &["apply", run.id()]);
    assert_eq!(desk.sh("cat n000"), "a\nb\nb\n");
}

#[test]
fn agents_on_other_workers_are_shown_steered_and_held_to_one_budget() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    let machines = [(); 2].map(|()| cluster.isolated_machine());
    let _workers = machines.each_ref().map(|machine| machine.worker("chats", &["--slots", "1"]));
    let id =
        desk.ok("chats", &["run", "--checkout", "own", "--detach", "--budget-usd", "1.5", r#"names=["a","b","c"]"#]);
    let run = cluster.runner().find(id.trim()).unwrap();
    let live = || -> Vec<_> { run.progress().unwrap().live().map(|session| session.state.to_string()).collect() };
    let both = eventually("two agents were at work", || Some(live()).filter(|live| live.len() == 2));

    for state in &both {
        desk.ok("hyperchart", &["steer", run.id(), state, "hello"]);
        eventually("it was heard", || desk.ok("hyperchart", &["transcript", run.id(), state]).contains("heard hello"));
    }
    reaches(&run, "stopped");
    let status = desk.ok("hyperchart", &["status", run.id()]);
    assert!(status.contains("$2.0000 of its budget"), "{status}");
    assert!(live().is_empty());
}

#[test]
fn an_items_ignored_artifact_follows_it_to_a_gate_and_back_with_the_persons_edits() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Planned>();
    desk.sh("echo plan > .gitignore; git add .; git commit -qm second");
    let server = cluster.isolated_machine();
    let _worker = worker(&cluster, &server, "a", 2);
    let run = detach(&cluster, &desk, &[&names(1)]);

    eventually("it asked", || !run.summary().gates.is_empty());
    let plan = eventually("the gate had the draft", || {
        let status = server.json(&["status", run.id()]);
        let plan = format!("{}/plan", status.get("checkouts")?.as_array()?.first()?.get("workDir")?.to_text());
        (read(&plan) == "draft\n").then_some(plan)
    });
    std::fs::write(plan, "edited\n").unwrap();
    desk.ok("hyperchart", &["respond", run.id(), "YES"]);
    eventually("it landed", || log_of(&run).contains("MERGED"));
    go(&cluster);
    reaches(&run, "complete");
    desk.ok("hyperchart", &["apply", run.id()]);
    assert_eq!(desk.sh("cat n000"), "edited\n");
}

#[test]
fn a_race_on_two_workers_lands_its_winner_and_ends_the_other() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Contest>();
    let machines = [(); 2].map(|()| cluster.isolated_machine());
    let _workers = machines.each_ref().map(|machine| worker(&cluster, machine, "any", 1));
    let code = format!("code=touch $0; [ $0 = quick ] || {{ echo $$ > $SHARED/slow; exec sleep 600; }}; {AWAIT_GO}");
    let run = detach(&cluster, &desk, &[&code]);
    let has_ended = first_process(&cluster.shared("slow"));
    go(&cluster);
    eventually("it was over", || standing(&run) == "complete" && !run.store().is_locked().unwrap());
    assert!(has_ended());
    desk.ok("hyperchart", &["apply", run.id()]);
    assert_eq!(desk.sh("ls"), "quick\n");
}

#[test]
fn an_item_leaves_a_worker_that_has_only_the_old_revision_of_its_chart() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.isolated_machine().with_project::<Backlog>(), cluster.isolated_machine());
    let _old = server.worker("chats", &[]);
    let id = desk.ok("chats", &["run", "--checkout", "own", "--detach", r#"names=["a"]"#]);
    let run = cluster.runner().find(id.trim()).unwrap();
    eventually("the agent was at work", || run.progress().unwrap().live().count() == 1);
    desk.ok("hyperchart", &["stop", run.id()]);

    desk.ok("polite-chats", &["resume", run.id(), "--detach"]);
    let new = server.worker("polite-chats", &[]);
    let place = || cluster.sql("select place from items where lease is not null");
    eventually("the new worker had the item", || place().ends_with(&format!(":{}", new.child.id())));
}

#[test]
fn a_worker_that_cannot_fetch_the_source_says_why_and_is_asked_again() {
    let cluster = Cluster::new();
    let desk = cluster.isolated_machine().with_project::<Backlog>();
    let (owner, server) = (cluster.isolated_machine(), cluster.isolated_machine());
    let _owner = worker(&cluster, &owner, "owner", 0);
    let run = detach(&cluster, &desk, &[&names(1), "one=touch $0"]);
    eventually("the item waited", || cluster.sql("select count(job) from items") == "1");

    cluster.sql("alter table objects rename to mislaid");
    let _server = worker(&cluster, &server, "server", 1);
    eventually("it said why", || desk.ok("hyperchart", &["status", run.id()]).contains("cannot do the run's items"));
    cluster.sql("alter table mislaid rename to objects");
    reaches(&run, "complete");
}
