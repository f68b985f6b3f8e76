//! Times whole runs, from process start to exit with every fact synced, beside the disk's floor
//! and whichever peers `benches/peers/setup` has installed.
//!
//! `cargo bench --bench durable [-- [--alone] WORKLOAD[=N]...]`

mod charts;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;
use wait4::Wait4;

const CHART: &str = "BENCH_CHART";
const TRIES: usize = 3;

/// A peer that takes longer than this is measured only once.
const SLOW_SECONDS: f64 = 5.0;

const USUAL: [&str; 10] = [
    "hello",
    "chain=10000",
    "conditions=10000",
    "wide=100000",
    "megabyte=1000",
    "fanout=10000",
    "fanout=100000",
    "scripts=200",
    "replay=100000",
    "chain=1000",
];
const PEERS: [&str; 8] =
    ["reference", "smithers", "restate", "langgraph", "dbos", "temporal", "duroxide", "duroxide-fastpoll"];

#[derive(Clone, Copy, serde::Deserialize)]
struct Sample {
    seconds: f64,
    peak_rss_mb: f64,
    #[serde(default)]
    fsync: bool,
    /// Set if the peer ran out of time after this many steps.
    steps_done: Option<u64>,
}

fn main() -> ExitCode {
    if let Ok(chart) = std::env::var(CHART) {
        return charts::main(&chart);
    }
    let args: Vec<_> = std::env::args().skip(1).collect();
    let named: Vec<_> = args.iter().map(String::as_str).filter(|arg| !arg.starts_with("--")).collect();
    let peers = if args.iter().any(|arg| arg == "--alone") { &[][..] } else { &PEERS };
    println!("| Workload | Engine | Syncs | Seconds | Peak MB | Times ours |\n|---|---|---|---|---|---|");
    for workload in if named.is_empty() { &USUAL[..] } else { &named } {
        let (name, n) = workload.split_once('=').unwrap_or((workload, "1"));
        let ours = measure(name, n);
        let row = |engine: &str, sample: Sample| {
            let capped = sample.steps_done.map(|steps| format!(" (stopped after {steps} steps)")).unwrap_or_default();
            let (syncs, ratio) = (if sample.fsync { "yes" } else { "no" }, sample.seconds / ours.seconds);
            println!(
                "| {workload} | {engine} | {syncs} | {:.4}{capped} | {:.0} | {ratio:.2} |",
                sample.seconds, sample.peak_rss_mb
            );
        };
        row("hyperchart", ours);
        let floor = [("chain", "append"), ("conditions", "append"), ("fanout", "group64"), ("scripts", "scripts")]
            .into_iter()
            .find(|floor| floor.0 == name);
        for (engine, workload) in
            floor.map(|floor| ("floor", floor.1)).into_iter().chain(peers.iter().map(|peer| (*peer, name)))
        {
            best(|| peer(engine, workload, n)).into_iter().for_each(|sample| row(engine, sample));
        }
    }
    ExitCode::SUCCESS
}

fn best(mut sample: impl FnMut() -> Option<Sample>) -> Option<Sample> {
    let first = sample()?;
    let more = (1..TRIES).take_while(|_| first.seconds < SLOW_SECONDS).filter_map(|_| sample());
    more.chain([first]).min_by(|a, b| a.seconds.total_cmp(&b.seconds))
}

fn measure(workload: &str, n: &str) -> Sample {
    let home = tempfile::tempdir().expect("a scratch directory");
    let size = format!("n={n}");
    let args: &[&str] = match workload {
        "replay" => {
            run(workload, home.path(), &["run", &size, "unfinished=true"]);
            &["resume", "last"]
        }
        "megabyte" => {
            let text = serde_json::json!({ "text": "x".repeat(1 << 20) });
            std::fs::write(home.path().join("args.json"), text.to_string()).expect("a scratch file");
            &["run", &size, "--args", "args.json"]
        }
        _ => &["run", &size],
    };
    best(|| Some(run(workload, home.path(), args))).expect("a sample")
}

/// Progress is printed as usual, to a file.
fn run(chart: &str, home: &Path, args: &[&str]) -> Sample {
    let progress = home.join("progress.log");
    let mut command = Command::new(std::env::current_exe().expect("this program's path"));
    command.args(args).env(CHART, chart).env("HYPERCHART_HOME", home).current_dir(home);
    command.stdin(Stdio::null()).stderr(std::fs::File::create(&progress).expect("a scratch file"));
    let began = Instant::now();
    let ended = command.spawn().and_then(|mut child| child.wait4()).expect("the run starts");
    let seconds = began.elapsed().as_secs_f64();
    assert!(ended.status.success(), "{}", std::fs::read_to_string(progress).unwrap_or_default());
    Sample { seconds, peak_rss_mb: ended.rusage.maxrss as f64 / f64::from(1 << 20), fsync: true, steps_done: None }
}

/// `None` if the peer is not installed, or has no such workload.
fn peer(engine: &str, workload: &str, n: &str) -> Option<Sample> {
    let ran =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/run")).args([engine, workload, n]).output();
    serde_json::from_slice(&ran.ok()?.stdout).ok()
}
