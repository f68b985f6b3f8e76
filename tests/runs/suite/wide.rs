//! Maps with more items than a runner starts at once.

use crate::embedding::inside;
use crate::sandbox::*;
use hyperchart::limits::{MAX_JOB_BYTES, MAX_JOBS};
use hyperchart::log::Event;
use hyperchart::machine::{Effect, Job, Machine, Report, Turn};
use hyperchart::{Object, chart};
use hyperchart_runner::Runnable;
use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tokio::sync::Barrier;

const CROWD: usize = 2 * MAX_JOBS + 1;

async fn meet() -> Result<(), Infallible> {
    static EVERYONE: LazyLock<Barrier> = LazyLock::new(|| Barrier::new(CROWD));
    EVERYONE.wait().await;
    Ok(())
}

/// Gives how many calls were under way as it began.
async fn hold(_text: String) -> Result<usize, Infallible> {
    static HOLDERS: AtomicUsize = AtomicUsize::new(0);
    let holders = HOLDERS.fetch_add(1, Ordering::SeqCst) + 1;
    tokio::time::sleep(Duration::from_millis(100)).await;
    HOLDERS.fetch_sub(1, Ordering::SeqCst);
    Ok(holders)
}

chart! {
    chart Meeting {
        map each for _index in { 0..CROWD } {
            fn attend { run: meet(), after 2m => late, on DONE => left }
            final left;
            failed late;
        } => done
        final done;
    }

    chart Crowded {
        parallel both {
            compound left {
                map each for _index in { 0..MAX_JOBS + 10 } {
                    script work { run: ["true"], on DONE => worked }
                    final worked;
                } => over
                final over;
            }
            compound right {
                script watch { run: ["true"], on DONE => over }
                final over;
            }
            on AGAIN => both,
        } => done
        final done;
    }

    chart Heavy(text: String) -> usize {
        map each for _index in { 0..30 } -> usize {
            fn carry -> usize { run: hold(text), on DONE => put_down }
            final put_down = carry;
        } => done
        final done = { each.into_iter().max().unwrap_or(0) };
    }
}

#[tokio::test]
async fn any_number_of_functions_wait_at_once() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    runner.start_with::<Meeting>(MeetingArgs {}, options).await.unwrap().output().await.unwrap();
}

#[tokio::test]
async fn items_with_a_large_argument_take_turns() {
    let sandbox = Sandbox::new();
    let (runner, options) = inside(&sandbox);
    let args = HeavyArgs { text: "x".repeat(MAX_JOB_BYTES / 8) };
    let most_at_once = runner.start_with::<Heavy>(args, options).await.unwrap().output().await.unwrap();
    assert!((2..=8).contains(&most_at_once), "{most_at_once}");
}

#[test]
fn a_crowded_state_holds_up_no_other_and_what_is_cancelled_makes_room() {
    let mut machine = Machine::new(Arc::new(Runnable::of::<Crowded>().program()));
    let mut turn = Turn { paces_jobs: true, next_seq: 1, ..Turn::default() };
    let started = |turn: &mut Turn| -> Vec<_> {
        turn.records.clear();
        turn.effects
            .drain(..)
            .filter_map(|effect| if let Effect::Start(job) = effect { Some(job) } else { None })
            .collect()
    };
    machine.start(Object::default(), &mut turn).unwrap();
    let (mut watch, work): (Vec<_>, Vec<_>) =
        started(&mut turn).into_iter().partition(|job| job.state.as_str().ends_with("watch"));
    assert_eq!((watch.len(), work.len(), machine.next_wake()), (1, MAX_JOBS, None));

    let done = |job: &Job, event| Report::Completed {
        event: job.contract.check(Event::new(event, None)).unwrap(),
        artifacts: Vec::new(),
    };
    machine.report(work[5].id, done(&work[5], "DONE"), &mut turn);
    let next: Vec<_> = started(&mut turn).iter().map(|job| job.state.to_string()).collect();
    assert_eq!(next, [format!("both.left.each#{MAX_JOBS}.work")]);

    let watch = watch.remove(0);
    machine.report(watch.id, done(&watch, "AGAIN"), &mut turn);
    assert_eq!(started(&mut turn).len(), MAX_JOBS + 1);
}
