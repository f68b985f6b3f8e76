//! Folds the histories of many branches at once.

use super::{Log, Result};
use foldhash::HashMap;
use hyperchart::Str;
use hyperchart::log::{Record, Seq};
use std::rc::Rc;

/// What needs the state after some record.
enum Heir {
    /// The branch at this place among those that were asked for.
    Branch(usize),
    /// The chain of records that starts with this one.
    Chain(Seq),
}

impl Log {
    /// Folds the history of each of `branches`, as far as the log has been read, and gives what `end` makes of each.
    ///
    /// Every record is read and folded once. The state is cloned only where histories part.
    pub fn fold_each<S: Clone, T>(
        &self,
        branches: &[Str],
        new: S,
        mut step: impl FnMut(&mut S, &Record),
        mut end: impl FnMut(&Str, Rc<S>) -> T,
    ) -> Result<Vec<T>> {
        let heads = branches.iter().map(|name| Ok(self.index.branch(name)?.head)).collect::<Result<Vec<_>>>()?;
        let chains = self.index.histories(heads.iter().copied());
        let mut heirs = HashMap::<Option<Seq>, Vec<Heir>>::default();
        for (place, head) in heads.into_iter().enumerate() {
            heirs.entry(head).or_default().push(Heir::Branch(place));
        }
        for first in chains.iter().map(|chain| *chain.start()) {
            heirs.entry(self.index.parent(first)).or_default().push(Heir::Chain(first));
        }

        let (mut seeds, mut ends) = (HashMap::default(), Vec::new());
        let mut hand_on = |after: Option<Seq>, state: &Rc<S>, seeds: &mut HashMap<Seq, Rc<S>>| {
            for heir in heirs.remove(&after).unwrap_or_default() {
                match heir {
                    Heir::Branch(place) => ends.push((place, end(&branches[place], state.clone()))),
                    Heir::Chain(first) => _ = seeds.insert(first, state.clone()),
                }
            }
        };
        let mut state = Rc::new(new);
        hand_on(None, &state, &mut seeds);
        self.visit(chains, |_, record| {
            if let Some(seed) = seeds.remove(&record.seq) {
                state = seed;
            }
            step(Rc::make_mut(&mut state), record);
            hand_on(Some(record.seq), &state, &mut seeds);
        })?;
        ends.sort_by_key(|(place, _)| *place);
        Ok(ends.into_iter().map(|(_, end)| end).collect())
    }
}
