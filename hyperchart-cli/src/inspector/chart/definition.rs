//! What a state declares: its settings in words, and its contracts as schemas.

use super::Tree;
use super::settings::{self, receiver};
use super::source::Spelling;
use hyperchart::machine::ProgramNode;
use hyperchart::model::chart::*;
use hyperchart::{Object, Value};
use hyperchart_runner::cli::words::{count, shortened};
use hyperchart_runner::internal::form::Input;
use serde::Serialize;

const CAPTION_CHARS: usize = 32;

/// The line under a state's name.
pub(super) fn caption(place: &ProgramNode) -> String {
    let spelling = Spelling(place.chart);
    let node = place.node;
    let detail = match &node.kind {
        NodeKind::Action(action) => match &action.task.work {
            Work::Agent(agent) => {
                let spelt = |setting: &Option<_>| setting.as_ref().map(|it| place.chart.spell_setting(it));
                let name = agent.profile.as_ref().map(ToString::to_string).or_else(|| spelt(&agent.model));
                spelt(&agent.client).into_iter().chain(name).reduce(|client, name| format!("{client} · {name}"))
            }
            Work::Script(script) => script
                .run
                .first()
                .map(|program| spelling.expr(program).trim_matches('"').rsplit('/').next().unwrap_or_default().into()),
            Work::Function(function) if function.form != FunctionForm::Call => Some(function.name.to_string()),
            Work::Function(function) => function.name.rsplit("::").next().map(str::to_owned),
            Work::User(_) => return "asks a person".into(),
            Work::Merge(_) | Work::Wait(_) => None,
        },
        NodeKind::Map(map) => {
            map.concurrency.as_ref().map(|most| format!("{} at a time", place.chart.spell_setting(most)))
        }
        NodeKind::Chart(embedded) => Some(embedded.chart.id.to_string()),
        NodeKind::Actor(actor) => actor.pool.map(|workers| count(workers as usize, "worker")),
        NodeKind::Post(post) => Some(receiver(place.chart, post)),
        NodeKind::SendSignal(send) => Some(send.signal.to_string()),
        NodeKind::Reply(answer) => answer.event.as_ref().map(ToString::to_string),
        _ => None,
    };
    let guarded = node.action().and_then(|action| action.guards.first()).map(|_| "guarded".to_owned());
    let parts: Vec<_> = [Some(node.keyword().to_owned()), detail, guarded].into_iter().flatten().collect();
    let checkout = if node.checkout.is_some() { " · own checkout" } else { "" };
    shortened(&parts.join(" · "), CAPTION_CHARS) + checkout
}

/// What a state declares. Each type is given as its JSON Schema, and as the form that shows its parts.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Definition {
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<hyperchart::Str>,
    /// Each as it is written.
    settings: Object,
    /// Its inputs, or a chart's arguments.
    inputs: Vec<Parameter>,
    /// The type of its reply, or of a chart's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_form: Option<Input>,
    artifacts: Vec<DeclaredArtifact>,
    messages: Vec<DeclaredMessage>,
    ways: Vec<Way>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Parameter {
    name: hyperchart::Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    doc: Option<hyperchart::Str>,
    #[serde(flatten)]
    ty: DeclaredType,
    #[serde(skip_serializing_if = "Option::is_none")]
    default: Option<Value>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredArtifact {
    name: hyperchart::Str,
    path: String,
    #[serde(flatten)]
    ty: DeclaredType,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredMessage {
    name: hyperchart::Str,
    #[serde(flatten)]
    ty: DeclaredType,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reply_form: Option<Input>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct DeclaredType {
    #[serde(skip_serializing_if = "Option::is_none")]
    schema: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    form: Option<Input>,
}

/// A transition.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
struct Way {
    when: String,
    /// The target's template path, and the inputs that it is given.
    to: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    with: Option<hyperchart::Str>,
}

pub(super) fn non_empty(text: &str) -> Option<hyperchart::Str> {
    (!text.is_empty()).then(|| text.into())
}

impl DeclaredType {
    fn of(ty: Option<&Type>) -> Self {
        let schema = ty.map(Type::schema);
        Self { form: schema.as_ref().map(Input::of), schema }
    }
}

impl Definition {
    pub fn of(place: &ProgramNode, tree: &Tree) -> Self {
        let spelling = Spelling(place.chart);
        let node = place.node;
        let chart = match &node.kind {
            NodeKind::Root { .. } => Some(place.chart),
            NodeKind::Chart(embedded) => Some(&*embedded.chart),
            _ => None,
        };
        let inputs = node.inputs.iter().chain(chart.into_iter().flat_map(|chart| &chart.args)).map(|input| Parameter {
            name: input.name.clone(),
            doc: non_empty(&input.doc),
            ty: DeclaredType::of(input.ty.as_ref()),
            default: input.default.as_ref().map(Const::value),
        });
        let ways = node.edges().map(|(way, target)| Way {
            when: place.chart.spell_trigger(way),
            to: tree.states[place.number_of(target.node)].path.clone(),
            with: non_empty(&spelling.bindings(&target.bindings, ", ")),
        });
        let artifacts = node.action().into_iter().flat_map(Action::artifacts).map(|artifact| DeclaredArtifact {
            name: artifact.name.clone(),
            path: spelling.template(&artifact.path),
            ty: DeclaredType::of(artifact.shape.as_ref()),
        });
        let protocol = if let NodeKind::Actor(actor) = &node.kind { &actor.protocol[..] } else { &[] };
        let reply = node.action().and_then(|action| match &action.task.reply {
            Reply::Any => None,
            Reply::Output(ty) | Reply::Event(ty) => Some(ty),
        });
        let reply = DeclaredType::of(reply.or(node.output.as_ref()).or(chart.and_then(|chart| chart.output.as_ref())));
        let settings = settings::of(spelling, node).into_iter();
        Self {
            doc: non_empty(&node.doc).or(chart.and_then(|chart| non_empty(&chart.doc))),
            settings: settings.filter_map(|(name, text)| Some((name, Value::from(non_empty(&text?)?)))).collect(),
            inputs: inputs.collect(),
            reply: reply.schema,
            reply_form: reply.form,
            artifacts: artifacts.collect(),
            messages: protocol.iter().map(DeclaredMessage::of).collect(),
            ways: ways.collect(),
        }
    }
}

impl DeclaredMessage {
    fn of(message: &Message) -> Self {
        let named_reply = |(name, ty): &(hyperchart::Str, Type)| {
            let tag = Value::object([("const", name.clone().into())]);
            Value::object([
                ("type", "object".into()),
                ("properties", Value::object([("type", tag), ("output", ty.schema())])),
            ])
        };
        let reply = match &message.returns {
            Returns::Void => None,
            Returns::Single(ty) | Returns::Event(ty) => Some(ty.schema()),
            Returns::Named(replies) => Some(Value::object([("oneOf", replies.iter().map(named_reply).collect())])),
        };
        Self {
            name: message.name.clone(),
            ty: DeclaredType::of(Some(&message.input)),
            reply_form: reply.as_ref().map(Input::of),
            reply,
        }
    }
}
