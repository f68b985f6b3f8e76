//! Moving runs between files and the database.

use crate::support::*;
use hyperchart_runner::store::{Durability, Store};
use hyperchart_runner::{Run, Runner};

fn in_files(machine: &Machine) -> Runner {
    Runner::in_dir(machine.root.path().join("home/runs"))
}

fn contents(run: &Run) -> (String, Vec<(String, Vec<u8>)>) {
    let mut kept = documents(run, "");
    kept.retain(|(name, _)| name != "processes.lock" && !name.starts_with("artifact_store/places"));
    (log_of(run), kept)
}

#[test]
fn a_run_goes_there_and_back_and_loses_nothing() {
    let cluster = Cluster::new();
    let machine = cluster.machine();
    machine.exits(3, "review", &["--no-wait", "--store", "files"]);
    machine.ok("review", &["fork", "last", "other", "--at", "1", "--store", "files"]);
    machine.exits(3, "review", &["resume", "last", "--branch", "other", "--no-wait", "--store", "files"]);
    let run = in_files(&machine).find("last").unwrap();
    let before = contents(&run);
    assert!(before.1.iter().any(|(name, _)| name == "workspaces/other/scratch.txt"));
    assert!(machine.refused("review", &["move", "last", "--store", "files", "--to", "files"]).contains("already"));

    assert!(
        !machine.ok("hyperchart", &["move", run.id(), "--store", "files", "--to", &cluster.url]).contains(&password())
    );
    assert!(!run.dir().exists());
    assert_eq!(pinned(&cluster.runner().find(run.id()).unwrap(), "plan.md"), "draft\n");
    machine.ok("hyperchart", &["move", run.id(), "--to", "files"]);
    assert!(cluster.runner().list().unwrap().is_empty());
    assert_eq!(contents(&run), before);
}

#[test]
fn a_long_document_travels_whole_in_pieces() {
    let cluster = Cluster::new();
    let machine = cluster.machine();
    machine.exits(3, "review", &["--no-wait", "--store", "files"]);
    let run = in_files(&machine).find("last").unwrap();
    for (name, length) in [("empty.log", 0), ("even.log", 8 << 20), ("odd.log", 9_000_001)] {
        let bytes: Vec<_> = (0..length).map(|at: u32| (at % 251) as u8).collect();
        run.store().put(name, &bytes, Durability::Cached).unwrap();
    }
    let before = contents(&run);

    machine.ok("hyperchart", &["move", run.id(), "--store", "files", "--to", &cluster.url]);
    let moved = cluster.runner().find(run.id()).unwrap();
    let across_two_parts = moved.store().get_piece("odd.log", (4 << 20) - 1, 3).unwrap();
    assert_eq!(across_two_parts, Some(vec![93, 94, 95]));
    machine.ok("hyperchart", &["move", run.id(), "--to", "files"]);
    assert!(contents(&run) == before);
}

#[test]
fn a_run_from_the_workers_goes_on_in_files_with_its_pins() {
    let cluster = Cluster::new();
    let (desk, server, run) = (cluster.machine(), cluster.machine(), cluster.submit("review", &[]));
    let _worker = server.worker("review", &[]);
    asks(&run, "ask");
    approve(&desk, &run);
    asks(&run, "sign");
    desk.ok("hyperchart", &["move", run.id(), "--to", "files"]);
    desk.ok("review", &["respond", run.id(), "SIGNED", "--no-resume", "--store", "files"]);
    desk.ok("review", &["resume", run.id(), "--store", "files"]);
    assert_eq!(pinned(&in_files(&desk).find("last").unwrap(), "sent.md"), "draft\npublished\n");
}

#[test]
fn a_persons_own_files_beside_a_run_stay_where_they_are() {
    let cluster = Cluster::new();
    let machine = cluster.machine();
    machine.exits(3, "review", &["--no-wait", "--run-dir", "kept", "--store", "files"]);
    std::fs::write(machine.work_dir().join("kept/scratch.txt"), "undeclared\n").unwrap();
    machine.ok("review", &["move", "./kept", "--store", "files", "--to", &cluster.url]);
    assert_eq!(read(machine.work_dir().join("kept/scratch.txt")), "undeclared\n");
    assert_eq!(cluster.runner().find("last").unwrap().store().get("scratch.txt", 0).unwrap(), None);
}

#[test]
fn a_running_run_is_not_moved() {
    let cluster = Cluster::new();
    let machine = cluster.machine();
    let pids = machine.work_dir().join("pids");
    let (run, _worker) = (cluster.submit("shell", &[&hang_once(&pids)]), machine.worker("shell", &[]));
    let has_ended = first_process(&pids);
    assert!(machine.refused("hyperchart", &["move", run.id(), "--to", "files"]).contains("another process"));
    assert!(!has_ended() && in_files(&machine).list().unwrap().is_empty());
}

#[test]
fn a_move_that_was_cut_short_leaves_at_most_one_copy_that_runs_and_can_be_finished() {
    // What a move leaves after each of its steps: whether the old copy and the new one are marked.
    for (has_left, is_arriving) in [(false, true), (true, true), (true, false)] {
        let cluster = Cluster::new();
        let (machine, store) = (cluster.machine(), cluster.connect());
        machine.exits(3, "review", &["--no-wait", "--store", "files"]);
        let old = in_files(&machine).find("last").unwrap();
        let (log, kept) = contents(&old);
        let kept: Vec<_> = kept.iter().map(|(name, bytes)| (&**name, &bytes[..])).collect();
        let new = store.create(old.id(), &kept, log.as_bytes()).unwrap().0;
        new.put_object(&mut &b"draft\n"[..]).unwrap();
        if is_arriving {
            new.put("moving.json", br#""arriving""#, Durability::Synced).unwrap();
        }
        if has_left {
            let mark = format!(r#"{{"leftFor":"{}"}}"#, store.name());
            old.store().put("moving.json", mark.as_bytes(), Durability::Synced).unwrap();
            machine.refused("review", &["move", "last", "--store", "files", "--to", &Cluster::new().url]);
        }
        machine.exits(if has_left { 2 } else { 3 }, "review", &["resume", "last", "--no-wait", "--store", "files"]);
        machine.exits(if is_arriving { 2 } else { 3 }, "review", &["resume", "last", "--no-wait"]);

        machine.ok("review", &["move", "last", "--store", "files", "--to", &cluster.url]);
        assert!(!old.dir().exists());
        machine.exits(3, "review", &["resume", "last", "--no-wait"]);
    }
}
