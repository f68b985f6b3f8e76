//! Snapshots, checkouts and merges of runs in the database.

use crate::support::*;
use std::process::Command;

hyperchart::chart! {
    chart Marks(names: Vec<String> = ["a", "b", "c"]) {
        compound batch {
            checkout: own,
            map items for name in names {
                concurrency: 2,
                checkout: own,
                script mark { run: ["touch", name], on DONE => land }
                merge land { commit: "Add {name}", match { Merged => landed, Conflict { .. } => landed } }
                final landed;
            } => ask
            user ask { prompt: "Ship {diff()}?", on SHIP => ship }
            merge ship { commit: each, match { Merged => over, Conflict { .. } => over } }
            final over;
        } => done
        final done;
    }
}

fn sh(machine: &Machine, code: &str) -> String {
    succeeds(Command::new("sh").args(["-ec", code]).current_dir(machine.work_dir()).env("LC_ALL", "C"))
}

/// A machine whose working directory is a repository, with the chart beside it.
fn desk(cluster: &Cluster) -> Machine {
    let desk = cluster.machine();
    let chart = hyperchart_runner::Runnable::of::<Marks>().describe();
    std::fs::write(desk.root.path().join("chart.json"), chart.to_string()).unwrap();
    sh(
        &desk,
        "git init -q; git config user.name Dev; git config user.email dev@example.com; git config commit.gpgsign false",
    );
    sh(&desk, "git commit -q --allow-empty -m first");
    desk
}

const SHIPPED: &str = "Add a\nAdd b\nAdd c\nfirst\n";

#[test]
fn only_a_worker_that_has_a_runs_snapshots_goes_on_with_it() {
    let cluster = Cluster::new();
    let (desk, server) = (desk(&cluster), cluster.machine());
    desk.exits(3, "hyperchart", &["run", "../chart.json", "--no-wait"]);
    let run = cluster.runner().runs_newest_first().unwrap().next().unwrap();
    assert!(server.refused("hyperchart", &["diff", run.id()]).contains("use the machine that took them"));

    let stranger = server.worker("hyperchart", &[]);
    desk.ok("hyperchart", &["respond", run.id(), "SHIP"]);
    stranger.says("use the machine that took them");
    let _worker = desk.worker("hyperchart", &[]);
    reaches(&run, "complete");
    assert_eq!(sh(&desk, "git status --short; git log --format=%s | sort"), SHIPPED);
}

#[test]
fn a_run_is_moved_in_with_its_checkouts_and_then_rewound_forked_and_applied() {
    let cluster = Cluster::new();
    let desk = desk(&cluster);
    desk.exits(3, "hyperchart", &["run", "../chart.json", "--no-wait", "--store", "files"]);
    desk.ok("hyperchart", &["move", "last", "--store", "files", "--to", &cluster.url]);
    desk.ok("hyperchart", &["respond", "last", "SHIP", "--no-resume"]);
    desk.ok("hyperchart", &["resume", "last"]);
    assert_eq!(desk.json(&["diff", "last"]).get("files").unwrap().as_array().unwrap().len(), 3);

    desk.ok("hyperchart", &["rewind", "last", "--state", "batch.ship"]);
    assert_eq!(sh(&desk, "ls; git log --format=%s"), "first\n");
    desk.ok("hyperchart", &["fork", "last", "other", "--state", "batch.ask"]);
    desk.exits(3, "hyperchart", &["resume", "last", "--branch", "other", "--no-wait"]);
    desk.ok("hyperchart", &["respond", "last", "SHIP", "--branch", "other", "--no-resume"]);
    desk.ok("hyperchart", &["resume", "last", "--branch", "other"]);
    desk.ok("hyperchart", &["apply", "last", "--branch", "other"]);
    assert_eq!(sh(&desk, "git status --short; git log --format=%s | sort"), SHIPPED);
}
