//! Every way that a run could go, up to a bound.

use super::answers::event_for;
use super::expressions::ArmId;
use super::{Move, Sim, encoded};
use crate::Value;
use crate::log::{Event, Seq, StatePath};
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use std::fmt;

const FORCED_ARM: &str =
    " (on an arm whose condition no reply met; add a `sample` that does, or use `real_conditions`)";

type Invariant<'a, C> = Box<dyn Fn(&Sim<C>) -> Result<(), String> + 'a>;

/// Plays every order of answers, verdicts, timers, failures and crashes. See [`Sim::explore`].
#[must_use = "nothing is explored until `run` or `check`"]
pub struct Explorer<'a, C> {
    start: Sim<C>,
    budget: Budget,
    max_states: usize,
    forces_arms: bool,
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
    /// The arms that conditions have chosen, each with how many there were to choose from.
    taken: HashMap<ArmId, usize>,
    /// The arms to take wherever their conditions are asked, whatever those say.
    forced: HashSet<ArmId>,
}

impl<C> Sim<C> {
    /// Explores from here. By default a path has up to 12 moves, of which one may be a failure and none a crash.
    pub fn explore<'a>(&self) -> Explorer<'a, C> {
        Explorer {
            start: self.clone(),
            budget: Budget { moves: 12, failures: 1, crashes: 0 },
            max_states: 200_000,
            forces_arms: true,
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

    /// Takes only the arms that the conditions really choose.
    ///
    /// By default an arm that no path takes is then taken all the same, wherever its condition is asked.
    pub fn real_conditions(mut self) -> Self {
        self.forces_arms = false;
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
        loop {
            self.search(&mut search)?;
            // A forced arm can lead to conditions that had not been asked.
            let arms =
                search.taken.iter().flat_map(|(arm, count)| (0..*count).map(|place| ArmId { place, ..arm.clone() }));
            let is_new = |arm: &ArmId| !search.taken.contains_key(arm) && !search.forced.contains(arm);
            let untried: Vec<_> = arms.filter(is_new).collect();
            if untried.is_empty() || !self.forces_arms {
                return Ok(search.explored);
            }
            search.forced.extend(untried);
        }
    }

    #[track_caller]
    fn search(&self, search: &mut Search) -> Result<(), Counterexample> {
        // Going deeper by steps finds a near fault even where the whole space is too large.
        for moves in std::iter::successors(Some(1), |moves| Some(moves + 1 + moves / 2)) {
            let budget = Budget { moves: self.budget.moves.min(moves), ..self.budget };
            search.explored = Explored::default();
            self.visit(&self.start, self.start.head(), budget, search);
            if let Some(shortest) = search.shortest.take() {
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
        Ok(())
    }

    /// The move that led to `run` wrote the records from `fresh` on.
    fn visit(&self, run: &Sim<C>, fresh: Seq, budget: Budget, search: &mut Search) {
        search.explored.states += 1;
        let moves = run.moves_with(|state| self.samples_for(run, state));
        let can_only_fail = moves.iter().all(|next| matches!(next, Move::Fail(_)));
        let stall = (can_only_fail && run.outcome().is_none()).then(|| "the run stalls".to_owned());
        if let Some(problem) = self.invariants.iter().find_map(|check| check(run).err()).or(stall) {
            let is_forced = search.path.iter().any(|taken| matches!(taken, Move::Arm(..)));
            let problem = if is_forced { problem + FORCED_ARM } else { problem };
            search.shortest = Some(Counterexample { problem, moves: search.path.clone(), trace: run.trace() });
            return;
        }
        search.explored.ended += usize::from(run.outcome().is_some());
        search.explored.cut += usize::from(run.outcome().is_none() && budget.moves == 0);
        let crashes = run.records.iter().rev().map(|record| record.seq).take_while(|&seq| seq >= fresh);
        let other_arms = search.other_arms(run, fresh);
        for next in moves.into_iter().chain(other_arms).chain(crashes.map(Move::Crash)) {
            let is_shorter = search.shortest.as_ref().is_none_or(|found| search.path.len() + 1 < found.moves.len());
            let may_go_on = is_shorter && search.explored.states <= self.max_states;
            // Another arm is another outcome of the last move, so only several in a row use up the depth.
            let is_free = matches!(next, Move::Arm(..)) && !matches!(search.path.last(), Some(Move::Arm(..)));
            let left = if is_free { Some(budget) } else { budget.after(&next) };
            let Some(left) = left.filter(|_| may_go_on) else { continue };
            let mut after = run.clone();
            after.play(&next);
            let fresh = if let Move::Crash(seq) | Move::Arm(seq, _) = next { seq } else { run.head() } + 1;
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

impl Search {
    /// Notes the arms that `run` has taken from record `first` on, and gives a move for each other that is forced.
    fn other_arms<C>(&mut self, run: &Sim<C>, first: Seq) -> Vec<Move> {
        let mut moves = Vec::new();
        for (seq, arm, count) in run.arms_taken(first) {
            let is_forced =
                |&place: &usize| place != arm.place && self.forced.contains(&ArmId { place, ..arm.clone() });
            let possible = (0..count).filter(is_forced).filter(|&place| run.with_arm(seq, place).is_some());
            moves.extend(possible.map(|place| Move::Arm(seq, place)));
            self.taken.insert(arm, count);
        }
        moves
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
