//! Nodes, and the states that hold others or end them.

use super::outline::Item;
use super::rust::Rust;
use super::value::Slot;
use super::{Graph, Lowerer, Moment, Scope};
use crate::report::At;
use crate::syntax::{self, Kind, State, ValueKind, word};
use hyperchart_model::chart::*;
use proc_macro2::Ident;
use quote::{format_ident, quote, quote_spanned};

impl<'a> Lowerer<'a> {
    pub(super) fn nodes(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for id in self.outline.ids() {
            self.value_names.clear();
            nodes.push(self.node(id));
            self.keep_checks(id);
        }
        self.answers(&mut nodes);
        nodes
    }

    pub(super) fn keep_checks(&mut self, node: NodeId) {
        self.rust.checks.entry(node).or_default().append(&mut self.checks);
    }

    fn node(&mut self, id: NodeId) -> Node {
        let (place, scope) = (&self.outline[id], Scope::at(id));
        let (name, doc) = match place.item {
            Item::Root => (&self.chart.name, ""),
            Item::State(state) => (&state.name, state.doc.as_str()),
            Item::Actor(placement, actor) if placement.doc.is_empty() => (&placement.name, actor.doc.as_str()),
            Item::Actor(placement, _) => (&placement.name, placement.doc.as_str()),
        };
        Node {
            id: place.name.as_str().into(),
            path: place.path.as_str().into(),
            doc: doc.into(),
            parent: place.parent,
            mark: self.mark(name),
            inputs: self.params(id, place.inputs()),
            output: place.output().map(|ty| self.rust.stored(ty)),
            kind: match place.item {
                Item::Root => NodeKind::Root { initial: self.initial(id, name) },
                Item::State(state) => self.state(id, state),
                Item::Actor(placement, actor) => NodeKind::Actor(self.actor(id, placement, actor)),
            },
            checkout: self.checkout(id, place.body),
            sandbox: (place.body.sandbox.as_ref())
                .map(|(keyword, allows)| SandboxEntry { allows: allows.clone(), mark: self.mark(keyword) }),
            on: self.transitions(id).into(),
            catch: place.body.catch.as_ref().map(|target| self.target(scope.when(Moment::Failed), target)),
            limit: (place.body.limit.as_ref()).map(|(entries, target)| Limit {
                entries: self.setting(id, SettingKind::Limit, entries),
                target: self.target(scope, target),
            }),
        }
    }

    fn state(&mut self, id: NodeId, state: &'a State) -> NodeKind {
        let (place, name) = (&self.outline[id], &state.name);
        let in_parallel =
            place.parent.is_some_and(|parent| matches!(self.outline[parent].kind(), Some(Kind::Parallel)));
        if in_parallel && !matches!(state.kind, Kind::Compound) {
            self.error(name, format!("a parallel holds only compounds; put `{name}` in one, with a `final` after it"));
            self.lose(Graph::Broken);
        }
        match &state.kind {
            Kind::Compound if in_parallel => {
                self.no_done(state, "a region rests on its final state; put `=>` after the whole parallel");
                NodeKind::Region { initial: self.initial(id, name) }
            }
            Kind::Compound => NodeKind::Compound { initial: self.initial(id, name), done: self.done(id, state) },
            Kind::Parallel => {
                self.initial(id, name);
                NodeKind::Parallel { regions: place.states.clone().into(), done: self.done(id, state) }
            }
            Kind::Map { key, item, over, is_race } => {
                self.report.distinct("name", key.iter().chain([item]).filter(|name| *name != "_"));
                NodeKind::Map(self.map(id, state, over, *is_race))
            }
            Kind::Action { kind, reply } => {
                self.no_done(state, "an action leaves by an event; write `on DONE => …` inside its braces");
                NodeKind::Action(self.action(id, state, *kind, reply.as_ref()))
            }
            Kind::Final { failed, output } => {
                self.no_done(state, "a final state leads nowhere; put `=>` after its container");
                NodeKind::Final(self.final_state(id, state, *failed, output.as_ref()))
            }
            Kind::Chart { path, args } => NodeKind::Chart(self.embedded(id, state, path, args)),
            Kind::Receive => {
                self.no_done(state, "a `receive` leaves by a message; write `MESSAGE => …` inside its braces");
                NodeKind::Receive
            }
            Kind::Post(post) if self.is_signal_post(id, post) => {
                NodeKind::SendSignal(self.send_signal(id, state, post))
            }
            Kind::Post(post) => NodeKind::Post(self.post(id, state, post)),
            // Its message and value are filled in once every transition is known.
            Kind::Reply(_) => NodeKind::Reply(ReplyState {
                message: "".into(),
                event: None,
                output: None,
                done: self.done(id, state),
            }),
        }
    }

    pub(super) fn initial(&mut self, id: NodeId, name: &Ident) -> NodeId {
        self.outline[id].states.first().copied().unwrap_or_else(|| {
            self.error(name, format!("`{name}` has no states; add at least one"));
            self.lose(Graph::Broken);
            id
        })
    }

    /// The `=> target` that `state` must have.
    pub(super) fn done(&mut self, id: NodeId, state: &'a State) -> Target {
        match &state.done {
            Some(target) => self.target(Scope::at(id).when(Moment::Replied), target),
            None => {
                self.error(
                    &state.name,
                    format!("say where to go when `{}` is done: add `=> next` after it", state.name),
                );
                self.lost_target(id, &state.name)
            }
        }
    }

    pub(super) fn no_done(&mut self, state: &State, rule: &str) {
        if let Some(target) = &state.done {
            self.error(&target.state, rule);
            self.lose(Graph::Partial);
        }
    }

    fn map(&mut self, id: NodeId, state: &'a State, over: &'a syntax::Value, is_race: bool) -> Map {
        let found = match &over.kind {
            ValueKind::Selector(list) => self.selector(Scope::at(id), list).map(|(list, ty)| (Expr::Ref(list), ty)),
            ValueKind::Rust(code) => self.computed_items(Scope::at(id), code).map(|(list, ty)| (list, Some(ty))),
            _ => None,
        };
        let collection = found.map(|(collection, ty)| {
            if let Some(ty) = ty {
                let item = over.at.call("item", ty);
                self.checks.push(quote!(#item;));
                self.item_types.insert(id, item);
            }
            collection
        });
        Map {
            over: collection.unwrap_or_else(|| Expr::Ref(self.lost_selector(over.at))),
            is_race,
            concurrency: state.body.concurrency.as_ref().map(|most| self.setting(id, SettingKind::Concurrency, most)),
            reenter: self.reenter(id, &state.body),
            initial: self.initial(id, &state.name),
            done: self.done(id, state),
        }
    }

    fn final_state(&mut self, id: NodeId, state: &'a State, failed: bool, output: Option<&'a syntax::Value>) -> Final {
        let (scope, body) = (Scope::at(id), &state.body);
        let declared = match self.outline[id].parent {
            _ if failed => None,
            None | Some(NodeId::ROOT) => self.chart.output.as_ref(),
            Some(container) => self.outline[container].output(),
        };
        let output = output.map(|value| {
            let slot = declared.map(|ty| Slot::of(self, ty));
            self.value(scope, value, slot.as_ref())
        });
        let notify = (body.text.is_some() || !body.files.is_empty()).then(|| Notify {
            text: body.text.as_ref().map(|text| self.template(scope, text)),
            files: body.files.iter().filter_map(|file| self.notice_file(scope, file)).collect(),
            scope: None,
        });
        Final { failed, output, notify }
    }

    fn notice_file(&mut self, scope: Scope<'a>, file: &'a syntax::Selector) -> Option<Ref> {
        let (selected, _) = self.selector(scope, file)?;
        let is_file =
            matches!(selected.source, Source::File(_) | Source::Files { .. } | Source::Diff(_) | Source::Diffs(_));
        if is_file && selected.path.is_empty() {
            return Some(selected);
        }
        self.refuse(
            file.at,
            "`files` takes `file(state.artifact)`, `files(map.state.artifact)`, `diff(…)` or `diffs(…)`",
        )
    }

    fn embedded(&mut self, id: NodeId, state: &'a State, path: &syn::Path, args: &'a [syntax::Binding]) -> Embedded {
        let chart = Rust::embed(path);
        self.report.distinct("argument", args.iter().map(|arg| &arg.name));
        let given = args.iter().map(|arg| word(&arg.name));
        let span = At::of(path).last;
        // If charts contain each other, rustc's error quotes this name.
        let tables = format_ident!("A_CHART_MAY_NOT_CONTAIN_ITSELF_{}", id.0, span = span);
        self.rust.items.push(quote_spanned! {span=>
            const #tables: __p::ChartRef = #chart::INNER.tables();
            const _: () = #chart::INNER.expect_given(&[#(#given),*]);
        });
        self.rust.charts.insert(id, quote!(#tables));
        let args = args.iter().map(|arg| {
            let name = &arg.name;
            let field = quote_spanned!(name.span()=> __p::ty::<#chart::Args>().field(|args| &args.#name));
            let slot = Slot::new(self, field);
            self.binding(Scope::at(id), arg, Some(&slot))
        });
        let args = args.collect();
        // Only rustc can see the inner chart, so the checks get one that takes any arguments.
        let output = Some(Type::Schema(Default::default()));
        let stand_in = Chart { open_args: true, output, ..Chart::default() };
        Embedded { chart: stand_in.into(), args, done: self.done(id, state) }
    }
}
