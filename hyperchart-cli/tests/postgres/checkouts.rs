//! Snapshots, checkouts and merges of runs in the database.

use crate::support::*;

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

const SHIPPED: &str = "Add a\nAdd b\nAdd c\nfirst\n";

#[test]
fn a_run_that_merges_into_a_persons_directory_is_left_to_a_worker_that_has_it() {
    let cluster = Cluster::new();
    let (desk, server) = (cluster.isolated_machine().with_project::<Marks>(), cluster.isolated_machine());
    desk.exits(3, "hyperchart", &["run", "../chart.json", "--no-wait"]);
    let run = cluster.runner().runs_newest_first().unwrap().next().unwrap();
    assert!(server.ok("hyperchart", &["diff", run.id(), "--state", "batch"]).contains("b/c"));
    assert!(server.ok("hyperchart", &["status", run.id()]).contains("Ship"));

    let stranger = server.worker("hyperchart", &[]);
    desk.ok("hyperchart", &["respond", run.id(), "SHIP"]);
    stranger.says("left to other workers");
    let _worker = desk.worker("hyperchart", &[]);
    reaches(&run, "complete");
    assert_eq!(desk.sh("git status --short; git log --format=%s | sort"), SHIPPED);
}

#[test]
fn a_run_is_moved_in_with_its_checkouts_and_then_rewound_forked_and_applied() {
    let cluster = Cluster::new();
    let desk = cluster.machine().with_project::<Marks>();
    desk.exits(3, "hyperchart", &["run", "../chart.json", "--no-wait", "--store", "files"]);
    desk.ok("hyperchart", &["move", "last", "--store", "files", "--to", &cluster.url]);
    desk.ok("hyperchart", &["respond", "last", "SHIP", "--no-resume"]);
    desk.ok("hyperchart", &["resume", "last"]);
    assert_eq!(desk.json(&["diff", "last"]).get("files").unwrap().as_array().unwrap().len(), 3);

    desk.ok("hyperchart", &["rewind", "last", "--state", "batch.ship"]);
    assert_eq!(desk.sh("ls; git log --format=%s"), "first\n");
    desk.ok("hyperchart", &["fork", "last", "other", "--state", "batch.ask"]);
    desk.exits(3, "hyperchart", &["resume", "last", "--branch", "other", "--no-wait"]);
    desk.ok("hyperchart", &["respond", "last", "SHIP", "--branch", "other", "--no-resume"]);
    desk.ok("hyperchart", &["resume", "last", "--branch", "other"]);
    desk.ok("hyperchart", &["apply", "last", "--branch", "other"]);
    assert_eq!(desk.sh("git status --short; git log --format=%s | sort"), SHIPPED);
}
