//! Actors, and the states that send, call and reply.

use super::value::Slot;
use super::{Graph, Lowerer, Scope};
use crate::report::{At, hint, nearest};
use crate::syntax::{self, Kind, Placement, State, ValueKind, word};
use hyperchart_model::Value;
use hyperchart_model::chart::*;
use proc_macro2::Ident;
use quote::{format_ident, quote, quote_spanned};
use std::collections::{BTreeMap, HashSet};

impl<'a> Lowerer<'a> {
    pub(super) fn actor(&mut self, id: NodeId, placement: &'a Placement, actor: &'a syntax::Actor) -> Actor {
        if !self.report.distinct("message", actor.body.messages.iter().map(|message| &message.name)) {
            self.lose(Graph::Broken);
        }
        let message = |message: &syntax::Message| Message {
            name: word(&message.name).into(),
            input: self.rust.stored(&message.content),
            returns: match message.reply.as_ref().map(|reply| self.rust.stored(reply)) {
                Some(events) if message.named => Returns::Event(events),
                Some(reply) => Returns::Single(reply),
                None => Returns::Void,
            },
            mark: self.mark(&message.name),
        };
        Actor {
            protocol: actor.body.messages.iter().map(message).collect(),
            input: self.actor_input(id, actor),
            input_value: Expr::Object(self.actor_arguments(id, placement, actor).into()),
            pool: placement.pool,
            initial: self.initial(id, &actor.name),
        }
    }

    /// A hidden struct of the actor's parameters, defined at its first placement.
    fn actor_input(&mut self, id: NodeId, actor: &syntax::Actor) -> Type {
        let name = format_ident!("__{}Input", actor.name);
        let is_same = |other: NodeId| self.outline[other].actor().is_some_and(|other| other.name == actor.name);
        if !self.outline.ids().take(id.index()).any(is_same) {
            let fields =
                actor.params.iter().map(|syntax::Param { doc, name, ty, .. }| quote!(#[doc = #doc] #name: #ty));
            self.rust.items.push(crate::data::data(syn::parse_quote!(struct #name { #(#fields),* })));
        }
        self.rust.stored(&syn::parse_quote!(#name))
    }

    fn actor_arguments(&mut self, id: NodeId, placement: &'a Placement, actor: &'a syntax::Actor) -> Vec<Binding> {
        let (params, owner) = (actor.params.iter().collect::<Vec<_>>(), format!("`{}` has no parameter", actor.name));
        let mut given = self.arguments(Scope::at(id), &placement.args, &params, ("argument", &owner));
        for Param { name, default, mark, .. } in self.params(NodeId::ROOT, &actor.params).iter().cloned() {
            if given.iter().all(|binding| binding.name != name) {
                let missing = || format!("`{}` needs the argument `{name}`; pass `{name}: …`", actor.name);
                let value = default.or_else(|| self.refuse(&placement.actor, missing()));
                given.push(Binding { name, value: value.map_or_else(Self::lost_value, Expr::Const), mark });
            }
        }
        given
    }

    /// The entry of `actor`'s protocol that `name` means.
    pub(super) fn message(&mut self, actor: &'a syntax::Actor, name: &Ident) -> Option<&'a syntax::Message> {
        let written = word(name);
        Self::message_called(actor, &written).or_else(|| {
            let known: Vec<_> = actor.body.messages.iter().map(|message| word(&message.name)).collect();
            self.error(name, format!("`{}` has no message `{written}`{}", actor.name, hint(&written, &known)));
            let near = nearest(&written, &known);
            self.lose(if near.is_some() { Graph::Partial } else { Graph::Broken });
            Self::message_called(actor, &near?)
        })
    }

    pub(super) fn message_called(actor: &'a syntax::Actor, name: &str) -> Option<&'a syntax::Message> {
        actor.body.messages.iter().find(|message| word(&message.name) == name)
    }

    /// The actor that `name` means at `from`: the nearest `let` around it, or `self`.
    pub(super) fn recipient(&self, from: NodeId, name: &Ident) -> Option<NodeId> {
        let (outline, name) = (self.outline, word(name));
        if name == "self" {
            return outline[from].parent.filter(|&parent| outline[parent].actor().is_some());
        }
        let mut placed = outline.ancestry(from).skip(1).flat_map(|owner| &outline[owner].actors);
        placed.find(|&&actor| outline[actor].name == name).copied()
    }

    fn unknown_recipient(&mut self, from: NodeId, actor: &Ident) {
        let (outline, name) = (self.outline, word(actor));
        self.lose(Graph::Broken);
        let is_it = |node: &NodeId| outline[*node].actor().is_some() && outline[*node].name == name;
        if name == "self" {
            self.error(actor, "`self` is an actor's own mailbox; here, name an actor that a `let` placed");
        } else if let Some(owner) = outline.ids().find(is_it).and_then(|actor| outline[actor].parent) {
            let (owner, here) = (&outline[owner].path, &outline[from].name);
            self.error(actor, format!("`{name}` lives only inside `{owner}`; move its `let` out to where `{here}` is"));
        } else if !outline.lost_actors.contains(&name) {
            let known: Vec<_> =
                outline.ancestry(from).flat_map(|owner| outline.names(&outline[owner].actors)).collect();
            let fix =
                if known.is_empty() { format!("; place one: `let {name} = Actor(…);`") } else { hint(&name, &known) };
            self.error(actor, format!("there is no actor `{name}` here{fix}"));
        }
    }

    pub(super) fn post(&mut self, id: NodeId, state: &'a State, post: &'a syntax::Post) -> Post {
        if state.body.subject.is_some() {
            self.error(&state.name, "only a signal has a subject; remove `for`, and put the value in the message");
        }
        let to = self.recipient(id, &post.actor);
        if to.is_none() {
            self.unknown_recipient(id, &post.actor);
        }
        let message = to.and_then(|to| self.outline[to].actor()).and_then(|actor| self.message(actor, &post.message));
        let slot = message.map(|message| {
            let content = self.rust.alias(&message.content, post.message.span());
            match post.batch {
                true => Slot::new(self, quote!(__p::ty::<__p::Vec<#content>>())),
                false => Slot::of(self, &message.content),
            }
        });
        let input = match (&post.content, message) {
            (Some(content), _) => self.value(Scope::at(id), content, slot.as_ref()),
            (None, Some(message)) if !is_unit(&message.content) => {
                self.error(&post.message, format!("`{0}` holds a value; write `{0}(…)`", message.name));
                Self::lost_value()
            }
            (None, _) => Expr::Const(Const::Json(Value::Null)),
        };
        let needs_match = post.call && !post.batch && message.is_some_and(|message| message.named);
        if needs_match && state.body.arms.is_none() {
            let name = &post.message;
            self.error(name, format!("`{name}` has named replies; follow the call with `match {{ Reply => …, … }}`"));
            self.lose(Graph::Broken);
        }
        Post {
            to: to.unwrap_or(id),
            to_self: post.actor == "self",
            message: message.map(|message| word(&message.name)).unwrap_or_default().into(),
            input,
            batch: post.batch,
            call: post.call,
            done: (state.done.is_some() || state.body.arms.is_none() && !needs_match).then(|| self.done(id, state)),
        }
    }

    /// Gives each `reply` the message that reaches it, and then its value.
    pub(super) fn answers(&mut self, nodes: &mut [Node]) {
        for (id, messages) in messages_at_replies(nodes) {
            let (Some(actor), Some(state)) = (self.outline.actor_around(id), self.outline[id].state()) else {
                continue;
            };
            let (Kind::Reply(value), NodeKind::Reply(answer)) = (&state.kind, &mut nodes[id.index()].kind) else {
                continue;
            };
            answer.message = messages[0].as_str().into();
            // With several, the model's checks name them.
            if let ([_], Some(message)) = (messages.as_slice(), Self::message_called(actor, &messages[0])) {
                let event = self.answer(id, state, message, value.as_ref(), answer);
                self.rust.names.extend(event.map(|event| (nodes[id.index()].mark, event)));
                self.keep_checks(id);
            }
        }
    }

    /// Fills in `answer`, and gives the wire name of its event if it has one.
    fn answer(
        &mut self,
        id: NodeId,
        State { name: state, .. }: &State,
        message: &syntax::Message,
        value: Option<&'a syntax::Value>,
        answer: &mut ReplyState,
    ) -> Option<proc_macro2::TokenStream> {
        let name = &message.name;
        let Some(reply) = &message.reply else {
            return self.refuse(value?.at, format!("`{name}` has no reply; remove this value, or declare `-> Reply`"));
        };
        answer.output = Some(Self::lost_value());
        answer.event = message.named.then(|| "_".into());
        let Some(value) = value else {
            return self.refuse(state, format!("`{name}` expects a reply; write `reply {state} = … =>`"));
        };
        if !message.named {
            let slot = Slot::of(self, reply);
            answer.output = Some(self.value(Scope::at(id), value, Some(&slot)));
            return None;
        }
        let path = match (&value.kind, value.name()) {
            (ValueKind::Constant(path) | ValueKind::Holding(path, _) | ValueKind::Struct(path, _), _) => path.clone(),
            (_, Some(name)) if word(name).starts_with(char::is_uppercase) => name.clone().into(),
            _ => return self.refuse(value.at, format!("`{name}` has named replies; give a variant, as in `Done(…)`")),
        };
        let variant = &path.segments.last()?.ident;
        let constructor = match path.get_ident() {
            Some(_) => {
                let events = Self::enum_ident(reply, variant.span());
                quote_spanned!(variant.span()=> #events::#variant)
            }
            None => quote!(#path),
        };
        let table = self.variant(reply, variant);
        answer.event = Some(word(variant).into());
        answer.output = self.variant_output(Scope::at(id), reply, (constructor, &table), value);
        Some(quote!(#table.event()))
    }

    /// The output of the named reply `value`, which `constructor` builds and `table` describes.
    fn variant_output(
        &mut self,
        scope: Scope<'a>,
        events: &syn::Type,
        (constructor, table): (proc_macro2::TokenStream, &proc_macro2::TokenStream),
        value: &'a syntax::Value,
    ) -> Option<Expr> {
        let (naming, slot) = (self.enum_name(events), Slot::of(self, events));
        self.checks.push(naming);
        match &value.kind {
            ValueKind::Holding(_, held) => {
                let content = Slot::inferred(self, |held| quote_spanned!(value.at.last=> #constructor(#held)));
                let place = &content.name;
                self.expect_constant(
                    Some(&slot),
                    value.at,
                    quote_spanned!(value.at.last=> #constructor(#place.value())),
                );
                Some(self.value(scope, held, Some(&content)))
            }
            ValueKind::Struct(_, fields) => {
                let key = |name: &str, at: At| quote_spanned!(at.first=> __p::literal_key(#name, #table.field(#name)));
                Some(self.object(scope, (constructor, value.at), fields, Some(&slot), key))
            }
            _ => {
                self.expect_constant(Some(&slot), value.at, constructor);
                None
            }
        }
    }
}

fn is_unit(ty: &syn::Type) -> bool {
    matches!(ty, syn::Type::Tuple(tuple) if tuple.elems.is_empty())
}

/// For each `reply` that any message reaches, those messages.
fn messages_at_replies(nodes: &[Node]) -> BTreeMap<NodeId, Vec<String>> {
    let receives = nodes.iter().filter(|node| matches!(node.kind, NodeKind::Receive));
    let mut waiting: Vec<_> =
        receives.flat_map(|node| &node.on).map(|on| (on.target.node, on.event.as_str())).collect();
    let (mut seen, mut found) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    while let Some((id, message)) = waiting.pop() {
        let node = &nodes[id.index()];
        match node.kind {
            _ if !seen.insert((id, message)) => {}
            NodeKind::Receive => {}
            NodeKind::Reply(_) => found.entry(id).or_default().push(message.to_owned()),
            _ => waiting.extend(node.edges().map(|(_, target)| (target.node, message))),
        }
    }
    found
}
