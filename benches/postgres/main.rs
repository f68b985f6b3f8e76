//! Steps per second on PostgreSQL beside DBOS, and what waiting runs cost. `benches/postgres/run` starts it.

#[path = "../durable/charts.rs"]
mod charts;
mod items;

use charts::Chain;
use hyperchart::{Object, chart};
use hyperchart_runner::{Options, Runnable, Runner, Session};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

const CHART: &str = "BENCH_CHART";
const USUAL: [&str; 3] = ["1x2000", "200x50", "idle=10000"];
const TRIES: usize = 3;
const IDLE: Duration = Duration::from_secs(30);

chart! {
    chart Question {
        user ask { prompt: "Go on?", after 30d => done, on YES => done }
        final done;
    }
}

fn main() -> ExitCode {
    match (std::env::var(CHART).as_deref(), std::env::var("BENCH_DATABASE_URL")) {
        (Ok("question"), _) => return hyperchart_runner::main::<Question>(),
        (Ok("items"), _) => return hyperchart_runner::main::<items::Items>(),
        (Ok(chart), _) => return charts::main(chart),
        (_, Err(_)) => println!("this needs a database: run benches/postgres/run"),
        (_, Ok(url)) => {
            let named: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
            let workloads = if named.is_empty() { USUAL.map(String::from).into() } else { named };
            workloads.iter().for_each(|workload| measure(&url, workload));
        }
    }
    ExitCode::SUCCESS
}

fn measure(url: &str, workload: &str) {
    let number = |text: &str| {
        text.parse::<usize>().expect("a workload is RUNSxSTEPS, idle=RUNS, items=ITEMSxSECONDS or warm=FILES")
    };
    if let Some((count, seconds)) = workload.strip_prefix("items=").and_then(|rest| rest.split_once('x')) {
        return items::speedup(url, number(count), seconds);
    } else if let Some(files) = workload.strip_prefix("warm=") {
        return items::warm_start(url, number(files));
    }
    let Some((runs, steps)) = workload.split_once('x').map(|(runs, steps)| (number(runs), number(steps))) else {
        return idle(&format!("{url}&schema=idle"), number(workload.trim_start_matches("idle=")));
    };
    let engines: [(&str, &dyn Fn() -> f64); 4] = [
        ("Hyperchart, in one program", &|| embedded(url, runs, steps)),
        ("Hyperchart, through a worker", &|| on_a_worker(url, runs, steps)),
        ("DBOS, threads", &|| dbos(url, runs, steps, "threads")),
        ("DBOS, asyncio", &|| dbos(url, runs, steps, "asyncio")),
    ];
    // They take turns, so that a busy moment does not fall on one alone.
    let rounds: Vec<_> = (0..TRIES).map(|_| engines.map(|(_, seconds)| (runs * steps) as f64 / seconds())).collect();
    let best = |engine: usize| rounds.iter().map(|rates| rates[engine]).fold(0.0, f64::max);
    println!("\n| {runs} at once, {steps} steps each | Steps per second | Times DBOS's best |\n|---|---|---|");
    for (engine, (name, _)) in engines.iter().enumerate() {
        println!("| {name} | {:.0} | {:.1} |", best(engine), best(engine) / best(2).max(best(3)));
    }
}

fn embedded(url: &str, runs: usize, steps: usize) -> f64 {
    let (runner, runtime) = (Runner::connect(url).expect("a store"), tokio::runtime::Runtime::new().expect("tokio"));
    let began = Instant::now();
    let one = |runner: Runner| async move {
        runner.start::<Chain>(charts::ChainArgs { n: steps as u64, unfinished: false }).await?.output().await
    };
    let started: Vec<_> = (0..runs).map(|_| runtime.spawn(one(runner.clone()))).collect();
    started.into_iter().for_each(|run| runtime.block_on(run).expect("a task").expect("a complete run"));
    began.elapsed().as_secs_f64()
}

/// A worker in another process, which is killed when this is dropped.
struct Worker(Child, Box<dyn Iterator<Item = String>>);

impl Worker {
    fn start(url: &str, chart: &str) -> Self {
        Self::of(Self::command(url, chart))
    }

    fn command(url: &str, chart: &str) -> Command {
        let mut command = Command::new(std::env::current_exe().expect("this program"));
        command.args(["worker", "--max-runs=200"]).env(CHART, chart).env("HYPERCHART_STORE", url);
        command
    }

    fn of(mut command: Command) -> Self {
        let mut child = command.env_remove("BENCH_DATABASE_URL").stderr(Stdio::piped()).spawn().expect("a worker");
        let lines = BufReader::new(child.stderr.take().expect("its stderr")).lines().map_while(Result::ok);
        let mut worker = Self(child, Box::new(lines));
        worker.says("waiting for runs", 1);
        worker
    }

    fn says(&mut self, text: &str, times: usize) {
        self.1.by_ref().take(times).for_each(|line| assert!(line.contains(text), "{line}"));
    }

    /// Over all its threads, as Linux counts it.
    fn cpu_time(&self) -> Duration {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.0.id())).expect("Linux").flatten();
        let counts = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")).ok());
        Duration::from_nanos(counts.filter_map(|count| count.split(' ').next()?.parse::<u64>().ok()).sum())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn submit(runner: &Runner, chart: &Runnable, args: &Object, runs: usize) {
    let one = || Session::create(runner, chart, args, Options::default()).and_then(Session::detach).expect("a run");
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..runs).step_by(4).for_each(|_| _ = one()));
        }
    });
}

fn on_a_worker(url: &str, runs: usize, steps: usize) -> f64 {
    // As for the others, the clock starts once the program has connected.
    let (mut worker, runner) = (Worker::start(url, "chain"), Runner::connect(url).expect("a store"));
    let began = Instant::now();
    submit(&runner, &Runnable::of::<Chain>(), &[("n", (steps as u64).into())].into_iter().collect(), runs);
    worker.says("complete", runs);
    began.elapsed().as_secs_f64()
}

fn dbos(url: &str, runs: usize, steps: usize, style: &str) -> f64 {
    let mut command = Command::new(std::env::var("DBOS_PYTHON").expect("the Python that has DBOS"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/postgres/dbos_steps.py"));
    command.args([&url.replace("postgres://", "postgresql://"), &runs.to_string(), &steps.to_string(), style]);
    let output = command.stderr(Stdio::inherit()).output().expect("DBOS");
    String::from_utf8_lossy(&output.stdout).lines().last().and_then(|line| line.parse().ok()).expect("DBOS's seconds")
}

fn idle(url: &str, runs: usize) {
    let idle_cost = || {
        let worker = Worker::start(url, "question");
        let before = worker.cpu_time();
        std::thread::sleep(IDLE);
        format!("{:.1?} in {IDLE:?}", worker.cpu_time().saturating_sub(before))
    };
    println!("\n| Waiting runs | Measured |\n|---|---|\n| An idle worker's CPU time, with none | {} |", idle_cost());
    let began = Instant::now();
    submit(&Runner::connect(url).expect("a store"), &Runnable::of::<Question>(), &Object::default(), runs);
    println!("| Submitting {runs} | {:.1?} |", began.elapsed());
    let began = Instant::now();
    Worker::start(url, "question").says("waiting, at most until", runs);
    println!("| Driving them to their gates | {:.1?} |", began.elapsed());
    println!("| An idle worker's CPU time, with {runs} | {} |", idle_cost());
    let began = Instant::now();
    let listed = Runner::connect(url).and_then(|runner| runner.list()).expect("a list").len();
    println!("| Listing {listed} | {:.1?} |", began.elapsed());
}
