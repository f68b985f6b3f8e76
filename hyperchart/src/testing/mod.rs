//! Tests a chart on the real machine, with no agent, process, file or sleep.
//!
//! A [`Sim`] is a run in which the test plays every agent, script, person and guard, and the clock.
//! [`Sim::explore`] plays them in every order. A step that cannot be taken panics, and says what is
//! pending instead.
//!
//! States are named by instance path: `plan`, `chapters#0.write`, `@pool.$worker-1.work`.

mod answers;
mod edits;
mod explore;
mod expressions;
mod files;
mod inspect;
mod moves;
mod sample;
mod signals;
mod stored;
mod trace;

pub use answers::AnswerError;
pub use explore::{Counterexample, Explored, Explorer};
pub use moves::Move;
pub use stored::{LogError, check_log};

use crate::log::{Millis, Record, Seq};
use crate::machine::{Effect, Job, Machine, Program, Turn};
use crate::{Chart, Value};
use serde::Serialize;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

/// A chart that fills this many turns without waiting for anything is in a loop.
const MAX_BUSY_TURNS: usize = 256;

/// So is one that runs this many `fn … = expression` states.
const MAX_EXPRESSION_STATES: usize = 1_000_000;

/// Stands in for the type of a chart that was not written with `chart!`.
pub struct Loaded;

/// A run of the chart `C`, in memory and in virtual time. A clone goes its own way.
pub struct Sim<C = Loaded> {
    machine: Machine,
    records: Vec<Record>,
    now: Millis,
    /// Those that are out, oldest first.
    jobs: Vec<Job>,
    files: files::Files,
    trees: edits::Trees,
    chart: PhantomData<fn() -> C>,
}

impl<C> Clone for Sim<C> {
    fn clone(&self) -> Self {
        Self {
            machine: self.machine.clone(),
            records: self.records.clone(),
            jobs: self.jobs.clone(),
            files: self.files.clone(),
            trees: self.trees.clone(),
            ..*self
        }
    }
}

impl<C: Chart> Sim<C> {
    /// Starts a run.
    #[track_caller]
    pub fn start(args: C::Args) -> Self {
        Self::begin(Program::new(C::TABLES), &args)
    }
}

impl Sim {
    /// Starts a run of the chart in the text of a `chart.json`. `args` is a struct or a map, or `()`.
    ///
    /// No schema is enforced. For that, pass [`of`](Self::of) a program that checks them.
    #[track_caller]
    pub fn load(chart_json: &str, args: impl Serialize) -> Self {
        let json = match chart_json.trim_start_matches('\u{feff}').parse() {
            Ok(json) => json,
            Err(error) => panic!("the chart is not JSON: {error}"),
        };
        match hyperchart_model::json::load(&json) {
            Ok(loaded) => Self::of(Program::new(loaded.chart), args),
            Err(error) => panic!("the chart does not load: {error}"),
        }
    }

    /// Starts a run of any program.
    #[track_caller]
    pub fn of(program: Program, args: impl Serialize) -> Self {
        Self::begin(program, &args)
    }
}

impl<C> Sim<C> {
    fn idle(machine: Machine, records: Vec<Record>) -> Self {
        let now = records.last().map_or(0, |last| last.time);
        Self {
            machine,
            records,
            now,
            jobs: Vec::new(),
            files: files::Files::default(),
            trees: edits::Trees::default(),
            chart: PhantomData,
        }
    }

    #[track_caller]
    fn begin(program: Program, args: &impl Serialize) -> Self {
        let given = match encoded(args) {
            Value::Object(given) => given,
            Value::Null => Default::default(),
            other => panic!("a chart's arguments are a struct or a map, not {}", other.kind()),
        };
        let args = match program.prepare_args(&given) {
            Ok(args) => args,
            Err(error) => panic!("the run cannot start: {error}"),
        };
        let mut sim = Self::idle(Machine::new(Arc::new(program)), Vec::new());
        sim.turn(|machine, turn| machine.start(args, turn)).expect("checked arguments start a run");
        sim
    }

    /// Gives the machine one input, and lets it do all that follows.
    fn turn<T>(&mut self, input: impl FnOnce(&mut Machine, &mut Turn) -> T) -> T {
        let mut turn = Turn { now: self.now, next_seq: self.head() + 1, ..Turn::default() };
        let answer = input(&mut self.machine, &mut turn);
        let mut expressions = VecDeque::new();
        let (mut busy_turns, mut evaluated) = (0, 0);
        while busy_turns < MAX_BUSY_TURNS && evaluated < MAX_EXPRESSION_STATES {
            self.records.append(&mut turn.records);
            for effect in turn.effects.drain(..) {
                match effect {
                    Effect::Start(job) if expressions::runs_by_itself(job.contract.task()) => {
                        expressions.push_back(job)
                    }
                    Effect::Start(job) => self.jobs.push(*job),
                    Effect::Cancel(id) => self.jobs.retain(|job| job.id != id),
                }
            }
            if let Some(job) = expressions.pop_front() {
                if self.machine.is_wanted(job.id) {
                    let report = self.evaluate(&job);
                    self.machine.report(job.id, report, &mut turn);
                }
                evaluated += 1;
            } else if self.machine.next_wake().is_some_and(|wake| wake <= self.now) {
                self.machine.advance(&mut turn);
                busy_turns += 1;
            } else {
                return answer;
            }
        }
        panic!("the chart loops without waiting for anything, at {:?}", self.active());
    }

    /// Moves the clock on. Each deadline and each wait for a retry ends at its own time.
    pub fn advance(&mut self, time: Duration) -> &mut Self {
        let until = self.now.saturating_add(time.as_millis().try_into().unwrap_or(Millis::MAX));
        while let Some(wake) = self.machine.next_wake().filter(|&wake| wake <= until) {
            self.now = wake;
            self.turn(Machine::advance);
        }
        self.now = until;
        self
    }

    /// Kills the runner and resumes from the log. Whatever was pending starts again.
    pub fn crash(&mut self) -> &mut Self {
        *self = self.crashed_at(self.head());
        self
    }

    /// The run as it would go on had the runner died just after writing record `seq`.
    #[track_caller]
    pub fn crashed_at(&self, seq: Seq) -> Self {
        let mut resumed = self.replayed_to(seq);
        resumed.turn(Machine::resume);
        resumed
    }

    /// The history up to record `seq`, with nothing started.
    #[track_caller]
    fn replayed_to(&self, seq: Seq) -> Self {
        let Some(last) = self.records.iter().position(|record| record.seq == seq) else {
            panic!("the run has no record {seq}; its last is {}", self.head());
        };
        let mut machine = Machine::new(self.machine.program().clone());
        for record in &self.records[..=last] {
            machine.apply(record).expect("the machine replays what it wrote");
        }
        let mut replayed = Self {
            files: self.files.clone(),
            trees: self.trees.clone(),
            ..Self::idle(machine, self.records[..=last].to_vec())
        };
        if seq == self.head() {
            replayed.now = self.now;
        }
        replayed
    }

    /// Clears the run's failure, as `hyperchart retry` does.
    #[track_caller]
    pub fn retry(&mut self) -> &mut Self {
        if let Err(refused) = self.turn(Machine::retry) {
            self.stuck(format_args!("the run cannot be retried: {refused}"));
        }
        self
    }

    #[track_caller]
    fn stuck(&self, problem: impl std::fmt::Display) -> ! {
        panic!("{problem}\n{}", self.situation());
    }
}

#[track_caller]
fn encoded(value: &impl Serialize) -> Value {
    match Value::encode(value) {
        Ok(value) => value,
        Err(error) => panic!("the value cannot be recorded: {error}"),
    }
}
