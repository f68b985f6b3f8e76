//! Every way that a run could go, up to a bound.

use super::answers::event_for;
use super::{Move, Sim, encoded};
use crate::Value;
use crate::log::{Event, Seq, StatePath};
use serde::Serialize;
use std::fmt;

type Invariant<'a, C> = Box<dyn Fn(&Sim<C>) -> Result<(), String> + 'a>;

/// Plays every order of answers, verdicts, timers, failures and crashes. See [`Sim::explore`].
#[must_use = "nothing is explored until `run` or `check`"]
pub struct Explorer<'a, C> {
    start: Sim<C>,
    budget: Budget,
    max_states: usize,
    samples: Vec<Sample>,
    invariants: Vec<Invariant<'a, C>>,
}

/// What one path may still spend.
#[derive(Clone, Copy)]
struct Budget {
    moves: usize,
    failures: usize,
    crashes: usize,
}

struct Sample {
    state: String,
    event: Option<String>,
    value: Value,
}

/// How far an exploration went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Explored {
    /// The states of the run that were checked.
    pub states: usize,
    /// Paths on which the run ended.
    pub ended: usize,
    /// Paths that were left at the bound on their depth.
    pub cut: usize,
}

/// The shortest way to a stall or a broken assertion.
#[derive(Clone, thiserror::Error)]
#[error("{problem}, after {} move(s):\n{trace}", moves.len())]
pub struct Counterexample {
    /// What went wrong.
    pub problem: String,
    /// [`Sim::play`] these to get there.
    pub moves: Vec<Move>,
    /// The [`Sim::trace`] at that point.
    pub trace: String,
}

impl fmt::Debug for Counterexample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{self}")
    }
}

#[derive(Default)]
struct Search {
    explored: Explored,
    path: Vec<Move>,
    shortest: Option<Counterexample>,
}

impl<C> Sim<C> {
    /// Explores from here. By default a path has up to 12 moves, of which one may be a failure and none a crash.
    pub fn explore<'a>(&self) -> Explorer<'a, C> {
        Explorer {
            start: self.clone(),
            budget: Budget { moves: 12, failures: 1, crashes: 0 },
            max_states: 200_000,
            samples: Vec::new(),
            invariants: Vec::new(),
        }
    }
}

impl<'a, C> Explorer<'a, C> {
    /// The most moves on one path.
    pub fn depth(mut self, moves: usize) -> Self {
        self.budget.moves = moves;
        self
    }

    /// The most actions that fail on one path.
    pub fn failures(mut self, most: usize) -> Self {
        self.budget.failures = most;
        self
    }

    /// The most crashes on one path. A crash may come after any record.
    pub fn crashes(mut self, most: usize) -> Self {
        self.budget.crashes = most;
        self
    }

    /// How many states to check before giving up with a panic; 200,000 by default.
    pub fn max_states(mut self, most: usize) -> Self {
        self.max_states = most;
        self
    }

    /// A reply to try at `state`, as for [`Sim::reply`]. A path without keys serves every item.
    #[track_caller]
    pub fn sample(mut self, state: &str, reply: impl Serialize) -> Self {
        self.samples.push(Sample { state: state.into(), event: None, value: encoded(&reply) });
        self
    }

    /// An output to try with one event of `state`, as for [`Sim::emit_with`], or a payload for one of its signals.
    #[track_caller]
    pub fn sample_event(mut self, state: &str, event: &str, output: impl Serialize) -> Self {
        self.samples.push(Sample { state: state.into(), event: Some(event.into()), value: encoded(&output) });
        self
    }

    /// Asserts something after every move.
    pub fn always(self, claim: &'a str, holds: impl Fn(&Sim<C>) -> bool + 'a) -> Self {
        self.invariant(move |run| if holds(run) { Ok(()) } else { Err(format!("it is not true that {claim}")) })
    }

    /// Asserts something of every run that has ended.
    pub fn at_end(self, claim: &'a str, holds: impl Fn(&Sim<C>) -> bool + 'a) -> Self {
        self.always(claim, move |run| run.outcome().is_none() || holds(run))
    }

    /// Like [`always`](Self::always), for a check that says what is wrong.
    pub fn invariant(mut self, check: impl Fn(&Sim<C>) -> Result<(), String> + 'a) -> Self {
        self.invariants.push(Box::new(check));
        self
    }

    /// Explores, and panics with the shortest trace that stalls or breaks an assertion.
    #[track_caller]
    pub fn check(self) -> Explored {
        match self.run() {
            Ok(explored) => explored,
            Err(counterexample) => panic!("{counterexample}"),
        }
    }

    /// Explores, and returns the shortest trace that stalls or breaks an assertion.
    #[track_caller]
    pub fn run(self) -> Result<Explored, Counterexample> {
        let mut search = Search::default();
        // Going deeper by steps finds a near fault even where the whole space is too large.
        for moves in std::iter::successors(Some(1), |moves| Some(moves + 1 + moves / 2)) {
            let budget = Budget { moves: self.budget.moves.min(moves), ..self.budget };
            search.explored = Explored::default();
            self.visit(&self.start, self.start.head(), budget, &mut search);
            if let Some(shortest) = search.shortest {
                return Err(shortest);
            }
            assert!(
                search.explored.states <= self.max_states,
                "there are over {} states within {} moves; lower `depth` or raise `max_states`",
                self.max_states,
                budget.moves
            );
            if search.explored.cut == 0 || moves >= self.budget.moves {
                break;
            }
        }
        Ok(search.explored)
    }

    /// The move that led to `run` wrote the records from `fresh` on.
    fn visit(&self, run: &Sim<C>, fresh: Seq, budget: Budget, search: &mut Search) {
        search.explored.states += 1;
        let moves = run.moves_with(|state| self.samples_for(run, state));
        let can_only_fail = moves.iter().all(|next| matches!(next, Move::Fail(_)));
        let stall = (can_only_fail && run.outcome().is_none()).then(|| "the run stalls".to_owned());
        if let Some(problem) = self.invariants.iter().find_map(|check| check(run).err()).or(stall) {
            search.shortest = Some(Counterexample { problem, moves: search.path.clone(), trace: run.trace() });
            return;
        }
        search.explored.ended += usize::from(run.outcome().is_some());
        search.explored.cut += usize::from(run.outcome().is_none() && budget.moves == 0);
        let crashes = run.records.iter().rev().map(|record| record.seq).take_while(|&seq| seq >= fresh);
        for next in moves.into_iter().chain(crashes.map(Move::Crash)) {
            let is_shorter = search.shortest.as_ref().is_none_or(|found| search.path.len() + 1 < found.moves.len());
            let may_go_on = is_shorter && search.explored.states <= self.max_states;
            let Some(left) = budget.after(&next).filter(|_| may_go_on) else { continue };
            let mut after = run.clone();
            after.play(&next);
            let fresh = if let Move::Crash(seq) = next { seq } else { run.head() } + 1;
            search.path.push(next);
            self.visit(&after, fresh, left, search);
            search.path.pop();
        }
    }

    fn samples_for(&self, run: &Sim<C>, state: &StatePath) -> Vec<Event> {
        let applies = |sample: &&Sample| sample.state == state.as_str() || sample.state == state.template();
        let event = |sample: &Sample| match &sample.event {
            Some(name) => Event::new(name, Some(sample.value.clone())),
            None if !run.jobs.iter().any(|job| job.state == *state) => {
                run.stuck(format_args!("`{state}` takes signals; name the signal with `sample_event`"))
            }
            None => event_for(run.job(state.as_str()), sample.value.clone())
                .unwrap_or_else(|problem| run.stuck(format_args!("`{state}` cannot take its sample: {problem}"))),
        };
        self.samples.iter().filter(applies).map(event).collect()
    }
}

impl Budget {
    fn after(self, next: &Move) -> Option<Self> {
        Some(Self {
            moves: self.moves.checked_sub(1)?,
            failures: self.failures.checked_sub(matches!(next, Move::Fail(_)).into())?,
            crashes: self.crashes.checked_sub(matches!(next, Move::Crash(_)).into())?,
        })
    }
}
