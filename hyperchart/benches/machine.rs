//! The machine alone, with no I/O. `cargo bench -p hyperchart --bench machine [-- WORKLOAD N]`
//! prints one line of JSON for each workload.

use hyperchart::log::{Event, Record};
use hyperchart::machine::{Contract, Effect, JobId, Machine, Outcome, Program, Report, Turn};
use hyperchart::{Chart, Object, Str, Value, chart};
use std::collections::VecDeque;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

chart! {
    chart Steps() {
        script step { run: ["true"], on NEXT => step, on DONE => done }
        final done;
    }
}

chart! {
    chart Wide(items: Vec<u64>) {
        map each for item in items {
            concurrency: 64,
            script step { run: ["echo", item], on DONE => done }
            final done;
        } => done
        final done;
    }
}

chart! {
    actor Worker() {
        message WORK(u64);
        receive idle { WORK => step }
        script step { run: ["echo", WORK], on DONE => worked }
        reply worked => idle;
    }

    chart Pool(items: Vec<u64>) {
        let pool = [Worker(); 64];
        send all = pool.WORK(..items) => done;
        final done;
    }

    chart Owned(items: Vec<u64>) {
        map each for item in items {
            concurrency: 64,
            let worker = Worker();
            send one = worker.WORK(item) => done;
            final done;
        } => done
        final done;
    }
}

/// Answers jobs at once, in the order in which they start.
struct Host {
    machine: Machine,
    turn: Turn,
    jobs: VecDeque<(JobId, Contract)>,
    /// Kept only for a run that will be resumed.
    history: Option<Vec<Record>>,
}

impl Host {
    fn new(program: Arc<Program>, next_seq: u64, history: Option<Vec<Record>>) -> Self {
        Self {
            machine: Machine::new(program),
            turn: Turn { next_seq, ..Turn::default() },
            jobs: VecDeque::new(),
            history,
        }
    }

    fn start<C: Chart>(items: Option<u64>, history: Option<Vec<Record>>) -> Self {
        let mut host = Self::new(Arc::new(Program::new(C::TABLES)), 1, history);
        let args: Object = items.map(|count| ("items", (0..count).map(Value::from).collect())).into_iter().collect();
        host.machine.start(args, &mut host.turn).expect("the arguments fit");
        host
    }

    fn resumed(mut self) -> Self {
        self.collect();
        let mut host = Self::new(self.machine.program().clone(), self.turn.next_seq, None);
        for record in self.history.iter().flatten() {
            host.machine.apply(record).expect("the history replays");
        }
        host.machine.resume(&mut host.turn);
        host
    }

    fn collect(&mut self) {
        match &mut self.history {
            Some(history) => history.append(&mut self.turn.records),
            None => self.turn.records.clear(),
        }
        for effect in self.turn.effects.drain(..) {
            if let Effect::Start(job) = effect {
                self.jobs.push_back((job.id, job.contract));
            }
        }
    }

    fn answer(mut self, event: &'static str, jobs: u64) -> Self {
        for _ in 0..jobs {
            self.collect();
            let (id, contract) = self.jobs.pop_front().expect("a job is out");
            let event = contract.check(Event::new(Str::new_static(event), None)).expect("the state takes the event");
            self.machine.report(id, Report::Completed { event, artifacts: Vec::new() }, &mut self.turn);
        }
        self
    }
}

fn measure(workload: &str, n: u64) {
    let began = Instant::now();
    let host = match workload {
        "steps" => Host::start::<Steps>(None, None).answer("NEXT", n - 1).answer("DONE", 1),
        "pool" => Host::start::<Pool>(Some(n), None).answer("DONE", n),
        "map" => Host::start::<Wide>(Some(n), None).answer("DONE", n),
        "map-actors" => Host::start::<Owned>(Some(n), None).answer("DONE", n),
        "map-resumed" => {
            Host::start::<Wide>(Some(n), Some(Vec::new())).answer("DONE", n / 2).resumed().answer("DONE", n - n / 2)
        }
        _ => panic!("there is no workload `{workload}`"),
    };
    let seconds = began.elapsed().as_secs_f64();
    assert_eq!(host.machine.outcome(), Some(Outcome::Complete));
    println!(r#"{{"workload":"{workload}","n":{n},"seconds":{seconds:.6},"perSecond":{:.0}}}"#, n as f64 / seconds);
}

/// In a process of its own, or a small run would reuse the memory that a large one had to fault in.
fn measure_afresh(workload: &str, n: u64) {
    let program = std::env::current_exe().expect("this program's path");
    assert!(Command::new(program).args([workload, &n.to_string()]).status().expect("it starts").success());
}

fn main() {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with("--")).collect();
    if let [workload, n] = &args[..] {
        return measure(workload, n.parse().ok().filter(|&n| n > 0).expect("N is a count"));
    }
    measure_afresh("steps", 2_000_000);
    for workload in ["pool", "map", "map-actors", "map-resumed"] {
        measure_afresh(workload, 10_000);
        measure_afresh(workload, 100_000);
    }
}
