//! What a rewind drops besides files: the finished items of maps, signals, and what agents have spent.

use crate::history::Observer;
use crate::workspace::source::SourceHistory;
use hyperchart::Str;
use hyperchart::log::{Fact, Index, Record, Seq, StatePath, Usage};
use hyperchart::machine::{Machine, Program};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// A signal from outside that arrived after the point to which a branch is rewound.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DroppedSignal {
    /// The record that received it, which has its payload.
    pub seq_id: Seq,
    /// Its name.
    pub name: Str,
    /// What it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Str>,
}

/// What a history has that a rewind may drop.
#[derive(Default)]
pub(super) struct Droppable {
    pub source: SourceHistory,
    /// By each item of a map: the last record of its actions.
    items: HashMap<StatePath, Seq>,
    spending: Vec<(Seq, Usage)>,
    signals: Vec<DroppedSignal>,
}

/// The items of maps that `state` is in, outermost first.
fn items_around(state: &StatePath) -> impl Iterator<Item = StatePath> {
    let path = state.as_str();
    let containers = path.match_indices('.').map(|(dot, _)| &path[..dot]);
    containers.filter(|container| container.rsplit('.').next().is_some_and(|name| name.contains('#'))).map(Into::into)
}

impl Observer for Droppable {
    fn new(_: &Arc<Program>) -> Self {
        Self::default()
    }

    fn see(&mut self, record: &Record, machine: Option<&Machine>) {
        self.source.see(record, machine);
        match &record.fact {
            Fact::Usage { usage, .. } => self.spending.push((record.seq, *usage)),
            Fact::Invoked { action, .. } | Fact::Completed { action, .. } | Fact::Validated { action, .. } => {
                self.items.extend(items_around(&action.state).map(|item| (item, record.seq)));
            }
            Fact::SignalReceived { signal, sender: None } => {
                let (name, subject) = (signal.name.clone(), signal.subject.clone());
                self.signals.push(DroppedSignal { seq_id: record.seq, name, subject });
            }
            _ => {}
        }
    }
}

impl Droppable {
    /// The items that are finished in `machine` and not at `head`, in the order in which they finished.
    pub fn finished_items(&self, machine: &Machine, index: &Index, head: Option<Seq>) -> Vec<StatePath> {
        let mut at_work = machine.active();
        at_work.retain(|state| machine.job_of(state).is_some());
        let unfinished: HashSet<_> = at_work.iter().flat_map(items_around).collect();
        let mut items: Vec<_> = self
            .items
            .iter()
            .filter(|(item, last)| !unfinished.contains(*item) && !index.in_history(head, **last))
            .collect();
        items.sort_by_key(|(item, last)| (**last, std::cmp::Reverse(item.as_str().len())));
        items.into_iter().map(|(item, _)| item.clone()).collect()
    }

    /// The signals that are not in the history of `head`, oldest first.
    pub fn signals(&self, index: &Index, head: Option<Seq>) -> Vec<DroppedSignal> {
        self.signals.iter().filter(|signal| !index.in_history(head, signal.seq_id)).cloned().collect()
    }

    /// What has been spent in records that are not in the history of `head`, if anything has.
    pub fn spent(&self, index: &Index, head: Option<Seq>) -> Option<Usage> {
        let mut spent = None::<Usage>;
        for (_, usage) in self.spending.iter().filter(|(seq, _)| !index.in_history(head, *seq)) {
            *spent.get_or_insert_default() += *usage;
        }
        spent
    }
}
