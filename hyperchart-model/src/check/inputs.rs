//! Each way into a state passes the inputs that it needs, and no others.

use super::{Checker, Code, listed};
use crate::chart::*;
use std::collections::{BTreeSet, HashMap, HashSet};

/// The inputs of every state that entering one state enters.
#[derive(Default)]
struct Wanted<'a> {
    names: BTreeSet<&'a str>,
    /// Those with no default, each with a state that declares it.
    required: Vec<(NodeId, &'a Param)>,
}

impl<'a> Wanted<'a> {
    fn of(params: impl Iterator<Item = (NodeId, &'a Param)>) -> Self {
        let mut wanted = Self::default();
        let mut required = HashSet::new();
        for (node, param) in params {
            wanted.names.insert(&param.name);
            if param.default.is_none() && param.default_from.is_none() && required.insert(&param.name) {
                wanted.required.push((node, param));
            }
        }
        wanted
    }
}

impl<'a> Checker<'a> {
    pub(super) fn check_inputs(&self) {
        let mut known = HashMap::new();
        for (id, node) in self.chart.iter() {
            for (_, target) in self.edges(id) {
                let passes = !target.bindings.is_empty();
                let wanted = known.entry((target.node, passes)).or_insert_with(|| self.wanted(target.node, passes));
                let codes = (Code::UnknownInput, Code::MissingInput);
                self.check_passed(target.node, target.mark, &target.bindings, wanted, "input", codes);
            }
            match &node.kind {
                NodeKind::Root { initial }
                | NodeKind::Map(Map { initial, .. })
                | NodeKind::Actor(Actor { initial, .. }) => {
                    self.check_first(*initial);
                }
                NodeKind::Chart(inner) if self.whole && !inner.chart.open_args => {
                    let wanted = Wanted::of(inner.chart.args.iter().map(|arg| (id, arg)));
                    let codes = (Code::UnknownArgument, Code::MissingArgument);
                    self.check_passed(id, node.mark, &inner.args, &wanted, "argument", codes);
                }
                _ => {}
            }
        }
    }

    /// The names matter only to a way in that `passes` some.
    fn wanted(&self, target: NodeId, passes: bool) -> Wanted<'a> {
        let inputs = |nodes: Vec<NodeId>| {
            nodes.into_iter().flat_map(|node| self.chart[node].inputs.iter().map(move |input| (node, input)))
        };
        let mut wanted = Wanted::of(inputs(self.entered(target, |_| None)));
        // A value may pass through a compound's final, though the compound's way out must do without it.
        let onward = |node: NodeId| match (&self.chart[node].kind, &self.chart[self.chart[node].parent?].kind) {
            (NodeKind::Final(_), NodeKind::Compound { done, .. }) if done.bindings.is_empty() => Some(done.node),
            _ => None,
        };
        if passes {
            wanted.names.extend(inputs(self.entered(target, onward)).map(|(_, input)| input.name.as_str()));
        }
        wanted
    }

    /// `target`, the states that entering it enters, and those that `onward` leads to from any of them.
    fn entered(&self, target: NodeId, onward: impl Fn(NodeId) -> Option<NodeId>) -> Vec<NodeId> {
        let mut entered = vec![target];
        let mut next = 0;
        let mut seen = HashSet::new();
        while let Some(&node) = entered.get(next) {
            let more = self.entered_with(node).iter().copied().chain(onward(node));
            entered.extend(more.filter(|&child| seen.insert(child)));
            next += 1;
        }
        entered
    }

    fn check_passed(
        &self,
        to: NodeId,
        mark: Mark,
        passed: &[Binding],
        wanted: &Wanted,
        what: &str,
        codes: (Code, Code),
    ) {
        let name = self.name(to);
        let mut misspelt = false;
        for binding in passed.iter().filter(|binding| !wanted.names.contains(binding.name.as_str())) {
            let mut fix = self.hint(&binding.name, wanted.names.iter().copied());
            misspelt |= !fix.is_empty();
            if fix.is_empty() && !wanted.names.is_empty() {
                fix = format!("; it takes {}", listed(wanted.names.iter().copied()));
            }
            self.report(codes.0, binding.mark, format!("`{name}` has no {what} `{}`{fix}", binding.name));
        }
        if misspelt || wanted.required.is_empty() {
            return;
        }
        let passed: HashSet<_> = passed.iter().map(|binding| &binding.name).collect();
        let missing = || wanted.required.iter().filter(|(_, param)| !passed.contains(&param.name));
        if let Some((_, first)) = missing().next() {
            let all = listed(missing().map(|(_, param)| param.name.as_str()));
            let (id, first) = (&self.chart[to].id, &first.name);
            let message =
                format!("`{name}` needs the {what} {all}; pass it, as in `{id}({first}: …)`, or give it a default");
            self.report(codes.1, mark, message);
        }
    }

    /// Nothing passes inputs to the first state of a chart, an item or an actor.
    fn check_first(&self, initial: NodeId) {
        for (node, input) in self.wanted(initial, false).required {
            let (state, name) = (self.name(node), &input.name);
            let message =
                format!("`{state}` is entered first, when nothing can pass `{name}`; give the input a default");
            self.report(Code::MissingInput, input.mark, message);
        }
    }
}
