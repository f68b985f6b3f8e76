//! The typed API, with no command line.

use crate::sandbox::*;
use hyperchart::{Value, chart};
use hyperchart_runner::run::{Answer, Fork, Gate, RunState};
use hyperchart_runner::{Error, Execution, Options, RunEvent, Runner, Stand};
use hyperchart_runs::{Outcome, Release, ReleaseArgs};
use std::sync::atomic::{AtomicUsize, Ordering};
use test_support::eventually;

#[hyperchart::data]
struct Cached {
    kept: u8,
    #[serde(skip)]
    skipped: u8,
}

async fn make() -> Outcome<Cached> {
    Ok(Cached { kept: 1, skipped: 10 })
}

async fn add(cached: Cached) -> Outcome<u8> {
    Ok(cached.kept + cached.skipped)
}

async fn forever() -> Outcome<()> {
    std::future::pending().await
}

async fn block() -> Outcome<()> {
    std::thread::sleep(2 * PATIENCE);
    Ok(())
}

async fn is_even(number: u64) -> Result<(), String> {
    if number.is_multiple_of(2) { Ok(()) } else { Err(format!("{number} is odd")) }
}

chart! {
    chart Skipping -> u8 {
        fn first -> Cached { run: make(), on DONE => sum }
        fn sum -> u8 { run: add(first), on DONE => done }
        final done = sum;
    }

    chart Timed -> String {
        fn wait { run: forever(), after 20ms => late, on DONE => done }
        final done = "done";
        final late = "late";
    }

    chart Blocked -> u8 {
        fn wait { run: block(), after 300ms => first, on DONE => first }
        fn first -> Cached { run: make(), on DONE => done }
        final done = first.kept;
    }

    chart Even -> u64 {
        user pick -> u64 { prompt: "A number?", validate: fn { run: is_even(event) }, on PICKED => done }
        final done = pick;
    }

    chart WithAsset {
        script greet { run: ["sh", asset("fixture/greet.sh")], on DONE => done }
        final done;
    }
}

pub fn inside(sandbox: &Sandbox) -> (Runner, Options) {
    (Runner::in_dir(sandbox.path("home/runs")), Options { work_dir: Some(sandbox.path("")), ..Options::default() })
}

async fn next_gate<Output>(execution: &mut Execution<Output>) -> Gate {
    loop {
        if let RunEvent::Gate(gate) = tokio::time::timeout(PATIENCE, execution.next_event()).await.unwrap().unwrap() {
            return *gate;
        }
    }
}

async fn start_stop_resume_and_answer() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    let mut execution = runner.start_with::<Release>(ReleaseArgs::new(7), options).await.unwrap();
    let gate = next_gate(&mut execution).await;
    assert_eq!(gate.prompt, "Ship app at 7?");
    assert!(matches!(runner.resume::<Release>(&gate.run_id).await, Err(Error::Store(_))));
    execution.stop();
    assert!(matches!(execution.output().await, Err(Error::Incomplete(ending)) if ending.stand == Stand::Stopped(None)));
    let mut execution = runner.resume::<Release>(&gate.run_id).await.unwrap();
    assert_eq!(next_gate(&mut execution).await, gate);
    assert!(matches!(execution.respond(Answer::new("MAYBE", None)).await, Err(Error::Gate(_))));
    execution.respond(Answer::new("SHIP", None).to(&gate)).await.unwrap();
    assert_eq!(execution.output().await.unwrap(), 7);
    assert_eq!(sandbox.lines("trace"), ["build", "ship"]);
    assert_eq!(sandbox.json("status last", 0)["output"], 7);
}

#[tokio::test]
async fn a_chart_is_embedded_on_one_thread() {
    start_stop_resume_and_answer().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_chart_is_embedded_on_many_threads() {
    start_stop_resume_and_answer().await;
}

#[test]
fn a_run_stops_with_its_runtime_and_can_be_resumed() {
    let sandbox = Sandbox::new();
    let ((runner, options), runtime) = (inside(&sandbox), tokio::runtime::Runtime::new().unwrap());
    let run = runtime
        .block_on(runner.start_with::<Shell>(ShellArgs::new(HOLD.into()), options.clone()))
        .unwrap()
        .run()
        .clone();
    let asking = runtime.block_on(runner.start_with::<Even>(EvenArgs::new(), options)).unwrap().run().clone();
    sandbox.await_lines("pids", 1);
    drop(runtime);
    let is_stopped = |run: &hyperchart_runner::Run| run.summary().state == RunState::Stopped;
    eventually("both runs to stop", || {
        (is_stopped(&run) && is_stopped(&asking) && sandbox.survivors().is_empty()).then_some(())
    });
    sandbox.write("go", "");
    tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(async { runner.resume::<Shell>(run.id()).await?.output().await })
        .unwrap();
}

#[tokio::test]
async fn a_branch_is_forked_and_admitted_while_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    let mut execution = runner.start_with::<Release>(ReleaseArgs::new(7), options).await.unwrap();
    let main = next_gate(&mut execution).await;
    let moved = execution.fork(Fork { name: "other".into(), at: main.seq_id, ..Fork::default() }).await.unwrap();
    std::fs::write(moved.work_dir.join("jammed"), "").unwrap();
    assert!(execution.admit("absent").await.is_err());
    execution.admit("other").await.unwrap();
    for gate in [next_gate(&mut execution).await, main] {
        execution.respond(Answer::new("SHIP", None).to(&gate)).await.unwrap();
    }
    let (id, endings) = (execution.run().id().to_owned(), execution.wait().await.unwrap());
    assert_eq!([&endings[0].stand, &endings[1].stand], [&Stand::Complete, &Stand::Failed]);
    std::fs::remove_file(moved.work_dir.join("jammed")).unwrap();
    let other = Options { branches: vec!["other".into()], ..Options::default() };
    assert_eq!(runner.retry::<Release>(&id, other).await.unwrap().output().await.unwrap(), 7);
}

#[tokio::test]
async fn later_states_see_a_value_as_the_log_holds_it() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    assert_eq!(runner.start_with::<Skipping>(SkippingArgs::new(), options).await.unwrap().output().await.unwrap(), 1);
    sandbox.json("rewind last --state sum", 0);
    assert_eq!(runner.resume::<Skipping>("last").await.unwrap().output().await.unwrap(), 1);
}

#[tokio::test]
async fn a_deadline_drops_a_function() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    assert_eq!(runner.start_with::<Timed>(TimedArgs::new(), options).await.unwrap().output().await.unwrap(), "late");
}

#[test]
fn a_deadline_goes_on_without_a_function_that_blocks() {
    let (sandbox, began) = (Sandbox::new(), std::time::Instant::now());
    let (runner, options) = inside(&sandbox);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
    let output =
        runtime.block_on(async { runner.start_with::<Blocked>(BlockedArgs::new(), options).await?.output().await });
    runtime.shutdown_background();
    assert!(output.unwrap() == 1 && began.elapsed() < 2 * PATIENCE);
}

#[tokio::test]
async fn a_function_guards_an_answer() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    let mut execution = runner.start_with::<Even>(EvenArgs::new(), options).await.unwrap();
    for (number, rejection) in [(3u64, None), (4, Some("3 is odd"))] {
        assert_eq!(next_gate(&mut execution).await.rejection.as_deref(), rejection);
        execution.respond(Answer::new("PICKED", Some(Value::from(number)))).await.unwrap();
    }
    assert_eq!(execution.output().await.unwrap(), 4);
}

#[tokio::test]
async fn an_asset_is_laid_out_in_the_run() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    runner.start_with::<WithAsset>(WithAssetArgs::new(), options).await.unwrap().output().await.unwrap();
    assert!(sandbox.read("greeting").starts_with(sandbox.path("home/runs").to_str().unwrap()));
    sandbox.describe::<WithAsset>("chart.json");
    sandbox.json("run chart.json --run-dir run", 0);
    assert!(sandbox.read("greeting").starts_with(sandbox.path("run").to_str().unwrap()));
}

/// Is quick for two visits, so that the engine calls the third on its own thread.
async fn block_on_third(visit: u32) -> Outcome<()> {
    if visit == 3 { block().await } else { Ok(()) }
}

chart! {
    #[allow(dead_end, unreachable_state)]
chart BlocksLater {
        fn work { run: block_on_third(visit()), on DONE => work }
        final never;
    }


}

#[test]
fn a_stop_gives_up_on_a_function_that_blocks_whichever_thread_it_is_on() {
    let (sandbox, runtime) =
        (Sandbox::new(), tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());
    runtime.block_on(async {
        let mut execution =
            Runner::in_dir(sandbox.path("runs")).start::<BlocksLater>(BlocksLaterArgs::new()).await.unwrap();
        while !matches!(execution.next_event().await, Some(RunEvent::Fact { record, .. }) if record.seq == 6) {}
        execution.stop();
        let endings = tokio::time::timeout(PATIENCE, execution.wait()).await.unwrap().unwrap();
        assert_eq!(endings[0].stand, Stand::Stopped(None));
    });
    runtime.shutdown_background();
}

/// All are quick but the middle one, which blocks its thread until every other has been called.
async fn block_in_the_middle(item: usize, count: usize) -> Outcome<()> {
    static CALLED: AtomicUsize = AtomicUsize::new(0);
    CALLED.fetch_add(1, Ordering::Relaxed);
    if item == count / 2 {
        eventually("the other items went on", || (CALLED.load(Ordering::Relaxed) == count).then_some(()));
    }
    Ok(())
}

chart! {
    chart BlocksAmongOthers(count: usize = 600) {
        map each for item in { 0..count } {
            concurrency: 3,
            fn work { run: block_in_the_middle(item, count), on DONE => finished }
            final finished;
        } => done
        final done;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_quick_function_that_blocks_for_once_does_not_hold_up_the_other_items() {
    let sandbox = Sandbox::new();
    let execution = Runner::in_dir(sandbox.path("runs")).start::<BlocksAmongOthers>(BlocksAmongOthersArgs::new()).await;
    execution.unwrap().output().await.unwrap();
}
