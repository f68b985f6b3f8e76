//! The workloads, as charts. A step does nothing, and returns about 100 bytes of JSON.

use hyperchart::chart;
use std::convert::Infallible;
use std::process::ExitCode;

#[hyperchart::data]
struct Payload {
    i: u64,
    text: String,
}

#[hyperchart::events]
enum Step {
    Next(Payload),
    Done(Payload),
}

async fn payload(i: u64) -> Result<Payload, Infallible> {
    Ok(Payload { i, text: "x".repeat(80) })
}

async fn payload_with(i: u64, _text: String) -> Result<Payload, Infallible> {
    payload(i).await
}

async fn step(i: u64, n: u64, unfinished: bool) -> Result<Step, Infallible> {
    if i > n {
        std::process::exit(0);
    }
    Ok(if i < n || unfinished { Step::Next(payload(i).await?) } else { Step::Done(payload(i).await?) })
}

chart! {
    /// `n` steps in a loop. An unfinished run exits on reaching the step after them.
    pub chart Chain(n: u64, unfinished: bool = false) {
        fn work -> Step {
            run: step(visit(), n, unfinished),
            match { Next(_) => work, Done(_) => done }
        }
        final done;
    }

    /// `n` steps in a loop, each of which takes a condition.
    chart Conditions(n: u64) {
        fn work -> Payload { run: payload(visit()), on DONE if event.i < n => work, on DONE => done }
        final done;
    }

    /// `n` items with no limit on how many run at once, which each use the argument `text`.
    chart Wide(n: u64, text: String = "") {
        map each for i in { 0..n } {
            fn work -> Payload { run: payload_with(i, text), on DONE => finished }
            final finished;
        } => done
        final done;
    }

    /// `n` items, 64 at a time, then a join.
    chart Fanout(n: u64) {
        fn plan -> Vec<u64> = (0..n).collect() => each;
        map each for i in plan {
            concurrency: 64,
            fn work -> Payload { run: payload(i), on DONE => finished }
            final finished;
        } => join
        fn join -> Payload { run: payload(n), on DONE => done }
        final done;
    }

    /// `n` scripts, one after another.
    chart Scripts(n: u64) {
        fn plan -> Vec<u64> = (0..n).collect() => each;
        map each for _i in plan {
            concurrency: 1,
            script work { run: ["sh", "-c", "true"], on DONE => finished }
            final finished;
        } => done
        final done;
    }
}

/// Becomes the program of the chart called `name`.
pub fn main(name: &str) -> ExitCode {
    match name {
        "fanout" => hyperchart_runner::main::<Fanout>(),
        "conditions" => hyperchart_runner::main::<Conditions>(),
        "wide" | "megabyte" => hyperchart_runner::main::<Wide>(),
        "scripts" => hyperchart_runner::main::<Scripts>(),
        _ => hyperchart_runner::main::<Chain>(),
    }
}
