//! Transitions, and the inputs that they pass.

use super::code::Expected;
use super::value::Slot;
use super::{Graph, Lowerer, Moment, Scope};
use crate::report::{At, hint, nearest};
use crate::syntax::{self, Arm, Kind, Match, Pattern, last_name, word};
use hyperchart_model::Str;
use hyperchart_model::chart::{ActionKind, Binding, List, Mark, NodeId, Target, Transition, exit_event};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

impl<'a> Lowerer<'a> {
    pub(super) fn transitions(&mut self, id: NodeId) -> Vec<Transition> {
        let (place, scope) = (&self.outline[id], Scope::at(id).when(Moment::Replied));
        if let Some(arms) = &place.body.arms {
            if let Some((event, _)) = place.body.on.first() {
                self.error(event, "a state with `match` gives only its enum's events; make this one a variant");
                self.lose(Graph::Partial);
            }
            return self.arms(scope, arms);
        }
        let last_arms = place.body.on.iter().filter(|(_, arm)| arm.condition.is_none());
        if !self.report.distinct("event", last_arms.map(|(event, _)| event)) {
            self.lose(Graph::Partial);
        }
        let transition = |(event, arm): &'a (Ident, Arm)| {
            let mut name = word(event);
            if let (Some(Kind::Receive), Some(actor)) = (place.kind(), self.outline.actor_around(id)) {
                name = word(&self.message(actor, event)?.name);
            }
            let mark = self.mark(event);
            Some(self.transition(Scope { event: Some(event), ..scope }, name.into(), mark, arm))
        };
        place.body.on.iter().filter_map(transition).collect()
    }

    pub(super) fn exits(&mut self, id: NodeId) -> List<Transition> {
        let scope = Scope::at(id).when(Moment::Exited);
        let mut exits = Vec::new();
        for (statuses, arm) in &self.outline[id].body.exits {
            for status in statuses {
                let mark = self.mark(status.span);
                exits.push(self.transition(scope, exit_event(&status.name), mark, arm));
            }
        }
        exits.into()
    }

    fn transition(&mut self, scope: Scope<'a>, event: Str, mark: Mark, arm: &'a Arm) -> Transition {
        let of_state = std::mem::take(&mut self.value_names);
        self.binding_path.push("if".into());
        let condition = arm.condition.as_ref().map(|code| self.computation(scope, code, &Expected::Condition).into());
        self.binding_path.pop();
        self.value_names = of_state;
        Transition { event, condition, target: self.target(scope, &arm.target), mark }
    }

    fn arms(&mut self, scope: Scope<'a>, arms: &'a Match) -> Vec<Transition> {
        let patterns = || arms.arms.iter().flat_map(|(patterns, _)| patterns);
        let last_arms = arms.arms.iter().filter(|(_, arm)| arm.condition.is_none()).flat_map(|(patterns, _)| patterns);
        if !self.report.distinct("variant", last_arms.map(|pattern| &pattern.variant)) || arms.arms.is_empty() {
            self.lose(Graph::Partial);
        }
        let events = self.reply_type(scope.node);
        let is_merge = matches!(self.outline[scope.node].kind(), Some(Kind::Action { kind: ActionKind::Merge, .. }));
        if is_merge && patterns().filter(|pattern| !self.is_merge_variant(&pattern.variant)).count() > 0 {
            return Vec::new();
        }
        match events {
            Some(events) => {
                let (ty, naming) = (self.rust.ty(events, arms.keyword), self.enum_name(events));
                let (rust, names) =
                    (patterns().map(|p| Self::pattern(events, p)), patterns().map(|p| word(&p.variant)));
                self.checks.push(quote!({ #naming match #ty.value() { #(#rust => {})* _ => {} } }));
                // rustc's own error for a missing arm would suggest Rust syntax.
                let variants = self.variants(events);
                let complete = At::from(arms.keyword).call("expect_all", quote!(#variants, &[#(#names),*]));
                // A merge need name only the variants that can occur, which the model checks.
                if !is_merge {
                    self.rust.items.push(quote!(const _: () = #complete;));
                }
            }
            None if matches!(self.outline[scope.node].kind(), Some(Kind::Action { .. })) => {
                let name = &self.outline[scope.node].name;
                self.error(arms.keyword, format!("`match` needs an `#[events]` enum; write `{name} -> Enum {{`"));
            }
            None => {}
        }
        let mut transitions = Vec::new();
        for (patterns, arm) in &arms.arms {
            for pattern in patterns {
                let mark = self.mark(&pattern.variant);
                if let Some(events) = events {
                    let variant = self.variant(events, &pattern.variant);
                    self.rust.names.insert(mark, quote!(#variant.event()));
                }
                let name = word(&pattern.variant);
                let event = if is_merge { name.to_uppercase() } else { name };
                transitions.push(self.transition(Scope { pattern: Some(pattern), ..scope }, event.into(), mark, arm));
            }
        }
        transitions
    }

    /// Gives the enum back the name that its author knows, for the patterns in rustc's messages.
    pub(super) fn enum_name(&mut self, events: &syn::Type) -> TokenStream {
        let span = At::of(events).last;
        let (name, alias) = (Self::enum_ident(events, span), self.rust.alias(events, span));
        quote!(type #name = #alias;)
    }

    pub(super) fn enum_ident(events: &syn::Type, span: proc_macro2::Span) -> Ident {
        Ident::new(&last_name(events).map_or("Reply".into(), word), span)
    }

    /// `pattern` as Rust, for use after [`Self::enum_name`].
    pub(super) fn pattern(events: &syn::Type, Pattern { variant, fields, .. }: &Pattern) -> TokenStream {
        let name = Self::enum_ident(events, variant.span());
        quote_spanned!(variant.span()=> #name::#variant #fields)
    }

    /// The `&Variant` for one variant of `events`.
    pub(super) fn variant(&mut self, events: &syn::Type, variant: &Ident) -> TokenStream {
        let (variants, name) = (self.variants(events), word(variant));
        quote!(__p::variant(#variants, #name))
    }

    fn variants(&mut self, events: &syn::Type) -> TokenStream {
        let span = At::of(events).last;
        let alias = self.rust.alias(events, span);
        quote_spanned!(span=> <#alias as __p::Events>::VARIANTS)
    }

    pub(super) fn target(&mut self, scope: Scope<'a>, target: &'a syntax::Target) -> Target {
        let Some(node) = self.sibling(scope.node, &target.state) else {
            return self.lost_target(scope.node, &target.state);
        };
        let mut inputs = Vec::new();
        self.entered_inputs(node, &mut inputs);
        let owner = format!("`{}` has no input", self.outline[node].name);
        let of_state = std::mem::take(&mut self.value_names);
        let bindings = self.arguments(scope, &target.inputs, &inputs, ("input", &owner));
        self.value_names = of_state;
        Target { node, bindings: bindings.into(), mark: self.mark(&target.state) }
    }

    pub(super) fn lost_target(&mut self, from: NodeId, at: &Ident) -> Target {
        self.lose(Graph::Partial);
        Target { node: from, bindings: List::EMPTY, mark: self.mark(at) }
    }

    fn sibling(&mut self, from: NodeId, state: &Ident) -> Option<NodeId> {
        let (outline, name) = (self.outline, word(state));
        let container = &outline[outline[from].parent?];
        if let Some(node) = container.child(&name) {
            return Some(node);
        }
        let siblings = outline.names(&container.states);
        let here = &outline[from].name;
        let elsewhere = |node: &NodeId| outline[*node].name == name && outline[*node].state().is_some();
        let Some(other) = outline.ids().find(elsewhere) else {
            self.error(state, format!("there is no state `{name}` beside `{here}`{}", hint(&name, &siblings)));
            self.lose(Graph::Partial);
            return container.child(&nearest(&name, &siblings)?);
        };
        let fix = match outline.ancestry(other).find(|node| container.states.contains(node)) {
            Some(holder) => format!("go to `{}`, which holds it", outline[holder].name),
            None if container.actor().is_some() => "an actor goes only to its own states".to_owned(),
            None => format!("leave `{}` by a `final`, or by an `on` of its own", container.name),
        };
        self.refuse(state, format!("a transition leads to a sibling, and `{name}` is not beside `{here}`; {fix}"))
    }

    /// The inputs of `node` and of the states that start with it.
    fn entered_inputs(&self, node: NodeId, inputs: &mut Vec<&'a syntax::Param>) {
        let place = &self.outline[node];
        inputs.extend(place.inputs());
        let started = match place.kind() {
            Some(Kind::Compound) => 1,
            Some(Kind::Parallel) => place.states.len(),
            _ => 0,
        };
        place.states.iter().take(started).for_each(|&child| self.entered_inputs(child, inputs));
    }

    /// Values for `params`, by name. An unknown name is reported as "{owner} `name`".
    pub(super) fn arguments(
        &mut self,
        scope: Scope<'a>,
        given: &'a [syntax::Binding],
        params: &[&'a syntax::Param],
        (what, owner): (&str, &str),
    ) -> Vec<Binding> {
        self.report.distinct(what, given.iter().map(|binding| &binding.name));
        let known: Vec<_> = params.iter().map(|param| word(&param.name)).collect();
        let mut bindings: Vec<Binding> = Vec::new();
        for binding in given {
            let mut name = word(&binding.name);
            if !known.contains(&name) {
                self.error(&binding.name, format!("{owner} `{name}`{}", hint(&name, &known)));
                // Stand in for whichever was meant, so that it is not reported missing too.
                let is_open = |known: &&String| given.iter().all(|given| word(&given.name) != **known);
                let open: Vec<_> = known.iter().filter(is_open).collect();
                let Some(meant) = nearest(&name, &open).or_else(|| open.first().copied().cloned()) else { continue };
                name = meant;
                bindings.push(Binding { name: name.into(), value: Self::lost_value(), mark: self.mark(&binding.name) });
                continue;
            }
            let mut lowered = None;
            for param in params.iter().filter(|param| word(&param.name) == name) {
                let slot = Slot::of(self, &param.ty);
                lowered = Some(self.binding(scope, binding, Some(&slot)));
            }
            bindings.extend(lowered);
        }
        let mut seen = std::collections::HashSet::new();
        bindings.retain(|binding| seen.insert(binding.name.clone()));
        bindings
    }
}
