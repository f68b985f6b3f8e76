//! Prints the lowered tables as constant expressions.
//!
//! Whatever holds a list is a struct literal, because a borrow in a function's argument would not
//! live as long as the `static`.

use crate::lower::{Lowered, Rust, handle};
use hyperchart_model::chart::*;
use hyperchart_model::{Str, Value};
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};

/// The items that end in `static __TABLES`.
pub fn items(Lowered { tables, rust, .. }: &Lowered) -> TokenStream {
    let printer = |node| Printer { rust, tables, node };
    // One constant for each node keeps rustc's work linear, and each node's errors apart.
    let names: Vec<_> = tables.iter().map(|(id, _)| format_ident!("__NODE{}", id.0)).collect();
    let nodes = tables.iter().map(|(id, node)| {
        let checks = rust.checks.get(&id).filter(|checks| !checks.is_empty());
        let checks = checks.map(|checks| quote!(let _ = || { #(#checks)* };));
        let node = node.print(&printer(id));
        quote!({ #checks #node })
    });
    let (items, count) = (&rust.items, names.len());
    let chart = chart(tables, &printer(NodeId::ROOT));
    quote! {
        #(#items)*
        #(const #names: __p::Node = #nodes;)*
        static __NODES: [__p::Node; #count] = [#(#names),*];
        static __TABLES: __p::Chart = #chart;
    }
}

/// Tables for a chart that could not be read.
pub fn empty() -> TokenStream {
    let tables = Chart::default();
    let chart = chart(&tables, &Printer { rust: &Rust::default(), tables: &tables, node: NodeId::ROOT });
    quote! {
        static __NODES: [__p::Node; 0] = [];
        static __TABLES: __p::Chart = #chart;
    }
}

fn chart(chart: &Chart, with: &Printer) -> TokenStream {
    let nodes = quote!(__p::List::Static(&__NODES));
    let crate_dir = quote!(__p::text(::core::env!("CARGO_MANIFEST_DIR")));
    let own = chart.footprint.print(with);
    let inner = chart.charts_in_own_directory().filter_map(|state| with.rust.charts.get(&state));
    let footprint = quote!(#own #(.or(__p::footprint(const { &#inner })))*);
    literal!(with, chart, Chart {
        id, doc, args, open_args, output, signals, assets;
        nodes: nodes, crate_dir: crate_dir, footprint: footprint
    })
}

struct Printer<'a> {
    rust: &'a Rust,
    tables: &'a Chart,
    /// The node being printed.
    node: NodeId,
}

impl Printer<'_> {
    /// The wire name at `mark`: the one that rustc works out, or else `written`.
    fn name(&self, mark: Mark, written: &Str) -> TokenStream {
        self.rust.names.get(&mark).cloned().unwrap_or_else(|| written.print(self))
    }

    /// Code that builds `value` when the program runs.
    fn value(&self, value: &Value) -> TokenStream {
        match (handle(value), value.as_array()) {
            (Some(index), _) => self.rust.handles[index].clone(),
            (None, Some(items)) => {
                let items = items.iter().map(|item| self.value(item));
                quote!(__p::array(&[#(#items),*]))
            }
            (None, None) => {
                let text = value.to_string();
                quote!(__p::json(#text))
            }
        }
    }

    /// The task of the node's action, or of its guard at this place.
    fn task(&self, task: &Task, guard: Option<usize>) -> TokenStream {
        let work = match &task.work {
            Work::Agent(agent) => variant!(self, Work::Agent(agent)),
            Work::Script(script) => variant!(self, Work::Script(script)),
            Work::Merge(merge) => variant!(self, Work::Merge(merge)),
            Work::Wait(wait) => variant!(self, Work::Wait(wait)),
            Work::User(user) => {
                let last_arms = self.tables[self.node].on.iter().filter(|on| on.condition.is_none());
                let events = last_arms.map(|on| self.name(on.mark, &on.event));
                let user = literal!(self, user, User { prompt; options: quote!(__p::List::Static(&[#(#events),*])) });
                quote!(__p::Work::User(#user))
            }
            Work::Function(function) => {
                let call = self.rust.calls.get(&(self.node, guard)).cloned().print(self);
                let function = literal!(self, function, Function { name, form, args, takes_context; call: call });
                quote!(__p::Work::Function(#function))
            }
        };
        literal!(self, task, Task { reply, artifacts; work: work })
    }
}

/// Something in the tables.
trait Print {
    fn print(&self, with: &Printer) -> TokenStream;
}

/// A struct literal with the listed fields of `$source`, and after `;` fields that are already code.
macro_rules! literal {
    ($with:expr, $source:expr, $name:ident { $($field:ident),* $(; $($own:ident: $code:expr),*)? }) => {{
        let fields = [
            $({ let value = $source.$field.print($with); quote!($field: #value) },)*
            $($({ let value = $code; quote!($own: #value) },)*)?
        ];
        quote!(__p::$name { #(#fields),* })
    }};
}

/// An enum's variant, from bindings named after its fields.
macro_rules! variant {
    ($with:expr, $kind:ident::$name:ident($value:expr)) => {{
        let value = $value.print($with);
        quote!(__p::$kind::$name(#value))
    }};
    ($with:expr, $kind:ident::$name:ident { $($field:ident),* }) => {{
        let fields: &[TokenStream] = &[$({ let value = $field.print($with); quote!($field: #value) }),*];
        quote!(__p::$kind::$name { #(#fields),* })
    }};
}

use {literal, variant};

macro_rules! structs {
    ($($name:ident { $($field:ident),* })*) => {$(
        impl Print for $name {
            fn print(&self, with: &Printer) -> TokenStream {
                literal!(with, self, $name { $($field),* })
            }
        }
    )*};
}

macro_rules! enums {
    ($($kind:ident { $($holding:ident),*; $($name:ident { $($field:ident),* }),* })*) => {$(
        impl Print for $kind {
            fn print(&self, with: &Printer) -> TokenStream {
                match self {
                    $(Self::$holding(value) => variant!(with, $kind::$holding(value)),)*
                    $(Self::$name { $($field),* } => variant!(with, $kind::$name { $($field),* }),)*
                }
            }
        }
    )*};
}

macro_rules! custom {
    ($($kind:ty, |$this:pat_param, $with:pat_param| $code:expr;)*) => {$(
        impl Print for $kind {
            fn print(&self, $with: &Printer) -> TokenStream {
                let $this = self;
                $code
            }
        }
    )*};
}

structs! {
    Node { id, path, doc, parent, inputs, on, output, catch, limit, checkout, sandbox, kind, mark }
    Param { name, doc, ty, default, default_from, mark }
    Limit { entries, target }
    Map { over, is_race, concurrency, reenter, initial, done }
    Final { failed, output, notify }
    Notify { text, files, scope }
    Agent { profile, task, model, thinking, tools, reads, protect, client, mcp, project_context }
    Checkout { setup, protect, mark }
    Pattern { text, mark }
    Merge { commit, from }
    MapItem { map, key, mark }
    Footprint { edits, merges, shows }
    SandboxEntry { allows, mark }
    Sandbox { writes, network, secrets }
    Script { run, env, stdin, replies_on_stdout }
    Artifact { name, path, shape, existing, mark }
    ArtifactId { node, index }
    After { delay_ms, target }
    Retry { attempts, backoff_ms }
    Actor { input, input_value, protocol, pool, initial }
    Message { name, input, returns, mark }
    Post { to, to_self, message, input, batch, call, done }
    Template { strings, refs, mark }
    SignalDeclaration { name, doc, payload, mark }
    Wait { subject }
    SendSignal { signal, payload, subject, done }
}

enums! {
    NodeKind {
        Map, Action, Final, Chart, Actor, Post, SendSignal, Reply;
        Root { initial }, Compound { initial, done }, Region { initial }, Parallel { regions, done }, Receive {}
    }
    Reply { Output, Event; Any {} }
    Reenter { Resume; Restart {} }
    Commit { One; Each {} }
    Network { Hosts; All {} }
    Returns { Single, Named, Event; Void {} }
    Expr { Const, Ref, Template, Array, Object, Rust; }
    Source {
        Arg, Result, Visit, Key, Item, File, Destination, Read, Diff, Diffs, Changed, Asset, Message;
        Input { node, index }, Files { artifact, maps }, Results { node, maps, optional },
        Output {}, Event {}, Error {}, Cost {}, ActorInput {}
    }
}

custom! {
    TokenStream, |code, _| code.clone();
    bool, |flag, _| quote!(#flag);
    u32, |number, _| quote!(#number);
    u64, |number, _| quote!(#number);
    Mark, |_, _| quote!(__p::MARK);
    FunctionForm, |form, _| {
        let form = format_ident!("{}", format!("{form:?}"));
        quote!(__p::FunctionForm::#form)
    };
    NodeId, |NodeId(index), _| {
        let index = Literal::u32_unsuffixed(*index);
        quote!(__p::NodeId(#index))
    };
    Str, |text, _| {
        let text = text.as_str();
        quote!(__p::text(#text))
    };
    (Str, Type), |(name, ty), with| {
        let (name, ty) = (name.print(with), ty.print(with));
        quote!((#name, #ty))
    };
    Type, |ty, with| match handle(&ty.schema()) {
        Some(index) => with.rust.handles[index].clone(),
        None => quote!(__p::Type::Schema(__p::Value::Null)),
    };
    Const, |constant, with| match constant.value() {
        Value::Null => quote!(__p::Const::Json(__p::Value::Null)),
        Value::Bool(flag) => quote!(__p::Const::Json(__p::Value::Bool(#flag))),
        Value::String(text) => {
            let text = variant!(with, Value::String(text));
            quote!(__p::Const::Json(#text))
        }
        value => {
            let value = with.value(&value);
            quote!(__p::Const::Rust(|| #value))
        }
    };
    Asset, |asset, with| {
        let bytes = super::crate_file(&asset.name);
        literal!(with, asset, Asset { name; bytes: quote!(__p::List::Static(#bytes)) })
    };
    Ref, |selected, with| {
        let steps = with.rust.paths.get(&selected.mark);
        let path = steps.map_or(quote!(__p::List::EMPTY), |steps| quote!(__p::List::Static(&#steps)));
        literal!(with, selected, Ref { source, or, json, implicit, mark; path: path })
    };
    Target, |target, with| match (target.node.0, target.bindings.is_empty()) {
        (index, true) => quote!(__p::to(#index)),
        _ => literal!(with, target, Target { node, bindings, mark }),
    };
    Transition, |on, with| {
        let (event, target) = (with.name(on.mark, &on.event), on.target.node.0);
        match on.condition.is_none() && on.target.bindings.is_empty() {
            true => quote!(__p::on(#event, #target)),
            false => literal!(with, on, Transition { condition, target, mark; event: event }),
        }
    };
    Computation, |computation, with| {
        let evaluate = with.rust.evaluators.get(&computation.mark).cloned().print(with);
        literal!(with, computation, Computation { name, source, reads, ty, mark; evaluate: evaluate })
    };
    Binding, |binding, with| {
        literal!(with, binding, Binding { value, mark; name: with.name(binding.mark, &binding.name) })
    };
    Action, |action, with| {
        let guard = |(place, guard): (usize, &Guard)| {
            literal!(with, guard, Guard { retries, restart; task: with.task(&guard.task, Some(place)) })
        };
        let guards = action.guards.iter().enumerate().map(guard).collect::<List<_>>().print(with);
        literal!(with, action, Action { exits, after, retry, reenter; task: with.task(&action.task, None), guards: guards })
    };
    ReplyState, |answer, with| {
        let event = answer.event.as_ref().map(|event| with.name(with.tables[with.node].mark, event));
        literal!(with, answer, ReplyState { message, output, done; event: event.print(with) })
    };
    Embedded, |embedded, with| literal!(with, embedded, Embedded { args, done; chart: &with.rust.charts[&with.node] });
}

impl<T: Print> Print for Option<T> {
    fn print(&self, with: &Printer) -> TokenStream {
        self.as_ref().map(|value| value.print(with)).map_or(quote!(__p::None), |value| quote!(__p::Some(#value)))
    }
}

impl<T: Print> Print for Boxed<T> {
    fn print(&self, with: &Printer) -> TokenStream {
        let value = (**self).print(with);
        quote!(__p::Boxed::Static(&#value))
    }
}

impl<T: Print> Print for Setting<T> {
    fn print(&self, with: &Printer) -> TokenStream {
        match self {
            Self::Literal(literal) => variant!(with, Setting::Literal(literal)),
            Self::Value(expr) => variant!(with, Setting::Value(expr)),
        }
    }
}

impl<T: Print> Print for List<T> {
    fn print(&self, with: &Printer) -> TokenStream {
        let items = self.iter().map(|item| item.print(with));
        if self.is_empty() { quote!(__p::List::EMPTY) } else { quote!(__p::List::Static(&[#(#items),*])) }
    }
}
