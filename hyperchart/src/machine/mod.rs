//! The statechart machine: facts and the time go in; facts to record and effects come out.
//!
//! It never reads a clock, opens a file or awaits. A host drives it like this:
//!
//! 1. [`Machine::new`], then [`apply`](Machine::apply) for each record of the branch's history.
//!    That is all a reader needs.
//! 2. [`start`](Machine::start) if there were none, or else [`resume`](Machine::resume).
//! 3. Sync the [`Turn`]'s records, and only then carry out its effects.
//! 4. [`report`](Machine::report) what jobs say, and [`advance`](Machine::advance) at
//!    [`next_wake`](Machine::next_wake). Go to 3.
//!
//! A live machine folds each record that it writes through the same code as `apply`, so it cannot
//! write one that a replay would refuse.

mod actors;
mod changed_args;
mod checkouts;
mod computed;
mod contract;
mod definitions;
mod eval;
mod exports;
mod files;
mod fold;
mod idle_loops;
mod job;
mod merges;
mod pacing;
mod program;
mod races;
mod recorded_order;
mod render;
mod replay;
mod report;
mod schedule;
mod settings;
mod signals;
mod status;
mod transitions;
mod tree;
mod view;

pub use actors::ActorStatus;
pub use checkouts::{CheckoutView, JobHistory, OpenStep};
pub use computed::catching_panics;
pub use contract::{ArgsError, CheckedEvent, Contract, Refusal};
pub use eval::RenderError;
pub use exports::{Export, ExportContent};
pub use fold::{Folded, ReplayError};
pub use job::*;
pub use merges::QueuedMerge;
pub use program::{Program, SchemaCompiler, Validator};
pub use replay::*;
pub use report::{Report, RetryRefused};
pub use schedule::{Effect, Turn};
pub use settings::known_value;
pub use signals::{KeptSignal, SignalReceipt, SignalRefused, WaitView};
pub use status::{Focus, Instance, ItemView, Mailbox, ProgramNode, StateStatus};
pub use view::*;

use crate::log::{Failure, Millis, Pin, Seq, StatePath, Usage};
use crate::{Object, Str, Value};
use checkouts::CheckoutIndex;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use tree::{Frame, Inst, Role, Slot};

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It reached a `final` state.
    Complete,
    /// It reached a `failed` state, or a failure that nothing handled.
    Failed,
}

/// The state of one branch of one run.
#[derive(Clone)]
pub struct Machine {
    program: Arc<Program>,
    frames: Vec<Frame>,
    /// Those of each frame in turn.
    slots: Vec<Slot>,
    /// Every instance that a record may name.
    named: HashMap<StatePath, Inst>,
    actors: actors::Actors,
    checkouts: checkouts::Checkouts,
    exports: exports::Exports,
    merges: merges::MergeQueue,
    signals: signals::KeptSignals,
    /// By checkout and path: the inner chart that last wrote an artifact there.
    holders: HashMap<(CheckoutIndex, Str), files::Holder>,
    /// By checkout and path: the action in a map's item that last wrote an artifact there, and the record at which it did.
    item_files: HashMap<(CheckoutIndex, Str), (Inst, Seq)>,
    /// Whether an argument has been changed, so that a path that is built from one may have too.
    has_changed_args: bool,
    definitions: definitions::Definitions,
    usage: Usage,
    head: Option<Seq>,
    failure: Option<Failure>,
    /// Set once a top-level final is reached and every actor has stopped.
    ended: Option<Outcome>,
    output: Option<Value>,
    retype: bool,
    cascade: transitions::Cascade,
    /// Absent while replaying: what is due follows from the state, and is worked out on going live.
    live: Option<schedule::Live>,
}

impl Machine {
    /// A machine that has seen no record.
    pub fn new(program: Arc<Program>) -> Self {
        Self::with_args(program, Object::default(), None)
    }

    fn with_args(program: Arc<Program>, args: Object, live: Option<schedule::Live>) -> Self {
        let mut machine = Self {
            frames: Vec::new(),
            slots: Vec::new(),
            program,
            named: HashMap::default(),
            actors: actors::Actors::default(),
            checkouts: checkouts::Checkouts::default(),
            exports: exports::Exports::default(),
            merges: merges::MergeQueue::default(),
            signals: signals::KeptSignals::default(),
            has_changed_args: false,
            holders: HashMap::default(),
            item_files: HashMap::default(),
            definitions: definitions::Definitions::default(),
            usage: Usage::default(),
            head: None,
            failure: None,
            ended: None,
            output: None,
            retype: false,
            cascade: transitions::Cascade::default(),
            live,
        };
        machine.add_frame(Inst::ROOT, StatePath::default(), Role::Root);
        machine.slot_mut(Inst::ROOT).extra_mut().args = Some(args);
        machine.enter(Inst::ROOT, Vec::new());
        machine.settle();
        machine
    }

    /// Decodes every replayed value as its type, for a log that another revision of the chart wrote.
    pub fn retyping(mut self) -> Self {
        self.retype = true;
        self
    }

    /// The chart that it runs.
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// The last record that it has seen.
    pub fn head(&self) -> Option<Seq> {
        self.head
    }

    /// The run's arguments.
    pub fn args(&self) -> Object {
        self.slot(Inst::ROOT).extra().and_then(|extra| extra.args.clone()).unwrap_or_default()
    }

    /// How the run ended, if it has.
    pub fn outcome(&self) -> Option<Outcome> {
        if self.failure.is_some() { Some(Outcome::Failed) } else { self.ended }
    }

    /// The failure that ended the run.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// The value that the final state gave.
    pub fn output(&self) -> Option<&Value> {
        self.output.as_ref()
    }

    /// What agents have spent in this history.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// The latest result of a state.
    pub fn result(&self, state: &StatePath) -> Option<&Value> {
        self.slot(*self.named.get(state)?).result()
    }

    /// How often a state has been visited.
    pub fn visits(&self, state: &StatePath) -> u32 {
        self.named.get(state).map_or(0, |&inst| self.slot(inst).visits)
    }

    /// The content that each artifact in the branch's own directory should have, by path: accepted files and those
    /// under a guard's eye.
    pub fn pins(&self) -> Vec<(Str, Pin)> {
        let accepted = self.checkouts[CheckoutIndex::ROOT].pins.iter();
        let mut pins: HashMap<_, _> = accepted.map(|(path, (pin, _))| (path.clone(), pin.clone())).collect();
        for (_, pending) in
            self.pendings().into_iter().filter(|&(inst, _)| self.checkout_around(inst) == CheckoutIndex::ROOT)
        {
            pins.extend(pending.claim().into_iter().flat_map(|claim| claim.artifacts.iter().cloned()));
        }
        let mut pins: Vec<_> = pins.into_iter().collect();
        pins.sort_by(|a, b| a.0.cmp(&b.0));
        pins
    }

    /// The states that the last record entered, in order.
    pub fn entered(&self) -> impl Iterator<Item = StatePath> {
        let states = self.cascade.entered.iter().filter(|&&inst| !self.is_body(inst) && !self.node(inst).id.is_empty());
        states.map(|&inst| self.path(inst))
    }

    /// The earliest deadline of any pending action, also before the machine is live.
    pub fn first_deadline(&self) -> Option<Millis> {
        self.pendings().into_iter().filter_map(|(inst, _)| self.deadline(inst)).min()
    }

    /// Whether a live machine has a timer that will move it on by itself: a sleep, or the wait before a retry.
    /// The deadline of a gate, or of a `wait` that takes signals, is not one.
    pub fn is_sleeping(&self) -> bool {
        let awaits_outside = |inst: Inst| self.is_gate(inst) || !self.program[inst.site].signals.is_empty();
        let is_backing_off = |inst| self.pending(inst).is_some_and(|pending| pending.wake != self.deadline(inst));
        let mut timed = self.live.iter().flat_map(schedule::Live::states_with_timers);
        self.outcome().is_none() && timed.any(|inst| !awaits_outside(inst) || is_backing_off(inst))
    }

    /// When the next deadline passes, or the next wait between attempts is over.
    pub fn next_timer(&self) -> Option<Millis> {
        self.live.as_ref().filter(|_| self.outcome().is_none())?.next_timer()
    }

    /// When [`advance`](Self::advance) should next be called, if no job reports first.
    pub fn next_wake(&self) -> Option<Millis> {
        self.live.as_ref().filter(|_| self.outcome().is_none())?.next_wake()
    }
}
