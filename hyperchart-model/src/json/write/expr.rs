//! Expressions, templates and selectors.

use super::{Fields, Writer, describe_type};
use crate::chart::*;
use crate::json::{ESCAPE, is_data, is_escape, is_selector};
use crate::{Str, Value};

impl Writer<'_> {
    pub(super) fn expr(self, expr: &Expr) -> Value {
        match expr {
            Expr::Const(literal) => Fields::kind("const").with("value", literal.value()).into(),
            Expr::Ref(selector) => self.selector(selector),
            Expr::Template(template) => self.template(template),
            Expr::Array(items) => {
                Fields::kind("array").with("items", items.iter().map(|item| self.expr(item)).collect::<Value>()).into()
            }
            Expr::Object(fields) => {
                let fields = fields.iter().map(|field| (field.name.clone(), self.expr(&field.value)));
                Fields::kind("object").with("fields", Value::object(fields)).into()
            }
            Expr::Rust(computation) => Fields::kind("rust")
                .with("name", computation.name.clone())
                .with("source", computation.source.clone())
                .list("reads", &computation.reads, |read| self.selector(read))
                .maybe("schema", computation.ty.as_ref().map(describe_type))
                .into(),
        }
    }

    pub(super) fn setting<T: Clone + Into<Value>>(self, setting: &Setting<T>) -> Value {
        match setting {
            Setting::Literal(literal) => literal.clone().into(),
            Setting::Value(expr) => self.expr(expr),
        }
    }

    pub(super) fn bindings(self, fields: Fields, key: &'static str, bindings: &List<Binding>) -> Fields {
        fields.table(key, bindings, |binding| (binding.name.clone(), self.expr(&binding.value)))
    }

    /// What is sent to or from an actor: plain JSON, unless that would be read as something else.
    pub(super) fn content(self, expr: &Expr) -> Value {
        let plain = match expr {
            Expr::Const(literal) => Some(literal.value()).filter(is_data),
            Expr::Ref(selector) => Some(self.selector(selector)).filter(is_selector),
            Expr::Template(_) | Expr::Rust(_) => None,
            Expr::Array(items) => Some(items.iter().map(|item| self.content(item)).collect()),
            Expr::Object(fields) => {
                let object = Value::object(fields.iter().map(|field| (field.name.clone(), self.content(&field.value))));
                Some(object).filter(|object| !is_selector(object) && !is_escape(object))
            }
        };
        plain.unwrap_or_else(|| Value::object([(ESCAPE, self.expr(expr))]))
    }

    pub(super) fn template(self, template: &Template) -> Value {
        Fields::kind("template")
            .with("strings", template.strings.iter().cloned().map(Value::String).collect::<Value>())
            .with("refs", template.refs.iter().map(|hole| self.selector(hole)).collect::<Value>())
            .into()
    }

    pub(super) fn selector(self, selector: &Ref) -> Value {
        let named = |node: NodeId| (!selector.implicit).then(|| self.state(node));
        let artifact = |kind, id: &ArtifactId| {
            let artifact = self.chart[id.node].action().and_then(|action| action.artifacts().nth(id.index as usize));
            let name = if selector.implicit { None } else { artifact.map(|artifact| artifact.name.clone()) };
            Fields::kind(kind).with("state", self.state(id.node)).maybe("artifact", name)
        };
        let fields = match &selector.source {
            Source::Arg(name) => Fields::kind("arg").with("name", name.clone()),
            Source::Input { node, index } => self.input(*node, *index),
            Source::Result(node) => Fields::kind("result").with("state", self.state(*node)),
            Source::Visit(node) => Fields::kind("visit").maybe("state", named(*node)),
            Source::Key(map) => Fields::kind("key").maybe("map", named(*map)),
            Source::Item(map) => Fields::kind("item").maybe("map", named(*map)),
            Source::Output => Fields::kind("event"),
            Source::Event => Fields::kind("wholeEvent"),
            Source::Error => Fields::kind("error"),
            Source::Cost => Fields::kind("cost"),
            Source::File(id) | Source::Read(id) => artifact("artifactOf", id),
            Source::Destination(id) => artifact("artifactPath", id),
            Source::Files { artifact: id, maps } => artifact("joinArtifactOf", id).maybe("maps", self.crossed(maps)),
            Source::Results { node, maps, optional } => Fields::kind("results")
                .with("state", self.state(*node))
                .maybe("maps", self.crossed(maps))
                .flag("optional", *optional),
            Source::Diff(node) => Fields::kind("diff").maybe("state", node.map(|node| self.state(node))),
            Source::Changed(node) => Fields::kind("changed").maybe("state", node.map(|node| self.state(node))),
            Source::Diffs(maps) => {
                let mut outer: Vec<Value> = maps.iter().map(|&map| self.state(map).into()).collect();
                Fields::kind("diffs").maybe("map", outer.pop()).maybe("maps", (!outer.is_empty()).then_some(outer))
            }
            Source::Asset(name) => Fields::kind("asset").with("name", name.clone()),
            Source::ActorInput => Fields::kind("actorInput"),
            Source::Message(name) => Fields::kind("messageInput").with("message", name.clone()),
        };
        let fields = match (&selector.source, path(&selector.path)) {
            (Source::Read(_), path) => fields.with("select", path.unwrap_or_else(|| Vec::new().into())),
            (_, path) => fields.maybe("path", path),
        };
        fields.maybe("or", selector.or.as_ref().map(Const::value)).flag("json", selector.json).into()
    }

    /// An actor's states go by their ids, and others by their paths.
    fn state(self, node: NodeId) -> Str {
        let state = &self.chart[node];
        if self.chart.actor_around(node).is_some() { state.id.clone() } else { state.path.clone() }
    }

    /// Names the declaring state only where a nearer one hides it.
    fn input(self, node: NodeId, index: u32) -> Fields {
        let name = &self.chart[node].inputs[index as usize].name;
        let declares = |&node: &NodeId| self.chart[node].inputs.iter().any(|input| input.name == *name);
        let hidden = self.chart.ancestry(self.node).find(declares) != Some(node);
        Fields::kind("input").with("name", name.clone()).maybe("state", hidden.then(|| self.state(node)))
    }

    /// One map is always the producer's nearest, so it goes unsaid.
    fn crossed(self, maps: &[NodeId]) -> Option<Value> {
        (maps.len() > 1).then(|| maps.iter().map(|&map| self.state(map).into()).collect())
    }
}

/// Dotted text where that can say it, and otherwise a list.
fn path(steps: &[Step]) -> Option<Value> {
    let steps: Vec<Value> = steps
        .iter()
        .filter_map(|step| match step {
            Step::Field(key) => Some(key.clone().into()),
            Step::Optional(key) => Some(Value::object([("optional", key.clone().into())])),
            Step::Without(keys) => {
                Some(Value::object([("without", keys.iter().cloned().map(Value::String).collect())]))
            }
            Step::Inline => None,
        })
        .collect();
    let keys: Option<Vec<&str>> = steps.iter().map(|step| step.as_str().filter(|key| !key.contains('.'))).collect();
    match keys.as_deref() {
        Some([]) => None,
        Some([""]) | None => Some(steps.into()),
        Some(keys) => Some(keys.join(".").into()),
    }
}
