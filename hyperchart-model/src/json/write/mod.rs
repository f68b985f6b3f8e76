//! Tables to `chart.json`.

mod expr;
mod state;
mod task;

use crate::chart::{Asset, Chart, Const, List, NodeId, NodeKind, Param, SignalDeclaration, Type};
use crate::{Str, Value};
use base64::prelude::{BASE64_STANDARD, Engine};

/// The chart as `chart.json`.
pub fn describe(chart: &Chart) -> Value {
    let mut states = Vec::new();
    list_states(chart, &chart.child_lists(), NodeId::ROOT, &mut states);
    let actors = chart.iter().filter(|(_, node)| matches!(node.kind, NodeKind::Actor(_)));
    Fields::kind("chart")
        .with("id", chart.id.clone())
        .description(&chart.doc)
        .table("args", &chart.args, |arg| (arg.name.clone(), argument(arg)))
        .flag("closedArgs", !chart.open_args)
        .maybe("output", chart.output.as_ref().map(describe_type))
        .table("signals", &chart.signals, |declared| (declared.name.clone(), signal(declared)))
        .maybe("sandbox", chart[NodeId::ROOT].sandbox.as_ref().map(state::sandbox))
        .maybe("initial", chart[NodeId::ROOT].initial().map(|initial| chart[initial].id.clone()))
        .with("states", Value::object(states))
        .with("actors", Value::object(actors.map(|(id, node)| (node.path.clone(), describe_node(chart, id)))))
        .table("assets", &chart.assets, |file| (file.name.clone(), asset(file)))
        .into()
}

/// A state or an actor, as it stands in `chart.json`.
pub fn describe_node(chart: &Chart, node: NodeId) -> Value {
    Writer { chart, node }.node()
}

/// An action state's `action`; `null` for any other node.
pub fn describe_action(chart: &Chart, node: NodeId) -> Value {
    chart[node].action().map(|action| Writer { chart, node }.action(&action.task)).unwrap_or_default()
}

/// An action state's guard at `index`; `null` if it has none there.
pub fn describe_guard(chart: &Chart, node: NodeId, index: usize) -> Value {
    let guard = chart[node].action().and_then(|action| action.guards.get(index));
    guard.map(|guard| Writer { chart, node }.guard(&guard.task)).unwrap_or_default()
}

/// A type, as `{kind: "jsonSchema", schema}`.
pub fn describe_type(ty: &Type) -> Value {
    let contract = if let Type::Contract { contract, .. } = ty { Some(contract.clone()) } else { None };
    Fields::kind("jsonSchema").with("schema", ty.schema()).maybe("runtimeContract", contract).into()
}

/// Children come before their container.
fn list_states(chart: &Chart, children: &[Vec<NodeId>], parent: NodeId, states: &mut Vec<(Str, Value)>) {
    for &child in children[parent.index()].iter().filter(|&&child| !matches!(chart[child].kind, NodeKind::Actor(_))) {
        list_states(chart, children, child, states);
        states.push((chart[child].path.clone(), describe_node(chart, child)));
    }
}

fn argument(arg: &Param) -> Value {
    Fields::default()
        .description(&arg.doc)
        .maybe("default", arg.default.as_ref().map(Const::value))
        .maybe("schema", arg.ty.as_ref().map(describe_type))
        .into()
}

fn signal(signal: &SignalDeclaration) -> Value {
    Fields::default().description(&signal.doc).maybe("schema", signal.payload.as_ref().map(describe_type)).into()
}

fn asset(asset: &Asset) -> Value {
    match str::from_utf8(&asset.bytes) {
        Ok(text) => Value::object([("text", text.into())]),
        Err(_) => Value::object([("base64", BASE64_STANDARD.encode(&*asset.bytes).into())]),
    }
}

/// A node that is being written, or in whose scope selectors are.
#[derive(Clone, Copy)]
struct Writer<'a> {
    chart: &'a Chart,
    node: NodeId,
}

/// An object under construction. What has no value is left out.
#[derive(Default)]
struct Fields(Vec<(Str, Value)>);

impl Fields {
    fn kind(kind: &'static str) -> Self {
        Self::default().with("kind", kind)
    }

    fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.0.push((Str::new_static(key), value.into()));
        self
    }

    fn maybe(self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    fn flag(self, key: &'static str, set: bool) -> Self {
        self.maybe(key, set.then_some(true))
    }

    fn description(self, doc: &Str) -> Self {
        self.maybe("description", (!doc.is_empty()).then(|| doc.clone()))
    }

    fn list<T>(self, key: &'static str, items: &List<T>, item: impl Fn(&T) -> Value) -> Self {
        self.maybe(key, is_written(items).then(|| items.iter().map(item).collect::<Value>()))
    }

    fn table<T>(self, key: &'static str, items: &List<T>, entry: impl Fn(&T) -> (Str, Value)) -> Self {
        self.maybe(key, is_written(items).then(|| Value::object(items.iter().map(entry))))
    }
}

/// An empty table and none are different definitions to replay. The loader leaves the second as [`List::EMPTY`].
fn is_written<T>(items: &List<T>) -> bool {
    !matches!(items, List::Static([]))
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::Object(fields.0.into())
    }
}
