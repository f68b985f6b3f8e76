//! Which checkout each state works in, and what the snapshots say of it.

use super::Machine;
use super::eval::{Rendered, each};
use super::fold::{Replayed, refuse};
use super::job::{CheckoutSpec, Job};
use super::schedule::Turn;
use super::tree::{Inst, Progress};
use super::{Outcome, ReplayError};
use crate::Str;
use crate::log::{CheckoutId, Fact, Occasion, Pin, Pins, Seq, Snapshot, SnapshotId, SourceState, StatePath};
use foldhash::HashMap;
use hyperchart_model::chart::NodeKind;
use serde::Serialize;

/// A checkout's position in [`Checkouts`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CheckoutIndex(u32);

impl CheckoutIndex {
    /// The branch's own directory.
    pub const ROOT: Self = Self(0);
}

/// Every checkout that the history has entered, the branch's own directory first.
#[derive(Clone)]
pub(super) struct Checkouts {
    all: Vec<Checkout>,
    /// All but the first.
    by_id: HashMap<CheckoutId, CheckoutIndex>,
}

#[derive(Clone)]
pub(super) struct Checkout {
    pub id: CheckoutId,
    owner: Inst,
    pub parent: Option<CheckoutIndex>,
    /// Absent until its first snapshot.
    pub source: Option<SourceState>,
    /// The record of its latest snapshot; 0 if it has none.
    pub latest_at: Seq,
    /// The steps that have had the snapshot before them, and not yet the one after.
    pub open_steps: HashMap<Inst, OpenStep>,
    /// The visit that began here when nothing else was at work, for as long as nothing else has been.
    sole_visit: Option<Seq>,
    /// By path: the accepted artifact, and the record that accepted it.
    pub pins: HashMap<Str, (Pin, Seq)>,
}

/// A step that has had the snapshot before it, and not yet the one after.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenStep {
    /// The action.
    pub state: StatePath,
    /// The record that began its visit.
    pub invoke: Seq,
    /// Where it works.
    pub checkout: CheckoutId,
    /// The files as it found them.
    pub before: SnapshotId,
    /// The record of that snapshot.
    pub at: Seq,
}

/// What the snapshots say of one action.
#[derive(Clone, Default)]
pub(super) struct StepMarks {
    /// The files as its first visit to this checkout found them.
    first_visit: Option<(CheckoutIndex, SnapshotId)>,
    /// The files as its latest visit found them, with that visit's invoke.
    visit: Option<(Seq, SnapshotId)>,
    /// The record of the latest snapshot before an attempt.
    started_at: Seq,
    /// For a merge: the invoke of the last visit that landed, and what the parent held then.
    landed: Option<(Seq, SnapshotId)>,
}

/// What the snapshots so far mean for a job that is about to start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, serde::Deserialize)]
pub struct JobHistory {
    /// The files as the state's first visit to this checkout found them; absent if this is its first start.
    pub first_visit: Option<SnapshotId>,
    /// The files as this visit found them, if this attempt starts over and nothing else has worked there since.
    pub start_over_from: Option<SnapshotId>,
    /// For a merge whose visit has landed, and whose reply was not recorded: what the parent held then.
    pub landed: Option<SnapshotId>,
}

/// An own checkout that has been made.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckoutView {
    /// Which it is.
    #[serde(flatten)]
    pub id: CheckoutId,
    /// The checkout that it was made from.
    pub parent: CheckoutId,
    /// Whether its owner is still at work.
    pub is_live: bool,
    /// Its snapshots.
    #[serde(flatten)]
    pub source: SourceState,
}

impl Job {
    /// Whether its checkout is that of an item of a map or a race, whose states work there one at a time and have no
    /// checkouts of their own. Such a checkout can be on any machine.
    pub fn is_of_sequential_item(&self) -> bool {
        let program = &self.contract.program;
        let mut around = std::iter::successors(program[self.contract.site].parent, |&site| program[site].parent);
        let Some(owner) = around.find(|&site| program.node(site).checkout.is_some()) else { return false };
        let mut inside = program[owner].children.clone();
        while let Some(site) = inside.pop() {
            let node = program.node(site);
            if node.checkout.is_some()
                || matches!(node.kind, NodeKind::Parallel { .. } | NodeKind::Map(_) | NodeKind::Actor(_))
            {
                return false;
            }
            inside.extend(&program[site].children);
        }
        matches!(program.node(owner).kind, NodeKind::Map(_))
    }
}

impl Checkout {
    fn new(id: CheckoutId, owner: Inst, parent: Option<CheckoutIndex>) -> Self {
        let (open_steps, pins) = Default::default();
        Self { id, owner, parent, source: None, latest_at: 0, open_steps, sole_visit: None, pins }
    }
}

impl Default for Checkouts {
    fn default() -> Self {
        Self { all: vec![Checkout::new(CheckoutId::default(), Inst::ROOT, None)], by_id: HashMap::default() }
    }
}

impl Checkouts {
    fn find(&self, id: &CheckoutId) -> Option<CheckoutIndex> {
        if id.is_root() { Some(CheckoutIndex::ROOT) } else { self.by_id.get(id).copied() }
    }

    /// `checkout`, then its parent, and so on up to the branch's own directory.
    pub fn lineage(&self, checkout: CheckoutIndex) -> impl Iterator<Item = CheckoutIndex> {
        std::iter::successors(Some(checkout), |&checkout| self[checkout].parent)
    }
}

impl std::ops::Index<CheckoutIndex> for Checkouts {
    type Output = Checkout;

    fn index(&self, index: CheckoutIndex) -> &Checkout {
        &self.all[index.0 as usize]
    }
}

impl std::ops::IndexMut<CheckoutIndex> for Checkouts {
    fn index_mut(&mut self, index: CheckoutIndex) -> &mut Checkout {
        &mut self.all[index.0 as usize]
    }
}

impl Machine {
    /// Gives a container or an item that is being entered a new checkout.
    pub(super) fn begin_checkout(&mut self, owner: Inst) {
        let id = CheckoutId { owner: self.path(owner), entered: self.cascade.seq };
        let index = CheckoutIndex(self.checkouts.all.len() as u32);
        let parent = self.checkout_around(owner);
        self.checkouts.all.push(Checkout::new(id.clone(), owner, Some(parent)));
        self.checkouts.by_id.insert(id, index);
        self.slot_mut(owner).extra_mut().checkout = Some(index);
    }

    /// The checkout of `owner`'s latest entry, if it has its own.
    pub(super) fn own_checkout(&self, owner: Inst) -> Option<CheckoutIndex> {
        self.slot(owner).extra()?.checkout
    }

    /// The nearest checkout around `inst`.
    #[inline]
    pub(super) fn checkout_around(&self, inst: Inst) -> CheckoutIndex {
        if self.checkouts.by_id.is_empty() {
            return CheckoutIndex::ROOT;
        }
        self.ancestry(inst).skip(1).find_map(|outer| self.own_checkout(outer)).unwrap_or(CheckoutIndex::ROOT)
    }

    /// The own checkouts from the outermost down to `checkout`, as a job needs them.
    pub(super) fn checkout_specs(&self, checkout: CheckoutIndex) -> Rendered<Vec<CheckoutSpec>> {
        let mut specs = Vec::new();
        for index in self.checkouts.lineage(checkout).filter(|&index| index != CheckoutIndex::ROOT) {
            let Checkout { id, owner, .. } = &self.checkouts[index];
            let Some(declared) = &self.node(*owner).checkout else { continue };
            let mut scope = self.scope(*owner);
            specs.push(CheckoutSpec {
                id: id.clone(),
                setup: each(&declared.setup, |word| scope.word(word))?,
                protect: declared.protect.iter().map(|pattern| pattern.text.clone()).collect(),
            });
        }
        specs.reverse();
        Ok(specs)
    }

    pub(super) fn fold_snapshot(&mut self, snapshot: &Snapshot) -> Replayed<()> {
        let at = self.cascade.seq;
        let Some(index) = self.checkouts.find(&snapshot.checkout) else {
            return refuse(format!("`{}` no longer has its own checkout", snapshot.checkout.owner));
        };
        let step = snapshot.state.as_ref().and_then(|state| self.named.get(state)).copied();
        let is_pending = |step: &Inst| self.pending(*step).is_some_and(|it| Some(it.invoke) == snapshot.invoke);
        if snapshot.when == Occasion::Before
            && step.filter(is_pending).is_some_and(|step| self.checkout_around(step) != index)
        {
            return refuse("the state now works in another checkout");
        }
        let checkout = &mut self.checkouts[index];
        checkout.source.get_or_insert_with(|| SourceState::new(&snapshot.id)).update(snapshot);
        checkout.latest_at = at;
        if checkout.sole_visit != snapshot.invoke {
            checkout.sole_visit = None;
        }
        self.note_snapshot_for_diffs(index, step, snapshot);
        let (Some(step), Some(invoke)) = (step, snapshot.invoke) else { return Ok(()) };
        match snapshot.when {
            Occasion::Before => self.open_step(index, step, invoke, &snapshot.id),
            Occasion::After => _ = self.checkouts[index].open_steps.remove(&step),
            Occasion::Landed => self.marks_mut(step).landed = Some((invoke, snapshot.id.clone())),
            Occasion::Opened | Occasion::Updated => {}
        }
        Ok(())
    }

    fn marks_mut(&mut self, step: Inst) -> &mut StepMarks {
        self.slot_mut(step).extra_mut().marks.get_or_insert_default()
    }

    fn open_step(&mut self, index: CheckoutIndex, step: Inst, invoke: Seq, before: &SnapshotId) {
        let at = self.cascade.seq;
        let state = self.path(step);
        let marks = self.marks_mut(step);
        marks.started_at = at;
        if marks.first_visit.as_ref().is_none_or(|(checkout, _)| *checkout != index) {
            marks.first_visit = Some((index, before.clone()));
        }
        let begins_visit = marks.visit.as_ref().is_none_or(|(visit, _)| *visit != invoke);
        if begins_visit {
            marks.visit = Some((invoke, before.clone()));
        }
        let checkout = &mut self.checkouts[index];
        let opened = OpenStep { state, invoke, checkout: checkout.id.clone(), before: before.clone(), at };
        checkout.open_steps.insert(step, opened);
        if begins_visit && checkout.open_steps.len() == 1 {
            checkout.sole_visit = Some(invoke);
        }
    }

    /// Records a snapshot. The machine need not be live, and the step that it is about need not still be wanted.
    pub fn record_snapshot(&mut self, snapshot: Snapshot, turn: &mut Turn) -> Result<(), ReplayError> {
        self.write(Fact::Snapshot(Box::new(snapshot)), turn)
    }

    /// What a checkout's snapshots add up to; absent if it has had none.
    pub fn source(&self, checkout: &CheckoutId) -> Option<&SourceState> {
        self.checkouts[self.checkouts.find(checkout)?].source.as_ref()
    }

    /// The artifacts that have been accepted in the own checkout that `job` works in; none for the branch's directory.
    pub fn checkout_pins(&self, job: &Job) -> Pins {
        let own = Some(self.checkout_around(job.id.inst)).filter(|index| *index != CheckoutIndex::ROOT);
        let pins = own.into_iter().flat_map(|index| &self.checkouts[index].pins);
        pins.map(|(path, (pin, _))| (path.clone(), pin.clone())).collect()
    }

    /// Whether a checkout's owner is still at work, or could be after a `retry`.
    pub fn is_checkout_live(&self, checkout: &CheckoutId) -> bool {
        self.checkouts.find(checkout).is_some_and(|index| self.is_live(index))
    }

    fn is_live(&self, index: CheckoutIndex) -> bool {
        let owner = self.checkouts[index].owner;
        if index == CheckoutIndex::ROOT {
            return self.outcome() != Some(Outcome::Complete);
        }
        let has_finished =
            self.is_body(owner) && self.item(owner.frame).is_some_and(|it| it.progress == Progress::Finished);
        self.is_active(owner) && self.own_checkout(owner) == Some(index) && !has_finished
    }

    /// Every own checkout that has been made in this history, oldest first.
    pub fn checkouts(&self) -> impl Iterator<Item = CheckoutView> {
        (1..self.checkouts.all.len() as u32).map(CheckoutIndex).filter_map(|index| {
            let checkout = &self.checkouts[index];
            Some(CheckoutView {
                source: checkout.source.clone()?,
                id: checkout.id.clone(),
                parent: self.checkouts[checkout.parent?].id.clone(),
                is_live: self.is_live(index),
            })
        })
    }

    /// The steps that have had the snapshot before them and not the one after, oldest first.
    pub fn open_steps(&self) -> Vec<OpenStep> {
        let mut steps: Vec<_> = self.checkouts.all.iter().flat_map(|it| it.open_steps.values().cloned()).collect();
        steps.sort_by_key(|step| step.at);
        steps
    }

    /// The state around `action`, or the action itself, that has the instance path or else the template path `outer`.
    /// It comes with a number that differs each time that state is entered.
    pub fn entry_around(&self, action: &StatePath, outer: &str) -> Option<(StatePath, u64)> {
        let around = || self.named.get(action).into_iter().flat_map(|&inst| self.ancestry(inst));
        let exact = around().find(|&inst| self.path(inst).as_str() == outer);
        let found = exact.or_else(|| around().filter(|&inst| self.path(inst).template() == outer).last())?;
        Some((self.path(found), self.slot(found).arrival))
    }

    /// What the snapshots mean for `job`. Ask when it starts, by when the jobs that it replaces have had theirs.
    pub fn job_history(&self, job: &Job) -> JobHistory {
        let step = job.id.inst;
        let Some(marks) = self.slot(step).extra().and_then(|extra| extra.marks.as_deref()) else {
            return JobHistory::default();
        };
        let index = self.checkout_around(step);
        let follows_failure = job.backoff.as_ref().is_some_and(|backoff| !backoff.parked);
        let follows_restart = job.rejection.as_ref().is_some_and(|it| it.restart && it.at == job.attempt);
        // An attempt that has started once is being resumed, and goes on with the files as it left them.
        let starts_over = (follows_failure || follows_restart) && job.claim.is_none() && marks.started_at < job.attempt;
        let is_alone = self.checkouts[index].sole_visit == Some(job.invoke);
        JobHistory {
            first_visit: marks.first_visit.clone().filter(|(checkout, _)| *checkout == index).map(|(_, id)| id),
            start_over_from: if starts_over && is_alone { marks.visit.clone().map(|(_, id)| id) } else { None },
            landed: marks.landed.clone().filter(|(visit, _)| *visit == job.invoke).map(|(_, id)| id),
        }
    }
}
