//! Random charts, played in random orders.

use crate::invariants::{Observed, stored};
use crate::random_chart::{Dice, random_chart};
use hyperchart::machine::Machine;
use hyperchart::testing::{Move, Sim};

const MOST_MOVES: usize = 5_000;

/// Plays until the run ends, with few failures and now and then a `retry`.
fn play_out(run: &mut Sim, dice: &mut Dice, mut after_each: impl FnMut(&Sim)) {
    for _ in 0..MOST_MOVES {
        after_each(run);
        let mut moves = run.moves();
        if run.outcome().is_some() && run.machine().can_retry().is_ok() && !dice.one_in(3) {
            run.retry();
        } else if run.outcome().is_some() {
            return;
        } else {
            assert!(!moves.is_empty(), "{run:?}");
            if !dice.one_in(4) {
                moves.retain(|next| !matches!(next, Move::Fail(_)));
            }
            run.play(dice.pick(&moves));
        }
    }
    panic!("the run does not end:\n{run:?}");
}

fn runs(seeds: impl Iterator<Item = u8>) -> impl Iterator<Item = (u8, Dice, Sim)> {
    seeds.map(|seed| {
        let mut dice = Dice::new(seed);
        let run = Sim::load(&random_chart(&mut dice).to_string(), ());
        (seed, dice, run)
    })
}

#[test]
fn replaying_the_stored_log_gives_the_live_state_at_every_point() {
    for (seed, mut dice, mut run) in runs(0..=255) {
        let mut live = Vec::new();
        play_out(&mut run, &mut dice, |run| live.push(run.machine().view("main")));
        assert_eq!(Observed::of(&run).check(), Ok(()), "seed {seed}\n{run:?}");
        let (mut replayed, mut records) = (Machine::new(run.machine().program().clone()), stored(&run).into_iter());
        for view in live {
            while replayed.head() < Some(view.at) {
                replayed.apply(&records.next().unwrap()).unwrap();
            }
            assert_eq!(replayed.view("main"), view, "seed {seed}\n{run:?}");
        }
    }
}

#[test]
fn resuming_after_any_record_keeps_the_work_and_finishes() {
    for (seed, mut dice, mut run) in runs(0..40) {
        let mut jobs_at = Vec::new();
        play_out(&mut run, &mut dice, |run| jobs_at.push((run.head(), run.pending().join(" "))));
        for seq in 1..=run.head() {
            let mut resumed = run.crashed_at(seq);
            // A wait for a retry ends with no record, so a head can have several sets of jobs.
            if let Some((_, jobs)) = jobs_at.iter().find(|(head, _)| *head == seq) {
                assert_eq!((resumed.head(), &resumed.pending().join(" ")), (seq, jobs), "seed {seed}\n{resumed:?}");
            }
            play_out(&mut resumed, &mut dice, |_| {});
            assert_eq!(Observed::of(&resumed).check(), Ok(()), "seed {seed}\n{resumed:?}");
        }
    }
}

#[test]
fn the_invariants_hold_after_every_move_and_crash() {
    for (seed, mut dice, mut run) in runs(100..200) {
        play_out(&mut run, &mut dice, |run| {
            let resumed = run.crashed_at(run.head());
            assert_eq!(resumed.pending(), run.pending(), "seed {seed}\n{run:?}");
            assert_eq!(Observed::of(run).check(), Ok(()), "seed {seed}\n{run:?}");
        });
    }
}
