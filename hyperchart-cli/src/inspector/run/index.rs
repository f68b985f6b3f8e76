//! An index of a history, built as it is folded: its visits, the edges that it took and the files that it pinned.
//!
//! It holds no content. What a visit was given and said is read from the log when someone asks.

use super::messages::MessageIndex;
use crate::inspector::chart::{Cause, Tree};
use crate::inspector::error::{InspectorError, Result};
use hyperchart::Str;
use hyperchart::log::{ActorFact, Fact, Millis, Pin, Record, Seq, SnapshotId, StatePath, Usage, Verdict};
use hyperchart::machine::{Instance, Machine, Program};
use hyperchart::model::chart::ActionKind;
use hyperchart_runner::run::Observer;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Default)]
pub struct HistoryIndex {
    pub(super) tree: Tree,
    /// One for each record.
    pub(super) marks: Vec<Mark>,
    pub(super) visits: Vec<Visit>,
    pub(super) steps: Vec<Step>,
    pub(super) revisions: Vec<Revision>,
    pub(super) messages: MessageIndex,
    /// The periods in which an action other than a question or a `wait` was under way.
    pub(super) busy: Vec<BusyPeriod>,
    /// The failures that a `catch` took, each with the state that failed.
    pub(super) caught: Vec<(Seq, StatePath)>,
    /// The records that gave a map its items.
    pub(super) spawns: Vec<(Seq, StatePath)>,
    /// The owner of the own checkout that each snapshot was last taken in.
    pub(super) snapshot_owners: foldhash::HashMap<SnapshotId, StatePath>,
    /// Whether a failure has stopped all work, and no retry has followed.
    has_failed: bool,
    /// Each state's latest visit.
    latest: foldhash::HashMap<StatePath, usize>,
    open: BTreeSet<usize>,
    /// How many of those are not a person's.
    working: usize,
    /// The state that each container entered last.
    inside: foldhash::HashMap<Instance, usize>,
}

pub(super) struct Mark {
    pub seq: Seq,
    pub time: Millis,
    pub visit: Option<usize>,
}

pub(super) struct BusyPeriod {
    /// The record that began it.
    pub seq: Seq,
    pub from: Millis,
    pub to: Option<Millis>,
}

/// One visit to an action state.
pub(super) struct Visit {
    pub invoke: Seq,
    pub state: StatePath,
    /// Absent if the chart has changed so that the visit does not fit it.
    pub instance: Option<Instance>,
    pub kind: ActionKind,
    pub number: u32,
    pub started: Millis,
    /// Every record that is about it.
    pub records: Vec<Seq>,
    /// What its agent spent, by the record that says so.
    pub spending: Vec<(Seq, Usage)>,
    /// Whether it changed the source.
    pub has_changes: bool,
    pub end: Option<End>,
}

impl Visit {
    /// Whether it only waits, for a person, a signal or a time.
    pub fn only_waits(&self) -> bool {
        matches!(self.kind, ActionKind::User | ActionKind::Wait)
    }

    /// How it had ended by record `at`.
    pub fn end_by(&self, at: Seq) -> Option<&End> {
        self.end.as_ref().filter(|end| end.seq <= at)
    }

    /// What it had spent by record `at`.
    pub fn usage_by(&self, at: Seq) -> Usage {
        let mut total = Usage::default();
        for (_, usage) in self.spending.iter().take_while(|(seq, _)| *seq <= at) {
            total += *usage;
        }
        total
    }
}

pub(super) struct End {
    pub seq: Seq,
    pub time: Millis,
    pub how: Ending,
}

pub(super) enum Ending {
    Answered(Str),
    TimedOut,
    /// A `catch` took its failure. One that ends the run leaves the visit open, for a retry.
    Failed,
    /// Its container was left.
    Cancelled,
}

/// A state was entered, or an edge was taken on the way to it.
pub(super) struct Step {
    pub seq: Seq,
    pub instance: Instance,
    pub edge: Option<usize>,
}

/// A file as one record pinned it.
pub(super) struct Revision {
    pub seq: Seq,
    pub path: Str,
    pub pin: Pin,
    pub visit: usize,
}

impl Observer for HistoryIndex {
    fn new(program: &Arc<Program>) -> Self {
        Self { tree: Tree::of(program), ..Self::default() }
    }

    fn see(&mut self, record: &Record, machine: Option<&Machine>) {
        let visit = match &record.fact {
            Fact::Invoked { action, .. } => Some(self.begin(record, &action.state, action.kind, machine)),
            Fact::Actor(_) | Fact::Spawned { .. } => None,
            fact => fact.state().and_then(|state| self.latest.get(state)).copied(),
        };
        self.marks.push(Mark { seq: record.seq, time: record.time, visit });
        if let Some(visit) = visit {
            self.visits[visit].records.push(record.seq);
            self.note(visit, record, machine);
        }
        if let Some(machine) = machine {
            self.trace(record, machine);
        }
        self.note_for_run(record);
    }
}

impl HistoryIndex {
    /// How many instances of action states there have been.
    pub(super) fn width(&self) -> usize {
        self.latest.len()
    }

    /// Where record `seq` is in the history, from 0.
    pub(super) fn position(&self, seq: Seq) -> Result<usize> {
        let found = self.marks.binary_search_by_key(&seq, |mark| mark.seq);
        found.map_err(|_| InspectorError::Missing(format!("record {seq} on this branch")))
    }

    /// The number of the visit that record `invoke` began.
    pub(super) fn visit(&self, invoke: Seq) -> Result<usize> {
        let found = self.visits.binary_search_by_key(&invoke, |visit| visit.invoke);
        found.map_err(|_| InspectorError::Missing(format!("visit that began at record {invoke} on this branch")))
    }

    /// The visits that had begun by record `at`.
    pub(super) fn visits_until(&self, at: Seq) -> &[Visit] {
        &self.visits[..self.visits.partition_point(|visit| visit.invoke <= at)]
    }

    fn begin(&mut self, record: &Record, state: &StatePath, kind: ActionKind, machine: Option<&Machine>) -> usize {
        let visit = self.visits.len();
        let earlier = self.latest.insert(state.clone(), visit);
        if let Some(earlier) = earlier {
            self.end(earlier, record, Ending::Cancelled);
        }
        self.visits.push(Visit {
            invoke: record.seq,
            state: state.clone(),
            instance: machine.and_then(|machine| machine.instance(state)),
            kind,
            number: earlier.map_or(1, |earlier| self.visits[earlier].number.saturating_add(1)),
            started: record.time,
            records: Vec::new(),
            spending: Vec::new(),
            has_changes: false,
            end: None,
        });
        self.open.insert(visit);
        self.working += usize::from(!self.visits[visit].only_waits());
        visit
    }

    fn end(&mut self, visit: usize, record: &Record, how: Ending) {
        if self.visits[visit].end.is_none() {
            self.open.remove(&visit);
            self.working -= usize::from(!self.visits[visit].only_waits());
            self.visits[visit].end = Some(End { seq: record.seq, time: record.time, how });
        }
    }

    fn is_under_way(&self, visit: usize, machine: &Machine) -> bool {
        let Visit { instance, invoke, .. } = self.visits[visit];
        instance.is_some_and(|instance| machine.open_visit(instance) == Some(invoke))
    }

    /// Notes what a record says that is not about one visit.
    fn note_for_run(&mut self, record: &Record) {
        match &record.fact {
            Fact::Failed(_) => self.has_failed = true,
            Fact::Reopened => self.has_failed = false,
            Fact::Caught(failure) => self.caught.push((record.seq, failure.origin.clone())),
            Fact::Spawned { path, .. } => self.spawns.push((record.seq, path.clone())),
            Fact::Actor(fact) => self.messages.see(record.seq, fact),
            Fact::Snapshot(snapshot) if !snapshot.checkout.is_root() => {
                self.snapshot_owners.insert(snapshot.id.clone(), snapshot.checkout.owner.clone());
            }
            _ => {}
        }

        let is_busy = self.working > 0 && !self.has_failed;
        match self.busy.last_mut() {
            // One step's end and the next one's start are written together.
            Some(last) if is_busy && last.to.is_none_or(|to| to == record.time) => last.to = None,
            _ if is_busy => self.busy.push(BusyPeriod { seq: record.seq, from: record.time, to: None }),
            Some(last) => last.to = last.to.or(Some(record.time)),
            None => {}
        }
    }

    fn note(&mut self, visit: usize, record: &Record, machine: Option<&Machine>) {
        match &record.fact {
            Fact::Usage { usage, .. } => self.visits[visit].spending.push((record.seq, *usage)),
            Fact::Snapshot(snapshot) => self.visits[visit].has_changes |= snapshot.changes.is_some(),
            _ => {}
        }
        if let Fact::Completed { artifacts, .. } | Fact::Validated { artifacts, .. } = &record.fact {
            let pinned =
                |(path, pin): &(Str, Pin)| Revision { seq: record.seq, path: path.clone(), pin: pin.clone(), visit };
            self.revisions.extend(artifacts.iter().map(pinned));
        }
        let how = match &record.fact {
            _ if machine.is_some_and(|machine| self.is_under_way(visit, machine)) => return,
            Fact::Completed { event, .. } | Fact::Validated { event, verdict: Verdict::Accepted, .. } => {
                Ending::Answered(event.name.clone())
            }
            Fact::SignalTaken { name, .. } => Ending::Answered(name.clone()),
            Fact::TimerFired { .. } => Ending::TimedOut,
            Fact::Computed(_) => match cause(&record.fact) {
                Cause::Event(event) => Ending::Answered(event.into()),
                Cause::Deadline => Ending::TimedOut,
                Cause::Failure => Ending::Failed,
                Cause::Done | Cause::Limit => return,
            },
            Fact::Caught(_) => Ending::Failed,
            _ => return,
        };
        self.end(visit, record, how);
    }

    fn trace(&mut self, record: &Record, machine: &Machine) {
        let cause = cause(&record.fact);
        // An item that drops out of a race, or wins it, takes no edge that says so.
        let mut cuts_short = cause == Cause::Failure;
        for (instance, container) in machine.entries() {
            self.inside.remove(&instance);
            let Some(container) = container else { continue };
            let seq = record.seq;
            let to = instance.node_number();
            if let Some(from) = self.inside.insert(container, to) {
                let edges = self.tree.way_taken(from, to, cause);
                self.steps.extend(edges.map(|edge| Step { seq, instance, edge: Some(edge) }));
                cuts_short |= self.tree.may_cancel(from, cause) || self.tree.states[from].keyword == "race";
            }
            self.steps.push(Step { seq, instance, edge: None });
        }
        // No record says that an action was cancelled.
        if cuts_short {
            let left: Vec<_> = self.open.iter().copied().filter(|&visit| !self.is_under_way(visit, machine)).collect();
            for visit in left {
                self.end(visit, record, Ending::Cancelled);
            }
        }
    }
}

fn cause(fact: &Fact) -> Cause<&str> {
    match fact {
        Fact::Completed { event, .. } | Fact::Validated { event, .. } => Cause::Event(&event.name),
        Fact::SignalTaken { name, .. } => Cause::Event(name),
        Fact::TimerFired { .. } => Cause::Deadline,
        Fact::Caught(_) => Cause::Failure,
        Fact::Computed(computed) => match computed.choice.as_ref().map(|choice| &choice.cause) {
            Some(hyperchart::log::Cause::On(event)) => Cause::Event(event),
            Some(hyperchart::log::Cause::After) => Cause::Deadline,
            Some(hyperchart::log::Cause::Catch) => Cause::Failure,
            _ => Cause::Done,
        },
        Fact::Actor(fact) => match &**fact {
            ActorFact::CallResolved { event: Some(event), .. } => Cause::Event(event),
            _ => Cause::Done,
        },
        _ => Cause::Done,
    }
}
