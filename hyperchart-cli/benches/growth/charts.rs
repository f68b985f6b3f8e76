//! One chart for each way in which a run can be large.

use hyperchart::{Context, chart};
use hyperchart_runner::Runnable;
use std::convert::Infallible;
use std::io::Write;
use std::process::ExitCode;

#[hyperchart::events]
enum Lap {
    Again,
    Done,
}

async fn lap(visit: u64, n: u64) -> Result<Lap, Infallible> {
    Ok(if visit < n { Lap::Again } else { Lap::Done })
}

async fn numbers(n: u64) -> Result<Vec<u64>, Infallible> {
    Ok((0..n).collect())
}

async fn label(i: u64) -> Result<String, Infallible> {
    Ok(format!("item {i}"))
}

async fn tally(labels: Vec<Vec<String>>) -> Result<usize, Infallible> {
    Ok(labels.iter().map(Vec::len).sum())
}

async fn rows(kilobytes: u64) -> Result<Vec<String>, Infallible> {
    Ok((0..kilobytes * 10).map(|row| format!("{row:097}")).collect())
}

async fn write(kilobytes: u64, cx: Context) -> std::io::Result<()> {
    let (mut file, piece) = (std::fs::File::create(cx.work_dir().join("large.txt"))?, "0123456789".repeat(10_000));
    (0..kilobytes / 100).try_for_each(|_| file.write_all(piece.as_bytes()))
}

chart! {
    actor Clerk() {
        message LABEL(u64) -> String;
        receive idle { LABEL => work }
        fn work -> String { run: label(LABEL), on DONE => answer }
        reply answer = work => idle;
    }

    chart Laps(n: u64) {
        fn work -> Lap { run: lap(visit(), n), match { Again => work, Done => done } }
        final done;
    }

    chart Wide(n: u64) {
        fn plan -> Vec<u64> { run: numbers(n), on DONE => each }
        map each for i in plan {
            fn work -> String { run: label(i), on DONE => finished }
            final finished;
        } => done
        final done;
    }

    /// `n` items of 100 items each.
    chart Nested(n: u64) -> usize {
        fn plan -> Vec<u64> { run: numbers(n), on DONE => outer }
        map outer for _i in plan {
            concurrency: 8,
            fn split -> Vec<u64> { run: numbers(100), on DONE => inner }
            map inner for j in split {
                concurrency: 8,
                fn work -> String { run: label(j), on DONE => finished }
                final finished;
            } => finished
            final finished;
        } => sum
        fn sum -> usize { run: tally(results(outer.inner.work)), on DONE => done }
        final done = sum;
    }

    chart Reply(n: u64) {
        fn work -> Vec<String> { run: rows(n), on DONE => done }
        final done;
    }

    chart Artifact(n: u64) {
        fn work { run: write(n, cx), artifact large = "large.txt", on DONE => done }
        final done;
    }

    /// An actor for each item.
    chart Actors(n: u64) {
        fn plan -> Vec<u64> { run: numbers(n), on DONE => each }
        map each for i in plan {
            concurrency: 64,
            let clerk = Clerk();
            call ask = clerk.LABEL(i) => finished;
            final finished;
        } => done
        final done;
    }

    chart Pool(n: u64) {
        let clerks = [Clerk(); 64];
        fn plan -> Vec<u64> { run: numbers(n), on DONE => ask }
        call ask = clerks.LABEL(..plan) => done;
        final done;
    }

    chart Gates(n: u64) {
        fn plan -> Vec<u64> { run: numbers(n), on DONE => each }
        map each for i in plan {
            user ask { prompt: "Keep item {i}?", on KEEP => finished }
            final finished;
        } => done
        final done;
    }
}

pub struct Workload {
    pub name: &'static str,
    /// The usual size.
    pub n: u64,
    pub chart: fn() -> Runnable,
    pub main: fn() -> ExitCode,
}

const fn workload<C: hyperchart::Chart>(name: &'static str, n: u64) -> Workload {
    Workload { name, n, chart: Runnable::of::<C>, main: hyperchart_runner::main::<C> }
}

pub const WORKLOADS: [Workload; 8] = [
    workload::<Laps>("steps", 2_000),
    workload::<Wide>("items", 10_000),
    workload::<Nested>("hundreds-nested", 100),
    workload::<Reply>("kB-reply", 3_000),
    workload::<Artifact>("kB-artifact", 20_000),
    workload::<Actors>("actors", 2_000),
    workload::<Pool>("messages", 10_000),
    workload::<Gates>("gates", 500),
];
