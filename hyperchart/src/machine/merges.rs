//! `merge` states: what each lands where, and whose turn it is.

use super::Machine;
use super::checkouts::CheckoutIndex;
use super::eval::{RenderError, Rendered, Scope};
use super::job::{Claim, JobId, MergeCommit, MergeSpec};
use super::schedule::Due;
use super::tree::{Inst, Pending};
use crate::log::{CheckoutId, Event, Seq, StatePath};
use foldhash::HashMap;
use hyperchart_model::chart::{Commit, MapItem, Merge};
use serde::Serialize;
use std::collections::BTreeSet;

/// The merges that have begun and not ended. Into each checkout only the first may run.
#[derive(Clone, Default)]
pub(super) struct MergeQueue {
    /// By the checkout that each lands in, and then by its invoke.
    order: BTreeSet<(CheckoutIndex, Seq, Inst)>,
    places: HashMap<Inst, (CheckoutIndex, Seq)>,
}

impl MergeQueue {
    fn first_into(&self, target: CheckoutIndex) -> Option<Inst> {
        let first = self.order.range((target, 0, Inst::ROOT)..).next();
        first.filter(|(into, ..)| *into == target).map(|&(.., merge)| merge)
    }
}

/// A merge that has begun and not ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct QueuedMerge {
    /// The `merge` state.
    pub state: StatePath,
    /// The record that began its visit.
    pub invoke: Seq,
    /// The checkout that it lands in.
    pub into: CheckoutId,
    /// How many merges into that checkout come before it. The one with none is under way.
    pub ahead: usize,
}

impl Machine {
    /// The checkout that a merge changes.
    fn merge_target(&self, inst: Inst, merge: &Merge) -> CheckoutIndex {
        let around = self.checkout_around(inst);
        if merge.from.is_some() { around } else { self.checkouts[around].parent.unwrap_or(around) }
    }

    /// Puts an action that has just been invoked at the end of the queue, if it is a merge.
    pub(super) fn join_merge_queue(&mut self, inst: Inst) {
        let Some(merge) = self.node(inst).merge() else { return };
        let target = self.merge_target(inst, merge);
        self.leave_merge_queue(inst);
        self.merges.order.insert((target, self.cascade.seq, inst));
        self.merges.places.insert(inst, (target, self.cascade.seq));
    }

    /// Takes an action that is being left out of the queue, and gives the next merge its turn.
    #[inline]
    pub(super) fn leave_merge_queue(&mut self, inst: Inst) {
        if self.merges.order.is_empty() {
            return;
        }
        let Some((target, invoke)) = self.merges.places.remove(&inst) else { return };
        self.merges.order.remove(&(target, invoke, inst));
        if let Some(next) = self.merges.first_into(target) {
            self.schedule(Due::Run(next));
        }
    }

    /// Whether `inst` is a merge that waits for an earlier one.
    #[inline]
    pub(super) fn awaits_merge_turn(&self, inst: Inst) -> bool {
        !self.merges.order.is_empty()
            && self.merges.places.get(&inst).is_some_and(|&(target, _)| self.merges.first_into(target) != Some(inst))
    }

    /// The merges that have begun and not ended. Those into one checkout are together, in their order.
    pub fn merge_queue(&self) -> Vec<QueuedMerge> {
        let mut queue: Vec<QueuedMerge> = Vec::new();
        for &(target, invoke, inst) in self.merges.order.iter().filter(|_| self.outcome().is_none()) {
            let into = self.checkouts[target].id.clone();
            let ahead = queue.last().filter(|last| last.into == into).map_or(0, |last| last.ahead + 1);
            queue.push(QueuedMerge { state: self.path(inst), invoke, into, ahead });
        }
        queue
    }

    pub(super) fn merge_spec(
        &self,
        scope: &mut Scope<'_>,
        merge: &Merge,
        id: JobId,
        pending: &Pending,
    ) -> Rendered<MergeSpec> {
        let source = match &merge.from {
            Some(item) => self.item_checkout(scope, item)?,
            None => self.checkout_around(id.inst),
        };
        let commit = match &merge.commit {
            None => MergeCommit::Uncommitted,
            Some(Commit::Each) => MergeCommit::Each,
            Some(Commit::One(message)) => MergeCommit::One(scope.text(message)?),
        };
        let guard_spec = |guard| {
            let claim = Claim { event: Event::new(Merge::MERGED, None), artifacts: Vec::new(), guard };
            self.render_with(id, pending, Some(&claim)).map(|job| job.spec)
        };
        let guard_count = self.node(id.inst).action().map_or(0, |action| action.guards.len());
        Ok(MergeSpec {
            source: self.checkout_specs(source)?,
            target: self.checkout_specs(self.merge_target(id.inst, merge))?,
            takes_item: merge.from.is_some(),
            commit,
            guards: (0..guard_count).map(guard_spec).collect::<Rendered<_>>()?,
        })
    }

    /// The checkout of the item that `from` names.
    fn item_checkout(&self, scope: &mut Scope<'_>, item: &MapItem) -> Rendered<CheckoutIndex> {
        let key = scope.word(&item.key)?;
        let spawn = self.locate(scope.at, item.map).and_then(|map| self.spawn(map));
        let items = || spawn.iter().flat_map(|spawn| &spawn.items).filter_map(|&it| Some((it, &self.item(it)?.key)));
        let found = items().find(|(_, known)| **known == key).and_then(|(item, _)| self.own_checkout(self.body(item)));
        found.ok_or_else(|| {
            const MOST_LISTED: usize = 10;
            let map = &self.program.chart_of(scope.at.site)[item.map].id;
            let keys: Vec<_> = items().take(MOST_LISTED).map(|(_, key)| format!("`{key}`")).collect();
            let known = match items().count() {
                0 => "it has none".to_owned(),
                count if count > MOST_LISTED => format!("it has {} and {} more", keys.join(", "), count - MOST_LISTED),
                _ => format!("it has {}", keys.join(", ")),
            };
            RenderError(format!("the map `{map}` has no item `{key}`; {known}"))
        })
    }
}
