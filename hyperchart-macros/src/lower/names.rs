//! What the first name of a selector means.

use super::outline::Item;
use super::selector::Found;
use super::{Lowerer, Moment, Scope};
use crate::report::{At, hint, nearest};
use crate::syntax::{Kind, Member, Param, word};
use hyperchart_model::chart::{ActionKind, NodeId, Source};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// A name in scope that is not a state.
#[derive(Clone, Copy)]
enum Meaning<'a> {
    /// A pattern's binding: the field, and the name that it was given.
    Bound(&'a str, &'a Ident),
    Event,
    Error,
    /// What a script printed, in an `exit`.
    Output,
    Input(NodeId, u32, &'a Param),
    Key(NodeId),
    Item(NodeId),
    ActorParam(&'a Param),
    Message(&'a syn::Type),
    Arg(&'a Param),
}

impl<'a> Lowerer<'a> {
    /// Every name in scope but the states, nearest first.
    fn meanings(&self, scope: Scope<'a>) -> Vec<(String, Meaning<'a>)> {
        let outline = self.outline;
        let mut names = Vec::new();
        let bound = scope.pattern.iter().flat_map(|pattern| &pattern.bindings);
        names.extend(bound.map(|(field, name)| (word(name), Meaning::Bound(field, name))));
        match scope.moment {
            Moment::Replied => names.push(("event".to_owned(), Meaning::Event)),
            Moment::Failed => names.push(("error".to_owned(), Meaning::Error)),
            Moment::Exited => names.push(("output".to_owned(), Meaning::Output)),
            Moment::Plain => {}
        }
        for node in std::iter::once(scope.node).chain(outline.containers(scope.node)) {
            match outline[node].item {
                _ if node == scope.node => {}
                Item::State(state) => {
                    if let Kind::Map { key, item, .. } = &state.kind {
                        names.extend(key.iter().map(|key| (word(key), Meaning::Key(node))));
                        names.push((word(item), Meaning::Item(node)));
                    }
                }
                Item::Actor(_, actor) => {
                    names.extend(actor.params.iter().map(|param| (word(&param.name), Meaning::ActorParam(param))));
                    let messages = actor.body.messages.iter();
                    names.extend(messages.map(|message| (word(&message.name), Meaning::Message(&message.content))));
                }
                Item::Root => names.extend(self.chart.args.iter().map(|arg| (word(&arg.name), Meaning::Arg(arg)))),
            }
            let inputs = (0..).zip(outline[node].inputs());
            names.extend(inputs.map(|(index, input)| (word(&input.name), Meaning::Input(node, index, input))));
        }
        if scope.is_default {
            names.retain(|(_, meaning)| matches!(meaning, Meaning::Arg(_) | Meaning::ActorParam(_)));
        }
        names
    }

    /// Whether `name` is in scope as anything but a state.
    pub(super) fn is_value_name(&self, scope: Scope<'a>, name: &str) -> bool {
        self.meanings(scope).iter().any(|(known, _)| known == name)
    }

    /// Whether a selector can start with `name`.
    pub(super) fn has_value(&self, scope: Scope<'a>, name: &str) -> bool {
        let state = self.state_in_scope(scope.node, name).filter(|_| !scope.is_default);
        self.is_value_name(scope, name) || state.is_some_and(|state| self.outline[state].may_give_value())
    }

    /// Whether all of `path` leads to a state.
    pub(super) fn is_state_path(&self, scope: Scope<'a>, path: &[String]) -> bool {
        let Some((first, rest)) = path.split_first() else { return false };
        let descend = |first| rest.iter().try_fold(first, |node, name| self.outline.child_to_read(node, name));
        self.state_in_scope(scope.node, first).and_then(descend).is_some()
    }

    pub(super) fn names_in_scope(&self, scope: Scope<'a>) -> Vec<String> {
        let states = self.states_in_scope(scope.node).into_iter().map(str::to_owned);
        self.meanings(scope).into_iter().map(|(name, _)| name).chain(states).collect()
    }

    fn states_in_scope(&self, reader: NodeId) -> Vec<&'a str> {
        let outline = self.outline;
        outline.containers(reader).flat_map(|container| outline.names(&outline[container].states)).collect()
    }

    fn state_in_scope(&self, reader: NodeId, name: &str) -> Option<NodeId> {
        self.outline.containers(reader).find_map(|container| self.outline[container].child(name))
    }

    /// A selector that starts with the bare name `head`.
    pub(super) fn named(&mut self, scope: Scope<'a>, head: &Ident, fields: &[Member]) -> Option<Found> {
        let (name, span) = (word(head), head.span());
        let Some((_, meaning)) = self.meanings(scope).into_iter().find(|(known, _)| *known == name) else {
            if self.state_in_scope(scope.node, &name).is_none() {
                let message = self.unknown_name(scope, &name);
                return self.refuse(head, message);
            }
            let path: Vec<_> = [Member { name, span }].into_iter().chain(fields.iter().cloned()).collect();
            return self.result(scope, &path);
        };
        let text = || Some(quote_spanned!(span=> __p::ty::<__p::String>()));
        let (mut first, mut declared) = (None, |ty: &syn::Type| Some(self.rust.ty(ty, span)));
        let (source, ty) = match meaning {
            Meaning::Event => return self.event(scope, span, fields),
            Meaning::Bound(field, bound) => return self.bound(scope, (field, bound), span, fields),
            Meaning::Error => (Source::Error, text()),
            Meaning::Output => (Source::Output, text()),
            Meaning::Key(map) => (Source::Key(map), text()),
            Meaning::Item(map) => {
                (Source::Item(map), self.item_types.get(&map).map(|item| At::from(span).call("same_ty", item.clone())))
            }
            Meaning::Input(node, index, input) => (Source::Input { node, index }, declared(&input.ty)),
            Meaning::Message(content) => (Source::Message(name.into()), declared(content)),
            Meaning::Arg(arg) => (Source::Arg(name.into()), declared(&arg.ty)),
            Meaning::ActorParam(param) => {
                first = Some((name.clone(), quote!(__p::Wire::Key(#name))));
                (Source::ActorInput, declared(&param.ty))
            }
        };
        Some(Found { first, ..Found::new(source, ty, fields) })
    }

    fn event(&mut self, scope: Scope<'a>, span: Span, fields: &[Member]) -> Option<Found> {
        let place = &self.outline[scope.node];
        let is_wait = matches!(place.kind(), Some(Kind::Action { kind: ActionKind::Wait, .. }));
        let signal = scope.event.and_then(|event| self.signal_called(event));
        if is_wait || signal.is_some() && !place.states.is_empty() {
            // The model's checks report a signal that is not declared.
            let name = &signal?.name;
            let Some(payload) = &signal?.payload else {
                return self.refuse(span, format!("`{name}` carries no value; declare it as `signal {name}(Type);`"));
            };
            return Some(Found::new(Source::Output, Some(self.rust.ty(payload, span)), fields));
        }
        let source = match place.kind() {
            _ if place.body.arms.is_some() => {
                if let Some(Member { name, span }) = fields.first() {
                    let fix = format!("in a `match`, bind it in the pattern: `Variant {{ {name}, .. }}`");
                    return self.refuse(*span, format!("`event` is the whole enum here, so it has no `{name}`; {fix}"));
                }
                Source::Event
            }
            Some(Kind::Action { .. }) => Source::Output,
            Some(Kind::Post(_) | Kind::Chart { .. }) => Source::Result(scope.node),
            _ if place.output().is_some() && scope.event.is_none() => Source::Result(scope.node),
            Some(Kind::Receive) => return self.refuse(span, "a message goes by its own name, as in `APPLY.patch`"),
            _ => return self.refuse(span, format!("`event` is an action's own reply, and `{}` has none", place.name)),
        };
        let ty = self.result_type(scope.node, span)?;
        Some(Found::new(source, Some(ty), fields))
    }

    fn bound(
        &mut self,
        scope: Scope<'a>,
        (field, bound): (&str, &Ident),
        span: Span,
        fields: &[Member],
    ) -> Option<Found> {
        let (events, pattern) = (self.reply_type(scope.node)?, scope.pattern?);
        let (ty, naming, rust) = (self.rust.ty(events, span), self.enum_name(events), Self::pattern(events, pattern));
        let ty = quote_spanned!(span=> #ty.field(|event| {
            #naming
            match event { #rust => #bound, _ => __p::other_variant() }
        }));
        let variant = self.variant(events, &pattern.variant);
        let first = Some((word(bound), quote!(#variant.field(#field))));
        Some(Found { first, ..Found::new(Source::Output, Some(ty), fields) })
    }

    /// A state's result, and fields in it.
    fn result(&mut self, scope: Scope<'a>, path: &[Member]) -> Option<Found> {
        let length = self.length_to_value(scope, path).unwrap_or(path.len());
        let (node, rest) = self.state_at(scope, &path[..length])?;
        let fields = &path[length - rest.len()..];
        let ty = self.result_type(node, path[0].span)?;
        if let Some(&map) = self.maps_between(scope.node, node).first() {
            let (map, state) = (&self.outline[map].name, dotted(&path[..path.len() - fields.len()]));
            let message = format!("each item of the map `{map}` has its own `{state}`; write `results({state})`");
            return self.refuse(path[0].span, message);
        }
        Some(Found::new(Source::Result(node), Some(ty), fields))
    }

    /// How many names of `path` lead to a container with a value, if the next is a field of that value.
    fn length_to_value(&self, scope: Scope<'a>, path: &[Member]) -> Option<usize> {
        let mut node = self.state_in_scope(scope.node, &path.first()?.name)?;
        for (length, next) in path.iter().enumerate().skip(1) {
            match self.outline.child_to_read(node, &next.name) {
                Some(child) => node = child,
                None => return self.outline[node].output().map(|_| length),
            }
        }
        None
    }

    /// The state that `path` names as far as it names containers, and the rest of `path`.
    pub(super) fn state_at<'p>(&mut self, scope: Scope<'a>, path: &'p [Member]) -> Option<(NodeId, &'p [Member])> {
        let (first, mut rest) = path.split_first()?;
        let Some(mut node) = self.state_in_scope(scope.node, &first.name) else {
            let (name, states) = (&first.name, self.states_in_scope(scope.node));
            let message = self.out_of_scope(scope, name);
            let message = message.unwrap_or_else(|| format!("there is no state `{name}` here{}", hint(name, &states)));
            return self.refuse(first.span, message);
        };
        while let (place, [next, after @ ..]) = (&self.outline[node], rest)
            && !place.states.is_empty()
        {
            let missing = || {
                let hint = hint(&next.name, &self.outline.names(&place.states));
                format!("`{}` has no state `{}`{hint}", place.name, next.name)
            };
            let Some(child) = place.child(&next.name) else { return self.refuse(next.span, missing()) };
            (node, rest) = (child, after);
        }
        Some((node, rest))
    }

    /// The maps that `node` is in and `reader` is not, outermost first.
    pub(super) fn maps_between(&self, reader: NodeId, node: NodeId) -> Vec<NodeId> {
        let outline = self.outline;
        let outside = outline.containers(node).filter(|&map| outline.containers(reader).all(|own| own != map));
        let mut maps: Vec<_> = outside.filter(|&map| matches!(outline[map].kind(), Some(Kind::Map { .. }))).collect();
        maps.reverse();
        maps
    }

    /// The type that an action declares, or that a call's message answers with.
    pub(super) fn reply_type(&self, node: NodeId) -> Option<&'a syn::Type> {
        match self.outline[node].kind()? {
            Kind::Action { reply, .. } => reply.as_ref(),
            Kind::Post(post) if post.call => {
                let actor = self.outline[self.recipient(node, &post.actor)?].actor()?;
                let message = Self::message_called(actor, &word(&post.message))?;
                message.reply.as_ref().filter(|_| message.named || self.outline[node].body.arms.is_none())
            }
            _ => None,
        }
    }

    /// The `Ty` of a state's result.
    pub(super) fn result_type(&mut self, node: NodeId, span: Span) -> Option<TokenStream> {
        let place = &self.outline[node];
        let name = &place.name;
        let problem = match (place.kind()?, self.reply_type(node).or(place.output())) {
            (Kind::Map { is_race: false, .. }, Some(item)) => {
                let alias = self.rust.alias(item, span);
                return Some(quote_spanned!(span=> __p::ty::<__p::Vec<#alias>>()));
            }
            (Kind::Post(post), Some(reply)) if post.batch => {
                let alias = self.rust.alias(reply, span);
                return Some(quote_spanned!(span=> __p::ty::<__p::Vec<#alias>>()));
            }
            (_, Some(reply)) => return Some(self.rust.ty(reply, span)),
            (Kind::Chart { path, .. }, _) => {
                let chart = quote_spanned!(span=> <#path as __p::Gives>);
                return Some(quote_spanned!(span=> __p::ty::<#chart::Output>()));
            }
            (Kind::Action { kind: ActionKind::Wait, .. }, _) => {
                format!("a `wait` has no result; pass the signal on from `{name}`, as in `next(report: event)`")
            }
            // A `match` with no enum is reported there.
            (Kind::Action { .. }, _) if place.body.arms.is_some() => return None,
            (Kind::Action { .. }, _) if place.body.expression.is_some() => {
                format!("`{name}` declares no type; write `fn {name} -> Type =`")
            }
            (Kind::Action { .. }, _) => format!("`{name}` declares no reply; write `{name} -> Type {{`"),
            (Kind::Post(post), _) if post.call => {
                let actor = self.outline[self.recipient(node, &post.actor)?].actor()?;
                let message = Self::message_called(actor, &word(&post.message)).filter(|m| m.reply.is_none())?;
                format!("`{name}` has no result, since `{}` has no reply", message.name)
            }
            (Kind::Map { is_race: true, .. }, _) => {
                format!("`{name}` declares no value; put `-> Type` before its `{{`, and give each `final` in it one")
            }
            (Kind::Map { .. }, _) => {
                format!("`{name}` declares no value; put `-> Type` before its `{{`, or write `results({name}.state)`")
            }
            (Kind::Compound, _) => {
                format!("`{name}` declares no value; put `-> Type` before its `{{`, or name a state: `{name}.state`")
            }
            (Kind::Parallel, _) => {
                format!("`{name}` has no result of its own; name a state in it, as in `{name}.state`")
            }
            _ => format!("`{name}` has no result; only an action, a `call` and a chart give one"),
        };
        self.refuse(span, problem)
    }

    fn unknown_name(&self, scope: Scope<'a>, name: &str) -> String {
        let special = match name {
            "event" | "error" if scope.moment == Moment::Exited => {
                "an `exit` has only `output`, the end of what was printed"
            }
            "event" => "`event` is the reply just given, so it works only in an `on`, a `match` and a `fn` guard",
            "error" => "`error` is a failure's message, so it works only in a `catch`; pass it on as an input",
            "cx" => "`cx` goes only to a function, as a whole argument",
            _ => {
                return self.out_of_scope(scope, name).unwrap_or_else(|| {
                    let near = nearest(name, &self.names_in_scope(scope));
                    let hint = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                    format!("there is no argument, input or state `{name}` here{hint}")
                });
            }
        };
        special.to_owned()
    }

    /// What to say if `name` means something elsewhere in the chart.
    fn out_of_scope(&self, scope: Scope<'a>, name: &str) -> Option<String> {
        let outline = self.outline;
        if let Some(actor) = outline.actor_around(scope.node) {
            let placement = Scope::at(outline[scope.node].parent?);
            let fix = format!("pass it to `{}` as a parameter, or in a message", actor.name);
            let outside = self.names_in_scope(placement).iter().any(|known| known == name);
            return outside.then(|| format!("an actor cannot see the chart's `{name}`; {fix}"));
        }
        outline.ids().filter(|&node| outline.actor_around(node).is_none()).find_map(|node| {
            let (place, path) = (&outline[node], &outline[node].path);
            match place.kind()? {
                Kind::Map { key, item, .. } if key.iter().chain([item]).any(|bound| word(bound) == name) => Some(format!(
                    "`{name}` exists only inside the map `{path}`; after it, collect replies with `results({path}.state)`"
                )),
                _ if place.name != name => None,
                _ if self.maps_between(scope.node, node).is_empty() => {
                    Some(format!("`{name}` is inside another state; write `{path}`"))
                }
                _ => Some(format!("`{name}` is inside a map; write `results({path})`, or `files({path}.artifact)`")),
            }
        })
    }
}

pub(super) fn dotted(path: &[Member]) -> String {
    path.iter().map(|member| member.name.as_str()).collect::<Vec<_>>().join(".")
}
