//! Small charts, in every order of answers, verdicts, timers, failures and crashes.

use crate::invariants::Observed;
use hyperchart::chart;
use hyperchart::log::{ActorFact, Fact};
use hyperchart::testing::Sim;

chart! {
    actor Clerk() {
        message ASK(u32) -> u32;
        receive idle { ASK => work }
        script work { run: ["true"], on DONE => answer }
        reply answer = ASK => idle;
    }

    chart Limited(items: Vec<u32>) {
        map each for item in items {
            concurrency: 1,
            parallel both {
                compound left { script work { run: ["echo", item], on DONE => done } final done; }
                compound right { script work { run: ["true"], on DONE => done, catch => done } final done; }
            } => done
            final done;
        } => done
        final done;
    }

    chart Race() {
        parallel race {
            compound guarded {
                script work {
                    run: ["true"],
                    validate: script { run: ["true"], retries: 1 },
                    after 5s => done,
                    on DONE => done,
                }
                final done;
            }
            compound retried {
                script work { run: ["true"], retry: { attempts: 2, backoff: 1s }, on DONE => done }
                final done;
            }
            on ABORT => done
        } => done
        final done;
    }

    chart Office(items: Vec<u32>) {
        let pool = [Clerk(); 2];
        parallel both {
            compound batch { call all = pool.ASK(..items) => done; final done; }
            compound single { call one = pool.ASK(7) => done; final done; }
        } => done
        final done;
    }

    chart Abandoned() {
        parallel both {
            let clerk = Clerk();
            compound asks { call one = clerk.ASK(1) => two; call two = clerk.ASK(2) => done; final done; }
            compound quits { script work { run: ["true"], on DONE => done } final done; }
            on QUIT => done
        } => done
        final done;
    }
}

fn limited() -> Sim<Limited> {
    Sim::start(LimitedArgs { items: vec![1, 2] })
}

fn office() -> Sim<Office> {
    Sim::start(OfficeArgs { items: vec![1, 2] })
}

fn assert_sound<C>(run: Sim<C>) {
    let explored = run.explore().depth(20).crashes(1).invariant(|run| Observed::of(run).check()).check();
    assert!(explored.cut == 0 && explored.ended > 50, "{explored:?}");
}

#[test]
fn a_limited_map_of_parallels_is_sound() {
    assert_sound(limited());
}

#[test]
fn guards_deadlines_and_retries_are_sound() {
    assert_sound(Sim::<Race>::start(RaceArgs {}));
}

#[test]
fn a_pool_with_two_callers_is_sound() {
    assert_sound(office());
}

#[test]
fn an_abandoned_call_is_sound() {
    assert_sound(Sim::<Abandoned>::start(AbandonedArgs {}));
}

/// Explores a machine whose output `bug` corrupts, and expects the check to say `problem`.
fn assert_caught<C>(run: Sim<C>, problem: &str, bug: impl Fn(&mut Observed)) {
    let explorer = run.explore().invariant(|run| {
        let mut observed = Observed::of(run);
        bug(&mut observed);
        observed.check()
    });
    let found = explorer.run().unwrap_err();
    assert!(found.problem.contains(problem), "{found}");
}

fn repeat(observed: &mut Observed, is_repeated: impl Fn(&Fact) -> bool) {
    if let Some(at) = observed.records.iter().rposition(|record| is_repeated(&record.fact)) {
        observed.records.insert(at, observed.records[at].clone());
    }
}

#[test]
fn the_check_catches_a_second_invoke() {
    assert_caught(limited(), "invoked twice", |seen| repeat(seen, |fact| matches!(fact, Fact::Invoked { .. })));
}

#[test]
fn the_check_catches_a_second_resolution() {
    let resolves = |fact: &Fact| matches!(fact, Fact::Actor(fact) if matches!(**fact, ActorFact::CallResolved { .. }));
    assert_caught(office(), "resolved twice", |seen| repeat(seen, resolves));
}

#[test]
fn the_check_catches_a_job_that_outlives_a_failure() {
    assert_caught(limited(), "runs after a failure", |seen| {
        if matches!(seen.records.last().unwrap().fact, Fact::Failed(_)) {
            seen.jobs.push("each#0.both.right.work".into());
        }
    });
}

#[test]
fn the_check_catches_an_item_that_starts_early() {
    assert_caught(limited(), "over its limit", |seen| {
        if seen.jobs.len() == 1 {
            seen.jobs.push("each#1.both.left.work".into());
        }
    });
}

#[test]
fn the_check_catches_a_mailbox_that_is_a_stack() {
    assert_caught(office(), "jumped the queue", |seen| {
        for record in &mut seen.records {
            if let Fact::Actor(fact) = &mut record.fact
                && let ActorFact::Enqueued { messages, .. } = &mut **fact
            {
                messages.reverse();
            }
        }
    });
}

#[test]
fn the_check_catches_a_late_answer_in_the_log() {
    assert_caught(limited(), "does not replay", |seen| repeat(seen, |fact| matches!(fact, Fact::Completed { .. })));
}
