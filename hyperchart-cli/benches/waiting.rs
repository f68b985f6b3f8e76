//! What signals and waiting runs cost on files. It needs Linux.
//!
//! Arguments choose workloads: `latency=TRIES`, `signals=COUNT` and `idle=RUNS`. `signals` also measures those of
//! Restate and DBOS that `benches/peers/setup` has installed.

use hyperchart::{Chart, Object, chart};
use hyperchart_runner::run::{RunState, Signal};
use hyperchart_runner::{Options, Patience, Run, Runnable, Runner, Session};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use test_support::eventually;

const USUAL: [&str; 3] = ["latency=40", "signals=2000", "idle=10000"];
const TRIES: usize = 3;
const SCHEDULES: usize = 100;
const IDLE: Duration = Duration::from_secs(30);

/// Set once this program runs in a directory and with a home of its own.
const IS_INSIDE: &str = "BENCH_IS_INSIDE";

chart! {
    chart Echo {
        signal PING;
        signal STOP;
        wait hear { on PING => answer, on STOP => done }
        script answer { run: ["sh", "-c", "echo > pipe"], on DONE => hear }
        final done;
    }

    chart Tally -> u64 {
        signal ADD(u64);
        signal STOP;
        wait count(last: u64 = 0) { on ADD => count(last: event), on STOP => done(last) }
        final done(last: u64) = last;
    }

    chart Patient {
        signal GO;
        wait hold { after 30d => done, on GO => done }
        final done;
    }
}

fn main() -> ExitCode {
    let mut workloads: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if workloads.is_empty() {
        workloads = USUAL.map(String::from).into();
    }
    if std::env::var_os(IS_INSIDE).is_none() {
        return if workloads.iter().all(|workload| measure_inside(workload)) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        };
    }
    match workloads[0].split_once('=').map(|(name, size)| (name, size.parse())) {
        Some(("latency", Ok(tries))) => latency(tries),
        Some(("signals", Ok(count))) => signals(count),
        Some(("idle", Ok(runs))) => idle(runs),
        _ => panic!("a workload is one of {USUAL:?}, with any number"),
    }
    ExitCode::SUCCESS
}

fn measure_inside(workload: &str) -> bool {
    // /tmp may be in memory, where a sync costs nothing.
    let dir = tempfile::tempdir_in("/var/tmp").expect("a directory");
    let mut command = Command::new(std::env::current_exe().expect("this program"));
    command.arg(workload).env(IS_INSIDE, "1").current_dir(&dir).env("PEERS_SCRATCH", dir.path());
    command.env("HYPERCHART_HOME", dir.path().join("home")).env_remove("HYPERCHART_STORE");
    command.status().expect("this program").success()
}

/// A `hyperchart` that is killed when this is dropped.
struct Process(Child);

impl Process {
    fn start(line: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hyperchart"));
        command
            .args(shlex::split(line).expect("a command"))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(command.spawn().expect("hyperchart"))
    }

    fn exits(mut self, code: i32) {
        assert_eq!(self.0.wait().expect("its end").code(), Some(code));
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).expect("Linux")
    }

    /// Over all its threads, in Linux's hundredths of a second.
    fn cpu_time(&self) -> Duration {
        let stat = self.read("stat");
        let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
        Duration::from_millis(10 * fields.map(|ticks| ticks.parse::<u64>().expect("a count")).sum::<u64>())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn describe<C: Chart>() {
    std::fs::write("chart.json", Runnable::of::<C>().describe().to_string()).expect("a file");
}

fn run_with_key(key: &str, state: RunState) -> Run {
    let run = eventually("the run", || Runner::new().expect("a store").find_by_key(key, None));
    eventually("it waits", || Some(run.summary()).filter(|now| now.awaits_signal && now.state == state));
    run
}

fn latency(tries: usize) {
    describe::<Echo>();
    assert!(Command::new("mkfifo").arg("pipe").status().expect("mkfifo").success());
    println!(
        "\n| From the start of `signal` until the next script runs | Median | Slowest of {tries} |\n|---|---|---|"
    );
    for (name, key, state) in
        [("A run whose runner waits", "live", RunState::Running), ("A run with no runner", "left", RunState::Stopped)]
    {
        let patience = if state == RunState::Stopped { "--no-wait" } else { "" };
        let _runner = Process::start(&format!("run chart.json --key {key} {patience}"));
        let one = |_| {
            run_with_key(key, state);
            let began = Instant::now();
            let sender = Process::start(&format!("signal key:{key} PING"));
            std::fs::read("pipe").expect("the script's answer");
            let took = began.elapsed();
            sender.exits(0);
            took
        };
        let mut times: Vec<_> = (0..tries).map(one).collect();
        times.sort();
        println!("| {name} | {:.1?} | {:.1?} |", times[tries / 2], times[tries - 1]);
        run_with_key(key, state).stop().expect("a stop");
    }
}

/// The seconds until a run in another process has taken `count` signals, each sent once the last is in its log.
fn own_signals(count: usize, send: impl Fn(&Run, usize)) -> f64 {
    let key = fastrand::u64(..).to_string();
    let runner = Process::start(&format!("run chart.json --key {key}"));
    let (run, began) = (run_with_key(&key, RunState::Running), Instant::now());
    (1..=count).for_each(|number| send(&run, number));
    run.signal(&Signal::new("STOP", None)).expect("a signal");
    let took = began.elapsed();
    runner.exits(0);
    assert_eq!(run.status("main", None).expect("a status").view.output, Some((count as u64).into()));
    took.as_secs_f64()
}

fn peer_signals(engine: &str, count: usize) -> Option<f64> {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../benches/peers/run"));
    let output = command.args([engine, "signals", &count.to_string()]).stderr(Stdio::inherit()).output().ok()?;
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).ok()?;
    // One that is cut off has taken only some.
    let done = result["steps_done"].as_f64().unwrap_or(count as f64);
    Some(result["seconds"].as_f64()? * count as f64 / done)
}

fn signals(count: usize) {
    describe::<Tally>();
    let call = |run: &Run, number| _ = run.signal(&Signal::new("ADD", Some((number as u64).into()))).expect("a signal");
    let command = |run: &Run, number| Process::start(&format!("signal {} ADD --data {number}", run.id())).exits(0);
    let engines: [(&str, &dyn Fn() -> Option<f64>); 4] = [
        ("Hyperchart, `Run::signal`", &|| Some(own_signals(count, call))),
        ("Hyperchart, a command for each", &|| Some(own_signals(count, command))),
        ("Restate", &|| peer_signals("restate", count)),
        ("DBOS on SQLite", &|| peer_signals("dbos", count)),
    ];
    // They take turns, so that a busy moment does not fall on one alone.
    let rounds: Vec<_> = (0..TRIES).map(|_| engines.map(|(_, seconds)| seconds())).collect();
    println!("\n| {count} signals to one run, one after another | Signals per second |\n|---|---|");
    for (engine, (name, _)) in engines.iter().enumerate() {
        let best = rounds.iter().filter_map(|seconds| seconds[engine]).reduce(f64::min);
        println!(
            "| {name} | {} |",
            best.map_or("not measured".into(), |seconds| format!("{:.0}", count as f64 / seconds))
        );
    }
}

fn idle(runs: usize) {
    describe::<Patient>();
    let (runner, runtime) = (Runner::new().expect("a store"), tokio::runtime::Runtime::new().expect("tokio"));
    let chart = Runnable::load("chart.json".as_ref()).expect("a chart");
    for _ in 0..runs {
        let options = Options { patience: Patience::LeaveAtGates, ..Options::default() };
        let session = Session::create(&runner, &chart, &Object::default(), options).expect("a run");
        runtime.block_on(session.drive(runtime.handle()).expect("a runner").wait()).expect("its end");
    }
    for number in 0..SCHEDULES {
        Process::start(&format!("schedule add yearly-{number} chart.json --cron '{} 0 1 1 *'", number % 60)).exits(0);
    }
    let server = Process::start("serve --no-open");
    // It first looks at every run.
    std::thread::sleep(IDLE / 3);
    let start = server.cpu_time();
    std::thread::sleep(IDLE);
    let share = 100.0 * (server.cpu_time() - start).as_secs_f64() / IDLE.as_secs_f64();
    let status = server.read("status");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or_default().trim();
    println!("\n| `serve` with {runs} waiting runs and {SCHEDULES} schedules | Measured |\n|---|---|");
    println!(
        "| CPU time to start | {start:.1?} |\n| Share of a core over {IDLE:?} | {share:.2}% |\n| Peak memory | {peak} |"
    );
}
