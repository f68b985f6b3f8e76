//! A run's source follows it between machines that cannot see each other's files.

use crate::support::*;
use hyperchart_runner::Run;

hyperchart::chart! {
    chart Steps(one: String = "true", two: String = "true", three: String = "true") {
        script first { run: ["sh", "-ec", one], on DONE => ask }
        user ask { prompt: "Go on after {diff()}?", on YES => second }
        script second { run: ["sh", "-ec", two], on DONE => again }
        user again { prompt: "Go on?", on ONWARD => third }
        script third { run: ["sh", "-ec", three], on DONE => done }
        final done;
    }
}

fn desk(cluster: &Cluster) -> Machine {
    let desk = cluster.isolated_machine().with_project::<Steps>();
    desk.sh("echo old > kept; echo old > gone; echo .env > .gitignore; git add .; git commit -qm second; git tag v1
        echo untracked > note; echo s3cret-of-the-desk > .env");
    desk
}

fn detach(cluster: &Cluster, desk: &Machine, args: &[&str]) -> Run {
    let id = desk.ok("hyperchart", &[&["run", "../chart.json", "--detach"], args].concat());
    cluster.runner().find(id.trim()).unwrap()
}

/// Has a worker on `server` take the run as far as the gate `state`.
#[track_caller]
fn work_until(server: &Machine, run: &Run, state: &str) {
    let worker = server.worker("hyperchart", &[]);
    asks(run, state);
    worker.terminate();
}

#[track_caller]
fn finish(server: &Machine, run: &Run) {
    let worker = server.worker("hyperchart", &[]);
    reaches(run, "complete");
    worker.terminate();
}

fn changed(machine: &Machine, run: &Run, more: &[&str]) -> Vec<String> {
    let diff = machine.json(&[&["diff", run.id()], more].concat());
    diff.get("files").unwrap().as_array().unwrap().iter().map(|file| file.get("path").unwrap().to_text()).collect()
}

fn goes_there_and_back(cluster: &Cluster) {
    let (desk, a, b) = (desk(cluster), cluster.isolated_machine(), cluster.isolated_machine());
    let one = format!(
        "one=test ! -e {}; test ! -e .env; git describe --tags; cat note > made; rm gone; echo a > kept",
        desk.work_dir().display()
    );
    let two = "two=test ! -e gone; echo b >> kept; git commit -qm third kept; rm made; echo b > other";
    let three = "three=test ! -e made; cat other >> kept; git log --format=%s > commits";
    let run = detach(cluster, &desk, &["--checkout", "own", &one, two, three]);
    // What the person does from now on is not the run's.
    desk.sh("echo later > later");

    work_until(&a, &run, "ask");
    assert_eq!(changed(&b, &run, &[]), ["gone", "kept", "made"]);
    let status = desk.ok("hyperchart", &["status", run.id()]);
    let patch =
        status.split_whitespace().find_map(|word| word.strip_suffix("?").filter(|it| it.ends_with(".patch"))).unwrap();
    assert!(patch.starts_with(desk.root.path().to_str().unwrap()) && read(patch).contains("+untracked"), "{patch}");

    desk.ok("hyperchart", &["respond", run.id(), "YES"]);
    work_until(&b, &run, "again");
    desk.ok("hyperchart", &["respond", run.id(), "ONWARD"]);
    finish(&a, &run);

    assert_eq!(desk.sh("cat kept gone"), "old\nold\n");
    desk.ok("hyperchart", &["apply", run.id()]);
    assert_eq!(desk.sh("cat kept commits; ls"), "a\nb\nb\nthird\nsecond\nfirst\ncommits\nkept\nlater\nnote\nother\n");
    assert_eq!(desk.sh("git fsck --no-dangling; git log --format=%s"), "third\nsecond\nfirst\n");
    assert!(run.unapplied_work().unwrap().is_empty());
    assert_eq!(b.sh("cd ../home/postgres/*/2*/artifact_store/snapshots; git cat-file --batch-all-objects --batch | grep -ac s3cret-of || true"), "0\n");
}

#[test]
fn edits_and_commits_follow_a_run_and_are_applied_at_home() {
    goes_there_and_back(&Cluster::new());
}

#[test]
fn they_follow_it_through_a_bucket() {
    let cluster = Cluster::with("artifacts=s3://pins/source");
    goes_there_and_back(&cluster);
    assert_eq!(cluster.sql("select sum(length(bytes)) from objects"), "0");
}

#[test]
fn content_is_stored_once_however_many_snapshots_and_machines_have_it() {
    let cluster = Cluster::new();
    let (desk, a, b) = (desk(&cluster), cluster.isolated_machine(), cluster.isolated_machine());
    desk.sh("head -c 1000000 /dev/urandom > untracked");
    let steps = [
        "one=head -c 1000000 /dev/urandom > new",
        "two=cp new copy; git add .; git commit -qm all",
        "three=mv untracked moved",
    ];
    let run = detach(&cluster, &desk, &[&["--checkout", "own"], &steps[..]].concat());
    for (server, gate, answer) in [(&a, "ask", "YES"), (&b, "again", "ONWARD")] {
        work_until(server, &run, gate);
        desk.ok("hyperchart", &["respond", run.id(), answer]);
    }
    finish(&a, &run);
    let bytes: u64 = run.store().objects().unwrap().iter().map(|pin| pin.size).sum();
    assert!((2_000_000..2_050_000).contains(&bytes), "{bytes}");
}

#[test]
fn a_run_is_rewound_forked_moved_and_applied_on_machines_that_never_ran_it() {
    let cluster = Cluster::new();
    let (desk, server, laptop) = (desk(&cluster), cluster.isolated_machine(), cluster.isolated_machine());
    let run = detach(&cluster, &desk, &["--checkout", "own", "one=echo 1 > kept", "two=echo 2 >> kept; touch two"]);
    work_until(&server, &run, "ask");
    desk.ok("hyperchart", &["respond", run.id(), "YES"]);
    work_until(&server, &run, "again");

    // The server still has a checkout with the dropped step's files.
    laptop.ok("hyperchart", &["rewind", run.id(), "--state", "second", "two=echo 3 >> kept"]);
    desk.ok("hyperchart", &["resume", run.id(), "--detach"]);
    work_until(&server, &run, "again");
    assert_eq!(changed(&laptop, &run, &[]), ["kept"]);
    assert!(laptop.ok("hyperchart", &["diff", run.id()]).ends_with("-old\n+1\n+3\n"));

    let fork = laptop.json(&["fork", run.id(), "other", "--state", "again", "three=cat by-hand >> kept"]);
    std::fs::write(format!("{}/by-hand", fork.get("workDir").unwrap().to_text()), "4\n").unwrap();
    laptop.ok("hyperchart", &["resume", run.id(), "--branch", "other", "--detach"]);
    let worker = server.worker("hyperchart", &[]);
    test_support::eventually("the fork asked", || !run.follow("other", None).unwrap().gates().is_empty());
    desk.ok("hyperchart", &["respond", run.id(), "ONWARD", "--branch", "other"]);
    test_support::eventually("the fork ended", || {
        run.follow("other", None).unwrap().machine().outcome().is_some() && !run.store().is_locked().unwrap()
    });
    worker.terminate();

    laptop.sh("git init -q");
    assert!(laptop.refused("hyperchart", &["apply", run.id(), "--branch", "other"]).contains("lacks the commit"));
    laptop.sh(&format!("git pull -q {}", desk.work_dir().display()));
    laptop.ok("hyperchart", &["apply", run.id(), "--branch", "other"]);
    assert_eq!(laptop.sh("cat kept"), "1\n3\n4\n");

    desk.ok("hyperchart", &["stop", run.id()]);
    desk.ok("hyperchart", &["move", run.id(), "--to", "files"]);
    assert!(desk.ok("hyperchart", &["diff", run.id(), "--store", "files"]).ends_with("-old\n+1\n+3\n"));
    desk.ok("hyperchart", &["move", run.id(), "--store", "files", "--to", &cluster.url]);
    let run = cluster.runner().find(run.id()).unwrap();
    desk.ok("hyperchart", &["respond", run.id(), "ONWARD", "--branch", "main"]);
    let worker = server.worker("hyperchart", &[]);
    test_support::eventually("it ended", || run.follow("main", None).unwrap().machine().outcome().is_some());
    worker.terminate();
    assert!(server.ok("hyperchart", &["diff", run.id(), "--branch", "main"]).ends_with("-old\n+1\n+3\n"));
}

#[test]
fn a_run_stays_with_the_edits_that_it_has_made_in_a_persons_directory() {
    let cluster = Cluster::new();
    let (desk, server) = (desk(&cluster), cluster.isolated_machine());
    desk.exits(3, "hyperchart", &["run", "../chart.json", "--no-wait", "one=echo 1 > kept", "two=cp kept copy"]);
    let run = cluster.runner().find("last").unwrap();
    let stranger = server.worker("hyperchart", &[]);
    desk.ok("hyperchart", &["respond", run.id(), "YES"]);
    stranger.says("would leave its edits of kept behind");
    assert!(desk.ok("hyperchart", &["status", run.id()]).contains("would leave its edits of kept behind"));
    work_until(&desk, &run, "again");
    assert_eq!(desk.sh("cat copy"), "1\n");

    // A rewind from afar does not make that machine the one with the edits.
    assert!(server.ok("hyperchart", &["rewind", run.id(), "--state", "second", "--json"]).contains("stay as they are"));
    assert!(server.refused("hyperchart", &["resume", run.id()]).contains("would leave its edits of kept behind"));
}

#[test]
fn a_run_stays_with_a_file_that_is_too_large_for_a_snapshot() {
    let cluster = Cluster::new();
    let (desk, a, b) = (desk(&cluster), cluster.isolated_machine(), cluster.isolated_machine());
    let run = detach(&cluster, &desk, &["--checkout", "own", "one=truncate -s 101M huge", "two=test -e huge"]);
    work_until(&a, &run, "ask");
    let stranger = b.worker("hyperchart", &[]);
    desk.ok("hyperchart", &["respond", run.id(), "YES"]);
    stranger.says("too large for a snapshot (huge)");
    work_until(&a, &run, "again");
}

#[test]
fn files_that_git_has_decrypted_stay_out_of_the_store() {
    let cluster = Cluster::new();
    let desk = desk(&cluster);
    desk.sh("echo 'keys filter=git-crypt' > .gitattributes; echo plain-s3cret > keys
        for way in clean smudge; do git config filter.git-crypt.$way 'tr a-z n-za-m'; done
        git add .; git commit -qm keys");
    let start = ["run", "../chart.json", "--no-wait"];
    assert!(desk.refused("hyperchart", &start).contains("git has decrypted keys"));

    desk.exits(3, "hyperchart", &[&start[..], &["--store", "files"]].concat());
    let refusal = desk.refused("hyperchart", &["move", "last", "--store", "files", "--to", &cluster.url]);
    assert!(refusal.contains("git has decrypted keys"), "{refusal}");
    assert_eq!(cluster.sql("select count(*) from runs"), "0");

    desk.sh("git config --remove-section filter.git-crypt; rm keys; git checkout keys");
    desk.exits(3, "hyperchart", &start);
}

#[test]
fn a_tick_that_needs_the_repository_is_left_to_a_worker_that_has_it() {
    let cluster = Cluster::new();
    let (desk, server) = (desk(&cluster), cluster.isolated_machine());
    let _stranger = server.worker("hyperchart", &[]);
    desk.ok("hyperchart", &["schedule", "add", "often", "../chart.json", "--cron", "* * * * * *", "--checkout", "own"]);
    let schedule = || cluster.runner().schedules(true).unwrap().remove(0);
    // Later ticks are skipped for one that waits.
    let last = test_support::eventually("a tick had an outcome", || schedule().last);
    assert_eq!((last.error, schedule().queued), (None, 1));
    let _worker = desk.worker("hyperchart", &[]);
    asks(&test_support::eventually("its run began", || cluster.runner().find("last").ok()), "ask");
}
