//! Which record follows which, in space that grows with forks and not with records.

use super::Seq;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// The parents of records 1 to `last`.
#[derive(Clone, Debug, Default)]
pub(super) struct Ancestry {
    stretches: Vec<Stretch>,
    last: Seq,
}

/// Records up to the next stretch, each but the first the child of the one numbered before it.
///
/// Stretches form a tree. It is deep when branches are written in turn, so each also has a long
/// link, laid out as in a skew-binary list, by which any ancestor is a logarithmic climb away.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    first: Seq,
    parent: Option<Seq>,
    depth: usize,
    /// The stretch that holds `parent`; itself at a root.
    up: usize,
    far_up: usize,
}

impl Ancestry {
    pub fn last(&self) -> Seq {
        self.last
    }

    pub fn has(&self, seq: Seq) -> bool {
        (1..=self.last).contains(&seq)
    }

    /// Adds a chain of `count` records below `parent`, which must exist.
    pub fn extend(&mut self, parent: Option<Seq>, count: u64) {
        if parent != Some(self.last) {
            let (first, this) = (self.last + 1, self.stretches.len());
            self.stretches.push(match parent.map(|parent| self.place(parent)) {
                None => Stretch { first, parent, depth: 0, up: this, far_up: this },
                Some(up) => {
                    let above = self.stretches[up];
                    let far = self.stretches[above.far_up];
                    let even = above.depth - far.depth == far.depth - self.stretches[far.far_up].depth;
                    Stretch { first, parent, depth: above.depth + 1, up, far_up: if even { far.far_up } else { up } }
                }
            });
        }
        self.last += count;
    }

    /// The stretch of a record that exists.
    fn place(&self, seq: Seq) -> usize {
        self.stretches.partition_point(|stretch| stretch.first <= seq) - 1
    }

    fn stretch(&self, seq: Seq) -> Option<&Stretch> {
        self.has(seq).then(|| &self.stretches[self.place(seq)])
    }

    pub fn parent(&self, seq: Seq) -> Option<Seq> {
        let stretch = self.stretch(seq)?;
        if seq == stretch.first { stretch.parent } else { Some(seq - 1) }
    }

    pub fn contains(&self, head: Seq, seq: Seq) -> bool {
        let Some(mut stretch) = self.stretch(head).filter(|_| seq <= head) else { return false };
        while stretch.first > seq {
            if stretch.parent.is_none_or(|parent| parent < seq) {
                return false;
            }
            let far = &self.stretches[stretch.far_up];
            stretch = if far.first > seq { far } else { &self.stretches[stretch.up] };
        }
        true
    }

    pub fn histories(&self, heads: impl Iterator<Item = Option<Seq>>) -> Vec<RangeInclusive<Seq>> {
        // For each stretch, by its first record: the last that is in a history.
        let mut ends = BTreeMap::new();
        for mut end in heads {
            while let Some((last, stretch)) = end.and_then(|last| Some((last, self.stretch(last)?))) {
                end = stretch.parent.filter(|_| !ends.contains_key(&stretch.first));
                ends.entry(stretch.first).and_modify(|known: &mut Seq| *known = last.max(*known)).or_insert(last);
            }
        }
        ends.into_iter().map(|(first, last)| first..=last).collect()
    }
}
