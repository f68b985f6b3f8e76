//! What a rewind drops besides files: the finished items of maps, and what agents have spent.

use crate::history::Observer;
use crate::workspace::source::SourceHistory;
use hyperchart::log::{Fact, Index, Record, Seq, StatePath, Usage};
use hyperchart::machine::{Machine, Program};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// What a history has that a rewind may drop.
#[derive(Default)]
pub(super) struct Droppable {
    pub source: SourceHistory,
    /// By each item of a map: the last record of its actions.
    items: HashMap<StatePath, Seq>,
    spending: Vec<(Seq, Usage)>,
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

    /// What has been spent in records that are not in the history of `head`, if anything has.
    pub fn spent(&self, index: &Index, head: Option<Seq>) -> Option<Usage> {
        let mut spent = None::<Usage>;
        for (_, usage) in self.spending.iter().filter(|(seq, _)| !index.in_history(head, *seq)) {
            *spent.get_or_insert_default() += *usage;
        }
        spent
    }
}
