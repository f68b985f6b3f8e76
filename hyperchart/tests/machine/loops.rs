//! Loops that must end, and loops that must be left to run.

use hyperchart::chart;
use hyperchart::limits::MAX_IDLE_ROUNDS;
use hyperchart::machine::Outcome;
use hyperchart::testing::Sim;

#[hyperchart::events]
enum Lock {
    Free,
    Taken,
}

chart! {
    actor Keeper {
        message TRY(u32) -> match Lock;
        message ECHO(u32) -> u32;
        receive idle { TRY => taken, ECHO => echo }
        reply taken = Taken => idle;
        reply echo = ECHO => idle;
    }

    actor Relay {
        message PASS(u32) -> u32;
        receive idle { PASS => ask }
        call ask = keeper.ECHO(PASS) => passed;
        reply passed = ask => idle;
    }

    chart Polls {
        let keeper = Keeper();
        call poll = keeper.TRY(1) match { Free => done, Taken => poll }
        final done;
    }

    chart Catches(none: Vec<u32> = []) {
        let keeper = Keeper();
        call ask = keeper.ECHO(..none) { catch => ask } => done;
        final done;
    }

    chart Busy(numbers: Vec<u32>) {
        let keeper = Keeper();
        let relay = Relay();
        call all = relay.PASS(..numbers) => again;
        call again = keeper.ECHO(1) { limit 10001 => done } => again;
        final done;
    }

    chart Approval {
        user ask { prompt: "Good?", on YES => done, on NO => refused }
        final done;
        failed refused;
    }

    chart Approved {
        agent write { task: "Write", on DONE => approval }
        chart approval = Approval() { catch => write } => done;
        final done;
    }
}

#[test]
fn a_loop_with_no_action_fails_and_says_why() {
    let polls = Sim::<Polls>::start(PollsArgs::new());
    assert!(polls.error().unwrap().contains("10000 times with no action in between; put an action or a `limit`"));

    let mut catches = Sim::<Catches>::start(CatchesArgs::new());
    assert!(catches.error().unwrap().contains("(it fails with: a batch takes"));
    assert_eq!(catches.crash().outcome(), Some(Outcome::Failed));
}

#[test]
fn many_messages_and_a_high_limit_are_no_such_loop() {
    let run = Sim::<Busy>::start(BusyArgs::new((0..=MAX_IDLE_ROUNDS).collect()));
    assert_eq!(run.outcome(), Some(Outcome::Complete), "{:?}", run.error());
}

#[test]
fn a_person_in_an_inner_chart_bounds_a_loop() {
    let mut run = Sim::<Approved>::start(ApprovedArgs::new());
    run.emit("write", "DONE").emit("approval.ask", "NO");
    assert_eq!(run.visits("write"), 2);
}

hyperchart::chart! {
    actor Polisher {
        message POLISH;
        receive idle { POLISH => polish }
        agent polish { task: "Polish it.", limit 3 => rested, on ROUGH => again }
        send again = self.POLISH() => rested;
        reply rested => idle;
    }

    chart Polishing {
        let polisher = Polisher();
        send first = polisher.POLISH() => ask;
        user ask { prompt: "Again?", on YES => first, on NO => done }
        final done;
    }
}

#[test]
fn a_limit_counts_across_messages_to_self_and_starts_afresh_with_any_other() {
    let mut run = Sim::<Polishing>::start(PolishingArgs {});
    for answer in ["YES", "NO"] {
        for _ in 0..3 {
            run.emit("@polisher.polish", "ROUGH").crash();
        }
        assert_eq!(run.pending(), ["ask"]);
        run.emit("ask", answer);
    }
    assert_eq!(run.outcome(), Some(Outcome::Complete));
}

chart! {
    chart Rounds {
        compound round {
            agent fix { task: "Fix it.", limit 2 => spent, on AGAIN => fix, on FIXED => fixed }
            final fixed;
            failed spent;
            catch => round,
            limit 2 => gave_up,
        } => done
        final done;
        failed gave_up;
    }
}

#[test]
fn a_container_may_start_again_when_a_limit_in_it_is_reached() {
    let mut run = Sim::<Rounds>::start(RoundsArgs::new());
    for _ in 0..4 {
        run.emit("round.fix", "AGAIN");
    }
    assert_eq!(run.outcome(), Some(Outcome::Failed));
}
