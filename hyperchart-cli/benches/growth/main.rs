//! Times each kind of large run through each interface, at a usual size and at ten times that.
//!
//! `cargo bench -p hyperchart-cli --bench growth [-- NAME...]`. With `HYPERCHART_STORE` set, runs
//! are kept in that database, in a schema `hyperchart_growth` that is emptied.

mod charts;
mod doors;

use charts::{WORKLOADS, Workload};
use doors::{Cost, Home};
use hyperchart_runner::run::Fork;
use serde_json::json;
use std::process::{Command, ExitCode};

const BRANCHES: u64 = 100;
const RUNS: u64 = 1_000;

/// What was timed, in order.
type Costs = Vec<(&'static str, Cost)>;

fn main() -> ExitCode {
    if let Some(workload) =
        WORKLOADS.iter().find(|workload| std::env::var(doors::CHART).is_ok_and(|name| name == workload.name))
    {
        return (workload.main)();
    }
    let names: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if let [name] = &names[..] {
        measure(name);
        return ExitCode::SUCCESS;
    }
    println!("| Size | Through | Seconds | At 10x | Growth | Peak MB | At 10x |\n|---|---|---|---|---|---|---|");
    // A child's peak of memory starts from its parent's, so each workload gets a fresh parent.
    for name in WORKLOADS.iter().map(|workload| workload.name).chain(["branches", "runs"]) {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            let measured = Command::new(std::env::current_exe().expect("this program")).arg(name).status();
            assert!(measured.is_ok_and(|status| status.success()));
        }
    }
    ExitCode::SUCCESS
}

fn measure(name: &str) {
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    match (name, WORKLOADS.iter().find(|workload| workload.name == name)) {
        (_, Some(workload)) => {
            compare(name, workload.n, |home, n| one_run(home, workload, n));
            compare(name, workload.n, |home, n| vec![("library: run", home.library(workload, n, &runtime))]);
        }
        ("branches", _) => compare(name, BRANCHES, branches),
        ("runs", _) => compare(name, RUNS, |home, n| {
            (0..n).for_each(|_| _ = home.library(&WORKLOADS[0], 5, &runtime));
            vec![
                ("hyperchart list", home.hyperchart("list")),
                ("hyperchart status last", home.hyperchart("status last")),
                ("MCP: list", home.mcp("hyperchart_list", json!({}))),
                ("inspector: runs", home.inspector("runs")),
            ]
        }),
        _ => {}
    }
}

fn one_run(home: &Home, workload: &Workload, n: u64) -> Costs {
    let ran = home.program(workload, &format!("run n={n} --no-wait"));
    let id = home.last_run();
    let mut costs = vec![
        ("program: run", ran),
        ("program: resume", home.program(workload, "resume last --no-wait")),
        ("hyperchart status", home.hyperchart("status last --json")),
        ("hyperchart log", home.hyperchart("log last")),
        ("MCP: run_inspect", home.mcp("hyperchart_run_inspect", json!({"runDir": id, "branchId": "main"}))),
        ("inspector: open", home.inspector(&format!("runs/{id}"))),
    ];
    if workload.name == "gates" {
        costs.push(("program: respond", home.program(workload, "respond last KEEP --gate 10 --no-resume")));
    }
    costs.push(("hyperchart rewind", home.hyperchart("rewind last --at 3")));
    costs
}

/// Forks of a run of 200 steps.
fn branches(home: &Home, n: u64) -> Costs {
    home.program(&WORKLOADS[0], "run n=200");
    let run = home.runner.find("last").expect("the run");
    for number in 0..n {
        run.fork(&Fork { name: format!("b{number}").into(), at: 390, ..Fork::default() }).expect("a fork");
    }
    let all: String = (0..n).map(|number| format!(" --branch b{number}")).collect();
    vec![
        ("program: resume all", home.program(&WORKLOADS[0], &format!("resume last{all}"))),
        ("hyperchart branches", home.hyperchart("branches last")),
        ("hyperchart fork", home.hyperchart("fork last another --at 9")),
        ("inspector: branches", home.inspector(&format!("runs/{}/branches", run.id()))),
    ]
}

fn compare(name: &str, n: u64, costs: impl Fn(&Home, u64) -> Costs) {
    let at = |n| costs(&Home::new(), n);
    let shown = |megabytes: Option<f64>| megabytes.map(|megabytes| format!("{megabytes:.0}")).unwrap_or_default();
    for ((door, usual), (_, large)) in at(n).into_iter().zip(at(10 * n)) {
        let times = format!("{:.3} | {:.3} | {:.1}", usual.0, large.0, large.0 / usual.0);
        println!("| {n} {name} | {door} | {times} | {} | {} |", shown(usual.1), shown(large.1));
    }
}
