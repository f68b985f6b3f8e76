//! Which vertices lie on every path to which, by Lengauer and Tarjan's algorithm.

use super::digraph::Digraph;

const NONE: usize = usize::MAX;

/// For each vertex that vertex 0 leads to: the places that it and all that it dominates take up in a list.
pub(super) struct Dominators(Vec<std::ops::Range<usize>>);

impl Dominators {
    pub(super) fn of(graph: &Digraph) -> Self {
        let (vertices, parents, numbers) = preorder(graph);
        let predecessors = graph.reversed();
        let before =
            |at: usize| predecessors.0[vertices[at]].iter().map(|&from| numbers[from]).filter(|&it| it != NONE);
        let nearest = immediate(&parents, before);

        let mut sizes = vec![1; vertices.len()];
        (1..vertices.len()).rev().for_each(|at| sizes[nearest[at]] += sizes[at]);
        let (mut ranges, mut next_free) = (vec![NONE..NONE; graph.0.len()], vec![0; vertices.len()]);
        for (at, &vertex) in vertices.iter().enumerate() {
            let start = next_free[nearest[at]];
            next_free[nearest[at]] += sizes[at];
            (ranges[vertex], next_free[at]) = (start..start + sizes[at], start + 1);
        }
        Self(ranges)
    }

    /// Whether every path to `then` passes `first`, as it does if there is none.
    pub(super) fn precedes(&self, first: usize, then: usize) -> bool {
        self.0[then].is_empty() || self.0[first].contains(&self.0[then].start)
    }
}

/// Numbers the vertices depth first. Gives each number's vertex and parent, and each vertex's number.
fn preorder(graph: &Digraph) -> (Vec<usize>, Vec<usize>, Vec<usize>) {
    let (mut vertices, mut parents, mut numbers) = (Vec::new(), Vec::new(), vec![NONE; graph.0.len()]);
    let mut pending = vec![(0, 0)];
    while let Some((vertex, parent)) = pending.pop() {
        if numbers[vertex] == NONE {
            numbers[vertex] = vertices.len();
            pending.extend(graph.0[vertex].iter().map(|&next| (next, vertices.len())));
            vertices.push(vertex);
            parents.push(parent);
        }
    }
    (vertices, parents, numbers)
}

/// Each number's immediate dominator.
fn immediate<I: Iterator<Item = usize>>(parents: &[usize], predecessors: impl Fn(usize) -> I) -> Vec<usize> {
    let count = parents.len();
    let mut forest = Forest { above: vec![NONE; count], least: (0..count).collect(), semi: (0..count).collect() };
    let (mut nearest, mut waiting) = (vec![0; count], vec![Vec::new(); count]);
    for at in (1..count).rev() {
        for from in predecessors(at) {
            let least = forest.least_above(from);
            forest.semi[at] = forest.semi[at].min(forest.semi[least]);
        }
        waiting[forest.semi[at]].push(at);
        forest.above[at] = parents[at];
        for below in std::mem::take(&mut waiting[parents[at]]) {
            let least = forest.least_above(below);
            nearest[below] = if forest.semi[least] < forest.semi[below] { least } else { parents[at] };
        }
    }
    for at in 1..count {
        if nearest[at] != forest.semi[at] {
            nearest[at] = nearest[nearest[at]];
        }
    }
    nearest
}

/// The part of the search tree that has been dealt with.
struct Forest {
    above: Vec<usize>,
    /// Of a number and those that its link to `above` skips, the one with the least semidominator.
    least: Vec<usize>,
    semi: Vec<usize>,
}

impl Forest {
    /// Of `start` and those above it, short of the root, the one with the least semidominator.
    fn least_above(&mut self, start: usize) -> usize {
        let has_grandparent = |at: &usize| self.above[*at] != NONE && self.above[self.above[*at]] != NONE;
        let way: Vec<_> =
            std::iter::successors(Some(start), |&at| Some(self.above[at])).take_while(has_grandparent).collect();
        for at in way.into_iter().rev() {
            let above = self.above[at];
            if self.semi[self.least[above]] < self.semi[self.least[at]] {
                self.least[at] = self.least[above];
            }
            self.above[at] = self.above[above];
        }
        self.least[start]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_vertex_dominates_what_cannot_be_reached_without_it(
            successors in prop::collection::vec(prop::collection::vec(0..16usize, 1..4), 16),
        ) {
            let graph = Digraph(successors);
            let dominators = Dominators::of(&graph);
            for first in 0..16 {
                let mut seen = vec![false; 16];
                seen[first] = true;
                let reached = graph.spread(0, &mut seen);
                for then in 0..16 {
                    prop_assert_eq!(dominators.precedes(first, then), !reached.contains(&then));
                }
            }
        }
    }
}
