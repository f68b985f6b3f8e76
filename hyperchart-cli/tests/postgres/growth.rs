//! Round trips to the database do not grow with the number of runs, or of open gates.

use crate::clients::{Inspector, mcp};
use crate::proxy::Proxy;
use crate::support::*;
use std::sync::atomic::Ordering::SeqCst;

/// Does `measure` at two sizes, each in a store of its own. It counts what each of its commands costs.
fn stays_level(sizes: [usize; 2], measure: impl Fn(&Cluster, &Machine, usize, &mut dyn FnMut(&'static str))) {
    let [small, large] = sizes.map(|size| {
        let cluster = Cluster::with("lease=3600");
        let (mut machine, proxy, mut costs);
        machine = cluster.machine();
        ((proxy, machine.url), costs) = (Proxy::before(&cluster.url), Vec::new());
        measure(&cluster, &machine, size, &mut |what| costs.push((what, proxy.round_trips.swap(0, SeqCst))));
        costs
    });
    // Connections come and go, and a slow machine has time for a poll.
    for ((what, small), (_, large)) in small.into_iter().zip(large) {
        assert!(small > 0 && large < small + 150, "{what} took {small} round trips, and then {large}");
    }
}

#[test]
fn runs_are_listed_together() {
    stays_level([20, 220], |cluster, machine, size, counted| {
        let oldest = cluster.submit("review", &[]);
        (1..size).for_each(|_| _ = cluster.submit("shell", &["command=true"]));
        assert_eq!(machine.json(&["list"]).as_array().unwrap().len(), size);
        counted("list");
        assert!(machine.ok("review", &["status", "last"]).contains(oldest.id()));
        counted("a program's `last`");
        let inspector = Inspector::start(machine);
        (0..2).for_each(|_| assert_eq!(inspector.runs("").matches(r#""for":"worker""#).count(), size));
        counted("the inspector");
        assert!(mcp(machine)("list", String::new()).contains("runs"));
        counted("MCP");
    });
}

#[test]
fn gates_are_opened_together() {
    stays_level([20, 400], |cluster, machine, size, counted| {
        machine.exits(3, "gates", &[&format!("count={size}"), "--no-wait"]);
        counted("run");
        machine.exits(3, "gates", &["resume", "last", "--no-wait"]);
        counted("resume");
        let run = cluster.runner().find("last").unwrap();
        machine.ok("gates", &["respond", "last", "KEEP", "--gate", &run.summary().gates[9].to_string(), "--no-resume"]);
        counted("respond");
        assert_eq!(run.summary().gates.len(), size - 1);
    });
}
