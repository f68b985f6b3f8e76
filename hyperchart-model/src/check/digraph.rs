//! Searches of a directed graph. None recurses, since a chart may be 100,000 states long.

use std::collections::{HashMap, HashSet, VecDeque};

/// Each vertex's successors.
pub(super) struct Digraph(pub(super) Vec<Vec<usize>>);

impl Digraph {
    pub(super) fn new(vertices: usize) -> Self {
        Self(vec![Vec::new(); vertices])
    }

    /// Adds a vertex.
    pub(super) fn add(&mut self) -> usize {
        self.0.push(Vec::new());
        self.0.len() - 1
    }

    pub(super) fn reversed(&self) -> Self {
        let mut reversed = Self::new(self.0.len());
        for (from, successors) in self.0.iter().enumerate() {
            successors.iter().for_each(|&to| reversed.link(to, from));
        }
        reversed
    }

    pub(super) fn link(&mut self, from: usize, to: usize) {
        self.0[from].push(to);
    }

    /// Marks what `start` leads to as `seen`, and gives what was new, in postorder.
    pub(super) fn spread(&self, start: usize, seen: &mut [bool]) -> Vec<usize> {
        let mut order = Vec::new();
        let mut stack = Vec::new();
        if !std::mem::replace(&mut seen[start], true) {
            stack.push((start, self.0[start].iter()));
        }
        while let Some((vertex, successors)) = stack.last_mut() {
            match successors.next() {
                Some(&next) if !std::mem::replace(&mut seen[next], true) => stack.push((next, self.0[next].iter())),
                Some(_) => {}
                None => {
                    order.push(*vertex);
                    stack.pop();
                }
            }
        }
        order
    }

    /// The strongly connected components, each sorted. One comes before those that it leads to.
    pub(super) fn components(&self) -> Vec<Vec<usize>> {
        let (count, reversed) = (self.0.len(), self.reversed());
        let mut seen = vec![false; count];
        let order: Vec<_> = (0..count).flat_map(|vertex| self.spread(vertex, &mut seen)).collect();
        seen.fill(false);
        let components = order.into_iter().rev().map(|vertex| reversed.spread(vertex, &mut seen));
        let mut components: Vec<_> = components.filter(|component| !component.is_empty()).collect();
        components.iter_mut().for_each(|component| component.sort_unstable());
        components
    }

    /// For each component with a vertex that is `wanted`: a shortest cycle through the first.
    pub(super) fn cycles(&self, wanted: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let cycle = |component: Vec<usize>| {
            let start = component.iter().copied().find(|&vertex| wanted(vertex))?;
            (component.len() > 1 || self.0[start].contains(&start)).then(|| self.cycle(start, &component))
        };
        let mut cycles: Vec<_> = self.components().into_iter().filter_map(cycle).collect();
        cycles.sort_unstable();
        cycles
    }

    fn cycle(&self, start: usize, component: &[usize]) -> Vec<usize> {
        let mut unseen: HashSet<_> = component.iter().copied().collect();
        let mut came_from = HashMap::new();
        let mut queue = VecDeque::from([start]);
        while let Some(vertex) = queue.pop_front() {
            for &next in self.0[vertex].iter().filter(|next| unseen.remove(next)) {
                came_from.insert(next, vertex);
                queue.push_back(next);
            }
        }
        let back = |vertex: &usize| came_from.get(vertex).copied().filter(|_| *vertex != start);
        let mut cycle: Vec<_> = std::iter::successors(came_from.get(&start).copied(), back).collect();
        cycle.reverse();
        cycle
    }
}
